#include "ingest/insert/insert.h"

#include "ingest/insert/lane.h"
#include "ingest/state.h"

/* A lane gathers some MiB before it seals any, and lanes get half of the budget. */
enum { BYTES_FOR_A_LANE = 16 << 20 };

struct Insertion {
    RowSink sink;
    Turn turn;
    Ingest *ingest;
    InsertPlan plan;
    Arena arena;
    Draft draft;
    LaneRules rules;
    InsertLane *lanes;
    /* The first lane's batches in their wire form, for as long as they are few enough to share a commit. */
    Buffer kept;
    bool keeps_rows;
};

static Insertion *owner_of(const Turn *turn) { return (Insertion *)((char *)turn - offsetof(Insertion, turn)); }

static bool keep_rows(Insertion *insertion, const Batch *batch, Error *err) {
    insertion->keeps_rows &= insertion->lanes->row_count <= SMALL_WRITE_ROWS;
    if (!insertion->keeps_rows) return true;
    Arena *scratch = &insertion->lanes->scratch;
    Vector *flat = ARENA_ARRAY(scratch, Vector, batch->column_count, err);
    TRY(flat);
    size_t size = insertion->kept.size;
    for (uint32_t i = 0; i < batch->column_count && size <= SMALL_WRITE_BYTES; i++) {
        flat[i] = batch->columns[i];
        TRY(vector_flatten(&flat[i], batch->row_count, scratch, err));
        size += batch->row_count;
        for (uint32_t row = 0; type_layout(flat[i].type) == LAYOUT_TEXT && row < batch->row_count; row++)
            size += flat[i].texts[row].size;
    }
    insertion->keeps_rows = size <= SMALL_WRITE_BYTES;
    if (insertion->keeps_rows) wire_put_batch(&insertion->kept, &(Batch){flat, batch->column_count, batch->row_count});
    return buffer_check(&insertion->kept, err);
}

static bool write_unordered(RowSink *sink, uint32_t worker, const Batch *batch, Error *err) {
    Insertion *insertion = (Insertion *)sink;
    return !batch->row_count ||
           (execution_check(insertion->plan.execution, err) && lane_write(&insertion->lanes[worker], batch, err) &&
            (worker || keep_rows(insertion, batch, err)));
}

static bool write_rows(RowSink *sink, const Batch *batch, Error *err) { return write_unordered(sink, 0, batch, err); }

static bool same_path(const char *a, const char *b) { return a && b ? !strcmp(a, b) : a == b; }

/* A Commit.check. The rows were converted for the columns as they were. */
static bool check_unchanged(const void *context, const Table *table, Error *err) {
    const Insertion *insertion = context;
    const Table *bound = insertion->plan.existing;
    bool same = table->schema->generation == bound->schema->generation &&
                table->time_declared == bound->time_declared &&
                (!table->time_declared || same_path(table->schema->time_path, bound->schema->time_path));
    for (uint32_t i = 0; same && i < insertion->plan.column_count; i++) {
        const char *path = insertion->plan.write->paths[i];
        same = type_equal(schema_find(table->schema, path)->pinned, schema_find(bound->schema, path)->pinned);
    }
    return same || error_set(err, ERR_STALE, "the columns of table \"%s\" changed meanwhile", table->name);
}

static bool fit_to_existing(Insertion *insertion, FittedColumn *columns, Error *err) {
    const InsertPlan *plan = &insertion->plan;
    const Schema *schema = plan->existing->schema;
    bool lacks_time = plan->existing->time_declared;
    for (uint32_t i = 0; i < plan->column_count; i++) {
        const SchemaColumn *column = schema_find(schema, plan->write->paths[i]);
        bool is_required = plan->existing->time_declared && same_path(column->path, schema->time_path);
        columns[i] = (FittedColumn){column->path, column->name, is_required ? TYPE(TIMESTAMP) : column->type,
                                    is_required || column->pinned.id, is_required};
        lacks_time &= !is_required;
    }
    insertion->rules.generation = schema->generation;
    insertion->rules.time_path = schema->time_path;
    insertion->draft.commit.check = check_unchanged;
    insertion->draft.commit.check_context = insertion;
    insertion->keeps_rows = !plan->write->sort_count && !insertion->rules.grid.width;
    return !lacks_time || column_lacks_value(&(FittedColumn){.name = schema->time_path}, err);
}

