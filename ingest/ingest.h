/* ingest/ingest.h: everything that writes to a node's tables, and the consistent view of them that queries read.
 * Any thread may call anything but ingest_close. A table's name is matched exactly, unless there is a `quoted`. */
#pragma once
#include "cluster/cluster.h"
#include "cluster/commit.h"
#include "ingest/load.h"
#include "query/execution.h"

typedef struct Ingest Ingest;

/* The cluster, catalog, budget and pool are borrowed until ingest_close. */
typedef struct {
    Catalog *catalog;
    Budget *budget;
    Pool *pool;
    const char *const *file_roots; /* The folders that a "files" source may read. */
    uint32_t file_root_count;
    const char *secrets;             /* The folder of ingest/secrets.h, or NULL. It is borrowed. */
    bool resume_streams;             /* When false, saved streams are left as they are. */
    Cluster *cluster;                /* Whose catalog that is. */
    const char *const *allowed_urls; /* The prefixes of what a spec may reach. */
    uint32_t allowed_url_count;
} IngestOptions;

MUST_USE Ingest *ingest_open(const IngestOptions *options, Error *err);
/* Cancels file jobs, commits what streams have read, and releases their partitions. Takes NULL too. */
void ingest_close(Ingest *ingest);

/* Reading. */

/* A single node has this name in leases at every start, so that it can go on after a crash with no room to commit. */
enum { SOLE_HOLDER = 1 };

/* A node that may have rows of a table beyond the offsets that the table has saved. */
typedef struct {
    uint64_t incarnation;   /* It may have left. */
    const char *partitions; /* For messages: `partitions 0, 3 of ingestion "clicks"`. */
} LiveHolder;

MUST_USE bool ingest_live_holders(const Table *table, Arena *arena, LiveHolder **holders, uint32_t *count, Error *err);

typedef struct {
    Segment **segments; /* None is empty, and none is wider than the table's schema. */
    uint32_t count;
    const char *warning; /* Names what a stream has not caught up with since it was taken over; else NULL. */
} LiveView;

/* All that this node has read beyond the offsets of `table`, which is in `snapshot`, as that holder: an incarnation, or
 * SOLE_HOLDER. It lasts until `arena` is reset or released. After a restart or takeover this waits up to 15 s for the
 * table's streams, though not past `deadline` (by clock_steady; 0 for none) or `*cancelled` (may be NULL).
 * ERR_STALE when a newer version would do better: rows since then are gone or wider, or leases have moved.
 * ERR_UNAVAILABLE when the node's own lease has lapsed. */
MUST_USE bool ingest_live_rows(Ingest *ingest, const Snapshot *snapshot, const Table *table, uint64_t holder,
                               int64_t deadline, const _Atomic bool *cancelled, Arena *arena, LiveView *view,
                               Error *err);

/* `*warning` tells of messages that Kafka deleted before they were read, until that is acknowledged; else it is NULL.
 */
MUST_USE bool ingest_gap_warning(const Table *table, Arena *arena, const char **warning, Error *err);

/* The rows of a table in the schema "sys", as segments that are scanned like any others. */
typedef struct {
    Schema schema;
    Segment **segments;
    uint32_t segment_count;
    const char *warning; /* Names the nodes whose part is missing; else NULL. */
} SystemView;

/* "ingestions", "partitions", "rejects", "schema_changes" and "segments", then NULL. */
extern const char *const ingest_system_tables[];
/* `name` is one of those. The first gives the columns alone. Results last until `arena` is reset or released. */
MUST_USE bool ingest_system_schema(const char *name, Arena *arena, Schema *schema, Error *err);
MUST_USE bool ingest_system_view(Ingest *ingest, const char *name, Arena *arena, SystemView *view, Error *err);

/* Tables. */

/* Pins the columns, and makes the first top-level TIMESTAMP the time column. ERR_CONFLICT when the table exists, unless
 * it `replaces`. */
MUST_USE bool ingest_create_table(Ingest *ingest, const char *name, const PinnedColumn *columns, uint32_t column_count,
                                  bool replaces, Error *err);
