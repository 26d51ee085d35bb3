/* base/vector.h: a column's values for a run of rows, and a batch of such columns.
 * A Vector borrows its memory, usually from an arena that is reset after each batch, and is not changed once filled. */
#pragma once
#include "base/memory.h"
#include "base/type.h"

enum { VECTOR_ROWS = 2048 };

/* Numbered text values. Any thread may fetch. */
typedef struct Dictionary {
    uint32_t count;
    bool sorted;       /* Entries are distinct, and codes follow the order of their bytes. */
    uint64_t identity; /* From dictionary_identity(): lets a reader keep what it worked out per entry. */
    /* The text lives as long as both the dictionary and `arena` do. */
    bool (*fetch)(const struct Dictionary *dictionary, const uint32_t *codes, uint32_t count, Arena *arena, Bytes *out,
                  Error *err);
    const Bytes *entries; /* For dictionary_of. */
    /* Optional. Counts the characters of every entry without decoding any; false when a count would not fit. */
    bool (*count_characters)(const struct Dictionary *dictionary, uint16_t *counts);
} Dictionary;

uint64_t dictionary_identity(void);
/* A dictionary that borrows an array. */
Dictionary dictionary_of(const Bytes *entries, uint32_t count);

/* One empty entry, so that a vector of NULLs can be in codes too. */
extern const Dictionary dictionary_of_nothing;

/* A NULL row still holds something safe to read: any number, valid text or a valid code. */
typedef struct {
    Type type;
    bool constant; /* Every row, in this batch and the next, holds the first row's value. The rows are still filled. */
    union {
        void *data;
        int64_t *integers;
        double *reals;
        Int128 *wides;
        Bytes *texts;
        uint32_t *codes; /* When there is a dictionary. */
    };
    uint8_t *nulls;               /* 1 for each NULL row and 0 for the others; NULL when no row is. */
    const Dictionary *dictionary; /* For text layouts only. */
} Vector;

typedef struct {
    const Vector *columns;
    uint32_t column_count, row_count; /* At most VECTOR_ROWS rows. */
} Batch;

INLINE bool vector_is_null(const Vector *vector, size_t row) { return vector->nulls && vector->nulls[row]; }
INLINE Int128 vector_decimal(const Vector *vector, size_t row) {
    return vector->type.precision > DECIMAL_NARROW_DIGITS ? vector->wides[row] : vector->integers[row];
}
INLINE void vector_set_decimal(Vector *vector, size_t row, Int128 value) {
    if (vector->type.precision > DECIMAL_NARROW_DIGITS)
        vector->wides[row] = value;
    else
        vector->integers[row] = (int64_t)value;
}
INLINE size_t vector_width(const Vector *vector) {
    return vector->dictionary ? sizeof(uint32_t) : layout_size(type_layout(vector->type));
}

/* Room for `count` values, not cleared, with no NULLs. */
MUST_USE bool vector_make(Vector *vector, Type type, uint32_t count, Arena *arena, Error *err);
/* `count` copies of a value. */
MUST_USE bool vector_fill(Vector *vector, const Value *value, uint32_t count, Arena *arena, Error *err);
/* Makes one of `count` rows NULL, adding the flags on first use. */
MUST_USE bool vector_set_null(Vector *vector, uint32_t row, uint32_t count, Arena *arena, Error *err);
/* Replaces codes with their text. */
MUST_USE bool vector_flatten(Vector *vector, uint32_t count, Arena *arena, Error *err);
/* out[i] = from[rows[i]]. `out` may be `from`. */
MUST_USE bool vector_gather(const Vector *from, const uint32_t *rows, uint32_t count, Arena *arena, Vector *out,
                            Error *err);
/* The same into a vector that has room, and NULL flags if `from` has. */
void vector_gather_into(const Vector *from, const uint32_t *rows, uint32_t count, const Vector *to);
/* to[rows[i]] = from[i], for flat vectors. `to` must have NULL flags. */
void vector_scatter(const Vector *from, const uint32_t *rows, uint32_t count, Vector *to);
/* The rows from `first` on, sharing the memory. */
Vector vector_slice(const Vector *vector, size_t first);
/* For flat vectors. vector_set needs NULL flags if the value is NULL, and does not copy text. */
Value vector_get(const Vector *vector, size_t row);
void vector_set(Vector *vector, size_t row, const Value *value);
/* Lists the rows whose flag is `wanted` (flags are 0 or 1), and returns how many. `rows` has room for all. */
uint32_t rows_where(const uint8_t *flags, uint8_t wanted, uint32_t count, uint32_t *rows);
