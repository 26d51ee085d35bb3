#include "ingest/push.h"

#include <xxhash.h>

enum { MOST_TRIES = 5 };

/* It has been read on its own, so its counts are known and it is well formed. */
typedef struct {
    Turn turn;
    const PushTarget *target;
    const LoadPlan *plan;
    Loader *loader;
    LoadResult *result;
} Push;

void push_queue_init(PushQueue *queue, const Destination *to) {
    queue->to = *to;
    turns_init(&queue->turns);
}

static Push *push_of(const Turn *turn) { return (Push *)turn; }

Uint128 key_hash(const char *key) {
    XXH128_hash_t hash = XXH3_128bits(key, strlen(key));
    return (Uint128)hash.high64 << 64 | hash.low64;
}

bool push_is_repeat(Catalog *catalog, const PushTarget *target, LoadResult *result) {
    if (!target->key) return false;
    AUTO(snapshot_cleanup) const Snapshot *snapshot = catalog_snapshot(catalog);
    const Table *table = snapshot_table(snapshot, target->table);
    const LoadReceipt *receipt = table ? table_find_receipt(table, key_hash(target->key)) : NULL;
    if (receipt) *result = (LoadResult){.stored = receipt->stored, .rejected = receipt->rejected, .repeated = true};
    return receipt != NULL;
}

static bool commit_as(Loader *loader, Turn *const *turns, uint32_t count, Error *err) {
    KeyedLoad loads[MOST_SHARING_WRITES];
    uint32_t load_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        const Push *push = push_of(turns[i]);
        if (push->target->key)
            loads[load_count++] =
                (KeyedLoad){key_hash(push->target->key), push->result->stored, push->result->rejected};
    }
    return loader_commit(loader, loads, load_count, err);
}

static bool commit_alone(Turn *turn, Error *err) {
    Push *push = push_of(turn);
    TRY(commit_as(push->loader, &turn, 1, err));
    *push->result = loader_result(push->loader);
    return true;
}

/* Reading small inputs again into one builder costs far less than the syncs that it saves. */
static bool commit_together(Turn *const *turns, uint32_t count, Error *err) {
    LoadInput inputs[MOST_SHARING_WRITES];
    uint64_t stored = 0;
    for (uint32_t i = 0; i < count; i++) {
        inputs[i] = push_of(turns[i])->plan->request->inputs[0];
        stored += push_of(turns[i])->result->stored;
    }
    LoadRequest request = {.inputs = inputs, .input_count = count};
    LoadPlan plan = *push_of(turns[0])->plan;
    plan.request = &request;
    plan.to.pool = NULL;
    AUTO(loader_cleanup) Loader *loader = loader_read(&plan, err);
    TRY(loader);
    if (loader_result(loader).stored != stored) return error_set(err, ERR_CONFLICT, "the table changed meanwhile");
    return commit_as(loader, turns, count, err);
}

static bool pushes_agree(const Turn *a, const Turn *b) { return loaders_agree(push_of(a)->loader, push_of(b)->loader); }

static const TurnKind push_kind = {pushes_agree, commit_alone, commit_together};

static bool is_small(const LoadRequest *request, const LoadResult *read) {
    return !request->spec && request->input_count == 1 && !request->inputs[0].path &&
           request->inputs[0].content.size <= SMALL_WRITE_BYTES && read->stored + read->rejected <= SMALL_WRITE_ROWS;
}

static bool try_push(PushQueue *queue, const PushTarget *target, const LoadRequest *request, LoadResult *result,
                     Error *err) {
    if (push_is_repeat(queue->to.catalog, target, result)) return true;
    AUTO(snapshot_cleanup) const Snapshot *snapshot = catalog_snapshot(queue->to.catalog);
    LoadPlan plan = {queue->to, target->table, snapshot_table(snapshot, target->table), target->ingestion, request};
    AUTO(loader_cleanup) Loader *loader = loader_read(&plan, err);
    TRY(loader);
    *result = loader_result(loader);
    bool shares = is_small(request, result);
    Push push = {
        {&push_kind, target->table, shares ? request->inputs[0].content.size : 0}, target, &plan, loader, result};
    return (shares ? turns_commit(&queue->turns, &push.turn, err) : commit_alone(&push.turn, err)) ||
           push_is_repeat(queue->to.catalog, target, result);
}

bool push_rows(PushQueue *queue, const PushTarget *target, const LoadRequest *request, LoadResult *result, Error *err) {
    TRY(table_name_check(target->table, err) && catalog_catch_up(queue->to.catalog, err));
    for (int tries = 1; !try_push(queue, target, request, result, err); tries++)
        TRY(err->code == ERR_STALE && tries < MOST_TRIES);
    cluster_await_brokers(queue->to.cluster);
    return true;
}
