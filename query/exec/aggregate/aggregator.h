/* query/exec/aggregate/aggregator.h: the operator that aggregate.c plans and feeds, and results.c passes on from. */
#pragma once
#include "query/exec/aggregate/group_memory.h"
#include "query/plan/memo.h"

enum { NO_STATE = UINT32_MAX };

typedef struct Contest Contest;

/* The values that some states accumulate: an argument, on the rows that pass a filter, less its NULLs. */
typedef struct {
    const Step *arg, *filter; /* Either may be NULL. */
    Grouping *distinct;       /* If not NULL, the values go through this first. */
    const Contest *contest;   /* If not NULL, only some rows matter: see contenders.h. */
    uint32_t *states;
    uint32_t state_count;
} Feed;

/* Where an aggregate's result comes from. */
typedef struct {
    uint32_t feed, state;
    uint32_t seen; /* A count that is 0 when the result is NULL, or NO_STATE when it never is. */
} Result;

typedef struct {
    Operator op;
    Shape input;
    Program program;
    const Step **keys;
    Feed *feeds;
    Memo feed_numbers; /* From 1. */
    StateField *states;
    Result *results;
    const Facts *output; /* Made by the first finish. */
    uint32_t feed_count;
    bool every_row; /* Whether rows go straight to their groups, as well as through any DISTINCT. */
    Grouping groups;
    GroupMemory memory; /* Of `groups`, and then of each DISTINCT. */
    uint32_t depth;     /* How many times its input has been spilled. */
    /* Where groups spill to: partial ones while rows come, and results once the values of DISTINCT aggregates are being
     * added to their groups. */
    Operator *spilled_partials, *spilled_results;
    bool adding_distinct;
} Aggregator;

MUST_USE bool aggregator_update(const Aggregator *agg, const Feed *feed, States states, Vector values, Worker *worker,
                                Error *err);
MUST_USE bool aggregator_start_spilling(GroupMemory *memory, Error *err);
MUST_USE bool aggregator_finish(Operator *op, Error *err);
