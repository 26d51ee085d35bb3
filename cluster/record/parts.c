#include "cluster/record/parts.h"

enum { RECORD_FORMAT = 1 };

static void *allocate(Decoder *decoder, size_t size) {
    void *block = arena_zalloc(decoder->arena, size, decoder->err);
    decoder->out_of_memory |= !block;
    return block;
}

void *take_array(Decoder *decoder, size_t element_size, uint32_t *count) {
    *count = wire_count(&decoder->in);
    void *array = allocate(decoder, *count * element_size);
    if (!array) *count = 0;
    return array;
}

const char *take_text(Decoder *decoder) {
    Bytes bytes = wire_bytes(&decoder->in);
    char *text = allocate(decoder, bytes.size + 1);
    if (text) copy_bytes(text, bytes.data, bytes.size);
    return text ? text : "";
}

bool decoder_check(const Decoder *decoder) {
    return !decoder->out_of_memory && wire_check(&decoder->in, "a record of the catalog", decoder->err);
}

void put_format(Buffer *out) { wire_put_unsigned(out, RECORD_FORMAT); }

bool take_format(Decoder *decoder) {
    if (take_number(decoder) == RECORD_FORMAT) return true;
    return error_set(decoder->err, ERR_UNSUPPORTED, "the catalog was written by a newer version of Varve");
}

void put_wide(Buffer *out, Uint128 value) {
    wire_put_unsigned(out, (uint64_t)(value >> 64));
    wire_put_unsigned(out, (uint64_t)value);
}

Uint128 take_wide(Decoder *decoder) {
    Uint128 high = take_number(decoder);
    return high << 64 | take_number(decoder);
}

void put_segment(Buffer *out, const SegmentInfo *info) {
    wire_put_text(out, info->id);
    wire_put_unsigned(out, info->row_count);
    wire_put_unsigned(out, info->byte_count);
    wire_put_unsigned(out, info->generation);
    wire_put_unsigned(out, info->range_count);
    for (uint32_t i = 0; i < info->range_count; i++) {
        wire_put_text(out, info->ranges[i].path);
        wire_put_type(out, info->ranges[i].type);
        wire_put_signed(out, info->ranges[i].low);
        wire_put_signed(out, info->ranges[i].high);
        wire_put_unsigned(out, info->ranges[i].column_id);
    }
}

SegmentInfo take_segment(Decoder *decoder) {
    SegmentInfo info = {.id = take_text(decoder)};
    info.row_count = take_small(decoder, SEGMENT_MAX_ROWS);
    info.byte_count = take_number(decoder);
    info.generation = take_small(decoder, UINT32_MAX);
    ColumnRange *ranges = take_array(decoder, sizeof *ranges, &info.range_count);
    for (uint32_t i = 0; i < info.range_count; i++) {
        ranges[i].path = take_text(decoder);
        ranges[i].type = wire_type(&decoder->in);
        ranges[i].low = wire_signed(&decoder->in);
        ranges[i].high = wire_signed(&decoder->in);
        ranges[i].column_id = take_small(decoder, UINT32_MAX);
    }
    info.ranges = ranges;
    return info;
}

void put_load(Buffer *out, KeyedLoad load) {
    put_wide(out, load.key);
    wire_put_unsigned(out, load.stored);
    wire_put_unsigned(out, load.rejected);
}

KeyedLoad take_load(Decoder *decoder) {
    KeyedLoad load = {.key = take_wide(decoder)};
    load.stored = take_number(decoder);
    load.rejected = take_number(decoder);
    return load;
}

void put_last_record(Buffer *out, const LastRecord *last) {
    wire_put_unsigned(out, last->known);
    if (!last->known) return;
    wire_put_signed(out, last->leader_epoch);
    wire_put_signed(out, last->offset);
    wire_put_signed(out, last->timestamp);
    wire_put_unsigned(out, last->hash);
    wire_put_signed(out, last->read_at);
}

LastRecord take_last_record(Decoder *decoder) {
    LastRecord last = {.known = take_flag(decoder)};
    if (!last.known) return last;
    last.leader_epoch = (int32_t)wire_signed(&decoder->in);
    last.offset = wire_signed(&decoder->in);
    last.timestamp = wire_signed(&decoder->in);
    last.hash = take_number(decoder);
    last.read_at = wire_signed(&decoder->in);
    return last;
}

void put_optional(Buffer *out, const char *text) {
    wire_put_unsigned(out, text != NULL);
    if (text) wire_put_text(out, text);
}

const char *take_optional(Decoder *decoder) { return take_flag(decoder) ? take_text(decoder) : NULL; }
