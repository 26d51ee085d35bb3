#include "query/plan/explain.h"

#include "base/cast.h"
#include "base/text/ascii.h"
#include "base/text/utf8.h"
#include "query/plan/window.h"

#include <inttypes.h>

/* A column is shown as the expression that made it, so text would otherwise double with each subquery. */
enum { LONGEST_EXPRESSION = 1000 };

typedef struct {
    Buffer line;
    size_t stop;         /* The size of the line at which the current expression is cut short. */
    const Bytes *labels; /* Of the columns that expressions refer to. */
    Bytes *lines;
    uint32_t line_count;
    Arena *arena;
    Error *err;
} Explainer;

static bool has_room(const Explainer *e) { return e->line.size <= e->stop && !e->line.failed; }

static void put_value(Explainer *e, const Value *value) {
    Buffer *out = &e->line;
    TypeId id = value->type.id;
    bool quoted = !value->null && id >= TYPE_DATE && id <= TYPE_BINARY;
    if (quoted && id != TYPE_VARCHAR) buffer_printf(out, "%s ", type_name(value->type).text);
    if (quoted) buffer_char(out, '\'');
    if (value->null)
        buffer_text(out, "NULL");
    else if (id != TYPE_VARCHAR)
        value_put_text(out, value);
    else
        for (size_t i = 0; i < value->text.size && has_room(e); i++)
            buffer_append(out, value->text.data[i] == '\'' ? "''" : &value->text.data[i],
                          1 + (value->text.data[i] == '\''));
    if (quoted) buffer_char(out, '\'');
}

static bool is_operator(const Expr *expr) {
    return expr->kind == EXPR_CALL && !ascii_is_letter(expr->function->name[0]);
}
static bool is_logic(const Expr *expr) { return expr->kind == EXPR_AND || expr->kind == EXPR_OR; }
static bool is_test(const Expr *expr) { return expr->kind >= EXPR_NOT && expr->kind <= EXPR_CONTAINS; }

static void put_expr(Explainer *e, const Expr *expr);

static void put_operand(Explainer *e, const Expr *parent, uint32_t index) {
    const Expr *arg = parent->args[index];
    bool parentheses =
        is_logic(arg) || (is_test(arg) && !is_logic(parent)) || (is_operator(arg) && is_operator(parent));
    if (parentheses) buffer_char(&e->line, '(');
    put_expr(e, arg);
    if (parentheses) buffer_char(&e->line, ')');
}

static void put_infix(Explainer *e, const Expr *expr, const char *symbol) {
    for (uint32_t i = 0; i < expr->arg_count && has_room(e); i++) {
        if (i || expr->arg_count == 1) buffer_printf(&e->line, i ? " %s " : "%s ", symbol);
        put_operand(e, expr, i);
    }
}

static void put_call(Explainer *e, const Expr *expr, const char *name) {
    buffer_printf(&e->line, "%s(", name);
    for (uint32_t i = 0; i < expr->arg_count && has_room(e); i++) {
        if (i) buffer_text(&e->line, ", ");
        put_expr(e, expr->args[i]);
    }
    buffer_char(&e->line, ')');
}

static void put_expr(Explainer *e, const Expr *expr) {
    Buffer *out = &e->line;
    switch (expr->kind) {
    case EXPR_COLUMN: buffer_append(out, e->labels[expr->column].data, e->labels[expr->column].size); break;
    case EXPR_CONSTANT: put_value(e, &expr->value); break;
    case EXPR_OUTER: buffer_printf(out, "outer(%u, %u)", expr->depth, expr->column); break;
    case EXPR_CAST:
        buffer_text(out, expr->lenient ? "TRY_CAST(" : "CAST(");
        put_expr(e, expr->args[0]);
        buffer_printf(out, " AS %s)", type_name(expr->type).text);
        break;
    case EXPR_CALL: (is_operator(expr) ? put_infix : put_call)(e, expr, expr->function->name); break;
    case EXPR_COALESCE: put_call(e, expr, "coalesce"); break;
    case EXPR_AND: put_infix(e, expr, "AND"); break;
    case EXPR_OR: put_infix(e, expr, "OR"); break;
    case EXPR_NOT: put_infix(e, expr, "NOT"); break;
    case EXPR_COMPARE: put_infix(e, expr, comparison_symbol(expr->comparison)); break;
    case EXPR_IS_NULL:
        put_operand(e, expr, 0);
        buffer_text(out, " IS NULL");
        break;
    case EXPR_IN:
    case EXPR_CONTAINS:
        put_operand(e, expr, 0);
        buffer_text(out, expr->kind == EXPR_IN ? " IN (" : " CONTAINS ANY (");
        for (uint32_t i = 0; i < expr->value_count && has_room(e); i++) {
            if (i) buffer_text(out, ", ");
            put_value(e, &expr->values[i]);
        }
        buffer_char(out, ')');
        break;
    case EXPR_CASE:
        buffer_text(out, "CASE");
        for (uint32_t i = 0; i < expr->arg_count && has_room(e); i++) {
            buffer_text(out, i % 2 ? " THEN " : i + 1 < expr->arg_count ? " WHEN " : " ELSE ");
            put_expr(e, expr->args[i]);
        }
        buffer_text(out, " END");
        break;
    }
}

