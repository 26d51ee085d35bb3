#include "segment/encoding/block_kernels.h"

#ifdef __SSE2__
#include <immintrin.h>
#endif

enum {
    FEW_RANGES = 4,      /* Up to this many, a pass for each range beats a lookup for each row. */
    FEW_CANDIDATES = 24, /* Up to this many rows of a block, reading each beats comparing all. */

};

/* ---- The two steps that compilers do not vectorise well. ---- */

/* Bit i is set when flags[i] is 0xff, for 64 flags that are 0 or 0xff. */
INLINE uint64_t word_of_flags(const uint8_t *flags) {
    uint64_t word = 0;
#if defined(__AVX2__)
    for (unsigned i = 0; i < 64; i += 32)
        word |= (uint64_t)(uint32_t)_mm256_movemask_epi8(_mm256_loadu_si256((const void *)(flags + i))) << i;
#elif defined(__SSE2__)
    for (unsigned i = 0; i < 64; i += 16)
        word |= (uint64_t)_mm_movemask_epi8(_mm_loadu_si128((const void *)(flags + i))) << i;
#else
    for (unsigned i = 0; i < 64; i++) word |= (uint64_t)(flags[i] & 1) << i;
#endif
    return word;
}

/* Unpacks values of up to 32 bits, rounding the count up to a multiple of 8. */
static void unpack_32(const char *packed, unsigned bits, uint32_t count, uint32_t *restrict out) {
#ifdef __AVX2__
    if (bits <= 25) { /* Eight values take `bits` bytes, and each lies within four of them. */
        unsigned upper = 4 * bits / 8;
        __m256i place = _mm256_mullo_epi32(_mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7), _mm256_set1_epi32((int)bits));
        place = _mm256_sub_epi32(place, _mm256_setr_m128i(_mm_setzero_si128(), _mm_set1_epi32((int)upper * 8)));
        __m256i bytes = _mm256_mullo_epi32(_mm256_srli_epi32(place, 3), _mm256_set1_epi32(0x01010101));
        bytes = _mm256_add_epi32(bytes, _mm256_set1_epi32(0x03020100));
        __m256i shifts = _mm256_and_si256(place, _mm256_set1_epi32(7)), mask = _mm256_set1_epi32((int)low_bits(bits));
        for (uint32_t i = 0; i < count; i += 8, packed += bits) {
            __m256i loaded = _mm256_loadu2_m128i((const void *)(packed + upper), (const void *)packed);
            __m256i values = _mm256_srlv_epi32(_mm256_shuffle_epi8(loaded, bytes), shifts);
            _mm256_storeu_si256((void *)(out + i), _mm256_and_si256(values, mask));
        }
        return;
    }
#endif
    for (uint32_t i = 0; i < count; i++) out[i] = (uint32_t)packed_at(packed, bits, i);
}

/* ---- Unpacking. ---- */

/* A block's packed values as an array of the narrowest C type that holds them. */
typedef struct {
    const void *values;
    unsigned width;
} Lanes;

typedef union {
    _Alignas(64) uint8_t u8[BLOCK_ROWS];
    uint32_t u32[BLOCK_ROWS];
    uint64_t u64[BLOCK_ROWS];
} LaneSpace;

#define FOR_WIDTH(width, STEP)     \
    switch (width) {               \
    case 1: STEP(uint8_t); break;  \
    case 2: STEP(uint16_t); break; \
    case 4: STEP(uint32_t); break; \
    default: STEP(uint64_t);       \
    }

INLINE void split_bytes(const uint8_t *packed, unsigned bits, uint32_t count, uint8_t *restrict out) {
    for (size_t i = 0; i * (8 / bits) < count; i++)
        for (unsigned part = 0; part < 8 / bits; part++)
            out[i * (8 / bits) + part] = packed[i] >> part * bits & low_bits(bits);
}

static Lanes lanes_of(const char *packed, unsigned bits, uint32_t count, LaneSpace *space) {
    switch (bits) {
    case 8:
    case 16:
    case 32:
    case 64: return (Lanes){packed, bits / 8};
    case 0: memset(space->u8, 0, count); return (Lanes){space, 1};
    case 2: split_bytes((const uint8_t *)packed, 2, count, space->u8); return (Lanes){space, 1};
    case 4: split_bytes((const uint8_t *)packed, 4, count, space->u8); return (Lanes){space, 1};
    default: break;
    }
    if (bits < 32) {
        unpack_32(packed, bits, count, space->u32);
        return (Lanes){space, 4};
    }
    for (uint32_t i = 0; i < count; i++) space->u64[i] = packed_at(packed, bits, i);
    return (Lanes){space, 8};
}

