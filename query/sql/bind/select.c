/* Binds one SELECT, clause by clause. */
#include "base/text/ascii.h"
#include "query/sql/bind/binder.h"

/* An entry of GROUP BY or ORDER BY, where a bare integer is a position in the select list. */
static const Expr *bind_entry(Binder *b, const Node *node, const char *clause) {
    if (node->kind != NODE_LITERAL || node->value.type.id != TYPE_BIGINT) return bind_expression(b, node);
    int64_t position = node->value.integer;
    if (position >= 1 && position <= b->output_count) return bind_output(b, &b->outputs[position - 1]);
    error_set(b->terms.err, ERR_INVALID, "%s position %lld is not in the select list, which has %u column%s", clause,
              (long long)position, b->output_count, b->output_count == 1 ? "" : "s");
    return binding_fail_at(b->binding, node->offset);
}

static bool add_key(Binder *b, const Expr *expr) {
    Terms *t = &b->terms;
    TRY(expr);
    MemoValue *known = terms_place(t, TOPIC_GROUP_KEY, (uintptr_t)expr, 0);
    TRY(known);
    if (known->pointer || is_constant(expr)) return true;
    known->pointer = term_column(t, READS_GROUPS, b->key_count, expr->type);
    return known->pointer && ARENA_PUSH(t->arena, b->keys, b->key_count, expr, t->err);
}

/* A name that is wrong is reported when the node is bound. */
static bool needs_groups(Binder *b, const Node *node) {
    Reference found;
    if (node->kind == NODE_COLUMN)
        return resolve_name(b, node->name, ALIASES_EARLIER, &found) && found.output && found.output->needs_groups;
    if (node->kind == NODE_WINDOW || (node->kind == NODE_CALL && aggregate_find(node->call.name))) return true;
    for (uint32_t i = 0; i < node->arg_count; i++)
        if (needs_groups(b, node->args[i])) return true;
    return false;
}

static bool bind_groups(Binder *b) {
    const Select *select = b->select;
    bool has_key = select->group_count;
    const Expr **entries = NULL;
    if (select->sets.count)
        TRY(entries = ARENA_ARRAY(b->terms.arena, const Expr *, select->group_count + 1, b->terms.err));
    b->no_aggregates_in = "GROUP BY";
    for (uint32_t i = 0; i < select->group_count; i++) {
        b->aliases = select->groups[i]->kind == NODE_COLUMN ? ALIASES_AFTER_OWN_COLUMNS : ALIASES_AFTER_COLUMNS;
        const Expr *entry = bind_entry(b, select->groups[i], "GROUP BY");
        TRY(add_key(b, entry));
        if (entries) entries[i] = entry;
    }
    for (uint32_t i = 0; select->group_by_all && i < b->output_count; i++) {
        b->earlier_count = i;
        b->outputs[i].needs_groups = !b->outputs[i].is_column && needs_groups(b, b->outputs[i].node);
        if (b->outputs[i].needs_groups) continue;
        TRY(add_key(b, bind_output(b, &b->outputs[i])));
        has_key |= !is_constant(b->outputs[i].expr);
    }
    b->no_aggregates_in = NULL;
    if (entries) return bind_grouping_sets(b, entries);
    if (!has_key || b->key_count) return true;
    /* Constants split no groups, but with any key at all an empty input has no group. */
    const Expr *key = term_constant(&b->terms, value_boolean(true));
    return key && ARENA_PUSH(b->terms.arena, b->keys, b->key_count, key, b->terms.err);
}

static const Expr *bind_result_entry(Binder *b, const Node *node, const char *clause) {
    b->aliases = node->kind == NODE_COLUMN ? ALIASES_FIRST : ALIASES_AFTER_COLUMNS;
    return bind_entry(b, node, clause);
}

/* ALL may also be the name of a column. */
static bool orders_by_all(Binder *b) {
    const Node *node = b->select->order_count == 1 ? b->select->order->node : NULL;
    TRY(node && node->kind == NODE_COLUMN && node->name.count == 1);
    Name name = node->name.parts[0];
    return !name.quoted && ascii_is_word(name.text, "all") &&
           !resolve_name(b, node->name, ALIASES_FIRST, &(Reference){0});
}

