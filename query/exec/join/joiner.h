/* query/exec/join/joiner.h: the state of one join, shared by its set-up (join.c), its work on rows (probe.c), and
 * what it does when the right side does not fit (spilled.h). */
#pragma once
#include "query/exec/join/nearest.h"
#include "query/exec/join/side.h"

typedef struct {
    Vector *columns;
    Facts *facts;
    uint32_t count;
} HeldRows;

typedef struct {
    Operator op; /* Takes the left side's rows. */
    const Join *join;
    Arena arena;                      /* All that depends on the right side's rows. */
    uint32_t left_count, right_count; /* Columns. The second is 0 when only the right side's keys matter. */

    /* The plan's keys, then any equalities that a JOIN_MARK's test consists of. */
    JoinKey *keys;
    uint32_t key_count;
    JoinSide right;
    HeldRows held;           /* The right side's values. */
    struct Spilled *spilled; /* NULL unless they are on disk instead. */
    KeyMap *members; /* Once they have outgrown memory: for each of the plan's keys, its values, if it has `bits`. */
    KeyColumn *key_columns;
    JoinIndex index;           /* By the plan's keys. */
    JoinIndex equal, doubtful; /* For such a test: by all the keys, and the rows that have a NULL to test. */
    Nearest nearest;
    _Atomic uint8_t *matched; /* For each held row, in the kinds that ask. */

    Program left_program, pair_program;
    const Step **key_steps, *ordered, *filter, *test;
    EntryNumbers *known; /* For each worker, for each key. */
    Arena *spares;
    Shape output;
} Joiner;

INLINE bool join_pads_right(JoinKind kind) { return kind == JOIN_LEFT || kind == JOIN_FULL || kind == JOIN_SINGLE; }
INLINE bool join_pads_left(JoinKind kind) { return kind == JOIN_RIGHT || kind == JOIN_FULL; }
INLINE bool join_gives_only_left(JoinKind kind) { return kind == JOIN_SEMI || kind == JOIN_ANTI || kind == JOIN_MARK; }
INLINE bool join_gives_only_right(JoinKind kind) { return kind == JOIN_RIGHT_SEMI || kind == JOIN_RIGHT_ANTI; }
/* Whether a left row without a match leaves no trace. */
INLINE bool join_needs_match(JoinKind kind) { return !join_pads_right(kind) && kind != JOIN_ANTI && kind != JOIN_MARK; }

/* Whether it matters only that the right side has a key. */
INLINE bool joiner_needs_only_members(const Joiner *joiner) {
    return join_gives_only_left(joiner->join->kind) && !joiner->op.plan->filter && !joiner->join->test;
}

/* Makes the holder's rows the held ones. */
MUST_USE bool joiner_hold(Joiner *joiner, Holder *holder, Error *err);
MUST_USE bool joiner_index(Joiner *joiner, Error *err);
/* The rest of what depends on the held rows, once the left side is open. */
MUST_USE bool joiner_await_left(Joiner *joiner, Error *err);

/* The rows of a column that holds each mark. */
enum { MARK_NULL, MARK_FALSE, MARK_TRUE };

MUST_USE bool probe_push(Operator *op, const Rows *rows, Error *err);
/* For held rows that are only a part of the right side. Gives each left row's mark, or else its match or 0. Where a row
 * may have many matches they are passed on, and the number says only whether there was one. */
MUST_USE const uint32_t *probe_part(Joiner *joiner, const Rows *rows, Error *err);
/* ERR_DATA for a JOIN_SINGLE's second match. Returns false. */
bool probe_second_match(Error *err);
/* After the left side's last row: passes on the held rows that were matched, or those that were not. Without a
 * worker it uses all. */
MUST_USE bool probe_push_held(Joiner *joiner, const Worker *worker, Error *err);
