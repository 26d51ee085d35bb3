/* The aggregates that are read from a tally or a sketch of the values. Those of one argument share it. */
#include "base/cast.h"
#include "base/text/json.h"
#include "base/text/number.h"
#include "plugins/functions/summaries/summary.h"
#include "query/sql/bind/aggregates/forms.h"

enum { MOST_LISTED = 1000, FIRST_FRACTION = 3 };

static const Expr *tally_of(const Use *use, const Expr *values) {
    TRY(values);
    return accumulate_values(use, is_tallied_as_text(values->type) ? AGGREGATE_TEXT_TALLY : AGGREGATE_TALLY, values);
}

/* Its values are MIXED. */
static const Expr *tally_of_elements(const Use *use) {
    if (!type_is_json_text(use->args[0]->type)) return use_needs(use, "an ARRAY");
    return accumulate_values(use, AGGREGATE_MERGE_TEXT_TALLY,
                             term_call(use->terms, BYTES("tally_elements"), TERM_LIST(use->args[0])));
}

static bool is_descending(const Use *use) { return use->order_count && use->order->descending; }

/* ---- Percentiles. ---- */

/* The arguments of tally_percentile or tally_percentiles. */
typedef struct {
    const Expr *args[FIRST_FRACTION + MOST_LISTED];
    uint32_t count;
    bool is_list;
} Percentiles;

static bool add_fraction(const Use *use, Bytes text, Percentiles *wanted) {
    bool percent = use->form->flags & FORM_PERCENT;
    Value fraction = {.type = type_decimal(FRACTION_DIGITS + 1, FRACTION_DIGITS)};
    if (!decimal_parse(text, type_decimal(FRACTION_DIGITS + 1, FRACTION_DIGITS - 2 * percent), &fraction.wide) ||
        fraction.wide < 0 || fraction.wide > power_of_ten(FRACTION_DIGITS))
        return use_needs(use, percent ? "a constant percentage from 0 to 100" : "a constant fraction from 0 to 1");
    if (wanted->count == COUNT_OF(wanted->args))
        return error_set(use->terms->err, ERR_LIMIT, "a list of fractions has more than %d", MOST_LISTED);
    return (wanted->args[wanted->count++] = term_constant(use->terms, fraction));
}

/* By their spelling, so that 0.07 of 100 values is exactly 7. */
static bool read_fractions(const Use *use, Percentiles *wanted) {
    wanted->count = FIRST_FRACTION;
    wanted->is_list = false;
    if (use->arg_count == 1) return add_fraction(use, BYTES("0.5"), wanted);
    if (!is_known(use->args[1])) return add_fraction(use, BYTES(""), wanted);
    const Expr *spelt = term_cast(use->terms, use->args[1], TYPE(VARCHAR));
    TRY(spelt);
    Bytes rest = spelt->value.text, element;
    if (!(wanted->is_list = use->args[1]->type.id == TYPE_ARRAY)) return add_fraction(use, rest, wanted);
    while (json_next_element(&rest, &element)) TRY(add_fraction(use, element, wanted));
    return wanted->count > FIRST_FRACTION || use_needs(use, "at least one fraction");
}

static bool aim_at(const Use *use, const Expr *tally, Type type, RankRule rule, Percentiles *wanted) {
    return (wanted->args[0] = tally) && (wanted->args[1] = term_constant(use->terms, value_null(type))) &&
           (wanted->args[2] = term_bigint(use->terms, rule + RANK_FROM_TOP * is_descending(use))) &&
           read_fractions(use, wanted);
}

static const Expr *call_for(Terms *t, Percentiles *wanted) {
    return term_call(t, wanted->is_list ? BYTES("tally_percentiles") : BYTES("tally_percentile"), wanted->args,
                     wanted->count);
}

