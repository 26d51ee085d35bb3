/* Appending to the catalog's log, alone or in a race with other nodes. */
#include "base/hash.h"
#include "base/time/clock.h"
#include "cluster/catalog_state.h"
#include "cluster/members.h"
#include "cluster/record.h"
#include "cluster/table.h"

/* A checkpoint is written once the records after the last one outweigh it, which keeps the total work linear. */
enum { LEAST_BYTES_BETWEEN_CHECKPOINTS = 256 << 10 };
/* How long a shared log is waited for. */
enum { COMMIT_PATIENCE = 15 * SECOND };

static void checkpoint_if_due(Catalog *catalog) {
    size_t record_bytes = catalog->record_bytes, checkpoint_bytes = catalog->checkpoint_bytes;
    if (record_bytes < MAX(checkpoint_bytes, LEAST_BYTES_BETWEEN_CHECKPOINTS)) return;
    catalog->record_bytes = 0;
    AUTO(snapshot_cleanup) const Snapshot *snapshot = catalog_snapshot(catalog);
    AUTO(buffer_release) Buffer state = {0};
    checkpoint_write(&state, snapshot);
    Error err;
    if (!buffer_check(&state, &err) ||
        !catalog->log->checkpoint(catalog->log, snapshot->version, buffer_bytes(&state), &err))
        log_line("%s", err.message); /* The records are still there, so nothing is lost. */
    catalog->checkpoint_bytes = state.size;
}

static bool is_other_file(void *id, SegmentEntry *entry) { return strcmp(entry->info.id, id) != 0; }
static bool names_file(const Catalog *catalog, const Snapshot *snapshot, const char *id) {
    return store_has_entry(catalog->store, id) && !snapshot_visit_files(snapshot, is_other_file, (void *)id);
}

static bool is_in_doubt(const Catalog *catalog) { return catalog->doubtful_position > catalog->version; }

static void remove_discarded(Catalog *catalog) {
    AUTO(buffer_release) Buffer ids = {0};
    pthread_mutex_lock(&catalog->discarding);
    if (!is_in_doubt(catalog)) {
        ids = catalog->discarded;
        catalog->discarded = (Buffer){0};
    }
    pthread_mutex_unlock(&catalog->discarding);
    AUTO(snapshot_cleanup) const Snapshot *snapshot = catalog_snapshot(catalog);
    for (size_t at = 0; at < ids.size; at += text_size(ids.data + at))
        if (!names_file(catalog, snapshot, ids.data + at)) store_remove_file(catalog->store, ids.data + at);
}

/* Writers list all their columns, and the record keeps those that are news. */
static bool keep_new_columns(Commit *commit, const Table *table, Arena *arena, Error *err) {
    if (!table || commit->kind == COMMIT_REPLACE) return true;
    const ColumnChange *all = commit->columns;
    uint32_t count = commit->column_count;
    commit->columns = NULL;
    commit->column_count = 0;
    for (uint32_t i = 0; i < count; i++)
        if (column_change_is_new(&all[i], table->schema))
            TRY(ARENA_PUSH(arena, commit->columns, commit->column_count, all[i], err));
    return true;
}

typedef enum {
    TRY_COMMITTED,
    TRY_REFUSED,  /* By its checks, against this node's version. */
    TRY_FAILED,   /* The log does not have it. */
    TRY_DOUBTFUL, /* The log may have it, now or later. */
} TryOutcome;

static const Snapshot *prepare(Catalog *catalog, Commit *commit, Arena *arena, Buffer *record, Error *err) {
    commit->id = catalog->sought;
    commit->epoch = catalog->epoch;
    commit->time = clock_wall();
    const Table *table = snapshot_table(catalog->current, commit->table);
    if (commit->check && table && (!commit->table_id || commit->table_id == table->id))
        TRY(commit->check(commit->check_context, table, err));
    TRY(keep_new_columns(commit, table, arena, err));
    commit_write(record, commit);
    /* Applying what was written, not what was meant, makes this version the one that a replay will arrive at. */
    TRY(buffer_check(record, err) && commit_read(buffer_bytes(record), arena, commit, err));
    return snapshot_apply(catalog->current, commit, catalog->store, err);
}

static TryOutcome try_commit(Catalog *catalog, Commit commit, Error *err) {
    AUTO(arena_release) Arena arena = arena_make(NULL);
    AUTO(buffer_release) Buffer record = {0};
    const Snapshot *next = prepare(catalog, &commit, &arena, &record, err);
    if (!next) return TRY_REFUSED;
    if (catalog->log->append(catalog->log, next->version, buffer_bytes(&record), err)) {
        catalog_adopt(catalog, &commit, record.size, next);
        return TRY_COMMITTED;
    }
    snapshot_release(next);
    if (catalog->is_shared && err->code != ERR_IO) return TRY_FAILED;
    catalog->doubtful_position = catalog->version + 1;
    return TRY_DOUBTFUL;
}

static bool commit_alone(Catalog *catalog, const Commit *commit, Error *err) {
    if (is_in_doubt(catalog)) TRY(catalog_read_log(catalog, err));
    Error ignored;
    /* Only the reply may have been lost. */
    if (try_commit(catalog, *commit, err) == TRY_DOUBTFUL) catalog_read_log(catalog, &ignored);
    TRY(catalog->found);
    checkpoint_if_due(catalog);
    return true;
}

