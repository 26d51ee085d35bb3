/* Tests that hide a range of a column's values: a bucket of time, or a prefix of text. */
#include "plugins/functions/time/unit.h"
#include "query/sql/bind/terms.h"

#include <stdlib.h>

/* Far enough inside the calendar that the end of any bucket is inside it too. */
enum { FARTHEST_YEAR = 100000 };
#define FARTHEST_DAY (FARTHEST_YEAR * INT64_C(365))

/* Compares `expr` with the values from `low` up to `high`, taken as one. */
static const Expr *compare_with_range(Terms *t, const Expr *expr, Comparison comparison, Value low, Value high) {
    if (comparison == COMPARE_LESS || comparison == COMPARE_GREATER_EQUAL)
        return term_compare(t, expr, comparison, term_constant(t, low));
    const Expr *below_high = term_compare(t, expr, COMPARE_LESS, term_constant(t, high));
    if (comparison & COMPARE_LESS && comparison & COMPARE_EQUAL) return below_high;
    if (comparison == COMPARE_GREATER) return term_not(t, below_high);
    const Expr *from_low = term_compare(t, expr, COMPARE_GREATER_EQUAL, term_constant(t, low));
    if (comparison == COMPARE_EQUAL) return term_logic(t, EXPR_AND, TERM_LIST(from_low, below_high));
    return term_logic(t, EXPR_OR, TERM_LIST(term_not(t, from_low), term_not(t, below_high)));
}

static Value instant(int64_t micros) { return (Value){.type = TYPE(TIMESTAMP), .integer = micros}; }

/* The instant at which the clock passes `local`. False near a change of offset, where it may do so twice or never. */
static bool steady_instant(const Zone *zone, int64_t local, int64_t *at) {
    *at = zone_to_instant(zone, local);
    ZoneSpan span = zone_span(zone, *at);
    int64_t margin = MICROS_PER_HOUR + MAX(llabs(zone_offset(zone, *at - MICROS_PER_DAY) - span.offset),
                                           llabs(zone_offset(zone, *at + MICROS_PER_DAY) - span.offset));
    return span.start <= *at - margin && *at + margin <= span.end;
}

/* The test, made on the times of `column` that the clock shows from `low` up to `high`. */
static const Expr *range_of_clock(Terms *t, const Expr *test, const Expr *column, const Zone *zone, int64_t low,
                                  int64_t high) {
    if (!steady_instant(zone, low, &low) || !steady_instant(zone, high, &high)) return test;
    return compare_with_range(t, column, test->comparison, instant(low), instant(high));
}

static int64_t new_year(int64_t year) { return days_from_civil(year, 1, 1) * MICROS_PER_DAY; }
static bool is_near(int64_t value, int64_t farthest) { return value > -farthest && value < farthest; }

static bool is_call(const Expr *expr, const char *name, uint32_t arg_count) {
    return expr->kind == EXPR_CALL && expr->arg_count == arg_count && !strcmp(expr->function->name, name);
}

/* The DATE or TIMESTAMP column that an expression is, perhaps cast from one to the other. */
static const Expr *time_column(const Expr *expr) {
    if (expr->kind == EXPR_CAST && expr->type.id == TYPE_TIMESTAMP) expr = expr->args[0];
    return expr->kind == EXPR_COLUMN && type_is_time(expr->type) ? expr : NULL;
}

/* Of a call that has been resolved, so its first argument is a constant. */
static bool unit_of(Terms *t, const Expr *call, TimeUnit *unit) {
    return !call->args[0]->value.null && unit_parse(call->args[0]->value.text, false, unit, t->err);
}

