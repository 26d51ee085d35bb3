#include "query/exec/scan/scan.h"

#include "query/exec/scan/choices.h"

enum {
    BLOCKS_WORTH_THREADS = 48, /* Fewer take less time than waking a thread does. */
    SEGMENTS_WORTH_THREADS = 32,
    MORSELS_PER_WORKER_IN_WAVE = 8,
};

typedef struct {
    SegmentSource source;
    const FilterNode *filter;
    uint64_t *blocks; /* Those that the indexes leave; NULL when the segment is pruned. */
} ScannedSegment;

typedef struct {
    const ScannedSegment *segment;
    uint32_t number, blocks; /* A bit for each block to read. */
} Morsel;

/* A morsel between its filter and its reading. */
typedef struct {
    Window window;
    uint32_t examined;
    _Alignas(16) uint64_t words[MORSEL_WORDS];
} Filtered;

typedef struct {
    Run *run;
    const Plan *plan;
    const KeyFilters *keys;
    Operator *next;
    Segment *const *segments;
    ScannedSegment *scanned;
    uint32_t segment_count;
    Program program;
    const Step *condition;
    TopBar *bar;
    Morsel *morsels;
    size_t morsel_count, wave_start;
    Filtered *wave;
} Scan;

static bool plan_segment(void *context, uint32_t worker_index, size_t number, Error *err) {
    Scan *scan = context;
    Worker *worker = &scan->run->workers[worker_index];
    const Segment *segment = scan->segments[number];
    ScannedSegment *scanned = &scan->scanned[number];
    *scanned = (ScannedSegment){0};
    if (!segment->row_count) return true;
    if (number % SEGMENTS_WORTH_THREADS == SEGMENTS_WORTH_THREADS - 1) TRY(execution_check(scan->run->execution, err));
    TRY(segment_source_start(&scanned->source, scan->plan, segment, scan->run->execution->skip_indexes, &worker->arena,
                             err));
    TRY(scanned->filter = filter_plan(&scan->program, scan->condition, scan->keys, &scanned->source, worker, err));
    if (scanned->filter->kind == FILTER_FALSE) return true;
    uint32_t block_count = block_count_of(segment->row_count);
    uint64_t *blocks = ARENA_ZEROS(&worker->arena, uint64_t, bits_words(block_count), err);
    TRY(blocks);
    bits_set_range(blocks, 0, block_count);
    filter_prune_blocks(scanned->filter, blocks, bits_words(block_count));
    if (bits_any(blocks, bits_words(block_count))) scanned->blocks = blocks;
    scanned->source.source.expected_rows = (uint64_t)(scanned->filter->share * segment->row_count) + 1;
    return true;
}

static bool plan_segments(Scan *scan, Error *err) {
    Run *run = scan->run;
    /* The workers go either to the segments or, for a few of them, to the dictionaries that their filters test. */
    bool many = (scan->plan->filter || scan->keys->count) && scan->segment_count >= SEGMENTS_WORTH_THREADS;
    TRY(scan->scanned = ARENA_ARRAY(run->arena, ScannedSegment, scan->segment_count, err));
    if (!scan->plan->filter)
        scan->program.run = run;
    else
        TRY(program_start(&scan->program, run, &(Shape){.parallel = !many}, err) &&
            (scan->condition = program_add(&scan->program, scan->plan->filter, err)));
    return pool_run(many ? run->execution->pool : NULL, scan->segment_count, plan_segment, scan, err);
}

/* Lists the morsels, and works out what holds for all of their rows. */
static bool survey(Scan *scan, Shape *shape, Error *err) {
    Run *run = scan->run;
    uint32_t column_count = scan->plan->column_count;
    Facts *facts = ARENA_ARRAY(run->arena, Facts, column_count, err);
    bool *any_value = ARENA_ZEROS(run->arena, bool, column_count, err);
    TRY(facts && any_value);
    for (uint32_t i = 0; i < column_count; i++) facts[i] = (Facts){BOUNDS_UNKNOWN, false};
    uint64_t block_count = 0;
    for (const ScannedSegment *segment = scan->scanned; segment < scan->scanned + scan->segment_count; segment++) {
        run->workers->stats.segments_scanned += segment->blocks != NULL;
        run->workers->stats.segments_pruned += segment->filter && !segment->blocks;
        if (!segment->blocks) continue;
        for (uint32_t i = 0; i < column_count; i++) segment_source_facts(&segment->source, i, &facts[i], &any_value[i]);
        for (uint32_t number = 0; number < DIVIDE_UP(segment->source.segment->row_count, MORSEL_ROWS); number++) {
            Morsel morsel = {segment, number, (uint32_t)(segment->blocks[number / 2] >> number % 2 * MORSEL_BLOCKS)};
            if (!morsel.blocks) continue;
            TRY(ARENA_PUSH(run->arena, scan->morsels, scan->morsel_count, morsel, err));
            block_count += count_ones(morsel.blocks);
        }
    }
    *shape = (Shape){facts, block_count * BLOCK_ROWS, block_count >= BLOCKS_WORTH_THREADS && run->worker_count > 1};
    return true;
}

