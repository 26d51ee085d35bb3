/* broker/commands.h: the statements that scan no rows. Each gives a Listing, which has no columns for DDL. */
#pragma once
#include "broker/listing.h"
#include "broker/route.h"

/* `route` is that of the SELECT inside an EXPLAIN. */
MUST_USE bool command_run(const Statement *statement, const BoundStatement *bound, Relations *relations, Route *route,
                          Listing *answer, Error *err);
