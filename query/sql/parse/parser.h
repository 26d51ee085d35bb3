/* query/sql/parse/parser.h: the state and the steps that the parser's files share. Recursive descent, one token ahead.
 */
#pragma once
#include "query/sql/parse/lexer.h"
#include "query/sql/syntax.h"

typedef struct {
    Bytes text;
    Token token;
    const char *previous_end; /* Of the token before. */
    Bytes bare_alias;         /* The last alias without AS, which may be a misspelt keyword. */
    Arena *arena;
    Error *err;
    uint32_t depth, subquery_depth, term_count;
    uint32_t node_count; /* In the Select being read. */
    uint32_t parameter_count;
    char parameter_sign;   /* '?' or '$', once one has been seen. */
    uint32_t source_count; /* Queries and entries of FROM, in the statement. */
    NamedQuery *named;
} Parser;

INLINE uint32_t parser_offset(const Parser *p) { return (uint32_t)(p->token.text.data - p->text.data); }
Token parser_after(const Parser *p, const Token *token);
void parser_advance(Parser *p);

INLINE bool parser_accept(Parser *p, int kind) { return p->token.kind == kind && (parser_advance(p), true); }
INLINE bool parser_accept_word(Parser *p, Keyword keyword) {
    return p->token.keyword == keyword && (parser_advance(p), true);
}
/* For words too rare to be keywords. */
bool parser_accept_text(Parser *p, const char *word);
MUST_USE bool parser_expect(Parser *p, char punctuation);
MUST_USE bool parser_expect_word(Parser *p, Keyword keyword);

/* Each fails at the current token, and returns NULL. */
void *parser_unexpected(Parser *p, const char *expected);
void *parser_refuse(Parser *p, const char *feature, const char *hint);
/* Gives the error just set a place, and returns NULL. */
void *parser_fail_at(Parser *p, uint32_t offset);

/* Takes the current string or quoted name, without its quotes. */
MUST_USE bool parse_quoted(Parser *p, Bytes *text);
/* Takes a quoted name, or a word that has none of the WORD_ flags in `barred`. */
MUST_USE bool parse_name(Parser *p, unsigned barred, const char *expected, Name *name);
/* The parts that follow `first`. With `star`, a final ".*" is taken and reported. */
MUST_USE bool parse_dotted_name(Parser *p, Name first, DottedName *name, bool *star);
MUST_USE bool parse_type(Parser *p, Type *type);

MUST_USE Node *node_make(Parser *p, NodeKind kind, uint32_t offset);
/* False when `arg` is NULL, so that it can take a parsing step's result. */
MUST_USE bool node_add(Parser *p, Node *node, const Node *arg);
MUST_USE Node *node_literal(Parser *p, Value value, uint32_t offset);
MUST_USE Node *node_call(Parser *p, Bytes name, uint32_t offset);

MUST_USE const Node *parse_expression(Parser *p);
/* An expression that stops before comparisons, IN and LIKE. */
MUST_USE const Node *parse_operand(Parser *p);
/* Adds expressions separated by commas to a node's arguments. */
MUST_USE bool parse_arguments(Parser *p, Node *node);
/* A literal, a name, a call or anything in parentheses. */
MUST_USE const Node *parse_primary(Parser *p);
/* The type of a NODE_CAST, which INTERVAL turns into a NODE_TO_INTERVAL. */
MUST_USE bool parse_cast_type(Parser *p, Node *cast);
/* Any query. */
MUST_USE const Select *parse_select(Parser *p);
/* What follows the word ALTER. */
MUST_USE bool parse_alter(Parser *p, Statement *statement);

/* ERR_LIMIT when a list that has `count` entries has no room for another. */
MUST_USE bool parser_check_count(Parser *p, uint32_t count, uint32_t most, const char *list);

/* query.c */
bool parser_at_query(const Parser *p);
/* Whether what follows a query in parentheses makes it part of a larger one, which parse_query_after then reads. */
bool parser_continues_query(const Parser *p);
MUST_USE const Select *parse_query_after(Parser *p, const Select *first);
/* SELECT * FROM item. */
MUST_USE Select *select_all_from(Parser *p, const FromItem *item);
/* Goes one level into a subquery, or into parentheses in FROM. The caller comes out again. */
MUST_USE bool parser_descend(Parser *p);
MUST_USE bool parser_count_source(Parser *p);
/* What follows an opening parenthesis in an expression, with the closing one: a value, a NODE_ROW or a subquery. */
MUST_USE const Node *parse_parenthesized(Parser *p, uint32_t offset);
MUST_USE Node *node_subquery(Parser *p, SubqueryKind kind, const Select *select, uint32_t offset);

/* select.c */
/* From SELECT up to ORDER BY, and from there on. */
MUST_USE bool parse_clauses(Parser *p, Select *select);
/* What follows the word ORDER. */
MUST_USE bool parse_order(Parser *p, const OrderItem **items, uint32_t *count);
MUST_USE bool parse_order_and_limits(Parser *p, Select *select);
MUST_USE bool parse_alias(Parser *p, Name *alias);

/* grouping.c: what follows GROUP BY. */
MUST_USE bool parse_group_list(Parser *p, Select *select);

/* write.c: what follows the name in CREATE VIEW and in CREATE TABLE AS, and the word INSERT. */
MUST_USE bool parse_view_definition(Parser *p, Statement *statement);
MUST_USE bool parse_table_query(Parser *p, Statement *statement);
MUST_USE bool parse_insert(Parser *p, Statement *statement);

/* window.c */
/* IGNORE NULLS or RESPECT NULLS, if it is next. */
void parse_null_treatment(Parser *p, Node *call);
/* A NODE_WINDOW if OVER is next, and otherwise the call. */
MUST_USE const Node *parse_over(Parser *p, Node *call);
/* What follows the word WINDOW. */
MUST_USE bool parse_named_windows(Parser *p, Select *select);

/* from.c */
MUST_USE bool parse_table_name(Parser *p, TableName *name);
/* Names in parentheses, if a parenthesis is next. */
MUST_USE bool parse_column_names(Parser *p, ColumnNames *columns);
MUST_USE const FromItem *parse_from(Parser *p);
