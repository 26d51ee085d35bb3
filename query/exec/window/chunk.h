/* query/exec/window/chunk.h: sorted rows in memory, and the window functions that run on them.
 *
 *   0 .......... first ........ kept ........ end .......... count
 *   | given before |   given from this chunk    | not yet known |
 *
 * A chunk may begin and end inside a partition. The rows from `kept` on begin the next one, and each call remembers
 * what it needs of those before. Calls that need the partition's end are told of it by lookahead.h. */
#pragma once
#include "query/execution.h"
#include "query/plan/window.h"

/* What was dropped of the partition of row 0. */
typedef struct {
    uint64_t rows, groups; /* The group of row 0 is not among them. */
    uint64_t peers;        /* Among those rows, of row 0. */
} Dropped;

/* What a call knows of the rows that an unbounded edge reaches outside the chunk: those dropped, or those ahead. */
typedef struct {
    uint64_t count; /* Of those that count. */
    Value value;    /* Its text is in `bytes`. */
    Buffer bytes;   /* Or else an accumulator's state. */
} Memory;

/* Whether the call must be told of the rows after a chunk, to give any result before its partition ends. */
INLINE bool looks_ahead(const WindowCall *call) {
    return window_reads_frame(call->function) && call->function != WINDOW_NTH_VALUE &&
           call->frame.end.kind == EDGE_UNBOUNDED;
}

typedef struct {
    const Plan *plan;
    const Execution *execution;
    Arena *arena;
    Error *err;
    const Vector *columns;
    uint32_t count, first, end, kept;
    Dropped dropped;
    uint64_t only_partition; /* The size of the partition, if there is only one and that is known; otherwise 0. */
    /* If the chunk is of a partition that was set aside: for each call that looks ahead, the rows after the chunk. */
    const Memory *const *aheads;

    uint32_t *starts, *ends; /* Of each row's partition. */
    /* Each row's group of peers, and where each group starts, with `count` last. NULL if no call asks. */
    uint32_t *groups, *group_starts;
} Chunk;

INLINE uint32_t peers_start(const Chunk *chunk, uint32_t row) { return chunk->group_starts[chunk->groups[row]]; }
INLINE uint32_t peers_end(const Chunk *chunk, uint32_t row) { return chunk->group_starts[chunk->groups[row] + 1]; }
INLINE uint32_t last_partition(const Chunk *chunk) { return chunk->starts[chunk->count - 1]; }
/* Whether the row's partition began before the chunk. */
INLINE bool continues(const Chunk *chunk, uint32_t row) { return !chunk->starts[row] && chunk->dropped.rows; }

/* The rows of a column that count for a call. */
typedef struct {
    uint32_t *before; /* How many lie before each row, and before the end. */
    uint32_t *rows;
} Passing;

/* chunk.c */
/* Where the row's partition ends, among `count` rows in order. */
uint32_t partition_end(const Plan *plan, const Vector *columns, uint32_t count, uint32_t row);
MUST_USE bool chunk_find_partitions(Chunk *chunk);
/* What will have been dropped when the row `kept` is the first. */
Dropped chunk_dropped(const Chunk *chunk);
/* A column or a constant, for all the rows. */
MUST_USE bool chunk_read(const Chunk *chunk, const Expr *operand, Vector *out);
/* Sets the flag of each row after the first whose value differs from the one before. */
void flag_changes(const Vector *values, uint32_t count, uint8_t *flags);
/* `skipped` has a flag for each row, or is NULL. */
MUST_USE bool chunk_count(const Chunk *chunk, const uint8_t *skipped, Passing *passing);

/* Ranges of rows, which are empty unless the start is before the end. */
typedef struct {
    uint32_t *starts, *ends;
} Ranges;

enum { MOST_PIECES = 3 };

/* The frames of the rows to give. EXCLUDE cuts each into pieces, in order. */
typedef struct {
    uint32_t count, piece_count;
    Ranges pieces[MOST_PIECES];
    uint32_t *of_rows; /* From `first` on. Neighbours with equal frames share one. */
    /* So many frames, the first, also hold all the rows that were dropped. */
    uint32_t reaching_back;
} Frames;

