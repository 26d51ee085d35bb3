/* Joining one batch of the left side. Each row has a cursor on its chain of held rows with the same keys. */
#include "query/exec/join/joiner.h"

#include "query/exec/pairs.h"

typedef struct {
    Joiner *joiner;
    const Rows *rows;
    const KeyValues *keys;
    const uint32_t *next; /* The chains; NULL when each has one row. */
    uint32_t *cursors;
    Error *err;
} Probe;

static uint32_t *make_numbers(const Probe *probe, uint32_t count) {
    return ARENA_ARRAY(&probe->rows->worker->scratch, uint32_t, count, probe->err);
}

INLINE uint32_t row_of(const Rows *rows, uint32_t i) { return rows->set.ids ? rows->set.ids[i] : rows->set.first + i; }
INLINE uint32_t after(const uint32_t *next, uint32_t row) { return next ? next[row] : 0; }

INLINE bool is_matched(const Joiner *joiner, uint32_t row) {
    return atomic_load_explicit(&joiner->matched[row], memory_order_relaxed);
}

/* Reading first keeps the cache line shared among the workers. */
INLINE void set_matched(const Joiner *joiner, uint32_t row) {
    if (!is_matched(joiner, row)) atomic_store_explicit(&joiner->matched[row], 1, memory_order_relaxed);
}

/* Lists the places whose number is not 0 or, without `set`, is. */
static uint32_t places_where(const uint32_t *numbers, bool set, uint32_t count, uint32_t *restrict places) {
    uint32_t found = 0;
    for (uint32_t i = 0; i < count; i++) {
        places[found] = i;
        found += (numbers[i] != 0) == set;
    }
    return found;
}

static Pairs pairs_of(const Probe *probe, const uint32_t *places, const uint32_t *rights) {
    return (Pairs){.left_count = probe->joiner->left_count,
                   .left = probe->rows,
                   .places = places,
                   .right = probe->joiner->held.columns,
                   .rights = rights};
}

static Rows rows_of(const Probe *probe, Pairs *pairs, uint32_t count) {
    return pairs_rows(pairs, probe->rows->worker, count, probe->rows->source->expected_rows);
}

/* Keeps the pairs that pass the join's filter. */
static bool keep_matches(const Probe *probe, Rows *pairs) {
    Joiner *joiner = probe->joiner;
    if (!joiner->filter || !pairs->set.count) return true;
    uint32_t *places = make_numbers(probe, pairs->set.count), count;
    return places && program_select(&joiner->pair_program, joiner->filter, pairs, places, &count, probe->err) &&
           rows_subset(pairs, places, count, pairs, probe->err);
}

/* ---- At most one row out for each row in. ---- */

typedef enum {
    SEEK_FIRST, /* Gives each row's first match. */
    SEEK_ONLY,  /* The same, and fails on a second. */
    SEEK_TRUE,  /* Changes a mark to NULL or true, by the test. */
    SEEK_NULL,  /* The same, where no test can be true. */
} Goal;

bool probe_second_match(Error *err) {
    error_set(err, ERR_DATA, "a subquery used as a value gave more than one row");
    return error_hint(err, "aggregate its rows, or add LIMIT 1");
}

static bool note_matches(const Probe *probe, Goal goal, const Pairs *pairs, const Rows *matches, uint32_t *results) {
    Joiner *joiner = probe->joiner;
    Vector truth = {0};
    if (goal >= SEEK_TRUE) TRY(program_evaluate(&joiner->pair_program, joiner->test, matches, &truth, probe->err));
    for (uint32_t i = 0; i < matches->set.count; i++) {
        uint32_t pair = row_of(matches, i), place = pairs->places[pair], *result = &results[place];
        if (goal < SEEK_TRUE) {
            if (goal == SEEK_ONLY && *result) return probe_second_match(probe->err);
            if (!*result) *result = pairs->rights[pair];
            if (goal == SEEK_FIRST) probe->cursors[place] = 0;
        } else if (*result != MARK_TRUE && (vector_is_null(&truth, i) || truth.integers[i])) {
            *result = vector_is_null(&truth, i) ? MARK_NULL : MARK_TRUE;
            if (*result == MARK_TRUE || goal == SEEK_NULL) probe->cursors[place] = 0;
        }
    }
    return true;
}

