/* A node in this process, with no HTTP, and with its streams left as they are. */
#include "server/node.h"
#include "tools/cli/client/client.h"
#include "tools/cli/interrupt.h"
#include "tools/cli/terminal/report.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

enum { CANCEL_RETRY_US = 5000 };

typedef struct {
    Client client;
    Node *node;
} LocalClient;

typedef struct {
    ResultText result;
    const Query *query;
    Broker *broker;
    _Atomic bool ended;
} Run;

static bool flush_result(ResultText *result, const ResultSummary *summary, Error *err) {
    const Query *query = ((Run *)result)->query;
    TRY(buffer_check(&result->text, err) && query_deliver(query, buffer_bytes(&result->text), err));
    result->text.size = 0;
    if (summary && query->format != RESULT_JSON)
        for (uint32_t i = 0; i < summary->warning_count; i++) report_warning(summary->warnings[i]);
    return true;
}

/* A signal handler may not call the broker, so this thread does. It tries again if the statement is not known yet. */
static void *cancel_at_interrupt(void *context) {
    Run *run = context;
    Error unknown;
    while (!run->ended) {
        if (interrupt_is_pending() && !broker_cancel(run->broker, run->query->id, &unknown))
            usleep(CANCEL_RETRY_US);
        else
            interrupt_wait();
    }
    return NULL;
}

static bool run_query(Client *client, const Query *query, Error *err) {
    Node *node = ((LocalClient *)client)->node;
    Run run = {.query = query, .broker = node_broker(node)};
    pthread_t watcher;
    if ((errno = pthread_create(&watcher, NULL, cancel_at_interrupt, &run)))
        return error_system(err, "could not start a thread");

    run.result = result_text_make(query->format, node_parts(node)->budget, flush_result);
    StatementOption id = {.name = BYTES("query_id"), .value = value_varchar(bytes_of(query->id))};
    SqlRequest request = {.sql = query->sql, .options = &id, .option_count = 1};
    bool done = broker_run(run.broker, &request, &run.result.writer, err);
    result_text_release(&run.result);

    run.ended = true;
    interrupt_wake();
    pthread_join(watcher, NULL);
    return done;
}

static bool load(Client *client, const char *table, const LoadRequest *request, LoadResult *result, Error *err) {
    return ingest_load(node_parts(((LocalClient *)client)->node)->ingest, table, NULL, request, result, err);
}

static void close_node(void *node) { node_close(node); }

Client *client_open_local(const char *data, Arena *arena, Error *err) {
    LocalClient *local = ARENA_NEW(arena, LocalClient, err);
    TRY(local);
    NodeConfig config = config_default();
    config.data = data;
    config.http = NULL;
    config.resume_streams = false;
    stop_signals_block(); /* So that they reach this thread and not the node's. */
    *local = (LocalClient){{run_query, load}, node_open(&config, err)};
    stop_signals_unblock();
    TRY(local->node && arena_defer(arena, close_node, local->node, err));
    return &local->client;
}
