#include "query/exec/join/right_side.h"

#include "query/exec/join/footprint.h"
#include "query/exec/join/spilled.h"

#include <pthread.h>

/* What one worker's rows take, and what it has set aside for their index so that nothing else counts on it. */
typedef struct {
    size_t held, reserved;
    char own_cache_line[64];
} Claim;

typedef struct {
    Operator op;
    Joiner *joiner;
    Holder *holder;
    Claim *claims;
    uint32_t pusher_count; /* Each accounts for its share of what depends on the keys' range. */
    _Atomic size_t claimed;
    _Atomic bool outgrown;
    pthread_mutex_t lock; /* For the joiner's arena, while the workers run. */
} RightSide;

static void give_back(RightSide *right, uint32_t worker) {
    Claim *claim = &right->claims[worker];
    if (claim->reserved) budget_give(right->op.run->execution->budget, claim->reserved);
    claim->reserved = 0;
}

static void give_all_back(void *context) {
    RightSide *right = context;
    for (uint32_t i = 0; i < right->op.run->worker_count; i++) give_back(right, i);
}

static bool open_right(Operator *op, const Shape *input, Error *err) {
    RightSide *right = (RightSide *)op;
    Joiner *joiner = right->joiner;
    JoinSide *side = &joiner->right;
    Run *run = op->run;
    right->pusher_count = input->parallel ? run->worker_count : 1;
    const Expr **more = ARENA_ARRAY(run->arena, const Expr *, joiner->key_count + 1, err);
    TRY(more);
    uint32_t count = 0;
    for (; count < joiner->key_count; count++) more[count] = joiner->keys[count].right;
    if (joiner->join->order) more[count++] = joiner->join->ordered.right;
    TRY(side_open(side, run, input, op->plan->right, joiner->right_count, more, count, err) &&
        (joiner->held.facts = ARENA_ARRAY(run->arena, Facts, side->value_count, err)) &&
        (right->claims = ARENA_ZEROS(run->arena, Claim, run->worker_count, err)) &&
        arena_defer(run->arena, give_all_back, right, err));
    for (uint32_t i = 0; i < side->value_count; i++) joiner->held.facts[i] = side->facts[side->places[i]];
    return (right->holder = holder_make(side->types, side->stored_count, run->worker_count, &joiner->arena, err));
}

/* False when the worker's rows, with the others', are more than the join may hold. */
static bool claim_memory(RightSide *right, uint32_t worker) {
    enum { TOO_LITTLE_TO_RESERVE = 32 << 10 };
    const Execution *execution = right->op.run->execution;
    Claim *claim = &right->claims[worker];
    HeldSize size = holder_size(right->holder, worker);
    size_t needed = join_footprint(right->joiner, size, right->pusher_count);
    if (needed < TOO_LITTLE_TO_RESERVE) return true;
    right->claimed += size.bytes - claim->held;
    size_t more = needed - MIN(needed, size.bytes + claim->reserved);
    claim->held = size.bytes;
    Error ignored;
    TRY(!spill_due(execution, right->claimed, more));
    if (!budget_take(execution->budget, more, &ignored)) return true;
    claim->reserved += more;
    right->claimed += more;
    return true;
}

/* ---- Past the budget. ---- */

/* Bitmaps go on filtering the left side's scans, so that rows without a match are never written. */
static bool start_members(Joiner *joiner, size_t most_bytes, Error *err) {
    const Join *join = joiner->join;
    TRY(joiner->members = ARENA_ZEROS(&joiner->arena, KeyMap, join->key_count, err));
    if (!join_needs_match(join->kind) && !joiner_needs_only_members(joiner)) return true;
    for (uint32_t k = 0; k < join->key_count; k++) {
        Type type = join->keys[k].right->type;
        Facts facts = joiner->held.facts[joiner->right_count + k];
        uint64_t last = (uint64_t)facts.bounds.high - (uint64_t)facts.bounds.low;
        if (type.id != TYPE_NULL && type_layout(type) == LAYOUT_INTEGER && last / 8 < most_bytes / join->key_count &&
            last < UINT32_MAX && !(join->keys[k].nulls_match && facts.nullable))
            TRY(key_map_start_members(&joiner->members[k], facts.bounds, &joiner->arena, err));
    }
    return true;
}

