/* plugins/functions/pack.h: what the built-in packs are written with. */
#pragma once
#include "plugins/functions/function.h"

#define DEFINE_PACK(pack, title, table) const FunctionPack pack = {title, table, COUNT_OF(table)}
extern const FunctionPack arithmetic_pack, math_pack, mixed_pack, string_pack, like_pack, regexp_pack, time_bucket_pack,
    time_part_pack, time_shift_pack, time_format_pack, array_pack, general_pack, ranked_row_pack, integer_pack,
    character_pack, time_span_pack, time_parse_pack, time_epoch_pack, array_editing_pack, array_set_pack, series_pack,
    json_path_pack, url_pack, address_pack, encoding_pack, hash_pack, percentile_pack, count_pack, list_pack,
    statistic_pack, funnel_pack;

/* The flags of most functions: those that can fail on a value, and those that cannot. */
enum { FN_CHECKED = FN_STRICT | FN_PURE, FN_PLAIN = FN_CHECKED | FN_TOTAL };

/* No function makes a longer text. */
enum { TEXT_RESULT_LIMIT = 64 << 20 };

/* Defines a `run` from the body that follows, which computes one `row` and is inlined into the loop. */
#define BY_ROW(name)                                                                                              \
    INLINE bool name##_row(Call *call, uint32_t row, Vector *out, Error *err);                                    \
    static bool name(Call *call, Vector *out, Error *err) {                                                       \
        for (uint32_t row = 0, count = call->row_count; row < count; row++) TRY(name##_row(call, row, out, err)); \
        return true;                                                                                              \
    }                                                                                                             \
    INLINE bool name##_row(Call *call, uint32_t row, Vector *out, Error *err)

/* Opens the definition of a `bounds`. */
#define BOUNDS(name) \
    static bool name(const Bounds *args, const Value *const *constants, const CallContext *context, Bounds *result)

/* The arguments of `row`, within BY_ROW. */
#define TEXT_ARG(index) (call->args[index].texts[row])
#define INTEGER_ARG(index) (call->args[index].integers[row])
#define REAL_ARG(index) (call->args[index].reals[row])

/* Whether an optional argument is there and not NULL. */
INLINE bool has_argument(const Call *call, uint32_t index, uint32_t row) {
    return index < call->arg_count && !vector_is_null(&call->args[index], row);
}
/* Whether what was prepared from a text argument for the row before must be prepared again. */
INLINE bool is_new_text(const Call *call, uint32_t index, uint32_t row) {
    return !row || (!call->args[index].constant && !bytes_equal(TEXT_ARG(index), call->args[index].texts[row - 1]));
}

/* A dictionary's entries lie far apart, so a function that reads long texts whole asks for a later row's early. */
INLINE void prefetch_later_text(const Call *call, uint32_t row) {
    enum { ROWS_AHEAD = 4, CACHE_LINE = 64, MOST_BYTES = 8 * CACHE_LINE };
    Bytes text = call->args[0].texts[MIN(row + ROWS_AHEAD, call->row_count - 1)];
    for (size_t at = 0; at < MIN(text.size, (size_t)MOST_BYTES); at += CACHE_LINE) __builtin_prefetch(text.data + at);
    if (text.size) __builtin_prefetch(text.data + text.size - 1);
}

INLINE bool give_integer(Vector *out, uint32_t row, int64_t integer) {
    out->integers[row] = integer;
    return true;
}
INLINE bool give_real(Vector *out, uint32_t row, double real) {
    out->reals[row] = real;
    return true;
}
INLINE bool give_text(Vector *out, uint32_t row, Bytes text) {
    out->texts[row] = text;
    return true;
}
MUST_USE INLINE bool give_null(Call *call, Vector *out, uint32_t row, Error *err) {
    return vector_set_null(out, row, call->row_count, call->scratch, err);
}
/* Makes the row a text of `size` bytes, for the caller to fill. */
MUST_USE char *give_room(Call *call, Vector *out, uint32_t row, size_t size, Error *err);
MUST_USE bool give_copy(Call *call, Vector *out, uint32_t row, Bytes text, Error *err);
/* Makes the row a copy of what the buffer holds, and empties the buffer. */
MUST_USE bool give_buffer(Call *call, Vector *out, uint32_t row, Buffer *buffer, Error *err);

/* The call site's state, cleared when first asked for. `release` runs on it when the query ends. */
MUST_USE void *call_state(Call *call, size_t size, void (*release)(void *), Error *err);
/* An empty buffer, for a call site that needs no other state. */
MUST_USE Buffer *call_buffer(Call *call, Error *err);

/* The argument's value when it is constant and not NULL. */
INLINE const Value *known_value(const Value *const *constants, uint32_t index) {
    return constants && constants[index] && !constants[index]->null ? constants[index] : NULL;
}

/* The DECIMAL that holds every value of a BIGINT or DECIMAL argument: few digits for a small constant. */
Type exact_type(Type type, const Value *constant);
/* The DECIMAL with these digits on either side of the point, or with as many whole digits as there is room for. */
INLINE Type capped_decimal(unsigned whole_digits, unsigned scale) {
    return type_decimal(MAX(MIN(whole_digits + scale, (unsigned)DECIMAL_MAX_DIGITS), 1U), scale);
}
/* Makes every argument, and the result, the type that they have in common. */
MUST_USE bool resolve_to_common_type(Signature *signature, Error *err);
/* Makes the result an array of VARCHAR. */
MUST_USE bool resolve_to_texts(Signature *signature, Error *err);

/* ERR_DATA. Each returns false. */
bool fail_out_of_range(Type type, const char *operation, Error *err);
bool fail_division_by_zero(Error *err);
