#include "query/exec/spill/batch_packer.h"

#include "query/exec/kernels.h"

INLINE size_t buffered_width(Type type) { return type_layout(type) == LAYOUT_WIDE ? sizeof(Int128) : sizeof(int64_t); }

BatchPacker packer_make(const Type *types, uint32_t column_count, size_t buffer_size, Budget *budget) {
    BatchPacker packer = {budget, types, column_count, .buffer_size = buffer_size};
    for (uint32_t i = 0; i < column_count; i++) {
        packer.row_size += buffered_width(types[i]) + 1;
        packer.text_columns += type_layout(types[i]) == LAYOUT_TEXT;
    }
    return packer;
}

void packer_clear(BatchPacker *packer) {
    if (packer->buffer)
        memory_free(packer->budget, packer->buffer, packer->row_size * packer->capacity + packer->text_room);
    packer->buffer = NULL;
    packer->count = 0;
    packer->text_size = 0;
}

size_t packer_used(const BatchPacker *packer) { return packer->row_size * packer->count + packer->text_size; }

size_t packer_flat_size(const BatchPacker *packer) {
    return (packer->row_size - packer->column_count + packer->text_columns * sizeof(char *)) * packer->count +
           packer->text_size;
}

size_t packer_packed_room(const BatchPacker *packer) {
    enum { LONGEST_COLUMN_HEAD = 3 + 2 * sizeof(int64_t) };
    return (size_t)LONGEST_COLUMN_HEAD * packer->column_count + packer_used(packer) + PACKED_OVERRUN;
}

char *pack_numbers(char *restrict at, const int64_t *values, uint32_t count) {
    uint64_t least = ~(uint64_t)engine_kernels()->greatest(values, -1, count);
    size_t width = DIVIDE_UP(bit_width((uint64_t)engine_kernels()->greatest(values, 0, count) - least), 8);
    *at++ = (char)width;
    store64(at, least);
    at += sizeof least;
    for (uint32_t i = 0; i < count; i++, at += width) store64(at, (uint64_t)values[i] - least);
    return at;
}

const char *unpack_numbers(const char *at, int64_t *restrict values, size_t stride, uint32_t count) {
    unsigned width = (uint8_t)*at++;
    uint64_t least = load64(at), mask = low_bits(width * 8);
    at += sizeof least;
    for (uint32_t i = 0; i < count; i++, at += width) values[i * stride] = (int64_t)(least + (load64(at) & mask));
    return at;
}

static char *buffered_flags(const BatchPacker *packer) {
    return packer->buffer + (packer->row_size - packer->column_count) * packer->capacity;
}
static char *buffered_text(const BatchPacker *packer) { return packer->buffer + packer->row_size * packer->capacity; }

size_t packer_pack(const BatchPacker *packer, char *out) {
    const char *values = packer->buffer, *flags = buffered_flags(packer);
    char *at = out;
    for (uint32_t c = 0; c < packer->column_count; c++, flags += packer->capacity) {
        bool has_nulls = memchr(flags, 1, packer->count);
        size_t width = buffered_width(packer->types[c]);
        *at++ = (char)has_nulls;
        if (has_nulls) at = mempcpy(at, flags, packer->count);
        at = pack_numbers(at, (const void *)values, packer->count);
        if (width == sizeof(Int128))
            at = pack_numbers(at, (const int64_t *)(const void *)values + packer->capacity, packer->count);
        values += width * packer->capacity;
    }
    return (size_t)((char *)mempcpy(at, buffered_text(packer), packer->text_size) - out);
}

/* Divides the buffer between values and text for rows with that much text each. */
static bool make_buffer(BatchPacker *packer, size_t usual_text, size_t first_text, Error *err) {
    size_t rows = packer->buffer_size / MAX(packer->row_size + usual_text + usual_text / 4, 1);
    packer->capacity = (uint32_t)MIN(MAX(rows, 1), VECTOR_ROWS);
    size_t fixed = packer->row_size * packer->capacity, rest = packer->buffer_size - MIN(fixed, packer->buffer_size);
    packer->text_room = packer->text_columns ? MAX(MIN(rest, (usual_text + 8) * 4 * packer->capacity), first_text) : 0;
    return (packer->buffer = memory_alloc(packer->budget, fixed + packer->text_room, err));
}

INLINE uint32_t row_at(const RowsToPack *piece, uint32_t i) {
    return piece->rows ? piece->rows[piece->first + i] : piece->first + i;
}
INLINE size_t text_size_at(const Vector *column, uint32_t row) {
    return vector_is_null(column, row) ? 0 : column->texts[row].size;
}

static void measure_text(const BatchPacker *packer, const RowsToPack *piece, uint32_t count, size_t *sizes) {
    memset(sizes, 0, sizeof *sizes * count);
    for (uint32_t c = 0; c < packer->column_count; c++)
        if (type_layout(packer->types[c]) == LAYOUT_TEXT)
            for (uint32_t i = 0; i < count; i++) {
                sizes[i] += text_size_at(&piece->columns[c], row_at(piece, i));
                __builtin_prefetch(piece->columns[c].texts[row_at(piece, i)].data);
            }
}