static void put_bounded(Explainer *e, const char *before, const Expr *expr) {
    buffer_text(&e->line, before);
    e->stop = e->line.size + LONGEST_EXPRESSION;
    put_expr(e, expr);
    if (e->line.size <= e->stop) return;
    e->line.size = e->stop;
    while (utf8_is_continuation(e->line.data[e->line.size])) e->line.size--;
    buffer_text(&e->line, "...");
}

static void put_aggregate(Explainer *e, const Aggregate *aggregate, bool merges) {
    if (merges) {
        put_bounded(e, "", aggregate->arg);
        return;
    }
    buffer_printf(&e->line, "%s(%s", aggregate_name(aggregate->kind), aggregate->arg ? "" : "*");
    if (aggregate->arg) put_bounded(e, aggregate->distinct ? "DISTINCT " : "", aggregate->arg);
    if (aggregate->filter) put_bounded(e, ") FILTER (WHERE ", aggregate->filter);
    buffer_char(&e->line, ')');
}

static bool keep_text(Explainer *e, size_t start, Bytes *text) {
    TRY(buffer_check(&e->line, e->err));
    text->size = e->line.size - start;
    return (text->data = arena_text(e->arena, (Bytes){e->line.data + start, text->size}, e->err));
}

/* Lists the columns that an operator makes, and labels them for those above it. */
static bool put_columns(Explainer *e, const Plan *plan) {
    bool is_aggregate = plan->kind == PLAN_AGGREGATE;
    ASSERT(plan->input || !is_aggregate);
    bool merges = is_aggregate && plan->input->kind == PLAN_EXCHANGE && plan->input->input->kind == PLAN_AGGREGATE;
    Bytes *labels = ARENA_ARRAY(e->arena, Bytes, plan->column_count, e->err);
    TRY(labels);
    if (plan->partial || merges) buffer_text(&e->line, merges ? "Merge " : "Partial ");
    if (is_aggregate) buffer_text(&e->line, plan->partial || merges ? "aggregate" : "Aggregate");
    for (uint32_t i = 0; i < plan->column_count; i++) {
        uint32_t column = is_aggregate ? (i + plan->expr_count) % plan->column_count : i; /* Keys go last. */
        buffer_text(&e->line, is_aggregate && plan->expr_count && !column ? " by " : i ? ", " : " ");
        size_t start = e->line.size;
        if (plan->kind == PLAN_SCAN)
            buffer_text(&e->line, plan->paths[column]);
        else if (column < plan->expr_count)
            put_bounded(e, "", plan->exprs[column]);
        else
            put_aggregate(e, &plan->aggregates[column - plan->expr_count], merges);
        TRY(keep_text(e, start, &labels[column]));
    }
    e->labels = labels;
    return true;
}

static void put_order(Explainer *e, const Plan *plan) {
    for (const SortKey *key = plan->order; key < plan->order + plan->order_count; key++) {
        buffer_text(&e->line, key == plan->order ? "Sort by " : ", ");
        buffer_append(&e->line, e->labels[key->column].data, e->labels[key->column].size);
        buffer_printf(&e->line, "%s%s", key->descending ? " DESC" : "", key->nulls_first ? " NULLS FIRST" : "");
    }
    if (plan->limit != PLAN_NO_LIMIT) buffer_printf(&e->line, ", keeping %" PRIu64, plan->limit);
}

static void put_exchange(Explainer *e, const Plan *plan) {
    static const char *const names[] = {[EXCHANGE_GATHER] = "Gather",
                                        [EXCHANGE_BROADCAST] = "Broadcast",
                                        [EXCHANGE_HASH] = "Exchange",
                                        [EXCHANGE_HASH_VALUE] = "Exchange"};
    buffer_text(&e->line, names[plan->exchange]);
    for (uint32_t i = 0; i < plan->hashed_count; i++) {
        buffer_text(&e->line, i ? ", " : " by hash of ");
        buffer_append(&e->line, e->labels[plan->hashed[i]].data, e->labels[plan->hashed[i]].size);
    }
}

/* The labels of `first` columns, and room for `more`. */
static Bytes *extend_labels(Explainer *e, const Bytes *labels, uint32_t first, uint32_t more) {
    Bytes *all = ARENA_ARRAY(e->arena, Bytes, first + more, e->err);
    TRY(e->labels = all);
    copy_bytes(all, labels, first * sizeof *all);
    return all + first;
}

