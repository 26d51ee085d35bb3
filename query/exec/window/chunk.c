#include "query/exec/window/chunk.h"

#include "base/text/number.h"

INLINE void flag_values(const Vector *values, uint32_t count, uint8_t *restrict flags, Layout layout, bool nullable) {
    const Vector own = *values;
    for (size_t i = 1; i < count; i++) {
        bool differs = layout == LAYOUT_TEXT   ? !bytes_equal(own.texts[i], own.texts[i - 1])
                       : layout == LAYOUT_REAL ? real_key(own.reals[i]) != real_key(own.reals[i - 1])
                       : layout == LAYOUT_WIDE ? own.wides[i] != own.wides[i - 1]
                                               : own.integers[i] != own.integers[i - 1];
        flags[i] |= nullable ? (own.nulls[i] ^ own.nulls[i - 1]) | (differs & !own.nulls[i]) : differs;
    }
}

void flag_changes(const Vector *values, uint32_t count, uint8_t *flags) {
    Layout layout = type_layout(values->type);
    if (layout == LAYOUT_INTEGER && !values->nulls)
        flag_values(values, count, flags, LAYOUT_INTEGER, false);
    else
        flag_values(values, count, flags, layout, values->nulls);
}

static bool reads_peers(const Windowing *window) {
    for (const WindowCall *call = window->calls; call < window->calls + window->call_count; call++) {
        const WindowFrame *frame = &call->frame;
        if ((call->function >= WINDOW_RANK && call->function <= WINDOW_CUME_DIST) || frame->start.kind >= EDGE_GROUPS ||
            frame->end.kind >= EDGE_GROUPS || frame->exclusion >= EXCLUDE_GROUP)
            return true;
    }
    return false;
}

static bool find_peers(Chunk *chunk, uint8_t *flags) {
    const Windowing *window = chunk->plan->window;
    uint32_t count = chunk->count, *groups = ARENA_ARRAY(chunk->arena, uint32_t, 2 * (size_t)count + 1, chunk->err);
    TRY(chunk->groups = groups);
    for (uint32_t i = 0; i < window->order_count; i++)
        flag_changes(&chunk->columns[window_operand(chunk->plan, window->order[i].column)->column], count, flags);
    for (uint32_t i = 0, seen = 0; i < count; i++) groups[i] = (seen += flags[i]) - 1;
    chunk->group_starts = groups + count;
    chunk->group_starts[rows_where(flags, 1, count, chunk->group_starts)] = count;
    return true;
}

static bool same_partition(const Plan *plan, const Vector *columns, uint32_t row, uint32_t other_row) {
    for (uint32_t i = 0; i < window_partition_count(plan); i++) {
        const Vector *key = &columns[plan->exprs[i]->column];
        Value own = vector_get(key, row), other = vector_get(key, other_row);
        TRY(own.null == other.null && (own.null || !value_compare(&own, &other)));
    }
    return true;
}

uint32_t partition_end(const Plan *plan, const Vector *columns, uint32_t count, uint32_t row) {
    uint32_t low = row + 1, high = count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (!same_partition(plan, columns, row, middle))
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* Long partitions are found by searching, which reads few of their keys. Returns the first row that is left. */
static uint32_t find_long_partitions(Chunk *chunk, uint8_t *flags) {
    enum { LONG_ROWS = 256 };
    uint32_t start = 0, count = chunk->count, *starts = chunk->starts, *ends = chunk->ends;
    for (uint32_t short_ones = 0, end; start < count && short_ones < 2; start = end) {
        end = partition_end(chunk->plan, chunk->columns, count, start);
        short_ones += end - start < LONG_ROWS;
        flags[start] = 1;
        for (size_t i = start; i < end; i++) starts[i] = start;
        for (size_t i = start; i < end; i++) ends[i] = end;
    }
    return start;
}

static void find_short_partitions(Chunk *chunk, uint32_t first, uint8_t *flags) {
    const Plan *plan = chunk->plan;
    uint32_t count = chunk->count, *starts = chunk->starts, *ends = chunk->ends;
    flags[first] = 1;
    for (uint32_t i = 0; i < window_partition_count(plan); i++) {
        Vector key = vector_slice(&chunk->columns[plan->exprs[i]->column], first);
        flag_changes(&key, count - first, flags + first);
    }
    for (uint32_t i = first, start = first; i < count; i++) starts[i] = start = flags[i] ? i : start;
    for (uint32_t i = count, end = count; i-- > first; end = flags[i] ? i : end) ends[i] = end;
}

bool chunk_find_partitions(Chunk *chunk) {
    uint32_t count = chunk->count;
    uint8_t *flags = arena_zalloc(chunk->arena, count, chunk->err);
    uint32_t *starts = ARENA_ARRAY(chunk->arena, uint32_t, 2 * (size_t)count, chunk->err);
    TRY(flags && (chunk->starts = starts));
    chunk->ends = starts + count;
    uint32_t left = find_long_partitions(chunk, flags);
    if (left < count) find_short_partitions(chunk, left, flags);
    return !reads_peers(chunk->plan->window) || find_peers(chunk, flags);
}

Dropped chunk_dropped(const Chunk *chunk) {
    uint32_t row = chunk->kept, start = chunk->starts[row];
    Dropped dropped = start ? (Dropped){0} : chunk->dropped;
    dropped.rows += row - start;
    if (!chunk->groups) return dropped;
    dropped.groups += chunk->groups[row] - chunk->groups[start];
    dropped.peers = row - peers_start(chunk, row) + (chunk->groups[row] ? 0 : dropped.peers);
    return dropped;
}

bool chunk_read(const Chunk *chunk, const Expr *operand, Vector *out) {
    if (operand->kind == EXPR_CONSTANT)
        return vector_fill(out, &operand->value, chunk->count, chunk->arena, chunk->err);
    *out = chunk->columns[operand->column];
    return true;
}

bool chunk_count(const Chunk *chunk, const uint8_t *skipped, Passing *passing) {
    uint32_t count = chunk->count, seen = 0;
    uint32_t *before = ARENA_ARRAY(chunk->arena, uint32_t, ((size_t)count + 1) << (skipped != NULL), chunk->err);
    TRY(before);
    *passing = (Passing){before, skipped ? before + count + 1 : before};
    for (uint32_t i = 0; !skipped && i <= count; i++) before[i] = i;
    if (!skipped) return true;
    for (uint32_t i = 0; i < count; seen += !skipped[i++]) passing->rows[before[i] = seen] = i;
    before[count] = seen;
    return true;
}

Memory memory_make(const Plan *plan, uint32_t call, Budget *budget) {
    return (Memory){.value = value_null(plan->types[plan->input->column_count + call]), .bytes.budget = budget};
}

bool memory_keep(Memory *memory, Value value, Error *err) {
    memory->value = value;
    memory->bytes.size = 0;
    if (!value.null && type_layout(value.type) == LAYOUT_TEXT)
        buffer_append(&memory->bytes, value.text.data, value.text.size);
    return buffer_check(&memory->bytes, err);
}

bool memory_recall(const Memory *memory, const Chunk *chunk, Value *value) {
    *value = memory->value;
    return value->null || type_layout(value->type) != LAYOUT_TEXT ||
           (value->text.data = arena_text(chunk->arena, buffer_bytes(&memory->bytes), chunk->err));
}

bool amount_too_small(const WindowCall *call, Error *err) {
    return error_set(err, ERR_DATA, "the n of %s must be greater than zero", window_function_name(call->function));
}
