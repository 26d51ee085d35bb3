/* Starting and stopping: of ingestion as a whole, of jobs, and of tables. control.c does it for streams. */
#include "base/hash.h"
#include "base/text/json.h"
#include "ingest/file_roots.h"
#include "ingest/reserve.h"
#include "ingest/state.h"

#include <inttypes.h>

static Job **find_job(Ingest *ingest, const char *id) {
    for (uint32_t i = 0; i < ingest->job_count; i++)
        if (!strcmp(job_id(ingest->jobs[i]), id)) return &ingest->jobs[i];
    return NULL;
}

static void remove_job(Ingest *ingest, Job **place) {
    Job *job = *place;
    pthread_mutex_lock(&ingest->listing);
    memmove((void *)place, (void *)(place + 1), (size_t)(ingest->jobs + --ingest->job_count - place) * sizeof(void *));
    pthread_mutex_unlock(&ingest->listing);
    job_destroy(job);
}

bool ingest_delete_job(Ingest *ingest, const char *id) {
    pthread_mutex_lock(&ingest->controlling);
    Job **job = find_job(ingest, id);
    if (job) remove_job(ingest, job);
    pthread_mutex_unlock(&ingest->controlling);
    return job != NULL;
}

void ingest_count_replayed(Ingest *ingest, const char *id, const PartitionProgress *counts) {
    pthread_mutex_lock(&ingest->listing);
    Job **job = find_job(ingest, id);
    if (job) job_count_replayed(*job, counts);
    pthread_mutex_unlock(&ingest->listing);
}

bool ingest_id_is_taken(const char *id, const char *by, Error *err) {
    error_set(err, ERR_CONFLICT, "ingestion \"%s\" already exists, %s", id, by);
    return error_hint(err, "give the spec another \"id\", or delete that ingestion first");
}

static bool submit_stream(Ingest *ingest, const char *id, const Spec *spec, Arena *arena, Error *err) {
    if (find_job(ingest, id)) return ingest_id_is_taken(id, "as a load of files", err);
    return ingest_save_stream(ingest, id, spec, arena, err);
}

/* `*runs` says that another node has this very job. */
static bool check_other_nodes(Ingest *ingest, const Spec *spec, Arena *arena, bool *runs, Error *err) {
    *runs = false;
    if (!spec->id || !cluster_rpc(ingest->cluster)) return true;
    Status *statuses;
    uint32_t count;
    TRY(ingest_statuses(ingest, arena, &statuses, &count, NULL, err));
    for (const Status *job = statuses; job != statuses + count; job++) {
        if (job->saved || strcmp(job->id, spec->id) != 0) continue;
        if (spec->source == SOURCE_KAFKA) return ingest_id_is_taken(spec->id, "as a load of files", err);
        if (!strcmp(job->state, "FAILED")) return ingest_control(ingest, spec->id, INGEST_DELETE, err);
        *runs = true;
        return !strcmp(job->spec, spec->json) || ingest_id_is_taken(spec->id, "with another spec", err);
    }
    return true;
}

static bool submit_job(Ingest *ingest, const char *id, const Spec *spec, Error *err) {
    AUTO(snapshot_cleanup) const Snapshot *snapshot = catalog_snapshot(ingest->to.catalog);
    if (ingest_find_saved(snapshot, id).entry) return ingest_id_is_taken(id, "as a stream", err);
    Job **same = find_job(ingest, id);
    if (same && job_state(*same) != JOB_FAILED)
        return !strcmp(job_spec(*same)->json, spec->json) || ingest_id_is_taken(id, "with another spec", err);
    if (same) remove_job(ingest, same);
    uint32_t running = 0;
    Job **oldest_ended = NULL;
    for (Job **place = ingest->jobs; place < ingest->jobs + ingest->job_count; place++) {
        if (job_state(*place) == JOB_RUNNING)
            running++;
        else if (!oldest_ended)
            oldest_ended = place;
    }
    if (running >= MOST_RUNNING_JOBS)
        return error_set(err, ERR_LIMIT, "could not start a load: %d are running already", MOST_RUNNING_JOBS);
    if (ingest->job_count == KEPT_JOBS && oldest_ended) remove_job(ingest, oldest_ended);
    Job *job = job_start(id, spec->json, &ingest->pushes, ingest->roots, err);
    TRY(job);
    pthread_mutex_lock(&ingest->listing);
    ingest->jobs[ingest->job_count++] = job;
    pthread_mutex_unlock(&ingest->listing);
    return true;
}

