#include "broker/broker.h"

#include "base/time/clock.h"
#include "broker/commands.h"
#include "broker/explain.h"
#include "broker/queries/lookup.h"
#include "broker/queries/registry.h"
#include "broker/queries/secrets.h"

enum {
    MOST_RESTARTS_IN_VAIN = 8, /* With nothing changed in the cluster. */
    RESTARTING_ENDS_US = 15000000,
    BETWEEN_TRIES_OF_A_HOLDER_US = 500000,
    WORTH_A_PROFILE_US = 10000,
};

struct Broker {
    BrokerParts parts;
    Admission admission;
    FragmentService service;
    Doubts doubts;
};

Broker *broker_create(const BrokerParts *parts, Error *err) {
    Broker *broker = memory_zalloc(NULL, sizeof *broker, err);
    TRY(broker);
    broker->parts = *parts;
    if (!(broker->parts.queries = registry_create(err))) {
        memory_free(NULL, broker, sizeof *broker);
        return NULL;
    }
    broker->parts.admission = &broker->admission;
    admission_start(&broker->admission, parts->budget, parts->most_heavy, parts->most_queued, parts->counters);
    queries_serve(&broker->parts);
    fragment_service_start(&broker->service, &broker->parts);
    return broker;
}

void broker_destroy(Broker *broker) {
    if (!broker) return;
    fragment_service_stop(&broker->service);
    queries_unserve(&broker->parts);
    admission_stop(&broker->admission);
    registry_destroy(broker->parts.queries);
    memory_free(NULL, broker, sizeof *broker);
}

bool broker_cancel(Broker *broker, const char *query_id, Error *err) {
    return queries_cancel(&broker->parts, query_id, err);
}

bool broker_put_profile(Broker *broker, const char *query_id, Buffer *json, Error *err) {
    return queries_put_profile(&broker->parts, query_id, json, err);
}

void broker_shut_down(Broker *broker) { registry_close(broker->parts.queries); }

/* The writer hears nothing before the first row, so until then a statement can start again or fail cleanly. */
typedef struct {
    RowSink sink;
    ResultWriter *writer;
    Ticket *ticket;
    ResultColumns columns;
    uint64_t row_count;
    bool begun;
} Output;

static bool output_begin(Output *output, Error *err) {
    if (output->begun) return true;
    TRY(ticket_forgo_queue(output->ticket, err));
    output->begun = true;
    return output->writer->begin(output->writer, &output->columns, err);
}

static bool output_write(RowSink *sink, const Batch *batch, Error *err) {
    Output *output = (Output *)sink;
    output->row_count += batch->row_count;
    if (!batch->row_count) return true;
    TRY(output_begin(output, err));
    Ticket *ticket = output->ticket;
    if (ticket->heavy) ticket->answering_since = clock_steady();
    bool written = output->writer->write(output->writer, batch, err);
    if (ticket->heavy) ticket->answering_since = 0;
    return written;
}

typedef struct {
    Broker *broker;
    const SqlRequest *request;
    int64_t deadline, ended;
    Statement statement;
    QueryOptions options;
    Budget budget, written;
    Arena arena;
    RunningQuery running;
    Ticket ticket;
    Output output;
    Restart restart;
    ResultSummary summary;
    Buffer operators; /* Of its profile. */
} Query;

static bool read_statement(Query *query, Error *err) {
    const SqlRequest *request = query->request;
    for (uint32_t i = 0; i < request->option_count; i++)
        TRY(options_set(&query->options, request->options[i].name, &request->options[i].value, err));
    TRY(statement_parse(request->sql, &query->arena, &query->statement, err));
    for (uint32_t i = 0; i < query->statement.option_count; i++) {
        const StatementOption *option = &query->statement.options[i];
        if (!options_set(&query->options, option->name, &option->value, err))
            return error_place(err, request->sql, option->offset);
    }
    query->budget.limit = query_memory_limit(query->budget.parent, query->options.memory);
    query->deadline = query->options.timeout_ms ? query->running.started + query->options.timeout_ms * 1000 : 0;
    query->ticket.heavy_after_us = MIN(query->options.heavy_after_ms, INT64_MAX / 1000) * 1000;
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
                       .calls = {query->options.zone, query->running.started_at},
                       .skip_indexes = !query->options.use_indexes,
                       .skip_join_filters = !query->options.use_join_filters,
                       .deadline = query->deadline,
                       .cancelled = query->running.cancelled,
                       .overseer = &query->ticket.overseer};
}

