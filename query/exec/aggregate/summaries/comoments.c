/* The moments of pairs. As for a variance, each group sums distances from its first pair, so that nothing cancels. */
#include "query/exec/aggregate/summaries/summaries.h"

typedef struct IN_WORDS {
    Comoments about; /* With both sums 0 these are the moments; until then, the means are the point measured from. */
    double sum_x, sum_y;
} PairDistances;

static Comoments comoments_of(const PairDistances *state) {
    Comoments own = state->about;
    if (!own.count) return own;
    double pull_x = state->sum_x / own.count, pull_y = state->sum_y / own.count;
    double xx = own.xx - state->sum_x * pull_x, yy = own.yy - state->sum_y * pull_y;
    return (Comoments){own.count,       own.mean_x + pull_x, own.mean_y + pull_y,
                       xx < 0 ? 0 : xx, yy < 0 ? 0 : yy,     own.xy - state->sum_x * pull_y};
}

INLINE bool add_pair(PairDistances *state, Bytes pair, Error *err) {
    double xy[2];
    if (UNLIKELY(pair.size != sizeof xy)) return summary_malformed(err);
    memcpy(xy, pair.data, sizeof xy);
    if (UNLIKELY(!state->about.count)) state->about = (Comoments){0, xy[0], xy[1]};
    double x = xy[0] - state->about.mean_x, y = xy[1] - state->about.mean_y;
    state->about.count++;
    state->about.xx += x * x;
    state->about.yy += y * y;
    state->about.xy += x * y;
    state->sum_x += x;
    state->sum_y += y;
    return true;
}

static bool update_comoments(States states, const Vector *values, Arena *arena, Error *err) {
    AUTO(arena_release) Arena scratch = arena_make(arena->budget);
    Vector flat = *values;
    TRY(vector_flatten(&flat, states.count, &scratch, err));
    if (states.groups) {
        for (uint32_t i = 0; i < states.count; i++)
            TRY(add_pair((PairDistances *)state_of(states, i), flat.texts[i], err));
        return true;
    }
    PairDistances own = *(PairDistances *)states.words; /* In registers. */
    for (uint32_t i = 0; i < states.count; i++) TRY(add_pair(&own, flat.texts[i], err));
    *(PairDistances *)states.words = own;
    return true;
}

static bool add_comoments(PairDistances *state, Comoments more) {
    if (!more.count) return true;
    Comoments own = comoments_of(state);
    double count = own.count + more.count, share = more.count / count, weight = own.count * share;
    double x = more.mean_x - own.mean_x, y = more.mean_y - own.mean_y;
    if (own.count)
        more = (Comoments){count,
                           own.mean_x + x * share,
                           own.mean_y + y * share,
                           own.xx + more.xx + x * x * weight,
                           own.yy + more.yy + y * y * weight,
                           own.xy + more.xy + x * y * weight};
    *state = (PairDistances){more};
    return true;
}

static bool absorb_comoments(PairDistances *state, Bytes summary, const Outlet *outlet, Arena *arena, Error *err) {
    Comoments more;
    if (summary.size != sizeof more) return summary_malformed(err);
    memcpy(&more, summary.data, sizeof more);
    return add_comoments(state, more);
}

static bool combine_comoments(PairDistances *state, const PairDistances *other, Arena *arena, Error *err) {
    return add_comoments(state, comoments_of(other));
}

static bool summarize_comoments(PairDistances *state, Arena *scratch, Bytes *summary, Error *err) {
    *state = (PairDistances){comoments_of(state)};
    *summary = (Bytes){(const char *)state, sizeof(Comoments)};
    return true;
}

DEFINE_SUMMARY(comoments, PairDistances, .grows = false);
