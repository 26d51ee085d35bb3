/* query/optimize/passes.h: the optimiser's steps. Each that takes and gives a Rel passes on a NULL one. */
#pragma once
#include "query/optimize/rel.h"

/* lift.c. `columns` are the plan's, in order. */
MUST_USE const Rel *rel_lift(Optimizer *o, const Plan *plan, Exprs *columns);

/* push_filters.c: moves each condition as far down as its meaning allows, and simplifies the joins that it passes.
 * With `derive`, it also adds what an OR over several tables implies for each. */
MUST_USE const Rel *push_filters(Optimizer *o, const Rel *rel, bool derive);

/* decorrelate.c: replaces lateral joins by plain ones. */
MUST_USE const Rel *decorrelate(Optimizer *o, const Rel *rel);

/* domain.c: the general way to do that. The right side is run once, beside every distinct value of the left's columns
 * that it reads. */
typedef struct {
    const Rel *rel;
    Exprs carried; /* Its columns that hold those values. */
} Widened;

MUST_USE bool widen_by_domain(Optimizer *o, const Rel *left, const Rel *right, Exprs *outer, Widened *widened);
/* A LEFT join of an aggregate that had no keys until it was decorrelated: where it has no row, its counts are 0. */
MUST_USE const Rel *join_scalar_aggregate(Optimizer *o, Rel join);

/* windows.c. A condition may pass a window unless it reads one of the `hidden` columns. */
MUST_USE bool window_hides(Optimizer *o, const Rel *window, ColumnSet *hidden);
/* Spares windows their sort where it can. The filters must be in place. */
MUST_USE const Rel *shorten_windows(Optimizer *o, const Rel *rel);

/* estimate.c. A Rel's inputs must have their `rows`. */
double estimate_rows(Optimizer *o, const Rel *rel);
double estimate_selectivity(Optimizer *o, const Expr *condition);

/* What the equalities of a join say of its size. Start with {0}. */
typedef struct {
    double product, largest, left_rows, right_rows, contained;
} KeyEstimate;

void estimate_add_key(Optimizer *o, KeyEstimate *keys, const Expr *left, double left_rows, const Expr *right,
                      double right_rows);
/* `selectivity` is that of the other conditions. */
double estimate_join(JoinKind kind, double left_rows, double right_rows, const KeyEstimate *keys, double selectivity);

/* join_order.c: also gives every Rel its `rows`. */
MUST_USE const Rel *order_joins(Optimizer *o, const Rel *rel);

/* lower.c */
MUST_USE const Plan *rel_lower(Optimizer *o, const Rel *rel, Exprs columns);
