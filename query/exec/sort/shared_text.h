/* query/exec/sort/shared_text.h: one copy of each dictionary entry, for all the rows that hold it. For one thread. */
#pragma once
#include "query/exec/operator.h"

typedef struct KnownEntries KnownEntries;

/* Start with the arena and the count. */
typedef struct {
    Arena arena;
    uint32_t column_count;
    KnownEntries *columns;
} SharedText;

/* Reads a column, flat. With `shared` its text lasts until the release, and otherwise for the batch.
 * No more than `room` bytes go on remembering one dictionary. */
MUST_USE bool shared_text_read(SharedText *text, const Rows *rows, uint32_t column, size_t room, Vector *out,
                               bool *shared, Error *err);
/* It may be used again. */
void shared_text_release(SharedText *text);
