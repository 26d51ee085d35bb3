/* query/exec/join/right_side.h: the operator that takes a join's right side. It holds the rows while the budget has
 * room for them and for their index; from then on it sends them to disk, and keeps only a bitmap of each integer key.
 */
#pragma once
#include "query/exec/join/joiner.h"

/* Once finished it has set the joiner's `right` and the facts of `held`, and either the rest of `held` or `members`.
 * With `members` there is also `spilled`, unless they are all that the join needs. */
MUST_USE Operator *right_side_operator(Joiner *joiner, Error *err);
