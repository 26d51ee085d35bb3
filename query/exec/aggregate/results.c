/* Passing an aggregate's groups on: to the next operator, or to disk. */
#include "query/exec/aggregate/aggregator.h"
#include "query/exec/aggregate/spilled_groups.h"
#include "query/exec/aggregate/summaries/pieces.h"
#include "query/plan/split.h"

/* Reads the groups of the keys or, with a `feed`, of the keys and that feed's distinct values. */
typedef struct {
    GroupReader reader;
    Aggregator *agg;
    const Feed *feed;
} Emitter;

typedef struct {
    Source source;
    const Emitter *emitter;
    const Plan *plan; /* The aggregate's own, or its partial form. */
    uint64_t *words;  /* Of the first row. */
    uint32_t stride;
} GroupSource;

static bool read_result(const Aggregator *agg, uint32_t number, Type type, States states, Arena *scratch, Vector *out,
                        Error *err) {
    const Result *result = &agg->results[number];
    const StateField *field = &agg->states[result->state];
    TRY(vector_make(out, type, states.count, scratch, err));
    TRY(field->accumulator->finish((States){states.words + field->word, states.groups, states.count}, out, scratch,
                                   err));
    for (uint32_t i = 0; result->seen != NO_STATE && i < states.count; i++)
        if (!states.words[states.groups[i] + agg->states[result->seen].word])
            TRY(vector_set_null(out, i, states.count, scratch, err));
    return true;
}

static bool read_groups(const Source *source, Worker *worker, uint32_t column, RowSet rows, Vector *out, Error *err) {
    const GroupSource *groups = (const GroupSource *)source;
    const Aggregator *agg = groups->emitter->agg;
    const Feed *feed = groups->emitter->feed;
    const Plan *plan = groups->plan;
    uint32_t offsets[VECTOR_ROWS], stride = groups->stride, key_count = plan->expr_count;
    for (uint32_t i = 0; i < rows.count; i++) offsets[i] = (rows.ids ? rows.ids[i] : rows.first + i) * stride;
    const KeyField *keys = feed ? feed->distinct->keys.fields : agg->groups.keys.fields;
    if (column < key_count || (feed && feed == &agg->feeds[agg->results[column - key_count].feed]))
        return key_decode(&keys[MIN(column, key_count)], groups->words, offsets, rows.count, &worker->scratch, out,
                          err);
    if (!feed && !(plan->partial && plan->aggregates[column - key_count].distinct))
        return read_result(agg, column - key_count, plan->types[column], (States){groups->words, offsets, rows.count},
                           &worker->scratch, out, err);
    Value null = value_null(plan->types[column]);
    return vector_fill(out, &null, rows.count, &worker->scratch, err);
}

/* Results that grow with their values are copied as they are read, so a batch must not be most of what is held. */
static uint32_t groups_at_once(const Aggregator *agg, uint32_t count) {
    enum { PARTS = 16 };
    const Budget *held = &agg->memory.store.budget;
    return agg->memory.states_grow && held->used > budget_room(held) / PARTS ? count / PARTS + 1 : count;
}

static bool push_groups(const Emitter *emitter, const Plan *plan, const GroupTable *table, Operator *to, Worker *worker,
                        Error *err) {
    uint32_t count = group_count(table), step = groups_at_once(emitter->agg, count);
    for (uint32_t first = 0; first < count; first += step) {
        GroupSource source = {
            {read_groups, count}, emitter, plan, table->words + (size_t)(first + 1) * table->stride, table->stride};
        uint32_t taken = MIN(count - first, step);
        TRY(has_pieces(plan) ? push_in_pieces(to, plan, &source.source, worker, taken, err)
                             : operator_push_all(to, &source.source, worker, taken, err));
    }
    return true;
}

static bool emit_groups(GroupReader *reader, Worker *worker, const GroupTable *table, Error *err) {
    const Emitter *emitter = (const Emitter *)reader;
    return push_groups(emitter, emitter->agg->op.plan, table, emitter->agg->op.next, worker, err);
}

/* Of the plan's columns: the aggregate's own, or its partial form's. */
static Facts *facts_of(const Aggregator *agg, const Plan *plan, Arena *arena, Error *err) {
    Facts *facts = ARENA_ARRAY(arena, Facts, plan->column_count, err);
    for (uint32_t i = 0; facts && i < plan->column_count; i++)
        facts[i] = i < plan->expr_count ? agg->keys[i]->facts : FACTS_UNKNOWN;
    return facts;
}

/* ---- Spilling. ---- */

static bool spill_groups(GroupReader *reader, Worker *worker, const GroupTable *table, Error *err) {
    const Emitter *emitter = (const Emitter *)reader;
    Operator *to = emitter->agg->adding_distinct ? emitter->agg->spilled_results : emitter->agg->spilled_partials;
    return push_groups(emitter, to->plan, table, to, worker, err);
}

/* The partial form, with BIGINTs for the sums that are known to fit one. */
static const Plan *plan_to_spill(const Aggregator *agg, Arena *arena, Error *err) {
    if (agg->op.plan->partial) return agg->op.plan;
    Plan *partial = plan_partial(agg->op.plan, arena, err);
    Aggregate *aggregates = ARENA_ARRAY(arena, Aggregate, agg->op.plan->aggregate_count, err);
    TRY(partial && aggregates);
    for (uint32_t i = 0; i < partial->aggregate_count; i++) {
        aggregates[i] = partial->aggregates[i];
        if (agg->states[agg->results[i].state].accumulator == &accumulate_narrow_sum) aggregates[i].type = TYPE(BIGINT);
    }
    partial->aggregates = aggregates;
    return plan_derive_types(partial, arena, err) ? partial : NULL;
}

