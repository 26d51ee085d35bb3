/* Reads what plan_write.c writes, checking every promise that plan.h and expr.h make to the engine. */
#include "base/cast.h"
#include "base/text/number.h"
#include "query/plan/plan_wire.h"
#include "query/plan/window.h"

typedef struct {
    const Expr *expr;
    uint32_t depth, terms;
} Finished;

typedef struct {
    WireReader *in;
    Arena *arena;
    Error *err;
    const Plan *columns; /* The operator whose columns expressions refer to. */
    Finished *finished;
    uint32_t finished_count, terms;
} Reader;

static bool require(Reader *r, bool condition) {
    if (!condition) *r->in = (WireReader){.failed = true};
    return wire_check(r->in, "a plan fragment", r->err);
}

static bool is_condition(const Expr *expr) { return expr->type.id == TYPE_BOOLEAN; }

static bool value_fits(const Value *value, Type type) {
    if (!type_equal(value->type, type)) return false;
    if (value->null) return true;
    if (type.id == TYPE_BOOLEAN) return value->integer == 0 || value->integer == 1;
    if (type.id != TYPE_DECIMAL) return type.id != TYPE_NULL;
    return decimal_fits(value->wide, type.precision);
}

static bool read_values(Reader *r, Expr *expr, Type type) {
    expr->value_count = wire_count(r->in);
    Value *values = ARENA_ARRAY(r->arena, Value, expr->value_count, r->err);
    TRY((expr->values = values) && require(r, expr->value_count > 0));
    for (uint32_t i = 0; i < expr->value_count; i++) {
        values[i] = wire_value(r->in);
        TRY(require(r, !values[i].null && value_fits(&values[i], type)));
        TRY(require(r, i == 0 || value_compare(&values[i - 1], &values[i]) < 0));
    }
    return true;
}

static bool read_function(Reader *r, Expr *expr) {
    Bytes name = wire_bytes(r->in);
    expr->function = function_find(name, (uint32_t)wire_at_most(r->in, UINT32_MAX));
    Signature signature;
    TRY(require(r, expr->function && expr->function->run) &&
        signature_of(expr->args, expr->arg_count, &signature, r->arena, r->err));
    TRY(require(r, function_resolve(name, &signature, r->err) == expr->function));
    bool fits = type_equal(signature.result, expr->type);
    for (uint32_t i = 0; i < expr->arg_count; i++) fits = fits && type_equal(signature.args[i], expr->args[i]->type);
    return require(r, fits);
}

static bool branches_fit(const Expr *expr) {
    for (uint32_t i = 0; i < expr->arg_count; i++) {
        bool is_when = expr->kind == EXPR_CASE && i % 2 == 0 && i + 1 < expr->arg_count;
        if (!type_equal(expr->args[i]->type, is_when ? TYPE(BOOLEAN) : expr->type)) return false;
    }
    return true;
}

static bool read_details(Reader *r, Expr *expr) {
    uint32_t count = expr->arg_count;
    Type first = count ? expr->args[0]->type : TYPE(NULL);
    switch (expr->kind) {
    case EXPR_COLUMN:
        expr->column = (uint32_t)wire_at_most(r->in, UINT32_MAX);
        return require(r, !count && expr->column < r->columns->column_count &&
                              type_equal(expr->type, r->columns->types[expr->column]));
    case EXPR_CONSTANT:
        expr->value = wire_value(r->in);
        return require(r, !count && value_fits(&expr->value, expr->type));
    case EXPR_CAST:
        expr->lenient = wire_at_most(r->in, 1);
        return require(r, count == 1 && cast_exists(first, expr->type));
    case EXPR_CALL: return read_function(r, expr);
    case EXPR_AND:
    case EXPR_OR: return require(r, count >= 2 && is_condition(expr) && branches_fit(expr));
    case EXPR_NOT: return require(r, count == 1 && is_condition(expr) && branches_fit(expr));
    case EXPR_IS_NULL: return require(r, count == 1 && is_condition(expr));
    case EXPR_COMPARE:
        expr->comparison = (Comparison)wire_at_most(r->in, COMPARE_GREATER_EQUAL);
        return require(r,
                       count == 2 && is_condition(expr) && expr->comparison && type_equal(first, expr->args[1]->type));
    case EXPR_IN: return require(r, count == 1 && is_condition(expr)) && read_values(r, expr, first);
    case EXPR_CONTAINS:
        return require(r, count == 1 && is_condition(expr) && first.id == TYPE_ARRAY) &&
               read_values(r, expr, TYPE(MIXED));
    case EXPR_CASE: return require(r, count >= 3 && count % 2 == 1 && branches_fit(expr));
    case EXPR_COALESCE: return require(r, count >= 1 && branches_fit(expr));
    case EXPR_OUTER: break;
    }
    return require(r, false);
}

