#include "plugins/functions/json/document.h"

#include "base/cast.h"
#include "plugins/formats/json/scanner.h"
#include "plugins/functions/arrays/array.h"

static void reader_release(void *state) {
    DocumentReader *reader = state;
    buffer_release(&reader->padded);
    buffer_release(&reader->result);
}

DocumentReader *document_reader(Call *call, Error *err) {
    DocumentReader *reader = call_state(call, sizeof *reader, reader_release, err);
    TRY(reader);
    reader->padded.budget = reader->result.budget = call->arena->budget;
    reader->result.size = 0;
    return reader;
}

/* Passes over a value that is known to be well formed. */
static void pass_value(JsonScanner *scanner) {
    ptrdiff_t depth = 0;
    do {
        char first = json_peek(scanner);
        depth += (first == '[' || first == '{') - (first == ']' || first == '}');
        scanner->place.token++;
    } while (depth);
}

/* Moves to the value of a key without escapes, in a well-formed text without escapes. */
static bool enter_member(JsonScanner *scanner, Bytes key) {
    const uint32_t *found = NULL;
    TRY(json_take(scanner, '{') && !json_take(scanner, '}'));
    do {
        const char *name = json_position(scanner);
        scanner->place.token += 2;
        if ((size_t)(scanner->end - name) > key.size && name[1] == key.data[1] && !memcmp(name, key.data, key.size))
            found = scanner->place.token;
        pass_value(scanner);
    } while (json_take(scanner, ','));
    scanner->place.token = found;
    return found;
}

static bool read_keys(JsonScanner *scanner, Bytes *json, Error *err) {
    Buffer *out = &scanner->canonical;
    buffer_clear(out);
    buffer_char(out, '{');
    for (Bytes key = {0}; !json_take(scanner, '}'); json_take(scanner, ',')) {
        TRY(json_key(scanner, &key, err));
        if (out->size > 1) buffer_char(out, ',');
        json_put_string(out, key);
        buffer_append(out, ":null", strlen(":null"));
        pass_value(scanner);
    }
    buffer_char(out, '}');
    *json = buffer_bytes(out);
    return buffer_check(out, err);
}

/* Checks the whole text, but makes canonical only the part that the path's first `*taken` keys lead to. */
static bool parse_text(DocumentReader *reader, Bytes text, uint32_t *taken, Bytes *json, Error *err) {
    JsonScanner *scanner = reader->scanner;
    const JsonPath *path = &reader->path;
    reader->padded.size = 0;
    buffer_append(&reader->padded, text.data, text.size);
    buffer_append(&reader->padded, (char[TEXT_PADDING]){0}, TEXT_PADDING);
    TRY(buffer_check(&reader->padded, err) && json_start(scanner, (Bytes){reader->padded.data, text.size}, err));
    const JsonPlace start = scanner->place;
    TRY(json_skip(scanner, 1, err) &&
        (json_at_end(scanner) || json_expected(scanner, "one value and nothing after it", err)));
    scanner->place = start;
    *json = (Bytes){0};
    for (; start.backslash >= scanner->end && *taken < path->count && path->steps[*taken].kind == STEP_KEY; ++*taken)
        if (!enter_member(scanner, path->steps[*taken].key)) return true;
    if (reader->only_keys && *taken == path->count && json_take(scanner, '{')) return read_keys(scanner, json, err);
    uint32_t kinds;
    return json_read_nested(scanner, 1, false, json, &kinds, err);
}

bool document_find(DocumentReader *reader, Call *call, uint32_t row, Bytes *json, Error *err) {
    const JsonPath *path = &reader->path;
    bool is_text = call->args[0].type.id == TYPE_VARCHAR;
    uint32_t taken = 0;
    *json = TEXT_ARG(0);
    prefetch_later_text(call, row);
    if (is_text) {
        TRY(reader->scanner || (reader->scanner = json_scanner_create(call->arena, err)));
        if (!parse_text(reader, TEXT_ARG(0), &taken, json, err)) {
            if (err->code != ERR_DATA) return false;
            error_context(err, "cannot read \"%.*s\" as JSON", BYTES_SHOWN(TEXT_ARG(0)));
            return error_hint(err, "try_parse_json gives NULL for such text");
        }
    }
    if (path->has_wildcard) {
        json_path_collect(path, taken, *json, &reader->result);
        if (reader->result.size) buffer_char(&reader->result, ']');
        TRY(buffer_check(&reader->result, err));
        *json = buffer_bytes(&reader->result);
        reader->result.size = 0;
    } else {
        for (; taken < path->count && json->size; taken++)
            if (!json_path_step(&path->steps[taken], json)) json->size = 0;
    }
    return !json->size || !(is_text || path->has_wildcard) || (json->data = arena_text(call->scratch, *json, err));
}

bool resolve_document(Signature *signature, Error *err) {
    if (signature->args[0].id != TYPE_VARCHAR) signature->args[0] = TYPE(JSON);
    return true;
}
