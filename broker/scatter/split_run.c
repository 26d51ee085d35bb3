#include "broker/scatter/split_run.h"

#include "broker/scatter/gather.h"
#include "broker/scatter/pins.h"

Reading *readings_find(const Readings *readings, const Plan *scan) {
    for (uint32_t i = 0; i < readings->count; i++)
        if (readings->items[i].scan == scan) return &readings->items[i];
    return NULL;
}

/* A fragment at work, and what feeds it. */
typedef struct Step {
    Stage stage;
    Parcel *own; /* What this node offers to the exchange above. */
    struct Step *inputs;
    uint32_t input_count;
} Step;

typedef struct {
    TableSource source;
    Scatter *scatter;
    const Readings *readings;
    uint32_t bucket_count;
    bool whole, streams;
    Step *prepared; /* May be NULL. Otherwise the plan has one gather, and this is its step. */
    bool outgrown;
} Runner;

static void close_step(Step *step);

static void close_inputs(Step *step) {
    for (; step->input_count; step->input_count--) close_step(&step->inputs[step->input_count - 1]);
}

static void close_step(Step *step) {
    stage_close(&step->stage);
    if (step->own) exchanges_withdraw(&step->stage.scatter->service->exchanges, step->own);
    step->own = NULL;
    close_inputs(step);
}

static bool name_parcel(Scatter *scatter, ExchangeInput *input, uint32_t node, uint64_t id, Error *err) {
    if (node == scatter->members->count)
        return error_set(err, ERR_UNAVAILABLE, "this node is no longer in the cluster");
    ParcelAddress *address = ARENA_ARRAY(scatter->arena, ParcelAddress, 1, err);
    TRY(address);
    parcel_address__init(address);
    address->node = (char *)scatter_member(scatter, node)->address;
    address->id = id;
    return ARENA_PUSH(scatter->arena, input->parcels, input->n_parcels, address, err);
}

static bool start_own_parcel(const Runner *runner, Step *step, const Plan *exchange, Error *err) {
    return (step->own = parcel_create(exchange, runner->bucket_count, 0, runner->scatter->execution, err));
}

/* Tells a request where a step's rows are. Servers that had few have sent them here, and this node offers those. */
static bool add_input(const Runner *runner, Step *step, FragmentRequest *request, Error *err) {
    Scatter *scatter = runner->scatter;
    ExchangeInput *input = ARENA_ARRAY(scatter->arena, ExchangeInput, 1, err);
    TRY(input);
    exchange_input__init(input);
    EACH_ATTEMPT (attempt, &step->stage) {
        if (!attempt->chosen) continue;
        TRY(attempt->end.parcel ? name_parcel(scatter, input, attempt->hand.node, attempt->end.parcel, err)
                                : row_bytes_replay(&attempt->rows, step->stage.rows_of, scatter->execution->budget,
                                                   &step->own->sink, err));
    }
    if (step->own->row_count)
        TRY(parcel_close(step->own, &scatter->execution->stats.spilled_bytes, err) &&
            exchanges_offer(&scatter->service->exchanges, step->own, err) &&
            name_parcel(scatter, input, scatter->members->self, step->own->id, err));
    scatter->summary->exchanges++;
    return ARENA_PUSH(scatter->arena, request->inputs, request->n_inputs, input, err);
}

/* The nodes that have just fed a fragment take its buckets in turn. */
static bool add_receivers(const Runner *runner, Step *step, Error *err) {
    Scatter *scatter = runner->scatter;
    Deal feeders = {0};
    for (uint32_t i = 0; i < step->input_count; i++)
        EACH_ATTEMPT (attempt, &step->inputs[i].stage)
            TRY(!attempt->chosen || deal_hand_of(&feeders, attempt->hand.node, scatter->arena, err));
    Hand here = {scatter->members->self};
    if (!feeders.hand_count && here.node == scatter->members->count)
        return error_set(err, ERR_UNAVAILABLE, "this node is no longer in the cluster");
    for (uint32_t bucket = 0; bucket < runner->bucket_count; bucket++)
        TRY(stage_add(&step->stage, feeders.hand_count ? &feeders.hands[bucket % feeders.hand_count] : &here, bucket,
                      err));
    return true;
}

/* NULL `*reading` for a fragment that scans no table of the servers'. */
static bool find_reading(const Runner *runner, const Plan *fragment, Reading **reading, Error *err) {
    PlanList scans = {0};
    TRY(plan_list(fragment, PLAN_SCAN, runner->scatter->arena, &scans, err));
    *reading = scans.count ? readings_find(runner->readings, *scans.items) : NULL;
    if (*reading && !(*reading)->local.table) *reading = NULL;
    return true;
}

static bool produce(Runner *runner, Step *step, const Plan *exchange, Error *err);

/* Runs what feeds a spread fragment, and sends it out. `feeds` is the exchange above it, or NULL for a gather. */
static bool start_step(Runner *runner, Step *step, const Plan *fragment, const Plan *feeds, uint64_t keep_above,
                       Error *err) {
    Scatter *scatter = runner->scatter;
    Stage *stage = &step->stage;
    PlanList exchanges = {0};
    Reading *reading;
    *stage = (Stage){scatter, .rows_of = feeds ? feeds : fragment, .whole = runner->whole,
                     .streams = !feeds && runner->streams};
    TRY(plan_list(fragment, PLAN_EXCHANGE, scatter->arena, &exchanges, err) &&
        find_reading(runner, fragment, &reading, err));
    TRY(request_make(&stage->request, stage->rows_of, scatter->execution, scatter->arena, err));
    stage->request.bucket_count = feeds ? runner->bucket_count : 0;
    stage->request.keep_above = keep_above;
    if (exchanges.count) TRY(step->inputs = ARENA_ZEROS(scatter->arena, Step, exchanges.count, err));
    for (uint32_t i = 0; i < exchanges.count; i++)
        TRY(produce(runner, &step->inputs[step->input_count++], exchanges.items[i], err) &&
            add_input(runner, &step->inputs[i], &stage->request, err));
    if (!reading) return add_receivers(runner, step, err);
    stage->dealer = &reading->dealer;
    stage->pins = reading->pins;
    stage->request.version = runner->readings->version;
    stage->request.table_id = reading->local.table->id;
    return stage_add_deal(stage, &reading->deal, "no node has the role \"server\"", err);
}

