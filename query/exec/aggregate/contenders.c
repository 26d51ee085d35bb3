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
    /* Rows often come in the order of the key or against it. Starting at the better end then stores least. */
    for (uint32_t step = scores[0] < scores[states.count - 1] ? UINT32_MAX : 1, i = step == 1 ? 0 : states.count - 1;
         i < states.count; i += step)
        if (UNLIKELY(scores[i] > *state_of(states, i))) *state_of(states, i) = scores[i];
    uint32_t found = 0;
    for (uint32_t i = 0; i < states.count; i++) {
        places[found] = i;
        found += scores[i] == *state_of(states, i);
    }
    *count = found;
    return true;
}