static uint32_t count_bits(const uint64_t *words, size_t word_count) {
    uint32_t count = 0;
    for (size_t i = 0; i < word_count; i++) count += count_ones(words[i]);
    return count;
}

static void and_bits(uint64_t *restrict words, const void *other, size_t word_count) {
    for (size_t i = 0; i < word_count; i++) words[i] &= load64((const char *)other + i * 8);
}

static void or_bits(uint64_t *restrict words, const void *other, size_t word_count) {
    for (size_t i = 0; i < word_count; i++) words[i] |= load64((const char *)other + i * 8);
}

/* For each byte, the places of its set bits, a byte to each. */
#define PLACES_1(byte, bit, below) ((uint64_t)((byte) >> (bit)&1) * (bit) << 8 * __builtin_popcount((byte) & (below)))
#define PLACES(b)                                                                                          \
    (PLACES_1(b, 1, 1) | PLACES_1(b, 2, 3) | PLACES_1(b, 3, 7) | PLACES_1(b, 4, 15) | PLACES_1(b, 5, 31) | \
     PLACES_1(b, 6, 63) | PLACES_1(b, 7, 127))
#define PLACES_4(b) PLACES(b), PLACES((b) + 1), PLACES((b) + 2), PLACES((b) + 3)
#define PLACES_16(b) PLACES_4(b), PLACES_4((b) + 4), PLACES_4((b) + 8), PLACES_4((b) + 12)
#define PLACES_64(b) PLACES_16(b), PLACES_16((b) + 16), PLACES_16((b) + 32), PLACES_16((b) + 48)
static const uint64_t places_in_byte[256] = {PLACES_64(0), PLACES_64(64), PLACES_64(128), PLACES_64(192)};

INLINE void list_byte(uint8_t byte, uint32_t first, uint32_t *restrict rows) {
#ifdef __AVX2__
    __m256i places = _mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)&places_in_byte[byte]));
    _mm256_storeu_si256((void *)rows, _mm256_add_epi32(places, _mm256_set1_epi32((int)first)));
#else
    for (int i = 0; i < 8; i++) rows[i] = first + (uint8_t)(places_in_byte[byte] >> 8 * i);
#endif
}

/* Writes `step` places at a time whether or not they are set, which spares a mispredicted branch for each. */
INLINE uint32_t *list_word(uint64_t word, unsigned step, uint32_t first, uint32_t *restrict rows) {
    uint32_t *end = rows + count_ones(word);
    do {
        for (unsigned i = 0; i < step; i++, word &= word - 1) *rows++ = first + lowest_bit(word | UINT64_C(1) << 63);
    } while (UNLIKELY(word));
    return end;
}

static void list_bits(const uint64_t *words, uint32_t count, uint32_t first, uint32_t *restrict rows) {
    if (count > 3 * BLOCK_WORDS) {
        for (const uint8_t *byte = (const uint8_t *)words, *end = byte + sizeof(Mask); byte < end; byte++, first += 8) {
            list_byte(*byte, first, rows);
            rows += count_ones(*byte);
        }
    } else if (count > BLOCK_WORDS) {
        for (uint32_t i = 0; i < BLOCK_WORDS; i++) rows = list_word(words[i], 6, first + i * 64, rows);
    } else {
        _Alignas(64) uint8_t any[64] = {0};
        for (uint32_t i = 0; i < BLOCK_WORDS; i++) any[i] = -(words[i] != 0);
        FOR_EACH_BIT(i, word_of_flags(any)) rows = list_word(words[i], 2, first + (uint32_t)i * 64, rows);
    }
}

/* ---- Reading. `out` holds codes when `narrow`, which is a constant wherever these are inlined. ---- */

INLINE void put(void *out, bool narrow, size_t i, uint64_t value) {
    if (narrow)
        ((uint32_t *)out)[i] = (uint32_t)value;
    else
        ((uint64_t *)out)[i] = value;
}

