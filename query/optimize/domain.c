/* After Neumann and Kemper, "Unnesting Arbitrary Queries": the distinct outer values sink through the subquery until
 * nothing below reads them, and each operator on the way treats them as part of its rows' identity. */
#include "query/optimize/passes.h"

enum { LARGEST_REPEATED = 24 }; /* In operators. */

typedef struct {
    const Rel *rel;
    Exprs carried; /* Its columns that hold the outer values. */
} Widened;

typedef struct {
    Optimizer *o;
    const Rel *source;
    const Rel *scalar; /* An aggregate without keys whose row for no input the join above it supplies. */
    ColumnSet outer_set;
    Exprs outer;
} Domain;

const Rel *join_scalar_aggregate(Optimizer *o, Rel join) {
    Rel aggregate = *join.right;
    Exprs counts = {0}, filled = {0};
    aggregate.made = (Exprs){0};
    for (uint32_t i = 0, key_count = aggregate.exprs.count; i < join.right->made.count; i++) {
        const Expr *column = join.right->made.items[i];
        if (i >= key_count && aggregate.aggregates[i - key_count].kind == AGGREGATE_COUNT) {
            TRY(exprs_add(o, &counts, column) && (column = new_column(o, column->type, NULL)));
            TRY(exprs_add(o, &filled,
                          make_binary(o, EXPR_COALESCE, column->type, column, make_constant(o, value_bigint(0)))));
        }
        TRY(exprs_add(o, &aggregate.made, column));
    }
    join.right = rel_make(o, aggregate);
    return rel_compute(o, rel_make(o, join), counts, filled);
}

static bool note_outer_columns(void *context, const Expr *expr) {
    Domain *domain = context;
    if (expr->kind == EXPR_COLUMN && set_has(domain->outer_set, expr->column) && !exprs_have(domain->outer, expr))
        return !exprs_add(domain->o, &domain->outer, expr);
    for (uint32_t i = 0; i < expr->arg_count; i++)
        if (note_outer_columns(domain, expr->args[i])) return true;
    return false;
}

static bool find_outer_columns(Domain *domain, const Rel *rel) {
    return !rel || (!rel_any_expr(rel, note_outer_columns, domain) && find_outer_columns(domain, rel->input) &&
                    find_outer_columns(domain, rel->right));
}

static bool has_all(const Rel *rel, Exprs columns) {
    EACH_EXPR (column, columns) TRY(set_has(rel->columns, column->column));
    return true;
}

static bool tree_needs_guard(const Rel *rel) {
    return rel && (rel_needs_guard(rel) || tree_needs_guard(rel->input) || tree_needs_guard(rel->right));
}

/* More values than needed do no harm, unless the subquery can fail on them. So this leaves out joins that drop no row,
 * limits, and whatever is too large to repeat: otherwise each subquery of a WHERE would double the plan. */
static const Rel *source_of(const Rel *join, Exprs columns) {
    const Rel *left = join->input;
    bool is_guard = tree_needs_guard(join->right);
    for (; left->input && has_all(left->input, columns); left = left->input) {
        JoinKind kind = left->join.kind;
        bool filters =
            left->kind == PLAN_FILTER || (left->right && kind != JOIN_LEFT && kind != JOIN_SINGLE && kind != JOIN_MARK);
        if (left->right && kind == JOIN_FULL) break; /* It adds NULLs to the values. */
        if (is_guard ? filters || is_limiting(left) : filters && left->size <= LARGEST_REPEATED) break;
    }
    return left;
}

static bool distinct_values(const Domain *domain, Widened *values) {
    Rel aggregate = {PLAN_AGGREGATE, domain->source};
    return rel_add_keys(domain->o, &aggregate, domain->outer, &values->carried) &&
           (values->rel = rel_make(domain->o, aggregate));
}

static bool widen(const Domain *domain, const Rel *rel, Widened *widened);

