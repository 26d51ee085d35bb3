/* From a Plan to Rels: positions become ids, and projections that only choose columns disappear. */
#include "query/optimize/passes.h"

/* The left columns of the lateral joins around an operator, innermost first. */
typedef struct Scope {
    const struct Scope *outer;
    Exprs columns;
} Scope;

typedef struct {
    Mapper mapper;
    Exprs columns;
    const Scope *scope;
} Lifter;

static const Expr *lift_column(Mapper *mapper, Optimizer *o, const Expr *column) {
    const Lifter *lifter = (Lifter *)mapper;
    if (column->kind == EXPR_COLUMN) return lifter->columns.items[column->column];
    const Scope *scope = lifter->scope;
    for (uint32_t depth = 1; scope && depth < column->depth; depth++) scope = scope->outer;
    ASSERT(scope);
    return scope->columns.items[column->column];
}

static Lifter lifter_make(Exprs columns, const Scope *scope) { return (Lifter){{lift_column}, columns, scope}; }

/* Gives the operator a column for each of the plan's from `first` on. */
static bool make_columns(Optimizer *o, const Plan *plan, uint32_t first, Rel *rel) {
    for (uint32_t i = first; i < plan->column_count; i++) {
        bool is_like_expr = plan->kind != PLAN_UNNEST && plan->kind != PLAN_WINDOW && i < rel->exprs.count;
        TRY(exprs_add(o, &rel->made, new_column(o, plan->types[i], is_like_expr ? rel->exprs.items[i] : NULL)));
        if (plan->kind == PLAN_SCAN) o->columns[o->column_count - 1] = (ColumnInfo){plan, i};
    }
    return true;
}

static const Rel *lift(Optimizer *o, const Plan *plan, const Scope *scope, Exprs *columns);

static const Rel *lift_filter(Optimizer *o, const Rel *input, const Expr *filter, Lifter lifter) {
    Exprs conditions = {0};
    TRY(input && map_expr(o, &lifter.mapper, &filter) && exprs_add_parts(o, &conditions, EXPR_AND, filter));
    return rel_filter(o, input, conditions);
}

static const Rel *lift_project(Optimizer *o, const Rel *rel, Exprs *columns) {
    Exprs made = {0}, values = {0};
    *columns = (Exprs){0};
    EACH_EXPR (expr, rel->exprs) {
        /* A copy of an outer column is NULL where an outer join finds no row, so it is not that column. */
        bool is_own = expr->kind == EXPR_COLUMN && set_has(rel->input->columns, expr->column);
        const Expr *column = is_own ? expr : new_column(o, expr->type, expr);
        TRY(exprs_add(o, columns, column) && (is_own || (exprs_add(o, &made, column) && exprs_add(o, &values, expr))));
    }
    return rel_compute(o, rel->input, made, values);
}

static bool has_at_most_one_row(const Rel *rel) {
    if (rel->kind == PLAN_ONE_ROW || (rel->kind == PLAN_AGGREGATE && !rel->exprs.count)) return true;
    if (is_limiting(rel) && rel->origin->limit <= 1) return true;
    return (rel->kind == PLAN_PROJECT || rel->kind == PLAN_FILTER || rel->kind == PLAN_SORT ||
            rel->kind == PLAN_LIMIT) &&
           has_at_most_one_row(rel->input);
}

static bool lift_key(Optimizer *o, JoinKey *key, Lifter *left, Lifter *right) {
    return map_expr(o, &left->mapper, &key->left) && map_expr(o, &right->mapper, &key->right);
}

static bool lift_conditions(Optimizer *o, const Plan *plan, Rel *rel, Lifter left, Lifter right, Lifter pair) {
    const Expr *filter = plan->filter;
    rel->join.key_count = 0;
    for (uint32_t i = 0; i < plan->join->key_count; i++) {
        JoinKey key = plan->join->keys[i];
        TRY(lift_key(o, &key, &left, &right));
        TRY(key.nulls_match ? rel_match(o, rel, (Exprs){&key.left, 1}, (Exprs){&key.right, 1})
                            : exprs_add(o, &rel->conditions, make_equality(o, key.left, key.right)));
    }
    return lift_key(o, &rel->join.ordered, &left, &right) && map_expr(o, &pair.mapper, &rel->join.test) &&
           map_expr(o, &pair.mapper, &filter) && exprs_add_parts(o, &rel->conditions, EXPR_AND, filter);
}

