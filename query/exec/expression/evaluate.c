/* Evaluating steps on a batch of rows. */
#include "query/exec/expression/program.h"

#include "base/cast.h"
#include "query/exec/expression/comparison.h"
#include "query/exec/kernels.h"

/* A step's results for the entries of one dictionary, with one more place for a NULL input. */
typedef struct {
    uint64_t identity;
    Arena arena;
    uint8_t *known;
    Vector results;
    uint32_t filler; /* A code that is safe to fetch for a NULL input. */
    uint64_t rows_seen;
    const uint16_t *lengths; /* Instead of the results, when the dictionary has counted its characters. */
    bool any_null, swept;
    Dictionary dictionary; /* Over the results, when they are text. */
} Memo;

struct StepState {
    /* The last result, and the rows that it was for. */
    uint64_t batch;
    const Source *source;
    RowSet set;
    Vector result;
    union {
        uint32_t filled; /* Rows of a constant. */
        void *call_state;
    };
    Memo *memo;
};

/* What every function below needs. */
typedef struct {
    Program *program;
    StepState *states;
    Worker *worker;
    Arena *scratch;
    Error *err;
    const Step *given; /* If not NULL, the rows' source holds this step's values instead of columns. */
} Evaluator;

static bool evaluate(const Evaluator *ev, const Step *step, const Rows *rows, Vector *out);

static bool evaluate_flat(const Evaluator *ev, const Step *step, const Rows *rows, Vector *out) {
    return evaluate(ev, step, rows, out) && vector_flatten(out, rows->set.count, ev->scratch, ev->err);
}

/* Puts values computed for some places into a full-length vector that is NULL elsewhere. */
static bool spread(const Evaluator *ev, const Vector *some, const uint32_t *places, uint32_t some_count, uint32_t count,
                   Vector *out) {
    Value null = value_null(some->type);
    TRY(vector_fill(out, &null, count, ev->scratch, ev->err));
    vector_scatter(some, places, some_count, out);
    return true;
}

/* Like evaluate_flat, but only the rows flagged as `needed` are sure to be computed, and only they can fail. */
static bool evaluate_where(const Evaluator *ev, const Step *step, const Rows *rows, const uint8_t *needed,
                           Vector *out) {
    uint32_t count = rows->set.count, needed_count = 0;
    for (uint32_t i = 0; i < count; i++) needed_count += needed[i];
    if (needed_count == count || step->expr->kind == EXPR_CONSTANT || (step->total && needed_count > count / 4))
        return evaluate_flat(ev, step, rows, out);
    uint32_t *places = ARENA_ARRAY(ev->scratch, uint32_t, count, ev->err);
    Vector some = {.type = step->expr->type};
    Rows subset;
    TRY(places && rows_subset(rows, places, rows_where(needed, 1, count, places), &subset, ev->err));
    return (!needed_count || evaluate_flat(ev, step, &subset, &some)) &&
           spread(ev, &some, places, needed_count, count, out);
}

/* Adds another vector's NULL rows to `*nulls`, which is never written through. */
static bool unite_nulls(const Evaluator *ev, uint8_t **nulls, uint8_t *more, uint32_t count) {
    if (!more || more == *nulls) return true;
    const uint8_t *before = *nulls;
    TRY(*nulls = before ? arena_alloc(ev->scratch, count, ev->err) : more);
    uint8_t *restrict united = *nulls;
    for (uint32_t i = 0; before && i < count; i++) united[i] = before[i] | more[i];
    return true;
}

static bool evaluate_constant(const Evaluator *ev, const Step *step, uint32_t count, Vector *out) {
    StepState *state = &ev->states[step->number];
    if (state->filled < count) {
        Value value = step->expr->value;
        value.type = step->expr->type;
        state->filled = MIN(count * 4, VECTOR_ROWS);
        TRY(vector_fill(&state->result, &value, state->filled, &ev->worker->arena, ev->err));
        state->result.constant = true;
    }
    *out = state->result;
    return true;
}

