/* From a node of syntax to a typed expression, in the two passes that binder.h describes. */
#include "base/cast.h"
#include "query/sql/bind/binder.h"

enum { DEEPEST_WITH_SUBQUERIES = 4 * EXPR_MAX_DEPTH };

const Expr *bind_condition(Binder *b, const Node *node, const char *user) {
    const Expr *expr = term_condition(&b->terms, bind_expression(b, node), user);
    return expr ? expr : binding_fail_at(b->binding, node->offset);
}

static const Value *parameter_value(Binder *b, const Node *node) {
    return &b->binding->session->parameters[node->parameter];
}

const Expr *not_grouped(Binder *b, const char *name) {
    error_set(b->terms.err, ERR_INVALID, "column \"%.120s\" must be in GROUP BY or inside an aggregate", name);
    error_hint(b->terms.err, "add it to GROUP BY, or write any_value(%.120s) if any one value will do", name);
    return NULL;
}

const Expr *as_grouped(const Binder *b, const Expr *expr) {
    const Expr *key = terms_recall(&b->terms, TOPIC_GROUP_KEY, (uintptr_t)expr).pointer;
    return key ? key : term_of(expr)->reads & READS_INPUT ? NULL : expr;
}

const Expr *bind_output(Binder *b, Output *output) {
    const Expr **known = b->second_pass ? &output->grouped : &output->expr;
    if (*known) return *known;
    if (output->is_column) {
        *known = as_grouped(b, output->expr);
        if (!*known) not_grouped(b, output->name);
        return *known ? *known : binding_fail_at(b->binding, output->node->offset);
    }
    AliasRule aliases = b->aliases;
    uint32_t earlier_count = b->earlier_count;
    b->aliases = ALIASES_EARLIER;
    b->earlier_count = (uint32_t)(output - b->outputs);
    *known = bind_expression(b, output->node);
    b->earlier_count = earlier_count;
    b->aliases = aliases;
    return *known;
}

/* An alias stands for its expression, which would draw again unless it is a whole entry or a group key. */
static const Expr *bind_alias(Binder *b, Output *output) {
    const Expr *expr = bind_output(b, output);
    bool is_entry = b->aliases == ALIASES_FIRST || b->aliases == ALIASES_AFTER_OWN_COLUMNS;
    if (!expr || !term_of(expr)->impure || is_entry ||
        terms_recall(&b->terms, TOPIC_GROUP_KEY, (uintptr_t)expr).pointer)
        return expr;
    error_set(b->terms.err, ERR_UNSUPPORTED, "the alias \"%.120s\" is random, and would have another value here",
              output->name);
    error_hint(b->terms.err, "compute it in a subquery");
    return NULL;
}

static const Expr *bind_name(Binder *b, const Node *node) {
    /* The second pass gets here only for a column that is no key, which leaves an alias as the one thing meant. */
    bool sees_all = b->aliases != ALIASES_HIDDEN && b->aliases != ALIASES_EARLIER;
    AliasRule aliases = b->second_pass && sees_all ? ALIASES_FIRST : b->aliases;
    Reference found;
    TRY(resolve_name(b, node->name, aliases, &found));
    if (found.output) return bind_alias(b, found.output);
    return b->second_pass ? not_grouped(b, found.name) : source_field(b, &found);
}

static const Expr *bind_logic(Binder *b, const Node *node) {
    bool is_and = node->kind == NODE_AND;
    const Expr **args = ARENA_ARRAY(b->terms.arena, const Expr *, node->arg_count, b->terms.err);
    TRY(args);
    for (uint32_t i = 0; i < node->arg_count; i++)
        TRY(args[i] = bind_condition(b, node->args[i], is_and ? "AND" : "OR"));
    return term_logic(&b->terms, is_and ? EXPR_AND : EXPR_OR, args, node->arg_count);
}

/* A text constant that does not convert is the likeliest fault, so an error points at the constant. */
static const Expr *compare_with(Binder *b, const Expr *left, Comparison comparison, const Node *node) {
    const Expr *right = left ? bind_expression(b, node) : NULL,
               *test = term_compare(&b->terms, left, comparison, right);
    return test || !right || !is_constant(right) ? test : binding_fail_at(b->binding, node->offset);
}

static const Expr *bind_comparison(Binder *b, const Node *node) {
    if (!node->with_any && (node_is_interval(node->args[0]) || node_is_interval(node->args[1])))
        return bind_interval_comparison(b, node->args[0], node->comparison, node->args[1]);
    Terms *t = &b->terms;
    const Expr *left = bind_expression(b, node->args[0]);
    TRY(left);
    if (node->with_any)
        return term_compare_any(t, bind_expression(b, node->args[1]), comparison_swapped(node->comparison), left);
    return range_of_comparison(t, compare_with(b, left, node->comparison, node->args[1]));
}

static const Expr *bind_between(Binder *b, const Node *node) {
    Terms *t = &b->terms;
    if (node_is_interval(node->args[1]) || node_is_interval(node->args[2])) {
        const Expr *from_low = bind_interval_comparison(b, node->args[0], COMPARE_GREATER_EQUAL, node->args[1]);
        TRY(from_low);
        return term_logic(
            t, EXPR_AND,
            TERM_LIST(from_low, bind_interval_comparison(b, node->args[0], COMPARE_LESS_EQUAL, node->args[2])));
    }
    const Expr *value = bind_expression(b, node->args[0]);
    if (value && value->type.id == TYPE_ARRAY) {
        const Expr *low = bind_expression(b, node->args[1]), *high = low ? bind_expression(b, node->args[2]) : NULL;
        TRY(high);
        if (means_any_element(value, low) && means_any_element(value, high))
            return term_any_between(t, value, low, high);
    }
    const Expr *from_low = range_of_comparison(t, compare_with(b, value, COMPARE_GREATER_EQUAL, node->args[1]));
    TRY(from_low);
    const Expr *to_high = range_of_comparison(t, compare_with(b, value, COMPARE_LESS_EQUAL, node->args[2]));
    return term_logic(t, EXPR_AND, TERM_LIST(from_low, to_high));
}

