#include "plugins/functions/time/unit.h"

/* An ISO week belongs to the year that has its Thursday. */
INLINE int64_t thursday_of(int64_t days) { return wrapping_add(days, 3 - (int64_t)((day_of_week(days) + 6) % 7)); }
INLINE int64_t days_into_year(int64_t days) {
    return (int64_t)((uint64_t)days - (uint64_t)days_from_civil(civil_from_days(days).year, 1, 1));
}
/* Centuries and millennia are counted from 1 and from -1. */
INLINE int64_t era_number(int64_t year, int64_t years) { return floor_divide(year - 1, years) + (year > 0); }

INLINE int64_t part_of_date(TimeUnit unit, int64_t days) {
    switch (unit) {
    case UNIT_DAY: return civil_from_days(days).day;
    case UNIT_WEEK: return days_into_year(thursday_of(days)) / 7 + 1;
    case UNIT_MONTH: return civil_from_days(days).month;
    case UNIT_QUARTER: return (civil_from_days(days).month + 2) / 3;
    case UNIT_YEAR: return civil_from_days(days).year;
    case UNIT_DECADE: return floor_divide(civil_from_days(days).year, 10);
    case UNIT_CENTURY: return era_number(civil_from_days(days).year, 100);
    case UNIT_MILLENNIUM: return era_number(civil_from_days(days).year, 1000);
    case UNIT_DOW: return day_of_week(days);
    case UNIT_ISODOW: return (day_of_week(days) + 6) % 7 + 1;
    case UNIT_DOY: return wrapping_add(days_into_year(days), 1);
    case UNIT_ISOYEAR: return civil_from_days(thursday_of(days)).year;
    default: return 0; /* A date has no clock and no zone. */
    }
}

/* `in` counts days when `per_day` is 1, and microseconds otherwise. Neighbouring rows tend to share a day. */
INLINE void parts_by_day(TimeUnit unit, int64_t per_day, const int64_t *in, uint32_t count, int64_t *out) {
    int64_t day = floor_divide(in[0], per_day), part = part_of_date(unit, day);
    for (uint32_t i = 0; i < count; i++) {
        int64_t next = floor_divide(in[i], per_day);
        if (next != day) part = part_of_date(unit, next);
        day = next;
        out[i] = part;
    }
}

/* Gives the common units a loop of their own. */
INLINE void parts_of_dates(TimeUnit unit, int64_t per_day, const int64_t *in, uint32_t count, int64_t *out) {
    switch (unit) {
    case UNIT_YEAR: parts_by_day(UNIT_YEAR, per_day, in, count, out); break;
    case UNIT_MONTH: parts_by_day(UNIT_MONTH, per_day, in, count, out); break;
    case UNIT_DAY: parts_by_day(UNIT_DAY, per_day, in, count, out); break;
    case UNIT_DOW: parts_by_day(UNIT_DOW, per_day, in, count, out); break;
    default: parts_by_day(unit, per_day, in, count, out);
    }
}

INLINE void parts_of_clock(int64_t size, int64_t within, const int64_t *in, uint32_t count, int64_t *out) {
    for (uint32_t i = 0; i < count; i++) out[i] = (int64_t)((uint64_t)floor_modulo(in[i], within) / (uint64_t)size);
}

static void parts_of_times(TimeUnit unit, const Zone *zone, const int64_t *in, uint32_t count, int64_t *out) {
    bool of_offset = unit >= UNIT_TIMEZONE;
    if (zone || of_offset) {
        ZoneSpan span = {0};
        for (uint32_t i = 0; i < count; i++) {
            if (UNLIKELY(!span_holds(&span, in[i]))) span = zone_span(zone, in[i]);
            out[i] = of_offset ? span.offset / MICROS_PER_SECOND : wrapping_add(in[i], span.offset);
        }
        in = out;
    }
    switch (unit) {
    case UNIT_MICROSECOND: parts_of_clock(1, MICROS_PER_MINUTE, in, count, out); break;
    case UNIT_MILLISECOND: parts_of_clock(MICROS_PER_MILLI, MICROS_PER_MINUTE, in, count, out); break;
    case UNIT_SECOND: parts_of_clock(MICROS_PER_SECOND, MICROS_PER_MINUTE, in, count, out); break;
    case UNIT_MINUTE: parts_of_clock(MICROS_PER_MINUTE, MICROS_PER_HOUR, in, count, out); break;
    case UNIT_HOUR: parts_of_clock(MICROS_PER_HOUR, MICROS_PER_DAY, in, count, out); break;
    case UNIT_TIMEZONE: break;
    case UNIT_TIMEZONE_HOUR:
    case UNIT_TIMEZONE_MINUTE:
        for (uint32_t i = 0; i < count; i++) out[i] = unit == UNIT_TIMEZONE_HOUR ? out[i] / 3600 : out[i] / 60 % 60;
        break;
    default: parts_of_dates(unit, MICROS_PER_DAY, in, count, out);
    }
}

