/* plugins/functions/summaries/patiently.h: one group's summary may be gigabytes, and a batch may hold thousands of
 * large ones, so whatever goes through them heeds thread_patience. */
#pragma once
#include "base/memory.h"
#include "base/patience.h"
#include "base/sort.h"

/* After work on that many bytes. A batch of smaller ones takes a few milliseconds. */
MUST_USE INLINE bool patience_outlasts(size_t size, Error *err) {
    enum { BYTES_WORTH_A_CHECK = 2 << 10 };
    return size < BYTES_WORTH_A_CHECK || patience_lasts(SIZE_MAX, err);
}

enum { BYTES_BETWEEN_CHECKS = 1 << 20 };

/* Moves `*to` past the copy. */
MUST_USE INLINE bool copy_patiently(char **to, const void *from, size_t size, Error *err) {
    for (size_t done = 0, piece; done < size; done += piece) {
        piece = MIN(size - done, BYTES_BETWEEN_CHECKS);
        *to = mempcpy(*to, (const char *)from + done, piece);
        TRY(patience_outlasts(piece, err));
    }
    return true;
}

MUST_USE INLINE void *zeros_patiently(Arena *arena, size_t size, Error *err) {
    char *zeros = arena_alloc(arena, size, err);
    for (size_t done = 0; zeros && done < size; done += BYTES_BETWEEN_CHECKS) {
        TRY(patience_outlasts(done, err));
        memset(zeros + done, 0, MIN(size - done, BYTES_BETWEEN_CHECKS));
    }
    return zeros;
}

/* As sort_items. */
MUST_USE bool sort_patiently(SortItem *items, SortItem *spare, size_t count, Error *err);
