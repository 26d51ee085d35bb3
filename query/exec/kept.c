#include "query/exec/kept.h"

#include "query/exec/row_store.h"
#include "query/exec/spill/spill.h"

enum { MOST_ROUNDS = 100000 };

typedef struct KeptRows {
    RowSink sink;
    struct KeptRows *older;
    const Plan *keep;
    Run *run;
    RowStore rows;
    SpillStream *spilled; /* The rows after those, or NULL. */
    uint32_t newest;      /* The first row of the last round. */
} KeptRows;

static bool start_spilling(KeptRows *kept, size_t held, Error *err) {
    const Execution *execution = kept->run->execution;
    const Plan *query = kept->keep->right;
    SpillFile *file = spill_file_make(execution, kept->run->arena, err);
    return file && (kept->spilled = spill_stream_make(file, query->types, query->column_count,
                                                      spill_buffer_size(execution, held, 1), err));
}

static bool collect(RowSink *sink, const Batch *batch, Error *err) {
    KeptRows *kept = (KeptRows *)sink;
    RowStore *rows = &kept->rows;
    size_t held = rows->block_size + rows->arena.size;
    /* The store doubles as it grows, and its readers have yet to take their share. */
    if (!kept->spilled && kept->keep->part == KEPT_ALL && spill_due(kept->run->execution, held, 3 * held))
        TRY(start_spilling(kept, held, err));
    return kept->spilled ? spill_append(kept->spilled, kept->run->workers, batch->columns, NULL, batch->row_count, err)
                         : row_store_append(rows, batch->columns, NULL, batch->row_count, false, err);
}

static bool fill(KeptRows *kept, Error *err) {
    const Plan *query = kept->keep->right;
    Execution *execution = kept->run->execution;
    return row_store_start(&kept->rows, query->types, query->column_count, execution->budget, err) &&
           plan_run(query, execution, &kept->sink, err) &&
           (!kept->spilled || spill_flush(kept->spilled, kept->run->workers, err));
}

static void forget(void *object) {
    KeptRows *kept = object;
    kept->run->execution->kept = kept->older;
    row_store_release(&kept->rows);
}

static void release_round(KeptRows *round) { row_store_release(&round->rows); }

static KeptRows *find(const Execution *execution, const Plan *plan) {
    KeptRows *kept = execution->kept;
    while (kept->keep->kept != plan->kept) kept = kept->older;
    return kept;
}

/* The step reads the store, so what it makes waits in another until the round ends. */
static bool add_round(KeptRows *kept, const Plan *step, Error *err) {
    AUTO(release_round) KeptRows round = {{collect}, .keep = step, .run = kept->run};
    TRY(execution_check(kept->run->execution, err) && fill(&round, err));
    kept->newest = kept->rows.count;
    return !round.rows.count || row_store_append(&kept->rows, round.rows.columns, NULL, round.rows.count, false, err);
}

static bool recurse(KeptRows *kept, const Plan *step, Error *err) {
    for (uint32_t round = 0; kept->newest < kept->rows.count; round++) {
        if (round > MOST_ROUNDS) {
            error_set(err, ERR_LIMIT, "\"%.*s\" still has new rows after %d rounds", BYTES_SHOWN(*step->kept),
                      MOST_ROUNDS);
            return error_hint(err, "end the recursion with a condition, or follow cycles with UNION without ALL");
        }
        TRY(add_round(kept, step, err));
    }
    return true;
}

bool keep_rows(Run *run, const Plan *keep, Error *err) {
    Execution *execution = run->execution;
    if (keep->part == KEPT_NEWEST) return recurse(find(execution, keep), keep, err);
    KeptRows *kept = ARENA_ARRAY(run->arena, KeptRows, 1, err);
    TRY(kept);
    *kept = (KeptRows){{collect}, execution->kept, keep, run};
    execution->kept = kept;
    return arena_defer(run->arena, forget, kept, err) && fill(kept, err);
}

static bool push_spilled(const SpillStream *spilled, Operator *next, Error *err) {
    Worker *worker = next->run->workers;
    for (uint32_t i = 0; i < spill_size(spilled).batches && !next->satisfied; i++) {
        Batch batch;
        worker_start_batch(worker);
        TRY(spill_read(spilled, i, &worker->scratch, &batch, err));
        VectorSource source = vector_source(batch.columns, batch.row_count);
        TRY(operator_push(next, &(Rows){&source.source, worker, {.count = batch.row_count}}, err));
    }
    return true;
}

bool kept_run(const Plan *plan, Operator *next, Error *err) {
    Run *run = next->run;
    const KeptRows *kept = find(run->execution, plan);
    uint32_t first = plan->part == KEPT_NEWEST ? kept->newest : 0, count = kept->rows.count - first;
    Vector *columns = ARENA_ARRAY(run->arena, Vector, plan->column_count, err);
    TRY(columns);
    for (uint32_t i = 0; count && i < plan->column_count; i++) columns[i] = vector_slice(&kept->rows.columns[i], first);
    VectorSource source = vector_source(columns, count);
    return operator_open(next, &(Shape){.most_rows = count + spill_size(kept->spilled).rows}, err) &&
           operator_push_all(next, &source.source, run->workers, count, err) &&
           push_spilled(kept->spilled, next, err) && operator_finish(next, err);
}
