#include "query/exec/aggregate/shelf.h"

#include "query/exec/aggregate/worker_groups.h"
#include "query/exec/spill/batch_packer.h"

enum {
    MOST_BYTES_AT_ONCE = 16 << 20,
    LEAST_BLOCK_BYTES = 2 << 10,
    MOST_BLOCK_WORDS = 8 << 10,
    ROWS_PER_PARTITION = 1 << 15,
    FEWEST_PARTITION_BITS = 4,
    SORTING_BYTES_PER_ROW = sizeof(uint32_t) + sizeof(uint16_t),
};

static size_t place_of(const Shelf *shelf, uint32_t worker, size_t partition) {
    return ((size_t)worker << shelf->partition_bits) + partition;
}

static uint32_t rows_per_block(const Grouping *grouping) {
    return MIN(MAX(MOST_BLOCK_WORDS / grouping->stride, 1), VECTOR_ROWS);
}

static char *make_block_room(const Grouping *grouping, Arena *arena, Error *err) {
    return arena_alloc(
        arena, sizeof(ShelvedRows) + grouping->stride * packed_numbers_room(rows_per_block(grouping)) + PACKED_OVERRUN,
        err);
}

uint32_t shelf_rows_at_once(const Grouping *grouping, size_t worker_bytes) {
    size_t rows = MIN(worker_bytes, MOST_BYTES_AT_ONCE) / (grouping->stride * sizeof(uint64_t) + SORTING_BYTES_PER_ROW);
    return rows < 4 * VECTOR_ROWS ? 0 : (uint32_t)rows;
}

/* ---- Writing. ---- */

/* The rows start at words + offsets[i]. */
static bool put_block(Shelf *shelf, uint32_t partition, const uint64_t *words, const uint32_t *offsets, uint32_t count,
                      char *room, Worker *worker, Error *err) {
    ShelvedRows *newest = &shelf->newest[place_of(shelf, worker->index, partition)];
    char *end = mempcpy(room, newest, sizeof *newest);
    for (uint32_t word = 0; word < shelf->grouping->stride; word++) {
        int64_t values[VECTOR_ROWS];
        for (uint32_t i = 0; i < count; i++) values[i] = (int64_t)words[offsets[i] + word];
        end = pack_numbers(end, values, count);
    }
    newest->count = count;
    return spill_file_put(shelf->file, worker, (Bytes){room, (size_t)(end - room)}, &newest->block, err);
}

INLINE void find_partitions(const uint64_t *words, uint32_t count, unsigned bits, uint16_t *restrict partitions,
                            uint32_t *restrict sizes, uint32_t key_words, uint32_t stride) {
    for (size_t i = 0; i < count; i++)
        sizes[partitions[i] = (uint16_t)(hash_group(words + i * stride, key_words) >> (64 - bits))]++;
}

static bool put_rows(Shelf *shelf, const GroupTable *table, uint32_t first, uint32_t count, Worker *worker,
                     Error *err) {
    const Execution *execution = shelf->grouping->run->execution;
    const uint32_t stride = table->stride, most = rows_per_block(shelf->grouping),
                   last = low_bits(shelf->partition_bits);
    const uint64_t *words = table->words + (size_t)(first + 1) * stride;
    AUTO(arena_release) Arena scratch = arena_make(execution->budget);
    uint32_t *offsets = ARENA_ARRAY(&scratch, uint32_t, count, err), starts[(1 << MOST_PARTITION_BITS) + 1] = {0};
    uint16_t *partitions = ARENA_ARRAY(&scratch, uint16_t, count, err);
    char *room = make_block_room(shelf->grouping, &scratch, err);
    TRY(offsets && partitions && room && execution_check(execution, err));
    WITH_ROW_SHAPE(table, find_partitions, words, count, shelf->partition_bits, partitions, starts);
    for (uint32_t p = 0; p <= last; p++) starts[p + 1] += starts[p];
    for (uint32_t i = count; i--;) offsets[--starts[partitions[i]]] = i * stride;
    for (uint32_t p = 0; p <= last; p++)
        for (uint32_t at = starts[p]; at < starts[p + 1]; at += most)
            TRY(put_block(shelf, p, words, offsets + at, MIN(starts[p + 1] - at, most), room, worker, err));
    shelf->row_count += count;
    return true;
}

static bool take_rows(GroupReader *reader, Worker *worker, const GroupTable *table, Error *err) {
    Shelf *shelf = (Shelf *)reader;
    for (uint32_t first = 0, count = group_count(table); first < count; first += shelf->rows_at_once)
        TRY(put_rows(shelf, table, first, MIN(count - first, shelf->rows_at_once), worker, err));
    return true;
}

