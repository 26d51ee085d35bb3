/* The aggregates whose state is a few numbers: counts, sums, extremes and moments. */
#include "query/sql/bind/aggregates/forms.h"

static const Expr *count_of(const Use *use, const Expr *arg) {
    bool counts_rows = !arg || (is_known(arg) && !use->distinct);
    return accumulate(use, AGGREGATE_COUNT, counts_rows ? NULL : arg, use->distinct);
}

const Expr *build_count(const Use *use) { return count_of(use, use->arg_count ? use->args[0] : NULL); }

const Expr *build_count_if(const Use *use) {
    const Expr *condition = term_condition(use->terms, use->args[0], "count_if");
    Use narrowed = *use;
    return narrow_use(&narrowed, condition) ? count_of(&narrowed, use->distinct ? condition : NULL) : NULL;
}

static const Expr *extreme_of(const Use *use, AggregateKind kind, const Expr *arg) {
    return arg ? accumulate(use, kind, arg, false) : NULL;
}

const Expr *build_extreme(const Use *use) { return extreme_of(use, use->form->variant, use->args[0]); }

const Expr *build_range(const Use *use) {
    const Expr *numbers = numbers_of(use, use->args[0]), *greatest = extreme_of(use, AGGREGATE_MAX, numbers);
    return term_call(use->terms, BYTES("-"), TERM_LIST(greatest, extreme_of(use, AGGREGATE_MIN, numbers)));
}

const Expr *build_boolean(const Use *use) {
    return extreme_of(use, use->form->variant, term_condition(use->terms, use->args[0], use->name));
}

const Expr *build_bits(const Use *use) {
    const Expr *numbers = numbers_of(use, use->args[0]);
    TRY(numbers);
    if (numbers->type.id == TYPE_DOUBLE || numbers->type.scale) return use_needs(use, "whole numbers");
    return accumulate_values(use, use->form->variant, term_cast(use->terms, numbers, TYPE(BIGINT)));
}

static const Expr *sum_of(const Use *use, const Expr *numbers) {
    Terms *t = use->terms;
    TRY(numbers);
    if (numbers->type.id != TYPE_MIXED) return accumulate_values(use, AGGREGATE_SUM, numbers);
    /* Integers are added apart from fractions, so that they stay exact. */
    const Expr *wholes = accumulate_values(use, AGGREGATE_SUM, term_call(t, BYTES("mixed_whole"), TERM_LIST(numbers)));
    const Expr *fractions =
        accumulate_values(use, AGGREGATE_SUM, term_call(t, BYTES("mixed_fraction"), TERM_LIST(numbers)));
    return term_call(t, BYTES("mixed_total"), TERM_LIST(wholes, fractions));
}

const Expr *build_sum(const Use *use) { return sum_of(use, numbers_of(use, use->args[0])); }

/* With no values the sum is NULL, so there is no division by zero. */
static const Expr *mean_of(Terms *t, const Expr *sum, const Expr *count) {
    return term_call(t, BYTES("/"), TERM_LIST(term_cast(t, sum, TYPE(DOUBLE)), term_cast(t, count, TYPE(DOUBLE))));
}

const Expr *build_average(const Use *use) {
    const Expr *numbers = numbers_of(use, use->args[0]), *sum = sum_of(use, numbers);
    return mean_of(use->terms, sum, accumulate_values(use, AGGREGATE_COUNT, numbers));
}

/* The variant says whether it is of a sample. */
const Expr *build_spread(const Use *use) {
    Terms *t = use->terms;
    const Expr *moments = accumulate_values(use, AGGREGATE_MOMENTS, doubles_of(use, use->args[0]));
    const Expr *variance = term_call(t, BYTES("moments_variance"),
                                     TERM_LIST(moments, term_constant(t, value_boolean(use->form->variant))));
    return use->form->flags & FORM_SQUARE_ROOT ? term_call(t, BYTES("sqrt"), TERM_LIST(variance)) : variance;
}

const Expr *build_shape(const Use *use) {
    const Expr *moments = accumulate_values(use, AGGREGATE_HIGH_MOMENTS, doubles_of(use, use->args[0]));
    return term_call(use->terms, BYTES("shape_statistic"),
                     TERM_LIST(moments, term_bigint(use->terms, use->form->variant)));
}

/* SQL writes y first. */
static const Expr *pairs_of(const Use *use) {
    const Expr *y = doubles_of(use, use->args[0]), *x = y ? doubles_of(use, use->args[1]) : NULL;
    return term_call(use->terms, BYTES("number_pair"), TERM_LIST(x, y));
}

const Expr *build_pair_count(const Use *use) { return accumulate_values(use, AGGREGATE_COUNT, pairs_of(use)); }

const Expr *build_pair_statistic(const Use *use) {
    const Expr *comoments = accumulate_values(use, AGGREGATE_COMOMENTS, pairs_of(use));
    return term_call(use->terms, BYTES("pair_statistic"),
                     TERM_LIST(comoments, term_bigint(use->terms, use->form->variant)));
}

static const Expr *over_arrays(const Use *use, AggregateKind kind, const char *of_each) {
    return accumulate_values(use, kind, term_expand(use->terms, of_each, use->args, 1));
}

static const Expr *count_elements(const Use *use) {
    const Expr *sum = over_arrays(use, AGGREGATE_SUM, "cardinality(array_remove($1, NULL))");
    return term_or_zero(use->terms, term_cast(use->terms, sum, TYPE(BIGINT)));
}

const Expr *build_of_elements(const Use *use) {
    if (use->args[0]->type.id != TYPE_ARRAY) return use_needs(use, "an ARRAY");
    switch (use->form->variant) {
    case ELEMENTS_COUNT: return count_elements(use);
    case ELEMENTS_LEAST: return over_arrays(use, AGGREGATE_MIN, "array_min($1)");
    case ELEMENTS_GREATEST: return over_arrays(use, AGGREGATE_MAX, "array_max($1)");
    default: break;
    }
    const Expr *sum = over_arrays(use, AGGREGATE_SUM, "array_sum($1)");
    return !sum || use->form->variant == ELEMENTS_SUM ? sum : mean_of(use->terms, sum, count_elements(use));
}
