/* FROM: tables, subqueries, UNNEST, and the joins between them. */
#include "query/sql/parse/parser.h"

static FromItem *parse_joins(Parser *p, uint32_t *count);

bool parse_table_name(Parser *p, TableName *name) {
    *name = (TableName){.offset = parser_offset(p)};
    TRY(parse_name(p, WORD_RESERVED, "a table name", &name->table));
    if (!parser_accept(p, '.')) return true;
    name->schema = name->table;
    return parse_name(p, 0, "a table name", &name->table);
}

bool parse_column_names(Parser *p, ColumnNames *columns) {
    if (!parser_accept(p, '(')) return true;
    Name *names = NULL, name;
    do {
        TRY(parser_check_count(p, columns->count, SQL_MAX_COLUMNS, "a list of columns"));
        TRY(parse_name(p, WORD_RESERVED, "a column name", &name));
        TRY(ARENA_PUSH(p->arena, names, columns->count, name, p->err));
    } while (parser_accept(p, ','));
    columns->names = names;
    return parser_expect(p, ')');
}

static FromItem *item_make(Parser *p, FromKind kind) {
    FromItem *item = ARENA_NEW(p->arena, FromItem, p->err);
    TRY(item);
    item->kind = kind;
    item->offset = parser_offset(p);
    return item;
}

static bool at_word_before_parenthesis(const Parser *p, const char *word) {
    return ascii_is_word(p->token.text, word) && parser_after(p, &p->token).kind == '(';
}

/* These words are no keywords, and only what follows tells them from an alias. */
static bool at_join_word(const Parser *p) {
    Bytes word = p->token.text;
    if (p->token.kind != TOKEN_WORD || p->token.keyword) return false;
    if (at_word_before_parenthesis(p, "using") || at_word_before_parenthesis(p, "match_condition")) return true;
    bool is_asof = ascii_is_word(word, "asof");
    if (!is_asof && !ascii_is_word(word, "semi") && !ascii_is_word(word, "anti")) return false;
    Keyword next = parser_after(p, &p->token).keyword;
    return next == KW_JOIN || (is_asof && (next == KW_LEFT || next == KW_INNER || next == KW_RIGHT || next == KW_FULL));
}

static NamedQuery *find_named_query(const Parser *p, const TableName *table) {
    Name name = table->table;
    NamedQuery *any_case = NULL;
    for (NamedQuery *named = p->named; named && !table->schema.text.size; named = named->previous) {
        if (bytes_equal(named->name.text, name.text)) return named;
        if (!any_case && !name.quoted && ascii_equal_any_case(named->name.text, name.text)) any_case = named;
    }
    return any_case;
}

static bool parse_table(Parser *p, FromItem *item) {
    static const char load_first[] = "load the file with \"varve ingest\"; a table's name takes double quotes or none";
    if (p->token.kind == TOKEN_STRING) return parser_refuse(p, "querying a file in place", load_first);
    TRY(parse_table_name(p, &item->table));
    if (p->token.kind == '(')
        return parser_refuse(p, "a table function", "FROM takes only UNNEST(array) and generate_series(first, last)");
    NamedQuery *named = find_named_query(p, &item->table);
    if (!named) return true;
    item->kind = FROM_QUERY;
    item->named = named;
    item->query = named->select;
    ++*(named->select ? &named->read_count : &named->own_read_count);
    if (!named->select) named->own_read_offset = item->table.offset;
    return true;
}

static bool parse_unnest(Parser *p, FromItem *item) {
    Node *call = node_call(p, p->token.text, parser_offset(p));
    if (ascii_is_word(p->token.text, "unnest")) {
        parser_advance(p);
        TRY(call && parser_expect(p, '(') && parse_arguments(p, call) && parser_expect(p, ')'));
    } else { /* A series, which is short for UNNEST of it. */
        TRY(call && node_add(p, call, parse_primary(p)));
    }
    item->kind = FROM_UNNEST;
    item->call = call;
    item->lateral = true;
    item->with_ordinality = parser_accept_word(p, KW_WITH);
    return !item->with_ordinality || parser_accept_text(p, "ordinality") || parser_unexpected(p, "ORDINALITY");
}

/* Turns an item into a subquery that selects all of it, which is what can have its columns renamed. */
static bool enclose(Parser *p, FromItem *item) {
    FromItem *inside = item_make(p, FROM_TABLE);
    TRY(inside);
    *inside = *item;
    *item = (FromItem){.kind = FROM_QUERY, .offset = inside->offset};
    Select *select = select_all_from(p, inside);
    TRY(item->query = select);
    select->node_count = p->node_count + 1; /* A join's conditions were numbered with the query around it. */
    return true;
}

static bool parse_item_alias(Parser *p, FromItem *item) {
    Name alias = {0};
    ColumnNames columns = {0};
    if (!at_join_word(p)) TRY(parse_alias(p, &alias));
    if (p->token.keyword == KW_TABLESAMPLE) return parser_refuse(p, "TABLESAMPLE", NULL);
    if (!alias.text.data) return true;
    TRY(parse_column_names(p, &columns));
    if (item->kind == FROM_JOIN || (item->kind == FROM_TABLE && columns.count)) TRY(enclose(p, item));
    item->alias = alias;
    item->columns = columns;
    return true;
}

