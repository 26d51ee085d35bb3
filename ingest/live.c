#include "ingest/live.h"

#include "base/time/clock.h"
#include "base/waiting.h"

#include <stdio.h>

enum { CATCH_UP_WAIT = 15 * SECOND, BETWEEN_CANCEL_CHECKS = 20 * MILLISECOND };

static void dispose_layer(Shared *object) {
    const Layer *layer = (Layer *)object;
    segment_release(layer->rows);
    segment_release(layer->rejects);
    shared_release(layer->sealed_rows);
    shared_release(layer->sealed_rejects);
    shared_release(layer->before);
}

Layer *layer_create(const char *stream_id, uint32_t capacity, Error *err) {
    Layer *layer =
        shared_create(sizeof *layer + capacity * sizeof(PartitionAdvance) + text_size(stream_id), dispose_layer, err);
    TRY(layer);
    char *texts = (char *)(layer->advances + capacity);
    layer->stream_id = text_place(&texts, stream_id);
    return layer;
}

/* A layer is committed whole, so one of its partitions tells. */
bool layer_lies_beyond(const Layer *layer, const StreamEntry *stream) {
    const PartitionAdvance *advance = &layer->advances[0];
    return advance->place < stream->partition_count &&
           stream->partitions[advance->place].progress.offset <= advance->from;
}

bool layer_open(const Layer *layer, bool rejects, Catalog *catalog, Arena *arena, Segment **segment, Error *err) {
    SegmentEntry *sealed = rejects ? layer->sealed_rejects : layer->sealed_rows;
    *segment = rejects ? layer->rejects : layer->rows;
    if (!sealed) return true;
    return (*segment = catalog_open_segment(catalog, sealed, err)) && segment_release_with(*segment, arena, err);
}

