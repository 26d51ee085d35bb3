#include "query/exec/join/side.h"

bool side_open(JoinSide *side, Run *run, const Shape *input, const Plan *plan, uint32_t column_count,
               const Expr *const *more, uint32_t more_count, Error *err) {
    uint32_t count = column_count + more_count;
    *side = (JoinSide){.value_count = count};
    TRY(program_start(&side->program, run, input, err) &&
        (side->places = ARENA_ARRAY(run->arena, uint32_t, count, err)) &&
        (side->types = ARENA_ARRAY(run->arena, Type, count, err)) &&
        (side->facts = ARENA_ARRAY(run->arena, Facts, count, err)) &&
        (side->steps = ARENA_ARRAY(run->arena, const Step *, count, err)));
    for (uint32_t i = 0; i < count; i++) {
        const Expr *expr = i < column_count ? expr_column(i, plan->types[i], run->arena, err) : more[i - column_count];
        const Step *step = expr ? program_add(&side->program, expr, err) : NULL;
        TRY(step);
        uint32_t place = i < column_count ? i : 0;
        while (place < side->stored_count && side->steps[place] != step) place++;
        side->places[i] = place;
        if (place < side->stored_count) continue;
        side->steps[place] = step;
        side->types[place] = expr->type;
        side->facts[place] = (Facts){step->facts.bounds, step->facts.nullable};
        side->stored_count++;
    }
    return true;
}

Vector *side_evaluate(JoinSide *side, const Rows *rows, Error *err) {
    Vector *columns = ARENA_ARRAY(&rows->worker->scratch, Vector, side->stored_count, err);
    for (uint32_t i = 0; columns && i < side->stored_count; i++)
        TRY(program_evaluate(&side->program, side->steps[i], rows, &columns[i], err));
    return columns;
}

const Vector *side_evaluate_flat(JoinSide *side, const Rows *rows, Error *err) {
    Vector *columns = side_evaluate(side, rows, err);
    for (uint32_t i = 0; columns && i < side->stored_count; i++)
        TRY(vector_flatten(&columns[i], rows->set.count, &rows->worker->scratch, err));
    return columns;
}
