/* INSERT and CREATE TABLE AS: which column of the table each column of the query goes to. */
#include "plugins/functions/time/unit.h"
#include "query/sql/bind/binder.h"

/* The table that is written, as a query would see it. A new one has the query's columns. */
typedef struct {
    Binder binder;
    FromItem item;
    Source source, *sources[1];
    From from;
} Target;

static void target_start(Target *target, Binding *binding) {
    static const Select no_select;
    const BoundStatement *bound = binding->bound;
    target->item = (FromItem){.kind = FROM_TABLE, .table = binding->statement->table};
    target->source = (Source){&target->item, .schema = bound->schema, .table = bound->table};
    target->sources[0] = &target->source;
    target->from = (From){&target->item, .source = &target->source, .sources = {0, 1}};
    target->binder = (Binder){binding_terms(binding), binding,         &no_select,
                              .from = &target->from,  target->sources, .source_count = 1};
}

static bool find_column(Target *target, DottedName name, uint32_t *column) {
    Reference found;
    TRY(resolve_name(&target->binder, name, ALIASES_HIDDEN, &found));
    *column = found.column;
    bool is_own = !found.object || !strcmp(found.object, source_column_path(found.source, found.column));
    if (is_own && !found.key_count) return true;
    Error *err = target->binder.terms.err;
    error_set(err, ERR_INVALID, "\"%.120s\" has no column of its own", found.name);
    return found.object && error_hint(err, "name the columns inside it, which DESCRIBE lists");
}

static bool find_written(Target *target, const WrittenColumn *written, uint32_t *column) {
    if (find_column(target, written->name, column)) return true;
    binding_fail_at(target->binder.binding, written->offset);
    return false;
}

static bool bind_granularity(Binding *binding, bool has_time) {
    const WriteClauses *clauses = binding->statement->write;
    TimeUnit unit;
    if (!clauses->granularity.data) return true;
    if (!has_time) return error_set(binding->err, ERR_INVALID, "\"granularity\" needs a table with a time column");
    TRY(unit_parse(clauses->granularity, true, &unit, binding->err));
    binding->bound->write.granularity = unit_length(unit);
    return true;
}

/* `paths` are those of a new table's columns. */
static bool bind_layout(Target *target, const char *const *paths, bool has_time) {
    Binding *binding = target->binder.binding;
    const WriteClauses *clauses = binding->statement->write;
    BoundWrite *write = &binding->bound->write;
    for (uint32_t i = 0, column; i < clauses->sort_by.count; i++) {
        TRY(find_written(target, &clauses->sort_by.items[i], &column));
        const char *path = paths ? paths[column] : source_column_path(&target->source, column);
        TRY(ARENA_PUSH(binding->arena, write->sort_by, write->sort_count, path, binding->err));
    }
    return bind_granularity(binding, has_time) || binding_fail_at(binding, clauses->granularity_offset);
}

static bool bind_rows(Binding *binding, Relation *rows) {
    BoundStatement *bound = binding->bound;
    const char *table = bound->table;
    const Schema *schema = bound->schema;
    TRY(bind_result(binding, rows));
    bound->table = table;
    bound->schema = schema;
    return true;
}

static bool bind_time_column(Target *target, const Relation *rows) {
    Binding *binding = target->binder.binding;
    BoundWrite *write = &binding->bound->write;
    const WrittenColumn *named = binding->statement->write->time.items;
    for (uint32_t i = 0; !named && !write->time_path && i < rows->column_count; i++)
        if (rows->types[i].id == TYPE_TIMESTAMP && path_last_key(write->paths[i]) == write->paths[i])
            write->time_path = write->paths[i];
    if (!named) return true;
    uint32_t column;
    TRY(find_written(target, named, &column));
    write->time_path = write->paths[column];
    write->time_declared = true;
    if (rows->types[column].id == TYPE_TIMESTAMP) return true;
    error_set(binding->err, ERR_INVALID, "the time column \"%.120s\" must be a TIMESTAMP, not %s", rows->names[column],
              type_name(rows->types[column]).text);
    error_hint(binding->err, "convert it in the query, as with CAST(x AS TIMESTAMP)");
    return binding_fail_at(binding, named->offset);
}

/* A column that a star took from inside an object stays there. */
static const char *path_of_result(Binding *binding, const Relation *rows, uint32_t column) {
    const char *origin = rows->origins[column].path;
    return *origin ? origin : path_join(NULL, bytes_of(rows->names[column]), binding->arena, binding->err);
}

bool bind_create_table_as(Binding *binding) {
    const Statement *statement = binding->statement;
    BoundStatement *bound = binding->bound;
    TRY(bind_table(binding, &statement->table, false));
    if (bound->schema && statement->conditional) return true;
    Target target;
    target_start(&target, binding);
    Relation *rows = &target.source.relation;
    target.source.schema = NULL;
    TRY(bind_rows(binding, rows));
    const char **paths = ARENA_ARRAY(binding->arena, const char *, rows->column_count, binding->err);
    TRY(bound->write.paths = paths);
    for (uint32_t i = 0; i < rows->column_count; i++) TRY(paths[i] = path_of_result(binding, rows, i));
    if (!check_names_differ(binding, paths, rows->column_count))
        return binding_fail_at(binding, statement->select->offset);
    return bind_time_column(&target, rows) && bind_layout(&target, paths, bound->write.time_path);
}

