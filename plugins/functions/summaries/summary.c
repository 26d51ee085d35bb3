#include "plugins/functions/summaries/summary.h"

#include "base/sort.h"

#include <math.h>

bool summary_malformed(Error *err) { return error_set(err, ERR_CORRUPT, "a partial aggregate is malformed"); }

static bool too_many_values(Error *err) {
    return error_set(err, ERR_LIMIT, "an aggregate cannot keep more than %d values for one group", INT32_MAX);
}

bool tally_open(Bytes summary, Tally *tally, Error *err) {
    size_t trailer = summary.size % sizeof(int64_t), size = summary.size - trailer;
    size_t counted_count = trailer == sizeof(uint32_t) ? load32(summary.data + size) : 0;
    if (trailer % sizeof(uint32_t) || counted_count > size / sizeof(Counted)) return summary_malformed(err);
    size_t key_count = size / sizeof(int64_t) - 2 * counted_count;
    if (key_count + counted_count > INT32_MAX) return too_many_values(err);
    const char *counted = counted_count ? summary.data + key_count * sizeof(int64_t) : NULL;
    *tally = (Tally){counted, summary.data, (uint32_t)counted_count, (uint32_t)key_count, key_count};
    for (size_t i = 0; i < counted_count; i++)
        TRY(patience_lasts(i, err) && tally_add_count(counted_at(tally, i).count, &tally->total, err));
    return true;
}

void text_tally_put(Buffer *out, Bytes text, uint64_t count) {
    char *at = buffer_reserve(out, text_tally_room(text, count));
    if (at) out->size += (size_t)(text_tally_store(at, text, count) - at);
}

static bool make_entries(SortedTally *entries, Type type, uint32_t count, Arena *arena, Error *err) {
    return vector_make(&entries->values, type, count, arena, err) &&
           (entries->counts = ARENA_ARRAY(arena, uint64_t, count, err));
}

static void add_entry(SortedTally *entries, Value value, uint64_t count) {
    vector_set(&entries->values, entries->count, &value);
    entries->counts[entries->count++] = count;
}

SortItem *tally_order(const Tally *tally, uint32_t count, Arena *arena, Error *err) {
    SortItem *items = ARENA_ARRAY(arena, SortItem, 2 * (size_t)count, err);
    TRY(items);
    for (uint32_t i = 0; i < count; i++) {
        TRY(patience_lasts(i, err));
        int64_t key =
            i < tally->counted_count ? counted_at(tally, i).key : key_at(tally->keys, i - tally->counted_count);
        items[i] = (SortItem){(uint64_t)(key ^ INT64_MIN), i};
    }
    return sort_patiently(items, items + count, count, err) ? items : NULL;
}

static bool sort_keys(Bytes summary, Type type, Arena *arena, SortedTally *sorted, Error *err) {
    Tally tally = {0};
    TRY(tally_open(summary, &tally, err));
    uint32_t count = tally.counted_count + tally.key_count;
    const SortItem *items = tally_order(&tally, count, arena, err);
    TRY(items && make_entries(sorted, type, count, arena, err));
    for (uint32_t i = 0; i < count;) {
        uint64_t key = items[i].key, times = 0;
        for (; i < count && items[i].key == key; i++) {
            TRY(patience_lasts(i, err));
            times += items[i].row < tally.counted_count ? counted_at(&tally, items[i].row).count : 1;
        }
        add_entry(sorted, value_of_key(type, (int64_t)key ^ INT64_MIN), times);
    }
    sorted->total = tally.total;
    return true;
}

static bool read_texts(Bytes summary, Type type, Arena *arena, SortedTally *entries, Error *err) {
    Bytes text;
    Value value;
    uint64_t count, entry_count = 0, total = 0;
    for (WireReader in = {summary}; in.rest.size; entry_count++)
        TRY(patience_lasts(entry_count, err) && text_tally_take(&in, &text, &count, &total, err));
    TRY((entry_count <= INT32_MAX || too_many_values(err)) &&
        make_entries(entries, type, (uint32_t)entry_count, arena, err));
    for (WireReader in = {summary}; in.rest.size; add_entry(entries, value, count))
        TRY(patience_lasts(entries->count, err) && text_tally_take(&in, &text, &count, &entries->total, err) &&
            text_tally_value(text, type, &value, err));
    return true;
}

static bool sort_texts(Bytes summary, Type type, Arena *arena, SortedTally *sorted, Error *err) {
    SortedTally entries = {0};
    TRY(read_texts(summary, type, arena, &entries, err));
    sorted->total = entries.total;
    uint32_t *order = ARENA_ARRAY(arena, uint32_t, entries.count, err);
    TRY(order && sort_rows(&(SortColumn){entries.values}, 1, entries.count, arena->budget, order, err) &&
        make_entries(sorted, type, entries.count, arena, err));
    for (uint32_t i = 0; i < entries.count; i++) {
        TRY(patience_lasts(i, err));
        add_entry(sorted, vector_get(&entries.values, order[i]), entries.counts[order[i]]);
    }
    return true;
}

bool tally_sort(Bytes summary, Type type, Arena *arena, SortedTally *sorted, Error *err) {
    *sorted = (SortedTally){0};
    return (is_tallied_as_text(type) ? sort_texts : sort_keys)(summary, type, arena, sorted, err);
}

bool list_count(Bytes list, uint32_t *count, Error *err) {
    uint32_t taken = 0;
    for (; list.size; taken++) {
        if (list.size < sizeof(uint32_t) || load32(list.data) > list.size - sizeof(uint32_t))
            return summary_malformed(err);
        TRY(patience_lasts(taken, err) && (taken < INT32_MAX || too_many_values(err)));
        list_take(&list);
    }
    *count = taken;
    return true;
}

/* What the empty registers, a fraction below 1 of them all, add to the sum below. */
static double sigma(double fraction) {
    double sum = fraction, weight = 1, before;
    do {
        before = sum;
        fraction *= fraction;
        sum += fraction * weight;
        weight *= 2;
    } while (sum != before);
    return sum;
}

/* Ertl's estimator (2017), which needs no table of biases. Its term for full registers matters only near 2^64. */
double registers_estimate(const uint8_t *registers, unsigned bits) {
    enum { LANES = 16, FLOAT_BIAS = 127, FLOAT_FRACTION_BITS = 23 };
    uint32_t count = 1U << bits, empty = 0;
    float sums[LANES] = {0}; /* Of 2^-rank, which is made from its exponent so that the loop is vectorised. */
    for (uint32_t i = 0; i < count; i++) empty += !registers[i];
    if (empty == count) return 0;
    for (const uint8_t *next = registers; next < registers + count; next += LANES) {
        uint32_t words[LANES];
        float powers[LANES];
        for (size_t i = 0; i < LANES; i++) {
            uint8_t exponent = (uint8_t)(FLOAT_BIAS - (next[i] & 63));
            words[i] = (uint32_t)(uint8_t)(next[i] ? exponent : 0) << FLOAT_FRACTION_BITS;
        }
        memcpy(powers, words, sizeof powers);
        for (size_t i = 0; i < LANES; i++) sums[i] += powers[i];
    }
    double sum = 0;
    for (size_t i = 0; i < LANES; i++) sum += sums[i];
    return count / (2 * M_LN2) * count / (sum + count * sigma((double)empty / count));
}

bool sketch_check(Bytes sketch, Error *err) {
    bool is_hashes = sketch.size % sizeof(uint64_t) == 0 && sketch.size / sizeof(uint64_t) <= SKETCH_MOST_HASHES;
    return is_hashes || sketch.size == SKETCH_REGISTERS || summary_malformed(err);
}
