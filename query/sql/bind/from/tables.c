/* Finds what FROM and the other statements name. */
#include "base/text/ascii.h"
#include "query/sql/bind/binder.h"

static const char *full_name(Binding *binding, const TableName *name) {
    Bytes schema = name->schema.text, table = name->table.text;
    if (!table.size || memchr(table.data, '\0', table.size) ||
        (schema.size && memchr(schema.data, '\0', schema.size))) {
        error_set(binding->err, ERR_INVALID, "a table's name cannot be empty or hold a NUL");
        return NULL;
    }
    if (!schema.size || ascii_is_word(schema, "public")) return arena_text(binding->arena, table, binding->err);
    return arena_printf(binding->arena, binding->err, "%.*s.%.*s", (int)schema.size, schema.data, (int)table.size,
                        table.data);
}

static bool ends_with(Bytes text, Bytes end) {
    return text.size >= end.size && bytes_equal((Bytes){text.data + text.size - end.size, end.size}, end);
}

/* After the exact name has missed. */
static bool search_tables(Binding *binding, const TableName *name, bool must_exist) {
    Session *session = binding->session;
    BoundStatement *bound = binding->bound;
    Suggestion suggestion = {.word = bytes_of(bound->table)};
    const char *match = NULL, *candidate;
    for (uint32_t i = 0; (candidate = session->table_name(session, i)); i++) {
        Bytes text = bytes_of(candidate);
        suggestion_offer(&suggestion, text);
        if (!ascii_equal_any_case(text, suggestion.word) || (name->table.quoted && !ends_with(text, name->table.text)))
            continue;
        if (match) {
            error_set(binding->err, ERR_INVALID, "table \"%.120s\" could be \"%.120s\" or \"%.120s\"", bound->table,
                      match, candidate);
            return error_hint(binding->err, "write the name in its exact letter case");
        }
        match = candidate;
    }
    if (match) {
        TRY(bound->table = arena_text(binding->arena, bytes_of(match), binding->err));
        bound->schema = session->find_table(session, match);
    }
    if (bound->schema || !must_exist) return true;
    error_set(binding->err, ERR_NOT_FOUND, "table \"%.120s\" does not exist", bound->table);
    error_hint(binding->err, "SHOW TABLES lists the tables");
    return error_suggest(binding->err, &suggestion);
}

bool bind_table(Binding *binding, const TableName *name, bool must_exist) {
    BoundStatement *bound = binding->bound;
    if (!(bound->table = full_name(binding, name))) return binding_fail_at(binding, name->offset);
    bound->schema = binding->session->find_table(binding->session, bound->table);
    return bound->schema || search_tables(binding, name, must_exist) || binding_fail_at(binding, name->offset);
}