/* `room` is how many levels the expression may have. */
static bool read_node(Reader *r, uint32_t room, Finished *node) {
    *node = (Finished){0};
    uint64_t tag = wire_at_most(r->in, WIRE_NEW_EXPR + r->finished_count);
    if (tag == WIRE_NO_EXPR) return require(r, true);
    if (tag >= WIRE_FIRST_EXPR) {
        ASSERT(r->finished);
        *node = r->finished[tag - WIRE_FIRST_EXPR];
        r->terms += node->terms;
        return require(r, node->depth <= room && r->terms <= EXPR_MAX_TERMS);
    }
    uint32_t terms_before = r->terms++;
    ExprKind kind = (ExprKind)wire_at_most(r->in, EXPR_COALESCE);
    Type type = wire_type(r->in);
    Expr *expr = expr_make(kind, type, wire_count(r->in), r->arena, r->err);
    TRY(expr && require(r, room > 0 && r->terms <= EXPR_MAX_TERMS));
    for (uint32_t i = 0; i < expr->arg_count; i++) {
        Finished arg;
        TRY(read_node(r, room - 1, &arg) && require(r, arg.expr));
        expr->args[i] = arg.expr;
        node->depth = MAX(node->depth, arg.depth);
    }
    *node = (Finished){expr, node->depth + 1, r->terms - terms_before};
    return read_details(r, expr) && ARENA_PUSH(r->arena, r->finished, r->finished_count, *node, r->err);
}

static bool read_expr(Reader *r, const Expr **expr) {
    Finished node;
    TRY(read_node(r, EXPR_MAX_DEPTH, &node));
    *expr = node.expr;
    return true;
}

static bool read_filter(Reader *r, const Expr **filter) {
    return read_expr(r, filter) && require(r, !*filter || is_condition(*filter));
}

static const char *read_name(Reader *r) {
    Bytes name = wire_bytes(r->in);
    return require(r, !name.size || !memchr(name.data, '\0', name.size)) ? arena_text(r->arena, name, r->err) : NULL;
}

static bool read_scan(Reader *r, Plan *scan) {
    TRY(scan->table = read_name(r));
    scan->column_count = wire_count(r->in);
    const char **paths = ARENA_ARRAY(r->arena, const char *, scan->column_count, r->err);
    Type *types = ARENA_ARRAY(r->arena, Type, scan->column_count, r->err);
    TRY((scan->paths = paths) && (scan->types = types));
    for (uint32_t i = 0; i < scan->column_count; i++) {
        TRY(paths[i] = read_name(r));
        types[i] = wire_type(r->in);
    }
    r->columns = scan;
    return read_filter(r, &scan->filter);
}

static bool aggregate_fits(const Aggregate *aggregate) {
    if (!aggregate->arg) return aggregate->kind == AGGREGATE_COUNT && !aggregate->distinct;
    return aggregate_takes(aggregate->kind, aggregate->arg->type);
}

