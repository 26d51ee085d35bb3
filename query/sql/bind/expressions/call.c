/* Calls and operators: those that are not plain functions are rewritten here, and the registry has the rest. */
#include "base/text/ascii.h"
#include "query/sql/bind/binder.h"

static bool bind_arguments(Binder *b, const Node *node, bool branches, const Expr ***args) {
    TRY(*args = ARENA_ARRAY(b->terms.arena, const Expr *, node->arg_count + 1, b->terms.err));
    b->terms.branch_depth += branches;
    for (uint32_t i = 0; i < node->arg_count; i++) TRY((*args)[i] = bind_expression(b, node->args[i]));
    b->terms.branch_depth -= branches;
    return true;
}

static const Expr *bind_arithmetic(Binder *b, const Node *node, Bytes symbol) {
    bool adds = symbol.data[0] == '+';
    if (node->arg_count == 2 && (adds || symbol.data[0] == '-') && node_is_interval(node->args[1]))
        return bind_shift(b, node->args[0], node->args[1], !adds);
    if (node->arg_count == 2 && adds && node_is_interval(node->args[0]))
        return bind_shift(b, node->args[1], node->args[0], false);
    const Expr **args;
    TRY(bind_arguments(b, node, false, &args));
    if (node->arg_count == 2 && symbol.data[0] == '-' && args[0]->type.id == TYPE_TIMESTAMP &&
        type_is_time(args[1]->type)) {
        error_set(b->terms.err, ERR_UNSUPPORTED,
                  "the difference of timestamps is an interval, which cannot be a value");
        error_hint(b->terms.err, "for a number of seconds write epoch(a - b), or use date_diff(unit, b, a)");
        return NULL;
    }
    for (uint32_t i = 0; node->arg_count == 2 && i < 2; i++)
        if (type_is_number(args[!i]->type) || args[!i]->type.id == TYPE_MIXED)
            TRY(args[i] = term_adapt(&b->terms, args[i], TYPE(DOUBLE)));
    for (uint32_t i = 0; i < node->arg_count; i++)
        if (args[i]->type.id == TYPE_MIXED) args[i] = term_mixed_number(&b->terms, args[i]);
    return term_call(&b->terms, node->call.name, args, node->arg_count);
}

static const Expr *build_if(Terms *t, const Expr **args, uint32_t count) {
    args[0] = term_condition(t, args[0], "IF");
    if (count == 2) args[2] = term_constant(t, value_null(TYPE(NULL)));
    return term_case(t, args, 3);
}

static const Expr *build_nullif(Terms *t, const Expr **args, uint32_t count) {
    const Expr *equal = term_compare(t, args[0], COMPARE_EQUAL, args[1]);
    TRY(equal);
    const Expr *null = term_constant(t, value_null(TYPE(NULL)));
    return term_case(t, TERM_LIST(equal, null, args[0]));
}

/* Those that evaluate only some of their arguments. */
static const struct Conditional {
    const char *name, *alias, *usage, *doc;
    uint32_t fewest, most;
    const Expr *(*build)(Terms *t, const Expr **args, uint32_t count);
} conditionals[] = {
    {"coalesce", NULL, "coalesce(value, fallback, ...)", "The first value that is not NULL.", 1, UINT32_MAX,
     term_coalesce},
    {"ifnull", "nvl", "ifnull(value, fallback)", "The value, or the fallback when it is NULL.", 2, 2, term_coalesce},
    {"if", NULL, "if(condition, then, else)", "One value when a condition is true, and otherwise the other.", 2, 3,
     build_if},
    {"nullif", NULL, "nullif(value, other)", "The value, or NULL when it equals the other.", 2, 2, build_nullif},
};

/* Those that need the query's GROUP BY. */
static const struct {
    BuiltForm form;
    const Expr *(*bind)(Binder *b, const Node *node);
} of_groups[] = {
    {{"grouping", "grouping_id", "Groups", "grouping(key, ...)",
      "A bit for each key, the last lowest, that is 1 where the row's grouping set lacks it."},
     bind_grouping_call},
    {{"time_bucket_gapfill", NULL, "Groups", "time_bucket_gapfill(interval, time[, origin or zone][, start, finish])",
      "In GROUP BY: time_bucket, with a group for each bucket that has no rows."},
     bind_gap_fill},
    {{"locf", NULL, "Groups", "locf(x)",
      "With time_bucket_gapfill: x, or where it is NULL its value in the last bucket that has one."},
     bind_locf},
    {{"interpolate", NULL, "Groups", "interpolate(x)",
      "With time_bucket_gapfill: x, or where it is NULL a DOUBLE on the line between the nearest values."},
     bind_interpolate},
};

bool built_form_at(uint32_t index, BuiltForm *form) {
    if (index < COUNT_OF(of_groups)) return *form = of_groups[index].form, true;
    index -= COUNT_OF(of_groups);

    TRY(index < COUNT_OF(conditionals));
    const struct Conditional *own = &conditionals[index];
    *form = (BuiltForm){own->name, own->alias, "Conditionals", own->usage, own->doc};
    return true;
}

static const Expr *bind_conditional(Binder *b, const struct Conditional *form, const Node *node) {
    if (node->arg_count < form->fewest || node->arg_count > form->most) {
        error_set(b->terms.err, ERR_INVALID, "function \"%.*s\" cannot take %u argument%s",
                  BYTES_SHOWN(node->call.name), node->arg_count, node->arg_count == 1 ? "" : "s");
        error_hint(b->terms.err, "write %s", form->usage);
        return NULL;
    }
    const Expr **args;
    return bind_arguments(b, node, true, &args) ? form->build(&b->terms, args, node->arg_count) : NULL;
}