/* A parameter is as likely to be a secret as anything. */
static bool may_hold_secret(const SqlRequest *request) {
    for (uint32_t i = 0; i < request->parameter_count; i++)
        if (request->parameters[i].type.id == TYPE_VARCHAR) return true;
    return sql_may_hold_secret(request->sql);
}

/* Gives up its place, and moves it to the history. `failure` is NULL when it has succeeded. */
static void retire(Query *query, const Error *failure) {
    AUTO(buffer_release) Buffer hidden = {0};
    const ResultSummary *summary = &query->summary;
    QueryRecord record = running_record(&query->running, query->ended);
    record.state = !failure ? QUERY_SUCCEEDED : failure->code == ERR_CANCELLED ? QUERY_CANCELLED : QUERY_FAILED;
    record.operators = buffer_bytes(&query->operators);
    record.has_operators = record.operators.size;
    record.result_rows = query->output.row_count;
    record.rows_scanned = summary->scan.rows_scanned;
    record.spilled_bytes = summary->scan.spilled_bytes;
    record.peak_bytes = MAX(record.peak_bytes, summary->peak_bytes);
    if (failure) {
        record.code = failure->code;
        record.error = bytes_of(failure->message);
        if (may_hold_secret(query->request) || sql_may_hold_secret(record.error)) {
            text_put_hidden(&hidden, record.error);
            record.error = buffer_bytes(&hidden);
        }
    }
    ticket_close(&query->ticket);
    registry_leave(&query->running, &record);
}

static bool is_worth_a_profile(const Query *query) {
    const ResultSummary *summary = &query->summary;
    return query->statement.analyzes || query->options.profile ||
           summary->plan_us + summary->run_us >= WORTH_A_PROFILE_US;
}

/* After a run, whether it succeeded or not. A profile for which there is no memory is done without. */
static void take_figures(Query *query, const Route *route) {
    const Execution *execution = route->scatter.execution;
    ResultSummary *summary = &query->summary;
    Error ignored;
    query->ended = clock_steady();
    query->running.queue_us = summary->queue_us;
    summary->run_us = query->ended - query->running.started - summary->plan_us - summary->queue_us;
    summary->scan = execution->stats;
    summary->peak_bytes = MAX(summary->peak_bytes, query->budget.peak);
    if (execution->profile->root && is_worth_a_profile(query) &&
        !explain_put_operators(route, may_hold_secret(query->request), &query->operators, &ignored))
        buffer_release(&query->operators);
}

static bool admit(Query *query, const Route *route, Error *err) {
    const Statement *statement = &query->statement;
    bool runs_plan = route->plan && (statement->kind == STATEMENT_SELECT || statement->kind == STATEMENT_INSERT ||
                                     statement->kind == STATEMENT_CREATE_TABLE_AS || statement->analyzes);
    if (!runs_plan) return ticket_forgo_queue(&query->ticket, err);
    return route_held_rows(route) < (uint64_t)query->options.heavy_rows || ticket_turn_heavy(&query->ticket, err);
}

/* `answer` holds the columns of any statement but a SELECT. */
static bool run_statement(Query *query, const BoundStatement *bound, Relations *relations, Route *route,
                          Listing *answer, Error *err) {
    Output *output = &query->output;
    if (query->statement.kind == STATEMENT_SELECT) {
        ASSERT(bound->plan);
        output->columns = (ResultColumns){bound->column_names, bound->plan->types, bound->plan->column_count};
        return route_run(route, &output->sink, err);
    }
    TRY(command_run(&query->statement, bound, relations, route, answer, err));
    output->columns = listing_columns(answer);
    return listing_write(answer, &output->sink, err);
}

