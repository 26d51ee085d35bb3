/* Joins that may change places form a region. Its units are joined in the cheapest order that dynamic programming
 * finds, after a greedy pass has brought a large region down to size.
 *
 * The right side of an outer, semi, anti or mark join is an attached unit: it joins only by its own join, and only to
 * a set that has all the units which that join reads. */
#include "query/optimize/passes.h"

#include <math.h>

enum { MOST_UNITS = 64, MOST_EXHAUSTIVE = 10, MOST_EQUATED = 8, BUILD_COST = 3, FEWEST_ROWS_TO_PAIR = 100 };

typedef uint64_t Units;

typedef struct {
    const Rel *rel;
    const Rel *join; /* For an attached unit. */
    ColumnSet columns;
    Units needs;
} Unit;

typedef struct {
    const Expr *expr;
    const Rel *written_at;                /* NULL for one that is implied. */
    Units needs, first_side, second_side; /* The sides are those of an equality that can be a key; else 0. */
    uint32_t class;                       /* Not 0, and the same, for equalities of columns that are all equal. */
    bool implied;                         /* By others of its class. */
    double selectivity;
} Condition;

typedef struct Tree {
    const struct Tree *left, *right; /* NULL for a unit. */
    Units units;
    double rows, cost;
} Tree;

typedef struct {
    Optimizer *o;
    Unit *units;
    Condition *conditions;
    const Rel **projections; /* Those that wait until all is joined, outermost first. */
    uint32_t unit_count, condition_count, projection_count, promised_units;
} Region;

static const Rel *with_rows(Optimizer *o, const Rel *rel) {
    Rel *copy = rel ? ARENA_ARRAY(o->arena, Rel, 1, o->err) : NULL;
    TRY(copy);
    *copy = *rel;
    copy->rows = estimate_rows(o, rel);
    return copy;
}

/* ---- Finding a region. ---- */

static bool is_movable(const Rel *rel) {
    TRY(rel_is_pure(rel));
    if (rel->kind == PLAN_JOIN) return rel->join.kind != JOIN_FULL;
    return (rel->kind == PLAN_FILTER || rel->kind == PLAN_PROJECT) && is_movable(rel->input);
}

static bool is_read(const Region *r, ColumnSet columns) {
    for (uint32_t i = 0; i < r->condition_count; i++)
        if (expr_touches(r->conditions[i].expr, columns)) return true;
    for (uint32_t i = 0; i < r->unit_count; i++)
        if (r->units[i].join && rel_touches(r->units[i].join, columns)) return true;
    return false;
}

static bool add_unit(Region *r, const Rel *rel, const Rel *join) {
    Optimizer *o = r->o;
    Unit unit = {order_joins(o, rel), join};
    return unit.rel && set_make(o, unit.rel->columns, (ColumnSet){0}, join ? join->made : (Exprs){0}, &unit.columns) &&
           ARENA_PUSH(o->arena, r->units, r->unit_count, unit, o->err);
}

static bool add_to_region(Region *r, const Rel *rel) {
    Optimizer *o = r->o;
    if (!is_movable(rel) || r->promised_units == MOST_UNITS) return add_unit(r, rel, NULL);
    if (rel->kind == PLAN_PROJECT) {
        ColumnSet made;
        TRY(set_make(o, (ColumnSet){0}, (ColumnSet){0}, rel->made, &made));
        if (is_read(r, made)) return add_unit(r, rel, NULL);
        return ARENA_PUSH(o->arena, r->projections, r->projection_count, rel, o->err) && add_to_region(r, rel->input);
    }
    r->promised_units += rel->kind == PLAN_JOIN;
    if (rel->kind == PLAN_JOIN && !is_plain_inner_join(rel))
        return add_unit(r, rel->right, rel) && add_to_region(r, rel->input);
    /* Gathered from the top, and used in the opposite order, since a lower one may guard those above it. */
    for (uint32_t i = rel->conditions.count; i--;)
        TRY(ARENA_PUSH(o->arena, r->conditions, r->condition_count, ((Condition){rel->conditions.items[i], rel}),
                       o->err));
    return add_to_region(r, rel->input) && (!rel->right || add_to_region(r, rel->right));
}

