#include "server/http/routes.h"

#include "base/cpu.h"
#include "server/console/assets.h"
#include "server/http/ingest_routes.h"
#include "server/http/load_routes.h"
#include "server/http/sql_routes.h"
#include "server/metrics.h"

#include <civetweb.h>

static bool handle_health(Exchange *exchange, Error *err) {
    TRY(cluster_check_lease(exchange->parts->cluster, err));
    AUTO(buffer_release) Buffer json = {0};
    buffer_printf(&json, "{\"status\":\"ok\",\"cpu\":\"%s\",\"version\":\"" VARVE_VERSION "\"}\n",
                  cpu_level_name(cpu_level()));
    return exchange_send_json(exchange, &json, err);
}

static bool handle_metrics(Exchange *exchange, Error *err) {
    AUTO(buffer_release) Buffer text = {0};
    return metrics_write(&text, exchange->parts, &exchange->arena, err) &&
           exchange_send_copy(exchange, &(Head){200, CONTENT_TYPE_METRICS}, buffer_bytes(&text), err);
}

static bool send_asset(Exchange *exchange, const ConsoleAsset *asset, Error *err) {
    Head head = {200, asset->content_type,
                 BYTES("Content-Security-Policy: " CONSOLE_SECURITY_POLICY "\r\n"
                       "Referrer-Policy: same-origin\r\n"
                       "Cache-Control: no-cache\r\n")};
    return exchange_send_copy(exchange, &head, asset->content, err);
}

typedef struct {
    const char *method, *path; /* A "*" stands for one part of the path. */
    Handler handle;
    const char *instead; /* For a route that is not built yet. */
} HttpRoute;

static const HttpRoute routes[] = {
    {"POST", "/sql", handle_sql},
    {"DELETE", "/queries/*", handle_cancel},
    {"GET", "/queries/*/profile", handle_profile},
    {"POST", "/tables/*/rows", handle_rows},
    {"POST", "/tables/*/segments", handle_segments},
    {"POST", "/tables/*/replay", handle_table_replay},
    {"POST", "/ingest/preview", handle_ingest_preview},
    {"POST", "/ingest", handle_ingest_submit},
    {"GET", "/ingest", handle_ingest_describe},
    {"GET", "/ingest/*", handle_ingest_describe},
    {"DELETE", "/ingest/*", handle_ingest_delete},
    {"POST", "/ingest/*/pause", handle_ingest_pause},
    {"POST", "/ingest/*/resume", handle_ingest_resume},
    {"POST", "/ingest/*/flush", handle_ingest_flush},
    {"POST", "/ingest/*/replay", handle_ingest_replay},
    {"POST", "/ingest/*/reset", handle_ingest_reset},
    {"POST", "/ingest/*/acknowledge", handle_ingest_acknowledge},
    {"GET", "/health", handle_health},
    {"GET", "/metrics", handle_metrics},
    {"POST", "/queries", .instead = "use POST /sql"},
    {"GET", "/openapi.json", .instead = "docs/http-api.md describes the API"},
};

static bool path_matches(const char *pattern, const char *path, Bytes *name) {
    *name = (Bytes){0};
    for (; *pattern; pattern++) {
        if (*pattern != '*') {
            TRY(*path++ == *pattern);
            continue;
        }
        *name = (Bytes){path, strcspn(path, "/")};
        TRY(name->size);
        path += name->size;
    }
    return !*path || !strcmp(path, "/");
}

static bool follow(Exchange *exchange, const HttpRoute *route, Bytes name, Error *err) {
    if (!route->handle) {
        error_set(err, ERR_UNSUPPORTED, "%s %s is not supported yet", route->method, route->path);
        return error_hint(err, "%s", route->instead);
    }
    if (name.size) TRY(exchange->name = exchange_decode(exchange, name, false, err));
    return route->handle(exchange, err);
}

static bool refuse_method(Exchange *exchange, const char *path, const char *allowed, Error *err) {
    const char *header = arena_printf(&exchange->arena, err, "Allow: %s\r\n", allowed);
    TRY(header);
    error_set(err, ERR_INVALID, "cannot %.20s \"%.100s\"", exchange->request->request_method, path);
    error_hint(err, "use %s", allowed);
    exchange_fail(exchange, &(Head){405, CONTENT_TYPE_JSON, bytes_of(header)}, err);
    return true;
}

bool routes_dispatch(Exchange *exchange, Error *err) {
    const char *method = exchange->request->request_method, *path = exchange->request->local_uri_raw, *allowed = NULL;
    if (!strcmp(method, "HEAD")) method = "GET";
    for (const HttpRoute *route = routes; route < routes + COUNT_OF(routes); route++) {
        Bytes name;
        if (!path_matches(route->path, path, &name)) continue;
        if (!strcmp(method, route->method)) return follow(exchange, route, name, err);
        allowed = allowed ? arena_printf(&exchange->arena, err, "%s, %s", allowed, route->method) : route->method;
        TRY(allowed);
    }
    const ConsoleAsset *asset = console_asset(path);
    if (asset && !strcmp(method, "GET")) return send_asset(exchange, asset, err);
    if (asset || allowed) return refuse_method(exchange, path, asset ? "GET" : allowed, err);
    error_set(err, ERR_NOT_FOUND, "there is nothing at \"%.100s\"", path);
    return error_hint(err, "statements go to POST /sql, rows to POST /tables/{name}/rows, and specs to POST /ingest");
}
