/* query/optimize/expressions.h: the optimiser's columns and the expressions over them.
 * Here an EXPR_COLUMN has an id that is unique in the statement, in place of a position, so operators can move without
 * their expressions changing. A function that gives a pointer gives NULL on failure, and when it is given NULL. */
#pragma once
#include "query/optimize/optimize.h"
#include "query/plan/memo.h"

typedef struct {
    const Expr **items;
    uint32_t count;
} Exprs;

/* No expression of a list is NULL. */
#define EACH_EXPR(expr, list)                                                                  \
    for (const Expr *expr, **expr##_at = (list).items,                                         \
                           **expr##_end = (list).count ? expr##_at + (list).count : expr##_at; \
         expr##_at != expr##_end && (expr = *expr##_at); expr##_at++)

typedef struct {
    const Plan *scan; /* For a table's column, with its `position` there. */
    uint32_t position;
    const Expr *definition; /* For one that is computed, when that says something of its values. */
    bool has_statistics;
    ColumnStatistics statistics;
    uint32_t needed_since, place; /* For lowering. */
} ColumnInfo;

typedef struct {
    OptimizeOptions options;
    Arena *arena;
    Error *err;
    ColumnInfo *columns;
    Plan **keeps; /* The PLAN_KEEPs, in the order that they are to run. They have no input yet. */
    uint32_t column_count, keep_count;
    bool has_lateral;
} Optimizer;

/* Never changed once it is shared. */
typedef struct {
    uint64_t *words;
    uint32_t word_count;
} ColumnSet;

INLINE bool set_has(ColumnSet set, uint32_t id) {
    return id / 64 < set.word_count && set.words[id / 64] >> id % 64 & 1;
}
INLINE void set_add(ColumnSet set, uint32_t id) { set.words[id / 64] |= UINT64_C(1) << id % 64; }
bool sets_meet(ColumnSet first, ColumnSet second);
MUST_USE bool set_make(Optimizer *o, ColumnSet first, ColumnSet second, Exprs more, ColumnSet *set);

MUST_USE const Expr *new_column(Optimizer *o, Type type, const Expr *definition);
/* A list may be added to only while no copy of it is in use. */
MUST_USE bool exprs_add(Optimizer *o, Exprs *list, const Expr *expr);
MUST_USE bool exprs_add_all(Optimizer *o, Exprs *list, Exprs more);
/* Adds the parts of an AND or an OR, or else the expression itself. Takes a NULL expression as having none. */
MUST_USE bool exprs_add_parts(Optimizer *o, Exprs *list, ExprKind kind, const Expr *expr);
bool exprs_have(Exprs list, const Expr *expr);

/* An AND or OR of one or more. */
MUST_USE const Expr *make_logic(Optimizer *o, ExprKind kind, Exprs parts);
MUST_USE const Expr *make_binary(Optimizer *o, ExprKind kind, Type type, const Expr *first, const Expr *second);
MUST_USE const Expr *make_equality(Optimizer *o, const Expr *left, const Expr *right);
MUST_USE const Expr *make_constant(Optimizer *o, Value value);

/* These take NULL as an expression that reads nothing. */
bool expr_touches(const Expr *expr, ColumnSet set);
bool exprs_touch(Exprs list, ColumnSet set);
bool expr_is_pure(const Expr *expr);
bool expr_can_fail(const Expr *expr);
/* Whether it fails for values that tables commonly hold, which queries exclude beforehand: not just by overflowing. */
bool expr_needs_guard(const Expr *expr);
uint32_t expr_size(const Expr *expr);
INLINE bool is_equality(const Expr *expr) { return expr->kind == EXPR_COMPARE && expr->comparison == COMPARE_EQUAL; }
/* Whether a condition must not overtake a join or another condition. An equality of two tables' values does all the
 * same, since it may be a join's key. */
bool stays_behind(const Optimizer *o, const Expr *condition);
/* Whether it is an equality with one argument on each side, which it then gives as a key. */
bool split_equality(const Expr *expr, ColumnSet left, ColumnSet right, JoinKey *key);

/* Replaces an expression's columns, and keeps shared nodes shared. With no `leaf`, by what mapper_set was told. */
typedef struct Mapper {
    const Expr *(*leaf)(struct Mapper *mapper, Optimizer *o, const Expr *column);
    Memo memo;
} Mapper;

MUST_USE bool mapper_set(Optimizer *o, Mapper *mapper, Exprs columns, Exprs replacements);
/* In place. `*expr` may be NULL. */
MUST_USE bool map_expr(Optimizer *o, Mapper *mapper, const Expr **expr);
/* Into a new list. */
MUST_USE bool map_exprs(Optimizer *o, Mapper *mapper, Exprs *list);
