#include "server/metrics.h"

#include "ingest/state.h"

#include <inttypes.h>
#include <stdio.h>

/* What one scrape reads, taken once so that its figures agree. */
typedef struct {
    Buffer *out;
    const BrokerParts *parts;
    const Snapshot *snapshot;
    const Rpc *rpc;
    struct {
        uint64_t memory, memory_limit, version, lease, members, maintainer;
    } gauges;
    CacheStats cache;
    Status *statuses;
    uint32_t status_count;
} Scrape;

typedef struct Metric {
    const char *name, *type;
    void (*write)(const Scrape *scrape, const struct Metric *metric);
    size_t which; /* Tells `write` which of its figures this is. */
    const char *help;
} Metric;

/* `labels` has names and values in turn, and ends with NULL. */
static void put_series(Buffer *out, const Metric *metric, const char *suffix, const char *const *labels) {
    buffer_printf(out, "varve_%s%s", metric->name, suffix);
    for (const char *const *label = labels; label && *label; label += 2) {
        buffer_printf(out, "%c%s=\"", label == labels ? '{' : ',', label[0]);
        for (const char *c = label[1]; *c; c++) {
            if (*c == '\\' || *c == '"' || *c == '\n') buffer_char(out, '\\');
            buffer_char(out, *c == '\n' ? 'n' : *c);
        }
        buffer_text(out, label[2] ? "\"" : "\"}");
    }
}

#define LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})

static void put_sample(const Scrape *scrape, const Metric *metric, const char *const *labels, uint64_t value) {
    put_series(scrape->out, metric, "", labels);
    buffer_printf(scrape->out, " %" PRIu64 "\n", value);
}

static uint64_t field_at(const void *object, size_t offset) { return load64((const char *)object + offset); }
static uint64_t counter_at(const Scrape *scrape, size_t i) {
    return counters_read(scrape->parts->counters, (Counter)i);
}

static void write_field(const Scrape *scrape, const Metric *metric) {
    put_sample(scrape, metric, NULL, field_at(scrape, metric->which));
}

static void write_counter(const Scrape *scrape, const Metric *metric) {
    put_sample(scrape, metric, NULL, counter_at(scrape, metric->which));
}

/* Ends are read first, so that the difference is never negative. */
static void write_unended(const Scrape *scrape, const Metric *metric) {
    uint64_t ended = counter_at(scrape, metric->which + 1);
    put_sample(scrape, metric, NULL, counter_at(scrape, metric->which) - ended);
}

static void write_rpc(const Scrape *scrape, const Metric *metric) {
    put_sample(scrape, metric, NULL, scrape->rpc ? rpc_count(scrape->rpc, (RpcCount)metric->which) : 0);
}

static void write_outcomes(const Scrape *scrape, const Metric *metric) {
    static const char *const names[OUTCOME_END] = {[OUTCOME_OK] = "ok",
                                                   [OUTCOME_INVALID] = "invalid",
                                                   [OUTCOME_CANCELLED] = "cancelled",
                                                   [OUTCOME_TIMEOUT] = "timeout",
                                                   [OUTCOME_FAILED] = "failed"};
    for (size_t i = 0; i < OUTCOME_END; i++)
        put_sample(scrape, metric, LABELS("outcome", names[i]), counter_at(scrape, COUNTER_QUERIES + i));
}

static void write_durations(const Scrape *scrape, const Metric *metric) {
    uint64_t count = 0;
    for (size_t i = 0; i < DURATION_BUCKETS; i++) {
        char bound[32] = "+Inf";
        if (i < COUNT_OF(duration_bounds)) snprintf(bound, sizeof bound, "%g", (double)duration_bounds[i] / 1e6);
        put_series(scrape->out, metric, "_bucket", LABELS("le", bound));
        buffer_printf(scrape->out, " %" PRIu64 "\n", count += counter_at(scrape, COUNTER_DURATIONS + i));
    }
    put_series(scrape->out, metric, "_sum", NULL);
    buffer_printf(scrape->out, " %.6f\n", (double)counter_at(scrape, COUNTER_QUERY_MICROS) / 1e6);
    put_series(scrape->out, metric, "_count", NULL);
    buffer_printf(scrape->out, " %" PRIu64 "\n", count);
}

enum { TABLE_SEGMENTS, TABLE_ROWS, TABLE_BYTES };

static void write_tables(const Scrape *scrape, const Metric *metric) {
    for (uint32_t i = 0; scrape->gauges.maintainer && i < scrape->snapshot->table_count; i++) {
        const Table *table = scrape->snapshot->tables[i];
        const uint64_t figures[] = {table->segments.count, table->row_count, table->byte_count};
        if (!table->view) put_sample(scrape, metric, LABELS("table", table->name), figures[metric->which]);
    }
}

