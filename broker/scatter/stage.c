#include "broker/scatter/stage.h"

bool stage_request(const Stage *stage, const Attempt *attempt, FragmentRequest *request, Error *err) {
    const Scatter *scatter = stage->scatter;
    int64_t deadline = scatter->execution->deadline;
    *request = stage->request;
    request->time_left_us = deadline ? (uint64_t)MAX(deadline - clock_steady(), 1) : 0;
    request->memory_limit = scatter->options->memory;
    request->heavy_after_us = (uint64_t)scatter_ticket(scatter)->heavy_after_us;
    request->pin = stage->pins ? stage->pins[attempt->hand.node] : 0;
    return request_address(request, attempt, stage->dealer ? stage->dealer->places : NULL, scatter->arena, err);
}

/* This thread scans the node's own share itself, unless it must stay free to watch a race or several merges. */
static bool runs_here(const Stage *stage, const Attempt *attempt) {
    const Scatter *scatter = stage->scatter;
    return !scatter_rpc(scatter) || (attempt->hand.node == scatter->members->self && !attempt->original &&
                                     stage->dealer && !scatter->options->wire_fragments);
}

bool stage_launch(Stage *stage, Attempt wanted, Error *err) {
    Scatter *scatter = stage->scatter;
    Attempt *attempt = ARENA_ARRAY(scatter->arena, Attempt, 1, err), **link = &stage->attempts;
    TRY(attempt);
    *attempt = wanted;
    attempt->rows.budget = scatter->execution->budget;
    attempt->sent_at = clock_steady();
    while (*link) link = &(*link)->next;
    *link = attempt;
    stage->moved = true;
    if (runs_here(stage, attempt)) return true;
    FragmentRequest request;
    TRY(stage_request(stage, attempt, &request, err));
    TRY(scatter->inbox || (scatter->inbox = rpc_inbox_open(scatter_rpc(scatter), err)));
    attempt->call = rpc_call(scatter->inbox, scatter_member(scatter, attempt->hand.node)->address, &run_fragment_method,
                             &(RpcMessage){&request.base}, err);
    return attempt->call;
}

bool stage_add(Stage *stage, const Hand *hand, uint32_t bucket, Error *err) {
    return stage_launch(stage, (Attempt){.hand = *hand, .bucket = bucket}, err);
}

bool stage_add_deal(Stage *stage, const Deal *deal, const char *why, Error *err) {
    Scatter *scatter = stage->scatter;
    if (deal->missing_count)
        TRY(scatter_miss(scatter, dealer_describe(stage->dealer, deal->missing, deal->missing_count, err), why, err));
    for (uint32_t i = 0; i < deal->hand_count; i++) TRY(stage_add(stage, &deal->hands[i], 0, err));
    return true;
}

void stage_drop(Stage *stage, Attempt *attempt) {
    attempt_close(attempt, &stage->scatter->service->exchanges);
    stage->moved = true;
}

void stage_close(Stage *stage) {
    EACH_ATTEMPT (attempt, stage) stage_drop(stage, attempt);
}

bool stage_restart_query(Stage *stage) {
    Restart *restart = stage->scatter->restart;
    restart->wanted = true;
    restart->split |= stage->whole;
    restart->failed_exchanges += stage_reads_exchange(stage);
    return false;
}

/* Past this, an attempt is either chosen and passed on as it comes, or its server is made to wait. */
static size_t most_waiting_bytes(const Stage *stage) {
    enum { MOST_WAITING_BYTES = 4 << 20, SHARES_OF_BUDGET = 8 };
    size_t shares = 0;
    EACH_ATTEMPT (attempt, stage) shares += SHARES_OF_BUDGET;
    return MIN(stage->scatter->execution->budget->limit / MAX(shares, 1) + 1, MOST_WAITING_BYTES);
}

bool stage_may_choose(const Stage *stage, const Attempt *attempt) {
    return attempt->complete || (attempt->rows.size >= most_waiting_bytes(stage) && !stage_feeds_exchange(stage));
}