static Units units_of(const Region *r, const Expr *expr) {
    Units units = 0;
    for (uint32_t i = 0; i < r->unit_count; i++) units |= (Units)expr_touches(expr, r->units[i].columns) << i;
    return units;
}

static const Unit *first_unit(const Region *r, Units units) { return &r->units[__builtin_ctzll(units)]; }

static void describe_condition(const Region *r, Condition *condition) {
    const Expr *expr = condition->expr;
    condition->needs = units_of(r, expr);
    condition->selectivity = estimate_selectivity(r->o, expr);
    if (condition->written_at && stays_behind(r->o, expr)) {
        for (uint32_t i = 0; i < r->unit_count; i++)
            condition->needs |= (Units)sets_meet(r->units[i].columns, condition->written_at->columns) << i;
        return;
    }
    if (!is_equality(expr)) return;
    Units first = units_of(r, expr->args[0]), second = units_of(r, expr->args[1]);
    if (!first || !second || first & second) return;
    condition->first_side = first;
    condition->second_side = second;
}

static bool equates_columns(const Region *r, const Condition *condition) {
    const Expr *expr = condition->expr;
    return condition->first_side && expr->args[0]->kind == EXPR_COLUMN && expr->args[1]->kind == EXPR_COLUMN &&
           !first_unit(r, condition->first_side)->join && !first_unit(r, condition->second_side)->join;
}

/* The columns that `first` equates, directly or not. */
static bool gather_class(Region *r, uint32_t first, uint32_t written_count, Exprs *members) {
    TRY(exprs_add(r->o, members, r->conditions[first].expr->args[0]));
    for (uint32_t next = 0; next < members->count && members->count <= MOST_EQUATED; next++) {
        for (Condition *condition = r->conditions + first; condition < r->conditions + written_count; condition++) {
            const Expr *const *args = condition->expr->args, *member = members->items[next];
            if (condition->class || !equates_columns(r, condition) || (args[0] != member && args[1] != member))
                continue;
            condition->class = first + 1;
            const Expr *other = args[args[0] == member];
            TRY(exprs_have(*members, other) || exprs_add(r->o, members, other));
        }
    }
    return true;
}

/* With a = b and b = c, the units of a and c can be joined first. */
static bool add_implied_equalities(Region *r) {
    Optimizer *o = r->o;
    for (uint32_t first = 0, written_count = r->condition_count; first < written_count; first++) {
        Exprs members = {0};
        if (r->conditions[first].class || !equates_columns(r, &r->conditions[first])) continue;
        TRY(gather_class(r, first, written_count, &members));
        for (uint32_t i = 0; members.count > 2 && members.count <= MOST_EQUATED && i < members.count; i++) {
            for (uint32_t j = 0; j < i; j++) {
                Condition implied = {make_equality(o, members.items[i], members.items[j]), .class = first + 1,
                                     .implied = true};
                TRY(implied.expr);
                describe_condition(r, &implied);
                if (implied.first_side) TRY(ARENA_PUSH(o->arena, r->conditions, r->condition_count, implied, o->err));
            }
        }
    }
    return true;
}

static bool describe_region(Region *r) {
    for (uint32_t i = 0; i < r->condition_count / 2; i++) {
        Condition swapped = r->conditions[i];
        r->conditions[i] = r->conditions[r->condition_count - 1 - i];
        r->conditions[r->condition_count - 1 - i] = swapped;
    }
    for (uint32_t i = 0; i < r->condition_count; i++) describe_condition(r, &r->conditions[i]);
    for (Unit *unit = r->units; unit < r->units + r->unit_count; unit++) {
        for (uint32_t i = 0; unit->join && i < r->unit_count; i++) {
            const Unit *other = &r->units[i];
            /* A scalar subquery must not fail for a row that an earlier join would have dropped. */
            bool is_before =
                unit->join->join.kind == JOIN_SINGLE && sets_meet(other->columns, unit->join->input->columns);
            if (other != unit && (is_before || rel_touches(unit->join, other->columns))) unit->needs |= (Units)1 << i;
        }
    }
    return add_implied_equalities(r);
}

