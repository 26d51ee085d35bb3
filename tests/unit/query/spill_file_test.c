/* Spilled rows come back as they went, and every failure of the disk or the budget is an error that leaks nothing. */
#include "base/disk.h"
#include "query/exec/spill/spill.h"
#include "tests/unit/support.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { STREAMS = 5, LONGEST_TEXT = 9000 };

static Error err;
static const Type types[] = {{TYPE_BIGINT}, {TYPE_VARCHAR}, {TYPE_DOUBLE}, {TYPE_DECIMAL, 0, 38, 0}, {TYPE_BINARY}};

static Value value_at(uint32_t column, uint64_t row) {
    static char letters[2 * LONGEST_TEXT];
    for (size_t i = 0; !letters[COUNT_OF(letters) - 1]; i++) letters[i] = (char)('a' + scramble(i) % 26);
    uint64_t random = scramble(row * COUNT_OF(types) + column), stretch = scramble(row / 3000);
    Value value = {.type = types[column], .null = stretch % 2 && random % 7 == 0};
    if (type_layout(value.type) == LAYOUT_TEXT)
        value.text = (Bytes){letters + random % LONGEST_TEXT, (random >> 32) % (random % 500 ? 20 : LONGEST_TEXT)};
    else if (value.type.id == TYPE_DECIMAL)
        value.wide = (Int128)((int64_t)random >> stretch % 64) * 1000;
    else if (value.type.id == TYPE_DOUBLE)
        value.real = (double)random;
    else
        value.integer = (int64_t)random >> stretch % 64;
    return value;
}

static bool check_stream(const SpillStream *stream, uint32_t column_count, uint64_t row, uint64_t row_count,
                         Budget *budget) {
    for (uint32_t number = 0; number < spill_size(stream).batches; number++) {
        AUTO(arena_release) Arena arena = arena_make(budget);
        Batch batch;
        TRY(spill_read(stream, number, &arena, &batch, &err));
        for (uint32_t i = 0; i < batch.row_count; i++, row += STREAMS)
            for (uint32_t c = 0; c < column_count; c++) {
                Value got = vector_get(&batch.columns[c], i), wanted = value_at(c, row);
                assert_true(got.null == wanted.null && (got.null || !value_compare(&got, &wanted)));
            }
    }
    assert_int_equal(row / STREAMS, row_count / STREAMS);
    assert_int_equal(spill_size(stream).rows, row_count / STREAMS);
    return true;
}

/* Deals the rows out to the streams in turn. Dropping one must not harm those that are read after it. */
static bool round_trip(Budget *budget, uint32_t column_count, uint32_t row_count, size_t buffer_size) {
    Execution execution = {.budget = budget, .spill_folder = P_tmpdir};
    AUTO(arena_release) Arena arena = arena_make(budget), own = arena_make(NULL);
    Vector columns[COUNT_OF(types)];
    for (uint32_t c = 0; c < column_count; c++) {
        Value null = value_null(types[c]);
        MUST(vector_fill(&columns[c], &null, row_count, &own, &err));
        for (uint32_t row = 0; row < row_count; row++) vector_set(&columns[c], row, (Value[]){value_at(c, row)});
    }
    SpillFile *file = spill_file_make(&execution, &arena, &err);
    SpillStream *streams[STREAMS];
    TRY(file);
    for (uint32_t s = 0; s < STREAMS; s++)
        TRY(streams[s] = spill_stream_make(file, types, column_count, buffer_size, &err));
    for (uint32_t first = 0, count; first < row_count; first += count * STREAMS) {
        uint32_t rows[3000];
        count = MIN((uint32_t)(scramble(first) % COUNT_OF(rows)) + 1, (row_count - first) / STREAMS);
        for (uint32_t s = 0; s < STREAMS; s++) {
            for (uint32_t i = 0; i < count; i++) rows[i] = first + i * STREAMS + s;
            TRY(spill_append(streams[s], &(Worker){.index = first + s}, columns, rows, count, &err));
        }
    }
    for (uint32_t s = 0; s < STREAMS; s++) TRY(spill_flush(streams[s], &(Worker){0}, &err));
    for (uint32_t s = 0; s < STREAMS; s++) {
        TRY(check_stream(streams[s], column_count, s, row_count, budget));
        spill_drop(streams[s]);
    }
    return true;
}

