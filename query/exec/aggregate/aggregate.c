#include "query/exec/aggregate/aggregate.h"

#include "query/exec/aggregate/aggregator.h"
#include "query/exec/aggregate/contenders.h"

/* ---- Planning. ---- */

static bool sum_stays_narrow(const Step *arg, uint64_t most_rows) {
    Bounds bounds = arg->facts.bounds;
    Uint128 largest = (Uint128)MAX(-(Int128)bounds.low, (Int128)bounds.high);
    return type_layout(arg->expr->type) == LAYOUT_INTEGER && largest * most_rows <= INT64_MAX;
}

static const Accumulator *accumulator_for(AggregateKind kind, const Step *arg, uint64_t most_rows) {
    if (kind == AGGREGATE_COUNT) return &accumulate_count;
    ASSERT(arg);
    const Accumulator *general = accumulator_of_kind(kind, arg->expr->type);
    return general == &accumulate_wide_sum && sum_stays_narrow(arg, most_rows) ? &accumulate_narrow_sum : general;
}

static bool find_feed(Aggregator *agg, const Step *arg, const Step *filter, bool distinct, uint32_t *found,
                      Error *err) {
    MemoKey key = {distinct, (uintptr_t)arg, (uintptr_t)filter};
    MemoValue *known = memo_place(&agg->feed_numbers, key, agg->op.run->arena, err);
    TRY(known);
    *found = known->number ? (uint32_t)known->number - 1 : agg->feed_count;
    if (known->number) return true;
    known->number = *found + 1;
    Feed feed = {.arg = arg, .filter = filter};
    if (distinct) TRY(feed.distinct = ARENA_NEW(agg->op.run->arena, Grouping, err));
    return ARENA_PUSH(agg->op.run->arena, agg->feeds, agg->feed_count, feed, err);
}

/* Aggregates share a state when they can: counting values that are never NULL is counting rows. */
static bool find_state(Aggregator *agg, const Accumulator *accumulator, const Step *arg, const Step *filter,
                       bool distinct, uint32_t *feed_number, uint32_t *found, Error *err) {
    if (accumulator == &accumulate_count && arg && !distinct && !arg->facts.nullable && arg->total) arg = NULL;
    TRY(find_feed(agg, arg, filter, distinct, feed_number, err));
    Feed *feed = &agg->feeds[*feed_number];
    for (uint32_t i = 0; i < feed->state_count; i++)
        if (agg->states[ *found = feed->states[i]].accumulator == accumulator) return true;
    Grouping *groups = &agg->groups;
    StateField field = {accumulator, groups->stride, arg ? arg->expr->type : TYPE(NULL)};
    groups->stride += accumulator->word_count;
    *found = groups->state_count;
    return ARENA_PUSH(agg->op.run->arena, agg->states, groups->state_count, field, err) &&
           ARENA_PUSH(agg->op.run->arena, feed->states, feed->state_count, *found, err);
}

/* Aggregates that skip NULLs by a filter mostly meet columns that have none. */
static bool passes_all(const Step *filter) {
    if (filter->expr->kind == EXPR_AND) {
        for (uint32_t i = 0; i < filter->expr->arg_count; i++) TRY(passes_all(filter->args[i]));
        return true;
    }
    return filter->total && filter->expr->kind == EXPR_NOT && filter->args[0]->expr->kind == EXPR_IS_NULL &&
           !filter->args[0]->args[0]->facts.nullable;
}

static bool plan_aggregate(Aggregator *agg, const Aggregate *aggregate, Result *result, Error *err) {
    const Step *arg = NULL, *filter = NULL;
    if (aggregate->arg) TRY(arg = program_add(&agg->program, aggregate->arg, err));
    if (aggregate->kind == AGGREGATE_SUM && !aggregate->distinct && arg && arg->narrow) arg = arg->narrow;
    if (aggregate->filter) TRY(filter = program_add(&agg->program, aggregate->filter, err));
    if (filter && passes_all(filter)) filter = NULL;
    const Accumulator *accumulator = accumulator_for(aggregate->kind, arg, agg->input.most_rows);
    if (agg->depth && !aggregate->distinct && aggregate->kind == AGGREGATE_SUM && arg &&
        arg->expr->type.id == TYPE_BIGINT)
        accumulator = &accumulate_narrow_sum;
    TRY(find_state(agg, accumulator, arg, filter, aggregate->distinct, &result->feed, &result->state, err));
    bool is_count = aggregate->kind == AGGREGATE_COUNT || aggregate->kind == AGGREGATE_ADD_COUNTS;
    uint32_t feed;
    result->seen = NO_STATE;
    if (is_count || (agg->groups.keys.count && !filter && arg && !arg->facts.nullable)) return true;
    return find_state(agg, &accumulate_count, arg, filter, aggregate->distinct, &feed, &result->seen, err);
}

