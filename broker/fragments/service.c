#include "broker/fragments/service.h"

#include "base/time/clock.h"
#include "base/waiting.h"
#include "broker/admission.h"
#include "query/plan/plan_wire.h"
#include "query/plan/profile.h"
#include "query/plan/split.h"

enum { LONGEST_DRAIN_US = 10000000 };

const RpcMethod run_fragment_method = {RPC_RUN_FRAGMENT, &fragment_request__descriptor, &fragment_reply__descriptor};

static bool note_cause(FragmentEnd *end, const Error *cause, Arena *arena, Error *err) {
    return (end->why_lacking = arena_text(arena, bytes_of(cause->message), err));
}

static bool find_lacking(Catalog *catalog, const SegmentSet *set, Arena *arena, FragmentEnd *end, Error *err) {
    for (uint32_t i = 0; i < set->sealed_count; i++)
        if (!catalog_has_segment(catalog, set->sealed[i])) TRY(ARENA_PUSH(arena, end->lacking, end->n_lacking, i, err));
    return true;
}

/* After a failed scan: the segments that could not be fetched, or are damaged. Checksums are verified on first use, so
 * damage shows only in a scan, which does not say where. */
static bool find_unreadable(Catalog *catalog, const SegmentSet *set, Arena *arena, FragmentEnd *end, Error *err) {
    bool damaged = err->code == ERR_CORRUPT;
    TRY(damaged || err->code == ERR_UNAVAILABLE || err->code == ERR_IO);
    for (; set; set = set->next)
        for (uint32_t i = 0; i < set->sealed_count; i++)
            if ((damaged && catalog_set_aside_if_damaged(catalog, set->sealed[i])) ||
                !catalog_has_segment(catalog, set->sealed[i]))
                TRY(ARENA_PUSH(arena, end->lacking, end->n_lacking, i, err));
    return end->n_lacking && note_cause(end, err, arena, err);
}

bool fragment_scan(const BrokerParts *parts, const Plan *fragment, const SegmentSet *set, bool may_fetch,
                   const Execution *settings, RowSink *sink, Arena *arena, FragmentEnd *end, Error *err) {
    Execution execution = execution_like(settings);
    bool has_peers = cluster_rpc(parts->cluster);
    for (const SegmentSet *each = set; each && has_peers && !may_fetch; each = each->next)
        TRY(find_lacking(parts->catalog, each, arena, end, err));
    if (end->n_lacking) return true;
    if (!parts->server->run(parts->server, fragment, set, &execution, sink, err))
        return has_peers && find_unreadable(parts->catalog, set, arena, end, err);
    end->rows_scanned = execution.stats.rows_scanned;
    end->bytes_scanned = execution.stats.bytes_scanned;
    end->segments_scanned = execution.stats.segments_scanned;
    end->segments_pruned = execution.stats.segments_pruned;
    end->spilled_bytes = execution.stats.spilled_bytes;
    end->skipped_values = execution.calls.skipped_values;
    return true;
}

typedef struct {
    TableSource source;
    RowSink sink;
    FragmentService *service;
    const FragmentRequest *request;
    ReplySink *replies;
    Budget budget;
    Arena arena;
    Execution execution;
    PlanList exchanges;
    Profile profile;
    Ticket ticket;
    Buffer unsent;
    FragmentEnd end;
} Serving;

static bool malformed(Error *err) { return error_set(err, ERR_CORRUPT, "a fragment's request is malformed"); }

static bool send_batch(RowSink *sink, const Batch *batch, Error *err) {
    Serving *serving = (Serving *)((char *)sink - offsetof(Serving, sink));
    wire_put_batch(&serving->unsent, batch);
    TRY(buffer_check(&serving->unsent, err));
    if (serving->unsent.size < ROW_PIECE_BYTES) return true;
    Bytes rows = buffer_bytes(&serving->unsent);
    serving->unsent.size = 0;
    return serving->replies->write(serving->replies, rows, NULL, err);
}

typedef struct PinnedTable {
    const Table *table;
    LiveView live;
} PinnedTable;

/* The result lasts as long as `arena`. */
static bool view_table(Serving *serving, Arena *arena, PinnedTable *view, Error *err) {
    const BrokerParts *parts = serving->service->parts;
    const FragmentRequest *request = serving->request;
    const Snapshot *snapshot = catalog_snapshot_at(parts->catalog, request->version, err);
    TRY(snapshot && shared_release_with(snapshot, arena, err));
    *view = (PinnedTable){snapshot_table_by_id(snapshot, request->table_id)};
    if (!view->table) return malformed(err);
    if (request->holder)
        TRY(ingest_live_rows(parts->ingest, snapshot, view->table, request->holder, serving->execution.deadline,
                             serving->execution.cancelled, arena, &view->live, err));
    if (view->live.warning) serving->end.warning = (char *)view->live.warning;
    return true;
}

