/* query/exec/aggregate/contenders.h: spares MIN of a ranked row, which is how arg_min, first, last and DISTINCT ON pick
 * a row, from packing the rows that lose on their first sort key alone. Each group remembers its best such key. */
#pragma once
#include "query/exec/aggregate/aggregator.h"

/* Sets the feed's `contest` if it is of that kind, and adds a word to each group. */
MUST_USE bool contenders_plan(Aggregator *agg, Feed *feed, Error *err);
/* Lists the places among `rows` that may yet be first in their group. `places` has room for all. */
MUST_USE bool contenders_find(Aggregator *agg, const Contest *contest, const Rows *rows, States states,
                              uint32_t *places, uint32_t *count, Error *err);