static bool add_inserted(Binding *binding, uint32_t column) {
    return ARENA_PUSH(binding->arena, binding->inserted, binding->inserted_count,
                      &binding->bound->schema->columns[column], binding->err);
}

/* Those that are listed, or else those of SELECT *. */
static bool list_inserted(Target *target) {
    Binding *binding = target->binder.binding;
    const WrittenColumns *listed = &binding->statement->write->columns;
    const Schema *schema = target->source.schema;
    for (uint32_t i = 0, column; i < listed->count; i++) {
        if (find_written(target, &listed->items[i], &column) && add_inserted(binding, column)) continue;
        return binding->err->code == ERR_NOT_FOUND && !binding->err->hint[0] &&
               error_hint(binding->err, "add it first, with ALTER TABLE ... ADD COLUMN");
    }
    for (uint32_t i = 0; !listed->count && i < schema->column_count; i++)
        if (schema_column_is_listed(&schema->columns[i])) TRY(add_inserted(binding, i));
    return true;
}

static bool list_inserted_by_name(Target *target, const Relation *rows) {
    for (uint32_t i = 0, column; i < rows->column_count; i++) {
        const Schema *schema = target->source.schema;
        const SchemaColumn *same = *rows->origins[i].path ? schema_find(schema, rows->origins[i].path) : NULL;
        Name name = {bytes_of(rows->names[i])};
        name.quoted = strpbrk(rows->names[i], ".\\") != NULL;
        if (same) column = (uint32_t)(same - schema->columns);
        TRY((same || find_column(target, (DottedName){&name, 1}, &column)) &&
            add_inserted(target->binder.binding, column));
    }
    return true;
}

static bool set_inserted_paths(Binding *binding, uint32_t count) {
    Error *err = binding->err;
    uint32_t wanted = binding->inserted_count;
    if (count > wanted || (count < wanted && binding->statement->write->columns.count))
        return error_set(err, ERR_INVALID, "INSERT has %u value%s for %u column%s", count, count == 1 ? "" : "s",
                         wanted, wanted == 1 ? "" : "s");
    const char **paths = ARENA_ARRAY(binding->arena, const char *, count, err);
    TRY(binding->bound->write.paths = paths);
    for (uint32_t i = 0; i < count; i++) {
        paths[i] = binding->inserted[i]->path;
        /* Its keys might have columns of their own, which would hide them. */
        if (!path_is_overflow(paths[i])) continue;
        error_set(err, ERR_INVALID, "cannot insert into the overflow column \"%.120s\"", binding->inserted[i]->name);
        return error_hint(err, "list the other columns, or push the rows as JSON");
    }
    return check_names_differ(binding, paths, count) ||
           (err->code == ERR_INVALID && error_hint(err, "INSERT can give each column one value"));
}

bool bind_insert(Binding *binding) {
    const Statement *statement = binding->statement;
    TRY(bind_table(binding, &statement->table, true));
    if (view_of(binding, binding->bound->table)) {
        error_set(binding->err, ERR_INVALID, "cannot insert into \"%.120s\": it is a view", binding->bound->table);
        return binding_fail_at(binding, statement->table.offset);
    }
    Target target;
    Relation rows;
    bool by_name = statement->write->by_name;
    target_start(&target, binding);
    TRY((by_name || list_inserted(&target)) && bind_rows(binding, &rows));
    if ((by_name && !list_inserted_by_name(&target, &rows)) || !set_inserted_paths(binding, rows.column_count))
        return binding_fail_at(binding, statement->select->offset);
    return bind_layout(&target, NULL, target.source.schema->time_path);
}

/* Whether giving the values one type could change some of them: '007' beside 1, or a long integer beside a DOUBLE. */
static bool would_convert_each_other(const Expr *const *values, uint32_t count, Type target) {
    Type seen = TYPE(NULL);
    bool differ = false, all_fit = true;
    for (uint32_t i = 0; i < count; i++) {
        Type type = values[i]->type;
        if (type.id == TYPE_NULL) continue;
        TRY(type.id != TYPE_ARRAY && type.id != TYPE_BINARY && !type_holds_anything(type));
        differ |= seen.id != TYPE_NULL && !type_equal(seen, type);
        all_fit &=
            type_is_number(type) && type_is_number(target) && (type.id != TYPE_DOUBLE || target.id == TYPE_DOUBLE);
        seen = type;
    }
    return differ && !all_fit;
}

bool adapt_inserted_values(Binder *b, uint32_t column, const Expr **values, uint32_t count) {
    const Binding *binding = b->binding;
    if (b->select != binding->statement->select || column >= binding->inserted_count) return true;
    const SchemaColumn *target = binding->inserted[column];
    Type carrier = target->type;
    /* Text and MIXED keep each value as it was, and storing converts them. */
    if (!type_holds_anything(carrier)) {
        if (!would_convert_each_other(values, count, carrier)) return true;
        carrier = target->pinned.id != TYPE_NULL || type_is_time(carrier) ? TYPE(VARCHAR) : TYPE(MIXED);
    }
    for (uint32_t i = 0; i < count; i++) {
        if (carrier.id == TYPE_JSON) values[i] = as_written_json(&b->terms, values[i]);
        TRY((values[i] = term_cast(&b->terms, values[i], carrier)) ||
            error_context(b->terms.err, "column \"%.120s\"", target->name));
    }
    return true;
}
