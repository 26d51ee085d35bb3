/* query/exec/aggregate/grouping.h: assigns rows to groups on many threads, and merges the threads' groups.
 *
 * Each worker has its own table, and takes whichever of these is cheapest:
 * - While the keys' codes and ranks span a small space, an array maps each combination to its group. Text is then
 *   translated from a segment's codes, and hashed, once per group rather than once per row.
 * - Otherwise rows are looked up in the table by their packed keys.
 * - Once the table outgrows the cache without folding many rows together, it stops looking: groups are appended,
 *   scattered into partitions by hash, and merged at the end one partition at a time, in cache. */
#pragma once
#include "query/exec/aggregate/accumulator.h"
#include "query/exec/aggregate/group_keys.h"
#include "query/exec/aggregate/group_table.h"
#include "query/exec/aggregate/key_space.h"

/* An accumulator's place in a group's row. */
typedef struct {
    const Accumulator *accumulator;
    uint32_t word;
    Type type; /* Of its input. */
} StateField;

typedef struct WorkerGroups WorkerGroups;
typedef struct Partition Partition;
typedef struct Shelf Shelf;

/* Fill in the first members, then call group_memory_add. Without keys there is one group. */
typedef struct {
    Run *run;
    Program *program;
    const Step **key_steps;
    KeyLayout keys;

    const StateField *states;
    uint32_t state_count, stride;

    GroupStore *store; /* From group_memory_add. */
    KeySpace space;
    WorkerGroups **workers;
    unsigned partition_bits;
    size_t largest_table; /* In bytes, unless it folds many rows together. */
    /* While above 0, workers append from the start: rows are known not to fold, and about this many more will be. */
    _Atomic int64_t rows_to_append;
    Partition *_Atomic partitions;
    uint64_t most_rows;
    Shelf *shelf; /* While the store is shelving, if there are keys. */
} Grouping;

MUST_USE bool grouping_start(Grouping *grouping, const Shape *input, Error *err);
/* Finds each row's group. `states` is good until the worker's next call. */
MUST_USE bool grouping_assign(Grouping *grouping, const Rows *rows, States *states, Error *err);
/* The same for rows, `stride` words apart, that start with this grouping's packed keys and go on with others. */
MUST_USE bool grouping_assign_packed(Grouping *grouping, Worker *worker, const uint64_t *rows, uint32_t stride,
                                     uint32_t count, States *states, Error *err);

/* Takes merged groups, which last for the call. */
typedef struct GroupReader {
    bool (*read)(struct GroupReader *reader, Worker *worker, const GroupTable *groups, Error *err);
    bool parallel;         /* It may be called on all workers at once. */
    const bool *satisfied; /* If not NULL, ends the reading early. */
} GroupReader;

/* Merges, once all rows are in, and hands over each group once. Frees the groups. */
MUST_USE bool grouping_finish(Grouping *grouping, GroupReader *reader, Error *err);
/* Frees the groups. More rows may follow. */
void grouping_release(Grouping *grouping);

/* ---- For spilling: groups are handed over as they are, so a key may come many times. ---- */

/* Gives and forgets the groups of the worker with that index, which must not be at work on them. */
MUST_USE bool grouping_hand_over(Grouping *grouping, uint32_t owner, GroupReader *reader, Worker *worker, Error *err);
/* The same for one share of those that workers have merged. There is a share for each worker. */
MUST_USE bool grouping_hand_over_merged(Grouping *grouping, uint32_t share, GroupReader *reader, Worker *worker,
                                        Error *err);
/* Whether the worker has groups that it will not look up again. */
bool grouping_folds_little(const Grouping *grouping, const Worker *worker);
/* While shelving: hands the worker's groups to the shelf, if they have filled their share of memory. */
MUST_USE bool grouping_shelve_if_full(Grouping *grouping, Worker *worker, Error *err);
/* The groups in the worker's table, and its bytes. */
uint32_t grouping_group_count(const Grouping *grouping, const Worker *worker);
size_t grouping_table_size(const Grouping *grouping, const Worker *worker);
