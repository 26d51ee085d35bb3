#include "base/cast.h"
#include "plugins/functions/arrays/array.h"
#include "plugins/functions/time/grid.h"
#include "plugins/functions/time/interval.h"

enum {
    MOST_SPANS_FOR_BOUNDS = 256,
    MOST_FILLED_BUCKETS = 1000000,
    MOST_FILLED_ROWS = 10000000,
    LONGEST_PERIOD_YEARS = 1000, /* Less than the room between the calendar's range and that of 64 bits. */
};

/* The first instant at which the clock has reached `local`, which it may skip or repeat. */
static int64_t first_instant_from(const Zone *zone, int64_t local) {
    ZoneSpan span = zone_span(zone, wrapping_add(local, -MICROS_PER_DAY));
    while (span.end < INT64_MAX && wrapping_add(local, -span.offset) >= span.end) span = zone_span(zone, span.end);
    return MAX(wrapping_add(local, -span.offset), span.start);
}

/* Rows come mostly in time order, so a bucket is worked out once and kept while they stay in it. */
static void floor_by_reuse(const Grid *grid, const Zone *zone, const int64_t *in, uint32_t count,
                           int64_t *restrict out) {
    ZoneSpan span = {0};
    uint64_t first = 0, length = 0;
    int64_t result = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (UNLIKELY((uint64_t)in[i] - first >= length)) {
            if (!span_holds(&span, in[i])) span = zone_span(zone, in[i]);
            int64_t bucket = grid_bucket(grid, wrapping_add(in[i], span.offset)), local = grid_start(grid, bucket);
            int64_t end = wrapping_add(grid_start(grid, wrapping_add(bucket, 1)), -span.offset);
            result = wrapping_add(local, -span.offset);
            first = (uint64_t)MAX(result, span.start);
            length = (uint64_t)MIN(end, span.end) - first;
            /* A NULL row's filler may wrap around, and must not pass its bucket on to the next row. */
            if (!instant_in_range(in[i])) length = 0;
            if (grid_follows_clock(grid) && wrapping_add(result, -MICROS_PER_DAY) < span.start)
                result = first_instant_from(zone, local);
        }
        out[i] = result;
    }
}

/* With a constant width, the division compiles to a multiplication. */
INLINE void floor_by_width(int64_t width, int64_t origin, const int64_t *in, uint32_t count, int64_t *restrict out) {
    for (uint32_t i = 0; i < count; i++)
        out[i] = wrapping_add(in[i], -floor_modulo(wrapping_add(in[i], -origin), width));
}

/* Rows in time order mostly share a bucket with their whole batch, which takes no division to confirm. */
static bool floor_to_one_bucket(const Grid *grid, const int64_t *in, uint32_t count, int64_t *out) {
    TRY(instant_in_range(in[0]));
    int64_t bucket = grid_bucket(grid, in[0]);
    uint64_t first = (uint64_t)grid_start(grid, bucket), last = (uint64_t)grid_start(grid, bucket + 1) - 1, outside = 0;
    TRY((uint64_t)in[count - 1] - first <= last - first);
    for (uint32_t i = 0; i < count; i++) outside |= ((uint64_t)in[i] - first) | (last - (uint64_t)in[i]);
    TRY(!(outside >> 63));
    for (uint32_t i = 0; i < count; i++) out[i] = (int64_t)first;
    return true;
}

static void floor_times(const Grid *grid, const Zone *zone, const int64_t *in, uint32_t count, int64_t *out) {
    if (!zone && floor_to_one_bucket(grid, in, count, out)) return;
    switch (zone || grid->in_months ? 0 : grid->width) {
    case MICROS_PER_MILLI: floor_by_width(MICROS_PER_MILLI, grid->origin, in, count, out); break;
    case MICROS_PER_SECOND: floor_by_width(MICROS_PER_SECOND, grid->origin, in, count, out); break;
    case MICROS_PER_MINUTE: floor_by_width(MICROS_PER_MINUTE, grid->origin, in, count, out); break;
    case MICROS_PER_HOUR: floor_by_width(MICROS_PER_HOUR, grid->origin, in, count, out); break;
    case MICROS_PER_DAY: floor_by_width(MICROS_PER_DAY, grid->origin, in, count, out); break;
    case MICROS_PER_WEEK: floor_by_width(MICROS_PER_WEEK, grid->origin, in, count, out); break;
    default: floor_by_reuse(grid, zone, in, count, out);
    }
}

