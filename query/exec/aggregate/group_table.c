#include "query/exec/aggregate/group_table.h"

enum {
    SLOTS_PER_GROUP = 4, /* Slots are small, and an empty one spares both a cache miss and a mispredicted branch. */
    CACHED_SLOTS = 1 << 15,
    PREFETCH_DISTANCE = 16,
};

INLINE uint32_t first_slot(uint64_t hash) { return (uint32_t)(hash >> (32 - MOST_PARTITION_BITS)); }

bool group_table_reserve_rows(GroupTable *table, uint32_t more, Error *err) {
    uint32_t end = MAX(table->end, table->stride);
    uint64_t needed = end + (uint64_t)more * table->stride;
    if (needed > table->capacity) {
        if (needed > INT32_MAX) return error_set(err, ERR_LIMIT, "too many groups in one partition");
        uint32_t capacity = (uint32_t)MAX(needed, (uint64_t)table->capacity * 2);
        uint64_t *words = memory_alloc(table->budget, capacity * sizeof *words, err);
        TRY(words);
        copy_bytes(words, table->words, table->end * sizeof *words);
        memory_free(table->budget, table->words, table->capacity * sizeof *words);
        table->words = words;
        table->capacity = capacity;
    }
    if (!table->end) memset(table->words, 0, end * sizeof(uint64_t));
    table->end = end;
    return true;
}

static uint64_t slots_for(uint64_t groups) { return UINT64_C(1) << bit_width(groups * SLOTS_PER_GROUP | 15); }

size_t group_table_size_for(uint32_t stride, uint64_t groups) {
    return (groups + 1) * stride * sizeof(uint64_t) + slots_for(groups) * sizeof(uint32_t);
}

bool group_table_reserve(GroupTable *table, uint32_t more, Error *err) {
    TRY(group_table_reserve_rows(table, more, err));
    uint64_t groups = (uint64_t)group_count(table) + more;
    if (groups * SLOTS_PER_GROUP <= table->slot_count * UINT64_C(2) && table->slot_count) return true;
    uint32_t count = (uint32_t)MIN(slots_for(groups), UINT64_C(1) << 31);
    if (count > table->slot_capacity) {
        memory_free(table->budget, table->slots, table->slot_capacity * sizeof(uint32_t));
        table->slot_capacity = table->slot_count = 0;
        TRY(table->slots = memory_alloc(table->budget, count * sizeof(uint32_t), err));
        table->slot_capacity = count;
    }
    uint32_t *slots = memset(table->slots, 0, count * sizeof(uint32_t));
    table->slot_count = count;
    for (uint32_t group = table->stride; group < table->end; group += table->stride) {
        uint32_t at = first_slot(hash_group(table->words + group, table->key_words));
        while (slots[at & (count - 1)]) at++;
        slots[at & (count - 1)] = group;
    }
    return true;
}

INLINE uint64_t keys_differ(const uint64_t *a, const uint64_t *b, uint32_t key_words) {
    uint64_t differ = 0;
    for (uint32_t i = 0; i < key_words; i++) differ |= a[i] ^ b[i];
    return differ;
}

/* Hashes a batch ahead of probing it, so that the two loops each run at their own best speed. */
INLINE void hash_rows(const uint64_t *rows, uint32_t count, uint32_t key_words, uint32_t step, uint32_t mask,
                      uint32_t *restrict firsts) {
    for (size_t i = 0; i < count; i++) firsts[i] = first_slot(hash_group(rows + i * step, key_words)) & mask;
}

INLINE void prefetch_ahead(const GroupTable *table, const uint32_t *firsts, uint32_t left) {
    if (table->slot_count <= CACHED_SLOTS || left <= 2 * PREFETCH_DISTANCE) return;
    __builtin_prefetch(&table->slots[firsts[2 * PREFETCH_DISTANCE]]);
    __builtin_prefetch(&table->words[table->slots[firsts[PREFETCH_DISTANCE]]]);
}

