/* query/sql/bind/terms.h: builds the typed expressions of one SELECT.
 *
 * Each builder adds the casts that its types call for, folds constants, and gives the form that indexes can answer
 * where there is one. Equal expressions are built once, so they are equal pointers: that is how a group key is
 * recognised in the select list, and how the engine comes to compute a repeated expression once.
 * A builder returns NULL on failure, and also when given NULL, so calls nest. Its errors have no place yet. */
#pragma once
#include "query/plan/expr.h"
#include "query/plan/memo.h"

/* Which columns an expression reads. */
enum {
    READS_INPUT = 1,     /* Those of FROM. */
    READS_GROUPS = 2,    /* The keys and aggregates made from them. */
    READS_SLOTS = 4,     /* One whose position is not yet known: see Slot in binder.h. */
    READS_OUTER = 8,     /* One of a query around this one. */
    READS_SUBQUERY = 16, /* The result of a subquery. */
};

/* Every Expr that a builder returns is the start of one. */
typedef struct Term {
    Expr expr;
    const struct Term *same_hash;
    uint32_t size; /* Its nodes and listed values, shared ones counted each time. */
    uint16_t depth;
    uint8_t reads;
    bool impure, can_fail; /* In any of its nodes. */
} Term;

INLINE const Term *term_of(const Expr *expr) { return (const Term *)expr; }
INLINE bool is_constant(const Expr *expr) { return expr->kind == EXPR_CONSTANT; }
INLINE bool is_null_constant(const Expr *expr) { return is_constant(expr) && expr->value.null; }
INLINE bool is_text_constant(const Expr *expr) { return is_constant(expr) && expr->type.id == TYPE_VARCHAR; }
INLINE bool is_true_constant(const Expr *expr) { return is_constant(expr) && !expr->value.null && expr->value.integer; }

/* The first word of a MemoKey. */
typedef enum {
    TOPIC_HASH,
    TOPIC_CANDIDATES,
    TOPIC_SOURCE_COLUMN,
    TOPIC_LOWERED,
    TOPIC_GROUP_KEY,
    TOPIC_CONSTANT_KEY,
    TOPIC_DISTINCT_KEY,
    TOPIC_RESULT_COLUMN,
    TOPIC_HIDDEN_COLUMN,
    TOPIC_OUTER,
    TOPIC_SUBQUERY,
    TOPIC_UNNEST,
    TOPIC_PLACED,
    TOPIC_AGGREGATE, /* And the numbers after it. */
} Topic;

typedef struct {
    Arena *arena;
    Error *err;
    CallContext *calls;
    uint64_t *steps; /* Spent on the whole statement. */
    Memo memo;
    uint32_t branch_depth; /* Inside CASE and the like, where a constant that fails may never be reached. */
} Terms;

INLINE MemoValue *terms_place(Terms *t, Topic topic, uintptr_t first, uintptr_t second) {
    return memo_place(&t->memo, (MemoKey){topic, first, second}, t->arena, t->err);
}
INLINE MemoValue terms_recall(const Terms *t, Topic topic, uintptr_t first) {
    return memo_get(&t->memo, (MemoKey){topic, first, 0});
}
/* Accounts for work that aliases and parameters can multiply beyond the size of the text. */
MUST_USE bool terms_spend(Terms *t, uint64_t steps);
/* ERR_LIMIT for a statement that expands too far. Returns false. */
bool terms_too_many(Error *err);

