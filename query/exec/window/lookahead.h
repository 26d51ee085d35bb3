/* query/exec/window/lookahead.h: a long partition whose results depend on its end.
 *
 * Its rows are set aside in batches, on disk when memory is short. A pass from the last batch to the first then notes,
 * for each call, a Memory of what follows each batch. With those and the partition's size, the rows can stream past
 * the calls like any others. For one thread at a time. */
#pragma once
#include "query/exec/row_store.h"
#include "query/exec/spill/spill.h"
#include "query/exec/window/chunk.h"

/* Start with the plan, the execution, `chunk_rows`, and the budget of `arena` and `stores`. */
typedef struct {
    const Plan *plan;
    const Execution *execution;
    uint32_t chunk_rows; /* About the most in a batch. */
    Arena arena;
    Buffer stores; /* A RowStore for each batch, until they are spilled. */
    size_t held;
    SpillStream *spilled;
    uint64_t row_count;
    uint32_t batch_count;  /* Set by the survey. */
    Memory **from;         /* For each call that looks ahead: of all the rows from each batch on. */
    const Memory **aheads; /* As in Chunk. NULL until the survey. */
} Lookahead;

/* Takes the store, and leaves it empty. */
MUST_USE bool lookahead_add(Lookahead *look, Worker *worker, RowStore *store, Error *err);
/* Once the partition has ended. */
MUST_USE bool lookahead_survey(Lookahead *look, Worker *worker, Error *err);
/* Appends a batch to the store, and sets `aheads` for a chunk that ends with it. Each can be taken once. */
MUST_USE bool lookahead_take(Lookahead *look, uint32_t batch, RowStore *store, Error *err);
/* It may then take another partition. */
void lookahead_clear(Lookahead *look);
