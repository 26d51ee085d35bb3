/* Comparisons of rows, such as (a, b) < (1, 2) and (a, b) IN ((1, 2), (3, 4)), in three-valued logic. */
#include "query/sql/bind/binder.h"

const Expr *compare_rows(Terms *t, const Expr *const *left, Comparison comparison, const Expr *const *right,
                         uint32_t count) {
    if (comparison == COMPARE_EQUAL || comparison == COMPARE_NOT_EQUAL) {
        const Expr **tests = ARENA_ARRAY(t->arena, const Expr *, count, t->err);
        TRY(tests);
        for (uint32_t i = 0; i < count; i++) TRY(tests[i] = term_compare(t, left[i], comparison, right[i]));
        return term_logic(t, comparison == COMPARE_EQUAL ? EXPR_AND : EXPR_OR, tests, count);
    }
    /* The first pair that is not equal decides. */
    const Expr *test = term_compare(t, left[count - 1], comparison, right[count - 1]);
    for (uint32_t i = count - 1; test && i--;) {
        const Expr *decides = term_compare(t, left[i], (Comparison)(comparison & COMPARE_NOT_EQUAL), right[i]);
        TRY(decides);
        const Expr *ties = term_logic(t, EXPR_AND, TERM_LIST(term_compare(t, left[i], COMPARE_EQUAL, right[i]), test));
        test = term_logic(t, EXPR_OR, TERM_LIST(decides, ties));
    }
    return test;
}

const Expr **bind_row(Binder *b, const Node *row) {
    const Expr **values = ARENA_ARRAY(b->terms.arena, const Expr *, row_width(row), b->terms.err);
    TRY(values);
    for (uint32_t i = 0; i < row_width(row); i++) TRY(values[i] = bind_expression(b, row_value(row, i)));
    return values;
}

static const Expr *rows_are_distinct(Terms *t, const Expr *const *left, const Expr **right, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) TRY(right[i] = term_is_distinct(t, left[i], right[i]));
    return term_logic(t, EXPR_OR, right, count);
}

const Expr *bind_row_test(Binder *b, const Node *node) {
    Terms *t = &b->terms;
    uint32_t width = row_width(node->args[0]);
    const Expr **left = bind_row(b, node->args[0]),
               **tests = left ? ARENA_ARRAY(t->arena, const Expr *, node->arg_count, t->err) : NULL;
    TRY(tests);
    for (uint32_t i = 1; i < node->arg_count; i++) {
        const Node *other = node->args[i];
        if (row_width(other) != width || (node->kind == NODE_COMPARE && node->with_any)) {
            error_set(t->err, ERR_INVALID, "a row of %u values can only be compared with another of %u", width, width);
            if (other->kind == NODE_SUBQUERY) error_hint(t->err, "compare it with a subquery by IN, ANY or ALL");
            return binding_fail_at(b->binding, other->offset);
        }
        const Expr **right = bind_row(b, other);
        TRY(right);
        if (node->kind == NODE_IS_DISTINCT) return rows_are_distinct(t, left, right, width);
        TRY(tests[i - 1] =
                compare_rows(t, left, node->kind == NODE_IN ? COMPARE_EQUAL : node->comparison, right, width));
    }
    return term_logic(t, EXPR_OR, tests, node->arg_count - 1);
}
