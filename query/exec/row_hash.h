/* query/exec/row_hash.h: dealing rows to buckets by the values of some columns, for exchanges and spill files. */
#pragma once
#include "base/hash.h"
#include "base/vector.h"

/* Adds a flat column to each row's hash, which a NULL leaves alone. Values that group together add the same, on every
 * node. */
void row_hash_add(const Vector *column, uint32_t count, uint64_t *hashes);
/* Lists at most VECTOR_ROWS rows by bucket: those of bucket b are from order[starts[b]] to before order[starts[b + 1]].
 */
void row_hash_deal(const uint64_t *hashes, uint32_t count, uint32_t bucket_count, uint32_t *order, uint32_t *starts);
/* Its two steps: each row's bucket, and the list. */
void row_hash_buckets(const uint64_t *hashes, uint32_t count, uint32_t bucket_count, uint32_t *buckets);
void rows_deal(const uint32_t *buckets, uint32_t count, uint32_t bucket_count, uint32_t *order, uint32_t *starts);
