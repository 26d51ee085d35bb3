/* query/exec/join/side.h: the values that a join keeps of one side's rows: its columns, then its keys, then what ASOF
 * orders by. Values that are the same, as a key and its column mostly are, are stored once. */
#pragma once
#include "query/exec/expression/program.h"

typedef struct {
    uint32_t value_count, stored_count;
    uint32_t *places; /* For each value, the stored column that has it. The side's own columns keep their numbers. */
    Type *types;      /* These three are by stored column. */
    Facts *facts;
    const Step **steps;
    Program program;
} JoinSide;

/* The values are the first `column_count` columns of `plan`, and then `more`. */
MUST_USE bool side_open(JoinSide *side, Run *run, const Shape *input, const Plan *plan, uint32_t column_count,
                        const Expr *const *more, uint32_t more_count, Error *err);
/* The stored columns, which last for the worker's batch. */
MUST_USE Vector *side_evaluate(JoinSide *side, const Rows *rows, Error *err);
MUST_USE const Vector *side_evaluate_flat(JoinSide *side, const Rows *rows, Error *err);
