/* Every encoding, index and CPU level gives back the values that went in, and finds the rows that a loop finds. */
#include "base/cpu.h"
#include "segment/builder.h"
#include "segment/match.h"
#include "tests/unit/support.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { BIT_WIDTHS = 65, SHAPES = BIT_WIDTHS + 19 };

static Value text_value(Arena *arena, const char *prefix, uint64_t number, int width) {
    Error err;
    char *text = arena_printf(arena, &err, "%s%0*llu", prefix, width, (unsigned long long)number);
    MUST(text);
    return value_varchar(bytes_of(text));
}

static Value value_of(uint32_t shape, uint32_t row, Arena *arena) {
    uint64_t random = scramble((uint64_t)shape << 32 | row);
    if (shape < BIT_WIDTHS) return value_bigint((int64_t)((random & low_bits(shape)) - 1000));
    switch (shape - BIT_WIDTHS) {
    case 0: return value_bigint(row);
    case 1: return value_bigint((int64_t)(row / 37) * 1000003 * 1000 + (row / 37) % 2);
    case 2: return value_bigint((int64_t)(scramble(row / 9) % 1000000));
    case 3: return random % 50 ? value_null(TYPE(BIGINT)) : value_bigint((int64_t)(random >> 50) * 1000);
    case 4: return random % 7 ? value_bigint((int64_t)(random >> 60)) : value_null(TYPE(BIGINT));
    case 5: return row / 5000 % 2 ? value_null(TYPE(BIGINT)) : value_bigint(row % 3);
    case 6: return row > 3000 ? value_null(TYPE(BIGINT)) : value_bigint(row / 10);
    case 7: return value_double((double)((int64_t)(random % 20000) - 10000) / 100);
    case 8:
        return value_double(random % 5 ? (double)(int64_t)random / 3
                                       : (double[]){NAN, -0.0, 0, INFINITY}[random >> 62]);
    case 9: return text_value(arena, "", random % (1 + (random >> 40) % 300), 1);
    case 10: return text_value(arena, "https://example.org/a/long/shared/prefix/", random % 100000, 1);
    case 11: return random % 30 ? value_null(TYPE(VARCHAR)) : text_value(arena, "", random, 400);
    case 12: return (Value){.type = type_decimal(38, 2), .wide = (Int128)(int64_t)scramble(random % 999) * 1000000007};
    case 13: return (Value){.type = type_decimal(9, 2), .wide = (int64_t)(random % 999) * 5 - 500};
    case 14: return value_boolean(random % 20 == 0);
    case 15: return value_bigint(random % 12 ? 5000 : (int64_t)(random >> 44));
    case 16: return value_bigint(row / 2000 * 1000 + (row % 2000 > 1990 ? row % 2000 - 1990 : 0));
    case 17: return random % 8 ? value_null(TYPE(BIGINT)) : value_bigint((int64_t)(random >> 50));
    default: return value_bigint(row / 700 % 5);
    }
}

static const char *path_of(uint32_t shape) {
    static char path[16];
    snprintf(path, sizeof path, "c%u", shape);
    return path;
}

static Segment *build(uint32_t row_count, bool by_column, Budget *budget) {
    Error err;
    AUTO(arena_release) Arena arena = arena_make(NULL);
    Builder *builder = builder_create(budget, &err);
    MUST(builder);
    for (uint32_t first = 0, count; first < row_count; first += count) {
        count = by_column ? MIN(row_count - first, 1500) : 1;
        for (uint32_t shape = 0; shape < SHAPES; shape++) {
            Field *field = builder_field(builder, NULL, bytes_of(path_of(shape)), &err);
            Value value = value_of(shape, first, &arena), null = value_null(value.type);
            Vector vector;
            MUST(field && vector_fill(&vector, &null, count, &arena, &err));
            for (uint32_t i = 0; i < count; i++) {
                value = value_of(shape, first + i, &arena);
                vector_set(&vector, i, &value);
            }
            MUST(by_column ? builder_append(builder, field, &vector, count, &err)
                           : builder_put(builder, field, &value, &err));
        }
        builder_end_rows(builder, count);
        arena_reset(&arena);
    }
    Segment *rows = builder_snapshot(builder, &err);
    MUST(rows);
    builder_destroy(builder);
    return rows;
}

static void check_reads(const SegmentField *field, const Value *expected, uint32_t row_count) {
    Error err;
    AUTO(arena_release) Arena arena = arena_make(NULL);
    for (uint32_t gap = 0; gap < 200; gap = gap * 3 + 1) {
        for (uint32_t row = gap % 7; row < row_count; arena_reset(&arena)) {
            uint32_t ids[VECTOR_ROWS], count = 0, wanted = gap || row % 3 == 0 ? VECTOR_ROWS : 1237;
            for (; count < wanted && row < row_count; row += 1 + (uint32_t)(scramble(row) % (gap + 1)))
                ids[count++] = row;
            Vector read;
            MUST(segment_read(field, expected->type, (RowSet){gap ? ids : NULL, ids[0], count}, &arena, &read, &err));
            MUST(vector_flatten(&read, count, &arena, &err));
            for (uint32_t i = 0; i < count; i++) {
                Value got = vector_get(&read, i);
                const Value *want = &expected[ids[i]];
                if (got.null != want->null || (!got.null && value_compare(&got, want)))
                    fail_msg("%s differs at row %u", field->path, ids[i]);
            }
        }
    }
}

