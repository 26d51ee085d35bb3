/* The state of each ingestion: what the catalog has saved, and what every node reports of its streams and jobs. */
#include "base/waiting.h"
#include "ingest/state.h"

#include <inttypes.h>
#include <stdlib.h>

enum { REPORT_TIMEOUT = 2 * SECOND };

static bool put_stream(Ingest *ingest, const Table *table, const StreamEntry *saved, Arena *arena, Buffer *out,
                       Error *err) {
    Stream *stream = leases_find_stream(ingest->leases, table->id, saved->id);
    if (!stream) return true;
    PartitionReport *reports = ARENA_ARRAY(arena, PartitionReport, saved->partition_count, err);
    const char *error;
    bool reported = reports && stream_report(stream, saved, arena, reports, &error, err);
    shared_release(stream);
    TRY(reported);
    wire_put_unsigned(out, table->id);
    wire_put_text(out, saved->id);
    wire_put_text(out, error);
    wire_put_unsigned(out, saved->partition_count);
    for (const PartitionReport *report = reports; report < reports + saved->partition_count; report++) {
        wire_put_unsigned(out, report->epoch);
        progress_write(out, &report->progress);
        wire_put_signed(out, report->last_record_at);
        wire_put_signed(out, report->first_offset);
        wire_put_signed(out, report->end_offset);
        wire_put_text(out, report->error);
    }
    return true;
}

static bool put_job(Job *job, Arena *arena, Buffer *out, Error *err) {
    Status status;
    TRY(job_status(job, arena, &status, err));
    wire_put_unsigned(out, 0);
    const char *texts[] = {status.id, status.table, status.state, status.error, status.spec, status.notes};
    for (size_t i = 0; i < COUNT_OF(texts); i++) wire_put_text(out, texts[i]);
    progress_write(out, &status.totals);
    wire_put_signed(out, status.bytes_read);
    wire_put_signed(out, status.bytes_total);
    return true;
}

/* A series of streams and jobs. Each begins with the id of its table, which for a job is 0. */
static bool report(Ingest *ingest, WireReader *request, Buffer *reply, Error *err) {
    AUTO(arena_release) Arena arena = arena_make(ingest->to.budget);
    AUTO(snapshot_cleanup) const Snapshot *snapshot = catalog_snapshot(ingest->to.catalog);
    for (uint32_t t = 0; t < snapshot->table_count; t++)
        for (uint32_t i = 0; i < snapshot->tables[t]->streams.count; i++)
            TRY(put_stream(ingest, snapshot->tables[t], table_stream(snapshot->tables[t], i), &arena, reply, err));
    bool ok = true;
    pthread_mutex_lock(&ingest->listing);
    for (uint32_t i = 0; ok && i < ingest->job_count; i++) ok = put_job(ingest->jobs[i], &arena, reply, err);
    pthread_mutex_unlock(&ingest->listing);
    return ok;
}

const PeerMethod describe_method = {{RPC_DESCRIBE_INGESTION}, report};

typedef struct {
    const Snapshot *snapshot;
    PeerAnswers answers;
    bool names_nodes;
    Arena *arena;
    Status *statuses;
    uint32_t count;
} Picture;

static bool add_saved(Picture *picture, const Table *table, const StreamEntry *saved, Error *err) {
    Status status = {.id = saved->id,
                     .table = table->name,
                     .type = "kafka",
                     .state = saved->state == STREAM_PAUSED ? "PAUSED" : "RUNNING",
                     .error = saved->reason,
                     .spec = saved->spec,
                     .time_unit = saved->epoch_unit ? time_format_names[saved->epoch_unit] : NULL,
                     .bytes_read = NOT_KNOWN,
                     .bytes_total = NOT_KNOWN,
                     .saved = saved,
                     .partition_count = saved->partition_count};
    TRY(status.partitions = ARENA_ARRAY(picture->arena, PartitionStatus, saved->partition_count, err));
    for (uint32_t i = 0; i < saved->partition_count; i++)
        status.partitions[i] = (PartitionStatus){&saved->partitions[i],
                                                 saved->partitions[i].progress,
                                                 .first_offset = NOT_KNOWN,
                                                 .end_offset = NOT_KNOWN,
                                                 .last_record_at = saved->partitions[i].last.read_at,
                                                 .error = ""};
    return ARENA_PUSH(picture->arena, picture->statuses, picture->count, status, err);
}

