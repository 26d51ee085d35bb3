/* An aggregate over frames: which values it takes, and the cheapest way to go through them. */
#include "query/exec/window/series.h"

static bool has_fixed_state(AggregateKind kind) { return kind <= AGGREGATE_MERGE_COMOMENTS; }

bool aggregate_can_forget(const Aggregate *aggregate) {
    return !aggregate->distinct && has_fixed_state(aggregate->kind);
}

static bool take_values(Series *series, const Vector *values, const uint8_t *skipped, Passing *passing) {
    const Chunk *chunk = series->chunk;
    TRY(chunk_count(chunk, skipped, passing));
    series->count = passing->before[chunk->count];
    series->values = *values;
    series->values.nulls = NULL;
    series->values.constant = false;
    return !skipped || !values->data ||
           vector_gather(&series->values, passing->rows, series->count, chunk->arena, &series->values, chunk->err);
}

/* In a frame that starts with its partition, DISTINCT leaves the first of each value there. */
static bool skip_repeats(Series *series, Passing passing, uint8_t *skipped) {
    const Chunk *chunk = series->chunk;
    Numbering numbering;
    TRY(series_number(series, &numbering));
    uint32_t *seen_until = ARENA_ZEROS(chunk->arena, uint32_t, numbering.count, chunk->err);
    TRY(seen_until);
    for (uint32_t i = 0; i < series->count; i++) {
        uint32_t row = passing.rows[i], *until = &seen_until[numbering.numbers[i]];
        skipped[row] = row < *until;
        *until = chunk->ends[row];
    }
    series->distinct = false;
    return true;
}

static bool choose_values(Series *series, const WindowFrame *frame, Passing *passing) {
    const Chunk *chunk = series->chunk;
    const Aggregate *aggregate = series->aggregate;
    Vector values = {0}, filter = {0};
    TRY((!aggregate->arg || chunk_read(chunk, aggregate->arg, &values)) &&
        (!aggregate->filter || chunk_read(chunk, aggregate->filter, &filter)));
    bool drops_repeats = aggregate->distinct && frame->start.kind == EDGE_UNBOUNDED && !frame->exclusion;
    if (!aggregate->filter && !drops_repeats) return take_values(series, &values, values.nulls, passing);
    uint8_t *skipped = arena_alloc(chunk->arena, chunk->count, chunk->err);
    TRY(skipped);
    for (uint32_t i = 0; i < chunk->count; i++)
        skipped[i] =
            vector_is_null(&values, i) || (filter.integers && (vector_is_null(&filter, i) || !filter.integers[i]));
    return take_values(series, &values, skipped, passing) &&
           (!drops_repeats ||
            (skip_repeats(series, *passing, skipped) && take_values(series, &values, skipped, passing)));
}

static bool place_frames(Series *series, Passing passing) {
    const Chunk *chunk = series->chunk;
    Frames *frames = &series->frames;
    uint32_t count = frames->count;
    uint64_t *sizes = series->sizes = ARENA_ZEROS(chunk->arena, uint64_t, count, chunk->err);
    TRY(sizes);
    for (Ranges *piece = frames->pieces; piece < frames->pieces + frames->piece_count; piece++) {
        if (series->count < chunk->count) {
            uint32_t *places = ARENA_ARRAY(chunk->arena, uint32_t, 2 * (size_t)count, chunk->err);
            TRY(places);
            for (uint32_t i = 0; i < count; i++) {
                places[i] = passing.before[piece->starts[i]];
                places[count + i] = passing.before[piece->ends[i]];
            }
            *piece = (Ranges){places, places + count};
        }
        for (uint32_t i = 0; i < count; i++) sizes[i] += piece->ends[i] - piece->starts[i];
    }
    for (uint32_t i = 0; series->memory && i < frames->reaching_back; i++) sizes[i] += series->memory->count;
    for (uint32_t i = 0; series->ahead && i < count; i++) sizes[i] += series->ahead->count;
    series->drop_start = passing.before[chunk->starts[chunk->kept]];
    series->drop_end = passing.before[chunk->kept];
    series->drop_continues = continues(chunk, chunk->kept);
    return true;
}

