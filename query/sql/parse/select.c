/* The clauses of a SELECT. */
#include "query/sql/parse/parser.h"

bool parse_alias(Parser *p, Name *alias) {
    *alias = (Name){0};
    if (parser_accept_word(p, KW_AS))
        return parse_name(p, p->token.keyword == KW_FROM ? WORD_RESERVED : 0, "an alias", alias);
    bool is_word =
        p->token.kind == TOKEN_WORD && !(sql_keywords[p->token.keyword].flags & (WORD_RESERVED | WORD_NO_ALIAS));
    if (is_word) p->bare_alias = p->token.text;
    return (!is_word && p->token.kind != TOKEN_QUOTED_NAME) || parse_name(p, 0, "an alias", alias);
}

/* DuckDB's EXCLUDE, and BigQuery's EXCEPT. */
static bool parse_excluded(Parser *p, SelectItem *item) {
    bool is_except = p->token.keyword == KW_EXCEPT && parser_after(p, &p->token).kind == '(';
    if (!(is_except ? parser_accept_word(p, KW_EXCEPT) : parser_accept_text(p, "exclude"))) return true;
    bool is_list = parser_accept(p, '(');
    Node *names = node_make(p, NODE_ROW, parser_offset(p));
    TRY(item->excluded = names);
    do {
        Node *column = node_make(p, NODE_COLUMN, parser_offset(p));
        Name first;
        TRY(column && parse_name(p, WORD_RESERVED, "a column name", &first) &&
            parse_dotted_name(p, first, &column->name, NULL) && node_add(p, names, column));
    } while (is_list && parser_accept(p, ','));
    return !is_list || parser_expect(p, ')');
}

static bool parse_item(Parser *p, SelectItem *item) {
    const char *start = p->token.text.data;
    uint32_t offset = parser_offset(p);
    *item = (SelectItem){0};
    TRY(item->node = parser_accept(p, '*') ? node_make(p, NODE_STAR, offset) : parse_expression(p));
    item->text = (Bytes){start, (size_t)(p->previous_end - start)};
    if (item->node->kind == NODE_STAR) return parse_excluded(p, item);
    Name alias;
    TRY(parse_alias(p, &alias));
    item->alias = alias.text;
    return true;
}

static bool parse_items(Parser *p, Select *select) {
    select->distinct = parser_accept_word(p, KW_DISTINCT);
    if (select->distinct && p->token.keyword == KW_ON && parser_after(p, &p->token).kind == '(') {
        Node *keys = node_make(p, NODE_ROW, parser_offset(p));
        parser_advance(p);
        TRY(keys && parser_expect(p, '(') && parse_arguments(p, keys) && parser_expect(p, ')'));
        TRY(parser_check_count(p, keys->arg_count - 1, SQL_MAX_COLUMNS, "DISTINCT ON"));
        select->distinct_on = keys;
        select->distinct = false;
    }
    if (p->token.keyword == KW_ALL) {
        Token next = parser_after(p, &p->token);
        if (next.kind != ',' && next.kind != '.' && next.keyword != KW_FROM && next.keyword != KW_AS) parser_advance(p);
    }
    SelectItem *items = NULL, item;
    do {
        if (select->item_count && p->token.keyword == KW_FROM) {
            parser_unexpected(p, "an expression");
            return error_hint(p->err, "remove the comma before FROM; a column of that name is written \"from\"");
        }
        TRY(parser_check_count(p, select->item_count, SQL_MAX_COLUMNS, "the select list") && parse_item(p, &item));
        TRY(ARENA_PUSH(p->arena, items, select->item_count, item, p->err));
    } while (parser_accept(p, ','));
    select->items = items;
    return p->token.keyword != KW_INTO || parser_refuse(p, "SELECT INTO", NULL);
}

static bool parse_groups(Parser *p, Select *select) {
    select->has_group_by = true;
    TRY(parser_expect_word(p, KW_BY));
    select->group_by_all = parser_accept_word(p, KW_ALL);
    return select->group_by_all || parse_group_list(p, select);
}

