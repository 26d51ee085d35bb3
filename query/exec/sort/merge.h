/* query/exec/sort/merge.h: one order out of sorted runs, on all threads. */
#pragma once
#include "query/exec/row_store.h"
#include "query/exec/spill/spill.h"

/* Rows in order: in memory, or in a stream and then a few at a time in memory. */
typedef struct {
    RowStore rows;
    SpillStream *stream;
    uint32_t first;      /* The rows before it are merged. */
    uint32_t next_batch; /* Of the stream. */
} SortedRun;

void sorted_run_release(SortedRun *run);

/* Takes the merged rows, any number at a time, on the calling thread. They last for the call. */
typedef struct MergeSink {
    bool (*take)(struct MergeSink *sink, const Vector *columns, uint32_t count, Error *err);
    bool satisfied;
} MergeSink;

typedef struct {
    const Plan *plan; /* A PLAN_SORT. */
    const Execution *execution;
    Budget *budget;
    size_t memory; /* About the most that merging takes, beyond the runs that are in memory. */
} Merging;

/* How many of these spilled runs, from the first, can be merged at once. At least two, if there are two. */
uint32_t merge_fan_in(const Merging *merging, const SortedRun *runs, uint32_t count);
/* Gives the sink the rows up to the plan's limit. There is a run, and all are in memory or all spilled. */
MUST_USE bool merge_runs(const Merging *merging, SortedRun *runs, uint32_t count, MergeSink *sink, Error *err);