static bool sums_integers(const Series *series) {
    return series->aggregate->kind == AGGREGATE_SUM && type_layout(series->values.type) == LAYOUT_INTEGER;
}

/* Sums of 64-bit integers are exact, so a frame's is the difference of two running ones. */
static bool subtract_sums(const Series *series, Vector *results) {
    const Frames *frames = &series->frames;
    Int128 *sums = ARENA_ARRAY(series->chunk->arena, Int128, series->count + (size_t)1, series->chunk->err), sum = 0;
    Int128 dropped = series->memory && series->memory->count ? series->memory->value.wide : 0, *out = results->wides;
    Int128 ahead = series->ahead ? series->ahead->value.wide : 0;
    TRY(sums);
    sums[0] = 0;
    for (uint32_t i = 0; i < series->count; i++) sums[i + 1] = sum += series->values.integers[i];
    for (uint32_t i = 0; i < frames->count; i++) out[i] = ahead + (i < frames->reaching_back ? dropped : 0);
    for (const Ranges *piece = frames->pieces; piece < frames->pieces + frames->piece_count; piece++)
        for (uint32_t i = 0; i < frames->count; i++) out[i] += sums[piece->ends[i]] - sums[piece->starts[i]];
    if (series->memory)
        series->memory->value.wide =
            (series->drop_continues ? dropped : 0) + sums[series->drop_end] - sums[series->drop_start];
    return true;
}

/* Lists a frame's values. With `numbering`, only the first of equal ones: `seen` notes the frame that last had each. */
static uint32_t list_frame(const Frames *frames, uint32_t frame, const Numbering *numbering, uint32_t *seen,
                           uint32_t *places) {
    uint32_t count = 0;
    for (const Ranges *piece = frames->pieces; piece < frames->pieces + frames->piece_count; piece++) {
        for (uint32_t at = piece->starts[frame]; at < piece->ends[frame]; at++) {
            if (seen && seen[numbering->numbers[at]] == frame + 1) continue;
            if (seen) seen[numbering->numbers[at]] = frame + 1;
            places[count++] = at;
        }
    }
    return count;
}

/* For results that may be as large as their frames, and for frames that share no row. */
static bool accumulate_each(const Series *series, const Accumulator *accumulator, Vector *results) {
    const Chunk *chunk = series->chunk;
    const Frames *frames = &series->frames;
    Error *err = chunk->err;
    AUTO(arena_release) Arena work = arena_make(chunk->arena->budget);
    Numbering numbering = {0};
    uint32_t *seen = NULL, *places = ARENA_ARRAY(chunk->arena, uint32_t, series->count, err);
    TRY(places && (!series->distinct || (series_number(series, &numbering) &&
                                         (seen = ARENA_ZEROS(chunk->arena, uint32_t, numbering.count, err)))));
    for (uint32_t i = 0, unchecked = 0; i < frames->count; i++, arena_reset(&work)) {
        uint32_t count = list_frame(frames, i, &numbering, seen, places);
        if (!count) continue;
        if ((unchecked += count) > 16 * VECTOR_ROWS) {
            TRY(execution_check(chunk->execution, err));
            unchecked = 0;
        }
        uint64_t *state = ARENA_ZEROS(&work, uint64_t, accumulator->word_count, err);
        Vector values, result = vector_slice(results, i);
        TRY(state && vector_gather(&series->values, places, count, &work, &values, err) &&
            accumulate_range(accumulator, state, &values, 0, count, &work, err) &&
            accumulator->finish((States){state, &(uint32_t){0}, 1}, &result, &work, err));
        if (type_layout(result.type) == LAYOUT_TEXT)
            TRY(result.texts->data = arena_text(chunk->arena, *result.texts, err));
    }
    return true;
}