static bool check_range(const Call *call, const Vector *times, Error *err) {
    for (uint32_t i = 0; !call->bounded && i < call->row_count; i++)
        if (UNLIKELY(!instant_in_range(times->integers[i])) && !vector_is_null(times, i))
            return error_set(err, ERR_DATA, "a TIMESTAMP more than 290,000 years away is out of range for rounding");
    return true;
}

/* A result is a bucket's start less one of the offsets in force, or the instant at which the offset changes. */
static bool grid_bounds(const Grid *grid, const Zone *zone, Bounds times, Bounds *result) {
    TRY(instant_in_range(times.low) && instant_in_range(times.high));
    int64_t earliest = grid_start(grid, grid_bucket(grid, times.low - MICROS_PER_DAY));
    uint64_t step = (uint64_t)(grid->in_months ? MICROS_PER_DAY : grid->width);
    ZoneSpan span = zone_span(zone, earliest - MICROS_PER_DAY);
    int64_t least = span.offset, most = span.offset;
    for (int spans = 0; span.end <= times.high; spans++) {
        TRY(spans < MOST_SPANS_FOR_BOUNDS);
        span = zone_span(zone, span.end);
        step = greatest_common_divisor(step, (uint64_t)floor_modulo(span.offset - least, (int64_t)step));
        if (grid_follows_clock(grid))
            step = greatest_common_divisor(step,
                                           (uint64_t)floor_modulo(span.start + span.offset - earliest, (int64_t)step));
        least = MIN(least, span.offset), most = MAX(most, span.offset);
    }
    *result = (Bounds){grid_start(grid, grid_bucket(grid, times.low + least)) - most,
                       grid_start(grid, grid_bucket(grid, times.high + most)) - least, step};
    return true;
}

static bool unit_grid(Bytes name, Grid *grid, Error *err) {
    TimeUnit unit;
    TRY(unit_parse(name, true, &unit, err));
    *grid = grid_of_length(unit_length(unit));
    return true;
}

static bool date_trunc(Call *call, Vector *out, Error *err) {
    Grid grid;
    TRY(unit_grid(call->args[0].texts[0], &grid, err) && check_range(call, &call->args[1], err));
    for (ZoneRun run = {0}; run.end < call->row_count;) {
        TRY(next_zone_run(call, 2, &run, err));
        floor_times(&grid, run.zone, call->args[1].integers + run.first, run.end - run.first,
                    out->integers + run.first);
    }
    return true;
}

static bool resolve_date_trunc(Signature *signature, Error *err) {
    TimeUnit unit;
    return resolve_unit(signature, true, &unit, err) && resolve_zone(signature, 2, err);
}

BOUNDS(date_trunc_bounds) {
    const Value *unit = known_value(constants, 0);
    Grid grid;
    Error ignored;
    return unit && unit_grid(unit->text, &grid, &ignored) && grid_bounds(&grid, context->zone, args[1], result);
}

BOUNDS(date_trunc_in_zone_bounds) {
    CallContext in_zone = {0};
    return constant_zone(constants, 2, &in_zone.zone) && date_trunc_bounds(args, constants, &in_zone, result);
}