/* Tries ever more of each open row's candidates at a time, so that a row settled early costs little. */
static bool seek(const Probe *probe, Goal goal, uint32_t *results) {
    Worker *worker = probe->rows->worker;
    uint32_t *open = make_numbers(probe, probe->rows->set.count), *cursors = probe->cursors;
    TRY(open);
    uint32_t open_count = places_where(cursors, true, probe->rows->set.count, open);
    AUTO(worker_resume_batch) HeldBatch held = worker_hold_batch(worker, probe->joiner->spares);
    for (uint32_t reach = 1; open_count; reach = MIN(reach * 4, VECTOR_ROWS)) {
        worker_start_batch(worker);
        uint32_t each = MIN(reach, VECTOR_ROWS / open_count), count = 0, still_open = 0;
        uint32_t *places = make_numbers(probe, each * open_count), *rights = make_numbers(probe, each * open_count);
        TRY(places && rights && execution_check(probe->joiner->op.run->execution, probe->err));
        for (uint32_t i = 0; i < open_count; i++) {
            uint32_t row = cursors[open[i]];
            for (uint32_t end = count + each; row && count < end; row = after(probe->next, row)) {
                places[count] = open[i];
                rights[count++] = row;
            }
            cursors[open[i]] = row;
        }
        Pairs pairs = pairs_of(probe, places, rights);
        pairs.repeats = count > open_count;
        Rows matches = rows_of(probe, &pairs, count);
        TRY(keep_matches(probe, &matches) &&
            (!matches.set.count || note_matches(probe, goal, &pairs, &matches, results)));
        for (uint32_t i = 0; i < open_count; i++) {
            open[still_open] = open[i];
            still_open += cursors[open[i]] != 0;
        }
        open_count = still_open;
    }
    return true;
}

/* Each row's match, or 0. */
static const uint32_t *choose(const Probe *probe, Goal goal) {
    uint32_t count = probe->rows->set.count;
    if (probe->joiner->filter) {
        uint32_t *chosen = ARENA_ZEROS(&probe->rows->worker->scratch, uint32_t, count, probe->err);
        return chosen && seek(probe, goal, chosen) ? chosen : NULL;
    }
    for (uint32_t i = 0; goal == SEEK_ONLY && probe->next && i < count; i++)
        TRY(!probe->next[probe->cursors[i]] || probe_second_match(probe->err));
    return probe->cursors;
}

static bool push_chosen(const Probe *probe) {
    Joiner *joiner = probe->joiner;
    JoinKind kind = joiner->join->kind;
    uint32_t count = probe->rows->set.count, *places = make_numbers(probe, count);
    const uint32_t *chosen = choose(probe, kind == JOIN_SINGLE ? SEEK_ONLY : SEEK_FIRST);
    TRY(places && chosen);
    for (uint32_t i = 0; joiner->matched && i < count; i++) set_matched(joiner, chosen[i]);
    Pairs pairs = pairs_of(probe, NULL, chosen);
    pairs.padded = join_pads_right(kind);
    Rows out = join_gives_only_left(kind) ? *probe->rows : rows_of(probe, &pairs, count);
    if (!pairs.padded)
        TRY(rows_subset(&out, places, places_where(chosen, kind != JOIN_ANTI, count, places), &out, probe->err));
    return !out.set.count || operator_pass_on(&joiner->op, &out, probe->err);
}

/* A test that is not true by the index can only be NULL, and only through a NULL on one side. */
static bool seek_nulls(Probe *probe, uint32_t *marks) {
    const Joiner *joiner = probe->joiner;
    uint32_t count = probe->rows->set.count;
    uint8_t *has_null = arena_zalloc(&probe->rows->worker->scratch, count, probe->err);
    TRY(has_null);
    for (const KeyValues *key = probe->keys + joiner->join->key_count; key < probe->keys + joiner->key_count; key++)
        for (uint32_t i = 0; key->nulls && i < count; i++) has_null[i] |= key->nulls[i];
    for (uint8_t own_null = 0; own_null < 2; own_null++) {
        const JoinIndex *index = own_null ? &joiner->index : &joiner->doubtful;
        if (!index->map.row_count || !memchr(has_null, own_null, count)) continue;
        join_index_find(index, probe->keys, count, probe->cursors);
        for (uint32_t i = 0; i < count; i++)
            if (has_null[i] != own_null || marks[i] == MARK_TRUE) probe->cursors[i] = 0;
        probe->next = index->map.next;
        TRY(seek(probe, SEEK_NULL, marks));
    }
    return true;
}

static const uint32_t *mark(Probe *probe) {
    const Joiner *joiner = probe->joiner;
    bool by_index = joiner->key_count > joiner->join->key_count, by_pairs = joiner->test && !by_index;
    uint32_t count = probe->rows->set.count, *marks = make_numbers(probe, count);
    const uint32_t *chosen = by_pairs ? NULL : choose(probe, SEEK_FIRST);
    TRY(marks && (by_pairs || chosen));
    for (uint32_t i = 0; i < count; i++) marks[i] = chosen && chosen[i] ? MARK_TRUE : MARK_FALSE;
    TRY((!by_pairs || seek(probe, SEEK_TRUE, marks)) && (!by_index || seek_nulls(probe, marks)));
    return marks;
}

