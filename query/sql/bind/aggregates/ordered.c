/* The aggregates in which the order of rows matters. Each value is packed with its sort keys, so no accumulator needs
 * its rows in any order. */
#include "base/time/calendar.h"
#include "plugins/functions/ranked_row.h"
#include "plugins/functions/time/interval.h"
#include "query/sql/bind/aggregates/forms.h"

static bool skip_nulls_of(Use *use, const Expr *expr) {
    return expr && narrow_use(use, term_not(use->terms, term_is_null(use->terms, expr)));
}

/* A ranked row, ordered by `key` if there is one and then by the ORDER BY, or by the reverse of that. */
static const Expr *rank_value(const Use *use, const Expr *value, OrderTerm key, bool reversed) {
    Terms *t = use->terms;
    uint32_t count = 0;
    const Expr **args = ARENA_ARRAY(t->arena, const Expr *, use->order_count + 3, t->err);
    char *orders = arena_alloc(t->arena, use->order_count + 1, t->err);
    TRY(args && orders);
    for (uint32_t i = !key.expr; i <= use->order_count; i++) {
        OrderTerm by = i ? use->order[i - 1] : key;
        orders[count] = ranked_row_order(by.descending != (i && reversed), by.nulls_first != (i && reversed));
        args[++count] = by.expr;
    }
    args[0] = term_constant(t, value_varchar((Bytes){orders, count}));
    args[count + 1] = value;
    return term_call(t, BYTES("ranked_row"), args, count + 2);
}

/* ---- Picking a row. The variant says whether it is the last. ---- */

static const Expr *pick_value(const Use *use, const Expr *key) {
    Terms *t = use->terms;
    Use narrowed = *use;
    const Expr *value = use->args[0];
    bool last = use->form->variant;
    TRY((!key || skip_nulls_of(&narrowed, key)) &&
        (!(use->form->flags & FORM_SKIPS_NULLS) || skip_nulls_of(&narrowed, value)));
    const Expr *ranked = rank_value(use, value, (OrderTerm){key, last}, last && !key);
    TRY(ranked);
    return term_call(
        t, BYTES("ranked_field"),
        TERM_LIST(accumulate(&narrowed, AGGREGATE_MIN, ranked, false), term_bigint(t, 0), term_null_like(t, value)));
}

/* Druid's size of a buffer and Pinot's name of a type may follow the `used` arguments. */
static bool check_rest_constant(const Use *use, uint32_t used) {
    for (uint32_t i = used; i < use->arg_count; i++)
        if (!is_constant(use->args[i])) return use_needs(use, "fewer expressions");
    return true;
}

const Expr *build_any_value(const Use *use) {
    TRY(check_rest_constant(use, 1));
    return use->order_count ? pick_value(use, NULL) : accumulate(use, AGGREGATE_MIN, use->args[0], false);
}

const Expr *build_by_key(const Use *use) { return check_rest_constant(use, 2) ? pick_value(use, use->args[1]) : NULL; }

const Expr *build_by_time(const Use *use) {
    if (use->arg_count > 1 && !is_constant(use->args[1])) return build_by_key(use);
    if (use->order_count) return pick_value(use, NULL);
    Reference found;
    const Expr *time = NULL;
    if (resolve_name(use->binder, (DottedName){&(Name){BYTES("__time")}, 1}, ALIASES_HIDDEN, &found))
        TRY(time = source_field(use->binder, &found));
    if (time && term_of(time)->reads & READS_OUTER) time = NULL;
    /* A window over groups has the time only if that is one of their keys. */
    if (time && use->binder->second_pass) time = as_grouped(use->binder, time);
    if (time) return pick_value(use, time);
    error_set(use->terms->err, ERR_INVALID, "function \"%s\" needs one table with a time column", use->name);
    error_hint(use->terms->err, "say what to order by, as in %s(x ORDER BY t)", use->name);
    return NULL;
}

/* ---- Collecting. ---- */

static bool is_sorted(const Use *use) { return use->distinct || use->order_count; }

static const Expr *finish_list(const Use *use, const Expr *item, Bytes finisher, const Expr *detail) {
    const Expr *list = accumulate_values(use, AGGREGATE_LIST, item);
    return term_call(use->terms, finisher,
                     TERM_LIST(list, detail, term_constant(use->terms, value_boolean(is_sorted(use)))));
}