static bool widen_aggregate(const Domain *domain, Rel aggregate, bool needs_empty, Widened *widened) {
    Optimizer *o = domain->o;

    Exprs keys;
    TRY(rel_add_keys(o, &aggregate, widened->carried, &keys));
    *widened = (Widened){rel_make(o, aggregate), keys};
    if (!needs_empty || !widened->rel) return widened->rel;
    Rel join = {PLAN_JOIN, .right = widened->rel, .join.kind = JOIN_LEFT};
    TRY(distinct_values(domain, widened) && rel_match(o, &join, widened->carried, keys));
    join.input = widened->rel;
    return (widened->rel = join_scalar_aggregate(o, join));
}

static bool append(Optimizer *o, Exprs *list, Exprs more) {
    Exprs both = {0};
    TRY(exprs_add_all(o, &both, *list) && exprs_add_all(o, &both, more));
    *list = both;
    return true;
}

static bool widen_both_sides(const Domain *domain, Rel shape, Widened *widened) {
    Optimizer *o = domain->o;
    Widened left = *widened, right;
    TRY(widen(domain, shape.right, &right));
    shape.right = right.rel;
    if (shape.kind == PLAN_JOIN) TRY(rel_match(o, &shape, left.carried, right.carried));
    if (shape.kind == PLAN_JOIN && shape.join.kind != JOIN_FULL) return (widened->rel = rel_make(o, shape));
    Exprs either = {0};
    widened->carried = (Exprs){0};
    for (uint32_t i = 0; i < left.carried.count; i++) {
        const Expr *column = left.carried.items[i];
        TRY(exprs_add(o, &widened->carried, new_column(o, column->type, column)) &&
            exprs_add(o, &either, make_binary(o, EXPR_COALESCE, column->type, column, right.carried.items[i])));
    }
    if (shape.kind == PLAN_JOIN) return (widened->rel = rel_compute(o, rel_make(o, shape), widened->carried, either));
    return append(o, &shape.made, widened->carried) && append(o, &shape.exprs, left.carried) &&
           append(o, &shape.right_columns, right.carried) && (widened->rel = rel_make(o, shape));
}

static bool widen(const Domain *domain, const Rel *rel, Widened *widened) {
    Optimizer *o = domain->o;
    if (!tree_touches(rel, domain->outer_set))
        return distinct_values(domain, widened) && (widened->rel = rel_make(o, (Rel){PLAN_JOIN, rel, widened->rel}));
    ASSERT(!is_limiting(rel)); /* The binder has made it a window or a grouping. */
    Rel shape = *rel;
    Mapper mapper = {0};
    TRY(widen(domain, rel->input, widened) && mapper_set(o, &mapper, domain->outer, widened->carried));
    shape.input = widened->rel;
    TRY(rel_map(o, &mapper, &shape));
    if (rel->kind == PLAN_WINDOW) {
        Exprs keys = widened->carried;
        TRY(append(o, &keys, shape.exprs));
        shape.exprs = keys;
    }
    if (rel->kind == PLAN_AGGREGATE)
        return widen_aggregate(domain, shape, !rel->exprs.count && rel != domain->scalar, widened);
    if (rel->right &&
        (rel->kind == PLAN_UNION || rel->join.kind == JOIN_FULL || tree_touches(rel->right, domain->outer_set)))
        return widen_both_sides(domain, shape, widened);
    return (widened->rel = rel_make(o, shape));
}

bool widen_by_domain(Optimizer *o, Rel *join, bool is_scalar) {
    Domain domain = {o, .scalar = is_scalar ? join->right : NULL, .outer_set = join->input->columns};
    Widened widened;
    TRY(find_outer_columns(&domain, join->right));
    /* The values are found by running the left side again, so it must give the same rows. */
    if (!is_repeatable(source_of(join, domain.outer))) TRY(join->input = make_repeatable(o, join->input));
    domain.source = source_of(join, domain.outer);
    TRY(widen(&domain, join->right, &widened));
    join->right = widened.rel;
    return rel_match(o, join, domain.outer, widened.carried);
}