/* One try at the statement, on the newest version of the catalog. Its memory lasts only that long. */
static bool attempt(Query *query, Error *err) {
    Broker *broker = query->broker;
    AUTO(arena_release) Arena arena = arena_make(&query->budget);
    Execution execution = execution_of(query);
    ResultSummary *summary = &query->summary;
    query->ticket.may_wait = query->options.use_admission;
    execution.profile = &(Profile){&arena};
    *summary = (ResultSummary){query->options.query_id, .queue_us = summary->queue_us, .retries = summary->retries,
                               .hedges = summary->hedges};
    Relations relations = {.session = {.calls = &execution.calls,
                                       .parameters = query->request->parameters,
                                       .parameter_count = query->request->parameter_count,
                                       .optimizing = {.keep_filters = !query->options.push_filters,
                                                      .keep_join_order = !query->options.order_joins,
                                                      .keep_sides = !query->options.swap_join_sides,
                                                      .use_domains = !query->options.pull_up_correlations,
                                                      .skip_join_keys = !query->options.use_hash_joins,
                                                      .keep_named_rows = !query->options.inline_named_queries,
                                                      .keep_windows = !query->options.shorten_windows,
                                                      .sort_whole = !query->options.use_top_k}},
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
    query->running.plan_us = summary->plan_us = clock_steady() - query->running.started - summary->queue_us;

    Output *output = &query->output;
    Listing answer;
    bool done = admit(query, &route, err) && run_statement(query, &bound, &relations, &route, &answer, err);
    take_figures(query, &route);
    TRY(done && warn_of_skipped_values(summary, execution.calls.skipped_values, &arena, err) &&
        output_begin(output, err));
    counters_add_scan(broker->parts.counters, &summary->scan);
    retire(query, NULL); /* First, since the client may ask about it as soon as it has the answer. */
    return output->writer->end(output->writer, summary, err);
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

static bool await_turn(Query *query, Error *err) {
    Execution execution = execution_of(query);
    ticket_close(&query->ticket);
    query->running.queued = true;
    TRY(ticket_await_place(&query->ticket, &execution, err));
    query->running.queued = false;
    return true;
}

static bool run_attempts(Query *query, Error *err) {
    const BrokerParts *parts = &query->broker->parts;
    Restart *restart = &query->restart;
    for (int64_t in_vain = 0, give_up_at = 0;;) {
        uint64_t seen = cluster_changes(parts->cluster);
        restart->wanted = restart->awaits_holder = false;
        if (attempt(query, err)) return true;
        if (err->code == ERR_MEMORY && !query->options.memory) ticket_ask_to_run_alone(&query->ticket);
        bool sent_back = query->ticket.sent_back;
        if (!give_up_at) give_up_at = clock_steady() + RESTARTING_ENDS_US;
        TRY(sent_back ||
            ((restart->wanted || err->code == ERR_STALE) && !query->output.begun && clock_steady() < give_up_at));
        buffer_release(&query->operators);
        if (sent_back) {
            TRY(await_turn(query, err));
            give_up_at = 0;
        } else if (restart->awaits_holder) {
            TRY(await_holder(query, seen, err));
        } else {
            TRY(restart->wanted || catalog_catch_up(parts->catalog, err));
            TRY(cluster_changes(parts->cluster) != seen || ++in_vain < MOST_RESTARTS_IN_VAIN);
        }
        query->running.plan_us = 0;
        query->running.queue_us = query->summary.queue_us = clock_steady() - query->running.started;
        query->output.row_count = 0;
    }
}

static void explain_timeout(const Query *query, Error *err) {
    if (query->running.queued)
        error_context(err, "while it waited for other heavy queries");
    else if (query->restart.awaited)
        error_context(err, "%s", query->restart.awaited);
    error_hint(err, "the option \"timeout_ms\" is %lld; raise it, or give 0 for no limit",
               (long long)query->options.timeout_ms);
}

bool broker_run(Broker *broker, const SqlRequest *request, ResultWriter *writer, Error *err) {
    const BrokerParts *parts = &broker->parts;
    _Atomic bool own_flag = false;
    Query query = {.broker = broker,
                   .request = request,
                   .options = options_default(),
                   .budget = {parts->budget, query_memory_limit(parts->budget, 0)},
                   .written = {parts->budget, parts->budget->limit},
                   .arena = arena_make(&query.budget),
                   .running = {.id = query.options.query_id,
                               .sql = request->sql,
                               .cancelled = request->cancelled ? request->cancelled : &own_flag,
                               .budget = &query.budget,
                               .started = clock_steady(),
                               .started_at = clock_wall()},
                   .ticket = {.admission = parts->admission, .budget = &query.budget, .written = &query.written},
                   .output = {{output_write}, writer, &query.ticket},
                   .restart.arena = &query.arena};
    ticket_open(&query.ticket, query.running.started);
    bool is_read = read_statement(&query, err); /* One that cannot be read gets an id too, for the history. */
    bool done = registry_enter(parts->queries, &query.running, err) && is_read && run_attempts(&query, err);
    if (!done) {
        if (err->code == ERR_TIMEOUT) explain_timeout(&query, err);
        query.ended = clock_steady();
        retire(&query, err);
    }
    counters_add(parts->counters, COUNTER_FRAGMENT_RETRIES, query.summary.retries);
    counters_add(parts->counters, COUNTER_FRAGMENT_HEDGES, query.summary.hedges);
    counters_add_query(parts->counters, done ? ERR_NONE : err->code, query.ended - query.running.started);
    buffer_release(&query.operators);
    arena_release(&query.arena);
    return done;
}