/* Every row of a block whose mask says where its values are. */
INLINE void expand_masked(const BlockList *list, const Block *block, void *restrict out, bool narrow) {
    Mask room;
    const uint64_t *words = block_mask(list, block, &room);
    uint64_t base = (uint64_t)block->min;
    uint32_t marked = count_bits(words, BLOCK_WORDS), places[BLOCK_ROWS + ROW_LIST_SLACK];
    LaneSpace space;
    Lanes lanes = lanes_of(block_values(list, block), block->bits, marked, &space);
#define REPEAT(T)                                                            \
    for (size_t i = 0, run = SIZE_MAX; i < BLOCK_WORDS; i++)                 \
        for (uint64_t bit = 0, word = words[i]; bit < 64; bit++, word >>= 1) \
    put(out, narrow, i * 64 + bit, base + ((const T *)lanes.values)[run += word & 1])
#define PATCH(T) \
    for (size_t i = 0; i < marked; i++) put(out, narrow, places[i], base + ((const T *)lanes.values)[i])
    if (block->encoding == BLOCK_RUNS) {
        FOR_WIDTH(lanes.width, REPEAT)
        return;
    }
    for (size_t i = 0; i < BLOCK_ROWS; i++) put(out, narrow, i, (uint64_t)block_common(block));
    list_bits(words, marked, 0, places);
    FOR_WIDTH(lanes.width, PATCH)
}

INLINE void read_masked(const BlockList *list, const Block *block, const uint32_t *ids, uint32_t first, uint32_t count,
                        void *restrict out, bool narrow) {
    if (count == BLOCK_ROWS) {
        expand_masked(list, block, out, narrow);
        return;
    }
    if (count > BLOCK_ROWS / 2) {
        uint64_t all[BLOCK_ROWS];
        expand_masked(list, block, all, false);
        for (uint32_t i = 0; i < count; i++) put(out, narrow, i, all[(ids ? ids[i] : first + i) % BLOCK_ROWS]);
        return;
    }
    Mask room;
    const uint64_t *words = block_mask(list, block, &room);
    const char *packed = block_values(list, block);
    const uint64_t base = (uint64_t)block->min, common = (uint64_t)block_common(block),
                   always = block->encoding == BLOCK_RUNS;
    const unsigned bits = block->bits;
    uint32_t before[BLOCK_WORDS + 1], last = (ids ? ids[count - 1] : first + count - 1) % BLOCK_ROWS;
    before[0] = 0;
    for (uint32_t i = 0; i < last / 64; i++) before[i + 1] = before[i] + count_ones(words[i]);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t row = (ids ? ids[i] : first + i) % BLOCK_ROWS;
        uint64_t up_to = words[row / 64] << (63 - row % 64), own = -(up_to >> 63 | always);
        uint32_t marked = before[row / 64] + count_ones(up_to);
        put(out, narrow, i, ((base + packed_at(packed, bits, MAX(marked, 1) - 1)) & own) | (common & ~own));
    }
}

INLINE void read_block(const BlockList *list, const Block *block, const uint32_t *ids, uint32_t first, uint32_t count,
                       void *restrict out, bool narrow) {
    const char *packed = block_values(list, block);
    uint64_t base = (uint64_t)block->min;
    unsigned bits = block->bits;
    if (block->min == block->max) {
        for (uint32_t i = 0; i < count; i++) put(out, narrow, i, (uint64_t)block->min);
    } else if (block->encoding != BLOCK_PACKED) {
        read_masked(list, block, ids, first, count, out, narrow);
    } else if (ids && bits != 8 && bits != 16 && bits != 32 && bits != 64 && (count < BLOCK_ROWS / 4 || bits > 25)) {
        for (uint32_t i = 0; i < count; i++) put(out, narrow, i, base + packed_at(packed, bits, ids[i] % BLOCK_ROWS));
    } else {
        /* Unpacking starts on a byte, which every eighth value does. */
        uint32_t start = ids ? 0 : first % BLOCK_ROWS / 8 * 8,
                 end = (ids ? ids[count - 1] : first + count - 1) % BLOCK_ROWS + 1;
        LaneSpace space;
        Lanes lanes = lanes_of(packed + start / 8 * bits, bits, end - start, &space);
#define PICK(T) \
    for (size_t i = 0; i < count; i++) put(out, narrow, i, base + ((const T *)lanes.values)[ids[i] % BLOCK_ROWS])
#define WIDEN(T) \
    for (size_t i = 0; i < count; i++) put(out, narrow, i, base + ((const T *)lanes.values + first % 8)[i])
        /* When nearly every row is wanted, most groups of eight have no gap, and need no gather. */
#define PICK_STRETCHES(T)                                                                   \
    for (size_t i = 0; i < count;) {                                                        \
        const T *from = (const T *)lanes.values + ids[i] % BLOCK_ROWS;                      \
        if (i + 8 <= count && ids[i + 7] - ids[i] == 7) {                                   \
            for (size_t j = 0; j < 8; j++) put(out, narrow, i + j, base + from[j]);         \
            i += 8;                                                                         \
        } else {                                                                            \
            for (size_t stop = MIN(i + 8, count); i < stop; i++)                            \
                put(out, narrow, i, base + ((const T *)lanes.values)[ids[i] % BLOCK_ROWS]); \
        }                                                                                   \
    }
        if (ids && count > end - end / 32) {
            FOR_WIDTH(lanes.width, PICK_STRETCHES)
        } else if (ids) {
            FOR_WIDTH(lanes.width, PICK)
        } else {
            FOR_WIDTH(lanes.width, WIDEN)
        }
    }
}

