/* Binding a call of an aggregate, and what its builders share. */
#include "base/text/ascii.h"
#include "base/text/number.h"
#include "plugins/functions/ranked_row.h"
#include "query/sql/bind/aggregates/forms.h"

const Expr *accumulate(const Use *use, AggregateKind kind, const Expr *arg, bool distinct) {
    Binder *b = use->binder;
    Terms *t = &b->terms;
    Aggregate aggregate = {kind, aggregate_type(kind, arg ? arg->type : TYPE(NULL)), arg, use->filter, distinct};
    if (window_takes_accumulators(b)) return window_accumulate(b, aggregate);
    MemoValue *known = terms_place(t, TOPIC_AGGREGATE + kind * 2 + distinct, (uintptr_t)arg, (uintptr_t)use->filter);
    TRY(known);
    if (known->pointer) return known->pointer;
    TRY(b->aggregate_count < SQL_MAX_COLUMNS ||
        error_set(t->err, ERR_LIMIT, "the query has more than %d aggregates", SQL_MAX_COLUMNS));

    known->pointer = term_column(t, READS_GROUPS, b->key_count + b->aggregate_count, aggregate.type);
    TRY(ARENA_PUSH(t->arena, b->aggregates, b->aggregate_count, aggregate, t->err));
    return known->pointer;
}

bool narrow_use(Use *use, const Expr *condition) {
    TRY(condition);
    if (is_true_constant(condition)) return true;
    return (use->filter =
                use->filter ? term_logic(use->terms, EXPR_AND, TERM_LIST(use->filter, condition)) : condition);
}

const Expr *numbers_of(const Use *use, const Expr *arg) {
    Terms *t = use->terms;
    TRY(arg = term_adapt(t, arg, TYPE(DOUBLE)));
    if (type_is_number(arg->type)) return arg;
    if (arg->type.id == TYPE_NULL) return term_cast(t, arg, TYPE(BIGINT));
    if (arg->type.id == TYPE_MIXED) return term_mixed_number(t, arg);
    error_set(t->err, ERR_INVALID, "cannot apply function \"%s\" to %s", use->name, type_name(arg->type).text);
    if (arg->type.id == TYPE_BOOLEAN)
        error_hint(t->err, "count the true values with count_if(x), or use CAST(x AS BIGINT)");
    if (arg->type.id == TYPE_VARCHAR)
        error_hint(t->err, "convert the text with CAST(x AS DOUBLE) or TRY_CAST(x AS DOUBLE)");
    return NULL;
}

void *use_needs(const Use *use, const char *needs) {
    error_set(use->terms->err, ERR_INVALID, "function \"%s\" needs %s", use->name, needs);
    error_hint(use->terms->err, "write %s", use->form->entry.usage);
    return NULL;
}

static bool check_place(const Use *use) {
    const char *place = use->binder->no_aggregates_in;
    if (!place) return true;
    error_set(use->terms->err, ERR_INVALID, "the aggregate \"%s\" cannot be used in %s", use->name, place);
    return !strcmp(place, "WHERE") && error_hint(use->terms->err, "filter groups with HAVING, after GROUP BY");
}

static bool check_parts(const Use *use, const Node *node) {
    const AggregateForm *form = use->form;
    Error *err = use->terms->err;
    if (node->call.within_group && !(form->flags & (FORM_OF_ORDER | FORM_ORDERED)))
        error_set(err, ERR_INVALID, "function \"%s\" does not take WITHIN GROUP", use->name);
    else if (node->call.distinct && form->flags & FORM_NO_DISTINCT)
        error_set(err, ERR_INVALID, "function \"%s\" does not take DISTINCT", use->name);
    else if (node->call.star && form->fewest)
        error_set(err, ERR_INVALID, "function \"%s\" does not take *", use->name);
    else if (use->arg_count < form->fewest || use->arg_count > form->most)
        error_set(err, ERR_INVALID, "function \"%s\" cannot take %u argument%s", use->name, use->arg_count,
                  use->arg_count == 1 ? "" : "s");
    else
        return true;
    return error_hint(err, "write %s", form->entry.usage);
}