static bool push_marked(Probe *probe) {
    static const int64_t truths[] = {[MARK_TRUE] = 1};
    const uint32_t *marks = mark(probe);
    TRY(marks);
    Pairs pairs = pairs_of(probe, NULL, marks);
    pairs.right = &(Vector){.type = TYPE(BOOLEAN), .integers = (int64_t *)truths};
    pairs.padded = true;
    Rows out = rows_of(probe, &pairs, probe->rows->set.count);
    return operator_pass_on(&probe->joiner->op, &out, probe->err);
}

/* ---- Any number of rows out. ---- */

/* Lists the next pairs, from the row at `*place` on. */
static uint32_t take_pairs(const Probe *probe, uint32_t *place, uint32_t *restrict places, uint32_t *restrict rights) {
    enum { MOST_STEPS = 64 * VECTOR_ROWS }; /* Between checks of the time. */
    const bool only_new = join_gives_only_right(probe->joiner->join->kind);
    const uint32_t *next = probe->next, end = probe->rows->set.count;
    uint32_t count = 0, steps = 0, at = *place;
    for (; at < end; at++) {
        uint32_t row = probe->cursors[at];
        for (; row && count < VECTOR_ROWS && steps < MOST_STEPS; row = after(next, row), steps++) {
            places[count] = at;
            rights[count] = row;
            count += !only_new || !is_matched(probe->joiner, row);
        }
        probe->cursors[at] = row;
        if (row) break;
    }
    *place = at;
    return count;
}

static bool push_padded(const Probe *probe, const uint32_t *has_match) {
    uint32_t count = probe->rows->set.count, *places = make_numbers(probe, count),
             *nothing = ARENA_ZEROS(&probe->rows->worker->scratch, uint32_t, count, probe->err);
    TRY(places && nothing);
    Pairs pairs = pairs_of(probe, places, nothing);
    pairs.padded = true;
    Rows out = rows_of(probe, &pairs, places_where(has_match, false, count, places));
    return !out.set.count || operator_pass_on(&probe->joiner->op, &out, probe->err);
}

/* `has_match` may be NULL. */
static bool push_pairs(const Probe *probe, uint32_t *has_match) {
    Joiner *joiner = probe->joiner;
    Worker *worker = probe->rows->worker;
    AUTO(worker_resume_batch) HeldBatch held = worker_hold_batch(worker, joiner->spares);
    for (uint32_t place = 0; place < probe->rows->set.count && !joiner->op.satisfied;) {
        worker_start_batch(worker);
        uint32_t *places = make_numbers(probe, VECTOR_ROWS), *rights = make_numbers(probe, VECTOR_ROWS);
        TRY(places && rights && execution_check(joiner->op.run->execution, probe->err));
        Pairs pairs = pairs_of(probe, places, rights);
        pairs.repeats = probe->next != NULL;
        Rows out = rows_of(probe, &pairs, take_pairs(probe, &place, places, rights));
        TRY(keep_matches(probe, &out));
        for (uint32_t i = 0; has_match && i < out.set.count; i++) has_match[places[row_of(&out, i)]] = 1;
        for (uint32_t i = 0; joiner->matched && i < out.set.count; i++) set_matched(joiner, rights[row_of(&out, i)]);
        if (out.set.count && !join_gives_only_right(joiner->join->kind))
            TRY(operator_pass_on(&joiner->op, &out, probe->err));
    }
    return true;
}

/* Flags the rows that had any. */
static const uint32_t *push_pairs_noting(const Probe *probe) {
    uint32_t *has_match = ARENA_ZEROS(&probe->rows->worker->scratch, uint32_t, probe->rows->set.count, probe->err);
    return has_match && push_pairs(probe, has_match) ? has_match : NULL;
}

static bool push_all_matches(const Probe *probe) {
    Joiner *joiner = probe->joiner;
    if (!join_pads_right(joiner->join->kind)) return push_pairs(probe, NULL);
    const uint32_t *has_match = push_pairs_noting(probe);
    TRY(has_match);
    AUTO(worker_resume_batch) HeldBatch held = worker_hold_batch(probe->rows->worker, joiner->spares);
    worker_start_batch(probe->rows->worker);
    return joiner->op.satisfied || push_padded(probe, has_match);
}

