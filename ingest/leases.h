/* ingest/leases.h: the thread that keeps this node's partitions in step with the catalog and the members. It claims
 * what ingest/spread.h gives the node, and starts and stops the streams that read it. It never waits for Kafka.
 * Any thread may call. */
#pragma once
#include "ingest/ingest.h"
#include "ingest/kafka/stream.h"

INLINE uint64_t holder_name(const Cluster *cluster, uint64_t incarnation) {
    return cluster_rpc(cluster) ? incarnation : SOLE_HOLDER;
}

typedef struct Leases Leases;

MUST_USE Leases *leases_start(Cluster *cluster, const Destination *to, LiveRows *live, Error *err);
/* Seals, commits and releases. This and the rest take NULL too, for a node that reads no streams. */
void leases_stop(Leases *leases);

/* The stream, to be released with shared_release, or NULL when this node has no part in it. */
Stream *leases_find_stream(Leases *leases, uint64_t table_id, const char *id);
/* Waits some seconds at most, until the node has acted on that version and the table's stopped streams have ended. */
void leases_await(Leases *leases, uint64_t version, uint64_t table_id);