/* A type that says nothing of its values is left to follow them. So is a column that others lie in or overflow to. */
static bool can_be_pinned(const SchemaColumn *column, Type type) {
    return (type.id == TYPE_ARRAY ? type.element : type.id) != TYPE_NULL && !column->has_children &&
           !path_is_overflow(column->path);
}

static bool declare_new(Insertion *insertion, FittedColumn *columns, Error *err) {
    const InsertPlan *plan = &insertion->plan;
    const BoundWrite *write = plan->write;
    Draft *draft = &insertion->draft;
    for (uint32_t i = 0; i < plan->column_count; i++) {
        Type type = plan->types[i].id == TYPE_MIXED ? TYPE(NULL) : plan->types[i];
        TRY(draft_observe_column(draft, write->paths[i], kinds_of(type), insertion->rules.origin, err));
    }
    for (uint32_t i = 0; i < plan->column_count; i++) {
        const SchemaColumn *column = schema_find(&draft->columns, write->paths[i]);
        PinnedColumn pin = {write->paths[i], plan->types[i]};
        columns[i] = (FittedColumn){pin.path, column->name, pin.type, can_be_pinned(column, pin.type),
                                    write->time_declared && pin.path == write->time_path};
        RecordOptions options = {.pinned = &pin, .pinned_count = columns[i].is_pinned};
        TRY(draft_declare(draft, &options, insertion->rules.origin, err));
    }
    draft->commit.kind = plan->mode == INSERT_CREATE ? COMMIT_CREATE : COMMIT_REPLACE;
    draft->commit.time_path = insertion->rules.time_path = write->time_path;
    draft->commit.time_declared = write->time_declared;
    return true;
}

static bool prepare(Insertion *insertion, Error *err) {
    const InsertPlan *plan = &insertion->plan;
    const Destination *to = &insertion->draft.to;
    FittedColumn *columns = ARENA_ARRAY(&insertion->arena, FittedColumn, plan->column_count, err);
    LaneRules *rules = &insertion->rules;
    *rules = (LaneRules){.draft = &insertion->draft,
                         .origin = plan->existing ? "INSERT" : "CREATE TABLE",
                         .columns = columns,
                         .column_count = plan->column_count,
                         .zone = plan->execution->calls.zone,
                         .spec = spec_default(),
                         .grid = grid_of_length(plan->write->granularity)};
    rules->spec.sort_by = plan->write->sort_by;
    rules->spec.sort_count = plan->write->sort_count;
    TRY(columns && table_name_check(plan->table, err) &&
        (plan->existing ? fit_to_existing : declare_new)(insertion, columns, err));
    while (rules->time_column < plan->column_count && !same_path(columns[rules->time_column].path, rules->time_path))
        rules->time_column++;
    if (rules->time_column == plan->column_count) rules->grid.width = 0;
    uint32_t lane_count = pool_threads(to->pool);
    if (to->budget->limit / lane_count < BYTES_FOR_A_LANE) {
        lane_count = 1;
        insertion->sink.write_unordered = NULL;
    }

    TRY(insertion->lanes = ARENA_ARRAY(&insertion->arena, InsertLane, lane_count, err));
    for (; rules->lane_count < lane_count; rules->lane_count++)
        insertion->lanes[rules->lane_count] = (InsertLane){rules, arena_make(to->budget), arena_make(to->budget)};
    return true;
}

Insertion *insertion_start(Ingest *ingest, const InsertPlan *plan, Error *err) {
    Insertion *insertion = memory_alloc(NULL, sizeof *insertion, err);
    TRY(insertion);
    *insertion = (Insertion){.sink = {write_rows, write_unordered},
                             .ingest = ingest,
                             .plan = *plan,
                             .arena = arena_make(ingest->to.budget),
                             .draft = draft_make(&ingest->to, plan->table, plan->existing ? plan->existing->id : 0),
                             .kept = {.budget = ingest->to.budget}};
    insertion->draft.to.budget = plan->budget;
    if (prepare(insertion, err)) return insertion;
    insertion_destroy(insertion);
    return NULL;
}

