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

static const Rel *keep_first_ranks(Optimizer *o, const Rel *window, Exprs conditions) {
    uint64_t kept = kept_ranks(window, conditions);
    if (!kept) return window;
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

/* Groups the table, and joins each row to its group. No row is then held, nor a column read before it is needed. */
static const Rel *join_to_groups(Optimizer *o, const Rel *window, const Rel *source, const Rel *input) {
    const Windowing *windowing = window->origin->window;
    Mapper mapper = {0};
    Rel groups = {PLAN_AGGREGATE, read_again(o, source, &mapper), .made = window->made}, join = {PLAN_JOIN, input};
    Aggregate *aggregates = ARENA_ARRAY(o->arena, Aggregate, windowing->call_count, o->err);
    TRY(groups.input && (groups.aggregates = aggregates));
    for (; groups.aggregate_count < windowing->call_count; groups.aggregate_count++)
        aggregates[groups.aggregate_count] = window->aggregates[windowing->calls[groups.aggregate_count].aggregate];
    Exprs keys = partition_of(window), columns;
    TRY(rel_map(o, &mapper, &groups) && map_exprs(o, &mapper, &keys) && rel_add_keys(o, &groups, keys, &columns) &&
        rel_match(o, &join, partition_of(window), columns));
    join.right = rel_make(o, groups);
    return rel_make(o, join);
}

static const Rel *shorten_window(Optimizer *o, const Rel *window, const Rel *input) {
    const Rel *source = window->input;
    for (; source->kind == PLAN_WINDOW; source = source->input) {
        ColumnSet made;
        TRY(set_make(o, (ColumnSet){0}, (ColumnSet){0}, source->made, &made));
        if (rel_touches(window, made)) break;
    }
    return aggregates_whole_partitions(window->origin->window) && share_of_table(o, source) >= share_worth_rereading
               ? join_to_groups(o, window, source, input)
               : rel_over(o, window, input, NULL);
}

const Rel *shorten_windows(Optimizer *o, const Rel *rel) {
    if (!rel || !rel->input || o->options.keep_windows) return rel;
    const Rel *input = shorten_windows(o, rel->input);
    TRY(input);
    if (rel->kind == PLAN_WINDOW) return shorten_window(o, rel, input);
    if (rel->kind == PLAN_FILTER && input->kind == PLAN_WINDOW)
        TRY(input = keep_first_ranks(o, input, rel->conditions));
    return rel_over(o, rel, input, shorten_windows(o, rel->right));
}
