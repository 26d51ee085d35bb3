#include "server/local_server.h"

#include "segment/view.h"

typedef struct {
    Segment **segments;
    uint32_t count;
} OpenSegments;

typedef struct {
    TableSource source;
    TableSource *exchanges;
    Catalog *catalog;
    const SegmentSet *sets;
    Arena arena;
} Scans;

static void close_segments(void *object) {
    const OpenSegments *open = object;
    for (uint32_t i = 0; i < open->count; i++) segment_release(open->segments[i]);
}

/* An altered table's segments have its columns under the names of their own time. */
static bool give_views(const SegmentSet *set, const Plan *scan, Arena *arena, Segment *const **segments, Error *err) {
    Segment *const *stored = *segments;
    uint32_t count = set->sealed_count + set->live_count;
    Segment **views = ARENA_ARRAY(arena, Segment *, count, err);
    TRY(*segments = views);
    for (uint32_t i = 0; i < count; i++)
        TRY(views[i] = segment_view(stored[i], set->table->schema, scan->paths, scan->column_count, arena, err));
    return true;
}

static bool give_segments(TableSource *source, Execution *execution, const Plan *scan, Segment *const **segments,
                          uint32_t *count, Error *err) {
    Scans *scans = (Scans *)source;
    const SegmentSet *set = scans->sets;
    while (set->next && set->scan != scan) set = set->next;
    *count = set->sealed_count + set->live_count;
    OpenSegments *open = ARENA_NEW(&scans->arena, OpenSegments, err);
    TRY(open && (*segments = open->segments = ARENA_ARRAY(&scans->arena, Segment *, *count, err)));
    Patience patience = execution_patience(execution);
    TRY(catalog_open_segments(scans->catalog, set->sealed, set->sealed_count, &patience, open->segments, err));
    open->count = set->sealed_count;
    TRY(arena_defer(&scans->arena, close_segments, open, err));
    for (uint32_t i = 0; i < set->live_count; i++) open->segments[set->sealed_count + i] = set->live[i];
    return !set->table || !set->table->schema->generation || give_views(set, scan, &scans->arena, segments, err);
}

static bool receive(TableSource *source, Execution *execution, const Plan *exchange, RowSink *sink, Error *err) {
    TableSource *exchanges = ((Scans *)source)->exchanges;
    return exchanges->receive(exchanges, execution, exchange, sink, err);
}

static bool run(SegmentServer *server, const Plan *fragment, const SegmentSet *sets, Execution *execution,
                RowSink *sink, Error *err) {
    Scans scans = {{give_segments, receive},
                   execution->source,
                   ((LocalServer *)server)->catalog,
                   sets,
                   arena_make(execution->budget)};
    Execution here = execution_like(execution);
    here.source = &scans.source;
    bool done = plan_run(fragment, &here, sink, err);
    execution_add_counts(execution, here.stats, here.calls.skipped_values);
    arena_release(&scans.arena);
    return done;
}

LocalServer local_server_make(Catalog *catalog) { return (LocalServer){{run}, catalog}; }