/* `bucket` is a call of date_trunc. */
static const Expr *range_of_truncation(Terms *t, const Expr *test, const Expr *bucket, TimePeriod length) {
    const Expr *column = time_column(bucket->args[1]), *bound = test->args[1],
               *named = bucket->args[bucket->arg_count - 1];
    const Zone *zone = t->calls->zone;
    if (bucket->arg_count > 2 && (!is_constant(named) || named->value.null)) return test;
    if (bucket->arg_count > 2) TRY(zone_find(named->value.text, &zone, t->err));
    const Expr *floor =
        term_call(t, BYTES("date_trunc"), (const Expr *[]){bucket->args[0], bound, named}, bucket->arg_count);
    TRY(floor);
    if (!column || !is_constant(floor)) return test;
    int64_t start = floor->value.integer + zone_offset(zone, floor->value.integer), steady;
    int64_t next = start + length.days * MICROS_PER_DAY + length.micros;
    if (length.months)
        next = days_from_months(months_from_days(start / MICROS_PER_DAY) + length.months, 1) * MICROS_PER_DAY;
    if (!steady_instant(zone, start, &steady)) return test;
    return range_of_clock(t, test, column, zone, steady == bound->value.integer ? start : next, next);
}

const Expr *range_of_comparison(Terms *t, const Expr *test) {
    if (!test || test->kind != EXPR_COMPARE || !is_constant(test->args[1])) return test;
    const Expr *bucket = test->args[0];
    if (!bucket->arg_count || type_layout(bucket->type) != LAYOUT_INTEGER || bucket->type.id == TYPE_DECIMAL)
        return test;
    int64_t value = test->args[1]->value.integer;
    TimeUnit unit;
    if ((is_call(bucket, "date_trunc", 2) || is_call(bucket, "date_trunc", 3)) && unit_of(t, bucket, &unit) &&
        is_near(value, FARTHEST_DAY * MICROS_PER_DAY))
        return range_of_truncation(t, test, bucket, unit_length(unit));
    const Expr *column = time_column(bucket->args[bucket->arg_count - 1]);
    const Zone *zone = t->calls->zone;
    if (column && bucket->kind == EXPR_CAST && bucket->type.id == TYPE_DATE && is_near(value, FARTHEST_DAY))
        return range_of_clock(t, test, column, zone, value * MICROS_PER_DAY, (value + 1) * MICROS_PER_DAY);
    bool is_year = is_call(bucket, "year", 1) ||
                   (is_call(bucket, "date_part", 2) && unit_of(t, bucket, &unit) && unit == UNIT_YEAR);
    if (column && is_year && is_near(value, FARTHEST_YEAR))
        return range_of_clock(t, test, column, zone, new_year(value), new_year(value + 1));
    return test;
}

const Expr *range_of_like(Terms *t, const Expr *call) {
    if (!call || call->kind != EXPR_CALL || strcmp(call->function->name, "like") != 0 ||
        call->args[0]->type.id == TYPE_ARRAY)
        return call;
    for (uint32_t i = 1; i < call->arg_count; i++)
        if (!is_text_constant(call->args[i]) || call->args[i]->value.null) return call;
    Bytes pattern = call->args[1]->value.text, escape = call->arg_count > 2 ? call->args[2]->value.text : BYTES("\\");
    if (escape.size > 1) return call;
    char *prefix = arena_alloc(t->arena, pattern.size, t->err);
    TRY(prefix);
    size_t size = 0, at = 0;
    for (; at < pattern.size; at++) {
        char c = pattern.data[at];
        if (escape.size && c == escape.data[0]) {
            if (++at == pattern.size) return call;
        } else if (c == '%' || c == '_') {
            break;
        }
        prefix[size++] = pattern.data[at];
    }
    Value low = value_varchar((Bytes){prefix, size});
    if (at == pattern.size) return term_compare(t, call->args[0], COMPARE_EQUAL, term_constant(t, low));
    /* After 0x7f or 0xbf, the next byte up would leave the upper end invalid as UTF-8. */
    if (!size || at + 1 < pattern.size || pattern.data[at] != '%' || prefix[size - 1] == 0x7f ||
        prefix[size - 1] == '\xbf')
        return call;
    char *after = arena_text(t->arena, low.text, t->err);
    TRY(after);
    after[size - 1]++;
    return compare_with_range(t, call->args[0], COMPARE_EQUAL, low, value_varchar((Bytes){after, size}));
}
