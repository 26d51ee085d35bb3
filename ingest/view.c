/* What queries need of streams: who has a table's live rows, those rows, and what is known to be missing. */
#include "segment/view.h"
#include "ingest/state.h"

static bool is_listed(const LiveHolder *holders, uint32_t count, uint64_t incarnation) {
    for (uint32_t i = 0; i < count; i++)
        if (holders[i].incarnation == incarnation) return true;
    return false;
}

/* It names the first few only, since every query pays for it. */
static const char *name_partitions(const Table *table, uint64_t holder, Arena *arena, Error *err) {
    enum { MOST_NAMED = 8 };
    AUTO(buffer_release) Buffer text = {0};
    uint32_t named = 0;
    for (uint32_t s = 0; s < table->streams.count && named <= MOST_NAMED; s++) {
        const StreamEntry *stream = table_stream(table, s);
        const PartitionEntry *last = NULL;
        for (const PartitionEntry *partition = stream->partitions;
             partition < stream->partitions + stream->partition_count && named <= MOST_NAMED; partition++) {
            if (partition->holder != holder) continue;
            buffer_text(&text, last ? ", " : named ? " and partitions " : "partitions ");
            if (named++ == MOST_NAMED) {
                buffer_text(&text, "...");
            } else if (stream->partitions[0].topic == stream->partitions[stream->partition_count - 1].topic) {
                buffer_printf(&text, "%u", partition->number);
            } else {
                buffer_printf(&text, "%s/%u", partition->topic, partition->number);
            }
            last = partition;
        }
        if (last) buffer_printf(&text, " of ingestion \"%s\"", stream->id);
    }
    return buffer_check(&text, err) ? arena_text(arena, buffer_bytes(&text), err) : NULL;
}

bool ingest_live_holders(const Table *table, Arena *arena, LiveHolder **holders, uint32_t *count, Error *err) {
    *holders = NULL;
    *count = 0;

    for (uint32_t s = 0; s < table->streams.count; s++) {
        const StreamEntry *stream = table_stream(table, s);
        for (uint32_t i = 0; i < stream->partition_count; i++) {
            LiveHolder holder = {stream->partitions[i].holder};
            if (!holder.incarnation || is_listed(*holders, *count, holder.incarnation)) continue;

            TRY((holder.partitions = name_partitions(table, holder.incarnation, arena, err)) &&
                ARENA_PUSH(arena, *holders, *count, holder, err));
        }
    }
    return true;
}

static bool check_holder(const Ingest *ingest, uint64_t holder, Error *err) {
    uint64_t incarnation = cluster_check_lease(ingest->cluster, err);
    return incarnation && (holder_name(ingest->cluster, incarnation) == holder ||
                           error_set(err, ERR_STALE, "the node has lost its partitions since the query began"));
}

/* The lease is checked afterwards, which proves that no other node had the partitions while the rows were taken. */
static bool take_layers(Ingest *ingest, const LiveRequest *request, Arena *arena, LiveLayers *layers, Error *err) {
    return check_holder(ingest, request->holder, err) && live_layers(&ingest->live, request, arena, layers, err) &&
           check_holder(ingest, request->holder, err);
}

bool ingest_own_layers(Ingest *ingest, const Snapshot *snapshot, const Table *table, Arena *arena, LiveLayers *layers,
                       Error *err) {
    uint64_t incarnation = cluster_check_lease(ingest->cluster, err);
    LiveRequest request = {snapshot, table, holder_name(ingest->cluster, incarnation), ingest->to.catalog};
    return incarnation && take_layers(ingest, &request, arena, layers, err);
}

bool ingest_live_rows(Ingest *ingest, const Snapshot *snapshot, const Table *table, uint64_t holder, int64_t deadline,
                      const _Atomic bool *cancelled, Arena *arena, LiveView *view, Error *err) {
    LiveRequest request = {snapshot, table, holder, ingest->to.catalog, ingest->leases != NULL, deadline, cancelled};
    LiveLayers found;
    TRY(take_layers(ingest, &request, arena, &found, err));
    *view = (LiveView){.warning = found.warning};
    for (uint32_t i = 0; i < found.count; i++) {
        Segment *rows;
        TRY(layer_open(found.layers[i], false, ingest->to.catalog, arena, &rows, err));
        if (!rows) continue;
        if (snapshot->version < found.layers[i]->version && !schema_covers_rows(table->schema, rows))
            return error_set(err, ERR_STALE, "table \"%s\" has become wider since the query began", table->name);
        TRY(ARENA_PUSH(arena, view->segments, view->count, rows, err));
    }
    return true;
}

bool ingest_gap_warning(const Table *table, Arena *arena, const char **warning, Error *err) {
    *warning = NULL;
    for (uint32_t i = 0; !*warning && i < table->streams.count; i++)
        if (table_stream(table, i)->state != STREAM_DELETED)
            TRY(status_gap_warning(table_stream(table, i), arena, warning, err));
    return true;
}
