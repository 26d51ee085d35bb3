#include "query/exec/window/stream.h"

#include "query/exec/window/chunk.h"

/* A chunk stays in the cache, and under a small budget takes only a share of it. */
enum { MOST_CHUNK_ROWS = 2 * VECTOR_ROWS, FEWEST_CHUNK_ROWS = 256, BUDGET_PER_ROW = 4 << 10, TEXT_PER_ROW = 64 };

struct WindowStream {
    const Plan *plan;
    Operator *next;
    uint64_t only_partition;
    RowStore store;
    uint32_t chunk_rows;
    uint32_t given;    /* Of the store's rows. */
    uint32_t retained; /* From the last chunk. The next waits for as many again, so that the work stays linear. */
    Dropped dropped;
    Memory *memories;
    Arena arena, spare;
};

static void release_stream(void *object) {
    WindowStream *stream = object;
    for (uint32_t i = 0; i < stream->plan->window->call_count; i++) buffer_release(&stream->memories[i].bytes);
    row_store_release(&stream->store);
    arena_release(&stream->arena);
    arena_release(&stream->spare);
}

static bool start_store(WindowStream *stream, Error *err) {
    const Plan *input = stream->plan->input;
    return row_store_start(&stream->store, input->types, input->column_count, stream->arena.budget, err);
}

WindowStream *window_stream_make(const Operator *op, uint64_t only_partition, Error *err) {
    const Plan *plan = op->plan;
    Arena *arena = op->run->arena;
    Budget *budget = arena->budget;
    WindowStream *stream = ARENA_ARRAY(arena, WindowStream, 1, err);
    Memory *memories = ARENA_ARRAY(arena, Memory, plan->window->call_count, err);
    TRY(stream && memories);
    *stream = (WindowStream){
        plan, op->next, only_partition, .memories = memories, .arena = arena_make(budget), .spare = arena_make(budget)};
    stream->chunk_rows = (uint32_t)MIN(MAX(budget_room(budget) / BUDGET_PER_ROW, FEWEST_CHUNK_ROWS), MOST_CHUNK_ROWS);
    for (uint32_t i = 0; i < plan->window->call_count; i++)
        memories[i] = (Memory){.value = value_null(plan->types[plan->input->column_count + i]), .bytes.budget = budget};
    return arena_defer(arena, release_stream, stream, err) && start_store(stream, err) ? stream : NULL;
}

static bool shares_frame(const WindowCall *calls, uint32_t i) {
    return i && window_reads_frame(calls[i - 1].function) && frames_equal(&calls[i - 1].frame, &calls[i].frame);
}

/* Whether every row's result depends on rows however far before it, in a way that no Memory can hold. */
static bool needs_whole_start(const Plan *plan, const WindowCall *call) {
    TRY(call->frame.start.kind == EDGE_UNBOUNDED);
    if (call->function == WINDOW_AGGREGATE) return !aggregate_can_forget(&plan->aggregates[call->aggregate]);
    return call->function == WINDOW_NTH_VALUE && window_operand(plan, call->amount)->kind != EXPR_CONSTANT;
}

/* Sets `end` and `kept`, for a chunk whose last partition may go on. */
static bool settle(Chunk *chunk, const Ranges *edges) {
    const Windowing *window = chunk->plan->window;
    for (uint32_t i = 0; i < window->call_count; i++) {
        const WindowCall *call = &window->calls[i];
        uint32_t settled = last_partition(chunk);
        if (window_shifts(call->function))
            TRY(shift_settled(chunk, call, &settled));
        else if (!window_reads_frame(call->function))
            settled = rank_settled(chunk, call);
        else if (!needs_whole_start(chunk->plan, call))
            settled = frame_settled(chunk, edges[i]);
        chunk->end = MIN(chunk->end, MAX(settled, chunk->first));
    }
    /* The last row stays in any case, to show whether the next continues its partition. */
    uint32_t row = chunk->kept = MIN(chunk->end, chunk->count - 1);
    for (uint32_t i = 0; chunk->end > chunk->first && i < window->call_count; i++) {
        const WindowCall *call = &window->calls[i];
        uint32_t needed = row;
        if (window_shifts(call->function)) TRY(shift_needs(chunk, call, row, &needed));
        if (window_reads_frame(call->function)) TRY(frame_needs(chunk, &call->frame, edges[i], row, &needed));
        chunk->kept = MIN(chunk->kept, needed);
    }
    return true;
}

