/* Calls whose meaning depends on the types of their arguments, or on what their constants say. */
#include "base/cast.h"
#include "base/text/ascii.h"
#include "base/text/number.h"
#include "base/time/calendar.h"
#include "plugins/functions/text/slice.h"
#include "plugins/functions/time/interval.h"
#include "query/sql/bind/terms.h"

static bool is_text(const Expr *expr) { return is_text_constant(expr) && !expr->value.null; }
static const Expr *text_term(Terms *t, Bytes text) { return term_constant(t, value_varchar(text)); }

static const Expr *fail_usage(Terms *t, const char *function, const char *takes, const char *example) {
    error_set(t->err, ERR_INVALID, "function \"%s\" takes %s", function, takes);
    error_hint(t->err, "write %s", example);
    return NULL;
}

/* time_floor, from the origin that DuckDB and TimescaleDB use. */
static const Expr *time_bucket(Terms *t, const Expr **args, uint32_t count) {
    TimePeriod length;
    if (!is_text(args[0]) || !interval_parse(args[0]->value.text, (Bytes){0}, &length))
        return fail_usage(t, "time_bucket", "a constant interval and a time", "time_bucket(INTERVAL '15 minutes', t)");
    const Zone *zone = t->calls->zone;
    Error not_a_zone;
    bool in_zone = count > 2 && is_text(args[2]) && zone_find(args[2]->value.text, &zone, &not_a_zone);
    if (count > 2 && !in_zone) return term_expand(t, "time_floor($2, $1, $3)", args, count);
    /* Periods that divide a day start alike from any midnight, and without an origin the result has bounds. */
    bool divides_day = !length.months && (length.days ? length.days == 1 && !length.micros
                                                      : length.micros > 0 && MICROS_PER_DAY % length.micros == 0);
    if (divides_day && !in_zone) return term_expand(t, "time_floor($2, $1)", args, count);
    int64_t start = zone_to_instant(zone, days_from_civil(2000, 1, length.months ? 1 : 3) * MICROS_PER_DAY);
    const Expr *origin = term_constant(t, (Value){.type = TYPE(TIMESTAMP), .integer = start});
    return term_call(t, BYTES("time_floor"), (const Expr *[]){args[1], args[0], origin, in_zone ? args[2] : NULL},
                     3 + in_zone);
}

static Bytes take_field(Bytes *rest) {
    const char *colon = rest->size ? memchr(rest->data, ':', rest->size) : NULL;
    Bytes field = text_head(*rest, colon ? (size_t)(colon - rest->data) : rest->size);
    *rest = text_after(*rest, field.size + (colon != NULL));
    return field;
}

/* One of Pinot's formats of a time. An epoch has a size and a unit, a text a pattern and a zone. */
typedef struct {
    enum { FORMAT_EPOCH, FORMAT_TIMESTAMP, FORMAT_TEXT } kind;
    int64_t size;
    Bytes unit, pattern, zone;
} TimeFormat;

static bool format_parse(const Expr *expr, TimeFormat *format) {
    TRY(is_text(expr));
    Bytes rest = expr->value.text;
    TRY(integer_parse(take_field(&rest), &format->size) && format->size > 0);
    format->unit = take_field(&rest);
    Bytes kind = take_field(&rest);
    format->kind = ascii_is_word(kind, "epoch")       ? FORMAT_EPOCH
                   : ascii_is_word(kind, "timestamp") ? FORMAT_TIMESTAMP
                                                      : FORMAT_TEXT;
    format->zone = BYTES("UTC");
    if (format->kind != FORMAT_TEXT) return !rest.size;
    TRY(ascii_is_word(kind, "simple_date_format") && rest.size);
    const char *zone = memmem(rest.data, rest.size, "tz(", 3);
    format->pattern = ascii_trim(text_head(rest, zone ? (size_t)(zone - rest.data) : rest.size));
    if (!zone) return true;
    TRY(text_ends_with(rest, BYTES(")")));
    format->zone = ascii_trim((Bytes){zone + 3, (size_t)(rest.data + rest.size - zone) - 4});
    return true;
}

