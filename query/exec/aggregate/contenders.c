#include "query/exec/aggregate/contenders.h"

#include "plugins/functions/ranked_row.h"
#include "query/exec/expression/comparison.h"

struct Contest {
    const Step *key;
    uint32_t word; /* Holds the greatest score so far. */
    uint64_t flip, score_of_null;
};

/* What could fail must run on every row, or an error would depend on their order. */
static bool is_ranked_row(const Step *step) {
    const Expr *expr = step->expr;
    TRY(expr->kind == EXPR_CALL && !strcmp(expr->function->name, "ranked_row"));
    for (uint32_t i = 2; i < expr->arg_count; i++) TRY(step->args[i]->total);
    const Expr *orders = expr->args[0];
    return orders->kind == EXPR_CONSTANT && !orders->value.null && orders->value.text.size &&
           layout_size(type_layout(expr->args[1]->type)) == sizeof(uint64_t);
}

bool contenders_plan(Aggregator *agg, Feed *feed, Error *err) {
    if (!feed->arg || feed->distinct || !is_ranked_row(feed->arg)) return true;
    /* No SQL counts ranked rows: such a count only tells whether there was one. */
    for (uint32_t i = 0; i < feed->state_count; i++) {
        const Accumulator *accumulator = agg->states[feed->states[i]].accumulator;
        if (accumulator != &accumulate_least_text && accumulator != &accumulate_count) return true;
    }
    Arena *arena = agg->op.run->arena;
    Contest *contest = ARENA_NEW(arena, Contest, err);
    TRY(feed->contest = contest);
    char order = *feed->arg->expr->args[0]->value.text.data;
    *contest = (Contest){feed->arg->args[1], agg->groups.stride++,
                         order & ORDER_DESCENDING ? (uint64_t)INT64_MIN : (uint64_t)INT64_MAX,
                         order & ORDER_NULLS_FIRST ? UINT64_MAX : 0};
    StateField field = {&accumulate_greatest, contest->word, TYPE(BIGINT)};
    return ARENA_PUSH(arena, agg->states, agg->groups.state_count, field, err);
}

/* Goes through the rows from `first`, and lists from there in `places` those that no earlier one of their group beats.
 * Where many win, a branch would often be guessed wrong. */
INLINE uint32_t list_leaders(States states, const uint64_t *scores, uint32_t first, int step, bool many_win,
                             uint32_t *restrict places) {
    uint32_t at = first;
    for (uint32_t i = first; many_win && i < states.count; i += (uint32_t)step) {
        uint64_t *state = states.words + states.groups[i], best = *state;
        *state = MAX(best, scores[i]);
        places[at] = i;
        at += (uint32_t)(step * (scores[i] >= best));
    }
    for (uint32_t i = first; !many_win && i < states.count; i += (uint32_t)step) {
        if (LIKELY(scores[i] < *state_of(states, i))) continue;
        *state_of(states, i) = scores[i];
        places[at] = i;
        at += (uint32_t)step;
    }
    return step > 0 ? at - first : first - at;
}

bool contenders_find(Aggregator *agg, const Contest *contest, const Rows *rows, States states, uint32_t *places,
                     uint32_t *count, Error *err) {
    Vector keys;
    TRY(program_evaluate(&agg->program, contest->key, rows, &keys, err));
    uint64_t scores[VECTOR_ROWS], flip = contest->flip;
    const int64_t *integers = ordered_integers(&keys, states.count, (int64_t *)scores);
    for (uint32_t i = 0; i < states.count; i++) scores[i] = (uint64_t)integers[i] ^ flip;
    for (uint32_t i = 0; keys.nulls && i < states.count; i++)
        if (keys.nulls[i]) scores[i] = contest->score_of_null;
    states.words += contest->word;
    /* Rows often come in the order of the key or against it. Starting at the better end then lists only winners. */
    uint32_t last = states.count - 1, worse_end = scores[0] < scores[last] ? 0 : last;
    bool many_win = states.groups && !states.few_stride && scores[worse_end] > *state_of(states, worse_end);
    if (worse_end) {
        *count = list_leaders(states, scores, 0, 1, many_win, places);
    } else {
        *count = list_leaders(states, scores, last, -1, many_win, places);
        memmove(places, places + states.count - *count, *count * sizeof *places);
    }
    return true;
}
