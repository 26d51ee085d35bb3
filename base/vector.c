#include "base/vector.h"

uint64_t dictionary_identity(void) {
    static _Atomic uint64_t last;
    return atomic_fetch_add_explicit(&last, 1, memory_order_relaxed) + 1;
}

static bool fetch_entries(const Dictionary *dictionary, const uint32_t *codes, uint32_t count, Arena *arena, Bytes *out,
                          Error *err) {
    for (uint32_t i = 0; i < count; i++) out[i] = dictionary->entries[codes[i]];
    return true;
}

Dictionary dictionary_of(const Bytes *entries, uint32_t count) {
    return (Dictionary){.count = count, .identity = dictionary_identity(), .fetch = fetch_entries, .entries = entries};
}

const Dictionary dictionary_of_nothing = {1, true, UINT64_MAX, fetch_entries, &(const Bytes){"", 0}};

bool vector_make(Vector *vector, Type type, uint32_t count, Arena *arena, Error *err) {
    *vector = (Vector){.type = type, .data = arena_alloc(arena, layout_size(type_layout(type)) * count, err)};
    return vector->data;
}

bool vector_fill(Vector *vector, const Value *value, uint32_t count, Arena *arena, Error *err) {
    TRY(vector_make(vector, value->type, count, arena, err));
    if (value->null) {
        TRY(vector->nulls = arena_alloc(arena, count, err));
        memset(vector->nulls, 1, count);
        memset(vector->data, 0, vector_width(vector) * count);
    } else if (count) {
        vector_set(vector, 0, value);
        if (vector_width(vector) == sizeof(uint64_t)) {
            uint64_t first = load64(vector->data);
            for (uint32_t i = 1; i < count; i++) store64(&vector->integers[i], first);
        } else {
            for (uint32_t i = 1; i < count; i++) memcpy(&vector->wides[i], vector->data, sizeof(Int128));
        }
    }
    return true;
}

bool vector_set_null(Vector *vector, uint32_t row, uint32_t count, Arena *arena, Error *err) {
    if (!vector->nulls) TRY(vector->nulls = arena_zalloc(arena, count, err));
    Value null = value_null(vector->type);
    vector_set(vector, row, &null);
    return true;
}

bool vector_flatten(Vector *vector, uint32_t count, Arena *arena, Error *err) {
    const Dictionary *dictionary = vector->dictionary;
    if (!dictionary) return true;
    Bytes *texts = ARENA_ARRAY(arena, Bytes, count, err);
    TRY(texts && dictionary->fetch(dictionary, vector->codes, count, arena, texts, err));
    vector->texts = texts;
    vector->dictionary = NULL;
    return true;
}

/* With a constant `width`, each copy compiles to one move. */
INLINE void gather(char *restrict to, const char *from, const uint32_t *rows, uint32_t count, size_t width) {
    for (size_t i = 0; i < count; i++) memcpy(to + i * width, from + rows[i] * width, width);
}

INLINE void scatter(char *restrict to, const char *from, const uint32_t *rows, uint32_t count, size_t width) {
    for (size_t i = 0; i < count; i++) memcpy(to + rows[i] * width, from + i * width, width);
}

void vector_gather_into(const Vector *from, const uint32_t *rows, uint32_t count, const Vector *to) {
    size_t width = vector_width(from);
    if (width == 4)
        gather(to->data, from->data, rows, count, 4);
    else if (width == 8)
        gather(to->data, from->data, rows, count, 8);
    else
        gather(to->data, from->data, rows, count, 16);
    if (from->nulls) gather((char *)to->nulls, (const char *)from->nulls, rows, count, 1);
}

bool vector_gather(const Vector *from, const uint32_t *rows, uint32_t count, Arena *arena, Vector *out, Error *err) {
    Vector gathered = *from;
    TRY(gathered.data = arena_alloc(arena, vector_width(from) * count, err));
    if (from->nulls) TRY(gathered.nulls = arena_alloc(arena, count, err));
    vector_gather_into(from, rows, count, &gathered);
    *out = gathered;
    return true;
}

void vector_scatter(const Vector *from, const uint32_t *rows, uint32_t count, Vector *to) {
    if (vector_width(from) == 8)
        scatter(to->data, from->data, rows, count, 8);
    else
        scatter(to->data, from->data, rows, count, 16);
    for (uint32_t i = 0; i < count; i++) to->nulls[rows[i]] = vector_is_null(from, i);
}

Vector vector_slice(const Vector *vector, size_t first) {
    Vector slice = *vector;
    slice.data = (char *)vector->data + first * vector_width(vector);
    if (slice.nulls) slice.nulls += first;
    return slice;
}

Value vector_get(const Vector *vector, size_t row) {
    Value value = {.type = vector->type, .null = vector_is_null(vector, row)};
    if (value.null) return value;
    if (vector->type.id == TYPE_DECIMAL)
        value.wide = vector_decimal(vector, row);
    else if (vector->type.id == TYPE_DOUBLE)
        value.real = vector->reals[row];
    else if (type_layout(vector->type) == LAYOUT_TEXT)
        value.text = vector->texts[row];
    else
        value.integer = vector->integers[row];
    return value;
}

void vector_set(Vector *vector, size_t row, const Value *value) {
    if (vector->nulls) vector->nulls[row] = value->null;
    if (value->null)
        memset((char *)vector->data + row * vector_width(vector), 0, vector_width(vector));
    else if (vector->type.id == TYPE_DECIMAL)
        vector_set_decimal(vector, row, value->wide);
    else if (vector->type.id == TYPE_DOUBLE)
        vector->reals[row] = value->real;
    else if (type_layout(vector->type) == LAYOUT_TEXT)
        vector->texts[row] = value->text;
    else
        vector->integers[row] = value->integer;
}

uint32_t rows_where(const uint8_t *flags, uint8_t wanted, uint32_t count, uint32_t *rows) {
    uint32_t found = 0;
    for (uint32_t i = 0; i < count; i++) {
        rows[found] = i;
        found += flags[i] == wanted;
    }
    return found;
}
