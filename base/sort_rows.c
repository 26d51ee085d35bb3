/* Sorting by columns. Each row is one word: its number at the bottom, and above that as much of its keys as fits, each
 * cut down to the range that these rows span. The words are sorted by radix, and rows that tie go round again with the
 * rest of their keys. */
#include "base/sort.h"

#include "base/patience.h"

#include <stdlib.h>

enum {
    FEW_ROWS = 6,
    FEW_WORDS = 20,
    MOST_DIGIT_BITS = 11,
    MOST_DIGITS = 3,
    LENGTH_BITS = 3,
    MOST_TEXT_BYTES = 7,
    MOST_SKIPPED_BYTES = 256,
    PREFETCH_DISTANCE = 12,
};

int sort_compare(const SortColumn *column, uint32_t row, const Vector *other, uint32_t other_row) {
    const Vector *values = &column->values;
    bool null = vector_is_null(values, row), other_null = vector_is_null(other, other_row);
    if (null || other_null) return column->nulls_first ? other_null - null : null - other_null;
    int order;
    switch (type_layout(values->type)) {
    case LAYOUT_INTEGER: order = COMPARE(values->integers[row], other->integers[other_row]); break;
    case LAYOUT_REAL: order = COMPARE(real_key(values->reals[row]), real_key(other->reals[other_row])); break;
    case LAYOUT_WIDE: order = COMPARE(values->wides[row], other->wides[other_row]); break;
    default: order = text_compare(values->type, values->texts[row], other->texts[other_row]);
    }
    return column->descending ? COMPARE(0, order) : order;
}

static void sort_few_words(uint64_t *words, size_t count) {
    for (size_t i = 1; i < count; i++) {
        uint64_t word = words[i];
        size_t at = i;
        for (; at && words[at - 1] > word; at--) words[at] = words[at - 1];
        words[at] = word;
    }
}

/* By the `digits` digits of `width` bits from bit `shift` up of each word's distance from `least`, lowest first. Kept
 * out of its recursive caller for the size of its frame. */
__attribute__((noinline)) static void sort_by_digits(uint64_t *words, uint64_t *spare, size_t count, uint64_t least,
                                                     unsigned shift, unsigned width, unsigned digits) {
    uint32_t starts[MOST_DIGITS][1 << MOST_DIGIT_BITS];
    uint64_t mask = low_bits(width), *from = words, *to = spare;
    for (unsigned d = 0; d < digits; d++) memset(starts[d], 0, sizeof **starts << width);
    for (size_t i = 0; i < count; i++) {
        uint64_t key = (words[i] - least) >> shift;
        starts[0][key & mask]++;
        if (digits > 1) starts[1][key >> width & mask]++;
        if (digits > 2) starts[2][key >> 2 * width]++;
    }
    for (unsigned d = 0; d < digits; d++, shift += width) {
        uint32_t *next = starts[d];
        for (uint32_t digit = 0, total = 0; digit <= mask; digit++) {
            uint32_t own = next[digit];
            next[digit] = total;
            total += own;
        }
        for (size_t i = 0; i < count; i++) to[next[(from[i] - least) >> shift & mask]++] = from[i];
        uint64_t *sorted = to;
        to = from;
        from = sorted;
    }
    if (from != words) memcpy(words, from, count * sizeof *words);
}

/* Words that are equal from `low_bit` up must be in order already. Sorts on a few more of the highest bits that differ
 * than it takes to tell that many random words apart, and then the few that still tie. */
