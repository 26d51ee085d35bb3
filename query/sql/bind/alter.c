/* ALTER TABLE: each action's names mean what they would in a query, after the actions before it. */
#include "query/sql/bind/binder.h"

/* The path of a column or an object; NULL, with ERR_NOT_FOUND, when there is none. */
static const char *existing_path(Binder *b, DottedName name) {
    Reference found;
    TRY(resolve_name(b, name, ALIASES_HIDDEN, &found));
    if (!found.key_count) return found.object ? found.object : source_column_path(found.source, found.column);
    error_set(b->terms.err, ERR_NOT_FOUND, "\"%.200s\" has no column of its own: it is read from \"%.200s\"",
              found.name, source_column_name(found.source, found.column));
    return NULL;
}

/* The same, but it is no failure when there is none. */
static bool find_path(Binder *b, DottedName name, const char **path) {
    if ((*path = existing_path(b, name))) return true;
    TRY(b->terms.err->code == ERR_NOT_FOUND);
    *b->terms.err = (Error){0};
    return true;
}

/* The objects around a new name are those that exist, in their own letter case. */
static const char *new_path(Binder *b, DottedName name) {
    const char *path = NULL;
    uint32_t known = name.count - 1;
    for (; known; known--) {
        TRY(find_path(b, (DottedName){name.parts, known}, &path));
        if (path) break;
    }
    for (uint32_t i = known; i < name.count; i++)
        TRY(path = path_join(path, name.parts[i].text, b->terms.arena, b->terms.err));
    return path;
}

/* A name that is taken gives that path, which schema_alter refuses. A column may change its own letter case. */
static const char *claimed_path(Binder *b, DottedName name, const char *own) {
    const char *taken;
    TRY(find_path(b, name, &taken));
    return taken && (!own || strcmp(taken, own) != 0) ? taken : new_path(b, name);
}

/* Leaves the action's path NULL when its condition says to skip it. */
static bool bind_clause(Binder *b, const AlterClause *clause, Alteration *action) {
    *action = (Alteration){.kind = clause->kind, .keeps_alias = clause->keeps_alias, .type = clause->type};
    if (clause->kind == ALTER_ADD) {
        TRY(action->path = claimed_path(b, clause->name, NULL));
        if (clause->conditional && schema_has(b->from->source->schema, action->path)) action->path = NULL;
        return true;
    }
    TRY(clause->conditional ? find_path(b, clause->name, &action->path)
                            : (action->path = existing_path(b, clause->name)) != NULL);
    return !action->path || clause->kind != ALTER_RENAME ||
           (action->new_path = claimed_path(b, clause->new_name, action->path));
}

static bool add_action(Binder *b, const AlterClause *clause, Schema *schema) {
    Binding *binding = b->binding;
    Alteration action;
    TRY(bind_clause(b, clause, &action));
    if (!action.path) return true;
    TRY(ARENA_PUSH(binding->arena, binding->bound->alterations, binding->bound->alteration_count, action,
                   binding->err));
    /* Whether the values fit is for whoever has them to say. */
    if (action.kind == ALTER_PIN) action.kind = ALTER_UNPIN;
    return schema_alter(schema, &action, binding->arena, binding->err);
}

bool bind_alter(Binding *binding) {
    const Statement *statement = binding->statement;
    TRY(bind_table(binding, &statement->table, !statement->conditional));
    if (!binding->bound->schema) return true;
    if (view_of(binding, binding->bound->table)) {
        error_set(binding->err, ERR_INVALID, "cannot alter \"%.120s\": it is a view", binding->bound->table);
        error_hint(binding->err, "use CREATE OR REPLACE VIEW");
        return binding_fail_at(binding, statement->table.offset);
    }
    Schema schema = *binding->bound->schema;
    FromItem item = {.kind = FROM_TABLE, .table = statement->table};
    Source table = {&item, .schema = &schema, .table = binding->bound->table}, *sources = &table;
    Binder binder = {.terms = binding_terms(binding),
                     .binding = binding,
                     .select = &(Select){.from = &item},
                     .from = &(From){&item, .source = &table},
                     .sources = &sources,
                     .source_count = 1};
    for (uint32_t i = 0; i < statement->clause_count; i++)
        if (!add_action(&binder, &statement->clauses[i], &schema))
            return binding_fail_at(binding, statement->clauses[i].offset);
    return true;
}
