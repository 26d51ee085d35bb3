#include "query/exec/join/partitions.h"

#include "query/exec/row_hash.h"

SpillSize pile_size(Pile pile) {
    SpillSize total = {0};
    for (uint32_t i = 0; i < pile.count; i++) {
        SpillSize size = spill_size(pile.streams[i]);
        total = (SpillSize){total.rows + size.rows, total.bytes + size.bytes, total.batches + size.batches};
    }
    return total;
}

void pile_drop(Pile pile) {
    for (uint32_t i = 0; i < pile.count; i++) {
        spill_drop(pile.streams[i]);
        pile.streams[i] = NULL;
    }
}

bool pile_has_more(PileReader *reader) {
    for (; reader->stream < reader->pile.count; reader->stream++, reader->batch = 0)
        if (reader->batch < spill_size(reader->pile.streams[reader->stream]).batches) return true;
    return false;
}

bool pile_read(PileReader *reader, Worker *worker, Batch *batch, Error *err) {
    worker_start_batch(worker);
    return spill_read(reader->pile.streams[reader->stream], reader->batch++, &worker->scratch, batch, err);
}

enum { LEAST_BUFFER = 2 << 10, USEFUL_BUFFER = 8 << 10, LARGEST_BUFFER = 128 << 10, ALWAYS_AFFORDABLE = 8 };

uint32_t partitions_affordable(double wanted, uint32_t writer_count, size_t buffer_bytes) {
    size_t most = MIN(MAX(buffer_bytes / writer_count / USEFUL_BUFFER, ALWAYS_AFFORDABLE), MOST_PARTITIONS);
    return (uint32_t)MIN(wanted, (double)most);
}

bool partitions_start(Partitions *partitions, Division division, const JoinSide *side, uint32_t column_count,
                      size_t buffer_bytes, Arena *arena, Error *err) {
    size_t count = (size_t)(division.count + 1) * division.writer_count;
    *partitions = (Partitions){division, side, side->places + column_count,
                               MIN(MAX(buffer_bytes / count, LEAST_BUFFER), LARGEST_BUFFER)};
    return (partitions->streams = ARENA_ZEROS(arena, SpillStream *, count, err));
}

/* Each depth has a seed of its own, and none is that of the table that will hold a partition. */
static void choose_by_hash(const Partitions *partitions, const Vector *columns, uint32_t key_count, uint32_t count,
                           uint32_t *restrict numbers) {
    const uint64_t seed = hash_word(hash_seed, partitions->division.depth);
    uint64_t hashes[VECTOR_ROWS];
    for (uint32_t i = 0; i < count; i++) hashes[i] = seed;
    for (uint32_t k = 0; k < key_count; k++) row_hash_add(&columns[partitions->key_places[k]], count, hashes);
    row_hash_buckets(hashes, count, partitions->division.count, numbers);
}

/* Keys out of bounds go to the last partition. */
static void choose_by_range(const Division *division, const int64_t *keys, uint32_t count, uint32_t *restrict numbers) {
    const uint64_t low = (uint64_t)division->bounds.low, last = (uint64_t)division->bounds.high - low;
    const unsigned shift = bit_width(last >> 24);
    const uint64_t scale = ((uint64_t)division->count << 32) / ((last >> shift) + 1);
    for (uint32_t i = 0; i < count; i++)
        numbers[i] = (uint32_t)((MIN((uint64_t)keys[i] - low, last) >> shift) * scale >> 32);
}

static void choose_by_order(const Division *division, const Vector *values, uint32_t count,
                            uint32_t *restrict numbers) {
    for (uint32_t i = 0; i < count; i++) {
        int64_t word = order_word(values, i);
        uint32_t first = 0;
        for (uint32_t left = division->count; left > 1; left -= left / 2)
            first += division->starts[first + left / 2 - 1] <= word ? left / 2 : 0;
        numbers[i] = first;
    }
}

static void choose_partitions(const Partitions *partitions, const Worker *worker, const Vector *columns, uint32_t count,
                              uint32_t *restrict numbers) {
    const Division division = partitions->division;
    const Joiner *joiner = division.joiner;
    const bool tested = !joiner->join->key_count;
    const uint32_t key_count = tested ? joiner->key_count : joiner->join->key_count;
    if (division.kind == DIVIDE_BY_RANGE)
        choose_by_range(&division, columns[partitions->key_places[division.key]].integers, count, numbers);
    else if (division.kind == DIVIDE_BY_ORDER)
        choose_by_order(&division, &columns[partitions->key_places[key_count]], count, numbers);
    else
        choose_by_hash(partitions, columns, key_count, count, numbers);
    for (uint32_t k = 0; k < key_count; k++) {
        const uint8_t *nulls = joiner->keys[k].nulls_match ? NULL : columns[partitions->key_places[k]].nulls;
        for (uint32_t i = 0; nulls && i < count; i++)
            if (nulls[i]) numbers[i] = tested ? division.count : (uint32_t)(worker->batch + i) % division.count;
    }
}

SpillStream *partition_stream(const Partitions *partitions, uint32_t number, const Worker *worker, Error *err) {
    const Division *division = &partitions->division;
    const JoinSide *side = partitions->side;
    SpillStream **stream =
        partition_pile(partitions, number).streams + (division->writer_count > 1 ? worker->index : 0);
    if (!*stream)
        *stream = spill_stream_make(division->file, side->types, side->stored_count, partitions->buffer_size, err);
    return *stream;
}

static bool append(const Partitions *partitions, uint32_t number, Worker *worker, const Vector *columns,
                   const uint32_t *rows, uint32_t count, Error *err) {
    SpillStream *stream = partition_stream(partitions, number, worker, err);
    return stream && spill_append(stream, worker, columns, rows, count, err);
}

bool partitions_add(const Partitions *partitions, Worker *worker, const Vector *columns, uint32_t count, Error *err) {
    const Division *division = &partitions->division;
    uint32_t numbers[VECTOR_ROWS], rows[VECTOR_ROWS], starts[MOST_PARTITIONS + 2], differences = 0;
    ASSERT(count);
    choose_partitions(partitions, worker, columns, count, numbers);
    for (uint32_t i = 0; i < count; i++) differences |= numbers[i] ^ numbers[0];
    if (!differences) return append(partitions, numbers[0], worker, columns, NULL, count, err);
    rows_deal(numbers, count, division->count + 1, rows, starts);
    for (uint32_t p = 0; p <= division->count; p++)
        TRY(starts[p] == starts[p + 1] ||
            append(partitions, p, worker, columns, rows + starts[p], starts[p + 1] - starts[p], err));
    return true;
}

bool partitions_flush(const Partitions *partitions, Worker *worker, Error *err) {
    Pile all = partitions_all(partitions);
    for (uint32_t i = 0; i < all.count; i++) TRY(!all.streams[i] || spill_flush(all.streams[i], worker, err));
    return true;
}
