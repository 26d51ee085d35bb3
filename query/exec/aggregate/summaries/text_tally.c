/* How often each text, or each wide DECIMAL, occurs in a group. A hash table for each of many groups would miss the
 * cache on every row, so a group appends to a log in the summary's format, and folds the repeats when that is full.
 * Only a group with many rows has a table. */
#include "base/hash.h"
#include "query/exec/aggregate/summaries/summaries.h"

enum {
    FOLDED_FROM_BYTES = 2 << 10,
    MOST_LOG_BYTES = 1 << 20,
    ROWS_WORTH_A_TABLE = 1 << 14,
    SLOTS_PER_ENTRY = 4,
    AHEAD = 8
};

typedef struct {
    Bytes text;
    uint64_t word; /* Tells apart texts of one size up to 8 bytes. The hash of a longer one. */
    uint64_t count;
} Entry;

typedef struct {
    Entry *entries;
    uint32_t
        *slots; /* Open addressing, with SLOTS_PER_ENTRY times the capacity. The number of an entry from 1, or 0. */
    uint32_t count, capacity;
    /* The same numbers for the codes of one small dictionary, and how many rows have had another since. */
    uint32_t *by_code, strangers;
    uint64_t identity;
} Table;

typedef struct IN_WORDS {
    char *log;
    uint32_t size, capacity;
    Table *table; /* Then there is no log. */
    uint64_t total;
} TextTally;

/* ---- Tables. ---- */

INLINE Entry entry_of(Bytes text, uint64_t count) {
    return (Entry){text, text.size <= sizeof(uint64_t) ? word_of_short(text) : hash_bytes(text), count};
}

INLINE uint32_t *slot_for(const Table *table, Entry wanted) {
    for (size_t at = hash_word(hash_seed, wanted.word) >> 32;; at++) {
        uint32_t *slot = &table->slots[at & (SLOTS_PER_ENTRY * (size_t)table->capacity - 1)];
        if (!*slot) return slot;
        const Entry *entry = &table->entries[*slot - 1];
        if (entry->word == wanted.word && entry->text.size == wanted.text.size &&
            (wanted.text.size <= sizeof(uint64_t) || bytes_equal(entry->text, wanted.text)))
            return slot;
    }
}

/* To hold more than `count` entries. */
static bool grow_table(Table *table, uint32_t count, Arena *arena, Error *err) {
    if (count >= UINT32_MAX / SLOTS_PER_ENTRY)
        return error_set(err, ERR_LIMIT, "an aggregate has too many different values in one group");
    Table grown = *table;
    grown.capacity = 1U << bit_width(count);
    TRY((grown.entries = ARENA_ARRAY(arena, Entry, grown.capacity, err)) &&
        (grown.slots = zeros_patiently(arena, SLOTS_PER_ENTRY * sizeof(uint32_t) * grown.capacity, err)));
    for (uint32_t i = 0; i < table->count; i++) {
        TRY(patience_lasts(i, err));
        *slot_for(&grown, grown.entries[i] = table->entries[i]) = i + 1;
    }
    *table = grown;
    return true;
}

/* Text that `lasts` as long as the table is not copied. */
INLINE bool count_entry(Table *table, Entry more, bool lasts, Arena *arena, Error *err) {
    if (UNLIKELY(table->count == table->capacity)) TRY(grow_table(table, table->count, arena, err));
    uint32_t *slot = slot_for(table, more);
    if (*slot) {
        table->entries[*slot - 1].count += more.count;
        return true;
    }
    if (!lasts) TRY(more.text.data = arena_text(arena, more.text, err));
    table->entries[table->count] = more;
    *slot = ++table->count;
    return true;
}

INLINE bool count_log(Table *table, const TextTally *from, bool lasts, Arena *arena, Error *err) {
    Bytes text;
    uint64_t count, total = 0;
    for (WireReader in = {{from->log, from->size}}; in.rest.size;)
        TRY(text_tally_take(&in, &text, &count, &total, err) &&
            count_entry(table, entry_of(text, count), lasts, arena, err));
    return true;
}

