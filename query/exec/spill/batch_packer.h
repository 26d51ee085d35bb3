/* query/exec/spill/batch_packer.h: gathers rows into a batch of bounded size, and packs it into bytes and back.
 *
 * For each column, | u8 has NULLs | a flag for each row, if so | numbers |, and then the text of all columns, row by
 * row. The numbers are the values, the sizes of text, or a wide column's low and then high halves, as | u8 width in
 * bytes | i64 least | each one's distance from it |. Only this process reads the bytes, so they are trusted. */
#pragma once
#include "base/vector.h"

/* Numbers of any width are moved as whole words, so packed bytes need this much room after them. */
enum { PACKED_OVERRUN = sizeof(int64_t) };

INLINE size_t packed_numbers_room(uint32_t count) { return 1 + sizeof(int64_t) * (count + 1); }
/* One run of numbers. Both return its end. */
char *pack_numbers(char *at, const int64_t *values, uint32_t count);
const char *unpack_numbers(const char *at, int64_t *values, size_t stride, uint32_t count);

typedef struct {
    Budget *budget;
    const Type *types;
    uint32_t column_count, text_columns;
    size_t row_size; /* Of a row's values and flags in the buffer. */
    /* `capacity` values of each column, then as many flags of each, then `text_room` bytes. */
    char *buffer;
    size_t buffer_size, text_size, text_room;
    uint32_t count, capacity;
} BatchPacker;

/* Some rows of flat vectors: those at `rows`, or without them the rows themselves, from `first` up to `end`. */
typedef struct {
    const Vector *columns;
    const uint32_t *rows;
    uint32_t first, end;
} RowsToPack;

BatchPacker packer_make(const Type *types, uint32_t column_count, size_t buffer_size, Budget *budget);
/* Takes rows off the front until they end or the buffer is full. An empty packer takes at least one. */
MUST_USE bool packer_add(BatchPacker *packer, RowsToPack *rows, Error *err);
/* What the rows take in the buffer, and as flat vectors. */
size_t packer_used(const BatchPacker *packer);
size_t packer_flat_size(const BatchPacker *packer);
/* packer_pack writes no more than packer_packed_room, and returns the size. It leaves the buffer's bytes to the caller.
 */
size_t packer_packed_room(const BatchPacker *packer);
size_t packer_pack(const BatchPacker *packer, char *out);
/* Forgets the rows and frees the buffer. More rows may follow. */
void packer_clear(BatchPacker *packer);
/* The batch borrows `packed`. */
MUST_USE bool packer_unpack(const BatchPacker *packer, char *packed, uint32_t count, Arena *arena, Batch *batch,
                            Error *err);
