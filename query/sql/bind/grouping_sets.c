/* Grouping sets. The rows are read and grouped once, by every key; only those groups are then repeated for each set,
 * and merged. The argument of a DISTINCT aggregate is one more key of the first step. */
#include "query/sql/bind/grouping.h"

enum { MOST_GROUPING_ARGUMENTS = 63 };

static const Expr *key_column(const Binder *b, const Expr *expr) {
    const Terms *t = &b->terms;
    return terms_recall(t, is_constant(expr) ? TOPIC_CONSTANT_KEY : TOPIC_GROUP_KEY, (uintptr_t)expr).pointer;
}

/* It is NULL in the sets that lack it, but only as a whole entry of the select list. */
static bool add_constant_key(Binder *b, const Expr *constant) {
    Terms *t = &b->terms;
    MemoValue *known = terms_place(t, TOPIC_CONSTANT_KEY, (uintptr_t)constant, 0);
    TRY(known && terms_spend(t, b->output_count / 8));
    if (known->pointer) return true;
    TRY(known->pointer = term_column(t, READS_GROUPS, b->key_count, constant->type));
    for (uint32_t i = 0; i < b->output_count; i++)
        if (b->outputs[i].expr == constant) b->outputs[i].grouped = known->pointer;
    return ARENA_PUSH(t->arena, b->keys, b->key_count, constant, t->err);
}

static bool add_to_set(Terms *t, KeySets *key, uint32_t set) {
    return (key->count && key->sets[key->count - 1].integer == set) ||
           ARENA_PUSH(t->arena, key->sets, key->count, value_bigint(set), t->err);
}

bool bind_grouping_sets(Binder *b, const Expr *const *entries) {
    Terms *t = &b->terms;
    const GroupingSets *written = &b->select->sets;
    for (uint32_t i = 0; i < b->select->group_count; i++)
        TRY(!is_constant(entries[i]) || add_constant_key(b, entries[i]));
    BoundSets *sets = ARENA_NEW(t->arena, BoundSets, t->err);
    TRY((b->sets = sets) && (sets->of_key = ARENA_ZEROS(t->arena, KeySets, b->key_count + 1, t->err)));
    for (const GroupingSet *set = written->items; sets->count < written->count; set++, sets->count++) {
        TRY(terms_spend(t, 1 + set->count) && (set->count || add_to_set(t, &sets->empty, sets->count)));
        for (uint32_t i = 0; i < set->count; i++)
            TRY(add_to_set(t, &sets->of_key[key_column(b, entries[set->keys[i]])->column], sets->count));
    }
    const Expr *number = term_constant(t, value_bigint(0));
    return number && ARENA_PUSH(t->arena, b->keys, b->key_count, number, t->err);
}

/* `then` in the sets that have the key, and `otherwise` in the rest. */
static const Expr *where_kept(Terms *t, const BoundSets *sets, uint32_t key, const Expr *number, const Expr *then,
                              const Expr *otherwise) {
    KeySets kept = sets->of_key[key];
    if (kept.count == sets->count) return then;
    return term_case(t, TERM_LIST(term_among(t, EXPR_IN, number, kept.sets, kept.count), then, otherwise));
}

static bool check_grouping_call(Binder *b, const Node *node) {
    Error *err = b->terms.err;
    if (b->no_aggregates_in) return error_set(err, ERR_INVALID, "GROUPING cannot be used in %s", b->no_aggregates_in);
    if (!b->select->has_group_by) return error_set(err, ERR_INVALID, "GROUPING needs a GROUP BY");
    return (node->arg_count && node->arg_count <= MOST_GROUPING_ARGUMENTS) ||
           error_set(err, ERR_INVALID, "GROUPING takes from 1 to %d keys", MOST_GROUPING_ARGUMENTS);
}

static const Expr *bind_grouping_argument(Binder *b, const Node *node) {
    AliasRule aliases = b->aliases;
    bool second_pass = b->second_pass;
    b->aliases = ALIASES_AFTER_OWN_COLUMNS;
    b->no_aggregates_in = "GROUPING";
    b->second_pass = false;
    const Expr *expr = bind_expression(b, node);
    b->aliases = aliases;
    b->no_aggregates_in = NULL;
    b->second_pass = second_pass;
    if (!expr || key_column(b, expr) || (!b->sets && is_constant(expr))) return expr;
    error_set(b->terms.err, ERR_INVALID, "the arguments of GROUPING must be in GROUP BY");
    return binding_fail_at(b->binding, node->offset);
}

const Expr *bind_grouping_call(Binder *b, const Node *node) {
    Terms *t = &b->terms;
    TRY(check_grouping_call(b, node));
    const Expr *zero = term_constant(t, value_bigint(0)), *bits = zero;
    const Expr *number = b->sets ? term_column(t, READS_GROUPS, b->key_count - 1, TYPE(BIGINT)) : zero;
    TRY(zero && number);
    for (uint32_t i = 0; i < node->arg_count; i++) {
        const Expr *key = bind_grouping_argument(b, node->args[i]);
        TRY(key);
        if (!b->sets) continue;
        const Expr *bit = term_constant(t, value_bigint(INT64_C(1) << (node->arg_count - 1 - i)));
        TRY(bit = where_kept(t, b->sets, key_column(b, key)->column, number, zero, bit));
        TRY(bits = i ? term_call(t, BYTES("+"), TERM_LIST(bits, bit)) : bit);
    }
    return bits;
}

const Expr *column_of(Binder *b, const Plan *plan, uint32_t column) {
    return plan ? term_column(&b->terms, READS_INPUT, column, plan->types[column]) : NULL;
}

