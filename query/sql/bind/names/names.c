/* Looks for a name among the columns of one source, or in the select list. */
#include "base/text/ascii.h"
#include "query/sql/bind/binder.h"

enum { NAMES_PER_STEP = 8 };

/* Names that lie `stride` bytes apart in an array. */
typedef struct {
    const char *const *first;
    size_t stride;
    uint32_t count;
} NameList;

typedef struct {
    Bytes text;
    bool *any_case; /* For each byte; NULL when all must match exactly. */
    bool is_path;   /* It then also matches the paths inside it. */
} Pattern;

/* The first two that match. */
typedef struct {
    uint32_t first, second;
} Matches;

static const char *name_at(NameList list, uint32_t index) {
    ASSERT(list.first);
    return *(const char *const *)((const char *)list.first + index * list.stride);
}

static bool fits(Pattern pattern, const char *name) {
    for (size_t i = 0; i < pattern.text.size; i++) {
        char wanted = pattern.text.data[i];
        bool folds = pattern.any_case && pattern.any_case[i];
        if (!name[i] || (name[i] != wanted && !(folds && ascii_lower(name[i]) == ascii_lower(wanted)))) return false;
    }
    return !name[pattern.text.size] || (pattern.is_path && name[pattern.text.size] == '.');
}

static bool search(Binder *b, NameList list, Pattern pattern, Matches *matches) {
    *matches = (Matches){NO_COLUMN, NO_COLUMN};
    for (uint32_t i = 0; i < list.count && matches->second == NO_COLUMN; i++) {
        if (!fits(pattern, name_at(list, i))) continue;
        if (matches->first == NO_COLUMN)
            matches->first = i;
        else if (!pattern.is_path || memcmp(name_at(list, i), name_at(list, matches->first), pattern.text.size))
            matches->second = i;
    }
    return terms_spend(&b->terms, (list.count / NAMES_PER_STEP) * (1 + pattern.text.size / 64));
}

/* The name as a schema's path, or as it is shown. The text ends with a NUL. */
static bool make_pattern(Binder *b, DottedName name, bool as_path, bool exact, Pattern *pattern) {
    Arena *arena = b->terms.arena;
    Error *err = b->terms.err;
    size_t most = 0, size = 0;
    for (uint32_t i = 0; i < name.count; i++) most += name.parts[i].text.size * 2 + 1;
    char *text = arena_alloc(arena, most * 2, err);
    TRY(text);
    bool *any_case = exact ? NULL : (bool *)(text + most);
    for (const Name *part = name.parts; part < name.parts + name.count; part++) {
        Bytes key = part->text;
        if (as_path && part->quoted) {
            TRY(key.data = path_join(NULL, key, arena, err));
            key.size = strlen(key.data);
        }
        copy_bytes(text + size, key.data, key.size);
        if (any_case) memset(any_case + size, !part->quoted, key.size + 1);
        size += key.size;
        text[size++] = '.';
    }
    text[--size] = '\0';
    *pattern = (Pattern){{text, size}, any_case, as_path};
    return true;
}

static NameList shown_names(const Source *source) {
    uint32_t count = source_column_count(source);
    if (source->schema && count) return (NameList){&source->schema->columns->name, sizeof(SchemaColumn), count};
    return (NameList){source->relation.names, sizeof(char *), count};
}

static NameList output_names(const Binder *b) {
    return (NameList){b->output_count ? &b->outputs->name : NULL, sizeof(Output), b->output_count};
}

static bool ambiguous(Binder *b, NameList list, Pattern pattern, Matches matches) {
    Error *err = b->terms.err;
    Bytes first = {name_at(list, matches.first), pattern.text.size},
          second = {name_at(list, matches.second), pattern.text.size};
    if (bytes_equal(first, second)) {
        error_set(err, ERR_INVALID, "more than one column is named \"%.*s\"", BYTES_SHOWN(first));
        return error_hint(err, "give each a name of its own with AS");
    }
    error_set(err, ERR_INVALID, "column \"%.*s\" is ambiguous: it could be \"%.*s\" or \"%.*s\"",
              BYTES_SHOWN(pattern.text), BYTES_SHOWN(first), BYTES_SHOWN(second));
    return error_hint(err, "write the name in its exact letter case");
}

static bool find_one(Binder *b, NameList list, Pattern pattern, uint32_t *index) {
    Matches matches;
    TRY(search(b, list, pattern, &matches));
    *index = matches.first;
    return matches.second == NO_COLUMN || ambiguous(b, list, pattern, matches);
}