INLINE void find_rows(GroupTable *shared, const uint64_t *keys, uint32_t count, uint32_t key_words,
                      uint32_t *restrict groups) {
    GroupTable table = *shared;
    uint32_t firsts[VECTOR_ROWS], mask = table.slot_count - 1;
    hash_rows(keys, count, key_words, key_words, mask, firsts);
    for (uint32_t i = 0; i < count; i++, keys += key_words) {
        prefetch_ahead(&table, firsts + i, count - i);
        uint32_t at = firsts[i], group;
        while ((group = table.slots[at]) && UNLIKELY(keys_differ(table.words + group, keys, key_words)))
            at = (at + 1) & mask;
        if (UNLIKELY(!group)) {
            table.slots[at] = group = table.end;
            memset(table.words + group, 0, table.stride * sizeof *keys);
            memcpy(table.words + group, keys, key_words * sizeof *keys);
            table.end += table.stride;
        }
        groups[i] = group;
    }
    shared->end = table.end;
}

bool group_table_find(GroupTable *table, const uint64_t *keys, uint32_t count, uint32_t *groups, Error *err) {
    TRY(group_table_reserve(table, count, err));
    if (table->key_words == 1)
        find_rows(table, keys, count, 1, groups);
    else if (table->key_words == 2)
        find_rows(table, keys, count, 2, groups);
    else
        find_rows(table, keys, count, table->key_words, groups);
    return true;
}

/* Whether a row is new cannot be predicted here, so nothing branches on it: the row is always copied to the end, and
 * kept there if its slot was empty. */
INLINE uint32_t absorb_rows(GroupTable *shared, const uint64_t *rows, uint32_t count, const uint64_t *upcoming,
                            uint32_t *restrict groups, uint32_t *restrict others, uint32_t key_words, uint32_t stride) {
    GroupTable table = *shared;
    uint32_t firsts[VECTOR_ROWS], mask = table.slot_count - 1, repeated = 0;
    hash_rows(rows, count, key_words, stride, mask, firsts);
    for (uint32_t i = 0; i < count; i++, rows += stride) {
        prefetch_ahead(&table, firsts + i, count - i);
        __builtin_prefetch(upcoming + (size_t)i * stride);
        uint32_t at = firsts[i], group;
        for (;; at = (at + 1) & mask) {
            group = table.slots[at];
            uint64_t differ = keys_differ(table.words + group, rows, key_words) & -(uint64_t)(group != 0);
            __asm__("" : "+r"(differ)); /* Keeps the compiler from making two branches of it. */
            if (LIKELY(!differ)) break;
        }
        uint32_t if_new = -(uint32_t)!group;
        memcpy(table.words + table.end, rows, stride * sizeof *rows);
        table.slots[at] = group | (table.end & if_new);
        table.end += stride & if_new;
        groups[repeated] = group;
        others[repeated] = i * stride;
        repeated += 1 + if_new;
    }
    shared->end = table.end;
    return repeated;
}

bool group_table_absorb(GroupTable *table, const uint64_t *rows, uint32_t count, const uint64_t *upcoming,
                        uint32_t *groups, uint32_t *others, uint32_t *repeated, Error *err) {
    TRY(group_table_reserve(table, count, err));
    *repeated = WITH_ROW_SHAPE(table, absorb_rows, table, rows, count, upcoming, groups, others);
    return true;
}

uint64_t *group_table_append(GroupTable *table, uint32_t count, uint32_t *groups, Error *err) {
    TRY(group_table_reserve_rows(table, count, err));
    uint32_t first = table->end, stride = table->stride;
    for (uint32_t i = 0; i < count; i++) groups[i] = first + i * stride;
    table->end += count * stride;
    return memset(table->words + first, 0, (size_t)count * stride * sizeof(uint64_t));
}

void group_table_clear(GroupTable *table) { table->end = table->slot_count = 0; }

void group_table_release(GroupTable *table) {
    memory_free(table->budget, table->words, table->capacity * sizeof(uint64_t));
    memory_free(table->budget, table->slots, table->slot_capacity * sizeof(uint32_t));
    *table = (GroupTable){.budget = table->budget, .key_words = table->key_words, .stride = table->stride};
}
