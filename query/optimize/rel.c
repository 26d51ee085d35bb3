#include "query/optimize/rel.h"

/* Lowering merges some operators, and checks the real limit. */
enum { MOST_OPERATORS = 2 * PLAN_MAX_OPERATORS };

const Rel *rel_make(Optimizer *o, Rel shape) {
    bool is_leaf =
        shape.kind == PLAN_SCAN || shape.kind == PLAN_VALUES || shape.kind == PLAN_ONE_ROW || shape.kind == PLAN_KEPT;
    TRY((is_leaf || shape.input) && (shape.right || (shape.kind != PLAN_JOIN && shape.kind != PLAN_UNION)));
    shape.size = 1 + (shape.input ? shape.input->size : 0) + (shape.right ? shape.right->size : 0);
    if (shape.size > MOST_OPERATORS) {
        plan_too_large(o->err);
        return NULL;
    }
    bool passes = shape.input && shape.kind != PLAN_AGGREGATE && shape.kind != PLAN_UNION;
    ColumnSet none = {0}, left = passes ? shape.input->columns : none;
    if (passes && !shape.right && !shape.made.count)
        shape.columns = left;
    else
        TRY(set_make(o, left, passes && shape.right ? shape.right->columns : none, shape.made, &shape.columns));
    Rel *rel = ARENA_ARRAY(o->arena, Rel, 1, o->err);
    if (rel) *rel = shape;
    return rel;
}

const Rel *rel_over(Optimizer *o, const Rel *rel, const Rel *input, const Rel *right) {
    if (input == rel->input && right == rel->right) return rel;
    Rel shape = *rel;
    shape.input = input;
    shape.right = right;
    return rel_make(o, shape);
}

const Rel *rel_filter(Optimizer *o, const Rel *input, Exprs conditions) {
    return conditions.count ? rel_make(o, (Rel){PLAN_FILTER, input, .conditions = conditions}) : input;
}

const Rel *rel_compute(Optimizer *o, const Rel *input, Exprs made, Exprs exprs) {
    return made.count ? rel_make(o, (Rel){PLAN_PROJECT, input, .made = made, .exprs = exprs}) : input;
}

bool rel_add_keys(Optimizer *o, Rel *aggregate, Exprs keys, Exprs *columns) {
    Exprs made = {0}, exprs = {0};
    *columns = (Exprs){0};
    EACH_EXPR (key, keys) TRY(exprs_add(o, columns, new_column(o, key->type, key)));
    TRY(exprs_add_all(o, &made, *columns) && exprs_add_all(o, &made, aggregate->made) &&
        exprs_add_all(o, &exprs, keys) && exprs_add_all(o, &exprs, aggregate->exprs));
    aggregate->made = made;
    aggregate->exprs = exprs;
    return true;
}

static JoinKey *copy_keys(Optimizer *o, Join *join, uint32_t more) {
    JoinKey *keys = ARENA_ARRAY(o->arena, JoinKey, join->key_count + more, o->err);
    TRY(keys);
    copy_bytes(keys, join->keys, join->key_count * sizeof *keys);
    join->keys = keys;
    return keys;
}

bool rel_match(Optimizer *o, Rel *join, Exprs left, Exprs right) {
    JoinKey *keys = copy_keys(o, &join->join, left.count);
    TRY(keys);
    for (uint32_t i = 0; i < left.count; i++)
        keys[join->join.key_count++] = (JoinKey){left.items[i], right.items[i], true};
    return true;
}

bool rel_map(Optimizer *o, Mapper *mapper, Rel *rel) {
    Join *join = &rel->join;
    JoinKey *keys = copy_keys(o, join, 0);
    Aggregate *aggregates = ARENA_ARRAY(o->arena, Aggregate, rel->aggregate_count, o->err);
    TRY(keys && aggregates);
    for (uint32_t i = 0; i < join->key_count; i++)
        TRY(map_expr(o, mapper, &keys[i].left) && map_expr(o, mapper, &keys[i].right));
    for (uint32_t i = 0; i < rel->aggregate_count; i++) {
        aggregates[i] = rel->aggregates[i];
        TRY(map_expr(o, mapper, &aggregates[i].arg) && map_expr(o, mapper, &aggregates[i].filter));
    }
    rel->aggregates = aggregates;
    return map_exprs(o, mapper, &rel->exprs) && map_exprs(o, mapper, &rel->right_columns) &&
           map_exprs(o, mapper, &rel->conditions) && map_expr(o, mapper, &join->test) &&
           map_expr(o, mapper, &join->ordered.left) && map_expr(o, mapper, &join->ordered.right);
}

static bool either(const Expr *first, const Expr *second, ExprTest test, void *context) {
    return (first && test(context, first)) || (second && test(context, second));
}

bool rel_any_expr(const Rel *rel, ExprTest test, void *context) {
    const Exprs lists[] = {rel->exprs, rel->right_columns, rel->conditions};
    const Join *join = &rel->join;
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        EACH_EXPR (expr, lists[i])
            if (test(context, expr)) return true;
    for (uint32_t i = 0; i < join->key_count; i++)
        if (either(join->keys[i].left, join->keys[i].right, test, context)) return true;
    for (uint32_t i = 0; i < rel->aggregate_count; i++)
        if (either(rel->aggregates[i].arg, rel->aggregates[i].filter, test, context)) return true;
    return either(join->test, NULL, test, context) || either(join->ordered.left, join->ordered.right, test, context);
}

static bool touches(void *set, const Expr *expr) { return expr_touches(expr, *(ColumnSet *)set); }

bool rel_touches(const Rel *rel, ColumnSet set) { return rel_any_expr(rel, touches, &set); }

static bool is_impure(void *context, const Expr *expr) { return !expr_is_pure(expr); }

bool rel_is_pure(const Rel *rel) { return !rel_any_expr(rel, is_impure, NULL); }

static bool needs_guard(void *context, const Expr *expr) { return expr_needs_guard(expr); }

bool rel_needs_guard(const Rel *rel) { return rel->join.kind == JOIN_SINGLE || rel_any_expr(rel, needs_guard, NULL); }

bool tree_touches(const Rel *rel, ColumnSet set) {
    return rel && (rel_touches(rel, set) || tree_touches(rel->input, set) || tree_touches(rel->right, set));
}

bool rel_turn(Optimizer *o, Rel *join) {
    static const JoinKind turned[] = {
        [JOIN_INNER] = JOIN_INNER,     [JOIN_LEFT] = JOIN_RIGHT,      [JOIN_RIGHT] = JOIN_LEFT,
        [JOIN_FULL] = JOIN_FULL,       [JOIN_SEMI] = JOIN_RIGHT_SEMI, [JOIN_ANTI] = JOIN_RIGHT_ANTI,
        [JOIN_RIGHT_SEMI] = JOIN_SEMI, [JOIN_RIGHT_ANTI] = JOIN_ANTI};
    JoinKey *keys = copy_keys(o, &join->join, 0);
    TRY(keys);
    for (uint32_t i = 0; i < join->join.key_count; i++)
        keys[i] = (JoinKey){keys[i].right, keys[i].left, keys[i].nulls_match};
    const Rel *left = join->input;
    join->input = join->right;
    join->right = left;
    join->join.kind = turned[join->join.kind];
    return true;
}
