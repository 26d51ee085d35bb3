/* segment/encoding/blocks.h: a column's stored integers, in blocks of 2,048 rows.
 *
 * Every type is stored as integers that sort as its values do, so these blocks, their filters and the indexes are
 * written once. A block packs each value, less the block's least, into `bits` bits, lowest bit first:
 *
 *   PACKED   a value for every row. If some rows are NULL, a mask marks the others.
 *   SPARSE   values for only the rows that the mask marks.
 *   RUNS     no NULLs; the mask marks the rows where the value changes, and only those have one.
 *   PATCHED  no NULLs; most rows hold one common value, and only the others, which the mask marks, have their own.
 *   LISTED   as SPARSE, for so few rows that their 16-bit numbers follow the values in place of a mask.
 *
 * On disk:  | Block[block count] | Mask[mask count] | packed values | 64 zero bytes |
 * A builder's rows have the same form. */
#pragma once
#include "base/bits.h"
#include "base/vector.h"

enum {
    BLOCK_ROWS = VECTOR_ROWS,
    BLOCK_WORDS = BLOCK_ROWS / 64,
    READ_SLACK = 64, /* Readers may load this far past the last byte they need. */
};

typedef enum { BLOCK_PACKED, BLOCK_SPARSE, BLOCK_RUNS, BLOCK_PATCHED, BLOCK_LISTED, BLOCK_ENCODINGS } BlockEncoding;

typedef struct {
    int64_t min, max; /* Of the rows that are not NULL. */
    uint32_t offset;  /* Of its values, in bytes. */
    uint32_t mask;    /* Which Mask is its own, if it has one. */
    uint16_t count;   /* Rows that are not NULL. */
    uint8_t encoding, bits;
    uint32_t common; /* PATCHED: the common value, less the least. */
} Block;

typedef struct {
    uint64_t words[BLOCK_WORDS];
} Mask;

/* A snapshot's copy of the block that its builder is still adding to. */
typedef struct {
    Block block;
    Mask mask;
    char values[];
} OpenBlock;

typedef struct {
    const Block *blocks;
    const Mask *masks;
    const char *values;
    uint32_t row_count;
    bool plain;            /* Sealed, with every block PACKED and no NULL. */
    bool mostly_constant;  /* Takes under a bit a row. */
    const OpenBlock *open; /* If not NULL, the last block. */
} BlockList;

/* Both ends included. */
typedef struct {
    int64_t low, high;
} Range;

/* The rows of a column that are not NULL, ascending. `rows` is NULL when that is all of them. */
typedef struct {
    int64_t *values;
    uint32_t *rows;
    uint32_t count;
} Cells;

INLINE uint32_t cell_row(const Cells *cells, uint32_t i) { return cells->rows ? cells->rows[i] : i; }

INLINE uint32_t block_count_of(uint32_t row_count) { return DIVIDE_UP(row_count, BLOCK_ROWS); }
INLINE uint32_t block_rows(const BlockList *list, uint32_t block) {
    return MIN(list->row_count - block * BLOCK_ROWS, BLOCK_ROWS);
}
INLINE const Block *block_at(const BlockList *list, uint32_t block) {
    return list->open && block == list->row_count / BLOCK_ROWS ? &list->open->block : &list->blocks[block];
}
INLINE const char *block_values(const BlockList *list, const Block *block) {
    return block == (const Block *)list->open ? list->open->values : list->values + block->offset;
}
INLINE bool block_has_repeats(const Block *block) {
    return block->encoding == BLOCK_RUNS || block->encoding == BLOCK_PATCHED;
}
INLINE int64_t block_common(const Block *block) { return (int64_t)((uint64_t)block->min + block->common); }

/* Value `index` of a packed array. `bits` is at most 56, or 64. */
INLINE uint64_t packed_at(const char *packed, unsigned bits, size_t index) {
    size_t bit = index * bits;
    return load64(packed + bit / 8) >> bit % 8 & low_bits(bits);
}
INLINE size_t packed_size(size_t count, unsigned bits) { return ROUND_UP(count * bits, 64) / 8; }
/* Writes values, less `base`, in packed_size bytes. */
void pack(char *out, const int64_t *values, size_t count, int64_t base, unsigned bits);

INLINE size_t listed_size(size_t count) { return packed_size(count, 16); }
INLINE const uint16_t *block_listed_rows(const BlockList *list, const Block *block) {
    return (const uint16_t *)(block_values(list, block) + packed_size(block->count, block->bits));
}
/* The words of its mask, which for a list of rows are made in `room`. */
INLINE const uint64_t *block_mask(const BlockList *list, const Block *block, Mask *room) {
    if (block == (const Block *)list->open) return list->open->mask.words;
    if (block->encoding != BLOCK_LISTED) return list->masks[block->mask].words;
    const uint16_t *rows = block_listed_rows(list, block);
    *room = (Mask){0};
    for (uint32_t i = 0; i < block->count; i++) bits_set(room->words, rows[i]);
    return room->words;
}

/* A block before it is written. Its offset and mask number are for the writer to fill in. */
typedef struct {
    Block block;
    const Mask *mask;   /* NULL when it needs none. */
    const Mask *listed; /* BLOCK_LISTED: the rows to list. */
    const int64_t *values;
    uint32_t value_count;
    Mask own_mask;
    int64_t own_values[BLOCK_ROWS];
} BlockDraft;

/* Borrows the `count` values of the rows that `present` marks; the mask is read only if that is not all `rows`.
 * `thorough` also tries the encodings that take a pass to find. */
void block_draft(BlockDraft *draft, const int64_t *values, uint32_t count, const Mask *present, uint32_t rows,
                 bool thorough);
INLINE size_t block_draft_size(const BlockDraft *draft) {
    return packed_size(draft->value_count, draft->block.bits) + (draft->listed ? listed_size(draft->value_count) : 0);
}
void block_draft_pack(const BlockDraft *draft, char *out);

typedef struct {
    uint32_t mask_count;
    bool plain;
} BlocksHeader;

/* Also finds the range of the values. */
MUST_USE bool blocks_write(const Cells *cells, uint32_t row_count, Buffer *out, BlocksHeader *header, Range *range,
                           Error *err);
/* False when the bytes are too few. Reads none of them. */
MUST_USE bool blocks_open(BlockList *list, Bytes bytes, uint32_t row_count, BlocksHeader header);
/* Whether every block lies inside the bytes and agrees with its mask. */
bool blocks_are_sound(const BlockList *list, Bytes bytes, BlocksHeader header);
