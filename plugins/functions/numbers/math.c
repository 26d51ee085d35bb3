#include "base/cast.h"
#include "base/text/number.h"
#include "plugins/functions/pack.h"

#include <math.h>

typedef enum { ROUND_NEAREST, ROUND_TO_ZERO, ROUND_FLOOR, ROUND_CEILING } Rounding;

/* Past this many places, rounding a double changes nothing or leaves nothing. */
enum { MOST_PLACES = 400 };

INLINE int64_t places_argument(const Call *call, uint32_t row) {
    return call->arg_count > 1 ? MIN(MAX(INTEGER_ARG(1), -MOST_PLACES), MOST_PLACES) : 0;
}

INLINE Int128 drop_digits(Rounding rounding, Int128 value, unsigned digits) {
    if (!digits) return value;
    if (rounding == ROUND_NEAREST || digits > DECIMAL_MAX_DIGITS) return decimal_drop_digits(value, digits);
    Int128 unit = power_of_ten(digits), quotient = value / unit, rest = value - quotient * unit;
    return quotient + (rounding == ROUND_CEILING && rest > 0) - (rounding == ROUND_FLOOR && rest < 0);
}

INLINE bool round_exact(Rounding rounding, Call *call, uint32_t row, Vector *out, Error *err) {
    const Vector *in = &call->args[0];
    int64_t places = MIN(places_argument(call, row), in->type.scale);
    Int128 value = drop_digits(rounding, vector_decimal(in, row), (unsigned)(in->type.scale - places));
    if (value) value *= power_of_ten((unsigned)(out->type.scale - places));
    bool fits = out->type.id == TYPE_BIGINT ? value == (int64_t)value : decimal_fits(value, out->type.precision);
    vector_set_decimal(out, row, value);
    return fits || fail_out_of_range(out->type, "round", err);
}

/* The product may have been rounded up to a half that the number itself is short of. */
INLINE double scale_for_rounding(double value, double unit) {
    double scaled = value * unit;
    bool false_half = fabs(scaled - trunc(scaled)) == 0.5 && fma(fabs(value), unit, -fabs(scaled)) < 0;
    return false_half ? trunc(scaled) : scaled;
}

INLINE bool round_real(double (*to_whole)(double), Call *call, uint32_t row, Vector *out, Error *err) {
    int64_t places = places_argument(call, row);
    double value = REAL_ARG(0);
    if (!places || !isfinite(value)) return give_real(out, row, to_whole(value));
    unsigned digits = (unsigned)(places < 0 ? -places : places);
    double unit = digits <= DECIMAL_NARROW_DIGITS ? (double)(int64_t)power_of_ten(digits) : pow(10, digits);
    /* From 2^52 on, a double has no fraction to lose. */
    if (places > 0)
        return give_real(out, row,
                         fabs(value * unit) < 0x1p52 ? to_whole(scale_for_rounding(value, unit)) / unit : value);
    out->reals[row] = isinf(unit) ? 0 : to_whole(value / unit) * unit;
    return isfinite(out->reals[row]) || fail_out_of_range(out->type, "round", err);
}

