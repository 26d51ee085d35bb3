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

static bool is_settled(Inquiry *inquiry) {
    if (inquiry->call && inquiry->outcome == RPC_PENDING)
        inquiry->outcome = rpc_take(inquiry->call, &inquiry->reply, &inquiry->error);
    return !inquiry->call || inquiry->outcome != RPC_PENDING;
}

static void close_inbox(void *inbox) { rpc_inbox_close(inbox); }

bool nodes_ask(const BrokerParts *parts, const RpcMethod *method, const RpcMessage *request, Arena *arena,
               Inquiries *asked, Error *err) {
    const Members *members = asked->members = cluster_members(parts->cluster);
    TRY(shared_release_with(members, arena, err));
    Inquiry *inquiries = asked->of_members = ARENA_ZEROS(arena, Inquiry, members->count, err);
    if (!inquiries || !cluster_rpc(parts->cluster)) return inquiries;
    RpcInbox *inbox = rpc_inbox_open(cluster_rpc(parts->cluster), err);
    TRY(inbox && arena_defer(arena, close_inbox, inbox, err));
    for (uint32_t i = 0; i < members->count; i++) {
        if (i == members->self) continue;
        error_set(&inquiries[i].error, ERR_TIMEOUT, "it did not answer within a second");
        TRY(inquiries[i].call = rpc_call(inbox, members->members[i].address, method, request, err));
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
    const NodeFacts *facts = up ? (const NodeFacts *)inquiry->reply.body : &(NodeFacts){0};
    return LISTING_ADD(
        rows, err, cell_text(member->address), cell_text(member->url), cell_text(roles + (*roles == ',')),
        cell_text(member->release), cell_time(member->joined_at), cell_text(state),
        cell_text(up ? NULL : inquiry->error.message), known(inquiry, value_boolean(facts->is_maintainer)),
        known(inquiry, cell_count(facts->catalog_version)), known(inquiry, cell_count(facts->memory_bytes)),
        known(inquiry, cell_count(facts->memory_limit)), known(inquiry, cell_count(facts->cached_segments)),
        known(inquiry, cell_count(facts->cached_bytes)), known(inquiry, cell_count(facts->missing_segments)));
}

bool nodes_list(Listing *rows, const BrokerParts *parts, Error *err) {
    Inquiries asked;
    NodeFacts own = own_facts(parts);
    TRY(nodes_ask(parts, &describe_method, NULL, rows->arena, &asked, err));
    const Members *members = asked.members;
    if (members->self < members->count) asked.of_members[members->self] = (Inquiry){NULL, RPC_REPLY, {&own.base}};
    for (uint32_t i = 0; i < members->count; i++) TRY(add_node(rows, &members->members[i], &asked.of_members[i], err));
    return true;
}