static void note_choices(const Scan *scan, ScanChoices *choices) {
    for (const ScannedSegment *segment = scan->scanned; segment < scan->scanned + scan->segment_count; segment++) {
        if (!segment->filter) continue;
        ++*(segment->blocks ? &choices->segments_read : &choices->segments_pruned);
        scan_note_choices(choices, segment->filter, &segment->source);
    }
}

typedef struct {
    size_t first, count;
    uint32_t worker;
} MorselRun;

/* Reorders the morsels so that each worker's stretch is whole segments of about the same total size. What a worker
 * learns about a segment's dictionaries is its own, so a segment that two share costs that twice. */
static bool deal_segments(Scan *scan, Error *err) {
    enum { MOST_SEGMENTS_DEALT = 64 };
    MorselRun runs[MOST_SEGMENTS_DEALT];
    size_t loads[POOL_MAX_THREADS] = {0}, run_count = 0;
    uint32_t worker_count = scan->run->worker_count;
    if (scan->segment_count > MOST_SEGMENTS_DEALT || scan->segment_count <= worker_count) return true;
    for (size_t first = 0, end; first < scan->morsel_count; first = end) {
        for (end = first + 1; end < scan->morsel_count && scan->morsels[end].segment == scan->morsels[first].segment;)
            end++;
        size_t at = run_count++;
        for (; at && runs[at - 1].count < end - first; at--) runs[at] = runs[at - 1];
        runs[at] = (MorselRun){first, end - first};
    }
    for (MorselRun *run = runs; run < runs + run_count; run++) {
        for (uint32_t i = 1; i < worker_count; i++) run->worker = loads[i] < loads[run->worker] ? i : run->worker;
        loads[run->worker] += run->count;
    }
    Morsel *dealt = ARENA_ARRAY(scan->run->arena, Morsel, scan->morsel_count, err), *next = dealt;
    TRY(dealt);
    for (uint32_t i = 0; i < worker_count; i++)
        for (const MorselRun *run = runs; run < runs + run_count; run++)
            if (run->worker == i) next = mempcpy(next, scan->morsels + run->first, run->count * sizeof *next);
    scan->morsels = dealt;
    return true;
}

/* Whether a block has a row that could still enter the top-k. */
static bool reaches_bar(const Scan *scan, const Column *column, uint32_t number) {
    const TopBar *bar = scan->bar;
    if (!column || !bar->raised) return true;
    const Block *block = block_at(&column->blocks, number);
    if (bar->nulls_first && block->count < block_rows(&column->blocks, number)) return true;
    TRY(block->count);
    Value best = column_value(column, bar->descending ? block->max : block->min);
    int64_t key = best.type.id == TYPE_DOUBLE    ? real_key(best.real)
                  : best.type.id == TYPE_DECIMAL ? (int64_t)best.wide
                                                 : best.integer;
    return bar->descending ? key >= bar->key : key <= bar->key;
}

static bool find_bar_column(const Scan *scan, const Morsel *morsel, const Column **column, Error *err) {
    *column = scan->bar ? segment_source_column(&morsel->segment->source, scan->next->bar_column) : NULL;
    if (*column && !type_equal((*column)->type, scan->plan->types[scan->next->bar_column])) *column = NULL;
    return !*column || column_use(*column, PART_VALUES, err);
}

/* Takes the next stretch of `*blocks` that has no long gap, so that scattered blocks cost only themselves. */
static uint32_t take_stretch(uint32_t *blocks) {
    enum { LONGEST_GAP = 4 };
    uint64_t near = *blocks;
    for (int i = 0; i < LONGEST_GAP; i++) near |= near << 1;
    uint64_t stretch = *blocks & (near ^ (near + (near & -near)));
    *blocks ^= (uint32_t)stretch;
    return (uint32_t)stretch;
}

static bool filter_blocks(Scan *scan, const Morsel *morsel, uint32_t blocks, Worker *worker, Filtered *filtered,
                          Error *err) {
    const ScannedSegment *segment = morsel->segment;
    uint32_t first = lowest_bit(blocks), rows = segment->source.segment->row_count - morsel->number * MORSEL_ROWS;
    filtered->window = (Window){morsel->number, first, bit_width(blocks) - first, filtered->words};
    for (uint32_t block = first; block < bit_width(blocks); block++) {
        bool wanted = blocks >> block & 1, whole = (block + 1) * BLOCK_ROWS <= rows;
        memset(filtered->words + (size_t)block * BLOCK_WORDS, wanted && whole ? 0xff : 0, sizeof(Mask));
        if (wanted && !whole) bits_set_range(filtered->words, (size_t)block * BLOCK_ROWS, rows);
    }
    return filter_apply(segment->filter, &scan->program, &segment->source, worker, &filtered->window,
                        &filtered->examined, err);
}