static bool period_grid(Bytes text, Grid *grid, Error *err) {
    TimePeriod length;
    bool valid = interval_parse(text, (Bytes){0}, &length) && length.months >= 0 && length.days >= 0 &&
                 length.micros >= 0 && (length.months != 0) != (length.days || length.micros) &&
                 length.months <= (int64_t)LONGEST_PERIOD_YEARS * 12 &&
                 length.days <= (int64_t)LONGEST_PERIOD_YEARS * 366 - length.micros / MICROS_PER_DAY;
    if (valid) {
        *grid = grid_of_length(length);
        return true;
    }
    error_set(err, ERR_INVALID, "cannot round times to the period \"%.*s\"", BYTES_SHOWN(text));
    error_hint(err,
               "use an interval or an ISO 8601 period of months or of fixed length, up to %d years: PT15M, P1D, P3M",
               LONGEST_PERIOD_YEARS);
    return false;
}

static bool move_origin(Grid *grid, const Zone *zone, int64_t origin, Error *err) {
    int64_t local = wrapping_add(origin, zone_offset(zone, origin));
    if (!grid->in_months) {
        grid->origin = floor_modulo(local, grid->width);
        return true;
    }
    grid->origin = months_from_days(floor_divide(local, MICROS_PER_DAY));
    grid->shift = 0;
    grid->shift = wrapping_add(local, wrapping_multiply(grid_start(grid, 0), -1));
    return grid->shift < 28 * MICROS_PER_DAY ||
           error_set(err, ERR_DATA, "periods of months cannot start after day 28, which some months end on");
}

/* The start of the bucket after the one that holds an instant. */
static int64_t next_start(const Grid *grid, const Zone *zone, int64_t instant) {
    ZoneSpan span = zone_span(zone, instant);
    int64_t local = grid_start(grid, grid_bucket(grid, instant + span.offset) + 1);
    if (local - span.offset < span.end) return local - span.offset;
    if (grid_follows_clock(grid)) return first_instant_from(zone, local);
    int64_t offset = zone_offset(zone, span.end);
    return grid_start(grid, grid_bucket(grid, span.end - 1 + offset) + 1) - offset;
}

static bool round_times(bool upwards, Call *call, Vector *out, Error *err) {
    const Vector *times = &call->args[0],
                 *origin = call->arg_count > 2 && !vector_is_null(&call->args[2], 0) ? &call->args[2] : NULL;
    Grid grid;
    TRY(period_grid(call->args[1].texts[0], &grid, err) && check_range(call, times, err));
    for (ZoneRun run = {0}; run.end < call->row_count;) {
        TRY(next_zone_run(call, 3, &run, err) && (!origin || move_origin(&grid, run.zone, origin->integers[0], err)));
        floor_times(&grid, run.zone, times->integers + run.first, run.end - run.first, out->integers + run.first);
        for (uint32_t row = run.first; upwards && row < run.end; row++)
            if (out->integers[row] != times->integers[row] && !vector_is_null(times, row))
                out->integers[row] = next_start(&grid, run.zone, times->integers[row]);
    }
    for (uint32_t row = 0; call->arg_count > 2 && times->nulls && row < call->row_count; row++)
        if (times->nulls[row]) TRY(give_null(call, out, row, err));
    return true;
}

static bool time_floor(Call *call, Vector *out, Error *err) { return round_times(false, call, out, err); }
static bool time_ceil(Call *call, Vector *out, Error *err) { return round_times(true, call, out, err); }

static bool resolve_time_floor(Signature *signature, Error *err) {
    const Value *period = known_value(signature->constants, 1);
    if (!period || period->type.id != TYPE_VARCHAR || (signature->arg_count > 2 && !signature->constants[2]))
        return error_set(err, ERR_INVALID, "the period and the origin of a time bucket must be constants");
    Grid grid;
    return period_grid(period->text, &grid, err) && resolve_zone(signature, 3, err);
}

BOUNDS(time_floor_bounds) {
    const Value *period = known_value(constants, 1);
    Grid grid;
    Error ignored;
    return period && period_grid(period->text, &grid, &ignored) && grid_bounds(&grid, context->zone, args[0], result);
}