static bool compute(const Series *series, const WindowCall *call, Vector *results) {
    AggregateKind kind = series->aggregate->kind;
    if (should_slide(series)) return slide_frames(series, &call->reading, results);
    if (kind == AGGREGATE_COUNT)
        return memcpy(results->integers, series->sizes, series->frames.count * sizeof(int64_t));
    if (sums_integers(series)) return subtract_sums(series, results);
    const Accumulator *accumulator = accumulator_of_kind(kind, series->values.type);
    return (has_fixed_state(kind) && !series->distinct ? fold_frames : accumulate_each)(series, accumulator, results);
}

/* Text comes as codes, so that what finishes an aggregate runs once for each frame. */
static bool spread_over_rows(const Chunk *chunk, const Frames *frames, Vector *results) {
    uint32_t count = chunk->end - chunk->first;
    if (frames->count == count) return true;
    if (type_layout(results->type) == LAYOUT_TEXT) {
        Dictionary *dictionary = ARENA_ARRAY(chunk->arena, Dictionary, 1, chunk->err);
        uint32_t *codes = ARENA_ARRAY(chunk->arena, uint32_t, frames->count, chunk->err);
        TRY(dictionary && codes);
        *dictionary = dictionary_of(results->texts, frames->count);
        for (uint32_t i = 0; i < frames->count; i++) codes[i] = i;
        results->codes = codes;
        results->dictionary = dictionary;
    }
    return vector_gather(results, frames->of_rows, count, chunk->arena, results, chunk->err);
}

bool aggregate_frames(const Chunk *chunk, const WindowCall *call, const Frames *frames, Memory *memory,
                      const Memory *ahead, Vector *out) {
    const Aggregate *aggregate = &chunk->plan->aggregates[call->aggregate];
    bool has_total = ahead && wants_total(call);
    bool remembers = call->frame.start.kind == EDGE_UNBOUNDED && aggregate_can_forget(aggregate) && !has_total;
    Series series = {chunk,
                     aggregate,
                     .frames = *frames,
                     .distinct = aggregate->distinct,
                     .memory = remembers ? memory : NULL,
                     .ahead = ahead && ahead->count ? ahead : NULL};
    if (has_total) series.frames.pieces->ends = series.frames.pieces->starts;
    Passing passing;
    TRY(choose_values(&series, &call->frame, &passing) && place_frames(&series, passing));
    if (has_total) series.count = 0;
    TRY(vector_make(out, aggregate->type, frames->count, chunk->arena, chunk->err) && compute(&series, call, out));
    if (remembers) memory->count = (series.drop_continues ? memory->count : 0) + series.drop_end - series.drop_start;
    for (uint32_t i = 0; aggregate->kind != AGGREGATE_COUNT && i < frames->count; i++)
        if (!series.sizes[i]) TRY(vector_set_null(out, i, frames->count, chunk->arena, chunk->err));
    return spread_over_rows(chunk, frames, out);
}

bool aggregate_prepend(const Chunk *chunk, const WindowCall *call, Memory *ahead) {
    Series series = {chunk, &chunk->plan->aggregates[call->aggregate], .memory = ahead, .drop_continues = true};
    Passing passing;
    TRY(choose_values(&series, &call->frame, &passing));
    series.drop_end = series.count;
    if (sums_integers(&series)) {
        Int128 sum = ahead->count ? ahead->value.wide : 0;
        for (uint32_t i = 0; i < series.count; i++) sum += series.values.integers[i];
        ahead->value.wide = sum;
    } else if (series.aggregate->kind != AGGREGATE_COUNT) {
        TRY(fold_frames(&series, accumulator_of_kind(series.aggregate->kind, series.values.type), NULL));
    }
    ahead->count += series.count;
    return true;
}
