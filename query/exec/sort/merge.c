/* The runs are cut at a common key into slices that fit a processor's cache, and each slice is sorted by radix, which
 * costs less than comparing its rows would. The threads sort one wave of slices while the caller hands on the last. */
#include "query/exec/sort/merge.h"

#include "query/exec/sort/order.h"

enum {
    SLICE_ROWS = 32 << 10,
    LEAST_SLICE_ROWS = 1024,
    PIECE_ROWS = 128, /* Each run is searched for its piece of each slice, which the piece should repay. */
    LEAST_PIECE_ROWS = 16,
    ROWS_WORTH_THREADS = 4096,
    SLICES_PER_THREAD = 2,
    MOST_WINDOW_BYTES = 1 << 20,
    RUN_OVERHEAD_BYTES = 8 << 10,
};

typedef struct {
    uint32_t first, count;
} Piece;

typedef struct {
    Piece *pieces; /* One for each run. */
    uint32_t count;
    RowStore sorted;
} Slice;

typedef struct {
    Slice *slices;
    uint32_t count;
} Wave;

typedef struct {
    Merging with;
    SortedRun *runs;
    uint32_t run_count, wave_slices, slice_rows;
    SortedRun **low_runs; /* Those being refilled. */
    uint32_t reach;       /* How far into each run a slice may go. */
    size_t window_bytes;
    uint64_t rows_to_cut, rows_to_give;
    Wave sorting, giving;
    MergeSink *sink;
    Arena arena;
} Merge;

void sorted_run_release(SortedRun *run) {
    row_store_release(&run->rows);
    spill_drop(run->stream);
    *run = (SortedRun){0};
}

/* The rest is for the slices, and for sorting them. */
static size_t memory_for_windows(const Merging *merging) { return merging->memory / 3; }

uint32_t merge_fan_in(const Merging *merging, const SortedRun *runs, uint32_t count) {
    size_t needed = 0;
    for (uint32_t i = 0; i < count; i++) {
        SpillSize size = spill_size(runs[i].stream);
        needed += size.bytes / size.batches + RUN_OVERHEAD_BYTES;
        if (i >= 2 && needed > memory_for_windows(merging)) return i;
    }
    return count;
}

static uint32_t rows_left(const SortedRun *run) { return run->rows.count - run->first; }
static bool has_more_spilled(const SortedRun *run) { return run->next_batch < spill_size(run->stream).batches; }

static bool append_piece(RowStore *store, const RowStore *from, Piece piece, Vector *space, Error *err) {
    for (uint32_t c = 0; c < store->column_count; c++) space[c] = vector_slice(&from->columns[c], piece.first);
    return row_store_append(store, space, NULL, piece.count, true, err);
}

static bool own_all_text(RowStore *store, Error *err) {
    for (uint32_t c = 0; c < store->column_count && store->count; c++) TRY(row_store_own_text(store, c, 0, err));
    return true;
}

static bool refill(void *context, uint32_t worker, size_t task, Error *err) {
    Merge *merge = context;
    SortedRun *run = merge->low_runs[task];
    const Plan *plan = merge->with.plan;
    SpillSize size = spill_size(run->stream);
    uint32_t most = (uint32_t)MAX(merge->window_bytes / (size.bytes / size.batches + 1), 1), batch_count = 0;
    AUTO(arena_release) Arena arena = arena_make(merge->with.budget);
    Batch *batches = ARENA_ARRAY(&arena, Batch, most, err);
    Vector *space = ARENA_ARRAY(&arena, Vector, plan->column_count, err);
    TRY(batches && space);
    Piece rest = {run->first, rows_left(run)};
    uint64_t count = rest.count;
    for (; batch_count < most && has_more_spilled(run); count += batches[batch_count++].row_count)
        TRY(spill_read(run->stream, run->next_batch++, &arena, &batches[batch_count], err));

    AUTO(row_store_release) RowStore old = run->rows;
    run->first = 0;
    TRY(row_store_start(&run->rows, plan->types, plan->column_count, arena.budget, err) &&
        row_store_reserve(&run->rows, count, err) && (!rest.count || append_piece(&run->rows, &old, rest, space, err)));
    for (uint32_t i = 0; i < batch_count; i++)
        TRY(row_store_append(&run->rows, batches[i].columns, NULL, batches[i].row_count, true, err));
    return own_all_text(&run->rows, err);
}

