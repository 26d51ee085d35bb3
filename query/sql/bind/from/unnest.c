/* UNNEST, in FROM and in the select list. */
#include "base/cast.h"
#include "query/sql/bind/binder.h"

static const Expr *bind_array(Binder *b, const Node *node) {
    Terms *t = &b->terms;
    const Expr *value = bind_expression(b, node);
    if (!value || value->type.id == TYPE_ARRAY) return value;
    if (value->type.id == TYPE_NULL) return term_cast(t, value, type_array_of(TYPE(NULL)));
    if (type_holds_anything(value->type)) return term_call(t, BYTES("as_array"), TERM_LIST(value));
    error_set(t->err, ERR_INVALID, "UNNEST needs an array, not a %s", type_name(value->type).text);
    return binding_fail_at(b->binding, node->offset);
}

bool bind_unnest_source(Binder *b, Source *source) {
    Terms *t = &b->terms;
    const FromItem *item = source->item;
    uint32_t count = item->call->arg_count;
    TRY(count < SQL_MAX_COLUMNS || error_set(t->err, ERR_LIMIT, "UNNEST has more than %d arrays", SQL_MAX_COLUMNS - 1));
    const Expr **arrays = ARENA_ARRAY(t->arena, const Expr *, count, t->err);
    const char **names = ARENA_ARRAY(t->arena, const char *, count + 1, t->err);
    Type *types = ARENA_ARRAY(t->arena, Type, count + 1, t->err);
    TRY(arrays && names && types);
    b->no_aggregates_in = "UNNEST in FROM";
    for (uint32_t i = 0; i < count; i++) {
        SourceRange read = {0};
        TRY((arrays[i] = bind_array(b, item->call->args[i])) && add_sources_read(b, arrays[i], &read) &&
            note_sources_read(b, read));
        TRY(names[i] = count == 1 ? arena_text(t->arena, source_name(source), t->err) : "unnest");
        types[i] = type_element_of(arrays[i]->type);
    }
    names[count] = "ordinality";
    types[count] = TYPE(BIGINT);
    source->arrays = arrays;
    source->relation = (Relation){.column_count = count + item->with_ordinality, .types = types, .names = names};
    TRY(source->relation.origins = no_origins(b->binding, count + 1));
    return rename_columns(b->binding, &source->relation, item->alias, item->columns);
}

const Expr *bind_unnest_call(Binder *b, const Node *node) {
    Terms *t = &b->terms;
    if (b->no_aggregates_in && strcmp(b->no_aggregates_in, "GROUP BY") != 0) {
        error_set(t->err, ERR_INVALID, "UNNEST cannot be used in %s",
                  strstr(b->no_aggregates_in, "aggregate") ? "an aggregate" : b->no_aggregates_in);
        error_hint(t->err, "put it in FROM: FROM t, UNNEST(tags) AS tag");
        return NULL;
    }
    TRY(node->arg_count == 1 ||
        error_set(t->err, ERR_INVALID, "UNNEST takes one array here, and several only in FROM"));
    const Expr *array = bind_array(b, node->args[0]);
    MemoValue *known = array ? terms_place(t, TOPIC_UNNEST, (uintptr_t)array, b->second_pass) : NULL;
    TRY(known);
    if (known->pointer) return known->pointer;
    Slot slot = {SLOT_UNNEST, .node = node, .expr = array, .of_groups = b->second_pass};
    unsigned reads = term_of(array)->reads | (b->second_pass ? READS_GROUPS : READS_INPUT);
    return known->pointer = add_slot(b, slot, reads, type_element_of(array->type));
}

/* In a grouped query, only those that the keys read come before grouping. */
static bool belongs_to(const Stage *stage, uint32_t slot) {
    const Binder *b = stage->binder;
    if (b->slots[slot].kind != SLOT_UNNEST || b->slots[slot].of_groups != stage->grouped) return false;
    return stage->grouped || !b->clauses.grouped || slot < b->clauses.key_slot_count;
}

bool stage_unnest(Stage *stage) {
    Binder *b = stage->binder;
    const Expr **arrays = NULL;
    uint32_t count = 0;
    for (uint32_t i = 0; i < b->slot_count; i++) {
        if (!belongs_to(stage, i)) continue;
        const Expr *array = stage_place(stage, b->slots[i].expr);
        TRY(array && ARENA_PUSH(b->terms.arena, arrays, count, array, b->terms.err));
    }
    if (!count) return true;
    for (uint32_t i = 0, position = stage->plan->column_count; i < b->slot_count; i++) {
        if (!belongs_to(stage, i)) continue;
        b->slots[i].position = position++;
        b->slots[i].planned_in = b->plan_number;
    }
    return (stage->plan = plan_unnest(b->binding, stage->plan, arrays, count, false));
}
