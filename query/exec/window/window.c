/* The sort gives its rows on one thread. When there are many, they are shared out again here: a round of them is cut
 * where partitions end, and each worker takes a stretch. The last one's stream is left open for the next round. */
#include "query/exec/window/window.h"

#include "query/exec/row_store.h"
#include "query/exec/sort/sort.h"
#include "query/exec/spill/spill.h"
#include "query/exec/window/chunk.h"
#include "query/exec/window/stream.h"
#include "query/exec/window/top_ranks.h"

enum {
    STRETCH_ROWS = 16 << 10,
    ROWS_WORTH_THREADS = 64 << 10,
    ROUND_TEXT_BYTES = 16 << 20,
    BUDGET_PER_STREAM = 8 << 20
};

typedef struct {
    Operator op;
    Plan sort;
    WindowStream **streams;
    uint32_t stream_count, open; /* The stream that has the latest partition. */
    RowStore round;
    uint32_t *cuts, stretch_count;
    Arena *spares;
} Windows;

static void release_round(void *round) { row_store_release(round); }

static bool start_round(Windows *w, Error *err) {
    row_store_release(&w->round);
    return row_store_start(&w->round, w->sort.types, w->sort.column_count, w->op.run->execution->budget, err);
}

static bool open_windows(Operator *op, const Shape *input, Error *err) {
    Windows *w = (Windows *)op;
    Run *run = op->run;
    const Plan *plan = op->plan;
    bool is_partitioned = window_partition_count(plan);
    bool shares = is_partitioned && op->next->parallel && input->most_rows >= ROWS_WORTH_THREADS;
    size_t affordable = budget_room(run->execution->budget) / BUDGET_PER_STREAM;
    w->stream_count = shares ? (uint32_t)MAX(MIN(run->worker_count, affordable), 1) : 1;
    Facts *facts = ARENA_ARRAY(run->arena, Facts, plan->column_count, err);
    TRY(facts && (w->streams = ARENA_ARRAY(run->arena, WindowStream *, w->stream_count, err)));
    for (uint32_t i = 0; i < plan->column_count; i++)
        facts[i] = input->columns && i < plan->input->column_count ? input->columns[i] : FACTS_UNKNOWN;
    /* A sort knows just how many rows it has. */
    uint64_t only_partition = !is_partitioned && w->sort.order_count ? input->most_rows : 0;
    for (uint32_t i = 0; i < w->stream_count; i++) TRY(w->streams[i] = window_stream_make(op, only_partition, err));
    if (w->stream_count > 1)
        TRY((w->cuts = ARENA_ARRAY(run->arena, uint32_t, w->stream_count + 1, err)) &&
            (w->spares = run_spare_arenas(run, err)) && arena_defer(run->arena, release_round, &w->round, err) &&
            start_round(w, err));
    return operator_open(op->next, &(Shape){facts, input->most_rows, w->stream_count > 1}, err);
}

static bool run_stretch(void *context, uint32_t worker_index, size_t task, Error *err) {
    Windows *w = context;
    Worker *worker = &w->op.run->workers[worker_index];
    WindowStream *stream = w->streams[(w->open + task) % w->stream_count];
    VectorSource source = vector_source(w->round.columns, w->round.count);
    AUTO(worker_resume_batch) HeldBatch held = worker_hold_batch(worker, w->spares);
    for (uint32_t first = w->cuts[task], end = w->cuts[task + 1]; first < end; first += VECTOR_ROWS) {
        worker_start_batch(worker);
        TRY(window_stream_push(
            stream, &(Rows){&source.source, worker, {.first = first, .count = MIN(end - first, VECTOR_ROWS)}}, err));
    }
    return task + 1 == w->stretch_count || window_stream_end(stream, worker, err);
}

static bool run_round(Windows *w, Error *err) {
    uint32_t count = w->round.count, share = DIVIDE_UP(count, w->stream_count);
    w->cuts[w->stretch_count = 0] = 0;
    for (uint32_t at = 0; at < count;)
        w->cuts[++w->stretch_count] = at =
            partition_end(w->op.plan, w->round.columns, count, MIN(at + share, count) - 1);
    TRY(pool_run(w->op.run->execution->pool, w->stretch_count, run_stretch, w, err));
    w->open = (w->open + w->stretch_count - 1) % w->stream_count;
    w->round.count = 0;
    return w->round.arena.size <= ROUND_TEXT_BYTES / 256 || start_round(w, err);
}

static bool push_windows(Operator *op, const Rows *rows, Error *err) {
    Windows *w = (Windows *)op;
    RowStore *round = &w->round;
    if (w->stream_count == 1) {
        TRY(window_stream_push(*w->streams, rows, err));
        op->satisfied = op->next->satisfied;
        return true;
    }
    TRY(store_rows(round, rows, err));
    size_t held = round->block_size + round->arena.size;
    bool is_full = round->count >= w->stream_count * STRETCH_ROWS || round->arena.size >= ROUND_TEXT_BYTES ||
                   spill_due(op->run->execution, held, 4 * held);
    return !is_full || run_round(w, err);
}

static bool finish_windows(Operator *op, Error *err) {
    Windows *w = (Windows *)op;
    TRY(!w->round.count || run_round(w, err));
    row_store_release(&w->round);
    return window_stream_end(w->streams[w->open], op->run->workers, err) && operator_finish(op->next, err);
}

static bool plan_sort(Windows *w, Error *err) {
    const Plan *plan = w->op.plan, *input = plan->input;
    uint32_t partition_count = window_partition_count(plan), count = partition_count + plan->window->order_count;
    SortKey *order = ARENA_ARRAY(w->op.run->arena, SortKey, count, err);
    TRY(order);
    for (uint32_t i = 0; i < partition_count; i++) order[i] = (SortKey){plan->exprs[i]->column};
    for (uint32_t i = partition_count; i < count; i++) {
        order[i] = plan->window->order[i - partition_count];
        order[i].column = window_operand(plan, order[i].column)->column;
    }
    w->sort = (Plan){PLAN_SORT,
                     input,
                     .types = input->types,
                     .column_count = input->column_count,
                     .order = order,
                     .order_count = count,
                     .limit = PLAN_NO_LIMIT};

    return true;
}

Operator *window_operator(Run *run, const Plan *plan, Operator *next, Error *err) {
    static const OperatorKind kind = {open_windows, push_windows, finish_windows};
    Windows *w = operator_make(&kind, sizeof(Windows), run, plan, next, err);
    TRY(w && plan_sort(w, err));
    w->op.satisfied = next->satisfied;
    if (!w->sort.order_count) return &w->op;
    Operator *sort = sort_operator(run, &w->sort, &w->op, err);
    return sort && top_ranks_apply(plan, run->execution->budget) ? top_ranks_operator(run, plan, sort, err) : sort;
}
