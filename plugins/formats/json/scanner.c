#include "plugins/formats/json/scanner.h"

#include "base/text/json.h"
#include "base/text/number.h"
#include "plugins/formats/reader.h"
#include "plugins/formats/text/digits.h"

#include <math.h>
#include <utf8proc.h>

enum { LEAST_CAPACITY = 4096 };

static void drop_indexer(JsonScanner *scanner) {
    simd_indexer_destroy(scanner->indexer);
    budget_give(scanner->canonical.budget, scanner->capacity * sizeof(uint32_t));
    scanner->indexer = NULL;
    scanner->capacity = 0;
}

static void release_scanner(void *object) {
    JsonScanner *scanner = object;
    drop_indexer(scanner);
    buffer_release(&scanner->unescaped);
    buffer_release(&scanner->canonical);
}

JsonScanner *json_scanner_create(Arena *arena, Error *err) {
    JsonScanner *scanner = ARENA_NEW(arena, JsonScanner, err);
    TRY(scanner);
    scanner->unescaped.budget = scanner->canonical.budget = arena->budget;
    TRY(arena_defer(arena, release_scanner, scanner, err));
    return scanner;
}

static bool make_room(JsonScanner *scanner, size_t size, Error *err) {
    if (scanner->indexer && size <= scanner->capacity) return true;
    drop_indexer(scanner);
    size_t capacity = MAX(size + size / 4, LEAST_CAPACITY);
    TRY(budget_take(scanner->canonical.budget, capacity * sizeof(uint32_t), err));
    scanner->capacity = capacity;
    scanner->indexer = simd_indexer_create(capacity);
    return scanner->indexer || error_set(err, ERR_MEMORY, "could not get memory to read JSON");
}

static bool malformed(JsonScanner *scanner, const char *at, const char *why, Error *err) {
    scanner->fault = at;
    return error_set(err, ERR_DATA, "malformed JSON: %s", why);
}

static const char *find_backslash(const char *from, const char *end) {
    const char *found = memchr(from, '\\', (size_t)(end - from));
    return found ? found : end;
}

bool json_start(JsonScanner *scanner, Bytes text, Error *err) {
    TRY(make_room(scanner, text.size, err));
    scanner->text = text.data;
    scanner->end = text.data + text.size;
    scanner->fault = NULL;
    scanner->place.backslash = find_backslash(text.data, scanner->end);
    const char *why = simd_index(scanner->indexer, text.data, text.size, &scanner->place.token);
    if (!why) return true;
    /* simdjson does not say where, but no string spans lines, so some line fails on its own. */
    for (Bytes rest = text; rest.size;) {
        const char *line_end = memchr(rest.data, '\n', rest.size);
        size_t size = line_end ? (size_t)(line_end - rest.data) + 1 : rest.size;
        const char *why_here = simd_index(scanner->indexer, rest.data, size, &scanner->place.token);
        if (why_here) return malformed(scanner, rest.data, why_here, err);
        rest = bytes_from(rest, size);
    }
    return malformed(scanner, text.data, why, err);
}

bool json_expected(JsonScanner *scanner, const char *what, Error *err) {
    scanner->fault = json_position(scanner);
    return error_set(err, ERR_DATA, "malformed JSON: expected %s%s", what,
                     json_at_end(scanner) ? ", but the record is cut short" : "");
}

bool json_check_depth(JsonScanner *scanner, unsigned depth, Error *err) {
    if (depth < RECORD_MAX_DEPTH) return true;
    scanner->fault = json_position(scanner);
    return error_set(err, ERR_LIMIT, "JSON is nested deeper than the limit of %d levels", RECORD_MAX_DEPTH);
}

/* The value of a \uXXXX, or -1. The string's closing quote stops it. */
static int32_t read_code_unit(const char *at) {
    if (at[0] != '\\' || at[1] != 'u') return -1;
    int32_t unit = 0;
    for (int i = 2; i < 6; i++) {
        int letter = (at[i] | 0x20) - 'a';
        if (!ascii_is_digit(at[i]) && (letter < 0 || letter > 5)) return -1;
        unit = unit * 16 + (ascii_is_digit(at[i]) ? at[i] - '0' : letter + 10);
    }
    return unit;
}

