#include "base/text/number.h"
#include "base/time/calendar.h"
#include "plugins/functions/numbers/arithmetic_kernels.h"
#include "plugins/functions/numbers/mixed.h"
#include "plugins/functions/pack.h"

#include <math.h>

static const char *const symbols[] = {"+", "-", "*", "/"};

static bool run_integers(Operator op, Call *call, Vector *out, Error *err) {
    const int64_t *a = call->args[0].integers, *b = call->args[1].integers;
    /* A narrow DECIMAL result was given room for any arguments. */
    if (call->bounded || out->type.id == TYPE_DECIMAL) {
        arithmetic_kernels()->wrapping[op](a, b, call->row_count, out->integers);
        return true;
    }
    bool fits = arithmetic_kernels()->checked[op](a, b, call->row_count, out->integers);
    for (uint32_t i = 0; out->type.id == TYPE_DATE && i < call->row_count; i++) fits &= days_in_range(out->integers[i]);
    return fits || fail_out_of_range(out->type, symbols[op], err);
}

INLINE bool run_wides(Operator op, Call *call, Vector *out, Error *err) {
    const Vector left = call->args[0], right = call->args[1];
    uint32_t count = call->row_count;
    /* Factors of 64 bits give less than 10^38. */
    if (op == OP_MULTIPLY && type_layout(left.type) == LAYOUT_INTEGER && type_layout(right.type) == LAYOUT_INTEGER) {
        for (uint32_t i = 0; i < count; i++) out->wides[i] = (Int128)left.integers[i] * right.integers[i];
        return true;
    }
    for (uint32_t i = 0; i < count; i++) {
        Int128 a = vector_decimal(&left, i), b = vector_decimal(&right, i), result;
        bool wrapped = op == OP_ADD        ? __builtin_add_overflow(a, b, &result)
                       : op == OP_SUBTRACT ? __builtin_sub_overflow(a, b, &result)
                                           : __builtin_mul_overflow(a, b, &result);
        if (!call->bounded && (wrapped || !decimal_fits(result, DECIMAL_MAX_DIGITS)))
            return fail_out_of_range(out->type, symbols[op], err);
        out->wides[i] = result;
    }
    return true;
}

static bool run_reals(Operator op, Call *call, Vector *out, Error *err) {
    const double *a = call->args[0].reals, *b = call->args[1].reals;
    if (LIKELY(arithmetic_kernels()->real[op](a, b, call->row_count, out->reals))) return true;
    for (uint32_t i = 0; i < call->row_count; i++) {
        if (op == OP_DIVIDE && b[i] == 0) return fail_division_by_zero(err);
        if (isinf(out->reals[i]) && isfinite(a[i]) && isfinite(b[i]))
            return fail_out_of_range(out->type, symbols[op], err);
    }
    return true;
}

INLINE bool run_operator(Operator op, Call *call, Vector *out, Error *err) {
    switch (type_layout(out->type)) {
    case LAYOUT_INTEGER: return run_integers(op, call, out, err);
    case LAYOUT_WIDE: return run_wides(op, call, out, err);
    default: return run_reals(op, call, out, err);
    }
}

static bool add(Call *call, Vector *out, Error *err) { return run_operator(OP_ADD, call, out, err); }
static bool subtract(Call *call, Vector *out, Error *err) { return run_operator(OP_SUBTRACT, call, out, err); }
static bool multiply(Call *call, Vector *out, Error *err) { return run_operator(OP_MULTIPLY, call, out, err); }
static bool divide(Call *call, Vector *out, Error *err) { return run_reals(OP_DIVIDE, call, out, err); }

static bool identity(Call *call, Vector *out, Error *err) {
    memcpy(out->data, call->args[0].data, vector_width(out) * call->row_count);
    return true;
}

BY_ROW(negate_integer) {
    return !__builtin_sub_overflow(0, INTEGER_ARG(0), &out->integers[row]) || call->bounded ||
           fail_out_of_range(out->type, "-", err);
}
BY_ROW(negate_real) { return give_real(out, row, -REAL_ARG(0)); }
BY_ROW(negate_decimal) {
    vector_set_decimal(out, row, (Int128)(0 - (Uint128)vector_decimal(&call->args[0], row)));
    return true;
}