/* terms.c */
/* The one node equal to `shape`, whose arguments are copied; or its value, if that can be known now. */
MUST_USE const Expr *term_intern(Terms *t, const Expr *shape);
/* A new node every time. */
MUST_USE const Expr *term_column(Terms *t, unsigned reads, uint32_t column, Type type);
MUST_USE const Expr *term_outer(Terms *t, uint32_t depth, uint32_t column, Type type);
MUST_USE const Expr *term_constant(Terms *t, Value value);
MUST_USE const Expr *term_cast(Terms *t, const Expr *expr, Type to);
MUST_USE const Expr *term_try_cast(Terms *t, const Expr *expr, Type to);
/* Gives a text constant the type of what it meets, or for a number the type that it spells. Leaves all else. */
MUST_USE const Expr *term_adapt(Terms *t, const Expr *expr, Type other);
/* A MIXED or JSON value's number, as MIXED. */
MUST_USE const Expr *term_mixed_number(Terms *t, const Expr *expr);
/* Casts values to one type, as COALESCE does. An error names `user`. */
MUST_USE bool terms_unify(Terms *t, const char *user, const Expr **values, uint32_t count);
/* These three may overwrite `args`. */
MUST_USE const Expr *term_call(Terms *t, Bytes name, const Expr **args, uint32_t count);
MUST_USE const Expr *term_case(Terms *t, const Expr **args, uint32_t count);
MUST_USE const Expr *term_coalesce(Terms *t, const Expr **args, uint32_t count);
#define TERM_LIST(...) (const Expr *[]){__VA_ARGS__}, (uint32_t)(sizeof((const Expr *[]){__VA_ARGS__}) / sizeof(Expr *))

/* expansion.c */
/* An expression written in SQL, with $1 for the first argument. */
MUST_USE const Expr *term_expand(Terms *t, const char *sql, const Expr *const *args, uint32_t count);
MUST_USE const Expr *term_expand_call(Terms *t, const Function *function, const Expr *const *args, uint32_t count);

/* rewrites.c */
/* Builds a call of a function that has no `run`, from its cast arguments. */
MUST_USE const Expr *term_rewrite_call(Terms *t, const Function *function, const Expr **args, uint32_t count);
/* The function that a known name means for these arguments: `||` of arrays is array_cat. */
Bytes function_for_types(Bytes name, const Expr *const *args, uint32_t count);
/* ERR_UNSUPPORTED for an interval where a value is wanted. Returns false. */
bool term_refuse_interval(Terms *t);

/* expressions/text_match.c */
MUST_USE const Expr *term_text_match(Terms *t, const Expr **args, uint32_t count);

/* expressions/json_match.c */
MUST_USE const Expr *term_json_match(Terms *t, const Expr **args, uint32_t count);

/* logic.c */
/* As a BOOLEAN, or an error that names `user`. */
MUST_USE const Expr *term_condition(Terms *t, const Expr *expr, const char *user);
/* EXPR_AND or EXPR_OR over any number of BOOLEANs. */
MUST_USE const Expr *term_logic(Terms *t, ExprKind kind, const Expr *const *args, uint32_t count);
MUST_USE const Expr *term_not(Terms *t, const Expr *expr);
MUST_USE const Expr *term_is_null(Terms *t, const Expr *expr);
/* EXPR_IN or EXPR_CONTAINS. It sorts and keeps `values`, which are one or more. */
MUST_USE const Expr *term_among(Terms *t, ExprKind kind, const Expr *expr, Value *values, uint32_t count);

/* compare.c */
MUST_USE const Expr *term_compare(Terms *t, const Expr *left, Comparison comparison, const Expr *right);
/* Whether the comparison holds between some element of `array` and `scalar`. */
MUST_USE const Expr *term_compare_any(Terms *t, const Expr *array, Comparison comparison, const Expr *scalar);
MUST_USE const Expr *term_any_between(Terms *t, const Expr *array, const Expr *low, const Expr *high);
/* Whether `array` stands for its elements when it is compared with `other`. */
bool means_any_element(const Expr *array, const Expr *other);
/* Beside JSON, text that opens an object or an array is written JSON, as in PostgreSQL. */
MUST_USE const Expr *as_written_json(Terms *t, const Expr *expr);
MUST_USE const Expr *term_is_distinct(Terms *t, const Expr *left, const Expr *right);

/* ranges.c: each returns a test on a column's own values that means the same, or else what it was given. */
MUST_USE const Expr *range_of_comparison(Terms *t, const Expr *comparison);
MUST_USE const Expr *range_of_like(Terms *t, const Expr *call);
