/* query/exec/aggregate/worker_groups.h: where a Grouping keeps its groups. For grouping.c, hand_over.c and shelf.c. */
#pragma once
#include "query/exec/aggregate/grouping.h"

#include <pthread.h>

enum { ROWS_PER_GROUP_WORTH_A_TABLE = 8, CHUNK_WORDS = 1024 };

typedef struct Chunk {
    struct Chunk *older; /* Full. */
    uint64_t words[];
} Chunk;

/* The rows that one worker has scattered to one partition. */
typedef struct {
    uint64_t *next, *end;
    Chunk *newest;
} Bin;

/* The groups that workers have merged into one partition so far. Only used when the bins grow too large. */
struct Partition {
    pthread_mutex_t lock;
    GroupTable table;
};

struct WorkerGroups {
    GroupTable table;
    uint64_t rows_seen;
    bool appending;
    /* The array from combinations of keys to groups, and the dictionary of each axis that it is for. */
    Buffer by_place;
    uint64_t *identities;
    KnownEntries *known;

    Bin *bins;
    Arena chunks;
    Arena *arena; /* For what merged states point to. */
    size_t scattered_limit;
    uint32_t last_partition_groups;
};

INLINE GroupTable empty_table(const Grouping *grouping) {
    return (GroupTable){
        .budget = &grouping->store->budget, .key_words = grouping->keys.word_count, .stride = grouping->stride};
}

/* Merges whole rows into the table, loading as many `upcoming` ones into the cache. `arena` is for the states. */
MUST_USE bool grouping_merge_rows(const Grouping *grouping, GroupTable *table, const uint64_t *rows, uint32_t count,
                                  const uint64_t *upcoming, Arena *arena, Error *err);

INLINE uint32_t partition_count(const Grouping *grouping) { return 1U << grouping->partition_bits; }
INLINE uint32_t rows_per_chunk(const Grouping *grouping) { return MAX(CHUNK_WORDS / grouping->stride, 1); }

INLINE uint32_t rows_in_chunk(const Grouping *grouping, const Bin *bin, const Chunk *chunk) {
    return chunk == bin->newest ? (uint32_t)(bin->next - chunk->words) / grouping->stride : rows_per_chunk(grouping);
}

INLINE bool is_large(const Grouping *grouping, const WorkerGroups *own) {
    return own->table.end * sizeof(uint64_t) > grouping->largest_table;
}
INLINE bool is_worth_a_table(const Grouping *grouping, const WorkerGroups *own) {
    return !is_large(grouping, own) || own->rows_seen / group_count(&own->table) >= ROWS_PER_GROUP_WORTH_A_TABLE;
}
