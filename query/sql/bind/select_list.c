/* The entries of a select list and their names, with stars written out. */
#include "query/sql/bind/binder.h"

static bool add_output(Binder *b, Output output) {
    Terms *t = &b->terms;
    if (b->output_count == SQL_MAX_COLUMNS)
        return error_set(t->err, ERR_LIMIT, "the select list has more than %d entries", SQL_MAX_COLUMNS);
    return ARENA_PUSH(t->arena, b->outputs, b->output_count, output, t->err);
}

static bool bind_column(Binder *b, const Reference *column, Output *output) {
    output->name = column->name;
    output->is_column = true;
    output->source = column->value || column->object || column->key_count ? NULL : column->source;
    output->column = column->column;
    return (output->expr = source_field(b, column));
}

/* Whether the name is the column's, or that of an object around it. */
static bool covers(Name name, const Reference *column, bool exact) {
    Bytes own = bytes_of(column->name);
    bool is_inside = own.size > name.text.size && own.data[name.text.size] == '.' && reference_origin(column).path &&
                     *reference_origin(column).path;
    return name_is(name, is_inside ? (Bytes){own.data, name.text.size} : own, exact);
}

/* Drops the columns that the name covers, whose source may stand before it. */
static bool exclude_columns(Binder *b, const Node *node, Reference *columns, uint32_t *count) {
    DottedName name = node->name;
    const char *written = name_as_written(b, name),
               *bare = name.count > 1 ? name_as_written(b, (DottedName){name.parts + 1, name.count - 1}) : written;
    TRY(written && bare && terms_spend(&b->terms, *count / 4));
    bool quoted = name.parts[name.count - 1].quoted;
    uint32_t listed = *count;
    for (int exact = 1; exact >= 0 && *count == listed; exact--) {
        *count = 0;
        for (const Reference *column = columns; column < columns + listed; column++) {
            bool qualified = name.count > 1 && column->source && qualifier_size(column->source, name, exact) == 1;
            if (!covers((Name){bytes_of(qualified ? bare : written), quoted}, column, exact))
                columns[(*count)++] = *column;
        }
    }
    if (*count && *count < listed) return true;
    if (*count)
        error_set(b->terms.err, ERR_NOT_FOUND, "* has no column \"%.120s\" to exclude", written);
    else
        error_set(b->terms.err, ERR_INVALID, "every column of * is excluded");
    return binding_fail_at(b->binding, node->offset);
}

static bool expand_star(Binder *b, const SelectItem *item) {
    if (!b->from) return error_set(b->terms.err, ERR_INVALID, "SELECT * needs a FROM");
    Reference *columns = NULL;
    uint32_t count = 0;
    if (item->node->name.count) {
        Source *source = resolve_qualifier(b, item->node->name);
        TRY(source && list_source_columns(b, source, true, &columns, &count));
    } else {
        TRY(list_columns(b, b->from, &columns, &count));
    }
    for (uint32_t i = 0; count && item->excluded && i < item->excluded->arg_count; i++)
        TRY(exclude_columns(b, item->excluded->args[i], columns, &count));
    for (uint32_t i = 0; i < count; i++) {
        Output output = {.node = item->node, .origin = reference_origin(&columns[i])};
        TRY(bind_column(b, &columns[i], &output) && add_output(b, output));
    }
    return true;
}

static bool list_item(Binder *b, const SelectItem *item) {
    if (item->node->kind == NODE_STAR) return expand_star(b, item);
    Output output = {.node = item->node};
    if (item->node->kind == NODE_COLUMN) {
        Reference found;
        b->earlier_count = b->output_count;
        TRY(resolve_name(b, item->node->name, ALIASES_EARLIER, &found) &&
            (found.output || bind_column(b, &found, &output)));
        output.name = found.name;
    }
    if (item->alias.data || !output.name)
        TRY(output.name = arena_text(b->terms.arena, item->alias.data ? item->alias : item->text, b->terms.err));
    return add_output(b, output);
}

bool list_outputs(Binder *b) {
    for (const SelectItem *item = b->select->items; item < b->select->items + b->select->item_count; item++)
        TRY(list_item(b, item) || binding_fail_at(b->binding, item->node->offset));
    return true;
}