/* Reads the escape at `*at` and moves past it; -1 when it names no character. */
static int32_t read_escape(const char **at) {
    static const char names[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    const char *name = memchr(names, (*at)[1], sizeof names - 1);
    if (name) {
        *at += 2;
        return meanings[name - names];
    }
    int32_t high = read_code_unit(*at);
    if (high < 0) return -1;
    *at += 6;
    if (high < 0xd800 || high > 0xdfff) return high;
    int32_t low = read_code_unit(*at);
    if (high >= 0xdc00 || low < 0xdc00 || low > 0xdfff) return -1;
    *at += 6;
    return 0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00);
}

bool json_unescape(JsonScanner *scanner, Bytes *text, Error *err) {
    const char *at = text->data, *end = at + text->size;
    buffer_clear(&scanner->unescaped);
    char *start = buffer_reserve(&scanner->unescaped, text->size + TEXT_PADDING), *out = start;
    TRY(buffer_check(&scanner->unescaped, err));
    for (;;) {
        const char *backslash = find_backslash(at, scanner->end), *stop = MIN(backslash, end);
        out = mempcpy(out, at, (size_t)(stop - at));
        if (stop == end) {
            scanner->place.backslash = backslash;
            *text = bytes_between(start, out);
            return true;
        }
        at = backslash;
        int32_t character = read_escape(&at);
        if (character < 0)
            return malformed(scanner, backslash, "a string has an unknown escape or half of a surrogate pair", err);
        out += utf8proc_encode_char(character, (utf8proc_uint8_t *)out);
    }
}

static const char *skip_digits(const char *at) {
    while (ascii_is_digit(*at)) at++;
    return at;
}

/* Returns the end of a number, or NULL. */
INLINE const char *skip_number(const char *start, const char **whole_end) {
    const char *digits = start + (*start == '-'), *end = *whole_end = skip_digits(digits);
    TRY(end > digits && (*digits != '0' || end == digits + 1));
    if (*end == '.') {
        TRY(ascii_is_digit(end[1]));
        end = skip_digits(end + 1);
    }
    if (*end == 'e' || *end == 'E') {
        end += 1 + (end[1] == '+' || end[1] == '-');
        TRY(ascii_is_digit(*end));
        end = skip_digits(end);
    }
    return end;
}

INLINE bool ends_token(const JsonScanner *scanner, const char *end) {
    return end && (end == scanner->text + scanner->place.token[1] || is_blank(*end));
}

static const char *read_number(const char *start, Value *value) {
    const char *whole_end, *end = skip_number(start, &whole_end);
    TRY(end);
    Bytes text = bytes_between(start, end);
    *value = value_double(0);
    bool held = end == whole_end ? number_parse(text, value) && value->type.id != TYPE_DOUBLE
                                 : real_parse(text, &value->real) && isfinite(value->real);
    if (!held) *value = (Value){.type = TYPE(JSON), .text = text};
    return end;
}

INLINE const char *read_word(const char *start, Bytes word) {
    return memcmp(start, word.data, word.size) ? NULL : start + word.size;
}

bool json_read_scalar(JsonScanner *scanner, Value *value, Bytes *spelling, Error *err) {
    const char *start = json_position(scanner), *end = NULL;
    *spelling = BYTES("");
    switch (*start) {
    case '"': *value = value_varchar(BYTES("")); return json_string(scanner, &value->text, err);
    case 'n': *value = value_null(TYPE(NULL)), end = read_word(start, BYTES("null")); break;
    case 't': *value = value_boolean(true), end = read_word(start, BYTES("true")); break;
    case 'f': *value = value_boolean(false), end = read_word(start, BYTES("false")); break;
    /* Not JSON, but Python writes them. */
    case 'N': *value = value_double(NAN), end = read_word(start, BYTES("NaN")); break;
    case 'I': *value = value_double(INFINITY), end = read_word(start, BYTES("Infinity")); break;
    default:
        if ((end = read_number(start, value)))
            *spelling = bytes_between(start, end);
        else
            *value = value_double(-INFINITY), end = read_word(start, BYTES("-Infinity"));
    }
    if (!ends_token(scanner, end)) return json_expected(scanner, "a value", err);
    scanner->place.token++;
    return true;
}

/* Where a walk writes its text, if anywhere. */
typedef struct {
    Buffer *out;
    bool as_spelt;
    uint32_t kinds;
} Copy;

INLINE void copy_char(const Copy *copy, char c) {
    if (copy->out) buffer_char(copy->out, c);
}

