/* LIMIT and OFFSET. Constants over rows that read no outer column make a PLAN_LIMIT. Any others are a filter on the
 * rows' numbers, since a correlated query runs for all outer rows at once. */
#include "query/plan/window.h"
#include "query/sql/bind/binder.h"

static bool refuse_count(Binder *b, const Node *node, const char *clause) {
    error_set(b->terms.err, ERR_INVALID,
              "%s needs a number that is not negative, and reads none of its query's columns", clause);
    return binding_fail_at(b->binding, node->offset);
}

/* Sets one of `constant` and `computed`, or for NULL neither. */
static bool bind_count(Binder *b, const Node *node, const char *clause, uint64_t *constant, const Expr **computed) {
    Terms *t = &b->terms;
    if (!node) return true;
    b->no_aggregates_in = clause;
    SourceRange read = {0};
    const Expr *count = term_adapt(t, bind_expression(b, node), TYPE(BIGINT));
    TRY((count && add_sources_read(b, count, &read)) || binding_fail_at(b->binding, node->offset));
    if (is_null_constant(count)) return true;
    if (!type_is_number(count->type) || read.first != read.end || term_of(count)->impure)
        return refuse_count(b, node, clause);
    TRY((count = term_cast(t, count, TYPE(BIGINT))) || binding_fail_at(b->binding, node->offset));
    if (!is_constant(count)) return (*computed = count);
    *constant = (uint64_t)count->value.integer;
    return count->value.integer >= 0 || refuse_count(b, node, clause);
}

bool bind_limits(Binder *b) {
    Clauses *clauses = &b->clauses;
    return bind_count(b, b->select->limit, "LIMIT", &clauses->limit, &clauses->computed_limit) &&
           bind_count(b, b->select->skip, "OFFSET", &clauses->offset, &clauses->computed_offset);
}

/* In the order of ORDER BY, and then of all columns, so that a second run numbers the same rows alike. */
static const Plan *number_rows(Binder *b, const Plan *input) {
    static const WindowCall row_number = {WINDOW_ROW_NUMBER};
    Terms *t = &b->terms;
    const Clauses *clauses = &b->clauses;
    Plan *plan = binding_operator(b->binding, PLAN_WINDOW, input);
    TRY(plan);
    uint32_t width = input->column_count, order_count = clauses->order_count;
    const Expr **columns = ARENA_ARRAY(t->arena, const Expr *, width, t->err);
    SortKey *order = ARENA_ARRAY(t->arena, SortKey, width, t->err);
    bool *is_key = ARENA_ZEROS(t->arena, bool, width, t->err);
    Windowing *window = ARENA_ARRAY(t->arena, Windowing, 1, t->err);
    TRY(columns && order && is_key && window);
    for (uint32_t i = 0; i < order_count; i++) is_key[(order[i] = clauses->order[i]).column] = true;
    for (uint32_t i = 0; i < width; i++) {
        TRY(columns[i] = term_column(t, READS_INPUT, i, input->types[i]));
        if (!is_key[i]) order[order_count++] = (SortKey){i};
    }
    *window = (Windowing){width, order, order_count, &row_number, 1};
    plan->exprs = columns;
    plan->expr_count = width;
    plan->window = window;
    return plan_derive_types(plan, t->arena, t->err) ? plan : NULL;
}

static const Expr *count_or(Terms *t, const Expr *computed, uint64_t constant) {
    const Expr *fallback = term_constant(t, value_bigint((int64_t)MIN(constant, (uint64_t)INT64_MAX)));
    return computed ? term_call(
                          t, BYTES("greatest"),
                          TERM_LIST(term_coalesce(t, TERM_LIST(computed, fallback)), term_constant(t, value_bigint(0))))
                    : fallback;
}

static const Plan *filter_by_number(Binder *b, const Plan *input, const Frame *frames) {
    Terms *t = &b->terms;
    const Clauses *clauses = &b->clauses;
    Stage stage = stage_make(b, frames, number_rows(b, input), 0, false);
    TRY(stage.plan);
    const Expr *number = term_column(t, READS_INPUT, input->column_count, TYPE(BIGINT));
    const Expr *skipped = count_or(t, clauses->computed_offset, clauses->offset);
    /* A plain bound on the number lets the window keep only so many rows. */
    bool adds_up = !clauses->computed_offset && !clauses->computed_limit && clauses->limit != PLAN_NO_LIMIT;
    const Expr *within =
        term_compare(t, adds_up ? number : term_call(t, BYTES("-"), TERM_LIST(number, skipped)), COMPARE_LESS_EQUAL,
                     count_or(t, clauses->computed_limit, clauses->limit + (adds_up ? clauses->offset : 0)));
    const Expr *kept = term_logic(t, EXPR_AND, TERM_LIST(within, term_compare(t, number, COMPARE_GREATER, skipped)));
    return kept && stage_filter(&stage, kept) ? stage.plan : NULL;
}

static Plan *add_sort(Binder *b, const Plan *input) {
    Plan *sort = binding_operator(b->binding, PLAN_SORT, input);
    TRY(sort);
    sort->order = b->clauses.order;
    sort->order_count = b->clauses.order_count;
    return sort;
}

const Plan *plan_sort_and_limits(Binder *b, const Plan *plan, const Frame *frames, bool is_correlated) {
    const Clauses *clauses = &b->clauses;
    bool has_constant = clauses->limit != PLAN_NO_LIMIT || clauses->offset;
    bool by_number = clauses->computed_limit || clauses->computed_offset || (has_constant && is_correlated);
    if (by_number) plan = filter_by_number(b, plan, frames);
    if (clauses->order_count) {
        Plan *sort = add_sort(b, plan);
        TRY(plan = sort);
        if (!by_number && clauses->limit != PLAN_NO_LIMIT && !b->binding->session->optimizing.sort_whole)
            sort->limit = clauses->limit + clauses->offset;
    }
    if (by_number || !has_constant) return plan;
    Plan *limit = binding_operator(b->binding, PLAN_LIMIT, plan);
    TRY(limit);
    limit->limit = clauses->limit;
    limit->offset = clauses->offset;
    return limit;
}
