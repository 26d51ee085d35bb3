/* Every value of a group, for percentiles and modes. Keys are appended to a buffer. When a large one fills, it is kept
 * as it is, in memory or in a file, unless the keys repeat so much that counting them takes less room. */
#include "base/hash.h"
#include "query/exec/aggregate/summaries/key_file.h"
#include "query/exec/aggregate/summaries/summaries.h"
#include "query/exec/expression/comparison.h"

enum {
    FIRST_CAPACITY = 4,
    LARGE_CAPACITY = 1 << 10,
    MOST_CAPACITY = 1 << 16,
    REPEATS_WORTH_COUNTING = 16,
    MOST_DENSE_KEYS = 1 << 13,
    ESTIMATE_BITS = 6,
};

/* Full, and never written again, so that states may share its keys. */
typedef struct Chunk {
    const struct Chunk *older;
    const int64_t *keys;
    uint32_t count;
} Chunk;

typedef struct {
    const Chunk *chunks;
    KeyFile *file;
    uint64_t chunked, counted; /* How many values the chunks and the slots stand for. */
    Counted *slots;            /* Open addressing. An empty one has no count. */
    size_t slot_count, distinct;
    uint8_t registers[1 << ESTIMATE_BITS]; /* Tell roughly how many different keys there are. */
} Store;

typedef struct IN_WORDS {
    union {
        int64_t *keys;
        int64_t only; /* With no capacity. Where groups are many, most states never see a second value. */
    };
    uint32_t count, capacity;
    Store *store;
} TallyState;

INLINE const int64_t *keys_of(const TallyState *state) { return state->capacity ? state->keys : &state->only; }
INLINE uint64_t hash_key(int64_t key) { return hash_word(hash_seed, (uint64_t)key); }

static Store *store_of(TallyState *state, Arena *arena, Error *err) {
    return state->store ? state->store : (state->store = ARENA_NEW(arena, Store, err));
}

/* ---- Counting. ---- */

INLINE Counted *slot_for(const Store *store, int64_t key) {
    for (size_t at = hash_key(key) >> 32;; at++) {
        Counted *slot = &store->slots[at & (store->slot_count - 1)];
        if (slot->key == key || !slot->count) return slot;
    }
}

static bool grow_slots(Store *store, Arena *arena, Error *err) {
    Store grown = *store;
    grown.slot_count = MAX(2 * store->slot_count, 16);
    TRY(grown.slots = zeros_patiently(arena, grown.slot_count * sizeof(Counted), err));
    for (size_t i = 0; i < store->slot_count; i++) {
        TRY(patience_lasts(i, err));
        if (store->slots[i].count) *slot_for(&grown, store->slots[i].key) = store->slots[i];
    }
    *store = grown;
    return true;
}

INLINE bool count_key(Store *store, Counted more, Arena *arena, Error *err) {
    if (UNLIKELY(2 * store->distinct >= store->slot_count)) TRY(grow_slots(store, arena, err));
    Counted *slot = slot_for(store, more.key);
    if (UNLIKELY(!slot->count)) store->distinct++;
    *slot = (Counted){more.key, slot->count + more.count};
    return true;
}

static bool count_keys(Store *store, const int64_t *keys, uint32_t count, Arena *arena, Error *err) {
    TRY(patience_outlasts(count * sizeof *keys, err));
    int64_t low = INT64_MAX, high = INT64_MIN;
    for (uint32_t i = 0; i < count; i++) {
        low = MIN(low, keys[i]);
        high = MAX(high, keys[i]);
    }
    store->counted += count;
    uint64_t span = (uint64_t)high - (uint64_t)low;
    if (span >= MIN(count / 2, MOST_DENSE_KEYS)) {
        for (uint32_t i = 0; i < count; i++) TRY(count_key(store, (Counted){keys[i], 1}, arena, err));
        return true;
    }
    uint32_t counts[MOST_DENSE_KEYS];
    memset(counts, 0, (span + 1) * sizeof *counts);
    for (uint32_t i = 0; i < count; i++) counts[keys[i] - low]++;
    for (uint32_t i = 0; i <= span; i++)
        if (counts[i]) TRY(count_key(store, (Counted){low + i, counts[i]}, arena, err));
    return true;
}

