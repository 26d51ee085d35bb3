/* base/sort.h: stable radix sorting of row numbers, by one integer key or by columns of any type. */
#pragma once
#include "base/vector.h"

typedef struct {
    uint64_t key;
    uint32_t row;
} SortItem;

/* By key. `spare` has room for as many items. */
void sort_items(SortItem *items, SortItem *spare, size_t count);

typedef struct {
    Vector values; /* Flat, and as long as the rows being sorted. */
    bool descending, nulls_first;
} SortColumn;

/* Negative when the column puts its row before the row of `other`, which is flat and of its type; 0 for a tie. */
int sort_compare(const SortColumn *column, uint32_t row, const Vector *other, uint32_t other_row);
/* Fills `order` with the rows from 0 to count - 1, as the columns order them. Takes 16 bytes a row meanwhile, and heeds
 * thread_patience. */
MUST_USE bool sort_rows(const SortColumn *columns, uint32_t column_count, uint32_t count, Budget *budget,
                        uint32_t *order, Error *err);
