/* Frames only move forward, so many in a row lie across one pivot. Each is then a suffix of the values before the pivot
 * and a prefix of those after it, and a value is in at most one run of suffixes and one of prefixes. So a row costs a
 * few merges however wide its frame is, and as nothing is subtracted, no precision is lost. */
#include "query/exec/window/series.h"

typedef struct {
    const Series *series;
    const Accumulator *accumulator;
    /* The states: a result for each frame, the memory, what is ahead, then a prefix and a suffix for each value. */
    uint64_t *words;
    uint32_t stride, remembered, ahead, prefixes, suffixes;
    /* Merges that wait to run, in this order. */
    uint32_t targets[VECTOR_ROWS], sources[VECTOR_ROWS], waiting;
} Folder;

bool accumulate_range(const Accumulator *accumulator, uint64_t *state, const Vector *values, uint32_t start,
                      uint32_t end, Arena *arena, Error *err) {
    for (; start < end; start += VECTOR_ROWS) {
        Vector slice = vector_slice(values, start);
        TRY(accumulator->update((States){state, .count = MIN(end - start, VECTOR_ROWS)}, &slice, arena, err));
    }
    return true;
}

static bool run_merges(Folder *f) {
    const Series *series = f->series;
    uint32_t count = f->waiting;
    f->waiting = 0;
    return f->accumulator->merge((States){f->words, f->targets, count}, (States){f->words, f->sources, count},
                                 series->values.type, series->chunk->arena, series->chunk->err);
}

INLINE bool merge(Folder *f, uint32_t target, uint32_t source) {
    f->targets[f->waiting] = target * f->stride;
    f->sources[f->waiting] = source * f->stride;
    return ++f->waiting < VECTOR_ROWS || run_merges(f);
}

/* States from `first` on, with no merge waiting. */
static States consecutive(Folder *f, uint32_t first, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) f->targets[i] = (first + i) * f->stride;
    return (States){f->words, f->targets, count};
}

/* Each of these states becomes that of its own value alone. */
static bool start_leaves(Folder *f, uint32_t leaves, uint32_t start, uint32_t end) {
    const Series *series = f->series;
    TRY(run_merges(f));
    memset(f->words + (size_t)(leaves + start) * f->stride, 0, sizeof(uint64_t) * (end - start) * f->stride);
    for (; start < end; start += VECTOR_ROWS) {
        Vector slice = vector_slice(&series->values, start);
        TRY(f->accumulator->update(consecutive(f, leaves + start, MIN(end - start, VECTOR_ROWS)), &slice,
                                   series->chunk->arena, series->chunk->err));
    }
    return true;
}

/* Neither edge moves back from `first` to `last`. */
static bool fold_run(Folder *f, Ranges ranges, uint32_t first, uint32_t last) {
    uint32_t pivot = 0, reached = 0; /* The prefixes from the pivot are known up to `reached`. */
    bool has_suffixes = false;
    TRY(start_leaves(f, f->prefixes, ranges.starts[first], ranges.ends[last]));
    for (uint32_t i = first; i <= last; i++) {
        uint32_t start = ranges.starts[i], end = ranges.ends[i];
        if (start == end) continue;
        if (start >= reached) {
            pivot = reached = start;
        } else if (start > pivot) {
            TRY(has_suffixes || start_leaves(f, f->suffixes, start, ranges.ends[last]));
            has_suffixes = true;
            pivot = reached = end;
            for (uint32_t at = end - 1; at > start; at--) TRY(merge(f, f->suffixes + at - 1, f->suffixes + at));
        }
        for (; reached < end; reached++)
            TRY(reached == pivot || merge(f, f->prefixes + reached, f->prefixes + reached - 1));
        TRY((start == pivot || merge(f, i, f->suffixes + start)) &&
            (end == pivot || merge(f, i, f->prefixes + end - 1)));
    }
    return true;
}

