/* Each worker keeps a heap of the best first sort keys of each partition, and holds back the rows that enter it. Those
 * that later rows have pushed out are dropped from time to time, so rows that come in the worst order do no harm. */
#include "query/exec/window/top_ranks.h"

#include "query/exec/aggregate/group_keys.h"
#include "query/exec/aggregate/group_table.h"
#include "query/exec/expression/comparison.h"
#include "query/exec/row_store.h"
#include "query/exec/spill/spill.h"
#include "query/plan/window.h"

enum { MOST_KEPT_RANKS = 4096, LEAST_BUDGET = 8 << 20, MOST_BYTES_PER_WORKER = 256 << 20 };

/* After a partition's packed keys. The worst score is first. */
typedef struct __attribute__((may_alias)) {
    uint64_t count;
    int64_t scores[];
} Heap;

typedef struct {
    GroupTable table;
    KnownEntries *known;
    RowStore held; /* The input's columns, then each row's group and score. */
    uint32_t held_after_drop;
    bool stopped;
    char own_cache_line[64];
} Contest;

typedef struct {
    Operator op;
    KeyLayout keys;
    GroupStore store;
    Type *held_types;
    Contest *contests;
    Arena *spares;
    bool ties_lose; /* Equal scores are equal keys, and only ROW_NUMBER is asked for. */
} TopRanks;

bool top_ranks_apply(const Plan *plan, const Budget *budget) {
    const Windowing *window = plan->window;
    TRY(window->kept_ranks && window->kept_ranks <= MOST_KEPT_RANKS && budget_room(budget) >= LEAST_BUDGET);
    Type first = window->order_count ? window_operand(plan, window->order->column)->type : TYPE(BIGINT);
    return type_layout(first) != LAYOUT_TEXT || type_sorts_by_bytes(first);
}

static void release_contest(const TopRanks *top, Contest *contest) {
    group_table_release(&contest->table);
    row_store_release(&contest->held);
    for (uint32_t i = 0; contest->known && i < top->keys.count; i++) buffer_release(&contest->known[i].slots);
}

static void release_all(void *object) {
    TopRanks *top = object;
    if (top->store.interner) interner_clear(top->store.interner);
    for (uint32_t i = 0; i < top->op.run->worker_count; i++) {
        release_contest(top, &top->contests[i]);
        arena_release(&top->store.arenas[i].arena);
    }
}

static bool start_held(TopRanks *top, Contest *contest, Error *err) {
    return row_store_start(&contest->held, top->held_types, top->op.plan->input->column_count + 2, &top->store.budget,
                           err);
}

static bool lay_out(TopRanks *top, const Shape *input, Error *err) {
    const Plan *plan = top->op.plan;
    Run *run = top->op.run;
    uint32_t count = plan->input->column_count;
    for (uint32_t i = 0; i < window_partition_count(plan); i++) {
        const Expr *key = plan->exprs[i];
        TRY(key_layout_add(&top->keys, key->type, input->columns ? input->columns[key->column] : FACTS_UNKNOWN,
                           run->arena, err));
        if (type_layout(key->type) == LAYOUT_TEXT && !top->store.interner)
            TRY(top->store.interner = interner_create(run->worker_count, &top->store.budget, run->arena, err));
    }
    TRY(top->held_types = ARENA_ARRAY(run->arena, Type, count + 2, err));
    for (uint32_t i = 0; i < count + 2; i++) top->held_types[i] = i < count ? plan->types[i] : TYPE(BIGINT);
    return true;
}

static bool open_top_ranks(Operator *op, const Shape *input, Error *err) {
    TopRanks *top = (TopRanks *)op;
    Run *run = op->run;
    Budget *budget = &top->store.budget;
    *budget = (Budget){run->execution->budget, SIZE_MAX};
    TRY((top->contests = ARENA_ZEROS(run->arena, Contest, run->worker_count, err)) &&
        (top->store.arenas = ARENA_ZEROS(run->arena, WorkerArena, run->worker_count, err)) &&
        (top->spares = run_spare_arenas(run, err)) && lay_out(top, input, err) &&
        arena_defer(run->arena, release_all, top, err));
    uint32_t key_words = MAX(top->keys.word_count, 1);
    for (uint32_t i = 0; i < run->worker_count; i++) {
        Contest *contest = &top->contests[i];
        top->store.arenas[i].arena = arena_make(budget);
        contest->table = (GroupTable){budget, key_words, key_words + 1 + (uint32_t)op->plan->window->kept_ranks};
        TRY(contest->known = ARENA_ARRAY(run->arena, KnownEntries, top->keys.count, err));
        for (uint32_t k = 0; k < top->keys.count; k++) contest->known[k] = (KnownEntries){.slots.budget = budget};
    }
    return operator_open(op->next, input, err);
}

