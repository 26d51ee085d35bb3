/* json_match: Pinot's filter on a document is itself SQL, whose names are JSON paths. */
#include "query/sql/bind/terms.h"
#include "query/sql/parse/parser.h"

typedef struct {
    Terms *terms;
    const Expr *document;
    Bytes filter;
    uint32_t wildcard_count; /* The tests so far whose path has a *. */
} Match;

static const Expr *refuse(const Match *m, const char *why) {
    error_set(m->terms->err, ERR_UNSUPPORTED, "cannot use the filter \"%.*s\": %s", BYTES_SHOWN(m->filter), why);
    error_hint(m->terms->err, "json_value reads one value of a document, and UNNEST each element of an array");
    return NULL;
}

/* Whether some element that a * leads to, or else the one value, compares so with a constant. */
static const Expr *compare_path(Match *m, const Expr *path, bool is_wild, Comparison comparison, const Node *constant) {
    Terms *t = m->terms;
    if (constant->kind != NODE_LITERAL) return refuse(m, "a path is compared only with constants");
    const Expr *value = term_constant(t, constant->value);
    bool of_number = type_is_number(constant->value.type);
    if (is_wild && comparison != COMPARE_EQUAL) return refuse(m, "a path with * takes only =, IN and IS NULL");
    const Expr *found = term_expand(t,
                                    is_wild     ? "CAST(json_query($1, $2) AS VARCHAR ARRAY)"
                                    : of_number ? "CAST(json_query($1, $2) AS MIXED)"
                                                : "json_value($1, $2)",
                                    TERM_LIST(m->document, path));
    if (is_wild || !of_number) value = term_cast(t, value, TYPE(VARCHAR));
    return (is_wild ? term_compare_any : term_compare)(t, found, comparison, value);
}

static const Expr *bind_test(Match *m, const Node *node) {
    Terms *t = m->terms;
    bool is_pattern = node->kind == NODE_CALL && ascii_is_word(node->call.name, "regexp_like") && node->arg_count == 2;
    bool is_test = is_pattern || (node->kind == NODE_COMPARE && !node->with_any) || node->kind == NODE_IN ||
                   node->kind == NODE_BETWEEN || node->kind == NODE_IS_NULL;
    if (!is_test || node->args[0]->kind != NODE_COLUMN || node->args[0]->name.count != 1)
        return refuse(m, "each test starts with a path in double quotes");
    Bytes written = node->args[0]->name.parts[0].text;
    bool is_wild = memmem(written.data, written.size, "[*]", 3) || memmem(written.data, written.size, ".*", 2);
    const Expr *path = term_constant(t, value_varchar(written));
    m->wildcard_count += is_wild;
    if (node->kind == NODE_IS_NULL)
        return term_expand(
            t,
            is_wild ? "coalesce(cardinality(array_remove(CAST(json_query($1, $2) AS VARCHAR ARRAY), NULL)), 0) = 0"
                    : "coalesce(json_typeof($1, $2), 'null') = 'null'",
            TERM_LIST(m->document, path));
    if (is_pattern && (is_wild || node->args[1]->kind != NODE_LITERAL))
        return refuse(m, "REGEXP_LIKE takes a path with no * and a constant");
    if (is_pattern)
        return term_expand(t, "regexp_like(json_value($1, $2), $3)",
                           TERM_LIST(m->document, path, term_constant(t, node->args[1]->value)));
    const Expr **tests = ARENA_ARRAY(t->arena, const Expr *, node->arg_count, t->err);
    TRY(tests);
    for (uint32_t i = 1; i < node->arg_count; i++) {
        Comparison comparison = node->kind == NODE_COMPARE ? node->comparison
                                : node->kind == NODE_IN    ? COMPARE_EQUAL
                                : i == 1                   ? COMPARE_GREATER_EQUAL
                                                           : COMPARE_LESS_EQUAL;
        TRY(tests[i - 1] = compare_path(m, path, is_wild, comparison, node->args[i]));
    }
    return term_logic(t, node->kind == NODE_IN ? EXPR_OR : EXPR_AND, tests, node->arg_count - 1);
}

/* Pinot asks that one element pass all the tests under an AND or a NOT, which tests of whole arrays cannot tell. */
static const Expr *bind_filter(Match *m, const Node *node) {
    Terms *t = m->terms;
    if (node->kind != NODE_AND && node->kind != NODE_OR && node->kind != NODE_NOT) return bind_test(m, node);
    const Expr **parts = ARENA_ARRAY(t->arena, const Expr *, node->arg_count, t->err);
    uint32_t wild_parts = 0;
    TRY(parts);
    for (uint32_t i = 0; i < node->arg_count; i++) {
        uint32_t before = m->wildcard_count;
        TRY(parts[i] = bind_filter(m, node->args[i]));
        wild_parts += m->wildcard_count > before;
    }
    if (node->kind == NODE_AND && wild_parts > 1) return refuse(m, "AND joins two paths with *");
    if (node->kind != NODE_NOT)
        return term_logic(t, node->kind == NODE_AND ? EXPR_AND : EXPR_OR, parts, node->arg_count);
    return wild_parts && node->args[0]->kind != NODE_IS_NULL ? refuse(m, "NOT stands before a path with *")
                                                             : term_not(t, parts[0]);
}

const Expr *term_json_match(Terms *t, const Expr **args, uint32_t count) {
    if (!is_constant(args[1]) || args[1]->value.null) {
        error_set(t->err, ERR_INVALID, "the filter of json_match must be constant text");
        return NULL;
    }
    Match match = {t, args[0], args[1]->value.text};
    Parser parser = {.text = match.filter.size ? match.filter : BYTES(""), .arena = t->arena, .err = t->err};
    parser.token.text.data = parser.text.data;
    TRY(terms_spend(t, match.filter.size / 4));
    parser_advance(&parser);
    const Node *filter = parse_expression(&parser);
    if (filter && (parser.token.kind == TOKEN_END || parser_unexpected(&parser, "the end of the filter")))
        return term_coalesce(t, TERM_LIST(bind_filter(&match, filter), term_constant(t, value_boolean(false))));
    t->err->line = t->err->column = 0; /* They were of the filter's own text. */
    error_context(t->err, "in the filter of json_match");
    return NULL;
}
