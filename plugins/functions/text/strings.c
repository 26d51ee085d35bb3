#include "plugins/functions/pack.h"
#include "plugins/functions/text/letter_case.h"
#include "plugins/functions/text/search_kernels.h"
#include "plugins/functions/text/slice.h"

#include <utf8proc.h>

static size_t find(Bytes text, Bytes needle) { return search_kernels()->find(text, needle); }

INLINE char *put(char *to, Bytes text) {
    copy_bytes(to, text.data, text.size);
    return to + text.size;
}

BOUNDS(size_bounds) {
    *result = (Bounds){0, UINT32_MAX, 1};
    return true;
}

/* Entries decoded from a dictionary lie end to end, so one pass can show that a whole run of them is ASCII. */
static bool length(Call *call, Vector *out, Error *err) {
    const Bytes *texts = call->args[0].texts;
    for (uint32_t first = 0, end; first < call->row_count; first = end) {
        Bytes run = texts[first];
        for (end = first + 1; end < call->row_count && run.size && texts[end].data == run.data + run.size; end++)
            run.size += texts[end].size;
        size_t characters = utf8_length(run);
        for (uint32_t i = first; i < end; i++)
            out->integers[i] = (int64_t)(end - first == 1         ? characters
                                         : characters == run.size ? texts[i].size
                                                                  : utf8_length(texts[i]));
    }
    return true;
}

BY_ROW(octet_length) { return give_integer(out, row, (int64_t)TEXT_ARG(0).size); }
BY_ROW(starts_with) { return give_integer(out, row, text_starts_with(TEXT_ARG(0), TEXT_ARG(1))); }
BY_ROW(ends_with) { return give_integer(out, row, text_ends_with(TEXT_ARG(0), TEXT_ARG(1))); }
BY_ROW(contains) { return give_integer(out, row, find(TEXT_ARG(0), TEXT_ARG(1)) != NOT_FOUND); }

BY_ROW(position) {
    size_t at = find(TEXT_ARG(0), TEXT_ARG(1));
    return give_integer(out, row, at == NOT_FOUND ? 0 : (int64_t)utf8_length(text_head(TEXT_ARG(0), at)) + 1);
}

BY_ROW(position_from) {
    uint64_t skipped = (uint64_t)MAX(INTEGER_ARG(2), 1) - 1;
    size_t start = utf8_prefix_size(TEXT_ARG(0), skipped), at = find(text_after(TEXT_ARG(0), start), TEXT_ARG(1));
    return give_integer(out, row, at == NOT_FOUND ? 0 : (int64_t)utf8_length(text_head(TEXT_ARG(0), start + at)) + 1);
}

static bool change_case(LetterCase wanted, Call *call, Vector *out, Error *err) {
    Buffer *text = call_buffer(call, err);
    TRY(text);
    for (uint32_t row = 0; row < call->row_count; row++) {
        put_in_case(text, TEXT_ARG(0), wanted);
        TRY(give_buffer(call, out, row, text, err));
    }
    return true;
}

static bool lower(Call *call, Vector *out, Error *err) { return change_case(CASE_LOWER, call, out, err); }
static bool upper(Call *call, Vector *out, Error *err) { return change_case(CASE_UPPER, call, out, err); }
static bool initcap(Call *call, Vector *out, Error *err) { return change_case(CASE_TITLE, call, out, err); }

INLINE bool is_among(Bytes character, Bytes set) {
    return set.size == 1 ? character.data[0] == set.data[0] : find(set, character) != NOT_FOUND;
}

INLINE Bytes trimmed(bool front, bool back, const Call *call, uint32_t row) {
    Bytes text = TEXT_ARG(0), set = call->arg_count > 1 ? TEXT_ARG(1) : BYTES(" ");
    while (front && text.size && is_among(first_character(text), set))
        text = text_after(text, first_character(text).size);
    while (back && text.size && is_among(last_character(text), set)) text.size -= last_character(text).size;
    return text;
}

