#include "query/exec/join/join.h"

#include "query/exec/join/right_side.h"
#include "query/exec/join/spilled.h"

enum { ROWS_WORTH_THREADS = 1 << 16 };

/* ---- A JOIN_MARK's test as more keys. ---- */

enum { READS_LEFT = 1, READS_RIGHT = 2 };

static unsigned sides_read(const Expr *expr, uint32_t left_count) {
    unsigned sides = expr->kind != EXPR_COLUMN ? 0 : expr->column < left_count ? READS_LEFT : READS_RIGHT;
    for (uint32_t i = 0; i < expr->arg_count; i++) sides |= sides_read(expr->args[i], left_count);
    return sides;
}

static const Expr *over_right_side(const Expr *expr, uint32_t left_count, Arena *arena, Error *err) {
    if (expr->kind == EXPR_COLUMN) return expr_column(expr->column - left_count, expr->type, arena, err);
    Expr *copy = ARENA_NEW(arena, Expr, err);
    TRY(copy);
    *copy = *expr;
    TRY(copy->args = ARENA_ARRAY(arena, const Expr *, expr->arg_count, err));
    for (uint32_t i = 0; i < expr->arg_count; i++)
        TRY(copy->args[i] = over_right_side(expr->args[i], left_count, arena, err));
    return copy;
}

/* Does nothing unless the test is equalities between the sides. Keys are computed for every row, so where only some
 * pairs would be tested they must be unable to fail. */
static bool add_tested_keys(Joiner *joiner, Error *err) {
    Run *run = joiner->op.run;
    const Expr *test = joiner->join->test;
    Program program;
    const Step *step;
    TRY(program_start(&program, run, &(Shape){0}, err) && (step = program_add(&program, test, err)));
    if (!step->pure || (!step->total && (joiner->join->key_count || joiner->op.plan->filter))) return true;
    uint32_t count = joiner->key_count;
    for (uint32_t i = 0; i < (test->kind == EXPR_AND ? test->arg_count : 1); i++) {
        const Expr *term = test->kind == EXPR_AND ? test->args[i] : test;
        if (term->kind != EXPR_COMPARE || term->comparison != COMPARE_EQUAL) return true;
        unsigned sides[] = {sides_read(term->args[0], joiner->left_count),
                            sides_read(term->args[1], joiner->left_count)};
        bool swapped = sides[0] & READS_RIGHT;
        if (sides[swapped] & READS_RIGHT || sides[!swapped] & READS_LEFT) return true;
        JoinKey key = {term->args[swapped], over_right_side(term->args[!swapped], joiner->left_count, run->arena, err)};
        TRY(key.right && ARENA_PUSH(run->arena, joiner->keys, count, key, err));
    }
    joiner->key_count = count;
    return true;
}

/* ---- The right side. ---- */

bool joiner_hold(Joiner *joiner, Holder *holder, Error *err) {
    HeldRows *held = &joiner->held;
    Vector *stored;
    TRY(holder_finish(holder, joiner->op.run->execution, &stored, &held->count, err) &&
        (held->columns = ARENA_ARRAY(&joiner->arena, Vector, joiner->right.value_count, err)));
    for (uint32_t i = 0; i < joiner->right.value_count; i++) held->columns[i] = stored[joiner->right.places[i]];
    return true;
}

static bool index_tested_keys(Joiner *joiner, Error *err) {
    const Execution *execution = joiner->op.run->execution;
    const KeyColumn *keys = joiner->key_columns;
    uint32_t count = joiner->held.count;
    KeyList rows = {.count = count, .members_only = !joiner->op.plan->filter};
    TRY(join_index_build(&joiner->equal, keys, joiner->key_count, rows, execution, &joiner->arena, err));
    uint8_t *certain = NULL;
    for (const KeyColumn *key = keys + joiner->join->key_count; key < keys + joiner->key_count; key++) {
        if (!key->held.nulls) continue;
        if (!certain) {
            TRY(certain = arena_alloc(&joiner->arena, count + 1, err));
            memset(certain, 1, count + 1);
        }
        for (uint32_t row = 1; row <= count; row++) certain[row] &= key->held.nulls[row] ^ 1;
    }
    return !certain || join_index_build(&joiner->doubtful, keys, joiner->join->key_count,
                                        (KeyList){.skipped = certain, .count = count}, execution, &joiner->arena, err);
}

bool joiner_index(Joiner *joiner, Error *err) {
    const Operator *op = &joiner->op;
    const Join *join = joiner->join;
    const Execution *execution = op->run->execution;
    Arena *arena = &joiner->arena;
    const Vector *keys = joiner->held.columns + joiner->right_count, *ordered = keys + joiner->key_count;
    uint32_t count = joiner->held.count;
    TRY(joiner->key_columns = ARENA_ARRAY(arena, KeyColumn, joiner->key_count, err));
    for (uint32_t k = 0; k < joiner->key_count; k++)
        TRY(key_column_start(&joiner->key_columns[k], &keys[k], count, joiner->keys[k].nulls_match, execution, arena,
                             err));
    if (joiner->key_count > join->key_count) return index_tested_keys(joiner, err);
    KeyList rows = {.skipped = join->order ? ordered->nulls : NULL,
                    .count = count,
                    .members_only = joiner_needs_only_members(joiner)};
    TRY(join_index_build(&joiner->index, joiner->key_columns, join->key_count, rows, execution, arena, err));
    if (join_pads_left(join->kind) || join_gives_only_right(join->kind))
        TRY(joiner->matched = arena_zalloc(arena, count + 1, err));
    return !join->order || nearest_build(&joiner->nearest, &joiner->index, *ordered, count, join->order, arena, err);
}

