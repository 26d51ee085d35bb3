#include "server/http/http.h"

#include "base/time/clock.h"
#include "server/http/routes.h"
#include "server/http/threads.h"
#include "server/loopback.h"

#include <civetweb.h>
#include <stdio.h>
#include <strings.h>
#include <unistd.h>

/* A connection holds its thread even while it is idle, so only some may stay open between requests. */
#define CONNECTION_THREADS "256"
enum { MOST_KEPT_ALIVE = 192, STOP_GRACE_US = 2000000, STOP_POLL_US = 1000 };
enum { WORKER_THREAD = 1 }; /* As civetweb numbers its kinds of thread. */

struct HttpServer {
    struct mg_context *context;
    HttpThreads threads;
    Broker *broker;
    const BrokerParts *parts;
    _Atomic uint32_t kept_alive, requests;
    _Atomic bool started, stopping;
    char url[ADDRESS_HOST_SIZE + sizeof "http://:65535"];
    char complaint[256]; /* Why civetweb did not start. */
};

static HttpServer *server_of(const struct mg_connection *connection) {
    return mg_get_user_data(mg_get_context(connection));
}

static bool may_stay_open(HttpServer *server, const Exchange *exchange) {
    const char *wish = exchange_header(exchange, "Connection");
    if (strcmp(exchange->request->http_version, "1.1") != 0 || (wish && !strcasestr(wish, "keep-alive"))) return false;
    if (mg_get_user_connection_data(exchange->connection)) return true;
    if (++server->kept_alive > MOST_KEPT_ALIVE) {
        server->kept_alive--;
        return false;
    }
    mg_set_user_connection_data(exchange->connection, server);
    return true;
}

static void *on_thread_start(const struct mg_context *context, int kind) {
    HttpServer *server = mg_get_user_data(context);
    http_thread_enter(&server->threads, kind == WORKER_THREAD ? THREAD_IS_FREE : THREAD_ACCEPTS);
    return NULL;
}

static void on_thread_end(const struct mg_context *context, int kind, void *unused) {
    HttpServer *server = mg_get_user_data(context);
    http_thread_leave(&server->threads);
}

static int on_open(const struct mg_connection *connection, void **connection_data) {
    http_thread_become(&server_of(connection)->threads, THREAD_AWAITS_FIRST_REQUEST);
    return 0;
}

static void on_close(const struct mg_connection *connection) {
    HttpServer *server = server_of(connection);
    if (mg_get_user_connection_data(connection)) server->kept_alive--;
    http_thread_become(&server->threads, THREAD_IS_FREE);
}

/* A page elsewhere can make a browser call us: under its own host name, by pointing that at loopback, or under ours. */
static bool check_caller(const Exchange *exchange, Error *err) {
    const char *host = exchange_header(exchange, "Host"), *origin = exchange_header(exchange, "Origin");
    if (host && !loopback_authority(host)) {
        error_set(err, ERR_FORBIDDEN, "cannot answer for the host \"%.100s\"", host);
        return error_hint(err, "call the server as localhost or 127.0.0.1");
    }
    Bytes scheme = BYTES("http://");
    if (!origin || (host && !strncmp(origin, scheme.data, scheme.size) && !strcasecmp(origin + scheme.size, host)))
        return true;
    return error_set(err, ERR_FORBIDDEN, "cannot answer a page from another origin, \"%.100s\"", origin);
}

static int on_request(struct mg_connection *connection) {
    HttpServer *server = server_of(connection);
    http_thread_become(&server->threads, THREAD_SERVES);
    Exchange exchange = {.connection = connection,
                         .request = mg_get_request_info(connection),
                         .parts = server->parts,
                         .broker = server->broker,
                         .stopping = &server->stopping,
                         .arena = arena_make(server->parts->budget)};
    long long declared = exchange.request->content_length;
    exchange.has_body = declared > 0 || (declared < 0 && exchange_header(&exchange, "Transfer-Encoding"));
    server->requests++;
    bool stopping = server->stopping;
    exchange.keep_alive = !stopping && may_stay_open(server, &exchange);
    Error err;
    if (stopping || !check_caller(&exchange, &err) || !routes_dispatch(&exchange, &err)) {
        /* The client did not ask for that, and should try another node. */
        if (stopping || (server->stopping && err.code == ERR_CANCELLED))
            error_set(&err, ERR_UNAVAILABLE, "the server is shutting down");
        exchange_fail(&exchange, NULL, &err);
    }
    server->requests--;
    exchange_finish(&exchange);
    return exchange.status ? exchange.status : 500; /* With 0, civetweb would look for a file to serve. */
}

