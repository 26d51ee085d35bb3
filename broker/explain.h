/* broker/explain.h: a plan and what its operators did, as the rows of EXPLAIN and as the JSON of a profile. */
#pragma once
#include "broker/listing.h"
#include "broker/route.h"
#include "query/plan/profile.h"

/* Has the servers plan each scan's filter, and read no row. */
MUST_USE bool explain_plan(const Route *route, const Relations *relations, Listing *answer, Error *err);
/* Runs the route, and throws its rows away. */
MUST_USE bool explain_analyze(Route *route, Listing *answer, Error *err);
/* Appends the member "operators", for a route that has run or failed. Its memory comes from the node's budget, since
 * the query's may be spent. */
MUST_USE bool explain_put_operators(const Route *route, bool hides_text, Buffer *json, Error *err);
