/* Comparisons between any two types. A constant moves to the other side's type wherever that keeps the meaning,
 * because only a bare column reaches its index; and no integer is rounded on the way. */
#include "base/cast.h"
#include "base/text/ascii.h"
#include "base/text/number.h"
#include "plugins/formats/json/scanner.h"
#include "query/sql/bind/terms.h"
#include "query/sql/syntax.h"

#include <math.h>

enum { DIGITS_EXACT_IN_DOUBLE = 15 };

static const Expr *compare_alike(Terms *t, const Expr *left, Comparison comparison, const Expr *right) {
    TRY(left && right);
    if (is_null_constant(left) || is_null_constant(right)) return term_constant(t, value_null(TYPE(BOOLEAN)));
    if (is_constant(left) && !is_constant(right)) return compare_alike(t, right, comparison_swapped(comparison), left);
    const Expr *args[] = {left, right};
    return term_intern(t, &(Expr){EXPR_COMPARE, TYPE(BOOLEAN), args, 2, .comparison = comparison});
}

static const Expr *compare_as(Terms *t, Type type, const Expr *left, Comparison comparison, const Expr *right) {
    TRY(left = term_cast(t, left, type));
    return compare_alike(t, left, comparison, term_cast(t, right, type));
}

static const Expr *incomparable(Terms *t, Type left, Type right) {
    error_set(t->err, ERR_INVALID, "cannot compare %s with %s", type_name(left).text, type_name(right).text);
    if (left.id == TYPE_VARCHAR || right.id == TYPE_VARCHAR)
        error_hint(t->err, "write text in single quotes, or convert it with CAST or TRY_CAST");
    else if (type_is_time(left) || type_is_time(right))
        error_hint(t->err, "write a time as in TIMESTAMP '2026-01-31 12:00:00'");
    return NULL;
}

/* The greatest value of a type that is a number or a time, or the least. */
static Value extreme_value(Type type, bool greatest) {
    Value value = {.type = type};
    if (type.id == TYPE_DECIMAL)
        value.wide = (power_of_ten(type.precision) - 1) * (greatest ? 1 : -1);
    else if (type.id == TYPE_DOUBLE)
        value.real = greatest ? NAN : -INFINITY;
    else
        value.integer = greatest ? INT64_MAX : INT64_MIN;
    return value;
}

static bool is_negative(const Value *value) {
    if (value->type.id == TYPE_DOUBLE) return value->real < 0;
    return value->type.id == TYPE_DECIMAL ? value->wide < 0 : value->integer < 0;
}

/* Finds the value of `type` next to a constant, and returns how it compares with that constant. */
static int nearest_value(Terms *t, const Value *constant, Type type, Value *nearest) {
    int outward = is_negative(constant) ? -1 : 1;
    Value back;
    /* These casts allocate nothing, so they fail only for being out of range. */
    if (!cast_value(constant, type, t->calls->zone, t->arena, nearest, t->err)) {
        *nearest = extreme_value(type, outward > 0);
        return -outward;
    }
    if (!cast_value(nearest, constant->type, t->calls->zone, t->arena, &back, t->err)) return outward;
    return value_compare(&back, constant);
}

static const Expr *compare_with_moved(Terms *t, const Expr *left, Comparison comparison, const Value *constant) {
    Value nearest;
    int order = nearest_value(t, constant, left->type, &nearest);
    if (order) {
        /* No value equals the constant, and `nearest` itself is on one side of it. */
        unsigned sides = comparison & COMPARE_NOT_EQUAL, own_side = order > 0 ? COMPARE_GREATER : COMPARE_LESS;
        comparison = (Comparison)(sides | (sides & own_side ? COMPARE_EQUAL : 0));
        if (!sides || sides == COMPARE_NOT_EQUAL) { /* The same for every value, but still NULL for NULL. */
            nearest = extreme_value(left->type, false);
            comparison = sides ? COMPARE_GREATER_EQUAL : COMPARE_LESS;
        }
    }
    return compare_alike(t, left, comparison, term_constant(t, nearest));
}

