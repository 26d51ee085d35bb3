#include "query/exec/join/key_map.h"

#include "base/bits.h"

enum {
    ROWS_WORTH_THREADS = 1 << 18, /* Shared tables need atomic writes, which cost several plain ones. */
    DENSE_VALUES_PER_KEY = 4,
    SMALL_RANGE = 1 << 12,
    SPARSE_VALUES_PER_ROW = 128, /* A bitmap is then about the size of a hash table. */
    CACHED_BITS = 1 << 23,       /* Up to this, a much emptier one still beats hashing. */
    CACHED_VALUES_PER_ROW = 4096,
    CACHED_SLOT_BITS = 14,
    AHEAD = 16,
};

typedef struct Builder {
    KeyMap *map;
    const KeyList *list;
    const Execution *execution;
    bool shared;
    void (*step)(struct Builder *builder, uint32_t first, uint32_t count);
    _Atomic uint32_t key_count;
} Builder;

INLINE bool is_skipped(const KeyList *list, size_t row) { return list->skipped && list->skipped[row]; }

KeyMap key_list_range(KeyList list) {
    int64_t low = INT64_MAX, high = INT64_MIN;
    uint32_t count = 0;
    for (size_t row = 1; row <= list.count; row++) {
        if (is_skipped(&list, row)) continue;
        low = MIN(low, list.keys[row]);
        high = MAX(high, list.keys[row]);
        count++;
    }
    return count ? (KeyMap){.low = low, .last = (uint64_t)high - (uint64_t)low, .row_count = count} : (KeyMap){0};
}

static void set_bits(Builder *builder, uint32_t first, uint32_t count) {
    const KeyList list = *builder->list;
    const uint64_t low = (uint64_t)builder->map->low;
    uint64_t *bits = builder->map->bits;
    const bool shared = builder->shared;
    for (size_t row = first; row < first + count; row++) {
        if (is_skipped(&list, row)) continue;
        uint64_t offset = (uint64_t)list.keys[row] - low, *word = &bits[offset / 64], bit = UINT64_C(1) << offset % 64;
        if (!shared)
            *word |= bit;
        else if (!(__atomic_load_n(word, __ATOMIC_RELAXED) & bit))
            __atomic_fetch_or(word, bit, __ATOMIC_RELAXED);
    }
}

static void link_rows(Builder *builder, uint32_t first, uint32_t count) {
    const KeyList list = *builder->list;
    const KeyMap map = *builder->map;
    const bool shared = builder->shared;
    uint32_t places[VECTOR_ROWS];
    key_map_kernels()->place(&map, list.keys + first, count, places);
    for (uint32_t i = count; i--;) {
        uint32_t row = first + i, *head = &map.heads[places[i]];
        if (i >= AHEAD) __builtin_prefetch(&map.heads[places[i - AHEAD]], 1);
        if (is_skipped(&list, row)) continue;
        if (map.next && shared) {
            map.next[row] = __atomic_exchange_n(head, row, __ATOMIC_RELAXED);
            continue;
        }
        if (map.next) map.next[row] = *head;
        *head = row;
    }
}

static void hash_rows(Builder *builder, uint32_t first, uint32_t count) {
    const KeyList list = *builder->list;
    const KeyMap map = *builder->map;
    const uint64_t mask = low_bits(map.slot_bits), shift = 64 - map.slot_bits;
    const bool shared = builder->shared;
    uint64_t hashes[VECTOR_ROWS];
    uint32_t new_keys = 0;
    for (uint32_t i = 0; i < count; i++) hashes[i] = key_map_hash(list.keys[first + i]);
    for (uint32_t i = count; i--;) {
        if (i >= AHEAD) __builtin_prefetch(&map.slots[hashes[i - AHEAD] >> shift], 1);
        uint32_t row = first + i;
        if (is_skipped(&list, row)) continue;
        uint64_t at = hashes[i] >> shift, tag = key_map_tag(&map, list.keys[row], hashes[i]), old;
        for (;;) {
            old = __atomic_load_n(&map.slots[at], __ATOMIC_RELAXED);
            if (old && !key_map_slot_has(&map, old, tag, list.keys[row])) {
                at = (at + 1) & mask;
            } else if (!shared) {
                map.slots[at] = tag | row;
                break;
            } else if (__sync_bool_compare_and_swap(&map.slots[at], old, tag | row)) {
                break;
            }
        }
        if (map.next) map.next[row] = (uint32_t)(old & low_bits(map.row_bits));
        new_keys += !old;
    }
    builder->key_count += new_keys;
}