static bool is_worth_counting(Store *store, const int64_t *keys, uint32_t count, const Outlet *outlet,
                              const Budget *budget) {
    /* Slots stay in memory. */
    if (store->slot_count > MOST_DENSE_KEYS && key_file_due(outlet, budget)) return false;
    if (store->counted && store->distinct * REPEATS_WORTH_COUNTING <= store->counted) return true;
    for (uint32_t i = 0; i < count; i++) registers_add(store->registers, ESTIMATE_BITS, hash_key(keys[i]));
    return registers_estimate(store->registers, ESTIMATE_BITS) * REPEATS_WORTH_COUNTING <=
           (double)(store->counted + store->chunked + count);
}

/* ---- Appending. ---- */

static bool add_chunk(Store *store, const int64_t *keys, uint32_t count, Arena *arena, Error *err) {
    Chunk *chunk = ARENA_ARRAY(arena, Chunk, 1, err);
    TRY(chunk);
    *chunk = (Chunk){store->chunks, keys, count};
    store->chunks = chunk;
    store->chunked += count;
    return true;
}

static bool move_to_buffer(TallyState *state, uint64_t capacity, Arena *arena, Error *err) {
    int64_t *keys = ARENA_ARRAY(arena, int64_t, capacity, err);
    TRY(keys);
    memcpy(keys, keys_of(state), state->count * sizeof *keys);
    state->keys = keys;
    state->capacity = (uint32_t)capacity;
    return true;
}

static bool move_chunks_to_file(Store *store, Error *err) {
    for (; store->chunks; store->chunks = store->chunks->older)
        TRY(key_file_append(store->file,
                            (Bytes){(const char *)store->chunks->keys, store->chunks->count * sizeof(int64_t)}, err));
    store->chunked = 0;
    return true;
}

/* Puts away a buffer of `count` keys. */
static bool keep_keys(TallyState *state, uint32_t count, const Outlet *outlet, Arena *arena, Error *err) {
    Store *store = state->store;
    if (!store->file && store->chunked >= MOST_CAPACITY / 4 && key_file_due(outlet, arena->budget))
        TRY(store->file = key_file_make(outlet, arena, err));
    if (!store->file)
        return add_chunk(store, state->keys, count, arena, err) &&
               move_to_buffer(state, MIN(MAX(store->chunked / 2, LARGE_CAPACITY), MOST_CAPACITY), arena, err);
    if (outlet) *outlet->spilled_bytes += (store->chunked + count) * sizeof(int64_t);
    return move_chunks_to_file(store, err) &&
           key_file_append(store->file, (Bytes){(const char *)state->keys, count * sizeof(int64_t)}, err);
}

static bool make_room(TallyState *state, const Outlet *outlet, Arena *arena, Error *err) {
    if (state->capacity < LARGE_CAPACITY) {
        uint32_t capacity = state->capacity * (state->capacity == FIRST_CAPACITY ? 4 : 2);
        return move_to_buffer(state, MAX(capacity, FIRST_CAPACITY), arena, err);
    }
    Store *store = store_of(state, arena, err);
    uint32_t count = state->count;
    TRY(store);
    state->count = 0;
    if (store->file || !is_worth_counting(store, state->keys, count, outlet, arena->budget))
        return keep_keys(state, count, outlet, arena, err);
    for (; store->chunks; store->chunks = store->chunks->older)
        TRY(count_keys(store, store->chunks->keys, store->chunks->count, arena, err));
    store->chunked = 0;
    return count_keys(store, state->keys, count, arena, err);
}

INLINE bool add_key(TallyState *state, int64_t key, const Outlet *outlet, Arena *arena, Error *err) {
    if (UNLIKELY(state->count >= state->capacity)) {
        if (!state->count) {
            *state = (TallyState){.only = key, .count = 1, .store = state->store};
            return true;
        }
        TRY(make_room(state, outlet, arena, err));
    }
    state->keys[state->count++] = key;
    return true;
}

