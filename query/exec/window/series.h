/* query/exec/window/series.h: the values that an aggregate takes from a chunk, and the ways to aggregate their frames.
 * Each way gives one result for each frame, which may be anything for an empty one. */
#pragma once
#include "query/exec/aggregate/accumulator.h"
#include "query/exec/window/chunk.h"

typedef struct {
    const Chunk *chunk;
    const Aggregate *aggregate;
    Vector values; /* With no NULL. Not set for count(*). */
    uint32_t count;
    Frames frames;                 /* Of places among the values. */
    uint64_t *sizes;               /* How many values each frame has. */
    bool distinct;                 /* False once repeated values have been taken out. */
    Memory *memory;                /* NULL unless the frames have an unbounded start. */
    uint32_t drop_start, drop_end; /* The values to add to the memory, */
    bool drop_continues;           /* which otherwise starts afresh with them. */
    const Memory *ahead;           /* Values that every frame has too, or NULL. */
} Series;

/* The values numbered from 0, in their order and with no gaps. */
typedef struct {
    uint32_t *numbers;
    uint32_t *examples; /* The place of a value, for each number. */
    uint32_t count;
} Numbering;

/* slide.c */
MUST_USE bool series_number(const Series *series, Numbering *numbering);
/* Whether the values of a frame are best kept up to date as it moves, one at a time. */
bool should_slide(const Series *series);
MUST_USE bool slide_frames(const Series *series, const TallyReading *reading, Vector *results);

/* fold.c */
/* For accumulators whose states have a fixed size. */
MUST_USE bool fold_frames(const Series *series, const Accumulator *accumulator, Vector *results);
/* Gives the values from `start` to `end` to one state. */
MUST_USE bool accumulate_range(const Accumulator *accumulator, uint64_t *state, const Vector *values, uint32_t start,
                               uint32_t end, Arena *arena, Error *err);
