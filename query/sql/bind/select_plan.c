/* The operators of one bound SELECT:
 * FROM > FILTER > [AGGREGATE > FILTER] > [windows] > PROJECT > [SORT] > [LIMIT] > [PROJECT without what only SORT
 * needed] The subqueries of a clause are joined in just before it. A query may be planned twice, so nothing here
 * changes it. */
#include "query/sql/bind/binder.h"

static bool place_aggregate(Stage *stage, Aggregate *aggregate) {
    if (aggregate->arg) TRY(aggregate->arg = stage_place(stage, aggregate->arg));
    return !aggregate->filter || (aggregate->filter = stage_place(stage, aggregate->filter));
}

/* Moves the stage on to the groups. */
static bool add_grouping(Stage *stage) {
    Binder *b = stage->binder;
    const Expr *const *keys = stage_place_all(stage, b->keys, b->key_count);
    Aggregate *aggregates =
        b->slot_count ? ARENA_ARRAY(b->terms.arena, Aggregate, b->aggregate_count, b->terms.err) : b->aggregates;
    TRY(keys && (aggregates || !b->slot_count));
    for (uint32_t i = 0; b->slot_count && i < b->aggregate_count; i++) {
        aggregates[i] = b->aggregates[i];
        TRY(place_aggregate(stage, &aggregates[i]));
    }
    const Plan *groups = b->sets
                             ? plan_grouping_sets(b, stage->plan, keys, aggregates)
                             : plan_group(b->binding, stage->plan, keys, b->key_count, aggregates, b->aggregate_count);
    if (b->gap_fill) groups = plan_gap_fill(b, groups);
    *stage = stage_make(b, stage->frames, groups, 0, true);
    return groups && stage_filter(stage, b->clauses.having) && stage_windows(stage) && stage_unnest(stage);
}

static const Plan *keep_outputs(Binder *b, const Plan *plan) {
    if (!plan || plan->column_count == b->output_count) return plan;
    const Expr **kept = ARENA_ARRAY(b->terms.arena, const Expr *, b->output_count, b->terms.err);
    TRY(kept);
    for (uint32_t i = 0; i < b->output_count; i++)
        TRY(kept[i] = term_column(&b->terms, READS_INPUT, i, plan->types[i]));
    return plan_project(b->binding, plan, kept, b->output_count);
}

static uint64_t outer_reads(const Frame *frames) {
    uint64_t count = 0;
    for (; frames; frames = frames->outer) count += *frames->reads;
    return count;
}

const Plan *plan_select(Binder *b, const Frame *frames) {
    const Clauses *clauses = &b->clauses;
    uint64_t reads_before = outer_reads(frames);
    Stage stage = stage_make(b, frames, plan_from(b, frames), 0, false);
    TRY(stage.plan && stage_filter(&stage, clauses->where) && (clauses->grouped || stage_windows(&stage)) &&
        stage_unnest(&stage));
    if (clauses->grouped) TRY(add_grouping(&stage));
    const Expr *const *columns = stage_place_all(&stage, clauses->columns, clauses->column_count);
    TRY(columns);
    if (b->select->distinct || clauses->distinct_on) TRY(columns = stage_distinct(&stage, columns));
    bool skips_none = !clauses->offset && !clauses->computed_offset, is_correlated = outer_reads(frames) > reads_before;
    if (b->under_exists && clauses->limit && !clauses->computed_limit && skips_none)
        return plan_project(b->binding, stage.plan, columns, b->output_count);
    /* A correlated query runs for all outer rows at once, and as an aggregate its first row is one group for each. */
    if (clauses->limit == 1 && skips_none && is_correlated) {
        TRY(columns = stage_first_row(&stage, columns));
        return plan_project(b->binding, stage.plan, columns, b->output_count);
    }
    const Plan *rows = plan_project(b->binding, stage.plan, columns, clauses->column_count);
    return keep_outputs(b, plan_sort_and_limits(b, rows, frames, is_correlated));
}
