#include "query/exec/join/nearest.h"

#include "base/patience.h"
#include "base/sort.h"

/* Each row's key, as the first row that has it; 0 for a row that is not in the index. */
static bool list_keys(const JoinIndex *index, const Vector *values, uint32_t count, Arena *arena, Vector *out,
                      Error *err) {
    KeyValues *keys = ARENA_ARRAY(arena, KeyValues, index->key_count, err);
    TRY(keys && vector_make(out, TYPE(BIGINT), count, arena, err));
    for (uint32_t first = 0; first < count; first += VECTOR_ROWS) {
        TRY(patience_lasts(first + VECTOR_ROWS - 1, err));
        uint32_t found[VECTOR_ROWS], taken = MIN(count - first, VECTOR_ROWS);
        for (uint32_t k = 0; k < index->key_count; k++) {
            KeyValues held = index->keys[k].held;
            keys[k] = (KeyValues){held.integers + first, held.nulls ? held.nulls + first : NULL};
        }
        join_index_find(index, keys, taken, found);
        for (uint32_t i = 0; i < taken; i++)
            out->integers[first + i] = vector_is_null(values, first + i) ? 0 : found[i];
    }
    out->integers[0] = 0;
    return true;
}

bool nearest_build(Nearest *nearest, const JoinIndex *index, Vector values, uint32_t count, Comparison order,
                   Arena *arena, Error *err) {
    AUTO(arena_release) Arena scratch = arena_make(arena->budget);
    uint32_t all = count + 1;
    *nearest = (Nearest){.order = order};
    TRY((nearest->rows = ARENA_ARRAY(arena, uint32_t, all, err)) &&
        (nearest->starts = ARENA_ZEROS(arena, uint32_t, all, err)) &&
        (nearest->ends = ARENA_ZEROS(arena, uint32_t, all, err)) &&
        (nearest->next = ARENA_ZEROS(arena, uint32_t, all, err)));
    Vector keys;
    TRY(vector_flatten(&values, all, &scratch, err) && list_keys(index, &values, all, &scratch, &keys, err));
    /* Row 0 has no value that could be compared. */
    SortColumn columns[] = {{vector_slice(&keys, 1)}, {vector_slice(&values, 1), order & COMPARE_GREATER}};
    TRY(sort_rows(columns, COUNT_OF(columns), count, arena->budget, nearest->rows, err));
    for (uint32_t place = 0, before = 0; place < count; before = nearest->rows[place++]) {
        TRY(patience_lasts(place, err));
        int64_t key = keys.integers[++nearest->rows[place]];
        if (!key) continue;
        if (key == keys.integers[before])
            nearest->next[before] = nearest->rows[place];
        else
            nearest->starts[key] = place;
        nearest->ends[key] = place + 1;
    }
    return vector_gather(&values, nearest->rows, count, arena, &nearest->values, err);
}

INLINE bool holds(const Nearest *nearest, const Vector *values, uint32_t row, uint32_t place) {
    int outcome;
    if (type_layout(values->type) == LAYOUT_INTEGER) {
        outcome = COMPARE(values->integers[row], nearest->values.integers[place]);
    } else {
        Value left = vector_get(values, row), right = vector_get(&nearest->values, place);
        outcome = value_compare(&left, &right);
    }
    return nearest->order >> (COMPARE(outcome, 0) + 1) & 1;
}

void nearest_seek(const Nearest *nearest, const Vector *values, uint32_t count, uint32_t *rows) {
    for (uint32_t i = 0; i < count; i++) {
        uint32_t key = vector_is_null(values, i) ? 0 : rows[i], low = nearest->starts[key], end = nearest->ends[key];
        for (uint32_t left = end - low; left;) {
            uint32_t half = left / 2;
            bool later = !holds(nearest, values, i, low + half);
            low += later ? half + 1 : 0;
            left = later ? left - half - 1 : half;
        }
        rows[i] = low < end ? nearest->rows[low] : 0;
    }
}