const char *name_as_written(Binder *b, DottedName name) {
    Pattern written;
    return make_pattern(b, name, false, true, &written) ? written.text.data : NULL;
}

static bool find_shown(Binder *b, const Source *source, DottedName name, bool exact, uint32_t *column) {
    Pattern pattern;
    return make_pattern(b, name, false, exact, &pattern) && find_one(b, shown_names(source), pattern, column);
}

bool name_is(Name name, Bytes text, bool exact) {
    return exact || name.quoted ? bytes_equal(name.text, text) : ascii_equal_any_case(name.text, text);
}

static void refer_to(const Schema *schema, const SchemaColumn *column, Reference *found) {
    found->column = (uint32_t)(column - schema->columns);
    if (column->has_children) found->object = column->path;
}

static bool search_paths(Binder *b, const Source *source, Pattern path, Reference *found) {
    const Schema *schema = source->schema;
    Terms *t = &b->terms;
    NameList paths = schema ? (NameList){&schema->columns->path, sizeof(SchemaColumn), schema->column_count}
                            : (NameList){&source->relation.origins->path, sizeof(Origin), source_column_count(source)};
    TRY(find_one(b, paths, path, &found->column));
    if (found->column == NO_COLUMN) return true;
    const char *own = name_at(paths, found->column);
    if (schema && !own[path.text.size] && !schema->columns[found->column].has_children) return true;
    TRY(found->object = arena_text(t->arena, (Bytes){own, path.text.size}, t->err));
    return (found->name = path_display(found->object, t->arena, t->err));
}

static bool find_in_table(Binder *b, const Source *source, DottedName name, bool exact, Reference *found) {
    const Schema *schema = source->schema;
    Pattern path;
    if (!schema->column_count) return true;
    TRY(make_pattern(b, name, true, exact, &path));
    const SchemaColumn *column = exact ? schema_find(schema, path.text.data) : NULL;
    Name first = name.parts[0];
    if (!column && name.count == 1 && schema->time_path && name_is(first, BYTES("__time"), exact)) {
        column = schema_find(schema, schema->time_path);
        if (column) found->name = "__time";
    }
    if (!column) TRY(search_paths(b, source, path, found));
    /* DESCRIBE shows a nested column and a key with a dot alike, so either spelling finds the other if it must. */
    if (!column && found->column == NO_COLUMN && exact &&
        (name.count > 1 || memchr(first.text.data, '.', first.text.size) || bytes_equal(first.text, BYTES("*")))) {
        TRY(find_shown(b, source, name, true, &found->column));
        if (found->column != NO_COLUMN) column = &schema->columns[found->column];
    }
    if (column) refer_to(schema, column, found);
    return true;
}

uint32_t qualifier_size(const Source *source, DottedName name, bool exact) {
    const FromItem *item = source->item;
    Bytes own = source_name(source);
    if (!own.size) return 0;
    Bytes schema = item->table.schema.text.size ? item->table.schema.text : BYTES("public");
    if (!item->alias.text.data && name.count > 1 && name_is(name.parts[0], schema, false) &&
        name_is(name.parts[1], own, exact))
        return 2;
    return name_is(name.parts[0], own, exact);
}

static bool find_in_relation(Binder *b, const Source *source, DottedName name, bool exact, Reference *found) {
    TRY(find_shown(b, source, name, exact, &found->column));
    Pattern path;
    /* An object whose columns came through a star. */
    return found->column != NO_COLUMN || !name.parts[0].text.size ||
           (make_pattern(b, name, true, exact, &path) && search_paths(b, source, path, found));
}

/* Whether it is a table's time column, which SELECTs have passed on unchanged. */
static bool is_time_column(const Source *source, uint32_t column) {
    const Schema *schema = source->schema;
    if (schema) return schema->time_path && !strcmp(schema->columns[column].path, schema->time_path);
    TRY(!source->arrays && source->relation.kind == SELECT_CLAUSES);
    const Output *output = &source->relation.binder->outputs[column];
    return output->source && is_time_column(output->source, output->column);
}

/* A view or a subquery that is a query's only source has the __time of its table, if it gives just one such column. */
static bool find_passed_time(Binder *b, const Source *source, Reference *found) {
    uint32_t count = 0, last = NO_COLUMN;
    for (uint32_t i = 0; b->select->from == source->item && i < source->relation.column_count; i++)
        if (is_time_column(source, i)) count++, last = i;
    if (count == 1) found->column = last, found->name = "__time";
    return terms_spend(&b->terms, source->relation.column_count);
}

