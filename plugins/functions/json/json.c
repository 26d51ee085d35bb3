/* Functions that look into JSON, and make it. */
#include "base/cast.h"
#include "base/text/number.h"
#include "plugins/functions/arrays/array.h"
#include "plugins/functions/json/document.h"

typedef enum { PATH_SPELT, PATH_OF_ONE_STEP, PATH_OF_NAMES } PathForm;

/* As in PostgreSQL, a name that spells an integer is also a place in an array. */
static bool add_name(JsonPath *path, Bytes name, Arena *arena, Error *err) {
    TRY(json_path_add_key(path, name, arena, err));
    PathStep *step = &path->steps[path->count - 1];
    if (integer_parse(name, &step->index)) step->kind |= STEP_INDEX;
    return true;
}

static bool read_path(PathForm form, const Call *call, uint32_t row, JsonPath *path, Error *err) {
    path->count = 0;
    path->has_wildcard = false;
    for (uint32_t i = 1; i < call->arg_count; i++) {
        if (form == PATH_SPELT)
            TRY(json_path_parse(TEXT_ARG(i), call->scratch, path, err));
        else if (form == PATH_OF_NAMES)
            TRY(add_name(path, TEXT_ARG(i), call->scratch, err));
        else if (call->args[i].type.id == TYPE_BIGINT)
            TRY(json_path_add(path, (PathStep){STEP_INDEX, .index = INTEGER_ARG(i)}, err));
        else
            TRY(json_path_add_key(path, TEXT_ARG(i), call->scratch, err));
    }
    return true;
}

/* Makes a row's result of what its path led to, which is never empty. */
typedef bool (*Finish)(Call *call, Vector *out, uint32_t row, Bytes json, Error *err);

INLINE bool look_up(PathForm form, Finish finish, Call *call, Vector *out, Error *err) {
    DocumentReader *reader = document_reader(call, err);
    TRY(reader);
    bool varies = false;
    for (uint32_t i = 1; i < call->arg_count; i++) varies |= !call->args[i].constant;
    for (uint32_t row = 0; row < call->row_count; row++) {
        Bytes json;
        if (!row || varies) TRY(read_path(form, call, row, &reader->path, err));
        TRY(document_find(reader, call, row, &json, err));
        TRY(json.size ? finish(call, out, row, json, err) : give_null(call, out, row, err));
    }
    return true;
}

static bool give_found(Call *call, Vector *out, uint32_t row, Bytes json, Error *err) {
    return out->type.id == TYPE_JSON ? give_text(out, row, json) : give_element(call, out, row, json, err);
}

static bool give_scalar(Call *call, Vector *out, uint32_t row, Bytes json, Error *err) {
    return give_element(call, out, row, json_is_array(json) || json_is_object(json) ? BYTES("null") : json, err);
}

static bool give_keys(Call *call, Vector *out, uint32_t row, Bytes json, Error *err) {
    if (!json_is_object(json)) return give_null(call, out, row, err);
    Buffer *keys = &((DocumentReader *)call->state)->result;
    for (Bytes key, value; json_next_member(&json, &key, &value);) array_put(keys, key);
    return give_array(call, out, row, keys, err);
}

static bool give_kind(Call *call, Vector *out, uint32_t row, Bytes json, Error *err) {
    switch (json.data[0]) {
    case '{': return give_text(out, row, BYTES("object"));
    case '[': return give_text(out, row, BYTES("array"));
    case '"': return give_text(out, row, BYTES("string"));
    case 'n': return give_text(out, row, BYTES("null"));
    default: return give_text(out, row, json_is_number(json) ? BYTES("number") : BYTES("boolean"));
    }
}

#define DEFINE_LOOKUP(name, form, finish) \
    static bool name(Call *call, Vector *out, Error *err) { return look_up(form, finish, call, out, err); }
DEFINE_LOOKUP(member, PATH_OF_ONE_STEP, give_found)
DEFINE_LOOKUP(extract_path, PATH_OF_NAMES, give_found)
DEFINE_LOOKUP(query, PATH_SPELT, give_found)
DEFINE_LOOKUP(scalar, PATH_SPELT, give_scalar)

static bool look_at_outline(Finish finish, Call *call, Vector *out, Error *err) {
    DocumentReader *reader = document_reader(call, err);
    TRY(reader);
    reader->only_keys = true;
    return look_up(PATH_SPELT, finish, call, out, err);
}

static bool keys(Call *call, Vector *out, Error *err) { return look_at_outline(give_keys, call, out, err); }
static bool kind(Call *call, Vector *out, Error *err) { return look_at_outline(give_kind, call, out, err); }

static bool resolve_keys(Signature *signature, Error *err) {
    return resolve_document(signature, err) && resolve_to_texts(signature, err);
}

BY_ROW(try_parse) {
    DocumentReader *reader = document_reader(call, err);
    TRY(reader);
    return document_find(reader, call, row, &out->texts[row], err) ||
           ((err->code == ERR_DATA || err->code == ERR_LIMIT) && give_null(call, out, row, err));
}

BY_ROW(json_text) { return give_text(out, row, TEXT_ARG(0)); }

