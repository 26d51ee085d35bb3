/* Each worker gathers rows and sorts them into runs, which are merged at the end. Runs are small enough for the cache
 * while they stay in memory. Once the budget is short they all go to disk, and are as large as it allows. */
#include "query/exec/sort/sort.h"

#include "query/exec/sort/merge.h"
#include "query/exec/sort/order.h"
#include "query/exec/sort/shared_text.h"
#include "query/exec/sort/top_k.h"

enum {
    RUN_ROWS = 128 << 10,
    RUN_BYTES = 16 << 20,
    LARGE_RUN_FACTOR = 4, /* Nothing stops a query while it copies a run, so even large ones have a bound. */
    LEAST_RUN_BYTES = 64 << 10,
    ROWS_WORTH_THREADS = 48 << 10,
};

/* One worker's rows. */
typedef struct {
    RowStore store;
    bool full;      /* The store begins with `limit` rows in order, so the last of those is the row to beat. */
    bool *own_text; /* For each column: whether the store has copied text for it, rather than sharing all. */
    SharedText shared;
    size_t shared_before; /* Its size when the store was started. */
    Buffer runs;
    uint32_t spilled_runs; /* They come first. */
    char own_cache_line[64];
} Kept;

typedef struct {
    Operator op;
    Shape input;
    Budget budget; /* Only to know what the sort holds. */
    Kept *kept;
    SpillFile *file;
    _Atomic bool spills;
    _Atomic uint64_t spilled_rows, spilled_bytes; /* As flat vectors. */
    size_t row_bytes;                             /* While it is being sorted, without its text. */
    TopBar bar;
} Sort;

static SortedRun *runs_of(const Kept *kept) { return (void *)kept->runs.data; }
static uint32_t run_count(const Kept *kept) { return (uint32_t)(kept->runs.size / sizeof(SortedRun)); }

static SortedRun *add_run(Kept *kept, Error *err) {
    SortedRun *run = buffer_extend(&kept->runs, sizeof *run);
    if (run) *run = (SortedRun){0};
    return buffer_check(&kept->runs, err) ? run : NULL;
}

static void release_rows(void *object) {
    Sort *sort = object;
    for (Kept *kept = sort->kept; kept < sort->kept + sort->op.run->worker_count; kept++) {
        row_store_release(&kept->store);
        shared_text_release(&kept->shared);
        for (uint32_t i = 0; i < run_count(kept); i++) sorted_run_release(&runs_of(kept)[i]);
        buffer_release(&kept->runs);
    }
}

static size_t allowance(const Sort *sort) { return spill_allowance(sort->op.run->execution, sort->budget.used); }
static size_t worker_allowance(const Sort *sort) {
    return allowance(sort) / (sort->input.parallel ? sort->op.run->worker_count : 1);
}

/* Batches are small, so that one of each run fits in memory. But each must repay a call to the system, and they grow
 * with the input, because the list of them stays in memory. */
static SpillStream *start_stream(const Sort *sort, Error *err) {
    enum {
        RUNS_AT_ONCE = 256,
        LEAST_RUNS_AT_ONCE = 32,
        ROWS_WORTH_A_CALL = 128,
        MEMORY_PER_BATCH = 512,
        LEAST_BYTES = 4 << 10,
        MOST_BYTES = 128 << 10
    };
    uint64_t bytes = sort->spilled_bytes, rows = sort->spilled_rows + 1;
    size_t room = allowance(sort) + 1, size = MAX(worker_allowance(sort) / RUNS_AT_ONCE, LEAST_BYTES);
    size = MAX(size, MIN(bytes / rows * ROWS_WORTH_A_CALL, room / LEAST_RUNS_AT_ONCE));
    size = MAX(size, MIN(bytes / room * MEMORY_PER_BATCH, room / LEAST_RUNS_AT_ONCE));
    return spill_stream_make(sort->file, sort->op.plan->types, sort->op.plan->column_count, MIN(size, MOST_BYTES), err);
}

static bool spill_rows(Sort *sort, Worker *worker, const RowStore *rows, const uint32_t *order, SortedRun *run,
                       Error *err) {
    uint32_t count = (uint32_t)MIN(rows->count, sort->op.plan->limit);
    TRY(execution_check(sort->op.run->execution, err) && (run->stream = start_stream(sort, err)) &&
        spill_append(run->stream, worker, rows->columns, order, count, err) && spill_flush(run->stream, worker, err));
    sort->spilled_rows += count;
    sort->spilled_bytes += spill_size(run->stream).bytes;
    return true;
}

