#include "query/exec/aggregate/shelf.h"
#include "query/exec/aggregate/worker_groups.h"
#include "query/exec/spill/spill.h"

enum {
    CACHED_TABLE_BYTES = 2 << 20,
    GROUPS_WORTH_THREADS = 1 << 15,
    ROWS_PER_PARTITION = 1 << 14,
    FEWEST_PARTITION_BITS = 3
};
#define MOST_SCATTERED_BYTES ((size_t)1 << 30)

static WorkerGroups *groups_of(Grouping *grouping, Worker *worker, Error *err) {
    WorkerGroups *own = grouping->workers[worker->index];
    if (LIKELY(own)) return own;
    Budget *budget = &grouping->store->budget;
    Arena *arena = group_arena(grouping->store, worker);
    uint32_t key_count = grouping->keys.count, group;
    TRY(own = ARENA_ARRAY(arena, WorkerGroups, 1, err));
    *own = (WorkerGroups){.table = empty_table(grouping),
                          .appending = key_count && grouping->rows_to_append > 0,
                          .by_place = {.budget = budget},
                          .chunks = arena_make(budget),
                          .arena = arena,
                          .identities = ARENA_ZEROS(arena, uint64_t, grouping->space.count, err),
                          .known = ARENA_ZEROS(arena, KnownEntries, key_count, err)};
    TRY(own->identities && own->known);
    for (uint32_t i = 0; i < key_count; i++) own->known[i].slots.budget = budget;
    if (!key_count) TRY(group_table_append(&own->table, 1, &group, err));
    return grouping->workers[worker->index] = own;
}

void grouping_release(Grouping *grouping) {
    for (uint32_t i = 0; i < grouping->run->worker_count; i++) {
        WorkerGroups *own = grouping->workers[i];
        if (!own) continue;
        group_table_release(&own->table);
        buffer_release(&own->by_place);
        arena_release(&own->chunks);
        for (uint32_t key = 0; key < grouping->keys.count; key++) buffer_release(&own->known[key].slots);
        grouping->workers[i] = NULL;
    }
    Partition *partitions = atomic_exchange(&grouping->partitions, NULL);
    for (uint32_t i = 0; partitions && i < partition_count(grouping); i++) group_table_release(&partitions[i].table);
    memory_free(&grouping->store->budget, partitions, partition_count(grouping) * sizeof *partitions);
}

bool grouping_start(Grouping *grouping, const Shape *input, Error *err) {
    size_t share = budget_room(&grouping->store->budget) / 16 / grouping->run->worker_count;
    size_t chunks = share / (CHUNK_WORDS * sizeof(uint64_t)); /* Every worker starts one in every partition. */
    grouping->largest_table = MAX(MIN(share, CACHED_TABLE_BYTES), FEW_GROUPS * sizeof(uint64_t) * grouping->stride);
    unsigned wanted = MIN(MAX(bit_width(input->most_rows / ROWS_PER_PARTITION), 5) - 1, MOST_PARTITION_BITS);
    grouping->partition_bits = MAX(MIN(wanted, bit_width(chunks / 2)), FEWEST_PARTITION_BITS);
    grouping->most_rows = input->most_rows;
    TRY(key_space_plan(&grouping->space, grouping->key_steps, grouping->keys.count, grouping->run->arena, err));
    return (grouping->workers = ARENA_ZEROS(grouping->run->arena, WorkerGroups *, grouping->run->worker_count, err));
}

/* ---- Partitions. ---- */

bool grouping_merge_rows(const Grouping *grouping, GroupTable *table, const uint64_t *rows, uint32_t count,
                         const uint64_t *upcoming, Arena *arena, Error *err) {
    for (uint32_t done = 0, taken; done < count; done += taken, rows += (size_t)taken * grouping->stride) {
        uint32_t groups[VECTOR_ROWS], others[VECTOR_ROWS], repeated;
        taken = MIN(count - done, VECTOR_ROWS);
        TRY(group_table_absorb(table, rows, taken, upcoming, groups, others, &repeated, err));
        for (const StateField *field = grouping->states; repeated && field < grouping->states + grouping->state_count;
             field++)
            TRY(field->accumulator->merge((States){table->words + field->word, groups, repeated},
                                          (States){(uint64_t *)rows + field->word, others, repeated}, field->type,
                                          arena, err));
    }
    return true;
}

