#include "query/exec/sort/order.h"

#include "base/sort.h"

static SortColumn key_of(const SortKey *key, const Vector *columns) {
    return (SortColumn){columns[key->column], key->descending, key->nulls_first};
}

int order_compare(const Plan *sort, const Vector *columns, uint32_t row, const Vector *others, uint32_t other_row) {
    int order = 0;
    for (const SortKey *key = sort->order; !order && key < sort->order + sort->order_count; key++) {
        SortColumn column = key_of(key, columns);
        order = sort_compare(&column, row, &others[key->column], other_row);
    }
    return order;
}

/* Texts that are known by where they are. */
typedef struct {
    Vector texts;
    uint32_t count, most;
    uint32_t *slots; /* A text's number plus 1, or 0. */
    unsigned slot_bits;
} Places;

/* False when there are too many. */
INLINE bool number_place(Places *places, Bytes text, int64_t *number) {
    size_t slot = ((uintptr_t)text.data + text.size) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - places->slot_bits);
    for (; places->slots[slot]; slot = (slot + 1) & low_bits(places->slot_bits)) {
        Bytes known = places->texts.texts[ *number = places->slots[slot] - 1];
        if (known.data == text.data && known.size == text.size) return true;
    }
    TRY(places->count < places->most);
    places->texts.texts[ *number = places->count] = text;
    places->slots[slot] = ++places->count;
    return true;
}

/* Rows whose text came from a dictionary point to few places. If so, only those are sorted as text, and the rows get
 * their ranks for a key. */
static bool rank_shared_text(Vector *key, uint32_t count, Arena *arena, Error *err) {
    enum { LEAST_ROWS = 512, LEAST_ROWS_PER_TEXT = 8 };
    if (type_layout(key->type) != LAYOUT_TEXT || count < LEAST_ROWS) return true;
    AUTO(arena_release) Arena scratch = arena_make(arena->budget);
    Places places = {.most = count / LEAST_ROWS_PER_TEXT, .slot_bits = bit_width(count / LEAST_ROWS_PER_TEXT) + 1};
    int64_t *numbers = ARENA_ARRAY(&scratch, int64_t, count, err);
    TRY(numbers && vector_make(&places.texts, key->type, places.most, &scratch, err) &&
        (places.slots = ARENA_ZEROS(&scratch, uint32_t, (size_t)1 << places.slot_bits, err)));
    const Bytes *stand_in = key->texts;
    while (stand_in < key->texts + count - 1 && vector_is_null(key, (size_t)(stand_in - key->texts))) stand_in++;
    if (vector_is_null(key, (size_t)(stand_in - key->texts))) return true;
    for (uint32_t i = 0; i < count; i++)
        if (!number_place(&places, vector_is_null(key, i) ? *stand_in : key->texts[i], &numbers[i])) return true;

    SortColumn by = {places.texts};
    uint32_t *order = ARENA_ARRAY(&scratch, uint32_t, places.count, err), *ranks = places.slots;
    TRY(order && sort_rows(&by, 1, places.count, arena->budget, order, err));
    for (uint32_t i = 0, rank = 0; i < places.count; i++)
        ranks[order[i]] = rank += i && sort_compare(&by, order[i - 1], &by.values, order[i]);
    uint8_t *nulls = key->nulls;
    TRY(vector_make(key, TYPE(BIGINT), count, arena, err));
    key->nulls = nulls;
    for (uint32_t i = 0; i < count; i++) key->integers[i] = ranks[numbers[i]];
    return true;
}

uint32_t *order_of(const Plan *sort, const Vector *columns, uint32_t count, Arena *arena, Error *err) {
    enum { MOST_RANKED_KEYS = 2 };
    SortColumn *keys = ARENA_ARRAY(arena, SortColumn, sort->order_count, err);
    uint32_t *order = ARENA_ARRAY(arena, uint32_t, count, err);
    TRY(keys && order);
    for (uint32_t i = 0; i < sort->order_count; i++) {
        keys[i] = key_of(&sort->order[i], columns);
        if (i < MOST_RANKED_KEYS) TRY(rank_shared_text(&keys[i].values, count, arena, err));
    }
    return sort_rows(keys, sort->order_count, count, arena->budget, order, err) ? order : NULL;
}

bool order_into(const Plan *sort, const RowStore *from, RowStore *to, Error *err) {
    AUTO(arena_release) Arena arena = arena_make(from->arena.budget);
    const uint32_t *order = order_of(sort, from->columns, from->count, &arena, err);
    return order && row_store_start(to, sort->types, sort->column_count, arena.budget, err) &&
           row_store_append(to, from->columns, order, (uint32_t)MIN(from->count, sort->limit), true, err);
}