static bool pin_table(Serving *serving, Parcel **kept, Error *err) {
    Parcel *parcel = *kept = parcel_create_empty(serving->budget.parent, serving->budget.limit, err);
    PinnedTable *view = parcel ? ARENA_NEW(&parcel->arena, PinnedTable, err) : NULL;
    TRY(view && view_table(serving, &parcel->arena, view, err));
    parcel->pinned = view;
    TRY(exchanges_offer(&serving->service->exchanges, parcel, err));
    serving->end.parcel = parcel->id;
    return serving->replies->write(serving->replies, (Bytes){0}, &serving->end, err);
}

static bool find_pinned(Serving *serving, PinnedTable *view, Error *err) {
    Parcel *parcel = exchanges_find(&serving->service->exchanges, serving->request->pin);
    TRY(shared_release_with(parcel, &serving->arena, err));
    if (!parcel || !parcel->pinned) return error_set(err, ERR_STALE, "the rows that were held for the query are gone");
    *view = *parcel->pinned;
    return true;
}

static bool find_rows(Serving *serving, SegmentSet *set, Error *err) {
    const FragmentRequest *request = serving->request;
    PinnedTable view = {0};
    TRY(request->pin ? find_pinned(serving, &view, err) : view_table(serving, &serving->arena, &view, err));
    for (size_t i = 0; i < request->n_segments; i++)
        if (request->segments[i] >= view.table->segments.count) return malformed(err);
    *set = (SegmentSet){view.table, .live = view.live.segments, .live_count = request->holder ? view.live.count : 0};
    return segment_set_add_sealed(set, request->segments, (uint32_t)request->n_segments, &serving->arena, err);
}

static bool read_parcels(TableSource *source, Execution *execution, const Plan *exchange, RowSink *sink, Error *err) {
    Serving *serving = (Serving *)source;
    const FragmentRequest *request = serving->request;
    uint32_t place = 0;
    while (serving->exchanges.items[place] != exchange) place++;
    return exchanges_read(&serving->service->exchanges, request->inputs[place],
                          exchange->exchange == EXCHANGE_BROADCAST ? 0 : request->bucket, exchange, execution, sink,
                          err);
}

static bool run_fragment(Serving *serving, const Plan *fragment, RowSink *sink, Error *err) {
    PlanList scans = {0};
    TRY(plan_list(fragment, PLAN_SCAN, &serving->arena, &scans, err) &&
        plan_list(fragment, PLAN_EXCHANGE, &serving->arena, &serving->exchanges, err));
    if (scans.count > 1 || serving->exchanges.count != serving->request->n_inputs) return malformed(err);
    serving->execution.source = &serving->source;
    SegmentSet set = {0};
    return (!scans.count || find_rows(serving, &set, err)) &&
           fragment_scan(serving->service->parts, fragment, &set, serving->request->may_fetch, &serving->execution,
                         sink, &serving->arena, &serving->end, err);
}

/* `plan` is the one that was sent. */
static bool add_figures(Serving *serving, const Plan *plan, Error *err) {
    Bytes figures;
    serving->end.peak_bytes = serving->budget.peak;
    TRY(profile_write(&serving->profile, plan, serving->end.peak_bytes, &figures, err));
    serving->end.profile = (ProtobufCBinaryData){figures.size, (uint8_t *)figures.data};
    return true;
}

/* Its last writes count for the same operator as its others. */
static bool close_parcel(Serving *serving, Parcel *parcel, Error *err) {
    OperatorMeter *last =
        profile_meter(&serving->profile, parcel->exchange->input, true, pool_threads(serving->execution.pool), err);
    TRY(last);
    AUTO(meter_restore) Meter *before = meter_use(&last->meter);
    return parcel_close(parcel, &serving->end.spilled_bytes, err);
}

static bool run_into_parcel(Serving *serving, const Plan *exchange, Parcel **kept, Error *err) {
    const FragmentRequest *request = serving->request;
    if (exchange->kind != PLAN_EXCHANGE || request->bucket_count > MOST_BUCKETS) return malformed(err);
    Parcel *parcel = *kept =
        parcel_create(exchange, request->bucket_count, request->keep_above, &serving->execution, err);
    TRY(parcel && run_fragment(serving, exchange->input, &parcel->sink, err) && close_parcel(serving, parcel, err) &&
        add_figures(serving, exchange, err));
    Bytes rows = {0};
    if (serving->end.n_lacking) return serving->replies->write(serving->replies, rows, &serving->end, err);
    if (parcel_is_kept(parcel)) TRY(exchanges_offer(&serving->service->exchanges, parcel, err));
    serving->end.parcel = parcel->id;
    for (const RowPiece *piece = parcel->together.first; piece; piece = piece->next) {
        rows = buffer_bytes(&piece->bytes);
        if (piece->next) TRY(serving->replies->write(serving->replies, rows, NULL, err));
    }
    return serving->replies->write(serving->replies, rows, &serving->end, err);
}

