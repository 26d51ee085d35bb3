/* A whole statement: its options, and the kinds that are not queries. */
#include "base/text/number.h"
#include "base/text/utf8.h"
#include "query/sql/parse/parser.h"

static bool parse_option_value(Parser *p, Value *value) {
    Keyword keyword = p->token.keyword;
    *value = value_varchar(p->token.text);
    if (p->token.kind == TOKEN_STRING || p->token.kind == TOKEN_QUOTED_NAME) return parse_quoted(p, &value->text);
    if (keyword == KW_TRUE || keyword == KW_FALSE) *value = value_boolean(keyword == KW_TRUE);
    if (parser_accept(p, TOKEN_WORD)) return true;
    Bytes number = p->token.text;
    if (parser_accept(p, '-')) number.size = (size_t)(p->token.text.data + p->token.text.size - number.data);
    *value = value_bigint(0);
    if (!integer_parse(number, &value->integer)) {
        value->type = TYPE(DOUBLE);
        if (!real_parse(number, &value->real)) return parser_unexpected(p, "a number, a string or a word");
    }
    parser_advance(p);
    return true;
}

static bool parse_options(Parser *p, Statement *statement) {
    StatementOption *options = NULL;
    while (parser_accept_word(p, KW_SET)) {
        StatementOption option = {.offset = parser_offset(p)};
        Name name;
        TRY(parse_name(p, 0, "the name of an option", &name));
        option.name = name.text;
        bool two_words = ascii_is_word(name.text, "time") && parser_accept_text(p, "zone");
        if (two_words || ascii_is_word(name.text, "timezone")) option.name = BYTES("time_zone");
        if (!two_words && !parser_accept_word(p, KW_TO)) TRY(parser_expect(p, '='));
        TRY(parse_option_value(p, &option.value));
        if (p->token.kind != TOKEN_END) TRY(parser_expect(p, ';'));
        if (p->token.kind == TOKEN_END) {
            parser_unexpected(p, "a statement after SET");
            return error_hint(p->err, "SET holds for the statement sent with it: SET time_zone = 'UTC'; SELECT ...");
        }
        TRY(ARENA_PUSH(p->arena, options, statement->option_count, option, p->err));
    }
    statement->options = options;
    return true;
}

static bool parse_column_definition(Parser *p, ColumnDefinition *column) {
    Name first;
    DottedName name;
    TRY(parse_name(p, 0, "a column name", &first) && parse_dotted_name(p, first, &name, NULL));
    TRY(column->path = path_join(NULL, first.text, p->arena, p->err));
    for (uint32_t i = 1; i < name.count; i++)
        TRY(column->path = path_join(column->path, name.parts[i].text, p->arena, p->err));
    if (ascii_is_word(p->token.text, "key")) return parser_refuse(p, "a constraint", NULL);
    TRY(parse_type(p, &column->type));
    parser_accept_word(p, KW_NULL);
    return p->token.kind != TOKEN_WORD ||
           parser_refuse(p, "a constraint or a default", "a column has only a name and a type, and a comma follows it");
}

static bool parse_column_definitions(Parser *p, Statement *statement) {
    TRY(parser_expect(p, '('));
    if (parser_accept(p, ')')) return true;
    ColumnDefinition *columns = NULL, column;
    do {
        uint32_t offset = parser_offset(p);
        if (statement->column_count == SCHEMA_MAX_COLUMNS) {
            error_set(p->err, ERR_LIMIT, "a table has at most %d columns", SCHEMA_MAX_COLUMNS);
            return parser_fail_at(p, offset);
        }
        TRY(parse_column_definition(p, &column));
        TRY(ARENA_PUSH(p->arena, columns, statement->column_count, column, p->err));
        Bytes path = bytes_of(column.path);
        for (uint32_t i = 0; i + 1 < statement->column_count; i++) {
            if (strcmp(columns[i].path, column.path) != 0) continue;
            error_set(p->err, ERR_INVALID, "column \"%.*s\" is declared twice", BYTES_SHOWN(path));
            return parser_fail_at(p, offset);
        }
    } while (parser_accept(p, ','));
    statement->columns = columns;
    TRY(parser_expect(p, ')'));
    return p->token.keyword != KW_AS ||
           parser_refuse(p, "a list of columns before AS", "name and CAST them in the query");
}

/* Refuses `verb` with the current word after it, if that word is in the list. */
static bool refuse_listed(Parser *p, const char *verb, const char *const *words, const char *hint) {
    for (; *words; words++) {
        if (!ascii_is_word(p->token.text, *words)) continue;
        const char *feature = arena_printf(p->arena, p->err, "%s%s", verb, *words);
        return feature && parser_refuse(p, feature, hint);
    }
    return true;
}

