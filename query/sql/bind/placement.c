/* Rewrites bound expressions over the columns of a plan, and adds the operators that take them. */
#include "query/sql/bind/binder.h"

const Expr *add_slot(Binder *b, Slot slot, unsigned reads, Type type) {
    TRY(ARENA_PUSH(b->terms.arena, b->slots, b->slot_count, slot, b->terms.err));
    return term_column(&b->terms, reads | READS_SLOTS, b->slot_count - 1, type);
}

static void gather_sources(const Binder *b, const Expr *expr, SourceRange *sources) {
    unsigned reads = term_of(expr)->reads;
    if (expr->kind == EXPR_COLUMN && reads & (READS_SLOTS | READS_INPUT))
        *sources =
            source_range_join(*sources, reads & READS_SLOTS ? b->slots[expr->column].sources : (SourceRange){0, 1});
    for (uint32_t i = 0; reads && i < expr->arg_count; i++) gather_sources(b, expr->args[i], sources);
}

bool add_sources_read(Binder *b, const Expr *expr, SourceRange *sources) {
    TRY(terms_spend(&b->terms, 1 + term_of(expr)->size / 4));
    gather_sources(b, expr, sources);
    return true;
}

static const Expr *place(Stage *stage, Binder *owner, const Expr *expr);

static const Expr *place_position(Stage *stage, const Binder *owner, uint32_t position, Type type) {
    Terms *t = &stage->binder->terms;
    if (owner == stage->binder && position >= stage->base)
        return term_column(t, READS_INPUT, position - stage->base, type);
    uint32_t depth = 1;
    const Frame *frame = stage->frames;
    for (; frame->owner != owner || position < frame->base; frame = frame->outer) depth++;
    ++*frame->reads;
    return term_outer(t, depth, position - frame->base, type);
}

static const Expr *place_outer(Stage *stage, const Slot *slot) {
    const Frame *frame = stage->frames;
    while (frame->owner != slot->owner) frame = frame->outer;
    const Expr *value = frame->grouped ? as_grouped(slot->owner, slot->expr) : slot->expr;
    return value ? place(stage, slot->owner, value) : not_grouped(slot->owner, slot->name);
}

static const Expr *place_column(Stage *stage, Binder *owner, const Expr *column) {
    if (!(term_of(column)->reads & READS_SLOTS)) return place_position(stage, owner, column->column, column->type);
    Slot *slot = &owner->slots[column->column];
    if (slot->kind == SLOT_OUTER) return place_outer(stage, slot);
    if (slot->kind == SLOT_SOURCE)
        return place_position(stage, owner, slot->source->offset + slot->position, column->type);
    if (slot->kind == SLOT_SUBQUERY) TRY(stage_join_subquery(stage, slot));
    if (slot->planned_in == owner->plan_number) return place_position(stage, owner, slot->position, column->type);
    error_set(
        owner->terms.err, ERR_INVALID,
        slot->kind == SLOT_WINDOW
            ? "a window function can be used only in the select list, QUALIFY and ORDER BY, and not inside another"
            : "UNNEST cannot be used in HAVING, QUALIFY or a window, or inside another UNNEST");
    return binding_fail_at(owner->binding, slot->node->offset);
}

/* `owner` is the query that bound the expression. */
static const Expr *place(Stage *stage, Binder *owner, const Expr *expr) {
    Terms *t = &stage->binder->terms;
    unsigned reads = term_of(expr)->reads;
    if (owner == stage->binder ? !(reads & READS_SLOTS) : !reads) return expr;
    MemoValue *known = terms_place(t, TOPIC_PLACED, (uintptr_t)expr, stage->number);
    TRY(known);
    if (known->pointer) return known->pointer;
    if (expr->kind == EXPR_COLUMN) return known->pointer = place_column(stage, owner, expr);
    Expr shape = *expr;
    TRY(shape.args = ARENA_ARRAY(t->arena, const Expr *, expr->arg_count, t->err));
    for (uint32_t i = 0; i < expr->arg_count; i++) TRY(shape.args[i] = place(stage, owner, expr->args[i]));
    return known->pointer = term_intern(t, &shape);
}

const Expr *stage_place(Stage *stage, const Expr *expr) { return place(stage, stage->binder, expr); }

const Expr *const *stage_place_all(Stage *stage, const Expr *const *exprs, uint32_t count) {
    Terms *t = &stage->binder->terms;
    if (!stage->binder->slot_count && count) return exprs;
    const Expr **placed = ARENA_ARRAY(t->arena, const Expr *, count, t->err);
    TRY(placed);
    for (uint32_t i = 0; i < count; i++) TRY(placed[i] = stage_place(stage, exprs[i]));
    return placed;
}

