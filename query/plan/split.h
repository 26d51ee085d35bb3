/* query/plan/split.h: where a plan is cut into fragments.
 * A fragment that scans a table, or reads a hash exchange, is spread: several servers each run it on part of the rows.
 * Any other runs once, on the broker, and only those read gathers. */
#pragma once
#include "query/plan/plan.h"

typedef struct SplitRules {
    /* Whether only the broker has the scan's rows. NULL when that is so of none. */
    bool (*is_local)(const struct SplitRules *rules, const Plan *scan);
    uint64_t broadcast_rows; /* A join's right side goes to every server, unless it is expected to have more. */
    uint64_t exchange_rows;  /* The servers merge an aggregate's groups by hash, if more are expected. */
    bool gather_only;        /* No server reads from another. */
    bool sends_raw_rows;     /* Servers send an aggregate's input, and not partial groups. */
} SplitRules;

/* Both give the query's answer, and share leaves with the plan. */
typedef struct {
    const Plan *gathered;
    /* May be NULL. Otherwise `gathered` has one gather, of partial aggregates, and this plan has the servers merge them
     * from a hash exchange of the same fragment. Which is better can then be seen as that fragment runs. */
    const Plan *exchanged;
} SplitPlans;

/* Each server's rows may reach a gather in any order, or not at all if it has no segments. */
MUST_USE bool plan_split(const Plan *plan, const SplitRules *rules, Arena *arena, SplitPlans *plans, Error *err);

/* An aggregate in two steps, for servers and for spill files: its partial form, and the aggregate that merges rows of
 * `below` as they come out of `input`. */
MUST_USE Plan *plan_partial(const Plan *aggregate, Arena *arena, Error *err);
MUST_USE Plan *plan_merging(const Plan *below, const Plan *input, Arena *arena, Error *err);

typedef struct {
    const Plan **items;
    uint32_t count;
} PlanList;

/* Adds the operators of one kind in the plan's topmost fragment, inputs before right sides. */
MUST_USE bool plan_list(const Plan *plan, PlanKind kind, Arena *arena, PlanList *list, Error *err);
/* The first exchange down the plan's inputs, or NULL. */
const Plan *plan_exchange(const Plan *plan);