/* Goes backwards, so that one thread leaves each key's rows in the order they came. */
static bool run_task(void *context, uint32_t worker, size_t task, Error *err) {
    Builder *builder = context;
    uint32_t end = builder->list->count - (uint32_t)task * VECTOR_ROWS, count = MIN(end, VECTOR_ROWS);
    builder->step(builder, end - count + 1, count);
    return execution_check(builder->execution, err);
}

static bool run_step(Builder *builder, void (*step)(Builder *, uint32_t, uint32_t), Error *err) {
    builder->step = step;
    return pool_run(builder->shared ? builder->execution->pool : NULL, DIVIDE_UP(builder->list->count, VECTOR_ROWS),
                    run_task, builder, err);
}

/* What a table may take beyond its need, to be faster. */
static size_t spare_bytes(const Arena *arena) { return budget_room(arena->budget) / 32; }

static bool build_bitmap(Builder *builder, Arena *arena, Error *err) {
    KeyMap *map = builder->map;
    size_t word_count = bits_words(map->last + 2);
    TRY((map->bits = ARENA_ZEROS(arena, uint64_t, word_count, err)) && run_step(builder, set_bits, err));
    map->key_count = key_map_kernels()->rank_words(map->bits, word_count, NULL);
    if (builder->list->members_only) return true;
    bool dense = map->last < MIN(SMALL_RANGE + (uint64_t)map->key_count * DENSE_VALUES_PER_KEY, INT32_MAX);
    if (!dense) {
        TRY(map->ranks = ARENA_ARRAY(arena, uint32_t, word_count, err));
        key_map_kernels()->rank_words(map->bits, word_count, map->ranks);
    }
    TRY(map->heads = ARENA_ZEROS(arena, uint32_t, dense ? map->last + 2 : map->key_count + 1, err));
    if (map->key_count < map->row_count) TRY(map->next = ARENA_ZEROS(arena, uint32_t, builder->list->count + 1, err));
    return run_step(builder, link_rows, err);
}

static bool build_hashed(Builder *builder, Arena *arena, Error *err) {
    KeyMap *map = builder->map;
    const KeyList *list = builder->list;
    unsigned needed = bit_width((uint64_t)map->row_count * 3 / 2);
    unsigned cached = MIN(CACHED_SLOT_BITS, bit_width(spare_bytes(arena) / 2 / sizeof *map->slots));
    map->slot_bits = MAX(needed, MIN(needed + 3, cached)); /* An empty table mispredicts less. */
    map->row_bits = bit_width(list->count);
    if (bit_width(map->last) + map->row_bits > 64) map->keys = list->keys;
    TRY(map->slots = ARENA_ZEROS(arena, uint64_t, UINT64_C(1) << map->slot_bits, err));
    if (!list->members_only) TRY(map->next = ARENA_ZEROS(arena, uint32_t, list->count + 1, err));
    TRY(run_step(builder, hash_rows, err));
    map->key_count = builder->key_count;
    if (map->key_count == map->row_count) map->next = NULL;
    return true;
}

bool key_map_build(KeyMap *map, const KeyList *list, const Execution *execution, Arena *arena, Error *err) {
    *map = key_list_range(*list);
    Builder builder = {map, list, execution, list->count >= ROWS_WORTH_THREADS && pool_threads(execution->pool) > 1};
    uint64_t rows = map->row_count, cached_bits = MIN(CACHED_BITS, spare_bytes(arena) * 8),
             most_bits = MAX(rows * SPARSE_VALUES_PER_ROW, MIN(rows * CACHED_VALUES_PER_ROW, cached_bits));
    return map->last <= most_bits ? build_bitmap(&builder, arena, err) : build_hashed(&builder, arena, err);
}

bool key_map_start_members(KeyMap *map, Bounds bounds, Arena *arena, Error *err) {
    *map = (KeyMap){.low = bounds.low, .last = (uint64_t)bounds.high - (uint64_t)bounds.low};
    return (map->bits = ARENA_ZEROS(arena, uint64_t, bits_words(map->last + 2), err));
}

void key_map_add_members(KeyMap *map, const Vector *keys, uint32_t count) {
    set_bits(&(Builder){map, &(KeyList){keys->integers, keys->nulls}, .shared = true}, 0, count);
}

void key_map_count_members(KeyMap *map) {
    map->row_count = map->key_count = key_map_kernels()->rank_words(map->bits, bits_words(map->last + 2), NULL);
}