bool join_index_held(Operator *op, Error *err) {
    Joiner *joiner = (Joiner *)op;
    if (!joiner->members) return joiner_index(joiner, err);
    if (joiner->spilled) {
        op->parallel = true;
        return true;
    }
    TRY(joiner->key_columns = ARENA_NEW(&joiner->arena, KeyColumn, err));
    joiner->index = (JoinIndex){joiner->key_columns, 1, .map = *joiner->members};
    return true;
}

bool join_needs_left(const Operator *op) {
    const Joiner *joiner = (const Joiner *)op;
    return joiner->spilled || joiner->index.map.row_count || !join_needs_match(joiner->join->kind);
}

static const KeySet *key_set_of(Joiner *joiner, uint32_t key, Error *err) {
    if (!joiner->members)
        return key_set_make(&joiner->held.columns[joiner->right_count + key], joiner->held.count,
                            joiner->index.packing ? NULL : &joiner->index.map, joiner->op.run->execution,
                            &joiner->arena, err);
    KeySet *keys = ARENA_NEW(&joiner->arena, KeySet, err);
    if (keys && joiner->members[key].bits) keys->map = &joiner->members[key];
    return keys;
}

bool join_add_key_filters(Operator *op, KeyFilters *filters, Error *err) {
    Joiner *joiner = (Joiner *)op;
    const Join *join = joiner->join;
    for (uint32_t k = 0; join_needs_match(join->kind) && k < join->key_count; k++) {
        bool nullable = joiner->held.facts[joiner->right_count + k].nullable;
        if (join->keys[k].left->kind != EXPR_COLUMN || (join->keys[k].nulls_match && nullable)) continue;
        const KeySet *keys = key_set_of(joiner, k, err);
        TRY(keys);
        key_filters_add(filters, keys, join->keys[k].left->column);
    }
    return true;
}

/* ---- The left side. ---- */

static uint64_t most_rows_out(const Joiner *joiner, uint64_t left_rows) {
    JoinKind kind = joiner->join->kind;
    const KeyMap *map = &joiner->index.map;
    uint64_t right_rows = joiner->spilled ? spilled_right_rows(joiner->spilled) : joiner->held.count;
    if (join_gives_only_right(kind)) return right_rows;
    if (join_gives_only_left(kind) || kind == JOIN_SINGLE || joiner->join->order) return left_rows;
    Uint128 most = (Uint128)left_rows * (joiner->spilled ? right_rows : map->row_count - map->key_count + 1);
    return (uint64_t)MIN(most + (join_pads_left(kind) ? right_rows : 0), UINT64_MAX);
}

static bool describe_output(Joiner *joiner, const Shape *input, const Facts *pair, Error *err) {
    const Operator *op = &joiner->op;
    JoinKind kind = joiner->join->kind;
    Facts *facts = ARENA_ARRAY(op->run->arena, Facts, op->plan->column_count, err);
    TRY(facts);
    for (uint32_t i = 0; i < op->plan->column_count; i++) {
        if (join_gives_only_right(kind)) {
            facts[i] = joiner->held.facts[i];
        } else if (kind == JOIN_MARK && i == joiner->left_count) {
            facts[i] = (Facts){{0, 1, 1}, joiner->test != NULL};
        } else {
            facts[i] = pair[i];
            facts[i].nullable |= i < joiner->left_count ? join_pads_left(kind) : join_pads_right(kind);
        }
    }
    bool many_held =
        (joiner->spilled || (joiner->matched && joiner->held.count >= ROWS_WORTH_THREADS)) && op->run->worker_count > 1;
    joiner->output = (Shape){facts, most_rows_out(joiner, input->most_rows),
                             op->next->parallel && (many_held || (input->parallel && !join_gives_only_right(kind)))};
    return true;
}

/* `values` are the keys, and then what ASOF orders by. */
static bool compile_left(Joiner *joiner, const Shape *input, const Expr *const *values, Error *err) {
    Run *run = joiner->op.run;
    TRY(program_start(&joiner->left_program, run, input, err) &&
        (joiner->key_steps = ARENA_ARRAY(run->arena, const Step *, joiner->key_count, err)));
    for (uint32_t k = 0; k < joiner->key_count; k++)
        TRY(joiner->key_steps[k] = program_add(&joiner->left_program, values[k], err));
    return !joiner->join->order ||
           (joiner->ordered = program_add(&joiner->left_program, values[joiner->key_count], err));
}

