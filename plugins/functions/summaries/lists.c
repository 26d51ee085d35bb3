/* What is made of a list of ranked rows: an array or a text of their first fields. The third argument says whether to
 * sort them. */
#include "plugins/functions/ranked_row.h"
#include "plugins/functions/summaries/finishing.h"

typedef struct {
    Bytes rest;
    const Bytes *items; /* These two only when they are sorted. */
    const uint32_t *order;
    uint32_t count;
} Items;

static bool open_items(const Call *call, uint32_t row, Arena *work, Items *items, Error *err) {
    *items = (Items){TEXT_ARG(0)};
    TRY(list_count(items->rest, &items->count, err));
    if (!INTEGER_ARG(2)) return true;
    SortColumn column = {0};
    uint32_t *order = ARENA_ARRAY(work, uint32_t, items->count, err);
    TRY(order && vector_make(&column.values, TYPE(BINARY), items->count, work, err));
    for (uint32_t i = 0; i < items->count; i++) {
        TRY(patience_lasts(i, err));
        column.values.texts[i] = list_take(&items->rest);
    }
    items->items = column.values.texts;
    items->order = order;
    return sort_rows(&column, 1, items->count, work->budget, order, err);
}

/* For each `i` in turn. */
INLINE Bytes take_item(Items *items, uint32_t i) {
    return items->order ? items->items[items->order[i]] : list_take(&items->rest);
}

BY_SUMMARY(list_as_array) {
    Items items;
    Buffer *array = call_buffer(call, err);
    TRY(array && open_items(call, row, work, &items, err));
    for (uint32_t i = 0; i < items.count; i++) {
        Value element = ranked_row_field(take_item(&items, i), 0, call->args[1].type);
        TRY(patience_lasts(i, err) && array_put_value(array, &element, err));
    }
    return give_array(call, out, row, array, err);
}

static bool resolve_to_array_of_second(Signature *signature, Error *err) {
    signature->result = array_or_json_of(signature->args[1]);
    return true;
}

BY_SUMMARY(list_as_joined_array) {
    Items items;
    Buffer *array = call_buffer(call, err);
    TRY(array && open_items(call, row, work, &items, err));
    for (uint32_t i = 0; i < items.count; i++) {
        Value part = ranked_row_field(take_item(&items, i), 0, out->type);
        if (!part.null && part.text.size > 2) array_put(array, (Bytes){part.text.data + 1, part.text.size - 2});
        TRY(patience_lasts(i, err) && result_fits(array, "an array", err));
    }
    return give_array(call, out, row, array, err);
}

/* The second argument is the separator. Items that are not to be sorted are plain text. */
BY_SUMMARY(list_as_text) {
    Items items;
    Buffer *text = call_buffer(call, err);
    TRY(text && open_items(call, row, work, &items, err));
    Bytes separator = has_argument(call, 1, row) ? TEXT_ARG(1) : (Bytes){0};
    for (uint32_t i = 0; i < items.count; i++) {
        Bytes piece = take_item(&items, i), before = {separator.data, i ? separator.size : 0};
        if (items.order) {
            Value field = ranked_row_field(piece, 0, TYPE(VARCHAR));
            piece = field.null ? (Bytes){0} : field.text;
        }
        char *at = buffer_extend(text, before.size + piece.size);
        if (at) copy_short(copy_short(at, before), piece);
        TRY(patience_lasts(i, err) && result_fits(text, "a text", err));
    }
    return give_buffer(call, out, row, text, err);
}

static const Function functions[] = {
    {"list_as_array", FN_FINISHES, list_as_array, .makes_nulls = true, .args = {TYPE_BINARY, ARG_ANY, TYPE_BOOLEAN},
     .resolve = resolve_to_array_of_second},
    {"list_as_joined_array", FN_FINISHES, list_as_joined_array, .makes_nulls = true,
     .args = {TYPE_BINARY, TYPE_ARRAY, TYPE_BOOLEAN}, .resolve = resolve_to_second},
    {"list_as_text", FN_FINISHES, list_as_text, .makes_nulls = true, .args = {TYPE_BINARY, TYPE_VARCHAR, TYPE_BOOLEAN},
     TYPE_VARCHAR},
};
DEFINE_PACK(list_pack, "Lists", functions);