static void check_match(const Column *column, ValueSet set, const uint8_t *wanted, uint32_t row_count, Arena *arena) {
    Error err;
    Match match;
    MUST(match_values(&match, column, set, arena, &err));
    for (uint32_t first = 0; first < row_count; first += MORSEL_ROWS) {
        for (uint32_t every = 1; every < 1000; every *= 150) { /* All rows in play, then so few that each is read. */
            uint64_t words[MORSEL_WORDS] = {0};
            uint32_t rows = MIN(row_count - first, MORSEL_ROWS);
            for (uint32_t i = 0; i < rows; i += every) bits_set(words, i);
            match_apply(&match, &(Window){first / MORSEL_ROWS, 0, block_count_of(rows), words});
            for (uint32_t i = 0; i < rows; i++) {
                bool pruned = match.blocks && !bits_test(match.blocks, (first + i) / BLOCK_ROWS);
                if (bits_test(words, i) != (wanted[first + i] && i % every == 0) || (pruned && wanted[first + i]))
                    fail_msg("%s, method %d, differs at row %u", column->path, match.method, first + i);
            }
        }
    }
}

static int compare_values(const void *a, const void *b) { return value_compare(a, b); }

static void check_matches(const Column *column, const Value *expected, uint32_t row_count) {
    Error err;
    AUTO(arena_release) Arena arena = arena_make(NULL);
    uint8_t *wanted = arena_alloc(&arena, row_count, &err);
    MUST(wanted);
    ASSERT(row_count);
    Value probes[9];
    uint32_t probe_count = 0;
    for (uint32_t i = 0; i < 400 && probe_count < COUNT_OF(probes); i++)
        if (!expected[scramble(i) % row_count].null) probes[probe_count++] = expected[scramble(i) % row_count];
    ValueSet set;
    for (uint32_t outcomes = 1; outcomes < 7 && probe_count; outcomes++) {
        Value probe = probes[outcomes % probe_count];
        if (probe.type.id == TYPE_BIGINT && outcomes > 3) probe.integer ^= 1; /* Between two steps, or absent. */
        MUST(set_of_comparison(column, &probe, outcomes & 1, outcomes & 2, outcomes & 4, &arena, &set, &err));
        set.has_null = outcomes == 3;
        for (uint32_t row = 0; row < row_count; row++)
            wanted[row] = expected[row].null ? set.has_null
                                             : outcomes >> (COMPARE(value_compare(&expected[row], &probe), 0) + 1) & 1;
        check_match(column, set, wanted, row_count, &arena);
    }
    qsort(probes, probe_count, sizeof *probes, compare_values);
    MUST(set_of_values(column, probes, probe_count, &arena, &set, &err));
    for (uint32_t row = 0; row < row_count; row++)
        wanted[row] =
            !expected[row].null && bsearch(&expected[row], probes, probe_count, sizeof *probes, compare_values);
    check_match(column, set, wanted, row_count, &arena);
    MUST(set_complement(column, &set, &arena, &err));
    for (uint32_t row = 0; row < row_count; row++) wanted[row] = !expected[row].null && !wanted[row];
    check_match(column, set, wanted, row_count, &arena);
}

static void check_segment(const Segment *segment) {
    Error err;
    for (uint32_t shape = 0; shape < SHAPES; shape++) {
        AUTO(arena_release) Arena arena = arena_make(NULL);
        Value *expected = ARENA_ARRAY(&arena, Value, segment->row_count, &err);
        MUST(expected);
        for (uint32_t row = 0; row < segment->row_count; row++) expected[row] = value_of(shape, row, &arena);
        const SegmentField *field = segment_field(segment, path_of(shape));
        for (CpuLevel level = CPU_BASELINE; level <= CPU_AVX512; level++) {
            MUST(cpu_limit(cpu_level_name(level), &err));
            if (cpu_level() != level) break;
            check_reads(field, expected, segment->row_count);
            if (field->column_count && (segment->file || !type_has_dictionary(expected->type)))
                check_matches(field->columns, expected, segment->row_count);
        }
    }
}

static void check_rows(uint32_t row_count, bool by_column) {
    Error err;
    Budget budget = {.limit = SIZE_MAX};
    char file[] = "/tmp/varve-columns-XXXXXX";
    close(mkstemp(file));
    Segment *live = build(row_count, by_column, &budget);
    check_segment(live);
    MUST(segment_seal(live, &(SealOptions){.budget = &budget}, file, &err));
    segment_release(live);
    Segment *sealed = segment_open(file, &budget, &err);
    unlink(file);
    MUST(sealed && segment_verify(sealed, &budget, &err));
    check_segment(sealed);
    segment_release(sealed);
    assert_int_equal(budget.used, 0);
}

static void one_row(void **state) { check_rows(1, false); }
static void exactly_one_block(void **state) { check_rows(BLOCK_ROWS, true); }
static void a_few_blocks_written_by_row(void **state) { check_rows(3 * BLOCK_ROWS + 77, false); }
static void more_than_a_morsel_written_by_column(void **state) { check_rows(MORSEL_ROWS + 5000, true); }

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_row),
        cmocka_unit_test(exactly_one_block),
        cmocka_unit_test(a_few_blocks_written_by_row),
        cmocka_unit_test(more_than_a_morsel_written_by_column),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
