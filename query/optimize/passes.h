/* query/optimize/passes.h: the optimiser's steps. Each that takes and gives a Rel passes on a NULL one. */
#pragma once
#include "query/optimize/rel.h"

/* optimize.c: all that comes after lifting, for a tree that reads no outer column. */
MUST_USE const Plan *rel_optimize(Optimizer *o, const Rel *rel, Exprs columns);

/* lift.c. `columns` are the plan's, in order. */
MUST_USE const Rel *rel_lift(Optimizer *o, const Plan *plan, Exprs *columns);

/* push_filters.c: moves each condition as far down as its meaning allows, and simplifies the joins that it passes.
 * With `derive`, it also adds what an OR over several tables implies for each. */
MUST_USE const Rel *push_filters(Optimizer *o, const Rel *rel, bool derive);

/* decorrelate.c: replaces lateral joins by plain ones. */
MUST_USE const Rel *decorrelate(Optimizer *o, const Rel *rel);

/* domain.c: the general way to do that. The right side is run once, beside every distinct value of the left's columns
 * that it reads, and the join matches on those values. With `is_scalar`, join_scalar_aggregate is to follow. */
MUST_USE bool widen_by_domain(Optimizer *o, Rel *join, bool is_scalar);
/* A LEFT join of an aggregate that had no keys until it was decorrelated: where it has no row, its counts are 0. */
MUST_USE const Rel *join_scalar_aggregate(Optimizer *o, Rel join);

/* windows.c. A condition may pass a window unless it reads one of the `hidden` columns. */
MUST_USE bool window_hides(Optimizer *o, const Rel *window, ColumnSet *hidden);
/* Spares windows their sort where it can. The filters must be in place. */
MUST_USE const Rel *shorten_windows(Optimizer *o, const Rel *rel);

/* keep.c */
/* Whether running it again is sure to give the same rows. */
bool is_repeatable(const Rel *rel);
/* The same rows, with the operators that are not repeatable kept. */
MUST_USE const Rel *make_repeatable(Optimizer *o, const Rel *rel);
/* Whether it can run ahead of the rest: it reads no outer column, and the rounds of no recursion but `name`. */
MUST_USE bool can_keep(Optimizer *o, const Bytes *name, const Rel *rel, bool *can);
/* Adds a PLAN_KEEP to the optimiser's. A recursion has one of KEPT_SO_FAR for its start, which never spills. */
MUST_USE bool keep(Optimizer *o, const Bytes *name, KeptPart part, const Rel *rel, Exprs columns);
/* The last of those with this name, or NULL. */
const Plan *find_kept(const Optimizer *o, const Bytes *name);
MUST_USE const Rel *read_kept(Optimizer *o, const Bytes *name, KeptPart part, Exprs made);
/* Puts them all above a plan, which may be NULL. */
MUST_USE const Plan *add_keeps(Optimizer *o, const Plan *plan);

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
