/* Running a plan: chains its operators from the root down, then lets the leaf push.
 * A join's right side is run to its end on the way down, so that its keys can filter all that lies below. */
#include "query/exec/aggregate/aggregate.h"
#include "query/exec/expression/program.h"
#include "query/exec/join/join.h"
#include "query/exec/kept.h"
#include "query/exec/scan/scan.h"
#include "query/exec/sort/sort.h"
#include "query/exec/streaming.h"
#include "query/exec/union.h"
#include "query/exec/unnest.h"
#include "query/exec/window/window.h"
#include "query/plan/profile.h"

typedef struct {
    RowSink sink;
    Operator *next;
    Meter *meter;
} Gather;

static bool push_gathered(RowSink *sink, const Batch *batch, Error *err) {
    Operator *next = ((Gather *)sink)->next;
    AUTO(meter_restore)
    Meter *before = meter_use(((Gather *)sink)->meter); /* The rows may come from a run on this thread. */
    VectorSource source = vector_source(batch->columns, batch->row_count);
    return execution_check(next->run->execution, err) &&
           operator_push_all(next, &source.source, next->run->workers, batch->row_count, err);
}

static bool push_values(const Plan *plan, Operator *next, Error *err) {
    Run *run = next->run;
    uint32_t count = plan->value_row_count;
    Vector *columns = ARENA_ARRAY(run->arena, Vector, plan->column_count, err);
    TRY(columns);
    for (uint32_t i = 0; i < plan->column_count; i++) {
        Value null = value_null(plan->types[i]);
        TRY(vector_fill(&columns[i], &null, count, run->arena, err));
        for (size_t row = 0; row < count; row++)
            vector_set(&columns[i], row, &plan->values[row * plan->column_count + i]);
        if (!memchr(columns[i].nulls, 1, count)) columns[i].nulls = NULL;
    }
    VectorSource source = vector_source(columns, count);
    return operator_push_all(next, &source.source, run->workers, count, err);
}

static bool run_leaf(Run *run, const Plan *plan, Operator *next, Error *err) {
    Gather gather = {{push_gathered}, next, metering.meter};
    TableSource *source = run->execution->source;
    uint64_t most_rows = plan->kind == PLAN_ONE_ROW  ? 1
                         : plan->kind == PLAN_VALUES ? plan->value_row_count
                                                     : UINT64_MAX;
    TRY(operator_open(next, &(Shape){.most_rows = most_rows}, err));
    if (plan->kind == PLAN_ONE_ROW)
        TRY(push_gathered(&gather.sink, &(Batch){.row_count = 1}, err));
    else if (plan->kind == PLAN_VALUES)
        TRY(push_values(plan, next, err));
    else
        TRY(source->receive(source, run->execution, plan, &gather.sink, err));
    return operator_finish(next, err);
}

static bool run_nothing(Operator *next, Error *err) {
    return operator_open(next, &(Shape){0}, err) && operator_finish(next, err);
}

/* Where a plan's rows go. */
typedef struct {
    Operator *next;
    KeyFilters filters;
    uint32_t levels; /* Of the projections above, which share one stack with those below. */
} Outlet;

static bool run_into(Run *run, const Plan *plan, Outlet *outlet, Error *err);

static uint32_t depth_of(const Expr *const *exprs, uint32_t count) {
    uint32_t depth = 0;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t own = exprs[i]->arg_count ? depth_of(exprs[i]->args, exprs[i]->arg_count) + 1 : 0;
        depth = MAX(depth, own);
    }
    return depth;
}

/* The branches run in the order written. What reads them cannot count their expressions' levels, so that is done here.
 */
static bool run_union(Run *run, const Plan *plan, const Outlet *outlet, Error *err) {
    Operator *gate = union_operator(run, plan, outlet->next, err);
    const Plan **branches = NULL;
    uint32_t count = 0;
    TRY(gate && program_check_levels(outlet->levels, err));
    for (; plan->kind == PLAN_UNION; plan = plan->input) TRY(ARENA_PUSH(run->arena, branches, count, plan->right, err));
    TRY(ARENA_PUSH(run->arena, branches, count, plan, err));
    while (count-- && !gate->satisfied)
        TRY(execution_check(run->execution, err) &&
            run_into(run, branches[count], &(Outlet){gate, outlet->filters, outlet->levels}, err));
    return operator_finish(outlet->next, err);
}

/* Runs the right side, and leaves the outlet ready for the left. */
static bool start_join(Run *run, const Plan *plan, Outlet *outlet, Error *err) {
    const Execution *execution = run->execution;
    Outlet right = {0};
    TRY(key_filters_descend(&outlet->filters, plan, &right.filters, run, &outlet->next, err));
    TRY((outlet->next = join_operator(run, plan, outlet->next, &right.next, err)) &&
        run_into(run, plan->right, &right, err) && join_index_held(outlet->next, err));
    return execution->skip_join_filters || execution->skip_indexes ||
           join_add_key_filters(outlet->next, &outlet->filters, err);
}

/* From here on the thread works for that operator, as do the operators that it makes. */
static bool use_meter(const Run *run, const Plan *plan, bool is_output, Error *err) {
    Profile *profile = run->execution->profile;
    OperatorMeter *meter = profile ? profile_meter(profile, plan, is_output, run->worker_count, err) : NULL;
    if (meter) meter_use(&meter->meter);
    return meter || !profile;
}