static bool merge_bin(const Grouping *grouping, GroupTable *table, const Bin *bin, Arena *arena, Error *err) {
    for (const Chunk *chunk = bin->newest; chunk; chunk = chunk->older) {
        uint32_t count = rows_in_chunk(grouping, bin, chunk);
        TRY(grouping_merge_rows(grouping, table, chunk->words, count, (chunk->older ? chunk->older : chunk)->words,
                                arena, err));
    }
    return true;
}

static Partition *shared_partitions(Grouping *grouping, Error *err) {
    Partition *made = grouping->partitions, *first = NULL;
    if (made) return made;
    size_t size = partition_count(grouping) * sizeof *made;
    TRY(made = memory_alloc(&grouping->store->budget, size, err));
    for (uint32_t i = 0; i < partition_count(grouping); i++)
        made[i] = (Partition){PTHREAD_MUTEX_INITIALIZER, empty_table(grouping)};
    if (!atomic_compare_exchange_strong(&grouping->partitions, &first, made))
        memory_free(&grouping->store->budget, made, size);
    return grouping->partitions;
}

/* Merges a worker's bins now, so that memory follows the number of groups and not the number of rows.
 * It stops if memory runs short, since the groups are then about to spill. */
static bool empty_bins(Grouping *grouping, WorkerGroups *own, Error *err) {
    Partition *partitions = shared_partitions(grouping, err);
    TRY(partitions);
    for (uint32_t i = 0; i < partition_count(grouping); i++) {
        if (grouping->store->may_spill && spill_due(grouping->run->execution, grouping->store->budget.used, 0))
            return true;
        pthread_mutex_lock(&partitions[i].lock);
        bool merged = merge_bin(grouping, &partitions[i].table, &own->bins[i], own->arena, err);
        pthread_mutex_unlock(&partitions[i].lock);
        TRY(merged && execution_check(grouping->run->execution, err));
        own->bins[i] = (Bin){0};
    }
    arena_release(&own->chunks);
    own->bins = NULL;
    return true;
}

static bool add_chunk(const Grouping *grouping, WorkerGroups *own, Bin *bin, Error *err) {
    size_t word_count = (size_t)rows_per_chunk(grouping) * grouping->stride;
    Chunk *chunk = arena_alloc(&own->chunks, sizeof *chunk + word_count * sizeof(uint64_t), err);
    TRY(chunk);
    chunk->older = bin->newest;
    *bin = (Bin){chunk->words, chunk->words + word_count, chunk};
    return true;
}

INLINE bool scatter_rows(const Grouping *grouping, WorkerGroups *own, Error *err, uint32_t key_words, uint32_t stride) {
    const unsigned shift = 64 - grouping->partition_bits;
    Bin *bins = own->bins;
    for (const uint64_t *row = own->table.words + stride, *end = own->table.words + own->table.end; row < end;
         row += stride) {
        Bin *bin = &bins[hash_group(row, key_words) >> shift];
        if (UNLIKELY(bin->next == bin->end)) TRY(add_chunk(grouping, own, bin, err));
        uint64_t *to = bin->next;
        __builtin_prefetch(to + 16, 1);
        memcpy(to, row, stride * sizeof *row);
        bin->next = to + stride;
    }
    return true;
}

/* Moves the worker's groups to its bins.  */
static bool scatter(Grouping *grouping, WorkerGroups *own, Error *err) {
    if (!group_count(&own->table)) return true;
    if (!own->bins) {
        TRY(own->bins = ARENA_ZEROS(&own->chunks, Bin, partition_count(grouping), err));
        own->scattered_limit =
            MIN(budget_room(own->chunks.budget) / 4, MOST_SCATTERED_BYTES) / grouping->run->worker_count;
    }
    TRY(WITH_ROW_SHAPE(&own->table, scatter_rows, grouping, own, err));
    group_table_clear(&own->table);
    own->by_place.size = 0;
    return true;
}

