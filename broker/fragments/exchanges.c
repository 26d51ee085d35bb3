#include "broker/fragments/exchanges.h"

#include "base/hash.h"
#include "base/time/clock.h"

static const RpcMethod read_bucket = {RPC_READ_EXCHANGE, &bucket_request__descriptor, NULL};

/* With the lock held. NULL when there is none. */
static Parcel **find_offered(const Exchanges *exchanges, uint64_t id) {
    Parcel **parcels = (Parcel **)exchanges->offered.data;
    for (size_t i = 0; i < exchanges->offered.size / sizeof(void *); i++)
        if (parcels[i]->id == id) return &parcels[i];
    return NULL;
}

bool exchanges_offer(Exchanges *exchanges, Parcel *parcel, Error *err) {
    /* A counter would start again with the process, and give another query's rows to a receiver that is late. */
    while (!parcel->id) random_bytes(&parcel->id, sizeof parcel->id);
    pthread_mutex_lock(&exchanges->lock);
    buffer_append(&exchanges->offered, (const void *)&parcel, sizeof(void *));
    bool offered = buffer_check(&exchanges->offered, err);
    exchanges->offered.failed = false;
    pthread_mutex_unlock(&exchanges->lock);
    return offered;
}

void exchanges_withdraw(Exchanges *exchanges, Parcel *parcel) {
    if (parcel && parcel->id) {
        pthread_mutex_lock(&exchanges->lock);
        Parcel **place = find_offered(exchanges, parcel->id);
        if (place) *place = *(Parcel **)(exchanges->offered.data + (exchanges->offered.size -= sizeof(void *)));
        pthread_mutex_unlock(&exchanges->lock);
    }
    shared_release(parcel);
}

Parcel *exchanges_find(Exchanges *exchanges, uint64_t id) {
    pthread_mutex_lock(&exchanges->lock);
    Parcel **place = find_offered(exchanges, id);
    Parcel *parcel = place ? shared_retain(*place) : NULL;
    pthread_mutex_unlock(&exchanges->lock);
    return parcel;
}

static Parcel *retain_offered(Exchanges *exchanges, uint64_t id, uint32_t bucket, Error *err) {
    Parcel *parcel = exchanges_find(exchanges, id);
    if (parcel && bucket < parcel->bucket_count) return parcel;
    shared_release(parcel);
    error_set(err, ERR_UNAVAILABLE, "the rows of an exchange are gone");
    return NULL;
}

typedef struct {
    PieceSink sink;
    RpcServed *call;
} RemoteReader;

static bool send_piece(PieceSink *sink, Bytes piece, bool is_last, Error *err) {
    return rpc_reply(((RemoteReader *)sink)->call, &(RpcMessage){.raw = piece}, is_last, err);
}

static bool send_bucket(void *context, RpcServed *call, const RpcMessage *message, Error *err) {
    const BucketRequest *request = (const BucketRequest *)message->body;
    AUTO(parcel_cleanup) Parcel *parcel = retain_offered(context, request->parcel, request->bucket, err);
    return parcel && parcel_send(parcel, request->bucket, &(RemoteReader){{send_piece}, call}.sink, err);
}

void exchanges_start(Exchanges *exchanges, Rpc *rpc) {
    *exchanges = (Exchanges){.rpc = rpc, .lock = PTHREAD_MUTEX_INITIALIZER};
    if (rpc) rpc_serve(rpc, &read_bucket, send_bucket, exchanges);
}

void exchanges_stop(Exchanges *exchanges) {
    if (exchanges->rpc) rpc_unserve(exchanges->rpc, &read_bucket);
    buffer_release(&exchanges->offered);
}

typedef struct {
    PieceSink pieces;
    const ExchangeInput *input;
    uint32_t bucket;
    const Plan *exchange;
    const Execution *execution;
    RowSink *sink;
    RpcInbox *inbox;
    RpcCall **calls; /* For each parcel: NULL if it is this node's, and once it has been read. */
    size_t open_count;
} Pull;

static bool start_calls(Exchanges *exchanges, Pull *pull, Error *err) {
    for (size_t i = 0; i < pull->input->n_parcels; i++) {
        const ParcelAddress *address = pull->input->parcels[i];
        if (!exchanges->rpc) continue;
        AUTO(parcel_cleanup) Parcel *own = exchanges_find(exchanges, address->id);
        if (own) continue;
        BucketRequest wanted = BUCKET_REQUEST__INIT;
        wanted.parcel = address->id;
        wanted.bucket = pull->bucket;
        TRY(pull->inbox || (pull->inbox = rpc_inbox_open(exchanges->rpc, err)));
        TRY(pull->calls[i] = rpc_call(pull->inbox, address->node, &read_bucket, &(RpcMessage){&wanted.base}, err));
        pull->open_count++;
    }
    return true;
}

static bool take_piece(PieceSink *sink, Bytes piece, bool is_last, Error *err) {
    const Pull *pull = (Pull *)sink;
    return row_piece_replay(piece, pull->exchange, pull->execution->budget, pull->sink, err);
}

static bool read_own(Exchanges *exchanges, Pull *pull, Error *err) {
    const ExchangeInput *input = pull->input;
    for (size_t i = 0; i < input->n_parcels; i++) {
        if (pull->calls[i]) continue;
        AUTO(parcel_cleanup) Parcel *parcel = retain_offered(exchanges, input->parcels[i]->id, pull->bucket, err);
        TRY(parcel && parcel_send(parcel, pull->bucket, &pull->pieces, err));
    }
    return true;
}

static bool read_remote(Pull *pull, Error *err) {
    while (pull->open_count) {
        bool moved = false;
        for (size_t i = 0; i < pull->input->n_parcels; i++) {
            RpcMessage reply;
            RpcOutcome outcome = pull->calls[i] ? rpc_take(pull->calls[i], &reply, err) : RPC_PENDING;
            if (outcome == RPC_PENDING) continue;
            moved = true;
            if (outcome == RPC_REPLY) {
                TRY(take_piece(&pull->pieces, reply.raw, false, err));
            } else if (outcome == RPC_DONE) {
                pull->calls[i] = NULL;
                pull->open_count--;
            } else {
                err->code = ERR_UNAVAILABLE;
                return error_context(err, "could not read an exchange from %s", pull->input->parcels[i]->node);
            }
        }
        TRY(execution_check(pull->execution, err));
        if (!moved) rpc_wait(pull->inbox, clock_steady() + BETWEEN_QUERY_CHECKS_US);
    }
    return true;
}

bool exchanges_read(Exchanges *exchanges, const ExchangeInput *input, uint32_t bucket, const Plan *exchange,
                    const Execution *execution, RowSink *sink, Error *err) {
    AUTO(arena_release) Arena arena = arena_make(execution->budget);
    Pull pull = {{take_piece},
                 input,
                 bucket,
                 exchange,
                 execution,
                 sink,
                 .calls = ARENA_ZEROS(&arena, RpcCall *, input->n_parcels, err)};
    bool read =
        pull.calls && start_calls(exchanges, &pull, err) && read_own(exchanges, &pull, err) && read_remote(&pull, err);
    rpc_inbox_close(pull.inbox);
    return read;
}
