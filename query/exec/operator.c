#include "query/exec/operator.h"

bool execution_check(const Execution *execution, Error *err) {
    if (execution->cancelled && *execution->cancelled) return error_set(err, ERR_CANCELLED, "the query was cancelled");
    if (!execution->deadline && !execution->overseer) return true;
    int64_t now = clock_steady();
    if (!execution->deadline || now < execution->deadline)
        return !execution->overseer || execution->overseer->check(execution->overseer, now, err);
    error_set(err, ERR_TIMEOUT, "the query ran past its timeout");
    return error_hint(err, "raise the \"timeout_ms\" option");
}

static bool check_execution(const void *execution, Error *err) { return execution_check(execution, err); }

Patience execution_patience(const Execution *execution) { return (Patience){check_execution, execution}; }

bool rows_subset(const Rows *rows, const uint32_t *places, uint32_t count, Rows *out, Error *err) {
    Rows subset = *rows;
    if (count < rows->set.count) {
        uint32_t *ids = ARENA_ARRAY(&rows->worker->scratch, uint32_t, count, err);
        TRY(ids);
        for (uint32_t i = 0; i < count; i++)
            ids[i] = rows->set.ids ? rows->set.ids[places[i]] : rows->set.first + places[i];
        subset.set = (RowSet){.ids = ids, .count = count};
    }
    *out = subset;
    return true;
}

static bool read_vectors(const Source *source, Worker *worker, uint32_t column, RowSet rows, Vector *out, Error *err) {
    const Vector *whole = &((const VectorSource *)source)->columns[column];
    *out = vector_slice(whole, rows.ids ? 0 : rows.first);
    out->constant = false;
    return !rows.ids || vector_gather(out, rows.ids, rows.count, &worker->scratch, out, err);
}

VectorSource vector_source(const Vector *columns, uint64_t row_count) {
    return (VectorSource){{read_vectors, row_count}, columns};
}

static bool read_single_vector(const Source *source, Worker *worker, uint32_t column, RowSet rows, Vector *out,
                               Error *err) {
    return read_vectors(source, worker, 0, rows, out, err);
}

VectorSource single_vector_source(const Vector *column) { return (VectorSource){{read_single_vector, 0}, column}; }

void *operator_make(const OperatorKind *kind, size_t size, Run *run, const Plan *plan, Operator *next, Error *err) {
    Operator *op = arena_zalloc(run->arena, size, err);
    if (op) *op = (Operator){.kind = kind, .run = run, .plan = plan, .next = next, .meter = metering.meter};
    return op;
}

static void release_arena(void *arena) { arena_release(arena); }

Arena *run_spare_arenas(Run *run, Error *err) {
    Arena *arenas = ARENA_ARRAY(run->arena, Arena, run->worker_count, err);
    for (uint32_t i = 0; arenas && i < run->worker_count; i++) {
        arenas[i] = arena_make(run->execution->budget);
        TRY(arena_defer(run->arena, release_arena, &arenas[i], err));
    }
    return arenas;
}

bool operator_open(Operator *op, const Shape *input, Error *err) {
    AUTO(meter_restore) Meter *before = meter_use(op->meter);
    return op->kind->open(op, input, err);
}

bool operator_push(Operator *op, const Rows *rows, Error *err) {
    enum { BETWEEN_CHECKS = 200 * ROUGH_TICKS_PER_US };
    AUTO(meter_restore) Meter *pusher = meter_use(op->meter);
    uint64_t now = pusher == op->meter ? meter_ticks() : metering.since;
    if (UNLIKELY(now - rows->worker->checked_at > BETWEEN_CHECKS)) {
        rows->worker->checked_at = now;
        TRY(execution_check(op->run->execution, err));
    }
    if (pusher && pusher != op->meter) pusher->lanes[metering.lane].rows += rows->set.count;
    return op->kind->push(op, rows, err);
}

bool operator_finish(Operator *op, Error *err) {
    AUTO(meter_restore) Meter *before = meter_use(op->meter);
    return op->kind->finish(op, err);
}

bool operator_pass_on(Operator *op, const Rows *rows, Error *err) {
    TRY(operator_push(op->next, rows, err));
    if (op->next->satisfied) op->satisfied = true;
    return true;
}

bool operator_finish_next(Operator *op, Error *err) { return operator_finish(op->next, err); }

bool operator_push_all(Operator *op, const Source *source, Worker *worker, uint32_t count, Error *err) {
    for (uint32_t first = 0; first < count && !op->satisfied; first += VECTOR_ROWS) {
        if (first) TRY(execution_check(op->run->execution, err));
        worker_start_batch(worker);
        TRY(operator_push(op, &(Rows){source, worker, {.first = first, .count = MIN(count - first, VECTOR_ROWS)}},
                          err));
    }
    return true;
}
