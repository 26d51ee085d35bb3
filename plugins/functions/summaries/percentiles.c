/* Percentiles of a tally. The arguments are the tally, its type, a RankRule and the fractions. */
#include "base/cast.h"
#include "base/sort.h"
#include "base/text/number.h"
#include "plugins/functions/summaries/finishing.h"
#include "plugins/functions/summaries/selection.h"

enum { FIRST_FRACTION = 3 };
#define WHOLE INT64_C(100000000000000000) /* 1, with FRACTION_DIGITS. */

/* A place that lies `part` / WHOLE of the way from a rank to the next. */
typedef struct {
    uint64_t rank, part;
} Place;

static Place place_of(int64_t fraction, int64_t rule, uint64_t total) {
    bool between = (rule & ~RANK_FROM_TOP) == RANK_BETWEEN;
    Uint128 product = (Uint128)MIN(MAX(fraction, 0), WHOLE) * (total - between);
    Place place = {(uint64_t)(product / WHOLE)};
    place.part = (uint64_t)(product - (Uint128)place.rank * WHOLE);
    if ((rule & ~RANK_FROM_TOP) == RANK_REACHED) place.rank -= place.rank && !place.part;
    if (!between) place = (Place){MIN(place.rank, total - 1)};
    if (!(rule & RANK_FROM_TOP)) return place;
    return place.part ? (Place){total - 2 - place.rank, WHOLE - place.part} : (Place){total - 1 - place.rank};
}

static long double number_of(const Value *value) {
    if (value->type.id == TYPE_DECIMAL) return (long double)value->wide;
    return value->type.id == TYPE_DOUBLE ? value->real : (long double)value->integer;
}

static Value interpolate(const Value *low, const Value *high, uint64_t part) {
    if (low->type.id == TYPE_TIMESTAMP) {
        Int128 step = (((Int128)high->integer - low->integer) * part + WHOLE / 2) / WHOLE;
        return (Value){.type = low->type, .integer = (int64_t)(low->integer + step)};
    }
    long double from = number_of(low), to = number_of(high), weight = (long double)part / WHOLE;
    if (from == to && low->type.id == TYPE_DECIMAL) return value_double(decimal_to_real(low->wide, low->type.scale));
    long double mean = from == to || !part ? from : from * (1 - weight) + to * weight;
    return value_double((double)(low->type.scale ? mean / (long double)power_of_ten(low->type.scale) : mean));
}

/* One of the two is set. */
typedef struct {
    Tally keys;
    SortedTally texts;
} Values;

/* Sets values[i.row] to the value at rank i.key, for each i of `wanted`. */
static bool find_values(const Values *from, Type type, const SortItem *wanted, uint32_t count, Arena *work,
                        Value *values, Error *err) {
    if (is_tallied_as_text(type)) {
        uint64_t below = 0;
        for (uint32_t i = 0, entry = 0; i < count; i++) {
            while (below + from->texts.counts[entry] <= wanted[i].key) below += from->texts.counts[entry++];
            values[wanted[i].row] = vector_get(&from->texts.values, entry);
        }
        return true;
    }
    uint64_t *ranks = ARENA_ARRAY(work, uint64_t, 2 * count, err);
    TRY(ranks);
    int64_t *keys = (int64_t *)ranks + count;
    for (uint32_t i = 0; i < count; i++) ranks[i] = wanted[i].key;
    TRY(tally_select(&from->keys, ranks, count, work, keys, err));
    for (uint32_t i = 0; i < count; i++) values[wanted[i].row] = value_of_key(type, keys[i]);
    return true;
}

