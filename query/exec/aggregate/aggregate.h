/* query/exec/aggregate/aggregate.h: GROUP BY and aggregates.
 * A DISTINCT aggregate is grouping in two levels: first by the keys and its argument, then by the keys. */
#pragma once
#include "query/exec/operator.h"

MUST_USE Operator *aggregate_operator(Run *run, const Plan *plan, Operator *next, Error *err);

/* One that merges groups that have been spilled `depth` times. Like any other, it may take more rows once it is
 * finished. A SUM of partial sums that are BIGINTs must not leave that range. */
MUST_USE Operator *aggregate_merger(Run *run, const Plan *plan, uint32_t depth, Operator *next, Error *err);
/* Before each partition: whether dividing it could help, and how many rows are coming if few of them will fold. */
void aggregate_merger_expect(Operator *merger, bool may_spill, uint64_t unfolding_rows);
