#include "segment/encoding/blocks.h"

#include "segment/encoding/block_kernels.h"

_Static_assert(sizeof(Block) == 32, "a block's header is part of the file format");

/* A mask costs a bit a row and makes each value slower to reach, so it must save at least this many. */
enum { LEAST_BITS_SAVED = 4 };
/* A list is then at most three quarters of a mask. */
enum { MOST_LISTED = 96 };

INLINE void pack_whole_bytes(char *restrict out, const int64_t *values, size_t count, int64_t base, size_t width) {
    if (count) store64(out + packed_size(count, 8 * (unsigned)width) - 8, 0);
    for (size_t i = 0; i < count; i++)
        memcpy(out + i * width, &(uint64_t){(uint64_t)values[i] - (uint64_t)base}, width);
}

void pack(char *restrict out, const int64_t *values, size_t count, int64_t base, unsigned bits) {
    switch (bits) {
    case 0: return;
    case 8: pack_whole_bytes(out, values, count, base, 1); return;
    case 16: pack_whole_bytes(out, values, count, base, 2); return;
    case 32: pack_whole_bytes(out, values, count, base, 4); return;
    case 64: pack_whole_bytes(out, values, count, base, 8); return;
    default: break;
    }
    uint64_t word = 0;
    unsigned used = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t value = (uint64_t)values[i] - (uint64_t)base;
        word |= value << used;
        used += bits;
        if (used < 64) continue;
        store64(out, word);
        out += sizeof word;
        used -= 64;
        word = value >> (bits - used);
    }
    if (used) store64(out, word);
}

/* Rounds up to a width that the kernels compare without unpacking, where that wastes little. */
static uint8_t width_for(uint64_t span) {
    unsigned bits = bit_width(span);
    if (bits == 3) return 4;
    if (bits > 4 && bits < 8) return 8;
    if (bits > 13 && bits < 16) return 16;
    if (bits > 25 && bits < 32) return 32;
    return (uint8_t)(bits > 56 ? 64 : bits);
}

static bool mask_pays(uint32_t kept, uint32_t rows, unsigned bits) {
    return (rows - kept) * bits >= rows * LEAST_BITS_SAVED + BLOCK_ROWS && (bits > 8 || kept < rows / 16);
}

/* For a block with no NULLs: picks its encoding, and returns the value that a PATCHED one leaves out. */
static int64_t choose_encoding(const int64_t *values, uint32_t rows, Block *block) {
    enum { SAMPLES = 15 };
    int64_t common = 0;
    for (uint32_t i = 0, lead = 0; i < SAMPLES; i++) { /* Boyer and Moore's vote finds a majority, if there is one. */
        int64_t value = values[(size_t)i * rows / SAMPLES];
        if (!lead) common = value;
        lead += value == common ? 1 : UINT32_MAX;
    }
    uint64_t runs = 1, others = values[0] != common;
    for (size_t i = 1; i < rows; i++) {
        runs += values[i] != values[i - 1];
        others += values[i] != common;
    }
    bool patched = others < runs && (uint64_t)common - (uint64_t)block->min <= UINT32_MAX;
    if (mask_pays((uint32_t)(patched ? others : runs), rows, block->bits))
        block->encoding = patched ? BLOCK_PATCHED : BLOCK_RUNS;
    if (block->encoding == BLOCK_PATCHED) block->common = (uint32_t)((uint64_t)common - (uint64_t)block->min);
    return common;
}

static void draft_with_nulls(BlockDraft *draft, uint32_t rows) {
    if (draft->block.count <= MIN(rows / 2, MOST_LISTED)) {
        draft->block.encoding = BLOCK_LISTED;
        draft->listed = draft->mask;
        draft->mask = NULL;
        return;
    }
    if (draft->block.count <= rows / 2) {
        draft->block.encoding = BLOCK_SPARSE;
        return;
    }
    const int64_t *next = draft->values;
    for (uint32_t i = 0; i < rows; i++) draft->own_values[i] = draft->block.min;
    for (uint32_t i = 0; i < BLOCK_WORDS; i++)
        FOR_EACH_BIT(bit, draft->mask->words[i]) draft->own_values[(size_t)i * 64 + bit] = *next++;
    draft->values = draft->own_values;
    draft->value_count = rows;
}

