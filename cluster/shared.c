#include "cluster/shared.h"

void *shared_create(size_t size, void (*dispose)(Shared *), Error *err) {
    Shared *object = memory_zalloc(NULL, size, err);
    TRY(object);
    *object = (Shared){1, size, dispose};
    return object;
}

void *shared_retain(const void *object) {
    Shared *shared = (Shared *)object;
    if (shared) atomic_fetch_add_explicit(&shared->references, 1, memory_order_relaxed);
    return shared;
}

void shared_release(const void *object) {
    Shared *shared = (Shared *)object;
    if (!shared || atomic_fetch_sub_explicit(&shared->references, 1, memory_order_acq_rel) > 1) return;
    if (shared->dispose) shared->dispose(shared);
    memory_free(NULL, shared, shared->size);
}

static void release(void *object) { shared_release(object); }

bool shared_release_with(const void *object, Arena *arena, Error *err) {
    return arena_defer(arena, release, (void *)object, err);
}

static void truncate_items(SharedItems *array, uint32_t count) {
    while (array->used > count) shared_release(array->items[--array->used]);
}

static void dispose_items(Shared *object) { truncate_items((SharedItems *)object, 0); }

bool list_remove(SharedList *list, uint32_t first, uint32_t count, Error *err) {
    uint32_t capacity = (list->count - count) * 2 + 2;
    SharedItems *array = shared_create(sizeof *array + capacity * sizeof(void *), dispose_items, err);
    TRY(array);
    array->capacity = capacity;
    for (uint32_t i = 0; i < list->count; i++)
        if (i < first || i >= first + count) array->items[array->used++] = shared_retain(list_at(*list, i));
    shared_release(list->array);
    *list = (SharedList){array, array->used};
    return true;
}

bool list_append(SharedList *list, void *item, Error *err) {
    if ((!list->array || list->count == list->array->capacity) && !list_remove(list, 0, 0, err)) {
        shared_release(item);
        return false;
    }
    truncate_items(list->array, list->count); /* Left by a version that was never published. */
    list->array->items[list->array->used++] = item;
    list->count++;
    return true;
}