static bool read_aggregates(Reader *r, Plan *plan) {
    plan->partial = wire_at_most(r->in, 1);
    plan->aggregate_count = wire_count(r->in);
    Aggregate *aggregates = ARENA_ARRAY(r->arena, Aggregate, plan->aggregate_count, r->err);
    TRY(plan->aggregates = aggregates);
    for (Aggregate *aggregate = aggregates; aggregate < aggregates + plan->aggregate_count; aggregate++) {
        aggregate->kind = (AggregateKind)wire_at_most(r->in, AGGREGATE_KIND_END - 1);
        aggregate->distinct = wire_at_most(r->in, 1);
        TRY(read_expr(r, &aggregate->arg) && read_filter(r, &aggregate->filter) &&
            require(r, aggregate_fits(aggregate)));
        aggregate->type = aggregate_type(aggregate->kind, aggregate->arg ? aggregate->arg->type : TYPE(NULL));
    }
    return true;
}

static bool read_columns(Reader *r, Plan *plan) {
    plan->expr_count = wire_count(r->in);
    const Expr **exprs = ARENA_ARRAY(r->arena, const Expr *, plan->expr_count, r->err);
    TRY(plan->exprs = exprs);
    for (uint32_t i = 0; i < plan->expr_count; i++)
        TRY(read_expr(r, &exprs[i]) &&
            require(r, exprs[i] && (plan->kind != PLAN_UNNEST || exprs[i]->type.id == TYPE_ARRAY)));
    if (plan->kind == PLAN_AGGREGATE || plan->kind == PLAN_WINDOW) TRY(read_aggregates(r, plan));
    if (plan->kind == PLAN_WINDOW) TRY(plan->window = window_read(r->in, plan, r->arena, r->err));
    r->finished_count = 0;
    return plan_derive_types(plan, r->arena, r->err);
}

static bool read_sort(Reader *r, Plan *plan) {
    plan->limit = wire_unsigned(r->in);
    plan->order_count = wire_count(r->in);
    SortKey *order = ARENA_ARRAY(r->arena, SortKey, plan->order_count, r->err);
    TRY((plan->order = order) && require(r, plan->order_count && plan->column_count));
    for (uint32_t i = 0; i < plan->order_count; i++) {
        order[i].column = (uint32_t)wire_at_most(r->in, plan->column_count - 1);
        order[i].descending = wire_at_most(r->in, 1);
        order[i].nulls_first = wire_at_most(r->in, 1);
    }
    return true;
}

static bool read_exchange(Reader *r, Plan *plan) {
    plan->exchange = (ExchangeKind)wire_at_most(r->in, EXCHANGE_HASH_VALUE);
    plan->hashed_count = wire_count(r->in);
    uint32_t *hashed = ARENA_ARRAY(r->arena, uint32_t, plan->hashed_count, r->err);
    TRY((plan->hashed = hashed) && require(r, plan->exchange != EXCHANGE_GATHER));
    for (uint32_t i = 0; i < plan->hashed_count; i++) {
        hashed[i] = (uint32_t)wire_at_most(r->in, UINT32_MAX);
        TRY(require(r, hashed[i] < plan->column_count));
    }
    return true;
}

/* Over columns that no other expression reads. */
static bool read_lone_expr(Reader *r, const Plan *columns, const Expr **expr) {
    r->columns = columns;
    r->finished_count = 0;
    TRY(read_expr(r, expr));
    r->finished_count = 0;
    return true;
}

static bool read_key(Reader *r, const Plan *plan, JoinKey *key) {
    key->nulls_match = wire_at_most(r->in, 1);
    return read_lone_expr(r, plan->input, &key->left) && read_lone_expr(r, plan->right, &key->right) &&
           require(r, key->left && key->right && type_equal(key->left->type, key->right->type));
}

static bool read_join(Reader *r, Plan *plan) {
    Join *join = ARENA_NEW(r->arena, Join, r->err);
    const Plan *pair = plan_pair(plan, r->arena, r->err);
    TRY((plan->join = join) && pair);
    join->kind = (JoinKind)wire_at_most(r->in, JOIN_RIGHT_ANTI);
    join->key_count = wire_count(r->in);
    JoinKey *keys = ARENA_ARRAY(r->arena, JoinKey, join->key_count, r->err);
    TRY(join->keys = keys);
    for (uint32_t i = 0; i < join->key_count; i++) TRY(read_key(r, plan, &keys[i]));
    join->order = (Comparison)wire_at_most(r->in, COMPARE_GREATER_EQUAL);
    if (join->order)
        TRY(require(r, join->kind <= JOIN_LEFT && join->order != COMPARE_EQUAL && join->order != COMPARE_NOT_EQUAL) &&
            read_key(r, plan, &join->ordered));
    TRY(read_lone_expr(r, pair, &plan->filter) && read_lone_expr(r, pair, &join->test));
    return require(r, (!plan->filter || is_condition(plan->filter)) &&
                          (!join->test || (join->kind == JOIN_MARK && is_condition(join->test)))) &&
           plan_derive_types(plan, r->arena, r->err);
}