bool ingest_submit(Ingest *ingest, Bytes json, Buffer *out, Error *err) {
    AUTO(arena_release) Arena arena = arena_make(ingest->to.budget);
    Spec spec;
    TRY(spec_parse(json, &arena, &spec, err));
    if (!spec.table || spec.source == SOURCE_NONE) {
        error_set(err, ERR_INVALID, "the spec needs \"%s\"", spec.table ? "source" : "table");
        return error_hint(err, "for example {\"table\": \"clicks\", \"source\": {\"type\": \"kafka\", \"brokers\": "
                               "\"localhost:9092\", \"topic\": \"clicks\"}}");
    }
    TRY(!spec.registry.url || url_guard_check(ingest->to.urls, spec.registry.url, err));
    const char *id = spec.id ? spec.id : spec.table;
    if (!spec.id && spec.source == SOURCE_FILES) {
        uint64_t random;
        random_bytes(&random, sizeof random);
        TRY(id = arena_printf(&arena, err, "load-%012" PRIx64, random >> 16));
    }
    bool runs;
    TRY(catalog_catch_up(ingest->to.catalog, err) && check_other_nodes(ingest, &spec, &arena, &runs, err));
    pthread_mutex_lock(&ingest->controlling);
    bool ok = spec.source == SOURCE_KAFKA ? submit_stream(ingest, id, &spec, &arena, err)
                                          : runs || submit_job(ingest, id, &spec, err);
    pthread_mutex_unlock(&ingest->controlling);
    /* So that a message sent after the answer is read by this spec, and never taken for one from before "latest". */
    TRY(ok && (spec.source != SOURCE_KAFKA || ingest_await_effect(ingest, spec.table, 0, id, err)));
    buffer_text(out, "{\"id\":");
    json_put_string(out, bytes_of(id));
    buffer_char(out, '}');
    return buffer_check(out, err);
}

bool ingest_load(Ingest *ingest, const char *table, const char *key, const LoadRequest *request, LoadResult *result,
                 Error *err) {
    return push_rows(&ingest->pushes, &(PushTarget){table, key}, request, result, err);
}

bool ingest_create_table(Ingest *ingest, const char *name, const PinnedColumn *columns, uint32_t column_count,
                         bool replaces, Error *err) {
    TRY(table_name_check(name, err));
    AUTO(draft_release) Draft draft = draft_make(&ingest->to, name, 0);
    draft.commit.kind = replaces ? COMMIT_REPLACE : COMMIT_CREATE;
    for (uint32_t i = 0; i < column_count; i++) {
        const PinnedColumn *column = &columns[i];
        if (schema_find(&draft.columns, column->path))
            return error_set(err, ERR_INVALID, "column \"%s\" is named twice", column->path);
        TRY(draft_declare(&draft, &(RecordOptions){.pinned = column, .pinned_count = 1}, "CREATE TABLE", err));
        const char *rest = column->path;
        Bytes key;
        TRY(path_next_key(&rest, &draft.arena, &key, err));
        if (!draft.commit.time_path && column->type.id == TYPE_TIMESTAMP && !rest)
            draft.commit.time_path = column->path;
    }
    return draft_commit(&draft, err);
}

bool ingest_drop_table(Ingest *ingest, const char *name, bool quoted, Error *err) {
    const Snapshot *snapshot = catalog_snapshot(ingest->to.catalog);
    const Table *table = snapshot_resolve(snapshot, name, quoted, err);
    uint64_t id = table ? table->id : 0;
    bool had_streams = table && table->streams.count;
    bool dropped = table && reserve_commit(ingest->to.catalog,
                                           &(Commit){.kind = COMMIT_DROP, .table = table->name, .table_id = id}, err);
    snapshot_release(snapshot);
    dropped = dropped && (!had_streams || ingest_await_effect(ingest, NULL, id, "", err));
    reserve_keep(ingest->cluster);
    return dropped;
}

Ingest *ingest_open(const IngestOptions *options, Error *err) {
    Ingest *ingest = memory_alloc(NULL, sizeof *ingest, err);
    TRY(ingest);
    *ingest = (Ingest){.to = {.catalog = options->catalog, .budget = options->budget, .pool = options->pool},
                       .controlling = PTHREAD_MUTEX_INITIALIZER,
                       .listing = PTHREAD_MUTEX_INITIALIZER};
    ingest->to.secrets = options->secrets;
    ingest->to.cluster = options->cluster;
    ingest->cluster = options->cluster;
    live_init(&ingest->live);
    push_queue_init(&ingest->pushes, &ingest->to);
    ingest->roots = file_roots_create(options->file_roots, options->file_root_count,
                                      catalog_directory(options->catalog), options->secrets, &ingest->arena, err);
    bool reads_streams = options->resume_streams && cluster_roles(ingest->cluster) & ROLE_INGEST;
    if (!ingest->roots ||
        !(ingest->to.urls = url_guard_create(options->allowed_urls, options->allowed_url_count, &ingest->arena, err)) ||
        (reads_streams && !(ingest->leases = leases_start(ingest->cluster, &ingest->to, &ingest->live, err)))) {
        ingest_close(ingest);
        return NULL;
    }
    peers_serve(ingest);
    return ingest;
}

void ingest_close(Ingest *ingest) {
    if (!ingest) return;
    peers_unserve(ingest);
    for (uint32_t i = 0; i < ingest->job_count; i++) job_destroy(ingest->jobs[i]);
    leases_stop(ingest->leases);
    arena_release(&ingest->arena);
    memory_free(NULL, ingest, sizeof *ingest);
}
