/* Functions of whole numbers and their bits. */
#include "base/bits.h"
#include "plugins/functions/pack.h"

#include <math.h>

BY_ROW(bitwise_and) { return give_integer(out, row, INTEGER_ARG(0) & INTEGER_ARG(1)); }
BY_ROW(bitwise_or) { return give_integer(out, row, INTEGER_ARG(0) | INTEGER_ARG(1)); }
BY_ROW(bitwise_xor) { return give_integer(out, row, INTEGER_ARG(0) ^ INTEGER_ARG(1)); }
BY_ROW(bit_count) { return give_integer(out, row, count_ones((uint64_t)INTEGER_ARG(0))); }

/* A mask that is not negative bounds the result, which lets grouping pack it. */
BOUNDS(and_bounds) {
    *result =
        (Bounds){0, MIN(args[0].low < 0 ? INT64_MAX : args[0].high, args[1].low < 0 ? INT64_MAX : args[1].high), 1};
    return args[0].low >= 0 || args[1].low >= 0;
}

INLINE bool check_shift(int64_t places, Error *err) {
    return LIKELY(places >= 0) || error_set(err, ERR_DATA, "cannot shift by a negative number of bits");
}

BY_ROW(shift_left) {
    TRY(check_shift(INTEGER_ARG(1), err));
    Int128 shifted = INTEGER_ARG(0) * ((Int128)1 << MIN(INTEGER_ARG(1), 64));
    out->integers[row] = (int64_t)shifted;
    return out->integers[row] == shifted ||
           error_set(err, ERR_DATA, "overflow: the result of \"<<\" is out of range for BIGINT");
}

BY_ROW(shift_right) {
    return check_shift(INTEGER_ARG(1), err) && give_integer(out, row, INTEGER_ARG(0) >> MIN(INTEGER_ARG(1), 63));
}

INLINE uint64_t magnitude(int64_t value) { return value < 0 ? 0 - (uint64_t)value : (uint64_t)value; }

INLINE bool give_magnitude(Vector *out, uint32_t row, Uint128 value, const char *name, Error *err) {
    if (value > INT64_MAX)
        return error_set(err, ERR_DATA, "overflow: the result of \"%s\" is out of range for BIGINT", name);
    return give_integer(out, row, (int64_t)value);
}

BY_ROW(gcd) {
    return give_magnitude(out, row, greatest_common_divisor(magnitude(INTEGER_ARG(0)), magnitude(INTEGER_ARG(1))),
                          "gcd", err);
}

BY_ROW(lcm) {
    uint64_t a = magnitude(INTEGER_ARG(0)), b = magnitude(INTEGER_ARG(1));
    return give_magnitude(out, row, a && b ? (Uint128)(a / greatest_common_divisor(a, b)) * b : 0, "lcm", err);
}

BY_ROW(factorial) {
    if (INTEGER_ARG(0) < 0) return error_set(err, ERR_DATA, "a negative number has no factorial");
    Uint128 product = 1;
    for (int64_t factor = 2; factor <= INTEGER_ARG(0) && product <= INT64_MAX; factor++) product *= (uint64_t)factor;
    return give_magnitude(out, row, product, "factorial", err);
}

static bool check_buckets(bool has_range, int64_t count, Error *err) {
    return (has_range && count > 0 && count <= INT32_MAX) ||
           error_set(err, ERR_DATA,
                     "width_bucket takes a number, two finite ends that differ, and from 1 to %d buckets", INT32_MAX);
}

BY_ROW(bucket_of_integer) {
    Int128 offset = (Int128)INTEGER_ARG(0) - INTEGER_ARG(1), width = (Int128)INTEGER_ARG(2) - INTEGER_ARG(1);
    int64_t count = INTEGER_ARG(3);
    TRY(check_buckets(width != 0, count, err));
    if (width < 0) offset = -offset, width = -width;
    return give_integer(out, row, offset < 0 ? 0 : offset >= width ? count + 1 : (int64_t)(offset * count / width) + 1);
}

