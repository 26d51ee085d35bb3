/* ingest/draft.h: a commit in the making: the files sealed for it and the columns that they bring.
 * Whatever it has not committed is removed when it is released. Threads may observe and seal at the same time. */
#pragma once
#include "cluster/cluster.h"
#include "cluster/commit.h"
#include "ingest/spec.h"
#include "plugins/stores/url_guard.h"

#include <pthread.h>

/* Where rows go, and what may be spent on the way. Without a catalog, segments go into `folder`. */
typedef struct {
    Catalog *catalog;
    const char *folder;
    Budget *budget;
    Pool *pool;
    const char *secrets; /* The folder for secret_read. */
    const UrlGuard *urls;
    Cluster *cluster; /* Whose catalog it is. */
} Destination;

typedef struct {
    Destination to;
    Commit commit; /* The writer adds what the calls below do not. */
    bool committed;

    pthread_mutex_t lock;
    Arena arena;
    Schema columns;
    const char **origins; /* For each column, what last changed it. */
    uint32_t origin_count;
} Draft;

/* `table_id` is 0 for a table that may not exist yet. The name is borrowed. */
Draft draft_make(const Destination *to, const char *table, uint64_t table_id);
void draft_release(Draft *draft);

/* Notes the columns of some rows. */
MUST_USE bool draft_observe(Draft *draft, const Segment *rows, const char *origin, Error *err);
/* The same for one column, before other threads start. */
MUST_USE bool draft_observe_column(Draft *draft, const char *path, Kinds kinds, const char *origin, Error *err);
/* Notes the pinned columns and the declared time column. */
MUST_USE bool draft_declare(Draft *draft, const RecordOptions *options, const char *origin, Error *err);
/* Adds a segment, whose columns the table must have or the draft must observe. `time_path` may be NULL. */
MUST_USE bool draft_seal(Draft *draft, const Segment *rows, const Spec *spec, const char *time_path, Error *err);
/* The same for rows that are in order already. */
MUST_USE bool draft_seal_in_order(Draft *draft, const Segment *rows, const char *time_path, Error *err);
MUST_USE bool draft_seal_rejects(Draft *draft, const Segment *rejects, Error *err);
/* Takes over a file from catalog_name_file, unless it fails. Its fields are named as in `schema`, which may be NULL. */
MUST_USE bool draft_adopt(Draft *draft, const char *id, const Segment *sealed, const Schema *schema, Error *err);

/* May be tried again after a failure. */
MUST_USE bool draft_commit(Draft *draft, Error *err);

/* How a source's records become rows of a table, which is NULL if it is new: the spec's options, and the table's pinned
 * types and time column. ERR_CONFLICT when the two disagree. The options borrow from the table and the spec. */
MUST_USE bool record_options_for(const Table *table, const Spec *spec, Arena *arena, RecordOptions *options,
                                 Error *err);

/* A Commit.check whose context is RecordRules. ERR_STALE when the table has been altered, or another writer has given
 * it a pin, a time column or columns that they must know of, so that the records must be read again. */
MUST_USE bool rules_check_current(const void *rules, const Table *table, Error *err);
/* The part of that without which rows would go to the wrong columns. */
MUST_USE bool rules_check_columns(const void *rules, const Table *table, Error *err);

/* Whether to seal a builder now, when `builder_count` of them are to share the memory that ingestion may use. */
bool builder_is_full(const Builder *builder, uint32_t max_rows, uint32_t builder_count, const Budget *budget);
/* The same, by memory alone, for rows that may be in several builders. */
bool rows_fill_their_share(size_t rows, size_t bytes, uint32_t builder_count, const Budget *budget);

/* For AUTO. */
INLINE void segment_cleanup(Segment **segment) { segment_release(*segment); }
