/* query/exec/window/window.h: window functions. The rows are sorted, which may spill, and then stream past them. */
#pragma once
#include "query/exec/operator.h"

MUST_USE Operator *window_operator(Run *run, const Plan *plan, Operator *next, Error *err);
