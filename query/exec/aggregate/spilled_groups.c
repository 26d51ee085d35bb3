#include "query/exec/aggregate/spilled_groups.h"

#include "query/exec/aggregate/aggregate.h"
#include "query/exec/row_hash.h"
#include "query/exec/spill/spill.h"
#include "query/exec/union.h"
#include "query/plan/split.h"

enum {
    MOST_PARTITIONS = 64,
    FEWEST_PARTITIONS = 16,
    WORTHWHILE_BUFFER_BYTES = 4 << 10,
    WORTH_DIVIDING_BYTES = 64 << 10,
    ROWS_WORTH_APPENDING = 4 * VECTOR_ROWS,
    ROWS_WORTH_THREADS = 8 * VECTOR_ROWS,
    DEEPEST_LEVEL = 8,
};

typedef struct {
    Operator op;
    const Plan *whole; /* NULL when the rows are not merged. */
    uint32_t depth;    /* From 1. */
    Shape shape;
    SpillFile *file;
    SpillStream **streams; /* For each partition, one for each worker. NULL until it has a row. */
    uint32_t partition_count;

    Operator *merger, *last; /* `merger` is finished after each partition, and `last` after them all. */
} SpilledGroups;

static SpillStream **streams_of(const SpilledGroups *spilled, uint32_t partition) {
    return spilled->streams + (size_t)partition * spilled->op.run->worker_count;
}

static size_t buffer_size(const SpilledGroups *spilled) {
    size_t writers = spilled->shape.parallel ? spilled->op.run->worker_count : 1;
    const Execution *execution = spilled->op.run->execution;
    /* The groups that are about to leave hold about as much as is free. */
    return spill_buffer_size(execution, budget_room(execution->budget), writers * spilled->partition_count);
}

static bool open_spilled(Operator *op, const Shape *input, Error *err) {
    SpilledGroups *spilled = (SpilledGroups *)op;
    const Run *run = op->run;

    spilled->shape = *input;
    spilled->partition_count = !spilled->whole ? 1 : spilled->depth == 1 ? MOST_PARTITIONS : FEWEST_PARTITIONS;
    while (spilled->partition_count > FEWEST_PARTITIONS && buffer_size(spilled) < WORTHWHILE_BUFFER_BYTES)
        spilled->partition_count /= 2;
    return (spilled->streams =
                ARENA_ZEROS(run->arena, SpillStream *, spilled->partition_count * run->worker_count, err)) &&
           (spilled->file = spill_file_make(run->execution, run->arena, err));
}

static bool is_distinct_value(const Plan *plan, uint32_t column) {
    return plan->partial && column >= plan->expr_count && plan->aggregates[column - plan->expr_count].distinct;
}

static bool push_spilled(Operator *op, const Rows *rows, Error *err) {
    SpilledGroups *spilled = (SpilledGroups *)op;
    const Plan *plan = op->plan;
    uint32_t count = rows->set.count, order[VECTOR_ROWS], starts[MOST_PARTITIONS + 1];
    uint64_t hashes[VECTOR_ROWS];
    Vector *columns = ARENA_ARRAY(&rows->worker->scratch, Vector, plan->column_count, err);
    TRY(columns);
    /* The rows may all be from one partition of another such operator, or of an exchange. */
    for (uint32_t i = 0; i < count; i++) hashes[i] = hash_word(hash_seed, (uintptr_t)op);
    for (uint32_t i = 0; i < plan->column_count; i++) {
        TRY(rows_read_flat(rows, i, &columns[i], err));
        if (spilled->whole && (i < plan->expr_count || is_distinct_value(plan, i)))
            row_hash_add(&columns[i], count, hashes);
    }
    row_hash_deal(hashes, count, spilled->partition_count, order, starts);
    for (uint32_t i = 0; i < spilled->partition_count; i++) {
        SpillStream **stream = &streams_of(spilled, i)[rows->worker->index];
        if (starts[i] == starts[i + 1]) continue;
        TRY(*stream ||
            (*stream = spill_stream_make(spilled->file, plan->types, plan->column_count, buffer_size(spilled), err)));
        TRY(spill_append(*stream, rows->worker, columns, order + starts[i], starts[i + 1] - starts[i], err));
    }
    return true;
}

/* ---- Merging. ---- */

static bool flush_partition(void *context, uint32_t worker, size_t partition, Error *err) {
    const SpilledGroups *spilled = context;
    SpillStream **streams = streams_of(spilled, (uint32_t)partition);
    for (uint32_t i = 0; i < spilled->op.run->worker_count; i++)
        TRY(!streams[i] || spill_flush(streams[i], &spilled->op.run->workers[worker], err));
    return true;
}

static SpillSize size_of(const SpilledGroups *spilled, uint32_t partition) {
    SpillSize all = {0};
    for (uint32_t i = 0; i < spilled->op.run->worker_count; i++) {
        SpillSize size = spill_size(streams_of(spilled, partition)[i]);
        all = (SpillSize){all.rows + size.rows, all.bytes + size.bytes, all.batches + size.batches};
    }
    return all;
}

