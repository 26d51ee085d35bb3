#include "broker/commands.h"

#include "broker/explain.h"
#include "broker/system_tables.h"
#include "broker/writes.h"

static bool show_tables(Relations *relations, Listing *answer, Error *err) {
    *answer = listing_make((ListingColumn[]){{"table_name", TYPE_VARCHAR}, {0}}, relations->arena);
    const Snapshot *snapshot = relations_snapshot(relations, err);
    TRY(snapshot);
    for (uint32_t i = 0; i < snapshot->table_count; i++)
        TRY(LISTING_ADD(answer, err, value_text(snapshot->tables[i]->name)));
    return true;
}

static bool describe(const Schema *schema, Arena *arena, Listing *answer, Error *err) {
    *answer = listing_make((ListingColumn[]){{"column_name", TYPE_VARCHAR}, {"data_type", TYPE_VARCHAR}, {0}}, arena);
    for (uint32_t i = 0; i < schema->column_count; i++) {
        const SchemaColumn *column = &schema->columns[i];
        if (!schema_column_is_listed(column)) continue;
        const char *type = arena_text(arena, bytes_of(type_name(column->type).text), err);
        TRY(type && LISTING_ADD(answer, err, value_text(column->name), value_text(type)));
    }
    return true;
}

static bool create_table(const Statement *statement, const char *name, Relations *relations, Error *err) {
    PinnedColumn *columns = ARENA_ARRAY(relations->arena, PinnedColumn, statement->column_count, err);
    TRY(columns);
    for (uint32_t i = 0; i < statement->column_count; i++)
        columns[i] = (PinnedColumn){statement->columns[i].path, statement->columns[i].type};
    return ingest_create_table(relations->parts->ingest, name, columns, statement->column_count, statement->replaces,
                               err) ||
           (statement->conditional && err->code == ERR_CONFLICT);
}

static bool drop_table(const Statement *statement, const BoundStatement *bound, Ingest *ingest, Error *err) {
    return !bound->schema || ingest_drop_table(ingest, bound->table, true, err) ||
           (statement->conditional && err->code == ERR_NOT_FOUND);
}

static bool alter_table(const Statement *statement, const BoundStatement *bound, Relations *relations,
                        const Execution *execution, Error *err) {
    if (!bound->alteration_count) return true;
    TableAlteration alteration = {.actions = bound->alterations, .action_count = bound->alteration_count};
    TRY(alteration.statement = arena_text(relations->arena, statement->text, err));
    return ingest_alter_table(relations->parts->ingest, relations_find(relations, bound->table)->table, alteration,
                              execution, err);
}

static bool change_view(const Statement *statement, const BoundStatement *bound, Catalog *catalog, Error *err) {
    bool drops = statement->kind == STATEMENT_DROP_VIEW;
    Commit commit = {drops                 ? COMMIT_DROP
                     : statement->replaces ? COMMIT_REPLACE
                                           : COMMIT_CREATE,
                     bound->table, .view = drops ? "" : statement->view};
    if (statement->conditional && drops == !bound->schema) return true;
    return table_name_check(bound->table, err) &&
           (catalog_commit(catalog, &commit, err) ||
            (statement->conditional && err->code == (drops ? ERR_NOT_FOUND : ERR_CONFLICT)));
}

static bool change_table(const Statement *statement, const BoundStatement *bound, Relations *relations,
                         const Execution *execution, Error *err) {
    const BrokerParts *parts = relations->parts;
    if (statement->kind != STATEMENT_CREATE_TABLE) TRY(system_table_check_writable(bound->table, err));
    TRY(catalog_catch_up(parts->catalog, err));
    switch (statement->kind) {
    case STATEMENT_CREATE_TABLE: TRY(create_table(statement, bound->table, relations, err)); break;
    case STATEMENT_ALTER_TABLE: TRY(alter_table(statement, bound, relations, execution, err)); break;
    case STATEMENT_DROP_TABLE: TRY(drop_table(statement, bound, parts->ingest, err)); break;
    default: TRY(change_view(statement, bound, parts->catalog, err));
    }
    cluster_await_brokers(relations->parts->cluster);
    return true;
}

bool command_run(const Statement *statement, const BoundStatement *bound, Relations *relations, Route *route,
                 Listing *answer, Error *err) {
    *answer = (Listing){relations->arena};
    switch (statement->kind) {
    case STATEMENT_EXPLAIN:
        return statement->analyzes ? explain_analyze(route, answer, err) : explain_plan(route, relations, answer, err);
    case STATEMENT_SHOW_TABLES: return show_tables(relations, answer, err);
    case STATEMENT_DESCRIBE: return describe(bound->schema, relations->arena, answer, err);
    case STATEMENT_INSERT:
    case STATEMENT_CREATE_TABLE_AS: return write_run(statement, bound, relations, route, answer, err);
    case STATEMENT_CREATE_VIEW:
    case STATEMENT_DROP_VIEW:
    case STATEMENT_CREATE_TABLE:
    case STATEMENT_ALTER_TABLE:
    case STATEMENT_DROP_TABLE:
        return change_table(statement, bound, relations, route->scatter.execution, err) ||
               error_place(err, statement->text, statement->table.offset);
    case STATEMENT_SELECT: break;
    }
    UNREACHABLE();
}
