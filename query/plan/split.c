#include "query/plan/split.h"

#include "query/plan/window.h"

bool plan_list(const Plan *plan, PlanKind kind, Arena *arena, PlanList *list, Error *err) {
    if (plan->kind == kind) TRY(ARENA_PUSH(arena, list->items, list->count, plan, err));
    return plan->kind == PLAN_EXCHANGE || ((!plan->input || plan_list(plan->input, kind, arena, list, err)) &&
                                           (!plan->right || plan_list(plan->right, kind, arena, list, err)));
}

const Plan *plan_exchange(const Plan *plan) {
    while (plan && plan->kind != PLAN_EXCHANGE) plan = plan->input;
    return plan;
}

static Plan *copy_over(const Plan *plan, const Plan *input, Arena *arena, Error *err) {
    Plan *copy = input ? ARENA_ARRAY(arena, Plan, 1, err) : NULL;
    TRY(copy);
    *copy = *plan;
    copy->input = input;
    return copy;
}

Plan *plan_merging(const Plan *below, const Plan *input, Arena *arena, Error *err) {
    Plan *merge = copy_over(below, input, arena, err);
    const Expr **columns = ARENA_ARRAY(arena, const Expr *, below->column_count, err);
    Aggregate *aggregates = ARENA_ARRAY(arena, Aggregate, below->aggregate_count, err);
    TRY(merge && columns && aggregates);
    for (uint32_t i = 0; i < below->column_count; i++) TRY(columns[i] = expr_column(i, below->types[i], arena, err));
    for (uint32_t i = 0; i < below->aggregate_count; i++) {
        const Aggregate *merged = &below->aggregates[i];
        bool distinct = below->partial && merged->distinct;
        aggregates[i] = (Aggregate){distinct ? merged->kind : aggregate_merging_kind(merged->kind), merged->type,
                                    columns[below->expr_count + i], .distinct = distinct};
    }
    merge->exprs = columns;
    merge->aggregates = aggregates;
    merge->partial = false;
    return plan_derive_types(merge, arena, err) ? merge : NULL;
}

Plan *plan_partial(const Plan *aggregate, Arena *arena, Error *err) {
    Plan *partial = copy_over(aggregate, aggregate->input, arena, err);
    TRY(partial);
    partial->partial = true;
    return plan_derive_types(partial, arena, err) ? partial : NULL;
}

static Plan *merge_over(const Plan *exchange, Arena *arena, Error *err) {
    return exchange ? plan_merging(exchange->input, exchange, arena, err) : NULL;
}

/* Every group crosses the exchange: no server can know which will pass HAVING or rank highest. */
static Plan *exchange_partial(const Plan *aggregate, Arena *arena, Error *err) {
    const Plan *partial = plan_partial(aggregate, arena, err);
    return partial ? plan_make(PLAN_EXCHANGE, partial, arena, err) : NULL;
}

/* Without keys, the values of DISTINCT aggregates are shared out. Each server then sees other values, so their results
 * merge like those of plain aggregates. */
static const Plan *merge_by_hash(const Plan *aggregate, Arena *arena, Error *err) {
    Plan *exchange = exchange_partial(aggregate, arena, err);
    uint32_t *hashed = ARENA_ARRAY(arena, uint32_t, aggregate->column_count, err);
    TRY(exchange && hashed);
    exchange->exchange = aggregate->expr_count ? EXCHANGE_HASH : EXCHANGE_HASH_VALUE;
    exchange->hashed = hashed;
    for (uint32_t i = 0; i < aggregate->column_count; i++)
        if (aggregate->expr_count ? i < aggregate->expr_count : aggregate->aggregates[i].distinct)
            hashed[exchange->hashed_count++] = i;
    const Plan *merge = merge_over(exchange, arena, err);
    return !merge || aggregate->expr_count ? merge
                                           : merge_over(plan_make(PLAN_EXCHANGE, merge, arena, err), arena, err);
}

typedef struct {
    const SplitRules *rules;
    Arena *arena;
    Error *err;
    bool hashes_choice; /* How to merge the aggregate whose merging is chosen as it runs. */
    bool has_choice;
} Splitter;

