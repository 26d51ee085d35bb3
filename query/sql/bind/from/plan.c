/* The operators of FROM, with its joins as they were written. Choosing keys and an order is the optimiser's job. */
#include "query/sql/bind/binder.h"

static const Plan *plan_item(Binder *b, const From *from, const Frame *frames, uint32_t base);

static const Plan *plan_scan(Binding *binding, const Source *source) {
    Plan *scan = binding_operator(binding, PLAN_SCAN, NULL);
    TRY(scan);
    scan->table = source->table;
    scan->paths = source->paths;
    scan->types = source->types;
    scan->column_count = source->scanned_count;
    return scan;
}

static bool unnest_source(Stage *stage, Source *source, bool keeps_empty) {
    uint32_t count = source->item->call->arg_count;
    const Expr *const *arrays = stage_place_all(stage, source->arrays, count);
    TRY(arrays);
    source->offset = stage->base + stage->plan->column_count;
    return (stage->plan = plan_unnest(stage->binder->binding, stage->plan, arrays, count, keeps_empty));
}

static const Plan *plan_view(Binding *binding, const Source *source, const Frame *frames) {
    const Plan *plan = plan_relation(binding, &source->relation, frames);
    if (!plan) view_failed(binding, source->view);
    return plan ? plan : binding_fail_at(binding, source->item->offset);
}

static const Plan *plan_source(Binder *b, Source *source, const Frame *frames, uint32_t base) {
    source->offset = base;
    if (source->schema) return plan_scan(b->binding, source);
    if (source->view) return plan_view(b->binding, source, frames);
    if (source->item->named) return plan_named_query(b->binding, source->item, &source->relation, frames);
    if (!source->arrays) return plan_relation(b->binding, &source->relation, frames);
    Stage stage = stage_make(b, frames, binding_operator(b->binding, PLAN_ONE_ROW, NULL), base, false);
    return stage.plan && unnest_source(&stage, source, false) ? stage.plan : NULL;
}

/* An inner join's subqueries can wait until after it, and be filtered on there. */
static bool filters_after(const From *join) {
    return join->item->join == JOIN_INNER && !join->nearest && term_of(join->condition)->reads & READS_SUBQUERY;
}

/* Joins to one side the subqueries of the condition that read no other. */
static bool join_own_subqueries(Stage *side, const From *join, bool is_right) {
    /* An inner join's either wait, or have been folded out of its condition. */
    if (join->filters_right || (join->item->join == JOIN_INNER && !join->nearest)) return true;
    for (uint32_t i = join->first_slot; i < join->end_slot; i++) {
        Slot *slot = &side->binder->slots[i];
        if (slot->kind == SLOT_SUBQUERY && (slot->sources.end > join->right->sources.first) == is_right)
            TRY(stage_join_subquery(side, slot));
    }
    return true;
}

static const Plan *plan_sides(Stage *left, const From *from) {
    Binder *b = left->binder;
    TRY(join_own_subqueries(left, from, false));
    Frame frame = {left->frames, b, left->base, .reads = &(uint32_t){0}};
    Stage right =
        stage_make(b, from->lateral ? &frame : left->frames, NULL, left->base + left->plan->column_count, false);
    TRY((right.plan = plan_item(b, from->right, right.frames, right.base)) && join_own_subqueries(&right, from, true));
    if (from->filters_right && !from->lateral) return join_by_matches(left, right.plan, from);
    if (from->filters_right) TRY(stage_filter(&right, from->condition));
    Join join = {.kind = from->item->join, .lateral = from->lateral};
    if (from->nearest) {
        join.order = from->nearest->comparison;
        TRY((join.ordered.left = stage_place(left, from->nearest->args[0])) &&
            (join.ordered.right = stage_place(&right, from->nearest->args[1])));
        TRY(binding_count_terms(b->binding, from->nearest));
    }
    Plan *plan = plan_join(b->binding, left->plan, right.plan, join);
    if (!plan || from->filters_right || filters_after(from) || is_true_constant(from->condition)) return plan;
    return (plan->filter = stage_place(left, from->condition)) && binding_count_terms(b->binding, plan->filter) ? plan
                                                                                                                : NULL;
}

static const Plan *plan_item(Binder *b, const From *from, const Frame *frames, uint32_t base) {
    if (from->source) return plan_source(b, from->source, frames, base);
    Stage stage = stage_make(b, frames, plan_item(b, from->left, frames, base), base, false);
    TRY(stage.plan);
    bool in_place = unnests_in_place(from);
    if (in_place)
        TRY(unnest_source(&stage, from->right->source, from->item->join == JOIN_LEFT));
    else
        TRY(stage.plan = plan_sides(&stage, from));
    if (in_place || filters_after(from)) TRY(stage_filter(&stage, from->condition));
    return stage.plan;
}

const Plan *plan_from(Binder *b, const Frame *frames) {
    return b->from ? plan_item(b, b->from, frames, 0) : binding_operator(b->binding, PLAN_ONE_ROW, NULL);
}
