#include "segment/growing_column.h"

#include "base/hash.h"

enum { LEAST_QUADRUPLED = 2 << 10, MOST_QUADRUPLED = 512 << 10, AMPLE = 8 };

typedef struct SharedBytes {
    _Atomic uint32_t references;
    Budget *budget;
    size_t size;
    _Alignas(16) char bytes[];
} SharedBytes;

static void shared_release(void *object) {
    SharedBytes *shared = object;
    if (shared && !--shared->references) memory_free(shared->budget, shared, shared->size);
}

static size_t array_size(const GrowingArray *array) {
    return array->shared ? (size_t)(array->next - array->shared->bytes) : 0;
}

static bool array_grow(ColumnMemory *memory, GrowingArray *array, size_t extra, Error *err) {
    size_t used = array_size(array), size = (size_t)1 << bit_width(sizeof(SharedBytes) + used + extra);
    /* A wide table's thousands of arrays all grow at once, so no old copy can be used again, and each costs fresh
     * pages. Room that is never written costs none, only budget. */
    if (size >= LEAST_QUADRUPLED && size <= MOST_QUADRUPLED &&
        memory->array_bytes < budget_room(memory->arena.budget) / AMPLE)
        size *= 2;
    SharedBytes *shared = memory_alloc(memory->arena.budget, size, err);
    TRY(shared);
    *shared = (SharedBytes){.references = 1, .budget = memory->arena.budget, .size = size};
    if (array->shared) memcpy(shared->bytes, array->shared->bytes, used);
    memory->array_bytes += size - (array->shared ? array->shared->size : 0);
    shared_release(array->shared);
    *array = (GrowingArray){shared, shared->bytes + used, (char *)shared + size};
    return true;
}

INLINE bool array_reserve(ColumnMemory *memory, GrowingArray *array, size_t size, Error *err) {
    return LIKELY((size_t)(array->end - array->next) >= size) || array_grow(memory, array, size, err);
}

INLINE void array_push(GrowingArray *array, const void *element, size_t size) {
    memcpy(array->next, element, size);
    array->next += size;
}

GrowingColumn *growing_create(Type type, ColumnMemory *memory, Error *err) {
    GrowingColumn *column = ARENA_ARRAY(&memory->arena, GrowingColumn, 1, err);
    TRY(column);
    Budget *budget = memory->arena.budget;
    *column = (GrowingColumn){.type = type,
                              .block_end = BLOCK_ROWS,
                              .memory = memory,
                              .min = INT64_MAX,
                              .max = INT64_MIN,
                              .texts = {.budget = budget, .arena = &memory->arena},
                              .source_codes = {.budget = budget}};
    return column;
}

void growing_release(GrowingColumn *column) {
    shared_release(column->values.shared);
    shared_release(column->blocks.shared);
    shared_release(column->masks.shared);
    shared_release(column->entries.shared);
    text_set_release(&column->texts);
    buffer_release(&column->source_codes);
}

/* With slack after the values, so that a reader never loads bytes that are still to be written. A list of rows is as
 * good. */
static size_t slack_after(const BlockDraft *draft) {
    return READ_SLACK - (draft->listed ? MIN(listed_size(draft->value_count), READ_SLACK) : 0);
}

static size_t padded_size(const BlockDraft *draft) {
    return draft->block.count ? block_draft_size(draft) + slack_after(draft) : 0;
}

static void pack_padded(const BlockDraft *draft, char *out) {
    if (!draft->block.count) return;
    block_draft_pack(draft, out);
    memset(out + block_draft_size(draft), 0, slack_after(draft));
}

static bool close_block(GrowingColumn *column, Error *err) {
    BlockDraft draft;
    Block *block = &draft.block;
    block_draft(&draft, column->open, column->open_count, &column->present, BLOCK_ROWS, false);
    TRY(array_reserve(column->memory, &column->blocks, sizeof *block, err) &&
        array_reserve(column->memory, &column->values, padded_size(&draft) + 1, err));
    if (draft.mask) {
        TRY(array_reserve(column->memory, &column->masks, sizeof(Mask), err));
        block->mask = (uint32_t)(array_size(&column->masks) / sizeof(Mask));
        array_push(&column->masks, draft.mask, sizeof(Mask));
    }
    block->offset = (uint32_t)array_size(&column->values);
    pack_padded(&draft, column->values.next);
    column->values.next += padded_size(&draft);
    array_push(&column->blocks, block, sizeof *block);
    column->block_end += BLOCK_ROWS;
    if (!block->count) return true;
    column->min = MIN(column->min, block->min);
    column->max = MAX(column->max, block->max);
    column->closed_count += block->count;
    column->open_count = 0;
    column->present = (Mask){0};
    return true;
}