static void sort_words(uint64_t *words, uint64_t *spare, size_t count, unsigned low_bit) {
    enum { EXTRA_BITS = 4 };
    if (count <= FEW_WORDS) {
        sort_few_words(words, count);
        return;
    }
    uint64_t least = words[0], most = least;
    bool sorted = true;
    for (size_t i = 1; i < count; i++) {
        sorted &= words[i] >= words[i - 1];
        least = MIN(least, words[i]);
        most = MAX(most, words[i]);
    }
    if (sorted) return;
    least &= ~low_bits(low_bit);
    unsigned top = bit_width(most - least), widest = MIN(bit_width(count) + 1, MOST_DIGIT_BITS);
    unsigned digits = DIVIDE_UP(MIN(top - low_bit, bit_width(count) + EXTRA_BITS), widest);
    digits = MIN(digits, MOST_DIGITS);
    unsigned bits = MIN(top - low_bit, digits * widest), shift = top - bits;
    sort_by_digits(words, spare, count, least, shift, DIVIDE_UP(bits, digits), digits);
    for (size_t i = 1; shift > low_bit && i < count; i++) {
        uint64_t key = (words[i] - least) >> shift;
        if (LIKELY((words[i - 1] - least) >> shift != key)) continue;
        size_t first = i - 1;
        while (i < count && (words[i] - least) >> shift == key) i++;
        sort_words(words + first, spare, i - first, low_bit);
    }
}

/* The part of the keys that comes next. */
typedef struct {
    uint32_t column;
    enum { NULL_FLAGS, VALUES, LOW_HALVES } part;
    size_t skip; /* Bytes of text. */
} Level;

typedef struct {
    const SortColumn *columns;
    uint32_t column_count;
    unsigned row_bits;
    uint64_t *spare;
    size_t unchecked_rows;
    bool stopped;
    Error *err;
} Sorter;

/* Before each pass over that many rows. */
static bool may_go_on(Sorter *sorter, size_t rows) {
    enum { ROWS_BETWEEN_CHECKS = 1 << 16 };
    if (!sorter->stopped && (sorter->unchecked_rows += rows) >= ROWS_BETWEEN_CHECKS) {
        sorter->unchecked_rows = 0;
        sorter->stopped = thread_patience && !thread_patience->check(thread_patience->context, sorter->err);
    }
    return !sorter->stopped;
}

/* Rows that tie so far. */
typedef struct {
    uint64_t *words, row_mask;
    size_t count;
} Ties;

INLINE uint32_t row_of(const Ties *ties, size_t i) { return (uint32_t)(ties->words[i] & ties->row_mask); }
INLINE Level next_column(Level level) { return (Level){level.column + 1}; }

INLINE Bytes text_from(const Vector *values, uint32_t row, size_t skip) {
    Bytes text = values->texts[row];
    return text.size <= skip || vector_is_null(values, row) ? (Bytes){0} : (Bytes){text.data + skip, text.size - skip};
}

INLINE void prefetch_text(const Vector *values, const Ties *ties, size_t i, size_t skip) {
    size_t near = i + PREFETCH_DISTANCE, far = near + PREFETCH_DISTANCE;
    if (far < ties->count) __builtin_prefetch(&values->texts[row_of(ties, far)]);
    if (near < ties->count)
        __builtin_prefetch((const void *)((uintptr_t)values->texts[row_of(ties, near)].data + skip));
}

static size_t shared_prefix(const Vector *values, const Ties *ties, size_t skip) {
    Bytes first = text_from(values, row_of(ties, 0), skip);
    size_t shared = MIN(first.size, MOST_SKIPPED_BYTES);
    for (size_t i = 1; i < ties->count && shared; i++) {
        prefetch_text(values, ties, i, skip);
        Bytes text = text_from(values, row_of(ties, i), skip);
        size_t most = MIN(shared, text.size);
        shared = text.data == first.data ? most : 0;
        while (shared + sizeof(uint64_t) <= most && load64(text.data + shared) == load64(first.data + shared))
            shared += sizeof(uint64_t);
        while (shared < most && text.data[shared] == first.data[shared]) shared++;
    }
    return shared;
}

/* Up to the first 8 bytes, with the first one lowest. */
INLINE uint64_t load_start(Bytes text) {
    if (text.size >= 8) return load64(text.data);
    if (text.size >= 4) return load32(text.data) | (uint64_t)load32(text.data + text.size - 4) << (text.size - 4) * 8;
    uint64_t start = 0;
    for (size_t i = 0; i < text.size; i++) start |= (uint64_t)(uint8_t)text.data[i] << i * 8;
    return start;
}