static void put_key(Explainer *e, const char *before, const JoinKey *key, const char *symbol, const Bytes *left,
                    const Bytes *right) {
    e->labels = left;
    put_bounded(e, before, key->left);
    buffer_printf(&e->line, " %s", key->nulls_match ? "IS NOT DISTINCT FROM" : symbol);
    e->labels = right;
    put_bounded(e, " ", key->right);
}

static bool put_join(Explainer *e, const Plan *plan, const Bytes *left, const Bytes *right) {
    static const char *const names[] = {[JOIN_INNER] = "Inner",
                                        [JOIN_LEFT] = "Left",
                                        [JOIN_RIGHT] = "Right",
                                        [JOIN_FULL] = "Full",
                                        [JOIN_SINGLE] = "Single",
                                        [JOIN_SEMI] = "Semi",
                                        [JOIN_ANTI] = "Anti",
                                        [JOIN_MARK] = "Mark",
                                        [JOIN_RIGHT_SEMI] = "Right semi",
                                        [JOIN_RIGHT_ANTI] = "Right anti"};
    ASSERT(plan->input && plan->right);
    const Join *join = plan->join;
    buffer_printf(&e->line, "%s%s join", names[join->kind], join->lateral ? " lateral" : "");
    for (uint32_t i = 0; i < join->key_count; i++) put_key(e, i ? " AND " : " on ", &join->keys[i], "=", left, right);
    if (join->order) put_key(e, " as of ", &join->ordered, comparison_symbol(join->order), left, right);
    Bytes *added = extend_labels(e, left, plan->input->column_count, plan->right->column_count + 1);
    TRY(added);
    copy_bytes(added, right, plan->right->column_count * sizeof *added);
    if (plan->filter) put_bounded(e, " where ", plan->filter);
    if (join->test) put_bounded(e, " testing ", join->test);
    if (join->kind == JOIN_MARK) *added = BYTES("mark");
    if (join->kind == JOIN_RIGHT_SEMI || join->kind == JOIN_RIGHT_ANTI) e->labels = right;
    return true;
}

static bool put_unnest(Explainer *e, const Plan *plan) {
    ASSERT(plan->input);
    Bytes *added = extend_labels(e, e->labels, plan->input->column_count, plan->expr_count + 1);
    TRY(added);
    for (uint32_t i = 0; i < plan->expr_count; i++) {
        buffer_text(&e->line, i ? ", " : "Expand ");
        size_t start = e->line.size;
        put_bounded(e, "unnest(", plan->exprs[i]);
        buffer_char(&e->line, ')');
        TRY(keep_text(e, start, &added[i]));
    }
    added[plan->expr_count] = BYTES("ordinality");
    return true;
}

static void put_edge(Explainer *e, const Plan *plan, FrameEdge edge, bool descending, const char *before) {
    buffer_text(&e->line, before);
    if (edge.kind == EDGE_VALUE)
        put_bounded(e, "", window_operand(plan, edge.limit));
    else if (edge.kind == EDGE_UNBOUNDED)
        buffer_text(&e->line, "unbounded");
    else
        buffer_printf(&e->line, "%s %+" PRId64, edge.kind == EDGE_ROWS ? "row" : "group", edge.steps);
    if (edge.kind == EDGE_VALUE && edge.steps)
        buffer_printf(&e->line, " %+" PRId64, descending ? -edge.steps : edge.steps);
}

static void put_window_call(Explainer *e, const Plan *plan, const WindowCall *call) {
    WindowFunction function = call->function;
    if (function == WINDOW_AGGREGATE) {
        put_aggregate(e, &plan->aggregates[call->aggregate], false);
        return;
    }
    buffer_printf(&e->line, "%s(", window_function_name(function));
    if (window_reads_value(function)) put_bounded(e, "", window_operand(plan, call->value));
    if (window_reads_amount(function))
        put_bounded(e, window_reads_value(function) ? ", " : "", window_operand(plan, call->amount));
    buffer_text(&e->line, call->ignore_nulls ? ") IGNORE NULLS" : ")");
}

