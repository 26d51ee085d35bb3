/* The functions of regular expressions. */
#include "plugins/functions/arrays/array.h"
#include "plugins/functions/text/regexp.h"
#include "plugins/functions/text/slice.h"

INLINE int64_t integer_or(const Call *call, uint32_t index, uint32_t row, int64_t fallback) {
    return call->arg_count > index ? INTEGER_ARG(index) : fallback;
}

static Regexp *first_match(Call *call, uint32_t row, uint32_t flags_index, Error *err) {
    Regexp *regexp = regexp_for(call, row, flags_index, NULL, err);
    return regexp && regexp_match(regexp, TEXT_ARG(0), 0, err) ? regexp : NULL;
}

/* The nth match from the character that argument 2 gives. */
static Regexp *nth_match(Call *call, uint32_t row, int64_t n, uint32_t flags_index, Error *err) {
    int64_t start = integer_or(call, 2, row, 1);
    TRY((start > 0 && n > 0) || error_set(err, ERR_DATA, "positions and matches are counted from 1"));
    Regexp *regexp = regexp_for(call, row, flags_index, NULL, err);
    TRY(regexp && regexp_match(regexp, TEXT_ARG(0), utf8_prefix_size(TEXT_ARG(0), (uint64_t)start - 1), err));
    if (start > 1 && (uint64_t)start - 1 > utf8_length(TEXT_ARG(0))) regexp->group_count = 0;
    while (--n && regexp->group_count) TRY(regexp_match_next(regexp, TEXT_ARG(0), err));
    return regexp;
}

static bool check_group(const Regexp *regexp, int64_t group, Error *err) {
    return (group >= 0 && group < regexp->group_limit) ||
           error_set(err, ERR_DATA, "regular expression \"%.*s\" has no group %lld",
                     BYTES_SHOWN(buffer_bytes(&regexp->source)), (long long)group);
}

static bool give_group(Call *call, Vector *out, uint32_t row, const Regexp *regexp, int64_t group, Error *err) {
    TRY(regexp && check_group(regexp, group, err));
    return regexp_group(regexp, TEXT_ARG(0), group, &out->texts[row]) || give_null(call, out, row, err);
}

static void put_group(Regexp *regexp, Bytes text, int64_t group) {
    if (regexp_group(regexp, text, group, &text))
        array_put_text(&regexp->result, text);
    else
        array_put(&regexp->result, BYTES("null"));
}

BY_ROW(regexp_like) {
    const Regexp *regexp = first_match(call, row, 2, err);
    return regexp && give_integer(out, row, regexp->group_count > 0);
}

BY_ROW(regexp_extract) {
    return give_group(call, out, row, first_match(call, row, 3, err), integer_or(call, 2, row, 0), err);
}

BY_ROW(regexp_substring) {
    const Regexp *regexp = first_match(call, row, 2, err);
    return regexp && give_group(call, out, row, regexp, regexp->group_limit > 1, err);
}

BY_ROW(regexp_substr) {
    return give_group(call, out, row, nth_match(call, row, integer_or(call, 3, row, 1), 4, err),
                      integer_or(call, 5, row, 0), err);
}

BY_ROW(regexp_instr) {
    const Regexp *regexp = nth_match(call, row, integer_or(call, 3, row, 1), 4, err);
    TRY(regexp);
    return give_integer(out, row,
                        regexp->group_count ? (int64_t)utf8_length(text_head(TEXT_ARG(0), regexp->spans[0])) + 1 : 0);
}

BY_ROW(regexp_count) {
    Regexp *regexp = nth_match(call, row, 1, 3, err);
    TRY(regexp);
    for (out->integers[row] = 0; regexp->group_count; out->integers[row]++)
        TRY(regexp_match_next(regexp, TEXT_ARG(0), err));
    return true;
}

BY_ROW(groups_of_match) {
    Regexp *regexp = first_match(call, row, 2, err);
    TRY(regexp);
    if (!regexp->group_count) return give_null(call, out, row, err);
    for (int64_t group = regexp->group_limit > 1;
         group < regexp->group_limit && regexp->result.size <= TEXT_RESULT_LIMIT; group++)
        put_group(regexp, TEXT_ARG(0), group);
    return give_array(call, out, row, &regexp->result, err);
}

BY_ROW(regexp_extract_all) {
    Regexp *regexp = first_match(call, row, 3, err);
    int64_t group = integer_or(call, 2, row, 0);
    TRY(regexp && check_group(regexp, group, err));
    while (regexp->group_count && regexp->result.size <= TEXT_RESULT_LIMIT) {
        put_group(regexp, TEXT_ARG(0), group);
        TRY(regexp_match_next(regexp, TEXT_ARG(0), err));
    }
    return give_array(call, out, row, &regexp->result, err);
}