/* What there can be a value between two of. Only a median takes other types, and is then one of the values. */
static const Expr *continuous_values(const Use *use, const Expr *values) {
    if (type_is_time(values->type)) return term_cast(use->terms, values, TYPE(TIMESTAMP));
    if (use->arg_count == 1 && !type_is_number(values->type) && values->type.id != TYPE_MIXED) return values;
    TRY(values = numbers_of(use, values));
    bool keeps_type = !is_tallied_as_text(values->type) || (use->distinct && values->type.id == TYPE_DECIMAL);
    return keeps_type ? values : term_cast(use->terms, values, TYPE(DOUBLE));
}

const Expr *build_percentile(const Use *use) {
    RankRule rule = use->form->variant;
    const Expr *values = use->args[0];
    if (values->type.id == TYPE_MIXED) TRY(values = numbers_of(use, values));
    if (rule == RANK_BETWEEN) {
        TRY(values = continuous_values(use, values));
        if (!type_is_number(values->type) && !type_is_time(values->type)) rule = RANK_REACHED;
    }
    Percentiles wanted;
    return aim_at(use, tally_of(use, values), values->type, rule, &wanted) ? call_for(use->terms, &wanted) : NULL;
}

/* The exact percentile of rounded numbers, kept within the true extremes. Times, which have no zero that an error could
 * be relative to, are not rounded. */
const Expr *build_approximate_percentile(const Use *use) {
    Terms *t = use->terms;
    if (type_is_time(use->args[0]->type)) return build_percentile(use);
    const Expr *numbers = doubles_of(use, use->args[0]);
    const Expr *tally = tally_of(use, term_call(t, BYTES("round_coarsely"), TERM_LIST(numbers)));
    Percentiles wanted;
    TRY(aim_at(use, tally, TYPE(DOUBLE), use->form->variant, &wanted));
    const Expr *least = accumulate_values(use, AGGREGATE_MIN, numbers);
    const Expr *greatest = accumulate_values(use, AGGREGATE_MAX, numbers), **results = wanted.args + FIRST_FRACTION;
    for (uint32_t i = FIRST_FRACTION; i < wanted.count; i++) {
        const Expr *found = term_call(t, BYTES("tally_percentile"),
                                      TERM_LIST(wanted.args[0], wanted.args[1], wanted.args[2], wanted.args[i]));
        TRY(wanted.args[i] = term_expand(t, "least(greatest($1, $2), $3)", TERM_LIST(found, least, greatest)));
    }
    if (!wanted.is_list) return *results;
    const Expr *array = term_call(t, BYTES("array"), results, wanted.count - FIRST_FRACTION);
    return term_expand(t, "CASE WHEN $1 IS NOT NULL THEN $2 END", TERM_LIST(least, array));
}

const Expr *build_element_percentile(const Use *use) {
    Type type = use->args[0]->type;
    Percentiles wanted;
    TRY(aim_at(use, tally_of_elements(use), TYPE(MIXED), use->form->variant, &wanted));
    const Expr *found = call_for(use->terms, &wanted);
    return type.id == TYPE_ARRAY ? term_cast(use->terms, found, wanted.is_list ? type : type_element_of(type)) : found;
}

/* ---- Counts of values. ---- */

const Expr *build_mode(const Use *use) {
    Terms *t = use->terms;
    return term_call(t, BYTES("tally_mode"),
                     TERM_LIST(tally_of(use, use->args[0]), term_null_like(t, use->args[0]),
                               term_constant(t, value_boolean(is_descending(use)))));
}

/* Sets whether both are constants, and in order. */
static bool are_rising(Terms *t, const Expr *low, const Expr *high, bool *rising) {
    const Expr *less = low && high ? term_compare(t, low, COMPARE_LESS, high) : NULL;
    *rising = less && is_known(low) && is_known(high) && is_true_constant(less);
    return less;
}