/* After an opening parenthesis: a query, or joins. */
static FromItem *parse_nested(Parser *p, FromItem *item, uint32_t *count) {
    if (parser_at_query(p)) {
        item->kind = FROM_QUERY;
        TRY(item->query = parse_select(p));
    } else {
        bool lateral = item->lateral;
        --*count;
        TRY(parser_descend(p) && (item = parse_joins(p, count)));
        if (item->kind == FROM_QUERY && !item->named && !item->alias.text.data) {
            TRY(item->query = parse_query_after(p, item->query));
            item->lateral |= lateral;
        }
        p->subquery_depth--;
    }
    return parser_expect(p, ')') ? item : NULL;
}

static FromItem *parse_source(Parser *p, uint32_t *count) {
    FromItem *item = item_make(p, FROM_TABLE);
    TRY(item && parser_check_count(p, (*count)++, SQL_MAX_TABLES, "FROM") && parser_count_source(p));
    if (ascii_is_word(p->token.text, "lateral")) {
        Token next = parser_after(p, &p->token);
        if ((item->lateral =
                 next.kind == '(' || ascii_is_word(next.text, "unnest") || ascii_is_word(next.text, "generate_series")))
            parser_advance(p);
    }
    if (parser_accept(p, '('))
        TRY(item = parse_nested(p, item, count));
    else
        TRY(at_word_before_parenthesis(p, "unnest") || at_word_before_parenthesis(p, "generate_series")
                ? parse_unnest(p, item)
                : parse_table(p, item));
    return parse_item_alias(p, item) ? item : NULL;
}

static bool at_join(const Parser *p) {
    switch (p->token.keyword) {
    case KW_JOIN:
    case KW_INNER:
    case KW_LEFT:
    case KW_RIGHT:
    case KW_FULL:
    case KW_CROSS:
    case KW_NATURAL: return true;
    default: return at_join_word(p) && parser_after(p, &p->token).kind != '(';
    }
}

static bool parse_join_kind(Parser *p, FromItem *join) {
    join->natural = parser_accept_word(p, KW_NATURAL);
    join->asof = parser_accept_text(p, "asof");
    join->join = parser_accept_word(p, KW_LEFT)    ? JOIN_LEFT
                 : parser_accept_word(p, KW_RIGHT) ? JOIN_RIGHT
                 : parser_accept_word(p, KW_FULL)  ? JOIN_FULL
                                                   : JOIN_INNER;
    bool keeps_right = join->join == JOIN_RIGHT || join->join == JOIN_FULL;
    bool is_plain = join->join == JOIN_INNER ? parser_accept_word(p, KW_INNER) : parser_accept_text(p, "outer");
    join->asof |= parser_accept_text(p, "asof");
    if (join->asof && (keeps_right || join->natural))
        return parser_refuse(p, "a RIGHT, FULL or NATURAL ASOF JOIN", "write ASOF JOIN or ASOF LEFT JOIN");
    if (!is_plain && !keeps_right && !join->asof)
        join->join = parser_accept_text(p, "semi") ? JOIN_SEMI : parser_accept_text(p, "anti") ? JOIN_ANTI : join->join;
    return true;
}

static bool parse_join_condition(Parser *p, FromItem *join) {
    if (join->asof && parser_accept_text(p, "match_condition"))
        TRY(parser_expect(p, '(') && (join->match_condition = parse_expression(p)) && parser_expect(p, ')'));
    if (parser_accept_word(p, KW_ON)) return (join->on = parse_expression(p));
    if (at_word_before_parenthesis(p, "using")) {
        parser_advance(p);
        return parse_column_names(p, &join->columns);
    }
    if (join->match_condition || (join->right->lateral && !join->asof)) return true;
    parser_unexpected(p, "ON or USING");
    return !p->err->hint[0] && error_hint(p->err, "to pair every row with every other, write CROSS JOIN");
}

static FromItem *parse_joins(Parser *p, uint32_t *count) {
    FromItem *left = parse_source(p, count);
    while (left && at_join(p)) {
        FromItem *join = item_make(p, FROM_JOIN);
        bool cross = parser_accept_word(p, KW_CROSS);
        TRY(join && (cross || parse_join_kind(p, join)) && parser_expect_word(p, KW_JOIN));
        TRY(join->right = parse_source(p, count));
        if (!cross && !join->natural) TRY(parse_join_condition(p, join));
        join->left = left;
        left = join;
    }
    return left;
}

const FromItem *parse_from(Parser *p) {
    uint32_t count = 0;
    const FromItem *left = parse_joins(p, &count);
    while (left && parser_accept(p, ',')) {
        FromItem *join = item_make(p, FROM_JOIN);
        TRY(join && (join->right = parse_joins(p, &count)));
        join->left = left;
        left = join;
    }
    return left;
}
