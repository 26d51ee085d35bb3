#include "cluster/rpc/state.h"

#include "base/meter.h"

/* It is freed once it is neither listed nor running. */
struct RpcServed {
    Channel channel; /* Listed until the caller hangs up, or the handler has returned and all is sent. */
    STAILQ_ENTRY(RpcServed) link;
    Connection *connection;
    RpcType type;
    Service service;
    Packet *request;
    _Atomic bool cancelled;
    /* Under the connection's lock: */
    pthread_cond_t changed;
    uint64_t window_used;
    bool running, ended;
};

RpcServed *served_pop(ServedQueue *queue) {
    RpcServed *call = STAILQ_FIRST(queue);
    if (call) STAILQ_REMOVE_HEAD(queue, link);
    return call;
}

static void cancel(RpcServed *call) {
    call->cancelled = true;
    pthread_cond_broadcast(&call->changed);
}

static void drop(Connection *connection, Channel *channel, const void *unused) {
    RpcServed *call = (RpcServed *)channel;
    channel_unlist(connection, channel);
    if (call->running) {
        cancel(call);
        return;
    }
    pthread_cond_destroy(&call->changed);
    memory_free(NULL, call, sizeof *call);
}

void serving_lose_all(Connection *connection) { channels_visit(connection, drop, NULL); }

void serving_drained(Connection *connection, Channel *channel) {
    if (!((RpcServed *)channel)->running) drop(connection, channel, NULL);
}

/* Queues the end of the call: success when there is no `why`. It is outside the budget, which may be the reason. */
static bool queue_end(RpcServed *call, const Error *why, Error *err) {
    FrameFailure failure = why ? failure_of(why) : (FrameFailure){0};
    Packet *end =
        packet_of(why ? FRAME_MODE__FAILURE : FRAME_MODE__DONE, why ? &(RpcMessage){&failure.base} : NULL, NULL, err);
    TRY(end);
    call->ended = true;
    channel_queue(call->connection, &call->channel, end);
    return true;
}

static bool not_served(const Rpc *rpc, Error *err) {
    return error_set(err, ERR_UNAVAILABLE, "node %s does not take this request now: it may be starting or stopping",
                     rpc->address);
}

static bool reserve_handler(Rpc *rpc, uint32_t type, Service *reserved, Error *err) {
    pthread_mutex_lock(&rpc->work_lock);
    Service *service = type < RPC_TYPE_END && rpc->services[type].handler ? &rpc->services[type] : NULL;
    bool has_room = rpc->handler_count < rpc->max_handlers;
    if (service && has_room) {
        rpc->handler_count++;
        service->running++;
        *reserved = *service;
    }
    pthread_mutex_unlock(&rpc->work_lock);
    if (!service) return not_served(rpc, err);
    return has_room ||
           error_set(err, ERR_UNAVAILABLE, "node %s is busy: it is serving %u calls", rpc->address, rpc->max_handlers);
}

static void release_handler(Rpc *rpc, RpcType type) {
    pthread_mutex_lock(&rpc->work_lock);
    rpc->handler_count--;
    if (!--rpc->services[type].running && !rpc->services[type].handler) pthread_cond_broadcast(&rpc->work_ended);
    pthread_mutex_unlock(&rpc->work_lock);
}

static bool turn_away(RpcServed *call, const Error *why, Error *err) {
    rpc_add_count(call->connection->rpc, RPC_CALLS_REFUSED, 1);
    return queue_end(call, why, err);
}

static bool add_to_request(RpcServed *call, const Frame *frame, Error *err) {
    Connection *connection = call->connection;
    Packet *request = call->channel.incoming;
    TRY(packet_add_frame(request, frame, err));
    if (!packet_is_done(request)) return true;
    call->channel.incoming = NULL;
    Error why;
    if (!reserve_handler(connection->rpc, request->type, &call->service, &why)) {
        packet_free(request);
        return turn_away(call, &why, err);
    }
    call->type = (RpcType)request->type;
    call->request = request;
    call->running = true;
    connection_retain(connection);
    STAILQ_INSERT_TAIL(&connection->admitted, call, link);
    return true;
}

static bool begin_request(Connection *connection, const Frame *frame, Error *err) {
    if (connection->channel_count == MAX_CALLS) return error_set(err, ERR_LIMIT, "%d calls are open", MAX_CALLS);
    RpcServed *call = memory_alloc(NULL, sizeof *call, err);
    TRY(call);
    *call = (RpcServed){.connection = connection, .changed = PTHREAD_COND_INITIALIZER};
    channel_list(connection, &call->channel, frame->header.coordination_id);
    Error why;
    call->channel.incoming = packet_expect(&frame->header, connection->rpc->budget, &why);
    return call->channel.incoming ? add_to_request(call, frame, err) : turn_away(call, &why, err);
}

