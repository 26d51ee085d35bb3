/* plugins/functions/ranked_row.h: a row packed into one BINARY that sorts as the row does, so that MIN keeps a group's
 * first row, for DISTINCT ON and arg_min, and a list of rows can be put in order.
 *
 *   | sort keys | fields | u32 start[field_count + 1], in reverse order |
 *
 * A field is empty for NULL, and otherwise a byte and then its value. */
#pragma once
#include "base/type.h"

enum { ORDER_DESCENDING = 1, ORDER_NULLS_FIRST = 2 };

/* The first argument of the function ranked_row has one of these for each sort key. The keys follow, then the fields.
 */
INLINE char ranked_row_order(bool descending, bool nulls_first) {
    return (char)('0' + ORDER_DESCENDING * descending + ORDER_NULLS_FIRST * nulls_first);
}

/* Rows come over the wire, so their offsets are checked: a field that is not there is NULL. */
Value ranked_row_field(Bytes packed, uint64_t index, Type type);
