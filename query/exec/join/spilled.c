#include "query/exec/join/spilled.h"

#include "base/sort.h"
#include "query/exec/join/footprint.h"
#include "query/exec/join/passes.h"

enum {
    USUAL_PARTITIONS = 64,
    ROOMY_BUFFER = 32 << 10,
    PARTITIONS_PER_FIT = 2, /* Keys are uneven, and the operators above will grow. */
    BUFFERS_SHARE = 2,      /* Of an allowance, one part in this many. */
    MOST_DEPTH = 8,
};

struct Spilled {
    Passes passes;
    JoinSide left_side;
    Partitions left, right;
    uint64_t right_rows;
};

/* The range is taken only where the rows may fill it, and so where no stray key has stretched it. */
static void prefer_range(Division *division) {
    enum { MOST_VALUES_PER_ROW = 64, LEAST_VALUES_PER_PARTITION = 256 };
    const Joiner *joiner = division->joiner;
    uint64_t widest = (uint64_t)division->count * LEAST_VALUES_PER_PARTITION;
    for (uint32_t k = 0; k < joiner->join->key_count; k++) {
        Bounds bounds = joiner->held.facts[joiner->right_count + k].bounds;
        uint64_t last = (uint64_t)bounds.high - (uint64_t)bounds.low;
        if (type_layout(joiner->keys[k].right->type) != LAYOUT_INTEGER || joiner->keys[k].nulls_match ||
            last < widest || last / MOST_VALUES_PER_ROW > joiner->op.plan->right->estimated_rows)
            continue;
        widest = last;
        division->kind = DIVIDE_BY_RANGE;
        division->key = k;
        division->bounds = bounds;
    }
}

/* As many as the planner's estimate asks for, and since that may be far too low, more while buffers stay large. */
static uint32_t count_partitions(const Joiner *joiner, size_t allowance, HeldSize sample) {
    uint32_t workers = joiner->op.run->worker_count;
    size_t buffer_bytes = allowance / BUFFERS_SHARE,
           ample = MIN(buffer_bytes / workers / ROOMY_BUFFER, USUAL_PARTITIONS);
    double scale = MAX((double)joiner->op.plan->right->estimated_rows / (double)sample.rows, 2.0 * workers);
    double expected = (double)join_footprint(joiner, sample, (uint32_t)MIN(scale, MOST_PARTITIONS)) * scale;
    double wanted = expected / (double)(allowance + 1) * workers * PARTITIONS_PER_FIT;
    return joiner->key_count
               ? partitions_affordable(MAX(wanted, (double)MAX(ample, 4 * workers)), workers, buffer_bytes)
               : 1;
}

Spilled *spilled_make(Joiner *joiner, size_t allowance, HeldSize sample, Error *err) {
    const Run *run = joiner->op.run;
    Spilled *spilled = ARENA_NEW(&joiner->arena, Spilled, err);
    TRY(spilled && (spilled->passes.file = spill_file_make(run->execution, &joiner->arena, err)));
    spilled->passes.joiner = joiner;
    Division division = {joiner, spilled->passes.file, count_partitions(joiner, allowance, sample), run->worker_count};
    prefer_range(&division);
    spilled->passes.stretches = division.kind == DIVIDE_BY_RANGE ? division.count : 1;
    TRY(partitions_start(&spilled->right, division, &joiner->right, joiner->right_count, allowance / BUFFERS_SHARE,
                         &joiner->arena, err));
    return spilled;
}

bool spilled_add_right(const Spilled *spilled, Worker *worker, const Vector *columns, uint32_t count, Error *err) {
    return partitions_add(&spilled->right, worker, columns, count, err);
}

bool spilled_end_right(Spilled *spilled, Error *err) {
    TRY(partitions_flush(&spilled->right, spilled->passes.joiner->op.run->workers, err));
    spilled->right_rows = pile_size(partitions_all(&spilled->right)).rows;
    return true;
}

uint64_t spilled_right_rows(const Spilled *spilled) { return spilled->right_rows; }

