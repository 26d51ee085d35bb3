#include "base/memory.h"

#include "base/meter.h"

#include <pthread.h>
#include <sanitizer/asan_interface.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef __SANITIZE_ADDRESS__
enum { SANITIZED = true };
#else
enum { SANITIZED = false };
#endif

static bool out_of_memory(Error *err, const Budget *spent) {
    if (!spent) return error_set(err, ERR_MEMORY, "could not get memory");
    error_set(err, ERR_MEMORY, "could not stay within the memory budget of %.1f MiB", (double)spent->limit / (1 << 20));
    return error_hint(err, "ask for less at once, or raise %s", spent->parent ? "the \"memory\" option" : "--memory");
}

bool budget_take(Budget *budget, size_t size, Error *err) {
    for (Budget *level = budget; level; level = level->parent) {
        size_t before = atomic_fetch_add_explicit(&level->used, size, memory_order_relaxed);
        if (size <= level->limit && before <= level->limit - size) {
            raise_peak(&level->peak, before + size);
            continue;
        }
        for (Budget *taken = budget; taken != level->parent; taken = taken->parent)
            atomic_fetch_sub_explicit(&taken->used, size, memory_order_relaxed);
        return out_of_memory(err, level);
    }
    if (metering.meter) meter_add_memory((int64_t)size);
    return true;
}

void budget_give(Budget *budget, size_t size) {
    if (metering.meter) meter_add_memory(-(int64_t)size);
    for (; budget; budget = budget->parent) atomic_fetch_sub_explicit(&budget->used, size, memory_order_relaxed);
}

size_t budget_room(const Budget *budget) {
    size_t room = SIZE_MAX;
    for (; budget; budget = budget->parent) {
        size_t used = atomic_load_explicit(&budget->used, memory_order_relaxed);
        size_t share = atomic_load_explicit(&budget->share, memory_order_relaxed);
        size_t limit = share ? MIN(share, budget->limit) : budget->limit;
        room = MIN(room, limit - MIN(used, limit));
    }
    return room;
}

size_t memory_available(void) {
    static const char *const limits[] = {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"};
    size_t available = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        FILE *file = fopen(limits[i], "re");
        if (!file) continue;
        char text[32];
        size_t limit = fgets(text, sizeof text, file) ? strtoull(text, NULL, 10) : 0;
        if (limit) available = MIN(available, limit);
        fclose(file);
    }
    return available;
}

/* Large blocks are mapped in sizes a quarter of a power of two apart, and freed ones wait in a list for each size.
 * Every size is a multiple of 64 KiB, and so of any page. Kept and used blocks together never exceed the most that was
 * used at once. */
enum { LARGE_BLOCK = 256 << 10, HUGE_PAGE = 2 << 20, SIZE_CLASSES = 64 * 4 };

typedef struct KeptBlock {
    struct KeptBlock *next;
    size_t size;
    uint64_t period;
} KeptBlock;

static struct {
    pthread_mutex_t lock;
    KeptBlock *kept[SIZE_CLASSES];
    size_t kept_bytes, used_bytes, peak_bytes;
    uint64_t period;
} blocks = {.lock = PTHREAD_MUTEX_INITIALIZER};

static unsigned size_class(size_t *size) {
    ASSERT(*size >= LARGE_BLOCK);
    unsigned shift = 61 - (unsigned)__builtin_clzll(*size - 1);
    size_t quarters = ((*size - 1) >> shift) + 1;
    *size = quarters << shift;
    return shift * 4 + (unsigned)quarters - 5;
}

static void unmap_blocks(KeptBlock *list) {
    for (KeptBlock *next; list; list = next) {
        next = list->next;
        munmap(list, list->size);
    }
}

static void move_block(KeptBlock **from, KeptBlock **to) {
    KeptBlock *block = *from;
    *from = block->next;
    block->next = *to;
    *to = block;
    blocks.kept_bytes -= block->size;
}

/* Zeros are usually read before they are written. Each small page would then fault twice, and the second time interrupt
 * every processor. */
static void *map_block(size_t size, bool for_zeros) {
    size_t slack = size >= HUGE_PAGE ? HUGE_PAGE : 0;
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | (for_zeros && !slack ? MAP_POPULATE : 0);
    char *start = mmap(NULL, size + slack, PROT_READ | PROT_WRITE, flags, -1, 0);
    if (start == MAP_FAILED) return NULL;
    if (!slack) return start;
    size_t before = -(uintptr_t)start % HUGE_PAGE;
    if (before) munmap(start, before);
    munmap(start + before + size, slack - before);
    madvise(start + before, size, MADV_HUGEPAGE);
    return start + before;
}

static void list_block(KeptBlock *block, size_t size) {
    unsigned class = size_class(&size);
    *block = (KeptBlock){blocks.kept[class], size, blocks.period};
    blocks.kept[class] = block;
    blocks.kept_bytes += size;
}

