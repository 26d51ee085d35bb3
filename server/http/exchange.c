#include "server/http/exchange.h"

#include "base/text/number.h"
#include "base/time/clock.h"
#include "server/result_text.h"

#include <civetweb.h>
#include <stdio.h>
#include <strings.h>

enum { READ_BYTES = 16 << 10, WRITE_BYTES = 1 << 20, LINGER_US = 2000000 };

const char *exchange_header(const Exchange *exchange, const char *name) {
    return mg_get_header(exchange->connection, name);
}

char *exchange_decode(Exchange *exchange, Bytes encoded, bool is_query, Error *err) {
    char *text = arena_alloc(&exchange->arena, encoded.size + 1, err);
    TRY(text);
    int size = mg_url_decode(encoded.data, (int)encoded.size, text, (int)encoded.size + 1, is_query);
    if (size >= 0 && (size_t)size == strlen(text)) return text;
    return error_set(err, ERR_INVALID, "the URL holds a NUL character"), NULL;
}

bool exchange_limit_body(const Exchange *exchange, uint64_t limit, Error *err) {
    if (MAX(exchange->request->content_length, (long long)exchange->body_read) <= (long long)limit) return true;
    return error_set(err, ERR_LIMIT, "the request's body is larger than the limit of %llu MiB",
                     (unsigned long long)limit >> 20);
}

static bool waits_for_permission(const Exchange *exchange) {
    const char *expect = exchange->body_asked_for ? NULL : exchange_header(exchange, "Expect");
    return expect && !strcasecmp(expect, "100-continue");
}

static bool send_bytes(Exchange *exchange, Bytes bytes, Error *err) {
    for (size_t done = 0; done < bytes.size; done += WRITE_BYTES) {
        size_t size = MIN(bytes.size - done, (size_t)WRITE_BYTES);
        if (mg_write(exchange->connection, bytes.data + done, size) != (int)size)
            return error_set(err, ERR_CANCELLED, "the client stopped reading");
    }
    return true;
}

bool exchange_read(Exchange *exchange, void *into, size_t size, size_t *got, Error *err) {
    if (waits_for_permission(exchange)) TRY(send_bytes(exchange, BYTES("HTTP/1.1 100 Continue\r\n\r\n"), err));
    exchange->body_asked_for = true;
    long long declared = exchange->request->content_length;
    for (*got = 0; *got < size && exchange->has_body && !exchange->body_ended;) {
        int count = mg_read(exchange->connection, (char *)into + *got, size - *got);
        if (count < 0 || (!count && declared >= 0))
            return error_set(err, ERR_INVALID, "the request's body was cut short after %llu bytes",
                             (unsigned long long)exchange->body_read);
        *got += (size_t)count;
        exchange->body_read += (uint64_t)count;
        exchange->body_ended = !count || (long long)exchange->body_read == declared;
    }
    return true;
}

bool exchange_read_all(Exchange *exchange, size_t limit, Bytes *body, Error *err) {
    TRY(exchange_limit_body(exchange, limit, err));
    long long declared = exchange->request->content_length;
    *body = (Bytes){0};
    for (size_t room = declared >= 0 ? (size_t)declared : READ_BYTES;; room = MIN(room * 2, limit + 1)) {
        char *text = arena_alloc(&exchange->arena, room, err);
        TRY(text);
        copy_bytes(text, body->data, body->size);
        size_t got = 0;
        TRY(exchange_read(exchange, text + body->size, room - body->size, &got, err));
        *body = (Bytes){text, body->size + got};
        TRY(exchange_limit_body(exchange, limit, err));
        if (!exchange->has_body || exchange->body_ended) return true;
    }
}

static void put_number(Buffer *out, int64_t number) {
    char *at = buffer_reserve(out, NUMBER_TEXT_SIZE);
    if (at) out->size += integer_format(number, at);
}

/* A negative `size` stands for a chunked body. */
static void put_head(Buffer *out, Exchange *exchange, const Head *head, int64_t size) {
    if (exchange->has_body && !exchange->body_ended) exchange->keep_alive = false;
    buffer_text(out, "HTTP/1.1 ");
    put_number(out, head->status);
    buffer_char(out, ' ');
    buffer_text(out, mg_get_response_code_text(exchange->connection, head->status));
    buffer_text(out, "\r\nContent-Type: ");
    buffer_text(out, head->content_type);
    buffer_text(out, "\r\nX-Content-Type-Options: nosniff\r\n");
    if (!exchange->keep_alive) buffer_text(out, "Connection: close\r\n");
    buffer_append(out, head->headers.data, head->headers.size);
    buffer_text(out, size < 0 ? "Transfer-Encoding: chunked" : "Content-Length: ");
    if (size >= 0) put_number(out, size);
    buffer_text(out, "\r\n\r\n");
}

