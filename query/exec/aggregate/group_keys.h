/* query/exec/aggregate/group_keys.h: a group's keys packed into as few 64-bit words as their bounds allow.
 * The packing is fixed for the query, so equal keys are equal words in every thread and segment. */
#pragma once
#include "query/exec/aggregate/interner.h"
#include "query/exec/kernels.h"
#include "query/exec/operator.h"

typedef struct {
    Type type;
    enum { KEY_RANK, KEY_REAL, KEY_TEXT, KEY_TWO_WORDS } form;
    uint32_t word;
    unsigned shift, bits;
    /* KEY_RANK: the value's place among those that its bounds allow, with NULL after the last. */
    Ranker ranker;
    uint64_t step, last_rank;
    bool nullable;
} KeyField;

/* Start with {0}. */
typedef struct {
    KeyField *fields;
    uint32_t count, word_count;
    unsigned used_bits; /* Of the last word. */
} KeyLayout;

/* Appends a key. Earlier keys keep their places, so a layout can be the start of a longer one. */
MUST_USE bool key_layout_add(KeyLayout *layout, Type type, Facts facts, Arena *arena, Error *err);

/* A direct-mapped cache from one dictionary's codes to their interned numbers, which is as large as the dictionary when
 * enough rows will come. Start with {.slots = {.budget = ...}}. */
typedef struct {
    uint64_t identity;
    unsigned slot_bits;
    Buffer slots;
} KnownEntries;

typedef struct {
    Arena arena;
    char own_cache_line[64];
} WorkerArena;

/* What the groups of one aggregate draw on. */
typedef struct {
    Budget budget;
    Budget pointed_to;   /* The part that the arenas and the interner take. */
    WorkerArena *arenas; /* For text and states. Freed when the groups are. */
    Interner *interner;  /* NULL without text keys. */
    bool may_spill;
    _Atomic bool shelving; /* Rows go to their groupings' shelves, while what they point to stays. */
    _Atomic bool spilled;  /* Some groups have gone to disk, so the rest will. */
} GroupStore;

INLINE Arena *group_arena(const GroupStore *store, const Worker *worker) { return &store->arenas[worker->index].arena; }

/* Adds one key to `count` rows of `stride` words, which start as zeros. `known` may be NULL. */
MUST_USE bool key_encode(const KeyField *field, const Vector *values, uint32_t count, const GroupStore *store,
                         KnownEntries *known, const Rows *source, uint64_t *rows, uint32_t stride, Error *err);
/* Reads one key from the rows that start at words + groups[i]. */
MUST_USE bool key_decode(const KeyField *field, const uint64_t *words, const uint32_t *groups, uint32_t count,
                         Arena *arena, Vector *out, Error *err);
