/* query/exec/sort/order.h: the order that a PLAN_SORT gives to rows in flat vectors. */
#pragma once
#include "query/exec/row_store.h"
#include "query/plan/plan.h"

/* What order_of takes for each row, at most. */
enum { ORDER_BYTES_PER_ROW = 36 };

/* The rows' numbers, with ties as they came. `columns` need only the sort keys. The result is in the arena. */
MUST_USE uint32_t *order_of(const Plan *sort, const Vector *columns, uint32_t count, Arena *arena, Error *err);
/* Starts `to` with the store's rows in order, up to the sort's limit. The text is borrowed. */
MUST_USE bool order_into(const Plan *sort, const RowStore *from, RowStore *to, Error *err);
/* Negative when the first row comes before the second, and 0 for a tie. */
int order_compare(const Plan *sort, const Vector *columns, uint32_t row, const Vector *others, uint32_t other_row);