/* The starts of the buckets that meet the time from `start` to before `finish`. time_floor's last arguments follow. */
BY_ROW(bucket_starts) {
    Grid grid;
    const Zone *zone = call->context->zone;
    Buffer *starts = call_buffer(call, err);
    TRY(starts && period_grid(TEXT_ARG(2), &grid, err) && check_range(call, &call->args[0], err) &&
        check_range(call, &call->args[1], err));
    if (call->arg_count > 4 && !vector_is_null(&call->args[4], row)) TRY(zone_find(TEXT_ARG(4), &zone, err));
    if (call->arg_count > 3 && !vector_is_null(&call->args[3], row)) TRY(move_origin(&grid, zone, INTEGER_ARG(3), err));
    Value start = {.type = TYPE(TIMESTAMP)};
    floor_times(&grid, zone, &INTEGER_ARG(0), 1, &start.integer);
    for (int count = 0; start.integer < INTEGER_ARG(1); count++) {
        if (count == MOST_FILLED_BUCKETS) {
            error_set(err, ERR_LIMIT, "the range to fill has more than %d buckets", MOST_FILLED_BUCKETS);
            return error_hint(err, "take a longer interval or a shorter range");
        }
        array_next(starts);
        json_put_value(starts, &start);
        start.integer = next_start(&grid, zone, start.integer);
    }
    return give_array(call, out, row, starts, err);
}

static bool resolve_bucket_starts(Signature *signature, Error *err) {
    signature->result = type_array_of(TYPE(TIMESTAMP));
    return true;
}

BY_ROW(check_filled_rows) {
    out->integers[row] = true;
    if ((Int128)INTEGER_ARG(0) * INTEGER_ARG(1) <= MOST_FILLED_ROWS) return true;
    error_set(err, ERR_LIMIT, "filling %lld series of %lld buckets would give more than %d rows",
              (long long)INTEGER_ARG(0), (long long)INTEGER_ARG(1), MOST_FILLED_ROWS);
    return error_hint(err, "take a longer interval, a shorter range or fewer keys");
}

static bool bin_grid(Bytes stride, int64_t origin, Grid *grid, Error *err) {
    TRY(period_grid(stride, grid, err));
    if (!grid->in_months) return move_origin(grid, NULL, origin, err);
    error_set(err, ERR_DATA, "date_bin cannot count in months or years, whose lengths vary");
    return error_hint(err, "use time_bucket or date_trunc");
}

static bool date_bin(Call *call, Vector *out, Error *err) {
    uint32_t run = call->args[0].constant && call->args[2].constant ? call->row_count : 1;
    TRY(check_range(call, &call->args[1], err));
    for (uint32_t row = 0; row < call->row_count; row += run) {
        Grid grid;
        TRY(bin_grid(TEXT_ARG(0), INTEGER_ARG(2), &grid, err));
        floor_times(&grid, NULL, &INTEGER_ARG(1), run, out->integers + row);
    }
    return true;
}

BOUNDS(date_bin_bounds) {
    const Value *stride = known_value(constants, 0), *origin = known_value(constants, 2);
    Grid grid;
    Error ignored;
    return stride && origin && bin_grid(stride->text, origin->integer, &grid, &ignored) &&
           grid_bounds(&grid, NULL, args[1], result);
}