/* For when no group of the worker's is remembered by its place. */
static bool relieve(Grouping *grouping, WorkerGroups *own, Error *err) {
    if (grouping->store->shelving || (grouping->store->spilled && !is_large(grouping, own))) return true;
    own->appending |= !is_worth_a_table(grouping, own);
    if (own->appending) TRY(scatter(grouping, own, err));
    return !own->bins || own->chunks.size <= own->scattered_limit || empty_bins(grouping, own, err);
}

/* ---- Assigning rows. ---- */

/* Zeroed rows to pack keys into: scratch rows to look up, or when appending the new groups themselves. */
static uint64_t *start_keys(const Grouping *grouping, WorkerGroups *own, Worker *worker, uint32_t count,
                            uint32_t *groups, uint32_t *stride, Error *err) {
    *stride = own->appending ? grouping->stride : grouping->keys.word_count;
    return own->appending ? group_table_append(&own->table, count, groups, err)
                          : ARENA_ZEROS(&worker->scratch, uint64_t, count * *stride, err);
}

static bool find_groups(Grouping *grouping, WorkerGroups *own, const Rows *rows, const Vector *keys, uint32_t count,
                        bool all_new, uint32_t *groups, Error *err) {
    uint32_t stride;
    uint64_t *packed = start_keys(grouping, own, rows->worker, count, groups, &stride, err);
    TRY(packed);
    for (uint32_t i = 0; i < grouping->keys.count; i++) {
        TRY(key_encode(&grouping->keys.fields[i], &keys[i], count, grouping->store, all_new ? NULL : &own->known[i],
                       rows, packed, stride, err));
    }
    return own->appending || group_table_find(&own->table, packed, count, groups, err);
}

static Vector *evaluate_keys(const Grouping *grouping, const Rows *rows, Error *err) {
    Vector *keys = ARENA_ARRAY(&rows->worker->scratch, Vector, grouping->keys.count, err);
    for (uint32_t i = 0; keys && i < grouping->keys.count; i++)
        TRY(program_evaluate(grouping->program, grouping->key_steps[i], rows, &keys[i], err));
    return keys;
}

/* Sets up the array for these axes' dictionaries, or leaves it empty when it would not repay clearing it. */
static bool prepare_places(Grouping *grouping, WorkerGroups *own, const Rows *rows, Vector *axes, Error *err) {
    bool same = own->by_place.size;
    for (uint32_t i = 0; i < grouping->space.count; i++) {
        TRY(program_evaluate(grouping->program, grouping->space.axes[i].step, rows, &axes[i], err));
        uint64_t identity = axes[i].dictionary ? axes[i].dictionary->identity : 0;
        same &= own->identities[i] == identity;
        own->identities[i] = identity;
    }
    if (same) return true;
    own->by_place.size = 0;
    TRY(relieve(grouping, own, err));
    size_t size = key_space_size(&grouping->space, axes);
    size_t affordable = budget_room(own->by_place.budget) / 16 / grouping->run->worker_count / sizeof(uint32_t);
    return !size || size > MIN(affordable, 64 + 16 * rows->source->expected_rows) ||
           buffer_fill_zeros(&own->by_place, size * sizeof(uint32_t), err);
}

static Vector *keys_at(const Grouping *grouping, const Rows *rows, const Vector *axes, const uint32_t *places,
                       uint32_t count, Error *err) {
    Rows subset;
    if (!grouping->space.are_keys)
        return rows_subset(rows, places, count, &subset, err) ? evaluate_keys(grouping, &subset, err) : NULL;
    Vector *keys = ARENA_ARRAY(&rows->worker->scratch, Vector, grouping->keys.count, err);
    for (uint32_t i = 0; keys && i < grouping->keys.count; i++)
        TRY(vector_gather(&axes[i], places, count, &rows->worker->scratch, &keys[i], err));
    return keys;
}

