#include "query/exec/streaming.h"

#include "query/exec/expression/program.h"

/* ---- Filter ---- */

typedef struct {
    Operator op;
    Program program;
    const Step *condition;
} Filter;

static bool open_filter(Operator *op, const Shape *input, Error *err) {
    Filter *filter = (Filter *)op;
    TRY(program_start(&filter->program, op->run, input, err) &&
        (filter->condition = program_add(&filter->program, op->plan->filter, err)));
    return operator_open(op->next, input, err);
}

static bool push_filter(Operator *op, const Rows *rows, Error *err) {
    Filter *filter = (Filter *)op;
    uint32_t *places = ARENA_ARRAY(&rows->worker->scratch, uint32_t, rows->set.count, err), count;
    Rows kept;
    TRY(places && program_select(&filter->program, filter->condition, rows, places, &count, err));
    return !count || (rows_subset(rows, places, count, &kept, err) && operator_pass_on(op, &kept, err));
}

Operator *filter_operator(Run *run, const Plan *plan, Operator *next, Error *err) {
    static const OperatorKind kind = {open_filter, push_filter, operator_finish_next};
    Operator *op = operator_make(&kind, sizeof(Filter), run, plan, next, err);
    TRY(op);
    op->parallel = next->parallel;
    op->satisfied = next->satisfied;
    op->bar = next->bar;
    op->bar_column = next->bar_column;
    return op;
}

/* ---- Project ---- */

typedef struct {
    Operator op;
    Program program;
    const Step **steps;
    bool is_pure;
} Project;

typedef struct {
    Source source;
    Project *project;
    const Source *input;
} Projected;

static bool read_projected(const Source *source, Worker *worker, uint32_t column, RowSet rows, Vector *out,
                           Error *err) {
    const Projected *projected = (const Projected *)source;
    Project *project = projected->project;
    return program_evaluate(&project->program, project->steps[column], &(Rows){projected->input, worker, rows}, out,
                            err);
}

static bool open_project(Operator *op, const Shape *input, Error *err) {
    Project *project = (Project *)op;
    Facts *facts = ARENA_ARRAY(op->run->arena, Facts, op->plan->expr_count, err);
    TRY(facts && program_start(&project->program, op->run, input, err));
    TRY(project->steps = ARENA_ARRAY(op->run->arena, const Step *, op->plan->expr_count, err));
    for (uint32_t i = 0; i < op->plan->expr_count; i++) {
        TRY(project->steps[i] = program_add(&project->program, op->plan->exprs[i], err));
        facts[i] = project->steps[i]->facts;
        project->is_pure &= project->steps[i]->pure;
    }
    return operator_open(op->next, &(Shape){facts, input->most_rows, input->parallel}, err);
}

/* A batch whose impure columns are computed at once, since each reading would give other values. Its rows are numbered
 * from 0. */
typedef struct {
    Source source;
    Projected projected;
    RowSet rows; /* As the input numbers them. */
    VectorSource settled;
} Settled;

static bool read_settled(const Source *source, Worker *worker, uint32_t column, RowSet rows, Vector *out, Error *err) {
    const Settled *batch = (const Settled *)source;
    if (!batch->projected.project->steps[column]->pure)
        return rows_read(&(Rows){&batch->settled.source, worker, rows}, column, out, err);
    uint32_t *ids = ARENA_ARRAY(&worker->scratch, uint32_t, rows.count, err);
    TRY(ids);
    for (uint32_t i = 0; i < rows.count; i++) {
        uint32_t place = rows.ids ? rows.ids[i] : rows.first + i;
        ids[i] = batch->rows.ids ? batch->rows.ids[place] : batch->rows.first + place;
    }
    return read_projected(&batch->projected.source, worker, column, (RowSet){ids, .count = rows.count}, out, err);
}

static bool push_settled(Operator *op, const Projected *projected, const Rows *rows, Error *err) {
    Vector *columns = ARENA_ARRAY(&rows->worker->scratch, Vector, op->plan->expr_count, err);
    TRY(columns);
    for (uint32_t i = 0; i < op->plan->expr_count; i++)
        if (!projected->project->steps[i]->pure)
            TRY(rows_read_flat(&(Rows){&projected->source, rows->worker, rows->set}, i, &columns[i], err));
    Settled batch = {
        {read_settled, rows->source->expected_rows}, *projected, rows->set, vector_source(columns, rows->set.count)};
    return operator_pass_on(op, &(Rows){&batch.source, rows->worker, {.count = rows->set.count}}, err);
}