static bool evaluate_call(const Evaluator *ev, const Step *step, const Rows *rows, Vector *out) {
    const Expr *expr = step->expr;
    uint32_t count = rows->set.count, flags = expr->function->flags, *places = NULL;
    Vector *args = ARENA_ARRAY(ev->scratch, Vector, expr->arg_count, ev->err), result;
    uint8_t *nulls = NULL;
    TRY(args);
    for (uint32_t i = 0; i < expr->arg_count; i++) {
        TRY(evaluate_flat(ev, step->args[i], rows, &args[i]));
        if (!(flags & FN_STRICT)) continue;
        if (args[i].constant && args[i].nulls) return spread(ev, &(Vector){.type = expr->type}, NULL, 0, count, out);
        TRY(unite_nulls(ev, &nulls, args[i].nulls, count));
        args[i].nulls = NULL;
    }
    StepState *state = &ev->states[step->number];
    Call call = {.args = args,
                 .arg_count = expr->arg_count,
                 .row_count = count,
                 .bounded = step->bounded,
                 .context = &ev->program->run->execution->calls,
                 .scratch = ev->scratch,
                 .arena = &ev->worker->arena,
                 .state = state->call_state};
    if (nulls && !step->bounded && !(flags & FN_TOTAL && flags & FN_PURE)) {
        TRY(places = ARENA_ARRAY(ev->scratch, uint32_t, count, ev->err));
        call.row_count = rows_where(nulls, 0, count, places);
        for (uint32_t i = 0; i < expr->arg_count; i++)
            if (!args[i].constant) TRY(vector_gather(&args[i], places, call.row_count, ev->scratch, &args[i], ev->err));
    }
    TRY(vector_make(&result, expr->type, call.row_count, ev->scratch, ev->err));
    bool ran = !call.row_count || expr->function->run(&call, &result, ev->err);
    state->call_state = call.state;
    TRY(ran);
    if (places) return spread(ev, &result, places, call.row_count, count, out);
    *out = result;
    out->constant = false;
    return unite_nulls(ev, &out->nulls, nulls, count);
}

static bool evaluate_cast(const Evaluator *ev, const Step *step, const Rows *rows, Vector *out) {
    Vector from;
    return evaluate_flat(ev, step->args[0], rows, &from) &&
           cast_vector(&from, rows->set.count, step->expr->type, step->expr->lenient,
                       ev->program->run->execution->calls.zone, ev->scratch, out, ev->err);
}

/* AND is false, and OR true, as soon as one argument is; later arguments skip those rows. */
static bool evaluate_logic(const Evaluator *ev, const Step *step, const Rows *rows, Vector *out) {
    uint32_t count = rows->set.count;
    bool deciding = step->expr->kind == EXPR_OR;
    uint8_t *open = arena_alloc(ev->scratch, count, ev->err), *decided = arena_alloc(ev->scratch, count, ev->err),
            *nulls = NULL;
    TRY(open && decided && vector_make(out, TYPE(BOOLEAN), count, ev->scratch, ev->err));
    memset(open, 1, count);
    for (uint32_t arg = 0; arg < step->expr->arg_count && memchr(open, 1, count); arg++) {
        Vector value;
        TRY(evaluate_where(ev, step->args[arg], rows, open, &value));
        engine_kernels()->flag_truth(&value, deciding, count, decided);
        for (uint32_t i = 0; i < count; i++) open[i] &= decided[i] ^ 1;
        if (value.nulls && !nulls) TRY(nulls = arena_zalloc(ev->scratch, count, ev->err));
        for (uint32_t i = 0; value.nulls && i < count; i++) nulls[i] |= value.nulls[i];
    }
    int64_t *restrict truth = out->integers;
    for (uint32_t i = 0; i < count; i++) truth[i] = open[i] ^ deciding;
    for (uint32_t i = 0; nulls && i < count; i++) nulls[i] &= open[i];
    out->nulls = nulls;
    return true;
}

