#include "query/exec/aggregate/group_memory.h"

#include "query/exec/aggregate/shelf.h"
#include "query/exec/spill/spill.h"

static void free_groups(GroupMemory *memory) {
    for (uint32_t i = 0; i < memory->grouping_count; i++) {
        grouping_release(memory->groupings[i].grouping);
        memory->groupings[i].grouping->shelf = NULL;
    }
    arena_release(&memory->shelves);
    memory->store.shelving = false;
    if (memory->store.interner) interner_clear(memory->store.interner);
    for (uint32_t i = 0; i < memory->run->worker_count; i++) {
        arena_release(&memory->store.arenas[i].arena);
        if (memory->spares) arena_release(&memory->spares[i]);
    }
}

void group_memory_clear(GroupMemory *memory) {
    free_groups(memory);
    memory->store.spilled = false;
}

static void release_memory(void *object) {
    GroupMemory *memory = object;
    free_groups(memory);
    arena_release(&memory->arena);
}

bool group_memory_start(GroupMemory *memory, bool has_text, Error *err) {
    Run *run = memory->run;
    GroupStore *store = &memory->store;
    store->budget.parent = run->execution->budget;
    store->budget.limit = SIZE_MAX;
    store->pointed_to.parent = &store->budget;
    store->pointed_to.limit = SIZE_MAX;
    memory->arena = memory->shelves = arena_make(run->execution->budget);
    memory->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    memory->progress = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    TRY((memory->lanes = ARENA_ARRAY(run->arena, Lane, run->worker_count, err)) &&
        (store->arenas = ARENA_ARRAY(run->arena, WorkerArena, run->worker_count, err)));
    for (uint32_t i = 0; i < run->worker_count; i++) {
        memory->lanes[i].lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
        store->arenas[i].arena = arena_make(&store->pointed_to);
    }
    if (has_text)
        TRY(store->interner =
                interner_create(memory->parallel ? run->worker_count : 1, &store->pointed_to, run->arena, err));
    return arena_defer(run->arena, release_memory, memory, err);
}

bool group_memory_add(GroupMemory *memory, Grouping *grouping, const Shape *input, Error *err) {
    HeldGrouping *grown = arena_grow(memory->run->arena, memory->groupings, memory->grouping_count, sizeof *grown, err);
    grouping->store = &memory->store;
    TRY(grown && grouping_start(grouping, input, err));
    (memory->groupings = grown)[memory->grouping_count++] = (HeldGrouping){grouping};
    return true;
}

/* ---- Shelves. ---- */

/* The workers gather rows in half of the allowance. */
static uint32_t rows_at_once(const GroupMemory *memory, const Grouping *grouping, size_t allowance) {
    uint32_t keyed = memory->grouping_count - !memory->groupings->grouping->keys.count;
    return shelf_rows_at_once(grouping, allowance / 2 / keyed / memory->run->worker_count);
}

/* Sets `to_shelves`, if they will do. */
static bool try_shelves(GroupMemory *memory, Error *err) {
    enum { HELD_PER_BYTE_POINTED_TO = 8 };
    const GroupStore *store = &memory->store;
    size_t held = store->budget.used, allowance = spill_allowance(memory->run->execution, held);
    bool will_do = !store->shelving && !store->spilled && !memory->states_grow &&
                   store->pointed_to.used < held / HELD_PER_BYTE_POINTED_TO;
    for (uint32_t i = 0; i < memory->grouping_count; i++)
        will_do &= rows_at_once(memory, memory->groupings[i].grouping, allowance) > 0;
    if (!(memory->to_shelves = will_do)) return true;
    SpillFile *file = spill_file_make(memory->run->execution, &memory->shelves, err);
    TRY(file);
    for (uint32_t i = 0; i < memory->grouping_count; i++) {
        Grouping *grouping = memory->groupings[i].grouping;
        if (grouping->keys.count)
            TRY(grouping->shelf =
                    shelf_make(grouping, file, rows_at_once(memory, grouping, allowance), &memory->shelves, err));
    }
    return true;
}

static bool shelves_are_too_large(const GroupMemory *memory) {
    size_t largest = 0;
    for (uint32_t i = 0; i < memory->grouping_count; i++) {
        const Shelf *shelf = memory->groupings[i].grouping->shelf;
        if (shelf) largest = MAX(largest, shelf_merging_size(shelf));
    }
    /* DISTINCT values are merged while their groups gather. */
    if (memory->grouping_count > 1 && memory->groupings->grouping->keys.count) largest *= 2;
    return largest > spill_allowance(memory->run->execution, memory->store.budget.used - memory->store.pointed_to.used);
}

