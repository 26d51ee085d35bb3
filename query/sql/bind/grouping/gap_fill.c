/* time_bucket_gapfill, which adds a group for each bucket that has no rows, and locf and interpolate, which give such
 * groups a value. They are spelt as in TimescaleDB. */
#include "base/cast.h"
#include "query/sql/bind/grouping/grouping.h"
#include "query/sql/bind/windows/window.h"

struct GapFill {
    const Expr *bucket; /* A call of time_floor. */
    const Expr *start, *finish;
    uint32_t offset;
    BoundWindow *window; /* Each series in time order, once something needs that. */
};

static const Expr *fail_call(Binder *b, const char *message, const char *hint) {
    error_set(b->terms.err, ERR_INVALID, "%s", message);
    if (hint) error_hint(b->terms.err, "%s", hint);
    return NULL;
}

static const Expr *instant_term(Terms *t, int64_t instant) {
    return term_constant(t, (Value){.type = TYPE(TIMESTAMP), .integer = instant});
}

/* Narrows the range, from `bounds[0]` to before `bounds[1]`, by one part of WHERE. */
static bool narrow_range(Terms *t, const Expr *test, const Expr *time, int64_t bounds[2]) {
    if (test->kind != EXPR_COMPARE || !is_constant(test->args[1]) || test->comparison == COMPARE_NOT_EQUAL) return true;
    const Expr *tested = test->args[0];
    if (tested != time && (time->kind != EXPR_CAST || tested != time->args[0] || tested->type.id != TYPE_DATE))
        return true;
    Value first = test->args[1]->value, after = first;
    after.integer += after.integer < INT64_MAX;
    const Expr *from = term_cast(t, term_constant(t, first), TYPE(TIMESTAMP));
    const Expr *past = term_cast(t, term_constant(t, after), TYPE(TIMESTAMP));
    TRY(from && past);
    bool includes = test->comparison & COMPARE_EQUAL;
    if (!(test->comparison & COMPARE_LESS)) bounds[0] = MAX(bounds[0], (includes ? from : past)->value.integer);
    if (!(test->comparison & COMPARE_GREATER)) bounds[1] = MIN(bounds[1], (includes ? past : from)->value.integer);
    return true;
}

/* `given` are the call's last two arguments, or NULL. */
static bool bind_range(Binder *b, const Node *const *given, GapFill *fill) {
    Terms *t = &b->terms;
    const Expr *where = b->clauses.where;
    int64_t bounds[] = {INT64_MIN, INT64_MAX};
    for (uint32_t i = 0; where && i < (where->kind == EXPR_AND ? where->arg_count : 1); i++)
        TRY(narrow_range(t, where->kind == EXPR_AND ? where->args[i] : where, fill->bucket->args[0], bounds));
    for (uint32_t i = 0; given && i < 2; i++) {
        const Expr *bound = term_adapt(t, bind_expression(b, given[i]), TYPE(TIMESTAMP));
        TRY(bound);
        if (is_null_constant(bound)) continue;
        if (!is_constant(bound) || !type_is_time(bound->type))
            return fail_call(b, "the start and finish of time_bucket_gapfill must be constant times", NULL);
        TRY(bound = term_cast(t, bound, TYPE(TIMESTAMP)));
        bounds[i] = bound->value.integer;
    }
    if (bounds[0] == INT64_MIN || bounds[1] == INT64_MAX)
        return fail_call(b,
                         bounds[0] == INT64_MIN ? "time_bucket_gapfill cannot tell where its buckets start"
                                                : "time_bucket_gapfill cannot tell where its buckets finish",
                         "compare the time with constants in WHERE, or write time_bucket_gapfill(interval, time, "
                         "start, finish)");
    return (fill->start = instant_term(t, bounds[0])) && (fill->finish = instant_term(t, bounds[1]));
}

