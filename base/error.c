#include "base/error.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

void assertion_failed(const char *condition, const char *file, int line) {
    log_line("internal error at %s:%d: %s", file, line, condition);
    abort();
}

#define FORMAT_INTO(array)                                  \
    do {                                                    \
        va_list arguments;                                  \
        va_start(arguments, format);                        \
        vsnprintf(array, sizeof(array), format, arguments); \
        va_end(arguments);                                  \
    } while (0)

bool error_set(Error *err, ErrorCode code, const char *format, ...) {
    Error made = {.code = code}; /* The arguments may point into `err`. */
    FORMAT_INTO(made.message);
    *err = made;
    return false;
}

bool error_system(Error *err, const char *format, ...) {
    int number = errno;
    char what[sizeof err->message], reason[128];
    FORMAT_INTO(what);
    return error_set(err, ERR_IO, "%s: %s", what, strerror_r(number, reason, sizeof reason));
}

bool error_hint(Error *err, const char *format, ...) {
    FORMAT_INTO(err->hint);
    return false;
}

bool error_context(Error *err, const char *format, ...) {
    char context[sizeof err->message / 2];
    FORMAT_INTO(context);
    Error joined;
    error_set(&joined, err->code, "%s: %s", context, err->message);
    memcpy(err->message, joined.message, sizeof err->message);
    return false;
}

bool error_place(Error *err, Bytes text, size_t offset) {
    err->line = err->column = 1;
    for (size_t i = 0; i < MIN(offset, text.size); i++) {
        if (text.data[i] == '\n') {
            err->line++;
            err->column = 1;
        } else if ((text.data[i] & 0xc0) != 0x80) {
            err->column++;
        }
    }
    return false;
}

const char *error_code_name(ErrorCode code) {
    static const char *const names[] = {
        [ERR_NONE] = "none",
        [ERR_SYNTAX] = "syntax",
        [ERR_INVALID] = "invalid",
        [ERR_NOT_FOUND] = "not_found",
        [ERR_CONFLICT] = "conflict",
        [ERR_DATA] = "data",
        [ERR_UNSUPPORTED] = "unsupported",
        [ERR_FORBIDDEN] = "forbidden",
        [ERR_LIMIT] = "limit",
        [ERR_MEMORY] = "memory",
        [ERR_TIMEOUT] = "timeout",
        [ERR_CANCELLED] = "cancelled",
        [ERR_BUSY] = "busy",
        [ERR_STALE] = "stale",
        [ERR_UNAVAILABLE] = "unavailable",
        [ERR_IO] = "io",
        [ERR_CORRUPT] = "corrupt",
    };
    return names[code];
}

enum { LONGEST_SUGGESTION = 64 };

static bool same_letter(Bytes a, size_t i, Bytes b, size_t j) {
    return tolower((unsigned char)a.data[i]) == tolower((unsigned char)b.data[j]);
}

/* Insertions, deletions, replacements and swaps of neighbours, ignoring case. */
static size_t edit_distance(Bytes a, Bytes b) {
    uint8_t cost[LONGEST_SUGGESTION + 1][LONGEST_SUGGESTION + 1];
    for (size_t i = 0; i <= a.size; i++) {
        for (size_t j = 0; j <= b.size; j++) {
            int best = (int)(i + j);
            if (i && j) {
                best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
                best = MIN(best, cost[i - 1][j - 1] + !same_letter(a, i - 1, b, j - 1));
            }
            if (i > 1 && j > 1 && same_letter(a, i - 1, b, j - 2) && same_letter(a, i - 2, b, j - 1))
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = (uint8_t)best;
        }
    }
    return cost[a.size][b.size];
}

void suggestion_offer(Suggestion *suggestion, Bytes candidate) {
    if (MAX(suggestion->word.size, candidate.size) > LONGEST_SUGGESTION) return;
    size_t distance = edit_distance(suggestion->word, candidate);
    if (distance > MAX(suggestion->word.size / 3, 1) + (suggestion->word.size > 3)) return;
    if (suggestion->best.size && distance >= suggestion->distance) return;
    suggestion->best = candidate;
    suggestion->distance = distance;
}

bool error_suggest(Error *err, const Suggestion *suggestion) {
    if (suggestion->best.size) error_hint(err, "did you mean \"%.*s\"?", BYTES_SHOWN(suggestion->best));
    return false;
}

void log_line(const char *format, ...) {
    char line[1024], stamp[32];
    FORMAT_INTO(line);
    for (char *c = line; *c; c++)
        if (iscntrl((unsigned char)*c)) *c = ' ';
    time_t now = time(NULL);
    struct tm parts;
    strftime(stamp, sizeof stamp, "%FT%TZ", gmtime_r(&now, &parts));
    fprintf(stderr, "%s %s\n", stamp, line);
}