static bool parse_create_or_drop(Parser *p, Statement *statement) {
    static const char *const objects[] = {"FUNCTION", "EXTERNAL", "INDEX",     "SCHEMA",       "DATABASE",
                                          "TEMP",     "USER",     "TEMPORARY", "MATERIALIZED", NULL};
    bool create = p->token.keyword == KW_CREATE;
    parser_advance(p);
    statement->replaces = create && parser_accept_word(p, KW_OR);
    if (statement->replaces && !parser_accept_text(p, "replace")) return parser_unexpected(p, "REPLACE");
    TRY(refuse_listed(p, create ? "CREATE " : "DROP ", objects, NULL));
    bool of_view = parser_accept_text(p, "view");
    if (!of_view && !parser_accept_word(p, KW_TABLE)) return parser_unexpected(p, "TABLE or VIEW");
    statement->kind = of_view ? (create ? STATEMENT_CREATE_VIEW : STATEMENT_DROP_VIEW)
                              : (create ? STATEMENT_CREATE_TABLE : STATEMENT_DROP_TABLE);
    if (statement->replaces && p->token.keyword == KW_IF) {
        error_set(p->err, ERR_SYNTAX, "OR REPLACE and IF NOT EXISTS cannot be used together");
        return parser_fail_at(p, parser_offset(p));
    }
    statement->conditional = parser_accept_word(p, KW_IF);
    if (statement->conditional) TRY((!create || parser_expect_word(p, KW_NOT)) && parser_expect_word(p, KW_EXISTS));
    TRY(parse_table_name(p, &statement->table));
    if (!create) return true;
    if (of_view) return parse_view_definition(p, statement);
    bool has_query = p->token.keyword == KW_AS || p->token.keyword == KW_WITH;
    return (has_query ? parse_table_query : parse_column_definitions)(p, statement);
}

static bool fail_unknown_statement(Parser *p) {
    static const char *const writes[] = {"REPLACE", "COPY", NULL};
    static const char *const others[] = {"UPDATE", "DELETE", "MERGE",    "UNDROP", "OPTIMIZE", "TRUNCATE",
                                         "BEGIN",  "COMMIT", "ROLLBACK", "GRANT",  "USE",      NULL};
    static const Keyword known[] = {KW_SELECT, KW_WITH, KW_EXPLAIN, KW_CREATE, KW_DROP, KW_SHOW, KW_DESCRIBE, KW_SET};
    TRY(refuse_listed(p, "", writes, "add rows with INSERT, \"varve ingest\" or POST /tables/{name}/rows"));
    TRY(refuse_listed(p, "", others, NULL));
    parser_unexpected(p, "a statement, such as SELECT");
    Suggestion suggestion = {.word = p->token.text};
    for (size_t i = 0; i < COUNT_OF(known); i++) suggestion_offer(&suggestion, sql_keywords[known[i]].text);
    suggestion_offer(&suggestion, BYTES("INSERT"));
    p->err->hint[0] = '\0';
    return error_suggest(p->err, &suggestion);
}

static bool parse_body(Parser *p, Statement *statement) {
    switch (p->token.kind == '(' ? KW_SELECT : p->token.keyword) {
    case KW_EXPLAIN:
        statement->kind = STATEMENT_EXPLAIN;
        parser_advance(p);
        statement->analyzes = parser_accept_text(p, "analyze");
        if (parser_accept_text(p, "plan")) TRY(parser_expect_word(p, KW_FOR));
        return (statement->select = parse_select(p));
    case KW_WITH:
    case KW_VALUES:
    case KW_SELECT: return (statement->select = parse_select(p));
    case KW_CREATE:
    case KW_DROP: return parse_create_or_drop(p, statement);
    case KW_SHOW:
        parser_advance(p);
        statement->kind = parser_accept_text(p, "columns") ? STATEMENT_DESCRIBE : STATEMENT_SHOW_TABLES;
        if (statement->kind == STATEMENT_SHOW_TABLES) return parser_expect_word(p, KW_TABLES);
        return parser_expect_word(p, KW_FROM) && parse_table_name(p, &statement->table);
    case KW_DESC:
    case KW_DESCRIBE:
        statement->kind = STATEMENT_DESCRIBE;
        parser_advance(p);
        if (p->token.keyword == KW_SELECT) return parser_refuse(p, "DESCRIBE of a query", "run it with LIMIT 0");
        if (p->token.keyword == KW_TABLE) {
            int next = parser_after(p, &p->token).kind;
            if (next == TOKEN_WORD || next == TOKEN_QUOTED_NAME) parser_advance(p);
        }
        return parse_table_name(p, &statement->table);
    default:
        if (parser_accept_text(p, "insert")) return parse_insert(p, statement);
        return parser_accept_text(p, "alter") ? parse_alter(p, statement) : fail_unknown_statement(p);
    }
}

bool statement_parse(Bytes text, Arena *arena, Statement *statement, Error *err) {
    if (text.size > SQL_MAX_BYTES)
        return error_set(err, ERR_LIMIT, "the statement is longer than %d MiB", SQL_MAX_BYTES >> 20);
    if (!text.size) text = BYTES("");
    size_t valid = utf8_valid_prefix(text);
    if (valid < text.size) {
        error_set(err, ERR_SYNTAX, "the statement is not valid UTF-8");
        return error_place(err, text, valid);
    }
    Parser p = {.text = text, .token.text.data = text.data, .arena = arena, .err = err};
    *statement = (Statement){.text = text};
    parser_advance(&p);
    TRY(parse_options(&p, statement) && parse_body(&p, statement));
    statement->parameter_count = p.parameter_count;
    bool ended = false;
    while (parser_accept(&p, ';')) ended = true;
    if (p.token.kind == TOKEN_END) return true;
    if (ended && p.token.kind != TOKEN_INVALID)
        return parser_refuse(&p, "more than one statement at a time", "send each on its own");
    return parser_unexpected(&p, "the end of the statement");
}
