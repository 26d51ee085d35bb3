#include "query/optimize/passes.h"

/* A condition that would grow past this, by having expressions written into it, stays where it is. */
enum { LARGEST_REWRITTEN = 200, MOST_COMPARED_PARTS = 64 };
/* Each branch of a union gets its own copy of a condition. */
enum { MOST_COPIED_TERMS = EXPR_MAX_TERMS / 8 };

typedef struct {
    Optimizer *o;
    bool derive;
} Pusher;

/* Whether it is NULL whenever all the set's columns are. */
static bool is_null_with(const Expr *expr, ColumnSet set) {
    if (expr->kind == EXPR_COLUMN) return set_has(set, expr->column);
    bool is_strict = expr->kind == EXPR_CALL ? expr->function->flags & FN_STRICT
                                             : expr->kind == EXPR_CAST || expr->kind == EXPR_NOT ||
                                                   expr->kind == EXPR_COMPARE || expr->kind == EXPR_IN;
    for (uint32_t i = 0; is_strict && i < expr->arg_count; i++)
        if (is_null_with(expr->args[i], set)) return true;
    return false;
}

static bool any_rejects_nulls(Exprs conditions, ColumnSet set);

static bool rejects_nulls(const Expr *condition, ColumnSet set) {
    Exprs args = {condition->args, condition->arg_count};
    if (condition->kind == EXPR_AND) return any_rejects_nulls(args, set);
    if (condition->kind == EXPR_NOT && args.items[0]->kind == EXPR_IS_NULL)
        return is_null_with(args.items[0]->args[0], set);
    if (condition->kind != EXPR_OR) return is_null_with(condition, set);
    EACH_EXPR (branch, args) TRY(rejects_nulls(branch, set));
    return true;
}

static bool any_rejects_nulls(Exprs conditions, ColumnSet set) {
    EACH_EXPR (condition, conditions)
        if (rejects_nulls(condition, set)) return true;
    return false;
}

static Exprs parts_of(const Expr *const *branch) {
    return (*branch)->kind == EXPR_AND ? (Exprs){(*branch)->args, (*branch)->arg_count}
                                       : (Exprs){(const Expr **)branch, 1};
}

/* Taken alone, a part that can fail might lose what guards it. */
static bool stands_alone(const Expr *part) { return !expr_can_fail(part) && expr_is_pure(part); }

/* (a AND b) OR (a AND c) is added as a, and b OR c, so that a can be a join's key. */
static bool add_factored(Optimizer *o, Exprs *list, const Expr *condition) {
    Exprs common = {0}, branches = {0};
    if (condition->kind != EXPR_OR || parts_of(condition->args).count > MOST_COMPARED_PARTS)
        return exprs_add(o, list, condition);
    EACH_EXPR (part, parts_of(condition->args)) {
        bool in_all = stands_alone(part);
        for (uint32_t i = 1; in_all && i < condition->arg_count; i++)
            in_all = exprs_have(parts_of(&condition->args[i]), part);
        if (in_all) TRY(exprs_add(o, &common, part));
    }
    if (!common.count) return exprs_add(o, list, condition);
    TRY(exprs_add_all(o, list, common));
    for (uint32_t i = 0; i < condition->arg_count; i++) {
        Exprs rest = {0};
        EACH_EXPR (part, parts_of(&condition->args[i])) TRY(exprs_have(common, part) || exprs_add(o, &rest, part));
        if (!rest.count) return true;
        TRY(exprs_add(o, &branches, make_logic(o, EXPR_AND, rest)));
    }
    return exprs_add(o, list, make_logic(o, EXPR_OR, branches));
}

/* Adds what an OR implies for one side, if each of its branches says something of that side alone. */
static bool add_implied(Optimizer *o, Exprs *list, const Expr *condition, ColumnSet side, ColumnSet other) {
    Exprs branches = {0};
    for (uint32_t i = 0; condition->kind == EXPR_OR && i < condition->arg_count; i++) {
        Exprs own = {0};
        EACH_EXPR (part, parts_of(&condition->args[i]))
            if (expr_touches(part, side) && !expr_touches(part, other) && stands_alone(part))
                TRY(exprs_add(o, &own, part));
        if (!own.count) return true;
        TRY(exprs_add(o, &branches, make_logic(o, EXPR_AND, own)));
    }
    return !branches.count || exprs_add(o, list, make_logic(o, EXPR_OR, branches));
}

static const Rel *push(const Pusher *p, const Rel *rel, Exprs conditions);

