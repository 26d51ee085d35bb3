/* An aggregate that reads only the columns of the queries around its own belongs to them, as in
 * HAVING EXISTS (SELECT FROM b WHERE b.y = max(a.x)). */
#include "query/sql/bind/binder.h"

/* Adds READS_OUTER or READS_INPUT for each name. */
static bool note_names(Binder *b, const Node *node, unsigned *reads) {
    Reference found;
    if (node->kind == NODE_SUBQUERY) *reads |= READS_INPUT;
    if (node->kind == NODE_COLUMN) {
        TRY(resolve_name(b, node->name, ALIASES_HIDDEN, &found) || binding_fail_at(b->binding, node->offset));
        *reads |= found.value && term_of(found.value)->reads & READS_OUTER ? READS_OUTER : READS_INPUT;
    }
    for (uint32_t i = 0; i < node->arg_count; i++) TRY(note_names(b, node->args[i], reads));
    if (node->kind != NODE_CALL) return true;
    for (uint32_t i = 0; i < node->call.order_count; i++) TRY(note_names(b, node->call.order[i].node, reads));
    return !node->call.filter || note_names(b, node->call.filter, reads);
}

const Expr *bind_aggregate_in_scope(Binder *b, const AggregateForm *form, const Node *node) {
    Binder *owner = b;
    for (unsigned reads = 0; owner->outer; owner = owner->outer->binder, reads = 0) {
        TRY(note_names(owner, node, &reads));
        if (reads != READS_OUTER) break;
    }
    if (owner == b) return bind_aggregate(b, form, node);
    if (owner->within || window_takes_accumulators(owner)) {
        error_set(b->terms.err, ERR_INVALID, "an aggregate of an outer query's columns cannot be used in its %s",
                  owner->within ? "FROM" : "window function");
        return NULL;
    }
    /* The call's nodes are numbered among those of the SELECT that it is written in. */
    uint32_t node_count = b->select->node_count;
    const Expr **saved = owner->first_pass,
               **borrowed = ARENA_ZEROS(b->terms.arena, const Expr *, node_count, b->terms.err);
    TRY(borrowed && terms_spend(&b->terms, node_count));
    owner->first_pass = borrowed;
    const Expr *value = bind_aggregate(owner, form, node);
    owner->first_pass = saved;
    TRY(value);
    return add_slot(b, (Slot){SLOT_OUTER, .owner = owner, .name = "", .expr = value}, READS_OUTER, value->type);
}