static bool find_partitions(TopRanks *top, Contest *contest, const Rows *rows, uint32_t *groups, Error *err) {
    uint32_t count = rows->set.count, words = contest->table.key_words;
    uint64_t *keys = ARENA_ZEROS(&rows->worker->scratch, uint64_t, (size_t)count * words, err);
    TRY(keys);
    for (uint32_t i = 0; i < top->keys.count; i++) {
        Vector values;
        TRY(rows_read(rows, top->op.plan->exprs[i]->column, &values, err) &&
            key_encode(&top->keys.fields[i], &values, count, &top->store, &contest->known[i], rows, keys, words, err));
    }
    return group_table_find(&contest->table, keys, count, groups, err);
}

static int64_t score_text(Bytes text) {
    uint64_t prefix = 0;
    copy_bytes(&prefix, text.data, MIN(text.size, sizeof prefix));
    return (int64_t)(__builtin_bswap64(prefix) ^ UINT64_C(1) << 63);
}

/* A row with a lower score sorts first. The lowest and the highest may stand for several keys. */
static bool score_rows(const Plan *plan, const Rows *rows, int64_t *scores, Error *err) {
    uint32_t count = rows->set.count;
    const SortKey *key = plan->window->order;
    Vector values;
    if (!plan->window->order_count) return memset(scores, 0, count * sizeof *scores);
    TRY(rows_read_flat(rows, window_operand(plan, key->column)->column, &values, err));
    Layout layout = type_layout(values.type);
    const int64_t *keys = layout <= LAYOUT_REAL ? ordered_integers(&values, count, scores) : scores;
    for (uint32_t i = 0; layout > LAYOUT_REAL && i < count; i++)
        scores[i] = layout == LAYOUT_TEXT ? score_text(values.texts[i])
                                          : (int64_t)MIN(MAX(values.wides[i], INT64_MIN), INT64_MAX);
    int64_t flip = key->descending ? -1 : 0, null_score = key->nulls_first ? INT64_MIN : INT64_MAX;
    for (uint32_t i = 0; i < count; i++) scores[i] = keys[i] ^ flip;
    for (uint32_t i = 0; values.nulls && i < count; i++) scores[i] = values.nulls[i] ? null_score : scores[i];
    return true;
}

INLINE Heap *heap_of(const GroupTable *table, size_t group) {
    return (Heap *)(table->words + group + table->key_words);
}

/* Whether the row may be among the first `size` of those so far. */
INLINE bool enter(Heap *heap, uint64_t size, int64_t score, bool ties_lose) {
    int64_t *scores = heap->scores;
    uint64_t at = 0;
    if (heap->count < size) {
        for (at = heap->count++; at && scores[(at - 1) / 2] < score; at = (at - 1) / 2)
            scores[at] = scores[(at - 1) / 2];
    } else if (score >= scores[0]) {
        return score == scores[0] && (!ties_lose || score == INT64_MIN || score == INT64_MAX);
    } else {
        for (uint64_t child = 1; child < size; at = child, child = 2 * at + 1) {
            child += child + 1 < size && scores[child + 1] > scores[child];
            if (scores[child] <= score) break;
            scores[at] = scores[child];
        }
    }
    scores[at] = score;
    return true;
}

static bool drop_losers(TopRanks *top, Contest *contest, Error *err) {
    AUTO(row_store_release) RowStore old = contest->held;
    const int64_t *groups = old.columns[old.column_count - 2].integers,
                  *scores = old.columns[old.column_count - 1].integers;
    contest->held = (RowStore){0};
    uint32_t *rows = ARENA_ARRAY(&old.arena, uint32_t, old.count, err), count = 0;
    TRY(rows && start_held(top, contest, err));
    for (uint32_t i = 0; i < old.count; i++) {
        rows[count] = i;
        count += scores[i] <= heap_of(&contest->table, (size_t)groups[i])->scores[0];
    }
    contest->held_after_drop = count;
    return row_store_append(&contest->held, old.columns, rows, count, false, err);
}