static const Rel *lift_join(Optimizer *o, const Plan *plan, const Scope *scope, Rel rel, Exprs *columns) {
    Exprs left = *columns, right, pair = {0};
    Join *join = &rel.join;
    *join = *plan->join;
    o->has_lateral |= join->lateral;
    TRY(rel.right = lift(o, plan->right, join->lateral ? &(Scope){scope, left} : scope, &right));
    TRY(exprs_add_all(o, &pair, left) && exprs_add_all(o, &pair, right) &&
        lift_conditions(o, plan, &rel, lifter_make(left, scope), lifter_make(right, scope), lifter_make(pair, scope)));
    if (join->kind == JOIN_MARK) {
        *columns = (Exprs){0};
        TRY(make_columns(o, plan, left.count, &rel) && exprs_add_all(o, columns, left) &&
            exprs_add_all(o, columns, rel.made));
    } else {
        *columns = join->kind <= JOIN_SINGLE ? pair : join->kind <= JOIN_ANTI ? left : right;
    }
    if (join->kind == JOIN_SINGLE && has_at_most_one_row(rel.right)) join->kind = JOIN_LEFT;
    if (join->kind == JOIN_RIGHT || join->kind >= JOIN_RIGHT_SEMI) {
        ASSERT(!join->lateral);
        TRY(rel_turn(o, &rel));
    }
    return rel_make(o, rel);
}

/* `columns` start as what the new ones are like, or empty. */
static const Rel *lift_kept(Optimizer *o, const Plan *plan, Exprs *columns) {
    Rel rel = {PLAN_KEPT, .exprs = *columns};
    TRY(make_columns(o, plan, 0, &rel));
    *columns = rel.made;
    return read_kept(o, plan->kept, plan->part, rel.made);
}

static bool refuse_correlated(Optimizer *o, const Plan *named) {
    return error_set(o->err, ERR_UNSUPPORTED, "the recursive query \"%.*s\" cannot read the rows of a query around it",
                     BYTES_SHOWN(*named->kept));
}

static bool keep_step(Optimizer *o, const Plan *named, const Scope *scope) {
    Exprs columns;
    bool keeps = false;
    const Rel *step = lift(o, named->right, scope, &columns);
    TRY(step && can_keep(o, named->kept, step, &keeps));
    return keeps ? keep(o, named->kept, KEPT_NEWEST, step, columns) : refuse_correlated(o, named);
}

static const Rel *lift_named(Optimizer *o, const Plan *named, const Scope *scope, const Rel *query, Exprs *columns) {
    if (find_kept(o, named->kept)) return lift_kept(o, named, columns);
    bool keeps = false;
    if (named->right || o->options.keep_named_rows || !is_repeatable(query))
        TRY(can_keep(o, named->kept, query, &keeps));
    if (!keeps) return !named->right || refuse_correlated(o, named) ? query : NULL;
    TRY(keep(o, named->kept, named->right ? KEPT_SO_FAR : KEPT_ALL, query, *columns) &&
        (!named->right || keep_step(o, named, scope)));
    return lift_kept(o, named, columns);
}

static const Rel *lift(Optimizer *o, const Plan *plan, const Scope *scope, Exprs *columns) {
    Rel rel = {plan->kind, .origin = plan, .exprs = {(const Expr **)plan->exprs, plan->expr_count},
               .aggregates = plan->aggregates, .aggregate_count = plan->aggregate_count};
    *columns = (Exprs){0};
    if (plan->input) TRY(rel.input = lift(o, plan->input, scope, columns));
    Exprs inputs = *columns;
    Lifter lifter = lifter_make(inputs, scope);
    TRY(rel_map(o, &lifter.mapper, &rel));
    switch (plan->kind) {
    case PLAN_FILTER: return lift_filter(o, rel.input, plan->filter, lifter);
    case PLAN_PROJECT: return lift_project(o, &rel, columns);
    case PLAN_JOIN: return lift_join(o, plan, scope, rel, columns);
    case PLAN_NAMED: return lift_named(o, plan, scope, rel.input, columns);
    case PLAN_KEPT: return lift_kept(o, plan, columns);
    case PLAN_SORT:
    case PLAN_LIMIT:
        ASSERT(plan->order_count <= inputs.count);
        for (uint32_t i = 0; i < plan->order_count; i++)
            TRY(exprs_add(o, &rel.exprs, inputs.items[plan->order[i].column]));
        return rel_make(o, rel);
    case PLAN_WINDOW:
    case PLAN_UNNEST:
        *columns = (Exprs){0};
        TRY(make_columns(o, plan, inputs.count, &rel) && exprs_add_all(o, columns, inputs) &&
            exprs_add_all(o, columns, rel.made));
        return rel_make(o, rel);
    case PLAN_UNION:
        rel.exprs = inputs;
        TRY(rel.right = lift(o, plan->right, scope, &rel.right_columns));
        break;
    case PLAN_KEEP:
    case PLAN_EXCHANGE: UNREACHABLE();
    default: break;
    }
    TRY(make_columns(o, plan, 0, &rel));
    *columns = rel.made;
    return lift_filter(o, rel_make(o, rel), plan->filter, lifter_make(rel.made, scope));
}

const Rel *rel_lift(Optimizer *o, const Plan *plan, Exprs *columns) { return lift(o, plan, NULL, columns); }
