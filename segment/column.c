/* Reading: from a column's stored integers to vectors, and from a field's columns to one vector of its type. */
#include "segment/column.h"

#include "base/cast.h"
#include "base/text/number.h"
#include "segment/encoding/block_kernels.h"

#include <xxhash.h>

bool column_damaged(const Column *column, const char *what, Error *err) {
    return error_set(err, ERR_CORRUPT, "segment \"%s\" is damaged: %s, in column \"%s\"", column->segment->file, what,
                     column->path);
}

bool column_check_part(const Column *column, PartKind part, Error *err) {
    static const char *const faults[] = {"the values fail their checksum", "the dictionary fails its checksum",
                                         "the index fails its checksum", "the elements fail their checksum"};
    Bytes bytes = column_part(column, part);
    if (XXH3_64bits(bytes.data, bytes.size) != column->parts[part].checksum)
        return column_damaged(column, faults[part], err);
    ((Column *)column)->parts[part].checked = true;
    return true;
}

Bounds column_bounds(const Column *column) {
    return (Bounds){column->min * column->step, column->max * column->step, (uint64_t)column->step};
}

Value column_value(const Column *column, int64_t stored) {
    Value value = {.type = column->type};
    if (column->type.id == TYPE_DECIMAL)
        value.wide = (Int128)stored * column->step;
    else if (column->type.id != TYPE_DOUBLE)
        value.integer = stored * column->step;
    else if (column->exponent == REAL_ORDINALS)
        value.real = real_from_ordinal(stored);
    else
        value.real = (double)stored / (double)power_of_ten(column->exponent);
    return value;
}

Bytes wide_key(Int128 wide, char key[WIDE_KEY_SIZE]) {
    store64(key, __builtin_bswap64((uint64_t)(wide >> 64) ^ UINT64_C(1) << 63));
    store64(key + 8, __builtin_bswap64((uint64_t)wide));
    return (Bytes){key, WIDE_KEY_SIZE};
}

Int128 wide_of_key(Bytes key) {
    uint64_t high = __builtin_bswap64(load64(key.data)) ^ UINT64_C(1) << 63;
    return (Int128)((Uint128)high << 64 | __builtin_bswap64(load64(key.data + 8)));
}

static bool decode_wides(Vector *vector, uint32_t count, Arena *arena, Error *err) {
    TRY(vector_flatten(vector, count, arena, err));
    const Bytes *keys = vector->texts;
    TRY(vector->wides = ARENA_ARRAY(arena, Int128, count, err));
    for (uint32_t i = 0; i < count; i++) vector->wides[i] = wide_of_key(keys[i]);
    return true;
}

/* Turns a vector of stored integers, or of codes, into values. */
static bool decode(const Column *column, Vector *vector, uint32_t count, Arena *arena, Error *err) {
    const BlockKernels *kernels = block_kernels();
    if (type_has_dictionary(column->type)) {
        vector->dictionary = &column->text.dictionary;
        return column_use(column, PART_DICTIONARY, err) &&
               (type_layout(column->type) == LAYOUT_TEXT || decode_wides(vector, count, arena, err));
    }
    if (column->step > 1) kernels->multiply(vector->integers, count, column->step);
    if (column->type.id != TYPE_DOUBLE) return true;
    if (column->exponent == REAL_ORDINALS)
        kernels->ordinals_to_reals(vector->data, count);
    else
        kernels->divide_to_reals(vector->data, count, (double)power_of_ten(column->exponent));
    return true;
}

bool column_read(const Column *column, RowSet rows, Arena *arena, Vector *out, Error *err) {
    const BlockList *list = &column->blocks;
    bool coded = type_has_dictionary(column->type);
    *out = (Vector){.type = column->type, .data = arena_alloc(arena, (size_t)rows.count * (coded ? 4 : 8), err)};
    uint8_t *nulls = list->plain ? NULL : arena_alloc(arena, rows.count, err);
    TRY(out->data && (nulls || list->plain) && column_use(column, PART_VALUES, err));
    if (coded ? block_kernels()->read_codes(list, rows.ids, rows.first, rows.count, out->codes, nulls)
              : block_kernels()->read_integers(list, rows.ids, rows.first, rows.count, out->integers, nulls))
        out->nulls = nulls;
    return decode(column, out, rows.count, arena, err);
}

