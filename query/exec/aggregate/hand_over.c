/* Handing a Grouping's groups over unmerged, so that they can spill. */
#include "query/exec/aggregate/shelf.h"
#include "query/exec/aggregate/worker_groups.h"

/* After a table that folded little, this many times its rows go without one. Then the keys may have begun to repeat. */
enum { ROWS_APPENDED_PER_ROW_TRIED = 16 };

static bool hand_over_table(GroupTable *table, GroupReader *reader, Worker *worker, Error *err) {
    TRY(reader->read(reader, worker, table, err));
    group_table_clear(table);
    return true;
}

/* Chunks are small, so they go through the worker's table a few batches at a time. */
static bool hand_over_bins(const Grouping *grouping, WorkerGroups *own, GroupReader *reader, Worker *worker,
                           Error *err) {
    for (const Bin *bin = own->bins; bin < own->bins + partition_count(grouping); bin++) {
        for (const Chunk *chunk = bin->newest; chunk; chunk = chunk->older) {
            uint32_t count = rows_in_chunk(grouping, bin, chunk), groups[CHUNK_WORDS];
            if (group_count(&own->table) + count > VECTOR_ROWS) TRY(hand_over_table(&own->table, reader, worker, err));
            uint64_t *rows = group_table_append(&own->table, count, groups, err);
            TRY(rows);
            memcpy(rows, chunk->words, (size_t)count * grouping->stride * sizeof *rows);
        }
        TRY(execution_check(grouping->run->execution, err));
    }
    arena_release(&own->chunks);
    own->bins = NULL;
    return hand_over_table(&own->table, reader, worker, err);
}

bool grouping_hand_over(Grouping *grouping, uint32_t owner, GroupReader *reader, Worker *worker, Error *err) {
    WorkerGroups *own = grouping->workers[owner];
    if (!own) return true;
    /* A row costs far more to spill than to look up, so even a little folding pays. */
    int64_t groups = group_count(&own->table);
    if (own->appending)
        grouping->rows_to_append -= groups;
    else if (groups)
        grouping->rows_to_append = own->rows_seen * 4 > (uint64_t)groups * 5 ? 0 : groups * ROWS_APPENDED_PER_ROW_TRIED;
    own->appending = grouping->keys.count && grouping->rows_to_append > 0;
    own->rows_seen = own->by_place.size = 0;
    return hand_over_table(&own->table, reader, worker, err) &&
           (!own->bins || hand_over_bins(grouping, own, reader, worker, err));
}

bool grouping_hand_over_merged(Grouping *grouping, uint32_t share, GroupReader *reader, Worker *worker, Error *err) {
    Partition *partitions = grouping->partitions;
    for (uint32_t i = share; partitions && i < partition_count(grouping); i += grouping->run->worker_count) {
        TRY(execution_check(grouping->run->execution, err) && reader->read(reader, worker, &partitions[i].table, err));
        group_table_release(&partitions[i].table);
    }
    return true;
}

bool grouping_folds_little(const Grouping *grouping, const Worker *worker) {
    const WorkerGroups *own = grouping->workers[worker->index];
    if (!own || own->bins || own->by_place.size) return own && own->bins;
    return own->appending ? group_count(&own->table) >= VECTOR_ROWS : !is_worth_a_table(grouping, own);
}

bool grouping_shelve_if_full(Grouping *grouping, Worker *worker, Error *err) {
    enum { APPENDED_PER_ROW_FOUND = 3 }; /* What fits when there are no slots, and no room to grow. */
    WorkerGroups *own = grouping->workers[worker->index];
    if (!own || !grouping->shelf) return true;
    GroupTable *table = &own->table;
    uint32_t most = grouping->shelf->rows_at_once;
    if (group_count(table) + VECTOR_ROWS > (own->appending ? most : most / APPENDED_PER_ROW_FOUND + VECTOR_ROWS)) {
        bool was_appending = own->appending;
        TRY(grouping_hand_over(grouping, worker->index, &grouping->shelf->reader, worker, err));
        if (own->appending != was_appending) group_table_release(table);
    }
    return !own->appending || table->capacity >= most * table->stride ||
           group_table_reserve_rows(table, most - group_count(table), err);
}

uint32_t grouping_group_count(const Grouping *grouping, const Worker *worker) {
    const WorkerGroups *own = grouping->workers[worker->index];
    return own ? group_count(&own->table) : 0;
}

size_t grouping_table_size(const Grouping *grouping, const Worker *worker) {
    const WorkerGroups *own = grouping->workers[worker->index];
    return own ? own->table.capacity * sizeof(uint64_t) + own->table.slot_capacity * sizeof(uint32_t) : 0;
}
