#include "segment/segment.h"

#include "segment/footer.h"

#include <stdio.h>

Segment *segment_make(Budget *budget, Error *err) {
    Arena arena = arena_make(budget);
    Segment *segment = ARENA_NEW(&arena, Segment, err);
    TRY(segment);
    segment->arena = arena;
    segment->references = 1;
    return segment;
}

Segment *segment_open(const char *file, Budget *budget, Error *err) {
    Segment *segment = segment_make(budget, err);
    TRY(segment);
    segment->file = arena_text(&segment->arena, bytes_of(file), err);
    if (segment->file && disk_map(file, &segment->mapping, err) && footer_read(segment, err)) {
        segment->byte_count = segment->mapping.size;
        return segment;
    }
    segment_release(segment);
    return NULL;
}

Segment *segment_retain(Segment *segment) {
    atomic_fetch_add_explicit(&segment->references, 1, memory_order_relaxed);
    return segment;
}

void segment_release(Segment *segment) {
    if (!segment || atomic_fetch_sub_explicit(&segment->references, 1, memory_order_acq_rel) > 1) return;
    disk_unmap(segment->mapping);
    arena_release(&segment->arena);
}

static void release(void *segment) { segment_release(segment); }

bool segment_release_with(Segment *segment, Arena *arena, Error *err) {
    return arena_defer(arena, release, segment, err);
}

const SegmentField *segment_field(const Segment *segment, const char *path) {
    return name_index_find(&segment->by_path, segment->fields, sizeof(SegmentField), path);
}

bool segment_field_range(const Segment *segment, const char *path, Value *low, Value *high) {
    const SegmentField *field = segment_field(segment, path);
    TRY(field && field->column_count == 1);
    const Column *column = field->columns;
    TRY(column->type.id == TYPE_BIGINT || column->type.id == TYPE_DATE || column->type.id == TYPE_TIMESTAMP);
    *low = column_value(column, column->min);
    *high = column_value(column, column->max);
    return true;
}

/* The encoding that most of the values are in. */
static const char *block_encoding_name(const BlockList *list, unsigned *widest) {
    static const char *const names[] = {"packed", "sparse", "runs", "patched", "listed", "constant blocks"};
    uint32_t values[COUNT_OF(names)] = {0}, commonest = 0;
    for (uint32_t i = 0; i < block_count_of(list->row_count); i++) {
        const Block *block = block_at(list, i);
        uint32_t encoding =
            block->encoding == BLOCK_PACKED && !block->bits ? BLOCK_ENCODINGS : MIN(block->encoding, BLOCK_LISTED);
        if ((values[encoding] += block->count) > values[commonest]) commonest = encoding;
        *widest = MAX(*widest, block->bits);
    }
    return names[commonest];
}

bool segment_describe(const SegmentField *field, uint32_t number, ColumnSummary *summary, Error *err) {
    static const char *const indexes[INDEX_KINDS] = {"min-max", "sorted ranges", "inverted bitmaps", "hash to block",
                                                     "element bitmaps"};
    const Column *column = &field->columns[number];
    TRY(column_use(column, PART_VALUES, err));
    *summary = (ColumnSummary){.type = column->type,
                               .index = indexes[column->index],
                               .value_count = column->value_count,
                               .value_bytes = column->parts[PART_VALUES].size,
                               .dictionary_bytes = column->parts[PART_DICTIONARY].size,
                               .index_bytes = column->parts[PART_INDEX].size + column->parts[PART_ELEMENTS].size};
    char form[48] = "";
    if (type_has_dictionary(column->type))
        snprintf(form, sizeof form, "%s of %u, ", dictionary_encoding_name(column->text.encoding),
                 column->text.dictionary.count);
    else if (column->type.id == TYPE_DOUBLE && column->exponent != REAL_ORDINALS)
        snprintf(form, sizeof form, "scaled by 10^%u, ", column->exponent);
    else if (column->step > 1)
        snprintf(form, sizeof form, "steps of %lld, ", (long long)column->step);
    unsigned widest = 0;
    const char *blocks = block_encoding_name(&column->blocks, &widest);
    snprintf(summary->encoding, sizeof summary->encoding, "%s%s, %u bit%s", form, blocks, widest,
             widest == 1 ? "" : "s");
    return true;
}