/* Doubles decide, unless the integer rounds to the very double that it is compared with. */
static const Expr *compare_integer_with_double(Terms *t, const Expr *integer, Comparison comparison, const Expr *real) {
    const Expr *rounded = term_cast(t, integer, TYPE(DOUBLE));
    const Expr *exactly = compare_alike(t, integer, comparison, term_try_cast(t, real, integer->type));
    const Expr *out_of_range = compare_alike(t, term_constant(t, value_double(0)), comparison, real);
    const Expr *close = compare_alike(t, rounded, COMPARE_EQUAL, real);
    const Expr *test = term_case(t, TERM_LIST(close, term_coalesce(t, TERM_LIST(exactly, out_of_range)),
                                              compare_alike(t, rounded, comparison, real)));
    /* The plain equality adds nothing to the meaning, but a join can hash on it. */
    return comparison == COMPARE_EQUAL ? term_logic(t, EXPR_AND, TERM_LIST(close, test)) : test;
}

/* No type holds both numbers. But one that overflows at the finer scale is beyond the other, so its sign decides. */
static const Expr *compare_with_finer(Terms *t, const Expr *coarse, Comparison comparison, const Expr *fine) {
    Type wide = type_decimal(DECIMAL_MAX_DIGITS, fine->type.scale);
    const Expr *scaled = compare_alike(t, term_try_cast(t, coarse, wide), comparison, term_cast(t, fine, wide));
    const Expr *by_sign = compare_alike(t, coarse, comparison, term_constant(t, (Value){.type = coarse->type}));
    const Expr *beyond =
        term_case(t, TERM_LIST(term_is_null(t, fine), term_constant(t, value_null(TYPE(BOOLEAN))), by_sign));
    const Expr *test = term_coalesce(t, TERM_LIST(scaled, beyond));
    /* As above, for a join to hash on. */
    return comparison == COMPARE_EQUAL ? term_logic(t, EXPR_AND, TERM_LIST(scaled, test)) : test;
}

static unsigned whole_digits(Type type) { return type.id == TYPE_BIGINT ? 19U : (unsigned)type.precision - type.scale; }

static const Expr *compare_numbers(Terms *t, const Expr *left, Comparison comparison, const Expr *right) {
    Type a = left->type, b = right->type;
    /* 0.1 in a query means the double that 0.1 in the data became. */
    if (is_constant(right) && !(a.id == TYPE_DOUBLE && b.scale))
        return compare_with_moved(t, left, comparison, &right->value);
    if (a.id == TYPE_DOUBLE && !is_constant(right))
        return compare_numbers(t, right, comparison_swapped(comparison), left);
    if (b.id == TYPE_DOUBLE && !a.scale && whole_digits(a) > DIGITS_EXACT_IN_DOUBLE)
        return compare_integer_with_double(t, left, comparison, right);
    if (a.id == TYPE_DOUBLE || b.id == TYPE_DOUBLE) return compare_as(t, TYPE(DOUBLE), left, comparison, right);
    unsigned scale = MAX(a.scale, b.scale), digits = MAX(whole_digits(a), whole_digits(b)) + scale;
    if (digits <= DECIMAL_MAX_DIGITS) return compare_as(t, type_decimal(digits, scale), left, comparison, right);
    return a.scale < b.scale ? compare_with_finer(t, left, comparison, right)
                             : compare_with_finer(t, right, comparison_swapped(comparison), left);
}

static const Expr *compare_mixed(Terms *t, const Expr *mixed, Comparison comparison, const Expr *other) {
    if (type_is_number(other->type)) return compare_as(t, TYPE(MIXED), term_mixed_number(t, mixed), comparison, other);
    if (type_is_time(other->type)) return compare_alike(t, term_try_cast(t, mixed, other->type), comparison, other);
    return compare_as(t, mixed->type, mixed, comparison, other);
}

/* The number or the truth value that a text constant spells. */
static bool spelt_value(const Expr *text, Comparison comparison, Value *value) {
    TRY(is_text_constant(text) && !text->value.null);
    if (literal_number(text->value.text, value)) return true;
    *value = value_boolean(bytes_equal(text->value.text, BYTES("true")));
    bool equality = comparison == COMPARE_EQUAL || comparison == COMPARE_NOT_EQUAL;
    return equality && (value->integer || bytes_equal(text->value.text, BYTES("false")));
}