/* The next `width` bytes that may differ, and how many of them there are. */
static Level load_texts(const Vector *values, const Ties *ties, Level level, size_t width, uint64_t *keys) {
    size_t skip = level.skip + shared_prefix(values, ties, level.skip), longest = 0;
    for (size_t i = 0; i < ties->count; i++) {
        prefetch_text(values, ties, i, skip);
        Bytes text = text_from(values, row_of(ties, i), skip);
        keys[i] = __builtin_bswap64(load_start(text)) >> (64 - 8 * width) << LENGTH_BITS | MIN(text.size, width);
        longest = MAX(longest, text.size);
    }
    return longest > width ? (Level){level.column, VALUES, skip + width} : next_column(level);
}

static Level load_numbers(const Vector *values, const Ties *ties, Level level, uint64_t *restrict keys) {
    const uint64_t sign = UINT64_C(1) << 63;
    Layout layout = type_layout(values->type);
    size_t count = ties->count, known = 0;
    if (layout == LAYOUT_INTEGER)
        for (size_t i = 0; i < count; i++) keys[i] = (uint64_t)values->integers[row_of(ties, i)] ^ sign;
    else if (layout == LAYOUT_REAL)
        for (size_t i = 0; i < count; i++) keys[i] = (uint64_t)real_key(values->reals[row_of(ties, i)]) ^ sign;
    else if (level.part == VALUES)
        for (size_t i = 0; i < count; i++) keys[i] = (uint64_t)(values->wides[row_of(ties, i)] >> 64) ^ sign;
    else
        for (size_t i = 0; i < count; i++) keys[i] = (uint64_t)values->wides[row_of(ties, i)];
    /* The NULLs must tie, and not widen the range. */
    while (known + 1 < count && vector_is_null(values, row_of(ties, known))) known++;
    for (size_t i = 0; values->nulls && i < count; i++) keys[i] = keys[values->nulls[row_of(ties, i)] ? known : i];
    return layout == LAYOUT_WIDE && level.part == VALUES ? (Level){level.column, LOW_HALVES} : next_column(level);
}

/* Puts as many of the keys' highest bits as the room has into the words, and says whether that was all of them. */
static bool add_keys(const Sorter *sorter, const Ties *ties, bool descending, unsigned *room) {
    const uint64_t *restrict keys = sorter->spare;
    uint64_t *restrict words = ties->words, least = keys[0], most = least;
    size_t count = ties->count;
    for (size_t i = 1; i < count; i++) {
        least = MIN(least, keys[i]);
        most = MAX(most, keys[i]);
    }
    unsigned span = bit_width(most - least), cut = span - MIN(span, *room);
    *room -= span - cut;
    unsigned shift = sorter->row_bits + *room;
    uint64_t flip = descending ? UINT64_MAX : 0, origin = descending ? ~most : least;
    for (size_t i = 0; span && i < count; i++) words[i] |= ((keys[i] ^ flip) - origin) >> cut << shift;
    return !cut;
}

typedef struct {
    const SortColumn *columns;
    uint32_t count;
    uint64_t row_mask;
} Comparer;

static int compare_keys(const Comparer *by, uint64_t a, uint64_t b) {
    int order = 0;
    for (const SortColumn *column = by->columns; !order && column < by->columns + by->count; column++)
        order = sort_compare(column, (uint32_t)(a & by->row_mask), &column->values, (uint32_t)(b & by->row_mask));
    return order;
}

static int compare_stably(const void *a, const void *b, void *by) {
    int order = compare_keys(by, load64(a), load64(b));
    return order ? order : COMPARE(load64(a), load64(b));
}

/* For values whose order is not that of their bytes: sorts by comparing, and gives equal values equal keys. */
static void rank_by_comparing(const SortColumn *column, const Ties *ties, unsigned row_bits) {
    Comparer by = {column, 1, ties->row_mask};
    qsort_r(ties->words, ties->count, sizeof *ties->words, compare_stably, &by);
    for (uint64_t i = 1, rank = 0; i < ties->count; i++) {
        rank += compare_keys(&by, ties->words[i - 1], ties->words[i]) != 0;
        ties->words[i] |= rank << row_bits;
    }
}

