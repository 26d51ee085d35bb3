/* Every aggregate: how it is built, and its entry in the manual. */
#include "base/text/ascii.h"
#include "plugins/functions/summaries/summary.h"
#include "query/sql/bind/aggregates/forms.h"

const char aggregate_example_rows[] =
    "FROM (VALUES (TIMESTAMP '2026-01-01 10:00:00', 'a', 1, ARRAY[1, 2]),\n"
    "             (TIMESTAMP '2026-01-01 10:05:00', 'b', 2, ARRAY[2]),\n"
    "             (TIMESTAMP '2026-01-01 10:20:00', 'a', 7, ARRAY[3, NULL]),\n"
    "             (TIMESTAMP '2026-01-01 11:00:00', 'c', 10, NULL)) t(__time, k, n, tags)";

#define ENTRY(...) .entry = {__VA_ARGS__}

static const AggregateForm forms[] = {
    {build_count, 0, 1,
     ENTRY("count", .usage = "count(*), count(x)", .doc = "Counts the rows, or the values that are not NULL.",
           .example = {"count(DISTINCT k)", "3"})},
    {build_sum, 1, 1,
     ENTRY("sum", .usage = "sum(x)",
           .doc = "The sum: a DECIMAL(38, s) of integers and decimals, and otherwise of the same type.",
           .example = {"sum(n)", "20"})},
    {build_average, 1, 1,
     ENTRY("avg", .aliases = {"mean"}, .usage = "avg(x)", .doc = "The mean, a DOUBLE.", .example = {"avg(n)", "5"})},
    {build_extreme, 1, 1, AGGREGATE_MIN,
     ENTRY("min", .usage = "min(x)", .doc = "The smallest value.", .example = {"min(k)", "a"})},
    {build_extreme, 1, 1, AGGREGATE_MAX,
     ENTRY("max", .usage = "max(x)", .doc = "The largest value.", .example = {"max(n) FILTER (WHERE k = 'a')", "7"})},
    {build_range, 1, 1,
     ENTRY("minmaxrange", .usage = "minmaxrange(x)", .doc = "The largest number less the smallest.",
           .example = {"minmaxrange(n)", "9"})},
    {build_count_if, 1, 1,
     ENTRY("count_if", .aliases = {"countif"}, .usage = "count_if(condition)",
           .doc = "Counts the rows where a condition is true.", .example = {"count_if(n > 1)", "3"})},
    {build_count, 1, 1, 0, FORM_DISTINCT,
     ENTRY("distinctcount", .aliases = {"distinct_count", "distinctcountbitmap"}, .usage = "distinctcount(x)",
           .doc = "The same as count(DISTINCT x).", .example = {"distinctcount(k)", "3"})},
    {build_approximate_count, 1, 3,
     ENTRY(
         "approx_count_distinct", .aliases = {"approx_distinct", "distinctcounthll"},
         .usage = "approx_count_distinct(x)",
         .doc =
             "Counts different values in bounded memory: exactly up to 1,024, and then with a standard error of 0.8%.",
         .example = {"approx_count_distinct(k)", "3"})},
    {build_approximate_count, 1, 3,
     ENTRY("approx_count_distinct_ds_hll",
           .aliases = {"approx_count_distinct_ds_theta", "approx_count_distinct_builtin"},
           .usage = "approx_count_distinct_ds_hll(x)",
           .doc = "Druid's names for the same. Constants that size a sketch are ignored.",
           .example = {"approx_count_distinct_ds_hll(k, 12)", "3"})},
    {build_boolean, 1, 1, AGGREGATE_MIN,
     ENTRY("bool_and", .aliases = {"every", "booland"}, .usage = "bool_and(x)", .doc = "Whether every value is true.",
           .example = {"bool_and(n > 1)", "false"})},
    {build_boolean, 1, 1, AGGREGATE_MAX,
     ENTRY("bool_or", .aliases = {"boolor"}, .usage = "bool_or(x)", .doc = "Whether any value is true.",
           .example = {"bool_or(n > 1)", "true"})},
    {build_bits, 1, 1, AGGREGATE_BIT_AND,
     ENTRY("bit_and", .usage = "bit_and(x)", .doc = "The bits that every integer has.",
           .example = {"bit_and(n) FILTER (WHERE k = 'a')", "1"})},
    {build_bits, 1, 1, AGGREGATE_BIT_OR,
     ENTRY("bit_or", .usage = "bit_or(x)", .doc = "The bits that any integer has.", .example = {"bit_or(n)", "15"})},
    {build_bits, 1, 1, AGGREGATE_BIT_XOR,
     ENTRY("bit_xor", .usage = "bit_xor(x)", .doc = "The bits that an odd number of the integers have.",
           .example = {"bit_xor(n)", "14"})},
    {build_percentile, 1, 1, RANK_BETWEEN,
     ENTRY("median", .usage = "median(x)",
           .doc = "percentile_cont(x, 0.5) of numbers and times, and percentile_disc(x, 0.5) of other types.",
           .example = {"median(n)", "4.5"})},
    {build_percentile, 2, 2, RANK_BETWEEN, FORM_OF_ORDER,
     ENTRY("percentile_cont", .aliases = {"quantile_cont"},
           .usage = "percentile_cont(p) WITHIN GROUP (ORDER BY x), percentile_cont(x, p)",
           .doc = "The DOUBLE or TIMESTAMP at a fraction from 0 to 1 of the way through the values, between two if "
                  "need be. An array of fractions gives an array.",
           .example = {"percentile_cont(0.25) WITHIN GROUP (ORDER BY n)", "1.75"})},
    {build_percentile, 2, 2, RANK_REACHED, FORM_OF_ORDER,
     ENTRY("percentile_disc", .aliases = {"quantile_disc", "quantile"},
           .usage = "percentile_disc(p) WITHIN GROUP (ORDER BY x), percentile_disc(x, p)",
           .doc = "The first value, of any type, with which that fraction of the values is reached.",
           .example = {"percentile_disc(n, ARRAY[0.5, 0.9])", "[2,10]"})},
    {build_percentile, 2, 2, RANK_PASSED, FORM_PERCENT,
     ENTRY("percentile", .usage = "percentile(x, percent), percentile95(x)",
           .doc = "Pinot's: the value that has floor(count * percent / 100) others before it. The percentage is from 0 "
                  "to 100.",
           .example = {"percentile(n, 50)", "7"})},
    {build_approximate_percentile, 2, 3, RANK_REACHED, FORM_OF_ORDER | FORM_NO_DISTINCT,
     ENTRY("approx_percentile", .aliases = {"approx_quantile", "approx_quantile_ds"},
           .usage = "approx_percentile(x, p)",
           .doc = "A DOUBLE within 0.4% of percentile_disc(x, p), in bounded memory. Of times it is exact. A third "
                  "argument is ignored.",
           .example = {"approx_percentile(n, 0.75)", "7"})},
    {build_approximate_percentile, 2, 3, RANK_PASSED, FORM_PERCENT | FORM_NO_DISTINCT,
     ENTRY("percentiletdigest", .aliases = {"percentileest", "percentilekll"}, .usage = "percentiletdigest(x, percent)",
           .doc = "The same, within 0.4% of percentile(x, percent).", .example = {"percentiletdigest(n, 50)", "7"})},
    {build_mode, 1, 1, 0, FORM_OF_ORDER,
     ENTRY("mode", .usage = "mode(x), mode() WITHIN GROUP (ORDER BY x)",
           .doc = "The most frequent value; of several, the first in order.", .example = {"mode(k)", "a"})},
    {build_histogram, 1, 4, 0, FORM_NO_DISTINCT,
     ENTRY("histogram", .usage = "histogram(x), histogram(x, start, end, n), histogram(x, edges)",
           .doc = "A JSON object with the count of each value; or an array of the counts in n equal bins, or between "
                  "the edges in an array. A bin holds its start, and the last its end too.",
           .example = {"histogram(n, 0, 10, 2)", "[2,2]"})},
    {build_any_value, 1, 3, false, FORM_SKIPS_NULLS,
     ENTRY("any_value", .aliases = {"anyvalue", "arbitrary"}, .usage = "any_value(x)",
           .doc = "Any one value that is not NULL.", .example = {"any_value(n) FILTER (WHERE k = 'b')", "2"})},
    {build_by_time, 1, 3, false,
     ENTRY("first", .aliases = {"earliest"}, .usage = "first(x), first(x ORDER BY key, ...)",
           .doc = "The value, even if NULL, in the first row by the table's time column or by the keys.",
           .example = {"first(k)", "a"})},
    {build_by_time, 1, 3, true,
     ENTRY("last", .aliases = {"latest"}, .usage = "last(x), last(x ORDER BY key, ...)",
           .doc = "The same in the last row.", .example = {"last(k ORDER BY n DESC)", "a"})},
    {build_by_key, 2, 3, false,
     ENTRY("earliest_by", .aliases = {"firstwithtime", "arg_min_null"}, .usage = "earliest_by(x, key)",
           .doc = "The value, even if NULL, in the row with the smallest key that is not NULL.",
           .example = {"earliest_by(k, __time)", "a"})},
    {build_by_key, 2, 3, true,
     ENTRY("latest_by", .aliases = {"lastwithtime", "arg_max_null"}, .usage = "latest_by(x, key)",
           .doc = "The same for the largest key.", .example = {"latest_by(tags, n) IS NULL", "true"})},
    {build_by_key, 2, 2, false, FORM_SKIPS_NULLS,
     ENTRY("arg_min", .aliases = {"min_by", "argmin"}, .usage = "arg_min(x, key)",
           .doc = "Of the values that are not NULL, the one with the smallest key.",
           .example = {"arg_min(k, n)", "a"})},
    {build_by_key, 2, 2, true, FORM_SKIPS_NULLS,
     ENTRY("arg_max", .aliases = {"max_by", "argmax"}, .usage = "arg_max(x, key)",
           .doc = "The same for the largest key.", .example = {"arg_max(tags, n)", "[3,null]"})},
    {build_array, 1, 3, 0, FORM_ORDERED,
     ENTRY("array_agg", .aliases = {"arrayagg", "list"}, .usage = "array_agg(x [ORDER BY key, ...])",
           .doc = "The values as an array, NULLs among them. Arrays give JSON.",
           .example = {"array_agg(n ORDER BY k, n DESC)", "[7,1,2,10]"})},
    {build_joined_array, 1, 2, 0, FORM_ORDERED,
     ENTRY("array_concat_agg", .usage = "array_concat_agg(array [ORDER BY key, ...])",
           .doc = "The elements of all the arrays, as one array. DISTINCT keeps each element once.",
           .example = {"array_concat_agg(tags ORDER BY n DESC)", "[3,null,2,1,2]"})},
    {build_string, 1, 3, 0, FORM_ORDERED,
     ENTRY("string_agg", .aliases = {"listagg", "group_concat"},
           .usage = "string_agg(x[, separator] [ORDER BY key, ...])",
           .doc = "The values as one text, with a constant separator or a comma between them.",
           .example = {"string_agg(DISTINCT k, '/' ORDER BY k DESC)", "c/b/a"})},
    {build_funnel, 3, 2 + MOST_FUNNEL_STEPS, false, FORM_TAKES_INTERVAL,
     ENTRY("window_funnel", .aliases = {"windowfunnel"}, .usage = "window_funnel(window, time, condition, ...)",
           .doc = "How many of up to 32 steps are taken in order, within a window from the first. A window is an "
                  "interval, or a number: seconds, or the units of a BIGINT time.",
           .example = {"window_funnel(INTERVAL '30' MINUTE, __time, k = 'a', k = 'b', k = 'c')", "2"})},
    {build_funnel, 4, 3 + MOST_FUNNEL_STEPS, true, FORM_TAKES_INTERVAL,
     ENTRY("funnelmaxstep", .usage = "funnelmaxstep(time, window, n, condition, ...)",
           .doc = "The same with Pinot's arguments: a window in milliseconds, and the number of steps.",
           .example = {"funnelmaxstep(__time, 3600000, 2, k = 'a', k = 'c')", "2"})},
    {build_spread, 1, 1, false,
     ENTRY("var_pop", .aliases = {"varpop"}, .usage = "var_pop(x)", .doc = "The variance of a population.",
           .example = {"var_pop(n)", "13.5"})},
    {build_spread, 1, 1, true,
     ENTRY("var_samp", .aliases = {"variance", "varsamp"}, .usage = "var_samp(x)", .doc = "The variance of a sample.",
           .example = {"var_samp(n)", "18"})},
    {build_spread, 1, 1, false, FORM_SQUARE_ROOT,
     ENTRY("stddev_pop", .aliases = {"stddevpop"}, .usage = "stddev_pop(x)",
           .doc = "The standard deviation of a population.", .example = {"round(stddev_pop(n), 2)", "3.67"})},
    {build_spread, 1, 1, true, FORM_SQUARE_ROOT,
     ENTRY("stddev_samp", .aliases = {"stddev", "stddevsamp"}, .usage = "stddev_samp(x)",
           .doc = "The standard deviation of a sample.", .example = {"round(stddev_samp(n), 2)", "4.24"})},
    {build_shape, 1, 1, OF_SKEWNESS,
     ENTRY("skewness", .usage = "skewness(x)",
           .doc = "The skewness of a sample of at least 3. This and the next two are NULL when the values do not vary.",
           .example = {"round(skewness(n), 3)", "0.367"})},
    {build_shape, 1, 1, OF_KURTOSIS,
     ENTRY("kurtosis", .usage = "kurtosis(x)", .doc = "The excess kurtosis of a sample of at least 4.",
           .example = {"round(kurtosis(n), 3)", "-3.438"})},
    {build_shape, 1, 1, OF_KURTOSIS_POP,
     ENTRY("kurtosis_pop", .usage = "kurtosis_pop(x)", .doc = "The excess kurtosis of a population.",
           .example = {"round(kurtosis_pop(n), 3)", "-1.658"})},
    {build_pair_statistic, 2, 2, OF_CORR,
     ENTRY("corr", .usage = "corr(y, x)",
           .doc = "Pearson's correlation; NULL when either does not vary. This and the next rows take the pairs that "
                  "have no NULL.",
           .example = {"round(corr(-n, n), 9)", "-1"})},
    {build_pair_statistic, 2, 2, OF_COVAR_POP,
     ENTRY("covar_pop", .aliases = {"covarpop"}, .usage = "covar_pop(y, x)", .doc = "The covariance of a population.",
           .example = {"covar_pop(2 * n + 1, n)", "27"})},
    {build_pair_statistic, 2, 2, OF_COVAR_SAMP,
     ENTRY("covar_samp", .aliases = {"covarsamp"}, .usage = "covar_samp(y, x)", .doc = "The covariance of a sample.",
           .example = {"covar_samp(2 * n + 1, n)", "36"})},
    {build_pair_statistic, 2, 2, OF_REGR_SLOPE,
     ENTRY("regr_slope", .usage = "regr_slope(y, x)", .doc = "The slope of the least-squares line.",
           .example = {"regr_slope(2 * n + 1, n)", "2"})},
    {build_pair_statistic, 2, 2, OF_REGR_INTERCEPT,
     ENTRY("regr_intercept", .usage = "regr_intercept(y, x)", .doc = "Its y where x is 0.",
           .example = {"regr_intercept(2 * n + 1, n)", "1"})},
    {build_pair_statistic, 2, 2, OF_REGR_R2,
     ENTRY("regr_r2", .usage = "regr_r2(y, x)", .doc = "The share of the variance of y that it explains.",
           .example = {"round(regr_r2(2 * n + 1, n), 9)", "1"})},
    {build_pair_count, 2, 2,
     ENTRY("regr_count", .usage = "regr_count(y, x)", .doc = "Counts the pairs.",
           .example = {"regr_count(2 * n + 1, n)", "4"})},
    {build_pair_statistic, 2, 2, OF_REGR_AVGX,
     ENTRY("regr_avgx", .usage = "regr_avgx(y, x)", .doc = "The mean of x.",
           .example = {"regr_avgx(2 * n + 1, n)", "5"})},
    {build_pair_statistic, 2, 2, OF_REGR_AVGY,
     ENTRY("regr_avgy", .usage = "regr_avgy(y, x)", .doc = "The mean of y.",
           .example = {"regr_avgy(2 * n + 1, n)", "11"})},
    {build_pair_statistic, 2, 2, OF_REGR_SXX,
     ENTRY("regr_sxx", .usage = "regr_sxx(y, x)", .doc = "The sum of the squared distances of x from its mean.",
           .example = {"regr_sxx(2 * n + 1, n)", "54"})},
    {build_pair_statistic, 2, 2, OF_REGR_SYY,
     ENTRY("regr_syy", .usage = "regr_syy(y, x)", .doc = "The same for y.",
           .example = {"regr_syy(2 * n + 1, n)", "216"})},
    {build_pair_statistic, 2, 2, OF_REGR_SXY,
     ENTRY("regr_sxy", .usage = "regr_sxy(y, x)", .doc = "The sum of the products of those distances.",
           .example = {"regr_sxy(2 * n + 1, n)", "108"})},
    {build_of_elements, 1, 1, ELEMENTS_COUNT, FORM_NO_DISTINCT,
     ENTRY("countmv", .usage = "countmv(array)",
           .doc = "Counts the elements of all the arrays. This and the next rows are Pinot's, and skip NULL elements.",
           .example = {"countmv(tags)", "4"})},
    {build_of_elements, 1, 1, ELEMENTS_SUM, FORM_NO_DISTINCT,
     ENTRY("summv", .usage = "summv(array)", .doc = "Their sum.", .example = {"summv(tags)", "8"})},
    {build_of_elements, 1, 1, ELEMENTS_AVERAGE, FORM_NO_DISTINCT,
     ENTRY("avgmv", .usage = "avgmv(array)", .doc = "Their mean.", .example = {"avgmv(tags)", "2"})},
    {build_of_elements, 1, 1, ELEMENTS_LEAST, FORM_NO_DISTINCT,
     ENTRY("minmv", .usage = "minmv(array)", .doc = "The smallest of them.", .example = {"minmv(tags)", "1"})},
    {build_of_elements, 1, 1, ELEMENTS_GREATEST, FORM_NO_DISTINCT,
     ENTRY("maxmv", .usage = "maxmv(array)", .doc = "The largest of them.", .example = {"maxmv(tags)", "3"})},
    {build_distinct_elements, 1, 2, 0, FORM_NO_DISTINCT,
     ENTRY("distinctcountmv", .aliases = {"distinctcounthllmv"}, .usage = "distinctcountmv(array)",
           .doc = "Counts the different ones, exactly.", .example = {"distinctcountmv(tags)", "3"})},
    {build_element_percentile, 2, 2, RANK_PASSED, FORM_PERCENT | FORM_NO_DISTINCT,
     ENTRY("percentilemv", .usage = "percentilemv(array, percent)", .doc = "Their percentile, as percentile finds it.",
           .example = {"percentilemv(tags, 75)", "3"})},
};

