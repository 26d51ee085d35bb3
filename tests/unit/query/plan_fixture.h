/* Plans built by hand and run on segments in memory, beside their rows as plain integers. */
#pragma once
#include "query/execution.h"
#include "segment/builder.h"
#include "tests/unit/support.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define NIL INT64_MIN

static Error err;
static Arena arena;

static void *allocate(size_t size) {
    void *block = arena_zalloc(&arena, size, &err);
    MUST(block);
    return block;
}
#define NEW(T, ...) ((T *)memcpy(allocate(sizeof(T)), &(T){__VA_ARGS__}, sizeof(T)))

/* Every type stands for integers, in their order. */
static Value value_of(Type type, int64_t integer) {
    if (integer == NIL) return value_null(type);
    if (type.id == TYPE_DOUBLE) return value_double((double)integer);
    if (type.id == TYPE_DECIMAL) return (Value){.type = type, .wide = integer};
    if (type.id != TYPE_VARCHAR) return (Value){.type = type, .integer = integer};
    return value_varchar(bytes_of(arena_printf(&arena, &err, "%09" PRId64, integer + 100000000)));
}

static int64_t integer_of(Value value) {
    if (value.null) return NIL;
    if (value.type.id == TYPE_DOUBLE) return (int64_t)value.real;
    if (value.type.id == TYPE_DECIMAL) return (int64_t)value.wide;
    if (value.type.id != TYPE_VARCHAR) return value.integer;
    int64_t integer = 0;
    for (size_t i = 0; i < value.text.size; i++) integer = integer * 10 + (value.text.data[i] - '0');
    return integer - 100000000;
}

static const Expr *column_of(const Plan *plan, uint32_t column) {
    return NEW(Expr, EXPR_COLUMN, plan->types[column], .column = column);
}

static inline const Expr *binary(ExprKind kind, const Expr *a, Comparison comparison, const Expr *b) {
    Expr *expr = expr_make(kind, TYPE(BOOLEAN), 2, &arena, &err);
    expr->args[0] = a;
    expr->args[1] = b;
    expr->comparison = comparison;
    return expr;
}

static Plan *derived(Plan *plan) {
    MUST(plan_derive_types(plan, &arena, &err));
    return plan;
}

static inline Plan *join_of(const Plan *left, const Plan *right, Join join) {
    Plan *plan = plan_make(PLAN_JOIN, left, &arena, &err);
    plan->right = right;
    plan->join = memcpy(allocate(sizeof join), &join, sizeof join);
    return derived(plan);
}

static inline Plan *union_of(const Plan *first, const Plan *second) {
    Plan *plan = plan_make(PLAN_UNION, first, &arena, &err);
    plan->right = second;
    return plan;
}

static inline Plan *projection_of(const Plan *input, const uint32_t *columns, uint32_t count) {
    Plan *plan = plan_make(PLAN_PROJECT, input, &arena, &err);
    const Expr **exprs = allocate(count * sizeof(Expr *));
    for (uint32_t i = 0; i < count; i++) exprs[i] = column_of(input, columns[i]);
    plan->exprs = exprs;
    plan->expr_count = count;
    return derived(plan);
}

static Plan *values_of(const Type *types, uint32_t column_count, const int64_t *integers, uint32_t row_count) {
    Value *values = allocate((size_t)row_count * column_count * sizeof *values);
    for (uint32_t i = 0; i < row_count * column_count; i++) values[i] = value_of(types[i % column_count], integers[i]);
    return NEW(Plan, PLAN_VALUES, .types = types, .column_count = column_count, .values = values,
               .value_row_count = row_count);
}

/* A scan, which is known by its address. */
typedef struct {
    Plan plan;
    Segment *segments[3];
    uint32_t segment_count;
} Table;

static bool give_segments(TableSource *source, Execution *execution, const Plan *scan, Segment *const **segments,
                          uint32_t *count, Error *error) {
    *segments = ((const Table *)scan)->segments;
    *count = ((const Table *)scan)->segment_count;
    return true;
}

typedef struct {
    RowSink sink;
    Buffer *integers;
} Collector;

static bool collect(RowSink *sink, const Batch *batch, Error *error) {
    for (uint32_t row = 0; row < batch->row_count; row++) {
        for (uint32_t i = 0; i < batch->column_count; i++) {
            int64_t integer = integer_of(vector_get(&batch->columns[i], row));
            buffer_append(((Collector *)sink)->integers, &integer, sizeof integer);
        }
    }
    return true;
}

/* Appends the rows to `integers`. Whether or not the run fails, it must give back all its memory. */
static bool run(const Plan *plan, Execution *execution, size_t memory, Buffer *integers) {
    static TableSource source = {give_segments};
    Budget budget = {.limit = memory};
    Collector collector = {{collect}, integers};
    execution->source = &source;
    execution->budget = &budget;
    bool ran = plan_run(plan, execution, &collector.sink, &err);
    execution->budget = NULL;
    assert_int_equal(budget.used, 0);
    return ran;
}
