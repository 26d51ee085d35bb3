/* query/exec/spill/spill.h: when an operator must give memory back, and the temporary files that take its rows.
 *
 * An operator makes one SpillFile, and any number of SpillStreams in it: one for each run, or each worker and
 * partition. A stream takes rows in pieces of any size, and gives them back in order, as numbered batches. Streams
 * are freed with their file. */
#pragma once
#include "query/exec/spill/spill_file.h"

/* THE RULE: an operator may hold as much as it leaves free, in the query's budget and in the node's. So the first takes
 * half at most, the next half of the rest, and all yield as other queries or ingestion grow. `held` is what the whole
 * operator holds now, over all workers. SIZE_MAX when the execution has nowhere to spill. */
size_t spill_allowance(const Execution *execution, size_t held);
/* Ask before each batch. `wanted` is what the operator would still need to take it and to finish: a larger table, say.
 */
INLINE bool spill_due(const Execution *execution, size_t held, size_t wanted) {
    enum { TOO_LITTLE_TO_SPILL = 32 << 10 };
    return held + wanted > TOO_LITTLE_TO_SPILL && held + wanted > spill_allowance(execution, held);
}

/* Written by one thread at a time; once flushed, read by any number at once, as often as they like. */
typedef struct SpillStream SpillStream;

/* Any thread may make one. `types` are borrowed. From its first row until it is flushed, a stream holds about
 * `buffer_size` bytes of the budget (or one row), and its batches are about that large in memory. */
MUST_USE SpillStream *spill_stream_make(SpillFile *file, const Type *types, uint32_t column_count, size_t buffer_size,
                                        Error *err);
/* A `buffer_size` with which that many open streams take a quarter of the allowance, within 2 KiB to 256 KiB each. */
size_t spill_buffer_size(const Execution *execution, size_t held, size_t stream_count);
/* Appends any number of rows of flat vectors: those at `rows`, in that order, or without them the first.
 * What reaches the disk is added to the worker's `stats.spilled_bytes`; nothing else of it but `index` is used. */
MUST_USE bool spill_append(SpillStream *stream, Worker *worker, const Vector *columns, const uint32_t *rows,
                           uint32_t count, Error *err);
/* Writes what is buffered and frees the buffer. More rows may follow, and begin a new batch. */
MUST_USE bool spill_flush(SpillStream *stream, Worker *worker, Error *err);

typedef struct {
    uint64_t rows;
    uint64_t bytes; /* As flat vectors with their text. */
    uint32_t batches;
} SpillSize;

/* Of what has been flushed. All 0 for a NULL stream. */
SpillSize spill_size(const SpillStream *stream);
/* The batch with that number: 1 to VECTOR_ROWS rows, flat, all in the arena. Fails too if the query should stop. */
MUST_USE bool spill_read(const SpillStream *stream, uint32_t number, Arena *arena, Batch *batch, Error *err);
/* Frees a stream, and forgets its blocks, before the file is closed. NULL is allowed. */
void spill_drop(SpillStream *stream);