/* A filter that wants only marked rows, or only the others, makes a semi or anti join. Its mark is then a constant. */
static bool settle_mark(Optimizer *o, Rel *join, Exprs *above, Exprs *marks) {
    const Expr *mark = *join->made.items, *test = join->join.test;
    EACH_EXPR (condition, *above) {
        bool wanted = condition == mark;
        if (!wanted && (test || condition->kind != EXPR_NOT || condition->args[0] != mark)) continue;
        Exprs conditions = {0}, others = {0};
        EACH_EXPR (other, *above) TRY(other == condition || exprs_add(o, &others, other));
        TRY(exprs_add_all(o, &conditions, join->conditions) && exprs_add_parts(o, &conditions, EXPR_AND, test));
        join->join.kind = wanted ? JOIN_SEMI : JOIN_ANTI;
        join->join.test = NULL;
        join->conditions = conditions;
        join->made = (Exprs){0};
        *above = others;
        return exprs_add(o, marks, make_constant(o, value_boolean(wanted)));
    }
    return true;
}

/* An outer join need not make the rows that a filter above it drops. */
static bool narrow_kind(Optimizer *o, Rel *join, Exprs above) {
    JoinKind *kind = &join->join.kind;
    if (*kind == JOIN_FULL && any_rejects_nulls(above, join->input->columns)) *kind = JOIN_LEFT;
    if (*kind == JOIN_FULL && any_rejects_nulls(above, join->right->columns)) {
        TRY(rel_turn(o, join));
        *kind = JOIN_LEFT;
    }
    if (*kind == JOIN_LEFT && any_rejects_nulls(above, join->right->columns)) *kind = JOIN_INNER;
    return true;
}

typedef struct {
    Exprs left, right, own, above;
} Places;

static bool place_own(const Pusher *p, const Rel *join, const Expr *condition, bool is_first, Places *to) {
    JoinKind kind = join->join.kind;
    ColumnSet left = join->input->columns, right = join->right->columns;
    bool moves = kind != JOIN_FULL && expr_is_pure(condition) && (is_first || !stays_behind(p->o, condition));
    bool filters_left = kind == JOIN_INNER || kind == JOIN_SEMI;
    if (moves && filters_left && !expr_touches(condition, right)) return exprs_add(p->o, &to->left, condition);
    if (moves && !expr_touches(condition, left)) return exprs_add(p->o, &to->right, condition);
    if (moves && p->derive)
        TRY((!filters_left || add_implied(p->o, &to->left, condition, left, right)) &&
            add_implied(p->o, &to->right, condition, right, left));
    return exprs_add(p->o, &to->own, condition);
}

static const Rel *push_into_join(const Pusher *p, const Rel *rel, Exprs above) {
    Optimizer *o = p->o;
    Rel join = *rel;
    Exprs marks = {0}, own = {0};
    Places to = {0};
    ColumnSet made;
    TRY(set_make(o, (ColumnSet){0}, (ColumnSet){0}, rel->made, &made));
    TRY((join.join.kind != JOIN_MARK || settle_mark(o, &join, &above, &marks)) && narrow_kind(o, &join, above));
    EACH_EXPR (condition, join.conditions) TRY(add_factored(o, &own, condition));
    EACH_EXPR (condition, own) TRY(place_own(p, &join, condition, !to.own.count, &to));
    EACH_EXPR (condition, above) {
        bool reads_left_only = !expr_touches(condition, join.right->columns) && !expr_touches(condition, made);
        bool keeps_left_rows =
            join.join.kind == JOIN_LEFT || join.join.kind == JOIN_SINGLE || join.join.kind == JOIN_MARK;
        bool waits = stays_behind(p->o, condition) && (!keeps_left_rows || to.above.count);
        if (join.join.kind == JOIN_INNER && !join.join.order)
            TRY(place_own(p, &join, condition, false, &to));
        else
            TRY(exprs_add(o, reads_left_only && !waits && join.join.kind != JOIN_FULL ? &to.left : &to.above,
                          condition));
    }
    join.conditions = to.own;
    join.input = push(p, join.input, to.left);
    join.right = join.input ? push(p, join.right, to.right) : NULL;
    return rel_filter(o, rel_compute(o, rel_make(o, join), marks.count ? rel->made : marks, marks), to.above);
}

static const Rel *push_into_side(const Pusher *p, const Rel *side, Exprs made, Exprs columns, Exprs conditions) {
    Mapper mapper = {0};
    return mapper_set(p->o, &mapper, made, columns) && map_exprs(p->o, &mapper, &conditions) ? push(p, side, conditions)
                                                                                             : NULL;
}

