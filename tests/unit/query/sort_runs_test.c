/* A sort gives qsort's rows under any budget, however the keys come, or fails cleanly. */
#include "base/disk.h"
#include "query/exec/row_store.h"
#include "tests/unit/query/plan_fixture.h"

enum { COLUMNS = 3, PATTERNS = 5 };

static int64_t key_at(unsigned pattern, uint32_t row) {
    switch (pattern) {
    case 0: return row % 13 ? (int64_t)(scramble(row) % 1000000) - 500000 : NIL;
    case 1: return row;
    case 2: return -(int64_t)row;
    case 3: return scramble(row) % 100 ? 7 : row;
    default: return (int64_t)(scramble(row / 5000) % 4) * 1000 + row % 700;
    }
}

static int compare_rows(const void *left, const void *right, void *sort) {
    const Plan *plan = sort;
    for (const SortKey *key = plan->order; key < plan->order + plan->order_count; key++) {
        int64_t a = ((const int64_t *)left)[key->column], b = ((const int64_t *)right)[key->column];
        if (a == b) continue;
        if (a == NIL || b == NIL) return (a == NIL) == key->nulls_first ? -1 : 1;
        return (a < b) != key->descending ? -1 : 1;
    }
    return 0;
}

/* The last column follows from the two keys, so that ties are whole rows. */
static Plan *random_sort(uint64_t seed, uint32_t count, Bytes *expected) {
    const Type choices[] = {TYPE(BIGINT), TYPE(DOUBLE), TYPE(VARCHAR), type_decimal(38, 0)};
    Type *types = allocate(COLUMNS * sizeof *types);
    SortKey *keys = allocate(COLUMNS * sizeof *keys);
    for (uint32_t c = 0; c < COLUMNS; c++) {
        uint64_t choice = scramble(seed * COLUMNS + c);
        types[c] = choices[choice % COUNT_OF(choices)];
        keys[c] = (SortKey){.column = c, .descending = choice >> 8 & 1, .nulls_first = choice >> 9 & 1};
    }
    int64_t(*rows)[COLUMNS] = allocate(count * sizeof *rows);
    for (uint32_t i = 0; i < count; i++) {
        rows[i][0] = key_at(seed % PATTERNS, i);
        rows[i][1] = key_at(seed % 2 * 3, i);
        rows[i][2] = rows[i][0] % 1000 + rows[i][1] % 77;
    }
    Plan *plan = plan_make(PLAN_SORT, values_of(types, COLUMNS, *rows, count), &arena, &err);
    plan->order = keys;
    plan->order_count = COLUMNS - 1;
    plan->limit = seed % 3 ? PLAN_NO_LIMIT : scramble(seed) % count + 1;
    qsort_r(rows, count, sizeof *rows, compare_rows, plan);
    *expected = (Bytes){(const char *)rows, MIN(count, plan->limit) * sizeof *rows};
    return plan;
}

/* The list of values is itself in the budget. */
static size_t memory_of(const Plan *sort) {
    return (size_t)sort->input->value_row_count * row_store_width(sort->types, COLUMNS);
}

static bool sorts_rightly(const Plan *plan, Execution *execution, size_t memory, Bytes expected) {
    AUTO(buffer_release) Buffer got = {0};
    TRY(run(plan, execution, memory_of(plan) + memory, &got));
    assert_true(bytes_equal(buffer_bytes(&got), expected));
    return true;
}

static void spilled_runs_merge_in_one_pass_or_several(void **state) {
    Pool *pool = pool_create(3, &err);
    uint64_t spills = 0;
    for (uint64_t seed = 0; seed < 30; seed++) {
        Bytes expected;
        const Plan *plan = random_sort(seed, 40000, &expected);
        Execution execution = {.pool = seed % 4 ? pool : NULL, .spill_folder = P_tmpdir};
        MUST(sorts_rightly(plan, &execution, (size_t)768 << 10 << seed / 10, expected));
        spills += execution.stats.spilled_bytes != 0;
        arena_release(&arena);
    }
    assert_true(spills >= 20);
    pool_destroy(pool);
}

static void runs_merge_in_memory(void **state) {
    for (uint64_t seed = 0; seed < PATTERNS; seed++) {
        Bytes expected;
        const Plan *plan = random_sort(seed * 3 + 1, 140000, &expected);
        MUST(sorts_rightly(plan, &(Execution){0}, SIZE_MAX / 2, expected));
        arena_release(&arena);
    }
}

static void every_disk_fault_and_any_budget_fails_cleanly(void **state) {
    Bytes expected;
    const Plan *plan = random_sort(5, 8000, &expected);
    Execution execution = {.spill_folder = P_tmpdir};
    size_t memory = 0;
    for (; !sorts_rightly(plan, &execution, memory, expected); memory += 16 << 10)
        assert_int_equal(err.code, ERR_MEMORY);
    long step = 1;
    for (; disk_fail_after(step), !sorts_rightly(plan, &execution, memory, expected); step += 7)
        assert_int_equal(err.code, ERR_IO);
    disk_fail_after(0);
    assert_true(step > 50);
    arena_release(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spilled_runs_merge_in_one_pass_or_several),
        cmocka_unit_test(runs_merge_in_memory),
        cmocka_unit_test(every_disk_fault_and_any_budget_fails_cleanly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
