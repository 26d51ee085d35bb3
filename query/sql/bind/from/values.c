/* VALUES: its rows of constants become one operator, and each other row a projection beside it. */
#include "query/sql/bind/binder.h"

#include <stdio.h>

bool bind_values(Binder *b, Relation *relation) {
    Terms *t = &b->terms;
    const Select *select = b->select;
    uint32_t width = row_width(select->rows[0]), height = select->row_count;
    TRY(width <= SQL_MAX_COLUMNS || error_set(t->err, ERR_LIMIT, "VALUES has more than %d columns", SQL_MAX_COLUMNS));
    for (uint32_t row = 1; row < height; row++) {
        if (row_width(select->rows[row]) == width) continue;
        error_set(t->err, ERR_INVALID, "this row of VALUES has %u value%s, but the first has %u",
                  row_width(select->rows[row]), row_width(select->rows[row]) == 1 ? "" : "s", width);
        return binding_fail_at(b->binding, select->rows[row]->offset);
    }
    const Expr **cells = ARENA_ARRAY(t->arena, const Expr *, (size_t)width *height, t->err);
    const char **names = ARENA_ARRAY(t->arena, const char *, width, t->err);
    Type *types = ARENA_ARRAY(t->arena, Type, width, t->err);
    TRY(cells && names && types && (relation->origins = no_origins(b->binding, width)));
    b->no_aggregates_in = "VALUES";
    for (uint32_t i = 0; i < width; i++) {
        const Expr **column = cells + (size_t)i * height;
        for (uint32_t row = 0; row < height; row++)
            TRY(column[row] = bind_expression(b, row_value(select->rows[row], i)));
        char name[sizeof "column4294967295"];
        (void)snprintf(name, sizeof name, "column%u", i + 1);
        TRY(adapt_inserted_values(b, i, column, height) && terms_unify(t, "a column of VALUES", column, height) &&
            (names[i] = arena_text(t->arena, bytes_of(name), t->err)));
        types[i] = column[0]->type;
    }
    relation->column_count = width;
    relation->cells = cells;
    relation->names = names;
    relation->types = types;
    return true;
}

static const Plan *plan_computed_row(Binder *b, const Frame *frames, const Expr *const *row, uint32_t width) {
    Stage stage = stage_make(b, frames, binding_operator(b->binding, PLAN_ONE_ROW, NULL), 0, false);
    const Expr *const *placed = stage.plan ? stage_place_all(&stage, row, width) : NULL;
    return placed ? plan_project(b->binding, stage.plan, placed, width) : NULL;
}

const Plan *plan_values(const Relation *values, const Frame *frames) {
    Binder *b = values->binder;
    Terms *t = &b->terms;
    uint32_t width = values->column_count, height = b->select->row_count, plan_count = 0;
    Value *constants = ARENA_ARRAY(t->arena, Value, (size_t)width * height, t->err);
    Plan *listed = binding_operator(b->binding, PLAN_VALUES, NULL);
    const Plan **plans = NULL;
    TRY(constants && listed);
    listed->types = values->types;
    listed->column_count = width;
    listed->values = constants;
    for (uint32_t row = 0; row < height; row++) {
        const Expr **cells = values->cells + row;
        uint32_t known = 0;
        for (; known < width && is_constant(cells[(size_t)known * height]); known++) {
            TRY(binding_count_terms(b->binding, cells[(size_t)known * height]));
            constants[known] = cells[(size_t)known * height]->value;
        }
        const Plan *plan = listed;
        if (known == width) {
            constants += width;
            if (listed->value_row_count++) continue;
        } else {
            const Expr **exprs = ARENA_ARRAY(t->arena, const Expr *, width, t->err);
            TRY(exprs);
            for (uint32_t i = 0; i < width; i++) exprs[i] = cells[(size_t)i * height];
            TRY(plan = plan_computed_row(b, frames, exprs, width));
        }
        TRY(ARENA_PUSH(t->arena, plans, plan_count, plan, t->err));
    }
    return plan_union(b->binding, plans, plan_count);
}
