/* DISTINCT counts and sums, and tallies. The slider counts each value as it enters and leaves the frame, and
 * keeps trees over those counts, so a row costs a logarithm however wide its frame is. */
#include "base/sort.h"
#include "base/text/number.h"
#include "plugins/functions/summaries/summary.h"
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

/* What is kept besides the counts. */
typedef enum { KEEP_NOTHING, KEEP_SUM, KEEP_REAL_SUM, KEEP_PRESENT, KEEP_RANKS, KEEP_MODE } Keeping;

typedef struct {
    const Series *series;
    const TallyReading *reading;
    Keeping keeping;
    Numbering numbering;
    uint32_t *counts; /* By number. */
    uint32_t total;   /* With DISTINCT, each value counts once. */
    Int128 sum;
    /* The trees have 2 * width nodes. A node's children are at twice its place, and the leaves start at `width`. */
    uint32_t width;
    union {
        void *memory;
        double *sums;
        uint32_t *totals;
        uint64_t *winners; /* A count, over a number that is greatest for the value that wins a tie. */
        uint32_t *present; /* The numbers in the frame, and from `width` on each number's place among those. */
    };
    uint32_t present_count;
    SortItem *fractions; /* Rising. */
    Buffer tally;
} Slider;

static uint32_t weight_of(const Slider *s, uint32_t number) {
    return s->series->distinct ? s->counts[number] > 0 : s->counts[number];
}

static void note_presence(Slider *s, uint32_t number, bool entered) {
    uint32_t *places = s->present + s->width;
    uint32_t place = entered ? s->present_count++ : places[number],
             moved = entered ? number : s->present[--s->present_count];
    s->present[places[moved] = place] = moved;
}

INLINE void change(Slider *s, uint32_t place, int by) {
    const Vector *values = &s->series->values;
    uint32_t number = s->numbering.numbers[place], count = s->counts[number] += (uint32_t)by;
    bool is_first_or_last = count == (by > 0);
    if (s->series->distinct && !is_first_or_last) return;
    s->total += (uint32_t)by;
    size_t node = (size_t)s->width + number;
    switch (s->keeping) {
    case KEEP_NOTHING: break;
    case KEEP_SUM: s->sum += (Int128)values->integers[place] * by; break;
    case KEEP_PRESENT:
        if (is_first_or_last) note_presence(s, number, by > 0);
        break;
    case KEEP_RANKS:
        for (; node; node /= 2) s->totals[node] += (uint32_t)by;
        break;
    case KEEP_REAL_SUM:
        s->sums[node] = count ? values->reals[place] : 0;
        while (node /= 2) s->sums[node] = s->sums[2 * node] + s->sums[2 * node + 1];
        break;
    case KEEP_MODE:
        s->winners[node] = (uint64_t)count << 32 | (s->reading->descending ? number : ~number);
        while (node /= 2) s->winners[node] = MAX(s->winners[2 * node], s->winners[2 * node + 1]);
        break;
    }
}

static void change_range(Slider *s, uint32_t start, uint32_t end, int by) {
    for (; start < end; start++) change(s, start, by);
}

static void move(Slider *s, uint32_t from_start, uint32_t from_end, uint32_t start, uint32_t end) {
    change_range(s, from_start, MIN(from_end, start), -1);
    change_range(s, MAX(from_start, end), from_end, -1);
    change_range(s, start, MIN(end, from_start), 1);
    change_range(s, MAX(start, from_end), end, 1);
}

static void tally_put(Slider *s, uint32_t number, uint64_t count) {
    const Vector *values = &s->series->values;
    uint32_t place = s->numbering.examples[number];
    Layout layout = type_layout(values->type);
    if (layout == LAYOUT_TEXT || layout == LAYOUT_WIDE) {
        text_tally_put(&s->tally,
                       layout == LAYOUT_TEXT ? values->texts[place]
                                             : (Bytes){(char *)&values->wides[place], sizeof(Int128)},
                       count);
        return;
    }
    Counted entry = {layout == LAYOUT_REAL ? real_key(values->reals[place]) : values->integers[place], count};
    buffer_append(&s->tally, &entry, sizeof entry);
}

static uint32_t number_at_rank(const Slider *s, uint32_t rank) {
    size_t node = 1;
    while (node < s->width) {
        uint32_t left = s->totals[node *= 2];
        node += rank >= left;
        rank -= rank >= left ? left : 0;
    }
    return (uint32_t)(node - s->width);
}

/* Whichever rule it follows, a percentile reads no rank but floor(p * (n - 1)) and the next, or from the top the one
 * before. Each of those values stands in for the ones below it, and the last for those above too. */
