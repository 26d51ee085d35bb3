/* Making arrays, and finding their elements. */
#include "base/cast.h"
#include "base/text/number.h"
#include "plugins/functions/arrays/array.h"
#include "plugins/functions/text/search_kernels.h"

static const uint64_t each_byte = UINT64_C(0x0101010101010101);

/* A 1 in each byte of the word that is `c`, and 0 in the others. */
INLINE uint64_t bytes_like(uint64_t word, char c) {
    uint64_t differences = word ^ each_byte * (uint8_t)c, low_bits = each_byte * 0x7f;
    return ~(((differences & low_bits) + low_bits) | differences) >> 7 & each_byte;
}

/* Counts the commas outside strings in the start of an array, eight bytes at a time. False if it has an escape or may
 * have something nested. */
static bool count_commas(Bytes text, int64_t *count) {
    uint64_t quotes_before = 0;
    *count = 0;
    for (size_t at = 1; at < text.size; at += 8) {
        size_t left = text.size - at;
        uint64_t word = 0;
        if (left >= 8)
            word = load64(text.data + at);
        else if (text.size >= 8)
            word = load64(text.data + text.size - 8) >> 8 * (8 - left);
        else
            for (size_t i = 0; i < left; i++) word |= (uint64_t)(uint8_t)text.data[at + i] << 8 * i;
        TRY(!(bytes_like(word | each_byte * ('{' - '['), '{') | bytes_like(word, '\\')));
        /* Multiplying gives each byte the sum of those up to it. */
        uint64_t quotes = (bytes_like(word, '"') + quotes_before) * each_byte;
        *count += (int64_t)((bytes_like(word, ',') & ~quotes) * each_byte >> 56);
        quotes_before = quotes >> 56 & 1;
    }
    return true;
}

int64_t count_elements(Bytes array) {
    int64_t count;
    if (count_commas(array, &count)) return count + (array.size > 2);
    count = 0;
    for (Bytes element; json_next_element(&array, &element);) count++;
    return count;
}

bool give_element(Call *call, Vector *out, uint32_t row, Bytes json, Error *err) {
    if (json_is_null(json)) return give_null(call, out, row, err);
    if (out->type.id == TYPE_BIGINT && integer_parse(json, &out->integers[row])) return true;
    Value element;
    TRY(cast_value(&(Value){.type = TYPE(JSON), .text = json}, out->type, NULL, call->scratch, &element, err));
    vector_set(out, row, &element);
    return true;
}

bool argument_as_json(const Call *call, uint32_t index, Vector *json, Error *err) {
    return cast_vector(&call->args[index], call->row_count, TYPE(JSON), false, NULL, call->scratch, json, err);
}

/* In these, a JSON or MIXED value that is no array gives NULL. */

BY_ROW(cardinality) {
    bool has_dimension = call->arg_count == 1 || INTEGER_ARG(1) == 1;
    if (!json_is_array(TEXT_ARG(0)) || !has_dimension) return give_null(call, out, row, err);
    return give_integer(out, row, count_elements(TEXT_ARG(0)));
}

BY_ROW(array_element) {
    Bytes rest = TEXT_ARG(0), element;
    bool found = json_is_array(rest) && INTEGER_ARG(1) > 0;
    for (int64_t i = 0; found && i < INTEGER_ARG(1); i++) found = json_next_element(&rest, &element);
    return found ? give_element(call, out, row, element, err) : give_null(call, out, row, err);
}

bool resolve_to_array(Signature *signature, Error *err) {
    signature->result = signature->args[0];
    return true;
}

bool resolve_to_element(Signature *signature, Error *err) {
    Type array = signature->args[0];
    signature->result = array.id == TYPE_ARRAY ? type_element_of(array) : array;
    return true;
}

/* `outcomes` has a bit each for less, equal and greater, from the lowest. */
static bool any_element(Bytes array, int64_t outcomes, Bytes value) {
    for (Bytes element; json_next_element(&array, &element);) {
        if (json_is_null(element)) continue;
        int order = json_compare(element, value);
        if (outcomes >> (COMPARE(order, 0) + 1) & 1) return true;
    }
    return false;
}

