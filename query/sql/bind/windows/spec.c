/* What follows OVER: the window's name, partition, order and frame. */
#include "plugins/functions/time/interval.h"
#include "query/sql/bind/windows/window.h"

static uint32_t place_among(const Expr *const *exprs, uint32_t count, const Expr *expr) {
    uint32_t place = 0;
    while (place < count && exprs[place] != expr) place++;
    return place;
}

static bool add_operand(Terms *t, BoundWindow *window, uint32_t first, const Expr *expr, uint32_t *operand) {
    TRY(expr && terms_spend(t, 1 + window->expr_count / 16));
    *operand = window->expr_count ? place_among(window->exprs + first, window->expr_count - first, expr) : 0;
    return first + *operand < window->expr_count ||
           ARENA_PUSH(t->arena, window->exprs, window->expr_count, expr, t->err);
}

bool window_add_operand(WindowUse *use, const Expr *expr, uint32_t *operand) {
    return add_operand(&use->binder->terms, use->window, use->window->partition_count, expr, operand);
}

/* Among the first `count` of the query's. */
static const WindowSyntax *find_named(const Binder *b, Name name, uint32_t count) {
    for (int exact = 1; exact >= name.quoted; exact--)
        for (uint32_t i = 0; i < count; i++)
            if (name_is(name, b->select->windows[i].name.text, exact)) return &b->select->windows[i];
    return NULL;
}

/* Completes a window with those that it builds on, which are among the first `count` named ones. */
static bool inherit(Binder *b, WindowSyntax *window, uint32_t count) {
    Error *err = b->terms.err;
    for (Name name = window->base; name.text.data;) {
        const WindowSyntax *base = find_named(b, name, count);
        TRY(terms_spend(&b->terms, 1 + count));
        if (!base) {
            error_set(err, ERR_INVALID, "unknown window \"%.*s\"", BYTES_SHOWN(name.text));
            return error_hint(err, "define it after FROM and HAVING: WINDOW w AS (PARTITION BY ...)");
        }
        const char *twice = window->partition              ? "PARTITION BY"
                            : window->order && base->order ? "ORDER BY"
                            : window->unit && base->unit   ? "frame"
                                                           : NULL;
        if (twice)
            return error_set(err, ERR_INVALID, "cannot replace the %s of window \"%.*s\"", twice,
                             BYTES_SHOWN(name.text));
        WindowSyntax own = *window;
        *window = own.unit ? own : *base;
        window->partition = base->partition;
        window->order = own.order ? own.order : base->order;
        window->order_count = own.order_count + base->order_count;
        name = base->base;
        count = (uint32_t)(base - b->select->windows);
    }
    return true;
}

bool check_named_windows(Binder *b) {
    for (uint32_t i = 0; i < b->select->window_count; i++) {
        WindowSyntax window = b->select->windows[i];
        if (find_named(b, (Name){window.name.text, true}, i))
            error_set(b->terms.err, ERR_INVALID, "WINDOW names \"%.*s\" twice", BYTES_SHOWN(window.name.text));
        else if (inherit(b, &window, i))
            continue;
        return binding_fail_at(b->binding, b->select->windows[i].offset);
    }
    return true;
}

/* A key that is constant, or that came before, decides nothing. */
static bool bind_keys(Binder *b, const WindowSyntax *syntax, BoundWindow *window) {
    Terms *t = &b->terms;
    uint32_t partition_count = syntax->partition ? syntax->partition->arg_count : 0;
    for (uint32_t i = 0; i < partition_count + syntax->order_count; i++) {
        const OrderItem *item = i < partition_count ? NULL : &syntax->order[i - partition_count];
        const Expr *key = bind_expression(b, i < partition_count ? syntax->partition->args[i]
                                                                 : syntax->order[i - partition_count].node);
        uint32_t before = window->expr_count, place;
        TRY(key && (is_constant(key) || add_operand(t, window, 0, key, &place)));
        if (window->expr_count == before) continue;
        window->partition_count += !item;
        if (!item) continue;
        SortKey sorted = {before - window->partition_count, item->descending, item->nulls_first};
        TRY(ARENA_PUSH(t->arena, window->order, window->order_count, sorted, t->err));
    }
    return true;
}

static bool same_keys(const BoundWindow *a, const BoundWindow *b) {
    TRY(a->of_groups == b->of_groups && a->partition_count == b->partition_count && a->order_count == b->order_count);
    for (uint32_t i = 0; i < a->partition_count + a->order_count; i++) TRY(a->exprs[i] == b->exprs[i]);
    for (uint32_t i = 0; i < a->order_count; i++)
        TRY(a->order[i].descending == b->order[i].descending && a->order[i].nulls_first == b->order[i].nulls_first);
    return true;
}

static BoundWindow *find_window(Binder *b, const WindowSyntax *syntax) {
    Terms *t = &b->terms;
    BoundWindow *window = ARENA_NEW(t->arena, BoundWindow, t->err);
    TRY(window && bind_keys(b, syntax, window) && terms_spend(t, b->window_count * (1 + window->expr_count / 16ULL)));
    window->of_groups = b->second_pass;
    for (uint32_t i = 0; i < b->window_count; i++)
        if (same_keys(b->windows[i], window)) return b->windows[i];
    return ARENA_PUSH(t->arena, b->windows, b->window_count, window, t->err) ? window : NULL;
}

