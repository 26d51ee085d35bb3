#include "query/exec/join/passes.h"

#include "query/exec/join/footprint.h"
#include "query/exec/pairs.h"

enum { LEAST_ALLOWANCE = 32 << 10 };

static bool keeps_one_match(const Join *join) { return join->order || join->kind == JOIN_SINGLE; }
static bool depends_on_all_parts(const Join *join) {
    return join->order || join_pads_right(join->kind) || join_gives_only_left(join->kind);
}

/* The held column for each value that a row keeps of its one match: the right side's columns, then ASOF's. */
static uint32_t kept_value(const Joiner *joiner, uint32_t number) {
    return number < joiner->right_count ? number : joiner->right_count + joiner->key_count;
}

bool passes_open(Passes *passes, const JoinSide *left, Error *err) {
    Joiner *joiner = passes->joiner;
    uint32_t own_count = passes->own_count = left->stored_count;
    uint32_t kept_count = keeps_one_match(joiner->join) ? joiner->right_count + (joiner->join->order != 0) : 0;
    passes->column_count = own_count + 1 + kept_count;
    TRY(passes->types = ARENA_ARRAY(&joiner->arena, Type, passes->column_count, err));
    copy_bytes(passes->types, left->types, own_count * sizeof(Type));
    passes->types[own_count] = TYPE(BOOLEAN);
    for (uint32_t i = 0; i < kept_count; i++)
        passes->types[own_count + 1 + i] = joiner->right.types[joiner->right.places[kept_value(joiner, i)]];
    return true;
}

size_t passes_allowance(const Passes *passes) {
    return MAX(spill_allowance(passes->joiner->op.run->execution, passes->held) / passes->worker_count,
               LEAST_ALLOWANCE);
}

typedef struct {
    Passes *passes;
    Worker *worker;
    PileReader right, doubtful;
    Joiner part; /* The join, with a part of the right side as its held rows. */
    size_t held;
    uint64_t left_rows;
    SpillStream *unsettled; /* NULL in the last pass, and when nothing is written back. */
    SpillStream *unmatched;
    Error *err;
} Pass;

/* ---- A part of the right side. ---- */

/* NULL when all have been read. */
static PileReader *right_rows_left(Pass *pass) {
    return pile_has_more(&pass->right) ? &pass->right : pile_has_more(&pass->doubtful) ? &pass->doubtful : NULL;
}

static void release_part(Pass *pass) {
    arena_release(&pass->part.arena);
    pass->passes->held -= pass->held;
    pass->held = 0;
}

static bool hold_part(Pass *pass) {
    Joiner *part = &pass->part;
    size_t allowance = passes_allowance(pass->passes);
    *part = *pass->passes->joiner;
    part->arena = arena_make(part->arena.budget);
    Holder *holder = holder_make(part->right.types, part->right.stored_count, 1, &part->arena, pass->err);
    TRY(holder);
    HeldSize size = {0};
    for (PileReader *reader;
         (reader = right_rows_left(pass)) && join_footprint(part, size, pass->passes->stretches) < allowance &&
         size.rows < INT32_MAX - VECTOR_ROWS;
         size = holder_size(holder, 0)) {
        Batch batch;
        TRY(pile_read(reader, pass->worker, &batch, pass->err));
        VectorSource source = vector_source(batch.columns, 0);
        TRY(holder_add(holder, 0, batch.columns, &(Rows){&source.source, pass->worker, {.count = batch.row_count}},
                       pass->err));
    }
    TRY(joiner_hold(part, holder, pass->err) && joiner_index(part, pass->err) && joiner_await_left(part, pass->err));
    pass->passes->held += pass->held = part->arena.size + size.text_bytes;
    return true;
}

/* ---- What is known of each left row. ---- */