/* ---- Handing every group over. The first tasks each take one worker's own groups. Only when those are done does no
 * worker add to the merged partitions, of which the other tasks each take a share. ---- */

static bool hand_over_grouping(const GroupMemory *memory, const HeldGrouping *held, size_t task, Worker *worker,
                               Error *err) {
    Grouping *grouping = held->grouping;
    uint32_t count = memory->run->worker_count, part = (uint32_t)task % count;
    if (memory->to_shelves && !grouping->shelf) return true;
    GroupReader *reader = memory->to_shelves ? &grouping->shelf->reader : held->reader;
    if (task < count) return grouping_hand_over(grouping, part, reader, worker, err);
    return grouping_hand_over_merged(grouping, part, reader, worker, err) &&
           (memory->to_shelves || !grouping->shelf || shelf_hand_over(grouping->shelf, part, reader, worker, err));
}

static bool hand_over(void *context, uint32_t worker_index, size_t task, Error *err) {
    GroupMemory *memory = context;
    Worker *worker = &memory->run->workers[worker_index];
    pthread_mutex_t *lane = &memory->lanes[task % memory->run->worker_count].lock;
    AUTO(worker_resume_batch) HeldBatch batch = worker_hold_batch(worker, memory->spares);
    bool handed = true;
    pthread_mutex_lock(lane);
    for (uint32_t i = 0; handed && i < memory->grouping_count; i++)
        handed = hand_over_grouping(memory, &memory->groupings[i], task, worker, err);
    pthread_mutex_unlock(lane);
    return handed;
}

static void end_round(GroupMemory *memory) {
    if (memory->to_shelves) {
        for (uint32_t i = 0; i < memory->grouping_count; i++)
            if (memory->groupings[i].grouping->shelf) grouping_release(memory->groupings[i].grouping);
        memory->store.shelving = true;
    } else {
        free_groups(memory);
        memory->store.spilled = true;
    }
}

static bool run_round(GroupMemory *memory, bool to_shelves, Error *err) {
    memory->to_shelves = to_shelves;
    TRY(pool_run(memory->run->execution->pool, 2 * (size_t)memory->run->worker_count, hand_over, memory, err));
    end_round(memory);
    return true;
}

bool group_memory_settle(GroupMemory *memory, Error *err) {
    const GroupStore *store = &memory->store;
    if (store->shelving) TRY(run_round(memory, true, err));
    return !(store->spilled || (store->shelving && shelves_are_too_large(memory))) || run_round(memory, false, err);
}

/* With the lock held, as are the next two. */
static bool start_spilling(GroupMemory *memory, Error *err) {
    Run run = *memory->run;
    run.arena = &memory->arena;
    return memory->spares || (memory->start_spilling(memory, err) && (memory->spares = run_spare_arenas(&run, err)));
}

static void fail(GroupMemory *memory, const Error *err) {
    if (!memory->failed) memory->failure = *err;
    memory->failed = true;
}

static void work_until_empty(GroupMemory *memory, const Worker *worker, Error *err) {
    uint32_t count = memory->run->worker_count;
    while (memory->emptying && !memory->failed) {
        if (memory->tasks_begun == (memory->tasks_done < count ? count : 2 * count)) {
            pthread_cond_wait(&memory->progress, &memory->lock);
            continue;
        }
        uint32_t task = memory->tasks_begun++;
        pthread_mutex_unlock(&memory->lock);
        bool handed = hand_over(memory, worker->index, task, err);
        pthread_mutex_lock(&memory->lock);
        if (!handed) fail(memory, err);
        if (++memory->tasks_done == 2 * count && !memory->failed) {
            end_round(memory);
            memory->tasks_begun = memory->tasks_done = 0;
            memory->round++;
            memory->emptying = false;
        }
        pthread_cond_broadcast(&memory->progress);
    }
}

/* Joins in, if it is under way. Begins it if memory was short in `short_round`, and that is still the round. */
static bool empty_together(GroupMemory *memory, const Worker *worker, const uint32_t *short_round, Error *err) {
    pthread_mutex_lock(&memory->lock);
    if (short_round && *short_round == memory->round && !memory->emptying) {
        if (!start_spilling(memory, err) || !try_shelves(memory, err)) fail(memory, err);
        memory->emptying = true;
    }
    work_until_empty(memory, worker, err);
    bool failed = memory->failed;
    if (failed) *err = memory->failure;
    pthread_mutex_unlock(&memory->lock);
    return !failed;
}

