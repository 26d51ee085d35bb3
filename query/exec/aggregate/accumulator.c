#include "query/exec/aggregate/accumulator.h"

#include "base/short_bytes.h"
#include "base/text/number.h"
#include "query/exec/aggregate/summaries/summaries.h"
#include "query/exec/expression/comparison.h"
#include "query/exec/kernels.h"

#define FOR_EACH_ROW(i, states) _Pragma("GCC unroll 4") for (size_t i = 0; i < (states).count; i++)

/* States are words, so other types go in and out by copying. */
#define DEFINE_ACCESS(name, T)                   \
    INLINE T get_##name(const uint64_t *state) { \
        T value;                                 \
        memcpy(&value, state, sizeof value);     \
        return value;                            \
    }                                            \
    INLINE void set_##name(uint64_t *state, T value) { memcpy(state, &value, sizeof value); }

/* ---- Counts, and sums that the bounds keep within 64 bits. ---- */

/* With few groups, adding in place has each row wait for the one before; a register for each group does not. */
static bool add_to_few(States states, const int64_t *integers) {
    uint64_t sums[FEW_GROUPS];
    engine_kernels()->sum_few_groups(integers, states.groups, states.few_stride, states.count, sums);
    for (size_t n = 1; n <= FEW_GROUPS; n++)
        if (sums[n - 1]) states.words[n * states.few_stride] += sums[n - 1];
    return true;
}

static bool update_count(States states, const Vector *values, Arena *arena, Error *err) {
    if (states.few_stride) return add_to_few(states, NULL);
    if (!states.groups) *states.words += states.count;
    if (states.groups) FOR_EACH_ROW(i, states) states.words[states.groups[i]]++;
    return true;
}

static bool update_narrow_sum(States states, const Vector *values, Arena *arena, Error *err) {
    const int64_t *integers = values->integers;
    if (states.few_stride) return add_to_few(states, integers);
    if (!states.groups) *states.words += engine_kernels()->sum_narrow(integers, states.count);
    if (states.groups) FOR_EACH_ROW(i, states) states.words[states.groups[i]] += (uint64_t)integers[i];
    return true;
}

static bool merge_narrow_sum(States states, States others, Type type, Arena *arena, Error *err) {
    for (uint32_t i = 0; i < states.count; i++) states.words[states.groups[i]] += others.words[others.groups[i]];
    return true;
}

static bool finish_narrow_sum(States states, Vector *out, Arena *scratch, Error *err) {
    for (uint32_t i = 0; i < states.count; i++) vector_set_decimal(out, i, (int64_t)states.words[states.groups[i]]);
    return true;
}

const Accumulator accumulate_count = {1, update_count, merge_narrow_sum, finish_narrow_sum};
const Accumulator accumulate_narrow_sum = {1, update_narrow_sum, merge_narrow_sum, finish_narrow_sum};

/* ---- Sums in 128 bits. ---- */

DEFINE_ACCESS(wide, Int128)

static bool sum_overflow(Error *err) {
    return error_set(err, ERR_DATA, "a sum is out of range: it has more than %d digits", DECIMAL_MAX_DIGITS);
}

INLINE bool add_wide(uint64_t *state, Int128 value) {
    Int128 sum;
    bool overflowed = __builtin_add_overflow(get_wide(state), value, &sum);
    set_wide(state, sum);
    return !overflowed;
}

static bool update_wide_sum(States states, const Vector *values, Arena *arena, Error *err) {
    if (!states.groups && type_layout(values->type) == LAYOUT_INTEGER)
        return add_wide(states.words, engine_kernels()->sum_wide(values->integers, states.count)) || sum_overflow(err);
    const Vector own = *values;
    for (uint32_t i = 0; i < states.count; i++)
        if (!add_wide(state_of(states, i), vector_decimal(&own, i))) return sum_overflow(err);
    return true;
}

static bool merge_wide_sum(States states, States others, Type type, Arena *arena, Error *err) {
    for (uint32_t i = 0; i < states.count; i++)
        if (!add_wide(state_of(states, i), get_wide(state_of(others, i)))) return sum_overflow(err);
    return true;
}

