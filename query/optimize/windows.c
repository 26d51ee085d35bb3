/* What filters may pass a window, and the windows that need not sort all of their rows. */
#include "query/optimize/passes.h"
#include "query/plan/window.h"

/* A table is read a second time only if at least this share of it passes the filters. */
static const double share_worth_rereading = 0.05;

static Exprs partition_of(const Rel *window) {
    return (Exprs){window->exprs.items, window->exprs.count - window->origin->window->operand_count};
}

bool window_hides(Optimizer *o, const Rel *window, ColumnSet *hidden) {
    TRY(set_make(o, window->columns, (ColumnSet){0}, (Exprs){0}, hidden));
    EACH_EXPR (key, partition_of(window)) hidden->words[key->column / 64] &= ~(UINT64_C(1) << key->column % 64);
    return true;
}

/* The greatest value of a column that passes the condition, or 0. */
static int64_t greatest_passing(const Expr *condition, const Expr *column) {
    if (!condition->arg_count || condition->args[0] != column) return 0;
    if (condition->kind == EXPR_IN) return condition->values[condition->value_count - 1].integer;
    if (condition->kind != EXPR_COMPARE || condition->comparison & COMPARE_GREATER) return 0;
    const Expr *bound = condition->args[1];
    if (bound->kind != EXPR_CONSTANT || bound->value.null || bound->value.integer < 1) return 0;
    return bound->value.integer - (condition->comparison == COMPARE_LESS);
}

static uint64_t kept_ranks(const Rel *window, Exprs conditions) {
    const Windowing *windowing = window->origin->window;
    uint64_t kept = 0;
    for (uint32_t i = 0; i < windowing->call_count; i++) {
        WindowFunction function = windowing->calls[i].function;
        if (function > WINDOW_DENSE_RANK) return 0;
        EACH_EXPR (condition, conditions) {
            int64_t most = function == WINDOW_DENSE_RANK ? 0 : greatest_passing(condition, window->made.items[i]);
            if (most > 0 && (!kept || (uint64_t)most < kept)) kept = (uint64_t)most;
        }
    }
    return kept;
}

static const Rel *keeping_ranks(Optimizer *o, const Rel *window, uint64_t kept) {
    TRY(window);
    if (kept == window->origin->window->kept_ranks) return window;
    Plan *origin = ARENA_ARRAY(o->arena, Plan, 1, o->err);
    Windowing *windowing = ARENA_ARRAY(o->arena, Windowing, 1, o->err);
    TRY(origin && windowing);
    *origin = *window->origin;
    *windowing = *origin->window;
    windowing->kept_ranks = kept;
    origin->window = windowing;
    Rel shape = *window;
    shape.origin = origin;
    return rel_make(o, shape);
}

static bool aggregates_whole_partitions(const Windowing *window) {
    for (uint32_t i = 0; i < window->call_count; i++)
        TRY(window->calls[i].function == WINDOW_AGGREGATE && frame_is_partition(&window->calls[i].frame));
    return !window->order_count;
}

/* The share of a table's rows that it gives; 0 unless it is a scan that would give the same ones again. */
static double share_of_table(Optimizer *o, const Rel *rel) {
    double share = 1;
    for (; (rel->kind == PLAN_FILTER || rel->kind == PLAN_PROJECT) && rel_is_pure(rel); rel = rel->input)
        EACH_EXPR (condition, rel->conditions) share *= estimate_selectivity(o, condition);
    return rel->kind == PLAN_SCAN ? share : 0;
}

/* A copy with columns of its own, to which `mapper` then leads. */
static const Rel *read_again(Optimizer *o, const Rel *rel, Mapper *mapper) {
    Rel copy = *rel;
    copy.made = (Exprs){0};
    TRY((!rel->input || (copy.input = read_again(o, rel->input, mapper))) && rel_map(o, mapper, &copy));
    EACH_EXPR (column, rel->made) {
        TRY(exprs_add(o, &copy.made, new_column(o, column->type, NULL)));
        o->columns[o->column_count - 1] = o->columns[column->column];
    }
    return mapper_set(o, mapper, rel->made, copy.made) ? rel_make(o, copy) : NULL;
}

