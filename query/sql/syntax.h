/* query/sql/syntax.h: a query as it was written, before any name is looked up. Read-only once parsed. */
#pragma once
#include "base/time/time_text.h"
#include "query/plan/window.h"
#include "query/sql/statement.h"

enum {
    SQL_MAX_TERMS = 1000000, /* Names, values and operators in one statement. */
    SQL_MAX_COLUMNS = 20000, /* In one select list, GROUP BY or ORDER BY. */
    SQL_MAX_SUBQUERIES = 32, /* Inside one another. */
    SQL_MAX_TABLES = 256,    /* In one FROM. */
};

typedef enum {
    NODE_LITERAL,
    NODE_PARAMETER,
    NODE_COLUMN,
    NODE_STAR, /* Its name is what stands before ".*", if anything. */
    NODE_CALL, /* Also operators, and the functions with a syntax of their own. */
    NODE_CAST,
    NODE_AND,
    NODE_OR,
    NODE_NOT,
    NODE_IS_NULL,
    NODE_IS_DISTINCT,
    NODE_COMPARE,
    NODE_BETWEEN,     /* value, low, high */
    NODE_IN,          /* value, candidate... */
    NODE_CASE,        /* [operand,] when, then ... else */
    NODE_INTERVAL,    /* Times its argument, if it has one. */
    NODE_TO_INTERVAL, /* A cast of text. */
    NODE_ROW,         /* (a, b) */
    NODE_SUBQUERY,
    NODE_WINDOW, /* Its argument is the call before OVER. */
} NodeKind;

typedef enum {
    SUBQUERY_VALUE,
    SUBQUERY_EXISTS,
    SUBQUERY_ANY, /* Its argument is compared with each row. IN and ALL are written with it. */
} SubqueryKind;

typedef struct {
    const Name *parts;
    uint32_t count;
} DottedName;

typedef struct Node {
    NodeKind kind;
    uint32_t offset; /* In the statement's text. */
    uint32_t number; /* Counts the nodes of one Select from 0. */
    uint32_t depth, arg_count;
    const struct Node **args;
    union {
        Value value;
        uint32_t parameter; /* From 0. */
        DottedName name;
        struct {
            Bytes name;
            const struct Node *filter;
            const struct OrderItem *order; /* An aggregate's own ORDER BY, or that of WITHIN GROUP. */
            uint32_t order_count;
            bool distinct, star, within_group, ignore_nulls;
        } call;
        struct {
            Type type;
            bool lenient;
        } cast;
        struct {
            Comparison comparison;
            bool with_any; /* x = ANY(array) */
        };
        TimePeriod interval;
        const struct WindowSyntax *window;
        struct {
            const Select *select;
            SubqueryKind kind;
            Comparison comparison;
        } subquery;
    };
} Node;

typedef struct {
    const Node *node;
    Bytes alias;          /* `data` is NULL when there is none. */
    Bytes text;           /* The expression as written. */
    const Node *excluded; /* After a star: a NODE_ROW of names, or NULL. */
} SelectItem;

typedef struct OrderItem {
    const Node *node;
    bool descending, nulls_first;
} OrderItem;

typedef enum { FRAME_UNSTATED, FRAME_ROWS, FRAME_RANGE, FRAME_GROUPS } FrameUnit;

typedef struct {
    int direction;      /* -1 for PRECEDING, 0 for CURRENT ROW and 1 for FOLLOWING. */
    const Node *offset; /* NULL for UNBOUNDED. */
} BoundSyntax;

/* What follows OVER, or an entry of WINDOW. */
typedef struct WindowSyntax {
    Name name, base; /* `text.data` is NULL when there is none. */
    uint32_t offset, order_count;
    const Node *partition; /* A NODE_ROW. */
    const OrderItem *order;
    FrameUnit unit;
    BoundSyntax start, end;
    FrameExclusion exclusion;
} WindowSyntax;

