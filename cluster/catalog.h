/* cluster/catalog.h: the tables of a data directory, as a series of immutable versions.
 *
 * The catalog is a numbered log of commits (cluster/commit.h), replayed into Snapshots that share whatever a commit
 * left alone. Any thread may take a Snapshot and read all that it leads to, with no lock, until it releases it.
 * A file is deleted only once no Snapshot names it. */
#pragma once
#include "base/patience.h"
#include "cluster/stream_entry.h"
#include "segment/segment.h"

typedef struct Catalog Catalog;

/* The least and greatest value of a column that holds one type in a segment: BIGINT, DATE or TIMESTAMP. */
typedef struct {
    const char *path; /* The field's: see table_range_path. */
    Type type;
    int64_t low, high;
    uint32_t column_id; /* The catalog fills this in. */
} ColumnRange;

typedef struct {
    const char *id; /* Unique in the catalog. */
    uint32_t row_count;
    uint64_t byte_count;
    const ColumnRange *ranges; /* Of the time column and the sort_by columns, where they have one. */
    uint32_t range_count;
    uint32_t generation; /* Of the schema that its rows were read in. */
} SegmentInfo;

/* A sealed segment that a commit has named. catalog_open_segment gives its rows. */
typedef struct {
    Shared shared;
    SegmentInfo info;
    int64_t committed_at;
    uint64_t placement_key; /* For members_rank. */
} SegmentEntry;

/* Stored in the catalog. */
typedef enum {
    CHANGE_ADDED,
    CHANGE_WIDENED,
    CHANGE_RENAMED,
    CHANGE_DROPPED,
    CHANGE_PINNED,
    CHANGE_UNPINNED,
    CHANGE_REWRITTEN,
    CHANGE_OVERFLOWED,
    CHANGE_KINDS
} ChangeKind;

typedef struct {
    Shared shared;
    int64_t changed_at;
    const char *path, *old_path; /* As they were then. The second is "" but for a rename. */
    const char *origin;          /* The message, file or statement that caused it. */
    const char *record;          /* The start of that message, or "". */
    ChangeKind kind;
    Type before, after;
} SchemaChange;

/* What the load with this idempotency key answered. */
typedef struct {
    Shared shared;
    Uint128 key;
    uint64_t stored, rejected;
} LoadReceipt;

typedef struct {
    Shared shared;
    uint64_t id; /* Never used again: a table that is dropped and created again is another table. */
    const char *name;
    const Schema *schema;
    const char *view;      /* NULL for a table. A view has this query, and no columns or rows. */
    bool time_declared;    /* Whether a spec named the time column, which then rejects rows that lack it. */
    const char *time_zone; /* For times with no offset; "" for UTC. */
    uint64_t row_count, byte_count;
    uint64_t rejected_count; /* Ever: the oldest rejects are evicted. */
    SharedList segments, rejects, changes, streams, receipts;
    const struct TimeRun *time_index; /* For table_segments_between. */
} Table;

/* Each index is below its list's count. All are oldest first. */
INLINE SegmentEntry *table_segment(const Table *table, uint32_t i) { return list_at(table->segments, i); }
INLINE SegmentEntry *table_rejects(const Table *table, uint32_t i) { return list_at(table->rejects, i); }
INLINE const SchemaChange *table_change(const Table *table, uint32_t i) { return list_at(table->changes, i); }
INLINE const StreamEntry *table_stream(const Table *table, uint32_t i) { return list_at(table->streams, i); }
/* The present path of the column that a range of one of the table's segments is of; NULL if that has been dropped. */
INLINE const char *table_range_path(const Table *table, const ColumnRange *range) {
    if (!table->schema->generation) return range->path;
    const SchemaColumn *column = schema_find_id(table->schema, range->column_id);
    return column ? column->path : NULL;
}
/* The range of a segment's time column, if that is known and of TIMESTAMPs; else NULL. */
const ColumnRange *table_time_range(const Table *table, const SegmentInfo *segment);
/* The ascending places of the segments that may have a row whose time column, as a TIMESTAMP, is from `low` to `high`.
 */
MUST_USE bool table_segments_between(const Table *table, int64_t low, int64_t high, Arena *arena, uint32_t **places,
                                     uint32_t *count, Error *err);
/* Each is NULL when there is none. */
const StreamEntry *table_find_stream(const Table *table, const char *id);
const LoadReceipt *table_find_receipt(const Table *table, Uint128 key);

