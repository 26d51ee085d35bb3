#include "server/http/sql_routes.h"

#include "base/text/ascii.h"
#include "server/http/threads.h"
#include "server/result_text.h"

#include <civetweb.h>
#include <jansson.h>

enum { FIRST_ANSWER_BYTES = 4096 };

typedef struct {
    SqlRequest sql;
    StatementOption *options;
    ResultFormat format;
} Request;

static bool add_option(Request *request, Bytes name, Value value, Arena *arena, Error *err) {
    TRY(ARENA_PUSH(arena, request->options, request->sql.option_count, ((StatementOption){name, value}), err));
    request->sql.options = request->options;
    return true;
}

/* Whatever is not the format is an option. */
static bool read_query_string(Exchange *exchange, Request *request, Error *err) {
    for (const char *at = exchange->request->query_string; at && *at;) {
        size_t size = strcspn(at, "&"), name_size = strcspn(at, "=&"), skipped = MIN(name_size + 1, size);
        const char *name = exchange_decode(exchange, (Bytes){at, name_size}, true, err);
        const char *value = name ? exchange_decode(exchange, (Bytes){at + skipped, size - skipped}, true, err) : NULL;
        TRY(value);
        if (!strcmp(name, "format"))
            TRY(result_format_parse(bytes_of(value), &request->format, err));
        else if (size)
            TRY(add_option(request, bytes_of(name), value_varchar(bytes_of(value)), &exchange->arena, err));
        at += size + (at[size] == '&');
    }
    return true;
}

static Bytes string_of(const json_t *json) { return (Bytes){json_string_value(json), json_string_length(json)}; }

static bool read_scalar(const json_t *json, Value *value, Error *err) {
    switch (json_typeof(json)) {
    case JSON_STRING: *value = value_varchar(string_of(json)); break;
    case JSON_INTEGER: *value = value_bigint(json_integer_value(json)); break;
    case JSON_REAL: *value = value_double(json_real_value(json)); break;
    case JSON_TRUE:
    case JSON_FALSE: *value = value_boolean(json_is_true(json)); break;
    case JSON_NULL: *value = value_null(TYPE(NULL)); break;
    default: return error_set(err, ERR_INVALID, "expected text, a number, true, false or null");
    }
    return true;
}

static bool read_parameters(const json_t *list, Request *request, Arena *arena, Error *err) {
    if (!json_is_array(list)) return error_set(err, ERR_INVALID, "\"parameters\" must be an array");
    size_t count = json_array_size(list);
    if (count > SQL_MAX_PARAMETERS)
        return error_set(err, ERR_LIMIT, "cannot take more than %d parameters", SQL_MAX_PARAMETERS);
    Value *values = ARENA_ARRAY(arena, Value, count, err);
    TRY(values);
    for (size_t i = 0; i < count; i++)
        if (!read_scalar(json_array_get(list, i), &values[i], err)) return error_context(err, "parameter %zu", i + 1);
    request->sql.parameters = values;
    request->sql.parameter_count = (uint32_t)count;
    return true;
}

static bool read_options(json_t *object, Request *request, Arena *arena, Error *err) {
    if (!json_is_object(object)) return error_set(err, ERR_INVALID, "\"options\" must be an object");
    const char *name;
    json_t *json;
    json_object_foreach(object, name, json) {
        Value value = {0};
        if (!read_scalar(json, &value, err)) return error_context(err, "option \"%.100s\"", name);
        TRY(add_option(request, bytes_of(name), value, arena, err));
    }
    return true;
}

static bool read_member(const char *key, json_t *json, Request *request, Arena *arena, Error *err) {
    if (!strcmp(key, "parameters")) return json_is_null(json) || read_parameters(json, request, arena, err);
    if (!strcmp(key, "options")) return json_is_null(json) || read_options(json, request, arena, err);
    if (!strcmp(key, "sql")) {
        request->sql.sql = string_of(json);
        return json_is_string(json) || error_set(err, ERR_INVALID, "\"sql\" must be text");
    }
    Suggestion suggestion = {.word = bytes_of(key)};
    suggestion_offer(&suggestion, BYTES("sql"));
    suggestion_offer(&suggestion, BYTES("parameters"));
    suggestion_offer(&suggestion, BYTES("options"));
    error_set(err, ERR_INVALID, "unknown key \"%.100s\" in the request", key);
    error_hint(err, "the keys are \"sql\", \"parameters\" and \"options\"");
    return error_suggest(err, &suggestion);
}

