/* Expressions by precedence climbing, with PostgreSQL's precedences. */
#include "query/sql/parse/parser.h"

typedef enum {
    LEVEL_NONE,
    LEVEL_OR,
    LEVEL_AND,
    LEVEL_NOT,
    LEVEL_IS,
    LEVEL_COMPARE,
    LEVEL_PREDICATE, /* BETWEEN, IN, LIKE */
    LEVEL_OTHER,     /* || ~ -> & and the like */
    LEVEL_ADD,
    LEVEL_MULTIPLY,
    LEVEL_POWER,
    LEVEL_SIGN,
    LEVEL_POSTFIX,
} Level;

static const Node *parse_above(Parser *p, Level level);

static Level operator_level(const Parser *p) {
    switch (p->token.keyword) {
    case KW_OR: return LEVEL_OR;
    case KW_AND: return LEVEL_AND;
    case KW_IS: return LEVEL_IS;
    case KW_NOT:
    case KW_BETWEEN:
    case KW_IN:
    case KW_LIKE:
    case KW_ILIKE:
    case KW_SIMILAR: return LEVEL_PREDICATE;
    case KW_COLLATE: return LEVEL_POSTFIX;
    case KW_AT: return ascii_is_word(parser_after(p, &p->token).text, "time") ? LEVEL_POSTFIX : LEVEL_NONE;
    default: break;
    }
    switch (p->token.kind) {
    case '=':
    case '<':
    case '>':
    case TOKEN_LESS_EQUAL:
    case TOKEN_GREATER_EQUAL:
    case TOKEN_NOT_EQUAL: return LEVEL_COMPARE;
    case '&':
    case '|':
    case '#':
    case TOKEN_ARROW:
    case TOKEN_OPERATOR:
    case TOKEN_MATCH:
    case TOKEN_CONCATENATE: return LEVEL_OTHER;
    case '+':
    case '-': return LEVEL_ADD;
    case '*':
    case '/':
    case '%': return LEVEL_MULTIPLY;
    case '^': return LEVEL_POWER;
    case '[':
    case TOKEN_DOUBLE_COLON: return LEVEL_POSTFIX;
    default: return LEVEL_NONE;
    }
}

/* Gives a new node its first argument. Either may be NULL, after a failure. */
static Node *over(Parser *p, Node *node, const Node *arg) { return node && node_add(p, node, arg) ? node : NULL; }

static const Node *negate_if(Parser *p, bool negated, const Node *node) {
    return node && negated ? over(p, node_make(p, NODE_NOT, node->offset), node) : node;
}

static const Node *parse_chain(Parser *p, const Node *left, Level level) {
    Keyword keyword = p->token.keyword;
    Node *node = over(p, node_make(p, keyword == KW_AND ? NODE_AND : NODE_OR, parser_offset(p)), left);
    TRY(node);
    while (parser_accept_word(p, keyword)) TRY(node_add(p, node, parse_above(p, level)));
    return node;
}

static const Node *parse_is(Parser *p, const Node *left) {
    uint32_t offset = parser_offset(p);
    parser_advance(p);
    bool negated = parser_accept_word(p, KW_NOT), truth = p->token.keyword == KW_TRUE;
    if (parser_accept_word(p, KW_NULL) || parser_accept_word(p, KW_UNKNOWN))
        return negate_if(p, negated, over(p, node_make(p, NODE_IS_NULL, offset), left));
    Node *node = over(p, node_make(p, NODE_IS_DISTINCT, offset), left);
    TRY(node);
    if (parser_accept_word(p, KW_TRUE) || parser_accept_word(p, KW_FALSE))
        return negate_if(p, !negated, over(p, node, node_literal(p, value_boolean(truth), offset)));
    if (!parser_accept_word(p, KW_DISTINCT)) return parser_unexpected(p, "NULL, TRUE, FALSE or DISTINCT FROM");
    TRY(parser_expect_word(p, KW_FROM));
    return negate_if(p, negated, over(p, node, parse_above(p, LEVEL_IS)));
}

static Comparison comparison_of(int token_kind) {
    switch (token_kind) {
    case '=': return COMPARE_EQUAL;
    case '<': return COMPARE_LESS;
    case '>': return COMPARE_GREATER;
    case TOKEN_LESS_EQUAL: return COMPARE_LESS_EQUAL;
    case TOKEN_GREATER_EQUAL: return COMPARE_GREATER_EQUAL;
    default: return COMPARE_NOT_EQUAL;
    }
}

