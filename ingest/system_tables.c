/* The tables of the schema "sys" that describe segments and ingestion. */
#include "ingest/live_listing.h"
#include "ingest/rejects.h"
#include "segment/view.h"

#include <stdio.h>

typedef struct {
    Ingest *ingest;
    const Snapshot *snapshot;
    FixedRows rows;
    Arena *arena;
    SystemView *view;
    const Members *members; /* While segments are listed. */
} Listing;

static const FixedColumn ingestion_columns[] = {{"id", TYPE_VARCHAR},
                                                {"table_name", TYPE_VARCHAR},
                                                {"type", TYPE_VARCHAR},
                                                {"state", TYPE_VARCHAR},
                                                {"read", TYPE_BIGINT},
                                                {"stored", TYPE_BIGINT},
                                                {"rejected", TYPE_BIGINT},
                                                {"skipped", TYPE_BIGINT},
                                                {"repeated_keys", TYPE_BIGINT},
                                                {"replaced_bytes", TYPE_BIGINT},
                                                {"lag", TYPE_BIGINT},
                                                {"live_rows", TYPE_BIGINT},
                                                {"partitions", TYPE_BIGINT},
                                                {"last_record_at", TYPE_TIMESTAMP},
                                                {"evicted_rejects", TYPE_BIGINT},
                                                {"error", TYPE_VARCHAR},
                                                {"warning", TYPE_VARCHAR},
                                                {"spec", TYPE_VARCHAR},
                                                {0}};

static bool list_ingestions(Listing *listing, Error *err) {
    Status *statuses;
    uint32_t count;
    TRY(ingest_statuses(listing->ingest, listing->arena, &statuses, &count, &listing->view->warning, err));
    for (uint32_t i = 0; i < count; i++) {
        const Status *status = &statuses[i];
        int64_t last_record_at = 0;
        for (uint32_t p = 0; p < status->partition_count; p++)
            last_record_at = MAX(last_record_at, status->partitions[p].last_record_at);
        const Value values[] = {cell_text(status->id),
                                cell_text(status->table),
                                cell_text(status->type),
                                cell_text(status->state),
                                cell_count(read_count(&status->totals)),
                                cell_count(status->totals.stored),
                                cell_count(status->totals.rejected),
                                cell_count(status->totals.skipped),
                                cell_count(status->totals.repeated_keys),
                                cell_count(status->totals.replaced_bytes),
                                cell_number(status->lag),
                                cell_count(status->live_rows),
                                cell_count(status->partition_count),
                                cell_time(last_record_at),
                                cell_count(status->evicted_rejects),
                                cell_text(status->error),
                                cell_text(status->warning),
                                cell_text(status->spec)};
        TRY(fixed_rows_add(&listing->rows, values, err));
    }
    return true;
}

static const FixedColumn partition_columns[] = {{"ingestion_id", TYPE_VARCHAR},
                                                {"table_name", TYPE_VARCHAR},
                                                {"topic", TYPE_VARCHAR},
                                                {"kafka_partition", TYPE_BIGINT},
                                                {"state", TYPE_VARCHAR},
                                                {"node", TYPE_VARCHAR},
                                                {"next_offset", TYPE_BIGINT},
                                                {"committed_offset", TYPE_BIGINT},
                                                {"first_offset", TYPE_BIGINT},
                                                {"end_offset", TYPE_BIGINT},
                                                {"lag", TYPE_BIGINT},
                                                {"read", TYPE_BIGINT},
                                                {"stored", TYPE_BIGINT},
                                                {"rejected", TYPE_BIGINT},
                                                {"skipped", TYPE_BIGINT},
                                                {"lost_offsets", TYPE_BIGINT},
                                                {"last_record_at", TYPE_TIMESTAMP},
                                                {"error", TYPE_VARCHAR},
                                                {0}};

static bool list_partition(Listing *listing, const Status *status, const PartitionStatus *partition, Error *err) {
    const Value values[] = {cell_text(status->id),
                            cell_text(status->table),
                            cell_text(partition->saved->topic),
                            cell_count(partition->saved->number),
                            cell_text(partition->state),
                            cell_text(partition->node),
                            cell_number(partition->progress.offset),
                            cell_number(partition->saved->progress.offset),
                            cell_number(partition->first_offset),
                            cell_number(partition->end_offset),
                            cell_number(partition_lag(partition)),
                            cell_count(read_count(&partition->progress)),
                            cell_count(partition->progress.stored),
                            cell_count(partition->progress.rejected),
                            cell_count(partition->progress.skipped),
                            cell_count(partition->saved->lost),
                            cell_time(partition->last_record_at),
                            cell_text(partition->error)};
    return fixed_rows_add(&listing->rows, values, err);
}

static bool list_partitions(Listing *listing, Error *err) {
    Status *statuses;
    uint32_t count;
    TRY(ingest_statuses(listing->ingest, listing->arena, &statuses, &count, &listing->view->warning, err));
    for (uint32_t i = 0; i < count; i++)
        for (uint32_t p = 0; p < statuses[i].partition_count; p++)
            TRY(list_partition(listing, &statuses[i], &statuses[i].partitions[p], err));
    return true;
}

