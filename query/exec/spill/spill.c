#include "query/exec/spill/spill.h"

#include "base/disk.h"
#include "base/hash.h"
#include "query/exec/spill/batch_packer.h"

#include <lz4.h>
#include <pthread.h>
#include <unistd.h>

enum {
    LANES = 4, /* A file takes one write at a time, so workers are spread over a few. */
    PAGE = 4 << 10,
    LEAST_EXTENT = 64 << 10,
    MOST_EXTENT = 4 << 20,
    LEAST_BUFFER = 2 << 10,
    MOST_BUFFER = 256 << 10,
    LZ4_HASTE = 8,           /* Hurries over the columns that do not compress. */
    BATCHES_LEFT_PLAIN = 15, /* After one that LZ4 did not repay. */
};

struct SpillFile {
    const Execution *execution;
    pthread_mutex_t lock;
    struct {
        int descriptor; /* Open once `size` is not 0. */
        uint64_t size;
    } lanes[LANES];
    SpillStream *streams;
};

typedef struct {
    uint64_t offset;
    uint32_t stored_size, plain_size, checksum;
    uint16_t rows, lane;
} StoredBatch;

struct SpillStream {
    SpillFile *file;
    SpillStream *next, **link;
    BatchPacker packer;

    /* The unwritten part of a stretch of whole pages that is this stream's alone. */
    uint32_t lane, left_plain;
    uint64_t offset, end, stored_bytes;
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

static Budget *budget_of(const SpillStream *stream) { return stream->file->execution->budget; }

static void free_stream(SpillStream *stream) {
    packer_clear(&stream->packer);
    buffer_release(&stream->batches);
    memory_free(budget_of(stream), stream, sizeof *stream);
}

static void close_file(void *object) {
    SpillFile *file = object;
    for (SpillStream *stream = file->streams, *next; stream; stream = next) {
        next = stream->next;
        free_stream(stream);
    }
    for (uint32_t i = 0; i < LANES; i++)
        if (file->lanes[i].size) close(file->lanes[i].descriptor);
}

SpillFile *spill_file_make(const Execution *execution, Arena *arena, Error *err) {
    SpillFile *file = ARENA_ARRAY(arena, SpillFile, 1, err);
    TRY(file);
    *file = (SpillFile){execution, PTHREAD_MUTEX_INITIALIZER};
    return arena_defer(arena, close_file, file, err) ? file : NULL;
}

SpillStream *spill_stream_make(SpillFile *file, const Type *types, uint32_t column_count, size_t buffer_size,
                               Error *err) {
    Budget *budget = file->execution->budget;
    SpillStream *stream = memory_alloc(budget, sizeof *stream, err);
    TRY(stream);
    *stream = (SpillStream){file, .link = &file->streams,
                            .packer = packer_make(types, column_count, buffer_size, budget), .batches.budget = budget};
    pthread_mutex_lock(&file->lock);
    stream->next = file->streams;
    if (stream->next) stream->next->link = &stream->next;
    file->streams = stream;
    pthread_mutex_unlock(&file->lock);
    return stream;
}

static const StoredBatch *stored_batches(const SpillStream *stream) { return (const void *)stream->batches.data; }

void spill_drop(SpillStream *stream) {
    if (!stream) return;
    SpillFile *file = stream->file;
    const StoredBatch *batches = stored_batches(stream);
    for (uint32_t i = 0; i < stream->size.batches;) {
        const StoredBatch *first = &batches[i];
        uint64_t end = first->offset;
        while (i < stream->size.batches && batches[i].lane == first->lane && batches[i].offset == end)
            end += batches[i++].stored_size;
        disk_scratch_free(file->lanes[first->lane].descriptor, first->offset, ROUND_UP(end, PAGE) - first->offset);
    }
    pthread_mutex_lock(&file->lock);
    *stream->link = stream->next;
    if (stream->next) stream->next->link = stream->link;
    pthread_mutex_unlock(&file->lock);
    free_stream(stream);
}

SpillSize spill_size(const SpillStream *stream) { return stream ? stream->size : (SpillSize){0}; }

static bool disk_failed(const SpillFile *file, Error *err) {
    error_context(err, "could not spill to \"%s\"", file->execution->spill_folder);
    return error_hint(err, "make room there, choose another folder with --spill, or give the query more memory");
}

static bool take_extent(SpillStream *stream, uint32_t lane, size_t needed, Error *err) {
    SpillFile *file = stream->file;
    uint64_t size = ROUND_UP(MAX(MIN(MAX(stream->stored_bytes, LEAST_EXTENT), MOST_EXTENT), needed), PAGE);
    pthread_mutex_lock(&file->lock);
    bool open = file->lanes[lane].size ||
                disk_scratch_create(file->execution->spill_folder, &file->lanes[lane].descriptor, err);
    if (open) {
        stream->lane = lane;
        stream->offset = file->lanes[lane].size;
        stream->end = file->lanes[lane].size += size;
    }
    pthread_mutex_unlock(&file->lock);
    return open;
}

static bool store_batch(SpillStream *stream, Worker *worker, Bytes stored, size_t plain_size, Error *err) {
    if (stream->offset + stored.size >= stream->end &&
        !take_extent(stream, worker->index % LANES, stored.size + 1, err))
        return disk_failed(stream->file, err);
    if (!disk_scratch_write(stream->file->lanes[stream->lane].descriptor, stream->offset, stored, err))
        return disk_failed(stream->file, err);
    StoredBatch batch = {stream->offset,
                         (uint32_t)stored.size,
                         (uint32_t)plain_size,
                         (uint32_t)hash_bytes(stored),
                         (uint16_t)stream->packer.count,
                         (uint16_t)stream->lane};
    buffer_append(&stream->batches, &batch, sizeof batch);
    TRY(buffer_check(&stream->batches, err));
    stream->offset += stored.size;
    stream->stored_bytes += stored.size;
    worker->stats.spilled_bytes += stored.size;
    meter_add_spill(stored.size);
    stream->size.batches++;
    stream->size.rows += batch.rows;
    stream->size.bytes += packer_flat_size(&stream->packer);
    return true;
}

/* Once packed, the rows leave their buffer free for the compressed form. */
bool spill_flush(SpillStream *stream, Worker *worker, Error *err) {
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
        size_t worthwhile = MIN(size / 4 * 3, packer_used(packer));
        compressed = (size_t)LZ4_compress_fast(plain, packer->buffer, (int)size, (int)worthwhile, LZ4_HASTE);
        if (!compressed) stream->left_plain = BATCHES_LEFT_PLAIN;
    }
    bool stored =
        store_batch(stream, worker, compressed ? (Bytes){packer->buffer, compressed} : (Bytes){plain, size}, size, err);
    memory_free(budget_of(stream), plain, room);
    packer_clear(packer);
    return stored;
}