/* `sql` has the time as $1, then the format's size, unit, pattern and zone. */
static const Expr *with_format(Terms *t, const char *sql, const Expr *time, const TimeFormat *format) {
    return term_expand(t, sql,
                       TERM_LIST(time, term_constant(t, value_bigint(format->size)), text_term(t, format->unit),
                                 text_term(t, format->pattern), text_term(t, format->zone)));
}

static const Expr *date_time_convert(Terms *t, const Expr **args, uint32_t count) {
    static const char *const readers[] = {"from_epoch_ms(time_convert(CAST($1 AS BIGINT) * $2, $3, 'ms'))",
                                          "time_or_millis($1)", "time_parse_or_fail(CAST($1 AS VARCHAR), $4, $5)"};
    static const char *const writers[] = {"div(time_convert(epoch_ms($1), 'ms', $3), $2)", "$1",
                                          "time_format($1, $4, $5)"};
    TimeFormat from = {0}, to = {0};
    if (count < 4 || count > 5 || !format_parse(args[1], &from) || !format_parse(args[2], &to) || !is_text(args[3]))
        return fail_usage(
            t, "date_time_convert", "a time, two constant formats and a constant period",
            "date_time_convert(t, '1:MILLISECONDS:EPOCH', '1:DAYS:SIMPLE_DATE_FORMAT:yyyy-MM-dd', '1:DAYS')");
    const Expr *time =
        with_format(t, readers[type_is_time(args[0]->type) ? FORMAT_TIMESTAMP : from.kind], args[0], &from);
    bool is_utc = count == 4 && bytes_equal(to.zone, BYTES("UTC"));
    const Expr *bucket = term_expand(t,
                                     is_utc ? "date_bin(replace($2, ':', ' '), $1, to_timestamp(0))"
                                            : "time_floor($1, replace($2, ':', ' '), NULL, $3)",
                                     TERM_LIST(time, args[3], count > 4 ? args[4] : text_term(t, to.zone)));
    return with_format(t, writers[to.kind], bucket, &to);
}

static bool pinot_type_parse(Bytes name, Type *type, Error *err) {
    bool is_array = name.size > 6 && ascii_is_word(text_tail(name, 6), "_array");
    name.size -= is_array ? 6 : 0;
    TRY(type_parse(ascii_is_word(name, "big_decimal") ? BYTES("decimal") : name, type, err));
    if (is_array && type->id != TYPE_ARRAY) *type = type_array_of(*type);
    return true;
}

static const Expr *json_extract_scalar(Terms *t, const Expr **args, uint32_t count) {
    if (count == 2) return term_call(t, BYTES("json_value"), args, count);
    if (!is_text(args[2]))
        return fail_usage(t, "json_extract_scalar", "a constant type", "json_extract_scalar(j, '$.a', 'LONG')");
    Type type;
    TRY(pinot_type_parse(args[2]->value.text, &type, t->err));
    const Expr *value = term_try_cast(t, term_call(t, BYTES("json_query"), args, 2), type);
    return count == 3 || !value ? value : term_coalesce(t, TERM_LIST(value, term_cast(t, args[3], type)));
}

/* Only the pattern tells whether a MIXED column's numbers or its times are meant. */
static const Expr *mixed_to_char(Terms *t, const Expr **args, uint32_t count) {
    Bytes pattern = is_text(args[1]) ? args[1]->value.text : BYTES("");
    bool of_number = false;
    for (size_t i = 0; i < pattern.size; i++) of_number |= pattern.data[i] == '9' || pattern.data[i] == '0';
    for (size_t i = 0; i < pattern.size; i++)
        of_number &= !ascii_is_letter(pattern.data[i]) || strchr("fmgd", ascii_lower(pattern.data[i]));
    args[0] = of_number ? term_try_cast(t, term_mixed_number(t, args[0]), type_decimal(DECIMAL_MAX_DIGITS, 12))
                        : term_try_cast(t, args[0], TYPE(TIMESTAMP));
    return term_call(t, BYTES("to_char"), args, count);
}

