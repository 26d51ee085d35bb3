/* How many rows an operator gives, assuming that values are spread evenly and conditions are independent. */
#include "query/optimize/passes.h"

#include <math.h>

enum { ROWS_OF_UNKNOWN_TABLE = 1000, ELEMENTS_OF_AN_ARRAY = 5 };
static const double equal_share = 0.05, range_share = 0.33, test_share = 0.2;

static double table_rows(const Optimizer *o, const Plan *scan) {
    Statistics *statistics = o->options.statistics;
    return statistics ? (double)statistics->row_count(statistics, scan->table) : ROWS_OF_UNKNOWN_TABLE;
}

/* The table's column that an expression mainly stands for, or NULL. */
static ColumnInfo *base_of(const Optimizer *o, const Expr *expr) {
    if (expr->kind == EXPR_COLUMN) {
        ColumnInfo *column = &o->columns[expr->column];
        return column->scan ? column : column->definition ? base_of(o, column->definition) : NULL;
    }
    return expr->arg_count && expr->kind != EXPR_CASE ? base_of(o, expr->args[0]) : NULL;
}

static ColumnStatistics statistics_of(const Optimizer *o, ColumnInfo *column) {
    Statistics *statistics = o->options.statistics;
    if (!column || !statistics) return (ColumnStatistics){0};
    const Plan *scan = column->scan;
    if (!column->has_statistics)
        column->statistics =
            statistics->column(statistics, scan->table, scan->paths[column->position], scan->types[column->position]);
    column->has_statistics = true;
    return column->statistics;
}

static double distinct_count(const Optimizer *o, const Expr *expr, double otherwise) {
    double distinct = expr->type.id == TYPE_BOOLEAN ? 2 : statistics_of(o, base_of(o, expr)).distinct;
    return MAX(distinct > 0 ? distinct : otherwise, 1);
}

/* The share of a column's range that lies below a constant; negative when that is not known. */
static double share_below(const Optimizer *o, const Expr *comparison) {
    const Expr *column = comparison->args[0], *bound = comparison->args[1];
    if (column->kind != EXPR_COLUMN || !o->columns[column->column].scan || bound->kind != EXPR_CONSTANT) return -1;
    ColumnStatistics statistics = statistics_of(o, &o->columns[column->column]);
    if (!statistics.has_range || !(statistics.high > statistics.low) || bound->value.null) return -1;
    TypeId type = bound->type.id;
    double value = type == TYPE_DOUBLE    ? bound->value.real
                   : type == TYPE_DECIMAL ? (double)bound->value.wide
                                          : (double)bound->value.integer;
    return fmin(fmax((value - statistics.low) / (statistics.high - statistics.low), 0), 1);
}

static bool is_range_test(const Expr *expr) {
    return expr->kind == EXPR_COMPARE && expr->comparison != COMPARE_EQUAL && expr->comparison != COMPARE_NOT_EQUAL;
}

/* The two ends of one range are not independent. */
static double selectivity_of_all(Optimizer *o, Exprs conditions) {
    double share = 1;
    for (uint32_t i = 0; i < conditions.count; i++) {
        const Expr *first = conditions.items[i], *second = conditions.items[MIN(i + 1, conditions.count - 1)];
        double own = estimate_selectivity(o, first);
        if (i + 1 < conditions.count && is_range_test(first) && is_range_test(second) &&
            first->args[0] == second->args[0] && (first->comparison ^ second->comparison) & COMPARE_LESS &&
            share_below(o, first) >= 0 && share_below(o, second) >= 0) {
            own =
                fmax(own + estimate_selectivity(o, second) - 1, 1 / distinct_count(o, first->args[0], 1 / equal_share));
            i++;
        }
        share *= own;
    }
    return share;
}

double estimate_selectivity(Optimizer *o, const Expr *condition) {
    Exprs args = {condition->args, condition->arg_count};
    double share = 1;
    switch (condition->kind) {
    case EXPR_CONSTANT: return !condition->value.null && condition->value.integer;
    case EXPR_AND: return selectivity_of_all(o, args);
    case EXPR_OR:
        EACH_EXPR (branch, args) share *= 1 - estimate_selectivity(o, branch);
        return 1 - share;
    case EXPR_NOT: return 1 - estimate_selectivity(o, *args.items);
    case EXPR_COALESCE: return estimate_selectivity(o, *args.items);
    case EXPR_IS_NULL: return equal_share;
    case EXPR_IN: return fmin(condition->value_count / distinct_count(o, *args.items, 1 / equal_share), 1);
    case EXPR_COMPARE:
        if (!is_range_test(condition)) {
            share =
                args.items[0]->kind == EXPR_COLUMN ? 1 / distinct_count(o, *args.items, 1 / equal_share) : equal_share;
            return condition->comparison == COMPARE_EQUAL ? share : 1 - share;
        }
        share = share_below(o, condition);
        return share < 0 ? range_share : condition->comparison & COMPARE_LESS ? share : 1 - share;
    default: return test_share;
    }
}

