/* broker/queries/lookup.h: finding statements through any node. Only the node that took one knows of it, so all are
 * asked, and given a second to answer. Any thread may call. */
#pragma once
#include "broker/listing.h"
#include "broker/parts.h"

/* Begins and ends answering other nodes. They do nothing on a single node. */
void queries_serve(const BrokerParts *parts);
void queries_unserve(const BrokerParts *parts);

/* The rows of sys.queries. `*warning` names a node whose rows are missing, or is NULL. */
MUST_USE bool queries_list(Listing *rows, const BrokerParts *parts, const char **warning, Error *err);
/* These two fail with ERR_NOT_FOUND, or with ERR_UNAVAILABLE when a node that did not answer may have the statement. */
MUST_USE bool queries_cancel(const BrokerParts *parts, const char *id, Error *err);
/* Of the statement that took the id last. */
MUST_USE bool queries_put_profile(const BrokerParts *parts, const char *id, Buffer *json, Error *err);
