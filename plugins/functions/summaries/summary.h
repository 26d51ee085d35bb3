/* plugins/functions/summaries/summary.h: the BINARY values that accumulators give, merge and are finished from.
 * They cross the wire and spill files, so every reader checks them. Nothing in them is aligned.
 *
 *   tally       | i64 key[] |   or   | i64 key[] | Counted[n] | u32 n |       A key may be there many times.
 *   text tally  | varint count | varint size | bytes |, once for each value   A wide DECIMAL is its 16 bytes.
 *   list        | u32 size | bytes |, for each item in order
 *   sketch      | u64 hash[at most SKETCH_MOST_HASHES] |   or   | u8 register[SKETCH_REGISTERS] |
 *   moments     | Comoments |   or   | HighMoments |
 */
#pragma once
#include "base/short_bytes.h"
#include "base/wire.h"
#include "plugins/functions/summaries/patiently.h"

/* ERR_CORRUPT. Returns false. */
bool summary_malformed(Error *err);

/* A key is an integer, or the real_key of a double. */
typedef struct {
    int64_t key;
    uint64_t count;
} Counted;

/* More rows than any table has, and few enough that adding up counts cannot wrap. */
#define TALLY_MOST_ROWS (UINT64_C(1) << 56)

typedef struct {
    const char *counted, *keys;
    uint32_t counted_count, key_count;
    uint64_t total;
} Tally;

MUST_USE bool tally_open(Bytes summary, Tally *tally, Error *err);
INLINE int64_t key_at(const char *keys, size_t index) { return (int64_t)load64(keys + index * sizeof(int64_t)); }
INLINE Counted counted_at(const Tally *tally, size_t index) {
    return (Counted){key_at(tally->counted, 2 * index), (uint64_t)key_at(tally->counted, 2 * index + 1)};
}
/* The first `count` of its counted keys and then its others, in order: each with its sign flipped, and its number. */
MUST_USE SortItem *tally_order(const Tally *tally, uint32_t count, Arena *arena, Error *err);
INLINE bool is_tallied_as_text(Type type) { return layout_size(type_layout(type)) > sizeof(int64_t); }
INLINE Value value_of_key(Type type, int64_t key) {
    if (type.id == TYPE_DOUBLE) return value_double(real_from_ordinal(key));
    return type.id == TYPE_DECIMAL ? (Value){.type = type, .wide = key} : (Value){.type = type, .integer = key};
}

/* The most that an entry takes. */
INLINE size_t text_tally_room(Bytes text, uint64_t count) { return text.size + ((count | text.size) < 0x80 ? 2 : 20); }
/* Returns the entry's end. */
INLINE char *text_tally_store(char *at, Bytes text, uint64_t count) {
    for (uint64_t i = 0, number = count; i < 2; i++, number = text.size) {
        for (; UNLIKELY(number >= 0x80); number >>= 7) *at++ = (char)(number | 0x80);
        *at++ = (char)number;
    }
    return copy_short(at, text);
}
void text_tally_put(Buffer *out, Bytes text, uint64_t count);

MUST_USE INLINE bool tally_add_count(uint64_t count, uint64_t *total, Error *err) {
    return LIKELY(count && count <= TALLY_MOST_ROWS && (*total += count) <= TALLY_MOST_ROWS) || summary_malformed(err);
}

/* Reads one entry, and adds its count to `total`. */
MUST_USE INLINE bool text_tally_take(WireReader *in, Bytes *text, uint64_t *count, uint64_t *total, Error *err) {
    const uint8_t *at = (const uint8_t *)in->rest.data;
    if (LIKELY(in->rest.size >= 2 && (at[0] | at[1]) < 0x80 && at[1] <= in->rest.size - 2)) {
        *count = at[0];
        *text = (Bytes){in->rest.data + 2, at[1]};
        in->rest = (Bytes){text->data + text->size, in->rest.size - 2 - text->size};
    } else {
        WireReader own = *in; /* So that the caller's stays in registers. */
        *count = wire_unsigned(&own);
        *text = wire_bytes(&own);
        *in = own;
        if (own.failed) return summary_malformed(err);
    }
    return tally_add_count(*count, total, err);
}

/* The value of an entry's text. */
MUST_USE INLINE bool text_tally_value(Bytes text, Type type, Value *value, Error *err) {
    *value = (Value){.type = type, .text = text};
    if (type.id != TYPE_DECIMAL) return true;
    if (text.size != sizeof value->wide) return summary_malformed(err);
    memcpy(&value->wide, text.data, sizeof value->wide);
    return true;
}

/* The distinct values of either kind of tally, in order. */
typedef struct {
    Vector values;
    uint64_t *counts, total;
    uint32_t count;
} SortedTally;

MUST_USE bool tally_sort(Bytes summary, Type type, Arena *arena, SortedTally *sorted, Error *err);

MUST_USE bool list_count(Bytes list, uint32_t *count, Error *err);
/* For a list that has been counted. */
INLINE Bytes list_take(Bytes *rest) {
    Bytes item = {rest->data + sizeof(uint32_t), load32(rest->data)};
    *rest = (Bytes){item.data + item.size, rest->size - item.size - sizeof(uint32_t)};
    return item;
}

/* HyperLogLog. With 2^14 registers its standard error is 1.04 / 2^7. */
enum { SKETCH_BITS = 14, SKETCH_REGISTERS = 1 << SKETCH_BITS, SKETCH_MOST_HASHES = 1024 };

/* There are 2^bits registers. */
INLINE void registers_add(uint8_t *registers, unsigned bits, uint64_t hash) {
    uint8_t *own = &registers[hash >> (64 - bits)];
    uint8_t rank = (uint8_t)(__builtin_clzll(hash << bits | UINT64_C(1) << (bits - 1)) + 1);
    *own = MAX(*own, rank);
}
/* How many different hashes were added. */
double registers_estimate(const uint8_t *registers, unsigned bits);
MUST_USE bool sketch_check(Bytes sketch, Error *err);

/* The last three sum the products of distances from the means. */
typedef struct {
    double count, mean_x, mean_y, xx, yy, xy;
} Comoments;

/* The last three sum the powers of distances from the mean. */
typedef struct {
    double count, mean, squares, cubes, fourths;
} HighMoments;

/* Constants that the binder gives the functions which finish summaries. */
typedef enum {
    OF_CORR,
    OF_COVAR_POP,
    OF_COVAR_SAMP,
    OF_REGR_AVGX,
    OF_REGR_AVGY,
    OF_REGR_INTERCEPT,
    OF_REGR_R2,
    OF_REGR_SLOPE,
    OF_REGR_SXX,
    OF_REGR_SXY,
    OF_REGR_SYY,
} PairStatistic;

typedef enum { OF_SKEWNESS, OF_KURTOSIS, OF_KURTOSIS_POP } ShapeStatistic;

/* Where a fraction p of n values lies, counted from 0. */
typedef enum {
    RANK_BETWEEN,      /* p * (n - 1), between two values. */
    RANK_REACHED,      /* ceil(p * n) - 1 */
    RANK_PASSED,       /* floor(p * n) */
    RANK_FROM_TOP = 4, /* May be added to those. */
} RankRule;

enum { FRACTION_DIGITS = 17, MOST_HISTOGRAM_BINS = 100000, MOST_FUNNEL_STEPS = 32, PAIR_SIZE = 2 * sizeof(uint64_t) };
