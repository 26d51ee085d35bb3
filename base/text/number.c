#include "base/text/number.h"

#include "base/text/ascii.h"
#include "base/text/real_digits.h"

#include <math.h>

#define TEN_POWERS(first)                                                                                             \
    (first), (first)*10, (first)*100, (first)*1000, (first)*10000, (first)*100000, (first)*1000000, (first)*10000000, \
        (first)*100000000
#define BILLION ((Int128)1000000000)
const Int128 powers_of_ten[DECIMAL_MAX_DIGITS + 1] = {
    TEN_POWERS((Int128)1),
    TEN_POWERS(BILLION),
    TEN_POWERS(BILLION *BILLION),
    TEN_POWERS(BILLION *BILLION *BILLION),
    (BILLION * BILLION * BILLION * BILLION),
    (BILLION * BILLION * BILLION * BILLION * 10),
    (BILLION * BILLION * BILLION * BILLION * 100),
};

#define PAIRS(tens) tens "0" tens "1" tens "2" tens "3" tens "4" tens "5" tens "6" tens "7" tens "8" tens "9"
const char digit_pairs[200] =
    PAIRS("0") PAIRS("1") PAIRS("2") PAIRS("3") PAIRS("4") PAIRS("5") PAIRS("6") PAIRS("7") PAIRS("8") PAIRS("9");

/* Takes an optional sign off the text, and tells whether it was a minus. */
INLINE bool take_sign(Bytes *text) {
    if (!text->size || (text->data[0] != '-' && text->data[0] != '+')) return false;
    text->size--;
    return *text->data++ == '-';
}

INLINE Bytes take_digits(Bytes *text) {
    Bytes digits = {text->data, 0};
    while (text->size && ascii_is_digit(text->data[0])) text->data++, text->size--, digits.size++;
    return digits;
}

INLINE size_t drop_leading_zeros(Bytes *digits) {
    size_t dropped = 0;
    while (digits->size && digits->data[0] == '0') digits->data++, digits->size--, dropped++;
    return dropped;
}

INLINE void drop_trailing_zeros(Bytes *digits) {
    while (digits->size && digits->data[digits->size - 1] == '0') digits->size--;
}

bool integer_parse(Bytes text, int64_t *integer) {
    bool negative = take_sign(&text);
    if (!text.size) return false;
    /* Nineteen digits cannot wrap 64 unsigned bits. */
    if (UNLIKELY(text.size > 19)) {
        drop_leading_zeros(&text);
        if (text.size > 19) return false;
    }
    uint64_t magnitude = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (!ascii_is_digit(text.data[i])) return false;
        magnitude = magnitude * 10 + (uint64_t)(text.data[i] - '0');
    }
    if (magnitude > (uint64_t)INT64_MAX + negative) return false;
    *integer = (int64_t)(negative ? 0 - magnitude : magnitude);
    return true;
}

bool real_parse(Bytes text, double *real) {
    bool negative = take_sign(&text);
    /* The library would take a second minus, and "nan(anything)". */
    if (!text.size || text.data[0] == '-' || text.data[text.size - 1] == ')') return false;
    TRY(real_from_digits(text.data, text.size, real));
    if (negative) *real = -*real;
    return true;
}

bool numeral_parse(Bytes text, Numeral *numeral) {
    bool negative = take_sign(&text);
    Bytes head = take_digits(&text), tail = {0};
    if (text.size && text.data[0] == '.') {
        text.data++, text.size--;
        tail = take_digits(&text);
    }
    if (!head.size && !tail.size) return false;
    int64_t point = 0;
    if (text.size) {
        if (ascii_lower(text.data[0]) != 'e' || !integer_parse((Bytes){text.data + 1, text.size - 1}, &point) ||
            point < INT32_MIN || point > INT32_MAX)
            return false;
    }
    drop_leading_zeros(&head);
    point += head.size ? (int64_t)head.size : -(int64_t)drop_leading_zeros(&tail);
    drop_trailing_zeros(&tail);
    if (!tail.size) drop_trailing_zeros(&head);
    *numeral = head.size || tail.size ? (Numeral){head, tail, point, negative} : (Numeral){0};
    return true;
}