/* ---- Choosing. ---- */

static const Unit *attached_unit(const Region *r, const Tree *tree) {
    const Unit *unit = first_unit(r, tree->units);
    return !tree->left && unit->join ? unit : NULL;
}

/* Whether the condition is first met when these two are joined. One that reads a single unit is met at its first join.
 */
static bool is_met(const Condition *condition, const Tree *left, const Tree *right) {
    Units needs = condition->needs;
    return needs && !(needs & ~(left->units | right->units)) && (!left->left || needs & ~left->units) &&
           (!right->left || needs & ~right->units);
}

static bool repeats_class(const Region *r, const Condition *condition, const Tree *left, const Tree *right) {
    for (const Condition *earlier = r->conditions; condition->class && earlier < condition; earlier++)
        if (earlier->class == condition->class && is_met(earlier, left, right)) return true;
    return false;
}

static double attached_rows(const Region *r, const Unit *unit, const Tree *left) {
    Rel input = *unit->join->input, join = *unit->join;
    input.rows = left->rows;
    join.input = &input;
    join.right = unit->rel;
    return estimate_rows(r->o, &join);
}

/* Estimates shrink too fast over several joins, and a join without keys pays dearly for that. */
static double rows_to_pair(const Tree *tree) { return tree->left ? fmax(tree->rows, FEWEST_ROWS_TO_PAIR) : tree->rows; }

/* False when the two cannot be joined this way round. */
static bool try_join(const Region *r, const Tree *left, const Tree *right, Tree *tree) {
    const Unit *attached = attached_unit(r, right);
    TRY(!attached_unit(r, left) && !(attached && attached->needs & ~left->units));
    KeyEstimate keys = {0};
    double selectivity = 1;
    for (const Condition *condition = r->conditions; condition < r->conditions + r->condition_count; condition++) {
        if (!is_met(condition, left, right) || repeats_class(r, condition, left, right)) continue;
        bool swapped = condition->first_side & right->units;
        Units on_left = swapped ? condition->second_side : condition->first_side;
        Units on_right = swapped ? condition->first_side : condition->second_side;
        if (!attached && on_left && !(on_left & ~left->units) && !(on_right & ~right->units))
            estimate_add_key(r->o, &keys, condition->expr->args[swapped], left->rows, condition->expr->args[!swapped],
                             right->rows);
        else
            selectivity *= condition->selectivity;
    }
    double rows = attached ? attached_rows(r, attached, left) * selectivity
                           : estimate_join(JOIN_INNER, left->rows, right->rows, &keys, selectivity);
    double work = attached || keys.product > 0
                      ? fmax(left->rows, right->rows) + BUILD_COST * fmin(left->rows, right->rows)
                      : rows_to_pair(left) * rows_to_pair(right);
    *tree = (Tree){left, right, left->units | right->units, fmin(fmax(rows, 1), 1e18),
                   left->cost + right->cost + work + rows};
    return true;
}

/* Replaces the two trees whose join is cheapest by that join. */
static bool join_greedily(const Region *r, const Tree **trees, uint32_t *count) {
    Tree *best = ARENA_NEW(r->o->arena, Tree, r->o->err), tree;
    TRY(best);
    uint32_t kept = 0, gone = 0;
    for (uint32_t i = 0; i < *count; i++) {
        for (uint32_t j = 0; j < *count; j++) {
            if (i == j || !try_join(r, trees[i], trees[j], &tree)) continue;
            if (best->left &&
                tree.cost - tree.left->cost - tree.right->cost >= best->cost - best->left->cost - best->right->cost)
                continue;
            *best = tree;
            kept = i;
            gone = j;
        }
    }
    ASSERT(best->left);
    trees[kept] = best;
    trees[gone] = trees[--*count];
    return true;
}