/* Finds the groups of the combinations that this batch is the first to have, which the `missed` rows hold. */
static bool learn_places(Grouping *grouping, WorkerGroups *own, const Rows *rows, const Vector *axes,
                         const uint32_t *places, const uint32_t *missed, uint32_t missed_count, uint32_t *groups,
                         Error *err) {
    uint32_t *by_place = (uint32_t *)own->by_place.data, firsts[VECTOR_ROWS], found[VECTOR_ROWS], count = 0;
    for (uint32_t i = 0; i < missed_count; i++) {
        uint32_t *group = &by_place[places[missed[i]]];
        firsts[count] = missed[i];
        count += !*group;
        *group = UINT32_MAX;
    }
    Vector *new_keys = keys_at(grouping, rows, axes, firsts, count, err);
    TRY(new_keys);
    /* The array already folds the rows, so a large table would only be a slower way to meet other segments' groups. */
    own->appending |= is_large(grouping, own);
    TRY(find_groups(grouping, own, rows, new_keys, count, grouping->space.count == 1, found, err));
    for (uint32_t i = 0; i < count; i++) by_place[places[firsts[i]]] = found[i];
    for (uint32_t i = 0; i < missed_count; i++) groups[missed[i]] = by_place[places[missed[i]]];
    return true;
}

/* Sets only the first of `groups` when all the rows have the same one, as sorted keys often do. */
static bool assign_by_place(Grouping *grouping, WorkerGroups *own, const Rows *rows, const Vector *axes,
                            uint32_t *restrict groups, bool *one_group, Error *err) {
    const EngineKernels *kernels = engine_kernels();
    uint32_t count = rows->set.count, places[VECTOR_ROWS];
    key_space_place(&grouping->space, axes, count, places);
    *one_group = kernels->all_equal(places, count);
    uint32_t missed[VECTOR_ROWS];
    uint32_t missed_count =
        kernels->look_up((const uint32_t *)own->by_place.data, places, *one_group ? 1 : count, groups, missed);
    return !missed_count || learn_places(grouping, own, rows, axes, places, missed, missed_count, groups, err);
}

bool grouping_assign(Grouping *grouping, const Rows *rows, States *states, Error *err) {
    WorkerGroups *own = groups_of(grouping, rows->worker, err);
    uint32_t count = rows->set.count, *groups = NULL;
    bool one_group = false;
    TRY(own);
    if (grouping->keys.count) {
        Vector *axes = ARENA_ARRAY(&rows->worker->scratch, Vector, grouping->space.count, err), *keys;
        TRY(axes && (groups = ARENA_ARRAY(&rows->worker->scratch, uint32_t, count, err)) &&
            prepare_places(grouping, own, rows, axes, err));
        if (own->by_place.size)
            TRY(assign_by_place(grouping, own, rows, axes, groups, &one_group, err));
        else
            TRY((keys = evaluate_keys(grouping, rows, err)) &&
                find_groups(grouping, own, rows, keys, count, false, groups, err));
        own->rows_seen += count;
    }
    bool few = group_count(&own->table) <= FEW_GROUPS && cpu_level() >= CPU_AVX2;
    if (groups && !one_group)
        *states = (States){own->table.words, groups, count, few ? grouping->stride : 0};
    else
        *states = (States){own->table.words + (groups ? *groups : grouping->stride), NULL, count};
    return true;
}

bool grouping_assign_packed(Grouping *grouping, Worker *worker, const uint64_t *rows, uint32_t stride, uint32_t count,
                            States *states, Error *err) {
    uint32_t key_words = grouping->keys.word_count, own_stride;
    WorkerGroups *own = groups_of(grouping, worker, err);
    uint32_t *groups = ARENA_ARRAY(&worker->scratch, uint32_t, count, err);
    TRY(own && groups);
    *states = (States){own->table.words + grouping->stride, NULL, count};
    if (!key_words) return true;
    own->by_place.size = 0;
    uint64_t *packed =
        relieve(grouping, own, err) ? start_keys(grouping, own, worker, count, groups, &own_stride, err) : NULL;
    TRY(packed);
    for (uint32_t word = 0; word < key_words; word++) {
        uint64_t mask = word + 1 < key_words ? UINT64_MAX : low_bits(grouping->keys.used_bits);
        for (size_t i = 0; i < count; i++) packed[i * own_stride + word] = rows[i * stride + word] & mask;
    }
    TRY(own->appending || group_table_find(&own->table, packed, count, groups, err));
    own->rows_seen += count;
    *states = (States){own->table.words, groups, count};
    return true;
}

