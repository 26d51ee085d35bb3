/* Intervals. No value has that type, so one is bound as three numbers, which what stands around it uses up. */
#include "plugins/functions/time/interval.h"

#include "base/text/ascii.h"
#include "plugins/functions/time/unit.h"
#include "query/sql/bind/binder.h"

enum { MONTHS, DAYS, MICROS, PART_COUNT };

typedef struct {
    const Expr *parts[PART_COUNT]; /* BIGINTs. */
    bool elapsed;                  /* Between two times: its whole days are still among the microseconds. */
} Interval;

static bool is_call(const Node *node, const char *name, uint32_t arg_count) {
    return node->kind == NODE_CALL && node->arg_count == arg_count && ascii_is_word(node->call.name, name) &&
           !node->call.distinct && !node->call.filter;
}

bool node_is_interval(const Node *node) {
    if (is_call(node, "+", 2) || is_call(node, "-", 2))
        return node_is_interval(node->args[1]) && node_is_interval(node->args[0]);
    if (is_call(node, "*", 2)) return node_is_interval(node->args[0]) || node_is_interval(node->args[1]);
    if (is_call(node, "-", 1)) return node_is_interval(node->args[0]);
    return node->kind == NODE_INTERVAL || node->kind == NODE_TO_INTERVAL || is_call(node, "age", 2);
}

static const Expr *bigint(Terms *t, int64_t integer) { return term_constant(t, value_bigint(integer)); }
static bool is_zero(const Expr *expr) { return is_constant(expr) && !expr->value.null && !expr->value.integer; }

/* Zeros stay constants, but for the first of an interval that has nothing else to make it NULL. */
static bool scale(Terms *t, Interval *interval, const Expr *factor) {
    const Expr **parts = interval->parts;
    bool is_empty = is_zero(parts[MONTHS]) && is_zero(parts[DAYS]) && is_zero(parts[MICROS]);
    for (int i = 0; i < PART_COUNT; i++)
        if (!is_zero(parts[i]) || (is_empty && !i))
            TRY(parts[i] = term_call(t, BYTES("*"), TERM_LIST(factor, parts[i])));
    return true;
}

static bool scale_by(Binder *b, Interval *interval, const Node *node) {
    Terms *t = &b->terms;
    const Expr *factor = term_adapt(t, bind_expression(b, node), TYPE(BIGINT));
    TRY(factor);
    if (factor->type.id == TYPE_BIGINT || factor->type.id == TYPE_NULL) return scale(t, interval, factor);
    error_set(t->err, ERR_INVALID, "an interval can be multiplied by a BIGINT, not a %s", type_name(factor->type).text);
    error_hint(t->err, "use a smaller unit, and CAST the count to BIGINT");
    return binding_fail_at(b->binding, node->offset);
}

static bool of_constant(Terms *t, TimePeriod length, Interval *out) {
    *out = (Interval){{bigint(t, length.months), bigint(t, length.days), bigint(t, length.micros)}};
    return out->parts[MONTHS] && out->parts[DAYS] && out->parts[MICROS];
}

static bool bind_age(Binder *b, const Node *node, Interval *out) {
    Terms *t = &b->terms;
    const Expr *end = bind_expression(b, node->args[0]), *start = end ? bind_expression(b, node->args[1]) : NULL;
    TRY(start && function_resolve(node->call.name, &(Signature){(Type[]){end->type, start->type}, NULL, 2}, t->err));
    *out = (Interval){0};
    for (int i = 0; i < PART_COUNT; i++)
        TRY(out->parts[i] = term_call(t, BYTES("age_field"), TERM_LIST(end, start, bigint(t, i))));
    return true;
}