static bool bind_order(Use *use, const Node *node) {
    use->order_count = node->call.order_count;
    TRY(use->order = ARENA_ARRAY(use->terms->arena, OrderTerm, use->order_count, use->terms->err));
    for (uint32_t i = 0; i < use->order_count; i++) {
        const OrderItem *item = &node->call.order[i];
        use->order[i] = (OrderTerm){bind_expression(use->binder, item->node), item->descending, item->nulls_first};
        TRY(use->order[i].expr);
    }
    return true;
}

/* For count(DISTINCT (a, b)): bytes that are equal where the rows are. */
static const Expr *bind_row_as_key(Binder *b, const Node *row) {
    Terms *t = &b->terms;
    const Expr **args = ARENA_ARRAY(t->arena, const Expr *, row->arg_count + 1, t->err);
    char *orders = arena_alloc(t->arena, row->arg_count, t->err);
    TRY(args && orders);
    memset(orders, ranked_row_order(false, false), row->arg_count);
    args[0] = term_constant(t, value_varchar((Bytes){orders, row->arg_count}));
    for (uint32_t i = 0; i < row->arg_count; i++) TRY(args[i + 1] = bind_expression(b, row->args[i]));
    return term_call(t, BYTES("ranked_row"), args, row->arg_count + 1);
}

static const Expr *bind_argument(const Use *use, const Node *arg) {
    if (use->form->flags & FORM_TAKES_INTERVAL && node_is_interval(arg)) return bind_interval_as_text(use->binder, arg);
    bool counts_rows = arg->kind == NODE_ROW && use->form->build == build_count && use->distinct;
    return (counts_rows ? bind_row_as_key : bind_expression)(use->binder, arg);
}

/* Leaves an order to a form that has FORM_OF_ORDER only if its first argument came from there. */
static bool bind_arguments(Use *use, const Node *node) {
    const AggregateForm *form = use->form;
    Binder *b = use->binder;
    TRY(use->args = ARENA_ARRAY(b->terms.arena, const Expr *, node->arg_count + 2, b->terms.err));
    if (form->flags & FORM_OF_ORDER && use->order_count) {
        if (!node->call.within_group && node->arg_count >= form->fewest) {
            use->order_count = 0;
        } else {
            TRY(use->order_count == 1 || use_needs(use, "one expression to order by"));
            use->args[use->arg_count++] = use->order->expr;
        }
    }
    int64_t percent;
    Bytes digits = name_digits(node->call.name);
    for (uint32_t i = 0; i < node->arg_count; i++) {
        TRY(use->args[use->arg_count++] = bind_argument(use, node->args[i]));
        if (!i && form->flags & FORM_PERCENT && integer_parse(digits, &percent))
            TRY(use->args[use->arg_count++] = term_bigint(&b->terms, percent));
    }
    return true;
}

const Expr *bind_aggregate(Binder *b, const AggregateForm *form, const Node *node) {
    char *name = arena_text(b->terms.arena, node->call.name, b->terms.err);
    TRY(name);
    for (char *letter = name; *letter; letter++) *letter = ascii_lower(*letter);
    Use use = {b, &b->terms, form, name, .distinct = node->call.distinct || form->flags & FORM_DISTINCT};
    TRY(check_place(&use));
    AliasRule aliases = b->aliases;
    if (!window_takes_accumulators(b)) b->aliases = ALIASES_HIDDEN;
    b->no_aggregates_in = "another aggregate";
    TRY(bind_order(&use, node) && bind_arguments(&use, node) && check_parts(&use, node));
    if (node->call.filter) TRY(narrow_use(&use, bind_condition(b, node->call.filter, "FILTER")));
    b->no_aggregates_in = NULL;
    b->aliases = aliases;
    return form->build(&use);
}
