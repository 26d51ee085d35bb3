/* What every row of the function tables promises: its example, its entry in the manual, and stable resolving. */
#include "base/cast.h"
#include "base/disk.h"
#include "base/time/clock.h"
#include "query/execution.h"
#include "query/plan/window.h"
#include "query/sql/statement.h"
#include "tests/unit/text_support.h"

#include <stdlib.h>

static bool is_documented_row(const Function *function) {
    return !function_overload(function) && !(function->flags & FN_HIDDEN);
}

static void for_each_function(void (*check)(const Function *)) {
    for (const FunctionPack *const *pack = function_packs; *pack; pack++)
        for (size_t i = 0; i < (*pack)->count; i++)
            if (!function_overload(&(*pack)->functions[i])) check(&(*pack)->functions[i]);
}

typedef struct {
    RowSink sink;
    Buffer text;
} FirstCell;

static bool keep_first_cell(RowSink *sink, const Batch *batch, Error *err) {
    Value value = vector_get(&batch->columns[0], 0);
    if (!value.null) value_put_text(&((FirstCell *)sink)->text, &value);
    return true;
}

static void check_example_over(const Function *function, const char *rows) {
    AUTO(arena_release) Arena arena = arena_make(NULL);
    Error err;
    const char *sql = arena_printf(&arena, &err, "SELECT %s %s", function->example.sql, rows);
    Execution execution = {.calls.now = clock_wall()};
    Statement statement;
    BoundStatement bound;
    FirstCell cell = {{keep_first_cell}};
    if (!statement_parse(bytes_of(sql), &arena, &statement, &err) ||
        !statement_bind(&statement, &(Session){.calls = &execution.calls}, &arena, &bound, &err) ||
        !plan_run(bound.plan, &execution, &cell.sink, &err))
        fail_msg("%s: %s", sql, err.message);
    assert_text(buffer_bytes(&cell.text), function->example.result);
    buffer_release(&cell.text);
}

static void check_example(const Function *function) {
    if (is_documented_row(function)) check_example_over(function, "");
}

static void examples_give_their_results(void **state) { for_each_function(check_example); }

static void examples_of_aggregates_give_their_results(void **state) {
    for (uint32_t i = 0; aggregate_entry(i); i++) {
        assert_false(function_exists(bytes_of(aggregate_entry(i)->name)));
        check_example_over(aggregate_entry(i), aggregate_example_rows);
    }
}

static void examples_of_windows_give_their_results(void **state) {
    AUTO(arena_release) Arena arena = arena_make(NULL);
    Error err;
    for (uint32_t i = 0; window_entry(i); i++) {
        Function listed = *window_entry(i);
        assert_string_equal(listed.name, window_function_name((WindowFunction)i));
        listed.example.sql = arena_printf(&arena, &err, "array_agg(x ORDER BY t) FROM (SELECT __time AS t, %s AS x %s)",
                                          listed.example.sql, aggregate_example_rows);
        check_example_over(&listed, "");
    }
}

/* A segment server resolves each call again, to check the plan that it was sent. */
static size_t count_resolvings(const Function *function, Value text) {
    const Type types[] = {
        TYPE(NULL), TYPE(BOOLEAN),   TYPE(BIGINT),  TYPE(DOUBLE), type_decimal(18, 2),       type_decimal(38, 0),
        TYPE(DATE), TYPE(TIMESTAMP), TYPE(VARCHAR), TYPE(BINARY), type_array_of(TYPE(DATE)), TYPE(JSON),
        TYPE(MIXED)};
    const size_t kinds = COUNT_OF(types);
    size_t resolved = 0;
    for (uint32_t count = 0, choices = 1; count <= 3 || (count == 4 && !resolved); count++, choices *= kinds) {
        for (uint32_t choice = 0; choice < choices; choice++) {
            Type given[4], wanted[4], again[4];
            const Value *constants[4] = {0};
            for (uint32_t i = 0, rest = choice; i < count; i++, rest /= kinds) {
                wanted[i] = given[i] = types[rest % kinds];
                if (given[i].id == TYPE_VARCHAR && i < 2) constants[i] = &text;
            }
            Error err;
            Signature first = {wanted, constants, count}, second = {again, constants, count};
            const Function *chosen = function_resolve(bytes_of(function->name), &first, &err);
            if (!chosen) continue;
            resolved++;
            memcpy(again, wanted, count * sizeof(Type));
            bool same = function_resolve(bytes_of(function->name), &second, &err) == chosen &&
                        type_equal(first.result, second.result);
            for (uint32_t i = 0; i < count; i++)
                same &= type_equal(wanted[i], again[i]) && cast_exists(given[i], wanted[i]);
            if (!same || !type_is_valid(first.result))
                fail_msg("%s, with choice %u of %u arguments", function->name, choice, count);
            assert_ptr_equal(function_find(bytes_of(function->name), function_overload(chosen)), chosen);
        }
    }
    return resolved;
}

