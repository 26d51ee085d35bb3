/* query/exec/window/top_ranks.h: drops rows that cannot be among a window's `kept_ranks`, before they are sorted. */
#pragma once
#include "query/exec/operator.h"

bool top_ranks_apply(const Plan *window, const Budget *budget);
MUST_USE Operator *top_ranks_operator(Run *run, const Plan *window, Operator *next, Error *err);
