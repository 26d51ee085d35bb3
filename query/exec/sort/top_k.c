#include "query/exec/sort/top_k.h"

#include "query/exec/expression/comparison.h"
#include "query/exec/kernels.h"
#include "query/exec/sort/order.h"
#include "segment/encoding/dictionary.h"

void top_k_raise_bar(TopBar *bar, const Vector *first_key, uint32_t row) {
    if (vector_is_null(first_key, row)) return;
    int64_t key = first_key->type.id == TYPE_DOUBLE ? real_key(first_key->reals[row]) : first_key->integers[row],
            old = bar->key;
    while ((bar->descending ? key > old : key < old) && !atomic_compare_exchange_weak(&bar->key, &old, key)) continue;
    bar->raised = true;
}

/* For each row: negative when its key comes before the value, 0 for a tie, and positive after. False if all are after.
 */
static bool place_against(const SortKey *key, const Vector *vector, uint32_t count, const Value *value,
                          int8_t *places) {
    int direction = key->descending ? -1 : 1, null_place = key->nulls_first ? -1 : 1;
    Layout layout = type_layout(vector->type);
    if (value->null) {
        memset(places, -null_place, count);
        null_place = 0;
    } else if (layout <= LAYOUT_REAL) {
        int64_t space[VECTOR_ROWS], flip = key->descending ? 0 : -1;
        const int64_t *keys = ordered_integers(vector, count, space);
        int64_t own = layout == LAYOUT_REAL            ? real_key(value->real)
                      : value->type.id == TYPE_DECIMAL ? (int64_t)value->wide
                                                       : value->integer;
        if (!(vector->nulls && key->nulls_first) && engine_kernels()->greatest(keys, flip, count) < (own ^ flip))
            return false;
        for (uint32_t i = 0; i < count; i++) places[i] = (int8_t)(COMPARE(keys[i], own) * direction);
    } else if (layout == LAYOUT_WIDE) {
        for (uint32_t i = 0; i < count; i++) places[i] = (int8_t)(COMPARE(vector->wides[i], value->wide) * direction);
    } else {
        for (uint32_t i = 0; i < count; i++) {
            int order = vector_is_null(vector, i) ? 0 : text_compare(vector->type, vector->texts[i], value->text);
            places[i] = (int8_t)(COMPARE(order, 0) * direction);
        }
    }
    for (uint32_t i = 0; vector->nulls && i < count; i++)
        if (vector->nulls[i]) places[i] = (int8_t)null_place;
    return true;
}

/* Reads a sort key, flat. Codes that are in the order of their text stand in for it, as the odd numbers, so that
 * `value`, if given, can become a number too: its own code's, or the even one where it would go. */
static bool read_key(const Rows *rows, uint32_t column, Vector *key, Value *value, Error *err) {
    enum { ROWS_WORTH_A_SEARCH = 64 };
    Arena *scratch = &rows->worker->scratch;
    uint32_t count = rows->set.count, code = 0;
    bool found = false;
    TRY(rows_read(rows, column, key, err));
    const Vector coded = *key;
    if (!coded.dictionary || !coded.dictionary->sorted || !type_sorts_by_bytes(coded.type) ||
        count < ROWS_WORTH_A_SEARCH)
        return vector_flatten(key, count, scratch, err);
    TRY(vector_make(key, TYPE(BIGINT), count, scratch, err));
    key->nulls = coded.nulls;
    for (uint32_t i = 0; i < count; i++) key->integers[i] = (int64_t)coded.codes[i] * 2 + 1;
    if (!value || value->null) return true;
    TRY(dictionary_seek(coded.dictionary, value->text, scratch, &code, &found, err));
    *value = value_bigint((int64_t)code * 2 + found);
    return true;
}

/* A later key is read only for the rows that tie on the earlier. */
bool top_k_keep_contenders(const Plan *plan, const Vector *best, Rows *rows, Error *err) {
    uint8_t wins[VECTOR_ROWS];
    uint32_t tied[VECTOR_ROWS], tied_count = rows->set.count, win_count = 0; /* `tied` holds places among `rows`. */
    Rows contenders = *rows;
    for (uint32_t k = 0; k < plan->order_count && tied_count; k++) {
        const SortKey *key = &plan->order[k];
        Value to_beat = vector_get(&best[key->column], plan->limit - 1);
        Vector vector;
        int8_t places[VECTOR_ROWS];
        if (k) TRY(rows_subset(rows, tied, tied_count, &contenders, err));
        TRY(read_key(&contenders, key->column, &vector, &to_beat, err));
        if (!place_against(key, &vector, tied_count, &to_beat, places)) break;
        uint32_t compared = tied_count;
        tied_count = 0;
        for (uint32_t i = 0; i < compared; i++) {
            uint32_t place = k ? tied[i] : i;
            wins[place] = places[i] < 0;
            win_count += places[i] < 0;
            tied[tied_count] = place;
            tied_count += !places[i];
        }
    }
    return rows_subset(rows, tied, win_count ? rows_where(wins, 1, rows->set.count, tied) : 0, rows, err);
}

bool top_k_keep_best_of_batch(const Plan *plan, Rows *rows, Error *err) {
    Vector *columns = ARENA_ARRAY(&rows->worker->scratch, Vector, plan->column_count, err);
    TRY(columns);
    for (uint32_t k = 0; k < plan->order_count; k++)
        TRY(read_key(rows, plan->order[k].column, &columns[plan->order[k].column], NULL, err));
    uint32_t *order = order_of(plan, columns, rows->set.count, &rows->worker->scratch, err);
    TRY(order);
    uint8_t wins[VECTOR_ROWS];
    memset(wins, 0, rows->set.count);
    for (uint32_t i = 0; i < plan->limit; i++) wins[order[i]] = 1;
    return rows_subset(rows, order, rows_where(wins, 1, rows->set.count, order), rows, err);
}
