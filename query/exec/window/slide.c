/* DISTINCT counts and sums, percentiles and modes. The slider counts each value as it enters and leaves the frame, and
 * keeps trees over those counts, so a row costs a logarithm however wide its frame is. */
#include "base/sort.h"
#include "query/exec/window/series.h"

bool series_number(const Series *series, Numbering *numbering) {
    const Chunk *chunk = series->chunk;
    uint32_t count = series->count, *order = ARENA_ARRAY(chunk->arena, uint32_t, 2 * (size_t)count, chunk->err);
    uint8_t *changes = arena_zalloc(chunk->arena, count, chunk->err);
    Vector sorted;
    TRY(order && changes &&
        sort_rows(&(SortColumn){series->values}, 1, count, chunk->arena->budget, order, chunk->err) &&
        vector_gather(&series->values, order, count, chunk->arena, &sorted, chunk->err));
    flag_changes(&sorted, count, changes);
    *numbering = (Numbering){order + count, order};
    for (uint32_t i = 0; i < count; i++) {
        if (changes[i] || !i) order[numbering->count++] = order[i];
        numbering->numbers[order[i]] = numbering->count - 1;
    }
    return true;
}

typedef struct {
    const Series *series;
    Numbering numbering;
    uint32_t *counts; /* By number. */
    uint32_t total;   /* With DISTINCT, each value counts once. */
    Int128 sum;
    /* Each is NULL unless it is needed. A node's children are at twice its place, and the leaves start at `width`. */
    double *sums;
    uint32_t width;
} Slider;

static void change(Slider *s, uint32_t place, int by) {
    const Series *series = s->series;
    uint32_t number = s->numbering.numbers[place], count = s->counts[number] += (uint32_t)by;
    if (series->distinct && count != (by > 0)) return;
    s->total += (uint32_t)by;
    if (s->sums) {
        s->sums[s->width + number] = count ? series->values.reals[place] : 0;
        for (size_t node = (s->width + number) / 2; node; node /= 2)
            s->sums[node] = s->sums[2 * node] + s->sums[2 * node + 1];
    } else if (series->aggregate->kind == AGGREGATE_SUM) {
        s->sum += (Int128)series->values.integers[place] * by;
    }
}

static void move(Slider *s, uint32_t from_start, uint32_t from_end, uint32_t start, uint32_t end) {
    for (uint32_t at = from_start; at < MIN(from_end, start); at++) change(s, at, -1);
    for (uint32_t at = MAX(from_start, end); at < from_end; at++) change(s, at, -1);
    for (uint32_t at = start; at < MIN(end, from_start); at++) change(s, at, 1);
    for (uint32_t at = MAX(start, from_end); at < end; at++) change(s, at, 1);
}

bool can_slide(const Series *series, const WindowCall *call) {
    AggregateKind kind = series->aggregate->kind;
    return series->distinct &&
           (kind == AGGREGATE_COUNT || (kind == AGGREGATE_SUM && type_layout(series->values.type) != LAYOUT_WIDE));
}

static bool read_frame(Slider *s, uint32_t frame, Vector *results) {
    if (s->series->aggregate->kind == AGGREGATE_COUNT)
        results->integers[frame] = s->total;
    else if (s->sums)
        results->reals[frame] = s->sums[1];
    else
        results->wides[frame] = s->sum;
    return true;
}

bool slide_frames(const Series *series, const WindowCall *call, Vector *results) {
    const Chunk *chunk = series->chunk;
    const Frames *frames = &series->frames;
    Slider s = {series};
    TRY(series_number(series, &s.numbering) &&
        (s.counts = ARENA_ZEROS(chunk->arena, uint32_t, s.numbering.count, chunk->err)));
    s.width = 1U << bit_width(s.numbering.count);
    if (results->type.id == TYPE_DOUBLE)
        TRY(s.sums = ARENA_ZEROS(chunk->arena, double, 2 * (size_t)s.width, chunk->err));
    for (uint32_t i = 0; i < frames->count; i++) {
        if (i % VECTOR_ROWS == 0) TRY(execution_check(chunk->execution, chunk->err));
        for (const Ranges *piece = frames->pieces; piece < frames->pieces + frames->piece_count; piece++)
            move(&s, i ? piece->starts[i - 1] : 0, i ? piece->ends[i - 1] : 0, piece->starts[i], piece->ends[i]);
        TRY(read_frame(&s, i, results));
    }
    return true;
}
