/* The accumulators that give summaries: tallies against sorting, the sketch's error, damage, and stopping. */
#include "base/cast.h"
#include "plugins/functions/function.h"
#include "plugins/functions/summaries/selection.h"
#include "query/exec/aggregate/accumulator.h"
#include "tests/unit/support.h"

#include <math.h>
#include <stdlib.h>

enum { STATE_WORDS = 8 };

static Error err;

static void add_values(AggregateKind kind, uint64_t *state, Vector values, uint32_t count, Arena *arena) {
    static const uint32_t one_group[VECTOR_ROWS];
    for (uint32_t done = 0; done < count; done += VECTOR_ROWS) {
        Vector slice = vector_slice(&values, done);
        States states = {state, done / VECTOR_ROWS % 2 ? one_group : NULL, MIN(count - done, VECTOR_ROWS)};
        MUST(accumulator_of_kind(kind, TYPE(BINARY))->update(states, &slice, arena, &err));
    }
}

static Bytes summary_of(AggregateKind kind, uint64_t *state, Arena *arena) {
    Bytes summary = {0};
    MUST(accumulator_of_kind(kind, TYPE(BINARY))
             ->finish((States){state, (uint32_t[]){0}, 1}, &(Vector){TYPE(BINARY), .texts = &summary}, arena, &err));
    return summary;
}

/* Two thirds are merged as states, and the rest as a summary. */
static Bytes summarize_in_parts(AggregateKind kind, Vector values, uint32_t count, Arena *arena) {
    uint64_t *states = ARENA_ZEROS(arena, uint64_t, 3 * STATE_WORDS, &err);
    MUST(states);
    for (uint32_t part = 0, first = 0, end; part < 3; part++, first = end) {
        end = count * (part + 1) / 3;
        add_values(kind, states + (size_t)part * STATE_WORDS, vector_slice(&values, first), end - first, arena);
    }
    MUST(accumulator_of_kind(kind, TYPE(NULL))
             ->merge((States){states, (uint32_t[]){0}, 1}, (States){states, (uint32_t[]){STATE_WORDS}, 1}, values.type,
                     arena, &err));
    Bytes rest = summary_of(kind, states + (size_t)2 * STATE_WORDS, arena);
    add_values(aggregate_merging_kind(kind), states, (Vector){TYPE(BINARY), .texts = &rest}, 1, arena);
    return summary_of(kind, states, arena);
}

enum { SHAPE_COUNT = 9 };

static int64_t key_of_shape(unsigned shape, uint32_t row, uint32_t count) {
    uint64_t random = scramble((uint64_t)count << 32 | row);
    switch (shape) {
    case 0: return (int64_t)random;
    case 1: return INT64_MAX - (int64_t)(random % 100);
    case 2: return (int64_t)scramble(random % 700);
    case 3: return row % 9973 ? (int64_t)(random >> 40) : row % 2 ? INT64_MIN : INT64_MAX; /* A few far values. */
    case 4: return random % 2 ? 0 : (int64_t)random >> 20;
    case 5: return row < count / 6 || row > count / 2 ? (int64_t)(random % 5) : (int64_t)random >> 44; /* Changes. */
    case 6: return (int64_t)random >> random % 64;
    case 7: return -(int64_t)row;
    default: return 7;
    }
}

static int compare_keys(const void *a, const void *b) { return COMPARE(*(const int64_t *)a, *(const int64_t *)b); }

static void selection_agrees_with_sorting(void **state) {
    static const uint32_t counts[] = {1, 2, 5, 16, 17, 100, 3073, 20000, 150000};
    for (size_t i = 0; i < COUNT_OF(counts) * SHAPE_COUNT; i++) {
        AUTO(arena_release) Arena arena = arena_make(NULL);
        uint32_t count = counts[i / SHAPE_COUNT];
        Vector values;
        MUST(vector_make(&values, TYPE(BIGINT), count, &arena, &err));
        for (uint32_t row = 0; row < count; row++) values.integers[row] = key_of_shape(i % SHAPE_COUNT, row, count);
        Tally tally;
        MUST(tally_open(summarize_in_parts(AGGREGATE_TALLY, values, count, &arena), &tally, &err));
        assert_int_equal(tally.total, count);
        qsort(values.integers, count, sizeof(int64_t), compare_keys);
        uint64_t ranks[41];
        int64_t found[COUNT_OF(ranks)];
        for (size_t n = 0; n < COUNT_OF(ranks); n++) ranks[n] = (count - 1) * n / (COUNT_OF(ranks) - 1);
        MUST(tally_select(&tally, ranks, COUNT_OF(ranks), &arena, found, &err));
        for (size_t n = 0; n < COUNT_OF(ranks); n++) assert_int_equal(found[n], values.integers[ranks[n]]);
    }
}