static bool finish_wide_sum(States states, Vector *out, Arena *scratch, Error *err) {
    Int128 limit = power_of_ten(DECIMAL_MAX_DIGITS);
    for (uint32_t i = 0; i < states.count; i++) {
        out->wides[i] = get_wide(state_of(states, i));
        if (out->wides[i] >= limit || out->wides[i] <= -limit) return sum_overflow(err);
    }
    return true;
}

const Accumulator accumulate_wide_sum = {2, update_wide_sum, merge_wide_sum, finish_wide_sum};

/* ---- Sums of doubles. ---- */

DEFINE_ACCESS(real, double)

INLINE void add_real(uint64_t *state, double value) { set_real(state, get_real(state) + value); }

static bool update_real_sum(States states, const Vector *values, Arena *arena, Error *err) {
    const double *reals = values->reals;
    if (!states.groups) add_real(states.words, engine_kernels()->sum_reals(reals, states.count));
    for (uint32_t i = 0; states.groups && i < states.count; i++) add_real(states.words + states.groups[i], reals[i]);
    return true;
}

static bool merge_real_sum(States states, States others, Type type, Arena *arena, Error *err) {
    for (uint32_t i = 0; i < states.count; i++) add_real(state_of(states, i), get_real(state_of(others, i)));
    return true;
}

static bool finish_real_sum(States states, Vector *out, Arena *scratch, Error *err) {
    for (uint32_t i = 0; i < states.count; i++) out->reals[i] = get_real(state_of(states, i));
    return true;
}

const Accumulator accumulate_real_sum = {1, update_real_sum, merge_real_sum, finish_real_sum};

/* ---- MIN and MAX of numbers. The state is the greatest of the values mapped so that 0 is the worst; `flip` is all
 * ones for MIN and 0 for MAX. ---- */

#define SIGN_64 (UINT64_C(1) << 63)
#define SIGN_128 ((Uint128)1 << 127)

/* A new extreme is rare, and skipping the store keeps a group's rows from waiting on each other. */
INLINE void raise_word(uint64_t *state, uint64_t mapped) {
    if (UNLIKELY(mapped > *state)) *state = mapped;
}

INLINE bool update_extreme(States states, const Vector *values, int64_t flip) {
    int64_t space[VECTOR_ROWS];
    const int64_t *keys = ordered_integers(values, states.count, space);
    if (!states.groups)
        raise_word(states.words, (uint64_t)engine_kernels()->greatest(keys, flip, states.count) ^ SIGN_64);
    for (uint32_t i = 0; states.groups && i < states.count; i++)
        raise_word(states.words + states.groups[i], (uint64_t)(keys[i] ^ flip) ^ SIGN_64);
    return true;
}

static bool merge_extreme(States states, States others, Type type, Arena *arena, Error *err) {
    for (uint32_t i = 0; i < states.count; i++) raise_word(state_of(states, i), *state_of(others, i));
    return true;
}

INLINE bool finish_extreme(States states, Vector *out, int64_t flip) {
    for (uint32_t i = 0; i < states.count; i++) {
        int64_t key = (int64_t)(*state_of(states, i) ^ SIGN_64) ^ flip;
        if (out->type.id == TYPE_DOUBLE)
            out->reals[i] = real_from_ordinal(key);
        else
            out->integers[i] = key;
    }
    return true;
}

INLINE void raise_wide(uint64_t *state, Uint128 mapped) {
    set_wide(state, (Int128)MAX((Uint128)get_wide(state), mapped));
}

INLINE bool update_extreme_wide(States states, const Vector *values, int64_t flip) {
    for (uint32_t i = 0; i < states.count; i++)
        raise_wide(state_of(states, i), (Uint128)(values->wides[i] ^ flip) ^ SIGN_128);
    return true;
}

static bool merge_extreme_wide(States states, States others, Type type, Arena *arena, Error *err) {
    for (uint32_t i = 0; i < states.count; i++) raise_wide(state_of(states, i), (Uint128)get_wide(state_of(others, i)));
    return true;
}

INLINE bool finish_extreme_wide(States states, Vector *out, int64_t flip) {
    for (uint32_t i = 0; i < states.count; i++)
        out->wides[i] = (Int128)((Uint128)get_wide(state_of(states, i)) ^ SIGN_128) ^ flip;
    return true;
}

/* ---- MIN and MAX of text. ---- */