/* ---- Finishing. ---- */

typedef struct {
    Grouping *grouping;
    GroupReader *reader;
} Finisher;

static bool scatter_rest(void *context, uint32_t worker, size_t task, Error *err) {
    Grouping *grouping = ((Finisher *)context)->grouping;
    return !grouping->workers[task] || scatter(grouping, grouping->workers[task], err);
}

static bool finish_partition(void *context, uint32_t worker_index, size_t number, Error *err) {
    const Finisher *finisher = context;
    Grouping *grouping = finisher->grouping;
    if (finisher->reader->satisfied && *finisher->reader->satisfied) return true;
    Run *run = grouping->run;
    Worker *worker = &run->workers[worker_index];
    GroupTable *table =
        grouping->partitions ? &grouping->partitions[number].table : &grouping->workers[worker_index]->table;
    /* Partitions are alike, so the last one tells how large a table this one needs. */
    uint32_t *expected = &grouping->workers[worker_index]->last_partition_groups;
    TRY(execution_check(run->execution, err) &&
        (grouping->partitions || group_table_reserve(table, *expected + *expected / 8, err)));
    for (uint32_t i = 0; i < run->worker_count; i++)
        if (grouping->workers[i]->bins)
            TRY(merge_bin(grouping, table, &grouping->workers[i]->bins[number], group_arena(grouping->store, worker),
                          err));
    *expected = group_count(table);
    TRY(finisher->reader->read(finisher->reader, worker, table, err));
    if (grouping->partitions)
        group_table_release(table);
    else
        group_table_clear(table);
    return true;
}

static bool finish_in_partitions(Grouping *grouping, GroupReader *reader, Error *err) {
    Run *run = grouping->run;
    Finisher finisher = {grouping, reader};
    for (uint32_t i = 0; i < run->worker_count; i++) TRY(groups_of(grouping, &run->workers[i], err));
    TRY(pool_run(run->execution->pool, run->worker_count, scatter_rest, &finisher, err));
    return pool_run(reader->parallel ? run->execution->pool : NULL, partition_count(grouping), finish_partition,
                    &finisher, err);
}

static bool finish_in_one_table(Grouping *grouping, GroupReader *reader, Error *err) {
    Run *run = grouping->run;
    WorkerGroups *first = groups_of(grouping, run->workers, err);
    TRY(first);
    for (uint32_t i = 1; i < run->worker_count; i++) {
        const GroupTable *other = grouping->workers[i] ? &grouping->workers[i]->table : NULL;
        if (other && other->end)
            TRY(grouping_merge_rows(grouping, &first->table, other->words + other->stride, group_count(other),
                                    other->words, first->arena, err));
    }
    return reader->read(reader, run->workers, &first->table, err);
}

bool grouping_finish(Grouping *grouping, GroupReader *reader, Error *err) {
    if (grouping->shelf) {
        Shelf *shelf = grouping->shelf;
        grouping->shelf = NULL;
        return shelf_merge(shelf, reader, err);
    }
    uint64_t groups = 0;
    bool appended = false;
    for (uint32_t i = 0; i < grouping->run->worker_count; i++) {
        if (!grouping->workers[i]) continue;
        appended |= grouping->workers[i]->appending;
        groups += i ? group_count(&grouping->workers[i]->table) : 0;
    }
    TRY(appended || groups >= GROUPS_WORTH_THREADS ? finish_in_partitions(grouping, reader, err)
                                                   : finish_in_one_table(grouping, reader, err));
    grouping_release(grouping);
    return true;
}
