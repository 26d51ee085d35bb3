/* Views. One is kept as the text of its query, and bound anew wherever it is read, so it follows its tables. */
#include "query/sql/bind/binder.h"

enum { MOST_NESTED_VIEWS = 16, TEXT_BYTES_PER_STEP = 4 };

const char *view_of(const Binding *binding, const char *name) {
    Session *session = binding->session;
    return session->find_view ? session->find_view(session, name) : NULL;
}

static bool check_nesting(const Binding *binding, const char *name) {
    uint32_t depth = 0;
    for (const OpenView *open = binding->view; open; open = open->around, depth++)
        if (!strcmp(open->name, name))
            return error_set(binding->err, ERR_INVALID, "view \"%.120s\" would read itself", name);
    return depth < MOST_NESTED_VIEWS ||
           error_set(binding->err, ERR_LIMIT, "views are nested more than %d deep", MOST_NESTED_VIEWS);
}

static bool bind_inside(Binding *binding, const char *name, const Select *select, Relation *relation) {
    OpenView open = {binding->view, name};
    binding->view = &open;
    bool bound = bind_query(binding, select, NULL, relation);
    binding->view = open.around;
    return bound;
}

void *view_failed(Binding *binding, const char *name) {
    binding->err->line = binding->err->column = 0; /* They were of the view's own text. */
    if (!binding->view_is_blamed) error_context(binding->err, "in view \"%.120s\"", name);
    binding->view_is_blamed = true;
    return NULL;
}

bool bind_view(Binding *binding, const char *name, Relation *relation) {
    Bytes text = bytes_of(view_of(binding, name));
    Terms terms = binding_terms(binding);
    Statement parsed;
    TRY(check_nesting(binding, name) && terms_spend(&terms, text.size / TEXT_BYTES_PER_STEP));
    return (statement_parse(text, binding->arena, &parsed, binding->err) &&
            bind_inside(binding, name, parsed.select, relation)) ||
           view_failed(binding, name);
}

bool check_names_differ(Binding *binding, const char *const *names, uint32_t count) {
    NameIndex seen = {0};
    for (uint32_t i = 0; i < count; i++) {
        if (name_index_find(&seen, (const void *)names, sizeof *names, names[i])) {
            error_set(binding->err, ERR_INVALID, "more than one column is named \"%.120s\"", names[i]);
            return error_hint(binding->err, "give each a name of its own with AS");
        }
        TRY(name_index_add(&seen, (const void *)names, sizeof *names, i + 1, binding->arena, binding->err));
    }
    return true;
}

bool bind_create_view(Binding *binding) {
    const Statement *statement = binding->statement;
    BoundStatement *bound = binding->bound;
    TRY(bind_table(binding, &statement->table, false));
    const char *name = bound->table;
    const Schema *schema = bound->schema;
    if (schema && statement->conditional) return true;
    Relation relation;
    TRY(bind_inside(binding, name, statement->select, &relation) && plan_relation(binding, &relation, NULL));
    bound->table = name;
    bound->schema = schema;
    return check_names_differ(binding, relation.names, relation.column_count) ||
           binding_fail_at(binding, statement->select->offset);
}

const Schema *view_describe(Session *session, const char *name, Arena *arena, Error *err) {
    Binding binding = {&(Statement){0}, session, &(BoundStatement){0}, arena, err};
    Relation relation;
    Schema *schema = ARENA_NEW(arena, Schema, err);
    TRY(schema && bind_view(&binding, name, &relation));
    TRY(schema->columns = ARENA_ARRAY(arena, SchemaColumn, relation.column_count, err));
    for (uint32_t i = 0; i < relation.column_count; i++)
        schema->columns[schema->column_count++] =
            (SchemaColumn){relation.names[i], relation.names[i], .type = relation.types[i]};
    return schema;
}
