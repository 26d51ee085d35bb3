#include "query/exec/join/held_rows.h"

enum { ROWS_WORTH_THREADS = 1 << 16 };

/* One worker's texts for one column. */
typedef struct {
    EntryNumbers known;
    Buffer entries;
    Arena *arena;
    uint32_t before; /* The entries of earlier workers. */
} Texts;

/* One batch. */
typedef struct {
    Vector *columns;
    const Texts *texts;
    uint32_t count, first;
} Chunk;

typedef struct {
    Arena batches, text; /* The first goes once the rows are in place. */
    Chunk *chunks;
    size_t chunk_count, row_count;
    Texts *texts;
    uint32_t column_count;
    char own_cache_line[64];
} Part;

struct Holder {
    const Type *types;
    uint32_t column_count, part_count;
    Arena *arena;
    Part *parts;

    const Execution *execution;
    Chunk *chunks;
    Vector *columns;
    uint32_t count;
};

bool number_entries(EntryNumbers *known, const Vector *values, const Rows *rows, NumberTexts number, void *context,
                    uint32_t *numbers, Error *err) {
    Arena *scratch = &rows->worker->scratch;
    const Dictionary *dictionary = values->dictionary;
    uint32_t count = rows->set.count, missing[VECTOR_ROWS], missing_count = 0;
    Vector own = *values;
    if (!dictionary || (known->identity != dictionary->identity && !worth_remembering(dictionary, rows->source)))
        return vector_flatten(&own, count, scratch, err) && number(context, own.texts, count, numbers, err);
    if (known->identity != dictionary->identity) {
        known->numbers.budget = scratch->budget;
        TRY(buffer_fill_zeros(&known->numbers, dictionary->count * sizeof *numbers, err));
        known->identity = dictionary->identity;
    }
    uint32_t *by_code = (uint32_t *)known->numbers.data;
    for (uint32_t i = 0; i < count; i++) {
        if (LIKELY(numbers[i] = by_code[values->codes[i]])) continue;
        by_code[values->codes[i]] = UINT32_MAX;
        missing[missing_count++] = values->codes[i];
    }
    if (!missing_count) return true;
    own.codes = missing;
    TRY(vector_flatten(&own, missing_count, scratch, err) && number(context, own.texts, missing_count, numbers, err));
    for (uint32_t i = 0; i < missing_count; i++) by_code[missing[i]] = numbers[i];
    for (uint32_t i = 0; i < count; i++) numbers[i] = by_code[values->codes[i]];
    return true;
}

static bool add_entries(void *context, const Bytes *added, uint32_t count, uint32_t *numbers, Error *err) {
    Texts *texts = context;
    size_t size = 0, before = texts->entries.size / sizeof(Bytes);
    for (uint32_t i = 0; i < count; i++) size += added[i].size;
    char *at = arena_alloc(texts->arena, size, err);
    Bytes *entries = buffer_extend(&texts->entries, count * sizeof *entries);
    TRY(at && buffer_check(&texts->entries, err));
    for (uint32_t i = 0; i < count; at += added[i++].size) {
        copy_bytes(at, added[i].data, added[i].size);
        entries[i] = (Bytes){at, added[i].size};
        numbers[i] = (uint32_t)before + i + 1;
    }
    return true;
}

static void release_batches(Part *part) {
    for (uint32_t i = 0; i < part->column_count; i++) {
        buffer_release(&part->texts[i].known.numbers);
        buffer_release(&part->texts[i].entries);
    }
    part->column_count = 0;
    arena_release(&part->batches);
}

static void release_part(void *part) {
    release_batches(part);
    arena_release(&((Part *)part)->text);
}

Holder *holder_make(const Type *types, uint32_t column_count, uint32_t part_count, Arena *arena, Error *err) {
    Holder *holder = ARENA_ARRAY(arena, Holder, 1, err);
    Part *parts = ARENA_ZEROS(arena, Part, part_count, err);
    TRY(holder && parts);
    *holder = (Holder){types, column_count, part_count, arena, parts};
    for (Part *part = parts; part < parts + part_count; part++) {
        part->batches = part->text = arena_make(arena->budget);
        TRY(arena_defer(arena, release_part, part, err));
    }
    return holder;
}

static bool copy_column(Part *part, uint32_t column, const Vector *values, const Rows *rows, Vector *copy, Error *err) {
    uint32_t count = rows->set.count;
    bool is_text = type_layout(values->type) == LAYOUT_TEXT;
    size_t size = count * (is_text ? sizeof(uint32_t) : vector_width(values));
    *copy = (Vector){.data = arena_alloc(&part->batches, size, err)};
    TRY(copy->data);
    if (values->nulls && memchr(values->nulls, 1, count)) {
        TRY(copy->nulls = arena_alloc(&part->batches, count, err));
        memcpy(copy->nulls, values->nulls, count);
    }
    Texts *texts = &part->texts[column];
    if (is_text) return number_entries(&texts->known, values, rows, add_entries, texts, copy->codes, err);
    memcpy(copy->data, values->data, size);
    return true;
}

bool holder_add(Holder *holder, uint32_t part_number, const Vector *columns, const Rows *rows, Error *err) {
    Part *part = &holder->parts[part_number];
    if (!part->texts) {
        TRY(part->texts = ARENA_ARRAY(&part->batches, Texts, holder->column_count, err));
        for (; part->column_count < holder->column_count; part->column_count++)
            part->texts[part->column_count] = (Texts){.entries.budget = part->text.budget, .arena = &part->text};
    }
    Chunk chunk = {ARENA_ARRAY(&part->batches, Vector, holder->column_count, err), part->texts, rows->set.count};
    TRY(chunk.columns);
    for (uint32_t i = 0; i < holder->column_count; i++)
        TRY(copy_column(part, i, &columns[i], rows, &chunk.columns[i], err));
    part->row_count += chunk.count;
    return ARENA_PUSH(&part->batches, part->chunks, part->chunk_count, chunk, err);
}

