/* query/exec/spill/spill_file.h: an operator's temporary file, as blocks of bytes. Any thread may put and get them.
 *
 * Blocks are small, and the kernel's cost lies in each write and each page more than in each byte. So they are laid end
 * to end, whatever they belong to, and written in large aligned pieces. The files have no names, so nothing outlives
 * the process. */
#pragma once
#include "query/exec/operator.h"

typedef struct SpillFile SpillFile;

typedef struct {
    uint64_t lane : 8, offset : 56;
    uint32_t size, checksum;
} SpillBlock;

/* Cheap: the disk is first touched by a write. Closed when the arena is released. */
MUST_USE SpillFile *spill_file_make(const Execution *execution, Arena *arena, Error *err);
const Execution *spill_file_execution(const SpillFile *file);
/* Whether it has grown past what the system is likely to keep in memory, so that the disk's speed counts. */
bool spill_file_is_large(const SpillFile *file);

/* Adds the size to the worker's `stats.spilled_bytes`; nothing else of it but `index` is used. */
MUST_USE bool spill_file_put(SpillFile *file, Worker *worker, Bytes bytes, SpillBlock *block, Error *err);
/* Writes the blocks that wait in these lanes, a bit for each, and frees their buffers. Only then can they be read. */
MUST_USE bool spill_file_settle(SpillFile *file, uint32_t lanes, Error *err);
MUST_USE bool spill_file_get(const SpillFile *file, SpillBlock block, char *to, Error *err);
/* Its space on disk comes back once its neighbours are forgotten too. */
void spill_file_forget(SpillFile *file, SpillBlock block);

/* Something that is freed with the file, unless it is detached before. */
typedef struct SpillOwner {
    struct SpillOwner *next, **link;
    void (*free)(struct SpillOwner *owner);
} SpillOwner;

void spill_file_attach(SpillFile *file, SpillOwner *owner);
void spill_file_detach(SpillFile *file, SpillOwner *owner);
