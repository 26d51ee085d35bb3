#include "base/cast.h"

#include "base/text/base64.h"
#include "base/text/json.h"
#include "base/text/number.h"
#include "base/text/utf8.h"
#include "base/time/calendar.h"
#include "base/time/time_text.h"

enum { BIGINT_DIGITS = 19 };

/* A conversion that returns false has met a misfit, unless it set `failed`: so a lenient cast words no errors. */
typedef struct {
    const Zone *zone;
    Arena *arena;
    Buffer text; /* A stack: an array's elements are built above the array's own text. */
    Error *err;
    bool failed;
} Caster;

static void caster_release(Caster *caster) { buffer_release(&caster->text); }

INLINE bool is_numeric(Type type) { return type.id == TYPE_BOOLEAN || type_is_number(type); }

bool cast_exists(Type from, Type to) {
    if (from.id == TYPE_NULL || to.id == TYPE_NULL) return from.id == TYPE_NULL;
    if (type_holds_anything(from) || type_holds_anything(to) || to.id == TYPE_VARCHAR) return true;
    if (from.id == TYPE_ARRAY || to.id == TYPE_ARRAY)
        return from.id == to.id && cast_exists(type_element_of(from), type_element_of(to));
    return from.id == to.id || from.id == TYPE_VARCHAR || (is_numeric(from) && is_numeric(to)) ||
           (type_is_time(from) && type_is_time(to));
}

static int whole_digits(Type type) {
    return type.id == TYPE_DECIMAL ? type.precision - type.scale : type.id == TYPE_BIGINT ? BIGINT_DIGITS : 1;
}

bool cast_can_fail(Type from, Type to) {
    if (from.id == TYPE_NULL || type_equal(from, to) || type_holds_anything(to) || to.id == TYPE_VARCHAR) return false;
    if (from.id == TYPE_ARRAY && to.id == TYPE_ARRAY) return cast_can_fail(type_element_of(from), type_element_of(to));
    if (from.id == TYPE_VARCHAR && to.id == TYPE_BINARY) return false;
    if (!is_numeric(from) || !is_numeric(to)) return from.id != TYPE_TIMESTAMP || to.id != TYPE_DATE;
    if (to.id == TYPE_BOOLEAN || to.id == TYPE_DOUBLE) return false;
    if (from.id == TYPE_DOUBLE) return true;
    if (to.id == TYPE_BIGINT) return whole_digits(from) >= BIGINT_DIGITS;
    /* Rounding may carry into one more digit. */
    return whole_digits(from) + (to.scale < from.scale) > whole_digits(to);
}

void value_put_text(Buffer *out, const Value *value) {
    char text[NUMBER_TEXT_SIZE];
    if (value->type.id == TYPE_DOUBLE)
        buffer_append(out, text, real_format(value->real, text));
    else if (value->type.id == TYPE_DATE)
        buffer_append(out, text, date_format(value->integer, text));
    else if (value->type.id == TYPE_TIMESTAMP)
        buffer_append(out, text, timestamp_format(value->integer, text));
    else if (value->type.id == TYPE_VARCHAR)
        buffer_append(out, value->text.data, value->text.size);
    else if (value->type.id == TYPE_BINARY)
        base64_put(out, value->text);
    else if (type_holds_anything(value->type) && json_is_string(value->text))
        json_put_unquoted(out, value->text);
    else
        json_put_value(out, value);
}

INLINE bool real_to_integer(double real, int64_t *integer) {
    if (!(real >= -0x1p63 && real < 0x1p63)) return false;
    int64_t whole = (int64_t)real;
    double rest = real - (double)whole;
    *integer = whole + (rest >= 0.5) - (rest <= -0.5);
    return true;
}

INLINE bool wide_to_integer(Int128 wide, int64_t *integer) {
    *integer = (int64_t)wide;
    return *integer == wide;
}

static bool convert_number(const Value *from, Value *out) {
    if (from->type.id == TYPE_DOUBLE) {
        if (out->type.id == TYPE_BIGINT) return real_to_integer(from->real, &out->integer);
        if (out->type.id == TYPE_DECIMAL) return decimal_from_real(from->real, out->type, &out->wide);
        out->integer = from->real != 0;
        return true;
    }
    Int128 exact = from->type.id == TYPE_DECIMAL ? from->wide : from->integer;
    switch (out->type.id) {
    case TYPE_BIGINT: return wide_to_integer(decimal_drop_digits(exact, from->type.scale), &out->integer);
    case TYPE_DECIMAL: return decimal_rescale(exact, from->type.scale, out->type, &out->wide);
    case TYPE_DOUBLE: out->real = decimal_to_real(exact, from->type.scale); return true;
    default: out->integer = exact != 0; return true;
    }
}

