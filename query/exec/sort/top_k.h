/* query/exec/sort/top_k.h: turns away the rows that cannot be among a PLAN_SORT's first `limit`, reading only keys. */
#pragma once
#include "query/exec/operator.h"

/* `best` begin with `limit` rows in order. Keeps the rows that come before the last of those. */
MUST_USE bool top_k_keep_contenders(const Plan *plan, const Vector *best, Rows *rows, Error *err);
/* Of more rows than the limit, keeps the best, so that the other columns are read for those alone. */
MUST_USE bool top_k_keep_best_of_batch(const Plan *plan, Rows *rows, Error *err);
/* Any worker's k-th row bounds the result, so all share the best of them. */
void top_k_raise_bar(TopBar *bar, const Vector *first_key, uint32_t row);