static void sort_few_rows(const Comparer *by, uint64_t *words, size_t count) {
    for (size_t i = 1; i < count; i++) {
        uint64_t word = words[i];
        size_t at = i;
        for (; at && compare_keys(by, words[at - 1], word) > 0; at--) words[at] = words[at - 1];
        words[at] = word;
    }
}

/* Sorts by as much of the keys as one word takes, and returns what is left of them. */
static Level sort_by_word(Sorter *sorter, const Ties *ties, Level level) {
    enum { LEAST_ROOM = 8 + LENGTH_BITS };
    const unsigned whole_room = 64 - sorter->row_bits;
    unsigned room = whole_room;
    for (size_t i = 0; i < ties->count; i++) ties->words[i] &= ties->row_mask;
    while (level.column < sorter->column_count && room >= LEAST_ROOM && may_go_on(sorter, ties->count)) {
        const SortColumn *column = &sorter->columns[level.column];
        const Vector *values = &column->values;
        if (values->type.id >= TYPE_ARRAY) {
            if (room < whole_room) break;
            rank_by_comparing(column, ties, sorter->row_bits);
            return next_column(level);
        }
        if (level.part == NULL_FLAGS) {
            for (size_t i = 0; values->nulls && i < ties->count; i++) sorter->spare[i] = values->nulls[row_of(ties, i)];
            if (values->nulls) add_keys(sorter, ties, column->nulls_first, &room);
            level.part = VALUES;
            continue;
        }
        Level after =
            type_layout(values->type) == LAYOUT_TEXT
                ? load_texts(values, ties, level, MIN((room - LENGTH_BITS) / 8, MOST_TEXT_BYTES), sorter->spare)
                : load_numbers(values, ties, level, sorter->spare);
        if (add_keys(sorter, ties, column->descending, &room)) level = after;
    }
    if (may_go_on(sorter, ties->count)) sort_words(ties->words, sorter->spare, ties->count, sorter->row_bits + room);
    return level;
}

/* Loops on the one run that may be more than half of the rows and recurses on the others, to bound the depth. */
static void sort_from(Sorter *sorter, Level level, Ties ties) {
    while (ties.count > FEW_ROWS) {
        level = sort_by_word(sorter, &ties, level);
        if (level.column == sorter->column_count || sorter->stopped) return;
        Ties largest = {ties.words, ties.row_mask};
        for (size_t i = 1; i < ties.count && !sorter->stopped; i++) {
            if ((ties.words[i - 1] ^ ties.words[i]) > ties.row_mask) continue;
            Ties run = {ties.words + i - 1, ties.row_mask, 1};
            for (; i < ties.count && (*run.words ^ ties.words[i]) <= ties.row_mask; i++) run.count++;
            if (run.count > ties.count / 2)
                largest = run;
            else if (may_go_on(sorter, run.count))
                sort_from(sorter, level, run);
        }
        ties = largest;
    }
    sort_few_rows(&(Comparer){sorter->columns + level.column, sorter->column_count - level.column, ties.row_mask},
                  ties.words, ties.count);
}

bool sort_rows(const SortColumn *columns, uint32_t column_count, uint32_t count, Budget *budget, uint32_t *order,
               Error *err) {
    size_t size = 2 * sizeof(uint64_t) * count;
    unsigned row_bits = bit_width(count ? count - 1 : 0);
    Ties all = {memory_alloc(budget, size, err), low_bits(row_bits), count};
    TRY(all.words);
    for (uint32_t i = 0; i < count; i++) all.words[i] = i;
    Sorter sorter = {columns, column_count, row_bits, all.words + count, .err = err};
    sort_from(&sorter, (Level){0}, all);
    for (uint32_t i = 0; i < count; i++) order[i] = row_of(&all, i);
    memory_free(budget, all.words, size);
    return !sorter.stopped;
}
