#include "query/exec/spill/spill.h"

#include "query/exec/spill/batch_packer.h"

#include <lz4.h>

enum {
    LEAST_BUFFER = 2 << 10,
    MOST_BUFFER = 256 << 10,
    LZ4_HASTE = 8,           /* Hurries over the columns that do not compress. */
    BATCHES_LEFT_PLAIN = 31, /* After one that LZ4 did not repay. */
};

typedef struct {
    SpillBlock block;
    uint32_t plain_size, rows;
} StoredBatch;

struct SpillStream {
    SpillOwner owner;
    SpillFile *file;
    BatchPacker packer;
    uint32_t unsettled_lanes, left_plain;
    Buffer batches; /* A StoredBatch for each. */
    SpillSize size;
};

size_t spill_allowance(const Execution *execution, size_t held) {
    return execution->spill_folder ? held / 2 + budget_room(execution->budget) / 2 : SIZE_MAX;
}

size_t spill_buffer_size(const Execution *execution, size_t held, size_t stream_count) {
    size_t share = spill_allowance(execution, held) / 4 / MAX(stream_count, 1);
    return MIN(MAX(share, (size_t)LEAST_BUFFER), (size_t)MOST_BUFFER);
}

static Budget *budget_of(const SpillStream *stream) { return stream->packer.budget; }

static void free_stream(SpillOwner *owner) {
    SpillStream *stream = (SpillStream *)owner;
    packer_clear(&stream->packer);
    buffer_release(&stream->batches);
    memory_free(budget_of(stream), stream, sizeof *stream);
}

SpillStream *spill_stream_make(SpillFile *file, const Type *types, uint32_t column_count, size_t buffer_size,
                               Error *err) {
    Budget *budget = spill_file_execution(file)->budget;
    SpillStream *stream = memory_alloc(budget, sizeof *stream, err);
    TRY(stream);
    *stream = (SpillStream){
        {.free = free_stream}, file, packer_make(types, column_count, buffer_size, budget), .batches.budget = budget};
    spill_file_attach(file, &stream->owner);
    return stream;
}

static const StoredBatch *stored_batches(const SpillStream *stream) { return (const void *)stream->batches.data; }

void spill_drop(SpillStream *stream) {
    if (!stream) return;
    for (uint32_t i = 0; i < stream->size.batches; i++)
        spill_file_forget(stream->file, stored_batches(stream)[i].block);
    spill_file_detach(stream->file, &stream->owner);
    free_stream(&stream->owner);
}

SpillSize spill_size(const SpillStream *stream) { return stream ? stream->size : (SpillSize){0}; }

static bool store_batch(SpillStream *stream, Worker *worker, Bytes stored, size_t plain_size, Error *err) {
    StoredBatch batch = {.plain_size = (uint32_t)plain_size, stream->packer.count};
    TRY(spill_file_put(stream->file, worker, stored, &batch.block, err));
    buffer_append(&stream->batches, &batch, sizeof batch);
    TRY(buffer_check(&stream->batches, err));
    stream->unsettled_lanes |= 1U << batch.block.lane;
    stream->size.batches++;
    stream->size.rows += batch.rows;
    stream->size.bytes += packer_flat_size(&stream->packer);
    return true;
}

/* LZ4 is several times slower than the page cache, and faster than a disk. So at first it must save a great deal. */
static size_t worthwhile_size(const SpillStream *stream, size_t plain_size) {
    return MIN(spill_file_is_large(stream->file) ? plain_size / 4 * 3 : plain_size / 6, packer_used(&stream->packer));
}

/* Once packed, the rows leave their buffer free for the compressed form. */
static bool end_batch(SpillStream *stream, Worker *worker, Error *err) {
    BatchPacker *packer = &stream->packer;
    if (!packer->count) return true;
    size_t room = packer_packed_room(packer);
    if (room > LZ4_MAX_INPUT_SIZE) return error_set(err, ERR_LIMIT, "cannot spill a row of %zu bytes", room);
    char *plain = memory_alloc(budget_of(stream), room, err);
    TRY(plain);
    size_t size = packer_pack(packer, plain), compressed = 0;
    if (stream->left_plain) {
        stream->left_plain--;
    } else if (size) {
        compressed =
            (size_t)LZ4_compress_fast(plain, packer->buffer, (int)size, (int)worthwhile_size(stream, size), LZ4_HASTE);
        if (!compressed) stream->left_plain = BATCHES_LEFT_PLAIN;
    }
    bool stored =
        store_batch(stream, worker, compressed ? (Bytes){packer->buffer, compressed} : (Bytes){plain, size}, size, err);
    memory_free(budget_of(stream), plain, room);
    packer_clear(packer);
    return stored;
}

bool spill_flush(SpillStream *stream, Worker *worker, Error *err) {
    TRY(end_batch(stream, worker, err) && spill_file_settle(stream->file, stream->unsettled_lanes, err));
    stream->unsettled_lanes = 0;
    return true;
}

bool spill_append(SpillStream *stream, Worker *worker, const Vector *columns, const uint32_t *rows, uint32_t count,
                  Error *err) {
    for (RowsToPack left = {columns, rows, 0, count}; left.first < count;)
        TRY(packer_add(&stream->packer, &left, err) && (left.first == count || end_batch(stream, worker, err)));
    return true;
}

static bool get_compressed(const SpillFile *file, const StoredBatch *batch, char *plain, Budget *budget, Error *err) {
    char *stored = memory_alloc(budget, batch->block.size, err);
    bool got =
        stored && spill_file_get(file, batch->block, stored, err) &&
        (LZ4_decompress_safe(stored, plain, (int)batch->block.size, (int)batch->plain_size) == (int)batch->plain_size ||
         error_set(err, ERR_IO, "could not decompress what was spilled"));
    memory_free(budget, stored, batch->block.size);
    return got;
}

bool spill_read(const SpillStream *stream, uint32_t number, Arena *arena, Batch *batch, Error *err) {
    ASSERT(number < stream->size.batches);
    const StoredBatch *found = &stored_batches(stream)[number];
    char *plain = arena_alloc(arena, (size_t)found->plain_size + PACKED_OVERRUN, err);
    TRY(plain && execution_check(spill_file_execution(stream->file), err));
    TRY(found->block.size == found->plain_size ? spill_file_get(stream->file, found->block, plain, err)
                                               : get_compressed(stream->file, found, plain, arena->budget, err));
    return packer_unpack(&stream->packer, plain, found->rows, arena, batch, err);
}
