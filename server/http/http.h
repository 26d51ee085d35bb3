/* server/http/http.h: the node's HTTP listener. Each connection has a thread, on which its requests run. */
#pragma once
#include "broker/broker.h"

typedef struct HttpServer HttpServer;

/* Listens on HOST:PORT, which must be loopback. The broker and the parts are borrowed until http_stop. */
MUST_USE HttpServer *http_start(const char *address, Broker *broker, const BrokerParts *parts, Error *err);
/* From now on, new requests and those that are cancelled get a 503. Call it before cancelling them. */
void http_begin_stop(HttpServer *server);
const char *http_url(const HttpServer *server);
/* Gives the requests in hand a moment to answer, then closes every connection. Takes NULL too. */
void http_stop(HttpServer *server);
