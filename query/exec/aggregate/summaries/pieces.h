/* query/exec/aggregate/summaries/pieces.h: cuts the large tallies of a partial aggregate into several rows of their
 * group, so that no message or spill buffer need hold a whole one. The other aggregates are NULL in those rows. */
#pragma once
#include "query/exec/operator.h"

bool has_pieces(const Plan *aggregate);
/* As operator_push_all, for a source with the aggregate's columns. */
MUST_USE bool push_in_pieces(Operator *to, const Plan *aggregate, const Source *source, Worker *worker, uint32_t count,
                             Error *err);
