/* A whole query: WITH, set operations and VALUES around the SELECTs, and the parentheses that may hold one. */
#include "query/sql/parse/parser.h"

enum { MOST_NAMED_QUERIES = 1000 };

bool parser_descend(Parser *p) {
    if (p->subquery_depth++ <= SQL_MAX_SUBQUERIES) return true;
    error_set(p->err, ERR_LIMIT, "subqueries are nested more than %d deep", SQL_MAX_SUBQUERIES);
    return parser_fail_at(p, parser_offset(p));
}

bool parser_count_source(Parser *p) {
    if (p->source_count++ < PLAN_MAX_OPERATORS) return true;
    error_set(p->err, ERR_LIMIT, "the statement has more than %d queries and tables", PLAN_MAX_OPERATORS);
    error_hint(p->err, "write a long list of rows with VALUES");
    return parser_fail_at(p, parser_offset(p));
}

static Select *select_make(Parser *p, SelectKind kind, uint32_t offset) {
    Select *select = ARENA_NEW(p->arena, Select, p->err);
    TRY(select);
    select->kind = kind;
    select->offset = offset;
    return select;
}

Select *select_all_from(Parser *p, const FromItem *item) {
    Select *select = select_make(p, SELECT_CLAUSES, item->offset);
    SelectItem *star = ARENA_NEW(p->arena, SelectItem, p->err);
    uint32_t outer_nodes = p->node_count;
    p->node_count = 0;
    TRY(select && star && (star->node = node_make(p, NODE_STAR, item->offset)));
    p->node_count = outer_nodes;
    select->from = item;
    select->items = star;
    select->item_count = select->node_count = 1;
    return select;
}

/* Each Select numbers its own nodes. */
static bool parse_into(Parser *p, Select *select, bool (*step)(Parser *, Select *)) {
    uint32_t outer_nodes = p->node_count;
    p->node_count = select->node_count;
    TRY(step(p, select));
    select->node_count = p->node_count;
    p->node_count = outer_nodes;
    return true;
}

static bool parse_values(Parser *p, Select *select) {
    parser_advance(p);
    do {
        const Node *row = parse_expression(p);
        TRY(row && ARENA_PUSH(p->arena, select->rows, select->row_count, row, p->err));
    } while (parser_accept(p, ','));
    return true;
}

static Select *parse_simple_query(Parser *p) {
    bool is_values = p->token.keyword == KW_VALUES;
    Select *select = select_make(p, is_values ? SELECT_VALUES : SELECT_CLAUSES, parser_offset(p));
    return select && parser_count_source(p) && parse_into(p, select, is_values ? parse_values : parse_clauses) ? select
                                                                                                               : NULL;
}

static const Select *parse_operand_query(Parser *p) {
    if (!parser_accept(p, '(')) return parse_simple_query(p);
    const Select *select = parse_select(p);
    return select && parser_expect(p, ')') ? select : NULL;
}

static bool at_set_operator(const Parser *p, bool tight) {
    Keyword word = p->token.keyword;
    return tight ? word == KW_INTERSECT : word == KW_UNION || word == KW_EXCEPT;
}

/* A chain of INTERSECT when `tight`, and otherwise of UNION and EXCEPT, which bind less tightly. */
static const Select *parse_set_chain(Parser *p, const Select *first, bool tight) {
    if (!tight) first = parse_set_chain(p, first, true);
    if (!first || !at_set_operator(p, tight)) return first;
    Select *set = select_make(p, SELECT_SET, first->offset);
    SetOperand *operands = NULL, operand = {.select = first};
    TRY(set && ARENA_PUSH(p->arena, operands, set->operand_count, operand, p->err));
    while (at_set_operator(p, tight)) {
        operand.offset = parser_offset(p);
        operand.combine = tight ? SET_INTERSECT : p->token.keyword == KW_UNION ? SET_UNION : SET_EXCEPT;
        parser_advance(p);
        operand.all = !parser_accept_word(p, KW_DISTINCT) && parser_accept_word(p, KW_ALL);
        if (p->token.keyword == KW_BY) return parser_refuse(p, "UNION BY NAME", "list the columns in the same order");
        operand.select = parse_operand_query(p);
        if (!tight) operand.select = parse_set_chain(p, operand.select, true);
        TRY(operand.select && ARENA_PUSH(p->arena, operands, set->operand_count, operand, p->err));
    }
    set->operands = operands;
    return set;
}

static bool at_order_or_limit(const Parser *p) {
    Keyword word = p->token.keyword;
    return word == KW_ORDER || word == KW_LIMIT || word == KW_OFFSET || word == KW_FETCH;
}

bool parser_continues_query(const Parser *p) {
    return at_set_operator(p, true) || at_set_operator(p, false) || at_order_or_limit(p);
}

