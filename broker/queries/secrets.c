#include "broker/queries/secrets.h"

#include "query/sql/parse/lexer.h"

#include <strings.h>

#define HIDDEN "***"

static bool starts_with(Bytes text, size_t at, const char *word) {
    return (text.data[at] | ' ') == *word && text.size - at >= strlen(word) &&
           !strncasecmp(text.data + at, word, strlen(word));
}

bool sql_may_hold_secret(Bytes sql) {
    static const char *const words[] = {"passw",  "secret",  "token",      "credential",  "authorization",
                                        "apikey", "api_key", "access_key", "private_key", "hmac"};
    bool in_url = false;
    for (size_t at = 0; at < sql.size; at++) {
        char c = sql.data[at];
        if (in_url && (c == '@' || c == '?')) return true;
        in_url = starts_with(sql, at, "://") || (in_url && c != ' ');
        for (size_t i = 0; i < COUNT_OF(words); i++)
            if (starts_with(sql, at, words[i])) return true;
    }
    return false;
}

void sql_put_hidden(Buffer *out, Bytes sql) {
    const char *at = sql.data, *end = sql.data + sql.size;
    for (bool follows_secret_name = false;;) {
        Token token = token_read(at, end);
        if (token.kind == TOKEN_END) return;
        if (token.text.data != at) buffer_char(out, ' ');
        bool assigns = token.kind == '=' || token.kind == TOKEN_ARROW, suspect = sql_may_hold_secret(token.text);
        bool is_bare_value = token.kind == TOKEN_WORD || token.kind == TOKEN_NUMBER || token.kind == TOKEN_QUOTED_NAME;
        if (token.kind == TOKEN_STRING || token.kind == TOKEN_INVALID || (is_bare_value && follows_secret_name) ||
            (token.kind == TOKEN_QUOTED_NAME && memchr(token.text.data, ':', token.text.size)))
            buffer_text(out, "'" HIDDEN "'");
        else
            buffer_append(out, token.text.data, token.text.size);
        if (token.kind == TOKEN_INVALID) return;
        at = token.text.data + token.text.size;
        Token next = token_read(at, end);
        follows_secret_name = assigns ? follows_secret_name : suspect && (next.kind == '=' || next.kind == TOKEN_ARROW);
    }
}

void text_put_hidden(Buffer *out, Bytes text) {
    size_t shown = 0;
    while (shown < text.size && text.data[shown] != '\'' && text.data[shown] != '"' && !starts_with(text, shown, "://"))
        shown++;
    buffer_append(out, text.data, shown);
    if (shown < text.size) buffer_text(out, HIDDEN);
}