static bool refill_low_runs(Merge *merge, Error *err) {
    size_t count = 0;
    for (SortedRun *run = merge->runs; run < merge->runs + merge->run_count; run++)
        if (has_more_spilled(run) && rows_left(run) <= run->rows.count / 3) merge->low_runs[count++] = run;
    return pool_run(merge->with.execution->pool, count, refill, merge, err);
}

typedef struct {
    const Vector *columns; /* NULL for a bound past every row. */
    uint32_t row;
} Bound;

/* No row beyond a run's reach, or still on disk, comes before the bound. */
static Bound find_bound(const Merge *merge) {
    Bound least = {0};
    for (const SortedRun *run = merge->runs; run < merge->runs + merge->run_count; run++) {
        if (rows_left(run) <= merge->reach && !has_more_spilled(run)) continue;
        Bound own = {run->rows.columns, run->first + MIN(rows_left(run), merge->reach) - 1};
        if (!least.columns || order_compare(merge->with.plan, own.columns, own.row, least.columns, least.row) < 0)
            least = own;
    }
    return least;
}

static uint32_t rows_within(const Merge *merge, const SortedRun *run, Bound bound) {
    uint32_t low = 0, high = MIN(rows_left(run), merge->reach);
    if (!bound.columns) return high;
    /* The first row is tried first: runs of rows that came nearly in order hardly overlap. */
    for (uint32_t middle = 0; low < high; middle = (low + high) / 2)
        if (order_compare(merge->with.plan, run->rows.columns, run->first + middle, bound.columns, bound.row) <= 0)
            low = middle + 1;
        else
            high = middle;
    return low;
}

/* Leaves the slice empty when the runs have ended, or one of them must be refilled first. */
static void cut_slice(Merge *merge, Slice *slice) {
    slice->count = 0;
    for (uint32_t i = 0; i < merge->run_count; i++)
        if (!rows_left(&merge->runs[i]) && has_more_spilled(&merge->runs[i])) return;
    uint64_t count;
    bool too_many;
    do {
        Bound bound = find_bound(merge);
        count = 0;
        for (uint32_t i = 0; i < merge->run_count; i++) {
            slice->pieces[i] = (Piece){merge->runs[i].first, rows_within(merge, &merge->runs[i], bound)};
            count += slice->pieces[i].count;
        }
        too_many = count > merge->slice_rows && merge->reach > 1;
        uint64_t reach = (uint64_t)merge->reach * merge->slice_rows * 7 / 8 / MAX(count, 1);
        merge->reach = (uint32_t)MAX(MIN(reach, MIN(merge->slice_rows, merge->reach * UINT64_C(2))), 1);
    } while (too_many);
    for (uint32_t i = 0; i < merge->run_count; i++) merge->runs[i].first += slice->pieces[i].count;
    slice->count = (uint32_t)count;
}

static bool sort_slice(const Merge *merge, Slice *slice, Error *err) {
    const Plan *plan = merge->with.plan;
    AUTO(row_store_release) RowStore rows = {0};
    TRY(execution_check(merge->with.execution, err) &&
        row_store_start(&rows, plan->types, plan->column_count, merge->with.budget, err) &&
        row_store_reserve(&rows, slice->count, err));
    Vector *space = ARENA_ARRAY(&rows.arena, Vector, plan->column_count, err);
    TRY(space);
    bool from_one_run = false;
    for (uint32_t i = 0; i < merge->run_count; i++) {
        if (slice->pieces[i].count) TRY(append_piece(&rows, &merge->runs[i].rows, slice->pieces[i], space, err));
        from_one_run |= slice->pieces[i].count == slice->count;
    }
    if (from_one_run) {
        slice->sorted = rows;
        rows = (RowStore){0};
    } else {
        TRY(order_into(plan, &rows, &slice->sorted, err));
    }
    /* Spilled runs are refilled before the slice is handed on. */
    return !merge->runs->stream || own_all_text(&slice->sorted, err);
}

static bool give_wave(Merge *merge, Error *err) {
    for (uint32_t i = 0; i < merge->giving.count; i++) {
        RowStore *rows = &merge->giving.slices[i].sorted;
        uint32_t count = (uint32_t)MIN(rows->count, merge->rows_to_give);
        if (count && !merge->sink->satisfied) TRY(merge->sink->take(merge->sink, rows->columns, count, err));
        merge->rows_to_give -= count;
        row_store_release(rows);
    }
    merge->giving.count = 0;
    return true;
}

