/* A data directory in a temporary folder, with a catalog and ingestion open on it. */
#pragma once
#include "cluster/commit.h"
#include "ingest/ingest.h"

#include <ftw.h>
#include <glob.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include <cmocka.h>

static Error err;

#define SUCCEEDS(call)                                       \
    do {                                                     \
        if (!(call)) fail_msg("%s: %s", #call, err.message); \
    } while (0)

#define CONTAINS(text, part)                                                  \
    do {                                                                      \
        if (!strstr(text, part)) fail_msg("\"%s\" lacks \"%s\"", text, part); \
    } while (0)

#define FAILS(call, expected_code, words)          \
    do {                                           \
        assert_false(call);                        \
        CONTAINS(err.message, words);              \
        assert_int_equal(err.code, expected_code); \
    } while (0)

static struct {
    char folder[64]; /* The file root. The data directory is "data" inside it. */
    Budget budget;
    Arena arena;
    Pool *pool;
    Cluster *cluster;
    Catalog *catalog;
    Ingest *ingest;
    bool leaves_streams;
} node;

static inline const char *in_folder(const char *name) {
    return arena_printf(&node.arena, &err, "%s/%s", node.folder, name);
}

static inline const char *write_file(const char *name, const char *content) {
    FILE *file = fopen(in_folder(name), "we");
    assert_non_null(file);
    fputs(content, file);
    assert_int_equal(fclose(file), 0);
    return in_folder(name);
}

static inline size_t count_files(const char *pattern) {
    AUTO(globfree) glob_t found = {0};
    glob(in_folder(pattern), 0, NULL, &found);
    return found.gl_pathc;
}

static inline void open_node(void) {
    SUCCEEDS(node.cluster = cluster_open(&(ClusterOptions){in_folder("data"), &node.budget}, &err));
    node.catalog = cluster_catalog(node.cluster);
    IngestOptions options = {node.catalog,
                             &node.budget,
                             node.pool,
                             (const char *[]){node.folder},
                             1,
                             .resume_streams = !node.leaves_streams,
                             .cluster = node.cluster};
    SUCCEEDS(node.ingest = ingest_open(&options, &err));
    SUCCEEDS(cluster_join(node.cluster, NULL, &err));
}

static inline void close_node(void) {
    ingest_close(node.ingest);
    cluster_close(node.cluster);
    node.cluster = NULL;
    node.ingest = NULL;
    node.catalog = NULL;
}

static inline void restart_node(void) {
    close_node();
    open_node();
}

static inline int set_up(void **state) {
    snprintf(node.folder, sizeof node.folder, "/tmp/varve-test-XXXXXX");
    assert_non_null(mkdtemp(node.folder));
    node.leaves_streams = false;
    node.budget = (Budget){.limit = (size_t)1 << 30};
    SUCCEEDS(node.pool = pool_create(3, &err));
    open_node();
    return 0;
}

static inline int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    return remove(path);
}

static inline int tear_down(void **state) {
    disk_fail_after(0);
    close_node();
    pool_destroy(node.pool);
    arena_release(&node.arena);
    nftw(node.folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    assert_int_equal(node.budget.used, 0);
    return 0;
}

#define NODE_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

/* What a query of the BIGINT column "n" would see. */
typedef struct {
    uint64_t rows, live_rows;
    int64_t sum;
    uint32_t segments;
    bool warned;
} Seen;

static inline void add_rows(Seen *seen, const Segment *segment, Arena *arena) {
    for (uint32_t first = 0; first < segment->row_count; first += VECTOR_ROWS) {
        RowSet rows = {.first = first, .count = MIN(segment->row_count - first, VECTOR_ROWS)};
        Vector values;
        SUCCEEDS(segment_read(segment_field(segment, "n"), TYPE(BIGINT), rows, arena, &values, &err));
        for (uint32_t i = 0; i < rows.count; i++) seen->sum += vector_is_null(&values, i) ? 0 : values.integers[i];
    }
    seen->rows += segment->row_count;
}

/* All zeros for a table that does not exist. */
static inline Seen look_at(const char *table) {
    AUTO(arena_release) Arena arena = arena_make(NULL);
    Seen seen = {0};
    const Snapshot *snapshot = catalog_snapshot(node.catalog);
    const Table *found = snapshot_table(snapshot, table);
    LiveView view = {0};
    while (found && !ingest_live_rows(node.ingest, snapshot, found, SOLE_HOLDER, 0, NULL, &arena, &view, &err)) {
        assert_int_equal(err.code, ERR_STALE);
        snapshot_release(snapshot);
        found = snapshot_table(snapshot = catalog_snapshot(node.catalog), table);
    }
    for (uint32_t i = 0; found && i < view.count; i++) {
        add_rows(&seen, view.segments[i], &arena);
        for (uint32_t f = 0; f < view.segments[i]->field_count; f++) {
            const SegmentField *field = &view.segments[i]->fields[f];
            assert_false(column_change_is_new(&(ColumnChange){field->path, field->kinds}, found->schema));
        }
    }
    seen.live_rows = seen.rows;
    for (; found && seen.segments < found->segments.count; seen.segments++) {
        Segment *segment = catalog_open_segment(node.catalog, table_segment(found, seen.segments), &err);
        SUCCEEDS(segment);
        add_rows(&seen, segment, &arena);
        segment_release(segment);
    }
    seen.warned = view.warning != NULL;
    snapshot_release(snapshot);
    return seen;
}

static inline uint64_t count_system_rows(const char *name) {
    AUTO(arena_release) Arena arena = arena_make(NULL);
    SystemView view;
    SUCCEEDS(ingest_system_view(node.ingest, name, &arena, &view, &err));
    uint64_t count = 0;
    for (uint32_t i = 0; i < view.segment_count; i++) count += view.segments[i]->row_count;
    return count;
}

static inline const char *status_of(const char *id) {
    AUTO(buffer_release) Buffer out = {0};
    SUCCEEDS(ingest_describe(node.ingest, id, &out, &err));
    return arena_text(&node.arena, buffer_bytes(&out), &err);
}

static inline bool submit(const char *spec) {
    AUTO(buffer_release) Buffer out = {0};
    return ingest_submit(node.ingest, bytes_of(spec), &out, &err);
}

#define EVENTUALLY(condition)                                   \
    for (int tries = 0; !(condition); tries++) {                \
        if (tries == 6000) fail_msg("never true: " #condition); \
        nanosleep(&(struct timespec){0, 5000000}, NULL);        \
    }