static void take_rows(const Vector *from, const uint8_t *restrict taken, uint32_t count, Vector *to) {
    if (vector_width(to) == 8) engine_kernels()->blend(from->data, taken, count, to->data);
    for (uint32_t i = 0; vector_width(to) > 8 && i < count; i++)
        if (taken[i]) memcpy(&to->wides[i], &from->wides[i], sizeof(Int128));
    uint8_t *restrict nulls = to->nulls;
    const uint8_t *theirs = from->nulls;
    if (theirs)
        for (uint32_t i = 0; i < count; i++) nulls[i] = (nulls[i] & (taken[i] ^ 1)) | (theirs[i] & taken[i]);
    else
        for (uint32_t i = 0; i < count; i++) nulls[i] &= taken[i] ^ 1;
}

/* Gives the taken rows the code of a constant branch. */
static void take_choice(uint32_t code, bool null, const uint8_t *restrict taken, uint32_t count, Vector *to) {
    uint32_t *restrict codes = to->codes;
    uint8_t *restrict nulls = to->nulls;
    for (uint32_t i = 0; i < count; i++) codes[i] |= code & -(uint32_t)taken[i];
    for (uint32_t i = 0; !null && i < count; i++) nulls[i] &= taken[i] ^ 1;
}

/* CASE and COALESCE. */
static bool evaluate_choice(const Evaluator *ev, const Step *step, const Rows *rows, Vector *out) {
    uint32_t count = rows->set.count, last = step->expr->arg_count - 1;
    uint8_t *open = arena_alloc(ev->scratch, count, ev->err), *taken = arena_alloc(ev->scratch, count, ev->err);
    Value null = value_null(step->expr->type);
    TRY(open && taken && vector_fill(out, &null, count, ev->scratch, ev->err));
    memset(open, 1, count);
    out->dictionary = step->choices;
    for (uint32_t arg = 0; arg <= last && memchr(open, 1, count); arg++) {
        Vector value;
        TRY(evaluate_where(ev, step->args[arg], rows, open, &value));
        if (step->expr->kind == EXPR_CASE && arg < last) {
            engine_kernels()->flag_truth(&value, true, count, taken);
            for (uint32_t i = 0; i < count; i++) taken[i] &= open[i];
            TRY(evaluate_where(ev, step->args[++arg], rows, taken, &value));
        } else {
            memcpy(taken, open, count);
            for (uint32_t i = 0; value.nulls && i < count; i++) taken[i] &= value.nulls[i] ^ 1;
        }
        if (step->choices)
            take_choice(arg / 2, value.nulls, taken, count, out);
        else
            take_rows(&value, taken, count, out);
        for (uint32_t i = 0; i < count; i++) open[i] &= taken[i] ^ 1;
    }
    if (!memchr(out->nulls, 1, count)) out->nulls = NULL;
    return true;
}

/* NOT, IS NULL, comparisons and lists. */
static bool evaluate_test(const Evaluator *ev, const Step *step, const Rows *rows, Vector *out) {
    const Expr *expr = step->expr;
    uint32_t count = rows->set.count;
    Vector left, right;
    TRY(evaluate(ev, step->args[0], rows, &left) && vector_make(out, TYPE(BOOLEAN), count, ev->scratch, ev->err));
    int64_t *restrict truth = out->integers;
    if (expr->kind == EXPR_IS_NULL) {
        for (uint32_t i = 0; i < count; i++) truth[i] = vector_is_null(&left, i);
        return true;
    }
    TRY(vector_flatten(&left, count, ev->scratch, ev->err));
    out->nulls = left.nulls;
    if (expr->kind == EXPR_COMPARE) {
        TRY(evaluate_flat(ev, step->args[1], rows, &right) && unite_nulls(ev, &out->nulls, right.nulls, count));
        compare_vectors(&left, &right, expr->comparison, count, truth);
    } else if (expr->kind == EXPR_NOT) {
        for (uint32_t i = 0; i < count; i++) truth[i] = left.integers[i] ^ 1;
    } else {
        find_in_list(expr, &left, count, truth);
    }
    return true;
}