static bool produce(Runner *runner, Step *step, const Plan *exchange, Error *err) {
    const Plan *fragment = exchange->input, *first_input = plan_exchange(fragment);
    Reading *reading;
    step->stage.scatter = runner->scatter;
    TRY(start_own_parcel(runner, step, exchange, err) && find_reading(runner, fragment, &reading, err));
    if (!reading && (!first_input || first_input->exchange == EXCHANGE_GATHER))
        return plan_run(fragment, runner->scatter->execution, &step->own->sink, err);
    TRY(start_step(runner, step, fragment, exchange, 0, err) && stage_gather(&step->stage, NULL, err));
    close_inputs(step);
    return true;
}

static bool gather(TableSource *source, Execution *execution, const Plan *exchange, RowSink *sink, Error *err) {
    Runner *runner = (Runner *)source;
    Step *prepared = runner->prepared;
    runner->prepared = NULL;
    if (!prepared) {
        AUTO(close_step) Step step = {0};
        return start_step(runner, &step, exchange->input, NULL, 0, err) && stage_gather(&step.stage, sink, err);
    }
    TRY(stage_gather(&prepared->stage, sink, err));
    runner->outgrown = prepared->stage.has_parcels;
    return !runner->outgrown || error_set(err, ERR_LIMIT, "too many rows to gather");
}

static bool give_local_rows(TableSource *source, Execution *execution, const Plan *scan, Segment *const **segments,
                            uint32_t *count, Error *err) {
    const SegmentSet *rows = &readings_find(((Runner *)source)->readings, scan)->local;
    *segments = rows->live;
    *count = rows->live_count;
    return true;
}

/* Whether rows from a gather may reach the client before it has ended. */
static bool streams(const Plan *plan) {
    for (; plan && plan->kind != PLAN_EXCHANGE && !plan->right; plan = plan->input)
        TRY(plan->kind != PLAN_AGGREGATE && plan->kind != PLAN_SORT);
    return true;
}

/* Has the servers merge the partial aggregates that `partials` has left with them. */
static bool run_exchanged(Runner *runner, Step *partials, const Plan *plan, RowSink *sink, Error *err) {
    Scatter *scatter = runner->scatter;
    const Plan *fragment = plan_exchange(plan)->input;
    AUTO(close_step) Step merges = {{scatter, .rows_of = fragment, .streams = streams(plan)}, NULL, partials, 1};
    close_inputs(partials);
    runner->prepared = &merges;
    bool done = request_make(&merges.stage.request, fragment, scatter->execution, scatter->arena, err) &&
                start_own_parcel(runner, partials, partials->stage.rows_of, err) &&
                add_input(runner, partials, &merges.stage.request, err) && add_receivers(runner, &merges, err) &&
                plan_run(plan, scatter->execution, sink, err);
    runner->prepared = NULL;
    return done;
}

static bool run_either(Runner *runner, const SplitPlans *plans, RowSink *sink, Error *err) {
    const Plan *exchange = plan_exchange(plan_exchange(plans->exchanged)->input);
    AUTO(close_step) Step partials = {0};
    TRY(start_step(runner, &partials, exchange->input, exchange, (uint64_t)runner->scatter->options->exchange_rows,
                   err));
    runner->prepared = &partials;
    bool done = plan_run(plans->gathered, runner->scatter->execution, sink, err);
    runner->prepared = NULL;
    return done || (runner->outgrown && run_exchanged(runner, &partials, plans->exchanged, sink, err));
}

/* A fragment that reads an exchange runs on one thread, so a node takes a bucket for each of its threads.
 * Each has replies on their way to it, which cannot be spilled, so a node with little memory takes fewer. */
static uint32_t count_buckets(const Scatter *scatter, const Readings *readings) {
    enum { NODE_BYTES_PER_BUCKET = 32 << 20 };
    const Execution *execution = scatter->execution;
    size_t each =
        MIN(pool_threads(execution->pool), DIVIDE_UP(execution->budget->parent->limit, NODE_BYTES_PER_BUCKET));
    uint32_t nodes = 1;
    for (uint32_t i = 0; i < readings->count; i++) nodes = MAX(nodes, readings->items[i].deal.hand_count);
    return (uint32_t)MIN(nodes * each, MOST_BUCKETS);
}

bool split_run(Scatter *scatter, const SplitPlans *plans, bool whole, const Readings *readings, RowSink *sink,
               Error *err) {
    Runner runner = {{give_local_rows, gather},        scatter, readings,
                     count_buckets(scatter, readings), whole,   streams(plans->gathered)};
    AUTO(pins_release) Pins pins = {0};
    if (readings->is_staged) TRY(pins_take(&pins, scatter, readings, err));
    scatter->execution->source = &runner.source;
    bool done = plans->exchanged ? run_either(&runner, plans, sink, err)
                                 : plan_run(plans->gathered, scatter->execution, sink, err);
    scatter->execution->source = NULL;
    return done;
}