bool growing_prepare(GrowingColumn *column, uint32_t row, uint32_t count, Error *err) {
    while (row >= column->block_end) TRY(close_block(column, err));
    if (column->open_count + count <= column->open_capacity) return true;
    uint32_t capacity = MIN((column->open_count + count) * 4, BLOCK_ROWS);
    int64_t *open = ARENA_ARRAY(&column->memory->arena, int64_t, capacity, err);
    TRY(open);
    copy_bytes(open, column->open, column->open_count * sizeof *open);
    column->open = open;
    column->open_capacity = capacity;
    return true;
}

/* ---- Dictionaries. ---- */

INLINE bool code_of(GrowingColumn *column, Bytes text, uint64_t hash, int64_t *code, Error *err) {
    uint32_t known = column->texts.count;
    TRY(array_reserve(column->memory, &column->entries, sizeof(Bytes), err));
    const TextMember *member = text_set_add(&column->texts, text, hash, err);
    TRY(member);
    *code = member->code;
    if (member->code < known) return true;
    Bytes entry = text_member_bytes(member);
    array_push(&column->entries, &entry, sizeof entry);
    return true;
}

bool growing_code(GrowingColumn *column, Bytes text, int64_t *code, Error *err) {
    return code_of(column, text, hash_bytes(text), code, err);
}

Value growing_last_value(const GrowingColumn *column) {
    Value value = {.type = column->type, .integer = column->open[column->open_count - 1]};
    Layout layout = type_layout(value.type);
    if (layout >= LAYOUT_WIDE) value.text = ((const Bytes *)column->entries.shared->bytes)[value.integer];
    if (layout == LAYOUT_REAL) value.real = real_from_ordinal(value.integer);
    if (value.type.id == TYPE_DECIMAL) value.wide = layout == LAYOUT_WIDE ? wide_of_key(value.text) : value.integer;
    return value;
}

INLINE void prefetch_text(Bytes text) {
    __builtin_prefetch(text.data);
    __builtin_prefetch((void *)((uintptr_t)text.data + text.size - 1));
}

/* Hashes first, so that cache misses overlap. A large set has them, and so has each of a wide table's many sets, which
 * get few texts at a time. */
static bool codes_of(GrowingColumn *column, const Bytes *texts, uint32_t count, int64_t *codes, Error *err) {
    enum { AHEAD = 16, CACHED_MEMBERS = 4096, FEW_TEXTS = 128 };
    uint64_t hashes[VECTOR_ROWS];
    bool prefetching = column->texts.count > CACHED_MEMBERS || count < FEW_TEXTS;
    for (uint32_t i = 0; i < MIN(count, AHEAD); i++) prefetch_text(texts[i]);
    for (uint32_t i = 0; i < count; i++) {
        if (i + AHEAD < count) prefetch_text(texts[i + AHEAD]);
        hashes[i] = hash_bytes(texts[i]);
        if (prefetching) text_set_prefetch(&column->texts, hashes[i]);
    }
    for (uint32_t i = 0; prefetching && i < MIN(count, AHEAD); i++)
        text_set_prefetch_member(&column->texts, hashes[i], texts[i].size);
    for (uint32_t i = 0; i < count; i++) {
        if (prefetching && i + AHEAD < count)
            text_set_prefetch_member(&column->texts, hashes[i + AHEAD], texts[i + AHEAD].size);
        TRY(code_of(column, texts[i], hashes[i], &codes[i], err));
    }
    return true;
}

static bool translate_codes(GrowingColumn *column, const Vector *values, uint32_t count, int64_t *codes, Error *err) {
    const Dictionary *source = values->dictionary;
    if (column->source != source->identity)
        TRY(buffer_fill_zeros(&column->source_codes, source->count * sizeof(uint32_t), err));
    column->source = source->identity;
    uint32_t *ours = (uint32_t *)column->source_codes.data, missing[VECTOR_ROWS], missing_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (ours[values->codes[i]]) continue;
        ours[values->codes[i]] = UINT32_MAX;
        missing[missing_count++] = values->codes[i];
    }
    if (missing_count) {
        AUTO(arena_release) Arena scratch = arena_make(column->memory->arena.budget);
        Bytes texts[VECTOR_ROWS];
        TRY(source->fetch(source, missing, missing_count, &scratch, texts, err) &&
            codes_of(column, texts, missing_count, codes, err));
        for (uint32_t i = 0; i < missing_count; i++) ours[missing[i]] = (uint32_t)codes[i] + 1;
    }
    for (uint32_t i = 0; i < count; i++) codes[i] = ours[values->codes[i]] - 1;
    return true;
}

