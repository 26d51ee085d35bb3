/* base/memory.h: the memory budget, and the arenas and buffers that draw on it.
 * Budgets may be shared by threads; an Arena or a Buffer belongs to one thread at a time. */
#pragma once
#include "base/error.h"

/* A limit on bytes in use. A query's budget has the node's as its parent. A NULL budget has no limit. */
typedef struct Budget {
    struct Budget *parent;
    size_t limit;
    _Atomic size_t used, peak;
    /* If not 0, budget_room counts up to this and not the limit, so that work that can make do with less does. */
    _Atomic size_t share;
} Budget;

MUST_USE bool budget_take(Budget *budget, size_t size, Error *err);
void budget_give(Budget *budget, size_t size);
/* The least room left in this budget and its parents. */
size_t budget_room(const Budget *budget);
/* The machine's memory, or the container's limit when that is lower. */
size_t memory_available(void);

/* 16-byte aligned and not cleared. Large blocks are kept for reuse, since faulting pages in costs more than most
 * queries do. Freeing takes the size that was asked for. */
MUST_USE void *memory_alloc(Budget *budget, size_t size, Error *err);
MUST_USE void *memory_zalloc(Budget *budget, size_t size, Error *err);
void memory_free(Budget *budget, void *block, size_t size);
/* Returns to the system the kept blocks that nothing has used since the last call. */
void memory_trim(void);

typedef struct ArenaChunk ArenaChunk;
typedef struct ArenaCleanup ArenaCleanup;

/* Memory that is freed all at once. */
typedef struct {
    char *next, *end;
    ArenaChunk *chunks;
    ArenaCleanup *cleanups;
    Budget *budget;
    size_t size;
} Arena;

INLINE Arena arena_make(Budget *budget) { return (Arena){.budget = budget}; }
/* 16-byte aligned, not cleared, and never NULL for a size of 0. */
MUST_USE void *arena_alloc(Arena *arena, size_t size, Error *err);
MUST_USE void *arena_zalloc(Arena *arena, size_t size, Error *err);
#define ARENA_ARRAY(arena, T, count, err) ((T *)arena_alloc(arena, sizeof(T) * (size_t)(count), err))
#define ARENA_ZEROS(arena, T, count, err) ((T *)arena_zalloc(arena, sizeof(T) * (size_t)(count), err))
#define ARENA_NEW(arena, T, err) ARENA_ZEROS(arena, T, 1, err)
/* A copy with a NUL after it. */
MUST_USE char *arena_text(Arena *arena, Bytes text, Error *err);
MUST_USE char *arena_printf(Arena *arena, Error *err, const char *format, ...) PRINTF(3, 4);
/* Makes room for element `count` of an array that started as NULL and grows by one; returns the array. */
MUST_USE void *arena_grow(Arena *arena, void *array, size_t count, size_t element_size, Error *err);
/* Appends to such an array, as an expression that is false on failure. */
#define ARENA_PUSH(arena, array, count, element, err)                                            \
    (((array) = arena_grow(arena, (void *)(array), count, sizeof(__typeof__(*(array))), err)) && \
     ((array)[(count)++] = (element), true))
/* Calls `cleanup` when the arena is reset or released, or at once if this fails. */
MUST_USE bool arena_defer(Arena *arena, void (*cleanup)(void *), void *object, Error *err);
/* Frees everything, but keeps a chunk for the next use. */
void arena_reset(Arena *arena);
void arena_release(Arena *arena);

/* Bytes that grow at the end, and may move when they do. Start with {.budget = ...}.
 * A failed append is remembered, so a writer checks once, with buffer_check. */
typedef struct {
    char *data;
    size_t size, capacity;
    Budget *budget;
    bool failed;
} Buffer;

bool buffer_grow(Buffer *buffer, size_t extra);
/* Room for `extra` bytes at the end, without changing the size; NULL on failure. */
INLINE char *buffer_reserve(Buffer *buffer, size_t extra) {
    return LIKELY(extra < buffer->capacity - buffer->size) || buffer_grow(buffer, extra) ? buffer->data + buffer->size
                                                                                         : NULL;
}
/* Adds `size` bytes for the caller to fill; NULL on failure. */
INLINE void *buffer_extend(Buffer *buffer, size_t size) {
    char *at = buffer_reserve(buffer, size);
    if (at) buffer->size += size;
    return at;
}
INLINE void buffer_append(Buffer *buffer, const void *data, size_t size) {
    void *at = buffer_extend(buffer, size);
    if (at) copy_bytes(at, data, size);
}
INLINE void buffer_char(Buffer *buffer, char c) { buffer_append(buffer, &c, 1); }
INLINE void buffer_text(Buffer *buffer, const char *text) { buffer_append(buffer, text, strlen(text)); }
INLINE Bytes buffer_bytes(const Buffer *buffer) { return (Bytes){buffer->data, buffer->size}; }
/* Replaces the content with that many zeros. */
MUST_USE bool buffer_fill_zeros(Buffer *buffer, size_t size, Error *err);
void buffer_printf(Buffer *buffer, const char *format, ...) PRINTF(2, 3);
MUST_USE bool buffer_check(const Buffer *buffer, Error *err);
void buffer_release(Buffer *buffer);
/* Releases it with the arena, or at once if this fails. */
MUST_USE bool buffer_release_with(Buffer *buffer, Arena *arena, Error *err);
