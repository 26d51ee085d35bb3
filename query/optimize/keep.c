/* A subtree that is read twice is run twice, so that each reader's filters reach its scans. If the two runs might
 * differ, it is run once instead, ahead of the rest of the plan, and its rows are kept. */
#include "query/optimize/passes.h"

/* How many rows a recursion is guessed to give for each that it starts with. */
enum { RECURSION_GROWTH = 10 };

/* Threads and servers hand over their rows in any order. */
static bool depends_on_order(const Aggregate *aggregate) {
    switch (aggregate->kind) {
    case AGGREGATE_SUM: return aggregate->type.id == TYPE_DOUBLE;
    case AGGREGATE_MIN:
    case AGGREGATE_MAX: return false;
    default: return aggregate->type.id != TYPE_BIGINT;
    }
}

/* A limit, a window and an ASOF join each choose among ties as they come. */
static bool may_differ(const Rel *rel) {
    for (uint32_t i = 0; i < rel->aggregate_count; i++)
        if (depends_on_order(&rel->aggregates[i])) return true;
    return is_limiting(rel) || rel->kind == PLAN_WINDOW || rel->join.order || !rel_is_pure(rel);
}

bool is_repeatable(const Rel *rel) {
    return !rel || (!may_differ(rel) && is_repeatable(rel->input) && is_repeatable(rel->right));
}

static bool reads_unmarked(void *marks, const Expr *expr) {
    if (expr->kind == EXPR_COLUMN) return !set_has(*(ColumnSet *)marks, expr->column);
    for (uint32_t i = 0; i < expr->arg_count; i++)
        if (reads_unmarked(marks, expr->args[i])) return true;
    return false;
}

/* Marks the columns that the tree makes, from its leaves up. */
static bool reads_only_marked(const Rel *rel, const Bytes *name, ColumnSet marks) {
    if (!rel) return true;
    TRY(!(rel->kind == PLAN_KEPT && rel->origin->part != KEPT_ALL && rel->origin->kept != name));
    TRY(reads_only_marked(rel->input, name, marks) && reads_only_marked(rel->right, name, marks));
    EACH_EXPR (column, rel->made) set_add(marks, column->column);
    return !rel_any_expr(rel, reads_unmarked, &marks);
}

bool can_keep(Optimizer *o, const Bytes *name, const Rel *rel, bool *can) {
    ColumnSet marks;
    TRY(set_make(o, (ColumnSet){0}, (ColumnSet){0}, (Exprs){0}, &marks));
    *can = reads_only_marked(rel, name, marks);
    return true;
}

const Plan *find_kept(const Optimizer *o, const Bytes *name) {
    for (uint32_t i = o->keep_count; i--;)
        if (o->keeps[i]->kept == name) return o->keeps[i];
    return NULL;
}

bool keep(Optimizer *o, const Bytes *name, KeptPart part, const Rel *rel, Exprs columns) {
    const Plan *query = rel_optimize(o, rel, columns), *start = find_kept(o, name);
    Plan *plan = query ? plan_make(PLAN_KEEP, NULL, o->arena, o->err) : NULL;
    TRY(plan);
    plan->right = query;
    plan->kept = name;
    plan->part = part;
    plan->estimated_rows = MAX(start ? start->estimated_rows * RECURSION_GROWTH : query->estimated_rows, 1);
    return ARENA_PUSH(o->arena, o->keeps, o->keep_count, plan, o->err);
}

const Rel *read_kept(Optimizer *o, const Bytes *name, KeptPart part, Exprs made) {
    const Plan *kept = find_kept(o, name);
    Plan *plan = plan_make(PLAN_KEPT, NULL, o->arena, o->err);
    TRY(plan);
    plan->types = kept->right->types;
    plan->column_count = kept->right->column_count;
    plan->estimated_rows = kept->estimated_rows;
    plan->kept = name;
    plan->part = part;
    return rel_make(o, (Rel){PLAN_KEPT, .origin = plan, .made = made});
}

static bool list_columns(Optimizer *o, const Rel *rel, Exprs *columns) {
    bool passes = rel->input && rel->kind != PLAN_AGGREGATE && rel->kind != PLAN_UNION;
    bool gives_pairs = rel->kind == PLAN_JOIN && rel->join.kind <= JOIN_SINGLE;
    return (!passes || list_columns(o, rel->input, columns)) &&
           (!gives_pairs || list_columns(o, rel->right, columns)) && exprs_add_all(o, columns, rel->made);
}

const Rel *make_repeatable(Optimizer *o, const Rel *rel) {
    if (!rel->input) return rel;
    bool keeps = false;
    if (may_differ(rel)) TRY(can_keep(o, NULL, rel, &keeps));
    if (keeps) {
        Exprs columns = {0};
        Bytes *name = ARENA_NEW(o->arena, Bytes, o->err);
        TRY(name && list_columns(o, rel, &columns));
        *name = BYTES("outer rows");
        return keep(o, name, KEPT_ALL, rel, columns) ? read_kept(o, name, KEPT_ALL, columns) : NULL;
    }
    if (!rel_is_pure(rel)) {
        error_set(o->err, ERR_UNSUPPORTED,
                  "this subquery cannot read rows that random() chooses within another correlated subquery");
        error_hint(o->err, "call random() in a query that reads no outer column");
        return NULL;
    }
    const Rel *input = make_repeatable(o, rel->input);
    return input ? rel_over(o, rel, input, rel->right ? make_repeatable(o, rel->right) : NULL) : NULL;
}

const Plan *add_keeps(Optimizer *o, const Plan *plan) {
    for (uint32_t i = o->keep_count; plan && i--;) {
        Plan *above = o->keeps[i];
        above->input = plan;
        above->types = plan->types;
        above->column_count = plan->column_count;
        plan = above;
    }
    return plan;
}