int64_t part_of_clock_time(TimeUnit unit, int64_t local) {
    int64_t part;
    parts_of_times(unit, NULL, &local, 1, &part);
    return part;
}

/* The time is argument `index`, and the zone, if any, is `zone_index`. */
static bool extract(TimeUnit unit, uint32_t index, uint32_t zone_index, Call *call, Vector *out, Error *err) {
    const int64_t *in = call->args[index].integers;
    bool dates = call->args[index].type.id == TYPE_DATE;
    if (unit == UNIT_EPOCH) {
        for (uint32_t i = 0; i < call->row_count; i++)
            out->reals[i] = dates ? (double)in[i] * 86400 : (double)in[i] / 1e6;
    } else if (dates) {
        parts_of_dates(unit, 1, in, call->row_count, out->integers);
    } else {
        for (ZoneRun run = {0}; run.end < call->row_count;) {
            TRY(next_zone_run(call, zone_index, &run, err));
            parts_of_times(unit, run.zone, in + run.first, run.end - run.first, out->integers + run.first);
        }
    }
    return true;
}

static bool part_bounds(TimeUnit unit, Bounds days, Bounds *result) {
    static const Bounds cycles[UNIT_COUNT] = {
        [UNIT_MICROSECOND] = {0, 59999999, 1},
        [UNIT_MILLISECOND] = {0, 59999, 1},
        [UNIT_SECOND] = {0, 59, 1},
        [UNIT_MINUTE] = {0, 59, 1},
        [UNIT_HOUR] = {0, 23, 1},
        [UNIT_DAY] = {1, 31, 1},
        [UNIT_WEEK] = {1, 53, 1},
        [UNIT_MONTH] = {1, 12, 1},
        [UNIT_QUARTER] = {1, 4, 1},
        [UNIT_DOW] = {0, 6, 1},
        [UNIT_ISODOW] = {1, 7, 1},
        [UNIT_DOY] = {1, 366, 1},
    };
    *result = cycles[unit];
    if (result->step) return true;
    /* The other parts of a date never go down. */
    *result = (Bounds){part_of_date(unit, days.low), part_of_date(unit, days.high), 1};
    return unit < UNIT_EPOCH && days_in_range(days.low) && days_in_range(days.high);
}

static Bounds days_of(Bounds times, const Zone *zone) {
    int64_t margin = zone != NULL;
    return (Bounds){floor_divide(times.low, MICROS_PER_DAY) - margin, floor_divide(times.high, MICROS_PER_DAY) + margin,
                    1};
}

static bool date_part(Call *call, Vector *out, Error *err) {
    TimeUnit unit;
    return unit_parse(call->args[0].texts[0], false, &unit, err) && extract(unit, 1, 2, call, out, err);
}

static bool resolve_date_part(Signature *signature, Error *err) {
    TimeUnit unit = UNIT_YEAR;
    TRY(resolve_unit(signature, false, &unit, err) && resolve_zone(signature, 2, err));
    if (unit == UNIT_EPOCH) signature->result = TYPE(DOUBLE);
    return true;
}

static bool time_extract(Call *call, Vector *out, Error *err) {
    TimeUnit unit;
    TRY(unit_parse(call->args[1].texts[0], false, &unit, err));
    if (unit != UNIT_EPOCH) TRY(extract(unit == UNIT_DOW ? UNIT_ISODOW : unit, 0, 2, call, out, err));
    for (uint32_t row = 0; unit == UNIT_EPOCH && row < call->row_count; row++)
        out->integers[row] = floor_divide(INTEGER_ARG(0), MICROS_PER_SECOND);
    for (uint32_t row = 0; unit == UNIT_MILLISECOND && row < call->row_count; row++) out->integers[row] %= 1000;
    return true;
}

static bool resolve_time_extract(Signature *signature, Error *err) {
    TimeUnit unit;
    return resolve_unit(&(Signature){.constants = signature->constants + 1}, false, &unit, err) &&
           resolve_zone(signature, 2, err);
}

static bool named_part_bounds(const Value *const *constants, Bounds days, Bounds *result) {
    const Value *name = known_value(constants, 0);
    TimeUnit unit;
    Error ignored;
    return name && unit_parse(name->text, false, &unit, &ignored) && part_bounds(unit, days, result);
}

BOUNDS(named_part_of_date_bounds) { return named_part_bounds(constants, args[1], result); }
BOUNDS(named_part_of_time_bounds) { return named_part_bounds(constants, days_of(args[1], context->zone), result); }
BOUNDS(named_part_in_zone_bounds) {
    const Zone *zone;
    return constant_zone(constants, 2, &zone) && named_part_bounds(constants, days_of(args[1], zone), result);
}

