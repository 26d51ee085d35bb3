/* query/optimize/rel.h: an operator as the optimiser sees it. A Rel never changes once it is made.
 *
 * It differs from a Plan in that a projection only adds columns, an aggregate's and a union's columns are new ones,
 * a scan has no filter, a RIGHT join is turned around, and an equality between a join's sides is a condition like any
 * other. A correlated subquery simply reads columns that it does not have. */
#pragma once
#include "query/optimize/expressions.h"

typedef struct Rel {
    PlanKind kind;
    const struct Rel *input, *right;
    const Plan *origin; /* For what is not expressions: a scan's table, a sort's order, a limit. May be NULL. */
    Exprs made;         /* The columns that it adds: for an aggregate, those of its keys come first. */
    /* A projection's values, an aggregate's keys, a sort's columns, the arrays to unnest, or a union's left columns. */
    Exprs exprs;
    Exprs right_columns; /* Of a union. */
    Exprs conditions;    /* Of a filter or a join. */
    const Aggregate *aggregates;
    uint32_t aggregate_count;
    Join join; /* Its keys are those that match NULLs. */

    ColumnSet columns; /* Its own and, unless it is an aggregate or a union, its inputs'. */
    uint32_t size;     /* In operators. */
    double rows;
} Rel;

/* Fills in `columns` and `size`. NULL if an input that the kind needs is. */
MUST_USE const Rel *rel_make(Optimizer *o, Rel shape);
/* The same operator over other inputs. */
MUST_USE const Rel *rel_over(Optimizer *o, const Rel *rel, const Rel *input, const Rel *right);
/* These two give the input itself for an empty list. */
MUST_USE const Rel *rel_filter(Optimizer *o, const Rel *input, Exprs conditions);
MUST_USE const Rel *rel_compute(Optimizer *o, const Rel *input, Exprs made, Exprs exprs);
/* Adds keys to an aggregate, and gives their columns. */
MUST_USE bool rel_add_keys(Optimizer *o, Rel *aggregate, Exprs keys, Exprs *columns);
/* Adds keys that match NULLs. */
MUST_USE bool rel_match(Optimizer *o, Rel *join, Exprs left, Exprs right);
/* Swaps the sides of a join that is not JOIN_SINGLE, JOIN_MARK or ASOF. */
MUST_USE bool rel_turn(Optimizer *o, Rel *join);

/* The operator's own expressions. */
MUST_USE bool rel_map(Optimizer *o, Mapper *mapper, Rel *rel);
typedef bool (*ExprTest)(void *context, const Expr *expr);
/* Whether the test is true of any of them. It is not asked again after that. */
bool rel_any_expr(const Rel *rel, ExprTest test, void *context);
bool rel_is_pure(const Rel *rel);
/* As expr_needs_guard. So does a scalar subquery, which may have a second row. */
bool rel_needs_guard(const Rel *rel);
bool rel_touches(const Rel *rel, ColumnSet set);
/* The same for the operator and all below it. */
bool tree_touches(const Rel *rel, ColumnSet set);

INLINE bool is_plain_inner_join(const Rel *rel) {
    return rel->kind == PLAN_JOIN && rel->join.kind == JOIN_INNER && !rel->join.order && !rel->join.key_count;
}
INLINE bool is_limiting(const Rel *rel) {
    return rel->kind == PLAN_LIMIT || (rel->kind == PLAN_SORT && rel->origin->limit != PLAN_NO_LIMIT);
}
