/* The wire form, in the numbers and strings of base/wire.h. Each operator follows its inputs, after the count of all.
 * An expression is a tag: 0 for none; 1 for a new node, whose kind, type, arguments and details follow; or 2 + n for
 * the nth node finished since the columns last changed. */
#include "query/plan/memo.h"
#include "query/plan/plan_wire.h"
#include "query/plan/window.h"

typedef struct {
    const Plan *root;
    Buffer *out;
    Arena *scratch;
    Error *err;
    Memo tags;
} Writer;

static void write_details(Buffer *out, const Expr *expr) {
    switch (expr->kind) {
    case EXPR_COLUMN: wire_put_unsigned(out, expr->column); break;
    case EXPR_CONSTANT: wire_put_value(out, &expr->value); break;
    case EXPR_CAST: wire_put_unsigned(out, expr->lenient); break;
    case EXPR_COMPARE: wire_put_unsigned(out, expr->comparison); break;
    case EXPR_CALL:
        wire_put_text(out, expr->function->name);
        wire_put_unsigned(out, function_overload(expr->function));
        break;
    case EXPR_IN:
    case EXPR_CONTAINS:
        wire_put_unsigned(out, expr->value_count);
        for (uint32_t i = 0; i < expr->value_count; i++) wire_put_value(out, &expr->values[i]);
        break;
    default: break;
    }
}

static bool write_expr(Writer *w, const Expr *expr) {
    MemoKey key = {.first = (uintptr_t)expr};
    uintptr_t tag = memo_get(&w->tags, key).number;
    wire_put_unsigned(w->out, !expr ? WIRE_NO_EXPR : tag ? tag : WIRE_NEW_EXPR);
    if (!expr || tag) return true;
    wire_put_unsigned(w->out, expr->kind);
    wire_put_type(w->out, expr->type);
    wire_put_unsigned(w->out, expr->arg_count);
    for (uint32_t i = 0; i < expr->arg_count; i++) TRY(write_expr(w, expr->args[i]));
    write_details(w->out, expr);
    tag = WIRE_FIRST_EXPR + w->tags.count;
    MemoValue *place = memo_place(&w->tags, key, w->scratch, w->err);
    if (place) place->number = tag;
    return place;
}

static bool write_columns(Writer *w, const Plan *plan) {
    wire_put_unsigned(w->out, plan->expr_count);
    for (uint32_t i = 0; i < plan->expr_count; i++) TRY(write_expr(w, plan->exprs[i]));
    if (plan->kind == PLAN_AGGREGATE || plan->kind == PLAN_WINDOW) {
        wire_put_unsigned(w->out, plan->partial);
        wire_put_unsigned(w->out, plan->aggregate_count);
        for (uint32_t i = 0; i < plan->aggregate_count; i++) {
            const Aggregate *aggregate = &plan->aggregates[i];
            wire_put_unsigned(w->out, aggregate->kind);
            wire_put_unsigned(w->out, aggregate->distinct);
            TRY(write_expr(w, aggregate->arg) && write_expr(w, aggregate->filter));
        }
    }
    if (plan->kind == PLAN_WINDOW) window_write(w->out, plan->window);
    w->tags = (Memo){0};
    return true;
}

/* Over columns that no other expression reads. */
static bool write_lone_expr(Writer *w, const Expr *expr) {
    w->tags = (Memo){0};
    TRY(write_expr(w, expr));
    w->tags = (Memo){0};
    return true;
}

static bool write_key(Writer *w, const JoinKey *key) {
    wire_put_unsigned(w->out, key->nulls_match);
    return write_lone_expr(w, key->left) && write_lone_expr(w, key->right);
}

static bool write_join(Writer *w, const Plan *plan) {
    const Join *join = plan->join;
    ASSERT(!join->lateral);
    wire_put_unsigned(w->out, join->kind);
    wire_put_unsigned(w->out, join->key_count);
    for (uint32_t i = 0; i < join->key_count; i++) TRY(write_key(w, &join->keys[i]));
    wire_put_unsigned(w->out, join->order);
    return (!join->order || write_key(w, &join->ordered)) && write_lone_expr(w, plan->filter) &&
           write_lone_expr(w, join->test);
}

