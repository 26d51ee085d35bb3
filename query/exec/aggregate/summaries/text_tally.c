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
static bool add_entry(TextTally *tally, Entry more, bool lasts, Arena *arena, Error *err) {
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

static bool add_text(TextTally *tally, Bytes text, uint64_t count, Arena *arena, Error *err) {
    Entry entry = {text.data, (uint32_t)text.size, (uint32_t)(hash_bytes(text) >> 32), count};
    return add_entry(tally, entry, false, arena, err);
}

/* For one group and a small dictionary: counts the codes, and fetches only those that occur. */
static bool add_codes(TextTally *tally, const Vector *values, uint32_t count, Arena *scratch, Arena *arena,
                      Error *err) {
    uint32_t counts[VECTOR_ROWS] = {0}, codes[VECTOR_ROWS], found = 0;
    for (uint32_t i = 0; i < count; i++)
        if (!counts[values->codes[i]]++) codes[found++] = values->codes[i];
    Vector texts = {.type = values->type, .codes = codes, .dictionary = values->dictionary};
    TRY(vector_flatten(&texts, found, scratch, err));
    for (uint32_t i = 0; i < found; i++) TRY(add_text(tally, texts.texts[i], counts[codes[i]], arena, err));
    return true;
}

static bool update_text_tally(States states, const Vector *values, Arena *arena, Error *err) {
    AUTO(arena_release) Arena scratch = arena_make(arena->budget);
    if (!states.groups && values->dictionary && values->dictionary->count <= VECTOR_ROWS)
        return add_codes((TextTally *)states.words, values, states.count, &scratch, arena, err);
    Vector flat = *values;
    TRY(vector_flatten(&flat, states.count, &scratch, err));
    for (uint32_t i = 0; i < states.count; i++) {
        Bytes text =
            flat.type.id == TYPE_DECIMAL ? (Bytes){(const char *)&flat.wides[i], sizeof(Int128)} : flat.texts[i];
        TRY(add_text((TextTally *)state_of(states, i), text, 1, arena, err));
    }
    return true;
}

static bool absorb_text_tally(TextTally *tally, Bytes summary, Arena *arena, Error *err) {
    for (WireReader in = {summary}; in.rest.size;) {
        Bytes text;
        uint64_t count, total = tally->total;
        TRY(text_tally_take(&in, &text, &count, &total, err) && add_text(tally, text, count, arena, err));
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

DEFINE_SUMMARY(text_tally, TextTally);
