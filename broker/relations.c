#include "broker/relations.h"

#include "base/time/clock.h"
#include "broker/statistics.h"
#include "broker/system_tables.h"

enum { LIVE_ROWS_GUESSED = 500000 };

static const Snapshot *take_snapshot(Relations *relations, Error *err) {
    if (relations->snapshot) return relations->snapshot;
    const Snapshot *snapshot = catalog_snapshot(relations->parts->catalog);
    TRY(shared_release_with(snapshot, relations->arena, err));
    return relations->snapshot = snapshot;
}

const Snapshot *relations_snapshot(Relations *relations, Error *err) {
    const Cluster *cluster = relations->parts->cluster;
    /* Writers wait only for such nodes, so any other might lack a write that has been answered. */
    if (!(cluster_roles(cluster) & ROLE_BROKER)) {
        error_set(err, ERR_UNAVAILABLE, "this node does not have the role \"broker\"");
        error_hint(err, "send queries to one that does; sys.nodes lists them");
        return NULL;
    }
    return cluster_check_lease(cluster, err) ? take_snapshot(relations, err) : NULL;
}

const Relation *relations_find(const Relations *relations, const char *name) {
    const Relation *relation = relations->found;
    while (relation && strcmp(relation->name, name) != 0) relation = relation->next;
    return relation;
}

static bool open_system_table(Relations *relations, const SystemTable *table, Relation *relation, Error *err) {
    /* Any node shows the cluster as it last heard of it, since that is needed most when something is wrong. */
    const Snapshot *snapshot =
        strcmp(relation->name, "sys.nodes") ? relations_snapshot(relations, err) : take_snapshot(relations, err);
    SystemView *view = snapshot ? ARENA_NEW(relations->arena, SystemView, err) : NULL;
    TRY(view);
    TRY(relations->with_rows ? system_table_view(table, relations->parts, snapshot, relations->arena, view, err)
                             : system_table_schema(table, relations->arena, &view->schema, err));
    relation->schema = &view->schema;
    relation->warning = view->warning;
    relation->rows = view->segments;
    relation->segment_count = view->segment_count;
    return true;
}

/* Leaves the schema NULL when there is no such table. */
static bool open_table(Relations *relations, Relation *relation, Error *err) {
    TRY(relations_snapshot(relations, err));
    relation->table = snapshot_table(relations->snapshot, relation->name);
    relation->schema = relation->table ? relation->table->schema : NULL;
    return !relation->table || ingest_gap_warning(relation->table, relations->arena, &relation->warning, err);
}

static const Relation *add_relation(Relations *relations, const char *name, Error *err) {
    Relation *relation = ARENA_NEW(relations->arena, Relation, err);
    TRY(relation && (relation->name = arena_text(relations->arena, bytes_of(name), err)));
    const SystemTable *system = system_table_find(name);
    TRY(system ? open_system_table(relations, system, relation, err) : open_table(relations, relation, err));
    relation->next = relations->found;
    return relations->found = relation;
}

static const Schema *find_table(Session *session, const char *name) {
    Relations *relations = (Relations *)session;
    TRY(!relations->failed);
    const Relation *relation = relations_find(relations, name);
    if (!relation) relation = add_relation(relations, name, relations->failure);
    relations->failed = !relation;
    return relation ? relation->schema : NULL;
}

static const char *find_view(Session *session, const char *name) {
    const Relation *relation = relations_find((Relations *)session, name);
    return relation && relation->table ? relation->table->view : NULL;
}

static const char *table_name(Session *session, uint32_t index) {
    Relations *relations = (Relations *)session;
    TRY(!relations->failed);
    const Snapshot *snapshot = relations_snapshot(relations, relations->failure);
    relations->failed = !snapshot;
    TRY(snapshot);
    return index < snapshot->table_count ? snapshot->tables[index]->name
                                         : system_table_name_at(index - snapshot->table_count);
}

static const Relations *owner_of(const Statistics *statistics) {
    return (const Relations *)((const char *)statistics - offsetof(Relations, statistics));
}

static uint64_t count_rows(Statistics *statistics, const char *name) {
    const Relation *relation = relations_find(owner_of(statistics), name);
    const Table *table = relation->table;
    /* Only their holders know how many live rows there are. */
    uint64_t count = table ? table->row_count + (table->streams.count ? LIVE_ROWS_GUESSED : 0) : 0;
    for (uint32_t i = 0; i < relation->segment_count; i++) count += relation->rows[i]->row_count;
    return count;
}

static ColumnStatistics describe_column(Statistics *statistics, const char *name, const char *path, Type type) {
    const Table *table = relations_find(owner_of(statistics), name)->table;
    return table ? table_column_statistics(owner_of(statistics)->parts->catalog, table, path, type)
                 : (ColumnStatistics){0};
}

static void start_session(Relations *relations, Error *failure) {
    relations->failure = failure;
    relations->session.find_view = find_view;
    relations->session.find_table = find_table;
    relations->session.table_name = table_name;
    relations->statistics = (Statistics){count_rows, describe_column};
    relations->session.optimizing.statistics = &relations->statistics;
}

const Schema *view_columns(const BrokerParts *parts, const Snapshot *snapshot, const char *name, Arena *arena,
                           Error *err) {
    Error failure;
    Relations relations = {{.calls = &(CallContext){.now = clock_wall()}}, parts, arena, .snapshot = snapshot};
    start_session(&relations, &failure);
    const Schema *schema =
        find_table(&relations.session, name) ? view_describe(&relations.session, name, arena, err) : NULL;
    if (relations.failed) *err = failure;
    return relations.failed ? NULL : schema;
}

bool relations_bind(Relations *relations, const Statement *statement, BoundStatement *bound, Error *err) {
    Error failure;
    start_session(relations, &failure);
    relations->with_rows = statement->select && statement->kind != STATEMENT_CREATE_VIEW;
    bool done = statement_bind(statement, &relations->session, relations->arena, bound, err);
    relations->failure = NULL;
    if (relations->failed) *err = failure;
    return done && !relations->failed;
}
