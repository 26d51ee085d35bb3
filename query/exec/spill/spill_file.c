#include "query/exec/spill/spill_file.h"

#include "base/disk.h"
#include "base/hash.h"

#include <pthread.h>
#include <unistd.h>

enum {
    LANES = 4, /* A file takes one write at a time, so workers are spread over a few. */
    LEAST_WRITE = 4 << 10,
    STRETCH = 256 << 10, /* The largest write, and the unit in which space is given back. */
    ROOM_PER_WRITE = 64,
    CACHED_SHARE = 16, /* Of the machine's memory. Linux starts writing back at a tenth of what is free. */
};

typedef struct {
    pthread_mutex_t lock;
    int descriptor; /* -1 before the first block. */
    uint64_t size, written;
    char *waiting; /* The bytes from `written` to `size`, which reach no further than a multiple of `write_size`. */
    size_t write_size;
    Buffer in_use; /* For each stretch, a uint32_t that counts its bytes that are not forgotten. */
} Lane;

struct SpillFile {
    const Execution *execution;
    pthread_mutex_t lock; /* For `owners`. */
    SpillOwner *owners;
    _Atomic uint64_t size, cached_size;
    Lane lanes[LANES];
};

static void close_file(void *object) {
    SpillFile *file = object;
    for (SpillOwner *owner = file->owners, *next; owner; owner = next) {
        next = owner->next;
        owner->free(owner);
    }
    for (Lane *lane = file->lanes; lane < file->lanes + LANES; lane++) {
        if (lane->descriptor >= 0) close(lane->descriptor);
        memory_free(lane->in_use.budget, lane->waiting, lane->write_size);
        buffer_release(&lane->in_use);
    }
}

SpillFile *spill_file_make(const Execution *execution, Arena *arena, Error *err) {
    SpillFile *file = ARENA_ARRAY(arena, SpillFile, 1, err);
    TRY(file);
    *file = (SpillFile){execution, PTHREAD_MUTEX_INITIALIZER};
    for (uint32_t i = 0; i < LANES; i++)
        file->lanes[i] = (Lane){PTHREAD_MUTEX_INITIALIZER, -1, .in_use.budget = execution->budget};
    return arena_defer(arena, close_file, file, err) ? file : NULL;
}

const Execution *spill_file_execution(const SpillFile *file) { return file->execution; }

bool spill_file_is_large(const SpillFile *file) { return file->size > file->cached_size; }

void spill_file_attach(SpillFile *file, SpillOwner *owner) {
    pthread_mutex_lock(&file->lock);
    owner->link = &file->owners;
    owner->next = file->owners;
    if (owner->next) owner->next->link = &owner->next;
    file->owners = owner;
    pthread_mutex_unlock(&file->lock);
}

void spill_file_detach(SpillFile *file, SpillOwner *owner) {
    pthread_mutex_lock(&file->lock);
    *owner->link = owner->next;
    if (owner->next) owner->next->link = owner->link;
    pthread_mutex_unlock(&file->lock);
}

/* ---- Writing, with the lane's lock held. ---- */

static bool disk_failed(const SpillFile *file, Error *err) {
    error_context(err, "could not spill to \"%s\"", file->execution->spill_folder);
    return error_hint(err, "make room there, choose another folder with --spill, or give the query more memory");
}

static bool write_waiting(const SpillFile *file, Lane *lane, Error *err) {
    if (!disk_scratch_write(lane->descriptor, lane->written, (Bytes){lane->waiting, lane->size - lane->written}, err))
        return disk_failed(file, err);
    lane->written = lane->size;
    return true;
}

static bool start_writing(SpillFile *file, Lane *lane, Error *err) {
    Budget *budget = file->execution->budget;
    if (lane->descriptor < 0) {
        if (!disk_scratch_create(file->execution->spill_folder, &lane->descriptor, err)) return disk_failed(file, err);
        file->cached_size = memory_available() / CACHED_SHARE;
    }
    size_t affordable = budget_room(budget) / ROOM_PER_WRITE;
    for (lane->write_size = STRETCH; lane->write_size > MAX(affordable, LEAST_WRITE);) lane->write_size /= 2;
    return (lane->waiting = memory_alloc(budget, lane->write_size, err));
}

static uint32_t *bytes_in_use(const Lane *lane, uint64_t offset) {
    return (uint32_t *)(void *)lane->in_use.data + offset / STRETCH;
}

static bool append(SpillFile *file, Lane *lane, Bytes bytes, Error *err) {
    TRY(lane->waiting || start_writing(file, lane, err));
    for (size_t done = 0, piece; done < bytes.size; done += piece) {
        if (lane->size % lane->write_size == 0) TRY(write_waiting(file, lane, err));
        if (lane->size % STRETCH == 0) buffer_append(&lane->in_use, &(uint32_t){0}, sizeof(uint32_t));
        TRY(buffer_check(&lane->in_use, err));
        piece = MIN(bytes.size - done, lane->write_size - lane->size % lane->write_size);
        memcpy(lane->waiting + (lane->size - lane->written), bytes.data + done, piece);
        *bytes_in_use(lane, lane->size) += (uint32_t)piece;
        lane->size += piece;
    }
    return true;
}

bool spill_file_put(SpillFile *file, Worker *worker, Bytes bytes, SpillBlock *block, Error *err) {
    *block = (SpillBlock){worker->index % LANES, .size = (uint32_t)bytes.size, (uint32_t)hash_bytes(bytes)};
    Lane *lane = &file->lanes[block->lane];
    pthread_mutex_lock(&lane->lock);
    block->offset = lane->size;
    bool appended = append(file, lane, bytes, err);
    pthread_mutex_unlock(&lane->lock);
    TRY(appended);
    file->size += bytes.size;
    worker->stats.spilled_bytes += bytes.size;
    meter_add_spill(bytes.size);
    return true;
}

bool spill_file_settle(SpillFile *file, uint32_t lanes, Error *err) {
    for (uint32_t i = 0; i < LANES; i++) {
        if (!(lanes >> i & 1)) continue;
        Lane *lane = &file->lanes[i];
        pthread_mutex_lock(&lane->lock);
        bool written = write_waiting(file, lane, err);
        if (written) {
            memory_free(file->execution->budget, lane->waiting, lane->write_size);
            lane->waiting = NULL;
        }
        pthread_mutex_unlock(&lane->lock);
        TRY(written);
    }
    return true;
}

/* ---- Reading and forgetting. ---- */

bool spill_file_get(const SpillFile *file, SpillBlock block, char *to, Error *err) {
    const char *folder = file->execution->spill_folder;
    if (!disk_scratch_read(file->lanes[block.lane].descriptor, block.offset, to, block.size, err))
        return error_context(err, "could not read what was spilled to \"%s\"", folder);
    return (uint32_t)hash_bytes((Bytes){to, block.size}) == block.checksum ||
           error_set(err, ERR_IO, "what was spilled to \"%s\" came back changed", folder);
}

void spill_file_forget(SpillFile *file, SpillBlock block) {
    Lane *lane = &file->lanes[block.lane];
    pthread_mutex_lock(&lane->lock);
    for (uint64_t at = block.offset, end = at + block.size, piece; at < end; at += piece) {
        piece = MIN(end - at, STRETCH - at % STRETCH);
        if (!(*bytes_in_use(lane, at) -= (uint32_t)piece))
            disk_scratch_free(lane->descriptor, at - at % STRETCH, STRETCH);
    }
    pthread_mutex_unlock(&lane->lock);
}
