#include "broker/scatter/attempt.h"

#include "query/plan/plan_wire.h"

bool request_make(FragmentRequest *request, const Plan *plan, const Execution *execution, Arena *arena, Error *err) {
    AUTO(buffer_release) Buffer wire = {.budget = arena->budget};
    TRY(plan_write(&wire, plan, arena, err));
    fragment_request__init(request);
    request->plan = (ProtobufCBinaryData){wire.size, (uint8_t *)arena_text(arena, buffer_bytes(&wire), err)};
    request->zone = (char *)zone_name(execution->calls.zone);
    request->now = execution->calls.now;
    request->skip_indexes = execution->skip_indexes;
    request->skip_join_filters = execution->skip_join_filters;
    return request->plan.data;
}

bool request_address(FragmentRequest *request, const Attempt *attempt, const uint32_t *places, Arena *arena,
                     Error *err) {
    const Hand *hand = &attempt->hand;
    TRY(request->segments = ARENA_ARRAY(arena, uint32_t, hand->segment_count, err));
    request->n_segments = hand->segment_count;
    for (uint32_t i = 0; i < hand->segment_count; i++) request->segments[i] = places[hand->segments[i]];
    request->may_fetch = hand->may_fetch;
    request->holder = hand->holder;
    request->bucket = attempt->bucket;
    return true;
}

static bool copy_end(Attempt *attempt, const FragmentEnd *end, Arena *arena, Error *err) {
    FragmentEnd *copy = &attempt->end;
    *copy = *end;
    TRY(copy->profile.data =
            (uint8_t *)arena_text(arena, (Bytes){(const char *)end->profile.data, end->profile.len}, err));
    TRY((copy->warning = arena_text(arena, bytes_of(end->warning), err)) &&
        (copy->why_lacking = arena_text(arena, bytes_of(end->why_lacking), err)) &&
        (copy->lacking = ARENA_ARRAY(arena, uint32_t, end->n_lacking, err)));
    for (size_t i = 0; i < end->n_lacking; i++)
        if ((copy->lacking[i] = end->lacking[i]) >= attempt->hand.segment_count)
            return error_set(err, ERR_CORRUPT, "a server lacks a segment that it was not asked for");
    return true;
}

bool attempt_take(Attempt *attempt, Bytes rows, const FragmentEnd *end, Arena *arena, Error *err) {
    TRY(row_bytes_add_piece(&attempt->rows, rows, err) && (!end || copy_end(attempt, end, arena, err)));
    attempt->answered = true;
    attempt->complete = end != NULL;
    attempt->run_us = clock_steady() - attempt->sent_at;
    return true;
}

void attempt_close(Attempt *attempt, Exchanges *exchanges) {
    if (attempt->call) rpc_hang_up(attempt->call);
    exchanges_withdraw(exchanges, attempt->parcel);
    row_bytes_release(&attempt->rows);
    attempt->call = NULL;
    attempt->parcel = NULL;
    attempt->over = true;
}
