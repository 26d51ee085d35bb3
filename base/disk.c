#include "base/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static _Atomic long operations_until_failure;

void disk_fail_after(long operations) { operations_until_failure = operations; }

static bool injected_failure(void) {
    if (operations_until_failure <= 0 || --operations_until_failure) return false;
    errno = EIO;
    return true;
}

typedef struct {
    char text[PATH_MAX + sizeof TEMPFILE_SUFFIX];
} Path;

static Path temporary_path(const TempFile *file) {
    Path path;
    snprintf(path.text, sizeof path.text, "%s" TEMPFILE_SUFFIX, file->path);
    return path;
}

static Path parent_path(const char *path) {
    Path copy, parent;
    snprintf(copy.text, sizeof copy.text, "%s", path);
    snprintf(parent.text, sizeof parent.text, "%s", dirname(copy.text));
    return parent;
}

static bool sync_parent(const char *path, Error *err) {
    Path parent = parent_path(path);
    int folder = open(parent.text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool synced = folder >= 0 && !injected_failure() && !fsync(folder);
    if (!synced) error_system(err, "could not sync folder \"%s\"", parent.text);
    if (folder >= 0) close(folder);
    return synced;
}

bool tempfile_create(TempFile *file, const char *path, Error *err) {
    if (strlen(path) >= sizeof file->path) return error_set(err, ERR_LIMIT, "path \"%.80s...\" is too long", path);
    memcpy(file->path, path, strlen(path) + 1);
    file->size = 0;
    file->descriptor =
        injected_failure() ? -1 : open(temporary_path(file).text, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    file->open = file->descriptor >= 0;
    return file->open || error_system(err, "could not create \"%s\"", path);
}

bool tempfile_append(TempFile *file, Bytes bytes, Error *err) {
    enum { EARLY_WRITEBACK = 1 << 20 };
    for (size_t done = 0; done < bytes.size;) {
        ssize_t written = injected_failure() ? -1 : write(file->descriptor, bytes.data + done, bytes.size - done);
        if (written < 0 && errno != EINTR) return error_system(err, "could not write \"%s\"", file->path);
        if (written > 0) done += (size_t)written;
    }
    /* Only a head start for the sync that publishes the file, which is what reports a failure. */
    if (bytes.size >= EARLY_WRITEBACK)
        sync_file_range(file->descriptor, (off_t)file->size, (off_t)bytes.size, SYNC_FILE_RANGE_WRITE);
    file->size += bytes.size;
    return true;
}

bool tempfile_publish(TempFile *file, Error *err) {
    if (injected_failure() || fsync(file->descriptor)) return error_system(err, "could not sync \"%s\"", file->path);
    if (injected_failure() || rename(temporary_path(file).text, file->path))
        return error_system(err, "could not rename to \"%s\"", file->path);
    close(file->descriptor);
    file->open = false;
    if (sync_parent(file->path, err)) return true;
    unlink(file->path);
    return false;
}

void tempfile_discard(TempFile *file) {
    if (!file->open) return;
    close(file->descriptor);
    unlink(temporary_path(file).text);
    file->open = false;
}

bool disk_make_folder(const char *path, Error *err) {
    struct stat status;
    if (!stat(path, &status))
        return S_ISDIR(status.st_mode) || error_set(err, ERR_INVALID, "\"%s\" is not a folder", path);
    if (errno == ENOENT && *path) TRY(disk_make_folder(parent_path(path).text, err));
    if (injected_failure() || (mkdir(path, 0777) && errno != EEXIST))
        return error_system(err, "could not make folder \"%s\"", path);
    return sync_parent(path, err);
}

bool disk_rename(const char *from, const char *to, Error *err) {
    if (injected_failure() || rename(from, to)) return error_system(err, "could not rename to \"%s\"", to);
    return sync_parent(to, err);
}

bool disk_remove(const char *path, Error *err) {
    return !unlink(path) || errno == ENOENT || error_system(err, "could not remove \"%s\"", path);
}

bool disk_map(const char *path, Bytes *mapping, Error *err) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return error_system(err, "could not open \"%s\"", path);
    struct stat status;
    void *data = MAP_FAILED;
    if (!fstat(file, &status))
        data = status.st_size ? mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_SHARED, file, 0) : NULL;
    if (data == MAP_FAILED)
        error_system(err, "could not map \"%s\"", path);
    else
        *mapping = (Bytes){data, (size_t)status.st_size};
    /* Only a hint: where the file system has large pages, scattered reads miss the TLB far less. */
    if (data != MAP_FAILED && data) madvise(data, mapping->size, MADV_HUGEPAGE);
    close(file);
    return data != MAP_FAILED;
}

void disk_unmap(Bytes mapping) {
    if (mapping.size) munmap((void *)mapping.data, mapping.size);
}

/* Not O_TMPFILE, which NFS and the overlays of many containers lack. */
bool disk_scratch_create(const char *folder, int *descriptor, Error *err) {
    Path path;
    snprintf(path.text, sizeof path.text, "%s/spill-XXXXXX", folder);
    *descriptor = injected_failure() ? -1 : mkostemp(path.text, O_CLOEXEC);
    if (*descriptor < 0) return error_system(err, "could not create a temporary file");
    unlink(path.text);
    return true;
}

bool disk_scratch_write(int descriptor, uint64_t offset, Bytes bytes, Error *err) {
    for (size_t done = 0; done < bytes.size;) {
        ssize_t written =
            injected_failure() ? -1 : pwrite(descriptor, bytes.data + done, bytes.size - done, (off_t)(offset + done));
        if (written < 0 && errno != EINTR) return error_system(err, "could not write a temporary file");
        if (written > 0) done += (size_t)written;
    }
    return true;
}

bool disk_scratch_read(int descriptor, uint64_t offset, void *to, size_t size, Error *err) {
    for (size_t done = 0; done < size;) {
        ssize_t got =
            injected_failure() ? -1 : pread(descriptor, (char *)to + done, size - done, (off_t)(offset + done));
        if (!got) return error_set(err, ERR_IO, "a temporary file ends too soon");
        if (got < 0 && errno != EINTR) return error_system(err, "could not read a temporary file");
        if (got > 0) done += (size_t)got;
    }
    return true;
}

bool disk_scratch_map(int descriptor, uint64_t size, Bytes *mapping, Error *err) {
    void *data = injected_failure() ? MAP_FAILED : mmap(NULL, size, PROT_READ, MAP_SHARED, descriptor, 0);
    if (data == MAP_FAILED) return error_system(err, "could not map a temporary file");
    *mapping = (Bytes){data, size};
    return true;
}

void disk_scratch_free(int descriptor, uint64_t offset, uint64_t size) {
    fallocate(descriptor, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset, (off_t)size);
}