/* Constant text, or PostgreSQL's idiom n || ' days'. */
static bool bind_from_text(Binder *b, const Node *node, Interval *out) {
    Terms *t = &b->terms;
    const Expr *text = bind_expression(b, node), *unit = NULL;
    TimePeriod length;
    TRY(text);
    if (is_text_constant(text) && !text->value.null) {
        if (interval_parse(text->value.text, (Bytes){0}, &length)) return of_constant(t, length, out);
        interval_unreadable(text->value.text, t->err);
        return false;
    }
    if (is_call(node, "||", 2)) TRY(unit = bind_expression(b, node->args[1]));
    if (unit && is_text_constant(unit) && !unit->value.null && interval_unit(ascii_trim(unit->value.text), &length)) {
        const Node *count = node->args[0];
        bool is_spelt = count->kind == NODE_CAST && count->cast.type.id == TYPE_VARCHAR;
        return of_constant(t, length, out) && scale_by(b, out, is_spelt ? count->args[0] : count);
    }
    error_set(t->err, ERR_UNSUPPORTED, "only constant text can be cast to an interval");
    error_hint(t->err, "write n * INTERVAL '1 day'");
    return false;
}

/* For a node that node_is_interval accepts. */
static bool bind_interval(Binder *b, const Node *node, Interval *out) {
    Terms *t = &b->terms;
    if (node->kind == NODE_INTERVAL)
        return of_constant(t, node->interval, out) && (!node->arg_count || scale_by(b, out, node->args[0]));
    if (node->kind == NODE_TO_INTERVAL) return bind_from_text(b, node->args[0], out);
    if (node->call.name.size > 1) return bind_age(b, node, out);
    if (is_call(node, "*", 2)) {
        bool on_left = node_is_interval(node->args[0]);
        return bind_interval(b, node->args[!on_left], out) && scale_by(b, out, node->args[on_left]);
    }
    TRY(bind_interval(b, node->args[node->arg_count - 1], out));
    if (node->call.name.data[0] == '-') TRY(scale(t, out, bigint(t, -1)));
    if (node->arg_count == 1) return true;
    Interval left;
    TRY(bind_interval(b, node->args[0], &left));
    for (int i = 0; i < PART_COUNT; i++)
        if (!is_zero(left.parts[i]))
            TRY(out->parts[i] = is_zero(out->parts[i])
                                    ? left.parts[i]
                                    : term_call(t, BYTES("+"), TERM_LIST(left.parts[i], out->parts[i])));
    return true;
}

/* Also takes the difference of two times. When the node is neither, the parts are left NULL. */
static bool bind_if_interval(Binder *b, const Node *node, Interval *out) {
    *out = (Interval){0};
    if (node_is_interval(node)) return bind_interval(b, node, out);
    if (!is_call(node, "-", 2) || node_is_interval(node->args[1])) return true;
    const Expr *end = bind_expression(b, node->args[0]), *start = end ? bind_expression(b, node->args[1]) : NULL;
    TRY(start);
    if (end->type.id != TYPE_TIMESTAMP && start->type.id != TYPE_TIMESTAMP) return true;
    TRY(of_constant(&b->terms, (TimePeriod){0}, out));
    out->elapsed = true;
    return (out->parts[MICROS] = term_expand(&b->terms, "date_diff('microsecond', $1, $2)", TERM_LIST(start, end)));
}

/* In microseconds, as PostgreSQL compares intervals. */
static const Expr *length_of(Terms *t, const Interval *interval) {
    if (is_zero(interval->parts[MONTHS]) && is_zero(interval->parts[DAYS])) return interval->parts[MICROS];
    return term_expand(t, "($1 * 30 + $2) * 86400000000 + $3", interval->parts, PART_COUNT);
}

const Expr *bind_shift(Binder *b, const Node *time, const Node *node, bool backwards) {
    Terms *t = &b->terms;
    const Expr *start = bind_expression(b, time);
    Interval by;
    TRY(start && bind_interval(b, node, &by) && (!backwards || scale(t, &by, bigint(t, -1))));
    return term_call(t, BYTES("add_interval"), TERM_LIST(start, by.parts[MONTHS], by.parts[DAYS], by.parts[MICROS]));
}

