/* query/plan/plan.h: a query as a tree of operators. A plan is read-only, and holds nothing of any one run.
 * The subtree under a PLAN_EXCHANGE is a fragment, which the broker sends to segment servers. */
#pragma once
#include "query/plan/expr.h"

typedef enum {
    PLAN_ONE_ROW,   /* One row with no columns: SELECT without FROM. */
    PLAN_SCAN,      /* Columns: `paths`, as `types`. Keeps the rows where `filter`, if any, is true. */
    PLAN_EXCHANGE,  /* Columns: the input's, from every server, in any order. */
    PLAN_FILTER,    /* Columns: the input's. */
    PLAN_PROJECT,   /* Columns: `exprs`. A pure one is computed only for rows that a later operator reads. */
    PLAN_AGGREGATE, /* Columns: the keys in `exprs`, then `aggregates`. Without keys there is always one row. */
    PLAN_SORT,      /* Columns: the input's, ordered by `order`; only the first `limit` rows. */
    PLAN_LIMIT,     /* Columns: the input's; `limit` rows after `offset`. */
    PLAN_VALUES,    /* `value_row_count` rows, which may be none, of `values`. */
    PLAN_UNION,     /* Every row of the input and of `right`, which have the same types, in any order. */
    PLAN_JOIN,      /* See JoinKind. */
    /* Columns: the input's; then an element of each ARRAY in `exprs`, NULL past its end; then the position, from 1.
     * A row is repeated for the longest of its arrays. If that has none, `keeps_empty` gives it once, with NULLs. */
    PLAN_UNNEST,
    PLAN_WINDOW, /* Columns: the input's, then one for each call of `window`. The rows come in any order. */
    /* Columns: the input's. First runs `right`, and keeps its rows as `kept`. With KEPT_NEWEST it adds them to what an
     * earlier one has kept, round after round until there are none. It is at the root, and never leaves the broker. */
    PLAN_KEEP,
    PLAN_KEPT, /* A `part` of those rows. */
    /* Columns: the input's, which is one reading of the query that WITH calls `kept`. A recursive one has its step as
     * `right`. Only between the binder and the optimiser. */
    PLAN_NAMED,
    PLAN_KIND_END,
} PlanKind;

/* The last two are read only by the step of a recursion. */
typedef enum { KEPT_ALL, KEPT_SO_FAR, KEPT_NEWEST } KeptPart;

/* The input is the left side, and streams past `right`, which is held. A pair is a left row's columns and then a right
 * row's. It matches when its keys are equal and the plan's `filter`, if any, is true of it. */
typedef enum {
    JOIN_INNER, /* Columns: the pair's. */
    JOIN_LEFT,  /* The same, and each unmatched left row with NULLs. */
    JOIN_RIGHT,
    JOIN_FULL,
    JOIN_SINGLE, /* As JOIN_LEFT, but a left row's second match is an error: a scalar subquery. */
    JOIN_SEMI,   /* Columns: the left's. Each row that has a match, once. */
    JOIN_ANTI,
    JOIN_MARK,       /* Columns: the left's, and a BOOLEAN: the OR of `test` over its matches, so false for none. */
    JOIN_RIGHT_SEMI, /* Columns: the right's. */
    JOIN_RIGHT_ANTI,
} JoinKind;

typedef struct {
    const Expr *left, *right; /* Of one type, each over its own side's columns. */
    bool nulls_match;
} JoinKey;

typedef struct {
    JoinKind kind;
    const JoinKey *keys;
    uint32_t key_count;
    const Expr *test; /* JOIN_MARK: over the pair, and may be NULL for true. Its NULLs give IN its third value. */
    /* ASOF, for JOIN_INNER and JOIN_LEFT: only the nearest of the matches where left `order` right. 0 for none. */
    Comparison order;
    JoinKey ordered;
    /* `right` has an EXPR_OUTER for this join, and stands for a plan run for each left row. The optimiser rewrites it,
     * so the engine never meets one. */
    bool lateral;
} Join;

/* Who gets the rows of the fragment under an exchange. */
typedef enum {
    EXCHANGE_GATHER,     /* The broker. */
    EXCHANGE_BROADCAST,  /* Every receiver. */
    EXCHANGE_HASH,       /* One receiver, the same for all rows that are equal in the `hashed` columns. */
    EXCHANGE_HASH_VALUE, /* The same, where a row has one value in those columns, and it matters not in which. */
} ExchangeKind;

/* The accumulators that SQL's aggregates are built from: AVG is a SUM over a COUNT. All skip NULLs, and all but the
 * counts give NULL for no rows. Each result is an ordinary value that a second aggregate can merge. */
