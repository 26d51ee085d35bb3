/* query/exec/join/passes.h: joining two piles of rows on one worker. It holds as much of the right pile as fits, and
 * passes over the left one once for each such part; mostly there is one. Where the outcome for a left row depends on
 * all the parts, each pass writes the row back with what is known so far, until that is settled. */
#pragma once
#include "query/exec/join/partitions.h"

typedef struct {
    Joiner *joiner;
    SpillFile *file;
    uint32_t worker_count; /* Those that are at work, and share the allowance. */
    uint32_t stretches;    /* As for join_footprint. */
    _Atomic size_t held;

    /* A row that is written back: its own columns, a BOOLEAN for whether it has a match, and that match's values if it
     * is to keep only one. */
    Type *types;
    uint32_t own_count, column_count;
} Passes;

/* Set the members down to `stretches` first. */
MUST_USE bool passes_open(Passes *passes, const JoinSide *left, Error *err);
/* What one worker may hold now. */
size_t passes_allowance(const Passes *passes);

typedef struct {
    Pile left, right;
    Pile doubtful; /* More right rows, which can turn a JOIN_MARK's false into NULL and nothing else. */
    SpillStream
        *unmatched; /* For ASOF; may be NULL. Takes the left rows without a match, to try them on farther rows. */
} Piles;

MUST_USE bool passes_join(Passes *passes, Worker *worker, Piles piles, Error *err);
