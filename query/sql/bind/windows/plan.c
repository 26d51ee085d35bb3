/* The operators of a SELECT's windows: PROJECT for all their operands > WINDOW ... > FILTER for QUALIFY. */
#include "query/sql/bind/windows/window.h"

/* What the projection adds to the stage's columns. */
typedef struct {
    Stage *stage;
    const Expr **exprs, **columns; /* `columns` will read them. */
    uint32_t count;
} Computed;

/* Places an expression, which may be NULL, and replaces it by a column unless it is a constant. */
static bool make_operand(Computed *computed, const Expr **expr) {
    Terms *t = &computed->stage->binder->terms;
    if (!*expr || is_constant(*expr)) return true;
    TRY((*expr = stage_place(computed->stage, *expr)) && terms_spend(t, 1 + computed->count / 16));
    if ((*expr)->kind == EXPR_COLUMN) return true;
    uint32_t place = 0, count = computed->count;
    while (place < count && computed->exprs[place] != *expr) place++;
    if (place == count) {
        const Expr *column = term_column(t, READS_INPUT, 0, (*expr)->type);
        TRY(column && ARENA_PUSH(t->arena, computed->columns, count, column, t->err) &&
            ARENA_PUSH(t->arena, computed->exprs, computed->count, *expr, t->err));
    }
    *expr = computed->columns[place];
    return true;
}

/* A query may be planned twice, so the window is left as it was. */
static bool make_operands(Computed *computed, const BoundWindow *window, Plan *plan) {
    Terms *t = &computed->stage->binder->terms;
    const Expr **exprs = ARENA_ARRAY(t->arena, const Expr *, window->expr_count, t->err);
    Aggregate *aggregates = ARENA_ARRAY(t->arena, Aggregate, window->aggregate_count, t->err);
    Windowing *windowing = ARENA_ARRAY(t->arena, Windowing, 1, t->err);
    TRY(exprs && aggregates && windowing);
    for (uint32_t i = 0; i < window->expr_count; i++) {
        exprs[i] = window->exprs[i];
        TRY(make_operand(computed, &exprs[i]));
    }
    for (uint32_t i = 0; i < window->aggregate_count; i++) {
        aggregates[i] = window->aggregates[i];
        TRY(make_operand(computed, &aggregates[i].arg) && make_operand(computed, &aggregates[i].filter));
    }
    *windowing = (Windowing){window->expr_count - window->partition_count, window->order, window->order_count,
                             window->calls, window->call_count};
    *plan = (Plan){PLAN_WINDOW,
                   .exprs = exprs,
                   .expr_count = window->expr_count,
                   .aggregates = aggregates,
                   .aggregate_count = window->aggregate_count,
                   .window = windowing,
                   .limit = PLAN_NO_LIMIT};
    return true;
}

/* Subqueries among the operands have now joined the stage, so the new columns can be numbered. */
static bool add_projection(const Computed *computed) {
    Stage *stage = computed->stage;
    Terms *t = &stage->binder->terms;
    uint32_t first = stage->plan->column_count;
    if (!computed->count) return true;
    const Expr **all = ARENA_ARRAY(t->arena, const Expr *, first + computed->count, t->err);
    TRY(all);
    for (uint32_t i = 0; i < first; i++) TRY(all[i] = term_column(t, READS_INPUT, i, stage->plan->types[i]));
    for (uint32_t i = 0; i < computed->count; i++) {
        all[first + i] = computed->exprs[i];
        ((Expr *)computed->columns[i])->column = first + i;
    }
    return (stage->plan = plan_project(stage->binder->binding, stage->plan, all, first + computed->count));
}

static bool add_window(Stage *stage, const BoundWindow *window, Plan *plan) {
    Binder *b = stage->binder;
    for (uint32_t i = 0; i < window->call_count; i++) {
        Slot *slot = &b->slots[window->results[i]->column];
        slot->position = stage->plan->column_count + i;
        slot->planned_in = b->plan_number;
    }
    plan->input = stage->plan;
    stage->plan = plan;
    return binding_count_operator(b->binding) && plan_derive_types(plan, b->terms.arena, b->terms.err) &&
           terms_spend(&b->terms, plan->column_count);
}

bool stage_windows(Stage *stage) {
    Binder *b = stage->binder;
    if (!b->window_count) return stage_filter(stage, b->clauses.qualify);
    Plan *plans = ARENA_ZEROS(b->terms.arena, Plan, b->window_count, b->terms.err);
    Computed computed = {stage};
    TRY(plans);
    for (uint32_t i = 0; i < b->window_count; i++)
        if (b->windows[i]->of_groups == stage->grouped && b->windows[i]->call_count)
            TRY(make_operands(&computed, b->windows[i], &plans[i]));
    TRY(add_projection(&computed));
    /* Those with no order go first, where the optimiser may do without them, and a ranking lies next to its filter. */
    for (int ordered = 0; ordered < 2; ordered++)
        for (uint32_t i = 0; i < b->window_count; i++)
            if (plans[i].window && !plans[i].window->order_count == !ordered)
                TRY(add_window(stage, b->windows[i], &plans[i]));
    return stage_filter(stage, b->clauses.qualify);
}
