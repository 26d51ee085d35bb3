/* plugins/functions/summaries/finishing.h: what the functions that finish summaries are written with.
 * The first argument is the summary, which is NULL for a group with no values. A second that is NULL gives a type. */
#pragma once
#include "base/cast.h"
#include "plugins/functions/arrays/array.h"
#include "plugins/functions/summaries/summary.h"

enum { FN_FINISHES = FN_PURE | FN_HIDDEN };

/* Defines a `run` like BY_ROW, for the rows that have a summary. `work` lasts for the row. */
#define BY_SUMMARY(name)                                                                                           \
    static bool name##_row(Call *call, uint32_t row, Arena *work, Vector *out, Error *err);                        \
    static bool name(Call *call, Vector *out, Error *err) { return finish_summaries(name##_row, call, out, err); } \
    static bool name##_row(Call *call, uint32_t row, Arena *work, Vector *out, Error *err)

INLINE bool finish_summaries(bool (*finish)(Call *, uint32_t, Arena *, Vector *, Error *), Call *call, Vector *out,
                             Error *err) {
    AUTO(arena_release) Arena work = arena_make(call->scratch->budget);
    for (uint32_t row = 0; row < call->row_count; row++) {
        if (vector_is_null(&call->args[0], row))
            TRY(give_null(call, out, row, err));
        else
            TRY(finish(call, row, &work, out, err) && patience_outlasts(TEXT_ARG(0).size, err));
        arena_reset(&work);
    }
    return true;
}

/* Stops a result as soon as it is too long. */
MUST_USE INLINE bool result_fits(const Buffer *result, const char *what, Error *err) {
    return LIKELY(result->size <= TEXT_RESULT_LIMIT) ||
           error_set(err, ERR_LIMIT, "an aggregate cannot make %s of more than %d MiB", what, TEXT_RESULT_LIMIT >> 20);
}

MUST_USE INLINE bool array_put_value(Buffer *array, const Value *value, Error *err) {
    array_next(array);
    json_put_canonical(array, value);
    return result_fits(array, "an array", err);
}

MUST_USE static inline bool resolve_to_second(Signature *signature, Error *err) {
    signature->result = signature->args[1];
    return true;
}

INLINE Type array_or_json_of(Type element) { return element.id == TYPE_ARRAY ? TYPE(JSON) : type_array_of(element); }