static bool convert_scalar(JsonScanner *scanner, Copy *copy, Error *err) {
    Value value;
    Bytes spelling;
    TRY(json_read_scalar(scanner, &value, &spelling, err));
    if (!copy->out) return true;
    copy->kinds |= KIND(value.type.id == TYPE_DECIMAL ? TYPE_JSON : value.type.id);
    if (value.type.id == TYPE_BIGINT && !integer_fits_double(value.integer)) copy->kinds |= KIND_LARGE_INTEGER;
    if (copy->as_spelt && spelling.size)
        buffer_append(copy->out, spelling.data, spelling.size);
    else if (!spelling.size || value.type.id != TYPE_JSON || !json_put_number(copy->out, spelling))
        json_put_canonical(copy->out, &value);
    return true;
}

/* So few digits survive a double, and are the shortest that do, unless a zero is there that need not be. */
INLINE bool is_canonical_number(const char *start, const char *whole_end, const char *end) {
    enum { EXACT_DIGITS = 15 };
    const char *digits = start + (*start == '-');
    TRY(end - start <= EXACT_DIGITS);
    if (end == whole_end) return *digits != '0' || digits == start;
    return *whole_end == '.' && skip_digits(whole_end + 1) == end && end[-1] != '0' &&
           (*digits != '0' || whole_end[1] != '0');
}

/* Most strings and numbers need no conversion: they are only checked, or else copied as they are. */
INLINE bool walk_scalar(JsonScanner *scanner, Copy *copy, Error *err) {
    const char *start = json_position(scanner), *whole_end;
    if (*start == '"') {
        Bytes text;
        TRY(json_string(scanner, &text, err));
        copy->kinds |= KIND(TYPE_VARCHAR);
        if (copy->out) json_put_string(copy->out, text);
        return true;
    }
    const char *end = skip_number(start, &whole_end);
    if (!ends_token(scanner, end) || (copy->out && !is_canonical_number(start, whole_end, end)))
        return convert_scalar(scanner, copy, err);
    scanner->place.token++;
    copy->kinds |= KIND(end == whole_end ? TYPE_BIGINT : TYPE_DOUBLE);
    if (copy->out) buffer_append(copy->out, start, (size_t)(end - start));
    return true;
}

INLINE bool at_nested(const JsonScanner *scanner) { return json_peek(scanner) == '{' || json_peek(scanner) == '['; }

static bool walk(JsonScanner *scanner, unsigned depth, Copy *copy, Error *err) {
    char open = json_peek(scanner), close = open == '{' ? '}' : ']';
    if (!at_nested(scanner)) return walk_scalar(scanner, copy, err);
    TRY(json_check_depth(scanner, depth, err));
    scanner->place.token++;
    copy_char(copy, open);
    for (bool first = true; !json_take(scanner, close); first = false) {
        if (!first && !json_take(scanner, ','))
            return json_expected(scanner, open == '{' ? "',' or '}'" : "',' or ']'", err);
        if (!first) copy_char(copy, ',');
        if (open == '{') {
            Bytes key = {0};
            TRY(json_key(scanner, &key, err));
            if (copy->out) json_put_string(copy->out, key);
            copy_char(copy, ':');
        }
        if (at_nested(scanner)) copy->kinds |= KIND(TYPE_JSON);
        TRY(at_nested(scanner) ? walk(scanner, depth + 1, copy, err) : walk_scalar(scanner, copy, err));
    }
    copy_char(copy, close);
    return true;
}

bool json_skip(JsonScanner *scanner, unsigned depth, Error *err) { return walk(scanner, depth, &(Copy){0}, err); }

bool json_read_nested(JsonScanner *scanner, unsigned depth, bool as_spelt, Bytes *json, uint32_t *kinds, Error *err) {
    Copy copy = {.out = &scanner->canonical, .as_spelt = as_spelt};
    buffer_clear(copy.out);
    TRY(walk(scanner, depth, &copy, err) && buffer_check(copy.out, err));
    *json = buffer_bytes(copy.out);
    *kinds = copy.kinds;
    return true;
}

bool json_read_whole(JsonScanner *scanner, Bytes text, bool as_spelt, Arena *arena, Bytes *json, Error *err) {
    char *padded = arena_zalloc(arena, text.size + TEXT_PADDING, err);
    uint32_t kinds;
    TRY(padded);
    copy_bytes(padded, text.data, text.size);
    TRY(json_start(scanner, (Bytes){padded, text.size}, err) &&
        json_read_nested(scanner, 1, as_spelt, json, &kinds, err));
    TRY(json_at_end(scanner) || json_expected(scanner, "one value and nothing after it", err));
    return (json->data = arena_text(arena, *json, err));
}
