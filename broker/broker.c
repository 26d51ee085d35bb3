#include "broker/broker.h"

#include "base/time/clock.h"
#include "broker/commands.h"
#include "broker/running.h"

enum {
    MOST_RESTARTS_IN_VAIN = 8, /* With nothing changed in the cluster. */
    RESTARTING_ENDS_US = 15000000,
    BETWEEN_TRIES_OF_A_HOLDER_US = 500000,
};

struct Broker {
    BrokerParts parts;
    RunningQueries running;
    FragmentService service;
    Doubts doubts;
};

Broker *broker_create(const BrokerParts *parts, Error *err) {
    Broker *broker = memory_zalloc(NULL, sizeof *broker, err);
    TRY(broker);
    broker->parts = *parts;
    running_init(&broker->running);
    fragment_service_start(&broker->service, &broker->parts);
    return broker;
}

void broker_destroy(Broker *broker) {
    if (!broker) return;
    fragment_service_stop(&broker->service);
    running_destroy(&broker->running);
    memory_free(NULL, broker, sizeof *broker);
}

bool broker_cancel(Broker *broker, const char *query_id) { return running_cancel(&broker->running, query_id); }

void broker_shut_down(Broker *broker) { running_close(&broker->running); }

/* The writer hears nothing before the first row, so until then a statement can start again or fail cleanly. */
typedef struct {
    RowSink sink;
    ResultWriter *writer;
    ResultColumns columns;
    bool begun;
} Output;

static bool output_begin(Output *output, Error *err) {
    if (output->begun) return true;
    output->begun = true;
    return output->writer->begin(output->writer, &output->columns, err);
}

static bool output_write(RowSink *sink, const Batch *batch, Error *err) {
    Output *output = (Output *)sink;
    return !batch->row_count || (output_begin(output, err) && output->writer->write(output->writer, batch, err));
}

typedef struct {
    Broker *broker;
    const SqlRequest *request;
    int64_t started, deadline;
    Statement statement;
    QueryOptions options;
    Budget budget;
    Arena arena;
    RunningQuery running;
    Output output;
    Restart restart;
    ResultSummary summary;
} Query;

static bool read_options(Query *query, Error *err) {
    const SqlRequest *request = query->request;
    for (uint32_t i = 0; i < request->option_count; i++)
        TRY(options_set(&query->options, request->options[i].name, &request->options[i].value, err));
    for (uint32_t i = 0; i < query->statement.option_count; i++) {
        const StatementOption *option = &query->statement.options[i];
        if (!options_set(&query->options, option->name, &option->value, err))
            return error_place(err, request->sql, option->offset);
    }
    query->budget.limit = query_memory_limit(query->budget.parent, query->options.memory);
    query->deadline = query->options.timeout_ms ? query->started + query->options.timeout_ms * 1000 : 0;
    return true;
}

static bool warn_of_skipped_values(ResultSummary *summary, unsigned long long skipped, Arena *arena, Error *err) {
    if (!skipped) return true;
    const char *warning = arena_printf(arena, err, "skipped %llu MIXED %s", skipped,
                                       skipped == 1 ? "value that is not a number" : "values that are not numbers");
    return warning && ARENA_PUSH(arena, summary->warnings, summary->warning_count, warning, err);
}

static Execution execution_of(Query *query) {
    return (Execution){.budget = &query->budget,
                       .pool = query->broker->parts.pool,
                       .spill_folder = query->broker->parts.spill_folder,
                       .calls = {query->options.zone, clock_wall()},
                       .skip_indexes = !query->options.use_indexes,
                       .skip_join_filters = !query->options.use_join_filters,
                       .deadline = query->deadline,
                       .cancelled = query->running.cancelled};
}

