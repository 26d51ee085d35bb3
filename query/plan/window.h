/* query/plan/window.h: what a PLAN_WINDOW computes.
 * The plan's `exprs` are the columns that partition its rows, and then the operands, so a column put before them
 * partitions further. Operands and the arguments of its `aggregates` are columns or constants. */
#pragma once
#include "base/wire.h"
#include "query/plan/plan.h"

typedef enum {
    WINDOW_ROW_NUMBER,
    WINDOW_RANK,
    WINDOW_DENSE_RANK,
    WINDOW_PERCENT_RANK,
    WINDOW_CUME_DIST,
    WINDOW_NTILE, /* Of `amount` buckets. */
    WINDOW_LAG,   /* `value`, `amount` rows away; `fallback` outside the partition. */
    WINDOW_LEAD,
    WINDOW_FIRST_VALUE, /* This and those after it read the frame. */
    WINDOW_LAST_VALUE,
    WINDOW_NTH_VALUE,
    WINDOW_AGGREGATE,
} WindowFunction;

typedef enum {
    EDGE_UNBOUNDED,
    EDGE_ROWS,   /* `steps` rows after the current one, or before it when negative. */
    EDGE_GROUPS, /* The same in groups of peers. */
    /* Where the `position` of the rows, which follows their one sort key, passes the current row's `limit`, moved on by
     * `steps` in that order. Both are NULL just where that key is, and the edge is then that of the row's peers. */
    EDGE_VALUE,
} EdgeKind;

typedef struct {
    EdgeKind kind;
    uint32_t position, limit; /* Operands of one type, which is no text. */
    int64_t steps;
} FrameEdge;

/* Further than any partition is long, and safe to add to a row's number. */
#define MOST_FRAME_STEPS (INT64_C(1) << 60)

typedef enum { EXCLUDE_NO_OTHERS, EXCLUDE_CURRENT_ROW, EXCLUDE_GROUP, EXCLUDE_TIES } FrameExclusion;

typedef struct {
    FrameEdge start, end;
    FrameExclusion exclusion;
    bool descending; /* For EDGE_VALUE. */
} WindowFrame;

/* What is read from an aggregate that gives a tally. A smaller tally that reads the same will do. */
typedef struct {
    enum { TALLY_READ_WHOLE, TALLY_READ_MODE, TALLY_READ_PERCENTILES } kind;
    bool descending;
    const int64_t *fractions; /* From the bottom, with FRACTION_DIGITS. */
    uint32_t fraction_count;
} TallyReading;

typedef struct {
    WindowFunction function;
    uint32_t value, amount, fallback; /* Operands, where the function has them. `amount` is a BIGINT. */
    uint32_t aggregate;               /* Among the plan's. */
    bool ignore_nulls;
    WindowFrame frame;
    TallyReading reading;
} WindowCall;

typedef struct Windowing {
    uint32_t operand_count;
    const SortKey *order; /* Of operands, which are columns. */
    uint32_t order_count;
    const WindowCall *calls;
    uint32_t call_count;
    /* If not 0, a filter above drops every row whose RANK is greater, and no call looks at such rows for another. */
    uint64_t kept_ranks;
} Windowing;

INLINE uint32_t window_partition_count(const Plan *plan) { return plan->expr_count - plan->window->operand_count; }
INLINE const Expr *window_operand(const Plan *plan, uint32_t operand) {
    return plan->exprs[window_partition_count(plan) + operand];
}
INLINE bool window_reads_frame(WindowFunction function) { return function >= WINDOW_FIRST_VALUE; }
INLINE bool window_reads_value(WindowFunction function) {
    return function >= WINDOW_LAG && function < WINDOW_AGGREGATE;
}
INLINE bool window_reads_size(WindowFunction function) {
    return function >= WINDOW_PERCENT_RANK && function <= WINDOW_NTILE;
}
INLINE bool window_shifts(WindowFunction function) { return function == WINDOW_LAG || function == WINDOW_LEAD; }
INLINE bool window_reads_amount(WindowFunction function) {
    return function == WINDOW_NTILE || function == WINDOW_NTH_VALUE || window_shifts(function);
}
INLINE bool frame_is_partition(const WindowFrame *frame) {
    return frame->start.kind == EDGE_UNBOUNDED && frame->end.kind == EDGE_UNBOUNDED && !frame->exclusion;
}
bool window_partitions_by(const Plan *plan, uint32_t column);
bool frames_equal(const WindowFrame *a, const WindowFrame *b);

/* As SQL calls it. Not for WINDOW_AGGREGATE. */
const char *window_function_name(WindowFunction function);
Type window_call_type(const WindowCall *call, const Expr *const *operands, const Aggregate *aggregates);

void window_write(Buffer *out, const Windowing *window);
/* For a plan that has its `exprs` and `aggregates`. A window that does not fit them fails the reader. */
MUST_USE const Windowing *window_read(WireReader *in, const Plan *plan, Arena *arena, Error *err);
