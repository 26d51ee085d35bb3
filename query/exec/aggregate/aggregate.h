/* query/exec/aggregate/aggregate.h: GROUP BY and aggregates.
 * A DISTINCT aggregate is grouping in two levels: first by the keys and its argument, then by the keys. */
#pragma once
#include "query/exec/aggregate/spilled_groups.h"

MUST_USE Operator *aggregate_operator(Run *run, const Plan *plan, Operator *next, Error *err);
/* One that merges spilled groups. `level` is borrowed. Like any other, it may take more rows once it is finished. */
MUST_USE Operator *aggregate_merger(Run *run, const Plan *plan, const MergeLevel *level, Operator *next, Error *err);
