/* query/exec/row_store.h: rows copied out of their sources, one growing flat vector to a column. For one thread. */
#pragma once
#include "base/vector.h"

typedef struct {
    Arena arena; /* `columns`, and the text. */
    Vector *columns;
    uint32_t column_count, count, capacity;
    void *block; /* Every column's values and NULL flags. */
    size_t block_size;
} RowStore;

MUST_USE bool row_store_start(RowStore *store, const Type *types, uint32_t column_count, Budget *budget, Error *err);
/* Makes room for just that many rows in all, where appending would double the room. */
MUST_USE bool row_store_reserve(RowStore *store, uint64_t count, Error *err);
/* Appends `count` rows of flat vectors: those at `rows`, in that order, or without them the first.
 * With `borrow`, the text is not copied and must outlive the store. */
MUST_USE bool row_store_append(RowStore *store, const Vector *columns, const uint32_t *rows, uint32_t count,
                               bool borrow, Error *err);
/* Copies the borrowed text of a column's rows from `first` on, in one piece. */
MUST_USE bool row_store_own_text(RowStore *store, uint32_t column, uint32_t first, Error *err);
/* What a row takes, without its text. */
size_t row_store_width(const Type *types, uint32_t column_count);
void row_store_release(RowStore *store);
