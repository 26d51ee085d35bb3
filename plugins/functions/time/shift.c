#include "plugins/functions/time/grid.h"
#include "plugins/functions/time/interval.h"

#include <math.h>

static bool multiply_period(TimePeriod period, int64_t times, TimePeriod *result) {
    return !__builtin_mul_overflow(period.months, times, &result->months) &&
           !__builtin_mul_overflow(period.days, times, &result->days) &&
           !__builtin_mul_overflow(period.micros, times, &result->micros);
}

BY_ROW(add_interval) {
    TimePeriod period = {INTEGER_ARG(1), INTEGER_ARG(2), INTEGER_ARG(3)};
    return add_period(INTEGER_ARG(0), period, call->context->zone, &out->integers[row]) ||
           fail_out_of_range(out->type, "+ INTERVAL", err);
}

static bool length_argument(const Call *call, TimePeriod *length, Error *err) {
    TimeUnit unit;
    TRY(unit_parse(call->args[0].texts[0], true, &unit, err));
    *length = unit_length(unit);
    return true;
}

static bool resolve_length(Signature *signature, Error *err) {
    TimeUnit unit;
    return resolve_unit(signature, true, &unit, err);
}

static bool date_add(Call *call, Vector *out, Error *err) {
    TimePeriod length, period;
    TRY(length_argument(call, &length, err));
    for (uint32_t row = 0; row < call->row_count; row++)
        if (!multiply_period(length, INTEGER_ARG(1), &period) ||
            !add_period(INTEGER_ARG(2), period, call->context->zone, &out->integers[row]))
            return fail_out_of_range(out->type, "date_add", err);
    return true;
}

static bool time_shift(Call *call, Vector *out, Error *err) {
    TimePeriod length = {0}, period;
    for (ZoneRun run = {0}; run.end < call->row_count;) {
        TRY(next_zone_run(call, 3, &run, err));
        for (uint32_t row = run.first; row < run.end; row++) {
            if (is_new_text(call, 1, row)) TRY(interval_argument(TEXT_ARG(1), &length, err));
            if (!multiply_period(length, INTEGER_ARG(2), &period) ||
                !add_period(INTEGER_ARG(0), period, run.zone, &out->integers[row]))
                return fail_out_of_range(out->type, "time_shift", err);
        }
    }
    return true;
}

static bool count_boundaries(const Grid *grid, const Zone *zone, int64_t from, int64_t to, int64_t *count) {
    int64_t offset = zone_offset(zone, from), end = grid_follows_clock(grid) ? local_time(zone, to) : to + offset;
    return !__builtin_sub_overflow(grid_bucket(grid, end), grid_bucket(grid, from + offset), count);
}

/* How far into its month a wall-clock time is. */
static int64_t within_month(int64_t local) {
    return (civil_from_days(floor_divide(local, MICROS_PER_DAY)).day - 1) * MICROS_PER_DAY +
           floor_modulo(local, MICROS_PER_DAY);
}

static bool count_whole_units(const Grid *grid, const Zone *zone, int64_t from, int64_t to, int64_t *count) {
    if (grid_follows_clock(grid)) from = local_time(zone, from), to = local_time(zone, to);
    if (grid->in_months) {
        *count =
            months_from_days(floor_divide(to, MICROS_PER_DAY)) - months_from_days(floor_divide(from, MICROS_PER_DAY));
        int64_t ahead = within_month(to) - within_month(from);
        *count += (*count < 0 && ahead > 0) - (*count > 0 && ahead < 0);
    } else {
        TRY(!__builtin_sub_overflow(to, from, count));
    }
    *count /= grid->width;
    return true;
}

INLINE bool run_difference(bool whole_units, Call *call, Vector *out, Error *err) {
    TimePeriod length;
    TRY(length_argument(call, &length, err));
    Grid grid = grid_of_length(length);
    for (uint32_t row = 0; row < call->row_count; row++) {
        int64_t from = INTEGER_ARG(1), to = INTEGER_ARG(2);
        if (!instant_in_range(from) || !instant_in_range(to) ||
            !(whole_units ? count_whole_units : count_boundaries)(&grid, call->context->zone, from, to,
                                                                  &out->integers[row]))
            return error_set(err, ERR_DATA, "overflow: the distance between two times is out of range");
    }
    return true;
}

