/* query/exec/aggregate/group_table.h: groups as rows of 64-bit words, keys first and then states, found by hashing.
 * A group is named by the offset of its row, in words; row 0 is a dummy, so that 0 can mean none. For one thread. */
#pragma once
#include "base/hash.h"
#include "base/vector.h"

enum { MOST_PARTITION_BITS = 10 };

/* Start with the budget, `key_words` and `stride`. */
typedef struct {
    Budget *budget;
    uint32_t key_words, stride;
    uint64_t *words;
    uint32_t end, capacity; /* In words. */
    uint32_t *slots;
    uint32_t slot_count, slot_capacity; /* `slot_count` is 0 while rows are only appended. */
} GroupTable;

INLINE uint32_t group_count(const GroupTable *table) { return table->end ? table->end / table->stride - 1 : 0; }

/* Partitions take the top bits, and slots the ones below. */
INLINE uint64_t hash_group(const uint64_t *keys, uint32_t key_words) {
    uint64_t hash = hash_seed;
    for (uint32_t i = 0; i < key_words; i++) hash = hash_word(hash, keys[i]);
    return hash;
}

/* Calls an inline function with the table's key words and stride last, as constants for the common sizes of row. */
#define IF_ROW_SHAPE(table, keys, words, function, ...) \
    (table)->key_words == (keys) && (table)->stride == (words) ? function(__VA_ARGS__, keys, words):
#define WITH_ROW_SHAPE(table, ...)                                                         \
    (IF_ROW_SHAPE(table, 1, 1, __VA_ARGS__) IF_ROW_SHAPE(table, 1, 2, __VA_ARGS__)         \
         IF_ROW_SHAPE(table, 1, 3, __VA_ARGS__) IF_ROW_SHAPE(table, 1, 4, __VA_ARGS__)     \
             IF_ROW_SHAPE(table, 2, 2, __VA_ARGS__) IF_ROW_SHAPE(table, 2, 3, __VA_ARGS__) \
                 IF_ROW_SHAPE(table, 2, 4, __VA_ARGS__) WITH_ANY_SHAPE(table, __VA_ARGS__))
#define WITH_ANY_SHAPE(table, function, ...) function(__VA_ARGS__, (table)->key_words, (table)->stride)

/* Makes room to find or add that many more groups, if that saves growing later. */
MUST_USE bool group_table_reserve(GroupTable *table, uint32_t more, Error *err);
/* The bytes that this takes in an empty table. */
size_t group_table_size_for(uint32_t stride, uint64_t groups);
/* Makes room only to append them. */
MUST_USE bool group_table_reserve_rows(GroupTable *table, uint32_t more, Error *err);
/* Finds the group of each row of `key_words` keys, adding it with zeroed states if it is new. */
MUST_USE bool group_table_find(GroupTable *table, const uint64_t *keys, uint32_t count, uint32_t *groups, Error *err);
/* Adds `count` zeroed rows without looking for their keys, which the caller writes. Returns the first. */
MUST_USE uint64_t *group_table_append(GroupTable *table, uint32_t count, uint32_t *groups, Error *err);
/* Takes in whole rows. New ones are copied; for each of the others, `groups` gets the group that it must be merged
 * into and `others` its own offset in `rows`. Sets `*repeated` to how many of those there are.
 * Meanwhile loads as many `upcoming` rows into the cache. */
MUST_USE bool group_table_absorb(GroupTable *table, const uint64_t *rows, uint32_t count, const uint64_t *upcoming,
                                 uint32_t *groups, uint32_t *others, uint32_t *repeated, Error *err);
/* Forgets the groups and keeps the memory. */
void group_table_clear(GroupTable *table);
void group_table_release(GroupTable *table);