static bool add_keys(TallyState *state, const void *keys, uint32_t count, const Outlet *outlet, Arena *arena,
                     Error *err) {
    for (uint32_t done = 0; done < count;) {
        TRY(add_key(state, key_at(keys, done++), outlet, arena, err));
        uint32_t taken = state->capacity ? MIN(count - done, state->capacity - state->count) : 0;
        if (taken)
            memcpy(state->keys + state->count, (const char *)keys + done * sizeof(int64_t), taken * sizeof(int64_t));
        state->count += taken;
        done += taken;
        TRY(patience_outlasts(taken * sizeof(int64_t), err));
    }
    return true;
}

static bool update_tally(States states, const Vector *values, Arena *arena, Error *err) {
    enum { AHEAD = 8 };
    int64_t space[VECTOR_ROWS];
    const int64_t *keys = ordered_integers(values, states.count, space);
    if (!states.groups) return add_keys((TallyState *)states.words, keys, states.count, states.outlet, arena, err);
    for (uint32_t i = 0; i < states.count; i++) {
        const TallyState *later = (const TallyState *)state_of(states, MIN(i + AHEAD, states.count - 1));
        if (later->capacity) __builtin_prefetch(later->keys + later->count, 1);
        TRY(add_key((TallyState *)state_of(states, i), keys[i], states.outlet, arena, err));
    }
    return true;
}

/* ---- Merging and finishing. ---- */

static bool absorb_tally(TallyState *state, Bytes summary, const Outlet *outlet, Arena *arena, Error *err) {
    Tally tally;
    TRY(tally_open(summary, &tally, err));
    if (tally.counted_count) {
        Store *store = store_of(state, arena, err);
        TRY(store && ((store->counted += tally.total - tally.key_count) <= TALLY_MOST_ROWS || summary_malformed(err)));
        for (uint32_t i = 0; i < tally.counted_count; i++)
            TRY(patience_lasts(i, err) && count_key(store, counted_at(&tally, i), arena, err));
    }
    return add_keys(state, tally.keys, tally.key_count, outlet, arena, err);
}

INLINE bool combine_tally(TallyState *state, const TallyState *other, Arena *arena, Error *err) {
    const Store *theirs = other->store;
    if (theirs) {
        Store *store = store_of(state, arena, err);
        TRY(store);
        if (store->file && theirs->file) TRY(key_file_append_file(store->file, theirs->file, err));
        if (!store->file) store->file = theirs->file;
        for (const Chunk *chunk = theirs->chunks; chunk; chunk = chunk->older)
            TRY(add_chunk(store, chunk->keys, chunk->count, arena, err));
        for (size_t i = 0; i < theirs->slot_count; i++)
            TRY(patience_lasts(i, err) && (!theirs->slots[i].count || count_key(store, theirs->slots[i], arena, err)));
        store->counted += theirs->counted;
        for (size_t i = 0; i < sizeof store->registers; i++)
            store->registers[i] = MAX(store->registers[i], theirs->registers[i]);
    }
    return other->count == 1 ? add_key(state, *keys_of(other), NULL, arena, err)
                             : add_keys(state, keys_of(other), other->count, NULL, arena, err);
}

static bool summarize_tally(TallyState *state, Arena *scratch, Bytes *summary, Error *err) {
    Store *store = state->store;
    Bytes newest = {(const char *)keys_of(state), state->count * sizeof(int64_t)};
    *summary = newest;
    if (!store) return true;
    TRY(!store->file || move_chunks_to_file(store, err));
    summary->size += store->chunked * sizeof(int64_t) + store->distinct * sizeof(Counted) + sizeof(uint32_t);
    char *at = arena_alloc(scratch, summary->size, err);
    TRY(summary->data = at);
    at = mempcpy(at, newest.data, newest.size);
    for (const Chunk *chunk = store->chunks; chunk; chunk = chunk->older)
        TRY(copy_patiently(&at, chunk->keys, chunk->count * sizeof(int64_t), err));
    for (size_t i = 0; i < store->slot_count; i++) {
        TRY(patience_lasts(i, err));
        if (store->slots[i].count) at = mempcpy(at, &store->slots[i], sizeof(Counted));
    }
    store32(at, (uint32_t)store->distinct);
    return !store->file || key_file_complete(store->file, scratch, summary, err);
}

DEFINE_SUMMARY(tally, TallyState, .grows = true);