static bool start_distinct(Aggregator *agg, const Feed *feed, Error *err) {
    Run *run = agg->op.run;
    Grouping *grouping = feed->distinct;
    *grouping = (Grouping){.run = run, .program = &agg->program};
    TRY(grouping->key_steps = ARENA_ARRAY(run->arena, const Step *, agg->groups.keys.count + 1, err));
    for (uint32_t i = 0; i <= agg->groups.keys.count; i++) {
        const Step *key = grouping->key_steps[i] = i < agg->groups.keys.count ? agg->keys[i] : feed->arg;
        TRY(key_layout_add(&grouping->keys, key->expr->type, key->facts, run->arena, err));
    }
    grouping->stride = grouping->keys.word_count;
    return group_memory_add(&agg->memory, grouping, &agg->input, err);
}

static bool open_aggregate(Operator *op, const Shape *input, Error *err) {
    Aggregator *agg = (Aggregator *)op;
    const Plan *plan = op->plan;
    Arena *arena = op->run->arena;
    Grouping *groups = &agg->groups;
    bool has_text = false;
    agg->input = *input;
    groups->run = op->run;
    TRY(program_start(&agg->program, op->run, input, err));
    TRY((agg->keys = ARENA_ARRAY(arena, const Step *, plan->expr_count, err)) &&
        (agg->results = ARENA_ARRAY(arena, Result, plan->aggregate_count, err)));
    for (uint32_t i = 0; i < plan->expr_count; i++) {
        TRY((agg->keys[i] = program_add(&agg->program, plan->exprs[i], err)) &&
            key_layout_add(&groups->keys, plan->exprs[i]->type, agg->keys[i]->facts, arena, err));
        has_text |= type_layout(plan->exprs[i]->type) == LAYOUT_TEXT;
    }
    groups->stride = groups->keys.word_count;
    bool plain = false, all_distinct = false;
    for (uint32_t i = 0; i < plan->aggregate_count; i++) {
        const Aggregate *aggregate = &plan->aggregates[i];
        TRY(plan_aggregate(agg, aggregate, &agg->results[i], err));
        has_text |= aggregate->distinct && type_layout(aggregate->arg->type) == LAYOUT_TEXT;
        plain |= !aggregate->distinct;
        all_distinct |= aggregate->distinct && !aggregate->filter;
    }
    for (uint32_t i = 0; i < agg->feed_count; i++) TRY(contenders_plan(agg, &agg->feeds[i], err));
    agg->every_row = plain || !all_distinct;
    groups->program = &agg->program;
    groups->key_steps = agg->keys;
    groups->states = agg->states;
    groups->stride = MAX(groups->stride, 1);
    agg->memory.run = op->run;
    agg->memory.parallel = input->parallel;
    for (uint32_t i = 0; i < groups->state_count; i++) agg->memory.states_grow |= agg->states[i].accumulator->grows;
    agg->memory.start_spilling = aggregator_start_spilling;
    TRY(group_memory_start(&agg->memory, has_text, err) && group_memory_add(&agg->memory, groups, input, err));
    for (uint32_t i = 0; i < agg->feed_count; i++)
        if (agg->feeds[i].distinct) TRY(start_distinct(agg, &agg->feeds[i], err));
    /* One group with no DISTINCT has nothing that could be merged apart. */
    agg->memory.store.may_spill = plan->expr_count || agg->memory.grouping_count > 1;
    return true;
}

/* ---- Accumulating. ---- */

static bool keep_groups(States *states, const uint32_t *places, uint32_t count, Arena *scratch, Error *err) {
    const uint32_t *all = states->groups;
    uint32_t *kept = all ? ARENA_ARRAY(scratch, uint32_t, count, err) : NULL;
    TRY(kept || !all);
    for (uint32_t i = 0; all && i < count; i++) kept[i] = all[places[i]];
    *states = (States){states->words, kept, count, states->few_stride};
    return true;
}

