/* cluster/shared.h: immutable objects counted by reference, and lists of them that versions share.
 * Any thread may retain, release and read. One thread at a time changes the lists that descend from one list. */
#pragma once
#include "base/memory.h"

/* The first member of the object. */
typedef struct Shared {
    _Atomic uint32_t references;
    size_t size;
    void (*dispose)(struct Shared *object); /* Releases what the object holds; may be NULL. */
} Shared;

/* A cleared object with one reference. */
MUST_USE void *shared_create(size_t size, void (*dispose)(Shared *), Error *err);
/* Both take NULL too. */
void *shared_retain(const void *object);
void shared_release(const void *object);
/* Releases the reference with the arena, or at once if this fails. */
MUST_USE bool shared_release_with(const void *object, Arena *arena, Error *err);

/* An object keeps its text in the same block, after its members: add up the sizes, then place each text. */
INLINE size_t text_size(const char *text) { return strlen(text) + 1; }
INLINE const char *text_place(char **room, const char *text) {
    const char *copy = memcpy(*room, text, text_size(text));
    *room += text_size(text);
    return copy;
}

typedef struct {
    Shared shared;
    uint32_t used, capacity;
    void *items[];
} SharedItems;

/* The first `count` items of an array that later versions append to in place. Start with {0}. */
typedef struct {
    SharedItems *array;
    uint32_t count;
} SharedList;

INLINE void *list_at(SharedList list, uint32_t index) { return list.array->items[index]; }
/* Takes over the reference to `item`, even on failure. No longer version of the list may be in use. */
MUST_USE bool list_append(SharedList *list, void *item, Error *err);
/* Leaves out `count` items from `first` on. It copies the list, so older versions keep them. */
MUST_USE bool list_remove(SharedList *list, uint32_t first, uint32_t count, Error *err);