bool column_decode(const Column *column, const int64_t *stored, uint32_t count, Arena *arena, Vector *out, Error *err) {
    TRY(vector_make(out, column->type, count, arena, err));
    if (!type_has_dictionary(column->type)) memcpy(out->data, stored, count * sizeof *stored);
    for (uint32_t i = 0; type_has_dictionary(column->type) && i < count; i++) out->codes[i] = (uint32_t)stored[i];
    return decode(column, out, count, arena, err);
}

bool column_read_extremes(const Column *column, uint32_t number, Arena *arena, Vector *out, Error *err) {
    TRY(column_use(column, PART_VALUES, err));
    const Block *block = block_at(&column->blocks, number);
    Value null = value_null(column->type);
    return block->count ? column_decode(column, (int64_t[]){block->min, block->max}, 2, arena, out, err)
                        : vector_fill(out, &null, 2, arena, err);
}

bool column_cells(const Column *column, Arena *arena, Cells *cells, Error *err) {
    const BlockList *list = &column->blocks;
    *cells = (Cells){.values = ARENA_ARRAY(arena, int64_t, column->value_count, err)};
    TRY(cells->values && column_use(column, PART_VALUES, err));
    if (column->value_count < list->row_count)
        TRY(cells->rows = ARENA_ARRAY(arena, uint32_t, column->value_count + ROW_LIST_SLACK, err));
    const BlockKernels *kernels = block_kernels();
    for (uint32_t number = 0; number < block_count_of(list->row_count); number++) {
        const Block *block = block_at(list, number);
        uint32_t first = number * BLOCK_ROWS, *ids = NULL;
        uint8_t nulls[BLOCK_ROWS];
        if (block->count == block_rows(list, number)) {
            for (uint32_t i = 0; cells->rows && i < block->count; i++) cells->rows[cells->count + i] = first + i;
        } else if (block->count) {
            Mask room;
            kernels->list_bits(block_mask(list, block, &room), block->count, first, ids = cells->rows + cells->count);
        }
        kernels->read_integers(list, ids, first, block->count, cells->values + cells->count, nulls);
        cells->count += block->count;
    }
    return true;
}

/* An array's text is the same whatever its elements are called. */
static bool reads_unchanged(Type stored, Type wanted) {
    return type_equal(stored, wanted) ||
           (stored.id == TYPE_ARRAY && (wanted.id == TYPE_ARRAY || wanted.id == TYPE_JSON));
}

/* Converts the rows that one of a field's columns holds, and puts them in their places. */
static bool merge_column(const Column *column, RowSet rows, Arena *arena, Vector *out, Error *err) {
    Vector own, converted;
    uint32_t places[VECTOR_ROWS], count = rows.count;
    TRY(column_read(column, rows, arena, &own, err));
    if (own.nulls) {
        count = rows_where(own.nulls, 0, rows.count, places);
        own.nulls = NULL;
        TRY(vector_gather(&own, places, count, arena, &own, err));
    } else {
        for (uint32_t i = 0; i < count; i++) places[i] = i;
    }
    if (!count) return true;
    TRY(vector_flatten(&own, count, arena, err));
    if (reads_unchanged(own.type, out->type))
        converted = own;
    else
        TRY(cast_vector(&own, count, out->type, false, NULL, arena, &converted, err));
    vector_scatter(&converted, places, count, out);
    return true;
}

bool segment_read(const SegmentField *field, Type type, RowSet rows, Arena *arena, Vector *out, Error *err) {
    uint32_t column_count = field ? field->column_count : 0;
    if (column_count == 1 && reads_unchanged(field->columns->type, type)) {
        TRY(column_read(field->columns, rows, arena, out, err));
        out->type = type;
        return true;
    }
    Value null = value_null(type);
    TRY(vector_fill(out, &null, rows.count, arena, err));
    if (!column_count && type_layout(type) == LAYOUT_TEXT) out->dictionary = &dictionary_of_nothing;
    for (uint32_t i = 0; i < column_count; i++) TRY(merge_column(&field->columns[i], rows, arena, out, err));
    return true;
}