typedef struct {
    const Plan *plan; /* NULL after a failure. */
    bool spread;
} Placed;

static const Plan *gathered(const Splitter *s, Placed placed) {
    return placed.plan && placed.spread ? plan_make(PLAN_EXCHANGE, placed.plan, s->arena, s->err) : placed.plan;
}

static bool has_groups(const Plan *aggregate) {
    bool found = aggregate->expr_count;
    for (uint32_t i = 0; i < aggregate->aggregate_count; i++) found |= aggregate->aggregates[i].distinct;
    return found;
}

static Placed place_aggregate(Splitter *s, const Plan *aggregate, bool on_trunk) {
    if (s->rules->sends_raw_rows)
        return (Placed){copy_over(aggregate, gathered(s, (Placed){aggregate->input, true}), s->arena, s->err)};
    bool may_hash = !s->rules->gather_only && has_groups(aggregate);
    bool is_choice = may_hash && on_trunk && !s->has_choice;
    s->has_choice |= is_choice;
    if (is_choice ? s->hashes_choice : may_hash && !on_trunk && aggregate->estimated_rows > s->rules->exchange_rows)
        return (Placed){merge_by_hash(aggregate, s->arena, s->err), aggregate->expr_count != 0};
    return (Placed){merge_over(exchange_partial(aggregate, s->arena, s->err), s->arena, s->err)};
}

/* No server needs to send more than the first rows. */
static Placed place_limit(const Splitter *s, Plan *plan) {
    const Plan *fragment = plan->input;
    if (plan->limit != PLAN_NO_LIMIT) {
        Plan *first_rows = copy_over(plan, plan->input, s->arena, s->err);
        if (!(fragment = first_rows)) return (Placed){0};
        first_rows->limit += MIN(plan->offset, PLAN_NO_LIMIT - plan->limit);
        first_rows->offset = 0;
    }
    return (Placed){copy_over(plan, gathered(s, (Placed){fragment, true}), s->arena, s->err)};
}

/* The plan's first `count` columns, with room for `more` expressions. */
static Plan *project_columns(const Splitter *s, const Plan *input, uint32_t count, uint32_t more) {
    Plan *project = plan_make(PLAN_PROJECT, input, s->arena, s->err);
    const Expr **exprs = ARENA_ARRAY(s->arena, const Expr *, count + more, s->err);
    TRY(project && exprs);
    for (uint32_t i = 0; i < count; i++) TRY(exprs[i] = expr_column(i, input->types[i], s->arena, s->err));
    project->exprs = exprs;
    project->expr_count = count;
    return plan_derive_types(project, s->arena, s->err) ? project : NULL;
}

/* A key that is not a column crosses the exchange as an extra one. */
static const Plan *exchange_by_keys(const Splitter *s, const Plan *side, const Join *join, bool is_right) {
    Plan *keyed = project_columns(s, side, side->column_count, join->key_count);
    uint32_t *hashed = ARENA_ARRAY(s->arena, uint32_t, join->key_count, s->err);
    TRY(keyed && hashed);
    for (uint32_t i = 0; i < join->key_count; i++) {
        const Expr *key = is_right ? join->keys[i].right : join->keys[i].left;
        hashed[i] = key->kind == EXPR_COLUMN ? key->column : keyed->expr_count;
        if (key->kind != EXPR_COLUMN) ((const Expr **)keyed->exprs)[keyed->expr_count++] = key;
    }
    bool widened = keyed->expr_count > side->column_count;
    TRY(plan_derive_types(keyed, s->arena, s->err));
    Plan *exchange = plan_make(PLAN_EXCHANGE, widened ? keyed : side, s->arena, s->err);
    TRY(exchange);
    exchange->exchange = EXCHANGE_HASH;
    exchange->hashed = hashed;
    exchange->hashed_count = join->key_count;
    return widened ? project_columns(s, exchange, side->column_count, 0) : exchange;
}

