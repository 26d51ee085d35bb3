/* Only the client's asynchronous calls are used: its blocking ones have no time limit, and one that is made as the
 * session expires may never return. */
#include "base/time/clock.h"
#include "cluster/zookeeper/session_state.h"

#include <stdarg.h>
#include <stdio.h>

enum { LONGEST_SILENCE = 5 * SECOND };

ZkRequest zk_request(const ZkSession *zk, ZkVerb verb, const char *format, ...) {
    ZkRequest request = {verb, .version = ANY_VERSION};
    char *end = stpcpy(request.path, zk->chroot);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(end, (size_t)(request.path + sizeof request.path - end), format, arguments);
    va_end(arguments);
    return request;
}

static bool is_answer(int status) {
    return status == ZOK || status == ZNONODE || status == ZNODEEXISTS || status == ZBADVERSION || status == ZNOTEMPTY;
}

static void on_done(int status, const void *context) {
    Slot *slot = (Slot *)context;
    Flight *flight = slot->flight;
    ZkSession *zk = flight->zk;
    pthread_mutex_lock(&zk->lock);
    slot->request.status = status;
    if (!is_answer(status)) flight->failure = status;
    flight->heard_at = clock_steady();
    if (!--flight->pending) flight_end(flight);
    pthread_mutex_unlock(&zk->lock);
}

static void on_synced(int status, const char *path, const void *context) { on_done(status, context); }

static void on_stat(int status, const struct Stat *stat, const void *context) {
    if (status == ZOK) ((Slot *)context)->request.stat = *stat;
    on_done(status, context);
}

static void on_value(int status, const char *value, int size, const struct Stat *stat, const void *context) {
    Slot *slot = (Slot *)context;
    if (status == ZOK) {
        Error err;
        Bytes copy = {value, (size_t)MAX(size, 0)}; /* -1 for no value. */
        if (!(copy.data = arena_text(&slot->flight->arena, copy, &err))) status = ZSYSTEMERROR;
        slot->request.value = copy;
    }
    on_stat(status, stat, context);
}

static bool copy_children(ZkRequest *request, const struct String_vector *names, Arena *arena) {
    Error err;
    TRY(request->children = ARENA_ARRAY(arena, const char *, names->count, &err));
    for (int32_t i = 0; i < names->count; i++)
        TRY(request->children[request->child_count++] = arena_text(arena, bytes_of(names->data[i]), &err));
    return true;
}

static void on_children(int status, const struct String_vector *names, const struct Stat *stat, const void *context) {
    Slot *slot = (Slot *)context;
    if (status == ZOK && !copy_children(&slot->request, names, &slot->flight->arena)) status = ZSYSTEMERROR;
    on_stat(status, stat, context);
}

static int send_one(zhandle_t *handle, Slot *slot) {
    const ZkRequest *request = &slot->request;
    switch (request->verb) {
    case ZK_SYNC: return zoo_async(handle, request->path, on_synced, slot);
    case ZK_GET: return zoo_aget(handle, request->path, request->watch, on_value, slot);
    case ZK_STAT: return zoo_aexists(handle, request->path, request->watch, on_stat, slot);
    case ZK_LIST: return zoo_aget_children2(handle, request->path, request->watch, on_children, slot);
    case ZK_PROTECT: return zoo_aset_acl(handle, request->path, ANY_VERSION, &ZOO_CREATOR_ALL_ACL, on_done, slot);
    default: UNREACHABLE();
    }
}

static void dispose_flight(Shared *object) { arena_release(&((Flight *)object)->arena); }

/* It has one more slot, for a transaction as a whole. */
static Flight *flight_create(ZkSession *zk, const ZkRequest *requests, uint32_t count, Arena *arena, Error *err) {
    Flight *flight = shared_create(sizeof(Flight) + (count + 1) * sizeof(Slot), dispose_flight, err);
    TRY(flight && shared_release_with(flight, arena, err));
    flight->zk = zk;
    for (uint32_t i = 0; i < count; i++) flight->slots[i] = (Slot){flight, requests[i]};
    flight->slots[count].flight = flight;
    return flight;
}

