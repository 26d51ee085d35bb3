/* Radix selection: count the keys in each of some buckets, then look only into the buckets that hold a wanted rank. */
#include "plugins/functions/summaries/selection.h"

enum { FEW_KEYS = 16, MOST_BUCKET_BITS = 12, KEYS_WORTH_NO_COPY = 1 << 16 };

/* The keys from `low` to `low + span`, and the ranks that fall among them. */
typedef struct {
    const char *keys; /* Others may be among them, but only when there are more than FEW_KEYS. */
    uint32_t key_count, counted_count, rank_count;
    const Counted *counted; /* In order. */
    uint64_t low, span;
    uint64_t below; /* The rank of its least key. */
    const uint64_t *ranks;
    int64_t *found;
} Part;

/* Counting the lesser keys takes no branch that could be guessed wrong. */
static void select_among_few(const Part *part) {
    int64_t sorted[FEW_KEYS] = {0};
    uint8_t ties[FEW_KEYS] = {0};
    for (uint32_t i = 0; i < part->key_count; i++) {
        int64_t key = key_at(part->keys, i);
        uint32_t less = 0;
        for (uint32_t other = 0; other < part->key_count; other++) less += key_at(part->keys, other) < key;
        sorted[less + ties[less]++] = key;
    }
    for (uint32_t i = 0; i < part->rank_count; i++) part->found[i] = sorted[part->ranks[i] - part->below];
}

static bool tighten(Part *part, Error *err) {
    uint64_t low = part->low, span = part->span, least = span, most = 0;
    if (part->counted_count) {
        least = (uint64_t)part->counted[0].key - low;
        most = (uint64_t)part->counted[part->counted_count - 1].key - low;
    }
    for (uint32_t i = 0; i < part->key_count; i++) {
        TRY(patience_lasts(i, err));
        uint64_t offset = (uint64_t)key_at(part->keys, i) - low, inside = offset & -(uint64_t)(offset <= span);
        least = MIN(least, offset);
        most = MAX(most, inside);
    }
    part->low += least;
    part->span = most - least;
    return true;
}

typedef struct {
    uint64_t low, span;
    unsigned shift;
    uint32_t count; /* And one more, for the keys outside. */
} Buckets;

INLINE uint32_t bucket_of(Buckets buckets, int64_t key) {
    uint64_t offset = (uint64_t)key - buckets.low;
    return offset <= buckets.span ? (uint32_t)(offset >> buckets.shift) : buckets.count;
}

/* Makes a part of each bucket that holds a rank, and returns how many. Their keys are not set. */
static uint32_t divide(const Part *whole, Buckets buckets, const uint32_t *sizes, Part *parts) {
    uint64_t below = whole->below;
    uint32_t count = 0;
    for (uint32_t bucket = 0, counted = 0, rank = 0; rank < whole->rank_count; bucket++) {
        uint32_t first_counted = counted, first_rank = rank;
        uint64_t start = below;
        below += sizes[bucket];
        while (counted < whole->counted_count && bucket_of(buckets, whole->counted[counted].key) == bucket)
            below += whole->counted[counted++].count;
        while (rank < whole->rank_count && whole->ranks[rank] < below) rank++;
        if (rank == first_rank) continue;
        uint64_t offset = (uint64_t)bucket << buckets.shift;
        parts[count++] = (Part){.key_count = sizes[bucket],
                                .counted_count = counted - first_counted,
                                .rank_count = rank - first_rank,
                                .counted = whole->counted + first_counted,
                                .low = buckets.low + offset,
                                .span = MIN(low_bits(buckets.shift), buckets.span - offset),
                                .below = start,
                                .ranks = whole->ranks + first_rank,
                                .found = whole->found + first_rank};
    }
    return count;
}

/* One far value can leave most keys in one bucket. That part, and one too large for memory, reads them where they are.
 */