/* Takes the alteration's actions and statement, which were bound to `table`; ERR_STALE if it has been altered since.
 * Seals what the table's streams have read, and rewrites segments only for a type that their values do not read as,
 * within the limits of `execution`. */
MUST_USE bool ingest_alter_table(Ingest *ingest, const Table *table, TableAlteration alteration,
                                 const Execution *execution, Error *err);
/* Also ends the table's streams. ERR_NOT_FOUND when there is no such table. */
MUST_USE bool ingest_drop_table(Ingest *ingest, const char *name, bool quoted, Error *err);

/* Loads. Each is one commit, creates the table if need be, and returns once its rows are durable and queryable.
 * `key` is an idempotency key, or NULL. */

/* The table's pinned types and time column apply. Small requests of one input in memory, with no spec, share a
 * segment and a commit with others that arrive meanwhile. */
MUST_USE bool ingest_load(Ingest *ingest, const char *table, const char *key, const LoadRequest *request,
                          LoadResult *result, Error *err);

/* Files that arrive in pieces, kept in the data directory until they are committed together. For one thread. */
typedef struct Upload Upload;
typedef enum { UPLOAD_ROWS, UPLOAD_SEGMENTS } UploadKind;

MUST_USE Upload *upload_create(Ingest *ingest, UploadKind kind, Error *err);
/* Starts the next file. The name is only for messages. */
MUST_USE bool upload_begin_file(Upload *upload, const char *name, Error *err);
MUST_USE bool upload_append(Upload *upload, Bytes bytes, Error *err);
/* Once. Rows are loaded as by ingest_load with `request`, whose inputs are ignored and which may be NULL.
 * Segments are verified in full and checked against the table's pinned types. */
MUST_USE bool upload_commit(Upload *upload, const char *table, const char *key, const LoadRequest *request,
                            LoadResult *result, Error *err);
/* Removes whatever was not committed. Takes NULL too. */
void upload_destroy(Upload *upload);

/* Ingestions: Kafka streams, and jobs that load files. An unknown id is ERR_NOT_FOUND. */

/* Starts what a spec describes, and appends {"id":...} to `out`. The same stream spec again changes nothing. */
MUST_USE bool ingest_submit(Ingest *ingest, Bytes spec, Buffer *out, Error *err);

typedef enum {
    INGEST_PAUSE,
    INGEST_RESUME,
    INGEST_FLUSH,       /* Returns once all that was read is sealed and committed. */
    INGEST_RESET,       /* Resumes from a chosen point, or else moves only the offsets that Kafka no longer has. */
    INGEST_ACKNOWLEDGE, /* The gaps, which ends the warnings about them. */
    INGEST_DELETE,
} IngestAction;

/* Returns once it has taken effect on every node. `body` is the JSON of a reset, or empty. */
MUST_USE bool ingest_control_with(Ingest *ingest, const char *id, IngestAction action, Bytes body, Error *err);
INLINE bool ingest_control(Ingest *ingest, const char *id, IngestAction action, Error *err) {
    return ingest_control_with(ingest, id, action, (Bytes){0}, err);
}
/* Appends the JSON object of GET /ingest/{id}; for a NULL id, an array of all of them. */
MUST_USE bool ingest_describe(Ingest *ingest, const char *id, Buffer *out, Error *err);

/* Appends the answer to POST /ingest/preview. It changes nothing. */
MUST_USE bool ingest_preview(Ingest *ingest, Bytes request, Buffer *out, Error *err);
/* Each reads rejects again, and appends {"stored":...} to `out`: those of an ingestion, or those of all a table's loads
 * and pushes. `spec` is empty, or for loads JSON to use in place of the spec that each had. */
MUST_USE bool ingest_replay(Ingest *ingest, const char *id, Bytes spec, Buffer *out, Error *err);
MUST_USE bool ingest_replay_table(Ingest *ingest, const char *table, Bytes spec, Buffer *out, Error *err);
