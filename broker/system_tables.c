#include "broker/system_tables.h"

#include "base/cast.h"
#include "broker/listing.h"
#include "broker/nodes.h"
#include "broker/options.h"
#include "broker/queries/lookup.h"
#include "broker/queries/record.h"
#include "broker/relations.h"
#include "query/sql/statement.h"

#include <strings.h>

#define CATALOG_NAME "varve"

typedef struct {
    const BrokerParts *parts;
    const Snapshot *snapshot;
    const char **warning;
} Facts;

struct SystemTable {
    const char *name, *schema, *table;
    /* NULL for a table whose columns and rows ingestion provides. */
    bool (*fill)(Listing *rows, const Facts *facts, Error *err);
    ListingColumn columns[LISTING_MAX_COLUMNS + 1];
};

static const SystemTable *system_table_at(uint32_t index);

static bool fill_schemata(Listing *rows, const Facts *facts, Error *err) {
    TRY(LISTING_ADD(rows, err, value_text(CATALOG_NAME), value_text("public")));
    for (size_t i = 0; system_schemas[i]; i++)
        TRY(LISTING_ADD(rows, err, value_text(CATALOG_NAME), value_text(system_schemas[i])));
    return true;
}

static bool add_table(Listing *rows, const char *schema, const char *table, const char *type, Error *err) {
    return LISTING_ADD(rows, err, value_text(CATALOG_NAME), value_text(schema), value_text(table), value_text(type));
}

static bool fill_tables(Listing *rows, const Facts *facts, Error *err) {
    const Snapshot *snapshot = facts->snapshot;
    for (uint32_t i = 0; i < snapshot->table_count; i++)
        TRY(add_table(rows, "public", snapshot->tables[i]->name, snapshot->tables[i]->view ? "VIEW" : "BASE TABLE",
                      err));
    const SystemTable *table;
    for (uint32_t i = 0; (table = system_table_at(i)); i++)
        TRY(add_table(rows, table->schema, table->table, "SYSTEM VIEW", err));
    return true;
}

static bool fill_views(Listing *rows, const Facts *facts, Error *err) {
    for (uint32_t i = 0; i < facts->snapshot->table_count; i++) {
        const Table *table = facts->snapshot->tables[i];
        if (table->view)
            TRY(LISTING_ADD(rows, err, value_text(CATALOG_NAME), value_text("public"), value_text(table->name),
                            value_text(table->view)));
    }
    return true;
}

static bool add_columns(Listing *rows, const char *schema_name, const char *table, const Schema *schema, Error *err) {
    int64_t position = 0;
    for (uint32_t i = 0; i < schema->column_count; i++) {
        const SchemaColumn *column = &schema->columns[i];
        if (!schema_column_is_listed(column)) continue;
        const char *type = arena_text(rows->arena, bytes_of(type_name(column->type).text), err);
        TRY(type);
        position++;
        TRY(LISTING_ADD(rows, err, value_text(CATALOG_NAME), value_text(schema_name), value_text(table),
                        value_text(column->name), value_bigint(position), value_text(type), value_text("YES"),
                        value_boolean(column->pinned.id != TYPE_NULL),
                        value_boolean(schema->time_path && !strcmp(schema->time_path, column->path))));
    }
    return true;
}

/* A view that no longer binds has no columns to list, and must not hide the other tables'. */
static bool add_view_columns(Listing *rows, const Facts *facts, const char *name, Error *err) {
    AUTO(arena_release) Arena scratch = arena_make(rows->arena->budget);
    Error failure = {0};
    const Schema *schema = view_columns(facts->parts, facts->snapshot, name, &scratch, &failure);
    if (!schema) {
        bool is_broken = failure.code != ERR_MEMORY && failure.code != ERR_UNAVAILABLE;
        if (!is_broken) *err = failure;
        return is_broken;
    }
    for (SchemaColumn *column = schema->columns; column != schema->columns + schema->column_count; column++)
        TRY(column->name = arena_text(rows->arena, bytes_of(column->name), err));
    return add_columns(rows, "public", name, schema, err);
}

static bool fill_columns(Listing *rows, const Facts *facts, Error *err) {
    const Snapshot *snapshot = facts->snapshot;
    for (uint32_t i = 0; i < snapshot->table_count; i++)
        TRY(snapshot->tables[i]->view
                ? add_view_columns(rows, facts, snapshot->tables[i]->name, err)
                : add_columns(rows, "public", snapshot->tables[i]->name, snapshot->tables[i]->schema, err));
    const SystemTable *table;
    for (uint32_t i = 0; (table = system_table_at(i)); i++) {
        Schema schema;
        TRY(system_table_schema(table, rows->arena, &schema, err));
        TRY(add_columns(rows, table->schema, table->table, &schema, err));
    }
    return true;
}

static bool add_function(Listing *rows, const char *name, const Function *function, const char *topic, Error *err) {
    return LISTING_ADD(rows, err, value_text(name), value_text(topic), value_text(function->usage),
                       value_text(function->doc), value_text(function->example.sql),
                       value_text(function->example.result));
}

static bool add_names(Listing *rows, const Function *function, const char *topic, Error *err) {
    TRY(add_function(rows, function->name, function, topic, err));
    for (size_t i = 0; i < FUNCTION_MAX_ALIASES && function->aliases[i]; i++)
        TRY(add_function(rows, function->aliases[i], function, topic, err));
    return true;
}

