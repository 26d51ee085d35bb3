/* base/error.h: what went wrong, in words for the user.
 * A function that can fail takes an Error last and returns false or NULL once it has filled it in. */
#pragma once
#include "base/base.h"

typedef enum {
    ERR_NONE,
    ERR_SYNTAX,      /* SQL or JSON that does not parse */
    ERR_INVALID,     /* a request that parses but cannot be done */
    ERR_NOT_FOUND,   /* no such table, column, file or job */
    ERR_CONFLICT,    /* already exists, or lost a race */
    ERR_DATA,        /* a value or record at fault: a failed cast, an overflow, a malformed line */
    ERR_UNSUPPORTED, /* a feature that Varve does not have */
    ERR_FORBIDDEN,
    ERR_LIMIT, /* input past a stated limit */
    ERR_MEMORY,
    ERR_TIMEOUT,
    ERR_CANCELLED,
    ERR_BUSY,  /* too much else is running: try again later */
    ERR_STALE, /* the snapshot is too old to serve: start again */
    ERR_UNAVAILABLE,
    ERR_IO,
    ERR_CORRUPT,
} ErrorCode;

typedef struct {
    ErrorCode code;
    uint32_t line, column; /* The place in the user's text, from 1; 0 when there is none. */
    char message[512];
    char hint[256];
} Error;

/* Each returns false, so that a caller can return its result. */
bool error_set(Error *err, ErrorCode code, const char *format, ...) PRINTF(3, 4);
/* ERR_IO, with the text of errno after the message. */
bool error_system(Error *err, const char *format, ...) PRINTF(2, 3);
bool error_hint(Error *err, const char *format, ...) PRINTF(2, 3);
/* Puts "context: " before the message. */
bool error_context(Error *err, const char *format, ...) PRINTF(2, 3);
/* Sets the line and column from a byte offset into `text`. */
bool error_place(Error *err, Bytes text, size_t offset);

/* As the API spells it: "not_found". */
const char *error_code_name(ErrorCode code);

/* Finds the candidate nearest to a misspelt word: start with {.word = ...}, offer each, then hint. */
typedef struct {
    Bytes word, best;
    size_t distance;
} Suggestion;

void suggestion_offer(Suggestion *suggestion, Bytes candidate);
/* Adds `did you mean "x"?` when a candidate was near enough. Returns false. */
bool error_suggest(Error *err, const Suggestion *suggestion);

/* One line on standard error, with the time. Control characters become spaces. */
void log_line(const char *format, ...) PRINTF(1, 2);
