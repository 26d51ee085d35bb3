#include "query/plan/plan.h"

#include "base/cast.h"
#include "query/plan/window.h"

Plan *plan_make(PlanKind kind, const Plan *input, Arena *arena, Error *err) {
    Plan *plan = ARENA_ARRAY(arena, Plan, 1, err);
    TRY(plan);
    *plan = (Plan){.kind = kind, .input = input, .limit = PLAN_NO_LIMIT};
    if (input) {
        plan->types = input->types;
        plan->column_count = input->column_count;
    }
    return plan;
}

/* The input's columns, and room for more. */
static Type *extend_types(Plan *plan, uint32_t more, Arena *arena, Error *err) {
    uint32_t count = plan->input->column_count;
    Type *types = ARENA_ARRAY(arena, Type, plan->column_count = count + more, err);
    TRY(plan->types = types);
    copy_bytes(types, plan->input->types, count * sizeof *types);
    return types + count;
}

static bool derive_join_types(Plan *plan, JoinKind kind, Arena *arena, Error *err) {
    if (kind == JOIN_RIGHT_SEMI || kind == JOIN_RIGHT_ANTI) {
        plan->types = plan->right->types;
        plan->column_count = plan->right->column_count;
        return true;
    }
    uint32_t more = kind == JOIN_MARK ? 1 : kind == JOIN_SEMI || kind == JOIN_ANTI ? 0 : plan->right->column_count;
    Type *added = extend_types(plan, more, arena, err);
    TRY(added);
    copy_bytes(added, kind == JOIN_MARK ? &TYPE(BOOLEAN) : plan->right->types, more * sizeof *added);
    return true;
}

const Plan *plan_pair(const Plan *join, Arena *arena, Error *err) {
    Plan *pair = plan_make(PLAN_JOIN, join->input, arena, err);
    TRY(pair);
    pair->right = join->right;
    return derive_join_types(pair, JOIN_INNER, arena, err) ? pair : NULL;
}

static bool derive_unnest_types(Plan *plan, Arena *arena, Error *err) {
    Type *added = extend_types(plan, plan->expr_count + 1, arena, err);
    TRY(added);
    for (uint32_t i = 0; i < plan->expr_count; i++) added[i] = type_element_of(plan->exprs[i]->type);
    added[plan->expr_count] = TYPE(BIGINT);
    return true;
}

static bool derive_window_types(Plan *plan, Arena *arena, Error *err) {
    Type *added = extend_types(plan, plan->window->call_count, arena, err);
    TRY(added);
    for (uint32_t i = 0; i < plan->window->call_count; i++)
        added[i] =
            window_call_type(&plan->window->calls[i], plan->exprs + window_partition_count(plan), plan->aggregates);
    return true;
}

bool plan_derive_types(Plan *plan, Arena *arena, Error *err) {
    if (plan->kind == PLAN_JOIN) return derive_join_types(plan, plan->join->kind, arena, err);
    if (plan->kind == PLAN_UNNEST) return derive_unnest_types(plan, arena, err);
    if (plan->kind == PLAN_WINDOW) return derive_window_types(plan, arena, err);
    plan->column_count = plan->expr_count + plan->aggregate_count;
    Type *types = ARENA_ARRAY(arena, Type, plan->column_count, err);
    TRY(plan->types = types);
    for (uint32_t i = 0; i < plan->expr_count; i++) *types++ = plan->exprs[i]->type;
    for (uint32_t i = 0; i < plan->aggregate_count; i++) {
        const Aggregate *aggregate = &plan->aggregates[i];
        *types++ = plan->partial && aggregate->distinct ? aggregate->arg->type : aggregate->type;
    }
    return true;
}