/* A listed value is not copied, but each branch builds its own set of them. */
static uint64_t cost_of_copy(const Expr *expr) {
    enum { VALUES_PER_TERM = 16 };
    uint64_t cost =
        1 + (expr->kind == EXPR_IN || expr->kind == EXPR_CONTAINS ? expr->value_count / VALUES_PER_TERM : 0);
    for (uint32_t i = 0; i < expr->arg_count; i++) cost += cost_of_copy(expr->args[i]);
    return cost;
}

static const Rel *push_into_union(const Pusher *p, const Rel *rel, Exprs conditions) {
    uint64_t size = 0;
    EACH_EXPR (condition, conditions) size += cost_of_copy(condition);
    bool passes = size * rel->size <= MOST_COPIED_TERMS;
    Exprs none = {0}, below = passes ? conditions : none;
    const Rel *left = push_into_side(p, rel->input, rel->made, rel->exprs, below);
    const Rel *right = left ? push_into_side(p, rel->right, rel->made, rel->right_columns, below) : NULL;
    return rel_filter(p->o, rel_over(p->o, rel, left, right), passes ? none : conditions);
}

/* The operator's own columns that a condition on its input cannot be written for. A constant in a column's place could
 * change the type that a function resolved to. */
static bool find_opaque(Optimizer *o, const Rel *rel, Mapper *mapper, ColumnSet *opaque) {
    if (rel->kind == PLAN_WINDOW) return window_hides(o, rel, opaque);
    Exprs columns = {0};
    for (uint32_t i = 0; i < rel->made.count; i++) {
        const Expr *value = rel->kind != PLAN_UNNEST && i < rel->exprs.count ? rel->exprs.items[i] : NULL;
        if (value && value->kind != EXPR_CONSTANT && expr_is_pure(value) && expr_size(value) <= LARGEST_REWRITTEN)
            TRY(mapper_set(o, mapper, (Exprs){&rel->made.items[i], 1}, (Exprs){&value, 1}));
        else
            TRY(exprs_add(o, &columns, rel->made.items[i]));
    }
    return set_make(o, (ColumnSet){0}, (ColumnSet){0}, columns, opaque);
}

static const Rel *push_through(const Pusher *p, const Rel *rel, Exprs conditions) {
    Optimizer *o = p->o;
    Exprs below = {0}, above = {0};
    Mapper mapper = {0};
    ColumnSet opaque = {0};
    /* An aggregate without keys has a row even when its input has none. */
    bool is_wall = is_limiting(rel) || (rel->kind == PLAN_AGGREGATE && !rel->exprs.count);
    if (conditions.count) TRY(find_opaque(o, rel, &mapper, &opaque));
    EACH_EXPR (condition, conditions) {
        const Expr *rewritten = condition;
        bool passes = !is_wall && !expr_touches(condition, opaque);
        if (passes) TRY(map_expr(o, &mapper, &rewritten));
        passes =
            passes && (rewritten == condition || expr_size(rewritten) <= MAX(expr_size(condition), LARGEST_REWRITTEN));
        passes = passes && !(above.count && stays_behind(o, rewritten));
        TRY(passes ? exprs_add_parts(o, &below, EXPR_AND, rewritten) : exprs_add(o, &above, condition));
    }
    return rel_filter(o, rel_over(o, rel, push(p, rel->input, below), NULL), above);
}

static const Rel *push_filter(const Pusher *p, const Rel *filter, Exprs above) {
    Exprs moving = {0}, staying = {0};
    EACH_EXPR (condition, filter->conditions)
        TRY(expr_is_pure(condition) ? add_factored(p->o, &moving, condition) : exprs_add(p->o, &staying, condition));
    TRY(exprs_add_all(p->o, &moving, above));
    return rel_filter(p->o, push(p, filter->input, moving), staying);
}

/* The conditions are pure, and those that came from further down go first, as they may guard the others. */
static const Rel *push(const Pusher *p, const Rel *rel, Exprs conditions) {
    if (!rel->input) return rel_filter(p->o, rel, conditions);
    if (rel->kind == PLAN_FILTER) return push_filter(p, rel, conditions);
    if (rel->kind == PLAN_JOIN) return push_into_join(p, rel, conditions);
    return (rel->kind == PLAN_UNION ? push_into_union : push_through)(p, rel, conditions);
}

const Rel *push_filters(Optimizer *o, const Rel *rel, bool derive) {
    return !rel || o->options.keep_filters ? rel : push(&(Pusher){o, derive}, rel, (Exprs){0});
}