/* Rows that come back from disk bring their keys with them, so that each is computed once. */
static bool open_left(Joiner *joiner, const Shape *input, Error *err) {
    Arena *arena = joiner->op.run->arena;
    const Expr **values = ARENA_ARRAY(arena, const Expr *, joiner->key_count + 1, err);
    TRY(values);
    uint32_t count = 0;
    for (; count < joiner->key_count; count++) values[count] = joiner->keys[count].left;
    if (joiner->join->order) values[count++] = joiner->join->ordered.left;
    if (!joiner->spilled) return compile_left(joiner, input, values, err) && joiner_await_left(joiner, err);
    const JoinSide *left = spilled_open_left(joiner->spilled, input, values, count, err);
    TRY(left);
    for (uint32_t i = 0; i < count; i++)
        TRY(values[i] = expr_column(left->places[joiner->left_count + i], values[i]->type, arena, err));
    return compile_left(joiner, &(Shape){left->facts, input->most_rows, true}, values, err);
}

static void release_known(void *known) { buffer_release(&((EntryNumbers *)known)->numbers); }

bool joiner_await_left(Joiner *joiner, Error *err) {
    const Run *run = joiner->op.run;
    size_t known_count = (size_t)run->worker_count * joiner->key_count;
    TRY(joiner->known = ARENA_ZEROS(&joiner->arena, EntryNumbers, known_count, err));
    for (size_t i = 0; i < known_count; i++) TRY(arena_defer(&joiner->arena, release_known, &joiner->known[i], err));
    /* With tested keys, only a left row that has a NULL to test needs the index by the plan's keys alone. */
    for (uint32_t k = joiner->join->key_count; k < joiner->key_count; k++)
        if (joiner->key_steps[k]->facts.nullable)
            return join_index_build(&joiner->index, joiner->key_columns, joiner->join->key_count,
                                    (KeyList){.count = joiner->held.count}, run->execution, &joiner->arena, err);
    return true;
}

static bool open_join(Operator *op, const Shape *input, Error *err) {
    Joiner *joiner = (Joiner *)op;
    uint32_t left_count = joiner->left_count;
    Facts *pair = ARENA_ARRAY(op->run->arena, Facts, left_count + joiner->right_count, err);
    TRY(pair && open_left(joiner, input, err) && (joiner->spares = run_spare_arenas(op->run, err)));
    for (uint32_t i = 0; i < left_count; i++) pair[i] = input->columns ? input->columns[i] : FACTS_UNKNOWN;
    for (uint32_t i = 0; i < joiner->right_count; i++) pair[left_count + i] = joiner->held.facts[i];
    TRY(program_start(&joiner->pair_program, op->run, &(Shape){pair, UINT64_MAX, input->parallel || joiner->spilled},
                      err));
    if (op->plan->filter) TRY(joiner->filter = program_add(&joiner->pair_program, op->plan->filter, err));
    if (joiner->join->test) TRY(joiner->test = program_add(&joiner->pair_program, joiner->join->test, err));
    return describe_output(joiner, input, pair, err) && operator_open(op->next, &joiner->output, err);
}

static bool push_join(Operator *op, const Rows *rows, Error *err) {
    Spilled *spilled = ((Joiner *)op)->spilled;
    return spilled ? spilled_add_left(spilled, rows, err) : probe_push(op, rows, err);
}

static void release_joiner(void *joiner) { arena_release(&((Joiner *)joiner)->arena); }

static bool finish_join(Operator *op, Error *err) {
    Joiner *joiner = (Joiner *)op;
    TRY(joiner->spilled ? spilled_join(joiner->spilled, err) : !joiner->matched || probe_push_held(joiner, NULL, err));
    release_joiner(joiner);
    return operator_finish(op->next, err);
}

Operator *join_operator(Run *run, const Plan *plan, Operator *next, Operator **holder, Error *err) {
    static const OperatorKind kind = {open_join, push_join, finish_join};
    const Join *join = plan->join;
    Joiner *joiner = operator_make(&kind, sizeof(Joiner), run, plan, next, err);
    ASSERT(!join->lateral);
    TRY(joiner && arena_defer(run->arena, release_joiner, joiner, err));
    joiner->join = join;
    joiner->arena = arena_make(run->execution->budget);
    joiner->left_count = plan->input->column_count;
    if (!join_gives_only_left(join->kind) || plan->filter || join->test)
        joiner->right_count = plan->right->column_count;
    for (uint32_t k = 0; k < join->key_count; k++)
        TRY(ARENA_PUSH(run->arena, joiner->keys, joiner->key_count, join->keys[k], err));
    TRY((!join->test || add_tested_keys(joiner, err)) && (*holder = right_side_operator(joiner, err)));
    bool only_right = join_gives_only_right(join->kind);
    joiner->op.parallel = next->parallel || only_right;
    if (!only_right && !join_pads_left(join->kind) && next->bar_column < joiner->left_count) {
        joiner->op.bar = next->bar;
        joiner->op.bar_column = next->bar_column;
    }
    return &joiner->op;
}