const Function *aggregate_entry(uint32_t index) { return index < COUNT_OF(forms) ? &forms[index].entry : NULL; }

/* Every call is looked for here, so most names are told apart by their first letter. */
static const AggregateForm *find_named(Bytes name) {
    if (!name.size || !ascii_is_letter(name.data[0])) return NULL;
    char first = ascii_lower(name.data[0]);
    for (const AggregateForm *form = forms; form < forms + COUNT_OF(forms); form++) {
        const Function *entry = &form->entry;
        if (*entry->name == first && ascii_is_word(name, entry->name)) return form;
        for (size_t i = 0; i < FUNCTION_MAX_ALIASES && entry->aliases[i]; i++)
            if (*entry->aliases[i] == first && ascii_is_word(name, entry->aliases[i])) return form;
    }
    return NULL;
}

Bytes name_digits(Bytes name) {
    size_t start = name.size;
    while (start && ascii_is_digit(name.data[start - 1])) start--;
    return (Bytes){name.data + start, name.size - start};
}

const AggregateForm *aggregate_find(Bytes name) {
    const AggregateForm *form = find_named(name);
    if (form || !name_digits(name).size) return form;
    form = find_named((Bytes){name.data, name.size - name_digits(name).size});
    return form && form->flags & FORM_PERCENT ? form : NULL;
}