static bool give_keys(const Part *whole, Buckets buckets, Part *parts, uint32_t count, Arena *scratch, Error *err) {
    int64_t **next = ARENA_ZEROS(scratch, int64_t *, buckets.count + 1, err);
    bool any = false;
    TRY(next);
    for (Part *part = parts; part < parts + count; part++) {
        bool fits = part->key_count <= FEW_KEYS || part->key_count * sizeof(int64_t) < budget_room(scratch->budget) / 4;
        if (!fits || part->key_count >= MAX(KEYS_WORTH_NO_COPY, whole->key_count / 8)) {
            part->keys = whole->keys;
            part->key_count = whole->key_count;
            continue;
        }
        int64_t *copy = ARENA_ARRAY(scratch, int64_t, part->key_count, err);
        TRY(part->keys = (const char *)(next[bucket_of(buckets, (int64_t)part->low)] = copy));
        any = true;
    }
    const char *keys = whole->keys;
    for (uint32_t i = 0, end = any ? whole->key_count : 0; i < end; i++) {
        TRY(patience_lasts(i, err));
        int64_t key = key_at(keys, i), **to = &next[bucket_of(buckets, key)];
        if (UNLIKELY(*to)) *(*to)++ = key;
    }
    return true;
}

static bool select_in(Part *part, Arena *scratch, Error *err) {
    if (part->span && !part->counted_count && part->key_count <= FEW_KEYS) {
        select_among_few(part);
        return true;
    }
    if (part->span) TRY(tighten(part, err));
    if (!part->span) {
        for (uint32_t i = 0; i < part->rank_count; i++) part->found[i] = (int64_t)part->low;
        return true;
    }
    unsigned span_bits = bit_width(part->span);
    unsigned bits = MIN(span_bits, MIN(bit_width((part->key_count + part->counted_count) / 2 | 4), MOST_BUCKET_BITS));
    Buckets buckets = {part->low, part->span, span_bits - bits, (uint32_t)(part->span >> (span_bits - bits)) + 1};
    uint32_t *sizes = ARENA_ZEROS(scratch, uint32_t, buckets.count + 1, err);
    Part *parts = ARENA_ARRAY(scratch, Part, part->rank_count, err);
    TRY(sizes && parts);
    const char *keys = part->keys;
    for (uint32_t i = 0, end = part->key_count; i < end; i++) {
        TRY(patience_lasts(i, err));
        sizes[bucket_of(buckets, key_at(keys, i))]++;
    }
    uint32_t count = divide(part, buckets, sizes, parts);
    if (buckets.shift) TRY(give_keys(part, buckets, parts, count, scratch, err));
    for (uint32_t i = 0; i < count; i++)
        TRY(select_in(&parts[i], scratch, err) && patience_outlasts(parts[i].key_count * sizeof(int64_t), err));
    return true;
}

static Counted *sort_counted(const Tally *tally, Arena *scratch, Error *err) {
    uint32_t count = tally->counted_count;
    const SortItem *items = tally_order(tally, count, scratch, err);
    Counted *sorted = items ? ARENA_ARRAY(scratch, Counted, count, err) : NULL;
    for (uint32_t i = 0; sorted && i < count; i++) {
        TRY(patience_lasts(i, err));
        sorted[i] = counted_at(tally, items[i].row);
    }
    return sorted;
}

bool tally_select(const Tally *tally, const uint64_t *ranks, uint32_t rank_count, Arena *scratch, int64_t *keys,
                  Error *err) {
    static const Counted none[1];
    Part all = {.keys = tally->keys,
                .key_count = tally->key_count,
                .counted_count = tally->counted_count,
                .rank_count = rank_count,
                .counted = tally->counted_count ? sort_counted(tally, scratch, err) : none,
                .low = (uint64_t)INT64_MIN,
                .span = UINT64_MAX,
                .ranks = ranks,
                .found = keys};
    return all.counted && select_in(&all, scratch, err);
}