#define DEFINE_ROUNDING(name, rounding)                                           \
    BY_ROW(name##_exactly) { return round_exact(rounding, call, row, out, err); } \
    BY_ROW(name##_reals) { return round_real(name, call, row, out, err); }
DEFINE_ROUNDING(round, ROUND_NEAREST)
DEFINE_ROUNDING(trunc, ROUND_TO_ZERO)
DEFINE_ROUNDING(floor, ROUND_FLOOR)
DEFINE_ROUNDING(ceil, ROUND_CEILING)

static bool resolve_rounding(Signature *signature, Error *err) {
    Type type = signature->result = signature->args[0];
    if (type.id == TYPE_BIGINT) return true;
    int64_t places = 0;
    if (signature->arg_count > 1) {
        const Value *constant = known_value(signature->constants, 1);
        Value whole = value_bigint(type.scale);
        if (constant && type_is_number(constant->type))
            TRY(cast_value(constant, TYPE(BIGINT), NULL, NULL, &whole, err));
        places = MAX(whole.integer, 0);
    }
    signature->result = capped_decimal(type.precision - type.scale + 1U, (unsigned)MIN(places, type.scale));
    return true;
}

BY_ROW(abs_exactly) {
    Int128 value = vector_decimal(&call->args[0], row);
    vector_set_decimal(out, row, value < 0 ? (Int128)(0 - (Uint128)value) : value);
    return value != INT64_MIN || out->type.id != TYPE_BIGINT || call->bounded ||
           fail_out_of_range(out->type, "abs", err);
}

BOUNDS(abs_bounds) {
    TRY(args[0].low > INT64_MIN);
    *result = args[0].low >= 0 ? args[0] : (Bounds){0, MAX(-args[0].low, args[0].high), 1};
    return true;
}

BY_ROW(abs_reals) { return give_real(out, row, fabs(REAL_ARG(0))); }
BY_ROW(sign_exactly) { return give_integer(out, row, COMPARE(vector_decimal(&call->args[0], row), 0)); }
BY_ROW(sign_reals) { return give_integer(out, row, COMPARE(REAL_ARG(0), 0)); }
BY_ROW(is_nan) { return give_integer(out, row, isnan(REAL_ARG(0)) != 0); }
BY_ROW(is_finite) { return give_integer(out, row, isfinite(REAL_ARG(0)) != 0); }
BY_ROW(pi) { return give_real(out, row, M_PI); }

/* Infinity and NaN may pass through a function, but not arise in it. */
static bool check_unusual_result(const char *name, const Call *call, uint32_t row, double result, Error *err) {
    char shown[2][NUMBER_TEXT_SIZE] = {"", ""};
    for (uint32_t i = 0; i < call->arg_count; i++) {
        if (isnan(REAL_ARG(i)) || (isinf(REAL_ARG(i)) && isinf(result))) return true;
        shown[i][real_format(REAL_ARG(i), shown[i])] = '\0';
    }
    return error_set(err, ERR_DATA, "%s(%s%s%s) is %s", name, shown[0], call->arg_count > 1 ? ", " : "", shown[1],
                     isnan(result) ? "undefined" : "out of range");
}

#define DEFINE_REAL(name, formula)                                                              \
    BY_ROW(name##_reals) {                                                                      \
        double x = REAL_ARG(0), result = out->reals[row] = (formula);                           \
        return LIKELY(isfinite(result)) || check_unusual_result(#name, call, row, result, err); \
    }
DEFINE_REAL(power, pow(x, REAL_ARG(1)))
DEFINE_REAL(sqrt, sqrt(x))
DEFINE_REAL(cbrt, cbrt(x))
DEFINE_REAL(exp, exp(x))
DEFINE_REAL(ln, log(x))
DEFINE_REAL(log, call->arg_count == 1 ? log10(x) : x > 0 ? log10(REAL_ARG(1)) / log10(x) : NAN)
DEFINE_REAL(log10, log10(x))
DEFINE_REAL(log2, log2(x))
DEFINE_REAL(sin, sin(x))
DEFINE_REAL(cos, cos(x))
DEFINE_REAL(tan, tan(x))
DEFINE_REAL(cot, 1 / tan(x))
DEFINE_REAL(asin, asin(x))
DEFINE_REAL(acos, acos(x))
DEFINE_REAL(atan, atan(x))
DEFINE_REAL(atan2, atan2(x, REAL_ARG(1)))
DEFINE_REAL(sinh, sinh(x))
DEFINE_REAL(cosh, cosh(x))
DEFINE_REAL(tanh, tanh(x))
DEFINE_REAL(asinh, asinh(x))
DEFINE_REAL(acosh, acosh(x))
DEFINE_REAL(atanh, atanh(x))
DEFINE_REAL(degrees, (180 / M_PI) * x)
DEFINE_REAL(radians, (M_PI / 180) * x)

#define UNARY(name, text, sql, result)                                                \
    {                                                                                 \
#name, FN_CHECKED | FN_PARTIAL, name##_reals,                                 \
            .args = {TYPE_DOUBLE }, TYPE_DOUBLE, .usage = #name "(x)", .doc = (text), \
                                                 .example = {                         \
                                                     sql, result }                    \
    }

static const Function functions[] = {
    {"abs", FN_CHECKED, abs_exactly, abs_bounds, .args = {TYPE_DECIMAL}, .resolve = resolve_to_common_type,
     .usage = "abs(x)", .doc = "A number without its sign.", .example = {"abs(-4)", "4"}},
    {"abs", FN_PLAIN, abs_reals, .args = {TYPE_DOUBLE}, TYPE_DOUBLE},
    {"sign", FN_PLAIN, sign_exactly, .args = {TYPE_DECIMAL}, TYPE_BIGINT, .usage = "sign(x)",
     .doc = "-1, 0 or 1, for a negative number, zero or a positive one.", .example = {"sign(-0.5)", "-1"}},
    {"sign", FN_PLAIN, sign_reals, .args = {TYPE_DOUBLE}, TYPE_BIGINT},
    {"round", FN_CHECKED, round_exactly, .args = {TYPE_DECIMAL, TYPE_BIGINT}, .optional = 1,
     .resolve = resolve_rounding, .aliases = {"rounddecimal"}, .usage = "round(x[, places])",
     .doc = "Rounds a number, taking halves away from zero. Negative places round to tens, hundreds and so on. Pinot's "
            "round takes a multiple instead.",
     .example = {"round(2.345, 2)", "2.35"}},
    {"round", FN_CHECKED, round_reals, .args = {TYPE_DOUBLE, TYPE_BIGINT}, TYPE_DOUBLE, .optional = 1},
    {"trunc", FN_CHECKED, trunc_exactly, .args = {TYPE_DECIMAL, TYPE_BIGINT}, .optional = 1,
     .resolve = resolve_rounding, .aliases = {"truncate"}, .usage = "trunc(x[, places])",
     .doc = "Rounds a number towards zero.", .example = {"trunc(-2.78, 1)", "-2.7"}},
    {"trunc", FN_CHECKED, trunc_reals, .args = {TYPE_DOUBLE, TYPE_BIGINT}, TYPE_DOUBLE, .optional = 1},
    {"floor", FN_CHECKED, floor_exactly, .args = {TYPE_DECIMAL}, .resolve = resolve_rounding, .usage = "floor(x)",
     .doc = "Rounds a number down.", .example = {"floor(-2.5)", "-3"}},
    {"floor", FN_PLAIN, floor_reals, .args = {TYPE_DOUBLE}, TYPE_DOUBLE},
    {"ceil", FN_CHECKED, ceil_exactly, .args = {TYPE_DECIMAL}, .resolve = resolve_rounding, .aliases = {"ceiling"},
     .usage = "ceil(x)", .doc = "Rounds a number up.", .example = {"ceil(2.1)", "3"}},
    {"ceil", FN_PLAIN, ceil_reals, .args = {TYPE_DOUBLE}, TYPE_DOUBLE},
    {"power", FN_CHECKED | FN_PARTIAL, power_reals, .args = {TYPE_DOUBLE, TYPE_DOUBLE}, TYPE_DOUBLE, .aliases = {"pow"},
     .usage = "power(x, y)", .doc = "A number raised to a power.", .example = {"power(2, 10)", "1024"}},
    UNARY(sqrt, "The square root of a number.", "sqrt(2.25)", "1.5"),
    UNARY(cbrt, "The cube root of a number.", "cbrt(-8)", "-2"),
    UNARY(exp, "The number e raised to a power.", "exp(0)", "1"),
    UNARY(ln, "The natural logarithm of a number.", "ln(1)", "0"),
    {"log", FN_CHECKED | FN_PARTIAL, log_reals, .args = {TYPE_DOUBLE, TYPE_DOUBLE}, TYPE_DOUBLE, .optional = 1,
     .usage = "log([base, ]x)", .doc = "The logarithm of a number, to base 10 unless one is given. Pinot's is ln.",
     .example = {"log(100)", "2"}},
    UNARY(log10, "The logarithm of a number to base 10.", "log10(1000)", "3"),
    UNARY(log2, "The logarithm of a number to base 2.", "log2(8)", "3"),
    {"pi", FN_PLAIN, pi, .result = TYPE_DOUBLE, .usage = "pi()", .doc = "The number pi.",
     .example = {"pi()", "3.141592653589793"}},
    UNARY(sin, "The sine of an angle in radians.", "sin(pi() / 2)", "1"),
    UNARY(cos, "The cosine of an angle in radians.", "cos(pi())", "-1"),
    UNARY(tan, "The tangent of an angle in radians.", "round(tan(1), 3)", "1.557"),
    UNARY(cot, "The cotangent of an angle in radians.", "round(cot(1), 3)", "0.642"),
    UNARY(asin, "The angle with this sine, in radians.", "degrees(asin(1))", "90"),
    UNARY(acos, "The angle with this cosine, in radians.", "degrees(acos(-1))", "180"),
    UNARY(atan, "The angle with this tangent, in radians.", "degrees(atan(1))", "45"),
    {"atan2", FN_CHECKED, atan2_reals, .args = {TYPE_DOUBLE, TYPE_DOUBLE}, TYPE_DOUBLE, .usage = "atan2(y, x)",
     .doc = "The angle of a point from the x axis, in radians.", .example = {"degrees(atan2(1, 0))", "90"}},
    UNARY(sinh, "The hyperbolic sine.", "round(sinh(1), 3)", "1.175"),
    UNARY(cosh, "The hyperbolic cosine.", "round(cosh(1), 3)", "1.543"),
    UNARY(tanh, "The hyperbolic tangent.", "round(tanh(1), 3)", "0.762"),
    UNARY(asinh, "The inverse of sinh.", "round(asinh(1), 3)", "0.881"),
    UNARY(acosh, "The inverse of cosh.", "round(acosh(2), 3)", "1.317"),
    UNARY(atanh, "The inverse of tanh.", "round(atanh(0.5), 3)", "0.549"),
    UNARY(degrees, "Turns radians into degrees.", "degrees(pi())", "180"),
    UNARY(radians, "Turns degrees into radians.", "radians(180)", "3.141592653589793"),
    {"isnan", FN_PLAIN, is_nan, .args = {TYPE_DOUBLE}, TYPE_BOOLEAN, .usage = "isnan(x)",
     .doc = "Whether a number is NaN.", .example = {"isnan(CAST('NaN' AS DOUBLE))", "true"}},
    {"isinf", .expansion = "NOT isfinite($1) AND NOT isnan($1)", .args = {TYPE_DOUBLE}, .usage = "isinf(x)",
     .doc = "Whether a number is infinite.", .example = {"isinf(CAST('-Infinity' AS DOUBLE))", "true"}},
    {"isfinite", FN_PLAIN, is_finite, .args = {TYPE_DOUBLE}, TYPE_BOOLEAN, .usage = "isfinite(x)",
     .doc = "Whether a number is neither infinite nor NaN.", .example = {"isfinite(1.5)", "true"}},
};
DEFINE_PACK(math_pack, "Numbers", functions);