HeldSize holder_size(const Holder *holder, uint32_t part_number) {
    const Part *part = &holder->parts[part_number];
    HeldSize size = {part->row_count, part->chunk_count, part->batches.size + part->text.size, part->text.size};
    for (const Texts *texts = part->texts; texts && texts < part->texts + part->column_count; texts++) {
        size.bytes += texts->entries.capacity + texts->known.numbers.capacity;
        size.entries = MAX(size.entries, texts->entries.size / sizeof(Bytes));
    }
    return size;
}

bool holder_read(const Holder *holder, uint32_t part_number, size_t number, Arena *arena, Batch *batch, Error *err) {
    const Chunk *chunk = &holder->parts[part_number].chunks[number];
    Vector *columns = ARENA_ARRAY(arena, Vector, holder->column_count, err);
    TRY(columns);
    for (uint32_t c = 0; c < holder->column_count; c++) {
        columns[c] = chunk->columns[c];
        columns[c].type = holder->types[c];
        if (type_layout(holder->types[c]) != LAYOUT_TEXT) continue;
        const Bytes *entries = (const Bytes *)chunk->texts[c].entries.data;
        TRY(columns[c].texts = ARENA_ARRAY(arena, Bytes, chunk->count, err));
        for (uint32_t i = 0; i < chunk->count; i++) columns[c].texts[i] = entries[chunk->columns[c].codes[i] - 1];
    }
    *batch = (Batch){columns, holder->column_count, chunk->count};
    return true;
}

void holder_empty(Holder *holder, uint32_t part_number) {
    Part *part = &holder->parts[part_number];
    release_part(part);
    *part = (Part){part->batches, part->text};
}

/* Entry 0 is empty, and the workers' own follow. */
static const Dictionary *join_entries(const Holder *holder, uint32_t column, Error *err) {
    const Part *end = holder->parts + holder->part_count;
    size_t size = sizeof(Bytes);
    for (const Part *part = holder->parts; part < end; part++)
        size += part->texts ? part->texts[column].entries.size : 0;
    Dictionary *dictionary = ARENA_NEW(holder->arena, Dictionary, err);
    Bytes *entries = arena_alloc(holder->arena, size, err);
    TRY(dictionary && entries);
    entries[0] = BYTES("");
    uint32_t count = 0;
    for (const Part *part = holder->parts; part < end; part++) {
        if (!part->texts) continue;
        Texts *texts = &part->texts[column];
        texts->before = count;
        copy_bytes(entries + 1 + count, texts->entries.data, texts->entries.size);
        count += (uint32_t)(texts->entries.size / sizeof(Bytes));
        buffer_release(&texts->entries);
    }
    *dictionary = dictionary_of(entries, count + 1);
    return dictionary;
}

static bool make_column(const Holder *holder, uint32_t number, size_t chunk_count, Error *err) {
    Vector *column = &holder->columns[number];
    size_t count = (size_t)holder->count + 1;
    *column = (Vector){.type = holder->types[number]};
    if (type_layout(column->type) == LAYOUT_TEXT) TRY(column->dictionary = join_entries(holder, number, err));
    TRY(column->data = arena_alloc(holder->arena, count * vector_width(column), err));
    memset(column->data, 0, vector_width(column));
    for (size_t i = 0; i < chunk_count && !column->nulls; i++)
        if (holder->chunks[i].columns[number].nulls) TRY(column->nulls = arena_zalloc(holder->arena, count, err));
    return true;
}

static bool place_chunk(void *context, uint32_t worker, size_t task, Error *err) {
    const Holder *holder = context;
    const Chunk chunk = holder->chunks[task];
    for (uint32_t c = 0; c < holder->column_count; c++) {
        const Vector from = chunk.columns[c], to = vector_slice(&holder->columns[c], chunk.first);
        const uint32_t before = chunk.texts[c].before;
        if (from.nulls) memcpy(to.nulls, from.nulls, chunk.count);
        if (!to.dictionary) memcpy(to.data, from.data, chunk.count * vector_width(&to));
        for (uint32_t i = 0; to.dictionary && i < chunk.count; i++) to.codes[i] = from.codes[i] + before;
    }
    return execution_check(holder->execution, err);
}

bool holder_finish(Holder *holder, const Execution *execution, Vector **columns, uint32_t *row_count, Error *err) {
    Part *end = holder->parts + holder->part_count;
    size_t chunk_count = 0, count = 0;
    for (const Part *part = holder->parts; part < end; part++) {
        for (size_t i = 0; i < part->chunk_count; count += part->chunks[i++].count) {
            part->chunks[i].first = (uint32_t)count + 1;
            TRY(ARENA_PUSH(&holder->parts->batches, holder->chunks, chunk_count, part->chunks[i], err));
        }
    }
    if (count >= INT32_MAX) return error_set(err, ERR_LIMIT, "cannot hold more than %d rows for a join", INT32_MAX - 1);
    holder->execution = execution;
    *row_count = holder->count = (uint32_t)count;
    TRY(*columns = holder->columns = ARENA_ARRAY(holder->arena, Vector, holder->column_count, err));
    for (uint32_t i = 0; i < holder->column_count; i++) TRY(make_column(holder, i, chunk_count, err));
    TRY(pool_run(count >= ROWS_WORTH_THREADS ? execution->pool : NULL, chunk_count, place_chunk, holder, err));
    for (Part *part = holder->parts; part < end; part++) release_batches(part);
    return true;
}
