#include "query/exec/aggregate/group_keys.h"

/* Patterns that no value has: real_key never gives that of -0, and no DECIMAL or BIGINT reaches -2^127. */
#define NULL_REAL_KEY UINT64_MAX
#define NULL_HIGH_WORD (UINT64_C(1) << 63)

bool key_layout_add(KeyLayout *layout, Type type, Facts facts, Arena *arena, Error *err) {
    static const uint8_t forms[] = {
        [LAYOUT_INTEGER] = KEY_RANK, [LAYOUT_REAL] = KEY_REAL, [LAYOUT_WIDE] = KEY_TWO_WORDS, [LAYOUT_TEXT] = KEY_TEXT};
    KeyField field = {.type = type, .form = forms[type_layout(type)], .bits = 64, .nullable = facts.nullable};
    if (field.form == KEY_TEXT) field.bits = INTERNED_BITS;
    if (field.form == KEY_RANK) {
        field.ranker = ranker_of(facts.bounds);
        field.step = facts.bounds.step;
        field.last_rank = bounds_last_rank(facts.bounds);
        if (field.nullable && field.last_rank == UINT64_MAX)
            field.form = KEY_TWO_WORDS;
        else
            field.bits = MAX(bit_width(field.last_rank + field.nullable), 1);
    }
    if (!layout->word_count || layout->used_bits + field.bits > 64) {
        layout->word_count++;
        layout->used_bits = 0;
    }
    field.word = layout->word_count - 1;
    field.shift = layout->used_bits;
    layout->used_bits += field.bits;
    layout->word_count += field.form == KEY_TWO_WORDS;
    return ARENA_PUSH(arena, layout->fields, layout->count, field, err);
}

/* A slot holds the code's bits above those that chose the slot, over a number, or over PENDING and a place among the
 * entries that this batch is about to intern. */
enum { TAG_SHIFT = INTERNED_BITS + 1, FEWEST_TAGGED_SLOT_BITS = 32 - (64 - TAG_SHIFT) };
#define PENDING (UINT64_C(1) << INTERNED_BITS)

static bool start_known(KnownEntries *known, const Dictionary *dictionary, uint64_t expected_rows, Error *err) {
    known->identity = dictionary->identity;
    expected_rows = MIN(expected_rows, budget_room(known->slots.budget) / 32 / sizeof(uint64_t));
    known->slot_bits = MIN(bit_width(dictionary->count), MAX(bit_width(expected_rows), FEWEST_TAGGED_SLOT_BITS));
    return buffer_fill_zeros(&known->slots, MIN(dictionary->count, UINT64_C(1) << known->slot_bits) * sizeof(uint64_t),
                             err);
}

static bool intern_codes(const Vector *values, uint32_t count, const GroupStore *store, KnownEntries *known,
                         Worker *worker, uint64_t *restrict numbers, Error *err) {
    const uint32_t *codes = values->codes;
    const unsigned slot_bits = known->slot_bits;
    uint64_t *slots = (uint64_t *)known->slots.data, mask = low_bits(slot_bits), interned[VECTOR_ROWS];
    uint32_t missing[VECTOR_ROWS], missing_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        uint64_t *slot = &slots[codes[i] & mask], tag = (uint64_t)codes[i] >> slot_bits << TAG_SHIFT;
        if (UNLIKELY((*slot ^ tag) - 1 >= low_bits(TAG_SHIFT))) {
            *slot = tag | PENDING | missing_count;
            missing[missing_count++] = codes[i];
        }
        numbers[i] = *slot ^ tag;
    }
    if (!missing_count) return true;
    Bytes texts[VECTOR_ROWS];
    TRY(values->dictionary->fetch(values->dictionary, missing, missing_count, &worker->scratch, texts, err));
    TRY(interner_add(store->interner, texts, missing_count, group_arena(store, worker), interned, err));
    for (uint32_t i = 0; i < missing_count; i++)
        slots[missing[i] & mask] = (uint64_t)missing[i] >> slot_bits << TAG_SHIFT | interned[i];
    for (uint32_t i = 0; i < count; i++)
        numbers[i] = numbers[i] & PENDING ? interned[numbers[i] ^ PENDING] : numbers[i];
    return true;
}

