/* The functions that give another row's value. Each counts its way there, so IGNORE NULLS costs no search. */
#include "query/exec/window/chunk.h"

/* Besides a row, a pick may be one of these. */
enum { PICK_NULL = UINT32_MAX, PICK_OTHER = UINT32_MAX - 1 };

static bool read_values(const Chunk *chunk, const WindowCall *call, Vector *values, Passing *passing) {
    return chunk_read(chunk, window_operand(chunk->plan, call->value), values) &&
           chunk_count(chunk, call->ignore_nulls ? values->nulls : NULL, passing);
}

/* PICK_OTHER takes the value at the same place among `others`, times `stride`, and PICK_NULL takes `missing`. */
static bool gather_picks(const Chunk *chunk, const Vector *values, const uint32_t *picks, uint32_t count,
                         const Vector *others, size_t stride, Value missing, Vector *out) {
    uint32_t *rows = ARENA_ARRAY(chunk->arena, uint32_t, count, chunk->err);
    TRY(rows);
    for (uint32_t i = 0; i < count; i++) rows[i] = picks[i] < PICK_OTHER ? picks[i] : 0;
    TRY(vector_gather(values, rows, count, chunk->arena, out, chunk->err));
    out->constant = false;
    for (uint32_t i = 0; i < count; i++) {
        if (picks[i] < PICK_OTHER) continue;
        Value value = picks[i] == PICK_OTHER ? vector_get(others, i * stride) : missing;
        if (value.null) TRY(vector_set_null(out, i, count, chunk->arena, chunk->err));
        vector_set(out, i, &value);
    }
    return true;
}

static int64_t steps_of(const WindowCall *call, int64_t amount) {
    int64_t steps = MIN(MAX(amount, -MOST_FRAME_STEPS), MOST_FRAME_STEPS);
    return call->function == WINDOW_LAG ? -steps : steps;
}

/* The row that lies `steps` counted rows before `row`, in the last partition. With fewer, the earliest of them if
 * `only_counted`, and otherwise the partition's first. */
static bool step_back(const Chunk *chunk, const WindowCall *call, int64_t steps, bool only_counted, uint32_t *row) {
    Vector values;
    TRY(chunk_read(chunk, window_operand(chunk->plan, call->value), &values));
    uint32_t at = *row;
    for (; steps > 0 && at > last_partition(chunk);) {
        if (vector_is_null(&values, --at) && call->ignore_nulls) continue;
        *row = at;
        steps--;
    }
    if (!only_counted) *row = at;
    return true;
}

bool shift_settled(const Chunk *chunk, const WindowCall *call, uint32_t *settled) {
    const Expr *amount = window_operand(chunk->plan, call->amount);
    *settled = amount->kind == EXPR_CONSTANT ? chunk->count : last_partition(chunk);
    return amount->kind != EXPR_CONSTANT || amount->value.null ||
           step_back(chunk, call, steps_of(call, amount->value.integer), false, settled);
}

bool shift_needs(const Chunk *chunk, const WindowCall *call, uint32_t row, uint32_t *needed) {
    const Expr *amount = window_operand(chunk->plan, call->amount);
    *needed = row;
    return amount->kind != EXPR_CONSTANT || amount->value.null ||
           step_back(chunk, call, -steps_of(call, amount->value.integer), true, needed);
}

bool nth_horizon(const Chunk *chunk, const WindowCall *call, uint32_t *horizon) {
    const Value *amount = &window_operand(chunk->plan, call->amount)->value;
    *horizon = chunk->count;
    return amount->null || step_back(chunk, call, amount->integer, false, horizon);
}

bool shift_rows(const Chunk *chunk, const WindowCall *call, Vector *out) {
    Vector values, amounts, fallbacks;
    Passing passing;
    uint32_t first = chunk->first, count = chunk->end - first;
    uint32_t *picks = ARENA_ARRAY(chunk->arena, uint32_t, count, chunk->err);
    TRY(picks && read_values(chunk, call, &values, &passing) &&
        chunk_read(chunk, window_operand(chunk->plan, call->amount), &amounts) &&
        chunk_read(chunk, window_operand(chunk->plan, call->fallback), &fallbacks));
    const uint32_t *before = passing.before;
    for (uint32_t i = 0, row = first; i < count; i++, row++) {
        int64_t steps = steps_of(call, amounts.integers[row]);
        int64_t place = steps > 0 ? before[row + 1] + steps - 1 : before[row] + steps;
        bool is_inside = place >= before[chunk->starts[row]] && place < before[chunk->ends[row]];
        picks[i] = vector_is_null(&amounts, row) ? PICK_NULL
                   : !steps                      ? row
                   : is_inside                   ? passing.rows[place]
                                                 : PICK_OTHER;
    }
    fallbacks = vector_slice(&fallbacks, first);
    return gather_picks(chunk, &values, picks, count, &fallbacks, 1, value_null(values.type), out);
}

