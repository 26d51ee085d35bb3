/* ingest/turns.h: small writes to a table take turns, and those that arrive while one is being committed share the next
 * segment and commit. Any thread may call. */
#pragma once
#include "base/error.h"

#include <pthread.h>
#include <sys/queue.h>

enum { SMALL_WRITE_BYTES = 256 << 10, SMALL_WRITE_ROWS = 4096, MOST_SHARING_WRITES = 256 };

typedef struct Turn Turn;

/* Only writes of one kind share a commit. */
typedef struct {
    /* Whether together they would give the rows that they do apart. */
    bool (*agree)(const Turn *a, const Turn *b);
    bool (*commit_alone)(Turn *turn, Error *err);
    bool (*commit_together)(Turn *const *turns, uint32_t count, Error *err);
} TurnKind;

/* The start of a write whose rows are known to fit the table. Set the first three. */
struct Turn {
    const TurnKind *kind;
    const char *table;
    size_t byte_count;

    TAILQ_ENTRY(Turn) link;
    pthread_cond_t called;
    bool answered, committed;
    Error *err;
};

typedef struct {
    pthread_mutex_t lock;
    TAILQ_HEAD(, Turn) waiting; /* Or being committed. */
} Turns;

void turns_init(Turns *turns);
MUST_USE bool turns_commit(Turns *turns, Turn *turn, Error *err);