static bool push_filtered(const Scan *scan, const Morsel *morsel, const Filtered *filtered, Worker *worker,
                          Error *err) {
    Operator *next = scan->next;
    Rows rows = {&morsel->segment->source.source, worker};
    uint32_t read = 0;
    if (next->counts_only) {
        rows.set.count =
            block_kernels()->count_bits(window_words(&filtered->window), window_word_count(&filtered->window));
        TRY(!rows.set.count || operator_push(next, &rows, err));
    } else {
        WindowCursor cursor;
        for (window_start(&cursor, &filtered->window); !next->satisfied && window_next_rows(&cursor, &rows.set);
             read += rows.set.count) {
            worker_start_batch(worker);
            TRY(operator_push(next, &rows, err));
        }
    }
    worker->stats.rows_scanned += MAX(read, filtered->examined);
    return true;
}

static bool scan_morsel(void *context, uint32_t worker_index, size_t task, Error *err) {
    enum { MORSELS_BETWEEN_CHECKS = 8 };
    Scan *scan = context;
    Worker *worker = &scan->run->workers[worker_index];
    /* Rows mostly lie in time order, so the best for a descending top-k are at the end. */
    bool backwards = scan->bar && scan->bar->descending;
    const Morsel *morsel = &scan->morsels[backwards ? scan->morsel_count - 1 - task : task];
    if (count_ones(morsel->blocks) > 1 || task % MORSELS_BETWEEN_CHECKS == MORSELS_BETWEEN_CHECKS - 1)
        TRY(execution_check(scan->run->execution, err));
    const Column *bar_column;
    TRY(find_bar_column(scan, morsel, &bar_column, err));
    for (uint32_t left = morsel->blocks; left;) {
        FOR_EACH_BIT(block, bar_column ? left : 0)
        left ^= (uint32_t)!reaches_bar(scan, bar_column, morsel->number * MORSEL_BLOCKS + (uint32_t)block) << block;
        if (!left) break;
        uint32_t blocks;
        if (bar_column && left == morsel->blocks) /* One block first: it may raise the bar past all the others. */
            left ^= blocks = 1U << (backwards ? bit_width(left) - 1 : lowest_bit(left));
        else
            blocks = take_stretch(&left);
        Filtered filtered;
        TRY(filter_blocks(scan, morsel, blocks, worker, &filtered, err) &&
            push_filtered(scan, morsel, &filtered, worker, err));
    }
    return true;
}

static bool filter_for_wave(void *context, uint32_t worker_index, size_t task, Error *err) {
    Scan *scan = context;
    const Morsel *morsel = &scan->morsels[scan->wave_start + task];
    return filter_blocks(scan, morsel, morsel->blocks, &scan->run->workers[worker_index], &scan->wave[task], err);
}

/* Filters on all threads but pushes from this one. Waves start small, since a LIMIT may soon be met. */
static bool scan_in_order(Scan *scan, Pool *pool, Error *err) {
    Run *run = scan->run;
    size_t largest =
        pool && (scan->condition || scan->keys->count) ? (size_t)run->worker_count * MORSELS_PER_WORKER_IN_WAVE : 1;
    TRY(scan->wave = ARENA_ARRAY(run->arena, Filtered, largest, err));
    for (size_t size = 1; scan->wave_start < scan->morsel_count && !scan->next->satisfied; scan->wave_start += size) {
        size = MIN(MIN(scan->wave_start + 1, largest), scan->morsel_count - scan->wave_start);
        TRY(pool_run(pool, size, filter_for_wave, scan, err));
        for (size_t i = 0; i < size; i++)
            TRY(execution_check(run->execution, err) &&
                push_filtered(scan, &scan->morsels[scan->wave_start + i], &scan->wave[i], run->workers, err));
    }
    return true;
}

bool scan_run(Run *run, const Plan *plan, const KeyFilters *keys, Operator *next, Error *err) {
    Execution *execution = run->execution;
    Scan scan = {
        .run = run, .plan = plan, .keys = keys, .next = next, .bar = execution->skip_indexes ? NULL : next->bar};
    Shape shape;
    TRY(execution->source->segments(execution->source, execution, plan, &scan.segments, &scan.segment_count, err));
    TRY(plan_segments(&scan, err) && survey(&scan, &shape, err));
    if (execution->profile) note_choices(&scan, &((OperatorMeter *)metering.meter)->scan);
    Pool *pool = shape.parallel ? execution->pool : NULL;
    shape.parallel &= next->parallel;
    TRY((!shape.parallel || scan.bar || deal_segments(&scan, err)) && operator_open(next, &shape, err));
    TRY(next->parallel ? pool_run(pool, scan.morsel_count, scan_morsel, &scan, err) : scan_in_order(&scan, pool, err));
    return operator_finish(next, err);
}
