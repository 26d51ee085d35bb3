/* Modes, histograms and distinct counts. */
#include "plugins/functions/summaries/finishing.h"

#include <math.h>
#include <xxhash.h>

/* A text tally has each value once, so it needs no sorting. */
static bool most_frequent_text(Bytes summary, bool descending, Vector *out, uint32_t row, Error *err) {
    Value best = {0}, value;
    uint64_t most = 0, count, total = 0;
    WireReader in = {summary};
    for (size_t i = 0; in.rest.size; i++) {
        Bytes text;
        TRY(patience_lasts(i, err) && text_tally_take(&in, &text, &count, &total, err) &&
            text_tally_value(text, out->type, &value, err));
        if (count < most || (count == most && (value_compare(&value, &best) > 0) != descending)) continue;
        best = value;
        most = count;
    }
    if (most) vector_set(out, row, &best);
    return most || summary_malformed(err);
}

/* Of values that are equally frequent, the first in the order that the third argument says is descending or not. */
BY_SUMMARY(most_frequent) {
    bool descending = INTEGER_ARG(2);
    if (is_tallied_as_text(out->type)) return most_frequent_text(TEXT_ARG(0), descending, out, row, err);
    SortedTally tally;
    TRY(tally_sort(TEXT_ARG(0), out->type, work, &tally, err) && (tally.count || summary_malformed(err)));
    uint32_t best = 0;
    for (uint32_t i = 1; i < tally.count; i++) {
        TRY(patience_lasts(i, err));
        if (tally.counts[i] + descending > tally.counts[best]) best = i;
    }
    Value value = vector_get(&tally.values, best);
    vector_set(out, row, &value);
    return true;
}

BY_SUMMARY(counts_by_value) {
    SortedTally tally;
    Buffer *object = call_buffer(call, err);
    AUTO(buffer_release) Buffer name = {.budget = work->budget};
    TRY(object && tally_sort(TEXT_ARG(0), call->args[1].type, work, &tally, err));
    buffer_char(object, '{');
    for (uint32_t i = 0; i < tally.count; i++) {
        Value value = vector_get(&tally.values, i), count = value_bigint((int64_t)tally.counts[i]);
        name.size = 0;
        value_put_text(&name, &value);
        if (i) buffer_char(object, ',');
        json_put_string(object, buffer_bytes(&name));
        buffer_char(object, ':');
        json_put_canonical(object, &count);
        TRY(patience_lasts(i, err) && result_fits(object, "an object", err));
    }
    buffer_char(object, '}');
    return buffer_check(&name, err) && give_buffer(call, out, row, object, err);
}

/* The keys are the numbers of bins, from 1, and the second argument says how many there are. */
BY_SUMMARY(counts_by_bin) {
    int64_t bin_count = MIN(MAX(INTEGER_ARG(1), 0), MOST_HISTOGRAM_BINS);
    SortedTally tally;
    Buffer *array = call_buffer(call, err);
    TRY(array && tally_sort(TEXT_ARG(0), TYPE(BIGINT), work, &tally, err));
    for (int64_t bin = 1, entry = 0; bin <= bin_count; bin++) {
        while (entry < tally.count && tally.values.integers[entry] < bin) entry++;
        bool found = entry < tally.count && tally.values.integers[entry] == bin;
        Value count = value_bigint(found ? (int64_t)tally.counts[entry] : 0);
        TRY(array_put_value(array, &count, err));
    }
    return patience_outlasts(array->size, err) && give_array(call, out, row, array, err);
}

static bool resolve_to_counts(Signature *signature, Error *err) {
    signature->result = type_array_of(TYPE(BIGINT));
    return true;
}

/* A text tally of the JSON of an array's elements that are not NULL. A MIXED value that is no array is one element. */
BY_ROW(tally_elements) {
    Buffer *tally = call_buffer(call, err);
    TRY(tally);
    if (!json_is_array(TEXT_ARG(0))) {
        if (!json_is_null(TEXT_ARG(0))) text_tally_put(tally, TEXT_ARG(0), 1);
    } else {
        FOR_EACH_ELEMENT(element, TEXT_ARG(0)) {
            if (!json_is_null(element)) text_tally_put(tally, element, 1);
        }
    }
    return tally->size || tally->failed ? give_buffer(call, out, row, tally, err) : give_null(call, out, row, err);
}

BY_ROW(count_entries) {
    Bytes text;
    uint64_t count, total = 0;
    out->integers[row] = 0;
    for (WireReader in = {TEXT_ARG(0)}; in.rest.size; out->integers[row]++)
        TRY(patience_lasts((size_t)out->integers[row], err) && text_tally_take(&in, &text, &count, &total, err));
    return true;
}

/* Eight bytes that stand for a longer value, the same on every node. */
BY_ROW(fingerprint) {
    const Vector *values = &call->args[0];
    bool is_text = type_layout(values->type) == LAYOUT_TEXT;
    size_t width = vector_width(values);
    Bytes bytes = is_text ? TEXT_ARG(0) : (Bytes){(const char *)values->data + row * width, width};
    return give_integer(out, row, (int64_t)XXH3_64bits(bytes.data, bytes.size));
}

BY_ROW(estimate_distinct) {
    Bytes sketch = TEXT_ARG(0);
    TRY(sketch_check(sketch, err));
    if (sketch.size != SKETCH_REGISTERS) return give_integer(out, row, (int64_t)(sketch.size / sizeof(uint64_t)));
    double estimate = registers_estimate((const uint8_t *)sketch.data, SKETCH_BITS);
    return give_integer(out, row, llround(fmin(fmax(estimate, SKETCH_MOST_HASHES + 1), (double)TALLY_MOST_ROWS)));
}

static const Function functions[] = {
    {"tally_mode", FN_FINISHES, most_frequent, .makes_nulls = true, .args = {TYPE_BINARY, ARG_ANY, TYPE_BOOLEAN},
     .resolve = resolve_to_second},
    {"tally_object", FN_FINISHES, counts_by_value, .makes_nulls = true, .args = {TYPE_BINARY, ARG_ANY}, TYPE_JSON},
    {"tally_bins", FN_FINISHES, counts_by_bin, .makes_nulls = true, .args = {TYPE_BINARY, TYPE_BIGINT},
     .resolve = resolve_to_counts},
    {"tally_elements", FN_CHECKED | FN_HIDDEN, tally_elements, .makes_nulls = true, .args = {TYPE_ARRAY}, TYPE_BINARY},
    {"text_tally_size", FN_CHECKED | FN_HIDDEN, count_entries, .args = {TYPE_BINARY}, TYPE_BIGINT},
    {"fingerprint", FN_PLAIN | FN_HIDDEN, fingerprint, .args = {ARG_ANY}, TYPE_BIGINT},
    {"sketch_estimate", FN_CHECKED | FN_HIDDEN, estimate_distinct, .args = {TYPE_BINARY}, TYPE_BIGINT},
};
DEFINE_PACK(count_pack, "Counts", functions);