static bool fold_piece(Folder *f, Ranges ranges) {
    for (uint32_t first = 0, last = 0, count = f->series->frames.count; first < count; first = ++last) {
        while (last + 1 < count && ranges.starts[last + 1] >= ranges.starts[last] &&
               ranges.ends[last + 1] >= ranges.ends[last])
            last++;
        TRY(fold_run(f, ranges, first, last));
    }
    return true;
}

/* The state of an extreme may point to text, so its value is remembered instead. */
static bool recall(Folder *f, const Memory *memory, uint32_t place) {
    const Chunk *chunk = f->series->chunk;
    uint64_t *state = f->words + (size_t)place * f->stride;
    if (!f->accumulator->is_extreme) return memcpy(state, memory->bytes.data, memory->bytes.size);
    Vector best;
    Value value;
    return memory_recall(memory, chunk, &value) && vector_fill(&best, &value, 1, chunk->arena, chunk->err) &&
           accumulate_range(f->accumulator, state, &best, 0, 1, chunk->arena, chunk->err);
}

static bool remember(Folder *f) {
    const Series *series = f->series;
    const Chunk *chunk = series->chunk;
    uint64_t *state = f->words + (size_t)f->remembered * f->stride;
    /* The results may share the text of the state that they merged, which more values would overwrite. */
    memset(state, 0, f->stride * sizeof *state);
    TRY(!series->drop_continues || !series->memory->count || recall(f, series->memory, f->remembered));
    TRY(accumulate_range(f->accumulator, state, &series->values, series->drop_start, series->drop_end, chunk->arena,
                         chunk->err));
    if (!f->accumulator->is_extreme) {
        series->memory->bytes.size = 0;
        buffer_append(&series->memory->bytes, state, f->stride * sizeof *state);
        return buffer_check(&series->memory->bytes, chunk->err);
    }
    Vector best;
    return vector_make(&best, series->values.type, 1, chunk->arena, chunk->err) &&
           f->accumulator->finish(consecutive(f, f->remembered, 1), &best, chunk->arena, chunk->err) &&
           memory_keep(series->memory, vector_get(&best, 0), chunk->err);
}

bool fold_frames(const Series *series, const Accumulator *accumulator, Vector *results) {
    const Chunk *chunk = series->chunk;
    const Frames *frames = &series->frames;
    uint64_t stride = accumulator->word_count, words = (frames->count + 2 + 2 * (uint64_t)series->count) * stride;
    TRY(words <= UINT32_MAX || error_set(chunk->err, ERR_LIMIT, "a window's frames span too many rows"));
    Folder *f = ARENA_ARRAY(chunk->arena, Folder, 1, chunk->err);
    TRY(f && (f->words = ARENA_ARRAY(chunk->arena, uint64_t, words, chunk->err)));
    f->series = series;
    f->accumulator = accumulator;
    f->stride = (uint32_t)stride;
    f->remembered = frames->count;
    f->ahead = f->remembered + 1;
    f->prefixes = f->ahead + 1;
    f->suffixes = f->prefixes + series->count;
    f->waiting = 0;
    memset(f->words, 0, f->prefixes * stride * sizeof *f->words);
    if (series->memory && series->memory->count) {
        TRY(recall(f, series->memory, f->remembered));
        for (uint32_t i = 0; i < frames->reaching_back; i++) TRY(merge(f, i, f->remembered));
    }
    if (series->ahead) {
        TRY(recall(f, series->ahead, f->ahead));
        for (uint32_t i = 0; i < frames->count; i++) TRY(merge(f, i, f->ahead));
    }
    for (uint32_t i = 0; i < frames->piece_count; i++) TRY(fold_piece(f, frames->pieces[i]));
    TRY(run_merges(f));
    for (uint32_t first = 0; first < frames->count; first += VECTOR_ROWS) {
        Vector slice = vector_slice(results, first);
        TRY(accumulator->finish(consecutive(f, first, MIN(frames->count - first, VECTOR_ROWS)), &slice, chunk->arena,
                                chunk->err));
    }
    return !series->memory || series->drop_start == series->drop_end || remember(f);
}