static bool write_table(const Table *table, Arena *arena, Bytes *summary, Error *err) {
    size_t room = 0;
    for (uint32_t i = 0; i < table->count; i++) {
        TRY(patience_lasts(i, err));
        room += text_tally_room(table->entries[i].text, table->entries[i].count);
    }
    char *at = arena_alloc(arena, room, err);
    TRY(summary->data = at);
    for (uint32_t i = 0; i < table->count; i++) {
        TRY(patience_lasts(i, err));
        at = text_tally_store(at, table->entries[i].text, table->entries[i].count);
    }
    summary->size = (size_t)(at - summary->data);
    return true;
}

/* ---- Logs. ---- */

/* Leaves each value once, which never takes more room. */
static bool fold_log(TextTally *tally, Budget *budget, Error *err) {
    if (tally->total < 2) return true;
    AUTO(arena_release) Arena work = arena_make(budget);
    Table table = {0};
    Bytes folded;
    TRY(grow_table(&table, (uint32_t)MIN(tally->total - 1, tally->size / 2), &work, err) &&
        count_log(&table, tally, true, &work, err));
    if (table.count == tally->total) return true;
    TRY(write_table(&table, &work, &folded, err));
    copy_bytes(tally->log, folded.data, folded.size);
    tally->size = (uint32_t)folded.size;
    return true;
}

static bool turn_to_table(TextTally *tally, Arena *arena, Error *err) {
    Table *table = ARENA_NEW(arena, Table, err);
    TRY(table && count_log(table, tally, true, arena, err));
    *tally = (TextTally){.table = table, .total = tally->total};
    return true;
}

/* For that many more bytes of log, unless it makes a table instead. */
static bool make_room(TextTally *tally, size_t extra, Arena *arena, Error *err) {
    if (tally->total >= ROWS_WORTH_A_TABLE || tally->size + extra > MOST_LOG_BYTES / 4)
        return turn_to_table(tally, arena, err);
    if (tally->capacity >= FOLDED_FROM_BYTES) TRY(fold_log(tally, arena->budget, err));
    size_t wanted = ROUND_UP(4 * (size_t)tally->size + extra, 16);
    if (wanted <= tally->capacity) return true;
    wanted = MAX(wanted, MIN(2 * (size_t)tally->capacity, MOST_LOG_BYTES));
    char *log = arena_alloc(arena, wanted, err);
    TRY(log);
    copy_bytes(log, tally->log, tally->size);
    tally->log = log;
    tally->capacity = (uint32_t)wanted;
    return true;
}

INLINE bool reserve(TextTally *tally, size_t extra, Arena *arena, Error *err) {
    return tally->table || LIKELY(extra <= tally->capacity - tally->size) || make_room(tally, extra, arena, err);
}

INLINE bool add_text(TextTally *tally, Bytes text, uint64_t count, Arena *arena, Error *err) {
    TRY(reserve(tally, text_tally_room(text, count), arena, err));
    tally->total += count;
    if (tally->table) return count_entry(tally->table, entry_of(text, count), false, arena, err);
    tally->size = (uint32_t)(text_tally_store(tally->log + tally->size, text, count) - tally->log);
    return true;
}

/* ---- The accumulator. ---- */

/* Changes to another dictionary only once that has had enough rows to repay clearing the numbers. */
static bool learn_code(Table *table, const Dictionary *dictionary, uint32_t code, Bytes text, Arena *arena,
                       Error *err) {
    if (table->identity != dictionary->identity) {
        if (++table->strangers < VECTOR_ROWS / 16) return true;
        TRY(table->by_code || (table->by_code = ARENA_ARRAY(arena, uint32_t, VECTOR_ROWS, err)));
        memset(table->by_code, 0, VECTOR_ROWS * sizeof *table->by_code);
        table->identity = dictionary->identity;
        table->strangers = 0;
    }
    table->by_code[code] = *slot_for(table, entry_of(text, 0));
    return true;
}

