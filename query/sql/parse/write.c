/* The statements that keep a query or its rows: CREATE VIEW, CREATE TABLE AS and INSERT. */
#include "query/sql/parse/parser.h"

static Bytes text_since(const Parser *p, const char *start) {
    return (Bytes){start, (size_t)(p->previous_end - start)};
}

bool parse_view_definition(Parser *p, Statement *statement) {
    const char *start = p->token.text.data;
    ColumnNames columns = {0};
    TRY(parse_column_names(p, &columns));
    Bytes names = columns.count ? text_since(p, start) : BYTES("");
    TRY(parser_expect_word(p, KW_AS));
    uint32_t offset = parser_offset(p);
    TRY(statement->select = parse_select(p));
    Bytes query = text_since(p, p->text.data + offset);
    if (p->parameter_count || query.size + names.size > VIEW_MAX_BYTES) {
        if (p->parameter_count)
            error_set(p->err, ERR_INVALID, "a view cannot have parameters");
        else
            error_set(p->err, ERR_LIMIT, "the view's query is longer than %d KiB", VIEW_MAX_BYTES >> 10);
        return parser_fail_at(p, offset);
    }
    if (!columns.count) return (statement->view = arena_text(p->arena, query, p->err));
    FromItem *renamed = ARENA_NEW(p->arena, FromItem, p->err);
    TRY(renamed);
    *renamed = (FromItem){FROM_QUERY, offset, statement->table.table, columns, .query = statement->select};
    statement->view = arena_printf(p->arena, p->err, "SELECT * FROM (%.*s) AS v%.*s", (int)query.size, query.data,
                                   (int)names.size, names.data);
    return statement->view && (statement->select = select_all_from(p, renamed));
}

/* A setting may also give the name as a string, as Trino's and Athena's do. */
static bool parse_written_column(Parser *p, bool is_setting, WrittenColumn *column) {
    Name first = {.quoted = true};
    column->offset = parser_offset(p);
    TRY(is_setting && p->token.kind == TOKEN_STRING ? parse_quoted(p, &first.text)
                                                    : parse_name(p, WORD_RESERVED, "a column name", &first));
    return parse_dotted_name(p, first, &column->name, NULL);
}

/* With `end` 0 there is just one. */
static bool parse_written_columns(Parser *p, bool is_setting, char end, WrittenColumns *list) {
    do {
        WrittenColumn column;
        TRY(parser_check_count(p, list->count, SCHEMA_MAX_COLUMNS, "a list of columns") &&
            parse_written_column(p, is_setting, &column) &&
            ARENA_PUSH(p->arena, list->items, list->count, column, p->err));
    } while (end && parser_accept(p, ','));
    return !end || parser_expect(p, end);
}

static bool parse_sort_by(Parser *p, WrittenColumns *list) {
    if (p->token.keyword == KW_ARRAY && parser_after(p, &p->token).kind == '[') parser_advance(p);
    char end = (char)(parser_accept(p, '(') ? ')' : parser_accept(p, '[') ? ']' : 0);
    return parse_written_columns(p, true, end, list);
}

static bool parse_granularity(Parser *p, WriteClauses *write) {
    Name unit;
    write->granularity_offset = parser_offset(p);
    if (p->token.kind == TOKEN_STRING) return parse_quoted(p, &write->granularity);
    TRY(parse_name(p, 0, "a unit of time, such as 'day'", &unit));
    write->granularity = unit.text;
    return true;
}

static bool parse_setting(Parser *p, bool creates, WriteClauses *write) {
    if (creates && !write->time.count && parser_accept_text(p, "time"))
        return parser_expect(p, '=') && parse_written_columns(p, true, 0, &write->time);
    if (!write->sort_by.count && parser_accept_text(p, "sort_by"))
        return parser_expect(p, '=') && parse_sort_by(p, &write->sort_by);
    if (!write->granularity.data && parser_accept_text(p, "granularity"))
        return parser_expect(p, '=') && parse_granularity(p, write);
    return parser_unexpected(p,
                             creates ? "time, sort_by or granularity, once each" : "sort_by or granularity, once each");
}

static bool parse_settings(Parser *p, bool creates, WriteClauses *write) {
    if (p->token.keyword != KW_WITH || parser_after(p, &p->token).kind != '(') return true;
    parser_advance(p);
    parser_advance(p);
    do TRY(parse_setting(p, creates, write));
    while (parser_accept(p, ','));
    return parser_expect(p, ')');
}

bool parse_table_query(Parser *p, Statement *statement) {
    WriteClauses *write = ARENA_NEW(p->arena, WriteClauses, p->err);
    statement->kind = STATEMENT_CREATE_TABLE_AS;
    TRY((statement->write = write) && parse_settings(p, true, write) && parser_expect_word(p, KW_AS));
    return (statement->select = parse_select(p));
}

/* A parenthesis may also open the query. */
static bool at_column_list(const Parser *p) {
    Parser ahead = *p;
    return parser_accept(&ahead, '(') && ahead.token.kind != '(' && !parser_at_query(&ahead);
}

bool parse_insert(Parser *p, Statement *statement) {
    WriteClauses *write = ARENA_NEW(p->arena, WriteClauses, p->err);
    statement->kind = STATEMENT_INSERT;
    TRY((statement->write = write) && parser_expect_word(p, KW_INTO) && parse_table_name(p, &statement->table));
    if (at_column_list(p)) {
        TRY(parser_expect(p, '(') && parse_written_columns(p, false, ')', &write->columns));
    } else if (parser_accept_word(p, KW_BY)) {
        write->by_name = true;
        if (!parser_accept_text(p, "name")) return parser_unexpected(p, "NAME");
    }
    TRY(parse_settings(p, false, write) && (statement->select = parse_select(p)));
    /* Druid's first word may have been taken for an alias. */
    Bytes word = p->token.keyword == KW_BY ? p->bare_alias : p->token.text;
    return !ascii_is_word(word, "partitioned") ||
           parser_refuse(p, "PARTITIONED BY",
                         "write INSERT INTO t BY NAME WITH (granularity = 'day', sort_by = (a, b)) SELECT ...");
}