typedef enum {
    AGGREGATE_COUNT,      /* BIGINT. No argument counts rows. Merged by AGGREGATE_ADD_COUNTS. */
    AGGREGATE_ADD_COUNTS, /* BIGINT of BIGINT. */
    AGGREGATE_SUM,        /* DECIMAL(38,s) of BIGINT or DECIMAL(p,s); DOUBLE of DOUBLE. Merges itself. */
    AGGREGATE_MIN,        /* Any type. Merges itself. */
    AGGREGATE_MAX,
    AGGREGATE_MOMENTS, /* Moments in a BINARY, of DOUBLE. Merged by AGGREGATE_MERGE_MOMENTS. */
    AGGREGATE_MERGE_MOMENTS,
    AGGREGATE_BIT_AND, /* BIGINT of BIGINT. These three merge themselves. */
    AGGREGATE_BIT_OR,
    AGGREGATE_BIT_XOR,
    /* Each of the rest gives a BINARY that plugins/functions/summaries/summary.h describes, and the next merges it. */
    AGGREGATE_HIGH_MOMENTS, /* Of DOUBLE. */
    AGGREGATE_MERGE_HIGH_MOMENTS,
    AGGREGATE_COMOMENTS, /* Of a BINARY that holds two doubles. */
    AGGREGATE_MERGE_COMOMENTS,
    AGGREGATE_TALLY, /* Of any type of 8 bytes. */
    AGGREGATE_MERGE_TALLY,
    AGGREGATE_TEXT_TALLY, /* Of any other type. */
    AGGREGATE_MERGE_TEXT_TALLY,
    AGGREGATE_LIST, /* Of BINARY. The only one that depends on the order of its values. */
    AGGREGATE_MERGE_LIST,
    AGGREGATE_SKETCH, /* Of any type of 8 bytes. */
    AGGREGATE_MERGE_SKETCH,
    AGGREGATE_KIND_END,
} AggregateKind;

typedef struct {
    AggregateKind kind;
    Type type;
    const Expr *arg;    /* NULL for count(*). */
    const Expr *filter; /* May be NULL. `arg` runs only on the rows that pass. */
    bool distinct;
} Aggregate;

typedef struct {
    uint32_t column;
    bool descending, nulls_first;
} SortKey;

/* A subtree that several operators share is counted each time, so a plain walk is cheap and its recursion bounded. */
enum { PLAN_MAX_OPERATORS = 4096 };

#define PLAN_NO_LIMIT UINT64_MAX

typedef struct Plan {
    PlanKind kind;
    const struct Plan *input, *right;
    const Type *types;
    uint32_t column_count;
    uint64_t estimated_rows; /* The optimiser's guess; 0 when it has made none. */

    const char *table; /* PLAN_SCAN: the name that the table source knows. */
    const char *const *paths;
    const Expr *filter;

    const Expr *const *exprs;
    uint32_t expr_count;
    const Aggregate *aggregates;
    uint32_t aggregate_count;
    /* PLAN_AGGREGATE in a fragment. The column of a DISTINCT aggregate then has its argument's type, and gives each
     * distinct value in a row of its own, where other aggregates are NULL; the same DISTINCT aggregate merges it. */
    bool partial;
    const struct Windowing *window; /* See window.h. */

    const Join *join;
    const Value *values; /* Row by row. */
    uint32_t value_row_count;
    bool keeps_empty;

    const Bytes *kept; /* A name, whose address tells apart those that are spelt alike. */
    KeptPart part;

    ExchangeKind exchange;
    const uint32_t *hashed;
    uint32_t hashed_count;

    const SortKey *order;
    uint32_t order_count;
    uint64_t limit, offset;
} Plan;

/* A node with its input's columns, or with none when `input` is NULL. */
MUST_USE Plan *plan_make(PlanKind kind, const Plan *input, Arena *arena, Error *err);
/* Gives a PLAN_PROJECT, PLAN_AGGREGATE, PLAN_JOIN, PLAN_UNNEST or PLAN_WINDOW the columns that it makes. */
MUST_USE bool plan_derive_types(Plan *plan, Arena *arena, Error *err);
/* The result of an accumulator, given the type of its argument. */
Type aggregate_type(AggregateKind kind, Type arg);
/* The accumulator that merges another's results. */
AggregateKind aggregate_merging_kind(AggregateKind kind);
/* Whether an accumulator can take such an argument. */
bool aggregate_takes(AggregateKind kind, Type arg);
const char *aggregate_name(AggregateKind kind);
/* The columns that a join's `filter` and `test` read, as a plan that is nothing else. */
MUST_USE const Plan *plan_pair(const Plan *join, Arena *arena, Error *err);
/* ERR_LIMIT for passing PLAN_MAX_OPERATORS. Returns false. */
bool plan_too_large(Error *err);
