/* broker/parts.h: the parts of a node that statements and fragments run on. */
#pragma once
#include "broker/counters.h"
#include "broker/segment_server.h"
#include "cluster/cluster.h"
#include "ingest/ingest.h"

/* The broker borrows all of these. */
typedef struct {
    Cluster *cluster;
    Catalog *catalog;
    Ingest *ingest;
    SegmentServer *server;
    Budget *budget;
    Pool *pool;
    const char *spill_folder;
    Counters *counters;               /* May be NULL. */
    uint32_t most_heavy, most_queued; /* Statements; 0 for the defaults of broker/admission.h. */
    /* The broker's own, which it sets in its copy. */
    struct Admission *admission;
    struct QueryRegistry *queries;
} BrokerParts;

/* `asked` is 0 for the usual share, with which a query that wants everything fails alone and leaves room for ingestion
 * and the others. */
INLINE size_t query_memory_limit(const Budget *node, size_t asked) { return asked ? asked : node->limit / 4 * 3; }