bool find_in_source(Binder *b, Source *source, DottedName name, bool exact, Reference *found) {
    Reference here = {source, NO_COLUMN};
    TRY((source->schema ? find_in_table : find_in_relation)(b, source, name, exact, &here));
    if (here.column == NO_COLUMN && !source->schema && name.count == 1 &&
        name_is(name.parts[0], BYTES("__time"), exact))
        TRY(find_passed_time(b, source, &here));
    if (here.column == NO_COLUMN) return true;
    if (!here.name) here.name = source_column_name(source, here.column);
    *found = here;
    return true;
}

bool find_output(Binder *b, Name name, bool exact, Output **output) {
    Pattern pattern = {name.text};
    Matches matches;
    if (!exact) TRY(make_pattern(b, (DottedName){&name, 1}, false, false, &pattern));
    if (!b->output_count) return true;
    NameList names = output_names(b);
    TRY(search(b, names, pattern, &matches));
    if (matches.first == NO_COLUMN) return true;
    *output = &b->outputs[matches.first];
    if (matches.second == NO_COLUMN) return true;
    const Output *other = &b->outputs[matches.second];
    return (other->expr && other->expr == (*output)->expr) || ambiguous(b, names, pattern, matches);
}

/* A name that no column has is a key in the overflow column, if there is one, of the innermost object around it. */
static bool find_overflowed(Binder *b, Source *source, DottedName name, Reference *found) {
    Terms *t = &b->terms;
    Reference outer = {.column = NO_COLUMN};
    uint32_t known = name.count - 1;
    for (; known; known--) {
        for (int exact = 1; exact >= 0 && outer.column == NO_COLUMN; exact--)
            TRY(find_in_source(b, source, (DottedName){name.parts, known}, exact, &outer));
        if (outer.column != NO_COLUMN) break;
    }
    found->keys = name.parts + known;
    found->key_count = name.count - known;
    if (known && !outer.object) {
        /* The elements of an array of objects are whole objects too. */
        if (source->arrays && type_holds_anything(source->relation.types[outer.column])) found->column = outer.column;
        return (found->name = name_as_written(b, name));
    }
    const char *overflow = path_of_overflow(outer.object, t->arena, t->err), *path = outer.object;
    TRY(overflow);
    TRY(terms_spend(t, source_column_count(source) / NAMES_PER_STEP));
    for (uint32_t i = 0; i < source_column_count(source); i++) {
        if (strcmp(source_column_path(source, i), overflow) != 0) continue;
        if (found->column != NO_COLUMN &&
            source_column_origin(source, i).table != source_column_origin(source, found->column).table)
            return error_set(t->err, ERR_INVALID, "more than one table may have a field \"%.*s\"",
                             BYTES_SHOWN(name.parts[known].text));
        found->column = i;
    }
    if (found->column == NO_COLUMN) return true;
    for (uint32_t i = known; i < name.count; i++) TRY(path = path_join(path, name.parts[i].text, t->arena, t->err));
    return (found->name = path_display(path, t->arena, t->err));
}

bool find_inside_column(Binder *b, Source *source, DottedName name, Reference *found) {
    if (source->schema && !source->schema->overflow_count) return true;
    Reference here = {source, NO_COLUMN};
    Name *parts = NULL;
    uint32_t count = 0;
    /* "seen.u81" stands for seen.u81, as it does for a column. */
    for (Bytes rest = name.parts[0].text; name.count == 1 && count < EXPR_MAX_DEPTH;) {
        const char *dot = rest.size ? memchr(rest.data, '.', rest.size) : NULL;
        Name part = {{rest.data, dot ? (size_t)(dot - rest.data) : rest.size}, true};
        TRY(ARENA_PUSH(b->terms.arena, parts, count, part, b->terms.err));
        if (!dot) break;
        rest = (Bytes){dot + 1, rest.size - part.text.size - 1};
    }
    if (count > 1) TRY(find_overflowed(b, source, (DottedName){parts, count}, &here));
    if (here.column == NO_COLUMN || here.key_count == count) {
        here = (Reference){source, NO_COLUMN};
        TRY(find_overflowed(b, source, name, &here));
    }
    if (here.column != NO_COLUMN) *found = here;
    return true;
}
