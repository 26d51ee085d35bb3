/* query/exec/aggregate/spilled_groups.h: partial groups on disk, and merging them.
 *
 * The rows are those that a server would send to a broker, and the same plan merges them. They are dealt to partitions
 * by hash, and each partition in turn goes through an ordinary aggregate, which spills again if it must.
 * The values of DISTINCT aggregates are hashed along with the keys, so that one large group divides too. No value is
 * then in two partitions, and a second aggregate merges their results like those of plain aggregates. */
#pragma once
#include "query/exec/operator.h"

/* Takes rows with the columns of `partial`, a PLAN_AGGREGATE, from any worker. Open it with what is known of them.
 * Finishing it opens `next`, gives it the groups of `whole` and finishes it; it may then take more rows.
 * Without `whole`, `next` gets the rows as they came. `depth` is how many times they have been spilled before. */
MUST_USE Operator *spilled_groups_operator(Run *run, const Plan *partial, const Plan *whole, uint32_t depth,
                                           Operator *next, Error *err);
