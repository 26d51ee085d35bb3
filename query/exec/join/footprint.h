/* query/exec/join/footprint.h: how much memory a join's right side will take, before it has been indexed. */
#pragma once
#include "query/exec/join/joiner.h"

/* About the most that rows of this size take at any time. Their keys lie in one part in `stretches` of the whole range.
 */
size_t join_footprint(const Joiner *joiner, HeldSize size, uint32_t stretches);