static bool evaluate_rows(const Evaluator *ev, const Step *step, const Rows *rows, Vector *out) {
    switch (step->expr->kind) {
    case EXPR_COLUMN: return rows_read(rows, step->column, out, ev->err);
    case EXPR_CAST: return evaluate_cast(ev, step, rows, out);
    case EXPR_CALL: return evaluate_call(ev, step, rows, out);
    case EXPR_AND:
    case EXPR_OR: return evaluate_logic(ev, step, rows, out);
    case EXPR_CASE:
    case EXPR_COALESCE: return evaluate_choice(ev, step, rows, out);
    default: return evaluate_test(ev, step, rows, out);
    }
}

/* ---- Once per dictionary entry. Only entries that rows really have are computed, so no other can raise an error. ----
 */

static void release_memo(void *memo) { arena_release(&((Memo *)memo)->arena); }

static Memo *memo_for(const Evaluator *ev, const Step *step, const Dictionary *dictionary) {
    StepState *state = &ev->states[step->number];
    if (!state->memo) {
        TRY(state->memo = ARENA_NEW(&ev->worker->arena, Memo, ev->err));
        state->memo->arena = arena_make(ev->scratch->budget);
        TRY(arena_defer(&ev->worker->arena, release_memo, state->memo, ev->err));
    }
    Memo *memo = state->memo;
    if (memo->identity == dictionary->identity) return memo;
    uint32_t places = dictionary->count + 1;
    arena_reset(&memo->arena);
    memo->identity = 0;
    TRY(vector_make(&memo->results, step->expr->type, places, &memo->arena, ev->err));
    TRY((memo->known = arena_zalloc(&memo->arena, places, ev->err)) &&
        (memo->results.nulls = arena_alloc(&memo->arena, places, ev->err)));
    memo->dictionary = dictionary_of(memo->results.texts, places);
    memo->any_null = memo->swept = false;
    memo->rows_seen = 0;
    memo->lengths = NULL;
    memo->identity = dictionary->identity;
    return memo;
}

/* A memo cannot spill, so it takes only a small part of what is free. Past that, rows are evaluated one by one. */
static bool can_afford_memo(const Evaluator *ev, const Step *step, const Dictionary *dictionary) {
    const Memo *memo = ev->states[step->number].memo;
    if (dictionary->count <= VECTOR_ROWS) return true;
    size_t size = memo && memo->identity == dictionary->identity
                      ? memo->arena.size / 2
                      : dictionary->count * (layout_size(type_layout(step->expr->type)) + 2);
    return size <= budget_room(ev->scratch->budget) / 16;
}

/* Evaluates the step on entries, where the dictionary's count stands for NULL, and remembers the results. */
static bool learn_entries(const Evaluator *ev, const Step *step, const Dictionary *dictionary, const uint32_t *entries,
                          uint32_t count, Memo *memo) {
    Vector *input = ARENA_NEW(ev->scratch, Vector, ev->err), results;
    VectorSource *source = ARENA_NEW(ev->scratch, VectorSource, ev->err);
    uint32_t *codes = ARENA_ARRAY(ev->scratch, uint32_t, count, ev->err);
    TRY(input && source && codes);
    *input = (Vector){.type = step->input->expr->type, .codes = codes, .dictionary = dictionary};
    for (uint32_t i = 0; i < count; i++) {
        codes[i] = entries[i];
        if (entries[i] < dictionary->count) continue;
        TRY(input->nulls = arena_zalloc(ev->scratch, count, ev->err));
        input->nulls[i] = 1;
        codes[i] = memo->filler;
    }
    TRY(vector_flatten(input, count, ev->scratch, ev->err));
    *source = single_vector_source(input);
    Evaluator on_entries = *ev;
    on_entries.given = step->input;
    TRY(evaluate_rows(&on_entries, step, &(Rows){&source->source, ev->worker, {.count = count}}, &results));
    TRY(vector_flatten(&results, count, ev->scratch, ev->err));
    vector_scatter(&results, entries, count, &memo->results);
    memo->any_null |= results.nulls != NULL;
    for (uint32_t i = 0; type_layout(results.type) == LAYOUT_TEXT && i < count; i++) {
        Bytes *text = &memo->results.texts[entries[i]];
        TRY(text->data = arena_text(&memo->arena, *text, ev->err));
    }
    return true;
}