/* The rows' own columns, and after them copies of what is known, flat and with NULL flags, which may be changed. */
static Vector *recall(const Pass *pass, const Batch *batch) {
    const Passes *passes = pass->passes;
    Arena *scratch = &pass->worker->scratch;
    Vector *columns = ARENA_ARRAY(scratch, Vector, passes->column_count, pass->err);
    TRY(columns);
    copy_bytes(columns, batch->columns, batch->column_count * sizeof *columns);
    for (uint32_t c = passes->own_count; c < passes->column_count; c++) {
        Value initial = c == passes->own_count ? (Value){.type = TYPE(BOOLEAN)} : value_null(passes->types[c]);
        if (c >= batch->column_count) TRY(vector_fill(&columns[c], &initial, batch->row_count, scratch, pass->err));
        if (!columns[c].nulls) TRY(columns[c].nulls = arena_zalloc(scratch, batch->row_count, pass->err));
    }
    return columns;
}

static void learn_marks(Vector *known, const uint32_t *marks, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        known->integers[i] = (known->integers[i] && !known->nulls[i]) || marks[i] == MARK_TRUE;
        known->nulls[i] = !known->integers[i] && (known->nulls[i] || marks[i] == MARK_NULL);
    }
}

/* One of the values that rows keep, for the held rows given. */
static bool read_held(const Pass *pass, uint32_t value, const uint32_t *rows, uint32_t count, Vector *out) {
    Arena *scratch = &pass->worker->scratch;
    return vector_gather(&pass->part.held.columns[kept_value(&pass->part, value)], rows, count, scratch, out,
                         pass->err) &&
           vector_flatten(out, count, scratch, pass->err);
}

/* `known` is the BOOLEAN column, and those that follow. */
static bool learn_one_match(const Pass *pass, Vector *known, const uint32_t *found, uint32_t count) {
    const Joiner *part = &pass->part;
    Comparison order = part->join->order;
    uint32_t places[VECTOR_ROWS], rows[VECTOR_ROWS], better_count = 0;
    Vector values;
    if (order) TRY(read_held(pass, part->right_count, found, count, &values));
    for (uint32_t i = 0; i < count; i++) {
        if (!found[i]) continue;
        if (known->integers[i]) {
            if (!order) return probe_second_match(pass->err);
            Value now = vector_get(&values, i), before = vector_get(&known[1 + part->right_count], i);
            int outcome = value_compare(&now, &before);
            if (order & COMPARE_GREATER ? outcome <= 0 : outcome >= 0) continue;
        }
        known->integers[i] = 1;
        places[better_count] = i;
        rows[better_count++] = found[i];
    }
    for (uint32_t c = 0; c < part->right_count + (order != 0); c++) {
        TRY(read_held(pass, c, rows, better_count, &values));
        vector_scatter(&values, places, better_count, &known[1 + c]);
    }
    return true;
}

static bool learn(const Pass *pass, Vector *known, const uint32_t *found, uint32_t count) {
    const Join *join = pass->part.join;
    if (keeps_one_match(join)) return learn_one_match(pass, known, found, count);
    if (join->kind == JOIN_MARK) learn_marks(known, found, count);
    for (uint32_t i = 0; join->kind != JOIN_MARK && i < count; i++) known->integers[i] |= found[i] != 0;
    return true;
}

/* Whether a settled row is still to be passed on. The pairs of a row with many matches already have been. */
static bool is_passed_on(const Join *join, bool matched) {
    if (join->kind == JOIN_MARK || (keeps_one_match(join) && join_pads_right(join->kind))) return true;
    return matched == join_needs_match(join->kind);
}

static bool pass_on(Pass *pass, const Rows *rows, Vector *known, const uint32_t *places, uint32_t count) {
    static const uint32_t no_rows[VECTOR_ROWS];
    Joiner *part = &pass->part;
    Pairs pairs = {.left_count = part->left_count, .left = rows, .right = known};
    if (!memchr(known->nulls, 1, rows->set.count)) known->nulls = NULL;
    if (keeps_one_match(part->join)) {
        pairs.right = known + 1;
        for (uint32_t c = 0; c < part->right_count; c++)
            if (!part->output.columns[part->left_count + c].nullable) known[1 + c].nulls = NULL;
    } else if (join_pads_right(part->join->kind)) {
        pairs.right = part->held.columns;
        pairs.rights = no_rows;
        pairs.padded = true;
    }
    Rows out = pairs_rows(&pairs, pass->worker, rows->set.count, pass->left_rows);
    return rows_subset(&out, places, count, &out, pass->err) && operator_pass_on(&part->op, &out, pass->err);
}

