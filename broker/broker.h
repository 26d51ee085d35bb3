/* broker/broker.h: a statement's life, from its text to its last row. Any thread may call, and runs its own statement.
 */
#pragma once
#include "broker/parts.h"
#include "broker/result.h"
#include "query/sql/statement.h"

typedef struct Broker Broker;

/* Zero whatever is not set. Everything is borrowed for the call. */
typedef struct {
    Bytes sql;
    const Value *parameters;
    uint32_t parameter_count;
    const StatementOption *options; /* Their offsets are not used. A SET in the text overrides them. */
    uint32_t option_count;
    _Atomic bool *cancelled; /* Any thread may set it, as broker_cancel does. */
} SqlRequest;

MUST_USE Broker *broker_create(const BrokerParts *parts, Error *err);
/* No statement may be running. Takes NULL too. */
void broker_destroy(Broker *broker);

MUST_USE bool broker_run(Broker *broker, const SqlRequest *request, ResultWriter *writer, Error *err);
/* Makes the running statement with this id, which the option "query_id" chooses, fail with ERR_CANCELLED soon.
 * This and the next look on every node; see broker/queries/lookup.h. */
MUST_USE bool broker_cancel(Broker *broker, const char *query_id, Error *err);
MUST_USE bool broker_put_profile(Broker *broker, const char *query_id, Buffer *json, Error *err);
/* Cancels every running statement, and all later ones. */
void broker_shut_down(Broker *broker);
