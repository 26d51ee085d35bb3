/* An aggregate with OVER. It is built as any other, but its accumulators become calls of the window. */
#include "base/text/number.h"
#include "plugins/functions/summaries/summary.h"
#include "query/sql/bind/windows/window.h"

static bool aggregates_equal(const Aggregate *a, const Aggregate *b) {
    return a->kind == b->kind && a->arg == b->arg && a->filter == b->filter && a->distinct == b->distinct;
}

bool window_takes_accumulators(const Binder *b) { return b->window_use && b->window_use->aggregate; }

bool window_frame_moves(const Binder *b) {
    return window_takes_accumulators(b) && !frame_is_partition(&b->window_use->frame);
}

const Expr *window_accumulate(Binder *b, Aggregate aggregate) {
    Terms *t = &b->terms;
    BoundWindow *window = b->window_use->window;
    /* Arguments are computed for every row, so one that can fail needs the filter as its guard. */
    if (aggregate.filter && aggregate.arg && term_of(aggregate.arg)->can_fail)
        TRY(aggregate.arg = term_case(
                t, TERM_LIST(aggregate.filter, aggregate.arg, term_constant(t, value_null(aggregate.arg->type)))));
    uint32_t number = 0;
    while (number < window->aggregate_count && !aggregates_equal(&window->aggregates[number], &aggregate)) number++;
    if (number == window->aggregate_count)
        TRY(ARENA_PUSH(t->arena, window->aggregates, window->aggregate_count, aggregate, t->err));
    const Node *node = b->window_use->node->args[0];
    WindowCall call = {WINDOW_AGGREGATE, .aggregate = number};
    bool shrinks =
        (aggregate.kind == AGGREGATE_TALLY || aggregate.kind == AGGREGATE_TEXT_TALLY) && window_frame_moves(b);
    bool orders_values = node->call.order_count && (node->call.within_group || !node->arg_count);
    call.reading.descending = shrinks && orders_values && node->call.order->descending;
    return window_add_call(b->window_use, call, shrinks ? b->window_use->aggregate : NULL);
}

static bool note_fractions(Terms *t, const Expr *percentiles, TallyReading *reading) {
    enum { RULE = 2, FIRST_FRACTION };
    int64_t *fractions = (int64_t *)reading->fractions;
    reading->kind = TALLY_READ_PERCENTILES;
    bool from_top = percentiles->args[RULE]->value.integer & RANK_FROM_TOP;
    reading->descending |= from_top;
    for (uint32_t i = FIRST_FRACTION; i < percentiles->arg_count; i++) {
        int64_t fraction = (int64_t)percentiles->args[i]->value.wide;
        if (from_top) fraction = (int64_t)power_of_ten(FRACTION_DIGITS) - fraction;
        TRY(ARENA_PUSH(t->arena, fractions, reading->fraction_count, fraction, t->err));
    }
    reading->fractions = fractions;
    return true;
}

/* Finds where an aggregate's result reads the tallies that were made for it. */
static bool note_readings(const WindowUse *use, const Expr *expr) {
    Terms *t = &use->binder->terms;
    BoundWindow *window = use->window;
    const char *name = expr->kind == EXPR_CALL ? expr->function->name : "";
    bool is_mode = !strcmp(name, "tally_mode");
    for (uint32_t i = 0; (is_mode || strstr(name, "tally_percentile")) && i < window->call_count; i++) {
        TRY(terms_spend(t, 1));
        if (window->results[i] != expr->args[0] || !window->readers[i]) continue;
        TallyReading *reading = &window->calls[i].reading;
        if (!is_mode) return note_fractions(t, expr, reading);
        reading->kind = TALLY_READ_MODE;
    }
    for (uint32_t i = 0; i < expr->arg_count; i++) TRY(note_readings(use, expr->args[i]));
    return true;
}

/* The arguments are bound beforehand, so that the aggregates in them are the query's own. */
const Expr *bind_over_aggregate(WindowUse *use, const AggregateForm *form, const Node *call) {
    Binder *b = use->binder;
    for (uint32_t i = 0; i < call->arg_count; i++)
        for (uint32_t part = 0; part < row_width(call->args[i]) && !node_is_interval(call->args[i]); part++)
            TRY(bind_expression(b, row_value(call->args[i], part)));
    TRY(!call->call.filter || bind_expression(b, call->call.filter));
    for (uint32_t i = 0; i < call->call.order_count; i++) TRY(bind_expression(b, call->call.order[i].node));
    use->aggregate = form;
    const Expr *result = bind_aggregate(b, form, call);
    return result && note_readings(use, result) ? result : NULL;
}