/* The registry has suggested among its own functions; it does not know those that the binder builds. */
static void suggest_other_names(Bytes name, Error *err) {
    Suggestion suggestion = {.word = name};
    BuiltForm form;
    for (uint32_t i = 0; built_form_at(i, &form); i++) {
        suggestion_offer(&suggestion, bytes_of(form.name));
        if (form.alias) suggestion_offer(&suggestion, bytes_of(form.alias));
    }
    const Function *entry;
    for (uint32_t i = 0; (entry = aggregate_entry(i)); i++) {
        suggestion_offer(&suggestion, bytes_of(entry->name));
        for (size_t alias = 0; alias < FUNCTION_MAX_ALIASES && entry->aliases[alias]; alias++)
            suggestion_offer(&suggestion, bytes_of(entry->aliases[alias]));
    }
    for (uint32_t i = 0; (entry = window_entry(i)); i++) suggestion_offer(&suggestion, bytes_of(entry->name));
    if (!err->hint[0] || suggestion.distance <= 1) error_suggest(err, &suggestion);
}

static const Expr *unknown_function(Binder *b, Bytes name) {
    Error *err = b->terms.err;
    TRY(check_needs_no_window(b, name));
    /* A hidden function is the binder's alone. For any other name, the registry words the error. */
    if (function_find(name, 0) || function_resolve(name, &(Signature){0}, err))
        error_set(err, ERR_INVALID, "unknown function \"%.*s\"", BYTES_SHOWN(name));
    suggest_other_names(name, err);
    return NULL;
}

static const Expr *not_an_aggregate(Binder *b, const Node *node) {
    Error *err = b->terms.err;
    TRY(check_needs_no_window(b, node->call.name));
    error_set(err, ERR_INVALID, "there is no aggregate \"%.*s\", and only aggregates take %s",
              BYTES_SHOWN(node->call.name),
              node->call.star       ? "*"
              : node->call.distinct ? "DISTINCT"
              : node->call.filter   ? "FILTER"
                                    : "ORDER BY");
    suggest_other_names(node->call.name, err);
    return NULL;
}

/* A cast makes text a JSON string, but in `text::json -> 'a'` it is plainly meant to be parsed. */
static const Expr *bind_document(Binder *b, const Node *node) {
    if (node->kind != NODE_CAST || node->cast.type.id != TYPE_JSON) return bind_expression(b, node);
    const Expr *inner = bind_expression(b, node->args[0]);
    return inner && node->cast.lenient ? term_call(&b->terms, BYTES("try_parse_json"), TERM_LIST(inner)) : inner;
}

static const Expr *bind_function(Binder *b, const Node *node, const Function *function) {
    if (strchr("+-*/%", function->name[0]) && !function->name[1])
        return bind_arithmetic(b, node, bytes_of(function->name));
    const Expr **args = ARENA_ARRAY(b->terms.arena, const Expr *, node->arg_count + 1, b->terms.err), *part = NULL;
    TRY(args);
    if (!strcmp(function->name, "date_part") && node->arg_count == 2)
        TRY(bind_interval_part(b, bind_expression(b, node->args[0]), node->args[1], &part));
    if (!strcmp(function->name, "epoch") && node->arg_count == 1)
        TRY(bind_interval_part(b, term_constant(&b->terms, value_varchar(BYTES("epoch"))), node->args[0], &part));
    if (part) return part;
    for (uint32_t i = 0; i < node->arg_count; i++) {
        const Node *arg = node->args[i];
        if (function->flags & FN_TAKES_INTERVAL && node_is_interval(arg))
            TRY(args[i] = bind_interval_as_text(b, arg));
        else
            TRY(args[i] = !i && function->flags & FN_READS_JSON ? bind_document(b, arg) : bind_expression(b, arg));
    }
    if (!strcmp(function->name, "timezone")) TRY(check_time_zone_operand(b, node, args));
    Bytes name = function_for_types(node->call.name, args, node->arg_count);
    return range_of_like(&b->terms, term_call(&b->terms, name, args, node->arg_count));
}

const Expr *bind_call(Binder *b, const Node *node) {
    Bytes name = node->call.name;
    const AggregateForm *aggregate = aggregate_find(name);
    if (aggregate) return bind_aggregate_in_scope(b, aggregate, node);
    if (node->call.star || node->call.distinct || node->call.filter || node->call.order)
        return not_an_aggregate(b, node);
    for (size_t i = 0; i < COUNT_OF(conditionals); i++)
        if (ascii_is_word(name, conditionals[i].name) ||
            (conditionals[i].alias && ascii_is_word(name, conditionals[i].alias)))
            return bind_conditional(b, &conditionals[i], node);
    for (size_t i = 0; i < COUNT_OF(of_groups); i++)
        if (ascii_is_word(name, of_groups[i].form.name) ||
            (of_groups[i].form.alias && ascii_is_word(name, of_groups[i].form.alias)))
            return of_groups[i].bind(b, node);
    if (ascii_is_word(name, "unnest")) return bind_unnest_call(b, node);
    return function_exists(name) ? bind_function(b, node, function_find(name, 0)) : unknown_function(b, name);
}