static bool await_answers(ZkSession *zk, Flight *flight, ErrorCode if_lost, Error *err) {
    if (flight->pending) {
        shared_retain(flight);
        LIST_INSERT_HEAD(&zk->flights, flight, link);
    }
    flight->heard_at = clock_steady();
    while (flight->pending && !zk->interrupted && clock_steady() < flight->heard_at + LONGEST_SILENCE)
        wait_until(&zk->answered, &zk->lock, flight->heard_at + LONGEST_SILENCE);
    int failure = flight->pending ? ZOPERATIONTIMEOUT : flight->failure;
    if (failure == ZNOAUTH) {
        error_set(err, ERR_FORBIDDEN, "the cluster secret is wrong: ZooKeeper refuses it for %s", zk->address);
        return error_hint(
            err, "copy the --cluster-secret-file of a running node, or choose another chroot for a new cluster");
    }
    return !failure || error_set(err, failure == ZBADARGUMENTS ? ERR_INVALID : if_lost,
                                 "could not get an answer from ZooKeeper at %s: %s", zk->address, zerror(failure));
}

static bool can_send(const ZkSession *zk, Error *err) {
    return (!zk->interrupted && handle_is_connected(zk->handle)) || zk_out_of_reach(zk, err);
}

static bool send_reads(ZkSession *zk, Flight *flight, uint32_t count, Error *err) {
    TRY(can_send(zk, err));
    while (flight->pending < count && !(flight->failure = send_one(zk->handle, &flight->slots[flight->pending])))
        flight->pending++;
    return await_answers(zk, flight, ERR_UNAVAILABLE, err);
}

bool zk_read(ZkSession *zk, ZkRequest *requests, uint32_t count, Arena *arena, Error *err) {
    Flight *flight = flight_create(zk, requests, count, arena, err);
    TRY(flight);
    pthread_mutex_lock(&zk->lock);
    bool answered = send_reads(zk, flight, count, err);
    pthread_mutex_unlock(&zk->lock);
    for (uint32_t i = 0; answered && i < count; i++) requests[i] = flight->slots[i].request;
    return answered;
}

static void describe(ZkRequest *request, zoo_op_t *op) {
    const char *value = request->value.size ? request->value.data : "";
    int size = (int)request->value.size;
    switch (request->verb) {
    case ZK_CREATE: /* The client copies the path before it writes the new node's there. */
        zoo_create_op_init(op, request->path, value, size, &ZOO_CREATOR_ALL_ACL, request->mode, request->path,
                           sizeof request->path);
        break;
    case ZK_DELETE: zoo_delete_op_init(op, request->path, request->version); break;
    case ZK_SET: zoo_set_op_init(op, request->path, value, size, request->version, &request->stat); break;
    case ZK_CHECK: zoo_check_op_init(op, request->path, request->version); break;
    default: UNREACHABLE();
    }
}

bool zk_write(ZkSession *zk, ZkRequest *requests, uint32_t count, int *refusal, Arena *arena, Error *err) {
    Flight *flight = flight_create(zk, requests, count, arena, err);
    TRY(flight);
    zoo_op_t *ops = ARENA_ZEROS(&flight->arena, zoo_op_t, count, err);
    zoo_op_result_t *results = ARENA_ZEROS(&flight->arena, zoo_op_result_t, count, err);
    TRY(ops && results);
    for (uint32_t i = 0; i < count; i++) describe(&flight->slots[i].request, &ops[i]);
    pthread_mutex_lock(&zk->lock);
    bool answered = can_send(zk, err);
    if (answered) {
        flight->failure = zoo_amulti(zk->handle, (int)count, ops, results, on_done, &flight->slots[count]);
        flight->pending = !flight->failure;
        answered = await_answers(zk, flight, ERR_IO, err);
    }
    pthread_mutex_unlock(&zk->lock);
    TRY(answered);
    *refusal = flight->slots[count].request.status;
    for (uint32_t i = 0; i < count; i++) {
        requests[i] = flight->slots[i].request;
        requests[i].status = is_answer(results[i].err) ? results[i].err : ZOK;
    }
    return true;
}

bool zk_make_chroot(ZkSession *zk, Error *err) {
    AUTO(arena_release) Arena arena = arena_make(NULL);
    for (size_t end = 0; zk->chroot[end];) {
        end += 1 + strcspn(zk->chroot + end + 1, "/");
        ZkRequest request = zk_request(zk, ZK_STAT, "%s", "");
        request.path[end] = 0;
        /* Creating a node that exists still takes the right to create it. */
        TRY(zk_read(zk, &request, 1, &arena, err));
        request.verb = ZK_CREATE;
        int refusal;
        if (request.status == ZNONODE) TRY(zk_write(zk, &request, 1, &refusal, &arena, err));
    }
    return true;
}