void live_init(LiveRows *live) {
    *live = (LiveRows){.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
}

static void lock(Holding *holding) { pthread_mutex_lock(&holding->live->lock); }
static void unlock(Holding *holding) { pthread_mutex_unlock(&holding->live->lock); }

static void unlock_and_tell(Holding *holding) {
    pthread_cond_broadcast(&holding->live->changed);
    unlock(holding);
}

void holding_open(Holding *holding, LiveRows *live, uint64_t table_id, const char *stream_id, uint64_t version) {
    *holding = (Holding){live, table_id, stream_id, .oldest_version = version};
    TAILQ_INIT(&holding->layers);
    TAILQ_INIT(&holding->stand_ins);
    lock(holding);
    LIST_INSERT_HEAD(&live->holdings, holding, link);
    unlock_and_tell(holding);
}

void holding_close(Holding *holding) {
    lock(holding);
    LIST_REMOVE(holding, link);
    holding->wait_until = 0;
    unlock_and_tell(holding);
}

static void release_layers(struct LayerList *layers) {
    for (Layer *layer = TAILQ_FIRST(layers), *next; layer; layer = next) {
        next = TAILQ_NEXT(layer, link);
        shared_release(layer);
    }
    TAILQ_INIT(layers);
}

void holding_release(Holding *holding) { release_layers(&holding->stand_ins); }

void holding_replace(Holding *holding, Layer *withdrawn, Layer *published) {
    shared_retain(published);
    lock(holding);
    if (withdrawn) TAILQ_REMOVE(&holding->layers, withdrawn, link);
    if (published) TAILQ_INSERT_TAIL(&holding->layers, published, link);
    unlock(holding);
    shared_release(withdrawn);
}

static bool find_sealed(SharedList entries, const SegmentInfo *infos, uint32_t count, SegmentEntry **found) {
    for (uint32_t i = entries.count; count && !*found && i--;)
        if (!strcmp(((SegmentEntry *)list_at(entries, i))->info.id, infos->id))
            *found = shared_retain(list_at(entries, i));
    return !count || *found;
}

/* NULL when it cannot be made, and then older versions are stale. */
static Layer *make_stand_in(const Layer *layer, const Commit *commit, const Snapshot *after) {
    const Table *table = snapshot_table_by_id(after, commit->table_id);
    Error ignored;
    Layer *stand_in = table ? layer_create(layer->stream_id, 1, &ignored) : NULL;
    TRY(stand_in);
    stand_in->advances[stand_in->advance_count++] = layer->advances[0];
    stand_in->version = after->version;
    stand_in->kept_until = clock_steady() + SNAPSHOT_KEPT_SECONDS * (int64_t)SECOND;
    if (find_sealed(table->segments, commit->segments, commit->segment_count, &stand_in->sealed_rows) &&
        find_sealed(table->rejects, commit->rejects, commit->rejects_count, &stand_in->sealed_rejects))
        return stand_in;
    shared_release(stand_in);
    return NULL;
}

void holding_settle(Holding *holding, Layer *layer, const Commit *commit, const StreamEntry *before, Catalog *catalog) {
    AUTO(snapshot_cleanup) const Snapshot *after = catalog_snapshot(catalog);
    Layer *stand_in = make_stand_in(layer, commit, after);
    if (stand_in) stand_in->before = shared_retain(before);
    lock(holding);
    TAILQ_REMOVE(&holding->layers, layer, link);
    if (stand_in)
        TAILQ_INSERT_TAIL(&holding->stand_ins, stand_in, link);
    else
        holding->oldest_version = MAX(holding->oldest_version, after->version);
    unlock(holding);
    shared_release(layer);
}

void holding_trim(Holding *holding) {
    struct LayerList dropped = TAILQ_HEAD_INITIALIZER(dropped);
    int64_t now = clock_steady();
    lock(holding);
    for (Layer *oldest; (oldest = TAILQ_FIRST(&holding->stand_ins));) {
        if (now < oldest->kept_until || (oldest->before && oldest->before->shared.references > 1)) break;
        holding->oldest_version = MAX(holding->oldest_version, oldest->version);
        TAILQ_REMOVE(&holding->stand_ins, oldest, link);
        TAILQ_INSERT_TAIL(&dropped, oldest, link);
    }
    unlock(holding);
    release_layers(&dropped);
}

static void fall_behind(Holding *holding) {
    holding->standing.behind = holding->worth_waiting = true;
    holding->standing.falls++;
    holding->wait_until = clock_steady() + CATCH_UP_WAIT;
    snprintf(holding->lag, sizeof holding->lag, "Kafka has not answered yet");
}

void holding_note_leases(Holding *holding, uint64_t version, uint64_t epoch, bool falls_behind) {
    lock(holding);
    holding->oldest_version = MAX(holding->oldest_version, version);
    holding->standing.epoch = MAX(holding->standing.epoch, epoch);
    if (falls_behind) fall_behind(holding);
    unlock_and_tell(holding);
}

void holding_fall_behind(Holding *holding) { holding_note_leases(holding, 0, 0, true); }

void holding_note_lag(Holding *holding, const char *cause, bool worth_waiting) {
    lock(holding);
    snprintf(holding->lag, sizeof holding->lag, "%s", cause);
    holding->worth_waiting = worth_waiting;
    unlock_and_tell(holding);
}

void holding_catch_up(Holding *holding, uint64_t falls) {
    lock(holding);
    if (holding->standing.falls == falls) holding->standing.behind = false;
    unlock_and_tell(holding);
}

Standing holding_standing(Holding *holding) {
    lock(holding);
    Standing standing = holding->standing;
    unlock(holding);
    return standing;
}

static bool makes_wait(const Holding *holding) {
    return holding->standing.behind && holding->worth_waiting && clock_steady() < holding->wait_until;
}

bool holding_await(Holding *holding, Error *err) {
    lock(holding);
    while (makes_wait(holding)) wait_until(&holding->live->changed, &holding->live->lock, holding->wait_until);
    bool caught_up =
        !holding->standing.behind ||
        error_set(err, ERR_UNAVAILABLE, "ingestion \"%s\" has not caught up: %s", holding->stream_id, holding->lag);
    unlock(holding);
    return caught_up;
}

static const Holding *find_holding(const LiveRows *live, uint64_t table_id, const char *stream_id) {
    const Holding *holding = LIST_FIRST(&live->holdings);
    while (holding && (holding->table_id != table_id || strcmp(holding->stream_id, stream_id) != 0))
        holding = LIST_NEXT(holding, link);
    return holding;
}

static bool stale(const StreamEntry *stream, Error *err) {
    return error_set(err, ERR_STALE, "ingestion \"%s\" has moved on since the query began", stream->id);
}

static bool still_holds(const LiveRequest *request, const StreamEntry *stream, uint64_t epoch) {
    AUTO(snapshot_cleanup) const Snapshot *newest = catalog_snapshot(request->catalog);
    const Table *table = snapshot_table_by_id(newest, request->table->id);
    return table && stream_newest_lease(table_find_stream(table, stream->id), request->holder) == epoch;
}

/* `*found` is NULL, and the stream behind, if a claim is in the catalog and the node has not acted on it in time. */
static bool await_holding(LiveRows *live, const LiveRequest *request, const StreamEntry *stream, uint64_t epoch,
                          const Holding **found, Error *err) {
    for (int64_t give_up = 0;;) {
        const Holding *holding = find_holding(live, request->table->id, stream->id);
        if (holding && request->snapshot->version < holding->oldest_version) return stale(stream, err);
        *found = holding && holding->standing.epoch >= epoch ? holding : NULL;
        if (LIKELY(*found && (!request->waits || !makes_wait(holding)))) return true;
        if (!*found && !still_holds(request, stream, epoch)) return stale(stream, err);
        int64_t now = clock_steady();
        if (!give_up) give_up = now + CATCH_UP_WAIT;
        if (!request->waits || now >= give_up) return true;
        if (request->cancelled && *request->cancelled) return error_set(err, ERR_CANCELLED, "the query was cancelled");
        if (request->deadline && now >= request->deadline)
            return error_set(err, ERR_TIMEOUT, "the query timed out while ingestion \"%s\" was catching up",
                             stream->id);
        wait_until(&live->changed, &live->lock, now + BETWEEN_CANCEL_CHECKS);
    }
}

static bool add_if_beyond(const Layer *layer, const StreamEntry *stream, Arena *arena, LiveLayers *found, Error *err) {
    if (!layer_lies_beyond(layer, stream)) return true;
    const Layer **layers = arena_grow(arena, (void *)found->layers, found->count, sizeof(void *), err);
    TRY(layers);
    (found->layers = layers)[found->count++] = shared_retain(layer);
    return true;
}

static bool add_stream(LiveRows *live, const LiveRequest *request, const StreamEntry *stream, uint64_t epoch,
                       Arena *arena, LiveLayers *found, Error *err) {
    const Holding *holding = NULL;
    TRY(await_holding(live, request, stream, epoch, &holding, err));
    if (UNLIKELY(!holding || holding->standing.behind))
        TRY(found->warning = arena_printf(arena, err,
                                          "%s%singestion \"%s\" has not caught up since it was restarted or moved, so "
                                          "recent rows may be missing: %s",
                                          found->warning ? found->warning : "", found->warning ? "; " : "", stream->id,
                                          holding ? holding->lag : "it is not being read"));
    if (!holding) return true;
    for (const Layer *layer = TAILQ_LAST(&holding->stand_ins, LayerList);
         layer && layer->version > request->snapshot->version; layer = TAILQ_PREV(layer, LayerList, link))
        TRY(add_if_beyond(layer, stream, arena, found, err));
    for (const Layer *layer = TAILQ_FIRST(&holding->layers); layer; layer = TAILQ_NEXT(layer, link))
        TRY(add_if_beyond(layer, stream, arena, found, err));
    return true;
}

static void release_found(void *object) {
    const LiveLayers *found = object;
    for (uint32_t i = 0; i < found->count; i++) shared_release(found->layers[i]);
}

bool live_layers(LiveRows *live, const LiveRequest *request, Arena *arena, LiveLayers *found, Error *err) {
    LiveLayers *own = ARENA_NEW(arena, LiveLayers, err);
    TRY(own && arena_defer(arena, release_found, own, err));
    for (uint32_t i = 0; i < request->table->streams.count; i++) {
        const StreamEntry *stream = table_stream(request->table, i);
        uint64_t epoch = stream_newest_lease(stream, request->holder);
        if (!epoch) continue;
        pthread_mutex_lock(&live->lock);
        bool added = add_stream(live, request, stream, epoch, arena, own, err);
        pthread_mutex_unlock(&live->lock);
        TRY(added);
    }
    *found = *own;
    return true;
}