/* One try at the statement, on the newest version of the catalog. Its memory lasts only that long. */
static bool attempt(Query *query, Error *err) {
    Broker *broker = query->broker;
    AUTO(arena_release) Arena arena = arena_make(&query->budget);
    Execution execution = execution_of(query);
    ResultSummary *summary = &query->summary;
    *summary = (ResultSummary){query->options.query_id, .queue_us = summary->queue_us, .retries = summary->retries,
                               .hedges = summary->hedges};
    Relations relations = {.session = {.calls = &execution.calls,
                                       .parameters = query->request->parameters,
                                       .parameter_count = query->request->parameter_count,
                                       .optimizing = {.keep_filters = !query->options.push_filters,
                                                      .keep_join_order = !query->options.order_joins}},
                           .parts = &broker->parts,
                           .arena = &arena};
    BoundStatement bound = {0};
    Route route = {{&broker->service, &broker->doubts, &query->options, &execution, &arena, &query->restart, summary}};
    TRY(relations_bind(&relations, &query->statement, &bound, err) && route_make(&route, bound.plan, &relations, err));
    for (uint32_t i = 0; i < bound.warning_count; i++)
        TRY(ARENA_PUSH(&arena, summary->warnings, summary->warning_count, bound.warnings[i], err));
    for (const Relation *relation = relations.found; relation; relation = relation->next)
        if (relation->warning)
            TRY(ARENA_PUSH(&arena, summary->warnings, summary->warning_count, relation->warning, err));
    summary->servers = route.server_count;
    summary->plan_us = clock_steady() - query->started - summary->queue_us;

    Output *output = &query->output;
    Listing answer;
    if (query->statement.kind == STATEMENT_SELECT) {
        ASSERT(bound.plan);
        output->columns = (ResultColumns){bound.column_names, bound.plan->types, bound.plan->column_count};
        TRY(route_run(&route, &output->sink, err));
    } else {
        TRY(command_run(&query->statement, &bound, &relations, &route, &answer, err));
        output->columns = listing_columns(&answer);
        TRY(listing_write(&answer, &output->sink, err));
    }

    summary->run_us = clock_steady() - query->started - summary->plan_us - summary->queue_us;
    summary->scan = execution.stats;
    summary->peak_bytes = MAX(summary->peak_bytes, query->budget.peak);
    counters_add_scan(broker->parts.counters, &summary->scan);
    return warn_of_skipped_values(summary, execution.calls.skipped_values, &arena, err) && output_begin(output, err) &&
           output->writer->end(output->writer, summary, err);
}

/* Until the cluster changes, or it is time to see whether the holder is back in reach. */
static bool await_holder(Query *query, uint64_t seen, Error *err) {
    Cluster *cluster = query->broker->parts.cluster;
    Execution execution = execution_of(query);
    for (int64_t until = clock_steady() + BETWEEN_TRIES_OF_A_HOLDER_US;
         cluster_changes(cluster) == seen && clock_steady() < until;) {
        cluster_await_change(cluster, seen, clock_steady() + BETWEEN_QUERY_CHECKS_US);
        TRY(execution_check(&execution, err));
    }
    return true;
}

/* `missing` says which live rows it last waited for. */
static bool run_attempts(Query *query, Error *missing, Error *err) {
    const BrokerParts *parts = &query->broker->parts;
    Restart *restart = &query->restart;
    for (int64_t in_vain = 0, give_up_at = 0;;) {
        uint64_t seen = cluster_changes(parts->cluster);
        restart->wanted = restart->awaits_holder = false;
        if (attempt(query, err)) return true;
        if (!give_up_at) give_up_at = clock_steady() + RESTARTING_ENDS_US;
        TRY((restart->wanted || err->code == ERR_STALE) && !query->output.begun && clock_steady() < give_up_at);
        if (restart->awaits_holder) {
            *missing = *err;
            TRY(await_holder(query, seen, err));
        } else {
            TRY(restart->wanted || catalog_catch_up(parts->catalog, err));
            TRY(cluster_changes(parts->cluster) != seen || ++in_vain < MOST_RESTARTS_IN_VAIN);
        }
        query->summary.queue_us = clock_steady() - query->started;
    }
}

bool broker_run(Broker *broker, const SqlRequest *request, ResultWriter *writer, Error *err) {
    Budget *node = broker->parts.budget;
    Query query = {.broker = broker,
                   .request = request,
                   .started = clock_steady(),
                   .options = options_default(),
                   .budget = {node, query_memory_limit(node, 0)},
                   .arena = arena_make(&query.budget),
                   .output = {{output_write}, writer}};
    _Atomic bool own_flag = false, *cancelled = request->cancelled ? request->cancelled : &own_flag;
    bool done = statement_parse(request->sql, &query.arena, &query.statement, err) && read_options(&query, err) &&
                running_enter(&broker->running, &query.running, query.options.query_id, cancelled, err);
    if (done) {
        Error missing;
        missing.code = ERR_NONE;
        done = run_attempts(&query, &missing, err);
        if (!done && err->code == ERR_TIMEOUT && missing.code) error_context(err, "%s", missing.message);
        if (running_leave(&broker->running, &query.running) && !done && err->code == ERR_CANCELLED)
            error_set(err, ERR_UNAVAILABLE, "the server is shutting down");
        if (!done && err->code == ERR_TIMEOUT)
            error_hint(err, "the option \"timeout_ms\" is %lld; raise it, or give 0 for no limit",
                       (long long)query.options.timeout_ms);
    }
    counters_add(broker->parts.counters, COUNTER_FRAGMENT_RETRIES, query.summary.retries);
    counters_add(broker->parts.counters, COUNTER_FRAGMENT_HEDGES, query.summary.hedges);
    counters_add_query(broker->parts.counters, done ? ERR_NONE : err->code, clock_steady() - query.started);
    arena_release(&query.arena);
    return done;
}
