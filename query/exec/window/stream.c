#include "query/exec/window/stream.h"

#include "query/exec/window/lookahead.h"

/* A chunk stays in the cache, and under a small budget takes only a share of it. */
enum { MOST_CHUNK_ROWS = 2 * VECTOR_ROWS, FEWEST_CHUNK_ROWS = 128, BUDGET_PER_VALUE = 2 << 10, TEXT_PER_ROW = 64 };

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
    bool waits; /* A partition gives no row before its end is known, but need not be in memory at once. */
    Lookahead look;
    bool replays;      /* The rows come from `look`, */
    uint32_t replayed; /* and end with this batch. */
};

static void release_stream(void *object) {
    WindowStream *stream = object;
    for (uint32_t i = 0; i < stream->plan->window->call_count; i++) buffer_release(&stream->memories[i].bytes);
    row_store_release(&stream->store);
    lookahead_clear(&stream->look);
    arena_release(&stream->arena);
    arena_release(&stream->spare);
}

static bool start_store(WindowStream *stream, Error *err) {
    const Plan *input = stream->plan->input;
    return row_store_start(&stream->store, input->types, input->column_count, stream->arena.budget, err);
}

/* Whether a row's result depends on rows however far from it, in a way that no Memory can hold. */
static bool needs_whole_partition(const Plan *plan, const WindowCall *call) {
    bool is_unbounded = call->frame.start.kind == EDGE_UNBOUNDED || call->frame.end.kind == EDGE_UNBOUNDED;
    if (call->function == WINDOW_AGGREGATE)
        return is_unbounded && !aggregate_can_forget(&plan->aggregates[call->aggregate]);
    return (window_shifts(call->function) || (call->function == WINDOW_NTH_VALUE && is_unbounded)) &&
           window_operand(plan, call->amount)->kind != EXPR_CONSTANT;
}

static bool waits_for_ends(const Plan *plan, bool knows_size) {
    bool waits = false;
    for (const WindowCall *call = plan->window->calls; call < plan->window->calls + plan->window->call_count; call++) {
        TRY(!needs_whole_partition(plan, call));
        waits |= looks_ahead(call) || (window_reads_size(call->function) && !knows_size);
    }
    return waits;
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
    size_t affordable = budget_room(budget) / BUDGET_PER_VALUE / (2 + plan->window->call_count);
    stream->chunk_rows = (uint32_t)MIN(MAX(affordable, FEWEST_CHUNK_ROWS), MOST_CHUNK_ROWS);
    stream->waits = waits_for_ends(plan, only_partition);
    stream->look = (Lookahead){plan, op->run->execution, stream->chunk_rows, arena_make(budget), {.budget = budget}};
    for (uint32_t i = 0; i < plan->window->call_count; i++) memories[i] = memory_make(plan, i, budget);
    return arena_defer(arena, release_stream, stream, err) && start_store(stream, err) ? stream : NULL;
}

static bool shares_frame(const WindowCall *calls, uint32_t i) {
    return i && window_reads_frame(calls[i - 1].function) && frames_equal(&calls[i - 1].frame, &calls[i].frame);
}

/* The first row whose result later rows may change. `replays` is whether the call is told of those. */
static bool call_settled(const Chunk *chunk, const WindowCall *call, Ranges edges, bool replays, uint32_t *settled) {
    *settled = last_partition(chunk);
    if (needs_whole_partition(chunk->plan, call)) return true;
    if (window_shifts(call->function)) return shift_settled(chunk, call, settled);
    if (!window_reads_frame(call->function)) {
        *settled = rank_settled(chunk, call);
    } else if (call->frame.end.kind != EDGE_UNBOUNDED) {
        *settled = frame_settled(chunk, edges);
    } else if (replays || !looks_ahead(call)) {
        uint32_t horizon = chunk->count - 1;
        TRY(looks_ahead(call) || nth_horizon(chunk, call, &horizon));
        *settled = open_frame_settled(chunk, &call->frame, edges, horizon);
    }
    return true;
}