/* A pattern of MySQL's, as one of strftime's. */
static const Expr *translate_mysql_pattern(Terms *t, const Expr *pattern) {
    static const char *const fields[128] = {
        ['Y'] = "%Y",  ['y'] = "%y", ['m'] = "%m", ['c'] = "%-m",         ['M'] = "%B", ['b'] = "%b", ['d'] = "%d",
        ['e'] = "%-d", ['j'] = "%j", ['W'] = "%A", ['a'] = "%a",          ['x'] = "%G", ['v'] = "%V", ['H'] = "%H",
        ['k'] = "%-H", ['h'] = "%I", ['I'] = "%I", ['l'] = "%-I",         ['i'] = "%M", ['s'] = "%S", ['S'] = "%S",
        ['f'] = "%f",  ['p'] = "%p", ['T'] = "%T", ['r'] = "%I:%M:%S %p", ['%'] = "%%"};
    if (is_null_constant(pattern)) return pattern;
    if (!is_text(pattern)) return error_set(t->err, ERR_INVALID, "a pattern of MySQL's must be constant text"), NULL;
    AUTO(buffer_release) Buffer out = {.budget = t->arena->budget};
    Bytes text = pattern->value.text;
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] != '%') {
            buffer_char(&out, text.data[i]);
            continue;
        }
        unsigned char letter = ++i < text.size ? (unsigned char)text.data[i] : 0;
        if (letter >= COUNT_OF(fields) || !fields[letter])
            return error_set(t->err, ERR_INVALID, "the pattern \"%.*s\" has an unknown field", BYTES_SHOWN(text)), NULL;
        buffer_text(&out, fields[letter]);
    }
    const char *kept = buffer_check(&out, t->err) ? arena_text(t->arena, buffer_bytes(&out), t->err) : NULL;
    return kept ? text_term(t, (Bytes){kept, out.size}) : NULL;
}

static const Expr *mysql_format(Terms *t, const Expr **args, uint32_t count) {
    return term_call(t, BYTES("strftime"), TERM_LIST(args[0], translate_mysql_pattern(t, args[1])));
}

static const Expr *mysql_parse(Terms *t, const Expr **args, uint32_t count) {
    return term_call(t, BYTES("strptime"), TERM_LIST(args[0], translate_mysql_pattern(t, args[1])));
}

static const Expr *lone_interval(Terms *t, const Expr **args, uint32_t count) {
    term_refuse_interval(t);
    return NULL;
}

bool term_refuse_interval(Terms *t) {
    error_set(t->err, ERR_UNSUPPORTED, "an interval as a value is not supported");
    return error_hint(t->err,
                      "add it to a time, subtract it from one, compare it with another, or EXTRACT a part of it");
}

const Expr *term_rewrite_call(Terms *t, const Function *function, const Expr **args, uint32_t count) {
    static const struct {
        const char *name;
        const Expr *(*build)(Terms *t, const Expr **args, uint32_t count);
    } rewrites[] = {
        {"time_bucket", time_bucket},
        {"date_format", mysql_format},
        {"date_parse", mysql_parse},
        {"date_time_convert", date_time_convert},
        {"json_extract_scalar", json_extract_scalar},
        {"json_match", term_json_match},
        {"text_match", term_text_match},
        {"to_char", mixed_to_char},
        {"age", lone_interval},
        {"make_interval", lone_interval},
    };
    for (size_t i = 0; i < COUNT_OF(rewrites); i++)
        if (!strcmp(function->name, rewrites[i].name)) return rewrites[i].build(t, args, count);
    return term_expand_call(t, function, args, count);
}

Bytes function_for_types(Bytes name, const Expr *const *args, uint32_t count) {
    const char *own = function_find(name, 0)->name;
    if (count != 2) return name;
    bool left = args[0]->type.id == TYPE_ARRAY, right = args[1]->type.id == TYPE_ARRAY;
    if (!strcmp(own, "||") && (left || right)) {
        if (left == right || args[left]->type.id == TYPE_NULL) return BYTES("array_cat");
        return left ? BYTES("array_append") : BYTES("array_prepend");
    }
    if (!strcmp(own, "contains") && left) return BYTES("array_contains");
    if (!strcmp(own, "array_contains") && left && right) return BYTES("array_contains_all");
    return ascii_is_word(name, "substring") && args[1]->type.id == TYPE_VARCHAR ? BYTES("regexp_substring") : name;
}