int numeral_compare(const Numeral *a, const Numeral *b) {
    size_t a_count = numeral_digit_count(a), b_count = numeral_digit_count(b);
    int a_sign = a->negative ? -1 : a_count > 0, b_sign = b->negative ? -1 : b_count > 0;
    if (a_sign != b_sign) return COMPARE(a_sign, b_sign);
    int order = COMPARE(a->point, b->point);
    for (size_t i = 0; !order && i < MAX(a_count, b_count); i++)
        order = COMPARE(numeral_digit(a, i), numeral_digit(b, i));
    return order * a_sign;
}

bool decimal_parse(Bytes text, Type type, Int128 *decimal) {
    Numeral numeral;
    TRY(numeral_parse(text, &numeral));
    int64_t kept = numeral_digit_count(&numeral) ? numeral.point + type.scale : 0;
    if (kept > type.precision) return false;
    Int128 magnitude = 0;
    for (int64_t i = 0; i < kept; i++) magnitude = magnitude * 10 + (numeral_digit(&numeral, (size_t)i) - '0');
    if (kept >= 0) magnitude += numeral_digit(&numeral, (size_t)kept) >= '5';
    *decimal = numeral.negative ? -magnitude : magnitude;
    return decimal_fits(magnitude, type.precision);
}

static bool spells_integer(Bytes text) {
    take_sign(&text);
    return take_digits(&text).size && !text.size;
}

bool number_parse(Bytes text, Value *number) {
    *number = (Value){.type = TYPE(BIGINT)};
    if (integer_parse(text, &number->integer)) return true;
    number->type = type_decimal(DECIMAL_MAX_DIGITS, 0);
    if (text.size > DECIMAL_NARROW_DIGITS && spells_integer(text) && decimal_parse(text, number->type, &number->wide))
        return true;
    number->type = TYPE(DOUBLE);
    return real_parse(text, &number->real);
}

INLINE size_t digit_count(uint64_t value) {
    /* 1233 / 4096 is just under log10(2). */
    unsigned guess = bit_width(value | 1) * 1233 >> 12;
    return guess + ((value | 1) >= (uint64_t)power_of_ten(guess));
}

/* Halves the digits three times over, in lanes of one word: the multiplications divide by 100 and by 10. */
INLINE void put_eight_digits(uint32_t value, char *out) {
    uint64_t fours = value / 10000 | (uint64_t)(value % 10000) << 32;
    uint64_t high_twos = fours * 10486 >> 20 & UINT64_C(0x0000007f0000007f);
    uint64_t twos = high_twos | (fours - high_twos * 100) << 16;
    uint64_t tens = twos * 103 >> 10 & UINT64_C(0x000f000f000f000f);
    store64(out, tens | (twos - tens * 10) << 8 | UINT64_C(0x3030303030303030));
}

/* Writes exactly `count` digits, with zeros in front. */
INLINE void put_digits(uint64_t value, size_t count, char *out) {
    for (; count >= 8; value /= 100000000) {
        count -= 8;
        put_eight_digits((uint32_t)(value % 100000000), out + count);
    }
    for (; count >= 2; value /= 100) {
        count -= 2;
        digit_pair_format((unsigned)(value % 100), out + count);
    }
    if (count) out[0] = (char)('0' + value);
}

size_t integer_format(int64_t integer, char *out) {
    uint64_t magnitude = integer < 0 ? 0 - (uint64_t)integer : (uint64_t)integer;
    size_t sign = integer < 0, count = digit_count(magnitude);
    out[0] = '-';
    put_digits(magnitude, count, out + sign);
    return sign + count;
}