/* These two give the bin of a number, from 1, and 0 outside them all. */
static const Expr *bin_by_width(const Use *use, const Expr *numbers, const Expr **bin_count) {
    const Expr *low = numbers_of(use, use->args[1]), *high = low ? numbers_of(use, use->args[2]) : NULL;
    const Expr *count = *bin_count = use->args[3];
    bool rising;
    TRY(are_rising(use->terms, low, high, &rising));
    if (!rising) return use_needs(use, "a constant start that is below a constant end");
    if (!is_known(count) || count->type.id != TYPE_BIGINT || count->value.integer < 1 ||
        count->value.integer > MOST_HISTOGRAM_BINS)
        return use_needs(use, "a constant number of bins, from 1 to 100,000");
    return term_expand(use->terms,
                       "CASE WHEN $1 >= $2 AND $1 < $3 THEN width_bucket($1, $2, $3, $4) WHEN $1 = $3 THEN $4 "
                       "WHEN $1 IS NOT NULL THEN 0 END",
                       TERM_LIST(numbers, low, high, count));
}

static const Expr *bin_by_edges(const Use *use, const Expr *numbers, const Expr **bin_count) {
    static const char needs[] = "a constant array of 2 to 1,000 rising edges";
    Terms *t = use->terms;
    const Expr *edges = use->args[1], *edge = NULL;
    if (!is_known(edges) || edges->type.id != TYPE_ARRAY) return use_needs(use, needs);
    const Expr *size = term_call(t, BYTES("cardinality"), TERM_LIST(edges));
    TRY(size);
    int64_t count = size->value.integer;
    if (count < 2 || count > MOST_LISTED) return use_needs(use, needs);
    const Expr **cases = ARENA_ARRAY(t->arena, const Expr *, 2 * count + 1, t->err);
    TRY(cases);
    for (int64_t i = 0; i < count; i++) {
        const Expr *before = edge;
        bool rising = true;
        TRY(edge = numbers_of(use, term_call(t, BYTES("array_element"), TERM_LIST(edges, term_bigint(t, i + 1)))));
        TRY(!before || are_rising(t, before, edge, &rising));
        if (!rising) return use_needs(use, needs);
        TRY((cases[2 * i] = term_compare(t, numbers, i + 1 < count ? COMPARE_LESS : COMPARE_LESS_EQUAL, edge)) &&
            (cases[2 * i + 1] = *bin_count = term_bigint(t, i)));
    }
    cases[2 * count] = term_expand(t, "CASE WHEN $1 IS NOT NULL THEN 0 END", &numbers, 1);
    return term_case(t, cases, (uint32_t)(2 * count + 1));
}

const Expr *build_histogram(const Use *use) {
    Terms *t = use->terms;
    if (use->arg_count == 1)
        return term_call(t, BYTES("tally_object"),
                         TERM_LIST(tally_of(use, use->args[0]), term_null_like(t, use->args[0])));
    if (use->arg_count == 3) return use_needs(use, "1, 2 or 4 arguments");
    const Expr *numbers = numbers_of(use, use->args[0]), *bin_count = NULL;
    TRY(numbers);
    const Expr *tally = tally_of(use, (use->arg_count == 2 ? bin_by_edges : bin_by_width)(use, numbers, &bin_count));
    return term_call(t, BYTES("tally_bins"), TERM_LIST(tally, bin_count));
}

const Expr *build_approximate_count(const Use *use) {
    Terms *t = use->terms;
    const Expr *values = use->args[0];
    for (uint32_t i = 1; i < use->arg_count; i++)
        if (!is_constant(use->args[i])) return use_needs(use, "one expression to count");
    /* A sketch cannot forget the values that leave a frame, and an exact count can. */
    if (window_frame_moves(use->binder)) return accumulate(use, AGGREGATE_COUNT, values, true);
    if (is_tallied_as_text(values->type)) TRY(values = term_call(t, BYTES("fingerprint"), TERM_LIST(values)));
    return term_or_zero(
        t, term_call(t, BYTES("sketch_estimate"), TERM_LIST(accumulate(use, AGGREGATE_SKETCH, values, false))));
}

const Expr *build_distinct_elements(const Use *use) {
    return term_or_zero(use->terms, term_call(use->terms, BYTES("text_tally_size"), TERM_LIST(tally_of_elements(use))));
}