const Expr **columns_of(Binder *b, const Plan *plan, uint32_t more) {
    TRY(plan);
    const Expr **columns = ARENA_ARRAY(b->terms.arena, const Expr *, plan->column_count + more, b->terms.err);
    for (uint32_t i = 0; columns && i < plan->column_count; i++) TRY(columns[i] = column_of(b, plan, i));
    return columns;
}

static const Plan *plan_numbers(Binder *b, const Value *numbers, uint32_t count) {
    static const Type type = {TYPE_BIGINT};
    Plan *plan = binding_operator(b->binding, PLAN_VALUES, NULL);
    TRY(plan);
    plan->types = &type;
    plan->column_count = 1;
    plan->values = numbers;
    plan->value_row_count = count;
    b->binding->query_count++; /* So that the optimiser sees the plan. */
    return plan;
}

/* The right side's key is its first column. */
const Plan *plan_join_on(Binder *b, JoinKind kind, const Plan *left, uint32_t left_key, const Plan *right) {
    Plan *join = plan_join(b->binding, left, right, (Join){kind});
    TRY(join);
    const Expr *keys[] = {column_of(b, join, left_key), column_of(b, join, left->column_count)};
    return (join->filter = term_compare(&b->terms, keys[0], COMPARE_EQUAL, keys[1])) ? join : NULL;
}

const Plan *plan_each_set(Binder *b, const Plan *input, uint32_t key_count, const BoundSets *sets,
                          const Aggregate *aggregates, uint32_t aggregate_count) {
    Terms *t = &b->terms;
    Value *numbers = ARENA_ARRAY(t->arena, Value, sets->count, t->err);
    TRY(numbers);
    for (uint32_t i = 0; i < sets->count; i++) numbers[i] = value_bigint(i);
    const Plan *repeated = plan_join(b->binding, input, plan_numbers(b, numbers, sets->count), (Join){JOIN_INNER});
    const Expr **keys = columns_of(b, repeated, 0);
    TRY(keys);
    const Expr *number = keys[key_count] = keys[input->column_count];
    for (uint32_t i = 0; i < key_count; i++)
        TRY(keys[i] = where_kept(t, sets, i, number, keys[i], term_constant(t, value_null(keys[i]->type))));
    return plan_group(b->binding, repeated, keys, key_count + 1, aggregates, aggregate_count);
}

const Expr *aggregate_or_zero(Binder *b, uint32_t aggregate, const Expr *value) {
    Terms *t = &b->terms;
    if (b->aggregates[aggregate].kind != AGGREGATE_COUNT) return value;
    return term_coalesce(t, TERM_LIST(value, term_constant(t, value_bigint(0))));
}

const Plan *plan_missing_groups(Binder *b, const Plan *groups, uint32_t key, const Plan *listed) {
    const Plan *all = plan_join_on(b, JOIN_FULL, groups, key, listed);
    const Expr **columns = columns_of(b, all, 0);
    TRY(columns && (columns[key] = term_coalesce(&b->terms, TERM_LIST(columns[key], columns[groups->column_count]))));
    const Expr **results = columns + b->key_count;
    for (uint32_t i = 0; i < b->aggregate_count; i++) TRY(results[i] = aggregate_or_zero(b, i, results[i]));
    return plan_project(b->binding, all, columns, groups->column_count);
}

/* The first step, as it is put together. */
typedef struct {
    const Expr **keys;
    Aggregate *aggregates;
    uint32_t key_count, aggregate_count;
} Finest;

static bool add_distinct_key(Terms *t, Finest *finest, const Aggregate *aggregate, uint32_t *column) {
    const Expr *value = aggregate->arg;
    if (aggregate->filter)
        TRY(value = term_case(t, TERM_LIST(aggregate->filter, value, term_constant(t, value_null(value->type)))));
    for (*column = 0; *column < finest->key_count && finest->keys[*column] != value;) ++*column;
    if (*column == finest->key_count) finest->keys[finest->key_count++] = value;
    return terms_spend(t, *column / 16);
}

const Plan *plan_grouping_sets(Binder *b, const Plan *rows, const Expr *const *keys, const Aggregate *aggregates) {
    Terms *t = &b->terms;
    uint32_t key_count = b->key_count - 1, count = b->aggregate_count;
    Finest finest = {ARENA_ARRAY(t->arena, const Expr *, key_count + count, t->err),
                     ARENA_ARRAY(t->arena, Aggregate, count, t->err), key_count};
    Aggregate *merged = ARENA_ARRAY(t->arena, Aggregate, count, t->err);
    uint32_t *places = ARENA_ARRAY(t->arena, uint32_t, count, t->err);
    TRY(finest.keys && finest.aggregates && merged && places);
    for (uint32_t i = 0; i < key_count; i++) finest.keys[i] = keys[i];
    for (uint32_t i = 0; i < count; i++) {
        places[i] = finest.aggregate_count;
        if (aggregates[i].distinct)
            TRY(add_distinct_key(t, &finest, &aggregates[i], &places[i]));
        else
            finest.aggregates[finest.aggregate_count++] = aggregates[i];
    }
    const Plan *groups =
        plan_group(b->binding, rows, finest.keys, finest.key_count, finest.aggregates, finest.aggregate_count);
    for (uint32_t i = 0; i < count; i++) {
        bool distinct = aggregates[i].distinct;
        merged[i] = (Aggregate){distinct ? aggregates[i].kind : aggregate_merging_kind(aggregates[i].kind),
                                aggregates[i].type, .distinct = distinct};
        TRY(merged[i].arg = column_of(b, groups, places[i] + (distinct ? 0 : finest.key_count)));
    }
    groups = plan_each_set(b, groups, key_count, b->sets, merged, count);
    KeySets empty = b->sets->empty;
    return groups && empty.count ? plan_missing_groups(b, groups, key_count, plan_numbers(b, empty.sets, empty.count))
                                 : groups;
}
