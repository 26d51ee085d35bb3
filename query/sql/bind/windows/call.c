/* A call with OVER: one of the window functions, or any aggregate. Its result is a Slot. */
#include "base/text/ascii.h"
#include "query/sql/bind/windows/window.h"

static const struct WindowForm {
    uint32_t fewest, most;
    Function entry;
} forms[WINDOW_AGGREGATE] = {
    [WINDOW_ROW_NUMBER] = {0,
                           0,
                           {"row_number", .usage = "row_number()", .doc = "The row's place in its partition, from 1.",
                            .example = {"row_number() OVER (PARTITION BY k ORDER BY n)", "[1,1,2,1]"}}},
    [WINDOW_RANK] = {0,
                     0,
                     {"rank", .usage = "rank()",
                      .doc = "The place of the first of the row's peers, so ties leave gaps.",
                      .example = {"rank() OVER (ORDER BY k)", "[1,3,1,4]"}}},
    [WINDOW_DENSE_RANK] = {0,
                           0,
                           {"dense_rank", .usage = "dense_rank()",
                            .doc = "The place of the row's group of peers, with no gaps.",
                            .example = {"dense_rank() OVER (ORDER BY k)", "[1,2,1,3]"}}},
    [WINDOW_PERCENT_RANK] = {0,
                             0,
                             {"percent_rank", .usage = "percent_rank()",
                              .doc = "The share of the partition's other rows that rank before this one.",
                              .example = {"round(100 * percent_rank() OVER (ORDER BY k))", "[0,67,0,100]"}}},
    [WINDOW_CUME_DIST] = {0,
                          0,
                          {"cume_dist", .usage = "cume_dist()",
                           .doc = "The share of the partition's rows that rank before this one or with it.",
                           .example = {"cume_dist() OVER (ORDER BY k)", "[0.5,0.75,0.5,1]"}}},
    [WINDOW_NTILE] = {1,
                      1,
                      {"ntile", .usage = "ntile(n)",
                       .doc = "The row's bucket, from 1, among n of nearly equal size. The larger ones come first.",
                       .example = {"ntile(3) OVER (ORDER BY n)", "[1,1,2,3]"}}},
    [WINDOW_LAG] =
        {1,
         3,
         {"lag", .usage = "lag(x [, n [, fallback]])",
          .doc = "The value n rows earlier; n is 1 by default. Where there is no such row, the fallback or NULL.",
          .example = {"lag(n) OVER (ORDER BY __time)", "[null,1,2,7]"}}},
    [WINDOW_LEAD] = {1,
                     3,
                     {"lead", .usage = "lead(x [, n [, fallback]])", .doc = "The same, n rows later.",
                      .example = {"lead(n, 2, 0) OVER (ORDER BY __time)", "[7,10,0,0]"}}},
    [WINDOW_FIRST_VALUE] = {1,
                            1,
                            {"first_value", .usage = "first_value(x)", .doc = "The value in the frame's first row.",
                             .example = {"first_value(n) OVER (ORDER BY __time RANGE INTERVAL '15 minutes' PRECEDING)",
                                         "[1,1,2,10]"}}},
    [WINDOW_LAST_VALUE] = {1,
                           1,
                           {"last_value", .usage = "last_value(x)", .doc = "The value in the frame's last row.",
                            .example = {"last_value(n) OVER (ORDER BY n ROWS BETWEEN CURRENT ROW AND 1 FOLLOWING)",
                                        "[2,7,10,10]"}}},
    [WINDOW_NTH_VALUE] = {2,
                          2,
                          {"nth_value", .usage = "nth_value(x, n)", .doc = "The value in the frame's nth row, from 1.",
                           .example = {"nth_value(n, 2) OVER (ORDER BY n)", "[null,2,2,2]"}}},
};

static WindowFunction find_function(Bytes name) {
    WindowFunction function = 0;
    while (function < WINDOW_AGGREGATE && !ascii_is_word(name, window_function_name(function))) function++;
    return function;
}

const Function *window_entry(uint32_t index) { return index < COUNT_OF(forms) ? &forms[index].entry : NULL; }

bool check_needs_no_window(Binder *b, Bytes name) {
    WindowFunction function = find_function(name);
    if (function == WINDOW_AGGREGATE) return true;
    error_set(b->terms.err, ERR_INVALID, "the window function \"%s\" needs OVER", window_function_name(function));
    return error_hint(b->terms.err, "write %s OVER (PARTITION BY ... ORDER BY ...)", forms[function].entry.usage);
}

static bool calls_equal(const WindowCall *a, const WindowCall *b) {
    return a->function == b->function && a->value == b->value && a->amount == b->amount && a->fallback == b->fallback &&
           a->aggregate == b->aggregate && a->ignore_nulls == b->ignore_nulls && frames_equal(&a->frame, &b->frame) &&
           a->reading.descending == b->reading.descending;
}