static bool is_bare_subquery(const Node *node) {
    return node->kind == NODE_SUBQUERY && node->subquery.kind == SUBQUERY_VALUE;
}

static const Node *compare_with_any(Parser *p, const Node *left, Comparison comparison, const Node *subquery,
                                    uint32_t offset) {
    Node *node = node_subquery(p, SUBQUERY_ANY, subquery->subquery.select, offset);
    if (node) node->subquery.comparison = comparison;
    return over(p, node, left);
}

static const Node *parse_comparison(Parser *p, const Node *left) {
    Node *node = over(p, node_make(p, NODE_COMPARE, parser_offset(p)), left);
    TRY(node);
    node->comparison = comparison_of(p->token.kind);
    parser_advance(p);
    Keyword word = p->token.keyword;
    node->with_any = (word == KW_ANY || word == KW_SOME || word == KW_ALL) && parser_after(p, &p->token).kind == '(';
    if (node->with_any) parser_advance(p);
    TRY(node_add(p, node, parse_above(p, LEVEL_COMPARE)));
    if (operator_level(p) == LEVEL_COMPARE) return parser_unexpected(p, "AND or OR between two comparisons");
    bool all = node->with_any && word == KW_ALL;
    if (!node->with_any || !is_bare_subquery(node->args[1]))
        return all ? parser_refuse(p, "comparison with ALL of an array", "negate a comparison with ANY") : node;
    Comparison comparison = all ? comparison_negated(node->comparison) : node->comparison;
    return negate_if(p, all, compare_with_any(p, left, comparison, node->args[1], node->offset));
}

static const Node *parse_in(Parser *p, const Node *left, uint32_t offset) {
    TRY(parser_expect(p, '('));
    if (parser_at_query(p)) {
        const Node *subquery = parse_parenthesized(p, offset);
        return subquery ? compare_with_any(p, left, COMPARE_EQUAL, subquery, offset) : NULL;
    }
    Node *node = over(p, node_make(p, NODE_IN, offset), left);
    TRY(node && parse_arguments(p, node));
    if (node->arg_count > 2 || !is_bare_subquery(node->args[1])) return parser_expect(p, ')') ? node : NULL;
    const Node *subquery =
        node_subquery(p, SUBQUERY_VALUE, parse_query_after(p, node->args[1]->subquery.select), offset);
    return subquery && parser_expect(p, ')') ? compare_with_any(p, left, COMPARE_EQUAL, subquery, offset) : NULL;
}

static const Node *parse_predicate(Parser *p, const Node *left) {
    uint32_t offset = parser_offset(p);
    bool negated = parser_accept_word(p, KW_NOT);
    Keyword keyword = p->token.keyword;
    Node *node;
    if (parser_accept_word(p, KW_BETWEEN)) {
        TRY(node = over(p, node_make(p, NODE_BETWEEN, offset), left));
        TRY(node_add(p, node, parse_operand(p)) && parser_expect_word(p, KW_AND) &&
            node_add(p, node, parse_operand(p)));
    } else if (parser_accept_word(p, KW_IN)) {
        return negate_if(p, negated, parse_in(p, left, offset));
    } else if (parser_accept_word(p, KW_LIKE) || parser_accept_word(p, KW_ILIKE) || parser_accept_word(p, KW_SIMILAR)) {
        const char *name = keyword == KW_LIKE ? "like" : keyword == KW_ILIKE ? "ilike" : "similar_to";
        TRY((keyword != KW_SIMILAR || parser_expect_word(p, KW_TO)) &&
            (node = over(p, node_call(p, bytes_of(name), offset), left)));
        TRY(node_add(p, node, parse_operand(p)));
        if (parser_accept_word(p, KW_ESCAPE)) TRY(node_add(p, node, parse_operand(p)));
    } else {
        return parser_unexpected(p, "BETWEEN, IN or LIKE");
    }
    return negate_if(p, negated, node);
}

static Bytes function_of(Bytes symbol) {
    if (bytes_equal(symbol, BYTES("&&"))) return BYTES("array_overlap");
    if (memchr(symbol.data, '@', symbol.size)) return BYTES("array_contains_all");
    return symbol.data[0] == '^' ? BYTES("power") : symbol;
}

