/* base/text_set.h: a set of byte strings, each copied once to a place that never moves. For one thread at a time. */
#pragma once
#include "base/memory.h"

typedef struct {
    uint32_t hash, size;
    uint32_t code; /* How many members came before this one. */
    char bytes[];
} TextMember;

/* Start with {.budget = ..., .arena = ...}. A slot holds 16 bits of hash above a member's 48-bit address. */
typedef struct {
    Budget *budget;
    Arena *arena; /* Holds the members, which therefore outlive the set. */
    _Atomic(uint64_t *) slots;
    _Atomic uint32_t mask;
    uint32_t count;
} TextSet;

INLINE Bytes text_member_bytes(const TextMember *member) { return (Bytes){member->bytes, member->size}; }

/* `hash` is the text's hash_bytes. Adding a member again finds it. */
const TextMember *text_set_find(const TextSet *set, Bytes text, uint64_t hash);
MUST_USE const TextMember *text_set_add(TextSet *set, Bytes text, uint64_t hash, Error *err);
void text_set_release(TextSet *set);

/* Starts loading the slot that an add will read. Safe while another thread adds. */
INLINE void text_set_prefetch(const TextSet *set, uint64_t hash) {
    uintptr_t slots = (uintptr_t)atomic_load_explicit(&set->slots, memory_order_relaxed);
    __builtin_prefetch(
        (void *)(slots + (hash & atomic_load_explicit(&set->mask, memory_order_relaxed)) * sizeof(uint64_t)));
}
/* Then starts loading the member that a text of this size will be compared with. Not safe while another thread adds. */
void text_set_prefetch_member(const TextSet *set, uint64_t hash, size_t size);
