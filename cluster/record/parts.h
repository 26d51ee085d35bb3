/* cluster/record/parts.h: the byte forms that commits and checkpoints have in common. */
#pragma once
#include "cluster/record.h"

/* Like a WireReader, it yields harmless values after its first failure, which decoder_check reports. */
typedef struct {
    WireReader in;
    Arena *arena;
    Error *err;
    bool out_of_memory;
} Decoder;

MUST_USE bool decoder_check(const Decoder *decoder);

INLINE uint64_t take_number(Decoder *decoder) { return wire_unsigned(&decoder->in); }
INLINE uint32_t take_small(Decoder *decoder, uint32_t most) { return (uint32_t)wire_at_most(&decoder->in, most); }
INLINE bool take_flag(Decoder *decoder) { return take_small(decoder, 1); }
/* Reads a count, and makes a zeroed array of that many. */
void *take_array(Decoder *decoder, size_t element_size, uint32_t *count);
const char *take_text(Decoder *decoder);

void put_format(Buffer *out);
MUST_USE bool take_format(Decoder *decoder);
void put_wide(Buffer *out, Uint128 value);
Uint128 take_wide(Decoder *decoder);
void put_segment(Buffer *out, const SegmentInfo *info);
SegmentInfo take_segment(Decoder *decoder);
void put_load(Buffer *out, KeyedLoad load);
KeyedLoad take_load(Decoder *decoder);
void put_last_record(Buffer *out, const LastRecord *last);
LastRecord take_last_record(Decoder *decoder);
/* Text that may be NULL. */
void put_optional(Buffer *out, const char *text);
const char *take_optional(Decoder *decoder);
