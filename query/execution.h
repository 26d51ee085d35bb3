/* query/execution.h: one run of a plan, and the interfaces through which it reaches data and its reader. */
#pragma once
#include "base/patience.h"
#include "query/plan/plan.h"
#include "segment/segment.h"

/* Takes a result's rows, in order, on the thread that runs the plan. Columns are flat and last for the call. */
typedef struct RowSink {
    bool (*write)(struct RowSink *sink, const Batch *batch, Error *err);
    /* Optional, for a sink that needs no order: any of the pool's workers may then call it at once, and text may be in
     * codes. */
    bool (*write_unordered)(struct RowSink *sink, uint32_t worker, const Batch *batch, Error *err);
} RowSink;

typedef struct Execution Execution;

/* Where a plan's leaves get their rows. Called on the thread that runs the plan. */
typedef struct TableSource {
    /* The segments of a PLAN_SCAN, known by its address, which stay valid until the run ends. */
    bool (*segments)(struct TableSource *source, Execution *execution, const Plan *scan, Segment *const **segments,
                     uint32_t *count, Error *err);
    /* Writes to the sink the rows that a PLAN_EXCHANGE has for this run, from wherever its fragment runs. */
    bool (*receive)(struct TableSource *source, Execution *execution, const Plan *exchange, RowSink *sink, Error *err);
} TableSource;

typedef struct {
    uint64_t rows_scanned, bytes_scanned, segments_scanned, segments_pruned, spilled_bytes;
} ScanStats;

/* Whoever decides if a run may go on. It is asked at each execution_check, on any of the run's threads. */
typedef struct Overseer {
    bool (*check)(struct Overseer *overseer, int64_t now, Error *err);
} Overseer;

/* Zero whatever is not set. */
struct Execution {
    TableSource *source;
    Budget *budget;
    Pool *pool;               /* May be NULL. */
    const char *spill_folder; /* With NULL, a run that outgrows its budget fails. */
    CallContext calls;
    bool skip_indexes;             /* The plain path: no index, no pruning, every filter evaluated as an expression. */
    bool skip_join_filters;        /* A join's keys do not filter the scans below it. */
    int64_t deadline;              /* By clock_steady; 0 for none. */
    const _Atomic bool *cancelled; /* May be NULL. */
    Overseer *overseer;            /* May be NULL. */
    struct Profile *profile;       /* May be NULL. See query/plan/profile.h. */
    struct KeptRows *kept;         /* See query/exec/kept.h. */
    ScanStats stats;
};

/* Runs a plan to its end. Time and cancellation are checked at least once per morsel. */
MUST_USE bool plan_run(const Plan *plan, Execution *execution, RowSink *sink, Error *err);
/* ERR_TIMEOUT, ERR_CANCELLED or the overseer's error when the run should stop. Any thread may ask. */
MUST_USE bool execution_check(const Execution *execution, Error *err);
/* The same check, for code that knows nothing of executions. */
Patience execution_patience(const Execution *execution);
/* Evaluates an expression that reads no column. Text in the result is in `arena`. */
MUST_USE bool expr_fold(const Expr *expr, CallContext *calls, Arena *arena, Value *value, Error *err);
