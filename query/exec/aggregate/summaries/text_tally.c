/* How often each text, or each wide DECIMAL, occurs in a group. */
#include "base/hash.h"
#include "query/exec/aggregate/summaries/summaries.h"

typedef struct {
    const char *data;
    uint32_t size, hash;
    uint64_t count; /* 0 in an empty slot. */
} Entry;

typedef struct IN_WORDS {
    Entry *slots;
    uint32_t slot_count, distinct;
    uint64_t total;
} TextTally;

INLINE Entry *slot_for(const TextTally *tally, Entry wanted) {
    for (uint32_t at = wanted.hash;; at++) {
        Entry *slot = &tally->slots[at & (tally->slot_count - 1)];
        if (!slot->count || (slot->hash == wanted.hash &&
                             bytes_equal((Bytes){slot->data, slot->size}, (Bytes){wanted.data, wanted.size})))
            return slot;
    }
}

static bool grow(TextTally *tally, Arena *arena, Error *err) {
    TextTally grown = *tally;
    grown.slot_count = MAX(2 * tally->slot_count, 2);
    if (grown.slot_count <= tally->slot_count)
        return error_set(err, ERR_LIMIT, "an aggregate has too many different values in one group");
    TRY(grown.slots = ARENA_ZEROS(arena, Entry, grown.slot_count, err));
    for (uint32_t i = 0; i < tally->slot_count; i++)
        if (tally->slots[i].count) *slot_for(&grown, tally->slots[i]) = tally->slots[i];
    *tally = grown;
    return true;
}

/* Text that `lasts` as long as the tally is not copied. */
INLINE bool add_entry(TextTally *tally, Entry more, bool lasts, Arena *arena, Error *err) {
    tally->total += more.count;
    Entry *slot = tally->slot_count ? slot_for(tally, more) : NULL;
    if (slot && slot->count) {
        slot->count += more.count;
        return true;
    }
    if (++tally->distinct > tally->slot_count / 2 || !slot) {
        TRY(grow(tally, arena, err));
        slot = slot_for(tally, more);
    }
    if (!lasts) TRY(more.data = arena_text(arena, (Bytes){more.data, more.size}, err));
    *slot = more;
    return true;
}

static Entry entry_of(Bytes text, uint64_t count) {
    return (Entry){text.data, (uint32_t)text.size, (uint32_t)(hash_bytes(text) >> 32), count};
}

/* For a small dictionary: each code that occurs is fetched and hashed once, and for one group added once. */
static bool add_codes(States states, const Vector *values, Arena *scratch, Arena *arena, Error *err) {
    uint32_t counts[VECTOR_ROWS] = {0}, codes[VECTOR_ROWS + 1] = {0}, found = 0;
    for (uint32_t i = 0; i < states.count; i++) {
        codes[found] = values->codes[i];
        found += !counts[values->codes[i]]++;
    }
    Vector texts = {.type = values->type, .codes = codes, .dictionary = values->dictionary};
    Entry *entries = ARENA_ARRAY(scratch, Entry, values->dictionary->count, err);
    TRY(entries && vector_flatten(&texts, found, scratch, err));
    for (uint32_t i = 0; i < found; i++)
        entries[codes[i]] = entry_of(texts.texts[i], states.groups ? 1 : counts[codes[i]]);
    const uint32_t *added = states.groups ? values->codes : codes;
    for (uint32_t i = 0; i < (states.groups ? states.count : found); i++)
        TRY(add_entry((TextTally *)state_of(states, i), entries[added[i]], false, arena, err));
    return true;
}

static bool update_text_tally(States states, const Vector *values, Arena *arena, Error *err) {
    AUTO(arena_release) Arena scratch = arena_make(arena->budget);
    if (values->dictionary && values->dictionary->count <= VECTOR_ROWS)
        return add_codes(states, values, &scratch, arena, err);
    Vector flat = *values;
    TRY(vector_flatten(&flat, states.count, &scratch, err));
    for (uint32_t i = 0; i < states.count; i++) {
        Bytes text =
            flat.type.id == TYPE_DECIMAL ? (Bytes){(const char *)&flat.wides[i], sizeof(Int128)} : flat.texts[i];
        TRY(add_entry((TextTally *)state_of(states, i), entry_of(text, 1), false, arena, err));
    }
    return true;
}

static bool absorb_text_tally(TextTally *tally, Bytes summary, const Outlet *outlet, Arena *arena, Error *err) {
    for (WireReader in = {summary}; in.rest.size;) {
        Bytes text;
        uint64_t count, total = tally->total;
        TRY(text_tally_take(&in, &text, &count, &total, err) &&
            add_entry(tally, entry_of(text, count), false, arena, err));
    }
    return true;
}

static bool combine_text_tally(TextTally *tally, const TextTally *other, Arena *arena, Error *err) {
    for (uint32_t i = 0; i < other->slot_count; i++)
        if (other->slots[i].count) TRY(add_entry(tally, other->slots[i], true, arena, err));
    return true;
}

static bool summarize_text_tally(TextTally *tally, Arena *scratch, Bytes *summary, Error *err) {
    AUTO(buffer_release) Buffer out = {.budget = scratch->budget};
    for (uint32_t i = 0; i < tally->slot_count; i++) {
        const Entry *entry = &tally->slots[i];
        if (entry->count) text_tally_put(&out, (Bytes){entry->data, entry->size}, entry->count);
    }
    summary->size = out.size;
    return buffer_check(&out, err) && (summary->data = arena_text(scratch, buffer_bytes(&out), err));
}

DEFINE_SUMMARY(text_tally, TextTally, .grows = true);