static bool take_job(Picture *picture, const PeerAnswer *answer, WireReader *in, Error *err) {
    Status status = {.type = "files", .node = answer->node, .lag = NOT_KNOWN};
    const char **texts[] = {&status.id, &status.table, &status.state, &status.error, &status.spec, &status.notes};
    for (size_t i = 0; i < COUNT_OF(texts); i++) TRY(*texts[i] = arena_text(picture->arena, wire_bytes(in), err));
    status.totals = progress_read(in);
    status.bytes_read = wire_signed(in);
    status.bytes_total = wire_signed(in);
    return ARENA_PUSH(picture->arena, picture->statuses, picture->count, status, err);
}

/* `partition` is NULL for one that this node has not heard of yet. */
static bool take_partition(Picture *picture, const PeerAnswer *answer, WireReader *in, PartitionStatus *partition,
                           Error *err) {
    PartitionReport report = {.epoch = wire_unsigned(in)};
    report.progress = progress_read(in);
    report.last_record_at = wire_signed(in);
    report.first_offset = wire_signed(in);
    report.end_offset = wire_signed(in);
    Bytes error = wire_bytes(in);
    if (!partition) return true;
    const PartitionEntry *saved = partition->saved;
    partition->first_offset = MAX(partition->first_offset, report.first_offset);
    partition->end_offset = MAX(partition->end_offset, report.end_offset);
    if (report.epoch && report.epoch == saved->epoch) {
        partition->is_read = true;
        partition->last_record_at = MAX(partition->last_record_at, report.last_record_at);
        if (report.progress.offset > saved->progress.offset) partition->progress = report.progress;
    }
    bool is_its_own = saved->holder ? saved->holder == answer->holder : !saved->retired;
    return !is_its_own || !error.size || (partition->error = arena_text(picture->arena, error, err));
}

static bool take_stream(Picture *picture, const PeerAnswer *answer, uint64_t table_id, WireReader *in, Error *err) {
    const char *id = arena_text(picture->arena, wire_bytes(in), err);
    Bytes error = wire_bytes(in);
    TRY(id);
    const Table *table = snapshot_table_by_id(picture->snapshot, table_id);
    const StreamEntry *saved = table ? table_find_stream(table, id) : NULL;
    Status *status = NULL;
    for (uint32_t i = 0; saved && i < picture->count; i++)
        if (picture->statuses[i].saved == saved) status = &picture->statuses[i];
    if (status && error.size && !*status->error)
        TRY(status->error = picture->names_nodes ? arena_printf(picture->arena, err, "node %s: %.*s", answer->node,
                                                                (int)error.size, error.data)
                                                 : arena_text(picture->arena, error, err));
    for (uint32_t i = 0, count = wire_count(in); i < count; i++)
        TRY(take_partition(picture, answer, in, status && i < status->partition_count ? &status->partitions[i] : NULL,
                           err));
    return true;
}

static bool take_report(Picture *picture, const PeerAnswer *answer, Error *err) {
    WireReader in = {buffer_bytes(&answer->reply)};
    while (in.rest.size && !in.failed) {
        uint64_t table_id = wire_unsigned(&in);
        TRY(table_id ? take_stream(picture, answer, table_id, &in, err) : take_job(picture, answer, &in, err));
    }
    return wire_check(&in, "a peer's report", err);
}

static bool name_holder(Picture *picture, Status *status, PartitionStatus *partition, Error *err) {
    const PeerAnswer *answer = peers_find_answer(&picture->answers, partition->saved->holder);
    partition->node = answer ? answer->node : NULL;
    if (!partition->saved->holder || (answer && !answer->failure.code)) return true;
    Error silence;
    peer_is_silent(answer, &silence);
    TRY(partition->error = arena_text(picture->arena, bytes_of(silence.message), err));
    partition->end_offset = NOT_KNOWN; /* Nor is its lag, then. */
    if (!*status->error) status->error = partition->error;
    return true;
}

/* Within the oldest tenth of a log that Kafka has begun to delete. */
static bool nears_retention(const PartitionStatus *partition) {
    return partition->first_offset > 0 && partition_lag(partition) > 0 &&
           partition->progress.offset - partition->first_offset <
               (partition->end_offset - partition->first_offset) / 10;
}