/* Cuts the block from the smallest kept one that is larger, and keeps what it can of the rest. */
static KeptBlock *cut_block(unsigned class, size_t size, KeptBlock **surplus) {
    KeptBlock *found = NULL;
    while (!found && ++class < SIZE_CLASSES)
        if (blocks.kept[class]) move_block(&blocks.kept[class], &found);
    for (size_t at = size, piece; found && at < found->size; at += piece) {
        KeptBlock *rest = (KeptBlock *)((char *)found + at);
        piece = found->size - at;
        if (piece < LARGE_BLOCK) {
            *rest = (KeptBlock){*surplus, piece};
            *surplus = rest;
        } else {
            piece &= ~low_bits(bit_width(piece) - 3);
            list_block(rest, piece);
        }
    }
    return found;
}

static void *take_block(size_t size, bool for_zeros, bool *cleared) {
    unsigned class = size_class(&size);
    KeptBlock *found = NULL, *surplus = NULL;
    pthread_mutex_lock(&blocks.lock);
    if (blocks.kept[class]) move_block(&blocks.kept[class], &found);
    blocks.used_bytes += size;
    blocks.peak_bytes = MAX(blocks.peak_bytes, blocks.used_bytes);
    if (!found && blocks.used_bytes + blocks.kept_bytes > blocks.peak_bytes) found = cut_block(class, size, &surplus);

    for (unsigned i = 0; i < SIZE_CLASSES && blocks.used_bytes + blocks.kept_bytes > blocks.peak_bytes;) {
        if (blocks.kept[i])
            move_block(&blocks.kept[i], &surplus);
        else
            i++;
    }
    pthread_mutex_unlock(&blocks.lock);
    unmap_blocks(surplus);
    *cleared = !found;
    void *block = found ? found : map_block(size, for_zeros);
    if (!block) {
        pthread_mutex_lock(&blocks.lock);
        blocks.used_bytes -= size;
        pthread_mutex_unlock(&blocks.lock);
    }
    return block;
}

static void keep_block(KeptBlock *block, size_t size) {
    pthread_mutex_lock(&blocks.lock);
    list_block(block, size);
    blocks.used_bytes -= block->size;
    pthread_mutex_unlock(&blocks.lock);
}

void memory_trim(void) {
    KeptBlock *idle = NULL;
    pthread_mutex_lock(&blocks.lock);
    for (unsigned i = 0; i < SIZE_CLASSES; i++) {
        KeptBlock **link = &blocks.kept[i];
        while (*link) {
            if ((*link)->period < blocks.period)
                move_block(link, &idle);
            else
                link = &(*link)->next;
        }
    }
    blocks.period++;
    pthread_mutex_unlock(&blocks.lock);
    unmap_blocks(idle);
}

static void *allocate(Budget *budget, size_t size, bool clear, Error *err) {
    if (size > SIZE_MAX / 4) return out_of_memory(err, NULL), NULL;
    TRY(budget_take(budget, size, err));
    bool cleared = false;
    void *block = size < LARGE_BLOCK || SANITIZED ? malloc(MAX(size, 1)) : take_block(size, clear, &cleared);
    if (!block) {
        budget_give(budget, size);
        out_of_memory(err, NULL);
    } else if (clear && !cleared) {
        memset(block, 0, size);
    }
    return block;
}

void *memory_alloc(Budget *budget, size_t size, Error *err) { return allocate(budget, size, false, err); }
void *memory_zalloc(Budget *budget, size_t size, Error *err) { return allocate(budget, size, true, err); }

void memory_free(Budget *budget, void *block, size_t size) {
    if (!block) return;
    if (size < LARGE_BLOCK || SANITIZED)
        free(block);
    else
        keep_block(block, size);
    budget_give(budget, size);
}

enum { FIRST_CHUNK = 8 << 10, LARGEST_CHUNK = 4 << 20, ALIGNMENT = 16 };

struct ArenaChunk {
    ArenaChunk *older;
    size_t size;
    _Alignas(ALIGNMENT) char bytes[];
};

struct ArenaCleanup {
    ArenaCleanup *older;
    void (*cleanup)(void *);
    void *object;
};

static void use_chunk(Arena *arena, ArenaChunk *chunk) {
    arena->next = chunk->bytes;
    arena->end = (char *)chunk + chunk->size;
    ASAN_POISON_MEMORY_REGION(arena->next, (size_t)(arena->end - arena->next));
}

/* A request too large for the next chunk gets one of its own, behind the chunk in use. */
static void *alloc_in_new_chunk(Arena *arena, size_t size, bool clear, Error *err) {
    size_t last = arena->next ? arena->chunks->size : 0;
    size_t usual = (size_t)1 << bit_width(MIN(MAX(MAX(last * 2, arena->size / 64), FIRST_CHUNK), LARGEST_CHUNK) - 1);
    if (size > SIZE_MAX / 4) return out_of_memory(err, NULL), NULL;
    bool alone = size > usual / 2;
    size_t chunk_size = alone ? sizeof(ArenaChunk) + size : usual;
    ArenaChunk *chunk = allocate(arena->budget, chunk_size, alone && clear, err);
    TRY(chunk);
    ArenaChunk **link = alone && arena->next ? &arena->chunks->older : &arena->chunks;
    *chunk = (ArenaChunk){*link, chunk_size};
    *link = chunk;
    arena->size += chunk_size;
    if (alone) return chunk->bytes;
    use_chunk(arena, chunk);
    return clear ? arena_zalloc(arena, size, err) : arena_alloc(arena, size, err);
}