static void put_percentiles(Slider *s) {
    uint32_t last = s->total - 1, covered = 0, number = 0, waiting = 0;
    for (uint32_t i = 0; i < s->reading->fraction_count; i++) {
        Uint128 product = (Uint128)s->fractions[i].key * last, whole = (Uint128)power_of_ten(FRACTION_DIGITS);
        uint32_t rank = (uint32_t)(product / whole),
                 from = rank - (rank && s->reading->descending && rank * whole == product);
        for (uint32_t at = MAX(from, covered); at <= MIN(rank + 1, last); covered = ++at) {
            if (waiting) tally_put(s, number, waiting);
            number = number_at_rank(s, at);
            waiting = at + 1 - covered;
        }
    }
    tally_put(s, number, waiting + s->total - covered);
}

static bool make_tally(Slider *s, Bytes *out) {
    const Chunk *chunk = s->series->chunk;
    s->tally.size = 0;
    if (s->keeping == KEEP_RANKS) put_percentiles(s);
    if (s->keeping == KEEP_MODE) tally_put(s, (uint32_t)(s->reading->descending ? s->winners[1] : ~s->winners[1]), 1);
    for (uint32_t i = 0; i < s->present_count; i++) tally_put(s, s->present[i], weight_of(s, s->present[i]));
    if (s->series->aggregate->kind == AGGREGATE_TALLY)
        buffer_append(&s->tally, &(uint32_t){(uint32_t)(s->tally.size / sizeof(Counted))}, sizeof(uint32_t));
    out->size = s->tally.size;
    return buffer_check(&s->tally, chunk->err) &&
           (out->data = arena_text(chunk->arena, buffer_bytes(&s->tally), chunk->err));
}

static bool read_frame(Slider *s, uint32_t frame, Vector *results) {
    switch (s->keeping) {
    case KEEP_NOTHING: results->integers[frame] = s->total; return true;
    case KEEP_SUM: results->wides[frame] = s->sum; return true;
    case KEEP_REAL_SUM: results->reals[frame] = s->sums[1]; return true;
    default: return !s->total || make_tally(s, &results->texts[frame]);
    }
}

bool should_slide(const Series *series) {
    enum { OVERLAP_WORTH_SLIDING = 4 };
    AggregateKind kind = series->aggregate->kind;
    if (kind != AGGREGATE_TALLY && kind != AGGREGATE_TEXT_TALLY)
        return series->distinct &&
               (kind == AGGREGATE_COUNT || (kind == AGGREGATE_SUM && type_layout(series->values.type) != LAYOUT_WIDE));
    uint64_t total = 0;
    for (uint32_t i = 0; i < series->frames.count; i++) total += series->sizes[i];
    return total > (uint64_t)OVERLAP_WORTH_SLIDING * series->count;
}

static Keeping keeping_for(const Aggregate *aggregate, const TallyReading *reading) {
    if (aggregate->kind == AGGREGATE_COUNT) return KEEP_NOTHING;
    if (aggregate->kind == AGGREGATE_SUM) return aggregate->type.id == TYPE_DOUBLE ? KEEP_REAL_SUM : KEEP_SUM;
    return reading->kind == TALLY_READ_MODE ? KEEP_MODE : reading->fraction_count ? KEEP_RANKS : KEEP_PRESENT;
}

static bool start_slider(Slider *s) {
    Arena *arena = s->series->chunk->arena;
    Error *err = s->series->chunk->err;
    uint32_t fraction_count = s->reading->fraction_count;
    TRY(series_number(s->series, &s->numbering) && (s->counts = ARENA_ZEROS(arena, uint32_t, s->numbering.count, err)));
    s->width = 1U << bit_width(s->numbering.count);
    size_t node_size = s->keeping <= KEEP_SUM                                   ? 0
                       : s->keeping == KEEP_REAL_SUM || s->keeping == KEEP_MODE ? sizeof(uint64_t)
                                                                                : sizeof(uint32_t);
    TRY((s->memory = arena_zalloc(arena, 2 * node_size * s->width, err)) &&
        (s->fractions = ARENA_ARRAY(arena, SortItem, 2 * (size_t)fraction_count, err)));
    for (uint32_t i = 0; i < fraction_count; i++) s->fractions[i] = (SortItem){(uint64_t)s->reading->fractions[i]};
    sort_items(s->fractions, s->fractions + fraction_count, fraction_count);
    return true;
}

static void release_slider(Slider *s) { buffer_release(&s->tally); }

bool slide_frames(const Series *series, const TallyReading *reading, Vector *results) {
    const Chunk *chunk = series->chunk;
    const Frames *frames = &series->frames;
    AUTO(release_slider)
    Slider s = {series, reading, keeping_for(series->aggregate, reading), .tally.budget = chunk->arena->budget};
    TRY(start_slider(&s));
    for (uint32_t i = 0; i < frames->count; i++) {
        if (i % VECTOR_ROWS == 0) TRY(execution_check(chunk->execution, chunk->err));
        for (const Ranges *piece = frames->pieces; piece < frames->pieces + frames->piece_count; piece++)
            move(&s, i ? piece->starts[i - 1] : 0, i ? piece->ends[i - 1] : 0, piece->starts[i], piece->ends[i]);
        TRY(read_frame(&s, i, results));
    }
    return true;
}