static bool date_diff(Call *call, Vector *out, Error *err) { return run_difference(false, call, out, err); }
static bool timestampdiff(Call *call, Vector *out, Error *err) { return run_difference(true, call, out, err); }

static bool move_clock(Call *call, Vector *out, Error *err) {
    for (ZoneRun run = {0}; run.end < call->row_count;) {
        TRY(next_zone_run(call, 0, &run, err));
        for (uint32_t row = run.first; row < run.end; row++) {
            if (!instant_in_range(INTEGER_ARG(1))) return fail_out_of_range(out->type, "AT TIME ZONE", err);
            out->integers[row] = zone_to_instant(call->context->zone, local_time(run.zone, INTEGER_ARG(1)));
        }
    }
    return true;
}

static bool resolve_clock(Signature *signature, Error *err) { return resolve_zone(signature, 0, err); }

BY_ROW(epoch) { return give_real(out, row, (double)INTEGER_ARG(0) / 1e6); }
BY_ROW(now) { return give_integer(out, row, call->context->now); }
BY_ROW(current_date) {
    return give_integer(out, row, floor_divide(local_time(call->context->zone, call->context->now), MICROS_PER_DAY));
}
BY_ROW(epoch_ms) { return give_integer(out, row, floor_divide(INTEGER_ARG(0), MICROS_PER_MILLI)); }

static bool fail_epoch(const char *name, Error *err) {
    fail_out_of_range(TYPE(TIMESTAMP), name, err);
    return error_hint(err, "to_timestamp takes seconds since 1970, and from_epoch_ms takes milliseconds");
}

INLINE bool scale_epoch(int64_t count, int64_t unit, int64_t *instant) {
    return !__builtin_mul_overflow(count, unit, instant) && instant_in_range(*instant);
}

BY_ROW(from_epoch_ms) {
    return scale_epoch(INTEGER_ARG(0), MICROS_PER_MILLI, &out->integers[row]) || fail_epoch("from_epoch_ms", err);
}
BY_ROW(from_whole_seconds) {
    return scale_epoch(INTEGER_ARG(0), MICROS_PER_SECOND, &out->integers[row]) || fail_epoch("to_timestamp", err);
}

BY_ROW(from_seconds) {
    double whole, fraction = modf(REAL_ARG(0), &whole);
    if (!(fabs(whole) < (double)CALENDAR_MAX_DAYS * 86400)) return fail_epoch("to_timestamp", err);
    return give_integer(out, row, (int64_t)whole * MICROS_PER_SECOND + (int64_t)round(fraction * 1e6));
}

BY_ROW(make_date) {
    int64_t year = INTEGER_ARG(0), month = INTEGER_ARG(1), day = INTEGER_ARG(2);
    out->integers[row] = days_from_civil(year, (uint32_t)month, (uint32_t)day);
    if (civil_is_valid(year, month, day) && days_in_range(year) && days_in_range(out->integers[row])) return true;
    return error_set(err, ERR_DATA, "there is no date with year %lld, month %lld and day %lld", (long long)year,
                     (long long)month, (long long)day);
}

static bool make_clock_time(const Call *call, uint32_t row, int64_t *local) {
    int64_t year = INTEGER_ARG(0), month = INTEGER_ARG(1), day = INTEGER_ARG(2), hour = INTEGER_ARG(3),
            minute = INTEGER_ARG(4);
    TRY(civil_is_valid(year, month, day) && days_in_range(year) && hour >= 0 && hour < 24 && minute >= 0 &&
        minute < 60);
    int64_t days = days_from_civil(year, (uint32_t)month, (uint32_t)day);
    TRY(days_in_range(days) && REAL_ARG(5) >= 0 && REAL_ARG(5) <= 60);
    *local =
        days * MICROS_PER_DAY + hour * MICROS_PER_HOUR + minute * MICROS_PER_MINUTE + (int64_t)rint(REAL_ARG(5) * 1e6);
    return true;
}

