/* query/exec/kept.h: the rows that a PLAN_KEEP holds for the PLAN_KEPTs below it. All are on the broker's thread. */
#pragma once
#include "query/exec/operator.h"

/* Runs the right side of a PLAN_KEEP. Its rows last until the run ends. */
MUST_USE bool keep_rows(Run *run, const Plan *keep, Error *err);
/* Opens, feeds and finishes the operator above a PLAN_KEPT. */
MUST_USE bool kept_run(const Plan *kept, Operator *next, Error *err);
