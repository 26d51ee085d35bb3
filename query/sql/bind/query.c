/* A query of any kind: what it can see, the names of its columns, and which file binds and plans it. */
#include "query/sql/bind/binder.h"

static bool bind_expressions(Binding *binding, const Select *select, Scope *outer, Relation *relation) {
    Binder *b = ARENA_ARRAY(binding->arena, Binder, 1, binding->err);
    TRY(b);
    *b = (Binder){.terms = binding_terms(binding), .binding = binding, .select = select, .outer = outer};
    TRY(terms_spend(&b->terms, select->node_count));
    TRY(b->first_pass = ARENA_ZEROS(binding->arena, const Expr *, select->node_count, binding->err));
    relation->binder = b;
    return select->kind == SELECT_VALUES ? bind_values(b, relation) : bind_select(b, relation);
}

static bool check_size(Binding *binding, uint32_t depth) {
    /* The parser has bounded both, but not with each query that WITH has named written out where it is read. */
    if (depth > SQL_MAX_SUBQUERIES)
        return error_set(binding->err, ERR_LIMIT, "subqueries are nested more than %d deep", SQL_MAX_SUBQUERIES);
    if (binding->query_count++ + binding->source_count < 2 * PLAN_MAX_OPERATORS) return true;
    binding->operator_count = PLAN_MAX_OPERATORS;
    return binding_count_operator(binding);
}

bool bind_query(Binding *binding, const Select *select, Scope *outer, Relation *relation) {
    const OpenQuery *around = binding->open;
    OpenQuery open = {around, select, outer,
                      around ? around->depth + (around->select->kind != SELECT_SET || select->kind == SELECT_SET) : 0};
    *relation = (Relation){.kind = select->kind};
    binding->open = &open;
    bool bound = check_size(binding, open.depth) &&
                 (select->kind == SELECT_SET ? bind_set : bind_expressions)(binding, select, outer, relation);
    binding->open = around;
    return bound || binding_fail_at(binding, select->offset);
}

bool rename_columns(Binding *binding, Relation *relation, Name owner, ColumnNames columns) {
    uint32_t count = relation->column_count;
    if (!columns.count) return true;
    if (columns.count > count)
        return error_set(binding->err, ERR_INVALID, "\"%.*s\" has %u column%s, but %u names are given for them",
                         BYTES_SHOWN(owner.text), count, count == 1 ? "" : "s", columns.count);
    const char **names = ARENA_ARRAY(binding->arena, const char *, count, binding->err);
    Origin *origins = ARENA_ARRAY(binding->arena, Origin, count, binding->err);
    TRY(names && origins);
    for (uint32_t i = 0; i < count; i++) {
        TRY(names[i] = i < columns.count ? arena_text(binding->arena, columns.names[i].text, binding->err)
                                         : relation->names[i]);
        origins[i] = i < columns.count ? (Origin){""} : relation->origins[i];
    }
    relation->names = names;
    relation->origins = origins;
    return true;
}

const Origin *no_origins(Binding *binding, uint32_t count) {
    Origin *origins = ARENA_ARRAY(binding->arena, Origin, count, binding->err);
    for (uint32_t i = 0; origins && i < count; i++) origins[i] = (Origin){""};
    return origins;
}

const Plan *plan_relation(Binding *binding, const Relation *relation, const Frame *frames) {
    if (relation->kind == SELECT_SET) return plan_set(binding, relation, frames);
    Binder *b = relation->binder;
    b->plan_number++;
    const Plan *plan = relation->kind == SELECT_VALUES ? plan_values(relation, frames) : plan_select(b, frames);
    return plan ? plan : binding_fail_at(binding, b->select->offset);
}
