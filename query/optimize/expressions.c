#include "query/optimize/expressions.h"

#include "base/cast.h"

enum { TOPIC_COLUMN, TOPIC_NODE };

bool sets_meet(ColumnSet first, ColumnSet second) {
    for (uint32_t i = 0; i < MIN(first.word_count, second.word_count); i++)
        if (first.words[i] & second.words[i]) return true;
    return false;
}

bool set_make(Optimizer *o, ColumnSet first, ColumnSet second, Exprs more, ColumnSet *set) {
    set->word_count = DIVIDE_UP(o->column_count, 64);
    TRY(set->words = ARENA_ZEROS(o->arena, uint64_t, set->word_count, o->err));
    for (uint32_t i = 0; i < first.word_count; i++) set->words[i] = first.words[i];
    for (uint32_t i = 0; i < second.word_count; i++) set->words[i] |= second.words[i];
    EACH_EXPR (column, more) set_add(*set, column->column);
    return true;
}

const Expr *new_column(Optimizer *o, Type type, const Expr *definition) {
    TRY(ARENA_PUSH(o->arena, o->columns, o->column_count, (ColumnInfo){.definition = definition}, o->err));
    return expr_column(o->column_count - 1, type, o->arena, o->err);
}

bool exprs_add(Optimizer *o, Exprs *list, const Expr *expr) {
    return expr && ARENA_PUSH(o->arena, list->items, list->count, expr, o->err);
}

bool exprs_add_all(Optimizer *o, Exprs *list, Exprs more) {
    EACH_EXPR (expr, more) TRY(exprs_add(o, list, expr));
    return true;
}

bool exprs_add_parts(Optimizer *o, Exprs *list, ExprKind kind, const Expr *expr) {
    if (!expr || expr->kind != kind) return !expr || exprs_add(o, list, expr);
    for (uint32_t i = 0; i < expr->arg_count; i++) TRY(exprs_add_parts(o, list, kind, expr->args[i]));
    return true;
}

bool exprs_have(Exprs list, const Expr *expr) {
    EACH_EXPR (item, list)
        if (item == expr) return true;
    return false;
}

const Expr *make_logic(Optimizer *o, ExprKind kind, Exprs parts) {
    if (parts.count == 1) return *parts.items;
    Expr *logic = expr_make(kind, TYPE(BOOLEAN), parts.count, o->arena, o->err);
    for (uint32_t i = 0; logic && i < parts.count; i++) logic->args[i] = parts.items[i];
    return logic;
}

const Expr *make_binary(Optimizer *o, ExprKind kind, Type type, const Expr *first, const Expr *second) {
    Expr *expr = first && second ? expr_make(kind, type, 2, o->arena, o->err) : NULL;
    TRY(expr);
    expr->args[0] = first;
    expr->args[1] = second;
    return expr;
}

const Expr *make_equality(Optimizer *o, const Expr *left, const Expr *right) {
    bool swapped = left && left->kind == EXPR_CONSTANT;
    Expr *expr = (Expr *)make_binary(o, EXPR_COMPARE, TYPE(BOOLEAN), swapped ? right : left, swapped ? left : right);
    if (expr) expr->comparison = COMPARE_EQUAL;
    return expr;
}

const Expr *make_constant(Optimizer *o, Value value) {
    Expr *expr = expr_make(EXPR_CONSTANT, value.type, 0, o->arena, o->err);
    if (expr) expr->value = value;
    return expr;
}

bool expr_touches(const Expr *expr, ColumnSet set) {
    return expr && (expr->kind == EXPR_COLUMN ? set_has(set, expr->column)
                                              : exprs_touch((Exprs){expr->args, expr->arg_count}, set));
}

bool exprs_touch(Exprs list, ColumnSet set) {
    EACH_EXPR (expr, list)
        if (expr_touches(expr, set)) return true;
    return false;
}

bool expr_is_pure(const Expr *expr) {
    for (uint32_t i = 0; expr && i < expr->arg_count; i++) TRY(expr_is_pure(expr->args[i]));
    return !expr || expr->kind != EXPR_CALL || expr->function->flags & FN_PURE;
}

bool expr_can_fail(const Expr *expr) {
    for (uint32_t i = 0; expr && i < expr->arg_count; i++)
        if (expr_can_fail(expr->args[i])) return true;
    return expr &&
           (expr->kind == EXPR_CALL ? !(expr->function->flags & FN_TOTAL) : expr->kind == EXPR_CAST && !expr->lenient);
}