static const Expr *bind_bucket(Binder *b, const Node *node) {
    const Expr *args[] = {node_is_interval(node->args[0]) ? bind_interval_as_text(b, node->args[0])
                                                          : bind_expression(b, node->args[0]),
                          NULL, NULL};
    uint32_t count = 2 + node->arg_count % 2;
    for (uint32_t i = 1; i < count; i++) TRY(args[0] && (args[i] = bind_expression(b, node->args[i])));
    const Expr *bucket = term_call(&b->terms, BYTES("time_bucket"), args, count);
    for (uint32_t i = 0; bucket && i < MAX(bucket->arg_count, 1); i++)
        if (bucket->kind != EXPR_CALL || (i && !is_constant(bucket->args[i])))
            return fail_call(b, "in time_bucket_gapfill, the time must vary and the other arguments must not", NULL);
    return bucket;
}

const Expr *bind_gap_fill(Binder *b, const Node *node) {
    if (node->arg_count < 2 || node->arg_count > 5)
        return fail_call(b, "time_bucket_gapfill takes from two to five arguments",
                         "write time_bucket_gapfill(interval, time[, origin or zone][, start, finish])");
    GapFill fill = {bind_bucket(b, node), .offset = node->offset}, *known = b->gap_fill;
    TRY(fill.bucket && bind_range(b, node->arg_count > 3 ? node->args + node->arg_count - 2 : NULL, &fill));
    if (known)
        return known->bucket == fill.bucket && known->start == fill.start && known->finish == fill.finish
                   ? fill.bucket
                   : fail_call(b, "a query can fill the gaps of only one time_bucket_gapfill", NULL);
    if (!b->no_aggregates_in || strcmp(b->no_aggregates_in, "GROUP BY") != 0 || b->select->sets.count)
        return fail_call(b, "time_bucket_gapfill must be in a GROUP BY that has no grouping sets", NULL);
    TRY(b->gap_fill = ARENA_ARRAY(b->terms.arena, GapFill, 1, b->terms.err));
    *b->gap_fill = fill;
    return fill.bucket;
}

static const Expr *bucket_column(Binder *b) {
    const Expr *column = terms_recall(&b->terms, TOPIC_GROUP_KEY, (uintptr_t)b->gap_fill->bucket).pointer;
    if (column) return column;
    fail_call(b, "time_bucket_gapfill must be a whole entry of GROUP BY", NULL);
    return binding_fail_at(b->binding, b->gap_fill->offset);
}

/* ---- locf and interpolate ---- */

static BoundWindow *series_window(Binder *b) {
    Terms *t = &b->terms;
    if (b->gap_fill->window) return b->gap_fill->window;
    const Expr *bucket = bucket_column(b);
    BoundWindow *window = bucket ? ARENA_NEW(t->arena, BoundWindow, t->err) : NULL;
    TRY(window && ARENA_PUSH(t->arena, b->windows, b->window_count, window, t->err));
    for (uint32_t i = 0; i < b->key_count; i++) {
        const Expr *key = term_column(t, READS_GROUPS, i, b->keys[i]->type);
        TRY(key && (i == bucket->column || ARENA_PUSH(t->arena, window->exprs, window->expr_count, key, t->err)));
    }
    window->of_groups = true;
    window->partition_count = window->expr_count;
    TRY(ARENA_PUSH(t->arena, window->exprs, window->expr_count, bucket, t->err) &&
        ARENA_PUSH(t->arena, window->order, window->order_count, (SortKey){0}, t->err));
    return b->gap_fill->window = window;
}

/* The nearest value that is not NULL in the series: up to this bucket, or `ahead` from it on. */
static const Expr *nearest_value(Binder *b, const Node *node, const Expr *value, bool ahead) {
    WindowUse use = {b, node, .window = series_window(b)};
    WindowCall call = {ahead ? WINDOW_FIRST_VALUE : WINDOW_LAST_VALUE, .ignore_nulls = true};
    (ahead ? &use.frame.start : &use.frame.end)->kind = EDGE_ROWS;
    return use.window && window_add_operand(&use, value, &call.value) ? window_add_call(&use, call, NULL) : NULL;
}

