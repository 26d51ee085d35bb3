#include "broker/nodes.h"

#include "base/time/clock.h"
#include "base/waiting.h"
#include "broker/nodes.pb-c.h"
#include "ingest/fixed_rows.h"

static const RpcMethod describe_method = {RPC_DESCRIBE_NODE, NULL, &node_facts__descriptor};

static NodeFacts own_facts(const BrokerParts *parts) {
    AUTO(snapshot_cleanup) const Snapshot *snapshot = catalog_snapshot(parts->catalog);
    CacheStats cache = catalog_cache_stats(parts->catalog);
    return (NodeFacts){PROTOBUF_C_MESSAGE_INIT(&node_facts__descriptor),
                       .is_maintainer = cluster_is_maintainer(parts->cluster),
                       .catalog_version = snapshot->version,
                       .memory_bytes = parts->budget->used,
                       .memory_limit = parts->budget->limit,
                       .cached_segments = cache.file_count,
                       .cached_bytes = cache.byte_count,
                       .missing_segments = cache.missing_count};
}

static bool describe(void *parts, RpcServed *call, const RpcMessage *request, Error *err) {
    NodeFacts facts = own_facts(parts);
    return rpc_reply(call, &(RpcMessage){&facts.base}, true, err);
}

void nodes_serve(const BrokerParts *parts) {
    if (cluster_rpc(parts->cluster)) rpc_serve(cluster_rpc(parts->cluster), &describe_method, describe, (void *)parts);
}

void nodes_unserve(const BrokerParts *parts) {
    if (cluster_rpc(parts->cluster)) rpc_unserve(cluster_rpc(parts->cluster), &describe_method);
}

typedef struct {
    RpcCall *call;
    RpcOutcome outcome;
    NodeFacts facts; /* With RPC_REPLY. */
    Error error;     /* Without. */
} Inquiry;

static bool is_settled(Inquiry *inquiry) {
    if (inquiry->outcome != RPC_PENDING) return true;
    RpcMessage reply;
    inquiry->outcome = rpc_take(inquiry->call, &reply, &inquiry->error);
    if (inquiry->outcome == RPC_REPLY) inquiry->facts = *(const NodeFacts *)reply.body;
    return inquiry->outcome != RPC_PENDING;
}

static bool ask_others(Rpc *rpc, const Members *members, Inquiry *inquiries, Error *err) {
    AUTO(rpc_inbox_cleanup) RpcInbox *inbox = rpc_inbox_open(rpc, err);
    TRY(inbox);
    for (uint32_t i = 0; i < members->count; i++) {
        if (i == members->self) continue;
        error_set(&inquiries[i].error, ERR_TIMEOUT, "it did not answer within a second");
        TRY(inquiries[i].call = rpc_call(inbox, members->members[i].address, &describe_method, NULL, err));
    }
    int64_t until = clock_steady() + SECOND;
    for (uint32_t i = 0; i < members->count; i++)
        while (!is_settled(&inquiries[i]) && clock_steady() < until) rpc_wait(inbox, until);
    return true;
}

static Value known(const Inquiry *inquiry, Value value) {
    return inquiry->outcome == RPC_REPLY ? value : value_null(value.type);
}

static bool add_node(Listing *rows, const Member *member, const Inquiry *inquiry, Error *err) {
    const char *roles =
        arena_printf(rows->arena, err, "%s%s%s", member->roles & ROLE_BROKER ? ",broker" : "",
                     member->roles & ROLE_SERVER ? ",server" : "", member->roles & ROLE_INGEST ? ",ingest" : "");
    TRY(roles);
    bool up = inquiry->outcome == RPC_REPLY;
    const char *state = up ? "up" : inquiry->outcome == RPC_PENDING ? "silent" : "unreachable";
    const NodeFacts *facts = &inquiry->facts;
    return LISTING_ADD(
        rows, err, cell_text(member->address), cell_text(member->url), cell_text(roles + (*roles == ',')),
        cell_text(member->release), cell_time(member->joined_at), cell_text(state),
        cell_text(up ? NULL : inquiry->error.message), known(inquiry, value_boolean(facts->is_maintainer)),
        known(inquiry, cell_count(facts->catalog_version)), known(inquiry, cell_count(facts->memory_bytes)),
        known(inquiry, cell_count(facts->memory_limit)), known(inquiry, cell_count(facts->cached_segments)),
        known(inquiry, cell_count(facts->cached_bytes)), known(inquiry, cell_count(facts->missing_segments)));
}

bool nodes_list(Listing *rows, const BrokerParts *parts, Error *err) {
    const Members *members = cluster_members(parts->cluster);
    TRY(shared_release_with(members, rows->arena, err));
    Inquiry *inquiries = ARENA_ZEROS(rows->arena, Inquiry, members->count, err);
    TRY(inquiries);
    if (members->self < members->count) inquiries[members->self] = (Inquiry){NULL, RPC_REPLY, own_facts(parts)};
    if (cluster_rpc(parts->cluster)) TRY(ask_others(cluster_rpc(parts->cluster), members, inquiries, err));
    for (uint32_t i = 0; i < members->count; i++) TRY(add_node(rows, &members->members[i], &inquiries[i], err));
    return true;
}
