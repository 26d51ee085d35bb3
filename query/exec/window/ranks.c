/* The functions of a row's place in its partition. */
#include "query/exec/window/chunk.h"

uint32_t rank_settled(const Chunk *chunk, const WindowCall *call) {
    if (window_reads_size(call->function) && !chunk->only_partition) return last_partition(chunk);
    return call->function == WINDOW_CUME_DIST ? peers_start(chunk, chunk->count - 1) : chunk->count;
}

/* Of `row` in the partition of `member`, from 0. */
INLINE int64_t place_of(const Chunk *chunk, uint32_t member, uint32_t row) {
    return row - chunk->starts[member] + (int64_t)(chunk->starts[member] ? 0 : chunk->dropped.rows);
}

INLINE int64_t rows_before_peers(const Chunk *chunk, uint32_t row) {
    return place_of(chunk, row, peers_start(chunk, row)) - (int64_t)(chunk->groups[row] ? 0 : chunk->dropped.peers);
}

INLINE int64_t partition_size(const Chunk *chunk, uint32_t row) {
    return chunk->only_partition ? (int64_t)chunk->only_partition : place_of(chunk, row, chunk->ends[row]);
}

static bool fill_buckets(const Chunk *chunk, const WindowCall *call, Vector *out) {
    Vector amounts;
    const Expr *amount = window_operand(chunk->plan, call->amount);
    bool is_constant = amount->kind == EXPR_CONSTANT;
    TRY(chunk_read(chunk, amount, &amounts));
    out->nulls = vector_slice(&amounts, chunk->first).nulls;
    for (uint32_t row = chunk->first; row < chunk->end;) {
        int64_t buckets = vector_is_null(&amounts, row) ? 1 : amounts.integers[row];
        TRY(buckets > 0 || amount_too_small(call, chunk->err));
        int64_t size = partition_size(chunk, row), place = place_of(chunk, row, row);
        int64_t each = size / buckets, larger = size % buckets;
        bool in_larger = place < larger * (each + 1);
        int64_t at = in_larger ? place : place - larger, width = each + in_larger, bucket = 1 + at / width;
        uint32_t end = is_constant ? (uint32_t)MIN(row + width - at % width, (int64_t)chunk->end) : row + 1;
        while (row < end) out->integers[row++ - chunk->first] = bucket;
    }
    return true;
}

bool rank_rows(const Chunk *given, const WindowCall *call, Vector *out) {
    const Chunk own = *given, *chunk = &own;
    uint32_t first = chunk->first, count = chunk->end - first;
    TRY(vector_make(out, window_call_type(call, NULL, NULL), count, chunk->arena, chunk->err));
    int64_t *integers = out->integers;
    switch (call->function) {
    case WINDOW_ROW_NUMBER:
        for (uint32_t i = 0; i < count; i++) integers[i] = 1 + place_of(chunk, first + i, first + i);
        return true;
    case WINDOW_RANK:
        for (uint32_t i = 0; i < count; i++) integers[i] = 1 + rows_before_peers(chunk, first + i);
        return true;
    case WINDOW_DENSE_RANK:
        for (uint32_t i = 0; i < count; i++) {
            uint32_t start = chunk->starts[first + i];
            integers[i] =
                1 + chunk->groups[first + i] - chunk->groups[start] + (int64_t)(start ? 0 : chunk->dropped.groups);
        }
        return true;
    case WINDOW_PERCENT_RANK:
        for (uint32_t i = 0; i < count; i++)
            out->reals[i] =
                (double)rows_before_peers(chunk, first + i) / (double)MAX(partition_size(chunk, first + i) - 1, 1);
        return true;
    case WINDOW_CUME_DIST:
        for (uint32_t i = 0, row = first; i < count; i++, row++)
            out->reals[i] = (double)place_of(chunk, row, peers_end(chunk, row)) / (double)partition_size(chunk, row);
        return true;
    default: return fill_buckets(chunk, call, out);
    }
}
