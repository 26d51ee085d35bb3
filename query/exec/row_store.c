#include "query/exec/row_store.h"

#include "base/patience.h"

bool row_store_start(RowStore *store, const Type *types, uint32_t column_count, Budget *budget, Error *err) {
    *store = (RowStore){.arena = arena_make(budget), .column_count = column_count};
    TRY(store->columns = ARENA_ZEROS(&store->arena, Vector, column_count, err));
    for (uint32_t i = 0; i < column_count; i++) store->columns[i].type = types[i];
    return true;
}

/* Room for the flags follows each column's values, and is taken into use by its first NULL. */
static uint8_t *flags_of(const Vector *column, uint32_t capacity) {
    return (uint8_t *)column->data + vector_width(column) * capacity;
}

size_t row_store_width(const Type *types, uint32_t column_count) {
    size_t width = 0;
    for (uint32_t i = 0; i < column_count; i++) width += layout_size(type_layout(types[i])) + 1;
    return width;
}

bool row_store_reserve(RowStore *store, uint64_t count, Error *err) {
    if (count <= store->capacity) return true;
    if (count > INT32_MAX) return error_set(err, ERR_LIMIT, "cannot hold more than %d rows", INT32_MAX);
    uint32_t capacity = (uint32_t)ROUND_UP(count, 16);
    size_t size = 0;
    for (uint32_t i = 0; i < store->column_count; i++) size += (vector_width(&store->columns[i]) + 1) * capacity;
    char *block = memory_alloc(store->arena.budget, size, err), *at = block;
    TRY(block);
    for (Vector *column = store->columns; column < store->columns + store->column_count; column++) {
        Vector old = *column;
        column->data = at;
        copy_bytes(at, old.data, vector_width(column) * store->count);
        if (old.nulls) column->nulls = memcpy(flags_of(column, capacity), old.nulls, store->count);
        at += (vector_width(column) + 1) * capacity;
    }
    memory_free(store->arena.budget, store->block, store->block_size);
    store->block = block;
    store->block_size = size;
    store->capacity = capacity;
    return true;
}

bool row_store_own_text(RowStore *store, uint32_t column, uint32_t first, Error *err) {
    enum { PREFETCH_DISTANCE = 16 };
    if (type_layout(store->columns[column].type) != LAYOUT_TEXT) return true;
    Bytes *texts = store->columns[column].texts;
    size_t size = 0, count = store->count;
    for (size_t i = first; i < count; i++) size += texts[i].size;
    char *at = arena_alloc(&store->arena, size, err);
    TRY(at);
    for (size_t i = first; i < count; at += texts[i++].size) {
        TRY(patience_lasts(i - first, err));
        if (i + PREFETCH_DISTANCE < count) __builtin_prefetch(texts[i + PREFETCH_DISTANCE].data);
        copy_bytes(at, texts[i].data, texts[i].size);
        texts[i].data = at;
    }
    return true;
}

bool row_store_append(RowStore *store, const Vector *columns, const uint32_t *rows, uint32_t count, bool borrow,
                      Error *err) {
    if (!count) return true;
    uint32_t first = store->count;
    if (count > store->capacity - first)
        TRY(row_store_reserve(store, MAX((uint64_t)first + count, (uint64_t)MIN(store->capacity, INT32_MAX / 2) * 2),
                              err));
    for (uint32_t c = 0; c < store->column_count; c++) {
        const Vector *from = &columns[c];
        Vector *column = &store->columns[c];
        if (from->nulls && !column->nulls) column->nulls = memset(flags_of(column, store->capacity), 0, first);
        Vector to = vector_slice(column, first);
        if (to.nulls && !from->nulls) memset(to.nulls, 0, count);
        if (rows) {
            vector_gather_into(from, rows, count, &to);
        } else {
            memcpy(to.data, from->data, vector_width(column) * count);
            if (from->nulls) memcpy(flags_of(column, store->capacity) + first, from->nulls, count);
        }
    }
    store->count += count;
    for (uint32_t c = 0; c < store->column_count && !borrow; c++) TRY(row_store_own_text(store, c, first, err));
    return true;
}

void row_store_release(RowStore *store) {
    memory_free(store->arena.budget, store->block, store->block_size);
    arena_release(&store->arena);
    *store = (RowStore){0};
}