static const Node *parse_binary(Parser *p, const Node *left, Level level) {
    Bytes name = p->token.text;
    int kind = p->token.kind;
    if (kind == TOKEN_ARROW) return parser_refuse(p, "a named argument", "to compare, write >=");
    uint32_t offset = parser_offset(p);
    Node *node = node_call(p, function_of(name), offset);
    parser_advance(p);
    const Node *right = node ? parse_above(p, level) : NULL;
    bool swaps = bytes_equal(name, BYTES("<@"));
    TRY(node && over(p, over(p, node, swaps ? right : left), swaps ? left : right));
    if (kind != TOKEN_MATCH) return node;
    node->call.name = BYTES("regexp_like");
    if (name.data[name.size - 1] == '*') TRY(node_add(p, node, node_literal(p, value_varchar(BYTES("i")), offset)));
    return negate_if(p, name.data[0] == '!', node);
}

static const Node *parse_subscript(Parser *p, const Node *array, uint32_t offset) {
    Node *node = over(p, node_call(p, BYTES("array_element"), offset), array);
    TRY(node &&
        node_add(p, node, p->token.kind == ':' ? node_literal(p, value_bigint(1), offset) : parse_expression(p)));
    if (parser_accept(p, ':')) {
        node->call.name = BYTES("array_range");
        TRY(node_add(p, node,
                     p->token.kind == ']' ? node_literal(p, value_bigint(INT64_MAX), offset) : parse_expression(p)));
    }
    return parser_expect(p, ']') ? node : NULL;
}

static const Node *parse_postfix(Parser *p, const Node *left) {
    uint32_t offset = parser_offset(p);
    if (p->token.keyword == KW_COLLATE) return parser_refuse(p, "COLLATE", "text is ordered by code point");
    if (parser_accept_word(p, KW_AT)) {
        parser_advance(p);
        if (!parser_accept_text(p, "zone")) return parser_unexpected(p, "ZONE");
        return over(p, over(p, node_call(p, BYTES("timezone"), offset), parse_above(p, LEVEL_SIGN)), left);
    }
    if (parser_accept(p, '[')) return parse_subscript(p, left, offset);
    parser_advance(p);
    Node *node = over(p, node_make(p, NODE_CAST, offset), left);
    return node && parse_cast_type(p, node) ? node : NULL;
}

static const Node *parse_prefix(Parser *p) {
    uint32_t offset = parser_offset(p);
    if (parser_accept_word(p, KW_NOT)) return negate_if(p, true, parse_above(p, LEVEL_NOT));
    if (parser_accept(p, '+')) return parse_above(p, LEVEL_SIGN);
    if (p->token.text.size == 1 && parser_accept(p, TOKEN_MATCH))
        return over(p, node_call(p, BYTES("bitwise_complement"), offset), parse_above(p, LEVEL_OTHER));
    if (p->token.kind != '-') return parse_primary(p);
    Token next = parser_after(p, &p->token);
    /* The sign belongs to the number, or the least BIGINT could not be written. */
    if (next.kind == TOKEN_NUMBER && next.text.data == p->token.text.data + 1) {
        p->token = (Token){.kind = TOKEN_NUMBER, .text = {p->token.text.data, next.text.size + 1}};
        return parse_primary(p);
    }
    parser_advance(p);
    const Node *arg = parse_above(p, LEVEL_SIGN);
    return arg ? over(p, node_call(p, BYTES("-"), offset), arg) : NULL;
}

/* Takes the operators that bind tighter than `level`. */
static const Node *parse_above(Parser *p, Level level) {
    if (++p->depth > EXPR_MAX_DEPTH) {
        expr_too_deep(p->err);
        return parser_fail_at(p, parser_offset(p));
    }
    const Node *node = parse_prefix(p);
    for (Level next; node && (next = operator_level(p)) > level;) {
        switch (next) {
        case LEVEL_OR:
        case LEVEL_AND: node = parse_chain(p, node, next); break;
        case LEVEL_IS: node = parse_is(p, node); break;
        case LEVEL_COMPARE: node = parse_comparison(p, node); break;
        case LEVEL_PREDICATE: node = parse_predicate(p, node); break;
        case LEVEL_POSTFIX: node = parse_postfix(p, node); break;
        default: node = parse_binary(p, node, next);
        }
    }
    p->depth--;
    return node;
}

const Node *parse_expression(Parser *p) { return parse_above(p, LEVEL_NONE); }
const Node *parse_operand(Parser *p) { return parse_above(p, LEVEL_PREDICATE); }

bool parse_arguments(Parser *p, Node *node) {
    do TRY(node_add(p, node, parse_expression(p)));
    while (parser_accept(p, ','));
    return true;
}