const Expr *window_add_call(WindowUse *use, WindowCall call, const AggregateForm *reader) {
    Binder *b = use->binder;
    Terms *t = &b->terms;
    BoundWindow *window = use->window;
    uint32_t count = window->call_count;
    if (window_reads_frame(call.function)) call.frame = use->frame;
    TRY(terms_spend(t, 1 + count / 4));
    for (uint32_t i = 0; i < count; i++)
        if (calls_equal(&window->calls[i], &call) && window->readers[i] == reader) return window->results[i];
    Type type =
        window_call_type(&call, window->exprs ? window->exprs + window->partition_count : NULL, window->aggregates);
    const Expr *result =
        add_slot(b, (Slot){SLOT_WINDOW, .node = use->node}, b->second_pass ? READS_GROUPS : READS_INPUT, type);
    uint32_t reader_count = count;
    TRY(result && ARENA_PUSH(t->arena, window->results, count, result, t->err) &&
        ARENA_PUSH(t->arena, window->readers, reader_count, reader, t->err));
    return ARENA_PUSH(t->arena, window->calls, window->call_count, call, t->err) ? result : NULL;
}

static const Expr *bind_amount(Binder *b, const Node *node, WindowFunction function) {
    Terms *t = &b->terms;
    const Expr *amount = term_adapt(t, bind_expression(b, node), TYPE(BIGINT));
    TRY(amount);
    bool is_whole = amount->type.id == TYPE_DECIMAL && !amount->type.scale;
    if (is_whole || amount->type.id == TYPE_BIGINT || amount->type.id == TYPE_NULL)
        return term_cast(t, amount, TYPE(BIGINT));
    error_set(t->err, ERR_INVALID, "in %s, n must be an integer, not a %s", forms[function].entry.usage,
              type_name(amount->type).text);
    return binding_fail_at(b->binding, node->offset);
}

static const Expr *bind_over_function(WindowUse *use, WindowFunction function, const Node *node) {
    Binder *b = use->binder;
    Terms *t = &b->terms;
    const struct WindowForm *form = &forms[function];
    if (node->arg_count < form->fewest || node->arg_count > form->most || node->call.star || node->call.distinct ||
        node->call.filter || node->call.order) {
        error_set(t->err, ERR_INVALID, "the window function \"%s\" cannot take %s", window_function_name(function),
                  node->call.distinct ? "DISTINCT"
                  : node->call.filter ? "FILTER"
                  : node->call.order  ? "ORDER BY"
                                      : "these arguments");
        error_hint(t->err, "write %s", form->entry.usage);
        return NULL;
    }
    WindowCall call = {function, .ignore_nulls = node->call.ignore_nulls};
    uint32_t amount_at = window_reads_value(function);
    if (window_reads_value(function)) {
        const Expr *values[] = {bind_expression(b, node->args[0]), NULL};
        TRY(values[0]);
        values[1] =
            node->arg_count > 2 ? bind_expression(b, node->args[2]) : term_constant(t, value_null(values[0]->type));
        TRY(terms_unify(t, window_function_name(function), values, 2) &&
            window_add_operand(use, values[0], &call.value));
        if (window_shifts(function)) TRY(window_add_operand(use, values[1], &call.fallback));
    }
    if (window_reads_amount(function))
        TRY(window_add_operand(use,
                               node->arg_count > amount_at ? bind_amount(b, node->args[amount_at], function)
                                                           : term_constant(t, value_bigint(1)),
                               &call.amount));
    return window_add_call(use, call, NULL);
}

static bool check_use(Binder *b, const Node *call, WindowFunction function) {
    Error *err = b->terms.err;
    const char *place = b->window_use ? "another window function" : b->no_aggregates_in;
    if (place) {
        error_set(err, ERR_INVALID, "a window function cannot be used in %s",
                  strstr(place, "aggregate") ? "an aggregate" : place);
        return error_hint(err, strcmp(place, "WHERE") ? "compute it in a subquery" : "filter on it with QUALIFY");
    }
    if (function == WINDOW_AGGREGATE && !aggregate_find(call->call.name)) {
        Suggestion suggestion = {.word = call->call.name};
        for (function = 0; function < WINDOW_AGGREGATE; function++)
            suggestion_offer(&suggestion, bytes_of(window_function_name(function)));
        error_set(err, ERR_INVALID, "there is no window function or aggregate \"%.*s\"", BYTES_SHOWN(call->call.name));
        error_suggest(err, &suggestion);
        return false;
    }
    return true;
}

/* Over an ordered window, a plain first(x) or last(x) follows that order rather than the table's time. */
static WindowFunction in_window_order(const WindowUse *use, const Node *call, WindowFunction function) {
    if (!use->window->order_count || call->arg_count != 1 || call->call.order) return function;
    if (ascii_is_word(call->call.name, "first")) return WINDOW_FIRST_VALUE;
    return ascii_is_word(call->call.name, "last") ? WINDOW_LAST_VALUE : function;
}

const Expr *bind_window_call(Binder *b, const Node *node) {
    const Node *call = node->args[0];
    WindowFunction function = find_function(call->call.name);
    TRY(check_use(b, call, function));
    WindowUse use = {b, node};
    AliasRule aliases = b->aliases;
    if (aliases == ALIASES_FIRST) b->aliases = ALIASES_AFTER_COLUMNS;
    b->window_use = &use;
    bool bound = bind_window_spec(&use);
    if (bound) function = in_window_order(&use, call, function);
    if (bound && call->call.ignore_nulls && !window_reads_value(function))
        bound = error_set(b->terms.err, ERR_INVALID, "function \"%.*s\" cannot take IGNORE NULLS",
                          BYTES_SHOWN(call->call.name));
    const Expr *result = !bound ? NULL
                         : function == WINDOW_AGGREGATE
                             ? bind_over_aggregate(&use, aggregate_find(call->call.name), call)
                             : bind_over_function(&use, function, call);
    b->window_use = NULL;
    b->aliases = aliases;
    return result;
}
