/* The plan of grouping sets. The rows are grouped by every key; only those groups are then repeated for each set, and
 * merged. The argument of a DISTINCT aggregate is one more key of the first step. */
#include "query/sql/bind/grouping/grouping.h"

const Expr *column_of(Binder *b, const Plan *plan, uint32_t column) {
    return plan ? term_column(&b->terms, READS_INPUT, column, plan->types[column]) : NULL;
}

const Expr **columns_of(Binder *b, const Plan *plan, uint32_t more) {
    TRY(plan);
    const Expr **columns = ARENA_ARRAY(b->terms.arena, const Expr *, plan->column_count + more, b->terms.err);
    for (uint32_t i = 0; columns && i < plan->column_count; i++) TRY(columns[i] = column_of(b, plan, i));
    return columns;
}

static const Plan *plan_numbers(Binder *b, KeySets numbers) {
    static const Type type = {TYPE_BIGINT};
    Plan *plan = binding_operator(b->binding, PLAN_VALUES, NULL);
    TRY(plan);
    plan->types = &type;
    plan->column_count = 1;
    plan->values = numbers.sets;
    plan->value_row_count = numbers.count;
    return plan;
}

/* The right side's key is its first column. */
const Plan *plan_join_on(Binder *b, JoinKind kind, const Plan *left, uint32_t left_key, const Plan *right) {
    Plan *join = plan_join(b->binding, left, right, (Join){kind});
    TRY(join);
    const Expr *keys[] = {column_of(b, join, left_key), column_of(b, join, left->column_count)};
    return (join->filter = term_compare(&b->terms, keys[0], COMPARE_EQUAL, keys[1])) ? join : NULL;
}

const Plan *plan_each_set(Binder *b, const Plan *input, const Expr **keys, uint32_t key_count, const BoundSets *sets,
                          const Aggregate *aggregates, uint32_t aggregate_count) {
    Terms *t = &b->terms;
    const Plan *repeated = plan_join(b->binding, input, plan_numbers(b, sets->all), (Join){JOIN_INNER});
    const Expr *number = repeated ? column_of(b, repeated, input->column_count) : NULL;
    TRY(keys[key_count] = number);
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

/* The keys that some set has are added to `finest`. Gives each key over its groups, with room for `more`. */
static const Expr **add_used_keys(Terms *t, Finest *finest, const Expr *const *keys, uint32_t count,
                                  const BoundSets *sets, uint32_t more) {
    const Expr **columns = ARENA_ARRAY(t->arena, const Expr *, count + more, t->err);
    for (uint32_t i = 0; columns && i < count; i++) {
        bool is_used = sets->of_key[i].count;
        TRY(columns[i] = is_used ? term_column(t, READS_INPUT, finest->key_count, keys[i]->type)
                                 : term_constant(t, value_null(keys[i]->type)));
        if (is_used) finest->keys[finest->key_count++] = keys[i];
    }
    return columns;
}

/* One reading of the rows, for some of the sets. */
static const Plan *plan_pass(Binder *b, const Plan *rows, const Expr *const *keys, const Aggregate *aggregates,
                             const BoundSets *sets) {
    Terms *t = &b->terms;
    uint32_t key_count = b->key_count - 1, count = b->aggregate_count;
    bool merges = sets->all.count > 1;
    Finest finest = {ARENA_ARRAY(t->arena, const Expr *, key_count + count, t->err),
                     ARENA_ARRAY(t->arena, Aggregate, count, t->err)};
    Aggregate *merged = ARENA_ARRAY(t->arena, Aggregate, count, t->err);
    uint32_t *places = ARENA_ARRAY(t->arena, uint32_t, count, t->err);
    TRY(finest.keys && finest.aggregates && merged && places);
    const Expr **columns = add_used_keys(t, &finest, keys, key_count, sets, 1 + count);
    TRY(columns);
    for (uint32_t i = 0; i < count; i++) {
        places[i] = finest.aggregate_count;
        if (merges && aggregates[i].distinct)
            TRY(add_distinct_key(t, &finest, &aggregates[i], &places[i]));
        else
            finest.aggregates[finest.aggregate_count++] = aggregates[i];
    }
    const Plan *groups =
        plan_group(b->binding, rows, finest.keys, finest.key_count, finest.aggregates, finest.aggregate_count);
    for (uint32_t i = 0; i < count; i++) {
        bool distinct = merges && aggregates[i].distinct;
        TRY(columns[key_count + 1 + i] = column_of(b, groups, places[i] + (distinct ? 0 : finest.key_count)));
        merged[i] = (Aggregate){distinct ? aggregates[i].kind : aggregate_merging_kind(aggregates[i].kind),
                                aggregates[i].type, columns[key_count + 1 + i], .distinct = distinct};
    }
    if (merges) return plan_each_set(b, groups, columns, key_count, sets, merged, count);
    TRY(columns[key_count] = term_constant(t, *sets->all.sets));
    return plan_project(b->binding, groups, columns, key_count + 1 + count);
}

const Plan *plan_grouping_sets(Binder *b, const Plan *rows, const Expr *const *keys, const Aggregate *aggregates) {
    const BoundSets *passes;
    uint32_t count;
    TRY(choose_passes(b, rows, keys, &passes, &count));
    const Plan **plans = ARENA_ARRAY(b->terms.arena, const Plan *, count, b->terms.err);
    TRY(plans);
    for (uint32_t i = 0; i < count; i++)
        TRY((!i || binding_count_operator(b->binding)) &&
            (plans[i] = plan_pass(b, rows, keys, aggregates, &passes[i])));
    b->binding->query_count++; /* So that the optimiser sees the plan. */
    const Plan *groups = plan_union(b->binding, plans, count);
    KeySets empty = b->sets->empty;
    return groups && empty.count ? plan_missing_groups(b, groups, b->key_count - 1, plan_numbers(b, empty)) : groups;
}
