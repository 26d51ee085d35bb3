#include "broker/route.h"

#include "broker/prune.h"

enum { REHEARSED_SERVERS = 3 };

static const BrokerParts *parts_of(const Route *route) { return route->scatter.service->parts; }

static bool start_dealer(Route *route, Reading *reading, Error *err) {
    const BrokerParts *parts = parts_of(route);
    Scatter *scatter = &route->scatter;
    if (!scatter->members) {
        scatter->members = cluster_members(parts->cluster);
        TRY(shared_release_with(scatter->members, scatter->arena, err));
    }
    reading->dealer = (Dealer){scatter->members, cluster_replicas(parts->cluster),
                               parts->catalog,   reading->local.table,
                               reading->places,  scatter->arena};
    return dealer_start(&reading->dealer, reading->place_count, scatter->doubts, err);
}

static uint64_t sole_holder(const Table *table) { return table->streams.count ? SOLE_HOLDER : 0; }

/* On a single node, "wire_fragments" deals the segments out in turn, as if there were several. */
static bool deal_for_rehearsal(Reading *reading, Arena *arena, Error *err) {
    Deal *deal = &reading->deal;
    deal->hand_count = MAX(MIN(reading->place_count, (uint32_t)REHEARSED_SERVERS), 1);
    TRY(deal->hands = ARENA_ZEROS(arena, Hand, deal->hand_count, err));
    deal->hands->holder = sole_holder(reading->local.table);
    for (uint32_t i = 0; i < reading->place_count; i++) {
        Hand *hand = &deal->hands[i % deal->hand_count];
        TRY(ARENA_PUSH(arena, hand->segments, hand->segment_count, i, err));
    }
    return true;
}

static bool deal_to_cluster(Route *route, Reading *reading, Error *err) {
    Scatter *scatter = &route->scatter;
    const Members *members = scatter->members;
    LiveHolder *holders;
    uint32_t count;
    TRY(ingest_live_holders(reading->local.table, scatter->arena, &holders, &count, err));
    for (uint32_t i = 0; i < count; i++) {
        const Member *member = members_find(members, holders[i].incarnation);
        if (member)
            reading->dealer.nodes[member - members->members].involved = true;
        else
            TRY(scatter_miss_live_rows(scatter, holders[i].partitions,
                                       "their node has left, and no other has taken them over", err));
    }
    TRY(dealer_deal(&reading->dealer, NULL, reading->place_count, NO_NODE, &reading->deal, err));
    for (uint32_t i = 0; i < count; i++) {
        const Member *member = members_find(members, holders[i].incarnation);
        if (!member) continue;
        Hand *hand = deal_hand_of(&reading->deal, (uint32_t)(member - members->members), scatter->arena, err);
        TRY(hand);
        hand->holder = holders[i].incarnation;
        hand->partitions = holders[i].partitions;
    }
    return true;
}

static bool add_reading(Route *route, const Plan *scan, const Relation *relation, Error *err) {
    const Scatter *scatter = &route->scatter;
    const Table *table = relation->table;
    Reading *reading = &route->readings.items[route->readings.count++];
    *reading = (Reading){scan, {table, .live = relation->rows, .live_count = relation->segment_count, .scan = scan}};
    route->server_count = MAX(route->server_count, 1);
    if (!table) return true;
    TRY(prune_segments(table, scan, scatter->options->use_indexes, scatter->arena, &reading->places,
                       &reading->place_count, err));
    route->sealed_count += reading->place_count;
    route->pruned_count += table->segments.count - reading->place_count;
    bool has_peers = scatter_rpc(scatter), over_wire = scatter->options->wire_fragments;
    if (!has_peers && !over_wire) return true;
    TRY(start_dealer(route, reading, err) &&
        (has_peers ? deal_to_cluster(route, reading, err) : deal_for_rehearsal(reading, scatter->arena, err)));

    const Deal *deal = &reading->deal;
    route->server_count = MAX(route->server_count, deal->hand_count);
    if (deal->hand_count > 1 || deal->missing_count || (deal->hand_count && (over_wire || scatter->restart->split)))
        route->kind = ROUTE_SPLIT;
    else if (deal->hand_count && deal->hands->node != scatter->members->self)
        route->kind = MAX(route->kind, ROUTE_WHOLE);
    return true;
}

bool route_make(Route *route, const Plan *plan, const Relations *relations, Error *err) {
    Arena *arena = route->scatter.arena;
    PlanList scans = {0};
    route->plan = plan;
    route->snapshot = relations->snapshot;
    TRY(!plan || plan_list(plan, PLAN_SCAN, arena, &scans, err));
    if (!scans.count) return true;
    route->readings = (Readings){ARENA_ARRAY(arena, Reading, scans.count, err), .version = route->snapshot->version};
    TRY(route->readings.items);
    for (uint32_t i = 0; i < scans.count; i++)
        if (!readings_find(&route->readings, scans.items[i]))
            TRY(add_reading(route, scans.items[i], relations_find(relations, scans.items[i]->table), err));
    route->readings.is_staged = scans.count > 1 || plan->kind == PLAN_KEEP;
    if (route->kind == ROUTE_WHOLE && route->readings.is_staged) route->kind = ROUTE_SPLIT;
    return true;
}