static const Expr *interpolate(Binder *b, const Node *node, const Expr *value) {
    Terms *t = &b->terms;
    const Expr *now = bucket_column(b);
    const Expr *when = term_expand(t, "CASE WHEN $1 IS NOT NULL THEN $2 END", TERM_LIST(value, now));
    TRY(when);
    const Expr *args[] = {value, now, NULL, NULL, NULL, NULL};
    for (uint32_t i = 0; i < 4; i++) TRY(args[2 + i] = nearest_value(b, node, i < 2 ? value : when, i % 2));
    return term_expand(
        t, "coalesce($1, $3 + ($4 - $3) * date_diff('microsecond', $5, $2) / date_diff('microsecond', $5, $6))", args,
        COUNT_OF(args));
}

static const Expr *bind_filler(Binder *b, const Node *node, bool interpolates) {
    Terms *t = &b->terms;
    const char *name = interpolates ? "interpolate" : "locf";
    if (b->no_aggregates_in)
        return error_set(t->err, ERR_INVALID, "\"%s\" cannot be used in %s", name, b->no_aggregates_in), NULL;
    if (!b->gap_fill || node->arg_count != 1) {
        error_set(t->err, ERR_INVALID, "\"%s\" takes one argument, in a query that groups by time_bucket_gapfill",
                  name);
        return NULL;
    }
    const Expr *value = bind_expression(b, node->args[0]);
    if (value && interpolates && !type_is_number(value->type) && value->type.id != TYPE_MIXED)
        return error_set(t->err, ERR_INVALID, "cannot interpolate a %s", type_name(value->type).text), NULL;
    if (value && interpolates) value = term_cast(t, value, TYPE(DOUBLE));
    TRY(value);
    /* Something that only the second pass can make a column of the groups. */
    if (!b->second_pass) return term_column(t, READS_INPUT, 0, value->type);
    return interpolates ? interpolate(b, node, value) : nearest_value(b, node, value, false);
}

const Expr *bind_locf(Binder *b, const Node *node) { return bind_filler(b, node, false); }
const Expr *bind_interpolate(Binder *b, const Node *node) { return bind_filler(b, node, true); }

/* ---- The plan ---- */

/* Rows of the `first` column, if any, and a bucket's start. */
static const Plan *plan_buckets(Binder *b, const Expr *first, const Expr *starts) {
    Binding *binding = b->binding;
    const Expr **exprs = ARENA_ARRAY(binding->arena, const Expr *, 3, binding->err);
    TRY(exprs);
    exprs[0] = first;
    exprs[2] = starts;
    binding->query_count++; /* So that the optimiser sees the plan. */
    const Plan *rows = plan_unnest(binding, binding_operator(binding, PLAN_ONE_ROW, NULL), exprs + 2, 1, false);
    TRY(exprs[1] = column_of(b, rows, 0));
    return plan_project(binding, rows, exprs + !first, 1 + !!first);
}

static const Expr *bucket_starts(Binder *b) {
    const GapFill *fill = b->gap_fill;
    const Expr *args[5] = {fill->start, fill->finish};
    for (uint32_t i = 1; i < fill->bucket->arg_count; i++) args[i + 1] = fill->bucket->args[i];
    const Expr *starts = term_call(&b->terms, BYTES("bucket_starts"), args, fill->bucket->arg_count + 1);
    return starts ? starts : binding_fail_at(b->binding, fill->offset);
}

/* Fails the query before the rows are made, if there would be too many. `is_series` picks one row for each series. */
static const Plan *plan_size_check(Binder *b, const Plan *rows, const Expr *is_series, const Expr *starts) {
    static const WindowCall call = {WINDOW_AGGREGATE};
    static const Windowing whole = {.calls = &call, .call_count = 1};
    Terms *t = &b->terms;
    const Expr **columns = columns_of(b, rows, 1);
    Aggregate *count = ARENA_ARRAY(t->arena, Aggregate, 1, t->err);
    TRY(columns && count && (columns[rows->column_count] = is_series));
    const Plan *marked = plan_project(b->binding, rows, columns, rows->column_count + 1);
    Plan *counted = binding_operator(b->binding, PLAN_WINDOW, marked);
    TRY(counted);
    *count = (Aggregate){AGGREGATE_COUNT, TYPE(BIGINT), .filter = column_of(b, marked, rows->column_count)};
    counted->aggregates = count;
    counted->aggregate_count = 1;
    counted->window = &whole;
    TRY(count->filter && plan_derive_types(counted, t->arena, t->err));
    Plan *checked = binding_operator(b->binding, PLAN_FILTER, counted);
    TRY(checked && (checked->filter = term_expand(t, "check_filled_rows($1, cardinality($2))",
                                                  TERM_LIST(column_of(b, counted, marked->column_count), starts))));
    return checked;
}

