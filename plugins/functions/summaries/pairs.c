/* Aggregates of two numbers a row: correlation and regression, and funnels of times and steps. */
#include "base/bits.h"
#include "base/sort.h"
#include "plugins/functions/summaries/finishing.h"

#include <math.h>

enum { PAIR_SIZE = 2 * sizeof(uint64_t) };

static bool make_pairs(Call *call, Vector *out, Error *err) {
    uint64_t *words = arena_alloc(call->scratch, (size_t)call->row_count * PAIR_SIZE, err);
    const int64_t *first = call->args[0].data, *second = call->args[1].data;
    TRY(words);
    for (size_t row = 0, count = call->row_count; row < count; row++) {
        words[2 * row] = load64(&first[row]);
        words[2 * row + 1] = load64(&second[row]);
        out->texts[row] = (Bytes){(const char *)&words[2 * row], PAIR_SIZE};
    }
    return true;
}

/* False where it is not defined. */
static bool statistic_of(Comoments of, int64_t statistic, double *result) {
    double slope = of.xy / of.xx, correlation = of.xy / (sqrt(of.xx) * sqrt(of.yy));
    if (fabs(correlation) > 1) correlation = copysign(1, correlation); /* By rounding. */
    switch (statistic) {
    case OF_CORR: *result = correlation; return of.xx != 0 && of.yy != 0;
    case OF_COVAR_POP: *result = of.xy / of.count; return true;
    case OF_COVAR_SAMP: *result = of.xy / (of.count - 1); return of.count > 1;
    case OF_REGR_AVGX: *result = of.mean_x; return true;
    case OF_REGR_AVGY: *result = of.mean_y; return true;
    case OF_REGR_INTERCEPT: *result = of.mean_y - slope * of.mean_x; return of.xx != 0;
    case OF_REGR_R2: *result = of.yy != 0 ? correlation * correlation : 1; return of.xx != 0;
    case OF_REGR_SLOPE: *result = slope; return of.xx != 0;
    case OF_REGR_SXX: *result = of.xx; return true;
    case OF_REGR_SXY: *result = of.xy; return true;
    default: *result = of.yy; return true;
    }
}

BY_ROW(pair_statistic) {
    Comoments comoments;
    if (TEXT_ARG(0).size != sizeof comoments) return summary_malformed(err);
    memcpy(&comoments, TEXT_ARG(0).data, sizeof comoments);
    return statistic_of(comoments, INTEGER_ARG(1), &out->reals[row]) || give_null(call, out, row, err);
}

/* A bit for each condition that is true; NULL for none. */
static bool steps_met(Call *call, Vector *out, Error *err) {
    uint32_t count = call->row_count;
    int64_t *steps = memset(out->integers, 0, count * sizeof *steps);
    for (uint32_t step = 0; step < MIN(call->arg_count, MOST_FUNNEL_STEPS); step++) {
        const Vector met = call->args[step];
        for (uint32_t row = 0; row < count; row++)
            steps[row] |= (int64_t)(met.integers[row] && !vector_is_null(&met, row)) << step;
    }
    TRY(out->nulls = arena_alloc(call->scratch, count, err));
    for (uint32_t row = 0; row < count; row++) out->nulls[row] = !steps[row];
    return true;
}

/* Each event has its time as the key, and its steps as the row. */
static uint32_t longest_chain(const SortItem *events, uint32_t count, uint64_t window) {
    uint64_t starts[MOST_FUNNEL_STEPS] = {0}; /* Of the latest chain to reach each step. */
    uint32_t reached = 0;
    for (uint32_t i = 0; i < count;) {
        uint64_t time = events[i].key, steps = 0;
        while (i < count && events[i].key == time) steps |= events[i++].row;
        FOR_EACH_BIT(step, steps) {
            if (step > reached || (step && time - starts[step - 1] > window)) continue;
            starts[step] = step ? starts[step - 1] : time;
            reached = MAX(reached, (uint32_t)step + 1);
        }
    }
    return reached;
}

/* The list is of pairs of a time and steps, and the second argument is the window. */
BY_SUMMARY(funnel_depth) {
    Bytes rest = TEXT_ARG(0);
    uint32_t count;
    TRY(list_count(rest, &count, err));
    SortItem *events = ARENA_ARRAY(work, SortItem, 2 * (size_t)count, err);
    TRY(events);
    for (uint32_t i = 0; i < count; i++) {
        Bytes pair = list_take(&rest);
        if (pair.size != PAIR_SIZE) return summary_malformed(err);
        events[i] = (SortItem){(uint64_t)(key_at(pair.data, 0) ^ INT64_MIN), (uint32_t)key_at(pair.data, 1)};
    }
    sort_items(events, events + count, count);
    return give_integer(out, row, longest_chain(events, count, (uint64_t)INTEGER_ARG(1)));
}

static const Function functions[] = {
    {"number_pair", FN_PLAIN | FN_HIDDEN, make_pairs, .args = {TYPE_BIGINT, TYPE_BIGINT}, TYPE_BINARY},
    {"number_pair", FN_PLAIN | FN_HIDDEN, make_pairs, .args = {TYPE_DOUBLE, TYPE_DOUBLE}, TYPE_BINARY},
    {"number_pair", FN_PLAIN | FN_HIDDEN, make_pairs, .args = {TYPE_TIMESTAMP, TYPE_BIGINT}, TYPE_BINARY},
    {"pair_statistic", FN_CHECKED | FN_HIDDEN, pair_statistic, .makes_nulls = true, .args = {TYPE_BINARY, TYPE_BIGINT},
     TYPE_DOUBLE},
    {"steps_met", FN_PURE | FN_TOTAL | FN_HIDDEN, steps_met, .makes_nulls = true, .args = {TYPE_BOOLEAN}, TYPE_BIGINT,
     .variadic = true},
    {"funnel_depth", FN_FINISHES, funnel_depth, .makes_nulls = true, .args = {TYPE_BINARY, TYPE_BIGINT}, TYPE_BIGINT},
};
DEFINE_PACK(pair_pack, "Pairs", functions);
