#include "plugins/functions/ranked_row.h"

#include "base/short_bytes.h"
#include "base/text/sort_key.h"
#include "plugins/functions/pack.h"

static size_t fixed_size(Type type) { return type.id == TYPE_DECIMAL ? sizeof(Int128) : sizeof(int64_t); }

static size_t field_size(const Value *value) {
    if (value->null) return 0;
    return 1 + (type_layout(value->type) == LAYOUT_TEXT ? value->text.size : fixed_size(value->type));
}

BY_ROW(rank_any_rows) {
    Bytes orders = vector_is_null(&call->args[0], row) ? (Bytes){0} : TEXT_ARG(0);
    uint32_t first_field = 1 + (uint32_t)MIN(orders.size, call->arg_count - 1);
    Buffer *packed = call_buffer(call, err);
    TRY(packed);
    for (uint32_t i = 1; i < first_field; i++) {
        Value key = vector_get(&call->args[i], row);
        sort_key_put(packed, &key, orders.data[i - 1] & ORDER_DESCENDING, orders.data[i - 1] & ORDER_NULLS_FIRST);
    }
    for (uint32_t i = first_field; i < call->arg_count; i++) {
        Value field = vector_get(&call->args[i], row);
        if (field.null) continue;
        buffer_char(packed, 1);
        buffer_append(packed, type_layout(field.type) == LAYOUT_TEXT ? (const void *)field.text.data : &field.wide,
                      field_size(&field) - 1);
    }
    uint32_t start = (uint32_t)packed->size;
    buffer_append(packed, &start, sizeof start);
    for (uint32_t i = call->arg_count; i-- > first_field;) {
        Value field = vector_get(&call->args[i], row);
        start -= (uint32_t)field_size(&field);
        buffer_append(packed, &start, sizeof start);
    }
    return give_buffer(call, out, row, packed, err);
}

/* The same for one field and at most one key, of 8 bytes and no DECIMAL, into one block. */
static bool rank_simple_rows(Call *call, Vector *out, Error *err) {
    const Vector keys = call->args[1], values = call->args[call->arg_count - 1];
    const bool has_key = call->arg_count == 3, is_text = type_layout(values.type) == LAYOUT_TEXT;
    const char order = has_key ? *call->args[0].texts->data : '0';
    const uint64_t flip = (order & ORDER_DESCENDING ? UINT64_MAX : 0) ^ UINT64_C(1) << 63;
    const uint32_t count = call->row_count;
    size_t size = count * (2 + 2 * sizeof(uint64_t) + 2 * sizeof(uint32_t));
    for (uint32_t row = 0; is_text && row < count; row++) size += values.texts[row].size;
    char *at = arena_alloc(call->scratch, size, err);
    TRY(at);
    for (Bytes *packed = out->texts, *first = packed; packed < first + count; packed++) {
        size_t row = (size_t)(packed - first);
        const char *start = at;
        if (has_key) *at++ = (char)(vector_is_null(&keys, row) != ((order & ORDER_NULLS_FIRST) != 0));
        if (has_key && !vector_is_null(&keys, row)) {
            int64_t key = keys.type.id == TYPE_DOUBLE ? real_key(keys.reals[row]) : keys.integers[row];
            store64(at, __builtin_bswap64((uint64_t)key ^ flip));
            at += sizeof key;
        }
        uint64_t field_start = (uint64_t)(at - start);
        if (!vector_is_null(&values, row)) {
            *at++ = 1;
            if (is_text) copy_short(at, values.texts[row]);
            if (!is_text) memcpy(at, &values.integers[row], sizeof(int64_t));
            at += is_text ? values.texts[row].size : sizeof(int64_t);
        }
        store64(at, field_start << 32 | (uint64_t)(at - start));
        at += 2 * sizeof(uint32_t);
        *packed = (Bytes){start, (size_t)(at - start)};
    }
    return true;
}

static bool ranked_row(Call *call, Vector *out, Error *err) {
    const Vector *orders = &call->args[0];
    bool simple = orders->constant && !orders->nulls && call->arg_count <= 3 &&
                  orders->texts->size == call->arg_count - 2 && call->args[1].type.id != TYPE_DECIMAL &&
                  call->args[call->arg_count - 1].type.id != TYPE_DECIMAL &&
                  (call->arg_count == 2 || type_layout(call->args[1].type) != LAYOUT_TEXT);
    return (simple ? rank_simple_rows : rank_any_rows)(call, out, err);
}

Value ranked_row_field(Bytes packed, uint64_t index, Type type) {
    if (packed.size < 8 || index > packed.size / 4 - 2) return value_null(type);
    const char *entry = packed.data + packed.size - 4 * (index + 1);
    uint32_t start = load32(entry), end = load32(entry - 4);
    if (start >= end || end > packed.size || type.id == TYPE_NULL) return value_null(type);
    Bytes bytes = {packed.data + start + 1, end - start - 1};
    if (type_layout(type) == LAYOUT_TEXT) return (Value){.type = type, .text = bytes};
    if (bytes.size != fixed_size(type)) return value_null(type);
    if (type.id != TYPE_DECIMAL) return (Value){.type = type, .integer = (int64_t)load64(bytes.data)};
    Value field = {.type = type};
    memcpy(&field.wide, bytes.data, sizeof field.wide);
    return field;
}

/* The third argument only gives the type. */
BY_ROW(ranked_field) {
    if (vector_is_null(&call->args[0], row)) return give_null(call, out, row, err);
    Value field = ranked_row_field(TEXT_ARG(0), (uint64_t)INTEGER_ARG(1), out->type);
    if (field.null) return give_null(call, out, row, err);
    vector_set(out, row, &field);
    return true;
}

static bool resolve_field(Signature *signature, Error *err) {
    signature->result = signature->args[2];
    return true;
}

static const Function functions[] = {
    {"ranked_row", FN_PURE | FN_HIDDEN, ranked_row, .args = {TYPE_VARCHAR, ARG_ANY}, TYPE_BINARY, .variadic = true},
    {"ranked_field", FN_PURE | FN_HIDDEN | FN_TOTAL, ranked_field, .makes_nulls = true,
     .args = {TYPE_BINARY, TYPE_BIGINT, ARG_ANY}, .resolve = resolve_field},
};
DEFINE_PACK(ranked_row_pack, "Ranked rows", functions);