/* Without a filter a chain matches as a whole, so whoever first meets it walks it. */
static void match_chains(const Probe *probe) {
    for (uint32_t i = 0; i < probe->rows->set.count; i++) {
        if (is_matched(probe->joiner, probe->cursors[i])) continue;
        for (uint32_t row = probe->cursors[i]; row; row = after(probe->next, row)) set_matched(probe->joiner, row);
    }
}

static bool find_candidates(Probe *probe) {
    Joiner *joiner = probe->joiner;
    const Rows *rows = probe->rows;
    KeyValues *keys = ARENA_ARRAY(&rows->worker->scratch, KeyValues, joiner->key_count, probe->err);
    TRY((probe->keys = keys) && (probe->cursors = make_numbers(probe, rows->set.count)));
    EntryNumbers *known = joiner->known + (size_t)rows->worker->index * joiner->key_count;
    Vector values;
    for (uint32_t k = 0; k < joiner->key_count; k++)
        TRY(program_evaluate(&joiner->left_program, joiner->key_steps[k], rows, &values, probe->err) &&
            key_column_translate(&joiner->key_columns[k], &values, rows, &known[k], &keys[k], probe->err));
    const JoinIndex *index = joiner->key_count > joiner->join->key_count ? &joiner->equal : &joiner->index;
    join_index_find(index, keys, rows->set.count, probe->cursors);
    probe->next = joiner->ordered ? joiner->nearest.next : index->map.next;
    if (!joiner->ordered) return true;
    TRY(program_evaluate(&joiner->left_program, joiner->ordered, rows, &values, probe->err) &&
        vector_flatten(&values, rows->set.count, &rows->worker->scratch, probe->err));
    nearest_seek(&joiner->nearest, &values, rows->set.count, probe->cursors);
    return true;
}

bool probe_push(Operator *op, const Rows *rows, Error *err) {
    Joiner *joiner = (Joiner *)op;
    JoinKind kind = joiner->join->kind;
    Probe probe = {.joiner = joiner, .rows = rows, .err = err};
    if (op->satisfied) return true;
    TRY(find_candidates(&probe));
    if (kind == JOIN_MARK) return push_marked(&probe);
    if (join_gives_only_right(kind)) {
        if (joiner->filter) return push_all_matches(&probe);
        match_chains(&probe);
        return true;
    }
    bool one_each = !probe.next || joiner->ordered || kind == JOIN_SINGLE || join_gives_only_left(kind);
    return one_each ? push_chosen(&probe) : push_all_matches(&probe);
}

const uint32_t *probe_part(Joiner *joiner, const Rows *rows, Error *err) {
    JoinKind kind = joiner->join->kind;
    Probe probe = {.joiner = joiner, .rows = rows, .err = err};
    TRY(find_candidates(&probe));
    if (kind == JOIN_MARK) return mark(&probe);
    if (kind == JOIN_SINGLE) return choose(&probe, SEEK_ONLY);
    return joiner->ordered || join_gives_only_left(kind) ? choose(&probe, SEEK_FIRST) : push_pairs_noting(&probe);
}

static bool push_held_batch(void *context, uint32_t worker_index, size_t task, Error *err) {
    Joiner *joiner = context;
    Operator *op = &joiner->op;
    if (op->next->satisfied) return true;
    Worker *worker = &op->run->workers[worker_index];
    worker_start_batch(worker);
    uint32_t *rights = ARENA_ARRAY(&worker->scratch, uint32_t, VECTOR_ROWS, err), count = 0;
    uint32_t first = (uint32_t)task * VECTOR_ROWS + 1, end = MIN(first + VECTOR_ROWS, joiner->held.count + 1);
    TRY(rights && execution_check(op->run->execution, err));
    for (uint32_t row = first; row < end; row++) {
        rights[count] = row;
        count += is_matched(joiner, row) == (joiner->join->kind == JOIN_RIGHT_SEMI);
    }
    Pairs pairs = {.types = op->plan->types,
                   .left_count = join_gives_only_right(joiner->join->kind) ? 0 : joiner->left_count,
                   .right = joiner->held.columns,
                   .rights = rights};
    Rows out = pairs_rows(&pairs, worker, count, joiner->held.count);
    return !count || operator_push(op->next, &out, err);
}

bool probe_push_held(Joiner *joiner, const Worker *worker, Error *err) {
    size_t count = DIVIDE_UP(joiner->held.count, VECTOR_ROWS);
    if (!worker)
        return pool_run(joiner->output.parallel ? joiner->op.run->execution->pool : NULL, count, push_held_batch,
                        joiner, err);
    for (size_t i = 0; i < count; i++) TRY(push_held_batch(joiner, worker->index, i, err));
    return true;
}
