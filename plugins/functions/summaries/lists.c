/* What is made of a list of ranked rows: an array or a text of their first fields. The third argument says whether to
 * sort them. */
#include "base/sort.h"
#include "plugins/functions/ranked_row.h"
#include "plugins/functions/summaries/finishing.h"

static bool read_items(const Call *call, uint32_t row, Arena *work, Vector *items, uint32_t *count, Error *err) {
    Bytes rest = TEXT_ARG(0);
    TRY(list_count(rest, count, err) && vector_make(items, TYPE(BINARY), *count, work, err));
    for (uint32_t i = 0; i < *count; i++) items->texts[i] = list_take(&rest);
    if (!INTEGER_ARG(2)) return true;
    uint32_t *order = ARENA_ARRAY(work, uint32_t, *count, err);
    return order && sort_rows(&(SortColumn){*items}, 1, *count, work->budget, order, err) &&
           vector_gather(items, order, *count, work, items, err);
}

BY_SUMMARY(list_as_array) {
    Vector items;
    uint32_t count;
    Buffer *array = call_buffer(call, err);
    TRY(array && read_items(call, row, work, &items, &count, err));
    for (uint32_t i = 0; i < count; i++) {
        Value element = ranked_row_field(items.texts[i], 0, call->args[1].type);
        TRY(array_put_value(array, &element, err));
    }
    return give_array(call, out, row, array, err);
}

static bool resolve_to_array_of_second(Signature *signature, Error *err) {
    signature->result = array_or_json_of(signature->args[1]);
    return true;
}

/* The second argument is the separator. */
BY_SUMMARY(list_as_text) {
    Vector items;
    uint32_t count;
    Buffer *text = call_buffer(call, err);
    TRY(text && read_items(call, row, work, &items, &count, err));
    for (uint32_t i = 0; i < count && text->size <= TEXT_RESULT_LIMIT; i++) {
        Value piece = ranked_row_field(items.texts[i], 0, TYPE(VARCHAR));
        if (i && has_argument(call, 1, row)) buffer_append(text, TEXT_ARG(1).data, TEXT_ARG(1).size);
        if (!piece.null) buffer_append(text, piece.text.data, piece.text.size);
    }
    return give_buffer(call, out, row, text, err);
}

static const Function functions[] = {
    {"list_as_array", FN_FINISHES, list_as_array, .makes_nulls = true, .args = {TYPE_BINARY, ARG_ANY, TYPE_BOOLEAN},
     .resolve = resolve_to_array_of_second},
    {"list_as_text", FN_FINISHES, list_as_text, .makes_nulls = true, .args = {TYPE_BINARY, TYPE_VARCHAR, TYPE_BOOLEAN},
     TYPE_VARCHAR},
};
DEFINE_PACK(list_pack, "Lists", functions);