static void the_sketch_has_its_stated_error(void **state) {
    enum { TRIALS = 60 };
    double sum = 0, squares = 0;
    for (uint32_t trial = 0; trial < TRIALS; trial++) {
        AUTO(arena_release) Arena arena = arena_make(NULL);
        uint32_t count = (uint32_t)(1100 * pow(1.1, trial));
        Vector values;
        MUST(vector_make(&values, TYPE(BIGINT), count, &arena, &err));
        for (uint32_t row = 0; row < count; row++)
            values.integers[row] = ((int64_t)trial << 32) + (int64_t)row * (trial + 1);
        Bytes sketch = summarize_in_parts(AGGREGATE_SKETCH, values, count, &arena);
        assert_int_equal(sketch.size, SKETCH_REGISTERS);
        double error = registers_estimate((const uint8_t *)sketch.data, SKETCH_BITS) / count - 1;
        assert_true(fabs(error) < 0.025);
        sum += error;
        squares += error * error;
    }
    assert_true(fabs(sum / TRIALS) < 0.003 && sqrt(squares / TRIALS) < 0.0085);
}

static void a_sketch_is_exact_while_it_keeps_hashes(void **state) {
    static const uint32_t distincts[] = {1, 2, 31, 33, 129, 257, SKETCH_MOST_HASHES, SKETCH_MOST_HASHES + 1};
    for (size_t i = 0; i < 3 * COUNT_OF(distincts); i++) {
        AUTO(arena_release) Arena arena = arena_make(NULL);
        uint32_t distinct = distincts[i / 3], count = distinct * (uint32_t[]){1, 4, 70}[i % 3];
        Vector values;
        MUST(vector_make(&values, TYPE(BIGINT), count, &arena, &err));
        for (uint32_t row = 0; row < count; row++) values.integers[row] = row % distinct;
        assert_int_equal(summarize_in_parts(AGGREGATE_SKETCH, values, count, &arena).size,
                         distinct > SKETCH_MOST_HASHES ? SKETCH_REGISTERS : distinct * sizeof(uint64_t));
    }
}

/* Through logs, folds and tables, with texts of every short size. */
static void a_text_tally_has_each_value_once(void **state) {
    static const uint32_t shapes[][3] = {{1, 1, 9},        {2, 1, 9},        {40, 40, 40},      {9000, 3, 9},
                                         {9000, 700, 200}, {70000, 300, 40}, {70000, 35000, 9}, {30, 10, 300000}};
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        AUTO(arena_release) Arena arena = arena_make(NULL);
        uint32_t count = shapes[i][0], distinct = shapes[i][1], longest = shapes[i][2];
        Vector values;
        MUST(vector_make(&values, TYPE(VARCHAR), count, &arena, &err));
        for (uint32_t row = 0; row < count; row++) {
            char *text = row < distinct ? arena_printf(&arena, &err, "%*u", (int)(scramble(row) % longest), row) : NULL;
            values.texts[row] = text ? bytes_of(text) : values.texts[row % distinct];
        }
        SortedTally tally;
        MUST(tally_sort(summarize_in_parts(AGGREGATE_TEXT_TALLY, values, count, &arena), values.type, &arena, &tally,
                        &err));
        assert_int_equal(tally.count, distinct);
        for (uint32_t n = 0; n < distinct; n++) {
            uint64_t first = strtoull(arena_text(&arena, tally.values.texts[n], &err), NULL, 10);
            assert_true(bytes_equal(tally.values.texts[n], values.texts[first]));
            assert_int_equal(tally.counts[n], DIVIDE_UP(count - first, distinct));
        }
    }
}