BY_ROW(build_array) {
    Buffer *array = call_buffer(call, err);
    TRY(array);
    for (uint32_t i = 0; i < call->arg_count; i++) array_put(array, json_at(&call->args[i], row));
    return give_array(call, out, row, array, err);
}

BY_ROW(build_object) {
    Buffer *object = call_buffer(call, err);
    TRY(object);
    for (uint32_t i = 0; i < call->arg_count; i += 2) {
        if (vector_is_null(&call->args[i], row))
            return error_set(err, ERR_DATA, "the key of a JSON object cannot be NULL");
        Bytes value = json_at(&call->args[i + 1], row);
        buffer_char(object, i ? ',' : '{');
        json_put_string(object, TEXT_ARG(i));
        buffer_char(object, ':');
        buffer_append(object, value.data, value.size);
    }
    buffer_text(object, object->size ? "}" : "{}");
    return give_buffer(call, out, row, object, err);
}

static bool resolve_pairs(Signature *signature, Error *err) {
    for (uint32_t i = 0; i < signature->arg_count; i++) signature->args[i] = i % 2 ? TYPE(JSON) : TYPE(VARCHAR);
    return signature->arg_count % 2 == 0 ||
           error_set(err, ERR_INVALID, "an object is made of pairs of a key and a value");
}

enum { FN_LOOKS = FN_CHECKED | FN_READS_JSON };
#define LOOKUP(second, type) .makes_nulls = true, .args = {ARG_ANY, second}, type, .resolve = resolve_document
/* Pinot's ingestion functions, which give their default for whatever is missing or does not convert. */
#define PINOT_PATH(type)                                                                                  \
    FN_READS_JSON, .expansion = "coalesce(TRY_CAST(json_query(try_parse_json($1), $2) AS " type "), $3)", \
                   .args = {ARG_ANY, TYPE_VARCHAR, ARG_ANY}, .optional = 1