static bool start_outgrown(RightSide *right, uint32_t worker, Error *err) {
    Joiner *joiner = right->joiner;
    size_t allowance = spill_allowance(right->op.run->execution, right->claimed);
    HeldSize sample = holder_size(right->holder, worker);
    give_back(right, worker);
    TRY(start_members(joiner, allowance / 4, err));
    return (joiner_needs_only_members(joiner) && joiner->key_count == 1 && joiner->members->bits) ||
           (joiner->spilled = spilled_make(joiner, allowance, sample, err));
}

static bool outgrow(RightSide *right, uint32_t worker, Error *err) {
    pthread_mutex_lock(&right->lock);
    bool started = right->outgrown || start_outgrown(right, worker, err);
    right->outgrown = started;
    pthread_mutex_unlock(&right->lock);
    return started;
}

static bool send_away(const RightSide *right, Worker *worker, const Vector *columns, uint32_t count, Error *err) {
    Joiner *joiner = right->joiner;
    for (uint32_t k = 0; k < joiner->join->key_count; k++)
        if (joiner->members[k].bits)
            key_map_add_members(&joiner->members[k], &columns[joiner->right.places[joiner->right_count + k]], count);
    return !joiner->spilled || spilled_add_right(joiner->spilled, worker, columns, count, err);
}

static bool send_held_away(RightSide *right, Worker *worker, Error *err) {
    size_t batch_count = holder_size(right->holder, worker->index).batches;
    if (!batch_count) return true;
    AUTO(arena_release) Arena scratch = arena_make(worker->scratch.budget);
    give_back(right, worker->index);
    for (size_t i = 0; i < batch_count; i++) {
        Batch batch;
        arena_reset(&scratch);
        TRY(execution_check(right->op.run->execution, err) &&
            holder_read(right->holder, worker->index, i, &scratch, &batch, err) &&
            send_away(right, worker, batch.columns, batch.row_count, err));
    }
    holder_empty(right->holder, worker->index);
    return true;
}

/* ---- The operator. ---- */

static bool push_right(Operator *op, const Rows *rows, Error *err) {
    RightSide *right = (RightSide *)op;
    Worker *worker = rows->worker;
    const Vector *columns;
    TRY(execution_check(op->run->execution, err));
    if (right->outgrown)
        return send_held_away(right, worker, err) && (columns = side_evaluate_flat(&right->joiner->right, rows, err)) &&
               send_away(right, worker, columns, rows->set.count, err);
    TRY((columns = side_evaluate(&right->joiner->right, rows, err)) &&
        holder_add(right->holder, worker->index, columns, rows, err));
    return claim_memory(right, worker->index) ||
           (outgrow(right, worker->index, err) && send_held_away(right, worker, err));
}

static bool finish_right(Operator *op, Error *err) {
    RightSide *right = (RightSide *)op;
    Joiner *joiner = right->joiner;
    give_all_back(right);
    if (!right->outgrown) {
        TRY(joiner_hold(joiner, right->holder, err));
        for (uint32_t i = 0; i < joiner->right.value_count; i++)
            joiner->held.facts[i].nullable = joiner->held.columns[i].nulls != NULL;
        return true;
    }
    for (uint32_t i = 0; i < op->run->worker_count; i++) TRY(send_held_away(right, &op->run->workers[i], err));
    for (uint32_t k = 0; k < joiner->join->key_count; k++)
        if (joiner->members[k].bits) key_map_count_members(&joiner->members[k]);
    return !joiner->spilled || spilled_end_right(joiner->spilled, err);
}

Operator *right_side_operator(Joiner *joiner, Error *err) {
    static const OperatorKind kind = {open_right, push_right, finish_right};
    RightSide *right = operator_make(&kind, sizeof(RightSide), joiner->op.run, joiner->op.plan, NULL, err);
    TRY(right);
    right->joiner = joiner;
    right->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    right->op.parallel = true;
    return &right->op;
}
