/* query/optimize/optimize.h: from the binder's plain plan to the one that runs.
 *
 *   lift (columns get ids) > push filters > decorrelate > push filters > shorten windows > order joins > lower
 *
 * What must run only once goes through those steps by itself (keep.c). A plan of one table's rows needs none of them,
 * and only loses its unread columns. */
#pragma once
#include "query/plan/plan.h"

/* A guess, from some of a table's segments. */
typedef struct {
    double distinct; /* 0 when it is not known. */
    bool has_range;
    double low, high; /* Of a column in an integer layout or of DOUBLE, as its vectors hold it. */
} ColumnStatistics;

/* Tables are named as in Plan.table. */
typedef struct Statistics {
    uint64_t (*row_count)(struct Statistics *statistics, const char *table);
    ColumnStatistics (*column)(struct Statistics *statistics, const char *table, const char *path, Type type);
} Statistics;

typedef struct {
    Statistics *statistics; /* May be NULL. */
    bool keep_filters, keep_join_order, keep_windows;
    bool keep_sides;      /* A join holds its right side. */
    bool skip_join_keys;  /* Equalities stay conditions. */
    bool use_domains;     /* No correlated condition is pulled up. */
    bool keep_named_rows; /* Even those that would be the same each time. */
    bool sort_whole;      /* A sort does not know of the limit above it. */
} OptimizeOptions;

/* The result has the same columns, and no lateral join. */
MUST_USE const Plan *plan_optimize(const Plan *plan, const OptimizeOptions *options, Arena *arena, Error *err);