INLINE int64_t local_days(int64_t instant, int64_t offset) {
    return floor_divide(wrapping_add(instant, offset), MICROS_PER_DAY);
}

static bool convert_time(const Value *from, const Zone *zone, Value *out) {
    if (out->type.id == TYPE_DATE) {
        out->integer = local_days(from->integer, zone_offset(zone, from->integer));
        return true;
    }
    TRY(days_in_range(from->integer));
    out->integer = zone_to_instant(zone, from->integer * MICROS_PER_DAY);
    return true;
}

static bool boolean_parse(Bytes text, int64_t *truth) {
    static const char *const words[] = {"false", "true", "f", "t", "no", "yes", "n", "y", "off", "on", "0", "1"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        *truth = (int64_t)(i % 2);
        if (ascii_is_word(text, words[i])) return true;
    }
    return false;
}

static bool convert_text(Bytes text, const Zone *zone, Value *out) {
    Bytes trimmed = ascii_trim(text);
    Int128 rounded;
    switch (out->type.id) {
    case TYPE_BOOLEAN: return boolean_parse(trimmed, &out->integer);
    case TYPE_BIGINT:
        return integer_parse(trimmed, &out->integer) ||
               (decimal_parse(trimmed, type_decimal(BIGINT_DIGITS, 0), &rounded) &&
                wide_to_integer(rounded, &out->integer));
    case TYPE_DOUBLE: return real_parse(trimmed, &out->real);
    case TYPE_DECIMAL: return decimal_parse(trimmed, out->type, &out->wide);
    case TYPE_DATE: return date_parse(trimmed, &out->integer) || written_date_parse(trimmed, &out->integer);
    case TYPE_TIMESTAMP: return timestamp_parse(trimmed, zone, &out->integer, NULL);
    case TYPE_BINARY: out->text = text; return true;
    default: return false;
    }
}

static bool check(Caster *caster, bool succeeded) {
    caster->failed |= !succeeded;
    return succeeded;
}

/* Moves what was written from `start` on into the arena, unless it equals `known`, which already lives long enough. */
static bool keep_text(Caster *caster, size_t start, Bytes known, Value *out) {
    TRY(check(caster, buffer_check(&caster->text, caster->err)));
    size_t size = caster->text.size - start;
    Bytes written = {size ? caster->text.data + start : "", size};
    caster->text.size = start;
    out->text = known;
    if (bytes_equal(written, known)) return true;
    out->text = (Bytes){arena_text(caster->arena, written, caster->err), size};
    return check(caster, out->text.data);
}

static bool convert(Caster *caster, const Value *from, Type to, Value *out);

static bool convert_array(Caster *caster, const Value *from, Value *out) {
    TRY(json_is_array(from->text));
    Type held = from->type.id == TYPE_ARRAY ? type_element_of(from->type) : TYPE(JSON);
    size_t start = caster->text.size;
    buffer_char(&caster->text, '[');
    Value element = {.type = TYPE(JSON)}, typed, converted;
    for (Bytes rest = from->text; json_next_element(&rest, &element.text);) {
        if (!convert(caster, &element, held, &typed) ||
            !convert(caster, &typed, type_element_of(out->type), &converted)) {
            caster->text.size = start;
            return false;
        }
        if (caster->text.size > start + 1) buffer_char(&caster->text, ',');
        json_put_canonical(&caster->text, &converted);
    }
    buffer_char(&caster->text, ']');
    return keep_text(caster, start, from->text, out);
}

static bool convert_json(Caster *caster, const Value *from, Value *out) {
    Bytes json = from->text;
    if (json_is_null(json)) return out->null = true;
    if (out->type.id == TYPE_ARRAY) return convert_array(caster, from, out);
    if (out->type.id == TYPE_VARCHAR && !json_is_string(json)) {
        out->text = json;
        return true;
    }
    /* From the digits themselves, so that nothing is rounded twice. */
    if (json_is_number(json) && type_is_number(out->type)) return convert_text(json, NULL, out);
    Value held;
    TRY(check(caster, json_scalar(json, caster->arena, &held, caster->err)));
    if (held.type.id == TYPE_VARCHAR && out->type.id == TYPE_BINARY) {
        char *bytes = arena_alloc(caster->arena, held.text.size, caster->err);
        out->text.data = bytes;
        return check(caster, bytes) && base64_decode(held.text, bytes, &out->text.size);
    }
    return held.type.id != TYPE_JSON && convert(caster, &held, out->type, out);
}

