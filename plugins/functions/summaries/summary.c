#include "plugins/functions/summaries/summary.h"

#include "base/sort.h"

#include <math.h>

bool summary_malformed(Error *err) { return error_set(err, ERR_CORRUPT, "a partial aggregate is malformed"); }

static bool too_many_values(Error *err) {
    return error_set(err, ERR_LIMIT, "an aggregate cannot keep more than %d values for one group", INT32_MAX);
}

static bool add_count(uint64_t count, uint64_t *total, Error *err) {
    return (count && count <= TALLY_MOST_ROWS && (*total += count) <= TALLY_MOST_ROWS) || summary_malformed(err);
}

bool tally_open(Bytes summary, Tally *tally, Error *err) {
    size_t trailer = summary.size % sizeof(int64_t), size = summary.size - trailer;
    size_t counted_count = trailer == sizeof(uint32_t) ? load32(summary.data + size) : 0;
    if (trailer % sizeof(uint32_t) || counted_count > size / sizeof(Counted)) return summary_malformed(err);
    size_t key_count = size / sizeof(int64_t) - 2 * counted_count;
    if (key_count + counted_count > INT32_MAX) return too_many_values(err);
    const char *counted = counted_count ? summary.data + key_count * sizeof(int64_t) : NULL;
    *tally = (Tally){counted, summary.data, (uint32_t)counted_count, (uint32_t)key_count, key_count};
    for (size_t i = 0; i < counted_count; i++) TRY(add_count(counted_at(tally, i).count, &tally->total, err));
    return true;
}

void text_tally_put(Buffer *out, Bytes text, uint64_t count) {
    wire_put_unsigned(out, count);
    wire_put_bytes(out, text);
}

bool text_tally_take(WireReader *in, Bytes *text, uint64_t *count, uint64_t *total, Error *err) {
    *count = wire_unsigned(in);
    *text = wire_bytes(in);
    return in->failed ? summary_malformed(err) : add_count(*count, total, err);
}

static bool make_entries(SortedTally *entries, Type type, uint32_t count, Arena *arena, Error *err) {
    return vector_make(&entries->values, type, count, arena, err) &&
           (entries->counts = ARENA_ARRAY(arena, uint64_t, count, err));
}

static void add_entry(SortedTally *entries, Value value, uint64_t count) {
    vector_set(&entries->values, entries->count, &value);
    entries->counts[entries->count++] = count;
}

static bool read_keys(Bytes summary, Type type, Arena *arena, SortedTally *entries, Error *err) {
    Tally tally = {0};
    TRY(tally_open(summary, &tally, err) &&
        make_entries(entries, type, tally.counted_count + tally.key_count, arena, err));
    for (uint32_t i = 0; i < tally.counted_count; i++)
        add_entry(entries, value_of_key(type, counted_at(&tally, i).key), counted_at(&tally, i).count);
    for (uint32_t i = 0; i < tally.key_count; i++) add_entry(entries, value_of_key(type, key_at(tally.keys, i)), 1);
    entries->total = tally.total;
    return true;
}

static bool read_texts(Bytes summary, Type type, Arena *arena, SortedTally *entries, Error *err) {
    Bytes text;
    uint64_t count, entry_count = 0, total = 0;
    for (WireReader in = {summary}; in.rest.size; entry_count++) TRY(text_tally_take(&in, &text, &count, &total, err));
    TRY((entry_count <= INT32_MAX || too_many_values(err)) &&
        make_entries(entries, type, (uint32_t)entry_count, arena, err));
    for (WireReader in = {summary}; in.rest.size;) {
        TRY(text_tally_take(&in, &text, &count, &entries->total, err));
        Value value = {.type = type, .text = text};
        if (type.id == TYPE_DECIMAL) {
            if (text.size != sizeof value.wide) return summary_malformed(err);
            memcpy(&value.wide, text.data, sizeof value.wide);
        }
        add_entry(entries, value, count);
    }
    return true;
}

bool tally_sort(Bytes summary, Type type, Arena *arena, SortedTally *sorted, Error *err) {
    SortedTally entries = {0};
    TRY((is_tallied_as_text(type) ? read_texts : read_keys)(summary, type, arena, &entries, err));
    *sorted = (SortedTally){.total = entries.total};
    uint32_t *order = ARENA_ARRAY(arena, uint32_t, entries.count, err);
    TRY(order && sort_rows(&(SortColumn){entries.values}, 1, entries.count, arena->budget, order, err) &&
        make_entries(sorted, type, entries.count, arena, err));
    Value last = {0};
    for (uint32_t i = 0; i < entries.count; i++) {
        Value value = vector_get(&entries.values, order[i]);
        if (sorted->count && !value_compare(&value, &last))
            sorted->counts[sorted->count - 1] += entries.counts[order[i]];
        else
            add_entry(sorted, last = value, entries.counts[order[i]]);
    }
    return true;
}

bool list_count(Bytes list, uint32_t *count, Error *err) {
    for (*count = 0; list.size; ++*count) {
        if (list.size < sizeof(uint32_t) || load32(list.data) > list.size - sizeof(uint32_t))
            return summary_malformed(err);
        if (*count == INT32_MAX) return too_many_values(err);
        list_take(&list);
    }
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
    uint32_t ranks[64] = {0}, count = 1U << bits;
    for (uint32_t i = 0; i < count; i++) ranks[MIN(registers[i], 63)]++;
    if (ranks[0] == count) return 0;
    double sum = 0;
    for (size_t rank = COUNT_OF(ranks); --rank;) sum = (sum + ranks[rank]) / 2;
    return count / (2 * M_LN2) * count / (sum + count * sigma((double)ranks[0] / count));
}

bool sketch_check(Bytes sketch, Error *err) {
    bool is_hashes = sketch.size % sizeof(uint64_t) == 0 && sketch.size / sizeof(uint64_t) <= SKETCH_MOST_HASHES;
    return is_hashes || sketch.size == SKETCH_REGISTERS || summary_malformed(err);
}
