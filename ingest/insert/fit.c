#include "ingest/insert/fit.h"

#include "base/cast.h"
#include "base/text/json.h"
#include "plugins/formats/record/convert.h"

bool column_lacks_value(const FittedColumn *column, Error *err) {
    return error_set(err, ERR_DATA, "the time column \"%.120s\" has no value", column->name);
}

/* SQL spells a time as text, and a number with whatever type its digits suggest: neither is meant to widen a column. */
static bool is_converted(const FittedColumn *column, Type from) {
    Type to = column->type;
    if (type_equal(from, to) || to.id == TYPE_MIXED) return false;
    if (column->is_pinned) return true;
    return type_is_time(to) ? from.id == TYPE_VARCHAR || type_is_time(from)
                            : type_is_number(to) && type_is_number(from);
}

static bool fit_value(const FittedColumn *column, Value *value, const Zone *zone, Arena *arena, Error *err) {
    if (value->type.id == TYPE_MIXED) TRY(json_scalar(value->text, arena, value, err));
    if (value->null) return !column->is_required || column_lacks_value(column, err);
    if (!is_converted(column, value->type)) return true;
    Value converted;
    if (convert_to_pinned(value, BYTES(""), column->type, zone, arena, &converted, err)) {
        *value = converted;
        return true;
    }
    return (!column->is_pinned && err->code == ERR_DATA) || error_context(err, "column \"%.120s\"", column->name);
}

/* A cast that can be undone has lost nothing. Leaves `values` alone otherwise, for each to be judged by itself. */
static void cast_exact_numbers(Vector *values, uint32_t count, Type to, Arena *arena) {
    Type from = values->type;
    bool is_exact = from.id == TYPE_BIGINT || (from.id == TYPE_DECIMAL && to.id != TYPE_DOUBLE);
    Vector cast, back;
    Error ignored;
    if (!is_exact || !type_is_number(to) || !cast_vector(values, count, to, false, NULL, arena, &cast, &ignored) ||
        !cast_vector(&cast, count, from, false, NULL, arena, &back, &ignored))
        return;
    for (uint32_t row = 0; row < count; row++)
        if (!vector_is_null(values, row) && vector_decimal(values, row) != vector_decimal(&back, row)) return;
    *values = cast;
}

bool column_fit(const FittedColumn *column, Vector values, uint32_t count, const Zone *zone, Arena *arena, Cells *cells,
                Error *err) {
    *cells = (Cells){0};
    bool is_untyped = values.type.id == TYPE_NULL;
    if (column->is_required && (is_untyped || (values.nulls && memchr(values.nulls, 1, count))))
        return column_lacks_value(column, err);
    if (is_untyped) return true;
    if (is_converted(column, values.type)) cast_exact_numbers(&values, count, column->type, arena);
    if (values.type.id != TYPE_MIXED && !is_converted(column, values.type))
        return cells_scatter(cells, &values, NULL, count, count, arena, err);
    TRY(vector_flatten(&values, count, arena, err));
    for (uint32_t row = 0; row < count; row++) {
        if (vector_is_null(&values, row)) continue;
        Value value = vector_get(&values, row);
        TRY(fit_value(column, &value, zone, arena, err) && cells_set(cells, row, &value, count, arena, err));
    }
    return true;
}
