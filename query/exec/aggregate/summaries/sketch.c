/* A group's distinct values: their hashes while there are few, and then HyperLogLog registers. The summary depends only
 * on the set of values, so every way of merging gives one answer. Hashes are appended, and their repeats dropped when
 * the buffer is full, since a hash table for each of many groups would miss the cache on every row. */
#include "base/hash.h"
#include "query/exec/aggregate/summaries/summaries.h"
#include "query/exec/expression/comparison.h"

enum {
    FIRST_CAPACITY = 4,
    SIFTED_FROM = 64,
    /* The registers take its place. One more cache line keeps the groups' ends out of the same few cache sets. */
    LAST_CAPACITY = SKETCH_REGISTERS / sizeof(uint64_t) + 8,
    HAS_REGISTERS = LAST_CAPACITY + 1,
    AHEAD = 16,
};

typedef struct IN_WORDS {
    union {
        uint64_t only; /* With no capacity. */
        uint64_t *hashes;
        uint8_t *registers;
    };
    uint32_t count, capacity; /* The count may be HAS_REGISTERS. */
} Sketch;

/* SplitMix64's output function: different keys stay different, and every node agrees. */
INLINE uint64_t mix(uint64_t key) {
    key += UINT64_C(0x9e3779b97f4a7c15);
    key = (key ^ key >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    key = (key ^ key >> 27) * UINT64_C(0x94d049bb133111eb);
    return key ^ key >> 31;
}

INLINE const uint64_t *hashes_of(const Sketch *sketch) { return sketch->capacity ? sketch->hashes : &sketch->only; }

static void turn_to_registers(Sketch *sketch) {
    ASSERT(sketch->capacity == LAST_CAPACITY);
    uint8_t registers[SKETCH_REGISTERS] = {0};
    for (uint32_t i = 0; i < sketch->count; i++) registers_add(registers, SKETCH_BITS, sketch->hashes[i]);
    memcpy(sketch->registers, registers, sizeof registers);
    sketch->count = HAS_REGISTERS;
}

/* Drops the repeats, or finds that there are too many different hashes to keep. */
static void sift(Sketch *sketch) {
    uint16_t slots[8 * SKETCH_MOST_HASHES]; /* The number of a kept hash from 1, or 0. */
    uint64_t *hashes = sketch->hashes, seed = hash_seed | 1;
    uint32_t kept = 0, count = sketch->count, bits = bit_width(MIN(count, SKETCH_MOST_HASHES - 1)) + 3;
    memset(slots, 0, sizeof *slots << bits);
    for (uint32_t i = 0; i < count && kept <= SKETCH_MOST_HASHES; i++) {
        uint64_t hash = hashes[i], at = hash * seed >> (64 - bits);
        while (slots[at] && hashes[slots[at] - 1] != hash) at = (at + 1) & low_bits(bits);
        if (slots[at]) continue;
        hashes[kept] = hash;
        slots[at] = (uint16_t)++kept;
    }
    if (kept > SKETCH_MOST_HASHES)
        turn_to_registers(sketch);
    else
        sketch->count = kept;
}

static bool move_to_buffer(Sketch *sketch, uint32_t capacity, Arena *arena, Error *err) {
    uint64_t *hashes = ARENA_ARRAY(arena, uint64_t, capacity, err);
    TRY(hashes);
    memcpy(hashes, hashes_of(sketch), sketch->count * sizeof *hashes);
    *sketch = (Sketch){.hashes = hashes, sketch->count, capacity};
    return true;
}

static bool make_room(Sketch *sketch, Arena *arena, Error *err) {
    uint32_t capacity = sketch->capacity, next = MAX(4 * capacity, FIRST_CAPACITY);
    if (capacity >= SIFTED_FROM) sift(sketch);
    if (capacity == LAST_CAPACITY || sketch->count <= capacity / 2) return true;
    return move_to_buffer(sketch, next < SKETCH_MOST_HASHES ? next : LAST_CAPACITY, arena, err);
}

INLINE bool add_hash(Sketch *sketch, uint64_t hash, Arena *arena, Error *err) {
    if (UNLIKELY(sketch->count >= sketch->capacity && sketch->count != HAS_REGISTERS)) {
        if (!sketch->count) {
            *sketch = (Sketch){.only = hash, .count = 1};
            return true;
        }
        TRY(make_room(sketch, arena, err));
    }
    if (sketch->count == HAS_REGISTERS)
        registers_add(sketch->registers, SKETCH_BITS, hash);
    else
        sketch->hashes[sketch->count++] = hash;
    return true;
}

INLINE void prefetch(const Sketch *sketch, uint64_t hash) {
    size_t offset = sketch->count == HAS_REGISTERS ? hash >> (64 - SKETCH_BITS) : sketch->count * sizeof hash;
    if (sketch->capacity) __builtin_prefetch(sketch->registers + offset, 1);
}

static bool add_hashes(Sketch *sketch, const void *hashes, size_t count, Arena *arena, Error *err) {
    Sketch own = *sketch;
    size_t i = 0;
    for (; i < count && own.count != HAS_REGISTERS; i++) TRY(add_hash(&own, (uint64_t)key_at(hashes, i), arena, err));
    *sketch = own;
    for (uint8_t *registers = own.registers; i < count; i++)
        registers_add(registers, SKETCH_BITS, (uint64_t)key_at(hashes, i));
    return true;
}

static bool update_sketch(States states, const Vector *values, Arena *arena, Error *err) {
    int64_t space[VECTOR_ROWS];
    const int64_t *keys = ordered_integers(values, states.count, space);
    uint64_t hashes[VECTOR_ROWS];
    for (uint32_t i = 0; i < states.count; i++) hashes[i] = mix((uint64_t)keys[i]);
    if (!states.groups) return add_hashes((Sketch *)states.words, hashes, states.count, arena, err);
    for (uint32_t i = 0; i < states.count; i++) {
        if (i + AHEAD < states.count) prefetch((const Sketch *)state_of(states, i + AHEAD), hashes[i + AHEAD]);
        TRY(add_hash((Sketch *)state_of(states, i), hashes[i], arena, err));
    }
    return true;
}

static bool add_registers(Sketch *sketch, const uint8_t *restrict more, Arena *arena, Error *err) {
    if (sketch->capacity < LAST_CAPACITY) TRY(move_to_buffer(sketch, LAST_CAPACITY, arena, err));
    if (sketch->count != HAS_REGISTERS) turn_to_registers(sketch);
    uint8_t *restrict registers = sketch->registers;
    for (size_t i = 0; i < SKETCH_REGISTERS; i++) registers[i] = MAX(registers[i], more[i]);
    return true;
}

static bool absorb_sketch(Sketch *sketch, Bytes summary, const Outlet *outlet, Arena *arena, Error *err) {
    TRY(sketch_check(summary, err));
    return summary.size == SKETCH_REGISTERS
               ? add_registers(sketch, (const uint8_t *)summary.data, arena, err)
               : add_hashes(sketch, summary.data, summary.size / sizeof(uint64_t), arena, err);
}

static bool combine_sketch(Sketch *sketch, const Sketch *other, Arena *arena, Error *err) {
    return other->count == HAS_REGISTERS ? add_registers(sketch, other->registers, arena, err)
                                         : add_hashes(sketch, hashes_of(other), other->count, arena, err);
}

static bool summarize_sketch(Sketch *sketch, Arena *scratch, Bytes *summary, Error *err) {
    if (sketch->count > 1 && sketch->count != HAS_REGISTERS) sift(sketch);
    *summary = (Bytes){(const char *)hashes_of(sketch),
                       sketch->count == HAS_REGISTERS ? SKETCH_REGISTERS : sketch->count * sizeof(uint64_t)};
    return true;
}

DEFINE_SUMMARY(sketch, Sketch, .grows = true);
