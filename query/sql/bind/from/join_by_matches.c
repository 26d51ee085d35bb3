/* A RIGHT or FULL join whose condition has a subquery that reads both sides. An inner join of each side's distinct rows
 * finds the pairs that match, and the sides are then joined by way of those. */
#include "query/sql/bind/binder.h"

/* For a side that is read twice. */
static const Plan *plan_repeatable(Binding *binding, const Plan *side) {
    Plan *plan = binding_operator(binding, PLAN_NAMED, side);
    Bytes *name = plan ? ARENA_NEW(binding->arena, Bytes, binding->err) : NULL;
    TRY(name);
    *name = BYTES("joined rows");
    plan->kept = name;
    return plan;
}

/* `count` columns from `first` on, and then TRUE. */
static const Expr **columns_from(Terms *t, const Plan *plan, uint32_t first, uint32_t count) {
    const Expr **columns = plan ? ARENA_ARRAY(t->arena, const Expr *, count + 1, t->err) : NULL;
    TRY(columns && (columns[count] = term_constant(t, value_boolean(true))));
    for (uint32_t i = 0; i < count; i++)
        TRY(columns[i] = term_column(t, READS_INPUT, first + i, plan->types[first + i]));
    return columns;
}

static const Plan *distinct_rows(Binder *b, const Plan *plan) {
    const Expr **columns = columns_from(&b->terms, plan, 0, plan->column_count);
    return columns ? plan_group(b->binding, plan, columns, plan->column_count, NULL, 0) : NULL;
}

/* Matches the first `count` columns on the right with as many on the left, from `first` on. */
static Plan *join_alike(Binder *b, JoinKind kind, const Plan *left, uint32_t first, const Plan *right, uint32_t count) {
    Terms *t = &b->terms;
    const Expr **on_left = columns_from(t, left, first, count), **on_right = columns_from(t, right, 0, count);
    JoinKey *keys = on_left && on_right ? ARENA_ARRAY(t->arena, JoinKey, count, t->err) : NULL;
    TRY(keys);
    for (uint32_t i = 0; i < count; i++) keys[i] = (JoinKey){on_left[i], on_right[i], true};
    return plan_join(b->binding, left, right, (Join){kind, keys, count});
}

const Plan *join_by_matches(const Stage *left_side, const Plan *right_side, const From *from) {
    Binder *b = left_side->binder;
    Terms *t = &b->terms;
    const Plan *left = plan_repeatable(b->binding, left_side->plan), *right = plan_repeatable(b->binding, right_side);
    TRY(left && right);
    uint32_t left_width = left->column_count, width = left_width + right->column_count;
    const Plan *pairs = plan_join(b->binding, distinct_rows(b, left), distinct_rows(b, right), (Join){JOIN_INNER});
    Stage stage = stage_make(b, left_side->frames, pairs, left_side->base, false);
    const Expr **columns = columns_from(t, pairs, 0, width);
    TRY(columns && stage_filter(&stage, from->condition));
    const Plan *matches = plan_project(b->binding, stage.plan, columns, width + 1);
    const Plan *matched = join_alike(b, JOIN_LEFT, left, 0, matches, left_width);
    Plan *all = join_alike(b, from->item->join, matched, 2 * left_width, right, right->column_count);
    TRY(all && (all->filter = term_column(t, READS_INPUT, left_width + width, TYPE(BOOLEAN))));
    TRY(columns = columns_from(t, all, matched->column_count - left_width, width));
    for (uint32_t i = 0; i < left_width; i++) TRY(columns[i] = term_column(t, READS_INPUT, i, left->types[i]));
    return plan_project(b->binding, all, columns, width);
}