/* Each value is compared as it would be in a column of its own kind, so n = '5' still works once n has held text. */
static const Expr *compare_mixed_with_spelling(Terms *t, const Expr *mixed, Comparison comparison, const Expr *text,
                                               Value spelt) {
    const Expr *as_spelt = compare_as(t, TYPE(MIXED), mixed, comparison, term_constant(t, spelt));
    const Expr *as_text = compare_as(t, TYPE(MIXED), mixed, comparison, text);
    if (comparison == COMPARE_EQUAL || comparison == COMPARE_NOT_EQUAL)
        return term_logic(t, comparison == COMPARE_EQUAL ? EXPR_OR : EXPR_AND, TERM_LIST(as_spelt, as_text));
    /* Numbers sort before any text. */
    const Expr *is_number = compare_as(t, TYPE(MIXED), mixed, COMPARE_LESS, term_constant(t, value_varchar(BYTES(""))));
    return term_case(t, TERM_LIST(is_number, as_spelt, as_text));
}

const Expr *as_written_json(Terms *t, const Expr *expr) {
    Bytes text = is_text_constant(expr) && !expr->value.null ? ascii_trim(expr->value.text) : (Bytes){0};
    Value json = {.type = TYPE(JSON)};
    if (!text.size || (*text.data != '{' && *text.data != '[')) return expr;
    AUTO(arena_release) Arena scratch = arena_make(t->arena->budget);
    JsonScanner *scanner = json_scanner_create(&scratch, t->err);
    return scanner && json_read_whole(scanner, text, false, t->arena, &json.text, t->err) ? term_constant(t, json)
                                                                                          : NULL;
}

/* Brings an array's elements and a scalar to where they compare as MIXED values do. */
static bool prepare_elements(Terms *t, const Expr **array, const Expr **scalar) {
    Type element = type_element_of((*array)->type), common;
    TRY(*scalar = term_adapt(t, *scalar, element));
    if (!type_common(element, (*scalar)->type, &common)) return incomparable(t, (*array)->type, (*scalar)->type);
    if (type_is_time(common)) {
        *array = term_cast(t, *array, type_array_of(common));
        *scalar = term_cast(t, *scalar, common);
    }
    return *array && (*scalar = term_cast(t, *scalar, TYPE(MIXED)));
}

const Expr *term_any_between(Terms *t, const Expr *array, const Expr *low, const Expr *high) {
    TRY(low && high);
    /* The two ends must agree on whether dates are read as times. */
    if (type_element_of(array->type).id == TYPE_DATE &&
        (low->type.id == TYPE_TIMESTAMP || high->type.id == TYPE_TIMESTAMP))
        TRY(array = term_cast(t, array, type_array_of(TYPE(TIMESTAMP))));
    TRY(prepare_elements(t, &array, &low) && prepare_elements(t, &array, &high));
    return term_call(t, BYTES("array_any_between"), TERM_LIST(array, low, high));
}

const Expr *term_compare_any(Terms *t, const Expr *array, Comparison comparison, const Expr *scalar) {
    TRY(array && scalar);
    if (array->type.id == TYPE_NULL || is_null_constant(scalar)) return term_constant(t, value_null(TYPE(BOOLEAN)));
    TRY(array->type.id == TYPE_ARRAY ||
        error_set(t->err, ERR_INVALID, "ANY needs an array, not a %s", type_name(array->type).text));
    TRY(prepare_elements(t, &array, &scalar));
    if (comparison != COMPARE_EQUAL || !is_constant(scalar))
        return term_call(t, BYTES("array_any"), TERM_LIST(array, term_constant(t, value_bigint(comparison)), scalar));
    Value *value = ARENA_ARRAY(t->arena, Value, 1, t->err);
    TRY(value);
    *value = scalar->value;
    return term_among(t, EXPR_CONTAINS, array, value, 1);
}

/* A written array beside JSON or MIXED stands for itself. */
bool means_any_element(const Expr *array, const Expr *other) {
    return array->type.id == TYPE_ARRAY && other->type.id != TYPE_ARRAY && other->type.id != TYPE_JSON &&
           !(other->type.id == TYPE_MIXED && is_constant(array));
}