static const Function functions[] = {
    {"->", FN_LOOKS, member, LOOKUP(TYPE_VARCHAR, TYPE_JSON), .usage = "json -> key, json -> index",
     .doc = "An object's member or an array's element, counted from 0 or from -1 at the end, as JSON.",
     .example = {"'{\"a\": [1, 2]}' -> 'a' -> -1", "2"}},
    {"->", FN_LOOKS, member, LOOKUP(TYPE_BIGINT, TYPE_JSON)},
    {"->>", FN_LOOKS, member, LOOKUP(TYPE_VARCHAR, TYPE_VARCHAR), .usage = "json ->> key, json ->> index",
     .doc = "The same as text.", .example = {"'{\"a\": \"x\"}' ->> 'a'", "x"}},
    {"->>", FN_LOOKS, member, LOOKUP(TYPE_BIGINT, TYPE_VARCHAR)},
    {"json_extract_path", FN_LOOKS, extract_path, LOOKUP(TYPE_VARCHAR, TYPE_JSON), .variadic = true,
     .aliases = {"jsonb_extract_path"}, .usage = "json_extract_path(json, name, ...)",
     .doc = "What a row of keys and indexes leads to, as JSON.",
     .example = {"json_extract_path('{\"a\": [[7]]}', 'a', '0')", "[7]"}},
    {"json_extract_path_text", FN_LOOKS, extract_path, LOOKUP(TYPE_VARCHAR, TYPE_VARCHAR), .variadic = true,
     .aliases = {"jsonb_extract_path_text"}, .usage = "json_extract_path_text(json, name, ...)",
     .doc = "The same as text.", .example = {"json_extract_path_text('{\"a\": {\"b\": \"x\"}}', 'a', 'b')", "x"}},
    {"json_query", FN_LOOKS, query, LOOKUP(TYPE_VARCHAR, TYPE_JSON),
     .aliases = {"json_extract", "jsonpath", "jsonpatharray"}, .usage = "json_query(json, path)",
     .doc = "What a path leads to, as JSON. With a `*`, an array of all that it leads to.",
     .example = {"json_query('[{\"a\": 1}, {\"a\": 2}]', '$[*].a')", "[1,2]"}},
    {"json_value", FN_LOOKS, scalar, LOOKUP(TYPE_VARCHAR, TYPE_VARCHAR),
     .usage = "json_value(json, path [RETURNING type])",
     .doc = "The scalar that a path leads to, as text. With RETURNING, whatever it leads to in that type, or NULL when "
            "that does not convert.",
     .example = {"json_value('{\"a\": {\"b\": 41}}', '$.a.b' RETURNING BIGINT) + 1", "42"}},
    {"json_extract_scalar", FN_READS_JSON, .args = {ARG_ANY, TYPE_VARCHAR, TYPE_VARCHAR, ARG_ANY}, .optional = 2,
     .aliases = {"jsonextractscalar"}, .usage = "json_extract_scalar(json, path[, type[, default]])",
     .doc = "json_value with one of Pinot's types, such as 'LONG' or 'STRING_ARRAY'. A missing value gives the default "
            "or NULL, where Pinot fails.",
     .example = {"json_extract_scalar('{\"a\": 1}', '$.b', 'LONG', -1)", "-1"}},
    {"json_path_string", PINOT_PATH("VARCHAR"), .aliases = {"jsonpathstring"},
     .usage = "json_path_string(json, path[, default])",
     .doc = "What a path leads to, as text; the default when there is nothing, or the text is not JSON.",
     .example = {"json_path_string('oops', '$.a', 'none')", "none"}},
    {"json_path_long", PINOT_PATH("BIGINT"), .aliases = {"jsonpathlong"},
     .usage = "json_path_long(json, path[, default])", .doc = "The same as a BIGINT.",
     .example = {"json_path_long('{\"a\": \"12\"}', '$.a')", "12"}},
    {"json_path_double", PINOT_PATH("DOUBLE"), .aliases = {"jsonpathdouble"},
     .usage = "json_path_double(json, path[, default])", .doc = "The same as a DOUBLE.",
     .example = {"json_path_double('{\"a\": 1.50}', '$.a')", "1.5"}},
    {"json_exists", FN_READS_JSON,
     .expansion = "CASE WHEN $1 IS NOT NULL AND $2 IS NOT NULL THEN json_typeof($1, $2) IS NOT NULL END",
     .args = {ARG_ANY, TYPE_VARCHAR}, .usage = "json_exists(json, path)",
     .doc = "Whether a path leads to anything, a JSON null included.",
     .example = {"json_exists('{\"a\": null}', '$.a')", "true"}},
    {"json_match", FN_READS_JSON, .args = {ARG_ANY, TYPE_VARCHAR}, .aliases = {"jsonmatch"},
     .usage = "json_match(json, filter)",
     .doc = "Whether a document passes Pinot's filter, in which paths in double quotes are tested against constants. A "
            "path with `*` takes `=`, `IN` and `IS [NOT] NULL`, and `AND` cannot join two. It uses no index.",
     .example = {"json_match('{\"a\": [1, 2]}', '\"$.a[*]\" = 2')", "true"}},
    {"json_typeof", FN_LOOKS, kind, LOOKUP(TYPE_VARCHAR, TYPE_VARCHAR), .optional = 1, .aliases = {"jsonb_typeof"},
     .usage = "json_typeof(json[, path])", .doc = "One of object, array, string, number, boolean and null.",
     .example = {"json_typeof('[1]')", "array"}},
    {"json_keys", FN_LOOKS, keys, .makes_nulls = true, .args = {ARG_ANY, TYPE_VARCHAR}, .optional = 1,
     .resolve = resolve_keys, .usage = "json_keys(json[, path])",
     .doc = "The keys of an object; NULL for anything else.",
     .example = {"json_keys('{\"a\": 1, \"b\": 2}')", "[\"a\",\"b\"]"}},
    {"json_array_length", FN_READS_JSON, .expansion = "cardinality(parse_json($1))", .args = {ARG_ANY},
     .aliases = {"jsonb_array_length"}, .usage = "json_array_length(json)",
     .doc = "Counts the elements of an array; NULL for anything else.",
     .example = {"json_array_length('[1, [2, 3]]')", "2"}},
    {"parse_json", FN_LOOKS, query, LOOKUP(0, TYPE_JSON), .aliases = {"json_parse"}, .usage = "parse_json(text)",
     .doc = "The JSON value that a text spells.", .example = {"parse_json('{\"a\": 1.0}')", "{\"a\":1}"}},
    {"try_parse_json", FN_LOOKS, try_parse, LOOKUP(0, TYPE_JSON), .usage = "try_parse_json(text)",
     .doc = "The same, but NULL for text that is not JSON.", .example = {"try_parse_json('{') IS NULL", "true"}},
    {"to_json", .expansion = "CAST($1 AS JSON)", .args = {ARG_ANY}, .aliases = {"to_jsonb"}, .usage = "to_json(x)",
     .doc = "A value as JSON. Text becomes a string.", .example = {"json_typeof(to_json('[1]'))", "string"}},
    {"to_json_string", FN_PLAIN, json_text, .args = {ARG_AS_MIXED}, TYPE_VARCHAR,
     .aliases = {"json_format", "jsonformat"}, .usage = "to_json_string(x)", .doc = "The JSON text of a value.",
     .example = {"to_json_string('a')", "\"a\""}},
    {"json_build_object", FN_PURE, build_object, .args = {ARG_ANY}, TYPE_JSON, .optional = 1, .variadic = true,
     .resolve = resolve_pairs, .aliases = {"jsonb_build_object"}, .usage = "json_build_object(key, value, ...)",
     .doc = "An object with these members, where NULL is null.",
     .example = {"json_build_object('a', 1, 'b', NULL)", "{\"a\":1,\"b\":null}"}},
    {"json_build_array", FN_PURE, build_array, .args = {ARG_AS_MIXED}, TYPE_JSON, .optional = 1, .variadic = true,
     .aliases = {"jsonb_build_array", "json_array"}, .usage = "json_build_array(x, ...)",
     .doc = "An array of values of any types, where NULL is null.",
     .example = {"json_build_array(1, 'a')", "[1,\"a\"]"}},
};
DEFINE_PACK(json_path_pack, "JSON", functions);
