#include "base/text_set.h"

enum { ADDRESS_BITS = 48, FIRST_SLOTS = 16, PREFETCH_DISTANCE = 16 };

INLINE const TextMember *member_in(uint64_t slot) {
    return (const TextMember *)(uintptr_t)(slot & low_bits(ADDRESS_BITS));
}

static size_t slot_bytes(const TextSet *set) { return set->slots ? ((size_t)set->mask + 1) * sizeof(uint64_t) : 0; }

static bool grow(TextSet *set, Error *err) {
    const uint64_t *old = set->slots;
    size_t old_count = slot_bytes(set) / sizeof *old;
    if (old_count > INT32_MAX) return error_set(err, ERR_LIMIT, "too many distinct text values");
    size_t count = MAX(old_count * 2, FIRST_SLOTS);
    uint64_t *slots = memory_zalloc(set->budget, count * sizeof *slots, err);
    TRY(slots);
    for (size_t i = 0; i < old_count; i++) {
        if (i + PREFETCH_DISTANCE < old_count) __builtin_prefetch(member_in(old[i + PREFETCH_DISTANCE]));
        if (!old[i]) continue;
        size_t at = member_in(old[i])->hash & (count - 1);
        while (slots[at]) at = (at + 1) & (count - 1);
        slots[at] = old[i];
    }
    text_set_release(set);
    set->slots = slots;
    set->mask = (uint32_t)(count - 1);
    return true;
}

/* The slot that holds the text, or the empty one where it belongs. */
INLINE uint64_t *slot_for(const TextSet *set, Bytes text, uint64_t hash) {
    uint64_t *slots = set->slots;
    size_t mask = set->mask, at = hash & mask;
    while (slots[at] &&
           ((slots[at] ^ hash) >> ADDRESS_BITS || !bytes_equal(text_member_bytes(member_in(slots[at])), text)))
        at = (at + 1) & mask;
    return &slots[at];
}

const TextMember *text_set_find(const TextSet *set, Bytes text, uint64_t hash) {
    return set->slots ? member_in(*slot_for(set, text, hash)) : NULL;
}

const TextMember *text_set_add(TextSet *set, Bytes text, uint64_t hash, Error *err) {
    if (UNLIKELY(set->count >= set->mask / 2)) TRY(grow(set, err));
    uint64_t *slot = slot_for(set, text, hash);
    if (*slot) return member_in(*slot);
    if (text.size > INT32_MAX) return error_set(err, ERR_LIMIT, "a text value is longer than 2 GiB"), NULL;
    TextMember *member = arena_alloc(set->arena, sizeof *member + text.size, err);
    TRY(member);
    ASSERT((uintptr_t)member >> ADDRESS_BITS == 0);
    *member = (TextMember){.hash = (uint32_t)hash, .size = (uint32_t)text.size, .code = set->count++};
    copy_bytes(member->bytes, text.data, text.size);
    *slot = (hash & ~low_bits(ADDRESS_BITS)) | (uintptr_t)member;
    return member;
}

void text_set_prefetch_member(const TextSet *set, uint64_t hash, size_t size) {
    const uint64_t *slots = set->slots;
    if (!slots) return;
    size_t mask = set->mask, at = hash & mask;
    while (slots[at] && (slots[at] ^ hash) >> ADDRESS_BITS) at = (at + 1) & mask;
    if (!slots[at]) return;
    uintptr_t member = (uintptr_t)member_in(slots[at]);
    __builtin_prefetch((void *)member);
    __builtin_prefetch((void *)(member + sizeof(TextMember) + size - 1));
}

void text_set_release(TextSet *set) {
    memory_free(set->budget, set->slots, slot_bytes(set));
    set->slots = NULL;
}