static void draft_with_repeats(BlockDraft *draft, uint32_t rows) {
    const int64_t *values = draft->values, common = choose_encoding(values, rows, &draft->block);
    if (draft->block.encoding == BLOCK_PACKED) return;
    uint32_t kept = 0;
    draft->own_mask = (Mask){0};
    for (uint32_t i = 0; i < rows; i++) {
        bool marked = draft->block.encoding == BLOCK_PATCHED ? values[i] != common : !i || values[i] != values[i - 1];
        draft->own_mask.words[i / 64] |= (uint64_t)marked << i % 64;
        draft->own_values[kept] = values[i];
        kept += marked;
    }
    draft->mask = &draft->own_mask;
    draft->values = draft->own_values;
    draft->value_count = kept;
}

void block_draft(BlockDraft *draft, const int64_t *values, uint32_t count, const Mask *present, uint32_t rows,
                 bool thorough) {
    Range range = count ? block_kernels()->range_of(values, count) : (Range){0};
    draft->block = (Block){.min = range.low,
                           .max = range.high,
                           .count = (uint16_t)count,
                           .bits = width_for((uint64_t)range.high - (uint64_t)range.low)};
    draft->mask = count && count < rows ? present : NULL;
    draft->listed = NULL;
    draft->values = values;
    draft->value_count = count;
    if (draft->mask)
        draft_with_nulls(draft, rows);
    else if (thorough && draft->block.bits > LEAST_BITS_SAVED)
        draft_with_repeats(draft, rows);
}

void block_draft_pack(const BlockDraft *draft, char *out) {
    pack(out, draft->values, draft->value_count, draft->block.min, draft->block.bits);
    if (!draft->listed) return;
    uint32_t rows[MOST_LISTED + ROW_LIST_SLACK];
    block_kernels()->list_bits(draft->listed->words, draft->value_count, 0, rows);
    out += packed_size(draft->value_count, draft->block.bits);
    store64(out + listed_size(draft->value_count) - 8, 0);
    for (size_t i = 0; i < draft->value_count; i++) store16(out + i * 2, (uint16_t)rows[i]);
}

/* `cells` are the block's own. */
static Block write_block(Cells cells, uint32_t rows, Buffer *masks, Buffer *packed) {
    BlockDraft draft;
    Mask present = {0};
    for (uint32_t i = 0; cells.count < rows && i < cells.count; i++)
        bits_set(present.words, cells.rows[i] % BLOCK_ROWS);
    block_draft(&draft, cells.values, cells.count, &present, rows, true);
    draft.block.offset = (uint32_t)packed->size;
    if (draft.mask) {
        draft.block.mask = (uint32_t)(masks->size / sizeof(Mask));
        buffer_append(masks, draft.mask, sizeof(Mask));
    }
    char *at = buffer_extend(packed, block_draft_size(&draft));
    if (at) block_draft_pack(&draft, at);
    return draft.block;
}

