/* query/sql/bind/aggregates/forms.h: SQL's aggregates, each as accumulators of plan.h and the functions that finish
 * them. Like those of terms.h, a builder returns NULL on failure, and also when given NULL. */
#pragma once
#include "query/sql/bind/binder.h"

typedef struct {
    const Expr *expr;
    bool descending, nulls_first;
} OrderTerm;

/* A call whose parts are bound. */
typedef struct {
    Binder *binder;
    Terms *terms;
    const AggregateForm *form;
    const char *name; /* As written. */
    const Expr **args;
    OrderTerm *order;
    uint32_t arg_count, order_count;
    const Expr *filter;
    bool distinct;
} Use;

enum {
    FORM_OF_ORDER = 1 << 0, /* Its first argument may be given by WITHIN GROUP instead. */
    FORM_ORDERED = 1 << 1,  /* WITHIN GROUP is another way to write its ORDER BY. */
    FORM_DISTINCT = 1 << 2, /* As if DISTINCT were written. */
    FORM_NO_DISTINCT = 1 << 3,
    FORM_PERCENT = 1 << 4,     /* Takes 95 for 0.95, which may also end its name. */
    FORM_SKIPS_NULLS = 1 << 5, /* For one that picks a row. */
    FORM_SQUARE_ROOT = 1 << 6,
    FORM_TAKES_INTERVAL = 1 << 7,
};

typedef const Expr *AggregateBuilder(const Use *use);

struct AggregateForm {
    AggregateBuilder *build;
    uint8_t fewest, most; /* Arguments. */
    int variant;          /* What tells apart the forms that share a builder. */
    unsigned flags;
    Function entry; /* Only its names and its part of the manual. */
};

/* aggregates.c */
/* The column of the groups that holds an accumulator, which is added unless an equal one is there. */
MUST_USE const Expr *accumulate(const Use *use, AggregateKind kind, const Expr *arg, bool distinct);
MUST_USE INLINE const Expr *accumulate_values(const Use *use, AggregateKind kind, const Expr *arg) {
    return arg ? accumulate(use, kind, arg, use->distinct) : NULL;
}
/* Keeps only the rows where a condition is true as well. */
MUST_USE bool narrow_use(Use *use, const Expr *condition);
/* A number, or a MIXED that holds only numbers. */
MUST_USE const Expr *numbers_of(const Use *use, const Expr *arg);
MUST_USE INLINE const Expr *doubles_of(const Use *use, const Expr *arg) {
    return term_cast(use->terms, numbers_of(use, arg), TYPE(DOUBLE));
}
/* ERR_INVALID, saying that the function `needs` something, with its usage. Returns NULL. */
void *use_needs(const Use *use, const char *needs);
INLINE bool is_known(const Expr *expr) { return is_constant(expr) && !expr->value.null; }
MUST_USE INLINE const Expr *term_bigint(Terms *t, int64_t integer) { return term_constant(t, value_bigint(integer)); }
/* How a function is told a type. */
MUST_USE INLINE const Expr *term_null_like(Terms *t, const Expr *expr) {
    return expr ? term_constant(t, value_null(expr->type)) : NULL;
}
MUST_USE INLINE const Expr *term_or_zero(Terms *t, const Expr *count) {
    return term_coalesce(t, TERM_LIST(count, term_bigint(t, 0)));
}

/* totals.c */
AggregateBuilder build_count, build_count_if, build_sum, build_average, build_extreme, build_range, build_boolean,
    build_bits, build_spread, build_shape, build_pair_statistic, build_pair_count, build_of_elements;
typedef enum { ELEMENTS_COUNT, ELEMENTS_SUM, ELEMENTS_AVERAGE, ELEMENTS_LEAST, ELEMENTS_GREATEST } ElementTotal;

/* distributions.c */
AggregateBuilder build_percentile, build_approximate_percentile, build_element_percentile, build_mode, build_histogram,
    build_approximate_count, build_distinct_elements;

/* ordered.c */
AggregateBuilder build_any_value, build_by_key, build_by_time, build_array, build_joined_array, build_string,
    build_funnel;

/* table.c */
/* The digits that a name ends with, as in percentile95. */
Bytes name_digits(Bytes name);