BY_ROW(trim) { return give_text(out, row, trimmed(true, true, call, row)); }
BY_ROW(ltrim) { return give_text(out, row, trimmed(true, false, call, row)); }
BY_ROW(rtrim) { return give_text(out, row, trimmed(false, true, call, row)); }

INLINE Bytes first_characters(Bytes text, int64_t count) {
    return text_head(text, utf8_prefix_size(text, (uint64_t)MAX(count, 0)));
}
INLINE Bytes after_characters(Bytes text, int64_t count) {
    return text_after(text, first_characters(text, count).size);
}

BY_ROW(substring) {
    int64_t start = INTEGER_ARG(1);
    Bytes rest = after_characters(TEXT_ARG(0), MAX(start, 1) - 1);
    if (call->arg_count == 2) return give_text(out, row, rest);
    if (INTEGER_ARG(2) < 0) return error_set(err, ERR_DATA, "the length of a substring cannot be negative");
    /* Positions before the first use up the length. */
    return give_text(out, row, first_characters(rest, start < 1 ? MAX(INTEGER_ARG(2) + start, 1) - 1 : INTEGER_ARG(2)));
}

BY_ROW(left) {
    int64_t count = INTEGER_ARG(1);
    return give_text(out, row,
                     first_characters(TEXT_ARG(0), count < 0 ? (int64_t)utf8_length(TEXT_ARG(0)) + count : count));
}

BY_ROW(right) {
    int64_t count = MAX(INTEGER_ARG(1), -INT64_MAX);
    return give_text(out, row,
                     after_characters(TEXT_ARG(0), count < 0 ? -count : (int64_t)utf8_length(TEXT_ARG(0)) - count));
}

/* From the left, without overlap. An empty needle never occurs. */
static size_t count_occurrences(Bytes text, Bytes needle) {
    size_t count = 0;
    for (size_t at; needle.size && (at = find(text, needle)) != NOT_FOUND; count++)
        text = text_after(text, at + needle.size);
    return count;
}

BY_ROW(replace) {
    Bytes text = TEXT_ARG(0), from = TEXT_ARG(1), to = TEXT_ARG(2);
    size_t count = count_occurrences(text, from);
    if (!count) return give_text(out, row, text);
    char *at = give_room(call, out, row, text.size - count * from.size + count * to.size, err);
    TRY(at);
    while (count--) {
        size_t kept = find(text, from);
        at = put(put(at, text_head(text, kept)), to);
        text = text_after(text, kept + from.size);
    }
    put(at, text);
    return true;
}

BY_ROW(split_part) {
    Bytes text = TEXT_ARG(0), delimiter = TEXT_ARG(1);
    int64_t wanted = INTEGER_ARG(2);
    if (!wanted)
        return error_set(err, ERR_DATA, "split_part counts parts from 1, or from -1 at the end, so there is no part 0");
    if (wanted < 0) wanted += (int64_t)count_occurrences(text, delimiter) + 2;
    for (; wanted > 0; wanted--) {
        size_t at = delimiter.size ? find(text, delimiter) : NOT_FOUND;
        if (wanted == 1) return give_text(out, row, text_head(text, MIN(at, text.size)));
        if (at == NOT_FOUND) break;
        text = text_after(text, at + delimiter.size);
    }
    return give_text(out, row, BYTES(""));
}

/* Joins the arguments from `first` on that are not NULL. */
INLINE bool join(uint32_t first, Bytes separator, Call *call, uint32_t row, Vector *out, Error *err) {
    size_t size = 0, parts = 0;
    for (uint32_t i = first; i < call->arg_count; i++)
        if (!vector_is_null(&call->args[i], row)) size += TEXT_ARG(i).size + (parts++ ? separator.size : 0);
    char *at = give_room(call, out, row, size, err);
    TRY(at);
    for (uint32_t i = first; i < call->arg_count; i++) {
        if (vector_is_null(&call->args[i], row)) continue;
        at = put(at, TEXT_ARG(i));
        if (--parts) at = put(at, separator);
    }
    return true;
}

