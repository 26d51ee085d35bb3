#include "broker/queries/lookup.h"

#include "broker/nodes.h"
#include "broker/queries/registry.h"

/* The request is a Question's byte and then an id. To a cancel, a reply with any bytes means that it was found. */
static const RpcMethod ask_method = {RPC_ASK_OF_QUERIES};

typedef enum { ASK_FOR_RECORDS = 'r', ASK_TO_CANCEL = 'c' } Question;

static bool answer(const BrokerParts *parts, Bytes request, Buffer *reply, Error *err) {
    if (!request.size) return error_set(err, ERR_CORRUPT, "a question about queries is malformed");
    Bytes id = {request.data + 1, request.size - 1};
    if (*request.data != ASK_TO_CANCEL)
        registry_write(parts->queries, id, reply);
    else if (registry_cancel(parts->queries, id))
        buffer_char(reply, 1);
    return buffer_check(reply, err);
}

static bool answer_peer(void *context, RpcServed *call, const RpcMessage *request, Error *err) {
    AUTO(buffer_release) Buffer reply = {0};
    return answer(context, request->raw, &reply, err) &&
           rpc_reply(call, &(RpcMessage){.raw = buffer_bytes(&reply)}, true, err);
}

void queries_serve(const BrokerParts *parts) {
    if (cluster_rpc(parts->cluster)) rpc_serve(cluster_rpc(parts->cluster), &ask_method, answer_peer, (void *)parts);
}

void queries_unserve(const BrokerParts *parts) {
    if (cluster_rpc(parts->cluster)) rpc_unserve(cluster_rpc(parts->cluster), &ask_method);
}

typedef struct {
    const char *node;
    Bytes bytes;
} Reply;

typedef struct {
    Reply *items;
    uint32_t count;
    const char *silence; /* Which node did not answer, and why; or NULL. */
} Replies;

static bool ask_all(const BrokerParts *parts, Question question, const char *id, Arena *arena, Replies *replies,
                    Error *err) {
    AUTO(buffer_release) Buffer own = {.budget = arena->budget};
    const char *request = arena_printf(arena, err, "%c%s", question, id);
    Inquiries asked;
    *replies = (Replies){0};
    TRY(request && answer(parts, bytes_of(request), &own, err) &&
        nodes_ask(parts, &ask_method, &(RpcMessage){.raw = bytes_of(request)}, arena, &asked, err));
    const Members *members = asked.members;
    Reply mine = {members->self < members->count ? members->members[members->self].address : NULL,
                  {arena_text(arena, buffer_bytes(&own), err), own.size}};
    TRY(mine.bytes.data && ARENA_PUSH(arena, replies->items, replies->count, mine, err));
    for (uint32_t i = 0; i < members->count; i++) {
        const Inquiry *inquiry = &asked.of_members[i];
        Reply reply = {members->members[i].address, inquiry->reply.raw};
        if (inquiry->outcome == RPC_REPLY)
            TRY(ARENA_PUSH(arena, replies->items, replies->count, reply, err));
        else if (i != members->self)
            TRY(replies->silence = arena_printf(arena, err, "node %s: %s", reply.node, inquiry->error.message));
    }
    return true;
}

bool queries_list(Listing *rows, const BrokerParts *parts, const char **warning, Error *err) {
    Replies replies;
    TRY(ask_all(parts, ASK_FOR_RECORDS, "", rows->arena, &replies, err));
    for (const Reply *reply = replies.items; reply < replies.items + replies.count; reply++) {
        for (WireReader in = {reply->bytes}; in.rest.size;) {
            QueryRecord record = record_read(&in);
            TRY(wire_check(&in, "a list of queries", err) && record_add_row(rows, &record, reply->node, err));
        }
    }
    *warning = NULL;
    return !replies.silence ||
           (*warning = arena_printf(rows->arena, err, "sys.queries lacks the rows of %s", replies.silence));
}

static bool not_found(const Replies *replies, const char *id, const char *how, Error *err) {
    if (replies->silence)
        return error_set(err, ERR_UNAVAILABLE, "could not look for the query \"%.100s\" on %s", id, replies->silence);
    error_set(err, ERR_NOT_FOUND, "no query with the id \"%.100s\" is %s", id, how);
    return error_hint(err, "sys.queries lists them");
}

bool queries_cancel(const BrokerParts *parts, const char *id, Error *err) {
    if (registry_cancel(parts->queries, bytes_of(id))) return true;
    AUTO(arena_release) Arena arena = arena_make(NULL); /* It must work when a query has taken all the memory. */
    Replies replies;
    TRY(ask_all(parts, ASK_TO_CANCEL, id, &arena, &replies, err));
    for (uint32_t i = 0; i < replies.count; i++)
        if (replies.items[i].bytes.size) return true;
    return not_found(&replies, id, "running", err);
}

bool queries_put_profile(const BrokerParts *parts, const char *id, Buffer *json, Error *err) {
    AUTO(arena_release) Arena arena = arena_make(parts->budget);
    Replies replies;
    QueryRecord last = {0};
    const char *node = NULL;
    TRY(ask_all(parts, ASK_FOR_RECORDS, id, &arena, &replies, err));
    for (const Reply *reply = replies.items; reply < replies.items + replies.count; reply++) {
        for (WireReader in = {reply->bytes}; in.rest.size;) {
            QueryRecord record = record_read(&in);
            TRY(wire_check(&in, "a query's record", err));
            if (record.started_at < last.started_at) continue;
            last = record;
            node = reply->node;
        }
    }
    return last.id.size ? record_put_profile(json, &last, node, &arena, err)
                        : not_found(&replies, id, "running or remembered", err);
}