/* Row i has texts[i], or with a dictionary texts[codes[i]]. */
INLINE bool add_texts(States states, const Bytes *texts, const Dictionary *dictionary, const uint32_t *codes,
                      Arena *arena, Error *err) {
    uint64_t identity = dictionary ? dictionary->identity : 0;
    for (uint32_t i = 0; i < states.count; i++) {
        TextTally *tally = (TextTally *)state_of(states, i);
        Table *table = tally->table;
        uint32_t place = dictionary ? codes[i] : i;
        if (identity && table && table->identity == identity && table->by_code[place]) {
            table->entries[table->by_code[place] - 1].count++;
            tally->total++;
            continue;
        }
        const TextTally *later = (const TextTally *)state_of(states, MIN(i + AHEAD, states.count - 1));
        __builtin_prefetch(state_of(states, MIN(i + 2 * AHEAD, states.count - 1)));
        if (later->log) __builtin_prefetch(later->log + later->size, 1);
        TRY(add_text(tally, texts[place], 1, arena, err));
        if (identity && table) TRY(learn_code(table, dictionary, place, texts[place], arena, err));
    }
    return true;
}

/* For a small dictionary: each code that occurs is fetched once, and for one group added once. */
static bool add_codes(States states, const Vector *values, Arena *scratch, Arena *arena, Error *err) {
    uint32_t counts[VECTOR_ROWS], codes[VECTOR_ROWS], found = 0, code_count = values->dictionary->count;
    memset(counts, 0, code_count * sizeof *counts);
    for (uint32_t i = 0; i < states.count; i++) counts[values->codes[i]]++;
    for (uint32_t code = 0; code < code_count; code++)
        if (counts[code]) codes[found++] = code;
    Vector flat = {.type = values->type, .codes = codes, .dictionary = values->dictionary};
    Bytes *by_code = ARENA_ARRAY(scratch, Bytes, code_count, err);
    TRY(by_code && vector_flatten(&flat, found, scratch, err));
    for (uint32_t i = 0; i < found; i++) {
        by_code[codes[i]] = flat.texts[i];
        if (!states.groups) TRY(add_text((TextTally *)states.words, flat.texts[i], counts[codes[i]], arena, err));
    }
    return !states.groups || add_texts(states, by_code, values->dictionary, values->codes, arena, err);
}

static bool update_text_tally(States states, const Vector *values, Arena *arena, Error *err) {
    AUTO(arena_release) Arena scratch = arena_make(arena->budget);
    if (values->dictionary && values->dictionary->count <= VECTOR_ROWS)
        return add_codes(states, values, &scratch, arena, err);
    Vector flat = *values;
    if (values->type.id == TYPE_DECIMAL) {
        TRY(vector_make(&flat, TYPE(BINARY), states.count, &scratch, err));
        for (uint32_t i = 0; i < states.count; i++)
            flat.texts[i] = (Bytes){(const char *)&values->wides[i], sizeof(Int128)};
    }
    return vector_flatten(&flat, states.count, &scratch, err) && add_texts(states, flat.texts, NULL, NULL, arena, err);
}

static bool absorb_text_tally(TextTally *tally, Bytes summary, const Outlet *outlet, Arena *arena, Error *err) {
    WireReader in = {summary};
    for (size_t i = 0; in.rest.size; i++) {
        Bytes text;
        uint64_t count, total = tally->total;
        TRY(patience_lasts(i, err) && text_tally_take(&in, &text, &count, &total, err) &&
            add_text(tally, text, count, arena, err));
    }
    return true;
}

static bool combine_text_tally(TextTally *tally, const TextTally *other, Arena *arena, Error *err) {
    const Table *theirs = other->table;
    TRY(theirs && !tally->table ? turn_to_table(tally, arena, err) : reserve(tally, other->size, arena, err));
    tally->total += other->total;
    for (uint32_t i = 0; theirs && i < theirs->count; i++)
        TRY(patience_lasts(i, err) && count_entry(tally->table, theirs->entries[i], true, arena, err));
    if (tally->table) return count_log(tally->table, other, false, arena, err);
    if (other->size) memcpy(tally->log + tally->size, other->log, other->size);
    tally->size += other->size;
    return true;
}

static bool summarize_text_tally(TextTally *tally, Arena *scratch, Bytes *summary, Error *err) {
    if (tally->table) return write_table(tally->table, scratch, summary, err);
    TRY(fold_log(tally, scratch->budget, err));
    *summary = (Bytes){tally->log, tally->size};
    return true;
}

DEFINE_SUMMARY(text_tally, TextTally, .grows = true);
