#include "query/exec/join/footprint.h"

/* Bytes for each row or entry: see key_map.h, join_index.h and nearest.h. */
enum { SLOTS = 24, LINK = 4, PACKED = 9, NUMBER = 12, SET_MEMBER = 48, ORDERED = 64 };

/* For a KeyMap of keys that take `values` different values at most. */
static double map_size(double rows, double values, bool members_only) {
    if (members_only) return MIN(rows * SLOTS, values / 8);
    return rows * LINK + MIN(rows * SLOTS, values * 3 / 16 + LINK * MIN(values, rows * 4));
}

static double count_values(const Joiner *joiner, uint32_t key, HeldSize size) {
    Layout layout = type_layout(joiner->keys[key].right->type);
    Bounds bounds = layout == LAYOUT_INTEGER ? joiner->held.facts[joiner->right_count + key].bounds : BOUNDS_UNKNOWN;
    if (layout >= LAYOUT_WIDE) return (double)(layout == LAYOUT_TEXT ? size.entries : size.rows);
    return (double)((uint64_t)bounds.high - (uint64_t)bounds.low) + 1;
}

static double index_size(const Joiner *joiner, HeldSize size, uint32_t stretches) {
    const Join *join = joiner->join;
    double rows = (double)size.rows, total = join->order ? rows * ORDERED : 0, space = 1;
    bool nullable = false;
    for (uint32_t k = 0; k < joiner->key_count; k++) {
        Layout layout = type_layout(joiner->keys[k].right->type);
        double values = count_values(joiner, k, size);
        space = MIN(space * values, (double)UINT64_MAX);
        nullable |= joiner->held.facts[joiner->right_count + k].nullable;
        if (layout != LAYOUT_INTEGER) total += rows * NUMBER;
        if (layout >= LAYOUT_WIDE) total += values * SET_MEMBER + (double)size.text_bytes;
        if (layout == LAYOUT_INTEGER && joiner->key_count > 1) total += map_size(rows, values, true); /* Its filter. */
    }
    bool tested = joiner->key_count > join->key_count;
    if (joiner->key_count != 1 || nullable) total += rows * PACKED;
    if (tested && nullable) total += rows * (PACKED + LINK);
    return total +
           map_size(rows, space / stretches, tested ? !joiner->op.plan->filter : joiner_needs_only_members(joiner));
}

/* The batches are copied into place, and freed before the index is built. */
size_t join_footprint(const Joiner *joiner, HeldSize size, uint32_t stretches) {
    return size.bytes + MAX(size.bytes - size.text_bytes, (size_t)index_size(joiner, size, stretches));
}
