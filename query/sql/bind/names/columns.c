/* A source's columns as expressions. */
#include "query/sql/bind/binder.h"

uint32_t source_column_count(const Source *source) {
    return source->schema ? source->schema->column_count : source->relation.column_count;
}

const char *source_column_name(const Source *source, uint32_t column) {
    return source->schema ? source->schema->columns[column].name : source->relation.names[column];
}

const char *source_column_path(const Source *source, uint32_t column) {
    return source->schema ? source->schema->columns[column].path : source->relation.origins[column].path;
}

Origin source_column_origin(const Source *source, uint32_t column) {
    if (!source->schema) return source->relation.origins[column];
    return (Origin){source->schema->columns[column].path, source->table_number};
}

Origin reference_origin(const Reference *reference) {
    if (reference->value) return reference->origin;
    return reference->object || reference->key_count ? (Origin){0}
                                                     : source_column_origin(reference->source, reference->column);
}

Bytes source_name(const Source *source) {
    const FromItem *item = source->item;
    return item->alias.text.data       ? item->alias.text
           : item->kind == FROM_UNNEST ? BYTES("unnest")
                                       : item->table.table.text;
}

static bool warn_of_overflow(Binder *b, const SchemaColumn *column) {
    enum { MOST_WARNINGS = 4 };
    BoundStatement *bound = b->binding->bound;
    if (bound->warning_count == MOST_WARNINGS) return true;
    const char *warning = overflow_warning(column->path, b->terms.arena, b->terms.err);
    return warning && ARENA_PUSH(b->terms.arena, bound->warnings, bound->warning_count, warning, b->terms.err);
}

/* A lone table or subquery starts the row, so its columns need no slots. */
static const Expr *column_at(Binder *b, const Source *source, uint32_t position, Type type) {
    if (b->select->from == source->item && source->item->kind != FROM_UNNEST)
        return term_column(&b->terms, READS_INPUT, position, type);
    Slot slot = {SLOT_SOURCE, {source->number, source->number + 1}, .source = source, .position = position};
    return add_slot(b, slot, READS_INPUT, type);
}

static const Expr *add_to_scan(Binder *b, Source *source, const SchemaColumn *column) {
    Terms *t = &b->terms;
    if (source->schema->overflow_count && path_is_overflow(column->path)) TRY(warn_of_overflow(b, column));
    uint32_t position = source->scanned_count, type_count = position;
    TRY(ARENA_PUSH(t->arena, source->paths, source->scanned_count, column->path, t->err));
    TRY(ARENA_PUSH(t->arena, source->types, type_count, column->type, t->err));
    return column_at(b, source, position, column->type);
}

/* The column's own values. */
static const Expr *source_column(Binder *b, Source *source, uint32_t column) {
    MemoValue *known = terms_place(&b->terms, TOPIC_SOURCE_COLUMN, column, source->number);
    TRY(known);
    if (!known->pointer)
        known->pointer = source->schema ? add_to_scan(b, source, &source->schema->columns[column])
                                        : column_at(b, source, column, source->relation.types[column]);
    return known->pointer;
}

/* The columns at a path or inside it. A path that only leads to others need not be a column itself. */
typedef struct {
    Source *source;
    const char *path;
    uint32_t *columns, count;
} Field;

/* Moves a field's columns out of `from`, keeping the order of both. */
static bool take_columns(Binder *b, Field *from, Field *field) {
    Terms *t = &b->terms;
    uint32_t left = 0;
    for (uint32_t i = 0; i < from->count; i++) {
        const char *path = source_column_path(from->source, from->columns[i]);
        if (!strcmp(path, field->path) || path_is_inside(path, field->path))
            TRY(ARENA_PUSH(t->arena, field->columns, field->count, from->columns[i], t->err));
        else
            from->columns[left++] = from->columns[i];
    }
    from->count = left;
    return terms_spend(t, field->count + left / 4);
}

static const Expr *rebuild(Binder *b, Field field, uint32_t level) {
    Terms *t = &b->terms;
    TRY(level < EXPR_MAX_DEPTH || expr_too_deep(t->err));
    const Expr *own = NULL, *overflow = NULL, **members = NULL;
    uint32_t member_count = 0;
    while (field.count) {
        const char *rest = source_column_path(field.source, field.columns[0]) + strlen(field.path);
        if (!*rest++ || !strcmp(rest, OVERFLOW_KEY)) {
            TRY(*(rest[-1] ? &overflow : &own) = source_column(b, field.source, *field.columns++));
            field.count--;
            continue;
        }
        Bytes key;
        Field inner = {field.source};
        TRY(path_next_key(&rest, t->arena, &key, t->err) &&
            (inner.path = path_join(field.path, key, t->arena, t->err)));
        TRY(take_columns(b, &field, &inner));
        const Expr *pair[] = {term_constant(t, value_varchar(key)), rebuild(b, inner, level + 1)};
        for (size_t i = 0; i < COUNT_OF(pair); i++)
            TRY(pair[i] && ARENA_PUSH(t->arena, members, member_count, pair[i], t->err));
    }
    const Expr *object = member_count ? term_call(t, BYTES("json_object"), members, member_count) : own;
    if (overflow) {
        const Expr *both[] = {object, term_cast(t, overflow, TYPE(JSON))};
        TRY(both[1] && (object || !member_count));
        object = member_count ? term_call(t, BYTES("json_join"), both, 2) : both[1];
    }
    if (!own || object == own) return object;
    /* In some rows the key held {}, or no object at all. */
    Type type = own->type.id == TYPE_NULL || own->type.id == TYPE_JSON ? TYPE(JSON) : TYPE(MIXED);
    return term_coalesce(t, TERM_LIST(term_cast(t, object, type), term_cast(t, own, type)));
}

static const Expr *value_inside(Binder *b, const Reference *reference) {
    Terms *t = &b->terms;
    const Expr *value = source_column(b, reference->source, reference->column);
    for (uint32_t i = 0; value && i < reference->key_count; i++) {
        const Expr *args[] = {value, term_constant(t, value_varchar(reference->keys[i].text))};
        value = args[1] ? term_call(t, BYTES("json_member"), args, 2) : NULL;
    }
    return value;
}

/* A star over a join may have brought in objects of one name from two tables. */
static bool check_one_table(Binder *b, Field field) {
    for (uint32_t i = 1; i < field.count; i++) {
        if (source_column_origin(field.source, field.columns[i]).table ==
            source_column_origin(field.source, field.columns[0]).table)
            continue;
        error_set(b->terms.err, ERR_INVALID, "more than one object is named \"%.120s\"", field.path);
        return error_hint(b->terms.err, "give each a name of its own with AS");
    }
    return true;
}

const Expr *source_field(Binder *b, const Reference *reference) {
    if (reference->value) return reference->value;
    if (reference->key_count) return value_inside(b, reference);
    if (!reference->object) return source_column(b, reference->source, reference->column);
    Field all = {reference->source, .count = source_column_count(reference->source)},
          field = {reference->source, .path = reference->object};
    TRY(all.columns = ARENA_ARRAY(b->terms.arena, uint32_t, all.count, b->terms.err));
    for (uint32_t i = 0; i < all.count; i++) all.columns[i] = i;
    return take_columns(b, &all, &field) && check_one_table(b, field) ? rebuild(b, field, 0) : NULL;
}
