/* query/exec/aggregate/summaries/summaries.h: the accumulators whose results summary.h describes, in pairs: one that
 * takes values, and one that takes the first one's results. */
#pragma once
#include "plugins/functions/summaries/summary.h"
#include "query/exec/aggregate/accumulator.h"

extern const Accumulator accumulate_high_moments, accumulate_merged_high_moments, accumulate_comoments,
    accumulate_merged_comoments, accumulate_tally, accumulate_merged_tally, accumulate_text_tally,
    accumulate_merged_text_tally, accumulate_list, accumulate_merged_list, accumulate_sketch, accumulate_merged_sketch;

/* What merging two states counts for, in the steps of patience_lasts. */
enum { STEPS_PER_MERGE = 1 << 10 };

/* A state that is reached through a pointer to its words. */
#define IN_WORDS __attribute__((may_alias))

/* Makes the pair from update_<name>, and from these, each of which works on one state:
 *   bool absorb_<name>(State *, Bytes summary, const Outlet *, Arena *, Error *)
 *   bool combine_<name>(State *, const State *other, Arena *, Error *)
 *   bool summarize_<name>(State *, Arena *scratch, Bytes *summary, Error *) */
#define DEFINE_SUMMARY(name, State, ...)                                                                        \
    static bool update_merged_##name(States states, const Vector *values, Arena *arena, Error *err) {           \
        AUTO(arena_release) Arena scratch = arena_make(arena->budget);                                          \
        Vector flat = *values;                                                                                  \
        TRY(vector_flatten(&flat, states.count, &scratch, err));                                                \
        for (uint32_t i = 0; i < states.count; i++)                                                             \
            TRY(absorb_##name((State *)state_of(states, i), flat.texts[i], states.outlet, arena, err) &&        \
                patience_outlasts(flat.texts[i].size, err));                                                    \
        return true;                                                                                            \
    }                                                                                                           \
    static bool merge_##name(States states, States others, Type type, Arena *arena, Error *err) {               \
        for (uint32_t i = 0; i < states.count; i++)                                                             \
            TRY(combine_##name((State *)state_of(states, i), (const State *)state_of(others, i), arena, err) && \
                patience_lasts(((size_t)i + 1) * STEPS_PER_MERGE - 1, err));                                    \
        return true;                                                                                            \
    }                                                                                                           \
    static bool finish_##name(States states, Vector *out, Arena *scratch, Error *err) {                         \
        for (uint32_t i = 0; i < states.count; i++)                                                             \
            TRY(summarize_##name((State *)state_of(states, i), scratch, &out->texts[i], err) &&                 \
                patience_outlasts(out->texts[i].size, err));                                                    \
        return true;                                                                                            \
    }                                                                                                           \
    const Accumulator accumulate_##name = {sizeof(State) / 8, update_##name, merge_##name, finish_##name,       \
                                           __VA_ARGS__};                                                        \
    const Accumulator accumulate_merged_##name = {sizeof(State) / 8, update_merged_##name, merge_##name,        \
                                                  finish_##name, __VA_ARGS__}
