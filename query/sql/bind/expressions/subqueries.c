/* A subquery in an expression stands as a column, which a JOIN_SINGLE or a JOIN_MARK adds to the rows that need it. */
#include "query/sql/bind/binder.h"

/* Both passes share one binding, or nested subqueries would be bound twice as often at each level. */
static const Subquery *bind_once(Binder *b, const Node *node) {
    Terms *t = &b->terms;
    MemoValue *known = terms_place(t, TOPIC_SUBQUERY, (uintptr_t)node, 0);
    TRY(known);
    if (known->pointer) return known->pointer;
    Subquery *subquery = ARENA_NEW(t->arena, Subquery, t->err);
    TRY(known->pointer = subquery);
    subquery->scope.binder = b;
    return bind_query(b->binding, node->subquery.select, &subquery->scope, &subquery->relation) ? subquery : NULL;
}

static bool check_width(Binder *b, const Node *node, uint32_t width) {
    uint32_t wanted = node->arg_count ? row_width(node->args[0]) : 1;
    if (node->subquery.kind == SUBQUERY_EXISTS || width == wanted) return true;
    return error_set(b->terms.err, ERR_INVALID, "the subquery gives %u column%s, where %u %s needed", width,
                     width == 1 ? "" : "s", wanted, wanted == 1 ? "is" : "are");
}

static bool bind_test(Binder *b, Slot *slot) {
    const Relation *relation = &slot->subquery->relation;
    uint32_t width = relation->column_count;
    const Expr **candidates = ARENA_ARRAY(b->terms.arena, const Expr *, width, b->terms.err);
    TRY(candidates && (slot->operands = bind_row(b, slot->node->args[0])));
    for (uint32_t i = 0; i < width; i++) {
        TRY(add_sources_read(b, slot->operands[i], &slot->sources));
        TRY(candidates[i] = add_slot(b, (Slot){SLOT_CANDIDATE, .node = slot->node}, 0, relation->types[i]));
    }
    return (slot->expr = compare_rows(&b->terms, slot->operands, slot->node->subquery.comparison, candidates, width));
}

const Expr *bind_subquery(Binder *b, const Node *node) {
    const Subquery *subquery = bind_once(b, node);
    TRY(subquery && check_width(b, node, subquery->relation.column_count));
    if (subquery->relation.binder) subquery->relation.binder->under_exists = node->subquery.kind == SUBQUERY_EXISTS;
    Slot slot = {SLOT_SUBQUERY, subquery->scope.read, node, .subquery = subquery};
    if (node->subquery.kind == SUBQUERY_ANY) TRY(bind_test(b, &slot));
    /* What its operands read shows, so that an alias of it is known to hold an aggregate. */
    unsigned reads = READS_SUBQUERY | (b->second_pass ? READS_GROUPS : READS_INPUT);
    for (uint32_t i = 0; slot.operands && i < subquery->relation.column_count; i++)
        reads |= term_of(slot.operands[i])->reads;
    return add_slot(b, slot, reads,
                    node->subquery.kind == SUBQUERY_VALUE ? subquery->relation.types[0] : TYPE(BOOLEAN));
}

bool stage_join_subquery(Stage *stage, Slot *slot) {
    Binder *b = stage->binder;
    if (slot->planned_in == b->plan_number) return true;
    const Subquery *subquery = slot->subquery;
    uint32_t operand_count = slot->operands ? subquery->relation.column_count : 0;
    /* The operands may have subqueries of their own, whose columns come before this one's. */
    for (uint32_t i = 0; i < operand_count; i++) TRY(stage_place(stage, slot->operands[i]));
    Join join = {.kind = slot->node->subquery.kind == SUBQUERY_VALUE ? JOIN_SINGLE : JOIN_MARK};
    join.lateral = subquery->scope.read.first != subquery->scope.read.end;
    Frame frame = {stage->frames, b, stage->base, stage->grouped, &(uint32_t){0}};
    const Plan *right = plan_relation(b->binding, &subquery->relation, join.lateral ? &frame : stage->frames);
    TRY(right);
    slot->position = stage->base + stage->plan->column_count;
    slot->planned_in = b->plan_number;
    for (uint32_t i = 0; i < operand_count; i++) {
        Slot *candidate = slot - operand_count + i;
        candidate->position = slot->position + i;
        candidate->planned_in = b->plan_number;
    }
    if (operand_count) TRY((join.test = stage_place(stage, slot->expr)) && binding_count_terms(b->binding, join.test));
    return (stage->plan = plan_join(b->binding, stage->plan, right, join));
}
