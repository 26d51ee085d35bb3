/* text_match: a search in Lucene's syntax becomes AND, OR and NOT of one regular expression for each word or phrase. */
#include "base/text/ascii.h"
#include "plugins/functions/text/slice.h"
#include "query/sql/bind/terms.h"

enum { DEEPEST_SEARCH = 32 };

typedef struct {
    Terms *terms;
    const Expr *text;
    Bytes whole, rest;
    uint32_t depth;
} Search;

static const Expr *refuse(const Search *s, const char *why) {
    error_set(s->terms->err, ERR_INVALID, "cannot read the search \"%.*s\": %s", BYTES_SHOWN(s->whole), why);
    error_hint(s->terms->err, "write words with * or ?, \"phrases\" and /patterns/, with AND, OR, NOT and parentheses");
    return NULL;
}

static bool ends_word(char c) { return (unsigned char)c <= ' ' || strchr("()\"", c); }

static bool take(Search *s, Bytes token) {
    Bytes rest = s->rest = ascii_trim(s->rest);
    TRY(rest.size >= token.size && !memcmp(rest.data, token.data, token.size));
    TRY(token.size == 1 || rest.size == token.size || ends_word(rest.data[token.size]));
    s->rest = text_after(rest, token.size);
    return true;
}

/* Whatever lies between the words of a phrase matches any run of such characters. */
static void put_words(Buffer *pattern, Bytes words) {
    size_t start = pattern->size;
    bool apart = false;
    for (size_t i = 0; i < words.size; i++) {
        char c = words.data[i];
        bool is_wildcard = c == '*' || c == '?';
        if (!is_wildcard && !ascii_is_letter(c) && !ascii_is_digit(c) && c != '_' && !(c & 0x80)) {
            apart = pattern->size > start;
            continue;
        }
        if (apart) buffer_text(pattern, "\\W+");
        if (is_wildcard)
            buffer_text(pattern, c == '*' ? "\\w*" : "\\w");
        else
            buffer_char(pattern, c);
        apart = false;
    }
    if (pattern->size == start) buffer_text(pattern, "(?!)");
}

static const Expr *match_words(const Search *s, Bytes words, bool is_pattern) {
    Terms *t = s->terms;
    AUTO(buffer_release) Buffer pattern = {.budget = t->arena->budget};
    buffer_text(&pattern, "(?<!\\w)(?:");
    if (is_pattern)
        buffer_append(&pattern, words.data, words.size);
    else
        put_words(&pattern, words);
    buffer_text(&pattern, ")(?!\\w)");
    const char *kept = buffer_check(&pattern, t->err) ? arena_text(t->arena, buffer_bytes(&pattern), t->err) : NULL;
    TRY(kept);
    return term_call(t, BYTES("regexp_like"),
                     TERM_LIST(s->text, term_constant(t, value_varchar((Bytes){kept, pattern.size})),
                               term_constant(t, value_varchar(BYTES("i")))));
}

static const Expr *read_enclosed(Search *s, char mark) {
    const char *end = memchr(s->rest.data, mark, s->rest.size);
    if (!end) return refuse(s, "a phrase or a pattern is not closed");
    Bytes inside = {s->rest.data, (size_t)(end - s->rest.data)};
    s->rest = text_after(s->rest, inside.size + 1);
    return match_words(s, inside, mark == '/');
}

static const Expr *read_word(Search *s) {
    Bytes word = {s->rest.data, 0};
    for (; word.size < s->rest.size && !ends_word(word.data[word.size]); word.size++)
        if (strchr(word.size ? "~^:[{" : "~^:[{+-!&|", word.data[word.size]))
            return refuse(s, "fields, ranges, boosts, fuzzy words and signs are not supported");
    if (!word.size || bytes_equal(word, BYTES("AND")) || bytes_equal(word, BYTES("OR")))
        return refuse(s, "a word is missing");
    s->rest = text_after(s->rest, word.size);
    return match_words(s, word, false);
}

static const Expr *read_chain(Search *s, ExprKind kind);

static const Expr *read_operand(Search *s) {
    if (take(s, BYTES("\""))) return read_enclosed(s, '"');
    if (take(s, BYTES("/"))) return read_enclosed(s, '/');
    if (!take(s, BYTES("("))) return read_word(s);
    if (++s->depth > DEEPEST_SEARCH) return refuse(s, "it is nested too deeply");
    const Expr *inside = read_chain(s, EXPR_OR);
    s->depth--;
    return !inside || take(s, BYTES(")")) ? inside : refuse(s, "a parenthesis is not closed");
}

/* Operands side by side are joined by OR, and "a NOT b" is "a AND NOT b". */
static bool continues(Search *s, ExprKind kind) {
    Search ahead = *s;
    if (kind == EXPR_AND) return take(s, BYTES("AND")) || take(&ahead, BYTES("NOT"));
    return take(s, BYTES("OR")) || (s->rest.size && *s->rest.data != ')');
}

static const Expr *read_chain(Search *s, ExprKind kind) {
    Terms *t = s->terms;
    const Expr **parts = NULL;
    uint32_t count = 0;
    do {
        const Expr *part = kind == EXPR_OR         ? read_chain(s, EXPR_AND)
                           : take(s, BYTES("NOT")) ? term_not(t, read_operand(s))
                                                   : read_operand(s);
        TRY(part && ARENA_PUSH(t->arena, parts, count, part, t->err));
    } while (continues(s, kind));
    return term_logic(t, kind, parts, count);
}

const Expr *term_text_match(Terms *t, const Expr **args, uint32_t count) {
    if (!is_constant(args[1])) {
        error_set(t->err, ERR_INVALID, "the search of text_match must be constant text");
        return NULL;
    }
    if (args[1]->value.null) return term_constant(t, value_null(TYPE(BOOLEAN)));
    Search search = {t, args[0], args[1]->value.text, args[1]->value.text};
    const Expr *test = read_chain(&search, EXPR_OR);
    return test && search.rest.size ? refuse(&search, "a parenthesis is not opened") : test;
}
