/* query/sql/bind/grouping/grouping.h: GROUP BY that gives more groups than its rows have: grouping sets, and filled
 * gaps. Both are planned as ordinary joins and aggregates over the plain groups, so they spill, decorrelate and spread
 * over servers as those do. */
#pragma once
#include "query/sql/bind/binder.h"

/* Some sets, by their ascending numbers. */
typedef struct {
    Value *sets;
    uint32_t count;
} KeySets;

/* The last of the binder's keys is then the number of the set. */
struct BoundSets {
    KeySets all, *of_key;
    KeySets empty; /* Those with no key, which have a group even when there are no rows. */
};

/* grouping/sets.c */
MUST_USE bool add_to_set(Terms *t, KeySets *key, uint32_t set);
/* `then` in the sets that have the key, and `otherwise` in the rest. */
MUST_USE const Expr *where_kept(Terms *t, const BoundSets *sets, uint32_t key, const Expr *number, const Expr *then,
                                const Expr *otherwise);

/* grouping/passes.c: parts the binder's sets into those that are to share a reading of the rows. */
MUST_USE bool choose_passes(Binder *b, const Plan *rows, const Expr *const *keys, const BoundSets **passes,
                            uint32_t *count);

/* grouping/plan.c */
/* Groups each row of `input` once in each set. It takes over `keys`, which has room for one more.
 * Columns: the keys, NULL where the set lacks them; the set's number; the aggregates. */
MUST_USE const Plan *plan_each_set(Binder *b, const Plan *input, const Expr **keys, uint32_t key_count,
                                   const BoundSets *sets, const Aggregate *aggregates, uint32_t aggregate_count);
/* Adds a group for each of the one-column rows of `listed` that none of `groups` has as that key. */
MUST_USE const Plan *plan_missing_groups(Binder *b, const Plan *groups, uint32_t key, const Plan *listed);
/* One of the binder's aggregates in a group that may have no rows. */
MUST_USE const Expr *aggregate_or_zero(Binder *b, uint32_t aggregate, const Expr *value);

/* These pass on a NULL plan. */
MUST_USE const Expr *column_of(Binder *b, const Plan *plan, uint32_t column);
/* With room for `more`. */
MUST_USE const Expr **columns_of(Binder *b, const Plan *plan, uint32_t more);
MUST_USE const Plan *plan_join_on(Binder *b, JoinKind kind, const Plan *left, uint32_t left_key, const Plan *right);