/* A fragment's groups are merged by whoever receives them, so here they only wait. */
static Operator *open_spilled(const Aggregator *agg, Run *run, const Plan *plan, bool parallel, Error *err) {
    Facts *facts = plan ? facts_of(agg, plan, run->arena, err) : NULL;
    TRY(facts);
    for (uint32_t i = 0; i < plan->expr_count; i++) facts[i].depth = 0;
    for (uint32_t i = 0; i < plan->aggregate_count; i++) {
        Facts *own = &facts[plan->expr_count + i];
        if (plan->partial && plan->aggregates[i].distinct)
            own->bounds = agg->feeds[agg->results[i].feed].arg->facts.bounds;
        own->nullable = agg->memory.grouping_count > 1 || agg->results[i].seen != NO_STATE || has_pieces(plan);
    }
    Operator *op =
        spilled_groups_operator(run, plan, agg->op.plan->partial ? NULL : agg->op.plan, agg->depth, agg->op.next, err);
    return op && operator_open(op, &(Shape){facts, agg->input.most_rows, parallel}, err) ? op : NULL;
}

bool aggregator_start_spilling(GroupMemory *memory, Error *err) {
    Aggregator *agg = (Aggregator *)((char *)memory - offsetof(Aggregator, memory));
    const Plan *plan = agg->op.plan;
    Run *run = ARENA_NEW(&memory->arena, Run, err);
    Emitter *emitters = ARENA_ARRAY(&memory->arena, Emitter, memory->grouping_count, err);
    TRY(run && emitters);
    *run = *agg->op.run;
    run->arena = &memory->arena;
    const Feed *feed = agg->feeds;
    for (uint32_t i = 0; i < memory->grouping_count; i++) {
        while (i && feed->distinct != memory->groupings[i].grouping) feed++;
        emitters[i] = (Emitter){{spill_groups, true}, agg, i ? feed : NULL};
        memory->groupings[i].reader = &emitters[i].reader;
    }
    return (agg->spilled_partials =
                open_spilled(agg, run, plan_to_spill(agg, run->arena, err), agg->input.parallel, err)) &&
           (memory->grouping_count == 1 || (agg->spilled_results = open_spilled(agg, run, plan, true, err)));
}

/* ---- Finishing. ---- */

/* The second level of a DISTINCT aggregate. */
static bool accumulate_distinct(GroupReader *reader, Worker *worker, const GroupTable *table, Error *err) {
    const Emitter *emitter = (const Emitter *)reader;
    Aggregator *agg = emitter->agg;
    const Feed *feed = emitter->feed;
    const KeyField *field = &feed->distinct->keys.fields[agg->groups.keys.count];
    bool only_counted =
        feed->state_count == 1 && agg->states[*feed->states].accumulator == &accumulate_count && !field->nullable;
    for (uint32_t first = 0, count; first < group_count(table); first += count) {
        const uint64_t *rows = table->words + (size_t)(first + 1) * table->stride;
        uint32_t offsets[VECTOR_ROWS];
        Vector values = {0};
        States states;
        count = MIN(group_count(table) - first, VECTOR_ROWS);
        worker_start_batch(worker);
        for (uint32_t i = 0; !only_counted && i < count; i++) offsets[i] = i * table->stride;
        TRY(only_counted || key_decode(field, rows, offsets, count, &worker->scratch, &values, err));
        TRY(grouping_assign_packed(&agg->groups, worker, rows, table->stride, count, &states, err) &&
            aggregator_update(agg, feed, states, values, worker, err));
        if (agg->groups.keys.count && agg->memory.store.may_spill)
            TRY(group_memory_relieve_first(&agg->memory, worker, err));
    }
    return true;
}

static bool open_next(Aggregator *agg, Error *err) {
    const Plan *plan = agg->op.plan;
    TRY(agg->output || (agg->output = facts_of(agg, plan, agg->op.run->arena, err)));
    uint64_t most_rows = plan->partial ? UINT64_MAX : plan->expr_count ? agg->input.most_rows : 1;
    return operator_open(agg->op.next, &(Shape){agg->output, most_rows, agg->input.parallel && agg->op.next->parallel},
                         err);
}

static bool finish_distinct(Aggregator *agg, GroupReader reader, Error *err) {
    for (uint32_t i = 0; i < agg->feed_count; i++) {
        Emitter emitter = {reader, agg, &agg->feeds[i]};
        if (agg->feeds[i].distinct) TRY(grouping_finish(agg->feeds[i].distinct, &emitter.reader, err));
    }
    return true;
}

static bool finish_spilled(Aggregator *agg, Operator *spilled, Error *err) {
    group_memory_clear(&agg->memory);
    return operator_finish(spilled, err);
}

bool aggregator_finish(Operator *op, Error *err) {
    Aggregator *agg = (Aggregator *)op;
    GroupMemory *memory = &agg->memory;
    TRY(group_memory_settle(memory, err));
    if (memory->store.spilled) return finish_spilled(agg, agg->spilled_partials, err);
    if (!op->plan->partial && memory->grouping_count > 1) {
        agg->adding_distinct = true;
        TRY(finish_distinct(agg, (GroupReader){accumulate_distinct, true}, err) && group_memory_settle(memory, err));
        agg->adding_distinct = false;
        if (memory->store.spilled) return finish_spilled(agg, agg->spilled_results, err);
    }
    Emitter emitter = {{emit_groups, op->next->parallel, &op->next->satisfied}, agg};
    TRY(open_next(agg, err) && (!op->plan->partial || finish_distinct(agg, emitter.reader, err)) &&
        grouping_finish(&agg->groups, &emitter.reader, err));
    group_memory_clear(memory);
    return operator_finish(op->next, err);
}