BY_ROW(array_any) {
    if (!json_is_array(TEXT_ARG(0))) return give_null(call, out, row, err);
    return give_integer(out, row, any_element(TEXT_ARG(0), INTEGER_ARG(1), TEXT_ARG(2)));
}

BY_ROW(array_any_between) {
    bool found = false;
    for (Bytes rest = TEXT_ARG(0), element; !found && json_next_element(&rest, &element);)
        found = !json_is_null(element) && json_compare(element, TEXT_ARG(1)) >= 0 &&
                json_compare(element, TEXT_ARG(2)) <= 0;
    return give_integer(out, row, found);
}

/* Whether its bytes stand between two separators, as in most arrays they do not. `framed` has a comma on each side. */
INLINE bool may_hold(Bytes array, Bytes framed) {
    ASSERT(framed.data && framed.size > 2);
    TRY(array.size >= framed.size);
    size_t size = framed.size - 2;
    const char *last = array.data + array.size - 1 - size, after_first = array.data[1 + size];
    return ((after_first == ',' || after_first == ']') && !memcmp(array.data + 1, framed.data + 1, size)) ||
           (last[-1] == ',' && !memcmp(last, framed.data + 1, size)) ||
           search_kernels()->find(array, framed) != NOT_FOUND;
}

/* From 1; 0 when there is none. */
INLINE int64_t position_of(Bytes array, Bytes framed) {
    if (!may_hold(array, framed)) return 0;
    Bytes wanted = {framed.data + 1, framed.size - 2};
    int64_t position = 1;
    FOR_EACH_ELEMENT(element, array) {
        if (bytes_equal(element, wanted)) return position;
        position++;
    }
    return 0;
}

/* A BOOLEAN result says whether there is a position. */
static bool find_element(Call *call, Vector *out, Error *err) {
    Vector wanted;
    Buffer *framed = call_buffer(call, err);
    TRY(framed && argument_as_json(call, 1, &wanted, err));
    bool as_truth = out->type.id == TYPE_BOOLEAN;
    for (uint32_t row = 0; row < call->row_count; row++) {
        if (!row || !wanted.constant) {
            Bytes json = json_at(&wanted, row);
            framed->size = 0;
            buffer_char(framed, ',');
            buffer_append(framed, json.data, json.size);
            buffer_char(framed, ',');
            TRY(buffer_check(framed, err));
        }
        bool is_array = is_array_at(&call->args[0], row);
        int64_t position = is_array ? position_of(TEXT_ARG(0), buffer_bytes(framed)) : 0;
        out->integers[row] = as_truth ? position > 0 : position;
        if (as_truth ? !is_array : !position) TRY(give_null(call, out, row, err));
    }
    return true;
}

/* Leaves `common` as NULL where equal values are equal bytes already. */
static bool type_for_search(Type array, Type sought, Type *common, Error *err) {
    if (array.id == TYPE_ARRAY && !type_common(type_element_of(array), sought, common))
        return error_set(err, ERR_INVALID, "cannot look for %s in %s", type_name(sought).text, type_name(array).text);
    /* A number has one canonical spelling in every type. */
    if (array.id != TYPE_ARRAY || type_is_number(*common) || type_is_json_text(*common)) *common = TYPE(NULL);
    return true;
}

bool resolve_search(Signature *signature, Error *err) {
    Type *args = signature->args, common;
    TRY(type_for_search(args[0], args[1], &common, err));
    if (common.id != TYPE_NULL) args[0] = type_array_of(args[1] = common);
    return signature->result.id != TYPE_NULL || resolve_to_array(signature, err);
}

bool resolve_set_search(Signature *signature, Error *err) {
    Type *args = signature->args, common = TYPE(NULL);
    if (args[1].id == TYPE_ARRAY) TRY(type_for_search(args[0], type_element_of(args[1]), &common, err));
    if (common.id != TYPE_NULL) args[0] = args[1] = type_array_of(common);
    return signature->result.id != TYPE_NULL || resolve_to_array(signature, err);
}

BY_ROW(make_array) {
    Buffer *text = call_buffer(call, err);
    TRY(text);
    buffer_char(text, '[');
    for (uint32_t i = 0; i < call->arg_count; i++) {
        if (i) buffer_char(text, ',');
        Value element = vector_get(&call->args[i], row);
        json_put_canonical(text, &element);
    }
    buffer_char(text, ']');
    return give_buffer(call, out, row, text, err);
}

