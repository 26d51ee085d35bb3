/* query/exec/aggregate/interner.h: gives equal text one address until it is cleared, whichever segment or thread it
 * came from, so that group keys are plain words. Any number of threads may use it at once. */
#pragma once
#include "base/vector.h"

enum { INTERNED_BITS = 44 }; /* An address of 48 bits, on a multiple of 16. */

typedef struct Interner Interner;

/* Clear it before the arena is released. */
MUST_USE Interner *interner_create(uint32_t thread_count, Budget *budget, Arena *arena, Error *err);
/* Forgets every text, and frees what it took from the budget. No other thread may use it meanwhile. */
void interner_clear(Interner *interner);
/* Gives a number other than 0 for each text. New text is copied to `arena`, which must last until it is cleared. */
MUST_USE bool interner_add(Interner *interner, const Bytes *texts, uint32_t count, Arena *arena, uint64_t *numbers,
                           Error *err);
Bytes interned_text(uint64_t number);
