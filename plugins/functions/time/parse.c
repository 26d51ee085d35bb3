/* Times from text, by a pattern. */
#include "plugins/functions/time/pattern.h"

static bool check_pattern(PatternDialect dialect, Signature *signature, Error *err) {
    TRY(resolve_time_pattern(signature, err));
    const Value *text = signature->arg_count > 1 ? known_value(signature->constants, 1) : NULL;
    if (!text) return true;
    AUTO(arena_release) Arena arena = arena_make(NULL);
    TimePattern pattern = {dialect, &arena, .lenient = true};
    TRY(time_pattern_add(&pattern, text->text, err));
    if (time_pattern_is_readable(&pattern)) return true;
    error_set(err, ERR_INVALID, "cannot read a time by the pattern \"%.*s\"", BYTES_SHOWN(text->text));
    return error_hint(err, "it must have a year, no weeks or quarters, and AM or PM only beside an hour from 1 to 12");
}

static bool read_times(PatternDialect dialect, bool misfit_is_null, Call *call, Vector *out, Error *err) {
    TimePattern pattern = {dialect, call->scratch, .lenient = true};
    bool is_iso = !has_argument(call, 1, 0);
    TRY(is_iso || time_pattern_add(&pattern, call->args[1].texts[0], err));
    for (ZoneRun run = {0}; run.end < call->row_count;) {
        TRY(next_zone_run(call, 2, &run, err));
        for (uint32_t row = run.first; row < run.end; row++) {
            int64_t *time = &out->integers[row];
            if (!vector_is_null(&call->args[0], row) &&
                (is_iso ? timestamp_parse(TEXT_ARG(0), run.zone, time, NULL)
                        : time_pattern_read(&pattern, TEXT_ARG(0), run.zone, time)))
                continue;
            if (!misfit_is_null)
                return error_set(err, ERR_DATA, "cannot read \"%.*s\" as a time by the pattern \"%.*s\"",
                                 BYTES_SHOWN(TEXT_ARG(0)), BYTES_SHOWN(TEXT_ARG(1)));
            TRY(give_null(call, out, row, err));
        }
    }
    return true;
}

#define DEFINE_READER(name, dialect, misfit_is_null)                                                                \
    static bool resolve_##name(Signature *signature, Error *err) { return check_pattern(dialect, signature, err); } \
    static bool name(Call *call, Vector *out, Error *err) {                                                         \
        return read_times(dialect, misfit_is_null, call, out, err);                                                 \
    }
DEFINE_READER(in_c, DIALECT_C, false)
DEFINE_READER(try_in_c, DIALECT_C, true)
DEFINE_READER(in_postgres, DIALECT_POSTGRES, false)
DEFINE_READER(in_java, DIALECT_JAVA, false)
DEFINE_READER(try_in_java, DIALECT_JAVA, true)

#define READER(name) name, .args = {TYPE_VARCHAR, TYPE_VARCHAR, TYPE_VARCHAR}, TYPE_TIMESTAMP, .resolve = resolve_##name

static const Function functions[] = {
    {"strptime", FN_CHECKED | FN_PARTIAL, READER(in_c), .optional = 1, .usage = "strptime(text, pattern[, zone])",
     .doc = "Reads a time by a pattern of strftime's that has a year. Text that does not fit is an error.",
     .example = {"strptime('7 May 2026', '%d %b %Y')", "2026-05-07T00:00:00.000Z"}},
    {"try_strptime", FN_CHECKED, READER(try_in_c), .makes_nulls = true, .optional = 1,
     .usage = "try_strptime(text, pattern[, zone])", .doc = "The same, but NULL for text that does not fit.",
     .example = {"try_strptime('2026-02-30', '%F') IS NULL", "true"}},
    {"date_parse", .args = {TYPE_VARCHAR, TYPE_VARCHAR}, .usage = "date_parse(text, pattern)",
     .doc = "As strptime, but by a pattern of date_format's.",
     .example = {"date_parse('7/5/2026 14:30', '%e/%c/%Y %H:%i')", "2026-05-07T14:30:00.000Z"}},
    {"to_date", .expansion = "CAST(to_timestamp($1, $2) AS DATE)", .args = {TYPE_VARCHAR, TYPE_VARCHAR},
     .usage = "to_date(text, pattern)", .doc = "The date of the time that to_timestamp reads.",
     .example = {"to_date('05 Dec 2026', 'DD Mon YYYY')", "2026-12-05"}},
    {"time_parse", FN_PURE, READER(try_in_java), .makes_nulls = true, .optional = 2,
     .usage = "time_parse(text[, pattern[, zone]])",
     .doc = "Reads ISO 8601, or a pattern of time_format's that has a year; NULL for text that does not fit. A NULL "
            "pattern "
            "or zone is the default one.",
     .example = {"time_parse('2026/05/07 09', 'yyyy/MM/dd HH', 'Asia/Tokyo')", "2026-05-07T00:00:00.000Z"}},
    {"time_parse_or_fail", FN_CHECKED | FN_PARTIAL | FN_HIDDEN, READER(in_java), .optional = 1},
    {"time_read", FN_CHECKED | FN_PARTIAL | FN_HIDDEN, READER(in_postgres), .optional = 1},
};
DEFINE_PACK(time_parse_pack, "Times from text", functions);