/* Distinct values with no ORDER BY come in their own order. */
static const Expr *collect(const Use *use, const Expr *value, Bytes finisher, const Expr *detail) {
    Terms *t = use->terms;
    for (uint32_t i = 0; use->distinct && i < use->order_count; i++)
        if (use->order[i].expr != use->args[0])
            return use_needs(use, "to be ordered by its argument when it has DISTINCT");
    if (use->distinct && value->type.id == TYPE_DOUBLE) /* -0 has other bits. */
        value = term_expand(t, "CASE WHEN $1 = 0 THEN 0 ELSE $1 END", &value, 1);
    OrderTerm own = {use->distinct && !use->order_count ? use->args[0] : NULL};
    return finish_list(use, rank_value(use, value, own, false), finisher, detail);
}

const Expr *build_array(const Use *use) {
    TRY(check_rest_constant(use, 1));
    Use own = *use;
    /* Pinot's arrayagg(x, 'type', distinct). */
    own.distinct |= use->arg_count == 3 && use->args[2]->type.id == TYPE_BOOLEAN && is_true_constant(use->args[2]);
    return collect(&own, use->args[0], BYTES("list_as_array"), term_null_like(use->terms, use->args[0]));
}

const Expr *build_joined_array(const Use *use) {
    const Expr *arrays = use->args[0];
    if (arrays->type.id != TYPE_ARRAY) return use_needs(use, "an ARRAY");
    Use narrowed = *use;
    TRY(check_rest_constant(use, 1) && skip_nulls_of(&narrowed, arrays));
    const Expr *joined = collect(&narrowed, arrays, BYTES("list_as_joined_array"), term_null_like(use->terms, arrays));
    return use->distinct ? term_call(use->terms, BYTES("array_distinct"), TERM_LIST(joined)) : joined;
}

const Expr *build_string(const Use *use) {
    Terms *t = use->terms;
    if (use->arg_count > 1 && !is_constant(use->args[1])) return use_needs(use, "a constant separator");
    const Expr *text = term_cast(t, use->args[0], TYPE(VARCHAR));
    const Expr *separator = use->arg_count > 1 ? use->args[1] : term_constant(t, value_varchar(BYTES(",")));
    TRY(check_rest_constant(use, 2) && (separator = term_cast(t, separator, TYPE(VARCHAR))));
    if (!is_sorted(use)) return finish_list(use, term_cast(t, text, TYPE(BINARY)), BYTES("list_as_text"), separator);
    Use narrowed = *use;
    return skip_nulls_of(&narrowed, text) ? collect(&narrowed, text, BYTES("list_as_text"), separator) : NULL;
}

/* ---- Funnels. ---- */

/* In the units of `time`. */
static const Expr *funnel_window(const Use *use, const Expr *window, const Expr *time) {
    static const char needs[] =
        "a constant window that is not negative: an interval of days or less, or a whole number";
    Terms *t = use->terms;
    if (!is_known(window)) return use_needs(use, needs);
    bool of_times = time->type.id == TYPE_TIMESTAMP;
    Int128 length = -1;
    if (window->type.id == TYPE_BIGINT) {
        length = (Int128)window->value.integer * (of_times ? MICROS_PER_SECOND : 1);
    } else if (window->type.id == TYPE_VARCHAR && of_times) {
        TimePeriod period;
        TRY(interval_argument(window->value.text, &period, t->err));
        if (!period.months) length = (Int128)period.days * MICROS_PER_DAY + period.micros;
    }
    return length < 0 ? use_needs(use, needs) : term_bigint(t, (int64_t)MIN(length, INT64_MAX));
}

/* The variant says whether the arguments are Pinot's: the time, the window, the number of steps, and the steps. */
const Expr *build_funnel(const Use *use) {
    Terms *t = use->terms;
    bool is_pinots = use->form->variant;
    const Expr *time = use->args[!is_pinots], *window = use->args[is_pinots], **steps = use->args + 2 + is_pinots;
    uint32_t count = use->arg_count - 2 - is_pinots;
    if (is_pinots && use->args[2] != term_bigint(t, count)) return use_needs(use, "as many steps as it says");
    if (type_is_number(time->type) && time->type.id != TYPE_BIGINT) return use_needs(use, "a TIMESTAMP or BIGINT time");
    if (time->type.id != TYPE_BIGINT) TRY(time = term_cast(t, time, TYPE(TIMESTAMP)));
    if (is_pinots && time->type.id == TYPE_TIMESTAMP && window->type.id == TYPE_BIGINT)
        TRY(window = term_expand(t, "$1 || ' milliseconds'", &window, 1));
    TRY(window = funnel_window(use, window, time));
    for (uint32_t i = 0; i < count; i++) TRY(steps[i] = term_condition(t, steps[i], use->name));
    const Expr *event =
        term_call(t, BYTES("number_pair"), TERM_LIST(time, term_call(t, BYTES("steps_met"), steps, count)));
    return term_or_zero(
        t, term_call(t, BYTES("funnel_depth"), TERM_LIST(accumulate_values(use, AGGREGATE_LIST, event), window)));
}
