#include "server/node.h"

#include "base/disk.h"
#include "broker/nodes.h"
#include "cluster/files/custodian.h"
#include "server/http/http.h"
#include "server/local_server.h"
#include "server/trimmer.h"

#include <unistd.h>

struct Node {
    Budget budget;
    Counters counters;
    LocalServer local;
    BrokerParts parts;
    Custodian *custodian;
    Broker *broker;
    HttpServer *http;
    Trimmer trimmer;
};

/* So that a wrong --spill stops the start, and not the first large query. */
static bool try_spill_folder(const char *folder, Error *err) {
    int descriptor;
    if (!disk_make_folder(folder, err) || !disk_scratch_create(folder, &descriptor, err))
        return error_context(err, "cannot spill to \"%s\"", folder);
    close(descriptor);
    return true;
}

static bool start(Node *node, const NodeConfig *config, Error *err) {
    BrokerParts *parts = &node->parts;
    parts->budget = &node->budget;

    parts->counters = &node->counters;
    parts->most_heavy = config->most_heavy;
    parts->most_queued = config->most_queued;
    parts->spill_folder = config->spill ? config->spill : config->data;
    if (config->spill) TRY(try_spill_folder(config->spill, err));
    ClusterOptions cluster = config->cluster;
    cluster.directory = config->data;
    cluster.budget = parts->budget;
    TRY(parts->cluster = cluster_open(&cluster, err));
    parts->catalog = cluster_catalog(parts->cluster);
    if (cluster.zookeeper) TRY(node->custodian = custodian_start(parts->cluster, cluster.collect_after, err));
    nodes_serve(parts);
    TRY(parts->pool = pool_create(config->threads, err));
    IngestOptions ingestion = {.catalog = parts->catalog,
                               .budget = parts->budget,
                               .pool = parts->pool,
                               .secrets = config->secrets,
                               .file_roots = config->file_roots,
                               .file_root_count = config->file_root_count,
                               .allowed_urls = config->allowed_urls,
                               .allowed_url_count = config->allowed_url_count,
                               .resume_streams = config->resume_streams,
                               .cluster = parts->cluster};
    TRY(parts->ingest = ingest_open(&ingestion, err));
    node->local = local_server_make(parts->catalog);
    parts->server = &node->local.server;
    TRY(node->broker = broker_create(parts, err));
    TRY(trimmer_start(&node->trimmer, parts->budget, err));
    if (config->http) TRY(node->http = http_start(config->http, node->broker, parts, err));
    return cluster_join(parts->cluster, node_url(node), err);
}

Node *node_open(const NodeConfig *config, Error *err) {
    Node *node = memory_zalloc(NULL, sizeof *node, err);
    TRY(node);
    node->budget.limit = config->memory;
    if (start(node, config, err)) return node;
    node_close(node);
    return NULL;
}

void node_close(Node *node) {
    if (!node) return;
    if (node->http) http_begin_stop(node->http);
    if (node->broker) broker_shut_down(node->broker);
    http_stop(node->http);
    broker_destroy(node->broker);
    ingest_close(node->parts.ingest);
    if (node->parts.cluster) cluster_leave(node->parts.cluster);
    if (node->parts.pool) pool_destroy(node->parts.pool);
    custodian_stop(node->custodian);
    if (node->parts.cluster) nodes_unserve(&node->parts);
    cluster_close(node->parts.cluster);
    trimmer_stop(&node->trimmer);
    memory_free(NULL, node, sizeof *node);
}

const char *node_url(const Node *node) { return node->http ? http_url(node->http) : NULL; }
Broker *node_broker(const Node *node) { return node->broker; }
const BrokerParts *node_parts(const Node *node) { return &node->parts; }
