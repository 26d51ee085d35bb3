/* Statistics of moments: skewness and kurtosis, and correlation and regression of pairs. */
#include "plugins/functions/summaries/finishing.h"

#include <math.h>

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

BY_ROW(shape_statistic) {
    HighMoments of;
    if (TEXT_ARG(0).size != sizeof of) return summary_malformed(err);
    memcpy(&of, TEXT_ARG(0).data, sizeof of);
    double n = of.count, variance = of.squares / n, excess = of.fourths / of.squares / variance - 3;
    if (variance <= 0) return give_null(call, out, row, err);
    if (INTEGER_ARG(1) == OF_KURTOSIS_POP) return give_real(out, row, excess);
    if (n < (INTEGER_ARG(1) == OF_KURTOSIS ? 4 : 3)) return give_null(call, out, row, err);
    return give_real(out, row,
                     INTEGER_ARG(1) == OF_KURTOSIS ? (n - 1) * ((n + 1) * excess + 6) / ((n - 2) * (n - 3))
                                                   : sqrt(n * (n - 1) / variance) / (n - 2) * of.cubes / of.squares);
}

static const Function functions[] = {
    {"number_pair", FN_PLAIN | FN_HIDDEN, make_pairs, .args = {TYPE_BIGINT, TYPE_BIGINT}, TYPE_BINARY},
    {"number_pair", FN_PLAIN | FN_HIDDEN, make_pairs, .args = {TYPE_DOUBLE, TYPE_DOUBLE}, TYPE_BINARY},
    {"number_pair", FN_PLAIN | FN_HIDDEN, make_pairs, .args = {TYPE_TIMESTAMP, TYPE_BIGINT}, TYPE_BINARY},
    {"shape_statistic", FN_CHECKED | FN_HIDDEN, shape_statistic, .makes_nulls = true,
     .args = {TYPE_BINARY, TYPE_BIGINT}, TYPE_DOUBLE},
    {"pair_statistic", FN_CHECKED | FN_HIDDEN, pair_statistic, .makes_nulls = true, .args = {TYPE_BINARY, TYPE_BIGINT},
     TYPE_DOUBLE},
};
DEFINE_PACK(statistic_pack, "Statistics", functions);