INLINE void *bump(Arena *arena, size_t size, bool clear, Error *err) {
    size_t room = (size_t)(arena->end - arena->next);
    if (UNLIKELY(size >= room)) return alloc_in_new_chunk(arena, size, clear, err);
    char *start = arena->next;
    arena->next += MIN(ROUND_UP(size + SANITIZED, ALIGNMENT), room);
    ASAN_UNPOISON_MEMORY_REGION(start, size);
    return clear ? memset(start, 0, size) : start;
}

void *arena_alloc(Arena *arena, size_t size, Error *err) { return bump(arena, size, false, err); }
void *arena_zalloc(Arena *arena, size_t size, Error *err) { return bump(arena, size, true, err); }

char *arena_text(Arena *arena, Bytes text, Error *err) {
    char *copy = arena_alloc(arena, text.size + 1, err);
    TRY(copy);
    copy_bytes(copy, text.data, text.size);
    copy[text.size] = '\0';
    return copy;
}

static void append_formatted(Buffer *buffer, const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments);
    char *at = buffer_reserve(buffer, size + 1);
    if (at) buffer->size += (size_t)vsnprintf(at, size + 1, format, again);
    va_end(again);
}

char *arena_printf(Arena *arena, Error *err, const char *format, ...) {
    AUTO(buffer_release) Buffer text = {.budget = arena->budget};
    va_list arguments;
    va_start(arguments, format);
    append_formatted(&text, format, arguments);
    va_end(arguments);
    TRY(buffer_check(&text, err));
    return arena_text(arena, buffer_bytes(&text), err);
}

void *arena_grow(Arena *arena, void *array, size_t count, size_t element_size, Error *err) {
    enum { FIRST_CAPACITY = 4 };
    if (count && (count < FIRST_CAPACITY || count & (count - 1))) return array;
    void *grown = arena_alloc(arena, MAX(count * 2, FIRST_CAPACITY) * element_size, err);
    if (grown) copy_bytes(grown, array, count * element_size);
    return grown;
}

bool arena_defer(Arena *arena, void (*cleanup)(void *), void *object, Error *err) {
    ArenaCleanup *entry = ARENA_NEW(arena, ArenaCleanup, err);
    if (!entry) {
        cleanup(object);
        return false;
    }
    *entry = (ArenaCleanup){arena->cleanups, cleanup, object};
    arena->cleanups = entry;
    return true;
}

static void free_all_but(Arena *arena, ArenaChunk *kept) {
    for (ArenaCleanup *entry = arena->cleanups; entry; entry = entry->older) entry->cleanup(entry->object);
    Arena old = *arena; /* The arena itself may live in one of its chunks. */
    *arena = arena_make(old.budget);
    for (ArenaChunk *chunk = old.chunks, *older; chunk; chunk = older) {
        older = chunk->older;
        if (chunk != kept) memory_free(old.budget, chunk, chunk->size);
    }
}

void arena_reset(Arena *arena) {
    ArenaChunk *largest = NULL;
    for (ArenaChunk *chunk = arena->chunks; chunk; chunk = chunk->older)
        if (chunk->size <= LARGEST_CHUNK && (!largest || chunk->size > largest->size)) largest = chunk;
    free_all_but(arena, largest);
    if (!largest) return;
    largest->older = NULL;
    arena->chunks = largest;
    arena->size = largest->size;
    use_chunk(arena, largest);
}

void arena_release(Arena *arena) { free_all_but(arena, NULL); }

bool buffer_grow(Buffer *buffer, size_t extra) {
    Error ignored;
    size_t capacity = MAX(MAX(buffer->capacity * 2, 256), buffer->size + MIN(extra, SIZE_MAX / 2) + 1);
    char *data = buffer->failed ? NULL : memory_alloc(buffer->budget, capacity, &ignored);
    if (!data) {
        buffer->failed = true;
        return false;
    }
    copy_bytes(data, buffer->data, buffer->size);
    memory_free(buffer->budget, buffer->data, buffer->capacity);
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

bool buffer_fill_zeros(Buffer *buffer, size_t size, Error *err) {
    buffer->size = 0;
    void *at = buffer_extend(buffer, size);
    if (at) memset(at, 0, size);
    return buffer_check(buffer, err);
}

void buffer_printf(Buffer *buffer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    append_formatted(buffer, format, arguments);
    va_end(arguments);
}

bool buffer_check(const Buffer *buffer, Error *err) { return !buffer->failed || out_of_memory(err, buffer->budget); }

void buffer_release(Buffer *buffer) {
    memory_free(buffer->budget, buffer->data, buffer->capacity);
    *buffer = (Buffer){.budget = buffer->budget};
}

static void release_buffer(void *buffer) { buffer_release(buffer); }

bool buffer_release_with(Buffer *buffer, Arena *arena, Error *err) {
    return arena_defer(arena, release_buffer, buffer, err);
}
