/* ingest/insert/lane.h: one thread's share of an insertion: a builder for each period of time that its rows fall in,
 * or one for all. It seals them into the draft as they fill. */
#pragma once
#include "ingest/draft.h"
#include "ingest/insert/fit.h"
#include "plugins/functions/time/grid.h"

/* What the lanes of an insertion share. */
typedef struct {
    Draft *draft;
    const char *origin;
    const FittedColumn *columns;
    uint32_t column_count, generation, lane_count;
    const Zone *zone;
    Spec spec; /* For sealing. */
    const char *time_path;
    Grid grid;            /* Its width is 0 when segments are not cut by time. */
    uint32_t time_column; /* Otherwise, the column that they are cut by. */
} LaneRules;

typedef struct {
    int64_t number; /* In the grid. */
    Builder *builder;
    Field **fields; /* For each column. */
} Period;

/* Start with the rules and the two arenas. */
typedef struct {
    const LaneRules *rules;
    Arena arena, scratch;
    Period *periods; /* In order. */
    uint32_t period_count;
    size_t held_rows, held_bytes;
    uint64_t row_count;
    char own_cache_line[64];
} InsertLane;

MUST_USE bool lane_write(InsertLane *lane, const Batch *batch, Error *err);
/* Seals what one of its periods holds. Threads may do so for different periods at once. */
MUST_USE bool lane_seal_period(const InsertLane *lane, Period *period, Error *err);
void lane_release(InsertLane *lane);