/* A value for each fraction, of the type `result`. */
static Value *find_percentiles(const Call *call, uint32_t row, Type result, Arena *work, Error *err) {
    Type type = call->args[1].type;
    Values from = {0};
    TRY(is_tallied_as_text(type) ? tally_sort(TEXT_ARG(0), type, work, &from.texts, err)
                                 : tally_open(TEXT_ARG(0), &from.keys, err));
    uint64_t total = from.keys.total + from.texts.total;
    uint32_t count = call->arg_count - FIRST_FRACTION;
    SortItem *wanted = ARENA_ARRAY(work, SortItem, 4 * count, err);
    Value *values = ARENA_ARRAY(work, Value, 2 * count, err);
    uint64_t *parts = ARENA_ARRAY(work, uint64_t, count, err);
    TRY(wanted && values && parts && (total || summary_malformed(err)));
    for (uint32_t i = 0; i < count; i++) {
        Place place = place_of((int64_t)vector_decimal(&call->args[FIRST_FRACTION + i], row), INTEGER_ARG(2), total);
        wanted[i] = (SortItem){place.rank, i};
        wanted[count + i] = (SortItem){place.rank + (place.part > 0), count + i};
        parts[i] = place.part;
    }
    sort_items(wanted, wanted + 2 * (size_t)count, 2 * (size_t)count);
    TRY(find_values(&from, type, wanted, 2 * count, work, values, err));
    for (uint32_t i = 0; i < count; i++)
        if (!type_equal(type, result) || (parts[i] && (type.id == TYPE_DOUBLE || type.id == TYPE_TIMESTAMP)))
            values[i] = interpolate(&values[i], &values[count + i], parts[i]);
    return values;
}

BY_SUMMARY(one_percentile) {
    const Value *value = find_percentiles(call, row, out->type, work, err);
    if (value) vector_set(out, row, value);
    return value;
}

BY_SUMMARY(percentile_array) {
    Type element = out->type.id == TYPE_ARRAY ? type_element_of(out->type) : call->args[1].type;
    const Value *values = find_percentiles(call, row, element, work, err);
    Buffer *array = call_buffer(call, err);
    TRY(values && array);
    for (uint32_t i = 0; i < call->arg_count - FIRST_FRACTION; i++) TRY(array_put_value(array, &values[i], err));
    return give_array(call, out, row, array, err);
}

static bool resolve_one(Signature *signature, Error *err) {
    const Value *rule = known_value(signature->constants, 2);
    bool between = rule && rule->type.id == TYPE_BIGINT && (rule->integer & ~RANK_FROM_TOP) == RANK_BETWEEN;
    signature->result = between && type_is_number(signature->args[1]) ? TYPE(DOUBLE) : signature->args[1];
    return true;
}

static bool resolve_many(Signature *signature, Error *err) {
    TRY(resolve_one(signature, err));
    signature->result = array_or_json_of(signature->result);
    return true;
}

/* Rounds to 8 significant bits, which moves a number by at most 1 part in 256 and leaves few different ones. */
BY_ROW(round_coarsely) {
    enum { DROPPED_BITS = 45, EXPONENT_SHIFT = 52, EXPONENTS = 0x7ff };
    uint64_t bits = load64(&REAL_ARG(0)), exponent = bits >> EXPONENT_SHIFT & EXPONENTS;
    uint64_t rounded = (bits + (UINT64_C(1) << (DROPPED_BITS - 1))) >> DROPPED_BITS << DROPPED_BITS;
    store64(&out->reals[row], exponent && exponent < EXPONENTS - 1 ? rounded : bits);
    return true;
}

#define OF_FRACTIONS .makes_nulls = true, .args = {TYPE_BINARY, ARG_ANY, TYPE_BIGINT, TYPE_DECIMAL}

static const Function functions[] = {
    {"tally_percentile", FN_FINISHES, one_percentile, OF_FRACTIONS, .resolve = resolve_one},
    {"tally_percentiles", FN_FINISHES, percentile_array, OF_FRACTIONS, .variadic = true, .resolve = resolve_many},
    {"round_coarsely", FN_PLAIN | FN_HIDDEN, round_coarsely, .args = {TYPE_DOUBLE}, TYPE_DOUBLE},
};
DEFINE_PACK(percentile_pack, "Percentiles", functions);