static void read_nulls(const BlockList *list, const Block *block, const uint32_t *ids, uint32_t first, uint32_t count,
                       uint8_t *restrict nulls) {
    if (!block->count) {
        memset(nulls, 1, count);
        return;
    }
    Mask room;
    const uint64_t *words = block_mask(list, block, &room);
    uint32_t i = 0;
    for (; !ids && first % 8 == 0 && i + 8 <= count; i += 8) { /* Spreads the bits of a byte over eight bytes. */
        uint64_t absent = (uint8_t) ~((const uint8_t *)words)[(first % BLOCK_ROWS + i) / 8];
        uint64_t spread = absent * UINT64_C(0x0101010101010101) & UINT64_C(0x8040201008040201);
        store64(nulls + i, (spread + UINT64_C(0x7f7f7f7f7f7f7f7f)) >> 7 & UINT64_C(0x0101010101010101));
    }
    for (; i < count; i++) nulls[i] = !bits_test(words, (ids ? ids[i] : first + i) % BLOCK_ROWS);
}

/* Rows so far apart that each misses the cache: each is asked for well before it is read, so that many misses overlap.
 */
INLINE void read_scattered(const BlockList list, const uint32_t *ids, uint32_t count, void *restrict out, bool narrow) {
    enum { AHEAD = 64 };
    const Block *blocks[AHEAD];
    for (uint32_t i = 0; i < count + AHEAD; i++) {
        if (i >= AHEAD) {
            const Block *block = blocks[i % AHEAD];
            put(out, narrow, i - AHEAD,
                (uint64_t)block->min + packed_at(block_values(&list, block), block->bits, ids[i - AHEAD] % BLOCK_ROWS));
        }
        if (i < count) {
            const Block *block = blocks[i % AHEAD] = block_at(&list, ids[i] / BLOCK_ROWS);
            __builtin_prefetch(block_values(&list, block) + ids[i] % BLOCK_ROWS * block->bits / 8);
        }
    }
}

static void read_shuffled(const BlockList *list, const uint32_t *ids, uint32_t count, int64_t *out) {
    read_scattered(*list, ids, count, out, false);
}

/* How many of the ascending `ids` are below `end`. */
INLINE uint32_t count_below(const uint32_t *ids, uint32_t count, uint32_t end) {
    if (ids[count - 1] < end) return count;
    uint32_t low = 0;
    for (uint32_t half; (half = count / 2); count -= half) low += ids[low + half] < end ? half : 0;
    return low + 1;
}

INLINE bool read_rows(const BlockList *list, const uint32_t *ids, uint32_t first, uint32_t count, void *out,
                      uint8_t *nulls, bool narrow) {
    if (ids && count && list->plain && !list->mostly_constant && (ids[count - 1] - ids[0]) / 16 >= count) {
        read_scattered((BlockList){.blocks = list->blocks, .values = list->values}, ids, count, out, narrow);
        return false;
    }
    bool any_null = false;
    for (uint32_t done = 0, taken; done < count; done += taken) {
        const uint32_t *own = ids ? ids + done : NULL;
        uint32_t row = own ? *own : first + done, number = row / BLOCK_ROWS, end = (number + 1) * BLOCK_ROWS;
        const Block *block = block_at(list, number);
        taken = own ? count_below(own, count - done, end) : MIN(count - done, end - row);
        read_block(list, block, own, row, taken, (char *)out + (size_t)done * (narrow ? 4 : 8), narrow);
        if (block->count == block_rows(list, number)) continue;
        if (!any_null) memset(nulls, 0, count);
        any_null = true;
        read_nulls(list, block, own, row, taken, nulls + done);
    }
    return any_null;
}