static const struct {
    const char *name;
    AggregateKind merged_by;
    TypeId arg, result; /* TYPE_NULL where it depends. */
} aggregate_kinds[AGGREGATE_KIND_END] = {
    [AGGREGATE_COUNT] = {"count", AGGREGATE_ADD_COUNTS, .result = TYPE_BIGINT},
    [AGGREGATE_ADD_COUNTS] = {"add_counts", AGGREGATE_ADD_COUNTS, TYPE_BIGINT, TYPE_BIGINT},
    [AGGREGATE_SUM] = {"sum", AGGREGATE_SUM},
    [AGGREGATE_MIN] = {"min", AGGREGATE_MIN},
    [AGGREGATE_MAX] = {"max", AGGREGATE_MAX},
    [AGGREGATE_MOMENTS] = {"moments", AGGREGATE_MERGE_MOMENTS, TYPE_DOUBLE, TYPE_BINARY},
    [AGGREGATE_MERGE_MOMENTS] = {"merge_moments", AGGREGATE_MERGE_MOMENTS, TYPE_BINARY, TYPE_BINARY},
    [AGGREGATE_BIT_AND] = {"bit_and", AGGREGATE_BIT_AND, TYPE_BIGINT, TYPE_BIGINT},
    [AGGREGATE_BIT_OR] = {"bit_or", AGGREGATE_BIT_OR, TYPE_BIGINT, TYPE_BIGINT},
    [AGGREGATE_BIT_XOR] = {"bit_xor", AGGREGATE_BIT_XOR, TYPE_BIGINT, TYPE_BIGINT},
    [AGGREGATE_HIGH_MOMENTS] = {"high_moments", AGGREGATE_MERGE_HIGH_MOMENTS, TYPE_DOUBLE, TYPE_BINARY},
    [AGGREGATE_MERGE_HIGH_MOMENTS] = {"merge_high_moments", AGGREGATE_MERGE_HIGH_MOMENTS, TYPE_BINARY, TYPE_BINARY},
    [AGGREGATE_COMOMENTS] = {"comoments", AGGREGATE_MERGE_COMOMENTS, TYPE_BINARY, TYPE_BINARY},
    [AGGREGATE_MERGE_COMOMENTS] = {"merge_comoments", AGGREGATE_MERGE_COMOMENTS, TYPE_BINARY, TYPE_BINARY},
    [AGGREGATE_TALLY] = {"tally", AGGREGATE_MERGE_TALLY, .result = TYPE_BINARY},
    [AGGREGATE_MERGE_TALLY] = {"merge_tally", AGGREGATE_MERGE_TALLY, TYPE_BINARY, TYPE_BINARY},
    [AGGREGATE_TEXT_TALLY] = {"text_tally", AGGREGATE_MERGE_TEXT_TALLY, .result = TYPE_BINARY},
    [AGGREGATE_MERGE_TEXT_TALLY] = {"merge_text_tally", AGGREGATE_MERGE_TEXT_TALLY, TYPE_BINARY, TYPE_BINARY},
    [AGGREGATE_LIST] = {"list", AGGREGATE_MERGE_LIST, TYPE_BINARY, TYPE_BINARY},
    [AGGREGATE_MERGE_LIST] = {"merge_list", AGGREGATE_MERGE_LIST, TYPE_BINARY, TYPE_BINARY},
    [AGGREGATE_SKETCH] = {"sketch", AGGREGATE_MERGE_SKETCH, .result = TYPE_BINARY},
    [AGGREGATE_MERGE_SKETCH] = {"merge_sketch", AGGREGATE_MERGE_SKETCH, TYPE_BINARY, TYPE_BINARY},
};

Type aggregate_type(AggregateKind kind, Type arg) {
    if (aggregate_kinds[kind].result) return (Type){.id = (uint8_t)aggregate_kinds[kind].result};
    return kind == AGGREGATE_SUM && arg.id != TYPE_DOUBLE ? type_decimal(DECIMAL_MAX_DIGITS, arg.scale) : arg;
}

AggregateKind aggregate_merging_kind(AggregateKind kind) { return aggregate_kinds[kind].merged_by; }

bool aggregate_takes(AggregateKind kind, Type arg) {
    bool is_word = layout_size(type_layout(arg)) == sizeof(uint64_t);
    switch (kind) {
    case AGGREGATE_SUM: return type_is_number(arg);
    case AGGREGATE_TALLY:
    case AGGREGATE_SKETCH: return is_word;
    case AGGREGATE_TEXT_TALLY: return !is_word;
    default: return !aggregate_kinds[kind].arg || aggregate_kinds[kind].arg == arg.id;
    }
}

const char *aggregate_name(AggregateKind kind) { return aggregate_kinds[kind].name; }

bool plan_too_large(Error *err) {
    error_set(err, ERR_LIMIT, "the statement is too complex: its plan has more than %d operators", PLAN_MAX_OPERATORS);
    return error_hint(err, "a query named by WITH counts each time that it is read");
}