/* Multiplies by the reciprocal, which gives the quotient or one less. The divisor is positive. */
INLINE void divide_by_constant(const int64_t *in, uint32_t count, uint64_t divisor, bool remainder,
                               int64_t *restrict out) {
    uint64_t reciprocal = UINT64_MAX / divisor;
    for (uint32_t i = 0; i < count; i++) {
        uint64_t sign = (uint64_t)(in[i] >> 63), magnitude = ((uint64_t)in[i] ^ sign) - sign;
        uint64_t quotient = (uint64_t)((Uint128)magnitude * reciprocal >> 64);
        quotient += magnitude - quotient * divisor >= divisor;
        out[i] = (int64_t)(((remainder ? magnitude - quotient * divisor : quotient) ^ sign) - sign);
    }
}

INLINE bool divide_integers(bool remainder, Call *call, Vector *out, Error *err) {
    const int64_t *a = call->args[0].integers, *b = call->args[1].integers;
    if ((call->args[1].constant || call->bounded) && b[0] > 0) {
        divide_by_constant(a, call->row_count, (uint64_t)b[0], remainder, out->integers);
        return true;
    }
    for (uint32_t i = 0; i < call->row_count; i++) {
        if (!b[i]) return fail_division_by_zero(err);
        bool traps = a[i] == INT64_MIN && b[i] == -1;
        if (traps && !remainder) return fail_out_of_range(out->type, "div", err);
        out->integers[i] = traps ? 0 : remainder ? a[i] % b[i] : a[i] / b[i];
    }
    return true;
}

static bool integer_remainder(Call *call, Vector *out, Error *err) { return divide_integers(true, call, out, err); }
static bool integer_quotient(Call *call, Vector *out, Error *err) { return divide_integers(false, call, out, err); }

BY_ROW(decimal_remainder) {
    Int128 divisor = vector_decimal(&call->args[1], row);
    if (!divisor) return fail_division_by_zero(err);
    vector_set_decimal(out, row, vector_decimal(&call->args[0], row) % divisor);
    return true;
}

BY_ROW(decimal_quotient) {
    Int128 divisor = vector_decimal(&call->args[1], row);
    if (!divisor) return fail_division_by_zero(err);
    vector_set_decimal(out, row, vector_decimal(&call->args[0], row) / divisor);
    return true;
}

BY_ROW(real_remainder) {
    return REAL_ARG(1) == 0 ? fail_division_by_zero(err) : give_real(out, row, fmod(REAL_ARG(0), REAL_ARG(1)));
}

static bool real_quotient(Call *call, Vector *out, Error *err) {
    TRY(divide(call, out, err));
    for (uint32_t i = 0; i < call->row_count; i++) out->reals[i] = trunc(out->reals[i]);
    return true;
}

/* A single value fits any step. */
static uint64_t step_of(Bounds bounds) { return bounds.low == bounds.high ? 0 : bounds.step; }

static bool set_bounds(Int128 low, Int128 high, Uint128 step, Bounds *result) {
    if (low < INT64_MIN || high > INT64_MAX) return false;
    *result = (Bounds){(int64_t)low, (int64_t)high, step && step <= UINT64_MAX ? (uint64_t)step : 1};
    return true;
}

/* The highest value that lies on a step: results are counted from it when an argument's sign is turned. */
static Int128 top_of(Bounds bounds) {
    return (Int128)bounds.high - ((uint64_t)bounds.high - (uint64_t)bounds.low) % MAX(bounds.step, 1);
}

/* Unknown bounds may belong to a DECIMAL of more than 64 bits. */
static bool both_known(const Bounds *args) { return args[0].low > INT64_MIN && args[1].low > INT64_MIN; }

BOUNDS(add_bounds) {
    TRY(both_known(args));
    return set_bounds((Int128)args[0].low + args[1].low, top_of(args[0]) + top_of(args[1]),
                      greatest_common_divisor(step_of(args[0]), step_of(args[1])), result);
}

BOUNDS(subtract_bounds) {
    TRY(both_known(args));
    return set_bounds(args[0].low - top_of(args[1]), top_of(args[0]) - args[1].low,
                      greatest_common_divisor(step_of(args[0]), step_of(args[1])), result);
}