static bool resolve_array(Signature *signature, Error *err) {
    TRY(resolve_to_common_type(signature, err));
    signature->result = signature->result.id == TYPE_ARRAY ? TYPE(JSON) : type_array_of(signature->result);
    return true;
}

BY_ROW(make_object) {
    Buffer *text = call_buffer(call, err);
    TRY(text);
    char before = '{';
    for (uint32_t i = 0; i < call->arg_count; i += 2) {
        Value value = vector_get(&call->args[i + 1], row);
        if (value.null) continue;
        buffer_char(text, before);
        json_put_string(text, TEXT_ARG(i));
        buffer_char(text, ':');
        json_put_canonical(text, &value);
        before = ',';
    }
    if (before == '{') return give_null(call, out, row, err);
    buffer_char(text, '}');
    return give_buffer(call, out, row, text, err);
}

static bool resolve_object(Signature *signature, Error *err) {
    bool paired = signature->arg_count % 2 == 0;
    for (uint32_t i = 0; i < signature->arg_count; i += 2) paired &= signature->args[i].id == TYPE_VARCHAR;
    return paired || error_set(err, ERR_INVALID, "an object is made of pairs of a text key and a value");
}

/* A key and its value follow each other as two elements do. */
BY_ROW(object_member) {
    Bytes rest = TEXT_ARG(0), key, value;
    bool is_object = rest.size && rest.data[0] == '{';
    while (is_object && json_next_element(&rest, &key) && json_next_element(&rest, &value))
        if (bytes_equal(key, TEXT_ARG(1)) && !json_is_null(value)) return give_text(out, row, value);
    return give_null(call, out, row, err);
}

/* Of two objects that have keys, and none in common. Either may be NULL. */
BY_ROW(join_objects) {
    bool has_first = !vector_is_null(&call->args[0], row) && TEXT_ARG(0).size,
         has_second = !vector_is_null(&call->args[1], row) && TEXT_ARG(1).size;
    if (!has_first && !has_second) return give_null(call, out, row, err);
    if (!has_first || !has_second) return give_text(out, row, TEXT_ARG(has_second));
    Bytes first = TEXT_ARG(0), second = TEXT_ARG(1);
    char *text = give_room(call, out, row, first.size + second.size - 1, err);
    TRY(text);
    copy_bytes(text, first.data, first.size - 1);
    copy_bytes(text + first.size - 1, second.data, second.size);
    text[first.size - 1] = ',';
    return true;
}

/* For UNNEST, which takes a value that is no array as an array of one. */
BY_ROW(as_array) {
    Bytes value = TEXT_ARG(0);
    if (json_is_array(value)) return give_text(out, row, value);
    char *text = give_room(call, out, row, value.size + 2, err);
    TRY(text);
    text[0] = '[';
    copy_bytes(text + 1, value.data, value.size);
    text[value.size + 1] = ']';
    return true;
}

static bool resolve_as_array(Signature *signature, Error *err) {
    signature->result = type_array_of(TYPE(MIXED));
    return true;
}

/* For repeating a row by UNNEST. */
BY_ROW(array_of_zeros) {
    size_t count = (size_t)MIN(MAX(INTEGER_ARG(0), 0), INT32_MAX), size = MAX(2 * count + 1, 2);
    char *text = give_room(call, out, row, size, err);
    TRY(text);
    for (size_t i = 0; i < size; i++) text[i] = i % 2 ? '0' : ',';
    text[0] = '[';
    text[size - 1] = ']';
    return true;
}

static bool resolve_zeros(Signature *signature, Error *err) {
    signature->result = type_array_of(TYPE(BIGINT));
    return true;
}