/* The groups, as set 0, and as set 1 a row for each series: each combination of the keys other than the bucket. */
static const Plan *plan_groups_and_series(Binder *b, const Plan *groups, uint32_t bucket, Aggregate *carried) {
    Terms *t = &b->terms;
    Value *both = ARENA_ARRAY(t->arena, Value, 2, t->err);
    BoundSets sets = {{both, 2}, ARENA_ARRAY(t->arena, KeySets, b->key_count, t->err)};
    const Expr **keys = columns_of(b, groups, 1);
    TRY(both && sets.of_key && keys);
    for (int i = 0; i < 2; i++) both[i] = value_bigint(i);
    for (uint32_t i = 0; i < b->key_count; i++) sets.of_key[i] = (KeySets){both, i == bucket ? 1 : 2};
    for (uint32_t i = 0; i < b->aggregate_count; i++) {
        carried[i] = (Aggregate){AGGREGATE_MIN, b->aggregates[i].type, column_of(b, groups, b->key_count + i)};
        TRY(carried[i].arg);
    }
    return plan_each_set(b, groups, keys, b->key_count, &sets, carried, b->aggregate_count);
}

/* Each series is joined to every bucket, and grouping again folds those that have rows into their own group. */
static const Plan *fill_each_series(Binder *b, const Plan *groups, uint32_t bucket, const Expr *starts) {
    Terms *t = &b->terms;
    uint32_t key_count = b->key_count, count = b->aggregate_count;
    Aggregate *carried = ARENA_ARRAY(t->arena, Aggregate, 2 * count, t->err);
    const Plan *rows = carried ? plan_groups_and_series(b, groups, bucket, carried + count) : NULL;
    const Expr *one = term_constant(t, value_bigint(1));
    const Expr *is_series = term_compare(t, column_of(b, rows, key_count), COMPARE_EQUAL, one);
    TRY(rows && is_series && (rows = plan_size_check(b, rows, is_series, starts)));
    rows = plan_join_on(b, JOIN_LEFT, rows, key_count, plan_buckets(b, one, starts));
    const Expr **columns = columns_of(b, rows, 0), *is_group = term_not(t, is_series);
    TRY(rows && columns && is_group &&
        (columns[bucket] = term_coalesce(t, TERM_LIST(columns[bucket], columns[rows->column_count - 1]))));
    for (uint32_t i = 0; i < count; i++)
        carried[i] = (Aggregate){AGGREGATE_MIN, b->aggregates[i].type, columns[key_count + 1 + i], is_group};
    groups = plan_group(b->binding, rows, columns, key_count, carried, count);
    TRY(columns = columns_of(b, groups, 0));
    for (uint32_t i = 0; i < count; i++) TRY(columns[key_count + i] = aggregate_or_zero(b, i, columns[key_count + i]));
    return plan_project(b->binding, groups, columns, groups->column_count);
}

const Plan *plan_gap_fill(Binder *b, const Plan *groups) {
    const GapFill *fill = b->gap_fill;
    const Expr *bucket = groups ? bucket_column(b) : NULL;
    TRY(bucket);
    if (fill->start->value.integer >= fill->finish->value.integer) return groups;
    const Expr *starts = bucket_starts(b);
    TRY(starts);
    return b->key_count > 1 ? fill_each_series(b, groups, bucket->column, starts)
                            : plan_missing_groups(b, groups, 0, plan_buckets(b, NULL, starts));
}
