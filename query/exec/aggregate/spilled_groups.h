/* query/exec/aggregate/spilled_groups.h: partial groups on disk, and merging them.
 *
 * The rows are those that a server would send to a broker, and the same plan merges them. They are dealt to partitions
 * by hash, and each partition in turn goes through an ordinary aggregate, which spills again if it must.
 * The values of DISTINCT aggregates are hashed along with the keys, so that one large group divides too. No value is
 * then in two partitions, and a second aggregate merges their results like those of plain aggregates. */
#pragma once
#include "query/exec/operator.h"

/* How an aggregate that merges one partition after another stands to the one that spilled them. */
typedef struct {
    uint32_t depth; /* How many times the rows have been spilled. */
    bool may_spill; /* Whether dividing the present partition could help. */
} MergeLevel;

/* Takes rows with the columns of `partial`, a PLAN_AGGREGATE, from any worker. Open it with what is known of them.
 * Finishing it opens `next`, gives it the merged groups and finishes it; it may then take more rows.
 * Without `merges`, `next` gets the rows as they came. `level` is NULL for rows that were never spilled. */
MUST_USE Operator *spilled_groups_operator(Run *run, const Plan *partial, bool merges, const MergeLevel *level,
                                           Operator *next, Error *err);