static bool read_integers(const BlockList *list, const uint32_t *ids, uint32_t first, uint32_t count, int64_t *out,
                          uint8_t *nulls) {
    return read_rows(list, ids, first, count, out, nulls, false);
}

static bool read_codes(const BlockList *list, const uint32_t *ids, uint32_t first, uint32_t count, uint32_t *out,
                       uint8_t *nulls) {
    return read_rows(list, ids, first, count, out, nulls, true);
}

/* ---- Filtering. ---- */

INLINE bool is_member(const ValueSet *set, int64_t value) {
    if (set->table) return set->table[value - set->table_base];
    uint32_t at = value_set_seek(set, value);
    return at < set->count && set->ranges[at].low <= value;
}

/* Sets a bit in `found` for each of the block's first `count` packed values that is in the set, whose ranges all
 * overlap the block's. */
static void find_members(const BlockList *list, const Block *block, uint32_t count, const ValueSet *set,
                         uint64_t *found) {
    const char *packed = block_values(list, block);
    uint64_t base = (uint64_t)block->min;
    if (block->bits == 1) {
        uint64_t zeros = is_member(set, block->min) ? UINT64_MAX : 0,
                 ones = is_member(set, block->max) ? UINT64_MAX : 0;
        for (size_t i = 0; i < bits_words(count); i++)
            found[i] = (load64(packed + i * 8) & ones) | (~load64(packed + i * 8) & zeros);
        return;
    }
    LaneSpace space;
    Lanes lanes = lanes_of(packed, block->bits, count, &space);
    _Alignas(64) uint8_t flags[BLOCK_ROWS];
    memset(flags + count, 0, ROUND_UP(count, 64) - count);
    if (set->count > FEW_RANGES) {
#define LOOK_UP(T) \
    for (size_t i = 0; i < count; i++) flags[i] = -is_member(&own, (int64_t)(base + ((const T *)lanes.values)[i]))
        const ValueSet own = *set;
        FOR_WIDTH(lanes.width, LOOK_UP)
    }
    for (uint32_t r = 0; set->count <= FEW_RANGES && r < set->count; r++) {
        uint64_t low = (uint64_t)MAX(set->ranges[r].low, block->min) - base;
        uint64_t span = (uint64_t)MIN(set->ranges[r].high, block->max) - base - low;
        /* A value below `low` wraps around to a large one, so one comparison tests both ends. */
#define WITHIN(T) -((T)(((const T *)lanes.values)[i] - (T)low) <= (T)span)
#define SET_FLAGS(T) \
    for (size_t i = 0; i < count; i++) flags[i] = WITHIN(T)
#define ADD_FLAGS(T) \
    for (size_t i = 0; i < count; i++) flags[i] |= WITHIN(T)
        if (r) {
            FOR_WIDTH(lanes.width, ADD_FLAGS)
        } else {
            FOR_WIDTH(lanes.width, SET_FLAGS)
        }
    }
    for (size_t i = 0; i < bits_words(count); i++) found[i] = word_of_flags(flags + i * 64);
}

/* Moves the low bits, in order, to where the mask has its ones. */
INLINE uint64_t deposit(uint64_t bits, uint64_t mask) {
#ifdef __AVX512F__ /* Some processors with only AVX2 take hundreds of cycles over this instruction. */
    return _pdep_u64(bits, mask);
#else
    uint64_t word = 0;
    for (; mask; mask &= mask - 1, bits >>= 1) word |= mask & -mask & -(bits & 1);
    return word;
#endif
}

/* Turns a bit for each packed value into a bit for each row. */
static void spread_over_rows(const Block *block, const uint64_t *mask, const uint64_t *by_value, bool has_common,
                             uint64_t *by_row) {
    uint64_t in_run = 0;
    for (uint32_t i = 0, index = 0; i < BLOCK_WORDS; index += count_ones(mask[i++])) {
        uint64_t own = by_value[index / 64] >> index % 64;
        if (index % 64 && index / 64 + 1 < BLOCK_WORDS) own |= by_value[index / 64 + 1] << (64 - index % 64);
        uint64_t word = deposit(own, mask[i]);
        /* A carry from each run that is a member ripples through the rest of its rows. */
        uint64_t rest = ~mask[i] & ((~mask[i] + (word << 1 | in_run)) ^ ~mask[i]);
        by_row[i] = word | (block->encoding == BLOCK_RUNS ? rest : has_common ? ~mask[i] : 0);
        in_run = by_row[i] >> 63;
    }
}

