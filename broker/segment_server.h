/* broker/segment_server.h: whoever scans this node's segments, for its own broker or for a peer's. */
#pragma once
#include "cluster/catalog.h"
#include "query/execution.h"

/* Some of one table's rows. All of it is borrowed. */
typedef struct SegmentSet {
    const Table *table;    /* NULL for a system table. */
    SegmentEntry **sealed; /* In the table's order. */
    Segment **live;        /* Rows in memory: a stream's newest, or a system table's. */
    uint32_t sealed_count, live_count;
    /* A plan with several scans has a set for each. */
    const Plan *scan;
    const struct SegmentSet *next;
} SegmentSet;

typedef struct SegmentServer {
    /* Runs a fragment over `segments`, with the settings and limits of `execution`, and adds what it counted to that.
     * Exchanges are read from that one's source. Any thread may call. */
    bool (*run)(struct SegmentServer *server, const Plan *fragment, const SegmentSet *segments, Execution *execution,
                RowSink *sink, Error *err);
} SegmentServer;

/* Gives the set its table's segments at those places. */
MUST_USE INLINE bool segment_set_add_sealed(SegmentSet *set, const uint32_t *places, uint32_t count, Arena *arena,
                                            Error *err) {
    set->sealed = ARENA_ARRAY(arena, SegmentEntry *, set->sealed_count = count, err);
    TRY(set->sealed);
    for (uint32_t i = 0; i < count; i++) set->sealed[i] = table_segment(set->table, places[i]);
    return true;
}

/* The same settings and limits, with nothing counted. */
INLINE Execution execution_like(const Execution *other) {
    return (Execution){.source = other->source,
                       .budget = other->budget,
                       .pool = other->pool,
                       .spill_folder = other->spill_folder,
                       .calls = {other->calls.zone, other->calls.now},
                       .skip_indexes = other->skip_indexes,
                       .skip_join_filters = other->skip_join_filters,
                       .deadline = other->deadline,
                       .cancelled = other->cancelled,
                       .overseer = other->overseer,
                       .profile = other->profile};
}

INLINE void execution_add_counts(Execution *execution, ScanStats scan, uint64_t skipped_values) {
    execution->stats.rows_scanned += scan.rows_scanned;
    execution->stats.bytes_scanned += scan.bytes_scanned;
    execution->stats.segments_scanned += scan.segments_scanned;
    execution->stats.segments_pruned += scan.segments_pruned;
    execution->stats.spilled_bytes += scan.spilled_bytes;
    if (skipped_values) execution->calls.skipped_values += skipped_values;
}