static bool send_after(Exchange *exchange, int status, const Buffer *lead, Buffer *text, Error *err) {
    TRY(buffer_check(lead, err) && buffer_check(text, err));
    exchange->status = status;
    Bytes body = {text->data + HEAD_ROOM, text->size - HEAD_ROOM};
    text->size = HEAD_ROOM;
    if (!strcmp(exchange->request->request_method, "HEAD")) body.size = 0;
    if (lead->size > HEAD_ROOM) return send_bytes(exchange, buffer_bytes(lead), err) && send_bytes(exchange, body, err);
    copy_bytes(text->data + HEAD_ROOM - lead->size, lead->data, lead->size);
    return send_bytes(exchange, (Bytes){body.data - lead->size, lead->size + body.size}, err);
}

bool exchange_send(Exchange *exchange, const Head *head, Buffer *text, Error *err) {
    AUTO(buffer_release) Buffer lead = {0};
    put_head(&lead, exchange, head, (int64_t)text->size - HEAD_ROOM);
    return send_after(exchange, head->status, &lead, text, err);
}

bool exchange_send_copy(Exchange *exchange, const Head *head, Bytes body, Error *err) {
    /* Outside the budget: a spent one must not keep back an error, or word that a write was stored. */
    AUTO(buffer_release) Buffer text = {0};
    char *at = buffer_extend(&text, HEAD_ROOM + body.size);
    if (at) copy_bytes(at + HEAD_ROOM, body.data, body.size);
    return buffer_check(&text, err) && exchange_send(exchange, head, &text, err);
}

bool exchange_send_json(Exchange *exchange, const Buffer *json, Error *err) {
    return buffer_check(json, err) &&
           exchange_send_copy(exchange, &(Head){200, CONTENT_TYPE_JSON}, buffer_bytes(json), err);
}

bool exchange_send_state(Exchange *exchange, const char *state, Error *err) {
    AUTO(buffer_release) Buffer json = {0};
    buffer_text(&json, "{\"id\":");
    result_put_message(&json, exchange->name);
    buffer_printf(&json, ",\"state\":\"%s\"}\n", state);
    return exchange_send_json(exchange, &json, err);
}

bool exchange_send_chunk(Exchange *exchange, const Head *head, Buffer *text, const Bytes *trailers, Error *err) {
    AUTO(buffer_release) Buffer lead = {0};
    if (!exchange->status) put_head(&lead, exchange, head, -1);
    if (text->size > HEAD_ROOM) {
        buffer_printf(&lead, "%zx\r\n", text->size - HEAD_ROOM);
        buffer_text(text, "\r\n");
    }
    if (trailers) {
        buffer_text(text, "0\r\n");
        buffer_append(text, trailers->data, trailers->size);
        buffer_text(text, "\r\n");
    }
    return send_after(exchange, head->status, &lead, text, err);
}

static int status_of(ErrorCode code) {
    switch (code) {
    case ERR_SYNTAX:
    case ERR_INVALID:
    case ERR_DATA:
    case ERR_UNSUPPORTED: return 400;
    case ERR_FORBIDDEN: return 403;
    case ERR_NOT_FOUND: return 404;
    case ERR_CONFLICT:
    case ERR_CANCELLED: return 409;
    case ERR_LIMIT: return 413;
    case ERR_BUSY: return 429;
    case ERR_STALE:
    case ERR_UNAVAILABLE: return 503;
    case ERR_TIMEOUT: return 504; /* Browsers answer a 408 by sending the request again. */
    case ERR_MEMORY: return 507;
    default: return 500;
    }
}

void exchange_fail(Exchange *exchange, const Head *head, const Error *error) {
    Head usual = {status_of(error->code), CONTENT_TYPE_JSON};
    if (usual.status == 500 || (exchange->status && error->code != ERR_CANCELLED))
        log_line("%s %s failed: %s", exchange->request->request_method, exchange->request->local_uri_raw,
                 error->message);
    AUTO(buffer_release) Buffer json = {0};
    result_put_error(&json, error);
    buffer_char(&json, '\n');
    Error unsent;
    if (exchange->status || json.failed || !json.data ||
        !exchange_send_copy(exchange, head ? head : &usual, buffer_bytes(&json), &unsent))
        exchange->keep_alive = false;
}

/* Closing on unread bytes resets the connection, and a client that is still sending would never see the answer. */
static void linger(Exchange *exchange) {
    char ignored[READ_BYTES];
    int64_t until = clock_steady() + LINGER_US;
    while (clock_steady() < until && mg_read(exchange->connection, ignored, sizeof ignored) > 0) continue;
}

void exchange_finish(Exchange *exchange) {
    arena_release(&exchange->arena);
    if (exchange->has_body && !exchange->body_ended && !waits_for_permission(exchange)) linger(exchange);
    if (!exchange->keep_alive) mg_disable_connection_keep_alive(exchange->connection);
}