/* The scan whose rows the window has, if that is worth reading twice. Windows in between keep every row. */
static bool find_rereadable(Optimizer *o, const Rel *window, const Rel **source) {
    for (*source = window->input; (*source)->kind == PLAN_WINDOW; *source = (*source)->input) {
        ColumnSet made;
        TRY(set_make(o, (ColumnSet){0}, (ColumnSet){0}, (*source)->made, &made));
        if (rel_touches(window, made)) break;
    }
    if (share_of_table(o, *source) < share_worth_rereading) *source = NULL;
    return true;
}

/* Completes `groups` over a second reading of the table, and `join` with each row's own group. No row is then held, nor
 * a column read before it is needed. */
static const Rel *join_to_groups(Optimizer *o, const Rel *window, const Rel *source, Rel groups, Rel join) {
    Mapper mapper = {0};
    Exprs keys = partition_of(window), columns;
    TRY((groups.input = read_again(o, source, &mapper)) && rel_map(o, &mapper, &groups) &&
        map_exprs(o, &mapper, &keys) && rel_add_keys(o, &groups, keys, &columns) &&
        rel_match(o, &join, partition_of(window), columns));
    join.right = rel_make(o, groups);
    return rel_make(o, join);
}

static const Rel *group_instead(Optimizer *o, const Rel *window, const Rel *source, const Rel *input) {
    const Windowing *windowing = window->origin->window;
    Aggregate *aggregates = ARENA_ARRAY(o->arena, Aggregate, windowing->call_count, o->err);
    TRY(aggregates);
    for (uint32_t i = 0; i < windowing->call_count; i++)
        aggregates[i] = window->aggregates[windowing->calls[i].aggregate];
    Rel groups = {PLAN_AGGREGATE, .made = window->made, .aggregates = aggregates,
                  .aggregate_count = windowing->call_count};
    return join_to_groups(o, window, source, groups, (Rel){PLAN_JOIN, input});
}

/* Only the rows that have their partition's best first key can rank first. The latest row of each partition is often
 * wanted from rows that are stored oldest first, where every row is for a while the best so far. */
static const Rel *keep_best_keys(Optimizer *o, const Rel *window, const Rel *source, const Rel *input) {
    const SortKey *first = window->origin->window->order;
    const Expr *key = window->exprs.items[partition_of(window).count + first->column];
    Aggregate best = {first->descending ? AGGREGATE_MAX : AGGREGATE_MIN, key->type, key};
    Rel groups = {PLAN_AGGREGATE, .aggregates = &best, .aggregate_count = 1}, join = {PLAN_JOIN, input};
    TRY(exprs_add(o, &groups.made, new_column(o, key->type, key)) &&
        rel_match(o, &join, (Exprs){&key, 1}, groups.made));
    return join_to_groups(o, window, source, groups, join);
}

static const Rel *shorten_window(Optimizer *o, const Rel *window) {
    const Windowing *windowing = window->origin->window;
    const Rel *input = shorten_windows(o, window->input), *source = NULL;
    bool is_grouping = aggregates_whole_partitions(windowing);
    bool wants_best = windowing->kept_ranks == 1 && windowing->order_count && !windowing->order->nulls_first;
    TRY(input && (!(is_grouping || wants_best) || find_rereadable(o, window, &source)));
    if (source && is_grouping) return group_instead(o, window, source, input);
    if (!source) return rel_over(o, window, input, NULL);
    return keeping_ranks(o, rel_over(o, window, keep_best_keys(o, window, source, input), NULL), 0);
}

const Rel *shorten_windows(Optimizer *o, const Rel *rel) {
    if (!rel || !rel->input || o->options.keep_windows) return rel;
    if (rel->kind == PLAN_WINDOW) return shorten_window(o, rel);
    const Rel *input = rel->input;
    if (rel->kind == PLAN_FILTER && input->kind == PLAN_WINDOW)
        input = keeping_ranks(o, input, kept_ranks(input, rel->conditions));
    input = shorten_windows(o, input);
    return input ? rel_over(o, rel, input, shorten_windows(o, rel->right)) : NULL;
}