static void a_least_text_that_is_often_replaced_keeps_its_room(void **state) {
    AUTO(arena_release) Arena arena = arena_make(NULL);
    uint64_t words[STATE_WORDS] = {0};
    char text[1000] = {0};
    for (uint32_t i = 1000; i--;) {
        store32(text, __builtin_bswap32(i));
        Vector value = {TYPE(BINARY), .texts = &(Bytes){text, i % 2 ? 4 : sizeof text}};
        add_values(AGGREGATE_MIN, words, value, 1, &arena);
    }
    assert_true(bytes_equal(summary_of(AGGREGATE_MIN, words, &arena), (Bytes){text, sizeof text}));
    assert_true(arena.size < 50 * sizeof text);
}

static void a_patient_sort_agrees_with_a_plain_one(void **state) {
    enum { COUNT = 300000 };
    for (unsigned shape = 0; shape < SHAPE_COUNT; shape++) {
        AUTO(arena_release) Arena arena = arena_make(NULL);
        SortItem *items = ARENA_ARRAY(&arena, SortItem, 3 * COUNT, &err);
        MUST(items);
        SortItem *plain = items + COUNT, *spare = plain + COUNT;
        for (uint32_t i = 0; i < COUNT; i++)
            items[i] = plain[i] = (SortItem){(uint64_t)key_of_shape(shape, i, COUNT), i};
        MUST(sort_patiently(items, spare, COUNT, &err));
        sort_items(plain, spare, COUNT);
        for (uint32_t i = 0; i < COUNT; i++) MUST(items[i].key == plain[i].key && items[i].row == plain[i].row);
    }
}

typedef struct {
    AggregateKind kind;
    const char *finisher;
    uint32_t count;
    Value rest[3];
} Finishing;

static bool finishes(const char *name, Bytes summary, const Value *rest, uint32_t rest_count, Arena *arena) {
    Value first = {TYPE(BINARY), .text = summary};
    Vector args[4], out;
    Type types[COUNT_OF(args)];
    const Value *constants[COUNT_OF(args)];
    for (uint32_t i = 0; i <= rest_count; i++) {
        constants[i] = i ? &rest[i - 1] : &first;
        types[i] = constants[i]->type;
        MUST(vector_fill(&args[i], constants[i], 1, arena, &err));
    }
    Signature signature = {types, constants, rest_count + 1};
    const Function *function = function_resolve(bytes_of(name), &signature, &err);
    MUST(function && vector_make(&out, signature.result, 1, arena, &err));
    return function->run(&(Call){args, rest_count + 1, 1, .scratch = arena, .arena = arena}, &out, &err);
}

