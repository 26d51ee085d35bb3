/* plugins/functions/summaries/selection.h: finds the keys at some ranks of a tally, without sorting or changing it. */
#pragma once
#include "plugins/functions/summaries/summary.h"

/* `ranks` count from 0, do not fall, and are below the tally's total. */
MUST_USE bool tally_select(const Tally *tally, const uint64_t *ranks, uint32_t rank_count, Arena *scratch,
                           int64_t *keys, Error *err);
