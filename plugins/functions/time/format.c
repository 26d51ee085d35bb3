/* Times as text, by a pattern. */
#include "plugins/functions/numbers/format.h"
#include "base/text/ascii.h"
#include "base/text/number.h"
#include "plugins/functions/time/pattern.h"

#include <stdlib.h>

INLINE void put_number(Buffer *out, int64_t number, size_t width) {
    if ((width == 2 && (uint64_t)number < 100) || (width == 4 && (uint64_t)number < 10000)) {
        char *to = buffer_extend(out, width);
        if (to && width == 4) digit_pair_format((unsigned)number / 100, to);
        if (to) digit_pair_format((unsigned)number % 100, to + width - 2);
        return;
    }
    char digits[NUMBER_TEXT_SIZE];
    size_t size = integer_format(llabs(number), digits);
    if (number < 0) buffer_char(out, '-');
    for (size_t i = size; i < width; i++) buffer_char(out, '0');
    buffer_append(out, digits, size);
}

/* PostgreSQL writes a name in the letter case of its pattern, and pads a whole one to the longest. */
static void put_name(Buffer *out, const char *name, PatternDialect dialect, PatternPiece piece) {
    enum { LONGEST_NAME = 9 };
    size_t size = piece.field->width ? piece.field->width : strlen(name);
    for (size_t i = 0; i < size; i++) {
        char letter = name[i];
        if (dialect == DIALECT_POSTGRES) {
            char model = piece.written.data[i > 0];
            letter = (char)(ascii_lower(letter) + (ascii_lower(model) == model ? 0 : 'A' - 'a'));
        }
        buffer_char(out, letter);
    }
    bool pads =
        dialect == DIALECT_POSTGRES && !piece.unpadded && !piece.field->width && piece.field->kind != FIELD_HALF_DAY;
    for (; pads && size < LONGEST_NAME; size++) buffer_char(out, ' ');
}

/* A reading of the clock, with what most patterns need of it. Neighbouring rows tend to share the date. */
typedef struct {
    int64_t local, offset, days;
    uint32_t seconds; /* Of the day. */
    CivilDate date;
} Clock;

INLINE void clock_set(Clock *clock, int64_t instant, int64_t offset) {
    int64_t local = wrapping_add(instant, offset), days = floor_divide(local, MICROS_PER_DAY);
    *clock = (Clock){local, offset, days, (uint32_t)(floor_modulo(local, MICROS_PER_DAY) / MICROS_PER_SECOND),
                     days == clock->days ? clock->date : civil_from_days(days)};
}

INLINE int64_t clock_part(const Clock *clock, TimeUnit unit) {
    switch (unit) {
    case UNIT_YEAR: return clock->date.year;
    case UNIT_MONTH: return clock->date.month;
    case UNIT_DAY: return clock->date.day;
    case UNIT_HOUR: return clock->seconds / 3600;
    case UNIT_MINUTE: return clock->seconds / 60 % 60;
    case UNIT_SECOND: return clock->seconds % 60;
    default: return part_of_clock_time(unit, clock->local);
    }
}

static void put_field(Buffer *out, PatternDialect dialect, PatternPiece piece, int64_t local, int64_t offset) {
    const PatternField *field = piece.field;
    size_t width = piece.unpadded ? 1 : field->width;
    int64_t micros = floor_modulo(local, MICROS_PER_SECOND), minutes_east = offset / MICROS_PER_MINUTE;
    switch (field->kind) {
    case FIELD_SHORT_YEAR: put_number(out, floor_modulo(part_of_clock_time(UNIT_YEAR, local), 100), width); break;
    case FIELD_HOUR_12: put_number(out, (part_of_clock_time(UNIT_HOUR, local) + 11) % 12 + 1, width); break;
    case FIELD_MILLIS: put_number(out, micros / MICROS_PER_MILLI, field->width); break;
    case FIELD_MICROS: put_number(out, micros, field->width); break;
    case FIELD_MONTH_NAME: put_name(out, month_names[part_of_clock_time(UNIT_MONTH, local) - 1], dialect, piece); break;
    case FIELD_DAY_NAME: put_name(out, day_names[part_of_clock_time(UNIT_DOW, local)], dialect, piece); break;
    case FIELD_HALF_DAY: put_name(out, part_of_clock_time(UNIT_HOUR, local) < 12 ? "AM" : "PM", dialect, piece); break;
    case FIELD_OFFSET:
        buffer_char(out, offset < 0 ? '-' : '+');
        put_number(out, llabs(minutes_east) / 60, 2);
        buffer_text(out, field->text);
        put_number(out, llabs(minutes_east) % 60, 2);
        break;
    default: buffer_text(out, field->text);
    }
}

