/* query/exec/aggregate/shelf.h: a grouping's packed rows on disk as they are, divided by hash.
 *
 * Nothing is decoded, hashed by value or interned again, so this is the cheap way to spill. But the rows still point to
 * their text and states, which must stay in memory, and they are divided only once. Where either will not do, they go
 * on to spilled_groups.h. A block holds the ShelvedRows of the one before it, so that no list of them grows in memory,
 * and then each word of its rows in turn, as packed numbers. */
#pragma once
#include "query/exec/aggregate/grouping.h"
#include "query/exec/spill/spill_file.h"

typedef struct {
    SpillBlock block;
    uint64_t count; /* 0 when there is no block. */
} ShelvedRows;

struct Shelf {
    GroupReader reader; /* Takes rows from any worker. */
    const Grouping *grouping;
    SpillFile *file;
    uint32_t rows_at_once; /* How many a worker should gather before it hands them over. */
    unsigned partition_bits;
    _Atomic uint64_t row_count;
    ShelvedRows newest[]; /* For each worker, one for each partition. */
};

/* How many rows a worker can gather in that much memory; 0 when they would be too few to divide. */
uint32_t shelf_rows_at_once(const Grouping *grouping, size_t worker_bytes);
MUST_USE Shelf *shelf_make(const Grouping *grouping, SpillFile *file, uint32_t rows_at_once, Arena *arena, Error *err);
/* What the workers need to merge a partition each. */
size_t shelf_merging_size(const Shelf *shelf);
/* Once no more rows come: gives each group once. */
MUST_USE bool shelf_merge(Shelf *shelf, GroupReader *reader, Error *err);
/* Or gives one worker's share of the rows as they are. */
MUST_USE bool shelf_hand_over(Shelf *shelf, uint32_t share, GroupReader *reader, Worker *worker, Error *err);