static bool read_rows(Reader *r, Plan *plan) {
    plan->column_count = wire_count(r->in);
    Type *types = ARENA_ARRAY(r->arena, Type, plan->column_count, r->err);
    TRY(plan->types = types);
    for (uint32_t i = 0; i < plan->column_count; i++) types[i] = wire_type(r->in);
    plan->value_row_count = (uint32_t)wire_at_most(r->in, UINT32_MAX);
    size_t count = (size_t)plan->value_row_count * plan->column_count;
    TRY(require(r, count <= r->in->rest.size));
    Value *values = ARENA_ARRAY(r->arena, Value, count, r->err);
    TRY(plan->values = values);
    for (size_t i = 0; i < count; i++) {
        values[i] = wire_value(r->in);
        TRY(require(r, value_fits(&values[i], types[i % plan->column_count])));
    }
    return true;
}

static bool sides_agree(const Plan *plan) {
    TRY(plan->right && plan->column_count == plan->right->column_count);
    for (uint32_t i = 0; i < plan->column_count; i++) TRY(type_equal(plan->types[i], plan->right->types[i]));
    return true;
}

static bool read_operator(Reader *r, Plan *plan) {
    r->columns = plan->input;
    if (!plan->input || plan->right) r->finished_count = 0;
    plan->estimated_rows = wire_unsigned(r->in);
    switch (plan->kind) {
    case PLAN_ONE_ROW: return true;
    case PLAN_SCAN: return read_scan(r, plan);
    case PLAN_VALUES: return read_rows(r, plan);
    case PLAN_UNION: return require(r, sides_agree(plan));
    case PLAN_JOIN: return read_join(r, plan);
    case PLAN_UNNEST: plan->keeps_empty = wire_at_most(r->in, 1); return read_columns(r, plan);
    case PLAN_FILTER: return read_filter(r, &plan->filter) && require(r, plan->filter);
    case PLAN_WINDOW:
    case PLAN_PROJECT:
    case PLAN_AGGREGATE: return read_columns(r, plan);
    case PLAN_EXCHANGE: return read_exchange(r, plan);
    case PLAN_SORT: return read_sort(r, plan);
    case PLAN_LIMIT:
        plan->limit = wire_unsigned(r->in);
        plan->offset = wire_unsigned(r->in);
        return true;
    default: return require(r, false);
    }
}

const Plan *plan_read(WireReader *in, Arena *arena, Error *err) {
    Reader reader = {.in = in, .arena = arena, .err = err};
    uint32_t count = (uint32_t)wire_at_most(in, PLAN_MAX_OPERATORS), height = 0;
    const Plan **stack = ARENA_ARRAY(arena, const Plan *, count, err);
    TRY(stack);
    while (count--) {
        PlanKind kind = (PlanKind)wire_at_most(in, PLAN_KIND_END - 1);
        bool is_leaf = kind == PLAN_ONE_ROW || kind == PLAN_SCAN || kind == PLAN_VALUES;
        uint32_t inputs = kind == PLAN_JOIN || kind == PLAN_UNION ? 2 : !is_leaf;
        TRY(require(&reader, height >= inputs));
        height -= inputs;
        Plan *plan = plan_make(kind, inputs ? stack[height] : NULL, arena, err);
        TRY(plan);
        if (inputs == 2) plan->right = stack[height + 1];
        TRY(read_operator(&reader, plan));
        stack[height++] = plan;
    }
    return require(&reader, height == 1) ? stack[0] : NULL;
}
