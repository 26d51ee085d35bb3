#include "cluster/table.h"

#include <strings.h>

static void dispose_snapshot(Shared *object) {
    const Snapshot *snapshot = (Snapshot *)object;
    for (uint32_t i = 0; i < snapshot->table_count; i++) shared_release(snapshot->tables[i]);
}

Snapshot *snapshot_create(uint32_t capacity, Error *err) {
    return shared_create(sizeof(Snapshot) + capacity * sizeof(void *), dispose_snapshot, err);
}

void snapshot_release(const Snapshot *snapshot) { shared_release(snapshot); }

/* The place of the first table whose name is not less than `name`. */
static uint32_t place_of(const Snapshot *snapshot, const char *name) {
    uint32_t low = 0, high = snapshot->table_count;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (strcmp(snapshot->tables[middle]->name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const Table *snapshot_table(const Snapshot *snapshot, const char *name) {
    uint32_t place = place_of(snapshot, name);
    return place < snapshot->table_count && !strcmp(snapshot->tables[place]->name, name) ? snapshot->tables[place]
                                                                                         : NULL;
}

const Table *snapshot_table_by_id(const Snapshot *snapshot, uint64_t id) {
    for (uint32_t i = 0; i < snapshot->table_count; i++)
        if (snapshot->tables[i]->id == id) return snapshot->tables[i];
    return NULL;
}

const Table *snapshot_resolve(const Snapshot *snapshot, const char *name, bool quoted, Error *err) {
    const Table *found = snapshot_table(snapshot, name);
    if (found) return found;
    for (uint32_t i = 0; !quoted && i < snapshot->table_count; i++) {
        const Table *table = snapshot->tables[i];
        if (strcasecmp(table->name, name) != 0) continue;
        if (found) {
            error_set(err, ERR_INVALID, "table name \"%s\" could mean \"%s\" or \"%s\"", name, found->name,
                      table->name);
            error_hint(err, "spell it with the same capitals");
            return NULL;
        }
        found = table;
    }
    if (found) return found;
    Suggestion suggestion = {.word = bytes_of(name)};
    for (uint32_t i = 0; i < snapshot->table_count; i++)
        suggestion_offer(&suggestion, bytes_of(snapshot->tables[i]->name));
    error_set(err, ERR_NOT_FOUND, "table \"%s\" does not exist", name);
    error_hint(err, "SHOW TABLES lists those that do");
    error_suggest(err, &suggestion);
    return NULL;
}

static bool check_no_stream(const Table *table, Error *err) {
    for (uint32_t i = 0; i < table->streams.count; i++) {
        if (table_stream(table, i)->state == STREAM_DELETED) continue;
        error_set(err, ERR_CONFLICT, "cannot replace table \"%s\": ingestion \"%s\" writes to it", table->name,
                  table_stream(table, i)->id);
        return error_hint(err, "delete the ingestion first");
    }
    return true;
}

bool table_check_commit(const Table *table, const Commit *commit, Error *err) {
    if (!table) return true;
    const char *sort = table->view ? "view" : "table";
    if (commit->kind == COMMIT_CREATE)
        return error_set(err, ERR_CONFLICT, "%s \"%s\" already exists", sort, table->name);
    if (!table->view == !commit->view) return commit->kind != COMMIT_REPLACE || check_no_stream(table, err);
    error_set(err, ERR_INVALID, "\"%s\" is a %s, not a %s", table->name, sort, table->view ? "table" : "view");
    return error_hint(err, "DROP %s removes it", table->view ? "VIEW" : "TABLE");
}

/* `*changed` is the table's next version, or stays NULL when it has none. */
static bool change_table(const Snapshot *snapshot, const Table *table, const Commit *commit, SegmentStore *store,
                         Table **changed, Error *err) {
    if (commit->epoch != snapshot->epoch)
        return error_set(err, ERR_CONFLICT, "another process has taken over the catalog");
    if (commit->table_id && (!table || table->id != commit->table_id))
        return error_set(err, ERR_CONFLICT, "table \"%s\" was dropped meanwhile", commit->table);
    TRY(table_check_commit(table, commit, err));
    if (commit->kind == COMMIT_DROP)
        return table || error_set(err, ERR_NOT_FOUND, "table \"%s\" does not exist", commit->table);
    Table *empty = NULL;
    if (!table || commit->kind == COMMIT_REPLACE)
        TRY(table = empty = table_create(snapshot->version + 1, commit->table, commit->view, "", err));
    *changed = table_apply(table, commit, store, err);
    shared_release(empty);
    return *changed != NULL;
}

Snapshot *snapshot_apply(const Snapshot *snapshot, const Commit *commit, SegmentStore *store, Error *err) {
    const Table *table = NULL;
    Table *changed = NULL;
    uint32_t place = 0;
    if (commit->kind != COMMIT_EPOCH) {
        table = snapshot_table(snapshot, commit->table);
        place = place_of(snapshot, commit->table);
        TRY(change_table(snapshot, table, commit, store, &changed, err));
    }
    Snapshot *next = snapshot_create(snapshot->table_count + 1, err);
    if (!next) {
        shared_release(changed);
        return NULL;
    }
    next->version = snapshot->version + 1;
    next->epoch = commit->epoch;
    next->identity = snapshot->version ? snapshot->identity : (uint32_t)commit->id;
    for (uint32_t i = 0; i < place; i++) next->tables[next->table_count++] = shared_retain(snapshot->tables[i]);
    if (changed) next->tables[next->table_count++] = changed;
    for (uint32_t i = place + (table != NULL); i < snapshot->table_count; i++)
        next->tables[next->table_count++] = shared_retain(snapshot->tables[i]);
    return next;
}
