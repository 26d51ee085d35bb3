#include "plugins/formats/record/keys.h"

#include "base/hash.h"

/* So roomy because keys_prefetch looks in the first slot only. */
enum { FIRST_SLOTS = 64, SLOTS_PER_TARGET = 12 };

INLINE size_t first_slot(const Target *parent, Bytes key, KeyHead head) {
    uint64_t rest = LIKELY(key.size <= sizeof head) ? head.words[1] : hash_bytes(key);
    return hash_word(hash_fold(hash_seed ^ head.words[0], ~hash_seed ^ rest), (uintptr_t)parent) >> 32;
}

/* The slot that holds the key's target, or the empty one where it belongs. */
INLINE Target **slot_for(const TargetTable *table, const Target *parent, Bytes key, KeyHead head) {
    for (size_t at = first_slot(parent, key, head);; at++) {
        Target **slot = &table->slots[at & (table->slot_count - 1)];
        if (!*slot || (target_has_key(*slot, key, head) && (*slot)->parent == parent)) return slot;
    }
}

static bool grow(TargetTable *table, Arena *arena, Error *err) {
    TargetTable grown = {.slot_count = MAX(table->slot_count * 2, FIRST_SLOTS), .count = table->count};
    TRY(grown.slots = ARENA_ZEROS(arena, Target *, grown.slot_count, err));
    for (uint32_t i = 0; i < table->slot_count; i++) {
        Target *target = table->slots[i];
        if (target) *slot_for(&grown, target->parent, target->key, target->head) = target;
    }
    *table = grown;
    return true;
}

Target *keys_find(RecordWriter *writer, const Target *parent, Bytes key, KeyHead head, Error *err) {
    TargetTable *table = &writer->by_key;
    if (UNLIKELY(table->count * SLOTS_PER_TARGET >= table->slot_count)) TRY(grow(table, &writer->arena, err));
    table->lookups++;
    Target **slot = slot_for(table, parent, key, head);
    if (LIKELY(*slot && (*slot)->is_placed)) return *slot;
    Target *target = writer_passing_target(writer, parent, key, err);
    if (!target || *slot || !target_has_key(target, key, head)) return target; /* One target serves all overflow. */
    table->count++;
    return *slot = target;
}

void keys_prefetch(RecordWriter *writer, Bytes key) {
    TargetTable *table = &writer->by_key;
    Target *hint = table->slots[first_slot(NULL, key, key_head(key)) & (table->slot_count - 1)];
    if (table->hint_count < COUNT_OF(table->hints)) table->hints[table->hint_count++] = hint;
    uintptr_t target = (uintptr_t)hint;
    __builtin_prefetch((void *)target);
    __builtin_prefetch((void *)(target + CACHE_LINE));
}