BY_ROW(bucket_of_real) {
    double offset = REAL_ARG(0) - REAL_ARG(1), width = REAL_ARG(2) - REAL_ARG(1);
    int64_t count = INTEGER_ARG(3);
    TRY(check_buckets(!isnan(offset) && isfinite(width) && width != 0, count, err));
    bool beyond = width < 0 ? REAL_ARG(0) <= REAL_ARG(2) : REAL_ARG(0) >= REAL_ARG(2);
    if (width < 0) offset = -offset, width = -width;
    if (offset < 0 || beyond) return give_integer(out, row, beyond ? count + 1 : 0);
    double scaled = offset * (double)count;
    int64_t before = (int64_t)(isfinite(scaled) ? scaled / width : offset / width * (double)count);
    return give_integer(out, row, MIN(before + 1, count));
}

#define OF_TWO .args = {TYPE_BIGINT, TYPE_BIGINT}, TYPE_BIGINT

static const Function functions[] = {
    {"&", FN_PLAIN, bitwise_and, and_bounds, OF_TWO, .aliases = {"bitwise_and"}, .usage = "a & b",
     .doc = "The bits that two integers both have.", .example = {"12 & 10", "8"}},
    {"|", FN_PLAIN, bitwise_or, OF_TWO, .aliases = {"bitwise_or"}, .usage = "a | b", .doc = "The bits that either has.",
     .example = {"12 | 10", "14"}},
    {"#", FN_PLAIN, bitwise_xor, OF_TWO, .aliases = {"bitwise_xor", "xor"}, .usage = "a # b",
     .doc = "The bits that only one has.", .example = {"12 # 10", "6"}},
    {"bitwise_complement", .expansion = "$1 # -1", .args = {TYPE_BIGINT}, .usage = "~a, bitwise_complement(a)",
     .doc = "An integer with every bit flipped.", .example = {"~5", "-6"}},
    {"<<", FN_CHECKED, shift_left, OF_TWO, .aliases = {"bitwise_shift_left"}, .usage = "a << n",
     .doc = "Multiplies by 2 to the power n. Overflow is an error, where PostgreSQL drops bits.",
     .example = {"3 << 4", "48"}},
    {">>", FN_CHECKED, shift_right, OF_TWO, .aliases = {"bitwise_shift_right"}, .usage = "a >> n",
     .doc = "Divides by 2 to the power n, rounding down.", .example = {"-7 >> 1", "-4"}},
    {"bit_count", FN_PLAIN, bit_count, .args = {TYPE_BIGINT}, TYPE_BIGINT, .usage = "bit_count(a)",
     .doc = "Counts the ones among an integer's 64 bits.", .example = {"bit_count(7)", "3"}},
    {"gcd", FN_CHECKED, gcd, OF_TWO, .usage = "gcd(a, b)", .doc = "The greatest common divisor.",
     .example = {"gcd(12, -18)", "6"}},
    {"lcm", FN_CHECKED, lcm, OF_TWO, .usage = "lcm(a, b)", .doc = "The least common multiple.",
     .example = {"lcm(4, 6)", "12"}},
    {"factorial", FN_CHECKED | FN_PARTIAL, factorial, .args = {TYPE_BIGINT}, TYPE_BIGINT, .usage = "factorial(n)",
     .doc = "The product of the numbers from 1 to n, which is at most 20.", .example = {"factorial(5)", "120"}},
    {"width_bucket", FN_CHECKED, bucket_of_integer, .args = {TYPE_BIGINT, TYPE_BIGINT, TYPE_BIGINT, TYPE_BIGINT},
     TYPE_BIGINT, .usage = "width_bucket(x, start, end, n)",
     .doc = "Which of n equal buckets holds a number, from 1; 0 before the start, and n + 1 from the end on.",
     .example = {"width_bucket(35, 0, 100, 10)", "4"}},
    {"width_bucket", FN_CHECKED, bucket_of_real, .args = {TYPE_DOUBLE, TYPE_DOUBLE, TYPE_DOUBLE, TYPE_BIGINT},
     TYPE_BIGINT},
};
DEFINE_PACK(integer_pack, "Integers and bits", functions);
