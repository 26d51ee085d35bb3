/* A group's distinct values: their hashes while there are few, and then HyperLogLog registers. Either depends only on
 * the set of values, so every way of merging gives one answer. */

#include "base/hash.h"
#include "query/exec/aggregate/summaries/summaries.h"
#include "query/exec/expression/comparison.h"

enum { FIRST_SLOTS = 8, AHEAD = 16, HAS_REGISTERS = SKETCH_MOST_HASHES + 1 };

typedef struct IN_WORDS {
    union {
        uint64_t only;   /* With no slots. */
        uint64_t *slots; /* Open addressing. An empty one is 0. */
        uint8_t *registers;
    };
    uint32_t count, slot_count; /* The count may be HAS_REGISTERS. */
} Sketch;

/* SplitMix64's output function: different keys stay different, and every node agrees. */
INLINE uint64_t mix(uint64_t key) {
    key += UINT64_C(0x9e3779b97f4a7c15);
    key = (key ^ key >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    key = (key ^ key >> 27) * UINT64_C(0x94d049bb133111eb);
    return key ^ key >> 31;
}

/* With zeros among them. */
INLINE const uint64_t *hashes_of(const Sketch *sketch, uint32_t *count) {
    *count = sketch->slot_count ? sketch->slot_count : sketch->count;
    return sketch->slot_count ? sketch->slots : &sketch->only;
}

INLINE uint64_t first_slot(uint64_t hash) { return hash_word(hash_seed, hash) >> 32; }

INLINE uint64_t *slot_for(const Sketch *sketch, uint64_t hash) {
    for (uint64_t at = first_slot(hash);; at++) {
        uint64_t *slot = &sketch->slots[at & (sketch->slot_count - 1)];
        if (*slot == hash || !*slot) return slot;
    }
}

static bool turn_to_registers(Sketch *sketch, Arena *arena, Error *err) {
    uint32_t count;
    const uint64_t *hashes = hashes_of(sketch, &count);
    uint8_t *registers = arena_zalloc(arena, SKETCH_REGISTERS, err);
    TRY(registers);
    for (uint32_t i = 0; i < count; i++)
        if (hashes[i]) registers_add(registers, SKETCH_BITS, hashes[i]);
    *sketch = (Sketch){.registers = registers, .count = HAS_REGISTERS};
    return true;
}

static bool grow(Sketch *sketch, Arena *arena, Error *err) {
    uint32_t count;
    const uint64_t *hashes = hashes_of(sketch, &count);
    Sketch grown = {.count = sketch->count, .slot_count = MAX(4 * sketch->slot_count, FIRST_SLOTS)};
    TRY(grown.slots = ARENA_ZEROS(arena, uint64_t, grown.slot_count, err));
    for (uint32_t i = 0; i < count; i++)
        if (hashes[i]) *slot_for(&grown, hashes[i]) = hashes[i];
    *sketch = grown;
    return true;
}

static bool add_to_few(Sketch *sketch, uint64_t hash, Arena *arena, Error *err) {
    if (!sketch->count) *sketch = (Sketch){.only = hash, .count = 1};
    if (hash == (sketch->slot_count ? *slot_for(sketch, hash) : sketch->only)) return true;
    if (sketch->count == SKETCH_MOST_HASHES) {
        TRY(turn_to_registers(sketch, arena, err));
        registers_add(sketch->registers, SKETCH_BITS, hash);
        return true;
    }
    if (2 * sketch->count >= sketch->slot_count) TRY(grow(sketch, arena, err));
    *slot_for(sketch, hash) = hash;
    sketch->count++;
    return true;
}

INLINE bool add_hash(Sketch *sketch, uint64_t hash, Arena *arena, Error *err) {
    if (sketch->count != HAS_REGISTERS) return add_to_few(sketch, MAX(hash, 1), arena, err);
    registers_add(sketch->registers, SKETCH_BITS, MAX(hash, 1));
    return true;
}

INLINE void prefetch(const Sketch *sketch, uint64_t hash) {
    if (sketch->count == HAS_REGISTERS) __builtin_prefetch(&sketch->registers[hash >> (64 - SKETCH_BITS)], 1);
    if (sketch->slot_count) __builtin_prefetch(&sketch->slots[first_slot(hash) & (sketch->slot_count - 1)], 1);
}

static bool update_sketch(States states, const Vector *values, Arena *arena, Error *err) {
    int64_t space[VECTOR_ROWS];
    const int64_t *keys = ordered_integers(values, states.count, space);
    uint64_t hashes[VECTOR_ROWS];
    for (uint32_t i = 0; i < states.count; i++) hashes[i] = mix((uint64_t)keys[i]);
    for (uint32_t i = 0; i < states.count; i++) {
        if (states.groups && i + AHEAD < states.count)
            prefetch((const Sketch *)state_of(states, i + AHEAD), hashes[i + AHEAD]);
        TRY(add_hash((Sketch *)state_of(states, i), hashes[i], arena, err));
    }
    return true;
}

static bool add_registers(Sketch *sketch, const uint8_t *restrict more, Arena *arena, Error *err) {
    TRY(sketch->count == HAS_REGISTERS || turn_to_registers(sketch, arena, err));
    uint8_t *restrict registers = sketch->registers;
    for (size_t i = 0; i < SKETCH_REGISTERS; i++) registers[i] = MAX(registers[i], more[i]);
    return true;
}

static bool add_hashes(Sketch *sketch, const void *hashes, size_t count, Arena *arena, Error *err) {
    for (size_t i = 0; i < count; i++)
        if (key_at(hashes, i)) TRY(add_hash(sketch, (uint64_t)key_at(hashes, i), arena, err));
    return true;
}

static bool absorb_sketch(Sketch *sketch, Bytes summary, const Outlet *outlet, Arena *arena, Error *err) {
    TRY(sketch_check(summary, err));
    return summary.size == SKETCH_REGISTERS
               ? add_registers(sketch, (const uint8_t *)summary.data, arena, err)
               : add_hashes(sketch, summary.data, summary.size / sizeof(uint64_t), arena, err);
}

static bool combine_sketch(Sketch *sketch, const Sketch *other, Arena *arena, Error *err) {
    if (other->count == HAS_REGISTERS) return add_registers(sketch, other->registers, arena, err);
    uint32_t count;
    const uint64_t *hashes = hashes_of(other, &count);
    return add_hashes(sketch, hashes, count, arena, err);
}

static bool summarize_sketch(Sketch *sketch, Arena *scratch, Bytes *summary, Error *err) {
    if (sketch->count == HAS_REGISTERS) {
        *summary = (Bytes){(const char *)sketch->registers, SKETCH_REGISTERS};
        return true;
    }
    uint32_t count;
    const uint64_t *hashes = hashes_of(sketch, &count);
    uint64_t *kept = ARENA_ARRAY(scratch, uint64_t, sketch->count, err);
    TRY(kept);
    *summary = (Bytes){(const char *)kept, sketch->count * sizeof *kept};
    for (uint32_t i = 0; i < count; i++)
        if (hashes[i]) *kept++ = hashes[i];
    return true;
}

DEFINE_SUMMARY(sketch, Sketch, .grows = true);