/* Takes over the reference. */
static bool add_segment(Listing *listing, Segment *segment, Error *err) {
    return segment_release_with(segment, listing->arena, err) &&
           ARENA_PUSH(listing->arena, listing->view->segments, listing->view->segment_count, segment, err);
}

static bool list_live(Listing *listing, LiveListing which, Error *err) {
    const Snapshot *snapshot = listing->snapshot;
    for (uint32_t t = 0; t < snapshot->table_count; t++) {
        LiveLayers found;
        TRY(ingest_own_layers(listing->ingest, snapshot, snapshot->tables[t], listing->arena, &found, err));
        for (uint32_t i = 0; i < found.count; i++) {
            Segment *rows;
            TRY(system_list_layer(listing->ingest, which, snapshot->tables[t], found.layers[i], listing->arena, &rows,
                                  err) &&
                (!rows || add_segment(listing, segment_retain(rows), err)));
        }
    }
    return live_listing_gather(listing->ingest, which, snapshot, &listing->rows, listing->arena,
                               &listing->view->warning, err);
}

static bool list_rejects(Listing *listing, Error *err) {
    const Snapshot *snapshot = listing->snapshot;
    for (uint32_t t = 0; t < snapshot->table_count; t++) {
        const Table *table = snapshot->tables[t];
        for (uint32_t i = 0; i < table->rejects.count; i++) {
            Segment *segment = catalog_open_segment(listing->ingest->to.catalog, table_rejects(table, i), err);
            TRY(segment && add_segment(listing, segment, err));
        }
    }
    return list_live(listing, LIVE_REJECTS, err);
}

static const FixedColumn change_columns[] = {{"table_name", TYPE_VARCHAR},  {"changed_at", TYPE_TIMESTAMP},
                                             {"column_name", TYPE_VARCHAR}, {"old_type", TYPE_VARCHAR},
                                             {"new_type", TYPE_VARCHAR},    {"origin", TYPE_VARCHAR},
                                             {"record", TYPE_VARCHAR},      {"change", TYPE_VARCHAR},
                                             {"old_name", TYPE_VARCHAR},    {0}};

static bool list_changes(Listing *listing, Error *err) {
    static const char *const kinds[CHANGE_KINDS] = {"added",  "widened",  "renamed",   "dropped",
                                                    "pinned", "unpinned", "rewritten", "overflowed"};
    const Snapshot *snapshot = listing->snapshot;
    for (uint32_t t = 0; t < snapshot->table_count; t++) {
        const Table *table = snapshot->tables[t];
        for (uint32_t i = 0; i < table->changes.count; i++) {
            const SchemaChange *change = table_change(table, i);
            const char *name = path_display(change->path, listing->arena, err),
                       *old_name = path_display(change->old_path, listing->arena, err);
            TRY(name && old_name);
            bool is_new = change->kind == CHANGE_ADDED || change->kind == CHANGE_OVERFLOWED;
            TypeName before = type_name(change->before), after = type_name(change->after);
            const Value values[] = {cell_text(table->name),
                                    cell_time(change->changed_at),
                                    value_varchar(bytes_of(name)),
                                    cell_text(is_new ? NULL : before.text),
                                    cell_text(change->kind == CHANGE_DROPPED ? NULL : after.text),
                                    cell_text(change->origin),
                                    cell_text(change->record),
                                    cell_text(kinds[change->kind]),
                                    cell_text(old_name)};
            TRY(fixed_rows_add(&listing->rows, values, err));
        }
    }
    return true;
}

static const FixedColumn segment_columns[] = {
    {"table_name", TYPE_VARCHAR}, {"segment_id", TYPE_VARCHAR},     {"state", TYPE_VARCHAR},
    {"row_count", TYPE_BIGINT},   {"byte_count", TYPE_BIGINT},      {"min_time", TYPE_TIMESTAMP},
    {"max_time", TYPE_TIMESTAMP}, {"committed_at", TYPE_TIMESTAMP}, {"file", TYPE_VARCHAR},
    {"owners", TYPE_VARCHAR},     {"is_local", TYPE_BOOLEAN},       {0}};

/* Their addresses, best first. */
static const char *list_owners(Listing *listing, const SegmentEntry *entry, Error *err) {
    uint32_t owners[MOST_REPLICAS];
    uint32_t count = members_rank(listing->members, ROLE_SERVER, entry->placement_key,
                                  cluster_replicas(listing->ingest->cluster), owners);
    AUTO(buffer_release) Buffer text = {0};
    for (uint32_t i = 0; i < count; i++)
        buffer_printf(&text, "%s%s", i ? "," : "", listing->members->members[owners[i]].address);
    return buffer_check(&text, err) ? arena_text(listing->arena, buffer_bytes(&text), err) : NULL;
}