static void release_json(void *json) { json_decref(json); }

static bool read_json(Bytes body, Request *request, Arena *arena, Error *err) {
    json_error_t fault;
    json_t *root = json_loadb(body.data, body.size, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &fault);
    if (!root) {
        error_set(err, ERR_SYNTAX, "cannot read the request's JSON at line %d, column %d: %s", fault.line, fault.column,
                  fault.text);
        if (json_error_code(&fault) == json_error_numeric_overflow) error_hint(err, "send so large a number as text");
        return false;
    }
    TRY(arena_defer(arena, release_json, root, err));
    const char *key;
    json_t *json;
    json_object_foreach(root, key, json) { TRY(read_member(key, json, request, arena, err)); }
    return request->sql.sql.data || error_set(err, ERR_INVALID, "the request has no \"sql\"");
}

/* No statement starts with a brace, so the content type, which clients often get wrong, is not needed. */
static bool read_body(Exchange *exchange, Request *request, Error *err) {
    Bytes body;
    TRY(exchange_read_all(exchange, SQL_MAX_BYTES, &body, err));
    Bytes trimmed = ascii_trim(body);
    if (trimmed.size && *trimmed.data == '{') return read_json(body, request, &exchange->arena, err);
    request->sql.sql = body;
    return true;
}

typedef struct {
    ResultText result;
    Exchange *exchange;
} Answer;

static void put_summary_headers(Buffer *out, const ResultSummary *summary) {
    buffer_text(out, "Varve-Stats: ");
    result_put_stats(out, summary);
    buffer_text(out, "\r\nVarve-Warnings: ");
    result_put_warnings(out, summary);
    buffer_text(out, "\r\n");
}

static bool send_text(ResultText *result, const ResultSummary *summary, Error *err) {
    static const char *const content_types[] = {[RESULT_JSON] = CONTENT_TYPE_JSON,
                                                [RESULT_NDJSON] = "application/x-ndjson",
                                                [RESULT_CSV] = "text/csv; charset=utf-8",
                                                [RESULT_SPREADSHEET] = "text/csv; charset=utf-8"};
    Exchange *exchange = ((Answer *)result)->exchange;
    /* HTTP/1.0 has no chunks, and so no way to tell a broken transfer from a whole one but the length. */
    if (!summary && strcmp(exchange->request->http_version, "1.1") != 0) return true;
    AUTO(buffer_release) Buffer lines = {0};
    if (result->format != RESULT_JSON && summary) put_summary_headers(&lines, summary);
    if (result->format != RESULT_JSON && !summary) buffer_text(&lines, "Trailer: Varve-Stats, Varve-Warnings\r\n");
    TRY(buffer_check(&lines, err));
    Head head = {200, content_types[result->format], buffer_bytes(&lines)};
    if (summary && !exchange->status) return exchange_send(exchange, &head, &result->text, err);
    http_thread_note_sending(true);
    bool sent = exchange_send_chunk(exchange, &head, &result->text, summary ? &head.headers : NULL, err);
    http_thread_note_sending(false);
    return sent;
}

bool handle_sql(Exchange *exchange, Error *err) {
    Request request = {.format = RESULT_JSON};
    TRY(read_query_string(exchange, &request, err) && read_body(exchange, &request, err));
    Answer answer = {result_text_make(request.format, exchange->parts->budget, send_text), exchange};
    if (buffer_reserve(&answer.result.text, FIRST_ANSWER_BYTES)) answer.result.text.size = HEAD_ROOM;
    request.sql.cancelled = http_thread_begin_work(exchange->request);
    bool done = buffer_check(&answer.result.text, err) &&
                broker_run(exchange->broker, &request.sql, &answer.result.writer, err);
    http_thread_end_work();
    result_text_release(&answer.result);
    return done;
}

bool handle_cancel(Exchange *exchange, Error *err) {
    return broker_cancel(exchange->broker, exchange->name, err) && exchange_send_state(exchange, "CANCELLED", err);
}

bool handle_profile(Exchange *exchange, Error *err) {
    AUTO(buffer_release) Buffer json = {0};
    return broker_put_profile(exchange->broker, exchange->name, &json, err) && exchange_send_json(exchange, &json, err);
}