/* frames.c */
/* The frame of each row from `first` on, as if the chunk ended the partition, and before EXCLUDE. */
MUST_USE bool frame_edges(const Chunk *chunk, const WindowFrame *frame, Ranges *edges);
/* The first row whose frame later rows may add to. */
uint32_t frame_settled(const Chunk *chunk, Ranges edges);
/* The same for frames with an unbounded end, if it is enough that they hold all the rows from `horizon` on. */
uint32_t open_frame_settled(const Chunk *chunk, const WindowFrame *frame, Ranges edges, uint32_t horizon);
/* The first row that the frames from `row` on read, other than by an unbounded start. */
MUST_USE bool frame_needs(const Chunk *chunk, const WindowFrame *frame, Ranges edges, uint32_t row, uint32_t *needed);
MUST_USE bool frames_make(const Chunk *chunk, const WindowFrame *frame, Ranges edges, Frames *frames);

Memory memory_make(const Plan *plan, uint32_t call, Budget *budget);
MUST_USE bool memory_keep(Memory *memory, Value value, Error *err);
/* A copy that lasts as long as the chunk. */
MUST_USE bool memory_recall(const Memory *memory, const Chunk *chunk, Value *value);

/* Each of these gives a call's values for the rows from `first` to `end`, and brings its memory up to `kept`.
 * `ahead` is the call's among the chunk's `aheads`, or NULL.
 * A `prepend` adds all of a chunk's rows to such a Memory of those that follow them. */
/* ranks.c */
uint32_t rank_settled(const Chunk *chunk, const WindowCall *call);
MUST_USE bool rank_rows(const Chunk *chunk, const WindowCall *call, Vector *out);
/* values.c */
MUST_USE bool shift_settled(const Chunk *chunk, const WindowCall *call, uint32_t *settled);
MUST_USE bool shift_needs(const Chunk *chunk, const WindowCall *call, uint32_t row, uint32_t *needed);
MUST_USE bool shift_rows(const Chunk *chunk, const WindowCall *call, Vector *out);
/* The last row from which on there are still as many that count as NTH_VALUE asks for. */
MUST_USE bool nth_horizon(const Chunk *chunk, const WindowCall *call, uint32_t *horizon);
MUST_USE bool pick_from_frames(const Chunk *chunk, const WindowCall *call, const Frames *frames, Memory *memory,
                               const Memory *ahead, Vector *out);
MUST_USE bool pick_prepend(const Chunk *chunk, const WindowCall *call, Memory *ahead);
/* aggregates.c */
/* Whether a few words can stand for any number of its rows. */
bool aggregate_can_forget(const Aggregate *aggregate);
/* Whether `ahead` must stand for the whole partition instead, so that all its rows get a sum that is rounded alike. */
INLINE bool wants_total(const WindowCall *call) {
    return call->function == WINDOW_AGGREGATE && frame_is_partition(&call->frame);
}
MUST_USE bool aggregate_frames(const Chunk *chunk, const WindowCall *call, const Frames *frames, Memory *memory,
                               const Memory *ahead, Vector *out);
MUST_USE bool aggregate_prepend(const Chunk *chunk, const WindowCall *call, Memory *ahead);
/* ERR_DATA for the n of NTILE or NTH_VALUE. Returns false. */
bool amount_too_small(const WindowCall *call, Error *err);

/* calls.c */
/* Whether a partition gives no row before its end is known, but need not be in memory at once. */
bool calls_wait_for_ends(const Plan *plan, bool knows_size);
/* The frame_edges of each call that has a frame. */
MUST_USE Ranges *calls_find_edges(const Chunk *chunk);
/* Sets `end` and `kept`, for a chunk whose last partition may go on. */
MUST_USE bool calls_settle(Chunk *chunk, const Ranges *edges);
/* `memories` and `results` have a place for each call. */
MUST_USE bool calls_compute(const Chunk *chunk, const Ranges *edges, Memory *memories, Vector *results);
