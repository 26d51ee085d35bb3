/* The queries that WITH names. Each is bound and planned wherever it is read, and the optimiser decides which of them
 * run only once. A recursive one is a start, and a step that reads the rows of the round before. */
#include "query/sql/bind/binder.h"

/* A recursive query whose step is being bound. */
typedef struct Recursion {
    const struct Recursion *around;
    const NamedQuery *named;
    const Relation *start;
} Recursion;

static bool refuse_shape(Binding *binding, const NamedQuery *named) {
    error_set(binding->err, ERR_INVALID, "the recursive query \"%.*s\" must read itself once, after its last UNION",
              BYTES_SHOWN(named->name.text));
    return error_hint(binding->err, "write it as: start UNION ALL step, with no ORDER BY or LIMIT after them");
}

/* The types are fixed before the step is bound, so it may give nothing that they would round. */
static bool check_step(Binding *binding, const NamedQuery *named, const Relation *start, const Relation *step) {
    if (step->column_count != start->column_count)
        return error_set(binding->err, ERR_INVALID,
                         "the queries of UNION have %u and %u columns, and must have as many", start->column_count,
                         step->column_count);
    for (uint32_t i = 0; i < start->column_count; i++) {
        Type first = start->types[i], later = step->types[i], common;
        bool exact =
            type_is_number(first) && type_is_number(later) && first.id != TYPE_DOUBLE && later.id != TYPE_DOUBLE;
        if (exact ? later.scale <= first.scale : type_common(first, later, &common) && type_equal(common, first))
            continue;
        error_set(binding->err, ERR_INVALID, "column \"%.100s\" of \"%.*s\" starts as %s, but goes on as %s",
                  start->names[i], BYTES_SHOWN(named->name.text), type_name(first).text, type_name(later).text);
        return error_hint(binding->err, "cast it to one type on both sides of the UNION");
    }
    return true;
}

static bool bind_recursive(Binding *binding, const NamedQuery *named, Scope *outer, Relation *relation) {
    const Select *whole = named->select;
    TRY((whole->kind == SELECT_SET && named->own_read_count == 1) || refuse_shape(binding, named));
    const SetOperand *last = &whole->operands[whole->operand_count - 1];
    TRY((last->combine == SET_UNION && named->own_read_offset > last->offset) || refuse_shape(binding, named));
    Relation *parts = ARENA_ARRAY(binding->arena, Relation, 2, binding->err);
    TRY(parts);
    /* What a WITH of its own names is seen by both parts. */
    const OpenQuery *around = binding->open;
    OpenQuery open = {around, whole, outer, around->depth + 1};
    Recursion recursion = {binding->recursion, named, parts};
    Select start = *whole;
    start.operand_count--;
    binding->open = &open;
    binding->recursion = &recursion;
    bool bound = bind_set(binding, &start, outer, &parts[0]) &&
                 rename_columns(binding, &parts[0], named->name, named->columns) &&
                 bind_query(binding, last->select, outer, &parts[1]);
    binding->open = around;
    binding->recursion = recursion.around;
    TRY(bound && (check_step(binding, named, &parts[0], &parts[1]) || binding_fail_at(binding, last->offset)));
    *relation = (Relation){SELECT_SET,        parts->column_count, parts->types,     parts->names,
                           .operands = parts, .operand_count = 2,  .all = last->all, .combine = SET_UNION};
    return (relation->origins = no_origins(binding, relation->column_count));
}

/* It sees what its WITH sees, wherever it is read. */
bool bind_named_query(Binding *binding, const FromItem *item, Relation *relation) {
    const NamedQuery *named = item->named;
    if (!item->query) {
        const Recursion *recursion = binding->recursion;
        while (recursion->named != named) recursion = recursion->around;
        *relation = *recursion->start;
        return (relation->origins = no_origins(binding, relation->column_count));
    }
    const OpenQuery *owner = binding->open;
    while (owner->select != named->owner) owner = owner->around;
    if (named->own_read_count) return bind_recursive(binding, named, owner->outer, relation);
    return bind_query(binding, named->select, owner->outer, relation) &&
           rename_columns(binding, relation, named->name, named->columns);
}

static const Plan *plan_own_rows(Binding *binding, const NamedQuery *named, const Relation *relation, KeptPart part) {
    Plan *plan = binding_count_operator(binding) ? plan_make(PLAN_KEPT, NULL, binding->arena, binding->err) : NULL;
    TRY(plan);
    plan->types = relation->types;
    plan->column_count = relation->column_count;
    plan->kept = &named->name.text;
    plan->part = part;
    return plan;
}

/* The start or the step, in the start's types. Without ALL, each row is given once. */
static const Plan *plan_part(Binding *binding, const Relation *whole, uint32_t index, const Frame *frames) {
    Terms terms = binding_terms(binding);
    const Plan *plan = plan_relation(binding, &whole->operands[index], frames);
    const Expr **columns = plan ? ARENA_ARRAY(binding->arena, const Expr *, whole->column_count, binding->err) : NULL;
    TRY(columns);
    for (uint32_t i = 0; i < whole->column_count; i++)
        TRY(columns[i] = term_cast(&terms, term_column(&terms, READS_INPUT, i, plan->types[i]), whole->types[i]));
    return whole->all ? plan_project(binding, plan, columns, whole->column_count)
                      : plan_group(binding, plan, columns, whole->column_count, NULL, 0);
}

static const Plan *without_known_rows(Binding *binding, const Plan *step, const Plan *known) {
    JoinKey *keys = step ? ARENA_ARRAY(binding->arena, JoinKey, step->column_count, binding->err) : NULL;
    TRY(keys);
    for (uint32_t i = 0; i < step->column_count; i++) {
        const Expr *column = expr_column(i, step->types[i], binding->arena, binding->err);
        TRY(column);
        keys[i] = (JoinKey){column, column, true};
    }
    return plan_join(binding, step, known, (Join){JOIN_ANTI, keys, step->column_count});
}

const Plan *plan_named_query(Binding *binding, const FromItem *item, const Relation *relation, const Frame *frames) {
    const NamedQuery *named = item->named;
    if (!item->query) return plan_own_rows(binding, named, relation, KEPT_NEWEST);
    const Plan *query =
        named->own_read_count ? plan_part(binding, relation, 0, frames) : plan_relation(binding, relation, frames);
    if (named->read_count == 1 && !named->own_read_count) return query;
    Plan *plan = binding_operator(binding, PLAN_NAMED, query);
    TRY(plan);
    plan->kept = &named->name.text;
    if (!named->own_read_count) return plan;
    plan->right = plan_part(binding, relation, 1, frames);
    if (plan->right && !relation->all)
        plan->right = without_known_rows(binding, plan->right, plan_own_rows(binding, named, relation, KEPT_SO_FAR));
    return plan->right ? plan : NULL;
}
