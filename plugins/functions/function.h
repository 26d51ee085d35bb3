/* plugins/functions/function.h: scalar functions, operators among them, and the registry that finds them.
 * A function is one table row. The engine hands it flat vectors of the types it asked for. */
#pragma once
#include "base/time/zone.h"
#include "base/vector.h"

enum {
    FN_STRICT = 1 << 0, /* NULL in, NULL out: the engine sets those rows, and the function need not look. */
    FN_PURE = 1 << 1,   /* May be folded when constant, and run once per dictionary entry. */
    FN_TOTAL = 1 << 2,  /* Fails on no value, so it is also run on the filler in NULL rows rather than around them. */
    FN_HIDDEN = 1 << 3, /* For the binder's use; not offered to users. */
    /* Pure and of one argument, but the engine counts each value that it makes NULL in `skipped_values`. */
    FN_SKIPS = 1 << 4,
    FN_TAKES_INTERVAL = 1 << 5, /* An INTERVAL argument is passed as text. Set on the first overload. */
    FN_READS_JSON = 1 << 6,     /* Its first argument may be JSON text, so a cast of text to JSON there is dropped. */
    FN_COUNTS_CHARACTERS = 1 << 7, /* Of its one argument, which a dictionary may do faster. */
    /* These fail for ordinary values, so the optimiser shows them no row that a join would have dropped. */
    FN_PARTIAL = 1 << 8,
    FN_DIVIDES = 1 << 9, /* Only for those of its second argument. */
};

/* What one query gives all its calls. */
typedef struct {
    const Zone *zone;
    int64_t now;
    _Atomic uint64_t skipped_values; /* MIXED values left out because they are not numbers. */
} CallContext;

typedef struct {
    const Vector *args;
    uint32_t arg_count, row_count; /* At least one row. */
    bool bounded;                  /* The function's `bounds` vouched for these arguments: nothing can overflow. */
    CallContext *context;
    Arena *scratch; /* Lasts for this batch: the result's text and NULL flags. */
    Arena *arena;   /* Lasts for the query, on this thread. */
    void *state;    /* NULL at first, then kept for this call site and thread: a compiled pattern, a zone. */
} Call;

/* A call as the binder sees it. */
typedef struct {
    Type *args;                    /* Given as written; resolving leaves the type that each must be cast to. */
    const Value *const *constants; /* For each argument its value, or NULL when it is not constant. */
    uint32_t arg_count;
    Type result;
} Signature;

enum { FUNCTION_MAX_DECLARED_ARGS = 8, FUNCTION_MAX_ALIASES = 3 };

/* What an argument may be declared as, besides a TypeId. A declared DECIMAL takes any DECIMAL or BIGINT as it is, and
 * a declared ARRAY any ARRAY, JSON or MIXED. */
enum {
    ARG_ANY = TYPE_ID_COUNT, /* Left as it is. */
    ARG_AS_TEXT,             /* Anything but an array, cast to VARCHAR. */
    ARG_AS_MIXED,            /* Anything, cast to MIXED. */
};

typedef struct Function {
    const char *name; /* Lower case; an operator's is its symbol. */
    uint32_t flags;
    /* `out` arrives made, with the result's type and no NULLs. Its text may point into the arguments'. */
    bool (*run)(Call *call, Vector *out, Error *err);
    /* Optional, for an integer-layout result. Given each argument's bounds (unknown unless it has that layout) and
     * its constant, sets the result's. True also promises that the call cannot fail, on any values at all. */
    bool (*bounds)(const Bounds *args, const Value *const *constants, const CallContext *context, Bounds *result);
    /* It may give NULL although no argument is. */
    bool makes_nulls;

    uint8_t args[FUNCTION_MAX_DECLARED_ARGS], result; /* TypeIds, or ARG_ values; `args` ends at the first 0. */
    uint8_t optional;                                 /* How many of the last arguments may be left out. */
    bool variadic;                                    /* The last argument may be repeated. */
    /* Optional. Runs once this overload is chosen, to check constants and settle the types that the row leaves open. */
    bool (*resolve)(Signature *signature, Error *err);
    /* Instead of `run`: SQL in terms of other functions, which the binder puts in the call's place. $1 is the first
     * argument. One that was left out is left out of its call, and the last of a variadic function stands for the rest.
     * A row with neither is built by the binder, by name. */
    const char *expansion;

    /* Overloads are adjacent rows, and the first of them has what follows. */
    const char *aliases[FUNCTION_MAX_ALIASES];
    const char *usage, *doc;
    struct {
        const char *sql, *result;
    } example;
} Function;

INLINE uint32_t function_declared_count(const Function *function) {
    return (uint32_t)strnlen((const char *)function->args, FUNCTION_MAX_DECLARED_ARGS);
}

/* Picks the overload, in any letter case. Errors name the argument types, or suggest a name.
 * Resolving the cast arguments again gives the same overload and types. */
MUST_USE const Function *function_resolve(Bytes name, Signature *signature, Error *err);
/* A function's name and overload number identify it on the wire. */
uint32_t function_overload(const Function *function);
const Function *function_find(Bytes name, uint32_t overload);

/* Whether a function has this name, in any letter case, and is offered to users. */
bool function_exists(Bytes name);

/* The functions of one subject, which is a section of the manual. */
typedef struct {
    const char *title;
    const Function *functions;
    size_t count;
} FunctionPack;

/* Every pack, then NULL. */
extern const FunctionPack *const function_packs[];

/* The type in which values of two types meet: in CASE, COALESCE or a comparison. False when there is none. */
MUST_USE bool type_common(Type a, Type b, Type *out);

/* The BINARY result of AGGREGATE_MOMENTS, from which the variance functions finish. */
typedef struct {
    double count, mean, squares; /* `squares` sums the squared distances from the mean. */
} Moments;