static bool bad_offset(Binder *b, const char *wanted) {
    return error_set(b->terms.err, ERR_INVALID, "a frame's offset must be a constant %s that is not negative", wanted);
}

static bool has_value(const Expr *expr) { return is_constant(expr) && !expr->value.null; }

static bool bind_steps(Binder *b, BoundSyntax bound, FrameEdge *edge) {
    if (node_is_interval(bound.offset)) return bad_offset(b, "integer");
    const Expr *steps = term_adapt(&b->terms, bind_expression(b, bound.offset), TYPE(BIGINT));
    TRY(steps);
    if (!has_value(steps) || steps->type.id != TYPE_BIGINT || steps->value.integer < 0) return bad_offset(b, "integer");
    edge->steps = MIN(steps->value.integer, MOST_FRAME_STEPS) * bound.direction;
    return true;
}

static const Expr *shift_time(Binder *b, const Expr *key, const Expr *text, int sign) {
    Terms *t = &b->terms;
    TimePeriod by = {0};
    bool valid = has_value(text) && is_text_constant(text) && interval_parse(text->value.text, (Bytes){0}, &by) &&
                 by.months >= 0 && by.days >= 0 && by.micros >= 0;
    TRY(valid || bad_offset(b, "interval"));
    return term_call(t, BYTES("add_interval"),
                     TERM_LIST(key, term_constant(t, value_bigint((int64_t)by.months * sign)),
                               term_constant(t, value_bigint((int64_t)by.days * sign)),
                               term_constant(t, value_bigint(by.micros * sign))));
}

static const Expr *shift_number(Binder *b, const Expr *key, const Expr *by, int sign) {
    Terms *t = &b->terms;
    TRY(by = term_adapt(t, by, TYPE(DOUBLE)));
    TRY((has_value(by) && type_is_number(by->type)) || bad_offset(b, "number"));
    const Expr *real = term_cast(t, by, TYPE(DOUBLE));
    TRY(real && ((real->value.real >= 0 && __builtin_isfinite(real->value.real)) || bad_offset(b, "number")));
    return term_call(t, sign < 0 ? BYTES("-") : BYTES("+"), TERM_LIST(key, by));
}

static bool bind_distance(WindowUse *use, BoundSyntax bound, FrameEdge *edge) {
    Binder *b = use->binder;
    Terms *t = &b->terms;
    if (use->syntax.order_count != 1)
        return error_set(t->err, ERR_INVALID, "RANGE with an offset needs exactly one ORDER BY expression");
    const Expr *key = bind_expression(b, use->syntax.order->node);
    const Expr *by =
        node_is_interval(bound.offset) ? bind_interval_as_text(b, bound.offset) : bind_expression(b, bound.offset);
    TRY(key && by);
    if (key->type.id == TYPE_NULL) return true;
    bool is_time = key->type.id == TYPE_TIMESTAMP || (key->type.id == TYPE_DATE && !type_is_number(by->type));
    if (!is_time && key->type.id != TYPE_DATE && !type_is_number(key->type))
        return error_set(t->err, ERR_INVALID,
                         "RANGE with an offset needs to be ordered by a number or a time, not a %s",
                         type_name(key->type).text);
    if (!is_time && node_is_interval(bound.offset)) return bad_offset(b, "number");
    use->frame.descending = use->syntax.order->descending;
    int sign = use->frame.descending ? -bound.direction : bound.direction;
    edge->kind = EDGE_VALUE;
    /* The window adds a whole distance itself, where the sum cannot overflow. */
    bool is_whole =
        key->type.id == TYPE_BIGINT && by->type.id == TYPE_BIGINT && has_value(by) && by->value.integer >= 0;
    if (is_whole) edge->steps = by->value.integer * bound.direction;
    const Expr *pair[] = {key, is_whole ? key : (is_time ? shift_time : shift_number)(b, key, by, sign)};
    return terms_unify(t, "RANGE", pair, 2) && window_add_operand(use, pair[0], &edge->position) &&
           window_add_operand(use, pair[1], &edge->limit);
}

static bool bind_edge(WindowUse *use, BoundSyntax bound, FrameEdge *edge) {
    FrameUnit unit = use->syntax.unit;
    if (!bound.offset) {
        /* With no order, all of a partition's rows are peers. */
        bool is_unbounded = bound.direction || (unit != FRAME_ROWS && !use->window->order_count);
        edge->kind = is_unbounded ? EDGE_UNBOUNDED : unit == FRAME_ROWS ? EDGE_ROWS : EDGE_GROUPS;
        return true;
    }
    edge->kind = unit == FRAME_ROWS ? EDGE_ROWS : EDGE_GROUPS;
    return (unit == FRAME_RANGE ? bind_distance(use, bound, edge) : bind_steps(use->binder, bound, edge)) ||
           binding_fail_at(use->binder->binding, bound.offset->offset);
}

bool bind_window_spec(WindowUse *use) {
    Binder *b = use->binder;
    WindowSyntax *syntax = &use->syntax;
    *syntax = *use->node->window;
    TRY(inherit(b, syntax, b->select->window_count) && (use->window = find_window(b, syntax)));
    if (!syntax->unit) syntax->start.direction = -1;
    use->frame.exclusion = syntax->exclusion;
    return bind_edge(use, syntax->start, &use->frame.start) && bind_edge(use, syntax->end, &use->frame.end);
}
