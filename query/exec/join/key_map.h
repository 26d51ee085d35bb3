/* query/exec/join/key_map.h: from 64-bit keys to the held rows that have them. Once built, any thread may search it.
 *
 * The keys' range decides the form:
 *   dense    a bit for each value in the range, and a row for each
 *   sparse   a bit for each value, and a row for each bit that is set, found by counting the bits before it
 *   wide     a hash table of words: the row, under the whole key if that fits and else under part of its hash */
#pragma once
#include "base/cpu.h"
#include "base/hash.h"
#include "query/execution.h"

typedef struct {
    int64_t low;
    uint64_t last; /* The greatest key, less `low`. */
    uint32_t key_count, row_count;
    uint32_t *next; /* For each row, another with the same key, or 0. NULL when there never is one. */

    uint64_t *bits;  /* With a clear one after the last. NULL in the wide form. */
    uint32_t *ranks; /* Sparse: the bits set before each word. */
    uint32_t *heads; /* NULL when only membership is wanted. */

    uint64_t *slots;
    unsigned slot_bits, row_bits;
    const int64_t *keys; /* By row, when the slots cannot hold them. */
} KeyMap;

/* The keys of rows 1 to `count`, which must outlive the map. */
typedef struct {
    const int64_t *keys;
    const uint8_t *skipped; /* 1 for each row to leave out. May be NULL. */
    uint32_t count;
    bool members_only; /* A search need only say whether there is a row. */
} KeyList;

/* Of the rows that are not skipped; sets `low`, `last` and `row_count` alone. */
KeyMap key_list_range(KeyList list);
MUST_USE bool key_map_build(KeyMap *map, const KeyList *list, const Execution *execution, Arena *arena, Error *err);

/* A map of members only, for keys that are not held: start it with their bounds, let any threads add, and count them.
 */
MUST_USE bool key_map_start_members(KeyMap *map, Bounds bounds, Arena *arena, Error *err);
void key_map_add_members(KeyMap *map, const Vector *keys, uint32_t count);
void key_map_count_members(KeyMap *map);

INLINE uint64_t key_map_hash(int64_t key) { return hash_word(hash_seed, (uint64_t)key); }
INLINE uint64_t key_map_tag(const KeyMap *map, int64_t key, uint64_t hash) {
    return (map->keys ? hash : (uint64_t)key - (uint64_t)map->low) << map->row_bits;
}
INLINE bool key_map_slot_has(const KeyMap *map, uint64_t slot, uint64_t tag, int64_t key) {
    return !((slot ^ tag) >> map->row_bits) && (!map->keys || map->keys[slot ^ tag] == key);
}

/* Each takes at most VECTOR_ROWS keys. */
typedef struct {
    /* rows[i] = the first row that has keys[i], or 0. */
    void (*find)(const KeyMap *map, const int64_t *keys, uint32_t count, uint32_t *rows);
    /* flags[i] = whether any row has keys[i]. */
    void (*flag_members)(const KeyMap *map, const int64_t *keys, uint32_t count, uint8_t *flags);
    /* places[i] = where in `heads` the row for keys[i] goes. */
    void (*place)(const KeyMap *map, const int64_t *keys, uint32_t count, uint32_t *places);
    /* Returns how many bits are set. `ranks` may be NULL. */
    uint32_t (*rank_words)(const uint64_t *bits, size_t word_count, uint32_t *ranks);
} KeyMapKernels;

DECLARE_KERNELS(KeyMapKernels, key_map_kernels)
