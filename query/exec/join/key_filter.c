#include "query/exec/join/key_filter.h"

#include "base/sort.h"
#include "query/exec/join/joiner.h"
#include "query/plan/window.h"

enum { MOST_ROWS_LISTED = 2048 };

static bool list_values(KeySet *keys, const Vector *held, uint32_t count, Arena *arena, Error *err) {
    SortColumn column = {vector_slice(held, 1)};
    uint32_t order[MOST_ROWS_LISTED];
    Value *values = ARENA_ARRAY(arena, Value, count, err);
    TRY(values && vector_flatten(&column.values, count, arena, err) &&
        sort_rows(&column, 1, count, arena->budget, order, err));
    for (uint32_t i = 0; i < count; i++) {
        Value value = vector_get(&column.values, order[i]);
        if (!value.null && (!keys->value_count || value_compare(&values[keys->value_count - 1], &value)))
            values[keys->value_count++] = value;
    }
    keys->values = values;
    return true;
}

const KeySet *key_set_make(const Vector *held, uint32_t count, const KeyMap *map, const Execution *execution,
                           Arena *arena, Error *err) {
    KeySet *keys = ARENA_NEW(arena, KeySet, err);
    TRY(keys);
    if (held->type.id == TYPE_NULL || held->type.id >= TYPE_ARRAY) return keys;
    TRY(count > MOST_ROWS_LISTED || list_values(keys, held, count, arena, err));
    if (type_layout(held->type) != LAYOUT_INTEGER) return keys;
    if (!map) {
        KeyMap *own = ARENA_NEW(arena, KeyMap, err);
        TRY(own && key_map_build(own, &(KeyList){held->integers, held->nulls, count, true}, execution, arena, err));
        map = own;
    }
    keys->map = map;
    return keys;
}

bool key_filter_test(const KeyFilter *filter, const Rows *rows, uint8_t *restrict passes, Error *err) {
    Vector values;
    uint32_t count = rows->set.count;
    TRY(rows_read(rows, filter->column, &values, err));
    key_map_kernels()->flag_members(filter->keys->map, values.integers, count, passes);
    for (uint32_t i = 0; values.nulls && i < count; i++) passes[i] &= values.nulls[i] ^ 1;
    return true;
}

void key_filters_add(KeyFilters *filters, const KeySet *keys, uint32_t column) {
    if (filters->count < MOST_KEY_FILTERS && (keys->map || keys->values))
        filters->filters[filters->count++] = (KeyFilter){keys, column};
}

/* ---- The operator that applies filters to every row. ---- */

typedef struct {
    Operator op;
    KeyFilters filters;
} Sieve;

static bool open_sieve(Operator *op, const Shape *input, Error *err) { return operator_open(op->next, input, err); }

static bool push_sieve(Operator *op, const Rows *rows, Error *err) {
    const KeyFilters *filters = &((Sieve *)op)->filters;
    Rows kept = *rows;
    uint8_t *passes = arena_alloc(&rows->worker->scratch, rows->set.count, err);
    uint32_t *places = ARENA_ARRAY(&rows->worker->scratch, uint32_t, rows->set.count, err);
    TRY(passes && places);
    for (uint32_t i = 0; i < filters->count && kept.set.count; i++)
        TRY(key_filter_test(&filters->filters[i], &kept, passes, err) &&
            rows_subset(&kept, places, rows_where(passes, 1, kept.set.count, places), &kept, err));
    return !kept.set.count || operator_pass_on(op, &kept, err);
}

static Operator *sieve_operator(Run *run, const Plan *plan, const KeyFilters *filters, Operator *next, Error *err) {
    static const OperatorKind kind = {open_sieve, push_sieve, operator_finish_next};
    Sieve *sieve = operator_make(&kind, sizeof(Sieve), run, plan, next, err);
    TRY(sieve);
    sieve->filters = *filters;
    sieve->op.parallel = next->parallel;
    sieve->op.satisfied = next->satisfied;
    return &sieve->op;
}

/* ---- Down the plan. ---- */

typedef struct {
    KeyFilters input, right, sieved;
} Descent;

/* Passes a filter on a column of the left side to those of the right that must equal it. */
static bool cross_keys(const Join *join, KeyFilter filter, KeyFilters *to) {
    uint32_t before = to->count;
    for (const JoinKey *key = join->keys; key < join->keys + join->key_count; key++) {
        if (key->left->kind == EXPR_COLUMN && key->left->column == filter.column && key->right->kind == EXPR_COLUMN)
            key_filters_add(to, filter.keys, key->right->column);
    }
    return to->count > before;
}

/* No filter crosses from the right: the join's own keys will say more. */
static void descend_join(const Plan *plan, KeyFilter filter, Descent *descent) {
    JoinKind kind = plan->join->kind;
    uint32_t left_count = join_gives_only_right(kind) ? 0 : plan->input->column_count;
    if (filter.column >= left_count) {
        if (!join_pads_right(kind) && kind != JOIN_MARK && !plan->join->order)
            key_filters_add(&descent->right, filter.keys, filter.column - left_count);
    } else if (!join_pads_left(kind)) {
        key_filters_add(&descent->input, filter.keys, filter.column);
        if (join_needs_match(kind))
            cross_keys(plan->join, filter, &descent->right);
        else if (filter.keys->map && cross_keys(plan->join, filter, &descent->right))
            key_filters_add(&descent->sieved, filter.keys, filter.column);
    }
}

static void descend(const Plan *plan, KeyFilter filter, Descent *descent) {
    bool computed = plan->kind == PLAN_PROJECT || (plan->kind == PLAN_AGGREGATE && filter.keys->map);
    if (plan->kind == PLAN_JOIN) {
        descend_join(plan, filter, descent);
    } else if (computed && filter.column < plan->expr_count && plan->exprs[filter.column]->kind == EXPR_COLUMN) {
        key_filters_add(&descent->input, filter.keys, plan->exprs[filter.column]->column);
        if (plan->kind == PLAN_AGGREGATE) key_filters_add(&descent->sieved, filter.keys, filter.column);
    } else if (plan->kind == PLAN_FILTER || (plan->kind == PLAN_SORT && plan->limit == PLAN_NO_LIMIT) ||
               (plan->kind == PLAN_UNNEST && filter.column < plan->input->column_count) ||
               (plan->kind == PLAN_WINDOW && window_partitions_by(plan, filter.column))) {
        key_filters_add(&descent->input, filter.keys, filter.column);
    }
}

bool key_filters_descend(KeyFilters *filters, const Plan *plan, KeyFilters *right, Run *run, Operator **next,
                         Error *err) {
    Descent descent;
    descent.input.count = descent.right.count = descent.sieved.count = 0;
    for (uint32_t i = 0; i < filters->count; i++) descend(plan, filters->filters[i], &descent);
    *filters = descent.input;
    if (right) *right = descent.right;
    return !descent.sieved.count || (*next = sieve_operator(run, plan, &descent.sieved, *next, err));
}