/* ---- Taking rows. ---- */

static bool pass_on_unfolded(GroupMemory *memory, Worker *worker, Error *err) {
    for (HeldGrouping *held = memory->groupings; held < memory->groupings + memory->grouping_count; held++) {
        if (!grouping_folds_little(held->grouping, worker)) continue;
        AUTO(worker_resume_batch) HeldBatch batch = worker_hold_batch(worker, memory->spares);
        TRY(grouping_hand_over(held->grouping, worker->index, held->reader, worker, err));
    }
    return true;
}

static bool shelve_full_tables(GroupMemory *memory, Worker *worker, Error *err) {
    for (uint32_t i = 0; i < memory->grouping_count; i++)
        TRY(grouping_shelve_if_full(memory->groupings[i].grouping, worker, err));
    return true;
}

/* A guess at what all workers hold of something, from what one does. */
static size_t for_all_workers(const GroupMemory *memory, size_t own, size_t held) {
    return MIN(own * (memory->parallel ? memory->run->worker_count : 1), held);
}

/* A table that doubles needs twice its size meanwhile, which is more than the rule leaves free. */
static size_t room_for_tables(const GroupMemory *memory, const Worker *worker, size_t held) {
    size_t tables = 0;
    for (uint32_t i = 0; i < memory->grouping_count; i++)
        tables += grouping_table_size(memory->groupings[i].grouping, worker);
    return for_all_workers(memory, tables, held) / 2;
}

/* An arena's next block is as large as all before it, and may be due in the batch in which the texts' table doubles. */
static size_t room_for_text(const GroupMemory *memory, const Worker *worker, size_t held) {
    enum { LARGEST_BLOCK = 4 << 20 };
    if (!memory->store.interner) return 0;
    return for_all_workers(memory, MIN(group_arena(&memory->store, worker)->size, LARGEST_BLOCK), held) / 4;
}

/* At the end, values are copied as states merge, and DISTINCT values into their states. A state is also copied twice on
 * its way to disk, which matters when the groups are few. */
static size_t room_for_copies(const GroupMemory *memory, const Worker *worker, size_t held) {
    if (!memory->states_grow) return 0;
    if (memory->grouping_count > 1) return held;
    bool few = grouping_group_count(memory->groupings->grouping, worker) < VECTOR_ROWS;
    return for_all_workers(memory, group_arena(&memory->store, worker)->size, held) * (few ? 2 : 1);
}

bool group_memory_push(GroupMemory *memory, bool (*push)(Operator *, const Rows *, Error *), Operator *op,
                       const Rows *rows, Error *err) {
    Worker *worker = rows->worker;
    TRY(execution_check(memory->run->execution, err));
    pthread_mutex_t *lane = &memory->lanes[worker->index].lock;
    for (pthread_mutex_lock(lane); UNLIKELY(memory->emptying); pthread_mutex_lock(lane)) {
        pthread_mutex_unlock(lane);
        TRY(empty_together(memory, worker, NULL, err));
    }
    bool pushed = push(op, rows, err) && (!memory->store.spilled || pass_on_unfolded(memory, worker, err)) &&
                  (!memory->store.shelving || shelve_full_tables(memory, worker, err));
    size_t held = memory->store.budget.used;
    bool must_empty = pushed && (spill_due(memory->run->execution, held,
                                           room_for_tables(memory, worker, held) + room_for_text(memory, worker, held) +
                                               room_for_copies(memory, worker, held)) ||
                                 (memory->store.shelving && shelves_are_too_large(memory)));
    uint32_t round = memory->round;
    pthread_mutex_unlock(lane);
    return pushed && (!must_empty || empty_together(memory, worker, &round, err));
}

bool group_memory_relieve_first(GroupMemory *memory, Worker *worker, Error *err) {
    if (memory->store.shelving) return grouping_shelve_if_full(memory->groupings->grouping, worker, err);
    size_t held = memory->store.budget.used;
    if (!spill_due(memory->run->execution, held / 4 * 3, room_for_tables(memory, worker, held))) return true;
    pthread_mutex_lock(&memory->lock);
    bool started = start_spilling(memory, err);
    pthread_mutex_unlock(&memory->lock);
    memory->store.spilled = true;
    return started &&
           grouping_hand_over(memory->groupings->grouping, worker->index, memory->groupings->reader, worker, err);
}