/* Once it is clear that most entries will be needed, takes the rest in order, which reads a large dictionary several
 * times faster. An entry that fails may be in no row, so it is left to fail when one has it. */
static bool sweep_entries(const Evaluator *outer, const Step *step, const Dictionary *dictionary, Memo *memo) {
    Worker *worker = outer->worker;
    const Worker before = *worker; /* The batch in hand keeps its memory while others come and go. */
    worker->scratch = arena_make(before.scratch.budget);
    bool learnt = memo->swept = true;
    for (uint32_t next = 0; learnt && next < dictionary->count && can_afford_memo(outer, step, dictionary);) {
        uint32_t entries[VECTOR_ROWS], count = 0;
        for (; count < VECTOR_ROWS && next < dictionary->count; next++) {
            entries[count] = next;
            count += !memo->known[next];
        }
        worker_start_batch(worker);
        learnt = execution_check(outer->program->run->execution, outer->err) &&
                 (!count || learn_entries(outer, step, dictionary, entries, count, memo));
        for (uint32_t i = 0; learnt && i < count; i++) memo->known[entries[i]] = 1;
    }
    arena_release(&worker->scratch);
    worker->scratch = before.scratch;
    worker->batch = before.batch;
    return learnt || outer->err->code == ERR_DATA || outer->err->code == ERR_LIMIT || outer->err->code == ERR_INVALID;
}

/* The sweep for a text's length decodes nothing, and its table is small enough to stay in the cache. */
static bool sweep_lengths(const Evaluator *ev, const Step *step, const Dictionary *dictionary, Memo *memo) {
    if (step->expr->kind != EXPR_CALL || !(step->expr->function->flags & FN_COUNTS_CHARACTERS) ||
        step->args[0] != step->input || !dictionary->count_characters)
        return true;
    uint16_t *lengths = ARENA_ARRAY(&memo->arena, uint16_t, dictionary->count, ev->err);
    if (lengths && (memo->swept = dictionary->count_characters(dictionary, lengths))) memo->lengths = lengths;
    return lengths;
}

static bool gather_lengths(const Evaluator *ev, const Memo *memo, const Vector *input, uint32_t count, Vector *out) {
    TRY(vector_make(out, TYPE(BIGINT), count, ev->scratch, ev->err));
    for (uint32_t i = 0; i < count; i++) out->integers[i] = memo->lengths[input->codes[i]];
    out->nulls = input->nulls;
    return true;
}

static bool evaluate_entries(const Evaluator *ev, const Step *step, const Vector *input, const Rows *rows,
                             Vector *out) {
    enum { ENTRIES_WORTH_SWEEPING = 16 * VECTOR_ROWS };
    uint32_t count = rows->set.count, entry_count = input->dictionary->count;
    Memo *memo = memo_for(ev, step, input->dictionary);
    uint32_t *entries = input->codes, *unknown = ARENA_ARRAY(ev->scratch, uint32_t, count, ev->err), unknown_count = 0;
    TRY(memo && unknown);
    memo->rows_seen += count;
    if (!memo->swept && input->dictionary->sorted && entry_count >= ENTRIES_WORTH_SWEEPING &&
        memo->rows_seen > entry_count / 16 && rows->source->expected_rows > 2 * (uint64_t)entry_count)
        TRY(sweep_lengths(ev, step, input->dictionary, memo) &&
            (memo->swept || sweep_entries(ev, step, input->dictionary, memo)));
    if (memo->lengths) return gather_lengths(ev, memo, input, count, out);
    if (input->nulls) {
        TRY(entries = arena_zalloc(ev->scratch, count * sizeof *entries, ev->err));
        engine_kernels()->place_codes(input->codes, input->nulls, input->dictionary->count + 1, count, entries);
    }
    uint8_t *restrict known = memo->known;
    for (uint32_t i = 0; i < count; i++) {
        if (LIKELY(known[entries[i]])) continue;
        known[entries[i]] = 1;
        unknown[unknown_count++] = entries[i];
    }
    memo->filler = input->codes[0];
    if (unknown_count) TRY(learn_entries(ev, step, input->dictionary, unknown, unknown_count, memo));
    Vector results = memo->results;
    if (!memo->any_null) results.nulls = NULL;
    if (type_layout(results.type) != LAYOUT_TEXT)
        return vector_gather(&results, entries, count, ev->scratch, out, ev->err);
    *out = (Vector){.type = results.type, .codes = entries, .dictionary = &memo->dictionary};
    if (results.nulls) TRY(out->nulls = arena_alloc(ev->scratch, count, ev->err));
    for (uint32_t i = 0; results.nulls && i < count; i++) out->nulls[i] = results.nulls[entries[i]];
    return true;
}