/* `places` say where each row's text goes, and are used up. */
static void buffer_rows(BatchPacker *packer, const RowsToPack *piece, uint32_t count, size_t *places) {
    char *values = packer->buffer, *flags = buffered_flags(packer) + packer->count, *text = buffered_text(packer);
    for (uint32_t c = 0; c < packer->column_count; c++, flags += packer->capacity) {
        const Vector *column = &piece->columns[c];
        Layout layout = type_layout(packer->types[c]);
        size_t width = buffered_width(packer->types[c]);
        char *to = values + sizeof(int64_t) * packer->count;
        ASSERT(!column->dictionary);
        if (!column->nulls) memset(flags, 0, count);
        for (uint32_t i = 0; column->nulls && i < count; i++) flags[i] = (char)column->nulls[row_at(piece, i)];
        if (layout == LAYOUT_TEXT) {
            ASSERT(places);
            for (uint32_t i = 0; i < count; i++) {
                size_t size = text_size_at(column, row_at(piece, i));
                store64(to + i * sizeof(int64_t), size);
                copy_bytes(text + places[i], column->texts[row_at(piece, i)].data, size);
                places[i] += size;
            }
        } else if (layout == LAYOUT_WIDE) {
            /* The low half counts as signed, so that the high half of a small negative number is 0 too. */
            for (size_t i = 0; i < count; i++) {
                Uint128 wide = (Uint128)column->wides[row_at(piece, (uint32_t)i)];
                store64(to + i * sizeof(int64_t), (uint64_t)wide);
                store64(to + (i + packer->capacity) * sizeof(int64_t),
                        (uint64_t)((wide - (Uint128)(int64_t)wide) >> 64));
            }
        } else if (!piece->rows) {
            memcpy(to, column->integers + piece->first, width * count);
        } else {
            const uint32_t *rows = piece->rows + piece->first;
            for (size_t i = 0; i < count; i++) store64(to + i * sizeof(int64_t), load64(&column->integers[rows[i]]));
        }
        values += width * packer->capacity;
    }
    packer->count += count;
}

/* Shapes the buffer after the next few rows. */
static bool start_buffer(BatchPacker *packer, const RowsToPack *piece, Error *err) {
    enum { SAMPLE_ROWS = 32 };
    size_t sizes[SAMPLE_ROWS], total = 0;
    uint32_t count = MIN(piece->end - piece->first, SAMPLE_ROWS);
    ASSERT(count);
    measure_text(packer, piece, count, sizes);
    for (uint32_t i = 0; i < count; i++) total += sizes[i];
    return make_buffer(packer, total / count, sizes[0], err);
}

bool packer_add(BatchPacker *packer, RowsToPack *rows, Error *err) {
    if (!packer->buffer) TRY(start_buffer(packer, rows, err));
    size_t places[VECTOR_ROWS];
    uint32_t count = MIN(rows->end - rows->first, packer->capacity - packer->count);
    if (packer->text_columns) {
        measure_text(packer, rows, count, places);
        uint32_t fitting = 0;
        for (; fitting < count && places[fitting] <= packer->text_room - packer->text_size; fitting++) {
            size_t size = places[fitting];
            places[fitting] = packer->text_size;
            packer->text_size += size;
        }
        count = fitting;
    }
    buffer_rows(packer, rows, count, packer->text_columns ? places : NULL);
    rows->first += count;
    return true;
}

bool packer_unpack(const BatchPacker *packer, char *packed, uint32_t count, Arena *arena, Batch *batch, Error *err) {
    Vector *columns = ARENA_ARRAY(arena, Vector, packer->column_count, err);
    Bytes **texts = ARENA_ARRAY(arena, Bytes *, packer->text_columns, err);
    TRY(columns && texts);
    const char *at = packed;
    for (uint32_t c = 0, found = 0; c < packer->column_count; c++) {
        Vector *column = &columns[c];
        Layout layout = type_layout(packer->types[c]);
        TRY(vector_make(column, packer->types[c], count, arena, err));
        if (*at++) {
            column->nulls = (uint8_t *)packed + (at - packed);
            at += count;
        }
        if (layout == LAYOUT_WIDE) {
            int64_t low[VECTOR_ROWS], high[VECTOR_ROWS];
            at = unpack_numbers(unpack_numbers(at, low, 1, count), high, 1, count);
            for (uint32_t i = 0; i < count; i++)
                column->wides[i] = (Int128)(((Uint128)high[i] << 64) + (Uint128)low[i]);
        } else if (layout == LAYOUT_TEXT) {
            int64_t sizes[VECTOR_ROWS];
            at = unpack_numbers(at, sizes, 1, count);
            for (uint32_t i = 0; i < count; i++) column->texts[i].size = (size_t)sizes[i];
            texts[found++] = column->texts;
        } else {
            at = unpack_numbers(at, column->integers, 1, count);
        }
    }
    for (uint32_t i = 0; packer->text_columns && i < count; i++)
        for (uint32_t t = 0; t < packer->text_columns; t++) {
            texts[t][i].data = at;
            at += texts[t][i].size;
        }
    *batch = (Batch){columns, packer->column_count, count};
    return true;
}
