#include "query/exec/kept.h"

#include "query/exec/row_store.h"

enum { MOST_ROUNDS = 100000 };

typedef struct KeptRows {
    struct KeptRows *older;
    const Bytes *name;
    Execution *execution;
    RowStore rows;
    uint32_t newest; /* The first row of the last round. */
} KeptRows;

typedef struct {
    RowSink sink;
    RowStore *rows;
} Collector;

static bool collect(RowSink *sink, const Batch *batch, Error *err) {
    return row_store_append(((Collector *)sink)->rows, batch->columns, NULL, batch->row_count, false, err);
}

static bool run_into_store(const Plan *plan, Execution *execution, RowStore *rows, Error *err) {
    return row_store_start(rows, plan->types, plan->column_count, execution->budget, err) &&
           plan_run(plan, execution, &(Collector){{collect}, rows}.sink, err);
}

static void forget(void *object) {
    KeptRows *kept = object;
    kept->execution->kept = kept->older;
    row_store_release(&kept->rows);
}

static KeptRows *find(const Execution *execution, const Plan *plan) {
    KeptRows *kept = execution->kept;
    while (kept->name != plan->kept) kept = kept->older;
    return kept;
}

/* The step reads the store, so what it makes waits in another until the round ends. */
static bool add_round(KeptRows *kept, const Plan *step, Error *err) {
    AUTO(row_store_release) RowStore added = {0};
    TRY(execution_check(kept->execution, err) && run_into_store(step, kept->execution, &added, err));
    kept->newest = kept->rows.count;
    return !added.count || row_store_append(&kept->rows, added.columns, NULL, added.count, false, err);
}

static bool recurse(KeptRows *kept, const Plan *step, Error *err) {
    for (uint32_t round = 0; kept->newest < kept->rows.count; round++) {
        if (round > MOST_ROUNDS) {
            error_set(err, ERR_LIMIT, "\"%.*s\" still has new rows after %d rounds", BYTES_SHOWN(*kept->name),
                      MOST_ROUNDS);
            return error_hint(err, "end the recursion with a condition, or follow cycles with UNION without ALL");
        }
        TRY(add_round(kept, step, err));
    }
    return true;
}

bool keep_rows(Run *run, const Plan *keep, Error *err) {
    Execution *execution = run->execution;
    if (keep->part == KEPT_NEWEST) return recurse(find(execution, keep), keep->right, err);
    KeptRows *kept = ARENA_ARRAY(run->arena, KeptRows, 1, err);
    TRY(kept);
    *kept = (KeptRows){execution->kept, keep->kept, execution};
    execution->kept = kept;
    return arena_defer(run->arena, forget, kept, err) && run_into_store(keep->right, execution, &kept->rows, err);
}

bool kept_run(const Plan *plan, Operator *next, Error *err) {
    Run *run = next->run;
    const KeptRows *kept = find(run->execution, plan);
    uint32_t first = plan->part == KEPT_NEWEST ? kept->newest : 0, count = kept->rows.count - first;
    Vector *columns = ARENA_ARRAY(run->arena, Vector, plan->column_count, err);
    TRY(columns);
    for (uint32_t i = 0; count && i < plan->column_count; i++) columns[i] = vector_slice(&kept->rows.columns[i], first);
    VectorSource source = vector_source(columns, count);
    return operator_open(next, &(Shape){.most_rows = count}, err) &&
           operator_push_all(next, &source.source, run->workers, count, err) && operator_finish(next, err);
}