static bool spill_all(Sort *sort, Kept *kept, Worker *worker, Error *err) {
    for (; kept->spilled_runs < run_count(kept); kept->spilled_runs++) {
        SortedRun *run = &runs_of(kept)[kept->spilled_runs];
        TRY(spill_rows(sort, worker, &run->rows, NULL, run, err));
        row_store_release(&run->rows);
    }
    if (kept->store.count) {
        AUTO(arena_release) Arena arena = arena_make(&sort->budget);
        const uint32_t *order = order_of(sort->op.plan, kept->store.columns, kept->store.count, &arena, err);
        SortedRun *run = order ? add_run(kept, err) : NULL;
        TRY(run && spill_rows(sort, worker, &kept->store, order, run, err));
        kept->spilled_runs++;
    }
    shared_text_release(&kept->shared);
    return true;
}

/* The text that is not shared is copied in the new order, so that merging reads it in sequence. */
static bool copy_in_order(const Plan *plan, const Kept *kept, const RowStore *from, RowStore *to, Error *err) {
    TRY(order_into(plan, from, to, err));
    for (uint32_t c = 0; c < plan->column_count; c++)
        if (kept->own_text[c]) TRY(row_store_own_text(to, c, 0, err));
    return true;
}

/* Makes a run of the worker's store, and releases that. */
static bool end_run(Sort *sort, Kept *kept, Worker *worker, Error *err) {
    size_t wanted = sort->row_bytes * kept->store.count + kept->store.arena.size;
    if (kept->store.count && spill_due(sort->op.run->execution, sort->budget.used, wanted)) sort->spills = true;
    if (sort->spills) {
        TRY(spill_all(sort, kept, worker, err));
    } else if (kept->store.count) {
        SortedRun *run = add_run(kept, err);
        TRY(run && copy_in_order(sort->op.plan, kept, &kept->store, &run->rows, err));
    }
    row_store_release(&kept->store);
    kept->full = false;
    return true;
}

static bool start_store(Sort *sort, Kept *kept, Error *err) {
    const Plan *plan = sort->op.plan;
    memset(kept->own_text, 0, plan->column_count);
    kept->shared_before = kept->shared.arena.size;
    return row_store_start(&kept->store, plan->types, plan->column_count, &sort->budget, err);
}

/* For a store whose rows are like those that it has. A run that stays in memory needs room for its copy, and a top-k
 * for twice its limit. */
static uint64_t most_run_rows(const Sort *sort, const Kept *kept) {
    bool spills = kept->spilled_runs; /* Until then, its share is taken by its runs. */
    size_t factor = spills || sort->op.plan->limit < RUN_ROWS * LARGE_RUN_FACTOR / 2 ? LARGE_RUN_FACTOR : 1;
    size_t bytes = MIN(worker_allowance(sort) / (spills ? 1 : 3), RUN_BYTES * factor);
    size_t text = kept->store.arena.size + kept->shared.arena.size - kept->shared_before;
    return MIN(MAX(bytes, LEAST_RUN_BYTES) / (sort->row_bytes + text / MAX(kept->store.count, 1)), RUN_ROWS * factor);
}

static bool make_room(Sort *sort, Kept *kept, Worker *worker, uint32_t count, Error *err) {
    enum { GROWTH = 4 };
    RowStore *store = &kept->store;
    if (!store->count) return row_store_reserve(store, count, err);
    uint64_t needed = (uint64_t)store->count + count, most = most_run_rows(sort, kept);
    if (needed <= most && needed <= store->capacity) return true;
    if (needed <= most && store->capacity < most / 4 * 3)
        return row_store_reserve(store, MIN(MAX(needed, (uint64_t)store->capacity * GROWTH), most), err);
    return end_run(sort, kept, worker, err) && start_store(sort, kept, err) &&
           row_store_reserve(store, MAX(most, count), err);
}

static bool keep_rows(Sort *sort, Kept *kept, const Rows *rows, Error *err) {
    enum { DICTIONARY_SHARE = 16 };
    const Plan *plan = sort->op.plan;
    Vector *columns = ARENA_ARRAY(&rows->worker->scratch, Vector, plan->column_count, err);
    bool *shared = ARENA_ARRAY(&rows->worker->scratch, bool, plan->column_count, err);
    TRY(columns && shared && execution_check(sort->op.run->execution, err) &&
        make_room(sort, kept, rows->worker, rows->set.count, err));
    size_t room = MIN(worker_allowance(sort), RUN_BYTES) / DICTIONARY_SHARE;
    /* A top-k forgets most of its rows, but not the text that they shared. */
    if (plan->limit < VECTOR_ROWS || (plan->limit != PLAN_NO_LIMIT && kept->shared.arena.size > 4 * room)) room = 0;
    for (uint32_t c = 0; c < plan->column_count; c++)
        TRY(shared_text_read(&kept->shared, rows, c, room, &columns[c], &shared[c], err));
    uint32_t first = kept->store.count;
    TRY(row_store_append(&kept->store, columns, NULL, rows->set.count, true, err));
    for (uint32_t c = 0; c < plan->column_count; c++) {
        kept->own_text[c] |= !shared[c];
        if (!shared[c]) TRY(row_store_own_text(&kept->store, c, first, err));
    }
    return true;
}