const Expr *bind_interval_as_text(Binder *b, const Node *node) {
    Interval interval;
    TRY(bind_interval(b, node, &interval));
    return term_expand(&b->terms, "$1 || ' months ' || $2 || ' days ' || $3 || ' microseconds'", interval.parts,
                       PART_COUNT);
}

const Expr *bind_interval_comparison(Binder *b, const Node *left, Comparison comparison, const Node *right) {
    const Expr *lengths[2];
    for (int i = 0; i < 2; i++) {
        Interval side;
        TRY(bind_if_interval(b, i ? right : left, &side));
        if (!side.parts[MONTHS]) {
            error_set(b->terms.err, ERR_INVALID,
                      "an interval can be compared only with another, or with the difference of two timestamps");
            return NULL;
        }
        TRY(lengths[i] = length_of(&b->terms, &side));
    }
    return term_compare(&b->terms, lengths[0], comparison, lengths[1]);
}

/* Of the months, the days and the microseconds. A year of an epoch has 365.25 days. */
static const char *const part_formulas[UNIT_COUNT] = {
    [UNIT_MICROSECOND] = "$3 % 60000000",
    [UNIT_MILLISECOND] = "div($3 % 60000000, 1000)",
    [UNIT_SECOND] = "div($3 % 60000000, 1000000)",
    [UNIT_MINUTE] = "div($3 % 3600000000, 60000000)",
    [UNIT_HOUR] = "div($3, 3600000000)",
    [UNIT_DAY] = "$2",
    [UNIT_MONTH] = "$1 % 12",
    [UNIT_QUARTER] = "div($1 % 12, 3) + 1",
    [UNIT_YEAR] = "div($1, 12)",
    [UNIT_DECADE] = "div($1, 120)",
    [UNIT_CENTURY] = "div($1, 1200)",
    [UNIT_MILLENNIUM] = "div($1, 12000)",
    [UNIT_EPOCH] = "div($1, 12) * 31557600 + ($1 % 12 * 30 + $2) * 86400 + $3 / 1000000",
};

bool bind_interval_part(Binder *b, const Expr *unit_name, const Node *node, const Expr **part) {
    Terms *t = &b->terms;
    Interval interval;
    *part = NULL;
    TRY(unit_name && bind_if_interval(b, node, &interval));
    const Expr **parts = interval.parts;
    if (!parts[MONTHS]) return true;
    const Value *constant = is_constant(unit_name) && !unit_name->value.null ? &unit_name->value : NULL;
    TimeUnit unit;
    TRY(resolve_unit(&(Signature){.constants = &constant}, false, &unit, t->err));
    if (!part_formulas[unit])
        return error_set(t->err, ERR_INVALID, "an interval has no part \"%.*s\"", BYTES_SHOWN(unit_name->value.text));
    if (interval.elapsed && unit == UNIT_EPOCH) return (*part = term_expand(t, "$3 / 1000000", parts, PART_COUNT));
    if (interval.elapsed) {
        parts[MONTHS] = term_expand(t, "$1 * 0", &parts[MICROS], 1); /* NULL when a time is. */
        parts[DAYS] = term_expand(t, "div($1, 86400000000)", &parts[MICROS], 1);
        parts[MICROS] = term_expand(t, "$1 % 86400000000", &parts[MICROS], 1);
    } else if (unit != UNIT_EPOCH) {
        /* A NULL in any part makes the whole interval NULL. */
        for (int i = 0; i < PART_COUNT; i++)
            TRY(parts[i] = term_expand(t, "$4 + ($1 * 0 + $2 * 0 + $3 * 0)",
                                       TERM_LIST(parts[0], parts[1], parts[2], parts[i])));
    }
    return (*part = term_expand(t, part_formulas[unit], parts, PART_COUNT));
}
