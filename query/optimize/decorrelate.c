/* Where a subquery reads the outer row only in conditions that can move up into the join, they do. That costs nothing,
 * and covers most queries; domain.c takes the rest. */
#include "query/optimize/passes.h"

/* Whether the condition can leave `rel`. To pass an aggregate it must equate an outer value with what can become a key,
 * or read nothing but outer values. */
static bool may_leave(const Expr *condition, const Rel *rel, ColumnSet outer, bool under_aggregate) {
    JoinKey key;
    return !under_aggregate || !expr_touches(condition, outer) || !expr_touches(condition, rel->columns) ||
           split_equality(condition, outer, rel->columns, &key);
}

/* Whether something in the operator relies on a correlated condition, there or below, having dropped rows first. */
static bool is_guarded(const Rel *rel, ColumnSet outer) {
    bool after_one = tree_touches(rel->input, outer) || tree_touches(rel->right, outer);
    if (rel->kind != PLAN_FILTER && !is_plain_inner_join(rel)) return after_one && rel_needs_guard(rel);
    EACH_EXPR (condition, rel->conditions) {
        if (after_one && expr_needs_guard(condition)) return true;
        after_one |= expr_touches(condition, outer);
    }
    return false;
}

static bool can_pull(const Rel *rel, ColumnSet outer, bool under_aggregate) {
    if (!tree_touches(rel, outer)) return true;
    TRY(!is_guarded(rel, outer));
    if (rel->kind == PLAN_FILTER || is_plain_inner_join(rel)) {
        EACH_EXPR (condition, rel->conditions) TRY(may_leave(condition, rel, outer, under_aggregate));
        return can_pull(rel->input, outer, under_aggregate) && can_pull(rel->right, outer, under_aggregate);
    }
    TRY(!rel_touches(rel, outer) && !tree_touches(rel->right, outer) && !is_limiting(rel) && rel->kind != PLAN_UNION);
    TRY(rel->kind != PLAN_WINDOW);
    if (rel->kind == PLAN_AGGREGATE) return rel->exprs.count && can_pull(rel->input, outer, true);
    return (rel->kind != PLAN_JOIN || rel->join.kind != JOIN_FULL) && can_pull(rel->input, outer, under_aggregate);
}

static const Rel *pull(Optimizer *o, const Rel *rel, ColumnSet outer, Exprs *pulled);

static const Rel *pull_from_aggregate(Optimizer *o, Rel aggregate, ColumnSet outer, Exprs *pulled) {
    Exprs conditions = {0}, outer_values = {0}, keys = {0}, columns;
    TRY(aggregate.input = pull(o, aggregate.input, outer, &conditions));
    EACH_EXPR (condition, conditions) {
        JoinKey key;
        TRY(split_equality(condition, outer, aggregate.input->columns, &key)
                ? exprs_add(o, &outer_values, key.left) && exprs_add(o, &keys, key.right)
                : exprs_add(o, pulled, condition));
    }
    TRY(rel_add_keys(o, &aggregate, keys, &columns));
    ASSERT(columns.count == outer_values.count);
    for (uint32_t i = 0; i < outer_values.count; i++)
        TRY(exprs_add(o, pulled, make_equality(o, outer_values.items[i], columns.items[i])));
    return rel_make(o, aggregate);
}

/* Takes the conditions that read outer columns out of a tree that can_pull has passed. */
static const Rel *pull(Optimizer *o, const Rel *rel, ColumnSet outer, Exprs *pulled) {
    if (!tree_touches(rel, outer)) return rel;
    if (rel->kind == PLAN_AGGREGATE) return pull_from_aggregate(o, *rel, outer, pulled);
    Rel shape = *rel;
    shape.conditions = (Exprs){0};
    TRY((shape.input = pull(o, rel->input, outer, pulled)) &&
        (!rel->right || (shape.right = pull(o, rel->right, outer, pulled))));
    EACH_EXPR (condition, rel->conditions)
        TRY(exprs_add(o, expr_touches(condition, outer) ? pulled : &shape.conditions, condition));
    return rel->kind == PLAN_FILTER && !shape.conditions.count ? shape.input : rel_make(o, shape);
}

/* `aggregate` has no keys, so it has one row for each left row. */
static const Rel *attach_aggregate(Optimizer *o, const Rel *left, const Rel *aggregate) {
    Rel join = {PLAN_JOIN, left, aggregate, .join.kind = JOIN_LEFT};
    ColumnSet outer = left->columns;
    if (!tree_touches(aggregate, outer)) return rel_make(o, join);
    bool pulls = !o->options.use_domains && !rel_touches(aggregate, outer) && !rel_needs_guard(aggregate) &&
                 can_pull(aggregate->input, outer, true);
    TRY(pulls ? (join.right = pull_from_aggregate(o, *aggregate, outer, &join.conditions)) != NULL
              : widen_by_domain(o, &join, true));
    return join_scalar_aggregate(o, join);
}

/* The projections above such an aggregate must see its row for no input too, so they move above the join. */
static const Rel *attach_scalar(Optimizer *o, const Rel *left, const Rel *right) {
    if (right->kind == PLAN_ONE_ROW) return left;
    if (right->kind == PLAN_AGGREGATE) return attach_aggregate(o, left, right);
    return rel_over(o, right, attach_scalar(o, left, right->input), NULL);
}

static bool is_scalar(const Rel *rel) {
    while (rel->kind == PLAN_PROJECT) rel = rel->input;
    return rel->kind == PLAN_ONE_ROW || (rel->kind == PLAN_AGGREGATE && !rel->exprs.count);
}

/* EXISTS cares neither what the rows hold nor how many there are. */
static const Rel *strip_for_existence(const Rel *rel) {
    while (rel->kind == PLAN_PROJECT ||
           ((rel->kind == PLAN_SORT || rel->kind == PLAN_LIMIT) && rel->origin->limit && !rel->origin->offset))
        rel = rel->input;
    return rel;
}

static const Rel *decorrelate_join(Optimizer *o, Rel join) {
    const Rel *left = join.input;
    JoinKind kind = join.join.kind;
    bool has_keys = join.join.key_count || join.join.order;
    join.join.lateral = false;
    if (kind >= JOIN_SEMI && !rel_touches(&join, join.right->columns)) join.right = strip_for_existence(join.right);
    if (!tree_touches(join.right, left->columns)) return rel_make(o, join);
    if (is_scalar(join.right) && !has_keys && kind < JOIN_SEMI && (kind == JOIN_INNER || !join.conditions.count))
        return rel_filter(o, attach_scalar(o, left, join.right), join.conditions);
    if (!o->options.use_domains && can_pull(join.right, left->columns, false)) {
        Exprs conditions = {0};
        TRY((join.right = pull(o, join.right, left->columns, &conditions)) &&
            exprs_add_all(o, &conditions, join.conditions));
        join.conditions = conditions;
        return rel_make(o, join);
    }
    return widen_by_domain(o, &join, false) ? rel_make(o, join) : NULL;
}

const Rel *decorrelate(Optimizer *o, const Rel *rel) {
    if (!rel || !rel->input) return rel;
    const Rel *input = decorrelate(o, rel->input);
    rel = input ? rel_over(o, rel, input, decorrelate(o, rel->right)) : NULL;
    return rel && rel->join.lateral ? decorrelate_join(o, *rel) : rel;
}
