#include "query/exec/aggregate/interner.h"

#include "base/bits.h"
#include "base/hash.h"
#include "base/text_set.h"

#include <sched.h>

enum { SHARD_BITS = 6, ALIGNMENT_BITS = 4, SHARD_SHIFT = 36 };

typedef union {
    struct {
        atomic_flag busy;
        TextSet set;
    };
    char cache_lines[128];
} Shard;

struct Interner {
    uint32_t shard_count;
    Shard shards[];
};

void interner_clear(Interner *interner) {
    for (uint32_t i = 0; i < interner->shard_count; i++) {
        TextSet *set = &interner->shards[i].set;
        text_set_release(set);
        set->mask = set->count = 0;
    }
}

Interner *interner_create(uint32_t thread_count, Budget *budget, Arena *arena, Error *err) {
    /* Enough that threads seldom meet, but no more: each shard that a batch touches costs a trip to another core's
     * cache. */
    uint32_t count = thread_count > 1 ? 1U << MIN(bit_width(thread_count - 1) + 2, SHARD_BITS) : 1;
    Interner *interner = arena_zalloc(arena, sizeof *interner + count * sizeof(Shard), err);
    TRY(interner);
    interner->shard_count = count;
    for (uint32_t i = 0; i < count; i++) interner->shards[i].set.budget = budget;
    return interner;
}

/* Adds the texts at `places` to one set, with the cache misses of later ones already under way. */
static bool add_to_set(TextSet *set, const Bytes *texts, const uint64_t *hashes, const uint16_t *places, uint32_t count,
                       uint64_t *numbers, Error *err) {
    enum { AHEAD = 8 };
    for (uint32_t i = 0; i < count + AHEAD; i++) {
        if (i < count) text_set_prefetch_member(set, hashes[places[i]], texts[places[i]].size);
        if (i < AHEAD) continue;
        uint32_t place = places[i - AHEAD];
        const TextMember *member = text_set_add(set, texts[place], hashes[place], err);
        TRY(member);
        numbers[place] = (uintptr_t)member >> ALIGNMENT_BITS;
    }
    return true;
}

/* Sorts the batch by shard, so that each lock is taken once. */
bool interner_add(Interner *interner, const Bytes *texts, uint32_t count, Arena *arena, uint64_t *numbers, Error *err) {
    uint64_t hashes[VECTOR_ROWS];
    uint16_t places[VECTOR_ROWS], starts[(1 << SHARD_BITS) + 2] = {0};
    uint32_t mask = interner->shard_count - 1;
    for (uint32_t i = 0; i < count; i++) {
        hashes[i] = hash_bytes(texts[i]);
        uint32_t shard = hashes[i] >> SHARD_SHIFT & mask;
        starts[shard + 2]++;
        text_set_prefetch(&interner->shards[shard].set, hashes[i]);
    }
    for (uint32_t shard = 0; shard < mask; shard++) starts[shard + 2] += starts[shard + 1];
    for (uint32_t i = 0; i < count; i++) places[starts[(hashes[i] >> SHARD_SHIFT & mask) + 1]++] = (uint16_t)i;
    uint64_t waiting = 0;
    for (uint32_t shard = 0; shard <= mask; shard++) waiting |= (uint64_t)(starts[shard] < starts[shard + 1]) << shard;
    for (uint64_t before = 0; waiting; before = waiting) {
        FOR_EACH_BIT(number, waiting) {
            Shard *shard = &interner->shards[number];
            if (atomic_flag_test_and_set_explicit(&shard->busy, memory_order_acquire)) continue;
            shard->set.arena = arena;
            bool added = add_to_set(&shard->set, texts, hashes, places + starts[number],
                                    starts[number + 1] - starts[number], numbers, err);
            atomic_flag_clear_explicit(&shard->busy, memory_order_release);
            TRY(added);
            waiting ^= UINT64_C(1) << number;
        }
        if (waiting == before) sched_yield();
    }
    return true;
}

Bytes interned_text(uint64_t number) {
    return text_member_bytes((const TextMember *)(uintptr_t)(number << ALIGNMENT_BITS));
}
