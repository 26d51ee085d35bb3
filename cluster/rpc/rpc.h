/* cluster/rpc/rpc.h: calls between nodes. A call is one request and any number of replies, and ends in success or an
 * Error. Each message is a protobuf body and raw bytes. Many calls share one TLS connection to each peer. */
#pragma once
#include "base/memory.h"

#include <protobuf-c/protobuf-c.h>

typedef struct Rpc Rpc;

/* The numbers travel in the header, so they never change. */
typedef enum {
    RPC_APPLY_VERSION = 8, /* Those below are the connection's own. */
    RPC_RUN_FRAGMENT,
    RPC_READ_EXCHANGE,
    RPC_FETCH_SEGMENT,
    RPC_DESCRIBE_NODE,
    RPC_DESCRIBE_INGESTION,
    RPC_CONTROL_INGESTION,
    RPC_READ_INGESTION_ROWS,
    RPC_ASK_OF_QUERIES,
    RPC_TYPE_END,
} RpcType;

enum { RPC_MAX_MESSAGE_BYTES = 256 << 20 };

/* Received raw bytes are 16-byte aligned. */
typedef struct {
    const ProtobufCMessage *body; /* May be NULL when sending, which stands for one with no field set. */
    Bytes raw;
} RpcMessage;

typedef struct {
    RpcType type;
    const ProtobufCMessageDescriptor *request, *reply; /* Either may be NULL for no body. */
} RpcMethod;

typedef struct {
    const char *address; /* HOST:PORT to listen on; port 0 asks for any free one. */
    Bytes secret;
    Budget *budget;
    uint32_t max_handlers; /* That run at once; further requests fail with ERR_UNAVAILABLE. 0 means 1,024. */
    bool compress_local;   /* Even for a peer on this machine, where it does not pay. */
} RpcOptions;

/* Listens at once. A request of a type that has no handler yet fails with ERR_UNAVAILABLE. */
MUST_USE Rpc *rpc_start(const RpcOptions *options, Error *err);
/* No call of this node's may be open. Takes NULL too. */
void rpc_stop(Rpc *rpc);
/* With the port that was bound. */
const char *rpc_address(const Rpc *rpc);

typedef enum {
    RPC_CALLS_MADE,
    RPC_CALLS_LOST,
    RPC_CALLS_SERVED,
    RPC_CALLS_REFUSED,
    RPC_BYTES_SENT,
    RPC_BYTES_RECEIVED,
    RPC_CONNECTIONS_REFUSED,
    RPC_CONNECTIONS, /* Open now; the others count from the start. */
    RPC_COUNT_END,
} RpcCount;

uint64_t rpc_count(const Rpc *rpc, RpcCount count);

/* Serving. */

typedef struct RpcServed RpcServed;

/* Runs on a thread of its own with a query's stack, and may block or make calls. Returning ends the call. The request
 * lasts until then. */
typedef bool (*RpcHandler)(void *context, RpcServed *call, const RpcMessage *request, Error *err);

/* The method is borrowed. */
void rpc_serve(Rpc *rpc, const RpcMethod *method, RpcHandler handler, void *context);
/* Takes the handler away, cancels its calls and waits for them to return. */
void rpc_unserve(Rpc *rpc, const RpcMethod *method);
/* Waits while the caller is a window behind. ERR_CANCELLED once the call is cancelled. With `last`, the reply and the
 * call's success travel as one message, and the handler must then return true. */
MUST_USE bool rpc_reply(RpcServed *call, const RpcMessage *reply, bool last, Error *err);
/* Set when the caller hangs up or the connection is lost. It lasts until the handler returns. */
const _Atomic bool *rpc_cancelled(const RpcServed *call);
/* Sleeps until then. */
void rpc_await_cancel(RpcServed *call);

/* Calling. An inbox and its calls belong to one thread, which can so wait for many peers at once. */

typedef struct RpcInbox RpcInbox;
typedef struct RpcCall RpcCall;

MUST_USE RpcInbox *rpc_inbox_open(Rpc *rpc, Error *err);
/* Hangs up its calls. Takes NULL too. */
void rpc_inbox_close(RpcInbox *inbox);
/* For AUTO. */
INLINE void rpc_inbox_cleanup(RpcInbox **inbox) { rpc_inbox_close(*inbox); }
/* Sleeps until a reply or an end has arrived since the last wait, or until that time by clock_steady.
 * It is also what reads the sockets, so a thread that only polls rpc_take sees a reply up to 25 ms late. A time that
 * has passed reads without sleeping. */
void rpc_wait(RpcInbox *inbox, int64_t until);

/* Never waits for the network, and does not borrow the request. It fails only for want of memory or past the size
 * limit: a peer that is out of reach shows in rpc_take. */
MUST_USE RpcCall *rpc_call(RpcInbox *inbox, const char *address, const RpcMethod *method, const RpcMessage *request,
                           Error *err);

typedef enum {
    RPC_PENDING,
    RPC_REPLY, /* It lasts until the next rpc_take or rpc_hang_up of this call. */
    RPC_DONE,
    RPC_FAILED, /* With the handler's error. */
    RPC_LOST,   /* ERR_UNAVAILABLE with the cause: no connection, a refused one, or a peer silent for seconds. */
} RpcOutcome;

/* Never waits. Replies that are not taken hold their handler back, and no other call. */
RpcOutcome rpc_take(RpcCall *call, RpcMessage *reply, Error *err);
/* Microseconds for which the peer has sent nothing at all, counted from the call's start at most. A peer with open
 * calls is pinged every 50 ms of silence, so a long one means that it is stopped or cut off, not that it is busy. */
int64_t rpc_silence(const RpcCall *call);
/* Frees the call, and cancels it if it has not ended. */
void rpc_hang_up(RpcCall *call);