static bool fill_functions(Listing *rows, const Facts *facts, Error *err) {
    for (const FunctionPack *const *pack = function_packs; *pack; pack++) {
        for (const Function *function = (*pack)->functions; function < (*pack)->functions + (*pack)->count;
             function++) {
            if (!function->doc || function->flags & FN_HIDDEN) continue; /* Only the first overload has one. */
            TRY(add_names(rows, function, (*pack)->title, err));
        }
    }
    for (uint32_t i = 0; aggregate_entry(i); i++) TRY(add_names(rows, aggregate_entry(i), "Aggregates", err));
    for (uint32_t i = 0; window_entry(i); i++) TRY(add_names(rows, window_entry(i), "Windows", err));
    BuiltForm form;
    for (uint32_t i = 0; built_form_at(i, &form); i++) {
        const Function entry = {.usage = form.usage, .doc = form.doc};
        TRY(add_function(rows, form.name, &entry, form.topic, err) &&
            (!form.alias || add_function(rows, form.alias, &entry, form.topic, err)));
    }
    return true;
}

static bool fill_options(Listing *rows, const Facts *facts, Error *err) {
    AUTO(buffer_release) Buffer text = {.budget = rows->arena->budget};
    const OptionDefinition *option;
    for (uint32_t i = 0; (option = option_at(i)); i++) {
        const char *type = arena_text(rows->arena, bytes_of(type_name(option->initial.type).text), err),
                   *initial = NULL;
        TRY(type);
        if (!option->initial.null) {
            text.size = 0;
            value_put_text(&text, &option->initial);
            TRY(buffer_check(&text, err) && (initial = arena_text(rows->arena, buffer_bytes(&text), err)));
        }
        TRY(LISTING_ADD(rows, err, value_text(option->name), value_text(type), value_text(initial),
                        value_text(option->doc)));
    }
    return true;
}

static bool fill_nodes(Listing *rows, const Facts *facts, Error *err) { return nodes_list(rows, facts->parts, err); }

static bool fill_queries(Listing *rows, const Facts *facts, Error *err) {
    return queries_list(rows, facts->parts, facts->warning, err);
}

#define NAMED(schema, table) schema "." table, schema, table
#define TEXT(name) \
    { name, TYPE_VARCHAR }

static const SystemTable tables[] = {
    {NAMED("information_schema", "columns"),
     fill_columns,
     {TEXT("table_catalog"),
      TEXT("table_schema"),
      TEXT("table_name"),
      TEXT("column_name"),
      {"ordinal_position", TYPE_BIGINT},
      TEXT("data_type"),
      TEXT("is_nullable"),
      {"is_pinned", TYPE_BOOLEAN},
      {"is_time_column", TYPE_BOOLEAN}}},
    {NAMED("information_schema", "schemata"), fill_schemata, {TEXT("catalog_name"), TEXT("schema_name")}},
    {NAMED("information_schema", "tables"),
     fill_tables,
     {TEXT("table_catalog"), TEXT("table_schema"), TEXT("table_name"), TEXT("table_type")}},
    {NAMED("information_schema", "views"),
     fill_views,
     {TEXT("table_catalog"), TEXT("table_schema"), TEXT("table_name"), TEXT("view_definition")}},
    {NAMED("sys", "functions"),
     fill_functions,
     {TEXT("name"), TEXT("topic"), TEXT("usage"), TEXT("description"), TEXT("example"), TEXT("example_result")}},
    {NAMED("sys", "ingestions")},
    {NAMED("sys", "nodes"), fill_nodes, NODE_COLUMNS},
    {NAMED("sys", "options"), fill_options, {TEXT("name"), TEXT("type"), TEXT("default_value"), TEXT("description")}},
    {NAMED("sys", "partitions")},
    {NAMED("sys", "queries"), fill_queries, QUERY_COLUMNS},
    {NAMED("sys", "rejects")},
    {NAMED("sys", "schema_changes")},
    {NAMED("sys", "segments")},
};

static const SystemTable *system_table_at(uint32_t index) { return index < COUNT_OF(tables) ? &tables[index] : NULL; }

const char *system_table_name_at(uint32_t index) { return index < COUNT_OF(tables) ? tables[index].name : NULL; }

const SystemTable *system_table_find(const char *name) {
    TRY(strchr(name, '.'));
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        if (!strcmp(name, tables[i].name)) return &tables[i];
    return NULL;
}

bool system_table_check_writable(const char *name, Error *err) {
    return !system_table_find(name) ||
           error_set(err, ERR_INVALID, "cannot change \"%.100s\": its schema is read-only", name);
}

bool system_table_schema(const SystemTable *table, Arena *arena, Schema *schema, Error *err) {
    if (!table->fill) return ingest_system_schema(table->table, arena, schema, err);
    Listing rows = listing_make(table->columns, arena);
    return listing_schema(&rows, schema, err);
}

bool system_table_view(const SystemTable *table, const BrokerParts *parts, const Snapshot *snapshot, Arena *arena,
                       SystemView *view, Error *err) {
    if (!table->fill) return ingest_system_view(parts->ingest, table->table, arena, view, err);
    Listing rows = listing_make(table->columns, arena);
    *view = (SystemView){0};
    TRY(listing_schema(&rows, &view->schema, err) &&
        table->fill(&rows, &(Facts){parts, snapshot, &view->warning}, err));
    Segment *segment = listing_segment(&rows, err);
    return segment && ARENA_PUSH(arena, view->segments, view->segment_count, segment, err);
}
