/* cluster/table.h: what a commit does to a table and to a snapshot. Replaying the log and committing both come through
 * here. One thread at a time makes new versions; a version may be changed only until it is published. */
#pragma once
#include "cluster/segment_store.h"
#include "cluster/time_index.h"

MUST_USE Table *table_create(uint64_t id, const char *name, const char *view, const char *time_zone, Error *err);
/* Gives the table a copy of `schema`. */
MUST_USE bool table_set_schema(Table *table, const Schema *schema, Error *err);
/* Gives the table a copy of its own schema, to be changed with memory from `*arena`. */
MUST_USE Schema *table_own_schema(Table *table, Arena **arena, Error *err);
/* Each appends a copy, and evicts the oldest where there is a bound. A stream replaces the one with its id. */
MUST_USE bool table_add_segment(Table *table, SegmentStore *store, const SegmentInfo *info, int64_t time, Error *err);
MUST_USE bool table_add_rejects(Table *table, SegmentStore *store, const SegmentInfo *info, int64_t time, Error *err);
MUST_USE bool table_add_change(Table *table, const SchemaChange *change, Error *err);
MUST_USE bool table_add_receipt(Table *table, const KeyedLoad *load, Error *err);
MUST_USE bool table_put_stream(Table *table, const StreamEntry *stream, Error *err);

/* columns.c: what a commit does to the schema, and the ids of the columns that a new segment's ranges are of. */
MUST_USE bool table_apply_columns(Table *table, const Commit *commit, Error *err);
MUST_USE bool table_identify_ranges(const Table *table, SegmentInfo *segment, Arena *arena, Error *err);

/* The next version of a table. */
MUST_USE Table *table_apply(const Table *table, const Commit *commit, SegmentStore *store, Error *err);

/* With room for that many tables, and none yet. */
MUST_USE Snapshot *snapshot_create(uint32_t capacity, Error *err);
/* The next version of the catalog, or the reason why the commit is refused. */
MUST_USE Snapshot *snapshot_apply(const Snapshot *snapshot, const Commit *commit, SegmentStore *store, Error *err);