BY_ROW(concat) { return join(0, BYTES(""), call, row, out, err); }
BY_ROW(concat_ws) {
    return vector_is_null(&call->args[0], row) ? give_null(call, out, row, err)
                                               : join(1, TEXT_ARG(0), call, row, out, err);
}

/* Fills `size` bytes with copies of `text`, doubling what is there. */
static void fill(char *to, size_t size, Bytes text) {
    size_t done = MIN(size, text.size);
    copy_bytes(to, text.data, done);
    for (; done < size; done *= 2) memcpy(to + done, to, MIN(done, size - done));
}

/* Any count past the limit stays past it, and cannot overflow a size. */
INLINE size_t capped_count(int64_t count) { return (size_t)MIN(MAX(count, 0), TEXT_RESULT_LIMIT + 1); }

BY_ROW(repeat) {
    size_t size = TEXT_ARG(0).size * capped_count(INTEGER_ARG(1));
    char *at = give_room(call, out, row, size, err);
    if (at) fill(at, size, TEXT_ARG(0));
    return at;
}

static bool pad(bool in_front, Call *call, uint32_t row, Vector *out, Error *err) {
    Bytes text = first_characters(TEXT_ARG(0), INTEGER_ARG(1)), filler = call->arg_count > 2 ? TEXT_ARG(2) : BYTES(" ");
    size_t wanted = capped_count(INTEGER_ARG(1)), length = utf8_length(text), filler_length = utf8_length(filler);
    if (length >= wanted || !filler_length) return give_text(out, row, text);
    size_t missing = wanted - length,
           size = missing / filler_length * filler.size + utf8_prefix_size(filler, missing % filler_length);
    char *at = give_room(call, out, row, size + text.size, err);
    TRY(at);
    fill(in_front ? at : at + text.size, size, filler);
    put(in_front ? at + size : at, text);
    return true;
}

BY_ROW(lpad) { return pad(true, call, row, out, err); }
BY_ROW(rpad) { return pad(false, call, row, out, err); }

BY_ROW(reverse) {
    Bytes text = TEXT_ARG(0);
    char *at = give_room(call, out, row, text.size, err);
    TRY(at);
    for (; text.size; text.size -= last_character(text).size) at = put(at, last_character(text));
    return true;
}

BY_ROW(chr) {
    int64_t point = INTEGER_ARG(0);
    if (point < 0 || point > INT32_MAX || !utf8proc_codepoint_valid((int32_t)point))
        return error_set(err, ERR_DATA, "%lld is not a Unicode code point", (long long)point);
    char *at = give_room(call, out, row, 4, err);
    if (at) out->texts[row].size = (size_t)utf8proc_encode_char((int32_t)point, (uint8_t *)at);
    return at;
}

BY_ROW(ascii) {
    int32_t point = 0;
    if (TEXT_ARG(0).size)
        utf8proc_iterate((const uint8_t *)TEXT_ARG(0).data, (utf8proc_ssize_t)TEXT_ARG(0).size, &point);
    return give_integer(out, row, point);
}

#define TEXT TYPE_VARCHAR