void estimate_add_key(Optimizer *o, KeyEstimate *keys, const Expr *left, double left_rows, const Expr *right,
                      double right_rows) {
    const ColumnInfo *left_base = base_of(o, left), *right_base = base_of(o, right);
    double left_distinct = distinct_count(o, left, left_rows), right_distinct = distinct_count(o, right, right_rows);
    double distinct = fmax(left_distinct, right_distinct), contained = fmin(right_distinct / left_distinct, 1);
    keys->contained = keys->product > 0 ? fmin(keys->contained, contained) : contained;
    keys->product = fmax(keys->product, 1) * distinct;
    keys->largest = fmax(keys->largest, distinct);
    keys->left_rows = fmax(keys->left_rows, left_base ? table_rows(o, left_base->scan) : left_rows);
    keys->right_rows = fmax(keys->right_rows, right_base ? table_rows(o, right_base->scan) : right_rows);
}

double estimate_join(JoinKind kind, double left_rows, double right_rows, const KeyEstimate *keys, double selectivity) {
    /* Several keys together are no more distinct than the smaller table has rows. */
    double distinct = fmin(keys->product, fmax(keys->largest, fmin(keys->left_rows, keys->right_rows)));
    double matches = right_rows * selectivity / fmax(distinct, 1);
    double matched = fmin(matches, keys->product > 0 ? keys->contained : 1);
    switch (kind) {
    case JOIN_INNER: return fmax(left_rows * matches, 1);
    case JOIN_LEFT: return left_rows * fmax(matches, 1);
    case JOIN_FULL: return fmax(left_rows * matches, left_rows + right_rows);
    case JOIN_SEMI: return fmax(left_rows * matched, 1);
    case JOIN_ANTI: return fmax(left_rows * fmax(1 - matched, test_share), 1);
    default: return left_rows;
    }
}

static double join_rows(Optimizer *o, const Rel *join) {
    const Rel *left = join->input, *right = join->right;
    ASSERT(left && right);
    if (join->join.order) return left->rows;
    KeyEstimate keys = {0};
    double selectivity = 1;
    JoinKey key;
    for (uint32_t i = 0; i < join->join.key_count; i++)
        estimate_add_key(o, &keys, join->join.keys[i].left, left->rows, join->join.keys[i].right, right->rows);
    EACH_EXPR (condition, join->conditions) {
        if (split_equality(condition, left->columns, right->columns, &key))
            estimate_add_key(o, &keys, key.left, left->rows, key.right, right->rows);
        else
            selectivity *= estimate_selectivity(o, condition);
    }
    return estimate_join(join->join.kind, left->rows, right->rows, &keys, selectivity);
}

static double rows_of(Optimizer *o, const Rel *rel) {
    double input = rel->input ? rel->input->rows : 0, groups = 1;
    switch (rel->kind) {
    case PLAN_SCAN: return table_rows(o, rel->origin);
    case PLAN_VALUES: return rel->origin->value_row_count;
    case PLAN_KEPT: return (double)rel->origin->estimated_rows;
    case PLAN_FILTER: return input * selectivity_of_all(o, rel->conditions);
    case PLAN_JOIN: return join_rows(o, rel);
    case PLAN_UNION: return input + (rel->right ? rel->right->rows : 0);
    case PLAN_UNNEST: return input * ELEMENTS_OF_AN_ARRAY;
    case PLAN_SORT:
    case PLAN_LIMIT: return fmin(input, (double)rel->origin->limit);
    case PLAN_AGGREGATE:
        EACH_EXPR (key, rel->exprs) groups = fmin(groups * distinct_count(o, key, input), input);
        return groups;
    default: return input;
    }
}

double estimate_rows(Optimizer *o, const Rel *rel) { return fmin(fmax(rows_of(o, rel), 1), 1e18); }