static bool run_into(Run *run, const Plan *plan, Outlet *outlet, Error *err) {
    static Operator *(*const makers[PLAN_KIND_END])(Run *, const Plan *, Operator *, Error *) = {
        [PLAN_FILTER] = filter_operator, [PLAN_PROJECT] = project_operator, [PLAN_AGGREGATE] = aggregate_operator,
        [PLAN_SORT] = sort_operator,     [PLAN_LIMIT] = limit_operator,     [PLAN_UNNEST] = unnest_operator,
        [PLAN_WINDOW] = window_operator,
    };
    AUTO(meter_restore) Meter *before = metering.meter;
    for (;; plan = plan->input) {
        TRY(use_meter(run, plan, false, err));
        if (plan->kind == PLAN_SCAN) return scan_run(run, plan, &outlet->filters, outlet->next, err);
        if (plan->kind == PLAN_UNION) return run_union(run, plan, outlet, err);
        if (plan->kind == PLAN_KEPT) return kept_run(plan, outlet->next, err);
        if (plan->kind == PLAN_KEEP) {
            TRY(keep_rows(run, plan, err));
            continue;
        }
        if (plan->kind == PLAN_JOIN) {
            if (outlet->next->satisfied) return run_nothing(outlet->next, err);
            TRY(start_join(run, plan, outlet, err));
            if (!join_needs_left(outlet->next)) return run_nothing(outlet->next, err);
            continue;
        }
        if (!makers[plan->kind]) return run_leaf(run, plan, outlet->next, err);
        if (plan->kind == PLAN_PROJECT) outlet->levels += depth_of(plan->exprs, plan->expr_count);
        if (outlet->filters.count) TRY(key_filters_descend(&outlet->filters, plan, NULL, run, &outlet->next, err));
        TRY(outlet->next = makers[plan->kind](run, plan, outlet->next, err));
    }
}

static bool run_chain(Run *run, const Plan *plan, RowSink *sink, Error *err) {
    AUTO(meter_restore) Meter *before = metering.meter;
    TRY(use_meter(run, plan, true, err));
    Outlet outlet = {output_operator(run, plan, sink, err)};
    return outlet.next && run_into(run, plan, &outlet, err);
}

static Worker make_worker(uint32_t index, Budget *budget) {
    return (Worker){
        .index = index, .batch = 1, .batch_count = 1, .scratch = arena_make(budget), .arena = arena_make(budget)};
}

static bool run_plan(const Plan *plan, Execution *execution, RowSink *sink, Error *err) {
    TableSource *source = execution->source;
    if (plan->kind == PLAN_EXCHANGE) return source->receive(source, execution, plan, sink, err);
    Run run = {.execution = execution, .worker_count = pool_threads(execution->pool)};
    TRY(run.workers = memory_alloc(execution->budget, run.worker_count * sizeof(Worker), err));
    for (uint32_t i = 0; i < run.worker_count; i++) run.workers[i] = make_worker(i, execution->budget);
    run.arena = &run.workers->arena;
    bool ran = run_chain(&run, plan, sink, err);
    for (uint32_t i = run.worker_count; i--;) {
        Worker *worker = &run.workers[i];
        execution->stats.rows_scanned += worker->stats.rows_scanned;
        execution->stats.bytes_scanned += worker->stats.bytes_scanned;
        execution->stats.segments_scanned += worker->stats.segments_scanned;
        execution->stats.segments_pruned += worker->stats.segments_pruned;
        execution->stats.spilled_bytes += worker->stats.spilled_bytes;
        arena_release(&worker->scratch);
        arena_release(&worker->arena);
    }
    memory_free(execution->budget, run.workers, run.worker_count * sizeof(Worker));
    return ran;
}

bool plan_run(const Plan *plan, Execution *execution, RowSink *sink, Error *err) {
    Profile *profile = execution->profile;
    AUTO(meter_restore) Meter *outer = meter_use(NULL);
    if (profile && !profile->depth++) profile->root = plan;
    const Patience *outer_patience = thread_patience, patience = execution_patience(execution);
    thread_patience = &patience;
    bool ran = run_plan(plan, execution, sink, err);
    thread_patience = outer_patience;
    if (profile) profile->depth--;
    return ran;
}

static bool fold_on(Run *run, const Expr *expr, Arena *arena, Value *value, Error *err) {
    Program program;
    const Step *step;
    Vector result;
    VectorSource source = vector_source(NULL, 1);
    TRY(program_start(&program, run, &(Shape){.most_rows = 1}, err) && (step = program_add(&program, expr, err)));
    TRY(program_evaluate(&program, step, &(Rows){&source.source, run->workers, {.count = 1}}, &result, err));
    *value = vector_get(&result, 0);
    return value->null || type_layout(value->type) != LAYOUT_TEXT ||
           (value->text.data = arena_text(arena, value->text, err));
}

bool expr_fold(const Expr *expr, CallContext *calls, Arena *arena, Value *value, Error *err) {
    Execution execution = {.budget = arena->budget, .calls = {.zone = calls->zone, .now = calls->now}};
    Worker worker = make_worker(0, arena->budget);
    bool folded = fold_on(&(Run){&execution, &worker, 1, &worker.arena}, expr, arena, value, err);
    arena_release(&worker.scratch);
    arena_release(&worker.arena);
    return folded;
}
