/* query/exec/join/spilled.h: a join whose right side does not fit in memory. Both sides are divided on disk by their
 * keys, and each worker joins one pair of partitions at a time. A pair that is still too large is divided again or,
 * where that would not help, joined in passes (passes.h). The functions are called in this order. */
#pragma once
#include "query/exec/join/partitions.h"

typedef struct Spilled Spilled;

/* In the joiner's arena. `sample` is the size of some of the right side's rows. */
MUST_USE Spilled *spilled_make(Joiner *joiner, size_t allowance, HeldSize sample, Error *err);
/* `columns` are those that the joiner's `right` stores, flat. Any worker may call. */
MUST_USE bool spilled_add_right(const Spilled *spilled, Worker *worker, const Vector *columns, uint32_t count,
                                Error *err);
MUST_USE bool spilled_end_right(Spilled *spilled, Error *err);
uint64_t spilled_right_rows(const Spilled *spilled);

/* `more` are the values to keep after the columns. */
MUST_USE const JoinSide *spilled_open_left(Spilled *spilled, const Shape *input, const Expr *const *more,
                                           uint32_t more_count, Error *err);
/* Any worker may call. */
MUST_USE bool spilled_add_left(Spilled *spilled, const Rows *rows, Error *err);
/* Passes on the whole result. */
MUST_USE bool spilled_join(Spilled *spilled, Error *err);