/* `entry` is NULL for live rows. */
static bool list_segment(Listing *listing, const Table *table, const SegmentInfo *info, SegmentEntry *entry,
                         Error *err) {
    ASSERT(info);
    Value low = value_null(TYPE(TIMESTAMP)), high = low;
    const ColumnRange *range = table_time_range(table, info);
    if (range) {
        low = (Value){.type = range->type, .integer = range->low};
        high = (Value){.type = range->type, .integer = range->high};
    }
    char file[SEGMENT_ID_SIZE + 16] = "";
    const char *owners = NULL;
    if (entry) TRY(owners = list_owners(listing, entry, err));
    const Members *members = listing->members;
    if (!entry && members->self < members->count) owners = members->members[members->self].address;
    bool is_local = entry && catalog_has_segment(listing->ingest->to.catalog, entry);
    if (entry) snprintf(file, sizeof file, "segments/%s.seg", info->id);
    const Value values[] = {cell_text(table->name),
                            cell_text(info->id),
                            cell_text(entry ? "sealed" : "live"),
                            cell_count(info->row_count),
                            cell_count(info->byte_count),
                            low,
                            high,
                            cell_time(entry ? entry->committed_at : 0),
                            cell_text(file),
                            cell_text(owners),
                            {.type = TYPE(BOOLEAN), .null = !entry, .integer = is_local}};
    return fixed_rows_add(&listing->rows, values, err);
}

static bool list_layer(Listing *listing, const Table *table, const Layer *layer, const Segment *rows, Error *err) {
    ColumnRange range = {.path = table->schema->time_path};
    SegmentInfo info = {.row_count = rows->row_count, .byte_count = rows->byte_count, .ranges = &range};
    Value low, high;
    const SchemaColumn *column = range.path ? schema_find(table->schema, range.path) : NULL;
    if (column && table->schema->generation)
        TRY(rows = segment_view(rows, table->schema, &range.path, 1, listing->arena, err));
    if (column && segment_field_range(rows, range.path, &low, &high)) {
        range = (ColumnRange){range.path, low.type, low.integer, high.integer, column->id};
        info.range_count = 1;
    }
    TRY(info.id = arena_printf(listing->arena, err, "%s-%u-%lld", layer->stream_id, layer->advances[0].place,
                               (long long)layer->advances[0].from));
    return list_segment(listing, table, &info, NULL, err);
}

const FixedColumn *system_live_columns(LiveListing which) {
    return which == LIVE_REJECTS ? REJECT_COLUMNS : segment_columns;
}

bool system_list_layer(Ingest *ingest, LiveListing which, const Table *table, const Layer *layer, Arena *arena,
                       Segment **segment, Error *err) {
    TRY(layer_open(layer, which == LIVE_REJECTS, ingest->to.catalog, arena, segment, err));
    if (which == LIVE_REJECTS || !*segment) return true;
    AUTO(members_cleanup) const Members *members = cluster_members(ingest->cluster);
    Listing listing = {ingest, .rows = {segment_columns, arena->budget}, arena, .members = members};
    bool listed = list_layer(&listing, table, layer, *segment, err) && fixed_rows_snapshot(&listing.rows, segment, err);
    fixed_rows_clear(&listing.rows);
    return listed && segment_release_with(*segment, arena, err);
}

static bool list_segments(Listing *listing, Error *err) {
    AUTO(members_cleanup) const Members *members = cluster_members(listing->ingest->cluster);
    listing->members = members;
    const Snapshot *snapshot = listing->snapshot;
    for (uint32_t t = 0; t < snapshot->table_count; t++) {
        const Table *table = snapshot->tables[t];
        for (uint32_t i = 0; i < table->segments.count; i++)
            TRY(list_segment(listing, table, &table_segment(table, i)->info, table_segment(table, i), err));
    }
    return list_live(listing, LIVE_SEGMENTS, err);
}

const char *const ingest_system_tables[] = {"ingestions", "partitions", "rejects", "schema_changes", "segments", NULL};

/* In the order of those names. */
static const struct {
    const FixedColumn *columns;
    bool (*list)(Listing *listing, Error *err);
} tables[] = {{ingestion_columns, list_ingestions},
              {partition_columns, list_partitions},
              {REJECT_COLUMNS, list_rejects},
              {change_columns, list_changes},
              {segment_columns, list_segments}};

static size_t index_of(const char *name) {
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        if (!strcmp(ingest_system_tables[i], name)) return i;
    UNREACHABLE();
}

bool ingest_system_schema(const char *name, Arena *arena, Schema *schema, Error *err) {
    return fixed_columns_schema(tables[index_of(name)].columns, arena, schema, err);
}

bool ingest_system_view(Ingest *ingest, const char *name, Arena *arena, SystemView *view, Error *err) {
    size_t index = index_of(name);
    *view = (SystemView){0};
    Listing listing = {
        ingest, catalog_snapshot(ingest->to.catalog), {tables[index].columns, arena->budget}, arena, view};
    TRY(shared_release_with(listing.snapshot, arena, err));
    Segment *rows = NULL;
    bool listed = tables[index].list(&listing, err) && fixed_rows_snapshot(&listing.rows, &rows, err);
    fixed_rows_clear(&listing.rows);
    return listed && (!rows || add_segment(&listing, rows, err)) &&
           ingest_system_schema(name, arena, &view->schema, err);
}