typedef struct {
    char *data; /* NULL before the first value. The 4 bytes before it say how much room it has. */
    uint32_t size;
    /* The best code seen from one sorted dictionary: no worse code needs its text fetched. */
    uint32_t code;
    uint64_t identity;
} BestText;

DEFINE_ACCESS(text, BestText)

INLINE bool beats(Type type, Bytes text, BestText best, int64_t flip) {
    if (!best.data) return true;
    Bytes held = {best.data, best.size};
    int order = type_sorts_by_bytes(type) ? compare_short(text, held) : text_compare(type, text, held);
    return flip ? order < 0 : order > 0;
}

INLINE void prefetch_text(BestText best) {
    if (!best.data) return;
    __builtin_prefetch(best.data, 1);
    __builtin_prefetch(best.data + best.size, 1);
}

static char *make_text_room(size_t size, Arena *arena, Error *err) {
    size_t whole = (size_t)1 << bit_width(size + sizeof(uint32_t) - 1);
    char *room = arena_alloc(arena, whole, err);
    TRY(room);
    store32(room, (uint32_t)(whole - sizeof(uint32_t)));
    return room + sizeof(uint32_t);
}

INLINE bool update_extreme_text(States states, const Vector *values, Arena *arena, int64_t flip, Error *err) {
    AUTO(arena_release) Arena scratch = arena_make(arena->budget);
    const Dictionary *dictionary = values->dictionary;
    bool by_code = dictionary && dictionary->sorted && type_sorts_by_bytes(values->type);
    uint32_t places[VECTOR_ROWS], count = 0;
    for (uint32_t i = 0; i < states.count; i++) {
        if (by_code) {
            BestText best = get_text(state_of(states, i));
            uint32_t code = values->codes[i] ^ (uint32_t)flip;
            if (best.identity == dictionary->identity && code <= best.code) continue;
            set_text(state_of(states, i), (BestText){best.data, best.size, code, dictionary->identity});
        }
        places[count++] = i;
    }
    Vector texts = *values;
    TRY((!by_code || vector_gather(values, places, count, &scratch, &texts, err)) &&
        vector_flatten(&texts, count, &scratch, err));
    for (uint32_t i = count; i--;) { /* Backwards, since by code the last of a group's rows is its best. */
        enum { AHEAD = 16 };
        if (i >= 2 * AHEAD) __builtin_prefetch(state_of(states, places[i - 2 * AHEAD]), 1);
        if (i >= AHEAD) prefetch_text(get_text(state_of(states, places[i - AHEAD])));
        uint64_t *state = state_of(states, places[i]);
        BestText best = get_text(state);
        Bytes text = texts.texts[i];
        if (!beats(values->type, text, best, flip)) continue;
        if (!best.data || text.size > load32(best.data - sizeof(uint32_t)))
            TRY(best.data = make_text_room(text.size, arena, err));
        copy_short(best.data, text);
        best.size = (uint32_t)text.size;
        set_text(state, best);
    }
    return true;
}

INLINE bool merge_extreme_text(States states, States others, Type type, int64_t flip) {
    for (uint32_t i = 0; i < states.count; i++) {
        BestText other = get_text(state_of(others, i));
        if (other.data && beats(type, (Bytes){other.data, other.size}, get_text(state_of(states, i)), flip))
            set_text(state_of(states, i), other);
    }
    return true;
}

static bool finish_extreme_text(States states, Vector *out, Arena *scratch, Error *err) {
    for (uint32_t i = 0; i < states.count; i++) {
        BestText best = get_text(state_of(states, i));
        out->texts[i] = (Bytes){best.data, best.size};
    }
    return true;
}