typedef struct {
    Shared shared;
    uint64_t version;
    uint64_t epoch; /* Rises each time a single node opens the catalog, which fences earlier writers. */
    uint32_t identity;
    uint32_t table_count;
    const Table *tables[]; /* In the byte order of their names. */
} Snapshot;

/* NULL when there is none. */
const Table *snapshot_table(const Snapshot *snapshot, const char *name);
const Table *snapshot_table_by_id(const Snapshot *snapshot, uint64_t id);
/* A name as SQL means it: an exact match, or for an unquoted name the only match ignoring case.
 * ERR_NOT_FOUND has a suggestion. */
MUST_USE const Table *snapshot_resolve(const Snapshot *snapshot, const char *name, bool quoted, Error *err);

/* The log of a single node, in its data directory. */
#define CATALOG_FILE "catalog.db"

/* Zero whatever is not set. */
typedef struct {
    const char *directory;
    Budget *budget; /* Opened segments draw on it. */

    /* For a node of a cluster. Both are borrowed until catalog_close. */
    struct Log *log;
    struct ObjectStore *deep_store;
    uint64_t cache_bytes;

    /* Called after each new version is published, on the thread that made it. It must not commit. */
    void (*on_change)(void *context);
    void *context;
} CatalogOptions;

/* Makes the directory if need be, locks it, and removes what a crash left half done. */
MUST_USE Catalog *catalog_open(const CatalogOptions *options, Error *err);
/* Every Snapshot must have been released. Takes NULL too. */
void catalog_close(Catalog *catalog);
/* Absolute, with no symbolic link in it. */
const char *catalog_directory(const Catalog *catalog);

/* The newest version. */
const Snapshot *catalog_snapshot(Catalog *catalog);
/* That very version, for a query that a peer began on it. A cluster's node keeps those that were the newest in the
 * last SNAPSHOT_KEPT_SECONDS, and reads the log when it is behind. ERR_STALE when it no longer has it. */
enum { SNAPSHOT_KEPT_SECONDS = 10 };
MUST_USE const Snapshot *catalog_snapshot_at(Catalog *catalog, uint64_t version, Error *err);
/* Applies what other nodes have committed up to now. It waits a few seconds for a ZooKeeper that is out of reach. */
MUST_USE bool catalog_catch_up(Catalog *catalog, Error *err);
/* The same with one try. */
MUST_USE bool catalog_follow(Catalog *catalog, Error *err);
/* Reads the log if this node lacks that version. */
MUST_USE bool catalog_reach(Catalog *catalog, uint64_t version, Error *err);
/* A cluster's node calls it every second, from one thread: it lets old versions go, settles a commit that is in doubt,
 * and on the maintainer writes a checkpoint when one is due. */
void catalog_tend(Catalog *catalog, bool is_maintainer);
/* Takes NULL too. */
void snapshot_release(const Snapshot *snapshot);
/* For AUTO. */
INLINE void snapshot_cleanup(const Snapshot **snapshot) { snapshot_release(*snapshot); }

/* From a bounded cache, where a hit takes only the entry's own lock. Release the result before the Snapshot. */
MUST_USE Segment *catalog_open_segment(Catalog *catalog, SegmentEntry *entry, Error *err);
/* The same for all of them or none. Those that this node lacks are fetched side by side. `patience` may be NULL. */
MUST_USE bool catalog_open_segments(Catalog *catalog, SegmentEntry *const *entries, uint32_t count,
                                    const Patience *patience, Segment **segments, Error *err);
/* Whether that would not have to fetch the file first. It is as cheap as a hit. */
bool catalog_has_segment(Catalog *catalog, SegmentEntry *entry);
/* After ERR_CORRUPT: verifies this node's file, and sets it aside if it is damaged and another copy may exist.
 * Returns whether it did. */
bool catalog_set_aside_if_damaged(Catalog *catalog, SegmentEntry *entry);

/* This node's segment files: all of them on a single node, and a cache of the deep store in a cluster. */
typedef struct {
    uint64_t file_count, byte_count;
    uint64_t byte_limit;    /* 0 for none. */
    uint64_t missing_count; /* Segments that are placed on this node and not loaded yet. */
    uint64_t fetches, peer_fetches, fetched_bytes, failed_fetches, evictions, set_aside; /* Since the start. */
    uint64_t uploads, uploaded_bytes, collected;
} CacheStats;

CacheStats catalog_cache_stats(Catalog *catalog);