static void find_among_few(const BlockList *list, uint32_t number, const ValueSet *set, const uint64_t *words,
                           uint64_t *found) {
    uint32_t ids[FEW_CANDIDATES + ROW_LIST_SLACK], count = 0;
    int64_t values[FEW_CANDIDATES];
    for (uint32_t i = 0; i < BLOCK_WORDS; i++) FOR_EACH_BIT(bit, words[i]) ids[count++] = i * 64 + (uint32_t)bit;
    read_block(list, block_at(list, number), ids, 0, count, values, false);
    for (uint32_t i = 0; i < count; i++) found[ids[i] / 64] |= (uint64_t)is_member(set, values[i]) << ids[i] % 64;
}

static uint32_t keep_members(const BlockList *list, uint32_t number, const ValueSet *set, uint64_t *words) {
    uint32_t candidates = count_bits(words, BLOCK_WORDS), rows = block_rows(list, number), examined = 0;
    if (!candidates) return 0;
    const Block *block = block_at(list, number);
    uint32_t first = value_set_seek(set, block->min), end = value_set_seek(set, block->max);
    end += end < set->count && set->ranges[end].low <= block->max;
    uint64_t found[BLOCK_WORDS] = {0};
    if (block->count && first < end) {
        ValueSet near = {set->ranges + first, end - first, false, set->table, set->table_base};
        if (near.ranges[0].low <= block->min && near.ranges[0].high >= block->max) {
            if (block->count == rows) return 0;
            memset(found, 0xff, sizeof found);
        } else if ((examined = candidates) <= FEW_CANDIDATES) {
            find_among_few(list, number, &near, words, found);
        } else if (block->encoding == BLOCK_PACKED) {
            find_members(list, block, rows, &near, found);
        } else {
            Mask room;
            const uint64_t *mask = block_mask(list, block, &room);
            uint64_t by_value[BLOCK_WORDS] = {0};
            find_members(list, block, count_bits(mask, BLOCK_WORDS), &near, by_value);
            spread_over_rows(block, mask, by_value, is_member(&near, block_common(block)), found);
        }
    }
    if (block->count < rows) {
        static const Mask none;
        Mask room;
        const uint64_t *present = block->count ? block_mask(list, block, &room) : none.words;
        uint64_t keep_nulls = set->has_null ? UINT64_MAX : 0;
        for (uint32_t i = 0; i < BLOCK_WORDS; i++) found[i] = (found[i] & present[i]) | (keep_nulls & ~present[i]);
    }
    for (uint32_t i = 0; i < BLOCK_WORDS; i++) words[i] &= found[i];
    return examined;
}

INLINE uint64_t place_in_bitmap(const ValueBitmap *set, uint64_t value) {
    return MIN(value - (uint64_t)set->low, set->last + 1);
}

/* Looks only where that costs less than testing the rows. */
static bool may_meet_bitmap(const Block *block, const ValueBitmap *set) {
    int64_t high = (int64_t)((uint64_t)set->low + set->last);
    TRY(block->count && block->max >= set->low && block->min <= high);
    uint64_t first = place_in_bitmap(set, (uint64_t)MAX(block->min, set->low)) / 64,
             last = place_in_bitmap(set, (uint64_t)MIN(block->max, high)) / 64;
    return last - first > BLOCK_ROWS / 8 || bits_any(set->bits + first, last - first + 1);
}

