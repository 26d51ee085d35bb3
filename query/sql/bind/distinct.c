/* DISTINCT is grouping. So is DISTINCT ON, where each group keeps its first row as the MIN of a packed one. */
#include "plugins/functions/ranked_row.h"
#include "query/sql/bind/binder.h"

typedef struct {
    Stage *stage;
    const Expr **exprs;
    uint32_t count;
} Keys;

/* The column of the groups that a placed expression is, or NULL. */
static const Expr *key_column(const Keys *keys, const Expr *expr) {
    return memo_get(&keys->stage->binder->terms.memo,
                    (MemoKey){TOPIC_DISTINCT_KEY, (uintptr_t)expr, keys->stage->number})
        .pointer;
}

static bool add_key(Keys *keys, const Expr *expr) {
    Terms *t = &keys->stage->binder->terms;
    MemoValue *known = expr ? terms_place(t, TOPIC_DISTINCT_KEY, (uintptr_t)expr, keys->stage->number) : NULL;
    TRY(known);
    if (known->pointer) return true;
    known->pointer = term_column(t, READS_GROUPS, keys->count, expr->type);
    return known->pointer && ARENA_PUSH(t->arena, keys->exprs, keys->count, expr, t->err);
}

/* The call of ranked_row, whose fields are the columns that `results` still lacks. */
static const Expr *pack_row(const Keys *keys, const Expr *const *columns, const Expr *const *results) {
    Terms *t = &keys->stage->binder->terms;
    const Clauses *clauses = &keys->stage->binder->clauses;
    const Expr **args = ARENA_ARRAY(t->arena, const Expr *, 1 + clauses->order_count + clauses->column_count, t->err);
    char *orders = arena_alloc(t->arena, clauses->order_count + 1, t->err);
    TRY(args && orders);
    uint32_t count = 1;
    for (const SortKey *key = clauses->order; key < clauses->order + clauses->order_count; key++) {
        if (results[key->column]) continue;
        orders[count - 1] = ranked_row_order(key->descending, key->nulls_first);
        args[count++] = columns[key->column];
    }
    args[0] = term_constant(t, value_varchar((Bytes){orders, count - 1}));
    for (uint32_t i = 0; i < clauses->column_count; i++)
        if (!results[i]) args[count++] = columns[i];
    return term_call(t, BYTES("ranked_row"), args, count);
}

/* Fills the gaps in `results`, and leaves `*first` NULL if there are none. */
static bool keep_first_row(const Keys *keys, const Expr *const *columns, const Expr **results, Aggregate **first) {
    Terms *t = &keys->stage->binder->terms;
    const Expr *packed = NULL;
    for (uint32_t i = 0, field = 0; i < keys->stage->binder->clauses.column_count; i++) {
        if (results[i]) continue;
        if (!packed) {
            TRY((*first = ARENA_ARRAY(t->arena, Aggregate, 1, t->err)) &&
                (packed = term_column(t, READS_GROUPS, keys->count, TYPE(BINARY))));
            **first = (Aggregate){.kind = AGGREGATE_MIN, .type = TYPE(BINARY), .arg = pack_row(keys, columns, results)};
            TRY((*first)->arg);
        }
        const Expr *args[] = {packed, term_constant(t, value_bigint(field++)),
                              term_constant(t, value_null(columns[i]->type))};
        TRY(results[i] = term_call(t, BYTES("ranked_field"), args, COUNT_OF(args)));
    }
    return true;
}

/* One row for each value of the keys, which are placed. */
static const Expr *const *group_rows(Stage *stage, const Expr *const *by, uint32_t count, const Expr *const *columns) {
    Binder *b = stage->binder;
    const Expr **results = ARENA_ARRAY(b->terms.arena, const Expr *, b->clauses.column_count, b->terms.err);
    TRY(results);
    Keys keys = {stage};
    for (uint32_t i = 0; i < count; i++) TRY(add_key(&keys, by[i]));
    if (!count) TRY(add_key(&keys, term_constant(&b->terms, value_boolean(true))));
    for (uint32_t i = 0; i < b->clauses.column_count; i++) {
        results[i] = key_column(&keys, columns[i]);
        if (!results[i] && is_constant(columns[i])) results[i] = columns[i];
    }
    Aggregate *first = NULL;
    TRY(keep_first_row(&keys, columns, results, &first));
    *stage = stage_make(b, stage->frames,
                        plan_group(b->binding, stage->plan, keys.exprs, keys.count, first, first != NULL), 0, true);
    return stage->plan ? results : NULL;
}

const Expr *const *stage_distinct(Stage *stage, const Expr *const *columns) {
    const Binder *b = stage->binder;
    if (!b->clauses.distinct_on) return group_rows(stage, columns, b->clauses.column_count, columns);
    uint32_t count = b->select->distinct_on->arg_count;
    const Expr *const *keys = stage_place_all(stage, b->clauses.distinct_on, count);
    return keys ? group_rows(stage, keys, count, columns) : NULL;
}

const Expr *const *stage_first_row(Stage *stage, const Expr *const *columns) {
    return group_rows(stage, NULL, 0, columns);
}