static bool intern(Vector values, uint32_t count, const GroupStore *store, KnownEntries *known, const Rows *rows,
                   uint64_t *numbers, Error *err) {
    Worker *worker = rows->worker;
    const Dictionary *dictionary = values.dictionary;
    if (!dictionary || !known ||
        (rows->source->expected_rows < VECTOR_ROWS && !worth_remembering(dictionary, rows->source)))
        return vector_flatten(&values, count, &worker->scratch, err) &&
               interner_add(store->interner, values.texts, count, group_arena(store, worker), numbers, err);
    if (known->identity != dictionary->identity) TRY(start_known(known, dictionary, rows->source->expected_rows, err));
    return intern_codes(&values, count, store, known, worker, numbers, err);
}

bool key_encode(const KeyField *field, const Vector *values, uint32_t count, const GroupStore *store,
                KnownEntries *known, const Rows *source, uint64_t *restrict rows, uint32_t stride, Error *err) {
    rows += field->word;
    if (field->form == KEY_TWO_WORDS) {
        for (size_t i = 0; i < count; i++) {
            bool null = vector_is_null(values, i);
            Int128 value = null ? 0 : vector_decimal(values, i);
            rows[i * stride] = (uint64_t)value;
            rows[i * stride + 1] = null ? NULL_HIGH_WORD : (uint64_t)(value >> 64);
        }
        return true;
    }
    if (field->form == KEY_RANK && field->step == 1 && !values->nulls) {
        const int64_t *integers = values->integers;
        const uint64_t low = field->ranker.low, shift = field->shift;
        for (size_t i = 0; i < count; i++) rows[i * stride] |= ((uint64_t)integers[i] - low) << shift;
        return true;
    }
    uint64_t keys[VECTOR_ROWS], null_key = 0;
    if (field->form == KEY_TEXT) {
        TRY(intern(*values, count, store, known, source, keys, err));
    } else if (field->form == KEY_REAL) {
        engine_kernels()->real_keys(values->reals, count, (int64_t *)keys);
        null_key = NULL_REAL_KEY;
    } else {
        Ranker ranker = field->ranker;
        const int64_t *integers = values->integers;
        for (size_t i = 0; i < count; i++)
            keys[i] = (((uint64_t)integers[i] - ranker.low) >> ranker.shift) * ranker.inverse;
        null_key = field->last_rank + 1;
    }
    const uint8_t *nulls = values->nulls;
    unsigned shift = field->shift;
    for (size_t i = 0; nulls && i < count; i++) keys[i] = nulls[i] ? null_key : keys[i];
    for (size_t i = 0; i < count; i++) rows[i * stride] |= keys[i] << shift;
    return true;
}

bool key_decode(const KeyField *field, const uint64_t *words, const uint32_t *groups, uint32_t count, Arena *arena,
                Vector *out, Error *err) {
    TRY(vector_make(out, field->type, count, arena, err));
    const KeyField own = *field;
    if (own.form == KEY_RANK && !own.nullable) {
        int64_t *restrict integers = out->integers;
        const uint64_t mask = low_bits(own.bits);
        for (uint32_t i = 0; i < count; i++)
            integers[i] = (int64_t)(own.ranker.low + (words[groups[i] + own.word] >> own.shift & mask) * own.step);
        return true;
    }
    for (uint32_t i = 0; i < count; i++) {
        const uint64_t *at = words + groups[i] + own.word;
        uint64_t key = *at >> own.shift & low_bits(own.bits);
        bool null;
        if (own.form == KEY_RANK) {
            null = key > own.last_rank;
            out->integers[i] = (int64_t)(own.ranker.low + key * own.step);
        } else if (own.form == KEY_TEXT) {
            null = !key;
            if (key) out->texts[i] = interned_text(key);
        } else if (own.form == KEY_REAL) {
            null = key == NULL_REAL_KEY;
            out->reals[i] = real_from_ordinal((int64_t)key);
        } else {
            null = at[1] == NULL_HIGH_WORD;
            vector_set_decimal(out, i, (Int128)((Uint128)at[1] << 64 | key));
        }
        if (null) TRY(vector_set_null(out, i, count, arena, err));
    }
    return true;
}