/* `place` is from 0, and counts from the end for LAST_VALUE. */
INLINE uint32_t pick(const Frames *frames, uint32_t frame, Passing passing, uint64_t dropped, uint64_t place,
                     bool from_end) {
    if (!from_end && place < dropped) return PICK_OTHER;
    if (!from_end) place -= dropped;
    for (uint32_t i = 0; i < frames->piece_count; i++) {
        Ranges piece = frames->pieces[from_end ? frames->piece_count - 1 - i : i];
        uint32_t low = passing.before[piece.starts[frame]], high = passing.before[piece.ends[frame]];
        if (place < high - low) return passing.rows[from_end ? high - 1 : low + place];
        place -= high - low;
    }
    return from_end && dropped ? PICK_OTHER : PICK_NULL;
}

/* Keeps the one dropped value that a later row could pick. */
static bool remember(const Chunk *chunk, const Vector *values, Passing passing, uint64_t place, bool from_end,
                     Memory *memory) {
    if (!continues(chunk, chunk->kept)) memory->count = 0;
    uint32_t low = passing.before[chunk->starts[chunk->kept]], count = passing.before[chunk->kept] - low;
    uint64_t among = from_end ? (uint64_t)count - 1 : place - memory->count;
    memory->count += count;
    return among >= count || memory_keep(memory, vector_get(values, passing.rows[low + among]), chunk->err);
}

bool pick_from_frames(const Chunk *chunk, const WindowCall *call, const Frames *frames, Memory *memory,
                      const Memory *ahead, Vector *out) {
    Vector values, amounts = {0}, other;
    Passing passing;
    Value remembered;
    bool from_end = call->function == WINDOW_LAST_VALUE;
    uint32_t count = chunk->end - chunk->first, *picks = ARENA_ARRAY(chunk->arena, uint32_t, count, chunk->err);
    TRY(picks && read_values(chunk, call, &values, &passing) && memory_recall(memory, chunk, &remembered) &&
        vector_fill(&other, &remembered, 1, chunk->arena, chunk->err));
    if (call->function == WINDOW_NTH_VALUE) TRY(chunk_read(chunk, window_operand(chunk->plan, call->amount), &amounts));
    Value missing = value_null(values.type);
    bool has_ahead = ahead && ahead->count;
    TRY(!has_ahead || memory_recall(ahead, chunk, &missing));
    uint64_t place = 0;
    for (uint32_t i = 0, row = chunk->first; i < count; i++, row++) {
        uint32_t frame = frames->of_rows[i];
        picks[i] = PICK_NULL;
        if (vector_is_null(&amounts, row) || (from_end && has_ahead)) continue;
        if (amounts.integers) {
            TRY(amounts.integers[row] > 0 || amount_too_small(call, chunk->err));
            place = (uint64_t)amounts.integers[row] - 1;
        }
        picks[i] = pick(frames, frame, passing, frame < frames->reaching_back ? memory->count : 0, place, from_end);
    }
    return gather_picks(chunk, &values, picks, count, &other, 0, missing, out) &&
           (call->frame.start.kind != EDGE_UNBOUNDED || remember(chunk, &values, passing, place, from_end, memory));
}

bool pick_prepend(const Chunk *chunk, const WindowCall *call, Memory *ahead) {
    Vector values;
    Passing passing;
    bool from_end = call->function == WINDOW_LAST_VALUE;
    if (from_end && ahead->count) return true;
    TRY(read_values(chunk, call, &values, &passing));
    uint32_t count = passing.before[chunk->count];
    ahead->count += count;
    return !count || memory_keep(ahead, vector_get(&values, passing.rows[from_end ? count - 1 : 0]), chunk->err);
}
