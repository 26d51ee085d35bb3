/* query/exec/operator.h: how rows move through a running plan.
 *
 * Operators push sets of row numbers, not values. The receiver reads a column from the rows' Source when it needs it,
 * and only for the rows that it still cares about, so a value that is filtered out or loses a top-k is never decoded.
 * Operators that hold rows back (aggregates, sorts) are in turn the Source of what they pass on. */
#pragma once
#include "base/meter.h"
#include "query/execution.h"

/* One thread's part in a run. */
typedef struct {
    _Alignas(16) uint32_t index;
    uint64_t batch, batch_count; /* `batch` names what is in `scratch` now. */
    Arena scratch;               /* For one batch. */
    Arena arena;                 /* For the whole run. */
    ScanStats stats;
    uint64_t checked_at; /* In ticks. */
    char own_cache_line[64];
} Worker;

INLINE void worker_start_batch(Worker *worker) {
    arena_reset(&worker->scratch);
    worker->batch = ++worker->batch_count;
}

/* A batch that keeps its memory while an operator makes several others of it. */
typedef struct {
    Worker *worker;
    Arena *spare;
    uint64_t batch;
} HeldBatch;

INLINE void worker_swap_scratch(Worker *worker, Arena *spare) {
    Arena scratch = worker->scratch;
    worker->scratch = *spare;
    *spare = scratch;
}
/* `spares` are the operator's own, from run_spare_arenas. Use with AUTO(worker_resume_batch). */
INLINE HeldBatch worker_hold_batch(Worker *worker, Arena *spares) {
    worker_swap_scratch(worker, &spares[worker->index]);
    return (HeldBatch){worker, &spares[worker->index], worker->batch};
}
INLINE void worker_resume_batch(HeldBatch *held) {
    worker_swap_scratch(held->worker, held->spare);
    held->worker->batch = held->batch;
}

typedef struct {
    Execution *execution;
    Worker *workers;
    uint32_t worker_count;
    Arena *arena; /* For the whole run, on the calling thread. */
} Run;

/* An arena for each worker, released with the run. */
MUST_USE Arena *run_spare_arenas(Run *run, Error *err);

typedef struct Source {
    /* The vector lasts for the worker's batch. */
    bool (*read)(const struct Source *source, Worker *worker, uint32_t column, RowSet rows, Vector *out, Error *err);
    uint64_t expected_rows; /* A guess at how many rows will come with the same dictionaries. */
    /* Optional. If metadata knows the least and greatest value among the rows, gives them as two rows; otherwise leaves
     * `out` alone. */
    bool (*read_extremes)(const struct Source *source, Worker *worker, uint32_t column, RowSet rows, Vector *out,
                          Error *err);
} Source;

/* Whether enough rows will come to repay an array with a place for each of the dictionary's entries. */
INLINE bool worth_remembering(const Dictionary *dictionary, const Source *source) {
    return dictionary->count <= 4 * source->expected_rows;
}

/* `set.ids` stay unchanged for the worker's batch. */
typedef struct {
    const Source *source;
    Worker *worker;
    RowSet set;
} Rows;

MUST_USE INLINE bool rows_read(const Rows *rows, uint32_t column, Vector *out, Error *err) {
    return rows->source->read(rows->source, rows->worker, column, rows->set, out, err);
}
MUST_USE INLINE bool rows_read_flat(const Rows *rows, uint32_t column, Vector *out, Error *err) {
    return rows_read(rows, column, out, err) && vector_flatten(out, rows->set.count, &rows->worker->scratch, err);
}
/* The rows at the given ascending places among `rows`. `out` may be `rows`. */
MUST_USE bool rows_subset(const Rows *rows, const uint32_t *places, uint32_t count, Rows *out, Error *err);

/* A Source over vectors in memory. */
typedef struct {
    Source source;
    const Vector *columns;
} VectorSource;
VectorSource vector_source(const Vector *columns, uint64_t row_count);
/* Gives the same vector whichever column is asked for: for an expression that reads only one. */
VectorSource single_vector_source(const Vector *column);

/* What holds for all of a column's values, known before the first row. */
typedef struct {
    Bounds bounds; /* Of the values that are not NULL, in an integer layout. */
    bool nullable;
    uint32_t depth; /* The levels of expressions that reading it goes through, in all earlier operators. */
} Facts;

#define FACTS_UNKNOWN ((Facts){BOUNDS_UNKNOWN, true})

typedef struct {
    const Facts *columns; /* NULL when nothing is known. */
    uint64_t most_rows;
    bool parallel; /* Whether several workers may push. */
} Shape;

/* The value that a row's first sort key must reach to enter a top-k, so that a scan can skip whole blocks. */
typedef struct {
    bool descending, nulls_first;
    _Atomic int64_t key; /* An integer, or a real_key. It starts at the worst there is. */
    _Atomic bool raised;
} TopBar;

typedef struct Operator Operator;

typedef struct {
    bool (*open)(Operator *op, const Shape *input, Error *err);
    /* At least one row, and at most VECTOR_ROWS unless the operator only counts them. */
    bool (*push)(Operator *op, const Rows *rows, Error *err);
    bool (*finish)(Operator *op, Error *err);
} OperatorKind;

/* Each operator opens and finishes the next one. The flags tell whatever feeds it what it can take. */
struct Operator {
    const OperatorKind *kind;
    Run *run;
    const Plan *plan;
    Operator *next;
    bool parallel;    /* Takes rows from all workers at once, in any order; otherwise from worker 0, in order. */
    bool counts_only; /* Reads no column. */
    bool satisfied;   /* Needs no more rows. Never set when `parallel`. */
    TopBar *bar;      /* May be NULL. */
    uint32_t bar_column;
    /* The one that was in use when it was made, or NULL. So an operator is measured without knowing it, together with
     * any that it makes, and rows that pass between those are not counted. */
    Meter *meter;
};

/* A zeroed operator of `size` bytes that begins with an Operator. */
MUST_USE void *operator_make(const OperatorKind *kind, size_t size, Run *run, const Plan *plan, Operator *next,
                             Error *err);
MUST_USE bool operator_open(Operator *op, const Shape *input, Error *err);
MUST_USE bool operator_push(Operator *op, const Rows *rows, Error *err);
MUST_USE bool operator_finish(Operator *op, Error *err);
/* For an operator that streams: pushes to the next, and is satisfied once that is. */
MUST_USE bool operator_pass_on(Operator *op, const Rows *rows, Error *err);
MUST_USE bool operator_finish_next(Operator *op, Error *err);
/* Pushes a source's rows from 0 to count - 1, a batch at a time. */
MUST_USE bool operator_push_all(Operator *op, const Source *source, Worker *worker, uint32_t count, Error *err);