const Expr *term_compare(Terms *t, const Expr *left, Comparison comparison, const Expr *right) {
    TRY(left && right);
    Comparison swapped = comparison_swapped(comparison);
    if (is_constant(left) && (!is_constant(right) || (is_text_constant(left) && !is_text_constant(right))))
        return term_compare(t, right, swapped, left);
    Value spelt;
    if (left->type.id == TYPE_MIXED && spelt_value(right, comparison, &spelt))
        return compare_mixed_with_spelling(t, left, comparison, right, spelt);
    if (left->type.id == TYPE_JSON) TRY(right = as_written_json(t, right));
    TRY(right = term_adapt(t, right, left->type));
    Type a = left->type, b = right->type, common;
    if (type_equal(a, b) || is_null_constant(left) || is_null_constant(right))
        return compare_alike(t, left, comparison, right);
    if (a.id == TYPE_NULL || b.id == TYPE_NULL)
        return compare_as(t, a.id == TYPE_NULL ? b : a, left, comparison, right);
    if (means_any_element(left, right)) return term_compare_any(t, left, comparison, right);
    if (means_any_element(right, left)) return term_compare_any(t, right, swapped, left);
    if (type_holds_anything(a)) return compare_mixed(t, left, comparison, right);
    if (type_holds_anything(b)) return compare_mixed(t, right, swapped, left);
    if (type_is_number(a) && type_is_number(b)) return compare_numbers(t, left, comparison, right);
    if (a.id == TYPE_DATE && b.id == TYPE_TIMESTAMP && is_constant(right))
        return compare_with_moved(t, left, comparison, &right->value);

    if (!type_common(a, b, &common)) return incomparable(t, a, b);
    /* Arrays of numbers are already in one canonical form, which a cast to DOUBLE could only spoil. */
    bool number_arrays = common.id == TYPE_ARRAY && type_is_number(type_element_of(common));
    return compare_as(t, number_arrays ? TYPE(JSON) : common, left, comparison, right);
}

static bool is_null_only_with(const Expr *expr, const Expr *original) {
    return expr == original || (expr->kind == EXPR_CAST && !expr->lenient && expr->args[0] == original &&
                                !type_holds_anything(original->type));
}

/* As two equalities that are never NULL, so that a join can hash on them. */
static const Expr *same_or_both_null(Terms *t, const Expr *left, const Expr *right) {
    Value any = {.type = left->type};
    if (type_layout(any.type) == LAYOUT_TEXT) any.text = BYTES("[]");
    const Expr *filler = term_constant(t, any),
               *nulls = compare_alike(t, term_is_null(t, left), COMPARE_EQUAL, term_is_null(t, right));
    TRY(left = term_coalesce(t, TERM_LIST(left, filler)));
    const Expr *values = compare_alike(t, left, COMPARE_EQUAL, term_coalesce(t, TERM_LIST(right, filler)));
    return term_logic(t, EXPR_AND, TERM_LIST(values, nulls));
}

const Expr *term_is_distinct(Terms *t, const Expr *left, const Expr *right) {
    const Expr *equal = term_compare(t, left, COMPARE_EQUAL, right);
    TRY(equal);
    if (is_null_constant(left) || is_null_constant(right))
        return term_not(t, term_is_null(t, is_null_constant(left) ? right : left));
    const Expr *left_null = term_is_null(t, left);
    if (equal->kind == EXPR_COMPARE && equal->args[0] == left && is_constant(right))
        return term_logic(t, EXPR_OR, TERM_LIST(term_not(t, equal), left_null));
    if (equal->kind == EXPR_COMPARE && equal->args[0]->type.id != TYPE_NULL && !is_constant(right) &&
        is_null_only_with(equal->args[0], left) && is_null_only_with(equal->args[1], right))
        return term_not(t, same_or_both_null(t, equal->args[0], equal->args[1]));
    const Expr *both_null = term_logic(t, EXPR_AND, TERM_LIST(left_null, term_is_null(t, right)));
    return term_not(t, term_coalesce(t, TERM_LIST(equal, both_null)));
}
