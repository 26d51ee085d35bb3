#include "plugins/functions/summaries/patiently.h"

/* Splits on the highest bits in which the keys differ, until the parts are small enough to sort without a check. */
bool sort_patiently(SortItem *items, SortItem *spare, size_t count, Error *err) {
    enum { ITEMS_AT_ONCE = 1 << 18, DIGIT_BITS = 8 };
    if (count <= ITEMS_AT_ONCE) {
        sort_items(items, spare, count);
        return patience_outlasts(count * sizeof *items, err);
    }
    uint64_t low = UINT64_MAX, high = 0;
    for (size_t i = 0; i < count; i++) {
        TRY(patience_lasts(i, err));
        low = MIN(low, items[i].key);
        high = MAX(high, items[i].key);
    }
    if (low == high) return true;
    unsigned shift = MAX(bit_width(high - low), DIGIT_BITS) - DIGIT_BITS;
    size_t ends[(1 << DIGIT_BITS) + 1] = {0};
    for (size_t i = 0; i < count; i++) {
        TRY(patience_lasts(i, err));
        ends[((items[i].key - low) >> shift) + 1]++;
    }
    for (size_t i = 1; i < COUNT_OF(ends); i++) ends[i] += ends[i - 1];
    /* Scattering into the spare would fault in all its pages between two checks. */
    TRY(copy_patiently(&(char *){(char *)spare}, items, count * sizeof *items, err));
    for (size_t i = 0; i < count; i++) {
        TRY(patience_lasts(i, err));
        items[ends[(spare[i].key - low) >> shift]++] = spare[i];
    }

    for (size_t i = 0, first = 0; first < count; first = ends[i++])
        TRY(sort_patiently(items + first, spare, ends[i] - first, err));
    return true;
}
