/* query/exec/sort/sort.h: ORDER BY, with or without a limit, for any number of rows. It pushes from worker 0,
 * and the `most_rows` that it announces are exactly those that it has. */
#pragma once
#include "query/exec/operator.h"

MUST_USE Operator *sort_operator(Run *run, const Plan *plan, Operator *next, Error *err);
