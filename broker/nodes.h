/* broker/nodes.h: the rows of sys.nodes. The list of members gives who they are, and each is asked how it is doing. */
#pragma once
#include "broker/broker.h"
#include "broker/listing.h"

#define NODE_COLUMNS                                                                                          \
    {                                                                                                         \
        {"address", TYPE_VARCHAR}, {"url", TYPE_VARCHAR}, {"roles", TYPE_VARCHAR}, {"release", TYPE_VARCHAR}, \
            {"joined_at", TYPE_TIMESTAMP}, {"state", TYPE_VARCHAR}, {"error", TYPE_VARCHAR},                  \
            {"is_maintainer", TYPE_BOOLEAN}, {"catalog_version", TYPE_BIGINT}, {"memory_bytes", TYPE_BIGINT}, \
            {"memory_limit", TYPE_BIGINT}, {"cached_segments", TYPE_BIGINT}, {"cached_bytes", TYPE_BIGINT},   \
            {"missing_segments", TYPE_BIGINT},                                                                \
    }

typedef struct {
    RpcCall *call;
    RpcOutcome outcome; /* RPC_PENDING for this node, which is not asked. */
    RpcMessage reply;   /* With RPC_REPLY. */
    Error error;        /* Without. */
} Inquiry;

typedef struct {
    const Members *members;
    Inquiry *of_members;
} Inquiries;

/* Asks every other member for one reply, and gives them a second. The result lasts as long as the arena. */
MUST_USE bool nodes_ask(const BrokerParts *parts, const RpcMethod *method, const RpcMessage *request, Arena *arena,
                        Inquiries *asked, Error *err);

/* Waits at most a second for those that do not answer. */
MUST_USE bool nodes_list(Listing *rows, const BrokerParts *parts, Error *err);

/* Begins and ends answering other nodes. They do nothing on a single node. */
void nodes_serve(const BrokerParts *parts);
void nodes_unserve(const BrokerParts *parts);