typedef struct {
    const Name *names;
    uint32_t count;
} ColumnNames;

/* A query that WITH has named. It sees those before it, and those of the statements around it. */
typedef struct NamedQuery {
    struct NamedQuery *previous;
    Name name;
    ColumnNames columns;
    const Select *select, *owner;        /* The owner is the query that starts with this WITH. */
    uint32_t read_count, own_read_count; /* By others, and under WITH RECURSIVE by itself. */
    uint32_t own_read_offset;
} NamedQuery;

typedef enum { FROM_TABLE, FROM_QUERY, FROM_UNNEST, FROM_JOIN } FromKind;

typedef struct FromItem {
    FromKind kind;
    uint32_t offset;
    Name alias;          /* `text.data` is NULL when there is none. */
    ColumnNames columns; /* After the alias, or in a join's USING. */
    TableName table;     /* Also of a FROM_QUERY that is `named`. */
    const Select *query; /* NULL where a recursive query reads itself. */
    const NamedQuery *named;
    const Node *call; /* FROM_UNNEST: its arguments are the arrays. */
    bool lateral, with_ordinality;

    const struct FromItem *left, *right;
    JoinKind join;
    bool natural, asof;
    const Node *on, *match_condition;
} FromItem;

typedef enum { SET_UNION, SET_INTERSECT, SET_EXCEPT } SetOperator;

/* A query, and how it is combined with the result of those before it. */
typedef struct {
    const Select *select;
    SetOperator combine;
    bool all;
    uint32_t offset;
} SetOperand;

typedef struct {
    uint32_t *keys; /* Among the query's `groups`. */
    uint32_t count;
} GroupingSet;

typedef struct {
    GroupingSet *items;
    uint32_t count;
} GroupingSets;

/* Only the first kind has clauses: ORDER BY and LIMIT after another are those of a SELECT * around it. */
typedef enum { SELECT_CLAUSES, SELECT_SET, SELECT_VALUES } SelectKind;

struct Select {
    SelectKind kind;
    uint32_t offset, node_count;
    bool distinct, group_by_all, has_group_by;
    const SelectItem *items;
    const FromItem *from;
    const Node *where, *having, *limit, *skip;
    const Node *distinct_on; /* A NODE_ROW. */
    const Node *qualify;
    WindowSyntax *windows;
    uint32_t window_count;
    const Node **groups;
    GroupingSets sets; /* None, or at least two. */
    const OrderItem *order;
    uint32_t item_count, group_count, order_count;

    const SetOperand *operands;
    const Node **rows; /* Each a NODE_ROW, or a row's only value. */
    uint32_t operand_count, row_count;
};

/* One action of ALTER TABLE. */
struct AlterClause {
    AlterationKind kind;
    uint32_t offset;
    DottedName name, new_name;
    bool conditional, keeps_alias;
    Type type;
};

typedef struct {
    DottedName name;
    uint32_t offset;
} WrittenColumn;

typedef struct {
    WrittenColumn *items;
    uint32_t count;
} WrittenColumns;

/* What stands between the table's name and the query, in INSERT and CREATE TABLE AS. */
struct WriteClauses {
    WrittenColumns columns, time, sort_by;
    bool by_name;
    Bytes granularity; /* `data` is NULL when there is none. */
    uint32_t granularity_offset;
};

/* A row's values, or any other node as a row of one. */
INLINE uint32_t row_width(const Node *row) { return row->kind == NODE_ROW ? row->arg_count : 1; }
INLINE const Node *row_value(const Node *row, uint32_t index) { return row->kind == NODE_ROW ? row->args[index] : row; }

/* As SQL types a number: BIGINT, DECIMAL when it is wider or has a point, DOUBLE with an exponent or past 38 digits. */
MUST_USE bool literal_number(Bytes text, Value *number);
/* Sets the error for text that is no interval. */
void interval_unreadable(Bytes text, Error *err);
