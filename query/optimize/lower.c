/* From Rels back to a Plan: ids become positions, each operator keeps only the columns that are read above it, and a
 * join gets its keys and holds its smaller side. */
#include "query/optimize/passes.h"

/* To turn an outer, semi or anti join around, its right side must be this many times larger than its left. */
enum { WORTH_TURNING = 2 };

typedef struct {
    Mapper mapper;
    Optimizer *o;
    uint32_t clock, operator_count; /* A column is needed by whatever is entered after it was first read. */
} Lowerer;

typedef struct {
    const Plan *plan;
    Exprs columns;
} Lowered;

static bool note_reads(void *lowerer, const Expr *expr) {
    Lowerer *l = lowerer;
    if (expr->kind == EXPR_COLUMN && !l->o->columns[expr->column].needed_since)
        l->o->columns[expr->column].needed_since = l->clock;
    for (uint32_t i = 0; i < expr->arg_count; i++) note_reads(l, expr->args[i]);
    return false;
}

static bool is_needed(const Lowerer *l, const Expr *column, uint32_t when) {
    uint32_t since = l->o->columns[column->column].needed_since;
    return since && since <= when;
}

static const Expr *to_position(Mapper *mapper, Optimizer *o, const Expr *column) {
    return expr_column(o->columns[column->column].place, column->type, o->arena, o->err);
}

/* From now on, expressions are mapped onto these columns and then those. */
static void read_from(Lowerer *l, Exprs first, Exprs second) {
    uint32_t place = 0;
    l->mapper = (Mapper){to_position};
    EACH_EXPR (column, first) l->o->columns[column->column].place = place++;
    EACH_EXPR (column, second) l->o->columns[column->column].place = place++;
}

static Plan *add_operator(Lowerer *l, PlanKind kind, const Plan *input, double rows) {
    if (++l->operator_count > PLAN_MAX_OPERATORS) {
        plan_too_large(l->o->err);
        return NULL;
    }
    Plan *plan = plan_make(kind, input, l->o->arena, l->o->err);
    if (plan) plan->estimated_rows = (uint64_t)rows;
    return plan;
}

static bool set_exprs(Lowerer *l, Plan *plan, Exprs exprs) {
    TRY(plan && map_exprs(l->o, &l->mapper, &exprs));
    plan->exprs = exprs.items;
    plan->expr_count = exprs.count;
    return plan_derive_types(plan, l->o->arena, l->o->err);
}

static bool set_filter(Lowerer *l, Plan *plan, Exprs conditions) {
    return plan && (!conditions.count || ((plan->filter = make_logic(l->o, EXPR_AND, conditions)) &&
                                          map_expr(l->o, &l->mapper, &plan->filter)));
}

/* Gives the lowered plan just these columns, whose values are `exprs`. */
static bool project(Lowerer *l, Lowered *lowered, Exprs columns, Exprs exprs) {
    bool is_same = exprs.count == lowered->columns.count;
    for (uint32_t i = 0; is_same && i < exprs.count; i++) is_same = exprs.items[i] == lowered->columns.items[i];
    read_from(l, lowered->columns, (Exprs){0});
    lowered->columns = columns;
    if (is_same) return true;
    Plan *plan = add_operator(l, PLAN_PROJECT, lowered->plan, (double)lowered->plan->estimated_rows);
    return set_exprs(l, plan, exprs) && (lowered->plan = plan);
}

static bool list_needed(const Lowerer *l, Exprs columns, uint32_t when, Exprs *needed) {
    EACH_EXPR (column, columns) TRY(!is_needed(l, column, when) || exprs_add(l->o, needed, column));
    return true;
}

static bool lower(Lowerer *l, const Rel *rel, Lowered *out);

/* For an operator that stores or sends its input. */
static bool lower_narrow(Lowerer *l, const Rel *rel, uint32_t when, Lowered *out) {
    Exprs needed = {0};
    return lower(l, rel, out) && list_needed(l, out->columns, when, &needed) && project(l, out, needed, needed);
}

static bool lower_scan(Lowerer *l, const Rel *scan, const Rel *filtered, Lowered *out) {
    Optimizer *o = l->o;
    Plan *plan = add_operator(l, PLAN_SCAN, NULL, filtered->rows);
    *out = (Lowered){plan};
    TRY(plan && list_needed(l, scan->made, l->clock, &out->columns));
    const char **paths = ARENA_ARRAY(o->arena, const char *, out->columns.count, o->err);
    Type *types = ARENA_ARRAY(o->arena, Type, out->columns.count, o->err);
    TRY((plan->paths = paths) && (plan->types = types));
    plan->table = scan->origin->table;
    EACH_EXPR (column, out->columns) {
        paths[plan->column_count] = scan->origin->paths[o->columns[column->column].position];
        types[plan->column_count++] = column->type;
    }
    read_from(l, out->columns, (Exprs){0});
    return set_filter(l, plan, filtered->conditions);
}