static bool compute(const Chunk *chunk, const Ranges *edges, Memory *memories, Vector *results) {
    const Windowing *window = chunk->plan->window;
    Frames frames;
    for (uint32_t i = 0; i < window->call_count; i++) {
        const WindowCall *call = &window->calls[i];
        TRY(execution_check(chunk->execution, chunk->err));
        if (!window_reads_frame(call->function)) {
            TRY((window_shifts(call->function) ? shift_rows : rank_rows)(chunk, call, &results[i]));
            continue;
        }
        TRY(shares_frame(window->calls, i) || frames_make(chunk, &call->frame, edges[i], &frames));
        TRY((call->function == WINDOW_AGGREGATE ? aggregate_frames : pick_from_frames)(chunk, call, &frames,
                                                                                       &memories[i], &results[i]));
    }
    return true;
}

static bool pass_on(WindowStream *stream, Worker *worker, const Chunk *chunk, const Ranges *edges) {
    const Plan *plan = stream->plan;
    uint32_t input_count = plan->input->column_count, count = chunk->end - chunk->first;
    Vector *columns = ARENA_ARRAY(chunk->arena, Vector, plan->column_count, chunk->err);
    TRY(columns && compute(chunk, edges, stream->memories, columns + input_count));
    for (uint32_t i = 0; i < input_count; i++) columns[i] = vector_slice(&chunk->columns[i], chunk->first);
    VectorSource source = vector_source(columns, count);

    worker_swap_scratch(worker, &stream->spare);
    AUTO(worker_resume_batch) HeldBatch held = {worker, &stream->spare, worker->batch};
    return operator_push_all(stream->next, &source.source, worker, count, chunk->err);
}

static bool keep_rest(WindowStream *stream, const Chunk *chunk) {
    stream->given = chunk->end - chunk->kept;
    stream->dropped = chunk_dropped(chunk);
    if (!chunk->kept) return true;
    AUTO(row_store_release) RowStore old = stream->store;
    for (uint32_t i = 0; i < old.column_count; i++) old.columns[i] = vector_slice(&old.columns[i], chunk->kept);
    return start_store(stream, chunk->err) &&
           row_store_append(&stream->store, old.columns, NULL, old.count - chunk->kept, false, chunk->err);
}

static bool run_chunk(WindowStream *stream, Worker *worker, bool is_last, Error *err) {
    const Windowing *window = stream->plan->window;
    uint32_t count = stream->store.count;
    Chunk chunk = {stream->plan,
                   stream->next->run->execution,
                   &stream->arena,
                   err,
                   stream->store.columns,
                   count,
                   stream->given,
                   count,
                   count - 1,
                   stream->dropped,
                   stream->only_partition};
    Ranges *edges = ARENA_ZEROS(chunk.arena, Ranges, window->call_count, err);
    TRY(edges && chunk_find_partitions(&chunk));
    for (uint32_t i = 0; i < window->call_count; i++) {
        if (shares_frame(window->calls, i))
            edges[i] = edges[i - 1];
        else if (window_reads_frame(window->calls[i].function))
            TRY(frame_edges(&chunk, &window->calls[i].frame, &edges[i]));
    }
    TRY(is_last || settle(&chunk, edges));
    if (chunk.end > chunk.first) TRY(pass_on(stream, worker, &chunk, edges) && (is_last || keep_rest(stream, &chunk)));
    stream->retained = stream->store.count;
    arena_reset(&stream->arena);
    return true;
}

bool store_rows(RowStore *store, const Rows *rows, Error *err) {
    Vector *columns = ARENA_ARRAY(&rows->worker->scratch, Vector, store->column_count, err);
    TRY(columns);
    for (uint32_t i = 0; i < store->column_count; i++) TRY(rows_read_flat(rows, i, &columns[i], err));
    return row_store_append(store, columns, NULL, rows->set.count, false, err);
}

bool window_stream_push(WindowStream *stream, const Rows *rows, Error *err) {
    RowStore *store = &stream->store;
    Rows part = *rows;
    for (uint32_t left = rows->set.count; left; left -= part.set.count) {
        part.set.count = MIN(left, stream->chunk_rows);
        TRY(store_rows(store, &part, err));
        bool is_full =
            store->count >= stream->chunk_rows || store->arena.size >= (size_t)stream->chunk_rows * TEXT_PER_ROW;
        if (is_full && store->count / 2 >= stream->retained) TRY(run_chunk(stream, rows->worker, false, err));
        if (part.set.ids)
            part.set.ids += part.set.count;
        else
            part.set.first += part.set.count;
    }
    return true;
}

bool window_stream_end(WindowStream *stream, Worker *worker, Error *err) {
    TRY(stream->given == stream->store.count || stream->next->satisfied || run_chunk(stream, worker, true, err));
    stream->given = stream->retained = 0;
    stream->dropped = (Dropped){0};
    row_store_release(&stream->store);
    arena_release(&stream->arena);
    return start_store(stream, err);
}
