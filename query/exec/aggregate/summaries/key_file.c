#include "query/exec/aggregate/summaries/key_file.h"

#include "base/disk.h"
#include "plugins/functions/summaries/patiently.h"
#include "query/exec/spill/spill.h"

#include <unistd.h>

struct KeyFile {
    int descriptor;
    uint64_t size;
};

/* A tally that stays in memory is copied once when it is read. */
bool key_file_due(const Outlet *outlet, const Budget *budget) {
    return outlet && spill_due(outlet->execution, budget->used, budget->used);
}

static void close_file(void *file) { close(((KeyFile *)file)->descriptor); }

KeyFile *key_file_make(const Outlet *outlet, Arena *arena, Error *err) {
    KeyFile *file = ARENA_NEW(arena, KeyFile, err);
    TRY(file && disk_scratch_create(outlet->execution->spill_folder, &file->descriptor, err) &&
        arena_defer(arena, close_file, file, err));
    return file;
}

bool key_file_append(KeyFile *file, Bytes bytes, Error *err) {
    for (size_t done = 0; done < bytes.size; done += BYTES_BETWEEN_CHECKS) {
        Bytes piece = {bytes.data + done, MIN(bytes.size - done, BYTES_BETWEEN_CHECKS)};
        TRY(patience_outlasts(piece.size, err) && disk_scratch_write(file->descriptor, file->size, piece, err));
        file->size += piece.size;
    }
    return true;
}

bool key_file_append_file(KeyFile *file, const KeyFile *other, Error *err) {
    Bytes keys;
    TRY(disk_scratch_map(other->descriptor, other->size, &keys, err));
    bool appended = key_file_append(file, keys, err);
    disk_unmap(keys);
    return appended;
}

static void unmap(void *mapping) { disk_unmap(*(Bytes *)mapping); }

bool key_file_complete(const KeyFile *file, Arena *arena, Bytes *summary, Error *err) {
    Bytes *mapping = ARENA_NEW(arena, Bytes, err);
    TRY(mapping && disk_scratch_write(file->descriptor, file->size, *summary, err) &&
        disk_scratch_map(file->descriptor, file->size + summary->size, mapping, err) &&
        arena_defer(arena, unmap, mapping, err));
    *summary = *mapping;
    return true;
}