static void write_values(Buffer *out, const Plan *plan) {
    wire_put_unsigned(out, plan->column_count);
    for (uint32_t i = 0; i < plan->column_count; i++) wire_put_type(out, plan->types[i]);
    wire_put_unsigned(out, plan->value_row_count);
    for (size_t i = 0; i < (size_t)plan->value_row_count * plan->column_count; i++)
        wire_put_value(out, &plan->values[i]);
}

static bool is_cut(const Plan *plan, const Plan *root) { return plan->kind == PLAN_EXCHANGE && plan != root; }

static bool write_operator(Writer *w, const Plan *plan) {
    ASSERT(plan);
    /* Of the fragment that feeds this one, a server needs only the types. */
    Plan types = {PLAN_VALUES, .types = plan->types, .column_count = plan->column_count};
    if (plan->input) TRY(write_operator(w, is_cut(plan, w->root) ? &types : plan->input));
    if (plan->right) TRY(write_operator(w, plan->right));
    if (!plan->input || plan->right) w->tags = (Memo){0};
    wire_put_unsigned(w->out, plan->kind);
    wire_put_unsigned(w->out, plan->estimated_rows);
    switch (plan->kind) {
    case PLAN_KEEP:
    case PLAN_KEPT:
    case PLAN_NAMED:
    case PLAN_KIND_END: break;
    case PLAN_ONE_ROW:
    case PLAN_UNION: return true;
    case PLAN_VALUES: write_values(w->out, plan); return true;
    case PLAN_JOIN: return write_join(w, plan);
    case PLAN_UNNEST: wire_put_unsigned(w->out, plan->keeps_empty); return write_columns(w, plan);
    case PLAN_SCAN:
        wire_put_text(w->out, plan->table);
        wire_put_unsigned(w->out, plan->column_count);
        for (uint32_t i = 0; i < plan->column_count; i++) {
            wire_put_text(w->out, plan->paths[i]);
            wire_put_type(w->out, plan->types[i]);
        }
        return write_expr(w, plan->filter);
    case PLAN_FILTER: return write_expr(w, plan->filter);
    case PLAN_WINDOW:
    case PLAN_PROJECT:
    case PLAN_AGGREGATE: return write_columns(w, plan);
    case PLAN_SORT:
        wire_put_unsigned(w->out, plan->limit);
        wire_put_unsigned(w->out, plan->order_count);
        for (uint32_t i = 0; i < plan->order_count; i++) {
            wire_put_unsigned(w->out, plan->order[i].column);
            wire_put_unsigned(w->out, plan->order[i].descending);
            wire_put_unsigned(w->out, plan->order[i].nulls_first);
        }
        return true;
    case PLAN_LIMIT:
        wire_put_unsigned(w->out, plan->limit);
        wire_put_unsigned(w->out, plan->offset);
        return true;
    case PLAN_EXCHANGE:
        wire_put_unsigned(w->out, plan->exchange);
        wire_put_unsigned(w->out, plan->hashed_count);
        for (uint32_t i = 0; i < plan->hashed_count; i++) wire_put_unsigned(w->out, plan->hashed[i]);
        return true;
    }
    UNREACHABLE();
}

static uint32_t count_operators(const Plan *plan, const Plan *root) {
    if (!plan) return 0;
    return is_cut(plan, root) ? 2 : 1 + count_operators(plan->input, root) + count_operators(plan->right, root);
}

bool plan_write(Buffer *out, const Plan *fragment, Arena *scratch, Error *err) {
    wire_put_unsigned(out, count_operators(fragment, fragment));
    Writer writer = {.root = fragment, .out = out, .scratch = scratch, .err = err};
    return write_operator(&writer, fragment) && buffer_check(out, err);
}
