#include "broker/scatter/gather.h"

#include "broker/scatter/hedge.h"
#include "broker/scatter/retry.h"
#include "query/plan/profile.h"

/* Whether an attempt may yet make the query start again, which the first row to the client would rule out. */
static bool holds_up_rows(const Stage *stage, bool only_remote) {
    EACH_ATTEMPT (attempt, stage) {
        if (stage->streams && !attempt->over && !attempt->answered && (attempt->call || !only_remote) &&
            (attempt->hand.holder || (stage_reads_exchange(stage) && attempt->call)))
            return true;
    }
    return false;
}

static bool add_to_profile(const Stage *stage, const Attempt *attempt, Error *err) {
    const Scatter *scatter = stage->scatter;
    Profile *profile = scatter->execution->profile;
    Bytes figures = {(const char *)attempt->end.profile.data, attempt->end.profile.len};
    const char *node = scatter_rpc(scatter) ? scatter_member(scatter, attempt->hand.node)->address : NULL;
    return !profile || !figures.size || profile_add_fragment(profile, stage->rows_of, node, figures, err);
}

static bool pass_on(Stage *stage, Attempt *attempt, Error *err) {
    Scatter *scatter = stage->scatter;
    if (!attempt->chosen)
        attempt->chosen =
            stage_may_choose(stage, attempt) && !holds_up_rows(stage, false) && hedges_settle_race(stage, attempt);
    if (!attempt->chosen) return true;
    stage->has_parcels |= attempt->end.parcel != 0;
    stage->sink_failed = !stage->has_parcels && !row_bytes_replay(&attempt->rows, stage->rows_of,
                                                                  scatter->execution->budget, stage->sink, err);
    TRY(!stage->sink_failed);
    if (!stage_feeds_exchange(stage)) row_bytes_release(&attempt->rows);
    if (!attempt->complete) return true;
    attempt->over = stage->moved = true;
    return add_to_profile(stage, attempt, err) &&
           scatter_count(scatter, attempt->hand.node, &attempt->end, attempt->run_us, err);
}

static bool settle(Stage *stage, Attempt *attempt, Error *err) {
    return attempt->end.n_lacking ? retry_lacking(stage, attempt, err) : pass_on(stage, attempt, err);
}

static bool receive(Stage *stage, Attempt *attempt, Error *err) {
    RpcMessage reply;
    bool has_room = attempt->call && !stage_may_choose(stage, attempt);
    RpcOutcome outcome = has_room ? rpc_take(attempt->call, &reply, err) : RPC_PENDING;
    stage->moved |= outcome != RPC_PENDING;
    if (outcome == RPC_REPLY && ((const FragmentReply *)reply.body)->turned_heavy)
        return ticket_turn_heavy(scatter_ticket(stage->scatter), err);
    if (outcome == RPC_REPLY)
        TRY(attempt_take(attempt, reply.raw, ((const FragmentReply *)reply.body)->end, stage->scatter->arena, err));
    if (outcome == RPC_DONE) error_set(err, ERR_UNAVAILABLE, "it stopped before its last row");
    return outcome == RPC_PENDING || outcome == RPC_REPLY ? settle(stage, attempt, err)
                                                          : retry_failed(stage, attempt, outcome == RPC_LOST, err);
}

typedef struct {
    ReplySink sink;
    Stage *stage;
    Attempt *attempt;
} OwnReplies;

static bool take_own_reply(ReplySink *sink, Bytes rows, const FragmentEnd *end, Error *err) {
    const OwnReplies *own = (OwnReplies *)sink;
    return attempt_take(own->attempt, rows, end, own->stage->scatter->arena, err) &&
           (end || pass_on(own->stage, own->attempt, err));
}

static bool turn_heavy_here(ReplySink *sink, Error *err) {
    return ticket_turn_heavy(scatter_ticket(((OwnReplies *)sink)->stage->scatter), err);
}

static bool run_here(Stage *stage, Attempt *attempt, Error *err) {
    Scatter *scatter = stage->scatter;
    FragmentRequest request;
    TRY(stage_request(stage, attempt, &request, err));
    stage->moved = true;
    attempt->sent_at = clock_steady();
    return fragment_serve(scatter->service, &request, scatter->execution->cancelled,
                          &(OwnReplies){{take_own_reply, turn_heavy_here}, stage, attempt}.sink, &attempt->parcel, err)
               ? settle(stage, attempt, err)
               : retry_failed(stage, attempt, false, err);
}

/* Live rows go first, since they may hold up the others. */
static Attempt *next_to_run_here(const Stage *stage) {
    Attempt *next = NULL;
    EACH_ATTEMPT (attempt, stage)
        if (!attempt->over && !attempt->call && !attempt->complete && (!next || attempt->hand.holder)) next = attempt;
    return next && !holds_up_rows(stage, true) ? next : NULL;
}

static bool is_done(const Stage *stage) {
    EACH_ATTEMPT (attempt, stage) TRY(attempt->over);
    return true;
}

bool stage_gather(Stage *stage, RowSink *sink, Error *err) {
    stage->sink = sink;
    while (!is_done(stage)) {
        TRY(execution_check(stage->scatter->execution, err));
        stage->moved = false;
        EACH_ATTEMPT (attempt, stage) TRY(attempt->over || receive(stage, attempt, err));
        Attempt *own = next_to_run_here(stage);
        if (own) TRY(run_here(stage, own, err));
        EACH_ATTEMPT (attempt, stage) TRY(stage->moved || hedge_if_slow(stage, attempt, err));
        if (!stage->moved) rpc_wait(stage->scatter->inbox, clock_steady() + BETWEEN_QUERY_CHECKS_US);
    }
    return true;
}
