/* query/exec/join/join.h: holds the right side's rows, indexes them by key, and streams the left side past them.
 * When they do not fit in memory, both sides go through the disk. */
#pragma once
#include "query/exec/join/key_filter.h"

/* The result takes the left side. First run the right side into `*holder`, then call join_index_held. */
MUST_USE Operator *join_operator(Run *run, const Plan *plan, Operator *next, Operator **holder, Error *err);
MUST_USE bool join_index_held(Operator *op, Error *err);
/* False when no left row could change the result. */
bool join_needs_left(const Operator *op);
/* Adds what the held keys say of the left side's columns. The filters last until the join is finished. */
MUST_USE bool join_add_key_filters(Operator *op, KeyFilters *filters, Error *err);
