/* AND, OR and NOT in three-valued logic, and lists of candidates. */
#include "query/sql/bind/terms.h"

#include <stdlib.h>

const Expr *term_condition(Terms *t, const Expr *expr, const char *user) {
    TRY(expr);
    if (expr->type.id == TYPE_MIXED) return term_try_cast(t, expr, TYPE(BOOLEAN));
    if (expr->type.id <= TYPE_BOOLEAN || is_text_constant(expr)) return term_cast(t, expr, TYPE(BOOLEAN));
    error_set(t->err, ERR_INVALID, "%s needs a condition, not a %s", user, type_name(expr->type).text);
    error_hint(t->err, "compare it with something, or test it with IS NOT NULL");
    return NULL;
}

static const Expr *make_test(Terms *t, ExprKind kind, const Expr **args, uint32_t count) {
    return term_intern(t, &(Expr){.kind = kind, .type = TYPE(BOOLEAN), .args = args, .arg_count = count});
}

const Expr *term_is_null(Terms *t, const Expr *expr) { return make_test(t, EXPR_IS_NULL, &expr, 1); }

const Expr *term_not(Terms *t, const Expr *expr) {
    TRY(expr);
    if (expr->kind == EXPR_NOT) return expr->args[0];
    if (expr->kind != EXPR_COMPARE) return make_test(t, EXPR_NOT, &expr, 1);
    Expr shape = *expr;
    shape.comparison = comparison_negated(expr->comparison);
    return term_intern(t, &shape);
}

static int order_values(const void *a, const void *b) { return value_compare(a, b); }

const Expr *term_among(Terms *t, ExprKind kind, const Expr *expr, Value *values, uint32_t count) {
    TRY(expr && terms_spend(t, count));
    qsort(values, count, sizeof(Value), order_values);
    uint32_t distinct = 1;
    for (uint32_t i = 1; i < count; i++)
        if (value_compare(&values[distinct - 1], &values[i])) values[distinct++] = values[i];
    if (kind == EXPR_IN && distinct == 1) {
        const Expr *args[] = {expr, term_constant(t, values[0])};
        return term_intern(t, &(Expr){EXPR_COMPARE, TYPE(BOOLEAN), args, 2, .comparison = COMPARE_EQUAL});
    }
    return term_intern(t, &(Expr){kind, TYPE(BOOLEAN), &expr, 1, .values = values, .value_count = distinct});
}

/* The constants that a test asks its first argument to be among, or NULL for a test of another kind. */
static const Value *candidates_of(const Expr *test, uint32_t *count) {
    bool is_list = test->kind == EXPR_IN || test->kind == EXPR_CONTAINS;
    *count = is_list ? test->value_count : 1;
    if (is_list) return test->values;
    bool is_equality = test->kind == EXPR_COMPARE && test->comparison == COMPARE_EQUAL;
    return is_equality && is_constant(test->args[1]) ? &test->args[1]->value : NULL;
}

typedef struct {
    Value *values;
    uint32_t value_count, test_count;
} Candidates;

/* Turns `x = 1 OR y OR x IN (2, 3)` into `x IN (1, 2, 3) OR y`. */
static bool merge_candidates(Terms *t, const Expr **tests, uint32_t *count) {
    Candidates *lists = ARENA_ARRAY(t->arena, Candidates, *count, t->err);
    TRY(lists);
    Memo positions = {0};
    uint32_t kept = 0;
    for (uint32_t i = 0; i < *count; i++) {
        uint32_t value_count, at = kept;
        const Value *values = candidates_of(tests[i], &value_count);
        lists[kept] = (Candidates){0};
        if (values) {
            MemoKey key = {TOPIC_CANDIDATES, (uintptr_t)tests[i]->args[0], tests[i]->kind == EXPR_CONTAINS};
            MemoValue *position = memo_place(&positions, key, t->arena, t->err);
            TRY(position && terms_spend(t, value_count));
            if (!position->number) position->number = kept + 1;
            at = (uint32_t)position->number - 1;
            lists[at].test_count++;
            for (uint32_t j = 0; j < value_count; j++)
                TRY(ARENA_PUSH(t->arena, lists[at].values, lists[at].value_count, values[j], t->err));
        }
        if (at == kept) tests[kept++] = tests[i];
    }
    for (uint32_t i = 0; i < kept; i++) {
        if (lists[i].test_count < 2) continue;
        ExprKind kind = tests[i]->kind == EXPR_CONTAINS ? EXPR_CONTAINS : EXPR_IN;
        TRY(tests[i] = term_among(t, kind, tests[i]->args[0], lists[i].values, lists[i].value_count));
    }
    *count = kept;
    return true;
}

const Expr *term_logic(Terms *t, ExprKind kind, const Expr *const *args, uint32_t count) {
    bool decisive = kind == EXPR_OR;
    uint64_t most = 0;
    for (uint32_t i = 0; i < count; i++) {
        TRY(args[i]);
        most += args[i]->kind == kind ? args[i]->arg_count : 1;
    }
    if (count == 1) return args[0];
    const Expr **flat = terms_spend(t, most) ? ARENA_ARRAY(t->arena, const Expr *, most, t->err) : NULL;
    TRY(flat);
    uint32_t kept = 0;
    for (const Expr *const *arg = args; arg < args + count; arg++) {
        if ((*arg)->kind == kind)
            for (uint32_t i = 0; i < (*arg)->arg_count; i++) flat[kept++] = (*arg)->args[i];
        else if (!is_constant(*arg) || (*arg)->value.null)
            flat[kept++] = *arg;
        else if ((*arg)->value.integer == decisive)
            return *arg;
    }
    if (kind == EXPR_OR) TRY(merge_candidates(t, flat, &kept));
    if (kept < 2) return kept ? flat[0] : term_constant(t, value_boolean(!decisive));
    return make_test(t, kind, flat, kept);
}