/* For what civetweb refuses before we see it: a malformed request line, oversized headers. */
static int on_refusal(struct mg_connection *connection, int status, const char *message) {
    mg_disable_connection_keep_alive(connection);
    Exchange exchange = {.connection = connection, .request = &(struct mg_request_info){.request_method = ""}};
    Error error;
    error_set(&error, status == 413 ? ERR_LIMIT : ERR_SYNTAX, "cannot read the HTTP request: %s", message);
    exchange_fail(&exchange, &(Head){status, CONTENT_TYPE_JSON}, &error);
    return 0;
}

static int on_log(const struct mg_connection *connection, const char *message) {
    HttpServer *server = server_of(connection);
    if (server->started)
        log_line("http: %s", message);
    else if (!*server->complaint)
        snprintf(server->complaint, sizeof server->complaint, "%s", message);
    return 1;
}

static void on_listening(const struct mg_context *context) {
    ((HttpServer *)mg_get_user_data(context))->started = true;
}

static bool listen_on(HttpServer *server, const Address *address, Error *err) {
    char ports[ADDRESS_HOST_SIZE + sizeof ":65535"];
    snprintf(ports, sizeof ports, "%s:%u", address->host, address->port);
    const char *const options[][2] = {
        {"listening_ports", ports},
        {"num_threads", CONNECTION_THREADS},
        {"listen_backlog", "4096"},
        {"tcp_nodelay", "1"},
        {"enable_keep_alive", "yes"},
        {"keep_alive_timeout_ms", "120000"},
        {"request_timeout_ms", "30000"},
        {"max_request_size", "65536"}, /* Browsers send every cookie of localhost, whichever port set it. */
        {"decode_url", "no"},          /* A name in a path may hold an encoded '/'. */
        {NULL, NULL},
    };
    struct mg_callbacks callbacks = {.begin_request = on_request,
                                     .init_thread = on_thread_start,
                                     .exit_thread = on_thread_end,
                                     .init_connection = on_open,
                                     .connection_close = on_close,
                                     .http_error = on_refusal,
                                     .log_message = on_log,
                                     .init_context = on_listening};
    server->context = mg_start(&callbacks, server, (const char **)options);
    if (!server->context) {
        error_set(err, ERR_UNAVAILABLE, "could not listen on %s: %s", ports, server->complaint);
        return error_hint(err, "if another program has that port, choose one with --http");
    }
    struct mg_server_port bound = {0};
    mg_get_server_ports(server->context, 1, &bound);
    snprintf(server->url, sizeof server->url, "http://%s:%u", address->host, (uint16_t)bound.port);
    return true;
}

HttpServer *http_start(const char *address, Broker *broker, const BrokerParts *parts, Error *err) {
    Address parsed;
    TRY(loopback_address_parse(address, &parsed, err));
    HttpServer *server = memory_alloc(NULL, sizeof *server, err);
    TRY(server);
    *server = (HttpServer){.broker = broker, .parts = parts};
    if (!http_threads_watch(&server->threads, err)) {
        memory_free(NULL, server, sizeof *server);
        return NULL;
    }
    mg_init_library(0);
    if (listen_on(server, &parsed, err)) return server;
    http_stop(server);
    return NULL;
}

const char *http_url(const HttpServer *server) { return server->url; }

void http_begin_stop(HttpServer *server) { server->stopping = true; }

void http_stop(HttpServer *server) {
    if (!server) return;
    http_begin_stop(server);
    for (int64_t until = clock_steady() + STOP_GRACE_US; server->requests && clock_steady() < until;)
        usleep(STOP_POLL_US);
    http_threads_hurry(&server->threads);
    mg_stop(server->context);
    http_threads_end(&server->threads);
    mg_exit_library();
    memory_free(NULL, server, sizeof *server);
}