static bool format_times(PatternDialect dialect, Call *call, Vector *out, Error *err) {
    TimePattern pattern = {dialect, call->scratch};
    Buffer *text = call_buffer(call, err);
    TRY(text && time_pattern_add(&pattern, call->args[1].texts[0], err));
    Clock clock = {.days = INT64_MIN};
    for (ZoneRun run = {0}; run.end < call->row_count;) {
        TRY(next_zone_run(call, 2, &run, err));
        ZoneSpan span = {0};
        for (uint32_t row = run.first; row < run.end; row++) {
            if (!span_holds(&span, INTEGER_ARG(0))) span = zone_span(run.zone, INTEGER_ARG(0));
            clock_set(&clock, INTEGER_ARG(0), span.offset);
            for (uint32_t i = 0; i < pattern.count; i++) {
                const PatternPiece *piece = &pattern.pieces[i];
                if (!piece->field)
                    buffer_char(text, *piece->written.data);
                else if (piece->field->kind == FIELD_PART)
                    put_number(text, clock_part(&clock, piece->field->unit), piece->unpadded ? 1 : piece->field->width);
                else
                    put_field(text, dialect, *piece, clock.local, clock.offset);
            }
            TRY(give_buffer(call, out, row, text, err));
        }
    }
    return true;
}

static bool in_c(Call *call, Vector *out, Error *err) { return format_times(DIALECT_C, call, out, err); }
static bool in_postgres(Call *call, Vector *out, Error *err) { return format_times(DIALECT_POSTGRES, call, out, err); }
static bool in_java(Call *call, Vector *out, Error *err) { return format_times(DIALECT_JAVA, call, out, err); }

#define FORMATTER \
    .args = {TYPE_TIMESTAMP, TYPE_VARCHAR, TYPE_VARCHAR}, TYPE_VARCHAR, .optional = 1, .resolve = resolve_time_pattern

static const Function functions[] = {
    {"strftime", FN_CHECKED, in_c, FORMATTER, .usage = "strftime(time, pattern[, zone])",
     .doc = "Writes a time by a pattern of C's: %Y %y %m %d %H %I %M %S %p %B %b %A %a %j %G %V %u %w %z %F %T, with "
            "%g for milliseconds and %f for microseconds.",
     .example = {"strftime(DATE '2026-05-07', '%a %-d %b %Y')", "Thu 7 May 2026"}},
    {"to_char", FN_CHECKED, in_postgres, FORMATTER, .usage = "to_char(time, pattern[, zone]), to_char(number, pattern)",
     .doc = "Writes a time by a pattern of PostgreSQL's: YYYY YY Q MM Month Mon DD DDD Day Dy HH24 HH12 MI SS MS US AM "
            "IYYY IW ID TZH:TZM, FM for no padding, and text in double quotes. A number's pattern has FM, 9, 0, commas "
            "or G, and a point or D, as in FM999,990.00; one that does not fit is written as #.",
     .example = {"to_char(DATE '2026-05-07', 'YYYY-\"Q\"Q')", "2026-Q2"}},
    {"to_char", FN_CHECKED, format_numbers, .args = {TYPE_DECIMAL, TYPE_VARCHAR}, TYPE_VARCHAR},
    {"to_char", FN_CHECKED, format_numbers, .args = {TYPE_DOUBLE, TYPE_VARCHAR}, TYPE_VARCHAR},
    {"to_char", .args = {TYPE_MIXED, TYPE_VARCHAR}},
    {"time_format", FN_CHECKED, in_java, FORMATTER, .aliases = {"format_datetime"},
     .usage = "time_format(time[, pattern[, zone]])",
     .doc = "Writes a time by a pattern of Joda's, as Druid does: yyyy yy MM MMM MMMM dd DDD EEE EEEE HH hh mm ss SSS "
            "SSSSSS a xxxx ww Z ZZ XXX, and text in single quotes. Without one, ISO 8601 in UTC.",
     .example = {"time_format(DATE '2026-05-07', 'yyyy-MM-dd HH:mm', 'Asia/Tokyo')", "2026-05-07 09:00"}},
    {"time_format", .expansion = "CAST($1 AS VARCHAR)", .args = {TYPE_TIMESTAMP}},
    {"date_format", .args = {TYPE_TIMESTAMP, TYPE_VARCHAR}, .usage = "date_format(time, pattern)",
     .doc = "Writes a time by a constant pattern of MySQL's, as Trino does: %Y %y %m %c %M %b %d %e %j %W %a %x %v %H "
            "%k %h %l %i %s %f %p %T %r.",
     .example = {"date_format(TIMESTAMP '2026-05-07 14:30:00', '%e %M %H:%i')", "7 May 14:30"}},
    {"dayname", .expansion = "strftime($1, '%A')", .args = {TYPE_TIMESTAMP}, .usage = "dayname(time)",
     .doc = "The English name of the day of the week.", .example = {"dayname(DATE '2026-05-07')", "Thursday"}},
    {"monthname", .expansion = "strftime($1, '%B')", .args = {TYPE_TIMESTAMP}, .usage = "monthname(time)",
     .doc = "The English name of the month.", .example = {"monthname(DATE '2026-05-07')", "May"}},
};
DEFINE_PACK(time_format_pack, "Times as text", functions);
