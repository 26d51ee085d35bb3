/* A group's values in the order that they came. The state is the summary itself, with room to grow. */
#include "query/exec/aggregate/summaries/summaries.h"

typedef struct IN_WORDS {
    char *data;
    size_t size, capacity;
} List;

static bool grow(List *list, size_t extra, Arena *arena, Error *err) {
    enum { SMALL_BYTES = 128 };
    size_t capacity = ROUND_UP(MAX(list->size + extra, list->capacity * (list->capacity < SMALL_BYTES ? 4 : 2)), 16);
    char *data = arena_alloc(arena, capacity, err);
    TRY(data && copy_patiently(&(char *){data}, list->data, list->size, err));
    *list = (List){data, list->size, capacity};
    return true;
}

INLINE char *extend(List *list, size_t extra, Arena *arena, Error *err) {
    if (UNLIKELY(extra > list->capacity - list->size)) TRY(grow(list, extra, arena, err));
    list->size += extra;
    return list->data + list->size - extra;
}

static bool append(List *list, Bytes items, Arena *arena, Error *err) {
    char *at = items.size ? extend(list, items.size, arena, err) : NULL;
    return !items.size || (at && copy_patiently(&at, items.data, items.size, err));
}

static bool update_list(States states, const Vector *values, Arena *arena, Error *err) {
    AUTO(arena_release) Arena scratch = arena_make(arena->budget);
    Vector flat = *values;
    TRY(vector_flatten(&flat, states.count, &scratch, err));
    for (uint32_t i = 0; i < states.count; i++) {
        enum { AHEAD = 8 };
        const List *later = (const List *)state_of(states, MIN(i + AHEAD, states.count - 1));
        if (later->data) __builtin_prefetch((const void *)((uintptr_t)later->data + later->size + 16), 1);
        Bytes item = flat.texts[i];
        char *at = extend((List *)state_of(states, i), sizeof(uint32_t) + item.size, arena, err);
        TRY(at);
        store32(at, (uint32_t)item.size);
        copy_short(at + sizeof(uint32_t), item);
    }
    return true;
}

static bool absorb_list(List *list, Bytes summary, const Outlet *outlet, Arena *arena, Error *err) {
    uint32_t count;
    return list_count(summary, &count, err) && append(list, summary, arena, err);
}

static bool combine_list(List *list, const List *other, Arena *arena, Error *err) {
    return append(list, (Bytes){other->data, other->size}, arena, err);
}

static bool summarize_list(List *list, Arena *scratch, Bytes *summary, Error *err) {
    *summary = (Bytes){list->data, list->size};
    return true;
}

DEFINE_SUMMARY(list, List, .grows = true);