static const Function functions[] = {
    {"array", FN_PURE, make_array, .args = {ARG_ANY}, .optional = 1, .variadic = true, .resolve = resolve_array,
     .usage = "ARRAY[a, ...]", .doc = "Makes an array of values that have a type in common.",
     .example = {"ARRAY[1, NULL, 2]", "[1,null,2]"}},
    {"array_element", FN_CHECKED, array_element, .makes_nulls = true, .args = {TYPE_ARRAY, TYPE_BIGINT},
     .resolve = resolve_to_element, .aliases = {"array_ordinal", "mv_ordinal"},
     .usage = "array[position], array_element(array, position)",
     .doc = "The element at a position counted from 1, or NULL when there is none.",
     .example = {"array_element(ARRAY['a', 'b'], 2)", "b"}},
    {"element_at", .expansion = "$1[CASE WHEN $2 < 0 THEN cardinality($1) + 1 + $2 ELSE $2 END]",
     .args = {TYPE_ARRAY, TYPE_BIGINT}, .usage = "element_at(array, position)",
     .doc = "The same, where -1 is the last.", .example = {"element_at(ARRAY['a', 'b'], -1)", "b"}},
    {"array_offset", .expansion = "$1[$2 + 1]", .args = {TYPE_ARRAY, TYPE_BIGINT}, .aliases = {"mv_offset"},
     .usage = "array_offset(array, offset)", .doc = "The element at an offset counted from 0.",
     .example = {"array_offset(ARRAY['a', 'b'], 0)", "a"}},
    {"cardinality", FN_PLAIN, cardinality, .makes_nulls = true, .args = {TYPE_ARRAY, TYPE_BIGINT}, TYPE_BIGINT,
     .optional = 1, .aliases = {"array_length", "arraylength", "mv_length"}, .usage = "cardinality(array)",
     .doc = "Counts the elements of an array, NULLs among them. An empty one has 0, where PostgreSQL's array_length "
            "gives NULL.",
     .example = {"cardinality(ARRAY[5, 6])", "2"}},
    {"array_contains", FN_PLAIN, find_element, .makes_nulls = true, .args = {TYPE_ARRAY, ARG_ANY}, TYPE_BOOLEAN,
     .resolve = resolve_search, .aliases = {"mv_contains", "list_contains"}, .usage = "array_contains(array, x)",
     .doc = "Whether an array has an element equal to the value, or when that is an array, all of its elements.",
     .example = {"array_contains(ARRAY['a', 'b'], 'b')", "true"}},
    {"as_array", FN_PLAIN | FN_HIDDEN, as_array, .args = {ARG_AS_MIXED}, .resolve = resolve_as_array},
    {"array_of_zeros", FN_CHECKED | FN_HIDDEN, array_of_zeros, .args = {TYPE_BIGINT}, .resolve = resolve_zeros},
    {"array_position", FN_PURE, find_element, .makes_nulls = true, .args = {TYPE_ARRAY, ARG_ANY}, TYPE_BIGINT,
     .resolve = resolve_search, .aliases = {"array_ordinal_of", "mv_ordinal_of"}, .usage = "array_position(array, x)",
     .doc = "Where a value, which may be NULL, first occurs, counted from 1; NULL when it does not.",
     .example = {"array_position(ARRAY['a', 'b'], 'b')", "2"}},
    {"array_offset_of", .expansion = "array_position($1, $2) - 1", .args = {TYPE_ARRAY, ARG_ANY},
     .aliases = {"mv_offset_of"}, .usage = "array_offset_of(array, x)", .doc = "The same, counted from 0.",
     .example = {"array_offset_of(ARRAY['a', 'b'], 'b')", "1"}},
    {"array_any", FN_PLAIN | FN_HIDDEN, array_any, .makes_nulls = true, .args = {TYPE_ARRAY, TYPE_BIGINT, ARG_AS_MIXED},
     TYPE_BOOLEAN},
    {"array_any_between", FN_PLAIN | FN_HIDDEN, array_any_between, .args = {TYPE_ARRAY, ARG_AS_MIXED, ARG_AS_MIXED},
     TYPE_BOOLEAN},
    {"json_object", FN_PURE | FN_HIDDEN, make_object, .makes_nulls = true, .args = {ARG_ANY}, TYPE_JSON, .optional = 1,
     .variadic = true, .resolve = resolve_object},
    {"json_member", FN_PLAIN | FN_HIDDEN, object_member, .makes_nulls = true, .args = {ARG_AS_MIXED, ARG_AS_MIXED},
     TYPE_MIXED},
    {"json_join", FN_PURE | FN_HIDDEN, join_objects, .makes_nulls = true, .args = {TYPE_JSON, TYPE_JSON}, TYPE_JSON},
};
DEFINE_PACK(array_pack, "Arrays", functions);