bool parse_order(Parser *p, const OrderItem **items, uint32_t *count) {
    TRY(parser_expect_word(p, KW_BY));
    OrderItem *order = NULL;
    do {
        TRY(parser_check_count(p, *count, SQL_MAX_COLUMNS, "ORDER BY"));
        OrderItem item = {.node = parse_expression(p)};
        TRY(item.node);
        item.descending = !parser_accept_word(p, KW_ASC) && parser_accept_word(p, KW_DESC);
        if (parser_accept_word(p, KW_NULLS)) {
            item.nulls_first = parser_accept_word(p, KW_FIRST);
            if (!item.nulls_first && !parser_accept_word(p, KW_LAST)) return parser_unexpected(p, "FIRST or LAST");
        }
        TRY(ARENA_PUSH(p->arena, order, *count, item, p->err));
    } while (parser_accept(p, ','));
    *items = order;
    return true;
}

static bool accept_rows(Parser *p) { return parser_accept_word(p, KW_ROWS) || parser_accept_word(p, KW_ROW); }

static bool parse_fetch(Parser *p, Select *select) {
    if (!parser_accept_word(p, KW_NEXT)) TRY(parser_expect_word(p, KW_FIRST));
    if (accept_rows(p)) {
        TRY(select->limit = node_literal(p, value_bigint(1), parser_offset(p)));
    } else {
        TRY(select->limit = parse_primary(p));
        if (!accept_rows(p)) return parser_unexpected(p, "ROWS");
    }
    if (p->token.keyword == KW_WITH)
        return parser_refuse(p, "WITH TIES", "write QUALIFY rank() OVER (ORDER BY ...) <= n");
    return parser_expect_word(p, KW_ONLY);
}

static bool parse_limits(Parser *p, Select *select) {
    for (;;) {
        if (!select->limit && parser_accept_word(p, KW_LIMIT)) {
            bool all = parser_accept_word(p, KW_ALL);
            TRY(select->limit = all ? node_literal(p, value_null(TYPE(NULL)), parser_offset(p)) : parse_expression(p));
            if (select->skip || !parser_accept(p, ',')) continue;
            select->skip = select->limit; /* LIMIT offset, count */
            TRY(select->limit = parse_expression(p));
        } else if (!select->limit && parser_accept_word(p, KW_FETCH)) {
            TRY(parse_fetch(p, select));
        } else if (!select->skip && parser_accept_word(p, KW_OFFSET)) {
            TRY(select->skip = parse_expression(p));
            accept_rows(p);
        } else {
            return true;
        }
    }
}

bool parse_clauses(Parser *p, Select *select) {
    TRY(parser_expect_word(p, KW_SELECT) && parse_items(p, select));
    if (parser_accept_word(p, KW_FROM)) TRY(select->from = parse_from(p));
    if (parser_accept_word(p, KW_WHERE)) TRY(select->where = parse_expression(p));
    if (parser_accept_word(p, KW_GROUP)) TRY(parse_groups(p, select));
    if (parser_accept_word(p, KW_HAVING)) TRY(select->having = parse_expression(p));
    if (parser_accept_word(p, KW_WINDOW)) TRY(parse_named_windows(p, select));
    if (parser_accept_word(p, KW_QUALIFY)) TRY(select->qualify = parse_expression(p));
    return select->windows || !parser_accept_word(p, KW_WINDOW) || parse_named_windows(p, select);
}

bool parse_order_and_limits(Parser *p, Select *select) {
    if (parser_accept_word(p, KW_ORDER)) TRY(parse_order(p, &select->order, &select->order_count));
    TRY(parse_limits(p, select));
    switch (p->token.keyword) {
    case KW_UNION:
    case KW_INTERSECT:
    case KW_EXCEPT:
        parser_unexpected(p, "the end of the query");
        return error_hint(p->err, "put a query that has its own ORDER BY or LIMIT in parentheses");
    case KW_WHERE:
    case KW_GROUP:
    case KW_HAVING:
    case KW_QUALIFY:
    case KW_ORDER:
        parser_unexpected(p, "the end of the query");
        return error_hint(
            p->err, "each clause comes once, in the order FROM, WHERE, GROUP BY, HAVING, QUALIFY, ORDER BY, LIMIT");
    default: return true;
    }
}