#define DEFINE_EXTREMES(name, flip)                                                                                  \
    static bool update_##name(States states, const Vector *values, Arena *arena, Error *err) {                       \
        return update_extreme(states, values, flip);                                                                 \
    }                                                                                                                \
    static bool finish_##name(States states, Vector *out, Arena *scratch, Error *err) {                              \
        return finish_extreme(states, out, flip);                                                                    \
    }                                                                                                                \
    static bool update_##name##_wide(States states, const Vector *values, Arena *arena, Error *err) {                \
        return update_extreme_wide(states, values, flip);                                                            \
    }                                                                                                                \
    static bool finish_##name##_wide(States states, Vector *out, Arena *scratch, Error *err) {                       \
        return finish_extreme_wide(states, out, flip);                                                               \
    }                                                                                                                \
    static bool update_##name##_text(States states, const Vector *values, Arena *arena, Error *err) {                \
        return update_extreme_text(states, values, arena, flip, err);                                                \
    }                                                                                                                \
    static bool merge_##name##_text(States states, States others, Type type, Arena *arena, Error *err) {             \
        return merge_extreme_text(states, others, type, flip);                                                       \
    }                                                                                                                \
    const Accumulator accumulate_##name = {1, update_##name, merge_extreme, finish_##name, true};                    \
    const Accumulator accumulate_##name##_wide = {2, update_##name##_wide, merge_extreme_wide, finish_##name##_wide, \
                                                  true};                                                             \
    const Accumulator accumulate_##name##_text = {sizeof(BestText) / 8, update_##name##_text, merge_##name##_text,   \
                                                  finish_extreme_text, true};

DEFINE_EXTREMES(least, -1)
DEFINE_EXTREMES(greatest, 0)

/* ---- Bits. AND is kept as the OR of the inverses, so that it starts as zeros. ---- */

#define DEFINE_BITS(name, assign, flip)                                                                        \
    static bool update_##name(States states, const Vector *values, Arena *arena, Error *err) {                 \
        for (uint32_t i = 0; i < states.count; i++)                                                            \
            *state_of(states, i) assign(uint64_t)(values->integers[i] ^ (flip));                               \
        return true;                                                                                           \
    }                                                                                                          \
    static bool merge_##name(States states, States others, Type type, Arena *arena, Error *err) {              \
        for (uint32_t i = 0; i < states.count; i++) *state_of(states, i) assign *state_of(others, i);          \
        return true;                                                                                           \
    }                                                                                                          \
    static bool finish_##name(States states, Vector *out, Arena *scratch, Error *err) {                        \
        for (uint32_t i = 0; i < states.count; i++) out->integers[i] = (int64_t)*state_of(states, i) ^ (flip); \
        return true;                                                                                           \
    }                                                                                                          \
    static const Accumulator accumulate_##name = {1, update_##name, merge_##name, finish_##name};

DEFINE_BITS(bit_and, |=, -1)
DEFINE_BITS(bit_or, |=, 0)
DEFINE_BITS(bit_xor, ^=, 0)

/* ---- Moments. Plain sums of squares cancel when values are far from 0, so each group sums distances from its first
 * value instead. ---- */

typedef struct {
    Moments about; /* With `sum` 0 these are the moments; until then, `mean` is only the point measured from. */
    double sum;
} Distances;

DEFINE_ACCESS(distances, Distances)

INLINE Moments moments_of(Distances own) {
    double pull = own.about.count ? own.sum / own.about.count : 0, squares = own.about.squares - own.sum * pull;
    return (Moments){own.about.count, own.about.mean + pull, squares < 0 ? 0 : squares};
}

/* The pairwise update of Chan, Golub and LeVeque. */
INLINE void add_moments(uint64_t *state, Moments more) {
    if (!more.count) return;
    Moments own = moments_of(get_distances(state));
    double count = own.count + more.count, distance = more.mean - own.mean, pull = distance * more.count / count;
    if (own.count) more = (Moments){count, own.mean + pull, own.squares + more.squares + distance * pull * own.count};
    set_distances(state, (Distances){more, 0});
}

static Moments moments_of_values(const double *reals, uint32_t count) {
    double distances[VECTOR_ROWS];
    for (uint32_t i = 0; i < count; i++) distances[i] = reals[i] - reals[0];
    double sum = engine_kernels()->sum_reals(distances, count);
    for (uint32_t i = 0; i < count; i++) distances[i] *= distances[i];
    return moments_of((Distances){{count, reals[0], engine_kernels()->sum_reals(distances, count)}, sum});
}

