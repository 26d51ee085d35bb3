/* Moments up to the fourth. As for a variance, each group sums powers of distances from its first value. */
#include "query/exec/aggregate/summaries/summaries.h"

/* `mean` is only the point measured from, until the state is centred. */
typedef struct IN_WORDS {
    HighMoments about;
    double sum;
} Powers;

/* The same values, measured from another point: the binomial expansion of (distance + shift)^n. */
static Powers measured_from(Powers own, double origin, double shift) {
    HighMoments of = own.about;
    double whole = of.count * shift;
    return (Powers){{of.count, origin, of.squares + shift * (2 * own.sum + whole),
                     of.cubes + shift * (3 * of.squares + shift * (3 * own.sum + whole)),
                     of.fourths + shift * (4 * of.cubes + shift * (6 * of.squares + shift * (4 * own.sum + whole)))},
                    own.sum + whole};
}

INLINE void add_value(Powers *state, double value) {
    if (UNLIKELY(!state->about.count)) state->about.mean = value;
    double distance = value - state->about.mean, square = distance * distance;
    state->about.count++;
    state->sum += distance;
    state->about.squares += square;
    state->about.cubes += square * distance;
    state->about.fourths += square * square;
}

static bool combine_high_moments(Powers *state, const Powers *other, Arena *arena, Error *err) {
    if (!state->about.count) {
        *state = *other;
    } else if (other->about.count) {
        double share = other->about.count / (state->about.count + other->about.count);
        double origin = state->about.mean + (other->about.mean - state->about.mean) * share;
        Powers a = measured_from(*state, origin, state->about.mean - origin);
        Powers b = measured_from(*other, origin, other->about.mean - origin);
        *state = (Powers){{a.about.count + b.about.count, origin, a.about.squares + b.about.squares,
                           a.about.cubes + b.about.cubes, a.about.fourths + b.about.fourths},
                          a.sum + b.sum};
    }
    return true;
}

static bool update_high_moments(States states, const Vector *values, Arena *arena, Error *err) {
    const double *reals = values->reals;
    if (states.groups) {
        for (uint32_t i = 0; i < states.count; i++) add_value((Powers *)(states.words + states.groups[i]), reals[i]);
        return true;
    }
    Powers batch = {0};
    for (uint32_t i = 0; i < states.count; i++) add_value(&batch, reals[i]);
    return combine_high_moments((Powers *)states.words, &batch, arena, err);
}

static bool absorb_high_moments(Powers *state, Bytes summary, const Outlet *outlet, Arena *arena, Error *err) {
    Powers more = {0};
    if (summary.size != sizeof more.about) return summary_malformed(err);
    memcpy(&more.about, summary.data, sizeof more.about);
    return combine_high_moments(state, &more, arena, err);
}

static bool summarize_high_moments(Powers *state, Arena *scratch, Bytes *summary, Error *err) {
    double pull = state->about.count ? state->sum / state->about.count : 0;
    *state = (Powers){measured_from(*state, state->about.mean + pull, -pull).about};
    *summary = (Bytes){(const char *)state, sizeof(HighMoments)};
    return true;
}

DEFINE_SUMMARY(high_moments, Powers, .grows = false);
