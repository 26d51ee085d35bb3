/* query/exec/join/held_rows.h: the right side of a join, collected from all workers into one vector to a column.
 * Rows are numbered from 1, so that 0 can mean none. Text is held as codes. */
#pragma once
#include "query/exec/operator.h"

typedef struct Holder Holder;

/* Each of `part_count` threads fills a part of its own. `types` are borrowed, and all is freed with `arena`. */
MUST_USE Holder *holder_make(const Type *types, uint32_t column_count, uint32_t part_count, Arena *arena, Error *err);
/* `columns` have the values of `rows`. */
MUST_USE bool holder_add(Holder *holder, uint32_t part_number, const Vector *columns, const Rows *rows, Error *err);
/* The vectors of all parts' rows. */
MUST_USE bool holder_finish(Holder *holder, const Execution *execution, Vector **columns, uint32_t *row_count,
                            Error *err);

typedef struct {
    size_t rows, batches;
    size_t bytes;      /* Of the budget. */
    size_t text_bytes; /* Those of them that are text, which holder_finish does not copy. */
    size_t entries;    /* The most in any column's dictionary. */
} HeldSize;

HeldSize holder_size(const Holder *holder, uint32_t part_number);
/* Instead of finishing, a part can give each of its batches back, flat, and then be emptied. */
MUST_USE bool holder_read(const Holder *holder, uint32_t part_number, size_t number, Arena *arena, Batch *batch,
                          Error *err);
void holder_empty(Holder *holder, uint32_t part_number);

/* What one worker has worked out for each entry of the dictionary that it met last. Start with {0}. */
typedef struct {
    uint64_t identity;
    Buffer numbers;
} EntryNumbers;

/* Gives texts numbers other than 0. */
typedef bool (*NumberTexts)(void *context, const Bytes *texts, uint32_t count, uint32_t *numbers, Error *err);

/* Numbers a vector's texts, asking once for each dictionary entry when enough rows will come. */
MUST_USE bool number_entries(EntryNumbers *known, const Vector *values, const Rows *rows, NumberTexts number,
                             void *context, uint32_t *numbers, Error *err);
