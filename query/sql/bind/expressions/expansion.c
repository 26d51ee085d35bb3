/* Functions that are written in SQL, in terms of others. */
#include "base/text/ascii.h"
#include "query/sql/bind/terms.h"
#include "query/sql/parse/parser.h"

typedef struct {
    Terms *terms;
    const Expr *const *args;
    uint32_t count;
    uint32_t repeated; /* The parameter that stands for all the arguments from it on, if any. */
} Expansion;

static const Expr *expand(const Expansion *e, const Node *node);

/* A parameter with no argument is left out. */
static bool expand_arguments(const Expansion *e, const Node *node, const Expr **args, uint32_t *count) {
    for (uint32_t i = 0; i < node->arg_count; i++) {
        const Node *arg = node->args[i];
        if (arg->kind != NODE_PARAMETER) {
            TRY(args[(*count)++] = expand(e, arg));
            continue;
        }
        uint32_t end = arg->parameter == e->repeated ? e->count : MIN(arg->parameter + 1, e->count);
        for (uint32_t given = arg->parameter; given < end; given++) args[(*count)++] = e->args[given];
    }
    return true;
}

static const Expr *expand(const Expansion *e, const Node *node) {
    Terms *t = e->terms;
    const Expr **args = ARENA_ARRAY(t->arena, const Expr *, node->arg_count + e->count + 1, t->err);
    uint32_t count = 0;
    TRY(args && expand_arguments(e, node, args, &count));
    switch (node->kind) {
    case NODE_LITERAL: return term_constant(t, node->value);
    case NODE_PARAMETER: return e->args[node->parameter];
    case NODE_CAST: return (node->cast.lenient ? term_try_cast : term_cast)(t, args[0], node->cast.type);
    case NODE_AND: return term_logic(t, EXPR_AND, args, count);
    case NODE_NOT: return term_not(t, args[0]);
    case NODE_IS_NULL: return term_is_null(t, args[0]);
    case NODE_COMPARE: return range_of_comparison(t, term_compare(t, args[0], node->comparison, args[1]));
    case NODE_CASE: return term_case(t, args, count);
    default:
        ASSERT(node->kind == NODE_CALL);
        if (ascii_is_word(node->call.name, "coalesce")) return term_coalesce(t, args, count);
        return term_call(t, node->call.name, args, count);
    }
}

static const Expr *expand_text(const Expansion *e, const char *sql) {
    for (uint32_t i = 0; i < e->count; i++) TRY(e->args[i]);
    Parser p = {.text = bytes_of(sql), .token.text.data = sql, .arena = e->terms->arena, .err = e->terms->err};
    parser_advance(&p);
    const Node *node = parse_expression(&p);
    return node ? expand(e, node) : NULL;
}

const Expr *term_expand(Terms *t, const char *sql, const Expr *const *args, uint32_t count) {
    return expand_text(&(Expansion){t, args, count, UINT32_MAX}, sql);
}

const Expr *term_expand_call(Terms *t, const Function *function, const Expr *const *args, uint32_t count) {
    uint32_t repeated = function->variadic ? function_declared_count(function) - 1 : UINT32_MAX;
    const Expr *expr = expand_text(&(Expansion){t, args, count, repeated}, function->expansion);
    if (!expr && t->err->code == ERR_INVALID && !(function->flags & FN_HIDDEN))
        error_context(t->err, "in %s", function->name);
    return expr;
}