static bool serve(Serving *serving, Parcel **kept, Error *err) {
    const FragmentRequest *request = serving->request;
    if (request->pins) return pin_table(serving, kept, err);
    TRY(zone_find(bytes_of(request->zone), &serving->execution.calls.zone, err));
    const Plan *plan =
        plan_read(&(WireReader){{(const char *)request->plan.data, request->plan.len}}, &serving->arena, err);
    TRY(plan);
    if (request->bucket_count) return run_into_parcel(serving, plan, kept, err);
    return run_fragment(serving, plan, &serving->sink, err) && add_figures(serving, plan, err) &&
           serving->replies->write(serving->replies, buffer_bytes(&serving->unsent), &serving->end, err);
}

static bool tell_statement(Ticket *ticket, Error *err) {
    ReplySink *replies = ((Serving *)((char *)ticket - offsetof(Serving, ticket)))->replies;
    return replies->turn_heavy(replies, err);
}

bool fragment_serve(FragmentService *service, const FragmentRequest *request, const _Atomic bool *cancelled,
                    ReplySink *replies, Parcel **kept, Error *err) {
    const BrokerParts *parts = service->parts;
    int64_t time_left = (int64_t)MIN(request->time_left_us, INT64_MAX / 2);
    Serving serving = {.source = {.receive = read_parcels},
                       .sink = {send_batch},
                       .service = service,
                       .request = request,
                       .replies = replies,
                       .budget = {parts->budget, query_memory_limit(parts->budget, request->memory_limit)},
                       .arena = arena_make(&serving.budget),
                       .execution = {.budget = &serving.budget,
                                     .pool = parts->pool,
                                     .spill_folder = parts->spill_folder,
                                     .calls.now = request->now,
                                     .skip_indexes = request->skip_indexes,
                                     .skip_join_filters = request->skip_join_filters,
                                     .deadline = time_left ? clock_steady() + time_left : 0,
                                     .cancelled = cancelled,
                                     .overseer = &serving.ticket.overseer,
                                     .profile = &serving.profile},
                       .profile.arena = &serving.arena,
                       .ticket = {.admission = parts->admission,
                                  &serving.budget,
                                  (int64_t)MIN(request->heavy_after_us, INT64_MAX),
                                  .tell_statement = tell_statement},
                       .unsent.budget = &serving.budget,
                       .end = FRAGMENT_END__INIT};
    *kept = NULL;
    ticket_open(&serving.ticket, clock_steady());
    counters_add(parts->counters, COUNTER_FRAGMENTS_BEGUN, 1);
    bool served = serve(&serving, kept, err);
    buffer_release(&serving.unsent);
    arena_release(&serving.arena);
    ticket_close(&serving.ticket);
    counters_add(parts->counters, COUNTER_FRAGMENTS_ENDED, 1);
    return served;
}

typedef struct {
    ReplySink sink;
    RpcServed *call;
} Caller;

static bool reply_to_caller(ReplySink *sink, Bytes rows, const FragmentEnd *end, Error *err) {
    FragmentReply reply = FRAGMENT_REPLY__INIT;
    reply.end = (FragmentEnd *)end;
    return rpc_reply(((Caller *)sink)->call, &(RpcMessage){&reply.base, rows}, end && !end->parcel, err);
}

static bool tell_caller_heavy(ReplySink *sink, Error *err) {
    FragmentReply reply = FRAGMENT_REPLY__INIT;
    reply.turned_heavy = true;
    return rpc_reply(((Caller *)sink)->call, &(RpcMessage){&reply.base}, false, err);
}

static bool handle_call(void *context, RpcServed *call, const RpcMessage *request, Error *err) {
    FragmentService *service = context;
    const FragmentRequest *asked = (const FragmentRequest *)request->body;
    bool is_awaited = !service->stopping;
    /* Only what a replica can do is turned away. */
    if (!is_awaited && !asked->holder && !asked->pin && !asked->n_inputs)
        return error_set(err, ERR_UNAVAILABLE, "it is shutting down");
    service->awaited_calls += is_awaited;
    Parcel *kept;
    bool served = fragment_serve(service, asked, rpc_cancelled(call),
                                 &(Caller){{reply_to_caller, tell_caller_heavy}, call}.sink, &kept, err);
    if (served && kept && kept->id) rpc_await_cancel(call);
    exchanges_withdraw(&service->exchanges, kept);
    service->awaited_calls -= is_awaited;
    return served;
}

void fragment_service_start(FragmentService *service, const BrokerParts *parts) {
    Rpc *rpc = cluster_rpc(parts->cluster);
    *service = (FragmentService){parts};
    exchanges_start(&service->exchanges, rpc);
    if (rpc) rpc_serve(rpc, &run_fragment_method, handle_call, service);
}

void fragment_service_stop(FragmentService *service) {
    service->stopping = true;
    for (int64_t until = clock_steady() + LONGEST_DRAIN_US; service->awaited_calls && clock_steady() < until;)
        sleep_for(BETWEEN_QUERY_CHECKS_US);
    if (service->exchanges.rpc) rpc_unserve(service->exchanges.rpc, &run_fragment_method);
    exchanges_stop(&service->exchanges);
}