/* NULL when it has none. */
static const char *first_file(const Commit *commit) {
    return commit->segment_count ? commit->segments->id : commit->rejects_count ? commit->rejects->id : NULL;
}

/* Whether an earlier try was in doubt, and its files have come to light since. */
static bool was_committed(const Catalog *catalog, const Commit *commit) {
    const char *id = first_file(commit);
    uint64_t hash = id ? hash_of_name(id) : 0;
    for (uint64_t i = 0; id && i < MIN(catalog->doubt_count, (uint64_t)REMEMBERED_DOUBTS); i++)
        if (catalog->doubtful_files[i] == hash) return names_file(catalog, catalog->current, id);
    return false;
}

static void note_doubt(Catalog *catalog, const Commit *commit) {
    const char *id = first_file(commit);
    if (id) catalog->doubtful_files[catalog->doubt_count++ % REMEMBERED_DOUBTS] = hash_of_name(id);
}

static bool end_in_doubt(Error *err) {
    err->code = ERR_IO;
    error_context(err, "the outcome of the commit is unknown");
    return error_hint(err, "it may yet take effect; a load that has an idempotency key is safe to send again");
}

/* One commit's tries on a shared log. */
typedef struct {
    int64_t until;
    bool has_read;              /* Until then, a refusal may only mean that this node is behind. */
    uint64_t doubtful_position; /* Of the last try whose reply was lost. */
} Race;

/* Reads what others have committed. Returns whether another try could do better. */
static bool recover(Catalog *catalog, Race *race, TryOutcome outcome, Error *err) {
    TRY(outcome != TRY_REFUSED || !race->has_read);
    if (!catalog_read_log(catalog, err)) return catalog_should_retry(err, race->until);
    race->has_read = true;
    if (outcome == TRY_REFUSED) return true;
    if (outcome == TRY_FAILED && err->code != ERR_CONFLICT) return catalog_should_retry(err, race->until);
    err->code = ERR_UNAVAILABLE;
    return clock_steady() < race->until;
}

/* A try whose reply was lost is followed by others for the same position, so at most one of them gets in. */
static bool commit_in_race(Catalog *catalog, const Commit *commit, int64_t until, Error *err) {
    Race race = {until};
    for (bool again = true; !catalog->found && !was_committed(catalog, commit);) {
        /* A checkpoint does not say which commits it holds. */
        if (race.doubtful_position && race.doubtful_position <= catalog->checkpoint_position) {
            error_set(err, ERR_IO, "this node was cut off from ZooKeeper for too long");
            return end_in_doubt(err);
        }
        if (!again) return race.doubtful_position > catalog->version && end_in_doubt(err);
        TryOutcome outcome = try_commit(catalog, *commit, err);
        if (outcome == TRY_COMMITTED) break;
        if (outcome == TRY_DOUBTFUL) {
            if (!race.doubtful_position) note_doubt(catalog, commit);
            race.doubtful_position = catalog->doubtful_position;
        }
        again = recover(catalog, &race, outcome, err);
    }
    return true;
}

static bool commit_locked(Catalog *catalog, const Commit *commit, int64_t until, Error *err) {
    random_bytes(&catalog->sought, sizeof catalog->sought);
    catalog->found = false;
    if (!catalog->is_shared) return commit_alone(catalog, commit, err);
    bool committed = commit_in_race(catalog, commit, until, err);
    catalog->log->end_turn(catalog->log);
    return committed;
}

/* Between the nodes of a cluster, which share one epoch, it changes nothing. */
static const Commit epoch_commit = {.kind = COMMIT_EPOCH, .table = ""};

bool catalog_begin_epoch(Catalog *catalog, Error *err) {
    return catalog->current->epoch >= catalog->epoch ||
           commit_locked(catalog, &epoch_commit, clock_steady() + COMMIT_PATIENCE, err);
}

bool catalog_commit(Catalog *catalog, const Commit *commit, Error *err) {
    TRY(store_upload(catalog->store, commit, err));
    int64_t until = clock_steady() + COMMIT_PATIENCE;
    if (!catalog->is_shared)
        pthread_mutex_lock(&catalog->writing);
    else if (!lock_until(&catalog->writing, until))
        return catalog_is_stuck(err);
    bool committed = catalog_begin_epoch(catalog, err) && commit_locked(catalog, commit, until, err);
    pthread_mutex_unlock(&catalog->writing);
    remove_discarded(catalog);
    return committed;
}

void catalog_tend(Catalog *catalog, bool is_maintainer) {
    recent_expire(&catalog->recent, clock_steady() - (int64_t)SNAPSHOT_KEPT_SECONDS * SECOND);
    if (is_in_doubt(catalog) && !pthread_mutex_trylock(&catalog->writing)) {
        Error ignored;
        commit_locked(catalog, &epoch_commit, 0, &ignored); /* It fills the position, unless something has. */
        pthread_mutex_unlock(&catalog->writing);
    }
    remove_discarded(catalog);
    if (is_maintainer) checkpoint_if_due(catalog);
}

void catalog_name_file(Catalog *catalog, SegmentFile *file) {
    AUTO(snapshot_cleanup) const Snapshot *snapshot = catalog_snapshot(catalog);
    store_name_file(catalog->store, snapshot, file);
}

void catalog_discard_file(Catalog *catalog, const char *id) {
    pthread_mutex_lock(&catalog->discarding);
    buffer_append(&catalog->discarded, id, text_size(id));
    pthread_mutex_unlock(&catalog->discarding);
    remove_discarded(catalog);
}