/* Passes on what is held. The worker's later rows go straight to the sort. */
static bool stop(TopRanks *top, Contest *contest, Worker *worker, Error *err) {
    contest->stopped = true;
    if (!contest->held.count) return true;
    TRY(drop_losers(top, contest, err));
    group_table_release(&contest->table);
    AUTO(worker_resume_batch) HeldBatch batch = worker_hold_batch(worker, top->spares);
    VectorSource source = vector_source(contest->held.columns, contest->held.count);
    TRY(operator_push_all(top->op.next, &source.source, worker, contest->held.count, err));
    release_contest(top, contest);
    return true;
}

static bool hold(TopRanks *top, Contest *contest, const Rows *rows, int64_t *groups, int64_t *scores, Error *err) {
    uint32_t count = top->op.plan->input->column_count;
    Vector *columns = ARENA_ARRAY(&rows->worker->scratch, Vector, count + 2, err);
    TRY(columns && (contest->held.columns || start_held(top, contest, err)));
    for (uint32_t i = 0; i < count; i++) TRY(rows_read_flat(rows, i, &columns[i], err));
    columns[count] = (Vector){TYPE(BIGINT), .integers = groups};
    columns[count + 1] = (Vector){TYPE(BIGINT), .integers = scores};
    TRY(row_store_append(&contest->held, columns, NULL, rows->set.count, false, err));
    return contest->held.count / 2 < contest->held_after_drop + 2 * VECTOR_ROWS || drop_losers(top, contest, err);
}

/* Every row of a batch might begin a partition, and the table and the held rows grow by doubling. */
static bool is_too_large(const TopRanks *top, const Contest *contest, uint32_t count) {
    const GroupTable *table = &contest->table;
    size_t own = sizeof(uint64_t) * (table->capacity + (size_t)table->stride * count) + contest->held.block_size +
                 contest->held.arena.size;
    size_t held = top->store.budget.used;
    return own > MOST_BYTES_PER_WORKER || spill_due(top->op.run->execution, held, held + 2 * own);
}

static bool push_top_ranks(Operator *op, const Rows *rows, Error *err) {
    TopRanks *top = (TopRanks *)op;
    Contest *contest = &top->contests[rows->worker->index];
    if (!contest->stopped && is_too_large(top, contest, rows->set.count)) TRY(stop(top, contest, rows->worker, err));
    if (contest->stopped) return operator_push(op->next, rows, err);
    uint32_t groups[VECTOR_ROWS], places[VECTOR_ROWS], entered = 0, count = 0;
    int64_t scores[VECTOR_ROWS], kept_groups[VECTOR_ROWS];
    TRY(find_partitions(top, contest, rows, groups, err) && score_rows(op->plan, rows, scores, err));
    const GroupTable table = contest->table;
    uint64_t size = op->plan->window->kept_ranks;
    for (uint32_t i = 0; i < rows->set.count; i++)
        if (enter(heap_of(&table, groups[i]), size, scores[i], top->ties_lose)) places[entered++] = i;
    for (uint32_t i = 0; i < entered; i++) {
        uint32_t place = places[count] = places[i];
        kept_groups[count] = groups[place];
        scores[count] = scores[place];
        count += scores[count] <= heap_of(&table, groups[place])->scores[0];
    }
    Rows kept;
    return !count ||
           (rows_subset(rows, places, count, &kept, err) && hold(top, contest, &kept, kept_groups, scores, err));
}

static bool finish_top_ranks(Operator *op, Error *err) {
    TopRanks *top = (TopRanks *)op;
    for (uint32_t i = 0; i < op->run->worker_count; i++) TRY(stop(top, &top->contests[i], op->run->workers, err));
    release_all(top);
    return operator_finish(op->next, err);
}

Operator *top_ranks_operator(Run *run, const Plan *plan, Operator *next, Error *err) {
    static const OperatorKind kind = {open_top_ranks, push_top_ranks, finish_top_ranks};
    const Windowing *window = plan->window;
    TopRanks *top = operator_make(&kind, sizeof(TopRanks), run, plan, next, err);
    TRY(top);
    top->op.parallel = next->parallel;
    top->ties_lose =
        !window->order_count ||
        (window->order_count == 1 && type_layout(window_operand(plan, window->order->column)->type) != LAYOUT_TEXT);
    for (uint32_t i = 0; i < window->call_count; i++) top->ties_lose &= window->calls[i].function == WINDOW_ROW_NUMBER;
    return &top->op;
}