bool aggregator_update(const Aggregator *agg, const Feed *feed, States states, Vector values, Worker *worker,
                       Error *err) {
    if (values.nulls) {
        uint32_t places[VECTOR_ROWS], count = rows_where(values.nulls, 0, states.count, places);
        values.nulls = NULL;
        TRY(keep_groups(&states, places, count, &worker->scratch, err) &&
            vector_gather(&values, places, count, &worker->scratch, &values, err));
    }
    Outlet outlet = {agg->op.run->execution, &worker->stats.spilled_bytes};
    for (uint32_t i = 0; states.count && i < feed->state_count; i++) {
        const StateField *field = &agg->states[feed->states[i]];

        TRY(field->accumulator->update((States){states.words + field->word, states.groups, states.count,
                                                states.few_stride, agg->memory.store.may_spill ? NULL : &outlet},
                                       &values, group_arena(&agg->memory.store, worker), err));
    }
    return true;
}

static bool wants_only_extremes(const Aggregator *agg, const Feed *feed) {
    for (uint32_t i = 0; i < feed->state_count; i++) TRY(agg->states[feed->states[i]].accumulator->is_extreme);
    return feed->arg->expr->kind == EXPR_COLUMN;
}

static bool push_feed(Aggregator *agg, const Feed *feed, Rows rows, States states, Error *err) {
    if (feed->filter) {
        uint32_t places[VECTOR_ROWS], count;
        TRY(program_select(&agg->program, feed->filter, &rows, places, &count, err));
        if (!count) return true;
        TRY(keep_groups(&states, places, count, &rows.worker->scratch, err) &&
            (!feed->arg || rows_subset(&rows, places, count, &rows, err)));
    }
    if (feed->distinct) return grouping_assign(feed->distinct, &rows, &states, err);
    if (feed->contest) {
        uint32_t places[VECTOR_ROWS], count;
        TRY(contenders_find(agg, feed->contest, &rows, states, places, &count, err));
        if (!count) return true;
        TRY(keep_groups(&states, places, count, &rows.worker->scratch, err) &&
            rows_subset(&rows, places, count, &rows, err));
    }
    Vector values = {0};
    const Source *source = rows.source;
    if (feed->arg && !states.groups && source->read_extremes && wants_only_extremes(agg, feed))
        TRY(source->read_extremes(source, rows.worker, feed->arg->column, rows.set, &values, err));
    if (values.data)
        states.count = 2;
    else if (feed->arg)
        TRY(program_evaluate(&agg->program, feed->arg, &rows, &values, err));
    return aggregator_update(agg, feed, states, values, rows.worker, err);
}

static bool accumulate(Operator *op, const Rows *rows, Error *err) {
    Aggregator *agg = (Aggregator *)op;
    States states = {0};
    if (agg->every_row) TRY(grouping_assign(&agg->groups, rows, &states, err));
    for (uint32_t i = 0; i < agg->feed_count; i++) TRY(push_feed(agg, &agg->feeds[i], *rows, states, err));
    return true;
}

static bool push_aggregate(Operator *op, const Rows *rows, Error *err) {
    Aggregator *agg = (Aggregator *)op;
    return agg->memory.store.may_spill ? group_memory_push(&agg->memory, accumulate, op, rows, err)
                                       : accumulate(op, rows, err);
}

Operator *aggregate_operator(Run *run, const Plan *plan, Operator *next, Error *err) {
    static const OperatorKind kind = {open_aggregate, push_aggregate, aggregator_finish};
    Operator *op = operator_make(&kind, sizeof(Aggregator), run, plan, next, err);
    TRY(op);
    op->parallel = true;
    op->counts_only = !plan->expr_count;
    for (uint32_t i = 0; i < plan->aggregate_count; i++)
        op->counts_only &= !plan->aggregates[i].arg && !plan->aggregates[i].filter;
    return op;
}

Operator *aggregate_merger(Run *run, const Plan *plan, uint32_t depth, Operator *next, Error *err) {
    Operator *op = aggregate_operator(run, plan, next, err);
    if (op) ((Aggregator *)op)->depth = depth;
    return op;
}

void aggregate_merger_expect(Operator *merger, bool may_spill, uint64_t unfolding_rows) {
    GroupMemory *memory = &((Aggregator *)merger)->memory;
    memory->store.may_spill = may_spill;
    /* The keys alone may well fold, if it is DISTINCT values that tell the rows apart. */
    for (uint32_t i = 0; i < memory->grouping_count; i++)
        memory->groupings[i].grouping->rows_to_append = i || memory->grouping_count == 1 ? (int64_t)unfolding_rows : 0;
}