static bool probe_and_settle(Pass *pass, const Batch *batch, const Rows *rows) {
    const Join *join = pass->part.join;
    uint32_t count = batch->row_count, open[VECTOR_ROWS], open_count = 0, passed[VECTOR_ROWS], passed_count = 0;
    const uint32_t *found = probe_part(&pass->part, rows, pass->err);
    Vector *columns = found ? recall(pass, batch) : NULL;
    TRY(columns);
    Vector *known = columns + pass->passes->own_count;
    TRY(learn(pass, known, found, count));
    bool match_settles = join_gives_only_left(join->kind), null_settles = !pile_has_more(&pass->right);
    for (uint32_t i = 0; i < count; i++) {
        if (pass->unsettled ? !(match_settles && known->integers[i]) && !(null_settles && known->nulls[i])
                            : pass->unmatched && !known->integers[i])
            open[open_count++] = i;
        else if (is_passed_on(join, known->integers[i]))
            passed[passed_count++] = i;
    }
    TRY(!open_count || spill_append(pass->unsettled ? pass->unsettled : pass->unmatched, pass->worker, columns, open,
                                    open_count, pass->err));
    return !passed_count || pass->part.op.satisfied || pass_on(pass, rows, known, passed, passed_count);
}

/* ---- The passes. ---- */

static bool pass_over(Pass *pass, Pile left, bool settles) {
    Joiner *part = &pass->part;
    for (PileReader reader = {left}; pile_has_more(&reader) && !part->op.satisfied;) {
        Batch batch;
        TRY(pile_read(&reader, pass->worker, &batch, pass->err));
        VectorSource source = vector_source(batch.columns, pass->left_rows);
        Rows rows = {&source.source, pass->worker, {.count = batch.row_count}};
        TRY(settles ? probe_and_settle(pass, &batch, &rows) : probe_push(&part->op, &rows, pass->err));
    }
    TRY(!pass->unsettled || spill_flush(pass->unsettled, pass->worker, pass->err));
    return !part->matched || probe_push_held(part, pass->worker, pass->err);
}

bool passes_join(Passes *passes, Worker *worker, Piles piles, Error *err) {
    const Joiner *joiner = passes->joiner;
    const Join *join = joiner->join;
    AUTO(release_part)
    Pass pass = {passes, worker, {piles.right}, {piles.doubtful}, .unmatched = piles.unmatched, .err = err};
    Pile left = piles.left;
    SpillStream *written = NULL; /* After a failure, streams go with their file. */
    bool last = !right_rows_left(&pass) && join_needs_match(join->kind) && !piles.unmatched;
    while (!last && !joiner->op.next->satisfied) {
        pass.left_rows = pile_size(left).rows;
        if (!pass.left_rows && !join_pads_left(join->kind) && join->kind != JOIN_RIGHT_ANTI) break;
        TRY(hold_part(&pass));
        last = !right_rows_left(&pass);
        pass.unsettled = NULL;
        if (!last && depends_on_all_parts(join)) {
            size_t buffer_size = spill_buffer_size(joiner->op.run->execution, 0, passes->worker_count);
            TRY(pass.unsettled =
                    spill_stream_make(passes->file, passes->types, passes->column_count, buffer_size, err));
        }
        TRY(pass_over(&pass, left, pass.unsettled || written || piles.unmatched));
        release_part(&pass);
        spill_drop(written);
        written = pass.unsettled;
        if (written) left = (Pile){&written, 1};
    }
    spill_drop(written);
    return true;
}