/* Binds all that comes after grouping, in the current pass. */
static bool bind_results(Binder *b, Clauses *clauses, const Expr **sorted_by) {
    const Select *select = b->select;
    for (uint32_t i = 0; i < b->output_count; i++) TRY(clauses->columns[i] = bind_output(b, &b->outputs[i]));
    b->aliases = ALIASES_AFTER_COLUMNS;
    if (select->having) TRY(clauses->having = bind_condition(b, select->having, "HAVING"));
    if (select->qualify) TRY(clauses->qualify = bind_condition(b, select->qualify, "QUALIFY"));
    for (uint32_t i = 0; i < select->order_count && !orders_by_all(b); i++)
        TRY(sorted_by[i] = bind_result_entry(b, select->order[i].node, "ORDER BY"));
    const Node *on = select->distinct_on;
    if (on) TRY(clauses->distinct_on = ARENA_ARRAY(b->terms.arena, const Expr *, on->arg_count, b->terms.err));
    for (uint32_t i = 0; on && i < on->arg_count; i++)
        TRY(clauses->distinct_on[i] = bind_result_entry(b, on->args[i], "DISTINCT ON"));
    return true;
}

static bool add_sort_key(Binder *b, Clauses *clauses, const OrderItem *item, const Expr *expr) {
    Terms *t = &b->terms;
    MemoValue *position = terms_place(t, TOPIC_RESULT_COLUMN, (uintptr_t)expr, 0);
    MemoValue *sorted = terms_place(t, TOPIC_RESULT_COLUMN, (uintptr_t)expr, 1);
    TRY(position && sorted);
    if (is_constant(expr) || sorted->number++) return true;
    if (!position->number) {
        if (b->select->distinct) {
            error_set(t->err, ERR_INVALID, "with SELECT DISTINCT, what ORDER BY names must be in the select list");
            return binding_fail_at(b->binding, item->node->offset);
        }
        clauses->columns[clauses->column_count++] = expr;
        position->number = clauses->column_count;
    }
    SortKey key = {(uint32_t)position->number - 1, item->descending, item->nulls_first};
    return ARENA_PUSH(t->arena, clauses->order, clauses->order_count, key, t->err);
}

static bool add_sort_keys(Binder *b, Clauses *clauses, const Expr *const *sorted_by) {
    for (uint32_t i = b->select->order_count ? b->output_count : 0; i--;) {
        MemoValue *position = terms_place(&b->terms, TOPIC_RESULT_COLUMN, (uintptr_t)clauses->columns[i], 0);
        TRY(position);
        position->number = i + 1;
    }
    bool by_all = orders_by_all(b);
    for (uint32_t i = 0; i < (by_all ? b->output_count : b->select->order_count); i++)
        TRY(add_sort_key(b, clauses, &b->select->order[by_all ? 0 : i], (by_all ? clauses->columns : sorted_by)[i]));
    return true;
}

static bool bind_clauses(Binder *b, Clauses *clauses) {
    const Select *select = b->select;
    TRY(list_outputs(b) && bind_limits(b));
    b->aliases = ALIASES_AFTER_COLUMNS;
    b->no_aggregates_in = "WHERE";
    if (select->where) TRY(clauses->where = bind_condition(b, select->where, "WHERE"));
    TRY(bind_groups(b));
    clauses->key_slot_count = b->slot_count;

    clauses->column_count = b->output_count;
    clauses->columns =
        ARENA_ARRAY(b->terms.arena, const Expr *, b->output_count + 2 * select->order_count, b->terms.err);
    TRY(clauses->columns);
    const Expr **sorted_by = clauses->columns + b->output_count + select->order_count;
    TRY(bind_results(b, clauses, sorted_by));
    clauses->grouped = b->key_count || b->aggregate_count || select->having || select->has_group_by;
    b->second_pass = clauses->grouped;
    if (clauses->grouped) TRY(bind_results(b, clauses, sorted_by));
    return add_sort_keys(b, clauses, sorted_by);
}

bool bind_select(Binder *b, Relation *relation) {
    Terms *t = &b->terms;
    b->clauses.limit = PLAN_NO_LIMIT;
    TRY(check_named_windows(b) && bind_from(b) && bind_clauses(b, &b->clauses));
    uint32_t count = b->output_count;
    Origin *origins = arena_alloc(t->arena, count * (sizeof(Origin) + sizeof(char *) + sizeof(Type)), t->err);
    TRY(origins);
    const char **names = (const char **)(origins + count);
    Type *types = (Type *)(names + count);
    for (uint32_t i = 0; i < count; i++) {
        origins[i] = b->outputs[i].origin.path ? b->outputs[i].origin : (Origin){""};
        names[i] = b->outputs[i].name;
        types[i] = b->clauses.columns[i]->type;
    }
    *relation = (Relation){SELECT_CLAUSES, count, types, names, origins, b};
    return true;
}