/* Task 0 is only there so that the caller hands on rows before it takes a slice. */
static bool advance(void *context, uint32_t worker, size_t task, Error *err) {
    Merge *merge = context;
    return (worker || give_wave(merge, err)) && (!task || sort_slice(merge, &merge->sorting.slices[task - 1], err));
}

static void release_merge(Merge *merge) {
    for (uint32_t i = 0; i < merge->wave_slices && merge->giving.slices; i++) {
        row_store_release(&merge->sorting.slices[i].sorted);
        row_store_release(&merge->giving.slices[i].sorted);
    }
    arena_release(&merge->arena);
}

static bool start_merge(Merge *merge, Error *err) {
    const Plan *plan = merge->with.plan;
    uint64_t rows = 1, bytes = 0;
    ASSERT(merge->run_count);
    for (uint32_t i = 0; i < merge->run_count; i++) {
        rows += spill_size(merge->runs[i].stream).rows;
        bytes += spill_size(merge->runs[i].stream).bytes;
    }
    size_t row_bytes = MAX(bytes / rows, row_store_width(plan->types, plan->column_count)) + ORDER_BYTES_PER_ROW / 4;
    size_t rows_in_memory = memory_for_windows(&merge->with) / 2 / row_bytes;
    size_t least_rows = MAX(LEAST_SLICE_ROWS, (size_t)merge->run_count * LEAST_PIECE_ROWS);
    size_t best_rows = MAX(SLICE_ROWS, (size_t)merge->run_count * PIECE_ROWS);
    size_t best_slices = (size_t)pool_threads(merge->with.execution->pool) * SLICES_PER_THREAD;
    merge->wave_slices = (uint32_t)MAX(MIN(rows_in_memory / least_rows, best_slices), 1);
    merge->slice_rows = (uint32_t)MAX(MIN(rows_in_memory / merge->wave_slices, best_rows), 1);
    merge->reach = MAX(merge->slice_rows / merge->run_count, 1);
    size_t window_bytes = memory_for_windows(&merge->with) / merge->run_count;
    merge->window_bytes = MIN(window_bytes - MIN(window_bytes, RUN_OVERHEAD_BYTES), MOST_WINDOW_BYTES);

    Slice *all = ARENA_ZEROS(&merge->arena, Slice, 2 * merge->wave_slices, err);
    TRY(all && (merge->low_runs = ARENA_ARRAY(&merge->arena, SortedRun *, merge->run_count, err)));
    merge->sorting.slices = all;
    merge->giving.slices = all + merge->wave_slices;
    for (uint32_t i = 0; i < 2 * merge->wave_slices; i++)
        TRY(all[i].pieces = ARENA_ARRAY(&merge->arena, Piece, merge->run_count, err));
    return true;
}

bool merge_runs(const Merging *merging, SortedRun *runs, uint32_t count, MergeSink *sink, Error *err) {
    uint64_t limit = merging->plan->limit;
    AUTO(release_merge)
    Merge merge = {*merging,
                   runs,
                   count,
                   .rows_to_cut = limit,
                   .rows_to_give = limit,
                   .sink = sink,
                   .arena = arena_make(merging->budget)};
    TRY(start_merge(&merge, err));
    do {
        if (merge.rows_to_cut) TRY(refill_low_runs(&merge, err));
        Wave wave = {merge.sorting.slices};
        uint64_t rows = 0;
        for (; wave.count < merge.wave_slices && rows < merge.rows_to_cut; rows += wave.slices[wave.count++].count) {
            cut_slice(&merge, &wave.slices[wave.count]);
            if (!wave.slices[wave.count].count) break;
        }
        merge.rows_to_cut -= MIN(rows, merge.rows_to_cut);
        Pool *pool = rows < ROWS_WORTH_THREADS ? NULL : merging->execution->pool;
        TRY(pool_run(pool, wave.count + 1, advance, &merge, err) && give_wave(&merge, err));
        merge.sorting = merge.giving;
        merge.giving = wave;
    } while (merge.giving.count && !sink->satisfied);
    return true;
}