BOUNDS(negate_bounds) { return set_bounds(-top_of(args[0]), -(Int128)args[0].low, args[0].step, result); }

BOUNDS(multiply_bounds) {
    TRY(both_known(args));
    Bounds a = args[0], b = args[1];
    Int128 corners[] = {(Int128)a.low * b.low, a.low * top_of(b), top_of(a) * b.low, top_of(a) * top_of(b)};
    Int128 low = corners[0], high = corners[0];
    for (size_t i = 1; i < COUNT_OF(corners); i++) low = MIN(low, corners[i]), high = MAX(high, corners[i]);
    Int128 step = !step_of(a) ? (Int128)a.low * b.step : !step_of(b) ? (Int128)b.low * a.step : 1;
    return set_bounds(low, high, (Uint128)(step < 0 ? -step : step), result);
}

static bool holds_dates(const Bounds *bounds) { return days_in_range(bounds->low) && days_in_range(bounds->high); }
BOUNDS(add_days_bounds) { return add_bounds(args, constants, context, result) && holds_dates(result); }
BOUNDS(subtract_days_bounds) { return subtract_bounds(args, constants, context, result) && holds_dates(result); }

BOUNDS(remainder_bounds) {
    const Value *divisor = known_value(constants, 1);
    TRY(divisor && divisor->integer > 0);
    int64_t most = divisor->integer - 1;
    return set_bounds(MAX(MIN(args[0].low, 0), -most), MIN(MAX(args[0].high, 0), most), 1, result);
}

BOUNDS(quotient_bounds) {
    const Value *divisor = known_value(constants, 1);
    TRY(divisor && divisor->integer > 0);
    return set_bounds(args[0].low / divisor->integer, args[0].high / divisor->integer, 1, result);
}

static Type exact_argument(const Signature *signature, uint32_t index) {
    return exact_type(signature->args[index], known_value(signature->constants, index));
}

/* With both arguments at one scale, DECIMAL arithmetic is integer arithmetic. */
static bool align_scales(Signature *signature, unsigned carry_digits) {
    Type a = exact_argument(signature, 0), b = exact_argument(signature, 1);
    unsigned whole_digits = (unsigned)MAX(a.precision - a.scale, b.precision - b.scale), scale = MAX(a.scale, b.scale);
    signature->args[0] = signature->args[1] = capped_decimal(whole_digits, scale);
    signature->result = capped_decimal(whole_digits + carry_digits, scale);
    return true;
}

static bool resolve_sum(Signature *signature, Error *err) { return align_scales(signature, 1); }
static bool resolve_remainder(Signature *signature, Error *err) { return align_scales(signature, 0); }

static bool resolve_quotient(Signature *signature, Error *err) {
    align_scales(signature, 0);
    signature->result.scale = 0;
    return true;
}

static bool resolve_product(Signature *signature, Error *err) {
    Type a = exact_argument(signature, 0), b = exact_argument(signature, 1);
    unsigned scale = a.scale + b.scale;
    if (scale > DECIMAL_MAX_DIGITS) {
        error_set(err, ERR_INVALID, "the product of %s and %s would have more than 38 decimal places",
                  type_name(a).text, type_name(b).text);
        return error_hint(err, "round a factor, or cast it to DOUBLE");
    }
    signature->result = capped_decimal(a.precision + b.precision - scale, scale);
    return true;
}

#define BOTH(type) .args = {TYPE_##type, TYPE_##type}, TYPE_##type