/* Drops the columns of a projection, an aggregate or a union that nothing reads. Keys decide the rows, so they stay. */
static bool drop_unread(const Lowerer *l, Rel *rel) {
    Optimizer *o = l->o;
    Rel all = *rel;
    Aggregate *aggregates = NULL;
    rel->made = rel->exprs = rel->right_columns = (Exprs){0};
    rel->aggregate_count = 0;
    for (uint32_t i = 0; i < all.made.count; i++) {
        bool has_expr = i < all.exprs.count;
        if (!is_needed(l, all.made.items[i], l->clock) && !(has_expr && all.kind == PLAN_AGGREGATE)) continue;
        TRY(exprs_add(o, &rel->made, all.made.items[i]));
        TRY(has_expr
                ? exprs_add(o, &rel->exprs, all.exprs.items[i])
                : ARENA_PUSH(o->arena, aggregates, rel->aggregate_count, all.aggregates[i - all.exprs.count], o->err));
        TRY(!all.right || exprs_add(o, &rel->right_columns, all.right_columns.items[i]));
    }
    rel->aggregates = aggregates;
    return true;
}

static bool should_turn(const Lowerer *l, const Rel *join) {
    JoinKind kind = join->join.kind;
    TRY(!l->o->options.keep_join_order && !l->o->options.keep_sides && !join->join.order && kind != JOIN_SINGLE &&
        kind != JOIN_MARK);
    return join->right->rows > join->input->rows * (kind == JOIN_INNER || kind == JOIN_FULL ? 1 : WORTH_TURNING);
}

static bool map_keys(Lowerer *l, Exprs side, bool is_right, JoinKey *keys, uint32_t count, JoinKey *ordered) {
    read_from(l, side, (Exprs){0});
    for (uint32_t i = 0; i <= count; i++) {
        JoinKey *key = i < count ? &keys[i] : ordered;
        TRY(map_expr(l->o, &l->mapper, is_right ? &key->right : &key->left));
    }
    return true;
}

static bool lower_join(Lowerer *l, Rel rel, Lowered *out) {
    Optimizer *o = l->o;
    Lowered left, right;
    uint32_t now = l->clock;
    if (should_turn(l, &rel)) TRY(rel_turn(o, &rel));
    TRY(lower_narrow(l, rel.input, now, &left) && lower_narrow(l, rel.right, now, &right));
    Plan *plan = add_operator(l, PLAN_JOIN, left.plan, rel.rows);
    Join *join = ARENA_ARRAY(o->arena, Join, 1, o->err);
    JoinKey *keys = ARENA_ARRAY(o->arena, JoinKey, rel.join.key_count + rel.conditions.count, o->err);
    TRY(plan && join && keys);
    *join = rel.join;
    copy_bytes(keys, join->keys, join->key_count * sizeof *keys);
    join->keys = keys;
    Exprs others = {0};
    EACH_EXPR (condition, rel.conditions) {
        if (!o->options.skip_join_keys &&
            split_equality(condition, rel.input->columns, rel.right->columns, &keys[join->key_count]))
            join->key_count++;
        else
            TRY(exprs_add(o, &others, condition));
    }
    TRY(map_keys(l, left.columns, false, keys, join->key_count, &join->ordered) &&
        map_keys(l, right.columns, true, keys, join->key_count, &join->ordered));
    read_from(l, left.columns, right.columns);
    plan->right = right.plan;
    plan->join = join;
    *out = (Lowered){plan};
    return set_filter(l, plan, others) && map_expr(o, &l->mapper, &join->test) &&
           plan_derive_types(plan, o->arena, o->err) &&
           (join->kind >= JOIN_RIGHT_SEMI || exprs_add_all(o, &out->columns, left.columns)) &&
           ((join->kind >= JOIN_SEMI && join->kind <= JOIN_MARK) || exprs_add_all(o, &out->columns, right.columns)) &&
           exprs_add_all(o, &out->columns, rel.made);
}