const Select *parse_query_after(Parser *p, const Select *first) {
    const Select *query = parse_set_chain(p, first, false);
    if (!query || !at_order_or_limit(p)) return query;
    FromItem *item = ARENA_NEW(p->arena, FromItem, p->err);
    TRY(item);
    *item = (FromItem){.kind = FROM_QUERY, .offset = query->offset, .query = query};
    Select *around = select_all_from(p, item);
    return around && parse_into(p, around, parse_order_and_limits) ? around : NULL;
}

static const Select *parse_query_body(Parser *p) {
    if (p->token.keyword != KW_SELECT) return parse_query_after(p, parse_operand_query(p));
    Select *select = parse_simple_query(p);
    TRY(select);
    if (at_set_operator(p, true) || at_set_operator(p, false)) return parse_query_after(p, select);
    return parse_into(p, select, parse_order_and_limits) ? select : NULL;
}

static bool parse_with(Parser *p) {
    bool recursive = parser_accept_word(p, KW_RECURSIVE);
    const NamedQuery *outer = p->named;
    uint32_t count = 0;
    do {
        uint32_t offset = parser_offset(p);
        NamedQuery *named = ARENA_NEW(p->arena, NamedQuery, p->err);
        TRY(named && parser_check_count(p, count++, MOST_NAMED_QUERIES, "WITH"));
        TRY(parse_name(p, WORD_RESERVED, "a name for the query", &named->name));
        for (const NamedQuery *other = p->named; other != outer; other = other->previous) {
            if (!bytes_equal(other->name.text, named->name.text)) continue;
            error_set(p->err, ERR_INVALID, "WITH names \"%.*s\" twice", BYTES_SHOWN(named->name.text));
            return parser_fail_at(p, offset);
        }
        TRY(parse_column_names(p, &named->columns) && parser_expect_word(p, KW_AS));
        /* A hint, which changes no result. */
        if (parser_accept_word(p, KW_NOT) && !ascii_is_word(p->token.text, "materialized"))
            return parser_unexpected(p, "MATERIALIZED");
        parser_accept_text(p, "materialized");
        named->previous = p->named;
        if (recursive) p->named = named;
        TRY(parser_expect(p, '(') && (named->select = parse_select(p)) && parser_expect(p, ')'));
        p->named = named;
    } while (parser_accept(p, ','));
    return true;
}

const Select *parse_select(Parser *p) {
    NamedQuery *outer = p->named;
    TRY(parser_descend(p));
    if (parser_accept_word(p, KW_WITH)) TRY(parse_with(p));
    if (p->named != outer && ascii_is_word(p->token.text, "insert"))
        return parser_refuse(p, "WITH before INSERT", "write INSERT INTO t WITH ... SELECT ...");
    const Select *select = parse_query_body(p);
    for (; p->named != outer; p->named = p->named->previous) p->named->owner = select;
    p->subquery_depth--;
    return select;
}

/* "with" and "values" may also be the names of columns and tables. */
bool parser_at_query(const Parser *p) {
    Keyword word = p->token.keyword;
    if (word != KW_WITH && word != KW_VALUES) return word == KW_SELECT;
    Token next = parser_after(p, &p->token);
    if (word == KW_VALUES) return next.kind == '(' || next.kind == TOKEN_NUMBER || next.kind == TOKEN_STRING;
    return next.kind == TOKEN_QUOTED_NAME ||
           (next.kind == TOKEN_WORD && !(sql_keywords[next.keyword].flags & (WORD_RESERVED | WORD_NO_ALIAS)));
}

Node *node_subquery(Parser *p, SubqueryKind kind, const Select *select, uint32_t offset) {
    Node *node = select ? node_make(p, NODE_SUBQUERY, offset) : NULL;
    TRY(node);
    node->subquery.select = select;
    node->subquery.kind = kind;
    return node;
}

const Node *parse_parenthesized(Parser *p, uint32_t offset) {
    const Node *inside =
        parser_at_query(p) ? node_subquery(p, SUBQUERY_VALUE, parse_select(p), offset) : parse_expression(p);
    TRY(inside);
    if (inside->kind == NODE_SUBQUERY && inside->subquery.kind == SUBQUERY_VALUE && parser_continues_query(p)) {
        TRY(inside = node_subquery(p, SUBQUERY_VALUE, parse_query_after(p, inside->subquery.select), offset));
    } else if (parser_accept(p, ',')) {
        Node *row = node_make(p, NODE_ROW, offset);
        TRY((row && node_add(p, row, inside) && parse_arguments(p, row)));
        inside = row;
    }
    return parser_expect(p, ')') ? inside : NULL;
}