static const Function functions[] = {
    {"+", FN_CHECKED, add, add_bounds, BOTH(BIGINT), .aliases = {"add", "plus"}, .usage = "a + b",
     .doc = "Adds numbers, or days to a DATE.", .example = {"DATE '2026-01-31' + 1", "2026-02-01"}},
    {"+", FN_CHECKED, add, add_bounds, BOTH(DECIMAL), .resolve = resolve_sum},
    {"+", FN_CHECKED, add, BOTH(DOUBLE)},
    {"+", FN_CHECKED, add, add_days_bounds, .args = {TYPE_DATE, TYPE_BIGINT}, TYPE_DATE},
    {"+", FN_CHECKED, add, add_days_bounds, .args = {TYPE_BIGINT, TYPE_DATE}, TYPE_DATE},
    {"+", FN_CHECKED, mixed_add, .makes_nulls = true, BOTH(MIXED)},
    {"+", FN_PLAIN, identity, .args = {TYPE_DECIMAL}, .resolve = resolve_to_common_type},
    {"+", FN_PLAIN, identity, .args = {TYPE_DOUBLE}, TYPE_DOUBLE},

    {"-", FN_CHECKED, subtract, subtract_bounds, BOTH(BIGINT), .aliases = {"sub", "minus"}, .usage = "a - b, -a",
     .doc =
         "Subtracts numbers, days from a DATE, or one DATE from another. The difference of timestamps is an interval.",
     .example = {"DATE '2026-03-01' - DATE '2026-02-01'", "28"}},
    {"-", FN_CHECKED, subtract, subtract_bounds, BOTH(DECIMAL), .resolve = resolve_sum},
    {"-", FN_CHECKED, subtract, BOTH(DOUBLE)},
    {"-", FN_CHECKED, subtract, subtract_days_bounds, .args = {TYPE_DATE, TYPE_BIGINT}, TYPE_DATE},
    {"-", FN_CHECKED, subtract, subtract_bounds, .args = {TYPE_DATE, TYPE_DATE}, TYPE_BIGINT},
    {"-", FN_CHECKED, negate_integer, negate_bounds, .args = {TYPE_BIGINT}, TYPE_BIGINT},
    {"-", FN_PLAIN, negate_decimal, negate_bounds, .args = {TYPE_DECIMAL}, .resolve = resolve_to_common_type},
    {"-", FN_PLAIN, negate_real, .args = {TYPE_DOUBLE}, TYPE_DOUBLE},
    {"-", FN_CHECKED, mixed_subtract, .makes_nulls = true, BOTH(MIXED), .optional = 1},

    {"*", FN_CHECKED, multiply, multiply_bounds, BOTH(BIGINT), .aliases = {"mult"}, .usage = "a * b",
     .doc = "Multiplies numbers. The scales of DECIMAL factors add up.", .example = {"1.5 * 1.5", "2.25"}},
    {"*", FN_CHECKED, multiply, multiply_bounds, BOTH(DECIMAL), .resolve = resolve_product},
    {"*", FN_CHECKED, multiply, BOTH(DOUBLE)},
    {"*", FN_CHECKED, mixed_multiply, .makes_nulls = true, BOTH(MIXED)},

    {"/", FN_CHECKED | FN_DIVIDES, divide, BOTH(DOUBLE), .usage = "a / b", .doc = "Divides numbers, giving a DOUBLE.",
     .example = {"7 / 2", "3.5"}},

    {"%", FN_CHECKED | FN_DIVIDES, integer_remainder, remainder_bounds, BOTH(BIGINT), .aliases = {"mod"},
     .usage = "a % b", .doc = "The remainder of a division, with the sign of the first number.",
     .example = {"-7 % 3", "-1"}},
    {"%", FN_CHECKED | FN_DIVIDES, decimal_remainder, BOTH(DECIMAL), .resolve = resolve_remainder},
    {"%", FN_CHECKED | FN_DIVIDES, real_remainder, BOTH(DOUBLE)},
    {"%", FN_CHECKED | FN_DIVIDES, mixed_remainder, .makes_nulls = true, BOTH(MIXED)},

    {"div", FN_CHECKED | FN_DIVIDES, integer_quotient, quotient_bounds, BOTH(BIGINT), .usage = "div(a, b)",
     .doc = "Divides numbers and drops the fraction, which Pinot's keeps.", .example = {"div(7, 2)", "3"}},
    {"div", FN_CHECKED | FN_DIVIDES, decimal_quotient, BOTH(DECIMAL), .resolve = resolve_quotient},
    {"div", FN_CHECKED | FN_DIVIDES, real_quotient, BOTH(DOUBLE)},

    {"safe_divide", .expansion = "$1 / CASE WHEN $2 <> 0 THEN $2 END", BOTH(DOUBLE), .usage = "safe_divide(a, b)",
     .doc = "Divides numbers, giving NULL when the divisor is 0.", .example = {"safe_divide(1, 0) IS NULL", "true"}},
};
DEFINE_PACK(arithmetic_pack, "Arithmetic", functions);