enum {
    INGEST_READ,
    INGEST_STORED,
    INGEST_REJECTED,
    INGEST_SKIPPED,
    INGEST_LAG,
    INGEST_LAST_RECORD,
    INGEST_LOST,
    INGEST_STALLED
};

/* What is not known has no sample. A load of files has no partitions. */
static void write_partitions(const Scrape *scrape, const Metric *metric) {
    for (uint32_t place = 0; place < scrape->status_count; place++) {
        const Status *status = &scrape->statuses[place];
        for (uint32_t i = 0; i < status->partition_count; i++) {
            const PartitionStatus *partition = &status->partitions[i];
            const PartitionProgress *counts = &partition->progress;
            const int64_t figures[] = {(int64_t)read_count(counts),
                                       (int64_t)counts->stored,
                                       (int64_t)counts->rejected,
                                       (int64_t)counts->skipped,
                                       partition_lag(partition),
                                       partition->last_record_at ? partition->last_record_at / 1000000 : NOT_KNOWN,
                                       (int64_t)partition->saved->lost,
                                       *partition->error != 0};
            if (figures[metric->which] == NOT_KNOWN) continue;
            char number[16];
            snprintf(number, sizeof number, "%u", partition->saved->number);
            put_sample(scrape, metric,
                       LABELS("ingestion", status->id, "table", status->table, "topic", partition->saved->topic,
                              "partition", number),
                       (uint64_t)figures[metric->which]);
        }
    }
}

enum { INGESTION_STATE, INGESTION_ERROR };

static void write_ingestions(const Scrape *scrape, const Metric *metric) {
    for (uint32_t place = 0; place < scrape->status_count; place++) {
        const Status *status = &scrape->statuses[place];
        if (status->bytes_total != NOT_KNOWN) continue; /* Each load of files would be a new series. */
        if (metric->which == INGESTION_STATE)
            put_sample(scrape, metric, LABELS("ingestion", status->id, "table", status->table, "state", status->state),
                       1);
        else
            put_sample(scrape, metric, LABELS("ingestion", status->id, "table", status->table),
                       status->error && *status->error);
    }
}

#define COUNTER(name) name "_total", "counter"
#define GAUGE(name) name, "gauge"
#define FIELD(member) write_field, offsetof(Scrape, member)