static bool node_needs_guard(const Expr *expr) {
    uint32_t flags = expr->kind == EXPR_CALL ? expr->function->flags : 0;
    if (flags & FN_DIVIDES) return expr->args[1]->kind != EXPR_CONSTANT;
    if (flags & FN_READS_JSON) return expr->args[0]->type.id == TYPE_VARCHAR;
    if (flags & FN_PARTIAL) return true;
    TRY(expr->kind == EXPR_CAST && !expr->lenient);
    Type from = expr->args[0]->type;
    return !type_is_number(from) && !type_is_time(from) && cast_can_fail(from, expr->type);
}

bool expr_needs_guard(const Expr *expr) {
    for (uint32_t i = 0; i < expr->arg_count; i++)
        if (expr_needs_guard(expr->args[i])) return true;
    return node_needs_guard(expr);
}

uint32_t expr_size(const Expr *expr) {
    uint32_t size = expr != NULL;
    for (uint32_t i = 0; expr && i < expr->arg_count; i++) size += expr_size(expr->args[i]);
    return size;
}

/* The scan that the first column read comes from, or else that column. NULL for an expression that reads none. */
static const void *first_source(const Optimizer *o, const Expr *expr) {
    if (expr->kind == EXPR_COLUMN) {
        const ColumnInfo *column = &o->columns[expr->column];
        return column->scan ? (const void *)column->scan : column;
    }
    const void *source = NULL;
    for (uint32_t i = 0; !source && i < expr->arg_count; i++) source = first_source(o, expr->args[i]);
    return source;
}

bool stays_behind(const Optimizer *o, const Expr *condition) {
    TRY(expr_needs_guard(condition));
    if (!is_equality(condition)) return true;
    const void *first = first_source(o, condition->args[0]), *second = first_source(o, condition->args[1]);
    return !first || !second || first == second;
}

bool split_equality(const Expr *expr, ColumnSet left, ColumnSet right, JoinKey *key) {
    TRY(is_equality(expr) && expr_is_pure(expr));
    bool swapped = expr_touches(expr->args[0], right);
    *key = (JoinKey){expr->args[swapped], expr->args[!swapped]};
    return expr_touches(key->left, left) && !expr_touches(key->left, right) && expr_touches(key->right, right) &&
           !expr_touches(key->right, left);
}

bool mapper_set(Optimizer *o, Mapper *mapper, Exprs columns, Exprs replacements) {
    for (uint32_t i = 0; i < replacements.count; i++) {
        MemoValue *place =
            memo_place(&mapper->memo, (MemoKey){TOPIC_COLUMN, columns.items[i]->column}, o->arena, o->err);
        TRY(place);
        place->pointer = replacements.items[i];
    }
    return true;
}

static const Expr *map_node(Optimizer *o, Mapper *mapper, const Expr *expr) {
    if (!expr->arg_count && mapper->leaf) return mapper->leaf(mapper, o, expr);
    if (!expr->arg_count) {
        const Expr *replacement = memo_get(&mapper->memo, (MemoKey){TOPIC_COLUMN, expr->column}).pointer;
        return replacement ? replacement : expr;
    }
    Expr *copy = expr_make(expr->kind, expr->type, expr->arg_count, o->arena, o->err);
    TRY(copy);
    const Expr **args = copy->args;
    *copy = *expr;
    copy->args = args;
    bool changed = false;
    for (uint32_t i = 0; i < expr->arg_count; i++) {
        args[i] = expr->args[i];
        TRY(map_expr(o, mapper, &args[i]));
        changed |= args[i] != expr->args[i];
    }
    return changed ? copy : expr;
}

bool map_expr(Optimizer *o, Mapper *mapper, const Expr **expr) {
    if (!*expr || (!(*expr)->arg_count && (*expr)->kind != EXPR_COLUMN && (*expr)->kind != EXPR_OUTER)) return true;
    MemoValue *known = memo_place(&mapper->memo, (MemoKey){TOPIC_NODE, (uintptr_t)*expr}, o->arena, o->err);
    TRY(known && (known->pointer || (known->pointer = map_node(o, mapper, *expr))));
    *expr = known->pointer;
    return true;
}

bool map_exprs(Optimizer *o, Mapper *mapper, Exprs *list) {
    Exprs mapped = {0};
    EACH_EXPR (expr, *list) TRY(map_expr(o, mapper, &expr) && exprs_add(o, &mapped, expr));
    *list = mapped;
    return true;
}