static const Tree *join_exhaustively(const Region *r, const Tree *const *trees, uint32_t count) {
    uint32_t all = (1U << count) - 1;
    Tree *best = ARENA_ZEROS(r->o->arena, Tree, all + 1, r->o->err), tree;
    TRY(best);
    for (uint32_t i = 0; i < count; i++) best[1U << i] = *trees[i];
    for (uint32_t set = 1; set <= all; set++) {
        for (uint32_t part = (set - 1) & set; part; part = (part - 1) & set) {
            const Tree *left = &best[part], *right = &best[set ^ part];
            if (!left->units || !right->units || (best[set].units && left->cost + right->cost >= best[set].cost))
                continue;
            if (part < (set ^ part) && !attached_unit(r, right)) continue; /* Its mirror costs the same. */
            if (try_join(r, left, right, &tree) && (!best[set].units || tree.cost < best[set].cost)) best[set] = tree;
        }
    }
    ASSERT(best[all].units);
    return &best[all];
}

static const Tree *choose_tree(const Region *r) {
    const Tree *trees[MOST_UNITS];
    uint32_t count = r->unit_count;
    Tree *leaves = ARENA_ARRAY(r->o->arena, Tree, count, r->o->err);
    TRY(leaves);
    for (uint32_t i = 0; i < count; i++) {
        leaves[i] = (Tree){.units = (Units)1 << i, .rows = r->units[i].rel->rows};
        trees[i] = &leaves[i];
    }
    while (count > MOST_EXHAUSTIVE) TRY(join_greedily(r, trees, &count));
    return join_exhaustively(r, trees, count);
}

/* ---- Building. ---- */

static const Rel *build(const Region *r, const Tree *tree) {
    Optimizer *o = r->o;
    if (!tree->left) return first_unit(r, tree->units)->rel;
    const Rel *left = build(r, tree->left), *right = left ? build(r, tree->right) : NULL;
    const Unit *attached = attached_unit(r, tree->right);
    Exprs conditions = {0};
    TRY(right);
    for (const Condition *condition = r->conditions; condition < r->conditions + r->condition_count; condition++)
        if (is_met(condition, tree->left, tree->right) &&
            !(condition->implied && repeats_class(r, condition, tree->left, tree->right)))
            TRY(exprs_add(o, &conditions, condition->expr));
    const Rel *join = attached ? rel_filter(o, with_rows(o, rel_over(o, attached->join, left, right)), conditions)
                               : rel_make(o, (Rel){PLAN_JOIN, left, right, .conditions = conditions});
    Rel *sized = (Rel *)with_rows(o, join);
    if (sized) sized->rows = tree->rows;
    return sized;
}

static const Rel *order_region(Optimizer *o, const Rel *top) {
    Region region = {o, .promised_units = 1}, *r = &region;
    TRY(add_to_region(r, top) && describe_region(r));
    const Tree *tree = choose_tree(r);
    Exprs unmet = {0};
    for (uint32_t i = 0; i < r->condition_count; i++)
        TRY((r->conditions[i].needs && r->unit_count > 1) || exprs_add(o, &unmet, r->conditions[i].expr));
    const Rel *rel = tree ? build(r, tree) : NULL;
    if (unmet.count) rel = with_rows(o, rel_filter(o, rel, unmet));
    for (uint32_t i = r->projection_count; rel && i--;) rel = with_rows(o, rel_over(o, r->projections[i], rel, NULL));
    return rel;
}

const Rel *order_joins(Optimizer *o, const Rel *rel) {
    TRY(rel);
    if (rel->kind != PLAN_PROJECT && !o->options.keep_join_order && is_movable(rel)) return order_region(o, rel);
    const Rel *input = rel->input ? order_joins(o, rel->input) : NULL;
    TRY(input || !rel->input);
    return with_rows(o, rel_over(o, rel, input, rel->right ? order_joins(o, rel->right) : NULL));
}
