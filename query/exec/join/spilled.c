#include "query/exec/join/spilled.h"

#include "query/exec/join/passes.h"

enum {
    USUAL_PARTITIONS = 64,
    PARTITIONS_PER_FIT = 2, /* Keys are uneven, and the operators above will grow. */
    BUFFERS_SHARE = 4,      /* Of an allowance, one part in this many. */
    MOST_DEPTH = 8,
};

struct Spilled {
    Passes passes;
    JoinSide left_side;
    Partitions left, right;
};

Spilled *spilled_make(Joiner *joiner, size_t allowance, double expected, Error *err) {
    const Run *run = joiner->op.run;
    Spilled *spilled = ARENA_NEW(&joiner->arena, Spilled, err);
    TRY(spilled && (spilled->passes.file = spill_file_make(run->execution, &joiner->arena, err)));
    spilled->passes.joiner = joiner;
    double wanted = MAX(USUAL_PARTITIONS, expected / (double)(allowance + 1) * run->worker_count * PARTITIONS_PER_FIT);
    size_t buffer_bytes = allowance / BUFFERS_SHARE;
    uint32_t count = joiner->key_count ? partitions_affordable(wanted, run->worker_count, buffer_bytes) : 1;
    TRY(partitions_start(&spilled->right, (Division){joiner, spilled->passes.file, count, run->worker_count},
                         &joiner->right, joiner->right_count, buffer_bytes, &joiner->arena, err));
    return spilled;
}

bool spilled_add_right(const Spilled *spilled, Worker *worker, const Vector *columns, uint32_t count, Error *err) {
    return partitions_add(&spilled->right, worker, columns, count, err);
}

bool spilled_end_right(const Spilled *spilled, Error *err) {
    return partitions_flush(&spilled->right, spilled->passes.joiner->op.run->workers, err);
}

uint64_t spilled_right_rows(const Spilled *spilled) { return pile_size(partitions_all(&spilled->right)).rows; }

const JoinSide *spilled_open_left(Spilled *spilled, const Shape *input, const Expr *const *more, uint32_t more_count,
                                  Error *err) {
    Joiner *joiner = spilled->passes.joiner;
    Run *run = joiner->op.run;
    JoinSide *side = &spilled->left_side;
    /* Every spilled join above this one has buffers too, and none is full yet, so each takes less than its share. */
    size_t buffer_bytes = spill_allowance(run->execution, 0) / BUFFERS_SHARE;
    TRY(side_open(side, run, input, joiner->op.plan->input, joiner->left_count, more, more_count, err) &&
        passes_open(&spilled->passes, side, err) &&
        partitions_start(&spilled->left, spilled->right.division, side, joiner->left_count, buffer_bytes,
                         &joiner->arena, err));
    return side;
}

bool spilled_add_left(Spilled *spilled, const Rows *rows, Error *err) {
    const Vector *columns = side_evaluate_flat(&spilled->left_side, rows, err);
    return columns && partitions_add(&spilled->left, rows->worker, columns, rows->set.count, err);
}

/* ---- Joining the partitions. ---- */

static bool divide(const Partitions *partitions, Pile pile, Worker *worker, Error *err) {
    for (PileReader reader = {pile}; pile_has_more(&reader);) {
        Batch batch;
        TRY(pile_read(&reader, worker, &batch, err) &&
            partitions_add(partitions, worker, batch.columns, batch.row_count, err));
    }
    pile_drop(pile);
    return partitions_flush(partitions, worker, err);
}

/* How many parts of the allowance's size the rows would make. */
static double count_parts(const Joiner *joiner, SpillSize size, size_t allowance) {
    size_t text_bytes = size.bytes;
    for (uint32_t i = 0; i < joiner->right.stored_count; i++)
        text_bytes -= MIN(text_bytes, size.rows * layout_size(type_layout(joiner->right.types[i])));
    HeldSize held = {size.rows, size.batches, size.bytes + size.bytes / 2, text_bytes, size.rows};
    return (double)joiner_memory_for(joiner, held) / (double)allowance;
}

/* `rows_before` is how many right rows were divided to give these. */
static bool join_pair(Spilled *spilled, Worker *worker, Pile left, Pile right, uint32_t depth, uint64_t rows_before,
                      Error *err) {
    const Joiner *joiner = spilled->passes.joiner;
    if (joiner->op.next->satisfied) return true;
    SpillSize left_size = pile_size(left), right_size = pile_size(right);
    size_t allowance = passes_allowance(&spilled->passes);
    double parts = count_parts(joiner, right_size, allowance);
    /* Dividing writes and reads both sides once more; passes read the left side once for each part. */
    bool divides = joiner->key_count && depth < MOST_DEPTH && right_size.rows < rows_before - rows_before / 8 &&
                   (parts - 1) * (double)left_size.bytes > 2 * (double)(left_size.bytes + right_size.bytes);
    if (!divides) {
        TRY(passes_join(&spilled->passes, worker, left, right, partitions_doubtful(&spilled->right), err));
        pile_drop(left);
        pile_drop(right);
        return true;
    }
    AUTO(arena_release) Arena arena = arena_make(joiner->arena.budget);
    size_t buffer_bytes = allowance / 2;
    Division division = {joiner, spilled->passes.file,
                         partitions_affordable(parts * PARTITIONS_PER_FIT, 1, buffer_bytes), 1, depth};
    Partitions lefts, rights;
    TRY(partitions_start(&rights, division, &joiner->right, joiner->right_count, buffer_bytes, &arena, err) &&
        partitions_start(&lefts, division, &spilled->left_side, joiner->left_count, buffer_bytes, &arena, err) &&
        divide(&rights, right, worker, err) && divide(&lefts, left, worker, err));
    for (uint32_t i = 0; i < division.count; i++)
        TRY(join_pair(spilled, worker, partition_pile(&lefts, i), partition_pile(&rights, i), depth + 1,
                      right_size.rows, err));
    return true;
}

static bool join_partition(void *context, uint32_t worker, size_t number, Error *err) {
    Spilled *spilled = context;
    return join_pair(spilled, &spilled->passes.joiner->op.run->workers[worker],
                     partition_pile(&spilled->left, (uint32_t)number),
                     partition_pile(&spilled->right, (uint32_t)number), 1, UINT64_MAX, err);
}

bool spilled_join(Spilled *spilled, Error *err) {
    const Joiner *joiner = spilled->passes.joiner;
    const Run *run = joiner->op.run;
    uint32_t count = spilled->left.division.count;
    Pool *pool = joiner->output.parallel ? run->execution->pool : NULL;
    TRY(partitions_flush(&spilled->left, run->workers, err));
    spilled->passes.worker_count = 1;
    Pile doubtful = partitions_doubtful(&spilled->left);
    if (pile_size(doubtful).rows)
        TRY(passes_join(&spilled->passes, run->workers, doubtful, (Pile){0}, partitions_all(&spilled->right), err));
    spilled->passes.worker_count = MIN(pool_threads(pool), count);
    return pool_run(pool, count, join_partition, spilled, err);
}
