/* Binds grouping sets, and GROUPING. */
#include "query/sql/bind/grouping/grouping.h"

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

bool add_to_set(Terms *t, KeySets *key, uint32_t set) {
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
    for (uint32_t n = 0; n < written->count; n++) {
        const GroupingSet *set = &written->items[n];
        TRY(terms_spend(t, 1 + set->count) && add_to_set(t, &sets->all, n) &&
            (set->count || add_to_set(t, &sets->empty, n)));
        for (uint32_t i = 0; i < set->count; i++)
            TRY(add_to_set(t, &sets->of_key[key_column(b, entries[set->keys[i]])->column], n));
    }
    const Expr *number = term_constant(t, value_bigint(0));
    return number && ARENA_PUSH(t->arena, b->keys, b->key_count, number, t->err);
}

const Expr *where_kept(Terms *t, const BoundSets *sets, uint32_t key, const Expr *number, const Expr *then,
                       const Expr *otherwise) {
    KeySets kept = sets->of_key[key];
    if (!kept.count || kept.count == sets->all.count) return kept.count ? then : otherwise;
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
