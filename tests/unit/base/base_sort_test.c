/* The radix sort gives the order that comparing does, for every layout, direction and place of NULLs. */
#include "base/patience.h"
#include "base/sort.h"
#include "tests/unit/support.h"

#include <math.h>

static Value random_value(Type type, uint64_t random, uint64_t spread, Arena *arena) {
    static const char *const mixed[] = {"-3", "2", "10", "2.5", "\"10\"", "\"a\"", "true", "[1]", "[1,2]"};
    Error err;
    uint64_t number = scramble(random % spread);
    Value value = {.type = type, .null = random >> 61 == 0};
    if (type.id == TYPE_BIGINT) value.integer = (int64_t)number >> number % 64;
    if (type.id == TYPE_DOUBLE)
        value.real = number % 4 ? (double)(int64_t)number : (double[]){NAN, -0.0, 0, -INFINITY}[number >> 62];
    if (type.id == TYPE_DECIMAL) value.wide = (Int128)((int64_t)number % 3) * INT64_MAX * 4 + (int64_t)(number >> 3);
    if (type.id == TYPE_MIXED) value.text = bytes_of(mixed[number % COUNT_OF(mixed)]);
    if (type.id != TYPE_VARCHAR) return value;
    char *text = arena_zalloc(arena, value.text.size = number % 40, &err); /* Long shared prefixes of NULs. */
    MUST(value.text.data = text);
    if (value.text.size) text[(number >> 8) % value.text.size] = (char)(number >> 32 & 0x81);
    return value;
}

static int compare_rows(const SortColumn *columns, uint32_t count, uint32_t a, uint32_t b) {
    for (const SortColumn *column = columns; column < columns + count; column++) {
        Value left = vector_get(&column->values, a), right = vector_get(&column->values, b);
        int order = left.null || right.null ? (left.null - right.null) * (column->nulls_first ? -1 : 1)
                                            : value_compare(&left, &right) * (column->descending ? -1 : 1);
        if (order) return order;
    }
    return COMPARE(a, b);
}

static void agrees_with_comparing_and_is_stable(void **state) {
    const Type types[] = {TYPE(BIGINT), TYPE(DOUBLE), type_decimal(38, 0), TYPE(VARCHAR), TYPE(MIXED)};
    for (uint64_t seed = 0; seed < 300; seed++) {
        Error err;
        AUTO(arena_release) Arena arena = arena_make(NULL);
        uint32_t count = (uint32_t)(scramble(seed) % (seed % 10 ? 300 : 20000)), column_count = 1 + seed % 3;
        SortColumn columns[3];
        for (uint32_t c = 0; c < column_count; c++) {
            uint64_t choice = scramble(seed * 8 + c);
            Value null = value_null(types[choice % COUNT_OF(types)]);
            columns[c] = (SortColumn){.descending = choice >> 10 & 1, .nulls_first = choice >> 11 & 1};
            MUST(vector_fill(&columns[c].values, &null, count, &arena, &err));
            if (choice >> 12 & 1) columns[c].values.nulls = NULL;
            for (uint32_t row = 0; row < count; row++) {
                Value value =
                    random_value(null.type, scramble(choice + row), UINT64_C(1) << (choice >> 20) % 16, &arena);
                value.null &= columns[c].values.nulls != NULL;
                vector_set(&columns[c].values, row, &value);
            }
        }
        uint32_t *order = ARENA_ARRAY(&arena, uint32_t, count, &err);
        MUST(order && sort_rows(columns, column_count, count, NULL, order, &err));
        for (uint32_t i = 1; i < count; i++)
            assert_true(compare_rows(columns, column_count, order[i - 1], order[i]) < 0);
    }
}

static bool count_check(const void *checks, Error *err) { return ++*(int *)checks; }

static void many_small_ties_are_sorted_with_checks_between(void **state) {
    enum { ROWS = 300000 };
    Error err;
    AUTO(arena_release) Arena arena = arena_make(NULL);
    SortColumn column = {0};
    uint32_t *order = ARENA_ARRAY(&arena, uint32_t, ROWS, &err);
    MUST(order && vector_make(&column.values, TYPE(BIGINT), ROWS, &arena, &err));
    int checks[2] = {0};
    for (unsigned tied = 0; tied < 2; tied++) {
        for (uint32_t row = 0; row < ROWS; row++) column.values.integers[row] = (int64_t)scramble(row >> tied);
        thread_patience = &(Patience){count_check, &checks[tied]};
        MUST(sort_rows(&column, 1, ROWS, NULL, order, &err));
        thread_patience = NULL;
    }
    assert_true(checks[1] > checks[0]);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(many_small_ties_are_sorted_with_checks_between),
                                       cmocka_unit_test(agrees_with_comparing_and_is_stable)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