static bool put_window(Explainer *e, const Plan *plan) {
    static const char *const exclusions[] = {"", " but the row", " but its group", " but its ties"};
    ASSERT(plan->input);
    const Windowing *window = plan->window;
    Bytes *added = extend_labels(e, e->labels, plan->input->column_count, window->call_count);
    TRY(added);
    for (const WindowCall *call = window->calls; call < window->calls + window->call_count; call++) {
        buffer_text(&e->line, call == window->calls ? "Window " : ", ");
        size_t start = e->line.size;
        put_window_call(e, plan, call);
        TRY(keep_text(e, start, added++));
        if (frame_is_partition(&call->frame)) continue;
        put_edge(e, plan, call->frame.start, call->frame.descending, " from ");
        put_edge(e, plan, call->frame.end, call->frame.descending, " to ");
        buffer_text(&e->line, exclusions[call->frame.exclusion]);
    }
    for (uint32_t i = 0; i < window_partition_count(plan); i++) put_bounded(e, i ? ", " : " for each ", plan->exprs[i]);
    for (uint32_t i = 0; i < window->order_count; i++) {
        const SortKey *key = &window->order[i];
        put_bounded(e, i ? ", " : " ordered by ", window_operand(plan, key->column));
        buffer_printf(&e->line, "%s%s", key->descending ? " DESC" : "", key->nulls_first ? " NULLS FIRST" : "");
    }
    if (window->kept_ranks) buffer_printf(&e->line, ", keeping %" PRIu64, window->kept_ranks);
    return true;
}

static bool number_columns(Explainer *e, const Plan *plan) {
    Bytes *labels = extend_labels(e, NULL, 0, plan->column_count);
    TRY(labels);
    for (uint32_t i = 0; i < plan->column_count; i++) {
        const char *label = arena_printf(e->arena, e->err, "column%u", i + 1);
        TRY(label);
        labels[i] = bytes_of(label);
    }
    return true;
}

static bool explain_operator(Explainer *e, const Plan *plan, uint32_t level) {
    uint32_t place = e->line_count;
    TRY(ARENA_PUSH(e->arena, e->lines, e->line_count, (Bytes){0}, e->err));
    if (plan->input) TRY(explain_operator(e, plan->input, level + 1));
    const Bytes *left = e->labels;
    if (plan->right) TRY(explain_operator(e, plan->right, level + 1));
    Buffer *out = &e->line;
    out->size = 0;
    buffer_printf(out, "%*s", (int)level * 2, "");
    switch (plan->kind) {
    case PLAN_KIND_END: UNREACHABLE();
    case PLAN_ONE_ROW: buffer_text(out, "One row"); break;
    case PLAN_VALUES:
        buffer_printf(out, "Values: %u row%s", plan->value_row_count, plan->value_row_count == 1 ? "" : "s");
        TRY(number_columns(e, plan));
        break;
    case PLAN_KEPT:
        buffer_printf(out, "Read %s%.*s", plan->part == KEPT_NEWEST ? "the newest rows of " : "",
                      BYTES_SHOWN(*plan->kept));
        TRY(number_columns(e, plan));
        break;
    case PLAN_NAMED:
    case PLAN_KEEP:
        buffer_printf(out,
                      plan->part == KEPT_NEWEST ? "Add the second input to %.*s, round after round"
                                                : "Keep the second input as %.*s",
                      BYTES_SHOWN(*plan->kept));
        e->labels = left;
        break;
    case PLAN_JOIN: TRY(put_join(e, plan, left, e->labels)); break;
    case PLAN_WINDOW: TRY(put_window(e, plan)); break;
    case PLAN_UNNEST: TRY(put_unnest(e, plan)); break;
    case PLAN_UNION:
        buffer_text(out, "Union all");
        e->labels = left;
        break;
    case PLAN_EXCHANGE: put_exchange(e, plan); break;
    case PLAN_FILTER: put_bounded(e, "Filter ", plan->filter); break;
    case PLAN_AGGREGATE: TRY(put_columns(e, plan)); break;
    case PLAN_SORT: put_order(e, plan); break;
    case PLAN_PROJECT:
        buffer_text(out, "Project");
        TRY(put_columns(e, plan));
        break;
    case PLAN_SCAN:
        buffer_printf(out, "Scan %s%s", plan->table, plan->column_count ? ":" : "");
        TRY(put_columns(e, plan));
        if (plan->filter) put_bounded(e, " where ", plan->filter);
        break;
    case PLAN_LIMIT:
        if (plan->limit != PLAN_NO_LIMIT) buffer_printf(out, "Limit %" PRIu64, plan->limit);
        if (plan->offset)
            buffer_printf(out, "%s %" PRIu64, plan->limit == PLAN_NO_LIMIT ? "Skip" : " after", plan->offset);
        break;
    }
    if (plan->estimated_rows) buffer_printf(out, " (about %" PRIu64 " rows)", plan->estimated_rows);
    return keep_text(e, 0, &e->lines[place]);
}

bool plan_explain(const Plan *plan, Arena *arena, Bytes **lines, uint32_t *line_count, Error *err) {
    Explainer explainer = {.line.budget = arena->budget, .arena = arena, .err = err};
    bool done = explain_operator(&explainer, plan, 0);
    buffer_release(&explainer.line);
    *lines = explainer.lines;
    *line_count = explainer.line_count;
    return done;
}