/* An OR of equalities, which term_logic gathers into lists. Values that already have the type skip that detour. */
static const Expr *bind_in(Binder *b, const Node *node) {
    Terms *t = &b->terms;
    const Expr *left = bind_expression(b, node->args[0]);
    TRY(left);
    Value *values = ARENA_ARRAY(t->arena, Value, node->arg_count, t->err);
    const Expr **tests = ARENA_ARRAY(t->arena, const Expr *, node->arg_count, t->err);
    TRY(values && tests);
    uint32_t value_count = 0, test_count = 0;
    for (uint32_t i = 1; i < node->arg_count; i++) {
        const Node *item = node->args[i];
        if (item->kind == NODE_LITERAL && !item->value.null && type_equal(item->value.type, left->type))
            values[value_count++] = item->value;
        else
            TRY(tests[test_count++] = compare_with(b, left, COMPARE_EQUAL, item));
    }
    if (value_count) tests[test_count++] = term_among(t, EXPR_IN, left, values, value_count);
    return term_logic(t, EXPR_OR, tests, test_count);
}

static const Expr *bind_case(Binder *b, const Node *node) {
    bool has_operand = node->arg_count % 2 == 0;
    uint32_t count = node->arg_count - has_operand;
    const Expr *operand = has_operand ? bind_expression(b, node->args[0]) : NULL;
    const Expr **args = ARENA_ARRAY(b->terms.arena, const Expr *, count, b->terms.err);
    TRY(args && (operand || !has_operand));
    b->terms.branch_depth++;
    for (uint32_t i = 0; i < count; i++) {
        const Node *part = node->args[i + has_operand];
        if (i % 2 || i == count - 1)
            TRY(args[i] = bind_expression(b, part));
        else
            TRY(args[i] = operand ? compare_with(b, operand, COMPARE_EQUAL, part) : bind_condition(b, part, "WHEN"));
    }
    b->terms.branch_depth--;
    return term_case(&b->terms, args, count);
}

static const Expr *bind_is_distinct(Binder *b, const Node *node) {
    const Expr *left = bind_expression(b, node->args[0]);
    return left ? term_is_distinct(&b->terms, left, bind_expression(b, node->args[1])) : NULL;
}

static const Expr *bind_parts(Binder *b, const Node *node) {
    Terms *t = &b->terms;
    bool compares = node->kind == NODE_COMPARE || node->kind == NODE_IN || node->kind == NODE_IS_DISTINCT;
    if (compares && node->args[0]->kind == NODE_ROW) return bind_row_test(b, node);
    switch (node->kind) {
    case NODE_LITERAL: return term_constant(t, node->value);
    case NODE_PARAMETER: return term_constant(t, *parameter_value(b, node));
    case NODE_COLUMN: return bind_name(b, node);
    case NODE_CALL: return bind_call(b, node);
    case NODE_CAST:
        return (node->cast.lenient ? term_try_cast : term_cast)(t, bind_expression(b, node->args[0]), node->cast.type);
    case NODE_AND:
    case NODE_OR: return bind_logic(b, node);
    case NODE_NOT: return term_not(t, bind_condition(b, node->args[0], "NOT"));
    case NODE_IS_NULL: return term_is_null(t, bind_expression(b, node->args[0]));
    case NODE_IS_DISTINCT: return bind_is_distinct(b, node);
    case NODE_COMPARE: return bind_comparison(b, node);
    case NODE_BETWEEN: return bind_between(b, node);
    case NODE_IN: return bind_in(b, node);
    case NODE_CASE: return bind_case(b, node);
    case NODE_SUBQUERY: return bind_subquery(b, node);
    case NODE_WINDOW: return bind_window_call(b, node);
    case NODE_ROW:
        error_set(t->err, ERR_INVALID, "a row of several values can only be compared with another row");
        break;
    case NODE_STAR:
        error_set(t->err, ERR_INVALID, "* can stand only by itself in the select list, or in count(*)");
        break;
    case NODE_INTERVAL:
    case NODE_TO_INTERVAL: term_refuse_interval(t); break;
    }
    return NULL;
}

static const Expr *bind_first_pass(Binder *b, const Node *node) {
    const Expr **known = &b->first_pass[node->number];
    if (*known) return *known;
    TRY(b->binding->expression_depth++ < DEEPEST_WITH_SUBQUERIES ||
        error_set(b->terms.err, ERR_LIMIT, "an expression and its subqueries are nested more than %d levels deep",
                  DEEPEST_WITH_SUBQUERIES));
    bool second_pass = b->second_pass;
    b->second_pass = false;
    *known = bind_parts(b, node);
    b->second_pass = second_pass;
    b->binding->expression_depth--;
    return *known;
}

const Expr *bind_expression(Binder *b, const Node *node) {
    const Expr *expr = bind_first_pass(b, node);
    if (expr && b->second_pass && !(expr = as_grouped(b, expr))) expr = bind_parts(b, node);
    return expr ? expr : binding_fail_at(b->binding, node->offset);
}
