/* broker/scatter/attempt.h: one request for a fragment, to a peer or to this node, and the replies that have come.
 * Its rows wait here until the scatter decides that this is the attempt that counts. */
#pragma once
#include "broker/fragments/service.h"
#include "broker/scatter/dealer.h"

typedef struct Attempt {
    struct Attempt *next;
    Hand hand;
    uint32_t bucket;          /* In a stage that reads an exchange. */
    struct Attempt *original; /* The slow attempt that this one races, together with its siblings. */
    bool hedged;              /* It has such rivals, or can have none. */

    RpcCall *call; /* NULL for one that runs in this process. */
    int64_t sent_at, run_us;
    RowBytes rows;
    Parcel *parcel; /* What this process keeps for it. */
    FragmentEnd end;

    bool answered; /* Its server has taken its rows in hand, so they can no longer turn out to be stale. */
    bool complete; /* `end` has come. */
    bool chosen;   /* Its rows count, and some may have been passed on. */
    bool over;     /* It has been counted, or given up. */
} Attempt;

/* The request that a stage's attempts have in common. It borrows from the arena. */
MUST_USE bool request_make(FragmentRequest *request, const Plan *plan, const Execution *execution, Arena *arena,
                           Error *err);
/* Makes such a request the attempt's. */
MUST_USE bool request_address(FragmentRequest *request, const Attempt *attempt, const uint32_t *places, Arena *arena,
                              Error *err);
/* Keeps a reply. `end` may be NULL. */
MUST_USE bool attempt_take(Attempt *attempt, Bytes rows, const FragmentEnd *end, Arena *arena, Error *err);
/* Hangs up, and lets go of its rows. It may be called again. */
void attempt_close(Attempt *attempt, Exchanges *exchanges);