static bool lower_union(Lowerer *l, const Rel *rel, Lowered *out) {
    Lowered right;
    TRY(lower(l, rel->input, out) && project(l, out, rel->made, rel->exprs) && lower(l, rel->right, &right) &&
        project(l, &right, rel->made, rel->right_columns));
    Plan *plan = add_operator(l, PLAN_UNION, out->plan, rel->rows);
    TRY(out->plan = plan);
    plan->right = right.plan;
    return true;
}

static bool lower_project(Lowerer *l, const Rel *rel, uint32_t entered, Lowered *out) {
    Exprs columns = {0}, exprs = {0};
    TRY(lower(l, rel->input, out));
    return !rel->made.count || (list_needed(l, out->columns, entered, &columns) &&
                                exprs_add_all(l->o, &exprs, columns) && exprs_add_all(l->o, &exprs, rel->exprs) &&
                                exprs_add_all(l->o, &columns, rel->made) && project(l, out, columns, exprs));
}

static bool set_order(Lowerer *l, Plan *plan, const Rel *rel) {
    SortKey *order = ARENA_ARRAY(l->o->arena, SortKey, rel->exprs.count, l->o->err);
    TRY(plan->order = order);
    EACH_EXPR (column, rel->exprs) {
        order[plan->order_count] = rel->origin->order[plan->order_count];
        order[plan->order_count++].column = l->o->columns[column->column].place;
    }
    plan->limit = rel->origin->limit;
    plan->offset = rel->origin->offset;
    return true;
}

static bool lower_on_input(Lowerer *l, Rel rel, Lowered *out) {
    TRY(rel.kind == PLAN_SORT || rel.kind == PLAN_WINDOW ? lower_narrow(l, rel.input, l->clock, out)
                                                         : lower(l, rel.input, out));
    Plan *plan = add_operator(l, rel.kind, out->plan, rel.rows);
    TRY(out->plan = plan);
    read_from(l, out->columns, (Exprs){0});
    if (rel.kind == PLAN_FILTER) return set_filter(l, plan, rel.conditions);
    if (rel.kind == PLAN_SORT || rel.kind == PLAN_LIMIT) return set_order(l, plan, &rel);
    Exprs exprs = rel.exprs, columns = {0};
    TRY(rel_map(l->o, &l->mapper, &rel) &&
        (rel.kind == PLAN_AGGREGATE || exprs_add_all(l->o, &columns, out->columns)) &&
        exprs_add_all(l->o, &columns, rel.made));
    out->columns = columns;
    plan->aggregates = rel.aggregates;
    plan->aggregate_count = rel.aggregate_count;
    if (rel.kind == PLAN_WINDOW) plan->window = rel.origin->window;
    plan->keeps_empty = rel.kind == PLAN_UNNEST && rel.origin->keeps_empty;
    return set_exprs(l, plan, exprs);
}

static bool lower(Lowerer *l, const Rel *rel, Lowered *out) {
    Rel kept = *rel;
    uint32_t entered = l->clock;
    if (rel->kind == PLAN_WINDOW) {
        Exprs read = {0};
        TRY(list_needed(l, rel->made, entered, &read));
        if (!read.count) return lower(l, rel->input, out);
    }
    if (rel->kind == PLAN_PROJECT || rel->kind == PLAN_AGGREGATE || rel->kind == PLAN_UNION) TRY(drop_unread(l, &kept));
    l->clock++;
    rel_any_expr(&kept, note_reads, l);
    switch (rel->kind) {
    case PLAN_ONE_ROW:
    case PLAN_KEPT:
    case PLAN_VALUES: *out = (Lowered){rel->origin, rel->made}; return true;
    case PLAN_SCAN: return lower_scan(l, rel, rel, out);
    case PLAN_JOIN: return lower_join(l, kept, out);
    case PLAN_UNION: return lower_union(l, &kept, out);
    case PLAN_PROJECT: return lower_project(l, &kept, entered, out);
    default:
        return rel->kind == PLAN_FILTER && rel->input->kind == PLAN_SCAN ? lower_scan(l, rel->input, rel, out)
                                                                         : lower_on_input(l, kept, out);
    }
}

const Plan *rel_lower(Optimizer *o, const Rel *rel, Exprs columns) {
    Lowerer lowerer = {.o = o, .clock = 1};
    Lowered lowered;
    for (uint32_t i = 0; i < o->column_count; i++) o->columns[i].needed_since = 0;
    EACH_EXPR (column, columns) note_reads(&lowerer, column);
    return lower(&lowerer, rel, &lowered) && project(&lowerer, &lowered, columns, columns) ? lowered.plan : NULL;
}