/* Frames may still come for a call that has ended here. */
bool serving_take_frame(Connection *connection, const Frame *frame, Error *err) {
    Channel *channel = channel_find(connection, frame->header.coordination_id);
    RpcServed *call = (RpcServed *)channel;
    switch (frame->header.mode) {
    case FRAME_MODE__REQUEST:
        return call ? frame_malformed(err, "its call is open already") : begin_request(connection, frame, err);
    case FRAME_MODE__CHUNK:
        if (!call || call->ended) return true;
        return channel->incoming ? add_to_request(call, frame, err) : frame_malformed(err, "it is out of order");
    case FRAME_MODE__CANCEL:
        if (call) drop(connection, channel, NULL);
        return true;
    case FRAME_MODE__CREDIT:
        if (!call) return true;
        if (frame->header.credit > call->window_used) return frame_malformed(err, "it credits more than was sent");
        call->window_used -= frame->header.credit;
        pthread_cond_broadcast(&call->changed);
        return true;
    default: return frame_malformed(err, "its mode is not one of a caller");
    }
}

static bool run_handler(RpcServed *call, Error *err) {
    AUTO(arena_release) Arena arena = arena_make(call->connection->rpc->budget);
    RpcMessage request;
    TRY(packet_decode(call->request, call->service.method->request, &arena, &request, err));
    return call->service.handler(call->service.context, call, &request, err);
}

void served_run(RpcServed *call, const Error *refusal) {
    Connection *connection = call->connection;
    Rpc *rpc = connection->rpc;
    Error why = refusal ? *refusal : (Error){0}, err;
    rpc_add_count(rpc, refusal ? RPC_CALLS_REFUSED : RPC_CALLS_SERVED, 1);
    bool succeeded = !refusal && run_handler(call, &why);
    packet_free(call->request);
    release_handler(rpc, call->type);

    connection_lock(connection);
    /* A caller that still listens did not ask for the cancellation, and may try another node. */
    if (call->cancelled) succeeded = not_served(rpc, &why);
    if (call->channel.listed && !call->ended && !queue_end(call, succeeded ? NULL : &why, &err))
        connection_close(connection, &err);
    call->running = false;
    if (STAILQ_EMPTY(&call->channel.outgoing))
        drop(connection, &call->channel, NULL);
    else
        connection_send(connection);
    connection_unlock(connection);
    connection_release(connection);
}

bool rpc_reply(RpcServed *call, const RpcMessage *reply, bool last, Error *err) {
    Connection *connection = call->connection;
    Packet *packet = packet_of(FRAME_MODE__RESPONSE, reply, connection->rpc->budget, err);
    TRY(packet);
    packet->last = last;
    connection_lock(connection);
    while (call->window_used >= WINDOW_BYTES && !call->cancelled) {
        AUTO(meter_end_wait) uint64_t since = meter_ticks();
        pthread_cond_wait(&call->changed, &connection->lock);
    }
    bool wanted = !call->cancelled;
    if (wanted) {
        ASSERT(!call->ended);
        call->ended = last;
        call->window_used += packet_cost(packet);
        channel_queue(connection, &call->channel, packet);
        connection_send(connection);
    }
    connection_unlock(connection);
    if (wanted) return true;
    packet_free(packet);
    return error_set(err, ERR_CANCELLED, "the call was cancelled");
}

const _Atomic bool *rpc_cancelled(const RpcServed *call) { return &call->cancelled; }

void rpc_await_cancel(RpcServed *call) {
    connection_lock(call->connection);
    while (!call->cancelled) pthread_cond_wait(&call->changed, &call->connection->lock);
    connection_unlock(call->connection);
}

void rpc_serve(Rpc *rpc, const RpcMethod *method, RpcHandler handler, void *context) {
    pthread_mutex_lock(&rpc->work_lock);
    Service *service = &rpc->services[method->type];
    *service = (Service){method, handler, context, service->running};
    pthread_mutex_unlock(&rpc->work_lock);
}

static void cancel_of_method(Connection *connection, Channel *channel, const void *method) {
    RpcServed *call = (RpcServed *)channel;
    if (call->running && call->type == ((const RpcMethod *)method)->type) cancel(call);
}

static void cancel_on_connection(Connection *connection, void *method) {
    if (!connection->dialled) channels_visit(connection, cancel_of_method, method);
}

void rpc_unserve(Rpc *rpc, const RpcMethod *method) {
    rpc_serve(rpc, method, NULL, NULL);
    connections_visit(rpc, cancel_on_connection, (void *)method);
    pthread_mutex_lock(&rpc->work_lock);
    while (rpc->services[method->type].running) pthread_cond_wait(&rpc->work_ended, &rpc->work_lock);
    pthread_mutex_unlock(&rpc->work_lock);
}
