/* base/disk.h: the one door through which Varve writes its own files, so that tests can fail any step. */
#pragma once
#include "base/error.h"

#include <limits.h>

/* Appended to a file's name until it is published. What a crash leaves under such a name is safe to delete. */
#define TEMPFILE_SUFFIX ".tmp"

/* A file that appears whole and durable, or not at all. Start with {0}. */
typedef struct {
    bool open;
    int descriptor;
    uint64_t size;
    char path[PATH_MAX];
} TempFile;

MUST_USE bool tempfile_create(TempFile *file, const char *path, Error *err);
MUST_USE bool tempfile_append(TempFile *file, Bytes bytes, Error *err);
/* Syncs, renames to the path given, and syncs the folder. */
MUST_USE bool tempfile_publish(TempFile *file, Error *err);
/* Removes the file unless it was published. */
void tempfile_discard(TempFile *file);

/* Makes a folder and its parents, durably. */
MUST_USE bool disk_make_folder(const char *path, Error *err);
/* Within one folder, durably. */
MUST_USE bool disk_rename(const char *from, const char *to, Error *err);
/* A missing file is not an error. */
MUST_USE bool disk_remove(const char *path, Error *err);
/* Maps a whole file for reading. Only for files that nothing changes. */
MUST_USE bool disk_map(const char *path, Bytes *mapping, Error *err);
void disk_unmap(Bytes mapping);

/* A file in the folder that has no name, so that it is gone once it is closed or the process ends. Never synced. */
MUST_USE bool disk_scratch_create(const char *folder, int *descriptor, Error *err);
MUST_USE bool disk_scratch_write(int descriptor, uint64_t offset, Bytes bytes, Error *err);
MUST_USE bool disk_scratch_read(int descriptor, uint64_t offset, void *to, size_t size, Error *err);
/* Its first bytes, for reading, until disk_unmap. */
MUST_USE bool disk_scratch_map(int descriptor, uint64_t size, Bytes *mapping, Error *err);
/* Gives the space back, where the file system can do that before the file is closed. */
void disk_scratch_free(int descriptor, uint64_t offset, uint64_t size);

/* For tests: the nth create, write, sync, rename or scratch read from now fails, once. 0 turns that off. */
void disk_fail_after(long operations);