const JoinSide *spilled_open_left(Spilled *spilled, const Shape *input, const Expr *const *more, uint32_t more_count,
                                  Error *err) {
    Joiner *joiner = spilled->passes.joiner;
    Run *run = joiner->op.run;
    JoinSide *side = &spilled->left_side;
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
static double count_parts(const Passes *passes, SpillSize size, size_t allowance) {
    const Joiner *joiner = passes->joiner;
    size_t text_bytes = size.bytes;
    for (uint32_t i = 0; i < joiner->right.stored_count; i++)
        text_bytes -= MIN(text_bytes, size.rows * layout_size(type_layout(joiner->right.types[i])));
    HeldSize held = {size.rows, size.batches, size.bytes + size.bytes / 2, text_bytes, size.rows};
    return (double)join_footprint(joiner, held, passes->stretches) / (double)allowance;
}

/* Two piles that hold the same keys, and what was divided to give them. */
typedef struct {
    Spilled *spilled;
    Worker *worker;
    Pile left, right;
    uint32_t depth, sibling_count;
    uint64_t rows_before; /* Of the right side. */
} Pair;

static bool join_and_drop(const Pair *pair, Pile left, Pile right, SpillStream *unmatched, Error *err) {
    Spilled *spilled = pair->spilled;
    TRY(passes_join(&spilled->passes, pair->worker,
                    (Piles){left, right, partitions_doubtful(&spilled->right), unmatched}, err));
    pile_drop(left);
    pile_drop(right);
    return true;
}

/* Chooses the partitions' starts from a sample of the right side. */
static bool sample_order(const Pair *pair, Division *division, Arena *arena, Error *err) {
    enum { BATCHES_PER_PARTITION = 8, ROWS_PER_BATCH = 8 };
    const Joiner *joiner = division->joiner;
    uint32_t column = joiner->right.places[joiner->right_count + joiner->key_count], count = 0;
    uint32_t batch_count = pile_size(pair->right).batches,
             stride = DIVIDE_UP(batch_count, division->count * BATCHES_PER_PARTITION);
    AUTO(arena_release) Arena scratch = arena_make(arena->budget);
    SortColumn sample = {0};
    uint32_t most = DIVIDE_UP(batch_count, stride) * ROWS_PER_BATCH,
             *order = ARENA_ARRAY(&scratch, uint32_t, most, err);
    int64_t *starts = ARENA_ARRAY(arena, int64_t, division->count, err);
    TRY(order && starts && vector_make(&sample.values, TYPE(BIGINT), most, &scratch, err));
    PileReader reader = {pair->right};
    for (uint32_t number = 0; pile_has_more(&reader); number++) {
        Batch batch;
        if (number % stride) {
            reader.batch++;
            continue;
        }
        TRY(pile_read(&reader, pair->worker, &batch, err));
        for (uint32_t i = 0; i < ROWS_PER_BATCH; i++)
            sample.values.integers[count++] = order_word(&batch.columns[column], i * batch.row_count / ROWS_PER_BATCH);
    }
    TRY(sort_rows(&sample, 1, count, arena->budget, order, err));
    for (uint32_t i = 1; i < division->count; i++)
        starts[i - 1] = sample.values.integers[order[(uint64_t)i * count / division->count]];
    division->starts = starts;
    return true;
}

/* A left row starts in the partition of its own value, and moves to the next farther one until it has a match. */
static bool join_in_order(const Pair *pair, const Partitions *lefts, const Partitions *rights, Error *err) {
    uint32_t count = lefts->division.count;
    bool looks_back = lefts->division.joiner->join->order & COMPARE_GREATER;
    for (uint32_t done = 0; done < count; done++) {
        uint32_t number = looks_back ? count - 1 - done : done;
        SpillStream *farther = NULL;
        if (done + 1 < count)
            TRY(farther = partition_stream(lefts, looks_back ? number - 1 : number + 1, pair->worker, err));
        TRY(join_and_drop(pair, partition_pile(lefts, number), partition_pile(rights, number), farther, err) &&
            (!farther || spill_flush(farther, pair->worker, err)));
    }
    return true;
}

/* A pile far beyond its share is mostly a few keys, which no hash will part. */
static bool divides_by_order(const Pair *pair, uint64_t rows) {
    const Joiner *joiner = pair->spilled->passes.joiner;
    return joiner->join->order && type_layout(joiner->join->ordered.right->type) < LAYOUT_WIDE &&
           (!joiner->key_count || rows > pair->rows_before / pair->sibling_count * 3);
}

static bool join_pair(const Pair *pair, Error *err) {
    Spilled *spilled = pair->spilled;
    const Joiner *joiner = spilled->passes.joiner;
    if (joiner->op.next->satisfied) return true;
    SpillSize left = pile_size(pair->left), right = pile_size(pair->right);
    size_t allowance = passes_allowance(&spilled->passes), buffer_bytes = allowance / BUFFERS_SHARE;
    double parts = count_parts(&spilled->passes, right, allowance);
    /* Dividing writes and reads both sides once more; passes read the left side once for each part. */
    bool repays = (parts - 1) * (double)left.bytes > 2 * (double)(left.bytes + right.bytes);
    bool by_order = divides_by_order(pair, right.rows),
         by_hash = joiner->key_count && pair->depth < MOST_DEPTH &&
                   (pair->depth == 1 || right.rows < pair->rows_before - pair->rows_before / 8);
    if (!repays || !(by_order || by_hash)) return join_and_drop(pair, pair->left, pair->right, NULL, err);

    AUTO(arena_release) Arena arena = arena_make(joiner->arena.budget);
    uint32_t count = partitions_affordable(parts * PARTITIONS_PER_FIT, 1, buffer_bytes);
    Division division = {joiner, spilled->passes.file, count,
                         1,      pair->depth,          by_order ? DIVIDE_BY_ORDER : DIVIDE_BY_HASH};
    Partitions lefts, rights;
    TRY((!by_order || sample_order(pair, &division, &arena, err)) &&
        partitions_start(&rights, division, &joiner->right, joiner->right_count, buffer_bytes, &arena, err) &&
        partitions_start(&lefts, division, &spilled->left_side, joiner->left_count, buffer_bytes, &arena, err) &&
        divide(&rights, pair->right, pair->worker, err) && divide(&lefts, pair->left, pair->worker, err));
    if (by_order) return join_in_order(pair, &lefts, &rights, err);
    for (uint32_t i = 0; i < count; i++)
        TRY(join_pair(&(Pair){spilled, pair->worker, partition_pile(&lefts, i), partition_pile(&rights, i),
                              pair->depth + 1, count, right.rows},
                      err));
    return true;
}

static bool join_partition(void *context, uint32_t worker, size_t number, Error *err) {
    Spilled *spilled = context;
    return join_pair(&(Pair){spilled, &spilled->passes.joiner->op.run->workers[worker],
                             partition_pile(&spilled->left, (uint32_t)number),
                             partition_pile(&spilled->right, (uint32_t)number), 1, spilled->right.division.count,
                             spilled->right_rows},
                     err);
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
        TRY(passes_join(&spilled->passes, run->workers, (Piles){doubtful, .doubtful = partitions_all(&spilled->right)},
                        err));
    spilled->passes.worker_count = MIN(pool_threads(pool), count);
    return pool_run(pool, count, join_partition, spilled, err);
}