RowSink *insertion_sink(Insertion *insertion) { return &insertion->sink; }

static bool seal_lane(void *context, uint32_t worker, size_t task, Error *err) {
    const Insertion *insertion = context;
    InsertLane *lane = &insertion->lanes[task];
    for (uint32_t i = 0; i < lane->period_count; i++)
        TRY(execution_check(insertion->plan.execution, err) && lane_seal_period(lane, &lane->periods[i], err));
    return true;
}

static bool seal_lanes(Insertion *insertion, Error *err) {
    uint32_t used = insertion->rules.lane_count;
    while (used > 1 && !insertion->lanes[used - 1].row_count) used--;
    return pool_run(insertion->draft.to.pool, used, seal_lane, insertion, err);
}

static uint64_t rows_written(const Insertion *insertion) {
    uint64_t count = 0;
    for (uint32_t i = 0; i < insertion->rules.lane_count; i++) count += insertion->lanes[i].row_count;
    return count;
}

static bool may_share_commit(const Insertion *insertion) {
    return insertion->keeps_rows && rows_written(insertion) == insertion->lanes->row_count;
}

bool insertion_seal(Insertion *insertion, Error *err) {
    return may_share_commit(insertion) || seal_lanes(insertion, err);
}

static bool commit_alone(Turn *turn, Error *err) {
    Insertion *insertion = owner_of(turn);
    return seal_lanes(insertion, err) && execution_check(insertion->plan.execution, err) &&
           draft_commit(&insertion->draft, err);
}

static bool insertions_agree(const Turn *left, const Turn *right) {
    const Insertion *a = owner_of(left), *b = owner_of(right);
    TRY(a->plan.existing->schema == b->plan.existing->schema && a->rules.zone == b->rules.zone &&
        a->plan.existing->time_declared == b->plan.existing->time_declared &&
        a->plan.column_count == b->plan.column_count);
    for (uint32_t i = 0; i < a->plan.column_count; i++) TRY(a->rules.columns[i].path == b->rules.columns[i].path);
    return true;
}

static bool commit_together(Turn *const *turns, uint32_t count, Error *err) {
    const Insertion *leader = owner_of(turns[0]);
    AUTO(insertion_cleanup) Insertion *shared = insertion_start(leader->ingest, &leader->plan, err);
    TRY(shared);
    for (uint32_t i = 0; i < count; i++) {
        const Insertion *member = owner_of(turns[i]);
        TRY(execution_check(member->plan.execution, err));
        for (WireReader in = {buffer_bytes(&member->kept)}; in.rest.size;) {
            Batch batch;
            TRY(wire_batch(&in, &shared->arena, &batch, err) && lane_write(shared->lanes, &batch, err));
        }
    }
    return commit_alone(&shared->turn, err);
}

bool insertion_commit(Insertion *insertion, uint64_t *row_count, Error *err) {
    static const TurnKind kind = {insertions_agree, commit_alone, commit_together};
    *row_count = rows_written(insertion);
    if (!*row_count && insertion->plan.existing) return true;
    insertion->turn = (Turn){&kind, insertion->plan.table, insertion->kept.size};
    TRY(may_share_commit(insertion) ? turns_commit(&insertion->ingest->pushes.turns, &insertion->turn, err)
                                    : commit_alone(&insertion->turn, err));
    cluster_await_brokers(insertion->ingest->cluster);
    return true;
}

void insertion_destroy(Insertion *insertion) {
    if (!insertion) return;
    for (uint32_t i = 0; i < insertion->rules.lane_count; i++) lane_release(&insertion->lanes[i]);
    draft_release(&insertion->draft);
    buffer_release(&insertion->kept);
    arena_release(&insertion->arena);
    memory_free(NULL, insertion, sizeof *insertion);
}