bool spill_append(SpillStream *stream, Worker *worker, const Vector *columns, const uint32_t *rows, uint32_t count,
                  Error *err) {
    for (RowsToPack left = {columns, rows, 0, count}; left.first < count;)
        TRY(packer_add(&stream->packer, &left, err) && (left.first == count || spill_flush(stream, worker, err)));
    return true;
}

static bool load_batch(const SpillFile *file, const StoredBatch *batch, char *stored, char *plain, Error *err) {
    if (!disk_scratch_read(file->lanes[batch->lane].descriptor, batch->offset, stored, batch->stored_size, err))
        return error_context(err, "could not read what was spilled to \"%s\"", file->execution->spill_folder);
    return ((uint32_t)hash_bytes((Bytes){stored, batch->stored_size}) == batch->checksum &&
            (stored == plain || LZ4_decompress_safe(stored, plain, (int)batch->stored_size, (int)batch->plain_size) ==
                                    (int)batch->plain_size)) ||
           error_set(err, ERR_IO, "what was spilled to \"%s\" came back changed", file->execution->spill_folder);
}

bool spill_read(const SpillStream *stream, uint32_t number, Arena *arena, Batch *batch, Error *err) {
    ASSERT(number < stream->size.batches);
    const StoredBatch *found = &stored_batches(stream)[number];
    char *plain = arena_alloc(arena, (size_t)found->plain_size + PACKED_OVERRUN, err);
    TRY(plain && execution_check(stream->file->execution, err));
    char *stored =
        found->stored_size == found->plain_size ? plain : memory_alloc(arena->budget, found->stored_size, err);
    TRY(stored);
    bool loaded = load_batch(stream->file, found, stored, plain, err);
    if (stored != plain) memory_free(arena->budget, stored, found->stored_size);
    return loaded && packer_unpack(&stream->packer, plain, found->rows, arena, batch, err);
}