/* ---- Appending vectors. ---- */

/* For any layout but integers. */
static bool to_stored(GrowingColumn *column, const Vector *values, uint32_t count, int64_t *stored, Error *err) {
    Layout layout = type_layout(values->type);
    if (values->dictionary) return translate_codes(column, values, count, stored, err);
    if (layout == LAYOUT_TEXT) return codes_of(column, values->texts, count, stored, err);
    for (uint32_t i = 0; i < count; i++) {
        char key[WIDE_KEY_SIZE];
        if (layout == LAYOUT_REAL)
            stored[i] = stored_real(values->reals[i]);
        else
            TRY(growing_code(column, wide_key(values->wides[i], key), &stored[i], err));
    }
    return true;
}

/* A sparse column is visited so seldom that whatever it writes next has left the cache. */
static void prefetch_ends(const GrowingColumn *column, uint32_t last_row) {
    enum { LINE = 64 };
    for (size_t at = 0; column->open && at < MIN(column->open_capacity * sizeof(int64_t), sizeof(Mask) * 2); at += LINE)
        __builtin_prefetch((const char *)column->open + at, 1);
    if (last_row < column->block_end || !column->values.shared) return;
    __builtin_prefetch(column->blocks.next, 1);
    for (size_t at = 0; at < sizeof(Mask); at += LINE)
        __builtin_prefetch((void *)((uintptr_t)column->values.next + at), 1);
}

bool growing_append(GrowingColumn *column, const Vector *values, uint32_t count, uint32_t first_row,
                    const uint32_t *places, Error *err) {
    int64_t converted[VECTOR_ROWS];
    if (places && count) prefetch_ends(column, first_row + places[count - 1]);
    const int64_t *stored = type_layout(values->type) == LAYOUT_INTEGER ? values->integers : converted;
    TRY(stored != converted || to_stored(column, values, count, converted, err));
    for (uint32_t i = 0; places && i < count; i++) TRY(growing_put(column, first_row + places[i], stored[i], err));
    for (uint32_t row = first_row, end = row + count, taken; !places && row < end; row += taken, stored += taken) {
        taken = MIN(end - row, BLOCK_ROWS - row % BLOCK_ROWS);
        TRY(growing_prepare(column, row, taken, err));
        memcpy(column->open + column->open_count, stored, taken * sizeof *stored);
        column->open_count += taken;
        bits_set_range(column->present.words, row % BLOCK_ROWS, row % BLOCK_ROWS + taken);
    }
    return true;
}

/* ---- Snapshots. ---- */

static bool share(Segment *segment, const GrowingArray *array, const void **bytes, Error *err) {
    *bytes = array->shared ? array->shared->bytes : NULL;
    if (!array->shared) return true;
    array->shared->references++;
    return arena_defer(&segment->arena, shared_release, array->shared, err);
}

static bool copy_open_block(const GrowingColumn *from, Segment *segment, Column *column, Error *err) {
    BlockDraft draft;
    block_draft(&draft, from->open, from->open_count, &from->present, segment->row_count % BLOCK_ROWS, false);
    OpenBlock *open = arena_alloc(&segment->arena, sizeof *open + padded_size(&draft), err);
    TRY(column->blocks.open = open);
    *open = (OpenBlock){draft.block, from->present};
    pack_padded(&draft, open->values);
    if (!draft.block.count) return true;
    column->min = MIN(column->min, draft.block.min);
    column->max = MAX(column->max, draft.block.max);
    return true;
}

bool growing_snapshot(GrowingColumn *from, Segment *segment, Column *column, Error *err) {
    const void *values, *blocks, *masks, *entries;
    TRY(growing_prepare(from, segment->row_count, 0, err));
    TRY(share(segment, &from->values, &values, err) && share(segment, &from->blocks, &blocks, err));
    TRY(share(segment, &from->masks, &masks, err) && share(segment, &from->entries, &entries, err));
    *column = (Column){.type = from->type,
                       .value_count = growing_value_count(from),
                       .min = from->min,
                       .max = from->max,
                       .step = 1,
                       .exponent = REAL_ORDINALS,
                       .segment = segment,
                       .blocks = {.blocks = blocks, .masks = masks, .values = values, .row_count = segment->row_count}};
    if (entries) column->text.dictionary = dictionary_of(entries, from->texts.count);
    return segment->row_count % BLOCK_ROWS == 0 || copy_open_block(from, segment, column, err);
}
