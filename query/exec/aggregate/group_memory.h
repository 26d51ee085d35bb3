/* query/exec/aggregate/group_memory.h: all that one aggregate holds of its groups, and giving it back.
 *
 * Groups share their text and point into each other's arenas, so memory goes back all at once: when it is short, the
 * workers stop between two batches, hand over every group together, and start afresh. Once that has happened, a worker
 * also hands over by itself a table that folds few rows, rather than keep it for a merge that will not come.
 * Where the rows themselves take nearly all of the memory, they first go to shelves (shelf.h), and what they point to
 * stays. If memory runs short again, or the shelves grow too large to merge, everything is handed over after all. */
#pragma once
#include "query/exec/aggregate/grouping.h"

#include <pthread.h>

/* One worker's part. The lock is held while rows go in, so only a worker that hands them over ever waits for it. */
typedef struct {
    pthread_mutex_t lock;
    char own_cache_line[64];
} Lane;

typedef struct {
    Grouping *grouping;
    GroupReader *reader; /* Takes its groups when they are handed over. */
} HeldGrouping;

/* Set the first members, and call group_memory_start. */
typedef struct GroupMemory {
    Run *run;
    bool parallel;
    bool states_grow; /* See Accumulator. */
    /* Called once, on any worker, to give each grouping its reader. It allocates from `arena`. */
    bool (*start_spilling)(struct GroupMemory *memory, Error *err);

    GroupStore store;
    HeldGrouping *groupings;
    uint32_t grouping_count;
    Arena arena; /* For the whole run. Any worker may start spilling, so the run's own will not do. */

    Arena shelves; /* Holds them and their file. */
    Lane *lanes;
    Arena *spares; /* NULL until spilling starts. */
    _Atomic bool emptying;
    pthread_mutex_t lock; /* For the rest. */
    pthread_cond_t progress;
    uint32_t round, tasks_begun, tasks_done;
    bool to_shelves; /* Where this round takes the groups. */
    bool failed;
    Error failure;
} GroupMemory;

MUST_USE bool group_memory_start(GroupMemory *memory, bool has_text, Error *err);
/* Gives the grouping its store, and starts it. */
MUST_USE bool group_memory_add(GroupMemory *memory, Grouping *grouping, const Shape *input, Error *err);

/* Has `op` take the rows with `push`, and then makes room if it must. */
MUST_USE bool group_memory_push(GroupMemory *memory, bool (*push)(Operator *, const Rows *, Error *), Operator *op,
                                const Rows *rows, Error *err);
/* For while the other groupings are being merged into the first: hands over the worker's groups of that alone, if they
 * have used up most of what was left free. */
MUST_USE bool group_memory_relieve_first(GroupMemory *memory, Worker *worker, Error *err);
/* Once no more rows come: if groups have gone to disk, sends the rest after them. Unless the store has then `spilled`,
 * its groupings can be finished. */
MUST_USE bool group_memory_settle(GroupMemory *memory, Error *err);
/* Frees every group. More rows may follow. */
void group_memory_clear(GroupMemory *memory);
