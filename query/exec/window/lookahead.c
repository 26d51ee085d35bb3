#include "query/exec/window/lookahead.h"

static RowStore *stores_of(const Lookahead *look) { return (void *)look->stores.data; }
static uint32_t store_count(const Lookahead *look) { return (uint32_t)(look->stores.size / sizeof(RowStore)); }

static void release_stores(Lookahead *look) {
    for (uint32_t i = 0; i < store_count(look); i++) row_store_release(&stores_of(look)[i]);
    look->stores.size = look->held = 0;
}

void lookahead_clear(Lookahead *look) {
    release_stores(look);
    buffer_release(&look->stores);
    arena_release(&look->arena);
    look->spilled = NULL;
    look->aheads = NULL;
    look->row_count = 0;
}

static bool start_spilling(Lookahead *look, Error *err) {
    const Plan *input = look->plan->input;
    size_t size = MIN(spill_buffer_size(look->execution, look->held, 2),
                      DIVIDE_UP(look->held, look->row_count) * look->chunk_rows);
    SpillFile *file = spill_file_make(look->execution, &look->arena, err);
    return file && (look->spilled = spill_stream_make(file, input->types, input->column_count, size, err));
}

bool lookahead_add(Lookahead *look, Worker *worker, RowStore *store, Error *err) {
    size_t size = store->block_size + store->arena.size;
    buffer_append(&look->stores, store, sizeof *store);
    TRY(buffer_check(&look->stores, err));
    look->row_count += store->count;
    look->held += size;
    *store = (RowStore){0};
    if (!look->spilled && !spill_due(look->execution, look->held, look->held)) return true;
    TRY(look->spilled || start_spilling(look, err));
    for (const RowStore *batch = stores_of(look); batch < stores_of(look) + store_count(look); batch++)
        TRY(execution_check(look->execution, err) &&
            spill_append(look->spilled, worker, batch->columns, NULL, batch->count, err));
    release_stores(look);
    return true;
}

/* Sets only the chunk's `columns` and `count`. */
static bool read_batch(const Lookahead *look, uint32_t number, Chunk *chunk) {
    Batch batch;
    if (!look->spilled)
        batch = (Batch){stores_of(look)[number].columns, .row_count = stores_of(look)[number].count};
    else
        TRY(spill_read(look->spilled, number, chunk->arena, &batch, chunk->err));
    chunk->columns = batch.columns;
    chunk->count = batch.row_count;
    return execution_check(look->execution, chunk->err);
}

/* A copy that lasts as long as the arena. Often a batch changes nothing, and it shares the bytes of the one before. */
static bool note(const Memory *memory, const Memory *before, Arena *arena, Memory *copy, Error *err) {
    Bytes bytes = buffer_bytes(&memory->bytes);
    *copy = (Memory){memory->count, memory->value, before->bytes};
    if (bytes_equal(bytes, buffer_bytes(&before->bytes))) return true;
    copy->bytes.size = bytes.size;
    return (copy->bytes.data = arena_text(arena, bytes, err));
}

static void release_memory(void *memory) { buffer_release(&((Memory *)memory)->bytes); }

static bool start_notes(Lookahead *look, uint32_t call, Memory *memory, Error *err) {
    const Plan *plan = look->plan;
    uint32_t last = wants_total(&plan->window->calls[call]) ? 0 : look->batch_count;
    *memory = memory_make(plan, call, look->arena.budget);
    TRY(arena_defer(&look->arena, release_memory, memory, err) &&
        (look->from[call] = ARENA_ARRAY(&look->arena, Memory, last + (size_t)1, err)));
    look->from[call][last] = *memory;
    return true;
}

static bool survey_batch(Lookahead *look, uint32_t number, const Chunk *chunk, Memory *memories) {
    const Windowing *window = look->plan->window;
    for (uint32_t i = 0; i < window->call_count; i++) {
        const WindowCall *call = &window->calls[i];
        if (!look->from[i]) continue;
        TRY((call->function == WINDOW_AGGREGATE ? aggregate_prepend : pick_prepend)(chunk, call, &memories[i]));
        Memory *notes = look->from[i];
        if (!wants_total(call))
            TRY(note(&memories[i], &notes[number + 1], &look->arena, &notes[number], chunk->err));
        else
            *notes = memories[i];
    }
    return true;
}

bool lookahead_survey(Lookahead *look, Worker *worker, Error *err) {
    const Windowing *window = look->plan->window;
    TRY(!look->spilled || spill_flush(look->spilled, worker, err));
    look->batch_count = look->spilled ? spill_size(look->spilled).batches : store_count(look);
    Memory *memories = ARENA_ARRAY(&look->arena, Memory, window->call_count, err);
    TRY(memories && (look->aheads = ARENA_ZEROS(&look->arena, const Memory *, window->call_count, err)) &&
        (look->from = ARENA_ZEROS(&look->arena, Memory *, window->call_count, err)));
    bool is_needed = false;
    for (uint32_t i = 0; i < window->call_count; i++) {
        if (!looks_ahead(&window->calls[i])) continue;
        TRY(start_notes(look, i, &memories[i], err));
        is_needed = true;
    }
    AUTO(arena_release) Arena scratch = arena_make(look->arena.budget);
    Chunk chunk = {look->plan, look->execution, &scratch, err};
    for (uint32_t number = look->batch_count; is_needed && number--; arena_reset(&scratch))
        TRY(read_batch(look, number, &chunk) && survey_batch(look, number, &chunk, memories));
    return true;
}

bool lookahead_take(Lookahead *look, uint32_t batch, RowStore *store, Error *err) {
    AUTO(arena_release) Arena scratch = arena_make(look->arena.budget);
    Chunk chunk = {.arena = &scratch, .err = err};
    TRY(read_batch(look, batch, &chunk) && row_store_append(store, chunk.columns, NULL, chunk.count, false, err));
    if (!look->spilled) row_store_release(&stores_of(look)[batch]);
    const Windowing *window = look->plan->window;
    for (uint32_t i = 0; i < window->call_count; i++)
        if (look->from[i]) look->aheads[i] = &look->from[i][wants_total(&window->calls[i]) ? 0 : batch + 1];
    return true;
}