static void check_resolving(const Function *function) {
    static const char *const constants[] = {"day", "P1D", "%Y", "YYYY"}; /* A unit, a period or a pattern. */
    bool resolved = function_declared_count(function) > 4;
    for (size_t i = 0; i < COUNT_OF(constants) && (!i || !resolved); i++)
        resolved |= count_resolvings(function, value_varchar(bytes_of(constants[i]))) > 0;
    if (!resolved) fail_msg("%s takes no arguments at all", function->name);
}

static void resolving_the_cast_arguments_changes_nothing(void **state) { for_each_function(check_resolving); }

static void put_code(Buffer *page, const char *code) {
    buffer_char(page, '`');
    for (; *code; code++) buffer_printf(page, "%s%c", *code == '|' ? "\\" : "", *code);
    buffer_char(page, '`');
}

static void put_entry(Buffer *page, const Function *function) {
    buffer_text(page, "| ");
    put_code(page, function->usage);
    buffer_printf(page, " | %s", function->doc);
    for (size_t i = 0; i < FUNCTION_MAX_ALIASES && function->aliases[i]; i++)
        buffer_printf(page, "%s`%s`",
                      !i                                                         ? " Also named "
                      : i + 1 < FUNCTION_MAX_ALIASES && function->aliases[i + 1] ? ", "
                                                                                 : " and ",
                      function->aliases[i]);
    buffer_text(page, function->aliases[0] ? ". | " : " | ");
    put_code(page, function->example.sql);
    buffer_text(page, " is ");
    put_code(page, function->example.result);
    buffer_text(page, " |\n");
}

static void the_manual_is_current(void **state) {
    AUTO(arena_release) Arena arena = arena_make(NULL);
    AUTO(buffer_release) Buffer page = {0};
    Error err;
    const char *source = __FILE__;
    const char *path =
        arena_printf(&arena, &err, "%.*sdocs/functions.md", (int)(strstr(source, "tests/unit/") - source), source);
    Bytes saved;
    MUST(path && disk_map(path, &saved, &err));
    const char *marker = memmem(saved.data, saved.size, "-->\n", 4);
    assert_non_null(marker);
    buffer_append(&page, saved.data, (size_t)(marker - saved.data) + 4);
    for (const FunctionPack *const *pack = function_packs; *pack; pack++) {
        for (size_t i = 0, entries = 0; i < (*pack)->count; i++) {
            if (!is_documented_row(&(*pack)->functions[i])) continue;
            if (!entries++)
                buffer_printf(&page, "\n## %s\n\n| Function | Meaning | Example |\n| --- | --- | --- |\n",
                              (*pack)->title);
            put_entry(&page, &(*pack)->functions[i]);
        }
    }
    buffer_printf(&page,
                  "\n## Aggregates\n\n[SQL](sql.md#aggregates) has the rules that they share. The examples are over "
                  "these rows:\n\n"
                  "```sql\n%s\n```\n\n| Function | Meaning | Example |\n| --- | --- | --- |\n",
                  aggregate_example_rows);
    for (uint32_t i = 0; aggregate_entry(i); i++) put_entry(&page, aggregate_entry(i));
    buffer_text(&page,
                "\n## Windows\n\n[SQL](sql.md#windows) explains `OVER`, which every aggregate takes too. Each example "
                "lists its values for the rows above.\n\n| Function | Meaning | Example |\n| --- | --- | --- |\n");
    for (uint32_t i = 0; window_entry(i); i++) put_entry(&page, window_entry(i));
    MUST(buffer_check(&page, &err) && page.data);
    bool current = bytes_equal(saved, buffer_bytes(&page));
    disk_unmap(saved);
    if (current) return;
    if (!getenv("VARVE_WRITE_DOCS")) fail_msg("%s is out of date: run this test with VARVE_WRITE_DOCS=1", path);
    AUTO(tempfile_discard) TempFile file = {0};
    MUST(tempfile_create(&file, path, &err) && tempfile_append(&file, buffer_bytes(&page), &err) &&
         tempfile_publish(&file, &err));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(examples_give_their_results),
        cmocka_unit_test(examples_of_aggregates_give_their_results),
        cmocka_unit_test(examples_of_windows_give_their_results),
        cmocka_unit_test(resolving_the_cast_arguments_changes_nothing),
        cmocka_unit_test(the_manual_is_current),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
