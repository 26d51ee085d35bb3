/* broker/writes.h: the statements that keep a query's rows in a table: INSERT and CREATE TABLE AS. */
#pragma once
#include "broker/listing.h"
#include "broker/route.h"

/* Runs the route into the table. The answer is the number of rows. */
MUST_USE bool write_run(const Statement *statement, const BoundStatement *bound, Relations *relations, Route *route,
                        Listing *answer, Error *err);
