/* query/exec/aggregate/accumulator.h: the running state of one aggregate in each group, as 64-bit words.
 * Every state starts as zeros, and no update ever sees a NULL. */
#pragma once
#include "query/execution.h"

/* Lets a state that has grown large move to disk by itself, where spilling whole groups would not help. */
typedef struct {
    const Execution *execution;
    uint64_t *spilled_bytes;
} Outlet;

/* Where a batch's rows belong: the state of row i starts at words + groups[i], or with no `groups` at words. */
typedef struct {
    uint64_t *words;
    const uint32_t *groups;
    uint32_t count;
    uint32_t few_stride;  /* If not 0, each of `groups` is this times a number from 1 to FEW_GROUPS. */
    const Outlet *outlet; /* May be NULL. */
} States;

INLINE uint64_t *state_of(States states, uint32_t i) { return states.words + (states.groups ? states.groups[i] : 0); }

typedef struct {
    uint32_t word_count;
    /* `values` is flat, except for text. `arena` keeps what a state points to, which may grow with each value. */
    bool (*update)(States states, const Vector *values, Arena *arena, Error *err);
    /* Adds each of `others` to the corresponding state. Both have `groups`, and are taken in order. The two may then
     * share memory, so the other must keep its arena and take no more values. */
    bool (*merge)(States states, States others, Type type, Arena *arena, Error *err);
    /* `out` is made, with the result's type. The state of a group that saw no value gives anything. Text lies in
     * `scratch` or in the state, so it is good until either changes. */
    bool (*finish)(States states, Vector *out, Arena *scratch, Error *err);
    bool is_extreme; /* Only the least and greatest of the values matter to it. */
    bool grows;      /* Its result may be as large as all its values. */
} Accumulator;

extern const Accumulator accumulate_count, accumulate_narrow_sum, accumulate_wide_sum, accumulate_real_sum,
    accumulate_least, accumulate_greatest, accumulate_least_wide, accumulate_greatest_wide, accumulate_least_text,
    accumulate_greatest_text, accumulate_moments, accumulate_merged_moments;

/* For any values of that type. Not for AGGREGATE_COUNT. */
const Accumulator *accumulator_of_kind(AggregateKind kind, Type arg);