static void rows_come_back_in_order(void **state) {
    for (uint32_t column_count = 0; column_count <= COUNT_OF(types); column_count++)
        for (size_t buffer_size = 1 << 10; buffer_size <= 1 << 18; buffer_size <<= 4)
            MUST(round_trip(NULL, column_count, 30000, buffer_size));
}

static void every_disk_fault_is_an_error(void **state) {
    Budget budget = {.limit = SIZE_MAX};
    long failures = 0;
    while (disk_fail_after(failures + 1), !round_trip(&budget, COUNT_OF(types), 500, 4096)) {
        assert_int_equal(err.code, ERR_IO);
        assert_non_null(strstr(err.message, P_tmpdir));
        assert_int_equal(budget.used, 0);
        failures++;
    }
    disk_fail_after(0);
    assert_true(failures > 4L * STREAMS);
}

static void a_spent_budget_is_an_error(void **state) {
    Budget budget = {0};
    for (; !round_trip(&budget, COUNT_OF(types), 500, 4096); budget.limit += 512) {
        assert_int_equal(err.code, ERR_MEMORY);
        assert_int_equal(budget.used, 0);
    }
    assert_in_range(budget.limit, STREAMS * 2048, 128 << 10);
}

static void the_file_is_private_and_nameless_and_shrinks(void **state) {
    int descriptor = dup(0); /* The lowest free one, which the file will take. */
    close(descriptor);
    Execution execution = {.spill_folder = P_tmpdir};
    AUTO(arena_release) Arena arena = arena_make(NULL);
    SpillFile *file = spill_file_make(&execution, &arena, &err);
    SpillStream *stream = spill_stream_make(file, types, 1, 1 << 16, &err);
    Vector column;
    Worker worker = {0};
    enum { ROWS = 1 << 17 };
    MUST(vector_make(&column, types[0], ROWS, &arena, &err));
    for (uint32_t i = 0; i < ROWS; i++) column.integers[i] = (int64_t)scramble(i);
    MUST(spill_append(stream, &worker, &column, NULL, ROWS, &err) && spill_flush(stream, &worker, &err));
    struct stat full, empty;
    assert_int_equal(fstat(descriptor, &full), 0);
    spill_drop(stream);
    assert_int_equal(fstat(descriptor, &empty), 0);
    assert_int_equal(full.st_nlink, 0);
    assert_int_equal(full.st_mode & (S_IRWXG | S_IRWXO), 0);
    assert_in_range(worker.stats.spilled_bytes, ROWS * 8, full.st_blocks * 512);
    assert_true(empty.st_blocks < full.st_blocks / 10);
}

static void rows_that_repeat_are_compressed(void **state) {
    Execution execution = {.spill_folder = P_tmpdir};
    AUTO(arena_release) Arena arena = arena_make(NULL);
    SpillStream *stream = spill_stream_make(spill_file_make(&execution, &arena, &err), types, 1, 1 << 16, &err);
    Vector column;
    Worker worker = {0};
    Batch batch;
    MUST(vector_make(&column, types[0], VECTOR_ROWS, &arena, &err));
    for (uint32_t i = 0; i < VECTOR_ROWS; i++) column.integers[i] = (int64_t)scramble(i % 10);
    MUST(spill_append(stream, &worker, &column, NULL, VECTOR_ROWS, &err) && spill_flush(stream, &worker, &err) &&
         spill_read(stream, 0, &arena, &batch, &err));
    assert_in_range(worker.stats.spilled_bytes, 1, VECTOR_ROWS);
    assert_memory_equal(batch.columns->integers, column.integers, VECTOR_ROWS * sizeof(int64_t));
}

static void an_operator_holds_what_it_leaves_free(void **state) {
    Budget node = {.limit = 100 << 20, .used = 10 << 20}, query = {&node, 40 << 20, 10 << 20};
    Execution execution = {.budget = &query, .spill_folder = P_tmpdir};
    assert_false(spill_due(&execution, 10 << 20, 10 << 20));
    assert_true(spill_due(&execution, 10 << 20, 11 << 20));
    node.used = 95 << 20;
    assert_true(spill_due(&execution, 10 << 20, 0));
    assert_false(spill_due(&(Execution){.budget = &query}, 10 << 20, 0));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_come_back_in_order),
        cmocka_unit_test(every_disk_fault_is_an_error),
        cmocka_unit_test(a_spent_budget_is_an_error),
        cmocka_unit_test(the_file_is_private_and_nameless_and_shrinks),
        cmocka_unit_test(rows_that_repeat_are_compressed),
        cmocka_unit_test(an_operator_holds_what_it_leaves_free),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