/* Whether every value of `from` is a value of `to`, byte for byte. */
static bool is_relabelling(Type from, Type to) {
    if (type_equal(from, to) || (type_is_json_text(from) && type_holds_anything(to))) return true;
    if (from.id == TYPE_ARRAY && to.id == TYPE_ARRAY)
        return from.element == TYPE_NULL || type_holds_anything(type_element_of(to));
    return from.id == TYPE_VARCHAR && to.id == TYPE_BINARY;
}

/* `out` is not `from`. */
static bool convert(Caster *caster, const Value *from, Type to, Value *out) {
    *out = (Value){.type = to, .null = from->null || from->type.id == TYPE_NULL};
    if (out->null) return true;
    if (is_relabelling(from->type, to)) {
        *out = *from;
        out->type = to;
        return true;
    }
    if (type_is_json_text(from->type)) return convert_json(caster, from, out);
    if (type_holds_anything(to) || to.id == TYPE_VARCHAR) {
        size_t start = caster->text.size;
        (to.id == TYPE_VARCHAR ? value_put_text : json_put_canonical)(&caster->text, from);
        return keep_text(caster, start, BYTES(""), out);
    }
    if (from->type.id == TYPE_VARCHAR) return convert_text(from->text, caster->zone, out);
    if (is_numeric(from->type) && is_numeric(to)) return convert_number(from, out);
    return type_is_time(from->type) && type_is_time(to) && convert_time(from, caster->zone, out);
}

const char *cast_spelling_advice(const Value *from, Type to) {
    Bytes text = from->type.id == TYPE_VARCHAR ? ascii_trim(from->text) : BYTES("");
    if (text.size < 3 || !ascii_is_digit(text.data[text.data[0] == '-'])) return NULL;
    if (type_is_number(to) && memchr(text.data, ',', text.size))
        return "a comma may mark decimals or thousands: for CSV, set \"format.decimal_mark\" in the spec";
    if (type_is_time(to) && text.size >= 6 && (memchr(text.data, '/', 3) || memchr(text.data, '-', 3)))
        return "day and month may be in either order: write the year first or, for CSV, set \"format.date_order\" in "
               "the spec";
    return NULL;
}

static bool report_misfit(Caster *caster, const Value *from, Type to) {
    if (caster->failed) return false;
    json_put_value(&caster->text, from);
    TRY(buffer_check(&caster->text, caster->err));
    Bytes shown = buffer_bytes(&caster->text);
    shown.size = utf8_valid_prefix((Bytes){shown.data, MIN(shown.size, (size_t)100)});
    bool too_large = type_is_number(from->type) && type_is_number(to);
    error_set(caster->err, ERR_DATA, "cannot cast %.*s%s to %s%s", BYTES_SHOWN(shown),
              shown.size < caster->text.size ? "..." : "", type_name(to).text, too_large ? ": out of range" : "");
    const char *advice = cast_spelling_advice(from, to);
    if (advice) return error_hint(caster->err, "%s", advice);
    if (type_is_time(to)) error_hint(caster->err, "write times as in 2026-01-31 or 2026-01-31T12:00:00Z");
    return false;
}

bool cast_value(const Value *from, Type to, const Zone *zone, Arena *arena, Value *out, Error *err) {
    AUTO(caster_release) Caster caster = {zone, arena, {.budget = arena ? arena->budget : NULL}, err};
    Value converted;
    if (!convert(&caster, from, to, &converted)) return report_misfit(&caster, from, to);
    *out = converted;
    return true;
}

/* The loops below convert NULL rows too. Each is false when it does not apply or a value may not fit, and the
 * conversion by rows then decides. */

static bool exact_to_reals(const Vector *from, uint32_t count, double *restrict out) {
    const int64_t *in = from->integers;
    if (!from->type.scale) {
        for (uint32_t i = 0; i < count; i++) out[i] = (double)in[i];
        return true;
    }
    double unit = (double)(int64_t)power_of_ten(from->type.scale);
    uint64_t beyond_exact = 0;
    for (uint32_t i = 0; i < count; i++) {
        beyond_exact |= ((uint64_t)in[i] + (UINT64_C(1) << 53)) >> 54;
        out[i] = (double)in[i] / unit;
    }
    return !beyond_exact;
}