size_t real_format(double real, char *out) {
    double magnitude = fabs(real);
    if (!isfinite(real)) {
        Bytes word = isnan(real) ? BYTES("NaN") : real > 0 ? BYTES("Infinity") : BYTES("-Infinity");
        memcpy(out, word.data, word.size);
        return word.size;
    }
    if (magnitude >= 1 && magnitude <= 0x1p53 && real == (double)(int64_t)real)
        return integer_format((int64_t)real, out);
    return real_to_digits(real, magnitude > 0x1p53 || (magnitude < 1e-4 && real != 0), out, NUMBER_TEXT_SIZE);
}

size_t decimal_format(Int128 decimal, unsigned scale, char *out) {
    enum { LOW_DIGITS = 19 };
    Uint128 magnitude = decimal < 0 ? 0 - (Uint128)decimal : (Uint128)decimal;
    uint64_t split = (uint64_t)power_of_ten(LOW_DIGITS), high = magnitude < split ? 0 : (uint64_t)(magnitude / split);
    uint64_t low = (uint64_t)(magnitude - (Uint128)high * split);
    size_t count = MAX(high ? LOW_DIGITS + digit_count(high) : digit_count(low), (size_t)scale + 1);
    size_t low_count = MIN(count, (size_t)LOW_DIGITS), sign = decimal < 0;
    out[0] = '-';
    put_digits(high, count - low_count, out + sign);
    put_digits(low, low_count, out + sign + count - low_count);
    if (!scale) return sign + count;
    char *point = out + sign + count - scale;
    memmove(point + 1, point, scale);
    *point = '.';
    return sign + count + 1;
}

Int128 decimal_drop_digits(Int128 decimal, unsigned digits) {
    if (digits > DECIMAL_MAX_DIGITS) return 0;
    Uint128 magnitude = decimal < 0 ? 0 - (Uint128)decimal : (Uint128)decimal, unit = (Uint128)power_of_ten(digits);
    magnitude += unit / 2;
    magnitude = (magnitude | unit) >> 64 ? magnitude / unit : (uint64_t)magnitude / (uint64_t)unit;
    return (Int128)(decimal < 0 ? 0 - magnitude : magnitude);
}

bool decimal_rescale(Int128 decimal, unsigned scale, Type type, Int128 *out) {
    if (type.scale < scale) {
        *out = decimal_drop_digits(decimal, scale - type.scale);
        return decimal_fits(*out, type.precision);
    }
    unsigned added = type.scale - scale;
    if (!decimal_fits(decimal, type.precision - added)) return false;
    *out = decimal * power_of_ten(added);
    return true;
}

double decimal_to_real(Int128 decimal, unsigned scale) {
    if (!scale) return (double)decimal;
    /* Both sides are exact as doubles, so the one division rounds correctly. */
    if (scale <= DECIMAL_NARROW_DIGITS && decimal <= INT64_C(1) << 53 && decimal >= -(INT64_C(1) << 53))
        return (double)(int64_t)decimal / (double)(int64_t)power_of_ten(scale);
    char text[NUMBER_TEXT_SIZE];
    double real = 0;
    ASSERT(real_from_digits(text, decimal_format(decimal, scale, text), &real));
    return real;
}

bool decimal_from_real(double real, Type type, Int128 *decimal) {
    if (type.scale <= DECIMAL_NARROW_DIGITS) {
        /* A number of up to 15 digits that reads back as the double is its shortest spelling. */
        double unit = (double)(int64_t)power_of_ten(type.scale), scaled = rint(real * unit);
        if (fabs(scaled) < 1e15 && scaled / unit == real) {
            *decimal = (int64_t)scaled;
            return decimal_fits(*decimal, type.precision);
        }
    }
    char text[NUMBER_TEXT_SIZE];
    return decimal_parse((Bytes){text, real_format(real, text)}, type, decimal);
}