static bool keep_best(Sort *sort, Kept *kept, Error *err) {
    const Plan *plan = sort->op.plan;
    AUTO(row_store_release) RowStore old = kept->store;
    kept->store = (RowStore){0};
    TRY(copy_in_order(plan, kept, &old, &kept->store, err));
    kept->full = true;
    kept->shared_before = kept->shared.arena.size;
    if (sort->op.bar) top_k_raise_bar(&sort->bar, &kept->store.columns[plan->order->column], (uint32_t)plan->limit - 1);
    return true;
}

static bool push_sort(Operator *op, const Rows *given, Error *err) {
    enum { FEW_ROWS = 32 };
    Sort *sort = (Sort *)op;
    const Plan *plan = op->plan;
    Rows rows = *given;
    Kept *kept = &sort->kept[rows.worker->index];
    if (!kept->own_text)
        TRY((kept->own_text = ARENA_ARRAY(&rows.worker->arena, bool, plan->column_count, err)) &&
            start_store(sort, kept, err));
    TRY(!kept->full || top_k_keep_contenders(plan, kept->store.columns, &rows, err));
    if (!rows.set.count) return true;
    bool many = rows.set.count > FEW_ROWS && rows.set.count / 2 > plan->limit;
    TRY((!many || top_k_keep_best_of_batch(plan, &rows, err)) && keep_rows(sort, kept, &rows, err));
    bool crowded = kept->store.count > FEW_ROWS && kept->store.count / 2 >= plan->limit;
    return !(many || crowded) || keep_best(sort, kept, err);
}

static bool open_sort(Operator *op, const Shape *input, Error *err) {
    Sort *sort = (Sort *)op;
    Run *run = op->run;
    sort->input = *input;
    TRY((sort->file = spill_file_make(run->execution, run->arena, err)) &&
        (sort->kept = ARENA_ZEROS(run->arena, Kept, run->worker_count, err)));
    for (Kept *kept = sort->kept; kept < sort->kept + run->worker_count; kept++) {
        kept->shared = (SharedText){arena_make(&sort->budget), op->plan->column_count};
        kept->runs.budget = run->execution->budget;
    }
    return arena_defer(run->arena, release_rows, sort, err);
}

static bool open_next(Sort *sort, uint64_t count, Error *err) {
    return operator_open(sort->op.next, &(Shape){sort->input.columns, MIN(count, sort->op.plan->limit)}, err);
}

typedef struct {
    Source source;
    const Vector *columns;
    const uint32_t *order;
} Sorted;

static bool read_sorted(const Source *source, Worker *worker, uint32_t column, RowSet rows, Vector *out, Error *err) {
    const Sorted *sorted = (const Sorted *)source;
    uint32_t picked[VECTOR_ROWS];
    for (uint32_t i = 0; i < rows.count; i++) picked[i] = sorted->order[rows.ids ? rows.ids[i] : rows.first + i];
    return vector_gather(&sorted->columns[column], picked, rows.count, &worker->scratch, out, err);
}

/* For rows that are all still in the stores. `all` is one of those. */
static bool sort_at_once(Sort *sort, RowStore *all, uint32_t count, Error *err) {
    Run *run = sort->op.run;
    TRY(row_store_reserve(all, count, err));
    for (const Kept *kept = sort->kept; kept < sort->kept + run->worker_count; kept++)
        if (&kept->store != all) TRY(row_store_append(all, kept->store.columns, NULL, kept->store.count, true, err));
    const uint32_t *order = order_of(sort->op.plan, all->columns, count, &all->arena, err);
    count = (uint32_t)MIN(count, sort->op.plan->limit);
    Sorted sorted = {{read_sorted, count}, all->columns, order};
    return order && open_next(sort, count, err) &&
           operator_push_all(sort->op.next, &sorted.source, run->workers, count, err);
}

static bool end_last_run(void *context, uint32_t worker, size_t task, Error *err) {
    Sort *sort = context;
    return end_run(sort, &sort->kept[task], &sort->op.run->workers[worker], err);
}

