/* Funnels: how many steps a group's events take in order. */
#include "base/bits.h"

#include "plugins/functions/summaries/finishing.h"

/* A bit for each condition that is true; NULL for none. */
static bool steps_met(Call *call, Vector *out, Error *err) {
    uint32_t count = call->row_count;
    int64_t *steps = memset(out->integers, 0, count * sizeof *steps);
    for (uint32_t step = 0; step < MIN(call->arg_count, MOST_FUNNEL_STEPS); step++) {
        const Vector met = call->args[step];
        for (uint32_t row = 0; row < count; row++)
            steps[row] |= (int64_t)(met.integers[row] && !vector_is_null(&met, row)) << step;
    }
    TRY(out->nulls = arena_alloc(call->scratch, count, err));
    for (uint32_t row = 0; row < count; row++) out->nulls[row] = !steps[row];
    return true;
}

/* Each event has its time as the key, and its steps as the row. */
static bool longest_chain(const SortItem *events, uint32_t count, uint64_t window, int64_t *length, Error *err) {
    uint64_t starts[MOST_FUNNEL_STEPS] = {0}; /* Of the latest chain to reach each step. */
    uint32_t reached = 0;
    for (uint32_t i = 0; i < count;) {
        uint64_t time = events[i].key, steps = 0;
        for (; i < count && events[i].key == time; i++) {
            TRY(patience_lasts(i, err));
            steps |= events[i].row;
        }
        FOR_EACH_BIT(step, steps) {
            if (step > reached || (step && time - starts[step - 1] > window)) continue;
            starts[step] = step ? starts[step - 1] : time;
            reached = MAX(reached, (uint32_t)step + 1);
        }
    }
    *length = reached;
    return true;
}

/* The list is of pairs of a time and steps, and the second argument is the window. */
BY_SUMMARY(funnel_depth) {
    Bytes rest = TEXT_ARG(0);
    uint32_t count;
    TRY(list_count(rest, &count, err));
    SortItem *events = ARENA_ARRAY(work, SortItem, 2 * (size_t)count, err);
    TRY(events);
    for (uint32_t i = 0; i < count; i++) {
        Bytes pair = list_take(&rest);
        TRY(patience_lasts(i, err) && (pair.size == PAIR_SIZE || summary_malformed(err)));
        events[i] = (SortItem){(uint64_t)(key_at(pair.data, 0) ^ INT64_MIN), (uint32_t)key_at(pair.data, 1)};
    }
    return sort_patiently(events, events + count, count, err) &&
           longest_chain(events, count, (uint64_t)INTEGER_ARG(1), &out->integers[row], err);
}

static const Function functions[] = {
    {"steps_met", FN_PURE | FN_TOTAL | FN_HIDDEN, steps_met, .makes_nulls = true, .args = {TYPE_BOOLEAN}, TYPE_BIGINT,
     .variadic = true},
    {"funnel_depth", FN_FINISHES, funnel_depth, .makes_nulls = true, .args = {TYPE_BINARY, TYPE_BIGINT}, TYPE_BIGINT},
};
DEFINE_PACK(funnel_pack, "Funnels", functions);