static bool filter_placed(Stage *stage, const Expr *const *tests, uint32_t count, bool pushes_down) {
    Binder *b = stage->binder;
    if (!count) return true;
    const Expr *all = term_logic(&b->terms, EXPR_AND, tests, count);
    TRY(all);
    if (pushes_down) return (stage->plan = plan_with_filter(b->binding, &b->terms, stage->plan, all));
    Plan *filter = binding_operator(b->binding, PLAN_FILTER, stage->plan);
    TRY((stage->plan = filter) && binding_count_terms(b->binding, all));
    filter->filter = all;
    return true;
}

/* The parts that read only this query's own columns go first, so that subqueries see fewer rows. */
bool stage_filter(Stage *stage, const Expr *condition) {
    enum { READS_OTHERS = READS_SUBQUERY | READS_OUTER };
    Terms *t = &stage->binder->terms;
    if (!condition) return true;
    if (!(term_of(condition)->reads & READS_SLOTS)) return filter_placed(stage, &condition, 1, true);
    uint32_t count = condition->kind == EXPR_AND ? condition->arg_count : 1, ready_count = 0, late_count = 0;
    const Expr **ready = ARENA_ARRAY(t->arena, const Expr *, 2 * count, t->err);
    TRY(ready);
    const Expr **late = ready + count;
    for (uint32_t i = 0; i < count; i++) {
        const Expr *test = condition->kind == EXPR_AND ? condition->args[i] : condition;
        /* A part that can fail does not overtake an earlier one, which may guard it. */
        bool waits = term_of(test)->reads & READS_OTHERS || (late_count && term_of(test)->can_fail);
        const Expr *placed = waits ? NULL : stage_place(stage, test);
        TRY(waits || placed);
        if (waits || term_of(placed)->reads & READS_OUTER)
            late[late_count++] = test;
        else
            ready[ready_count++] = placed;
    }
    TRY(filter_placed(stage, ready, ready_count, true));
    ready_count = 0;
    for (uint32_t i = 0; i < late_count; i++) {
        if (term_of(late[i])->reads & READS_SUBQUERY) {
            TRY(filter_placed(stage, ready, ready_count, false));
            ready_count = 0;
        }
        TRY(ready[ready_count++] = stage_place(stage, late[i]));
    }
    return filter_placed(stage, ready, ready_count, false);
}

static Plan *plan_with_exprs(Binding *binding, PlanKind kind, const Plan *input, const Expr *const *exprs,
                             uint32_t count) {
    Plan *plan = binding_operator(binding, kind, input);
    TRY(plan);
    plan->exprs = exprs;
    plan->expr_count = count;
    for (uint32_t i = 0; i < count; i++) TRY(binding_count_terms(binding, exprs[i]));
    return plan;
}

/* Every operator lists its columns' types, so a long chain of wide ones is work to account for. */
static Plan *with_types(Binding *binding, Plan *plan) {
    Terms terms = binding_terms(binding);
    return plan && plan_derive_types(plan, binding->arena, binding->err) && terms_spend(&terms, plan->column_count)
               ? plan
               : NULL;
}

const Plan *plan_project(Binding *binding, const Plan *input, const Expr *const *exprs, uint32_t count) {
    return with_types(binding, plan_with_exprs(binding, PLAN_PROJECT, input, exprs, count));
}

const Plan *plan_group(Binding *binding, const Plan *input, const Expr *const *keys, uint32_t key_count,
                       const Aggregate *aggregates, uint32_t aggregate_count) {
    Plan *plan = plan_with_exprs(binding, PLAN_AGGREGATE, input, keys, key_count);
    TRY(plan);
    plan->aggregates = aggregates;
    plan->aggregate_count = aggregate_count;
    for (uint32_t i = 0; i < aggregate_count; i++)
        TRY(binding_count_terms(binding, aggregates[i].arg) && binding_count_terms(binding, aggregates[i].filter));
    return with_types(binding, plan);
}

const Plan *plan_unnest(Binding *binding, const Plan *input, const Expr *const *arrays, uint32_t count,
                        bool keeps_empty) {
    Plan *plan = plan_with_exprs(binding, PLAN_UNNEST, input, arrays, count);
    if (plan) plan->keeps_empty = keeps_empty;
    return with_types(binding, plan);
}

Plan *plan_join(Binding *binding, const Plan *left, const Plan *right, Join join) {
    Plan *plan = right ? binding_operator(binding, PLAN_JOIN, left) : NULL;
    Join *copy = plan ? ARENA_ARRAY(binding->arena, Join, 1, binding->err) : NULL;
    TRY(copy);
    *copy = join;
    plan->join = copy;
    plan->right = right;
    return with_types(binding, plan);
}
