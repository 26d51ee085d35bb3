#include "base/sort.h"

enum { FEW_ITEMS = 24, MOST_DIGIT_BITS = 11 };

static void sort_few(SortItem *items, size_t count) {
    for (size_t i = 1; i < count; i++) {
        SortItem item = items[i];
        size_t at = i;
        for (; at && items[at - 1].key > item.key; at--) items[at] = items[at - 1];
        items[at] = item;
    }
}

/* Splits on the highest bits in which the keys differ, so the work follows the data and not the key's width. */
void sort_items(SortItem *items, SortItem *spare, size_t count) {
    if (count <= FEW_ITEMS) {
        sort_few(items, count);
        return;
    }
    uint64_t low = items[0].key, high = low;
    bool sorted = true;
    for (size_t i = 1; i < count; i++) {
        sorted &= items[i].key >= high;
        low = MIN(low, items[i].key);
        high = MAX(high, items[i].key);
    }
    if (sorted) return;
    unsigned span = bit_width(high - low), digit = MIN(span, MIN(bit_width(count), MOST_DIGIT_BITS)),
             shift = span - digit;
    size_t bucket_count = (size_t)((high - low) >> shift) + 1;
    uint32_t ends[(1 << MOST_DIGIT_BITS) + 1];
    memset(ends, 0, (bucket_count + 1) * sizeof *ends);
    for (size_t i = 0; i < count; i++) ends[((items[i].key - low) >> shift) + 1]++;
    for (size_t i = 1; i < bucket_count; i++) ends[i] += ends[i - 1];
    for (size_t i = 0; i < count; i++) spare[ends[(items[i].key - low) >> shift]++] = items[i];
    memcpy(items, spare, count * sizeof *items);
    for (size_t i = 0, first = 0; shift && i < bucket_count; first = ends[i++])
        if (ends[i] - first > 1) sort_items(items + first, spare, ends[i] - first);
}
