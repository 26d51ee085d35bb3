/* cluster/commit.h: changing the catalog. A commit is about one table, and takes effect whole or not at all.
 * A writer names its files with catalog_name_file, makes them durable, and then commits or discards them.
 * Any thread may call. */
#pragma once
#include "base/disk.h"
#include "cluster/catalog.h"
#include "cluster/log.h"
#include "segment/alteration.h"

typedef enum {
    COMMIT_WRITE,   /* Creates the table if it is given by name and is missing. */
    COMMIT_CREATE,  /* The same, but ERR_CONFLICT if it exists. */
    COMMIT_REPLACE, /* The same, but one that exists gives way to it. */
    COMMIT_DROP,
    COMMIT_EPOCH, /* The catalog's own, when it is opened. */
} CommitKind;

/* Adds or widens the column that a field goes to, and pins it unless `pinned` is TYPE_NULL. */
typedef struct {
    const char *path;
    Kinds kinds;
    Type pinned;
    const char *origin;
    const char *record; /* May be NULL. */
} ColumnChange;

/* ERR_CONFLICT if the table has seen the key. */
typedef struct {
    Uint128 key;
    uint64_t stored, rejected;
} KeyedLoad;

/* The actions of one ALTER TABLE, in order. ERR_STALE unless the schema is still of that generation. */
typedef struct {
    const Alteration *actions;
    const char *const *replaced; /* The ids of segments that give way, each to the commit's segment at its place. */
    uint32_t action_count, replaced_count, generation;
    const char *statement;
} TableAlteration;

/* Zero whatever is not set. */
typedef struct {
    CommitKind kind;
    const char *table;
    uint64_t table_id; /* When not 0, the table must still be this one. */
    const char *view;  /* NULL for a table. The query of a view to create, or "" to drop one. */

    ColumnChange *columns;
    const char *time_path; /* A guess counts only if the table has no time column; a declaration replaces a guess. */
    bool time_declared;
    const char *time_zone; /* Counts only if the table has none. */
    SegmentInfo *segments, *rejects;
    uint64_t rejected_count;
    /* The ids of rejects files that the commit stands for, and removes. ERR_STALE when one is gone. */
    const char *const *reread_rejects;
    uint32_t reread_count;
    KeyedLoad *loads;
    uint32_t column_count, segment_count, rejects_count, load_count;
    TableAlteration alteration; /* None without an action. */
    StreamChange stream;        /* None when its id is NULL. */

    /* May be NULL. Given the table, if there is one, while no other commit can change it; false refuses the commit. */
    bool (*check)(const void *context, const Table *table, Error *err);
    const void *check_context;

    /* catalog_commit fills these in. */
    Uint128 id;
    uint64_t epoch;
    int64_t time;
    bool is_replayed; /* Its keys were checked before it was logged, and checking again would be most of a start. */
} Commit;

/* What a table keeps. It remembers at least this many of the newest keys and schema changes. */
enum { KEPT_KEYS = 10000, KEPT_SCHEMA_CHANGES = 10000, KEPT_REJECTS_FILES = 1000, KEPT_REJECTS_BYTES = 256 << 20 };

/* Returns once the commit is durable and catalog_snapshot shows it. In a cluster, a commit that loses a race is checked
 * and tried again, and ERR_IO alone means that the outcome is unknown. One with files may then be made again: it
 * succeeds if either took effect, and never takes effect twice. */
MUST_USE bool catalog_commit(Catalog *catalog, const Commit *commit, Error *err);

/* A commit's own checks, for a writer that would rather fail before its work than after. */
/* Whether its kind suits the table or view of that name, which may be NULL. */
MUST_USE bool table_check_commit(const Table *table, const Commit *commit, Error *err);
bool column_change_is_new(const ColumnChange *change, const Schema *schema);
MUST_USE bool column_pin(Schema *schema, const char *path, Type type, Arena *arena, Error *err);
MUST_USE bool table_check_time_column(const Table *table, const char *path, Error *err);
/* `schema` is the table's, after the actions before this one. */
MUST_USE bool table_check_alteration(const Table *table, const Schema *schema, const Alteration *action, Error *err);

enum { SEGMENT_ID_SIZE = 56 };

typedef struct {
    char id[SEGMENT_ID_SIZE];
    char path[PATH_MAX];
} SegmentFile;

/* A name that was never used. What is under it, or it with TEMPFILE_SUFFIX, and not committed goes at the next open. */
void catalog_name_file(Catalog *catalog, SegmentFile *file);
/* Says that a file is complete, so that its upload to a deep store need not wait for the commit. */
void catalog_offer_file(Catalog *catalog, const SegmentInfo *info);
/* Removes a file whose commit failed or will not be tried, as soon as that outcome is certain. */
void catalog_discard_file(Catalog *catalog, const char *id);

/* For tests, which wrap its functions to inject faults. */
Log *catalog_log(Catalog *catalog);
