#include "ingest/insert/lane.h"

#include <stdlib.h>

enum { MOST_PERIODS = 10000 };

/* That of rows with no time. */
#define NO_PERIOD INT64_MIN

static Period *find_period(InsertLane *lane, int64_t number, Error *err) {
    uint32_t low = 0, high = lane->period_count;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (lane->periods[middle].number < number)
            low = middle + 1;
        else
            high = middle;
    }
    if (low < lane->period_count && lane->periods[low].number == number) return &lane->periods[low];
    if (lane->period_count == MOST_PERIODS) {
        error_set(err, ERR_LIMIT, "the rows fall in more than %d periods of that granularity", MOST_PERIODS);
        return error_hint(err, "choose a longer one, or leave it out"), NULL;
    }
    Period period = {number, .fields = ARENA_ARRAY(&lane->arena, Field *, lane->rules->column_count, err)};
    TRY(period.fields && ARENA_PUSH(&lane->arena, lane->periods, lane->period_count, period, err));
    memmove(lane->periods + low + 1, lane->periods + low, (lane->period_count - 1 - low) * sizeof period);
    lane->periods[low] = period;
    return &lane->periods[low];
}

static Field *field_at(Builder *builder, const char *path, Arena *scratch, Error *err) {
    Field *field = NULL;
    while (path) {
        if (!strcmp(path, OVERFLOW_KEY)) return builder_overflow_field(builder, field, err);
        Bytes key;
        TRY(path_next_key(&path, scratch, &key, err) && (field = builder_field(builder, field, key, err)));
    }
    return field;
}

static bool open_period(InsertLane *lane, Period *period, Error *err) {
    const LaneRules *rules = lane->rules;
    TRY(period->builder = builder_create(rules->draft->to.budget, err));
    builder_set_generation(period->builder, rules->generation);
    for (uint32_t i = 0; i < rules->column_count; i++)
        TRY(period->fields[i] = field_at(period->builder, rules->columns[i].path, &lane->scratch, err));
    lane->held_bytes += builder_byte_count(period->builder);
    return true;
}

bool lane_seal_period(const InsertLane *lane, Period *period, Error *err) {
    const LaneRules *rules = lane->rules;
    if (!period->builder) return true;
    AUTO(segment_cleanup) Segment *rows = builder_snapshot(period->builder, err);
    builder_destroy(period->builder);
    period->builder = NULL;
    return rows && draft_observe(rules->draft, rows, rules->origin, err) &&
           draft_seal(rules->draft, rows, &rules->spec, rules->time_path, err);
}

static bool seal_early(InsertLane *lane, Period *period, Error *err) {
    lane->held_rows -= builder_row_count(period->builder);
    lane->held_bytes -= builder_byte_count(period->builder);
    return lane_seal_period(lane, period, err);
}

/* The largest goes first, so that segments are as large as memory allows. */
static bool make_room(InsertLane *lane, Error *err) {
    const LaneRules *rules = lane->rules;
    while (lane->held_rows &&
           rows_fill_their_share(lane->held_rows, lane->held_bytes, rules->lane_count, rules->draft->to.budget)) {
        Period *largest = NULL;
        for (Period *period = lane->periods; period < lane->periods + lane->period_count; period++)
            if (period->builder &&
                (!largest || builder_row_count(period->builder) > builder_row_count(largest->builder)))
                largest = period;
        ASSERT(largest);
        TRY(seal_early(lane, largest, err));
    }
    return true;
}

/* `rows` chooses among the cells, and is NULL for the first `count`. */
static bool append(InsertLane *lane, int64_t number, const Cells *cells, const uint32_t *rows, uint32_t count,
                   Error *err) {
    const LaneRules *rules = lane->rules;
    Period *period = find_period(lane, number, err);
    TRY(period);
    if (period->builder && builder_row_count(period->builder) + count > rules->spec.max_rows)
        TRY(seal_early(lane, period, err));
    TRY(period->builder || open_period(lane, period, err));
    lane->held_bytes -= builder_byte_count(period->builder);
    for (uint32_t i = 0; i < rules->column_count; i++) {
        Cells chosen = cells[i];
        if (rows) TRY(cells_gather(&chosen, rows, count, &lane->scratch, err));
        for (Vector *part = chosen.parts; part != chosen.parts + chosen.part_count; part++) {
            /* Each of many builders would keep a table as long as the dictionary. */
            if (rules->grid.width) TRY(vector_flatten(part, count, &lane->scratch, err));
            TRY(builder_append(period->builder, period->fields[i], part, count, err));
        }
    }
    builder_end_rows(period->builder, count);
    lane->held_bytes += builder_byte_count(period->builder);
    lane->held_rows += count;
    return make_room(lane, err);
}

typedef struct {
    int64_t period;
    uint32_t row;
} PlacedRow;

static int compare_placed(const void *left, const void *right) {
    const PlacedRow *a = left, *b = right;
    return a->period != b->period ? (a->period < b->period ? -1 : 1) : (int)a->row - (int)b->row;
}

static bool append_by_period(InsertLane *lane, const Cells *cells, uint32_t count, Error *err) {
    const LaneRules *rules = lane->rules;
    const Cells *time_cells = &cells[rules->time_column];
    const Vector *times = NULL;
    for (uint32_t i = 0; i < time_cells->part_count; i++)
        if (time_cells->parts[i].type.id == TYPE_TIMESTAMP) times = &time_cells->parts[i];
    PlacedRow placed[VECTOR_ROWS];
    bool in_order = true;
    for (uint32_t row = 0; row < count; row++) {
        bool has_time = times && !vector_is_null(times, row);
        placed[row] = (PlacedRow){has_time ? grid_bucket(&rules->grid, times->integers[row]) : NO_PERIOD, row};
        in_order &= !row || placed[row - 1].period <= placed[row].period;
    }
    if (!in_order) qsort(placed, count, sizeof *placed, compare_placed);
    uint32_t rows[VECTOR_ROWS];
    for (uint32_t first = 0, end = 0; first < count; first = end) {
        for (; end < count && placed[end].period == placed[first].period; end++) rows[end - first] = placed[end].row;
        TRY(append(lane, placed[first].period, cells, end - first < count ? rows : NULL, end - first, err));
    }
    return true;
}

bool lane_write(InsertLane *lane, const Batch *batch, Error *err) {
    const LaneRules *rules = lane->rules;
    uint32_t count = batch->row_count;
    arena_reset(&lane->scratch);
    Cells *cells = ARENA_ARRAY(&lane->scratch, Cells, rules->column_count, err);
    TRY(cells);
    for (uint32_t i = 0; i < rules->column_count; i++)
        TRY(column_fit(&rules->columns[i], batch->columns[i], count, rules->zone, &lane->scratch, &cells[i], err));
    lane->row_count += count;
    return rules->grid.width ? append_by_period(lane, cells, count, err) : append(lane, 0, cells, NULL, count, err);
}

void lane_release(InsertLane *lane) {
    for (uint32_t i = 0; i < lane->period_count; i++) builder_destroy(lane->periods[i].builder);
    arena_release(&lane->scratch);
    arena_release(&lane->arena);
}