static bool push_project(Operator *op, const Rows *rows, Error *err) {
    Projected projected = {{read_projected, rows->source->expected_rows}, (Project *)op, rows->source};
    if (!projected.project->is_pure && !op->counts_only) return push_settled(op, &projected, rows, err);
    return operator_pass_on(op, &(Rows){&projected.source, rows->worker, rows->set}, err);
}

Operator *project_operator(Run *run, const Plan *plan, Operator *next, Error *err) {
    static const OperatorKind kind = {open_project, push_project, operator_finish_next};
    Operator *op = operator_make(&kind, sizeof(Project), run, plan, next, err);
    TRY(op);
    op->parallel = next->parallel;
    op->counts_only = next->counts_only;
    ((Project *)op)->is_pure = true;
    op->satisfied = next->satisfied;
    if (next->bar && plan->exprs[next->bar_column]->kind == EXPR_COLUMN) {
        op->bar = next->bar;
        op->bar_column = plan->exprs[next->bar_column]->column;
    }
    return op;
}

/* ---- Limit ---- */

typedef struct {
    Operator op;
    uint64_t to_skip, to_pass;
} Limit;

static bool open_limit(Operator *op, const Shape *input, Error *err) {
    return operator_open(op->next,
                         &(Shape){.columns = input->columns, .most_rows = MIN(input->most_rows, op->plan->limit)}, err);
}

static bool push_limit(Operator *op, const Rows *rows, Error *err) {
    Limit *limit = (Limit *)op;
    uint32_t skipped = (uint32_t)MIN(limit->to_skip, rows->set.count);
    Rows kept = *rows;
    kept.set.count = (uint32_t)MIN(limit->to_pass, rows->set.count - skipped);
    if (kept.set.ids)
        kept.set.ids += skipped;
    else
        kept.set.first += skipped;
    limit->to_skip -= skipped;
    limit->to_pass -= kept.set.count;
    op->satisfied = !limit->to_pass;
    return !kept.set.count || operator_pass_on(op, &kept, err);
}

Operator *limit_operator(Run *run, const Plan *plan, Operator *next, Error *err) {
    static const OperatorKind kind = {open_limit, push_limit, operator_finish_next};
    Limit *limit = operator_make(&kind, sizeof(Limit), run, plan, next, err);
    TRY(limit);
    limit->to_skip = plan->offset;
    limit->to_pass = plan->limit;
    limit->op.satisfied = !plan->limit || next->satisfied;
    return &limit->op;
}

/* ---- Output ---- */

typedef struct {
    Operator op;
    RowSink *sink;
} Output;

static bool open_output(Operator *op, const Shape *input, Error *err) { return true; }
static bool finish_output(Operator *op, Error *err) { return true; }

static bool push_output(Operator *op, const Rows *rows, Error *err) {
    RowSink *sink = ((Output *)op)->sink;
    uint32_t column_count = op->plan->column_count;
    Vector *columns = ARENA_ARRAY(&rows->worker->scratch, Vector, column_count, err);
    TRY(columns);
    for (uint32_t i = 0; i < column_count; i++) {
        TRY(rows_read(rows, i, &columns[i], err));
        if (columns[i].dictionary && !(sink->write_unordered && worth_remembering(columns[i].dictionary, rows->source)))
            TRY(vector_flatten(&columns[i], rows->set.count, &rows->worker->scratch, err));
    }
    Batch batch = {columns, column_count, rows->set.count};
    return sink->write_unordered ? sink->write_unordered(sink, rows->worker->index, &batch, err)
                                 : sink->write(sink, &batch, err);
}

Operator *output_operator(Run *run, const Plan *plan, RowSink *sink, Error *err) {
    static const OperatorKind kind = {open_output, push_output, finish_output};
    Output *output = operator_make(&kind, sizeof(Output), run, plan, NULL, err);
    TRY(output);
    output->sink = sink;
    output->op.parallel = sink->write_unordered;
    return &output->op;
}