static const Metric metrics[] = {
    {COUNTER("queries"), write_outcomes, 0, "Statements that have ended."},
    {"query_duration_seconds", "histogram", write_durations, 0, "How long they took."},
    {COUNTER("scanned_rows"), write_counter, COUNTER_ROWS_SCANNED, "Rows scanned for this node's answers."},
    {COUNTER("scanned_bytes"), write_counter, COUNTER_BYTES_SCANNED, "Bytes scanned for them."},
    {COUNTER("scanned_segments"), write_counter, COUNTER_SEGMENTS_SCANNED, "Segments scanned for them."},
    {COUNTER("pruned_segments"), write_counter, COUNTER_SEGMENTS_PRUNED, "Segments that they had no need to scan."},
    {COUNTER("fragment_retries"), write_counter, COUNTER_FRAGMENT_RETRIES, "Fragments sent again after a failure."},
    {COUNTER("fragment_hedges"), write_counter, COUNTER_FRAGMENT_HEDGES, "Fragments sent again past a slow node."},
    {GAUGE("queued_queries"), write_unended, COUNTER_WAITS_BEGUN, "Heavy statements that await their turn."},
    {GAUGE("running_fragments"), write_unended, COUNTER_FRAGMENTS_BEGUN,
     "Parts of split queries at work on this node."},

    {GAUGE("memory_bytes"), FIELD(gauges.memory), "In use, of the memory budget."},
    {GAUGE("memory_limit_bytes"), FIELD(gauges.memory_limit), "The memory budget."},
    {GAUGE("catalog_version"), FIELD(gauges.version), "The newest version that this node has applied."},
    {GAUGE("lease_held"), FIELD(gauges.lease), "1 while this node's lease holds."},
    {GAUGE("members"), FIELD(gauges.members), "Nodes in the cluster."},
    {GAUGE("maintainer"), FIELD(gauges.maintainer), "1 on the node that does the cluster's chores."},

    {COUNTER("rpc_calls"), write_rpc, RPC_CALLS_MADE, "Calls made to nodes."},
    {COUNTER("rpc_lost_calls"), write_rpc, RPC_CALLS_LOST, "Those whose peer was out of reach."},
    {COUNTER("rpc_served_calls"), write_rpc, RPC_CALLS_SERVED, "Calls served."},
    {COUNTER("rpc_refused_calls"), write_rpc, RPC_CALLS_REFUSED, "Calls turned away while busy, starting or stopping."},
    {COUNTER("rpc_sent_bytes"), write_rpc, RPC_BYTES_SENT, "Bytes sent to nodes."},
    {COUNTER("rpc_received_bytes"), write_rpc, RPC_BYTES_RECEIVED, "Bytes received from nodes."},
    {COUNTER("rpc_refused_connections"), write_rpc, RPC_CONNECTIONS_REFUSED, "For a wrong secret, version or frame."},
    {GAUGE("rpc_connections"), write_rpc, RPC_CONNECTIONS, "Open connections to and from nodes."},

    {GAUGE("cache_segments"), FIELD(cache.file_count), "Segment files on this node's disk."},
    {GAUGE("cache_bytes"), FIELD(cache.byte_count), "Their size."},
    {GAUGE("cache_limit_bytes"), FIELD(cache.byte_limit), "The limit on that, or 0."},
    {GAUGE("cache_missing_segments"), FIELD(cache.missing_count), "Placed on this node and not loaded yet."},
    {COUNTER("cache_fetches"), FIELD(cache.fetches), "Segment files fetched."},
    {COUNTER("cache_peer_fetches"), FIELD(cache.peer_fetches), "Those fetched from another node."},
    {COUNTER("cache_fetched_bytes"), FIELD(cache.fetched_bytes), "Bytes fetched."},
    {COUNTER("cache_failed_fetches"), FIELD(cache.failed_fetches), "Fetches that failed."},
    {COUNTER("cache_evictions"), FIELD(cache.evictions), "Segment files evicted."},
    {COUNTER("cache_damaged_segments"), FIELD(cache.set_aside), "Segment files set aside as damaged."},
    {COUNTER("deep_store_uploads"), FIELD(cache.uploads), "Segment files uploaded."},
    {COUNTER("deep_store_uploaded_bytes"), FIELD(cache.uploaded_bytes), "Bytes uploaded."},
    {COUNTER("deep_store_deletions"), FIELD(cache.collected), "Files deleted because nothing names them."},

    /* These are of the whole cluster, so only the maintainer has them and a sum over nodes is right. */
    {GAUGE("table_segments"), write_tables, TABLE_SEGMENTS, "Sealed segments."},
    {GAUGE("table_rows"), write_tables, TABLE_ROWS, "Rows in them."},
    {GAUGE("table_bytes"), write_tables, TABLE_BYTES, "Their size."},
    {GAUGE("ingestion_state"), write_ingestions, INGESTION_STATE, "1 for the state that a stream is in."},
    {GAUGE("ingestion_error"), write_ingestions, INGESTION_ERROR, "1 while sys.ingestions shows an error."},
    /* After a takeover these step back to what was committed, which in a counter would be read as a start from 0. */
    {GAUGE("ingestion_read_records"), write_partitions, INGEST_READ, "Records read: stored, rejected or skipped."},
    {GAUGE("ingestion_stored_records"), write_partitions, INGEST_STORED, "Records stored."},
    {GAUGE("ingestion_rejected_records"), write_partitions, INGEST_REJECTED, "Records rejected."},
    {GAUGE("ingestion_skipped_records"), write_partitions, INGEST_SKIPPED, "Records skipped."},
    {GAUGE("ingestion_lag"), write_partitions, INGEST_LAG, "Offsets not read yet."},
    {GAUGE("ingestion_last_record_timestamp_seconds"), write_partitions, INGEST_LAST_RECORD, "When one was last read."},
    {COUNTER("ingestion_lost_offsets"), write_partitions, INGEST_LOST,
     "Offsets that Kafka deleted before they were read."},
    {GAUGE("ingestion_partition_error"), write_partitions, INGEST_STALLED, "1 while sys.partitions shows an error."},
};

bool metrics_write(Buffer *out, const BrokerParts *parts, Arena *arena, Error *err) {
    AUTO(snapshot_cleanup) const Snapshot *snapshot = catalog_snapshot(parts->catalog);
    AUTO(members_cleanup) const Members *members = cluster_members(parts->cluster);
    Error lapse;
    Scrape scrape = {out,
                     parts,
                     snapshot,
                     cluster_rpc(parts->cluster),
                     .gauges = {.memory = parts->budget->used,
                                .memory_limit = parts->budget->limit,
                                .version = snapshot->version,
                                .lease = cluster_check_lease(parts->cluster, &lapse) != 0,
                                .members = members->count,
                                .maintainer = cluster_is_maintainer(parts->cluster)},
                     .cache = catalog_cache_stats(parts->catalog)};
    if (scrape.gauges.maintainer)
        TRY(ingest_statuses(parts->ingest, arena, &scrape.statuses, &scrape.status_count, NULL, err));
    for (const Metric *metric = metrics; metric < metrics + COUNT_OF(metrics); metric++) {
        buffer_printf(out, "# HELP varve_%s %s\n# TYPE varve_%s %s\n", metric->name, metric->help, metric->name,
                      metric->type);
        metric->write(&scrape, metric);
    }
    return buffer_check(out, err);
}