/* Sets a bit in `found` for each of the block's first `count` packed values that is in the bitmap. */
static void find_in_bitmap(const BlockList *list, const Block *block, uint32_t count, ValueBitmap set,
                           uint64_t *found) {
    LaneSpace space;
    Lanes lanes = lanes_of(block_values(list, block), block->bits, count, &space);
    _Alignas(64) uint8_t flags[BLOCK_ROWS];
    const uint64_t base = (uint64_t)block->min;
    size_t done = 0;
#ifdef __AVX2__
    if (lanes.width == 4 && block->bits < 31 && set.last < 1U << 30 &&
        base - (uint64_t)set.low + (1U << 30) < 1U << 31) {
        const __m256i offset = _mm256_set1_epi32((int)(base - (uint64_t)set.low)),
                      end = _mm256_set1_epi32((int)set.last + 1);
        for (; done + 64 <= count; done += 64) {
            for (size_t i = done; i < done + 64; i += 8) {
                __m256i values = _mm256_loadu_si256((const void *)((const uint32_t *)lanes.values + i));
                __m256i places = _mm256_min_epu32(_mm256_add_epi32(values, offset), end);
                __m256i words = _mm256_i32gather_epi32((const int *)set.bits, _mm256_srli_epi32(places, 5), 4);
                __m256i signs = _mm256_sllv_epi32(words, _mm256_andnot_si256(places, _mm256_set1_epi32(31)));
                ((uint8_t *)found)[i / 8] = (uint8_t)_mm256_movemask_ps(_mm256_castsi256_ps(signs));
            }
        }
    }
#endif
#define TEST_BITS(T)                      \
    for (size_t i = done; i < count; i++) \
    flags[i] = -bits_test(set.bits, place_in_bitmap(&set, base + ((const T *)lanes.values)[i]))
    FOR_WIDTH(lanes.width, TEST_BITS)
    memset(flags + count, 0, ROUND_UP(count, 64) - count);
    for (size_t i = done / 64; i < bits_words(count); i++) found[i] = word_of_flags(flags + i * 64);
}

static uint32_t keep_in_bitmap(const BlockList *list, uint32_t number, const ValueBitmap *set, uint64_t *words) {
    const Block *block = block_at(list, number);
    uint32_t rows = block_rows(list, number);
    uint64_t found[BLOCK_WORDS] = {0}, by_value[BLOCK_WORDS] = {0};
    Mask room;
    bool read = bits_any(words, BLOCK_WORDS) && may_meet_bitmap(block, set);
    if (read && block->encoding == BLOCK_PACKED) {
        find_in_bitmap(list, block, rows, *set, found);
        if (block->count < rows) and_bits(found, block_mask(list, block, &room), BLOCK_WORDS);
    } else if (read) {
        const uint64_t *mask = block_mask(list, block, &room);
        bool has_common = block->encoding == BLOCK_PATCHED &&
                          bits_test(set->bits, place_in_bitmap(set, (uint64_t)block_common(block)));
        find_in_bitmap(list, block, count_bits(mask, BLOCK_WORDS), *set, by_value);
        spread_over_rows(block, mask, by_value, has_common, found);
    }
    and_bits(words, found, BLOCK_WORDS);
    return read ? rows : 0;
}

static uint32_t count_up_to(const BlockList *list, uint32_t number, int64_t value) {
    const Block *block = block_at(list, number);
    if (value < block->min) return 0;
    if (value >= block->max) return block->count;

    uint32_t low = 0;
    for (uint32_t high = block->count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        int64_t found;
        if (block_has_repeats(block))
            read_masked(list, block, NULL, middle, 1, &found, false);
        else
            found = (int64_t)((uint64_t)block->min + packed_at(block_values(list, block), block->bits, middle));
        if (found <= value)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* ---- From stored integers to values. ---- */

static Range range_of(const int64_t *values, uint32_t count) {
    Range range = {INT64_MAX, INT64_MIN};
    for (size_t i = 0; i < count; i++) range = (Range){MIN(range.low, values[i]), MAX(range.high, values[i])};
    return range;
}

static void multiply(int64_t *values, uint32_t count, int64_t step) {
    for (size_t i = 0; i < count; i++) values[i] *= step;
}

static void divide_to_reals(void *values, uint32_t count, double divisor) {
    const double magic = 0x1.8p52; /* Adding an integer to its bits adds it to its value, with no conversion. */
    for (char *at = values, *end = at + (size_t)count * 8; at < end; at += 8) {
        double real;
        store64(&real, load64(at) + load64(&magic));
        real = (real - magic) / divisor;
        memcpy(at, &real, sizeof real);
    }
}

static void ordinals_to_reals(void *values, uint32_t count) {
    for (char *at = values, *end = at + (size_t)count * 8; at < end; at += 8) {
        double real = real_from_ordinal((int64_t)load64(at));
        memcpy(at, &real, sizeof real);
    }
}

const BlockKernels ISA_NAME(block_kernels) = {
    read_integers, read_codes, read_shuffled, keep_members, keep_in_bitmap, count_up_to,     count_bits,
    list_bits,     and_bits,   or_bits,       range_of,     multiply,       divide_to_reals, ordinals_to_reals,
};
