#include "ingest/peers.h"

#include "base/time/clock.h"
#include "base/waiting.h"
#include "ingest/state.h"

enum { REPLY_PIECE_BYTES = 4 << 20 };

static bool handle(Ingest *ingest, const PeerMethod *method, Bytes request, Buffer *reply, Error *err) {
    return method->handle(ingest, &(WireReader){request}, reply, err) && buffer_check(reply, err);
}

static bool serve(Ingest *ingest, const PeerMethod *method, RpcServed *call, const RpcMessage *request, Error *err) {
    AUTO(buffer_release) Buffer reply = {.budget = ingest->to.budget};
    TRY(handle(ingest, method, request->raw, &reply, err));
    for (size_t at = 0, size; at < reply.size; at += size) {
        size = MIN(reply.size - at, (size_t)REPLY_PIECE_BYTES);
        TRY(rpc_reply(call, &(RpcMessage){.raw = {reply.data + at, size}}, at + size == reply.size, err));
    }
    return true;
}

static bool serve_describe(void *ingest, RpcServed *call, const RpcMessage *request, Error *err) {
    return serve(ingest, &describe_method, call, request, err);
}

static bool serve_control(void *ingest, RpcServed *call, const RpcMessage *request, Error *err) {
    return serve(ingest, &control_method, call, request, err);
}

static bool serve_read_rows(void *ingest, RpcServed *call, const RpcMessage *request, Error *err) {
    return serve(ingest, &read_rows_method, call, request, err);
}

static const struct {
    const PeerMethod *method;
    RpcHandler handler;
} served[] = {
    {&describe_method, serve_describe}, {&control_method, serve_control}, {&read_rows_method, serve_read_rows}};

void peers_serve(Ingest *ingest) {
    Rpc *rpc = cluster_rpc(ingest->cluster);
    for (size_t i = 0; rpc && i < COUNT_OF(served); i++)
        rpc_serve(rpc, &served[i].method->method, served[i].handler, ingest);
}

void peers_unserve(Ingest *ingest) {
    Rpc *rpc = cluster_rpc(ingest->cluster);
    for (size_t i = 0; rpc && i < COUNT_OF(served); i++) rpc_unserve(rpc, &served[i].method->method);
}

/* Whether the call has ended. */
static bool take_replies(RpcCall *call, PeerAnswer *answer, bool timed_out) {
    RpcMessage piece;
    RpcOutcome outcome;
    while ((outcome = rpc_take(call, &piece, &answer->failure)) == RPC_REPLY)
        buffer_append(&answer->reply, piece.raw.data, piece.raw.size);
    if (outcome == RPC_PENDING && !timed_out) return false;
    if (outcome == RPC_PENDING) error_set(&answer->failure, ERR_UNAVAILABLE, "it took too long");
    if (outcome == RPC_DONE && buffer_check(&answer->reply, &answer->failure)) answer->failure.code = ERR_NONE;
    answer->lost = outcome == RPC_PENDING || outcome == RPC_LOST;
    return true;
}

static void await_replies(RpcInbox *inbox, RpcCall **calls, const PeerAnswers *answers, int64_t until) {
    for (bool pending = true; pending;) {
        pending = false;
        bool timed_out = until && clock_steady() >= until;
        for (uint32_t i = 0; i < answers->count; i++) {
            if (calls[i] && take_replies(calls[i], &answers->answers[i], timed_out)) calls[i] = NULL;
            pending |= calls[i] != NULL;
        }
        if (pending) rpc_wait(inbox, until ? until : clock_steady() + SECOND);
    }
}

bool peers_ask(Ingest *ingest, const PeerQuestion *question, Arena *arena, PeerAnswers *answers, Error *err) {
    AUTO(members_cleanup) const Members *members = cluster_members(ingest->cluster);
    AUTO(rpc_inbox_cleanup) RpcInbox *inbox = NULL;
    RpcCall **calls = ARENA_ZEROS(arena, RpcCall *, members->count, err);
    *answers = (PeerAnswers){ARENA_ZEROS(arena, PeerAnswer, members->count, err)};
    TRY(calls && answers->answers && buffer_check(question->request, err));
    RpcMessage request = {.raw = buffer_bytes(question->request)};
    PeerAnswer *own = NULL;
    for (uint32_t i = 0; i < members->count; i++) {
        const Member *member = &members->members[i];
        uint64_t holder = holder_name(ingest->cluster, member->incarnation);
        if (question->is_asked && !question->is_asked(question->context, holder)) continue;
        PeerAnswer *answer = &answers->answers[answers->count];
        *answer = (PeerAnswer){arena_text(arena, bytes_of(member->address), err), holder, {.budget = arena->budget}};
        TRY(answer->node && buffer_release_with(&answer->reply, arena, err));
        if (i == members->self) {
            own = answer;
        } else {
            if (!inbox) TRY(inbox = rpc_inbox_open(cluster_rpc(ingest->cluster), err));
            TRY(calls[answers->count] = rpc_call(inbox, member->address, &question->method->method, &request, err));
        }
        answers->count++;
    }
    if (own && handle(ingest, question->method, request.raw, &own->reply, &own->failure)) own->failure.code = ERR_NONE;
    if (inbox) await_replies(inbox, calls, answers, question->timeout ? clock_steady() + question->timeout : 0);
    return true;
}

const PeerAnswer *peers_find_answer(const PeerAnswers *answers, uint64_t holder) {
    for (uint32_t i = 0; i < answers->count; i++)
        if (answers->answers[i].holder == holder) return &answers->answers[i];
    return NULL;
}

bool peer_is_silent(const PeerAnswer *answer, Error *err) {
    return answer ? error_set(err, ERR_UNAVAILABLE, "node %s did not answer: %.300s", answer->node,
                              answer->failure.message)
                  : error_set(err, ERR_UNAVAILABLE, "a node has left, and no other has taken over its partitions yet");
}

bool peers_name_silent(const PeerAnswers *answers, Arena *arena, const char **text, Error *err) {
    *text = NULL;
    for (uint32_t i = 0; i < answers->count; i++) {
        Error silence;
        if (!answers->answers[i].failure.code) continue;
        peer_is_silent(&answers->answers[i], &silence);
        TRY(*text = arena_printf(arena, err, "%s%s%s", *text ? *text : "", *text ? "; " : "", silence.message));
    }
    return true;
}