/* The partial form's types may be narrower than those of the results. */
static const Plan *plan_merger(const SpilledGroups *spilled, Error *err) {
    Arena *arena = spilled->op.run->arena;
    Plan *merge = plan_merging(spilled->op.plan, spilled->op.plan, arena, err);
    TRY(merge);
    for (uint32_t i = 0; i < merge->aggregate_count; i++)
        ((Aggregate *)merge->aggregates)[i].type = spilled->whole->aggregates[i].type;
    return plan_derive_types(merge, arena, err) ? merge : NULL;
}

/* A union's gate lets an operator be fed by several runs of another. */
static bool start_merger(SpilledGroups *spilled, uint64_t largest_partition, Error *err) {
    Run *run = spilled->op.run;
    const Plan *partial = spilled->op.plan, *merge = partial, *second;
    bool has_distinct = false;
    for (uint32_t i = 0; i < partial->column_count; i++) has_distinct |= is_distinct_value(partial, i);
    spilled->last = spilled->op.next;
    if (spilled->whole) TRY(merge = plan_merger(spilled, err));
    if (spilled->whole && has_distinct)
        TRY((second = plan_merging(merge, merge, run->arena, err)) &&
            (spilled->last = aggregate_operator(run, second, spilled->last, err)));
    TRY(spilled->merger = union_operator(run, merge, spilled->last, err));
    if (!spilled->whole) return true;
    /* Further down, the merger will be used again for partitions that are not yet known. */
    Shape shape = {spilled->shape.columns, spilled->depth == 1 ? largest_partition : spilled->shape.most_rows,
                   run->worker_count > 1};
    return (spilled->merger = aggregate_merger(run, merge, spilled->depth, spilled->merger, err)) &&
           operator_open(spilled->merger, &shape, err);
}

typedef struct {
    Operator *merger;
    SpillStream *const *streams;
} Reading;

static bool merge_batch(void *context, uint32_t worker_index, size_t number, Error *err) {
    const Reading *reading = context;
    Worker *worker = &reading->merger->run->workers[worker_index];
    SpillStream *const *stream = reading->streams;
    Batch batch;
    if (reading->merger->satisfied) return true;
    while (number >= spill_size(*stream).batches) number -= spill_size(*stream++).batches;
    worker_start_batch(worker);
    TRY(spill_read(*stream, (uint32_t)number, &worker->scratch, &batch, err));
    VectorSource source = vector_source(batch.columns, batch.row_count);
    return operator_push(reading->merger, &(Rows){&source.source, worker, {.count = batch.row_count}}, err);
}

static bool merge_partition(SpilledGroups *spilled, uint32_t partition, uint64_t all_rows, Error *err) {
    const Run *run = spilled->op.run;
    SpillSize size = size_of(spilled, partition);
    SpillStream **streams = streams_of(spilled, partition);
    bool wanted = size.rows && !spilled->last->satisfied;
    /* A partition that got every row has one group, and one that got far more than its share has a key many times. */
    bool may_spill = size.bytes > WORTH_DIVIDING_BYTES && size.rows < all_rows && spilled->depth < DEEPEST_LEVEL;
    bool folds_little =
        may_spill && size.rows > ROWS_WORTH_APPENDING && size.rows < 2 * all_rows / spilled->partition_count;
    Pool *pool = spilled->merger->parallel && size.rows >= ROWS_WORTH_THREADS ? run->execution->pool : NULL;
    if (spilled->whole) aggregate_merger_expect(spilled->merger, may_spill, folds_little ? size.rows : 0);
    TRY(!wanted || pool_run(pool, size.batches, merge_batch, &(Reading){spilled->merger, streams}, err));
    for (uint32_t i = 0; i < run->worker_count; i++) {
        spill_drop(streams[i]);
        streams[i] = NULL;
    }
    return !wanted || operator_finish(spilled->merger, err);
}

static bool finish_spilled(Operator *op, Error *err) {
    SpilledGroups *spilled = (SpilledGroups *)op;
    uint64_t all_rows = 0, largest = 0;
    TRY(pool_run(op->run->execution->pool, spilled->partition_count, flush_partition, spilled, err));
    for (uint32_t i = 0; i < spilled->partition_count; i++) {
        uint64_t rows = size_of(spilled, i).rows;
        all_rows += rows;
        largest = MAX(largest, rows);
    }
    TRY(spilled->merger || start_merger(spilled, largest, err));
    for (uint32_t i = 0; i < spilled->partition_count; i++) TRY(merge_partition(spilled, i, all_rows, err));
    return operator_finish(spilled->last, err);
}

Operator *spilled_groups_operator(Run *run, const Plan *partial, const Plan *whole, uint32_t depth, Operator *next,
                                  Error *err) {
    static const OperatorKind kind = {open_spilled, push_spilled, finish_spilled};
    SpilledGroups *spilled = operator_make(&kind, sizeof *spilled, run, partial, next, err);
    TRY(spilled);
    spilled->op.parallel = true;
    spilled->whole = whole;
    spilled->depth = depth + 1;
    return &spilled->op;
}