/* A partition's rows must meet, on one of the servers if there are many rows and otherwise at the broker. */
static Placed place_window(const Splitter *s, Plan *window) {
    uint32_t count = window_partition_count(window);
    bool spread = count && !s->rules->gather_only && window->estimated_rows > s->rules->exchange_rows;
    const Plan *rows = window->input;
    /* A row that ranks too low on its own server need not be sent. */
    if (window->window->kept_ranks) {
        const Plan *sieve = copy_over(window, rows, s->arena, s->err);
        if (!sieve || !(rows = project_columns(s, sieve, rows->column_count, 0))) return (Placed){0};
    }
    Plan *exchange = plan_make(PLAN_EXCHANGE, rows, s->arena, s->err);
    uint32_t *hashed = ARENA_ARRAY(s->arena, uint32_t, count, s->err);
    if (!(window->input = exchange) || !hashed) return (Placed){0};
    if (spread) exchange->exchange = EXCHANGE_HASH;
    exchange->hashed = hashed;
    for (uint32_t i = 0; spread && i < count; i++) hashed[exchange->hashed_count++] = window->exprs[i]->column;
    return (Placed){window, spread};
}

/* Whether what becomes of a left row depends on no other left row. */
static bool joins_apart(JoinKind kind) {
    return kind != JOIN_RIGHT && kind != JOIN_FULL && kind != JOIN_RIGHT_SEMI && kind != JOIN_RIGHT_ANTI;
}

static Placed place_sides(const Splitter *s, Plan *plan, Placed left, Placed right) {
    const Join *join = plan->join;
    bool may_spread = join && left.spread && !s->rules->gather_only;
    if (may_spread && joins_apart(join->kind) &&
        (!join->key_count || right.plan->estimated_rows <= s->rules->broadcast_rows)) {
        Plan *broadcast = plan_make(PLAN_EXCHANGE, right.plan, s->arena, s->err);
        if (broadcast) broadcast->exchange = EXCHANGE_BROADCAST;
        plan->right = broadcast;
    } else if (may_spread && join->key_count) {
        plan->input = exchange_by_keys(s, left.plan, join, false);
        plan->right = exchange_by_keys(s, right.plan, join, true);
    } else {
        plan->input = gathered(s, left);
        plan->right = gathered(s, right);
        may_spread = false;
    }
    return (Placed){plan->input && plan->right ? plan : NULL, may_spread};
}

/* The trunk is the operators that have no join or union above them. */
static Placed place(Splitter *s, const Plan *plan, bool on_trunk) {
    if (!plan->input)
        return (Placed){plan, plan->kind == PLAN_SCAN && !(s->rules->is_local && s->rules->is_local(s->rules, plan))};
    Placed input = place(s, plan->input, on_trunk && !plan->right && plan->kind != PLAN_WINDOW);
    Plan *copy = copy_over(plan, input.plan, s->arena, s->err);
    if (!copy) return (Placed){0};
    if (plan->right) {
        Placed right = place(s, plan->right, false);
        return right.plan ? place_sides(s, copy, input, right) : right;
    }
    if (!input.spread) return (Placed){copy};
    switch (plan->kind) {
    case PLAN_FILTER:
    case PLAN_PROJECT:
    case PLAN_UNNEST: return (Placed){copy, true};
    case PLAN_WINDOW: return place_window(s, copy);
    case PLAN_AGGREGATE: return place_aggregate(s, copy, on_trunk);
    case PLAN_SORT:
    case PLAN_LIMIT: return place_limit(s, copy);
    default: return (Placed){copy_over(plan, gathered(s, input), s->arena, s->err)};
    }
}

bool plan_split(const Plan *plan, const SplitRules *rules, Arena *arena, SplitPlans *plans, Error *err) {
    Splitter gathering = {rules, arena, err}, hashing = {rules, arena, err, true};
    *plans = (SplitPlans){gathered(&gathering, place(&gathering, plan, true))};
    return plans->gathered &&
           (!gathering.has_choice || (plans->exchanged = gathered(&hashing, place(&hashing, plan, true))));
}
