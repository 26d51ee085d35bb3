/* ingest/push.h: loads into a table. Small ones that arrive while another is being committed share the next segment
 * and commit. Any thread may call. */
#pragma once
#include "ingest/loader.h"
#include "ingest/turns.h"

typedef struct {
    Destination to;
    Turns turns;
} PushQueue;

void push_queue_init(PushQueue *queue, const Destination *to);

typedef struct {
    const char *table;
    const char *key;       /* An idempotency key; may be NULL. */
    const char *ingestion; /* The job that this load is; may be NULL. */
} PushTarget;

MUST_USE bool push_rows(PushQueue *queue, const PushTarget *target, const LoadRequest *request, LoadResult *result,
                        Error *err);

Uint128 key_hash(const char *key);
/* Whether the table has seen the target's key. If so, `result` is what that load answered. */
bool push_is_repeat(Catalog *catalog, const PushTarget *target, LoadResult *result);