Shelf *shelf_make(const Grouping *grouping, SpillFile *file, uint32_t rows_at_once, Arena *arena, Error *err) {
    uint64_t affordable = (uint64_t)rows_at_once * grouping->stride * sizeof(uint64_t) / LEAST_BLOCK_BYTES;
    uint64_t wanted = MAX(grouping->most_rows / ROWS_PER_PARTITION, grouping->most_rows / rows_at_once * 2);
    unsigned bits = MIN(MAX(bit_width(MIN(wanted, affordable) / 2), FEWEST_PARTITION_BITS), MOST_PARTITION_BITS);
    Shelf *shelf =
        arena_zalloc(arena, sizeof *shelf + (sizeof *shelf->newest << bits) * grouping->run->worker_count, err);
    if (shelf) *shelf = (Shelf){{take_rows, true}, grouping, file, rows_at_once, bits};
    return shelf;
}

/* ---- Reading. ---- */

typedef struct {
    const Shelf *shelf;
    size_t partition;
    char *room;
    uint32_t next_worker;
    ShelvedRows rows; /* The next to be read. */
} PartitionReader;

static bool has_more(PartitionReader *reader) {
    while (!reader->rows.count && reader->next_worker < reader->shelf->grouping->run->worker_count)
        reader->rows = reader->shelf->newest[place_of(reader->shelf, reader->next_worker++, reader->partition)];
    return reader->rows.count;
}

/* Adds the next block's rows to the end of the table. */
static bool read_block(PartitionReader *reader, GroupTable *table, Error *err) {
    uint32_t count = (uint32_t)reader->rows.count;
    TRY(execution_check(reader->shelf->grouping->run->execution, err) &&
        spill_file_get(reader->shelf->file, reader->rows.block, reader->room, err) &&
        group_table_reserve_rows(table, count, err));
    memcpy(&reader->rows, reader->room, sizeof reader->rows);
    const char *at = reader->room + sizeof reader->rows;
    for (uint32_t word = 0; word < table->stride; word++)
        at = unpack_numbers(at, (int64_t *)table->words + table->end + word, table->stride, count);
    table->end += count * table->stride;
    return true;
}

bool shelf_hand_over(Shelf *shelf, uint32_t share, GroupReader *reader, Worker *worker, Error *err) {
    const Run *run = shelf->grouping->run;
    AUTO(arena_release) Arena scratch = arena_make(run->execution->budget);
    AUTO(group_table_release) GroupTable table = empty_table(shelf->grouping);
    char *room = make_block_room(shelf->grouping, &scratch, err);
    TRY(room && spill_file_settle(shelf->file, UINT32_MAX, err));
    for (uint32_t p = share; p < 1U << shelf->partition_bits; p += run->worker_count)
        for (PartitionReader from = {shelf, p, room}; has_more(&from);) {
            if (group_count(&table) + from.rows.count > rows_per_block(shelf->grouping)) {
                TRY(reader->read(reader, worker, &table, err));
                group_table_clear(&table);
            }
            TRY(read_block(&from, &table, err));
        }
    return reader->read(reader, worker, &table, err);
}

/* Keys spread evenly, however unevenly their rows do. */
static uint64_t most_groups_in_partition(const Shelf *shelf) {
    uint64_t mean = shelf->row_count >> shelf->partition_bits;
    return mean + mean / 16 + VECTOR_ROWS;
}

size_t shelf_merging_size(const Shelf *shelf) {
    return group_table_size_for(shelf->grouping->stride, most_groups_in_partition(shelf)) *
           shelf->grouping->run->worker_count;
}

typedef struct {
    const Shelf *shelf;
    GroupReader *reader;
} Merging;

static bool merge_partition(void *context, uint32_t worker_index, size_t number, Error *err) {
    const Shelf *shelf = ((Merging *)context)->shelf;
    const Grouping *grouping = shelf->grouping;
    GroupReader *reader = ((Merging *)context)->reader;
    Worker *worker = &grouping->run->workers[worker_index];
    PartitionReader from = {shelf, number};
    if (!has_more(&from) || (reader->satisfied && *reader->satisfied)) return true;
    AUTO(arena_release) Arena scratch = arena_make(grouping->run->execution->budget);
    AUTO(group_table_release) GroupTable groups = empty_table(grouping), block = empty_table(grouping);
    TRY((from.room = make_block_room(grouping, &scratch, err)) &&
        group_table_reserve(&groups, (uint32_t)MIN(most_groups_in_partition(shelf), UINT32_MAX), err));
    while (has_more(&from)) {
        group_table_clear(&block);
        TRY(read_block(&from, &block, err) &&
            grouping_merge_rows(grouping, &groups, block.words + block.stride, group_count(&block), block.words,
                                group_arena(grouping->store, worker), err));
    }
    return reader->read(reader, worker, &groups, err);
}

bool shelf_merge(Shelf *shelf, GroupReader *reader, Error *err) {
    return spill_file_settle(shelf->file, UINT32_MAX, err) &&
           pool_run(reader->parallel ? shelf->grouping->run->execution->pool : NULL, (size_t)1 << shelf->partition_bits,
                    merge_partition, &(Merging){shelf, reader}, err);
}