static bool update_moments(States states, const Vector *values, Arena *arena, Error *err) {
    const double *reals = values->reals;
    if (!states.groups) add_moments(states.words, moments_of_values(reals, states.count));
    for (uint32_t i = 0; states.groups && i < states.count; i++) {
        uint64_t *state = states.words + states.groups[i];
        enum { COUNT, ORIGIN, SQUARES, SUM };
        if (UNLIKELY(!state[COUNT])) set_real(state + ORIGIN, reals[i]);
        double distance = reals[i] - get_real(state + ORIGIN);
        add_real(state + COUNT, 1);
        add_real(state + SQUARES, distance * distance);
        add_real(state + SUM, distance);
    }
    return true;
}

static bool update_merged_moments(States states, const Vector *values, Arena *arena, Error *err) {
    AUTO(arena_release) Arena scratch = arena_make(arena->budget);
    Vector flat = *values;
    TRY(vector_flatten(&flat, states.count, &scratch, err));
    for (uint32_t i = 0; i < states.count; i++) {
        Moments more;
        if (flat.texts[i].size != sizeof more) return error_set(err, ERR_CORRUPT, "a partial variance is malformed");
        memcpy(&more, flat.texts[i].data, sizeof more);
        add_moments(state_of(states, i), more);
    }
    return true;
}

static bool merge_moments(States states, States others, Type type, Arena *arena, Error *err) {
    for (uint32_t i = 0; i < states.count; i++)
        add_moments(state_of(states, i), moments_of(get_distances(state_of(others, i))));
    return true;
}

static bool finish_moments(States states, Vector *out, Arena *scratch, Error *err) {
    for (uint32_t i = 0; i < states.count; i++) {
        uint64_t *state = state_of(states, i);
        set_distances(state, (Distances){moments_of(get_distances(state)), 0});
        out->texts[i] = (Bytes){(const char *)state, sizeof(Moments)};
    }
    return true;
}

const Accumulator accumulate_moments = {sizeof(Distances) / 8, update_moments, merge_moments, finish_moments};
const Accumulator accumulate_merged_moments = {sizeof(Distances) / 8, update_merged_moments, merge_moments,
                                               finish_moments};

const Accumulator *accumulator_of_kind(AggregateKind kind, Type arg) {
    Layout layout = type_layout(arg);
    bool least = kind == AGGREGATE_MIN;
    if (kind == AGGREGATE_SUM) return layout == LAYOUT_REAL ? &accumulate_real_sum : &accumulate_wide_sum;
    if (least || kind == AGGREGATE_MAX) {
        if (layout == LAYOUT_TEXT) return least ? &accumulate_least_text : &accumulate_greatest_text;
        if (layout == LAYOUT_WIDE) return least ? &accumulate_least_wide : &accumulate_greatest_wide;
        return least ? &accumulate_least : &accumulate_greatest;
    }
    static const Accumulator *const accumulators[AGGREGATE_KIND_END] = {
        [AGGREGATE_ADD_COUNTS] = &accumulate_narrow_sum,
        [AGGREGATE_BIT_AND] = &accumulate_bit_and,
        [AGGREGATE_BIT_OR] = &accumulate_bit_or,
        [AGGREGATE_BIT_XOR] = &accumulate_bit_xor,
        [AGGREGATE_MOMENTS] = &accumulate_moments,
        [AGGREGATE_MERGE_MOMENTS] = &accumulate_merged_moments,
        [AGGREGATE_HIGH_MOMENTS] = &accumulate_high_moments,
        [AGGREGATE_MERGE_HIGH_MOMENTS] = &accumulate_merged_high_moments,
        [AGGREGATE_COMOMENTS] = &accumulate_comoments,
        [AGGREGATE_MERGE_COMOMENTS] = &accumulate_merged_comoments,
        [AGGREGATE_TALLY] = &accumulate_tally,
        [AGGREGATE_MERGE_TALLY] = &accumulate_merged_tally,
        [AGGREGATE_TEXT_TALLY] = &accumulate_text_tally,
        [AGGREGATE_MERGE_TEXT_TALLY] = &accumulate_merged_text_tally,
        [AGGREGATE_LIST] = &accumulate_list,
        [AGGREGATE_MERGE_LIST] = &accumulate_merged_list,
        [AGGREGATE_SKETCH] = &accumulate_sketch,
        [AGGREGATE_MERGE_SKETCH] = &accumulate_merged_sketch,
    };
    ASSERT(accumulators[kind]);
    return accumulators[kind];
}
