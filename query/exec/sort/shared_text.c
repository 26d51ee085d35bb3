#include "query/exec/sort/shared_text.h"

struct KnownEntries {
    uint64_t identity;
    Buffer entries; /* Bytes for each code, with no data until it is first met. */
};

static bool copy_new_entries(SharedText *text, Bytes *entries, const Vector *coded, uint32_t count, Arena *scratch,
                             Error *err) {
    uint32_t codes[VECTOR_ROWS], new_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (entries[coded->codes[i]].data) continue;
        entries[coded->codes[i]].data = "";
        codes[new_count++] = coded->codes[i];
    }
    if (!new_count) return true;
    Bytes *fetched = ARENA_ARRAY(scratch, Bytes, new_count, err);
    TRY(fetched && coded->dictionary->fetch(coded->dictionary, codes, new_count, scratch, fetched, err));
    for (uint32_t i = 0; i < new_count; i++) {
        entries[codes[i]].size = fetched[i].size;
        TRY(entries[codes[i]].data = arena_text(&text->arena, fetched[i], err));
    }
    return true;
}

bool shared_text_read(SharedText *text, const Rows *rows, uint32_t column, size_t room, Vector *out, bool *shared,
                      Error *err) {
    enum { LEAST_ROWS_PER_ENTRY = 4 };
    Arena *scratch = &rows->worker->scratch;
    uint32_t count = rows->set.count;
    TRY(rows_read(rows, column, out, err));
    const Vector coded = *out;
    size_t size = coded.dictionary ? sizeof(Bytes) * coded.dictionary->count : 0;
    *shared = size && size <= room && coded.dictionary->count <= rows->source->expected_rows / LEAST_ROWS_PER_ENTRY;
    if (!*shared) return vector_flatten(out, count, scratch, err);

    if (!text->columns) TRY(text->columns = ARENA_ZEROS(&text->arena, KnownEntries, text->column_count, err));
    KnownEntries *known = &text->columns[column];
    if (known->identity != coded.dictionary->identity) {
        known->identity = coded.dictionary->identity;
        known->entries.budget = text->arena.budget;
        TRY(buffer_fill_zeros(&known->entries, size, err));
    }
    Bytes *entries = (void *)known->entries.data;
    TRY(copy_new_entries(text, entries, &coded, count, scratch, err) &&
        vector_make(out, coded.type, count, scratch, err));
    out->nulls = coded.nulls;
    for (uint32_t i = 0; i < count; i++) out->texts[i] = entries[coded.codes[i]];
    return true;
}

void shared_text_release(SharedText *text) {
    for (uint32_t i = 0; text->columns && i < text->column_count; i++) buffer_release(&text->columns[i].entries);
    text->columns = NULL;
    arena_release(&text->arena);
}