bool blocks_write(const Cells *cells, uint32_t row_count, Buffer *out, BlocksHeader *header, Range *range, Error *err) {
    *range = (Range){INT64_MAX, INT64_MIN};
    AUTO(buffer_release) Buffer masks = {.budget = out->budget};
    AUTO(buffer_release) Buffer packed = {.budget = out->budget};
    buffer_reserve(&packed, sizeof(int64_t) * cells->count);
    for (uint32_t first_row = 0, first = 0, end; first_row < row_count; first_row += BLOCK_ROWS, first = end) {
        uint32_t rows = MIN(row_count - first_row, BLOCK_ROWS);
        end = cells->rows ? first : first + rows;
        while (cells->rows && end < cells->count && cells->rows[end] < first_row + rows) end++;
        Cells own = {cells->values + first, cells->rows ? cells->rows + first : NULL, end - first};
        Block block = write_block(own, rows, &masks, &packed);
        buffer_append(out, &block, sizeof block);
        if (block.count) *range = (Range){MIN(range->low, block.min), MAX(range->high, block.max)};
    }
    *header = (BlocksHeader){(uint32_t)(masks.size / sizeof(Mask)), !masks.size && cells->count == row_count};
    buffer_append(&packed, (char[READ_SLACK]){0}, READ_SLACK);
    buffer_append(out, masks.data, masks.size);
    buffer_append(out, packed.data, packed.size);
    return buffer_check(&masks, err) && buffer_check(&packed, err) && buffer_check(out, err);
}

bool blocks_open(BlockList *list, Bytes bytes, uint32_t row_count, BlocksHeader header) {
    size_t masks_at = sizeof(Block) * block_count_of(row_count),
           values_at = masks_at + sizeof(Mask) * header.mask_count;
    TRY(values_at + READ_SLACK <= bytes.size);
    *list = (BlockList){.blocks = (const Block *)bytes.data,
                        .masks = (const Mask *)(bytes.data + masks_at),
                        .values = bytes.data + values_at,
                        .row_count = row_count,
                        .plain = header.plain,
                        .mostly_constant = bytes.size - values_at < row_count / 8};
    return true;
}

static bool list_is_sound(const BlockList *list, const Block *block, uint32_t rows, size_t value_bytes) {
    TRY(block->count && block->count < rows);
    TRY(block->offset + packed_size(block->count, block->bits) + listed_size(block->count) + READ_SLACK <= value_bytes);
    const uint16_t *listed = block_listed_rows(list, block);
    for (uint32_t i = 1; i < block->count; i++) TRY(listed[i - 1] < listed[i]);
    return listed[block->count - 1] < rows;
}

static bool block_is_sound(const BlockList *list, uint32_t number, size_t value_bytes, BlocksHeader header) {
    const Block *block = &list->blocks[number];
    uint32_t rows = block_rows(list, number), kept = rows;
    TRY(block->encoding < BLOCK_ENCODINGS && (block->bits <= 56 || block->bits == 64) && block->offset % 8 == 0);
    TRY(block->count <= rows && block->min <= block->max);
    if (block->encoding == BLOCK_LISTED) return !header.plain && list_is_sound(list, block, rows, value_bytes);
    bool has_mask = block_has_repeats(block) || (block->count && block->count < rows);
    TRY(has_mask || block->encoding == BLOCK_PACKED);
    TRY(!header.plain || (block->count == rows && !has_mask));
    if (has_mask) {
        TRY(block->mask < header.mask_count);
        const uint64_t *words = list->masks[block->mask].words;
        uint32_t marked = 0;
        for (uint32_t i = 0; i < BLOCK_WORDS; i++) marked += count_ones(words[i] & low_bits(rows - MIN(rows, i * 64)));
        for (uint32_t row = rows; row < BLOCK_ROWS; row++) TRY(!bits_test(words, row));
        TRY(block->count == (block_has_repeats(block) ? rows : marked) &&
            (block->encoding != BLOCK_RUNS || words[0] & 1));
        if (block->encoding != BLOCK_PACKED) kept = marked;
    }
    return block->offset + packed_size(kept, block->bits) + READ_SLACK <= value_bytes;
}

bool blocks_are_sound(const BlockList *list, Bytes bytes, BlocksHeader header) {
    size_t value_bytes = (size_t)(bytes.data + bytes.size - list->values);
    for (uint32_t i = 0; i < block_count_of(list->row_count); i++) TRY(block_is_sound(list, i, value_bytes, header));
    return true;
}
