
#include "query/sql/bind/binder.h"

void *binding_fail_at(const Binding *binding, uint32_t offset) {
    if (!binding->err->line) error_place(binding->err, binding->statement->text, offset);
    return NULL;
}

bool binding_count_terms(Binding *binding, const Expr *expr) {
    return !expr || (binding->plan_terms += term_of(expr)->size) <= EXPR_MAX_TERMS || terms_too_many(binding->err);
}

bool binding_count_operator(Binding *binding) {
    return binding->operator_count++ < PLAN_MAX_OPERATORS || plan_too_large(binding->err);
}

Plan *binding_operator(Binding *binding, PlanKind kind, const Plan *input) {
    TRY(input || kind == PLAN_ONE_ROW || kind == PLAN_SCAN || kind == PLAN_VALUES);
    return binding_count_operator(binding) ? plan_make(kind, input, binding->arena, binding->err) : NULL;
}

bool bind_result(Binding *binding, Relation *result) {
    const Select *select = binding->statement->select;
    TRY(bind_query(binding, select, NULL, result));
    const Plan *plan = plan_relation(binding, result, NULL);
    if (!plan) return binding_fail_at(binding, select->offset);
    /* A lone SELECT of one table already reads only what it names, and has nothing else to gain but for windows. */
    bool is_lone = binding->query_count == 1 && binding->source_count <= 1 && !result->binder->window_count;
    TRY(binding->bound->plan =
            is_lone ? plan : plan_optimize(plan, &binding->session->optimizing, binding->arena, binding->err));
    binding->bound->column_names = result->names;
    return true;
}

static bool bind_describe(Binding *binding) {
    BoundStatement *bound = binding->bound;
    const TableName *name = &binding->statement->table;
    TRY(bind_table(binding, name, true));
    return !view_of(binding, bound->table) ||
           (bound->schema = view_describe(binding->session, bound->table, binding->arena, binding->err)) ||
           binding_fail_at(binding, name->offset);
}

bool statement_bind(const Statement *statement, Session *session, Arena *arena, BoundStatement *bound, Error *err) {
    *bound = (BoundStatement){0};
    if (statement->parameter_count != session->parameter_count)
        return error_set(err, ERR_INVALID, "the statement takes %u parameter%s, but was given %u",
                         statement->parameter_count, statement->parameter_count == 1 ? "" : "s",
                         session->parameter_count);
    Binding binding = {.statement = statement, .session = session, .bound = bound, .arena = arena, .err = err};
    switch (statement->kind) {
    case STATEMENT_SHOW_TABLES: return true;
    case STATEMENT_CREATE_TABLE: return bind_table(&binding, &statement->table, false);
    case STATEMENT_ALTER_TABLE: return bind_alter(&binding);
    case STATEMENT_DROP_TABLE:
    case STATEMENT_DROP_VIEW: return bind_table(&binding, &statement->table, !statement->conditional);
    case STATEMENT_DESCRIBE: return bind_describe(&binding);
    case STATEMENT_CREATE_VIEW: return bind_create_view(&binding);
    case STATEMENT_CREATE_TABLE_AS: return bind_create_table_as(&binding);
    case STATEMENT_INSERT: return bind_insert(&binding);
    default: break;
    }
    Relation result;
    return bind_result(&binding, &result);
}