static const Function functions[] = {
    {"date_trunc", FN_CHECKED, date_trunc, date_trunc_bounds, .args = {TYPE_VARCHAR, TYPE_TIMESTAMP}, TYPE_TIMESTAMP,
     .resolve = resolve_date_trunc, .aliases = {"datetrunc"}, .usage = "date_trunc(unit, time[, zone])",
     .doc = "The start of the unit that holds a time. When clocks go back, the repeated hour gives two hourly buckets "
            "and one day of 25 hours.",
     .example = {"date_trunc('day', TIMESTAMP '2025-10-26 12:00:00', 'Europe/Berlin')", "2025-10-25T22:00:00.000Z"}},
    {"date_trunc", FN_CHECKED, date_trunc, date_trunc_in_zone_bounds,
     .args = {TYPE_VARCHAR, TYPE_TIMESTAMP, TYPE_VARCHAR}, TYPE_TIMESTAMP, .resolve = resolve_date_trunc},
    {"time_floor", FN_CHECKED | FN_TAKES_INTERVAL, time_floor, time_floor_bounds,
     .args = {TYPE_TIMESTAMP, TYPE_VARCHAR}, TYPE_TIMESTAMP, .resolve = resolve_time_floor,
     .usage = "time_floor(time, period[, origin[, zone]])",
     .doc = "The start of the interval or ISO 8601 period that holds a time. A NULL origin or zone is the default one.",
     .example = {"time_floor(TIMESTAMP '2026-01-01 10:44:00', 'PT15M')", "2026-01-01T10:30:00.000Z"}},
    {"time_floor", FN_PURE, time_floor, .makes_nulls = true,
     .args = {TYPE_TIMESTAMP, TYPE_VARCHAR, TYPE_TIMESTAMP, TYPE_VARCHAR}, TYPE_TIMESTAMP, .optional = 1,
     .resolve = resolve_time_floor},
    {"time_ceil", FN_CHECKED | FN_TAKES_INTERVAL, time_ceil, .args = {TYPE_TIMESTAMP, TYPE_VARCHAR}, TYPE_TIMESTAMP,
     .resolve = resolve_time_floor, .usage = "time_ceil(time, period[, origin[, zone]]), CEIL(time TO unit)",
     .doc = "The first start of a period that is not before a time.",
     .example = {"time_ceil(TIMESTAMP '2026-01-01 10:44:00', 'PT15M')", "2026-01-01T10:45:00.000Z"}},
    {"time_ceil", FN_PURE, time_ceil, .makes_nulls = true,
     .args = {TYPE_TIMESTAMP, TYPE_VARCHAR, TYPE_TIMESTAMP, TYPE_VARCHAR}, TYPE_TIMESTAMP, .optional = 1,
     .resolve = resolve_time_floor},
    {"time_bucket", FN_TAKES_INTERVAL, .args = {TYPE_VARCHAR, TYPE_TIMESTAMP, ARG_ANY}, .optional = 1,
     .usage = "time_bucket(interval, time[, origin or zone])",
     .doc =
         "The start of the interval that holds a time, counted from Monday 3 January 2000, or for months from the 1st.",
     .example = {"time_bucket(INTERVAL '2 weeks', DATE '2026-01-01')", "2025-12-29T00:00:00.000Z"}},
    {"date_bin", FN_CHECKED | FN_TAKES_INTERVAL, date_bin, date_bin_bounds,
     .args = {TYPE_VARCHAR, TYPE_TIMESTAMP, TYPE_TIMESTAMP}, TYPE_TIMESTAMP, .aliases = {"datebin"},
     .usage = "date_bin(interval, time, origin)",
     .doc =
         "The start of the interval that holds a time, counted from an origin in time that passes: a day is 24 hours.",
     .example = {"date_bin('1 hour', TIMESTAMP '2026-01-01 10:10:00', TIMESTAMP '2000-01-01 00:30:00')",
                 "2026-01-01T09:30:00.000Z"}},
    {"bucket_starts", FN_PURE | FN_HIDDEN, bucket_starts,
     .args = {TYPE_TIMESTAMP, TYPE_TIMESTAMP, TYPE_VARCHAR, TYPE_TIMESTAMP, TYPE_VARCHAR}, .optional = 2,
     .resolve = resolve_bucket_starts},
    {"check_filled_rows", FN_CHECKED | FN_HIDDEN, check_filled_rows, .args = {TYPE_BIGINT, TYPE_BIGINT}, TYPE_BOOLEAN},
};
DEFINE_PACK(time_bucket_pack, "Time buckets", functions);
