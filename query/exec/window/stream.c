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
    bool sets_aside; /* Its long partitions. */
    Lookahead look;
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
    stream->sets_aside = calls_wait_for_ends(plan, only_partition);
    stream->look = (Lookahead){plan, op->run->execution, stream->chunk_rows, arena_make(budget), {.budget = budget}};
    for (uint32_t i = 0; i < plan->window->call_count; i++) memories[i] = memory_make(plan, i, budget);
    return arena_defer(arena, release_stream, stream, err) && start_store(stream, err) ? stream : NULL;
}

static bool pass_on(WindowStream *stream, Worker *worker, const Chunk *chunk, const Ranges *edges) {
    const Plan *plan = stream->plan;
    uint32_t input_count = plan->input->column_count, count = chunk->end - chunk->first;
    Vector *columns = ARENA_ARRAY(chunk->arena, Vector, plan->column_count, chunk->err);
    TRY(columns && calls_compute(chunk, edges, stream->memories, columns + input_count));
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
                   stream->look.aheads ? stream->look.row_count : stream->only_partition,
                   stream->look.aheads};
    TRY(chunk_find_partitions(&chunk));
    const Ranges *edges = calls_find_edges(&chunk);
    TRY(edges && (is_last || calls_settle(&chunk, edges)));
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

/* Gives the partition that was set aside, by way of a new store. */
static bool replay(WindowStream *stream, Worker *worker, Error *err) {
    Lookahead *look = &stream->look;
    stream->retained = 0;
    TRY(start_store(stream, err) && lookahead_survey(look, worker, err));
    for (uint32_t batch = 0; batch < look->batch_count && !stream->next->satisfied; batch++) {
        bool is_last = batch + 1 == look->batch_count;
        TRY(lookahead_take(look, batch, &stream->store, err));
        if (is_last || is_due(stream)) TRY(run_chunk(stream, worker, is_last, err));
    }
    lookahead_clear(look);
    forget_rows(stream);
    return true;
}

/* While a partition is being set aside, its latest row stays in the store, to show whether the next continues it. */
static bool advance(WindowStream *stream, Worker *worker, bool is_last, Error *err) {
    const RowStore *store = &stream->store;
    if (stream->look.row_count) {
        uint32_t end = partition_end(stream->plan, store->columns, store->count, 0);
        if (end == store->count && !is_last) return set_aside(stream, worker, end - 1, err);
        TRY(set_aside(stream, worker, end, err));
        RowStore later = *store;
        bool replayed = replay(stream, worker, err);
        row_store_release(&stream->store);
        stream->store = later;
        TRY(replayed);
    }
    if (stream->given == store->count) return true;
    TRY(run_chunk(stream, worker, is_last, err));
    return is_last || !stream->sets_aside || !is_full(stream) || set_aside(stream, worker, store->count - 1, err);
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