static const Function functions[] = {
    {"||", FN_CHECKED, concat, .args = {ARG_AS_TEXT, ARG_AS_TEXT}, TEXT, .aliases = {"textcat"}, .usage = "a || b",
     .doc = "Joins two values as text.", .example = {"'v' || 1", "v1"}},
    {"concat", FN_PURE, concat, .args = {ARG_AS_TEXT}, TEXT, .variadic = true, .usage = "concat(a, ...)",
     .doc = "Joins values as text, leaving out NULLs. Druid's gives NULL for them, and Pinot's third argument is a "
            "separator.",
     .example = {"concat('a', NULL, 1)", "a1"}},
    {"concat_ws", FN_PURE, concat_ws, .makes_nulls = true, .args = {TEXT, ARG_AS_TEXT}, TEXT, .variadic = true,
     .usage = "concat_ws(separator, a, ...)", .doc = "Joins values as text with a separator, leaving out NULLs.",
     .example = {"concat_ws('-', 'a', NULL, 'b')", "a-b"}},
    {"length", FN_PLAIN | FN_COUNTS_CHARACTERS, length, size_bounds, .args = {TEXT}, TYPE_BIGINT,
     .aliases = {"char_length", "character_length", "strlen"}, .usage = "length(text)",
     .doc = "Counts the characters in a text, or the bytes in a BINARY.", .example = {"length('né')", "2"}},
    {"length", FN_PLAIN, octet_length, size_bounds, .args = {TYPE_BINARY}, TYPE_BIGINT},
    {"octet_length", FN_PLAIN, octet_length, size_bounds, .args = {TEXT}, TYPE_BIGINT, .usage = "octet_length(text)",
     .doc = "Counts the bytes in a text or a BINARY.", .example = {"octet_length('né')", "3"}},
    {"octet_length", FN_PLAIN, octet_length, size_bounds, .args = {TYPE_BINARY}, TYPE_BIGINT},
    {"bit_length", .expansion = "octet_length($1) * 8", .args = {ARG_ANY}, .usage = "bit_length(text)",
     .doc = "Counts the bits in a text or a BINARY.", .example = {"bit_length('né')", "24"}},
    {"lower", FN_PLAIN, lower, .args = {TEXT}, TEXT, .aliases = {"lcase"}, .usage = "lower(text)",
     .doc = "The text in lower case.", .example = {"lower('ÅR')", "år"}},
    {"upper", FN_PLAIN, upper, .args = {TEXT}, TEXT, .aliases = {"ucase"}, .usage = "upper(text)",
     .doc = "The text in upper case.", .example = {"upper('år')", "ÅR"}},
    {"initcap", FN_PLAIN, initcap, .args = {TEXT}, TEXT, .usage = "initcap(text)",
     .doc = "The text with only the first letter of each word in upper case.",
     .example = {"initcap('new YORK')", "New York"}},
    {"trim", FN_PLAIN, trim, .args = {TEXT, TEXT}, TEXT, .optional = 1, .aliases = {"btrim"},
     .usage = "trim(text[, characters])", .doc = "Takes spaces, or any of the characters, off both ends of a text.",
     .example = {"trim('--a-b-', '-')", "a-b"}},
    {"ltrim", FN_PLAIN, ltrim, .args = {TEXT, TEXT}, TEXT, .optional = 1, .usage = "ltrim(text[, characters])",
     .doc = "Trims the start of a text.", .example = {"ltrim('0070', '0')", "70"}},
    {"rtrim", FN_PLAIN, rtrim, .args = {TEXT, TEXT}, TEXT, .optional = 1, .usage = "rtrim(text[, characters])",
     .doc = "Trims the end of a text.", .example = {"rtrim('0070', '0')", "007"}},
    {"substring", FN_CHECKED, substring, .args = {TEXT, TYPE_BIGINT, TYPE_BIGINT}, TEXT, .optional = 1,
     .aliases = {"substr"}, .usage = "substring(text, start[, length])",
     .doc = "The characters of a text from a position, counted from 1. Pinot's substr counts from 0, and takes an end.",
     .example = {"substring('sediment', 3, 4)", "dime"}},
    {"left", FN_PLAIN, left, .args = {TEXT, TYPE_BIGINT}, TEXT, .usage = "left(text, n)",
     .doc = "The first n characters of a text; for a negative n, all but that many at the end.",
     .example = {"left('varve', 3)", "var"}},
    {"right", FN_PLAIN, right, .args = {TEXT, TYPE_BIGINT}, TEXT, .usage = "right(text, n)",
     .doc = "The last n characters of a text; for a negative n, all but that many at the start.",
     .example = {"right('varve', 2)", "ve"}},
    {"strpos", FN_PLAIN, position, .args = {TEXT, TEXT}, TYPE_BIGINT, .aliases = {"position", "instr"},
     .usage = "strpos(text, part[, start])",
     .doc = "Where a part first occurs in a text, counted from 1; 0 when it does not. Pinot's gives one less.",
     .example = {"strpos('varve', 'rv')", "3"}},
    {"strpos", FN_PLAIN, position_from, .args = {TEXT, TEXT, TYPE_BIGINT}, TYPE_BIGINT},
    {"contains", FN_PLAIN, contains, .args = {TEXT, TEXT}, TYPE_BOOLEAN, .aliases = {"contains_string"},
     .usage = "contains(text, part)", .doc = "Whether a part occurs in a text. Given an array, it is array_contains.",
     .example = {"contains('varve', 'arv')", "true"}},
    {"icontains_string", .expansion = "contains(lower($1), lower($2))", .args = {TEXT, TEXT},
     .usage = "icontains_string(text, part)", .doc = "The same, ignoring letter case.",
     .example = {"icontains_string('Varve', 'vA')", "true"}},
    {"starts_with", FN_PLAIN, starts_with, .args = {TEXT, TEXT}, TYPE_BOOLEAN, .aliases = {"startswith"},
     .usage = "starts_with(text, part)", .doc = "Whether a text starts with a part.",
     .example = {"starts_with('varve', 'va')", "true"}},
    {"ends_with", FN_PLAIN, ends_with, .args = {TEXT, TEXT}, TYPE_BOOLEAN, .aliases = {"endswith"},
     .usage = "ends_with(text, part)", .doc = "Whether a text ends with a part.",
     .example = {"ends_with('varve', 'va')", "false"}},
    {"replace", FN_CHECKED, replace, .args = {TEXT, TEXT, TEXT}, TEXT, .usage = "replace(text, part, replacement)",
     .doc = "Replaces every occurrence of a part in a text.", .example = {"replace('a-b-c', '-', '+')", "a+b+c"}},
    {"split_part", FN_CHECKED, split_part, .args = {TEXT, TEXT, TYPE_BIGINT}, TEXT,
     .usage = "split_part(text, delimiter, n)",
     .doc = "The nth part of a text, counted from 1, or from -1 at the end; empty when there are fewer. Pinot's counts "
            "from 0.",
     .example = {"split_part('a/b/c', '/', -1)", "c"}},
    {"lpad", FN_CHECKED, lpad, .args = {TEXT, TYPE_BIGINT, TEXT}, TEXT, .optional = 1,
     .usage = "lpad(text, length[, filler])",
     .doc = "Brings a text to a length, with spaces or the filler in front, or by cutting its end.",
     .example = {"lpad('7', 3, '0')", "007"}},
    {"rpad", FN_CHECKED, rpad, .args = {TEXT, TYPE_BIGINT, TEXT}, TEXT, .optional = 1,
     .usage = "rpad(text, length[, filler])", .doc = "Like lpad, with the filler at the end.",
     .example = {"rpad('a', 4, 'xy')", "axyx"}},
    {"repeat", FN_CHECKED, repeat, .args = {TEXT, TYPE_BIGINT}, TEXT, .usage = "repeat(text, n)",
     .doc = "A text, n times over.", .example = {"repeat('ab', 3)", "ababab"}},
    {"reverse", FN_CHECKED, reverse, .args = {TEXT}, TEXT, .usage = "reverse(text)",
     .doc = "The characters of a text, last first.", .example = {"reverse('né')", "én"}},
    {"chr", FN_CHECKED | FN_PARTIAL, chr, .args = {TYPE_BIGINT}, TEXT, .usage = "chr(n)",
     .doc = "The character with this code point.", .example = {"chr(233)", "é"}},
    {"ascii", FN_PLAIN, ascii, .args = {TEXT}, TYPE_BIGINT, .aliases = {"codepoint", "unicode"}, .usage = "ascii(text)",
     .doc = "The code point of a text's first character; 0 for an empty text.", .example = {"ascii('A')", "65"}},
};
DEFINE_PACK(string_pack, "Text", functions);