#define DEFINE_PART(name, unit)                                                                                \
    static bool name##_of(Call *call, Vector *out, Error *err) { return extract(unit, 0, 1, call, out, err); } \
    BOUNDS(name##_of_date_bounds) { return part_bounds(unit, args[0], result); }                               \
    BOUNDS(name##_of_time_bounds) { return part_bounds(unit, days_of(args[0], context->zone), result); }
DEFINE_PART(year, UNIT_YEAR)
DEFINE_PART(quarter, UNIT_QUARTER)
DEFINE_PART(month, UNIT_MONTH)
DEFINE_PART(week, UNIT_WEEK)
DEFINE_PART(day, UNIT_DAY)
DEFINE_PART(dayofweek, UNIT_DOW)
DEFINE_PART(dayofyear, UNIT_DOY)
DEFINE_PART(isodow, UNIT_ISODOW)
DEFINE_PART(hour, UNIT_HOUR)
DEFINE_PART(minute, UNIT_MINUTE)
DEFINE_PART(second, UNIT_SECOND)

/* clang-format off */
#define PART(name, text, result, ...) \
    {#name, FN_PLAIN, name##_of, name##_of_time_bounds, .args = {TYPE_TIMESTAMP}, TYPE_BIGINT, \
     .aliases = {__VA_ARGS__}, .usage = #name "(time[, zone])", .doc = (text), \
     .example = {#name "(TIMESTAMP '2026-05-17 09:30:15')", result}}, \
    {#name, FN_PLAIN, name##_of, name##_of_date_bounds, .args = {TYPE_DATE}, TYPE_BIGINT}, \
    {#name, .expansion = "date_part('" #name "', $1, $2)", .args = {TYPE_TIMESTAMP, TYPE_VARCHAR}}
/* clang-format on */

static const Function functions[] = {
    {"date_part", FN_CHECKED, date_part, named_part_of_time_bounds, .args = {TYPE_VARCHAR, TYPE_TIMESTAMP}, TYPE_BIGINT,
     .resolve = resolve_date_part, .usage = "date_part(unit, time[, zone])",
     .doc = "A part of a time, as EXTRACT(unit FROM time) gives it: a whole number, except that epoch is seconds since "
            "1970 as a DOUBLE.",
     .example = {"date_part('hour', TIMESTAMP '2026-01-01 00:00:00', 'Asia/Tokyo')", "9"}},
    {"date_part", FN_CHECKED, date_part, named_part_of_date_bounds, .args = {TYPE_VARCHAR, TYPE_DATE}, TYPE_BIGINT,
     .resolve = resolve_date_part},
    {"date_part", FN_CHECKED, date_part, named_part_in_zone_bounds,
     .args = {TYPE_VARCHAR, TYPE_TIMESTAMP, TYPE_VARCHAR}, TYPE_BIGINT, .resolve = resolve_date_part},
    PART(year, "The year of a time.", "2026", NULL),
    PART(quarter, "The quarter of the year, from 1 to 4.", "2", NULL),
    PART(month, "The month, from 1 to 12.", "5", NULL),
    PART(week, "The ISO 8601 week, from 1 to 53.", "20", "weekofyear", "week_of_year"),
    PART(day, "The day of the month.", "17", "dayofmonth", "day_of_month"),
    PART(dayofweek, "The day of the week, from 0 for Sunday to 6. Pinot's is isodow.", "0", "dow"),
    PART(isodow, "The day of the week, from 1 for Monday to 7.", "7", "day_of_week"),
    PART(dayofyear, "The day of the year, from 1 to 366.", "137", "doy", "day_of_year"),
    PART(hour, "The hour, from 0 to 23.", "9", NULL),
    PART(minute, "The minute of the hour.", "30", NULL),
    PART(second, "The whole seconds of the minute.", "15", NULL),
    {"millisecond", .expansion = "time_extract($1, 'ms', $2)", .args = {TYPE_TIMESTAMP, TYPE_VARCHAR}, .optional = 1,
     .usage = "millisecond(time[, zone])", .doc = "The milliseconds of the second, from 0 to 999.",
     .example = {"millisecond(TIMESTAMP '2026-05-17 09:30:15.25')", "250"}},
    {"time_extract", FN_CHECKED, time_extract, .args = {TYPE_TIMESTAMP, TYPE_VARCHAR, TYPE_VARCHAR}, TYPE_BIGINT,
     .optional = 1, .resolve = resolve_time_extract, .usage = "time_extract(time, unit[, zone])",
     .doc = "date_part as Druid has it: Sunday's dow is 7, a millisecond is below 1000, and epoch is whole seconds.",
     .example = {"time_extract(DATE '2026-05-17', 'DOW')", "7"}},
};
DEFINE_PACK(time_part_pack, "Parts of a time", functions);
