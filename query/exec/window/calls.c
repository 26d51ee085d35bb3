/* All of a window's calls on one chunk: how far they can go, and which function serves each. */
#include "query/exec/window/chunk.h"

/* Whether a row's result depends on rows however far from it, in a way that no Memory can hold. */
static bool needs_whole_partition(const Plan *plan, const WindowCall *call) {
    bool is_unbounded = call->frame.start.kind == EDGE_UNBOUNDED || call->frame.end.kind == EDGE_UNBOUNDED;
    if (call->function == WINDOW_AGGREGATE)
        return is_unbounded && !aggregate_can_forget(&plan->aggregates[call->aggregate]);
    return (window_shifts(call->function) || (call->function == WINDOW_NTH_VALUE && is_unbounded)) &&
           window_operand(plan, call->amount)->kind != EXPR_CONSTANT;
}

bool calls_wait_for_ends(const Plan *plan, bool knows_size) {
    bool waits = false;
    for (const WindowCall *call = plan->window->calls; call < plan->window->calls + plan->window->call_count; call++) {
        TRY(!needs_whole_partition(plan, call));
        waits |= looks_ahead(call) || (window_reads_size(call->function) && !knows_size);
    }
    return waits;
}

static bool shares_frame(const WindowCall *calls, uint32_t i) {
    return i && window_reads_frame(calls[i - 1].function) && frames_equal(&calls[i - 1].frame, &calls[i].frame);
}

Ranges *calls_find_edges(const Chunk *chunk) {
    const Windowing *window = chunk->plan->window;
    Ranges *edges = ARENA_ZEROS(chunk->arena, Ranges, window->call_count, chunk->err);
    for (uint32_t i = 0; edges && i < window->call_count; i++) {
        if (shares_frame(window->calls, i))
            edges[i] = edges[i - 1];
        else if (window_reads_frame(window->calls[i].function))
            TRY(frame_edges(chunk, &window->calls[i].frame, &edges[i]));
    }
    return edges;
}

/* The first row whose result later rows may change.  */
static bool call_settled(const Chunk *chunk, const WindowCall *call, Ranges edges, uint32_t *settled) {
    *settled = last_partition(chunk);
    if (needs_whole_partition(chunk->plan, call)) return true;
    if (window_shifts(call->function)) return shift_settled(chunk, call, settled);
    if (!window_reads_frame(call->function)) {
        *settled = rank_settled(chunk, call);
    } else if (call->frame.end.kind != EDGE_UNBOUNDED) {
        *settled = frame_settled(chunk, edges);
    } else if (chunk->aheads || !looks_ahead(call)) {
        uint32_t horizon = chunk->count - 1;
        TRY(looks_ahead(call) || nth_horizon(chunk, call, &horizon));
        *settled = open_frame_settled(chunk, &call->frame, edges, horizon);
    }
    return true;
}

bool calls_settle(Chunk *chunk, const Ranges *edges) {
    const Windowing *window = chunk->plan->window;
    for (uint32_t i = 0; i < window->call_count; i++) {
        uint32_t settled;
        TRY(call_settled(chunk, &window->calls[i], edges[i], &settled));
        chunk->end = MIN(chunk->end, MAX(settled, chunk->first));
    }
    /* The last row stays in any case, to show whether the next continues its partition. */
    uint32_t row = chunk->kept = MIN(chunk->end, chunk->count - 1);
    for (uint32_t i = 0; chunk->end > chunk->first && i < window->call_count; i++) {
        const WindowCall *call = &window->calls[i];
        uint32_t needed = row;
        if (window_shifts(call->function)) TRY(shift_needs(chunk, call, row, &needed));
        if (window_reads_frame(call->function)) TRY(frame_needs(chunk, &call->frame, edges[i], row, &needed));
        chunk->kept = MIN(chunk->kept, needed);
    }
    return true;
}

bool calls_compute(const Chunk *chunk, const Ranges *edges, Memory *memories, Vector *results) {
    const Windowing *window = chunk->plan->window;
    Frames frames;
    for (uint32_t i = 0; i < window->call_count; i++) {
        const WindowCall *call = &window->calls[i];
        TRY(execution_check(chunk->execution, chunk->err));
        if (!window_reads_frame(call->function)) {
            TRY((window_shifts(call->function) ? shift_rows : rank_rows)(chunk, call, &results[i]));
            continue;
        }
        TRY(shares_frame(window->calls, i) || frames_make(chunk, &call->frame, edges[i], &frames));
        const Memory *ahead = chunk->aheads ? chunk->aheads[i] : NULL;
        TRY((call->function == WINDOW_AGGREGATE ? aggregate_frames : pick_from_frames)(
            chunk, call, &frames, &memories[i], ahead, &results[i]));
    }
    return true;
}
