/* Binds the entries of FROM from left to right, and finds which joins are lateral. */
#include "query/sql/bind/binder.h"

static bool check_name_is_free(Binder *b, const Source *source) {
    const FromItem *item = source->item;
    Bytes name = source_name(source);
    if (!name.size || (item->kind == FROM_UNNEST && !item->alias.text.data)) return true;
    for (uint32_t i = 0; i < source->number; i++) {
        const Source *other = b->sources[i];
        if (!bytes_equal(source_name(other), name)) continue;
        bool both_bare = !item->alias.text.data && !other->item->alias.text.data && source->table && other->table;
        if (both_bare && strcmp(source->table, other->table) != 0) continue; /* Their schemas tell them apart. */
        error_set(b->terms.err, ERR_INVALID, "FROM has more than one table named \"%.*s\"", BYTES_SHOWN(name));
        return error_hint(b->terms.err, "give each an alias of its own");
    }
    return true;
}

static bool bind_derived_table(Binder *b, Source *source) {
    const FromItem *item = source->item;
    Scope *outer = b->outer;
    if (item->lateral) {
        TRY(outer = ARENA_NEW(b->terms.arena, Scope, b->terms.err));
        outer->binder = b;
    }
    TRY(item->named ? bind_named_query(b->binding, item, &source->relation)
                    : bind_query(b->binding, item->query, outer, &source->relation));
    return rename_columns(b->binding, &source->relation, item->alias, item->columns);
}

static bool bind_named_table(Binding *binding, Source *source) {
    TRY(bind_table(binding, &source->item->table, true));
    const char *name = binding->bound->table;
    if (view_of(binding, name)) return bind_view(binding, source->view = name, &source->relation);
    source->table = name;
    source->schema = binding->bound->schema;
    return true;
}

static bool bind_source(Binder *b, From *from) {
    Binding *binding = b->binding;
    const FromItem *item = from->item;
    Source *source = ARENA_ARRAY(binding->arena, Source, 1, binding->err);
    TRY(from->source = source);
    *source = (Source){item, b->source_count, .table_number = ++binding->source_count};
    TRY(ARENA_PUSH(binding->arena, b->sources, b->source_count, source, binding->err));
    if (item->kind == FROM_TABLE) {
        TRY(bind_named_table(binding, source));
    } else {
        TRY(item->kind == FROM_UNNEST ? bind_unnest_source(b, source) : bind_derived_table(b, source));
    }
    return check_name_is_free(b, source);
}

static bool bind_item(Binder *b, const FromItem *item, From *parent, From **place) {
    From *from = ARENA_NEW(b->terms.arena, From, b->terms.err);
    TRY(*place = from);
    from->item = item;
    from->parent = parent;
    from->sources.first = b->source_count;
    if (item->kind == FROM_JOIN)
        TRY(bind_item(b, item->left, from, &from->left) && bind_item(b, item->right, from, &from->right));
    from->sources.end = b->source_count + (item->kind != FROM_JOIN);
    b->within = from;
    return (item->kind == FROM_JOIN ? bind_join_condition(b, from) : bind_source(b, from)) ||
           binding_fail_at(b->binding, item->offset);
}

bool bind_from(Binder *b) {
    if (b->select->from) TRY(bind_item(b, b->select->from, NULL, &b->from));
    b->within = NULL;
    b->no_aggregates_in = NULL;
    return true;
}

bool unnests_in_place(const From *join) {
    const FromItem *item = join->item;
    if (item->right->kind != FROM_UNNEST || item->asof) return false;
    return item->join == JOIN_INNER || (item->join == JOIN_LEFT && is_true_constant(join->condition));
}

bool note_sources_read(Binder *b, SourceRange sources) {
    if (!b->within || !b->within->source) return true;
    for (From *from = b->within; from->parent && from->sources.first > sources.first; from = from->parent) {
        From *join = from->parent;
        if (from != join->right || sources.end <= join->sources.first) continue;
        join->lateral = true;
        if (join->item->join == JOIN_RIGHT || join->item->join == JOIN_FULL || join->item->asof)
            return error_set(b->terms.err, ERR_INVALID,
                             "the right side of a RIGHT, FULL or ASOF join cannot read its left side");
    }
    return true;
}