/* Sets `end` and `kept`, for a chunk whose last partition may go on. */
static bool settle(Chunk *chunk, const Ranges *edges, bool replays) {
    const Windowing *window = chunk->plan->window;
    for (uint32_t i = 0; i < window->call_count; i++) {
        uint32_t settled;
        TRY(call_settled(chunk, &window->calls[i], edges[i], replays, &settled));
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

static bool compute(WindowStream *stream, const Chunk *chunk, const Ranges *edges, Vector *results) {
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
        const Memory *ahead =
            stream->replays && looks_ahead(call) ? lookahead_after(&stream->look, i, stream->replayed) : NULL;
        TRY((call->function == WINDOW_AGGREGATE ? aggregate_frames : pick_from_frames)(
            chunk, call, &frames, &stream->memories[i], ahead, &results[i]));
    }
    return true;
}

static bool pass_on(WindowStream *stream, Worker *worker, const Chunk *chunk, const Ranges *edges) {
    const Plan *plan = stream->plan;
    uint32_t input_count = plan->input->column_count, count = chunk->end - chunk->first;
    Vector *columns = ARENA_ARRAY(chunk->arena, Vector, plan->column_count, chunk->err);
    TRY(columns && compute(stream, chunk, edges, columns + input_count));
    for (uint32_t i = 0; i < input_count; i++) columns[i] = vector_slice(&chunk->columns[i], chunk->first);
    VectorSource source = vector_source(columns, count);

    worker_swap_scratch(worker, &stream->spare);
    AUTO(worker_resume_batch) HeldBatch held = {worker, &stream->spare, worker->batch};
    return operator_push_all(stream->next, &source.source, worker, count, chunk->err);
}

/* Moves the store's first `count` rows to `front`, which the caller releases in any case. */
static bool split_store(WindowStream *stream, uint32_t count, RowStore *front, Error *err) {
    *front = stream->store;
    TRY(start_store(stream, err));
    Vector *rest = ARENA_ARRAY(&stream->store.arena, Vector, front->column_count, err);
    TRY(rest);
    for (uint32_t i = 0; i < front->column_count; i++) rest[i] = vector_slice(&front->columns[i], count);
    stream->retained = front->count - count;
    front->count = count;
    return row_store_append(&stream->store, rest, NULL, stream->retained, false, err);
}

static bool keep_rest(WindowStream *stream, const Chunk *chunk) {
    stream->given = chunk->end - chunk->kept;
    stream->dropped = chunk_dropped(chunk);
    AUTO(row_store_release) RowStore dropped = {0};
    return !chunk->kept || split_store(stream, chunk->kept, &dropped, chunk->err);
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
                   stream->replays ? stream->look.row_count : stream->only_partition};
    Ranges *edges = ARENA_ZEROS(chunk.arena, Ranges, window->call_count, err);
    TRY(edges && chunk_find_partitions(&chunk));
    for (uint32_t i = 0; i < window->call_count; i++) {
        if (shares_frame(window->calls, i))
            edges[i] = edges[i - 1];
        else if (window_reads_frame(window->calls[i].function))
            TRY(frame_edges(&chunk, &window->calls[i].frame, &edges[i]));
    }
    TRY(is_last || settle(&chunk, edges, stream->replays));
    if (chunk.end > chunk.first) TRY(pass_on(stream, worker, &chunk, edges) && (is_last || keep_rest(stream, &chunk)));
    stream->retained = stream->store.count;
    arena_reset(&stream->arena);
    return true;
}

static bool is_full(const WindowStream *stream) {
    const RowStore *store = &stream->store;
    return store->count >= stream->chunk_rows || store->arena.size >= (size_t)stream->chunk_rows * TEXT_PER_ROW;
}

static bool is_due(const WindowStream *stream) {
    return is_full(stream) && stream->store.count / 2 >= stream->retained;
}

/* Before rows that begin a partition. */
static void forget_rows(WindowStream *stream) {
    stream->given = stream->retained = 0;
    stream->dropped = (Dropped){0};
    row_store_release(&stream->store);
}

static bool set_aside(WindowStream *stream, Worker *worker, uint32_t count, Error *err) {
    AUTO(row_store_release) RowStore front = {0};
    return !count || (split_store(stream, count, &front, err) && lookahead_add(&stream->look, worker, &front, err));
}

/* Gives the partition that was set aside. The store's rows, which follow it, wait meanwhile. */
static bool replay(WindowStream *stream, Worker *worker, Error *err) {
    Lookahead *look = &stream->look;
    AUTO(row_store_release) RowStore later = stream->store;
    stream->retained = 0;
    stream->replays = true;
    TRY(start_store(stream, err) && lookahead_survey(look, worker, err));
    for (uint32_t batch = 0; batch < look->batch_count && !stream->next->satisfied; batch++) {
        bool is_last = batch + 1 == look->batch_count;
        TRY(lookahead_take(look, stream->replayed = batch, &stream->store, err));
        if (is_last || is_due(stream)) TRY(run_chunk(stream, worker, is_last, err));
    }
    stream->replays = false;
    lookahead_clear(look);
    forget_rows(stream);
    stream->store = later;
    later = (RowStore){0};
    return true;
}

/* While a partition is being set aside, its latest row stays in the store, to show whether the next continues it. */
static bool advance(WindowStream *stream, Worker *worker, bool is_last, Error *err) {
    const RowStore *store = &stream->store;
    if (stream->look.row_count) {
        uint32_t end = partition_end(stream->plan, store, 0);
        if (end == store->count && !is_last) return set_aside(stream, worker, end - 1, err);
        TRY(set_aside(stream, worker, end, err) && replay(stream, worker, err));
    }
    if (stream->given == store->count) return true;
    TRY(run_chunk(stream, worker, is_last, err));
    return is_last || !stream->waits || !is_full(stream) || set_aside(stream, worker, store->count - 1, err);
}

static bool same_partition(const Plan *plan, const RowStore *store, uint32_t row, uint32_t other_row) {
    for (uint32_t i = 0; i < window_partition_count(plan); i++) {
        const Vector *key = &store->columns[plan->exprs[i]->column];
        Value own = vector_get(key, row), other = vector_get(key, other_row);
        TRY(own.null == other.null && (own.null || !value_compare(&own, &other)));
    }
    return true;
}

uint32_t partition_end(const Plan *plan, const RowStore *store, uint32_t row) {
    uint32_t low = row + 1, high = store->count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (!same_partition(plan, store, row, middle))
            high = middle;
        else
            low = middle + 1;
    }
    return low;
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
        if (is_due(stream)) TRY(advance(stream, rows->worker, false, err));
        if (part.set.ids)
            part.set.ids += part.set.count;
        else
            part.set.first += part.set.count;
    }
    return true;
}

bool window_stream_end(WindowStream *stream, Worker *worker, Error *err) {
    TRY(stream->next->satisfied || advance(stream, worker, true, err));
    forget_rows(stream);
    arena_release(&stream->arena);
    return start_store(stream, err);
}