static bool make_timestamp(Call *call, Vector *out, Error *err) {
    for (ZoneRun run = {0}; run.end < call->row_count;) {
        TRY(next_zone_run(call, 6, &run, err));
        for (uint32_t row = run.first; row < run.end; row++) {
            int64_t local;
            if (!make_clock_time(call, row, &local))
                return error_set(err, ERR_DATA, "there is no time %lld-%02lld-%02lld %02lld:%02lld:%02g",
                                 (long long)INTEGER_ARG(0), (long long)INTEGER_ARG(1), (long long)INTEGER_ARG(2),
                                 (long long)INTEGER_ARG(3), (long long)INTEGER_ARG(4), REAL_ARG(5));
            out->integers[row] = zone_to_instant(run.zone, local);
        }
    }
    return true;
}

static const Function functions[] = {
    {"now", FN_PLAIN, now, .result = TYPE_TIMESTAMP, .aliases = {"current_timestamp"}, .usage = "now()",
     .doc = "The time at which the statement began.", .example = {"now() > TIMESTAMP '2020-01-01 00:00:00'", "true"}},
    {"current_date", FN_PLAIN, current_date, .result = TYPE_DATE, .aliases = {"today"}, .usage = "current_date",
     .doc = "The date on which the statement began.", .example = {"current_date = CAST(now() AS DATE)", "true"}},
    {"make_date", FN_CHECKED | FN_PARTIAL, make_date, .args = {TYPE_BIGINT, TYPE_BIGINT, TYPE_BIGINT}, TYPE_DATE,
     .usage = "make_date(year, month, day)", .doc = "The date with these parts.",
     .example = {"make_date(2024, 2, 29)", "2024-02-29"}},
    {"make_timestamp", FN_CHECKED | FN_PARTIAL, make_timestamp,
     .args = {TYPE_BIGINT, TYPE_BIGINT, TYPE_BIGINT, TYPE_BIGINT, TYPE_BIGINT, TYPE_DOUBLE, TYPE_VARCHAR},
     TYPE_TIMESTAMP, .optional = 1, .aliases = {"make_timestamptz"},
     .usage = "make_timestamp(year, month, day, hour, minute, second[, zone])",
     .doc = "The time at which the clock reads so.",
     .example = {"make_timestamp(2026, 1, 2, 9, 0, 1.5, 'Asia/Tokyo')", "2026-01-02T00:00:01.500Z"}},
    {"last_day", .expansion = "make_date(year($1) + div(month($1), 12), month($1) % 12 + 1, 1) - 1", .args = {ARG_ANY},
     .usage = "last_day(time)", .doc = "The last date of a time's month.",
     .example = {"last_day(DATE '2024-02-10')", "2024-02-29"}},
    {"to_timestamp", FN_CHECKED, from_seconds, .args = {TYPE_DOUBLE}, TYPE_TIMESTAMP, .aliases = {"from_unixtime"},
     .usage = "to_timestamp(seconds), to_timestamp(text, pattern[, zone])",
     .doc = "The time a number of seconds after the start of 1970 in UTC, or one read by a pattern of to_char's that "
            "has a year.",
     .example = {"to_timestamp(1.5)", "1970-01-01T00:00:01.500Z"}},
    {"to_timestamp", FN_CHECKED, from_whole_seconds, .args = {TYPE_BIGINT}, TYPE_TIMESTAMP},
    {"to_timestamp", .expansion = "time_read($1, $2, $3)", .args = {TYPE_VARCHAR, TYPE_VARCHAR, TYPE_VARCHAR},
     .optional = 1},
    {"from_epoch_ms", FN_CHECKED, from_epoch_ms, .args = {TYPE_BIGINT}, TYPE_TIMESTAMP,
     .aliases = {"millis_to_timestamp"}, .usage = "from_epoch_ms(milliseconds)",
     .doc = "The time a number of milliseconds after the start of 1970 in UTC.",
     .example = {"from_epoch_ms(1700000000000)", "2023-11-14T22:13:20.000Z"}},
    {"epoch", FN_PLAIN, epoch, .args = {TYPE_TIMESTAMP}, TYPE_DOUBLE, .aliases = {"to_unixtime"},
     .usage = "epoch(time)", .doc = "The seconds from the start of 1970 in UTC to a time.",
     .example = {"epoch(TIMESTAMP '1970-01-01 00:00:01.5')", "1.5"}},
    {"epoch_ms", FN_PLAIN, epoch_ms, .args = {TYPE_TIMESTAMP}, TYPE_BIGINT, .aliases = {"timestamp_to_millis"},
     .usage = "epoch_ms(time)", .doc = "The whole milliseconds from the start of 1970 in UTC to a time.",
     .example = {"epoch_ms(TIMESTAMP '1970-01-01 00:00:01')", "1000"}},
    {"date_add", FN_CHECKED, date_add, .args = {TYPE_VARCHAR, TYPE_BIGINT, TYPE_TIMESTAMP}, TYPE_TIMESTAMP,
     .resolve = resolve_length, .aliases = {"timestampadd", "dateadd"}, .usage = "date_add(unit, n, time)",
     .doc = "Moves a time by n units. Days and longer units keep the time on the clock.",
     .example = {"date_add('month', 1, DATE '2026-01-31')", "2026-02-28T00:00:00.000Z"}},
    {"time_shift", FN_CHECKED | FN_TAKES_INTERVAL, time_shift,
     .args = {TYPE_TIMESTAMP, TYPE_VARCHAR, TYPE_BIGINT, TYPE_VARCHAR}, TYPE_TIMESTAMP, .optional = 1,
     .usage = "time_shift(time, interval, n[, zone])", .doc = "Moves a time by n intervals, on a zone's calendar.",
     .example = {"time_shift(TIMESTAMP '2026-03-28 11:00:00', 'P1D', 1, 'Europe/Berlin')", "2026-03-29T10:00:00.000Z"}},
    {"date_diff", FN_CHECKED, date_diff, .args = {TYPE_VARCHAR, TYPE_TIMESTAMP, TYPE_TIMESTAMP}, TYPE_BIGINT,
     .resolve = resolve_length, .aliases = {"datediff"}, .usage = "date_diff(unit, start, end)",
     .doc = "Counts how many times a new unit begins between two times. Pinot's is timestampdiff.",
     .example = {"date_diff('year', DATE '2025-12-31', DATE '2026-01-01')", "1"}},
    {"timestampdiff", FN_CHECKED, timestampdiff, .args = {TYPE_VARCHAR, TYPE_TIMESTAMP, TYPE_TIMESTAMP}, TYPE_BIGINT,
     .resolve = resolve_length, .usage = "timestampdiff(unit, start, end)",
     .doc = "Counts the whole units that fit between two times.",
     .example = {"timestampdiff(YEAR, DATE '2025-12-31', DATE '2026-01-01')", "0"}},
    {"timezone", FN_CHECKED, move_clock, .args = {TYPE_VARCHAR, TYPE_TIMESTAMP}, TYPE_TIMESTAMP,
     .resolve = resolve_clock, .usage = "time AT TIME ZONE zone",
     .doc = "The time that reads here as this one reads in the zone, so that its date and hour are the zone's. It "
            "takes a time from a table or from now().",
     .example = {"hour(to_timestamp(0) AT TIME ZONE 'Asia/Tokyo')", "9"}},
    {"add_interval", FN_CHECKED | FN_HIDDEN, add_interval,
     .args = {TYPE_TIMESTAMP, TYPE_BIGINT, TYPE_BIGINT, TYPE_BIGINT}, TYPE_TIMESTAMP},
};
DEFINE_PACK(time_shift_pack, "Making and moving times", functions);