/* Leaves every run with the first worker. */
static bool collect_runs(Sort *sort, Error *err) {
    Run *run = sort->op.run;
    bool spilled = sort->spills;
    TRY(pool_run(run->execution->pool, run->worker_count, end_last_run, sort, err));
    if (sort->spills != spilled) TRY(pool_run(run->execution->pool, run->worker_count, end_last_run, sort, err));
    for (Kept *kept = sort->kept + 1; kept < sort->kept + run->worker_count; kept++) {
        buffer_append(&sort->kept->runs, kept->runs.data, kept->runs.size);
        TRY(buffer_check(&sort->kept->runs, err));
        buffer_release(&kept->runs);
    }
    return true;
}

typedef struct {
    MergeSink sink;
    Operator *op;
    SpillStream *stream;
} Merged;

static bool spill_merged(MergeSink *sink, const Vector *columns, uint32_t count, Error *err) {
    Merged *merged = (Merged *)sink;
    return spill_append(merged->stream, merged->op->run->workers, columns, NULL, count, err);
}

static bool push_merged(MergeSink *sink, const Vector *columns, uint32_t count, Error *err) {
    Operator *op = ((Merged *)sink)->op;
    VectorSource source = vector_source(columns, count);
    TRY(operator_push_all(op->next, &source.source, op->run->workers, count, err));
    sink->satisfied = op->next->satisfied;
    return true;
}

/* Merges the oldest runs into new ones, and no more of them than it takes for the rest to fit in one merge. */
static bool reduce_runs(Sort *sort, const Merging *merging, Error *err) {
    Kept *all = sort->kept;
    for (uint32_t fit; (fit = merge_fan_in(merging, runs_of(all), run_count(all))) < run_count(all);) {
        uint32_t count = MIN(fit, run_count(all) - fit + 1);
        Merged merged = {{spill_merged}, &sort->op, start_stream(sort, err)};
        TRY(merged.stream && merge_runs(merging, runs_of(all), count, &merged.sink, err) &&
            spill_flush(merged.stream, sort->op.run->workers, err));
        for (uint32_t i = 0; i < count; i++) sorted_run_release(&runs_of(all)[i]);
        all->runs.size -= count * sizeof(SortedRun);
        memmove(runs_of(all), runs_of(all) + count, all->runs.size);
        SortedRun *run = add_run(all, err);
        TRY(run);
        run->stream = merged.stream;
    }
    return true;
}

static bool merge_all(Sort *sort, Error *err) {
    const Execution *execution = sort->op.run->execution;
    const Kept *all = sort->kept;
    TRY(collect_runs(sort, err));
    Merging merging = {sort->op.plan, execution, &sort->budget, spill_allowance(execution, 0)};
    uint64_t count = 0;
    for (uint32_t i = 0; i < run_count(all); i++)
        count += runs_of(all)[i].rows.count + spill_size(runs_of(all)[i].stream).rows;
    return (!sort->spills || reduce_runs(sort, &merging, err)) && open_next(sort, count, err) &&
           merge_runs(&merging, runs_of(all), run_count(all), &(Merged){{push_merged}, &sort->op}.sink, err);
}

static bool finish_sort(Operator *op, Error *err) {
    Sort *sort = (Sort *)op;
    RowStore *largest = &sort->kept->store;
    uint64_t count = 0;
    bool has_runs = false;
    for (Kept *kept = sort->kept; kept < sort->kept + op->run->worker_count; kept++) {
        count += kept->store.count;
        has_runs |= run_count(kept) != 0;
        if (kept->store.count > largest->count) largest = &kept->store;
    }
    bool at_once =
        !has_runs &&
        (count == largest->count ||
         (count <= ROWS_WORTH_THREADS && !spill_due(op->run->execution, sort->budget.used, sort->row_bytes * count)));
    TRY(!at_once ? merge_all(sort, err)
        : count  ? sort_at_once(sort, largest, (uint32_t)count, err)
                 : open_next(sort, 0, err));
    release_rows(sort);
    return operator_finish(op->next, err);
}

Operator *sort_operator(Run *run, const Plan *plan, Operator *next, Error *err) {
    static const OperatorKind kind = {open_sort, push_sort, finish_sort};
    Sort *sort = operator_make(&kind, sizeof(Sort), run, plan, next, err);
    TRY(sort);
    sort->budget = (Budget){run->execution->budget, SIZE_MAX};
    sort->row_bytes = row_store_width(plan->types, plan->column_count) + ORDER_BYTES_PER_ROW;
    sort->op.satisfied = !plan->limit;
    sort->op.parallel = !sort->op.satisfied;
    const SortKey *first = plan->order;
    if (plan->limit != PLAN_NO_LIMIT && plan->order_count && type_layout(plan->types[first->column]) <= LAYOUT_REAL) {
        sort->bar = (TopBar){first->descending, first->nulls_first, first->descending ? INT64_MIN : INT64_MAX};
        sort->op.bar = &sort->bar;
        sort->op.bar_column = first->column;
    }
    return &sort->op;
}
