#include "query/exec/row_hash.h"

#include <xxhash.h>

INLINE uint64_t word_of(const Vector *column, Layout layout, uint32_t row) {
    switch (layout) {
    case LAYOUT_TEXT: return XXH3_64bits(column->texts[row].data, column->texts[row].size);
    case LAYOUT_REAL: return (uint64_t)real_key(column->reals[row]);
    case LAYOUT_WIDE: return XXH3_64bits(&column->wides[row], sizeof(Int128));
    default: return (uint64_t)column->integers[row];
    }
}

void row_hash_add(const Vector *column, uint32_t count, uint64_t *restrict hashes) {
    const Vector own = *column;
    Layout layout = type_layout(own.type);
    for (uint32_t row = 0; row < count; row++)
        if (!vector_is_null(&own, row)) hashes[row] = hash_word(hashes[row], word_of(&own, layout, row));
}

void row_hash_buckets(const uint64_t *hashes, uint32_t count, uint32_t bucket_count, uint32_t *restrict buckets) {
    for (uint32_t row = 0; row < count; row++) buckets[row] = (uint32_t)((hashes[row] >> 32) * bucket_count >> 32);
}

void rows_deal(const uint32_t *buckets, uint32_t count, uint32_t bucket_count, uint32_t *restrict order,
               uint32_t *restrict starts) {
    memset(starts, 0, (bucket_count + 1) * sizeof *starts);
    for (uint32_t row = 0; row < count; row++) starts[buckets[row]]++;
    for (uint32_t bucket = 0; bucket < bucket_count; bucket++) starts[bucket + 1] += starts[bucket];
    for (uint32_t row = count; row--;) order[--starts[buckets[row]]] = row;
}

void row_hash_deal(const uint64_t *hashes, uint32_t count, uint32_t bucket_count, uint32_t *order, uint32_t *starts) {
    uint32_t buckets[VECTOR_ROWS];
    row_hash_buckets(hashes, count, bucket_count, buckets);
    rows_deal(buckets, count, bucket_count, order, starts);
}