static bool exact_to_decimals(const Vector *from, uint32_t count, Vector *out) {
    if (out->type.scale < from->type.scale) return false;
    const int64_t *in = from->integers;
    unsigned added = out->type.scale - from->type.scale, room = out->type.precision - added;
    if (room < BIGINT_DIGITS) {
        uint64_t most = (uint64_t)power_of_ten(room) - 1, misfit = 0;
        for (uint32_t i = 0; i < count; i++) misfit |= (uint64_t)in[i] + most > 2 * most;
        if (misfit) return false;
    }
    Int128 unit = power_of_ten(added);
    if (type_layout(out->type) == LAYOUT_WIDE)
        for (uint32_t i = 0; i < count; i++) out->wides[i] = in[i] * unit;
    else
        for (uint32_t i = 0; i < count; i++) out->integers[i] = in[i] * (int64_t)unit;
    return true;
}

static bool convert_times(const Vector *from, uint32_t count, const Zone *zone, int64_t *restrict out) {
    const int64_t *in = from->integers;
    if (from->type.id == TYPE_TIMESTAMP) {
        ZoneSpan span = {0};
        for (uint32_t i = 0; i < count; i++) {
            if (UNLIKELY(in[i] < span.start || in[i] >= span.end)) span = zone_span(zone, in[i]);
            out[i] = local_days(in[i], span.offset);
        }
        return true;
    }
    bool fits = true;
    for (uint32_t i = 0; i < count; i++) {
        fits &= days_in_range(in[i]);
        out[i] = wrapping_multiply(in[i], MICROS_PER_DAY);
    }
    for (uint32_t i = 0; zone && i < count; i++)
        out[i] = i && in[i] == in[i - 1] ? out[i - 1] : zone_to_instant(zone, out[i]);
    return fits;
}

/* To as many decimal places, or more. */
static bool scale_wides(const Vector *from, uint32_t count, Vector *out) {
    unsigned added = (unsigned)out->type.scale - from->type.scale;
    Int128 factor = power_of_ten(added), bound = power_of_ten(out->type.precision - added);
    for (uint32_t i = 0; i < count; i++) {
        TRY(from->wides[i] < bound && from->wides[i] > -bound);
        out->wides[i] = from->wides[i] * factor;
    }
    return true;
}

static bool convert_in_bulk(const Vector *from, uint32_t count, const Zone *zone, Vector *out) {
    if (type_is_time(from->type) && type_is_time(out->type)) return convert_times(from, count, zone, out->integers);
    if (from->type.id == TYPE_DOUBLE && out->type.id == TYPE_BIGINT) {
        for (uint32_t i = 0; i < count; i++) TRY(real_to_integer(from->reals[i], &out->integers[i]));
        return true;
    }
    if (type_layout(from->type) == LAYOUT_WIDE && out->type.id == TYPE_DOUBLE) {
        for (uint32_t i = 0, scale = from->type.scale; i < count; i++) {
            /* A sum of integers is wide, but seldom large. */
            Int128 wide = from->wides[i];
            out->reals[i] = !scale && wide == (int64_t)wide ? (double)(int64_t)wide : decimal_to_real(wide, scale);
        }
        return true;
    }
    if (type_layout(from->type) == LAYOUT_WIDE && type_layout(out->type) == LAYOUT_WIDE)
        return out->type.scale >= from->type.scale && scale_wides(from, count, out);
    if (!is_numeric(from->type) || type_layout(from->type) != LAYOUT_INTEGER) return false;
    if (out->type.id == TYPE_DOUBLE) return exact_to_reals(from, count, out->reals);
    return out->type.id == TYPE_DECIMAL && exact_to_decimals(from, count, out);
}

static bool shares_values(Type from, Type to) {
    bool same_digits = is_numeric(from) && type_is_number(to) && type_layout(from) == type_layout(to) &&
                       from.scale == to.scale && !cast_can_fail(from, to);
    return same_digits || is_relabelling(from, to);
}

bool cast_vector(const Vector *from, uint32_t count, Type to, bool lenient, const Zone *zone, Arena *arena, Vector *out,
                 Error *err) {
    const Vector in = *from; /* `out` may be `from`. */
    if (shares_values(in.type, to)) {
        *out = in;
        out->type = to;
        return true;
    }
    TRY(vector_make(out, to, count, arena, err));
    out->constant = in.constant;
    if (convert_in_bulk(&in, count, zone, out)) {
        out->nulls = in.nulls;
        return true;
    }
    AUTO(caster_release) Caster caster = {zone, arena, {.budget = arena->budget}, err};
    Value converted = {0};
    for (uint32_t row = 0; row < count; row++) {
        Value value = vector_get(&in, row);
        if ((!row || !in.constant) && !convert(&caster, &value, to, &converted)) {
            if (caster.failed || !lenient) return report_misfit(&caster, &value, to);
            converted = value_null(to);
        }
        if (converted.null)
            TRY(vector_set_null(out, row, count, arena, err));
        else
            vector_set(out, row, &converted);
    }
    return true;
}