static uint64_t rows_of_scan(const Route *route, const Plan *scan) {
    const Reading *reading = readings_find(&route->readings, scan);
    uint64_t rows = 0;
    for (uint32_t i = 0; i < reading->place_count; i++)
        rows += table_segment(reading->local.table, reading->places[i])->info.row_count;
    return rows;
}

static uint64_t held_rows(const Route *route, const Plan *plan, bool held) {
    if (!plan) return 0;
    switch (plan->kind) {
    case PLAN_SCAN: return held && !plan->filter ? rows_of_scan(route, plan) : 0;
    case PLAN_JOIN: return held_rows(route, plan->input, false) + held_rows(route, plan->right, true);
    case PLAN_AGGREGATE: return held_rows(route, plan->input, plan->expr_count);
    case PLAN_SORT: return held_rows(route, plan->input, plan->limit == PLAN_NO_LIMIT);
    case PLAN_LIMIT: return held_rows(route, plan->input, false);
    default: return held_rows(route, plan->input, held) + held_rows(route, plan->right, held);
    }
}

uint64_t route_held_rows(const Route *route) { return held_rows(route, route->plan, false); }

typedef struct {
    SplitRules rules;
    const Readings *readings;
} RouteRules;

static bool is_system_table(const SplitRules *rules, const Plan *scan) {
    return !readings_find(((const RouteRules *)rules)->readings, scan)->local.table;
}

bool route_split_plans(const Route *route, SplitPlans *plans, Error *err) {
    const Scatter *scatter = &route->scatter;
    if (route->kind != ROUTE_SPLIT) {
        *plans = (SplitPlans){route->readings.count ? plan_make(PLAN_EXCHANGE, route->plan, scatter->arena, err)
                                                    : route->plan};
        return plans->gathered;
    }
    /* After one failed exchange its node is avoided. After two, the fault may be a link that the broker does not use.
     */
    RouteRules rules = {{is_system_table, (uint64_t)scatter->options->broadcast_rows,
                         (uint64_t)scatter->options->exchange_rows, scatter->restart->failed_exchanges > 1,
                         !scatter->options->use_partial_aggregates},
                        &route->readings};
    return plan_split(route->plan, &rules.rules, scatter->arena, plans, err);
}

static bool add_live_rows(Route *route, Reading *reading, Error *err) {
    Scatter *scatter = &route->scatter;
    SegmentSet *set = &reading->local;
    const Hand *hand = reading->deal.hands;
    uint64_t holder = scatter_rpc(scatter) ? (hand ? hand->holder : 0) : sole_holder(set->table);
    if (!holder) return true;
    /* Every scan of a table sees the same rows. */
    for (const Reading *earlier = route->readings.items; earlier < reading; earlier++) {
        if (earlier->local.table != set->table) continue;
        set->live = earlier->local.live;
        set->live_count = earlier->local.live_count;
        return true;
    }
    int64_t start = clock_steady();
    LiveView live;
    TRY(ingest_live_rows(parts_of(route)->ingest, route->snapshot, set->table, holder, scatter->execution->deadline,
                         scatter->execution->cancelled, scatter->arena, &live, err));
    scatter->summary->queue_us += clock_steady() - start;
    set->live = live.segments;
    set->live_count = live.count;
    return !live.warning || scatter_warn(scatter, live.warning, err);
}

/* With nothing to merge, the plan and its rows need no wire form. */
static bool run_here(Route *route, RowSink *sink, Error *err) {
    Scatter *scatter = &route->scatter;
    FragmentEnd end = FRAGMENT_END__INIT;
    uint32_t node = NO_NODE;
    bool may_fetch = false;
    int64_t start = clock_steady();
    for (uint32_t i = 0; i < route->readings.count; i++) {
        Reading *reading = &route->readings.items[i];
        if (i) reading[-1].local.next = &reading->local;
        if (reading->local.table)
            TRY(segment_set_add_sealed(&reading->local, reading->places, reading->place_count, scatter->arena, err) &&
                add_live_rows(route, reading, err));
        if (!reading->deal.hand_count) continue;
        node = reading->deal.hands->node;
        may_fetch |= reading->deal.hands->may_fetch;
    }
    TRY(fragment_scan(parts_of(route), route->plan, &route->readings.items->local, may_fetch, scatter->execution, sink,
                      scatter->arena, &end, err));
    if (!end.n_lacking) return scatter_count(scatter, node, &end, clock_steady() - start, err);
    scatter->restart->wanted = scatter->restart->split = true;
    return error_set(err, ERR_UNAVAILABLE, "could not read a segment: %s", end.why_lacking);
}

bool route_run(Route *route, RowSink *sink, Error *err) {
    Scatter *scatter = &route->scatter;
    scatter->execution->stats.segments_pruned += route->pruned_count;
    if (!route->readings.count) return plan_run(route->plan, scatter->execution, sink, err);
    if (route->kind == ROUTE_HERE) return run_here(route, sink, err);
    SplitPlans plans;
    bool done = route_split_plans(route, &plans, err) &&
                split_run(scatter, &plans, route->kind == ROUTE_WHOLE, &route->readings, sink, err);
    rpc_inbox_close(scatter->inbox);
    return done;
}