/* An empty match splits nothing at either end, or just after another match. */
BY_ROW(regexp_split) {
    Regexp *regexp = first_match(call, row, 2, err);
    TRY(regexp);
    Bytes text = TEXT_ARG(0);
    size_t done = 0;
    while (regexp->group_count) {
        if (regexp->spans[0] < text.size && regexp->spans[1] > done) {
            array_put_text(&regexp->result, text_after(text_head(text, MAX(regexp->spans[0], done)), done));
            done = regexp->spans[1];
        }
        TRY(regexp_match_next(regexp, text, err));
    }
    array_put_text(&regexp->result, text_after(text, done));
    return give_array(call, out, row, &regexp->result, err);
}

static void put_replacement(Regexp *regexp, Bytes text, Bytes replacement) {
    for (size_t at = 0; at < replacement.size && regexp->result.size <= TEXT_RESULT_LIMIT; at++) {
        const char *escaped =
            replacement.data[at] == '\\' && at + 1 < replacement.size ? &replacement.data[at + 1] : "";
        Bytes group;
        if (*escaped != '&' && !ascii_is_digit(*escaped)) {
            buffer_char(&regexp->result, replacement.data[at]);
            at += *escaped == '\\';
            continue;
        }
        if (regexp_group(regexp, text, *escaped == '&' ? 0 : *escaped - '0', &group))
            buffer_append(&regexp->result, group.data, group.size);
        at++;
    }
}

BY_ROW(regexp_replace) {
    bool global = false;
    Regexp *regexp = regexp_for(call, row, 3, &global, err);
    Bytes text = TEXT_ARG(0);
    TRY(regexp && regexp_match(regexp, text, 0, err));
    if (!regexp->group_count) return give_text(out, row, text);
    size_t copied = 0;
    while (regexp->group_count && regexp->result.size <= TEXT_RESULT_LIMIT) {
        Bytes before = text_after(text_head(text, MAX(regexp->spans[0], copied)), copied);
        buffer_append(&regexp->result, before.data, before.size);
        put_replacement(regexp, text, TEXT_ARG(2));
        copied = regexp->spans[1];
        if (!global) break;
        TRY(regexp_match_next(regexp, text, err));
    }
    buffer_append(&regexp->result, text_after(text, copied).data, text.size - copied);
    return give_buffer(call, out, row, &regexp->result, err);
}

/* What stands for a character of a SIMILAR TO pattern outside brackets, or NULL when it does itself. */
static const char *similar_meaning(char c) {
    switch (c) {
    case '%': return ".*";
    case '_': return ".";
    case '(': return "(?:";
    case '.': return "\\.";
    case '^': return "\\^";
    case '$': return "\\$";
    default: return NULL;
    }
}

BY_ROW(similar_pattern) {
    Bytes rest = TEXT_ARG(0), escape = call->arg_count > 1 ? TEXT_ARG(1) : BYTES("\\");
    Buffer *pattern = call_buffer(call, err);
    TRY(pattern && (utf8_length(escape) <= 1 || error_set(err, ERR_DATA, "an escape is one character, or none")));
    buffer_text(pattern, "^(?:");
    for (int brackets = 0; rest.size; rest = text_after(rest, 1)) {
        bool escaped = escape.size && rest.size > escape.size && text_starts_with(rest, escape);
        if (escaped) rest = text_after(rest, escape.size);
        char c = rest.data[0];
        const char *meaning = escaped || brackets ? NULL : similar_meaning(c);
        if (!escaped) brackets += (c == '[') - (c == ']' && brackets);
        if (escaped || c == '\\') buffer_char(pattern, '\\');
        if (meaning)
            buffer_text(pattern, meaning);
        else
            buffer_char(pattern, c);
    }
    buffer_text(pattern, ")$");
    return give_buffer(call, out, row, pattern, err);
}

#define TEXT TYPE_VARCHAR

