/* broker/fragments/service.h: the server's end of a fragment, for a broker on another node or in this process.
 * Any thread may call. */
#pragma once
#include "broker/fragments/exchanges.h"
#include "broker/parts.h"

typedef struct {
    const BrokerParts *parts;
    Exchanges exchanges;
    _Atomic bool stopping;
    _Atomic uint32_t awaited_calls; /* Those that began before it was stopping. */
} FragmentService;

extern const RpcMethod run_fragment_method;

void fragment_service_start(FragmentService *service, const BrokerParts *parts);
/* Gives the fragments that peers are running here a few seconds to end, since no replica can take over one whose rows
 * have begun to reach the client, and then cancels them. */
void fragment_service_stop(FragmentService *service);

/* Takes the replies to one request, in order. `end` is NULL for all but the last. Both last for the call. */
typedef struct ReplySink {
    bool (*write)(struct ReplySink *sink, Bytes rows, const FragmentEnd *end, Error *err);
    bool (*turn_heavy)(struct ReplySink *sink, Error *err);
} ReplySink;

/* Does what a request says. `*kept` is NULL, or a parcel for the caller to withdraw, even after a failure. */
MUST_USE bool fragment_serve(FragmentService *service, const FragmentRequest *request, const _Atomic bool *cancelled,
                             ReplySink *replies, Parcel **kept, Error *err);

/* The scan at the heart of that, for a broker that needs no wire form. It fills in the counts of `end`, or else the
 * segments that this node lacks, in which case any rows that it wrote do not count. `end` borrows from `arena`. */
MUST_USE bool fragment_scan(const BrokerParts *parts, const Plan *fragment, const SegmentSet *set, bool may_fetch,
                            const Execution *settings, RowSink *sink, Arena *arena, FragmentEnd *end, Error *err);
