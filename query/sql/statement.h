/* query/sql/statement.h: SQL text to a plan, in two steps: statement_parse needs only the text, and statement_bind
 * looks names up through a Session. A parsed statement may be bound again, as after ERR_STALE.
 * Everything is allocated in the caller's arena, and borrows the text, the parameters and the session's schemas.
 * An error that the text is to blame for has its line and column. Nothing is shared, so any thread may call. */
#pragma once
#include "base/time/time_text.h"
#include "query/optimize/optimize.h"
#include "segment/alteration.h"

enum { SQL_MAX_BYTES = 16 << 20, SQL_MAX_PARAMETERS = 1 << 20, VIEW_MAX_BYTES = 256 << 10 };

typedef enum {
    STATEMENT_SELECT,
    STATEMENT_EXPLAIN, /* Bound like the SELECT inside it; see query/plan/explain.h. */
    STATEMENT_CREATE_TABLE,
    STATEMENT_ALTER_TABLE,
    STATEMENT_DROP_TABLE,
    STATEMENT_CREATE_TABLE_AS,
    STATEMENT_INSERT,
    STATEMENT_CREATE_VIEW,
    STATEMENT_DROP_VIEW,
    STATEMENT_SHOW_TABLES,
    STATEMENT_DESCRIBE,
} StatementKind;

/* One part of a name, without its quotes. */
typedef struct {
    Bytes text;
    bool quoted;
} Name;

typedef struct {
    Name schema, table; /* The schema's text is empty when none was written. */
    uint32_t offset;    /* In the statement's text. */
} TableName;

/* A leading `SET name = value;`. The value is BOOLEAN, BIGINT, DOUBLE, or VARCHAR for a string or a bare word. */
typedef struct {
    Bytes name;
    Value value;
    uint32_t offset; /* Of the name, for error_place. */
} StatementOption;

typedef struct {
    const char *path;
    Type type;
} ColumnDefinition;

typedef struct Select Select;
typedef struct AlterClause AlterClause;
typedef struct WriteClauses WriteClauses;

typedef struct {
    StatementKind kind;
    Bytes text;
    const StatementOption *options;
    uint32_t option_count, parameter_count;
    const Select *select; /* SELECT, EXPLAIN, INSERT, CREATE TABLE AS and CREATE VIEW. */
    bool analyzes;        /* EXPLAIN ANALYZE. */

    TableName table;           /* What is created, altered, dropped, inserted into or described. */
    bool conditional;          /* IF NOT EXISTS, or IF EXISTS. */
    bool replaces;             /* OR REPLACE. */
    const char *view;          /* CREATE VIEW: the text to keep, which is a query. */
    const WriteClauses *write; /* INSERT and CREATE TABLE AS. */
    const ColumnDefinition *columns;
    const AlterClause *clauses;
    uint32_t column_count, clause_count;
} Statement;

MUST_USE bool statement_parse(Bytes text, Arena *arena, Statement *statement, Error *err);

/* The tables that a statement can see. A table's full name is "clicks" in the default schema, which SQL may also call
 * "public", and "sys.segments" in any other; it is what Plan.table holds. */
typedef struct Session {
    /* By exact full name; NULL when there is no such table. The schema must outlive the plan. */
    const Schema *(*find_table)(struct Session *session, const char *name);
    /* The full name of the table at `index`, or NULL past the last. Used only after find_table has missed, to match
     * ignoring case and to suggest. */
    const char *(*table_name)(struct Session *session, uint32_t index);
    CallContext *calls; /* The zone and the time now, for constants. */
    /* For `?` in order, or `$1` by number. A VARCHAR takes the type of what it is compared with. */
    const Value *parameters;
    uint32_t parameter_count;
    OptimizeOptions optimizing;
    /* Optional. The query of a view, for which find_table has given a schema with no columns; NULL for a table. */
    const char *(*find_view)(struct Session *session, const char *name);
} Session;

/* Where the rows of a plan go in a table. */
typedef struct {
    const char *const *paths; /* For each of the plan's columns. */
    const char *time_path;    /* Of a new table: one of `paths`, or NULL. */
    bool time_declared;
    const char **sort_by;
    uint32_t sort_count;
    TimePeriod granularity; /* No segment spans two such periods. Zero when any may. */
} BoundWrite;

typedef struct {
    /* SELECT and EXPLAIN: a plan with no PLAN_EXCHANGE yet (see query/plan/split.h), and a name for each column. */
    const Plan *plan;
    const char *const *column_names;
    /* The table that is read, described, dropped or to be created: its full name and its schema. The name is NULL for
     * a statement that has no table. The schema is NULL when the table does not exist, which is an error except for
     * CREATE TABLE and DROP TABLE IF EXISTS. Whether CREATE TABLE conflicts is for the catalog to say. */
    const char *table;
    const Schema *schema;
    /* ALTER TABLE: its actions, less those that IF EXISTS or IF NOT EXISTS left out. */
    Alteration *alterations;
    const char **warnings;
    uint32_t alteration_count, warning_count;
    /* INSERT and CREATE TABLE AS, which have a plan too unless IF NOT EXISTS has found the table. */
    BoundWrite write;
} BoundStatement;

MUST_USE bool statement_bind(const Statement *statement, Session *session, Arena *arena, BoundStatement *bound,
                             Error *err);

/* The names and types that a view's columns have now. The schema is only for listing them. */
MUST_USE const Schema *view_describe(Session *session, const char *name, Arena *arena, Error *err);

/* A function that the binder builds itself, and that the registry therefore lacks: a conditional or a window function.
 */
typedef struct {
    const char *name, *alias, *topic, *usage, *doc; /* `alias` may be NULL. */
} BuiltForm;

/* False past the last. */
bool built_form_at(uint32_t index, BuiltForm *form);

/* An aggregate's names and its part of the manual; NULL past the last. */
const Function *aggregate_entry(uint32_t index);
/* The FROM clause that their examples are for. */
extern const char aggregate_example_rows[];
/* The same for a window function. Its example gives a value for each of those rows, in the order of their time. */
const Function *window_entry(uint32_t index);