static const Function functions[] = {
    {"regexp_like", FN_CHECKED, regexp_like, .args = {TEXT, TEXT, TEXT}, TYPE_BOOLEAN, .optional = 1,
     .usage = "regexp_like(text, pattern[, flags])", .doc = "Whether the pattern matches anywhere in the text.",
     .example = {"regexp_like('Varve', '^v.*e$', 'i')", "true"}},
    {"text_match", .args = {TEXT, TEXT}, .aliases = {"textmatch"}, .usage = "text_match(text, search)",
     .doc = "Whether the text has the words of a search, in any letter case: words with `*` or `?`, `\"phrases\"` and "
            "`/patterns/`, "
            "joined by `AND`, `NOT` and `OR`, which is the default. It uses no index, and unlike Pinot's knows no stop "
            "words.",
     .example = {"text_match('Disk read error', 'dis* AND \"read error\"')", "true"}},
    {"regexp_extract", FN_CHECKED, regexp_extract, .makes_nulls = true, .args = {TEXT, TEXT, TYPE_BIGINT, TEXT}, TEXT,
     .optional = 2, .usage = "regexp_extract(text, pattern[, group[, flags]])",
     .doc = "The first match, or one of its groups; NULL when there is none, where Pinot gives an empty text or a "
            "default.",
     .example = {"regexp_extract('id=42', '=(\\d+)', 1)", "42"}},
    {"regexp_extract_all", FN_CHECKED, regexp_extract_all, .args = {TEXT, TEXT, TYPE_BIGINT, TEXT}, .optional = 2,
     .resolve = resolve_to_texts, .usage = "regexp_extract_all(text, pattern[, group[, flags]])",
     .doc = "An array of every match, or of one group of each.",
     .example = {"regexp_extract_all('a1b22', '\\d+')", "[\"1\",\"22\"]"}},
    {"regexp_match", FN_CHECKED, groups_of_match, .makes_nulls = true, .args = {TEXT, TEXT, TEXT}, .optional = 1,
     .resolve = resolve_to_texts, .usage = "regexp_match(text, pattern[, flags])",
     .doc = "An array of the first match's groups, or of the match when the pattern has none; NULL with no match.",
     .example = {"regexp_match('id=42', '(\\w+)=(\\d+)')", "[\"id\",\"42\"]"}},
    {"regexp_substr", FN_CHECKED, regexp_substr, .makes_nulls = true,
     .args = {TEXT, TEXT, TYPE_BIGINT, TYPE_BIGINT, TEXT, TYPE_BIGINT}, TEXT, .optional = 4,
     .usage = "regexp_substr(text, pattern[, start[, n[, flags[, group]]]])",
     .doc = "The nth match from a position, or one of its groups; NULL when there is none.",
     .example = {"regexp_substr('a1b22', '\\d+', 1, 2)", "22"}},
    {"regexp_instr", FN_CHECKED, regexp_instr, .args = {TEXT, TEXT, TYPE_BIGINT, TYPE_BIGINT}, TYPE_BIGINT,
     .optional = 2, .usage = "regexp_instr(text, pattern[, start[, n]])",
     .doc = "Where the nth match from a position begins, or 0.", .example = {"regexp_instr('a1b22', '\\d+', 3)", "4"}},
    {"regexp_count", FN_CHECKED, regexp_count, .args = {TEXT, TEXT, TYPE_BIGINT, TEXT}, TYPE_BIGINT, .optional = 2,
     .usage = "regexp_count(text, pattern[, start[, flags]])", .doc = "Counts the matches from a position.",
     .example = {"regexp_count('a1b22', '\\d')", "3"}},
    {"regexp_replace", FN_CHECKED, regexp_replace, .args = {TEXT, TEXT, TEXT, TEXT}, TEXT, .optional = 1,
     .usage = "regexp_replace(text, pattern, replacement[, flags])",
     .doc = "Replaces the first match, or every match with flag `g`. In the replacement, `\\1` to `\\9` are groups and "
            "`\\&` is the match. Druid and Pinot replace every match, and write `$1`.",
     .example = {"regexp_replace('a1b2', '(\\d)', '<\\1>', 'g')", "a<1>b<2>"}},
    {"regexp_split_to_array", FN_CHECKED, regexp_split, .args = {TEXT, TEXT, TEXT}, .optional = 1,
     .resolve = resolve_to_texts, .aliases = {"regexp_split", "string_to_mv"},
     .usage = "regexp_split_to_array(text, pattern[, flags])", .doc = "The parts of a text between the matches.",
     .example = {"regexp_split_to_array('a, b', ',\\s*')", "[\"a\",\"b\"]"}},
    {"regexp_substring", FN_CHECKED, regexp_substring, .makes_nulls = true, .args = {TEXT, TEXT}, TEXT,
     .usage = "substring(text FROM pattern)",
     .doc = "The first group of the first match, or the match when the pattern has none.",
     .example = {"substring('id=42' FROM '=(\\d+)')", "42"}},
    {"similar_to", .expansion = "$1 ~ similar_pattern($2, $3)", .args = {TEXT, TEXT, TEXT}, .optional = 1,
     .usage = "text SIMILAR TO pattern [ESCAPE character]",
     .doc = "LIKE with the alternatives, groups, repetitions and brackets of a regular expression.",
     .example = {"'varve' SIMILAR TO '%(x|r)v_'", "true"}},
    {"similar_pattern", FN_CHECKED | FN_HIDDEN, similar_pattern, .args = {TEXT, TEXT}, TEXT, .optional = 1},
};
DEFINE_PACK(regexp_pack, "Regular expressions", functions);