static void damaged_summaries_are_refused_or_read_safely(void **state) {
    const Value half = {type_decimal(18, 17), .wide = 50000000000000000}, one = value_bigint(1),
                yes = value_boolean(true), real = value_null(TYPE(DOUBLE)), text = value_null(TYPE(VARCHAR)),
                mixed = value_null(TYPE(MIXED)), wide = value_null(type_decimal(38, 2));
    const Finishing cases[] = {
        {AGGREGATE_TALLY, "tally_percentile", 3, {real, value_bigint(RANK_FROM_TOP), half}},
        {AGGREGATE_TALLY, "tally_bins", 1, {value_bigint(9)}},
        {AGGREGATE_TEXT_TALLY, "tally_percentiles", 3, {mixed, one, half}},
        {AGGREGATE_TEXT_TALLY, "tally_mode", 2, {wide, yes}},
        {AGGREGATE_TEXT_TALLY, "tally_object", 1, {text}},
        {AGGREGATE_LIST, "list_as_array", 2, {text, yes}},
        {AGGREGATE_LIST, "funnel_depth", 1, {one}},
        {AGGREGATE_SKETCH, "sketch_estimate", 0},
        {AGGREGATE_COMOMENTS, "pair_statistic", 1, {one}},
        {AGGREGATE_HIGH_MOMENTS, "shape_statistic", 1, {one}},
        {AGGREGATE_LIST, "list_as_joined_array", 2, {value_null(type_array_of(TYPE(BIGINT))), yes}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO(arena_release) Arena arena = arena_make(NULL);
        AggregateKind kind = cases[i].kind;
        bool of_keys = !aggregate_takes(kind, TYPE(BINARY));
        uint32_t count = of_keys ? 3100 : 12, refused = 0;
        Vector values;
        MUST(vector_make(&values, of_keys ? TYPE(BIGINT) : TYPE(BINARY), count, &arena, &err));
        for (uint32_t row = 0; row < count; row++)
            vector_set(&values, row,
                       &(Value[]){value_varchar((Bytes){&"12345678901234567890"[row % 4], 16}),
                                  value_bigint(row % 7)}[of_keys]);
        Bytes whole = summarize_in_parts(kind, values, count, &arena);
        MUST(finishes(cases[i].finisher, whole, cases[i].rest, cases[i].count, &arena));
        for (uint64_t trial = 0; trial < 1000; trial++) {
            uint64_t random = scramble(trial), words[STATE_WORDS] = {0};
            size_t size = trial % 3 ? whole.size : 1 + random % whole.size;
            char *damaged = arena_text(&arena, (Bytes){whole.data, size}, &err);
            MUST(damaged);
            damaged[(random >> 20) % size] = (char)(random >> 56);
            Vector summary = {TYPE(BINARY), .texts = &(Bytes){damaged, size}};
            bool read = finishes(cases[i].finisher, *summary.texts, cases[i].rest, cases[i].count, &arena);
            assert_true(read || err.code == ERR_CORRUPT);
            read &= accumulator_of_kind(aggregate_merging_kind(kind), TYPE(BINARY))
                        ->update((States){words, NULL, 1}, &summary, &arena, &err);
            assert_true(read || err.code == ERR_CORRUPT);
            refused += !read;
        }
        assert_true(refused > 100);
    }
}

static bool impatient(const void *checks_left, Error *error) {
    return --*(int *)checks_left > 0 || error_set(error, ERR_CANCELLED, "enough");
}

static void work_on_one_large_group_stops_when_it_is_no_longer_wanted(void **state) {
    enum { COUNT = 200000 };
    const Value half = {type_decimal(18, 17), .wide = 50000000000000000}, no = value_boolean(false),
                number = value_null(TYPE(BIGINT)), text = value_null(TYPE(BINARY)), one = value_bigint(1);
    const Finishing cases[] = {
        {AGGREGATE_TALLY, "tally_percentile", 3, {number, one, half}},
        {AGGREGATE_TALLY, "tally_mode", 2, {number, no}},
        {AGGREGATE_TEXT_TALLY, "tally_mode", 2, {text, no}},
        {AGGREGATE_LIST, "list_as_array", 2, {number, no}},
        {AGGREGATE_LIST, "list_as_text", 2, {value_varchar(BYTES(",")), no}},
        {AGGREGATE_LIST, "funnel_depth", 1, {one}},
    };
    for (const Finishing *c = cases; c < cases + COUNT_OF(cases); c++) {
        AUTO(arena_release) Arena arena = arena_make(NULL);
        Vector numbers, pairs;
        MUST(vector_make(&numbers, TYPE(BIGINT), COUNT + 1, &arena, &err) &&
             vector_make(&pairs, TYPE(BINARY), COUNT, &arena, &err));
        for (uint32_t row = 0; row <= COUNT; row++) numbers.integers[row] = (int64_t)scramble(row);
        for (uint32_t row = 0; row < COUNT; row++)
            pairs.texts[row] = (Bytes){(const char *)&numbers.integers[row], PAIR_SIZE};
        Bytes summary = summarize_in_parts(c->kind, c->kind == AGGREGATE_TALLY ? numbers : pairs, COUNT, &arena);
        int checks_left = 3; /* The end of the group would be only one. */
        thread_patience = &(Patience){impatient, &checks_left};
        bool finished = finishes(c->finisher, summary, c->rest, c->count, &arena);
        thread_patience = NULL;
        assert_false(finished);
        assert_int_equal(err.code, ERR_CANCELLED);
        assert_int_equal(checks_left, 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(selection_agrees_with_sorting),
        cmocka_unit_test(the_sketch_has_its_stated_error),
        cmocka_unit_test(a_sketch_is_exact_while_it_keeps_hashes),
        cmocka_unit_test(a_text_tally_has_each_value_once),
        cmocka_unit_test(a_least_text_that_is_often_replaced_keeps_its_room),
        cmocka_unit_test(a_patient_sort_agrees_with_a_plain_one),
        cmocka_unit_test(work_on_one_large_group_stops_when_it_is_no_longer_wanted),
        cmocka_unit_test(damaged_summaries_are_refused_or_read_safely),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