static bool count_skipped(const Evaluator *ev, const Step *step, const Rows *rows, const Vector *result) {
    Vector arg;
    uint32_t skipped = 0;
    if (!result->nulls) return true;
    TRY(evaluate(ev, step->args[0], rows, &arg));
    for (uint32_t i = 0; i < rows->set.count; i++) skipped += result->nulls[i];
    for (uint32_t i = 0; arg.nulls && i < rows->set.count; i++) skipped -= arg.nulls[i];
    if (skipped) ev->program->run->execution->calls.skipped_values += skipped;
    return true;
}

static bool evaluate(const Evaluator *ev, const Step *step, const Rows *rows, Vector *out) {
    if (step->expr->kind == EXPR_CONSTANT) return evaluate_constant(ev, step, rows->set.count, out);
    if (step == ev->given) return rows_read(rows, 0, out, ev->err);
    StepState *state = &ev->states[step->number];
    RowSet set = rows->set;
    if (state->batch != ev->worker->batch || state->source != rows->source || state->set.ids != set.ids ||
        state->set.first != set.first || state->set.count != set.count) {
        Vector input = {0};
        if (step->per_entry) TRY(evaluate(ev, step->input, rows, &input));
        if (input.dictionary && worth_remembering(input.dictionary, rows->source) &&
            can_afford_memo(ev, step, input.dictionary))
            TRY(evaluate_entries(ev, step, &input, rows, out));
        else
            TRY(evaluate_rows(ev, step, rows, out));
        if (step->expr->kind == EXPR_CALL && step->expr->function->flags & FN_SKIPS)
            TRY(count_skipped(ev, step, rows, out));
        state->batch = ev->worker->batch;
        state->source = rows->source;
        state->set = set;
        state->result = *out;
    }
    *out = state->result;
    return true;
}

bool program_evaluate(Program *program, const Step *step, const Rows *rows, Vector *out, Error *err) {
    Worker *worker = rows->worker;
    /* An expression's cost has no bound, so a morsel is too long to wait for a cancel or a timeout. */
    if (step->input != step && rows->set.count >= VECTOR_ROWS / 16) TRY(execution_check(program->run->execution, err));
    StepState **states = &program->states[worker->index];
    if (!*states) TRY(*states = ARENA_ZEROS(&worker->arena, StepState, program->step_count, err));
    return evaluate(&(Evaluator){program, *states, worker, &worker->scratch, err}, step, rows, out);
}

bool program_select(Program *program, const Step *step, const Rows *rows, uint32_t *places, uint32_t *count,
                    Error *err) {
    Vector truth;
    uint8_t flags[VECTOR_ROWS];
    TRY(program_evaluate(program, step, rows, &truth, err));
    engine_kernels()->flag_truth(&truth, true, rows->set.count, flags);
    *count = rows_where(flags, 1, rows->set.count, places);
    return true;
}