static bool add_up_partitions(Picture *picture, Status *status, Error *err) {
    TRY(status_gap_warning(status->saved, picture->arena, &status->warning, err));
    status->lag = status->partition_count && !*status->saved->reset ? 0 : NOT_KNOWN;
    for (PartitionStatus *partition = status->partitions; partition < status->partitions + status->partition_count;
         partition++) {
        const PartitionEntry *saved = partition->saved;
        TRY(name_holder(picture, status, partition, err));
        progress_add(&status->totals, &partition->progress);
        status->live_rows += partition->progress.stored - saved->progress.stored;
        partition->state = saved->retired                           ? "RETIRED"
                           : status->saved->state != STREAM_RUNNING ? "PAUSED"
                           : *partition->error                      ? "STALLED"
                           : partition->is_read                     ? "READING"
                                                                    : "STARTING";
        if (saved->retired) continue;
        int64_t lag = partition_lag(partition);
        status->lag = lag < 0 || status->lag < 0 ? NOT_KNOWN : status->lag + lag;
        if (*partition->error && !*status->error)
            TRY(status->error = arena_printf(picture->arena, err, "partition %u of topic \"%s\": %s", saved->number,
                                             saved->topic, partition->error));
        if (!status->warning && nears_retention(partition))
            TRY(status->warning = arena_printf(
                    picture->arena, err,
                    "partition %u of topic \"%s\" is at offset %" PRId64 ", and Kafka's retention has reached %" PRId64
                    ": messages may be deleted before they are read",
                    saved->number, saved->topic, partition->progress.offset, partition->first_offset));
    }
    return true;
}

static uint64_t evicted_rejects(const Table *table) {
    uint64_t evicted = table ? table->rejected_count : 0;
    for (uint32_t i = 0; table && i < table->rejects.count; i++) evicted -= table_rejects(table, i)->info.row_count;
    return evicted;
}

static int compare_ids(const void *a, const void *b) {
    return strcmp(((const Status *)a)->id, ((const Status *)b)->id);
}

bool ingest_statuses(Ingest *ingest, Arena *arena, Status **statuses, uint32_t *count, const char **warning,
                     Error *err) {
    Picture picture = {.names_nodes = cluster_rpc(ingest->cluster) != NULL, .arena = arena};
    TRY(peers_ask(ingest, &(PeerQuestion){&describe_method, &(Buffer){0}, REPORT_TIMEOUT}, arena, &picture.answers,
                  err));
    /* Afterwards, so that it has the rows of a run that ended just before its node reported. */
    Error ignored;
    if (picture.names_nodes && cluster_check_lease(ingest->cluster, &ignored) &&
        !catalog_catch_up(ingest->to.catalog, &ignored))
        log_line("%s", ignored.message);
    const Snapshot *snapshot = picture.snapshot = catalog_snapshot(ingest->to.catalog);
    TRY(shared_release_with(snapshot, arena, err));
    for (uint32_t t = 0; t < snapshot->table_count; t++)
        for (uint32_t i = 0; i < snapshot->tables[t]->streams.count; i++)
            if (table_stream(snapshot->tables[t], i)->state != STREAM_DELETED)
                TRY(add_saved(&picture, snapshot->tables[t], table_stream(snapshot->tables[t], i), err));
    for (uint32_t i = 0; i < picture.answers.count; i++)
        TRY(picture.answers.answers[i].failure.code || take_report(&picture, &picture.answers.answers[i], err));
    for (Status *status = picture.statuses; status != picture.statuses + picture.count; status++) {
        status->evicted_rejects = evicted_rejects(snapshot_table(snapshot, status->table));
        TRY(!status->saved || add_up_partitions(&picture, status, err));
    }
    if (picture.count) qsort(picture.statuses, picture.count, sizeof *picture.statuses, compare_ids);
    *statuses = picture.statuses;
    *count = picture.count;
    return !warning || peers_name_silent(&picture.answers, arena, warning, err);
}

bool ingest_not_found(Ingest *ingest, const char *id, Error *err) {
    AUTO(arena_release) Arena arena = arena_make(ingest->to.budget);
    Status *statuses;
    uint32_t count;
    const char *silent;
    TRY(ingest_statuses(ingest, &arena, &statuses, &count, &silent, err));
    Suggestion suggestion = {.word = bytes_of(id)};
    for (uint32_t i = 0; i < count; i++) suggestion_offer(&suggestion, bytes_of(statuses[i].id));
    error_set(err, ERR_NOT_FOUND, "ingestion \"%s\" does not exist", id);
    if (silent) error_hint(err, "it may be a load of files on another node: %.180s", silent);
    return error_suggest(err, &suggestion);
}

bool ingest_describe(Ingest *ingest, const char *id, Buffer *out, Error *err) {
    AUTO(arena_release) Arena arena = arena_make(ingest->to.budget);
    Status *statuses;
    uint32_t count, shown = 0;
    TRY(ingest_statuses(ingest, &arena, &statuses, &count, NULL, err));
    if (!id) buffer_char(out, '[');
    for (uint32_t i = 0; i < count; i++) {
        if (id && (shown || strcmp(id, statuses[i].id) != 0)) continue;
        if (shown++) buffer_char(out, ',');
        status_put_json(out, &statuses[i]);
    }
    if (!id) buffer_char(out, ']');
    return id && !shown ? ingest_not_found(ingest, id, err) : buffer_check(out, err);
}
