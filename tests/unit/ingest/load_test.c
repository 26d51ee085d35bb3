#include "base/cast.h"
#include "tests/unit/ingest/fixture.h"

#include <pthread.h>
#include <unistd.h>

static LoadResult result;

static const Spec *spec_of(const char *json) {
    Spec *spec = ARENA_NEW(&node.arena, Spec, &err);
    SUCCEEDS(spec_parse(bytes_of(json), &node.arena, spec, &err));
    return spec;
}

static bool load(const char *rows, const char *key, const char *spec) {
    LoadRequest request = {spec ? spec_of(spec) : NULL, &(LoadInput){.content = bytes_of(rows)}, 1};
    return ingest_load(node.ingest, "t", key, &request, &result, &err);
}

/* JSON lines whose "n" counts from 0. */
static const char *numbers(int count) {
    AUTO(buffer_release) Buffer text = {0};
    for (int n = 0; n < count; n++) buffer_printf(&text, "{\"n\":%d,\"ts\":\"2026-01-01T00:00:%02dZ\"}\n", n, n % 60);
    return arena_text(&node.arena, buffer_bytes(&text), &err);
}

static void check_numbers(int64_t count) {
    Seen seen = look_at("t");
    assert_int_equal(seen.rows, count);
    assert_int_equal(seen.sum, count * (count - 1) / 2);
}

static void a_small_load_is_one_segment_with_its_ranges(void **state) {
    SUCCEEDS(load(numbers(50000), NULL, "{\"segments\": {\"sort_by\": [\"n\"]}}"));
    check_numbers(50000);
    AUTO(snapshot_cleanup) const Snapshot *snapshot = catalog_snapshot(node.catalog);
    assert_int_equal(snapshot->tables[0]->segments.count, 1);
    const SegmentInfo *info = &table_segment(snapshot->tables[0], 0)->info;
    assert_int_equal(info->range_count, 2);
    assert_true(!strcmp(info->ranges[0].path, "ts") && info->ranges[0].high - info->ranges[0].low == 59000000);
    assert_true(!strcmp(info->ranges[1].path, "n") && info->ranges[1].low == 0 && info->ranges[1].high == 49999);
}

static void a_large_load_is_shared_out_and_cut_by_max_rows(void **state) {
    SUCCEEDS(load(numbers(300000), NULL, "{\"segments\": {\"max_rows\": 70000}}"));
    check_numbers(300000);
    AUTO(snapshot_cleanup) const Snapshot *snapshot = catalog_snapshot(node.catalog);
    assert_in_range(result.segment_count, 5, 7);
    for (uint32_t i = 0; i < result.segment_count; i++)
        assert_in_range(table_segment(snapshot->tables[0], i)->info.row_count, 1, 70000);
}

static void a_load_larger_than_the_budget_seals_as_it_goes(void **state) {
    node.budget.limit = 48 << 20;
    SUCCEEDS(load(numbers(1000000), NULL, NULL));
    assert_true(result.segment_count > 2);
    check_numbers(1000000);
}

static bool overtake_once(void *context, const LoadProgress *progress) {
    const char **rows = context;
    if (*rows) SUCCEEDS(load(*rows, NULL, "{\"columns\": {\"n\": \"BIGINT\"}}"));
    *rows = NULL;
    return true;
}

static void a_load_that_is_overtaken_takes_up_the_new_pins_and_time_column(void **state) {
    const char *other = "{\"n\":0,\"a\":\"2026-01-01T00:00:00Z\",\"b\":\"2026-01-01T00:00:00Z\"}";
    LoadInput input = {.content = BYTES("{\"b\":\"2026-01-01T00:00:00Z\",\"a\":\"2026-01-01T00:00:00Z\",\"n\":\"1\"}")};
    LoadRequest request = {.inputs = &input, .input_count = 1, .progress = overtake_once, .context = (void *)&other};
    SUCCEEDS(ingest_load(node.ingest, "t", NULL, &request, &result, &err));
    check_numbers(2);
    AUTO(snapshot_cleanup) const Snapshot *snapshot = catalog_snapshot(node.catalog);
    assert_int_equal(schema_find(snapshot->tables[0]->schema, "a")->type.id, TYPE_TIMESTAMP);
    assert_int_equal(schema_find(snapshot->tables[0]->schema, "b")->type.id, TYPE_VARCHAR);
    assert_int_equal(count_files("data/segments/*"), 2);
}

static void a_late_surprise_in_a_csv_file_starts_the_load_again(void **state) {
    AUTO(buffer_release) Buffer text = {0};
    buffer_text(&text, "n,zip\n");
    for (int n = 0; n < 1000000; n++) buffer_printf(&text, "%d,%s\n", n, n == 999999 ? "02134" : "10001");
    buffer_char(&text, '\0');
    SUCCEEDS(load(text.data, NULL, "{\"segments\": {\"max_rows\": 200000}}"));
    check_numbers(1000000);
    assert_int_equal(count_files("data/segments/*"), result.segment_count);
    AUTO(snapshot_cleanup) const Snapshot *snapshot = catalog_snapshot(node.catalog);
    assert_int_equal(schema_find(snapshot->tables[0]->schema, "zip")->type.id, TYPE_VARCHAR);
}

static void a_failure_at_any_disk_step_leaves_nothing(void **state) {
    const char *rows = arena_printf(&node.arena, &err, "%s{\"n\": \"many\"}", numbers(30));
    long step = 1;
    for (;; step++) {
        disk_fail_after(step);
        if (load(rows, NULL, "{\"columns\": {\"n\": \"BIGINT\"}, \"segments\": {\"max_rows\": 12}}")) break;
        assert_int_equal(err.code, ERR_IO);
        assert_int_equal(count_files("data/segments/*") + count_system_rows("schema_changes"), 0);
    }
    disk_fail_after(0);
    assert_true(step > 20); /* Four files of at least five steps each. */
    restart_node();
    check_numbers(30);
    assert_int_equal(count_system_rows("rejects"), 1);
}

static void a_folder_gets_every_segment_or_none(void **state) {
    LoadRequest request = {spec_of("{\"segments\": {\"max_rows\": 12}}"),
                           &(LoadInput){.content = bytes_of(numbers(30))}, 1};
    for (long step = 1;; step++) {
        disk_fail_after(step);
        if (load_to_folder(&request, in_folder("out"), &node.budget, node.pool, &result, &err)) break;
        assert_int_equal(count_files("out/*"), 0);
    }
    assert_true(count_files("out/*") == 3 && count_files("out/*.seg") == 3 && result.stored == 30);
}

static bool give_up(void *context, const LoadProgress *progress) { return progress->rows_sealed < 20; }

static void malformed_or_cancelled_loads_store_nothing(void **state) {
    const char *spec = "{\"segments\": {\"max_rows\": 10}}";
    FAILS(load(arena_printf(&node.arena, &err, "%s{\"n\":", numbers(35)), NULL, spec), ERR_DATA, "line 36");
    FAILS(load(numbers(5), NULL, "{\"segments\": {\"sort_by\": [\"tss\"]}}"), ERR_INVALID, "tss");
    LoadRequest request = {spec_of(spec), &(LoadInput){.content = bytes_of(numbers(35))}, 1, .progress = give_up};
    FAILS(ingest_load(node.ingest, "t", NULL, &request, &result, &err), ERR_CANCELLED, "cancelled");
    assert_int_equal(count_files("data/segments/*") + count_system_rows("schema_changes"), 0);
}

static void a_key_makes_a_retry_harmless(void **state) {
    SUCCEEDS(load(numbers(5), "first", NULL) && !result.repeated);
    restart_node();
    SUCCEEDS(load(numbers(5), "first", NULL));
    assert_true(result.repeated && result.stored == 5);
    check_numbers(5);
}

static void the_tables_pins_and_time_column_apply_to_later_loads(void **state) {
    SUCCEEDS(load(numbers(1), NULL, "{\"columns\": {\"n\": \"BIGINT\"}, \"time\": {\"column\": \"ts\"}}"));
    SUCCEEDS(load("{\"n\": \"1\", \"ts\": 1700000000}\n{\"n\": 1.5, \"ts\": 1700000000}\n{\"n\": 2}", NULL, NULL));
    assert_true(result.stored == 1 && result.rejected == 2);
    CONTAINS(result.first_reject, "line 2");
    FAILS(load(numbers(1), NULL, "{\"columns\": {\"n\": \"DOUBLE\"}}"), ERR_CONFLICT, "pinned to BIGINT");
    FAILS(load(numbers(1), NULL, "{\"time\": {\"column\": \"n\"}}"), ERR_CONFLICT, "time column");
    check_numbers(2);
}

static void a_load_with_no_spec_uses_the_tables_zone(void **state) {
    const char *row = "{\"at\": \"1970-01-01 09:00\"}";
    SUCCEEDS(load(row, NULL, "{\"time\": {\"column\": \"at\", \"zone\": \"Asia/Tokyo\"}}") && load(row, NULL, NULL));
    AUTO(snapshot_cleanup) const Snapshot *snapshot = catalog_snapshot(node.catalog);
    for (uint32_t i = 0; i < 2; i++) assert_int_equal(table_segment(snapshot->tables[0], i)->info.ranges[0].low, 0);
}

static void every_pinned_type_takes_what_its_writer_makes(void **state) {
    static const char *const cases[][2] = {
        {"BOOLEAN", "true"},           {"BIGINT", "9007199254740993"}, {"DOUBLE", "1"},
        {"DECIMAL(5,2)", "1"},         {"DECIMAL(38,10)", "1.5"},      {"DATE", "\"2026-01-01\""},
        {"TIMESTAMP", "1700000000"},   {"VARCHAR", "{\"a\":1}"},       {"BINARY", "\"AAAA\""},
        {"JSON", "{\"a\":{}}"},        {"MIXED", "{\"a\":1}"},         {"BIGINT[]", "[1,null]"},
        {"DOUBLE[]", "[1,2.5]"},       {"DECIMAL(5,2)[]", "[1,2.5]"},  {"VARCHAR[]", "[]"},
        {"DATE[]", "[\"2026-01-01\"]"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        PinnedColumn column = {"v"};
        SUCCEEDS(type_parse(bytes_of(cases[i][0]), &column.type, &err));
        SUCCEEDS(ingest_create_table(node.ingest, "t", &column, 1, false, &err));
        SUCCEEDS(load(arena_printf(&node.arena, &err, "{\"v\":%s}\n{\"v\":null}", cases[i][1]), NULL, NULL));
        assert_int_equal(result.stored, 2);
        SUCCEEDS(ingest_drop_table(node.ingest, "t", true, &err));
    }
    assert_int_equal(count_files("data/segments/*"), 0);
}

enum { PUSHERS = 12 };
static _Atomic int pushes_begun;
static bool (*real_append)(Log *, uint64_t, Bytes, Error *);

/* Holds the first commit until the other pushes are waiting behind it. */
static bool append_late(Log *log, uint64_t position, Bytes record, Error *error) {
    while (pushes_begun < PUSHERS) usleep(1000);
    usleep(300000);
    log->append = real_append;
    return real_append(log, position, record, error);
}

static void *push_one(void *outcome) {
    int n = pushes_begun++;
    char row[64], key[16];
    snprintf(row, sizeof row, n == PUSHERS - 1 ? "{\"n\": %d" : "{\"n\": %d}", n);
    snprintf(key, sizeof key, "%d", n);
    LoadRequest request = {.inputs = &(LoadInput){.content = bytes_of(row)}, .input_count = 1};
    Error error;
    LoadResult counts;
    *(bool *)outcome = ingest_load(node.ingest, "t", key, &request, &counts, &error) && counts.stored == 1;
    return NULL;
}

static void small_pushes_share_a_commit_but_not_a_mistake(void **state) {
    SUCCEEDS(ingest_create_table(node.ingest, "t", NULL, 0, false, &err));
    real_append = catalog_log(node.catalog)->append;
    catalog_log(node.catalog)->append = append_late;
    pthread_t threads[PUSHERS];
    bool stored[PUSHERS];
    int successes = 0;
    for (int i = 0; i < PUSHERS; i++) assert_int_equal(pthread_create(&threads[i], NULL, push_one, &stored[i]), 0);
    for (int i = 0; i < PUSHERS; i++) successes += !pthread_join(threads[i], NULL) && stored[i];
    assert_int_equal(successes, PUSHERS - 1);
    assert_in_range(look_at("t").segments, 1, 4);
    SUCCEEDS(load("{\"n\": 7}", "7", NULL) && result.repeated);
    check_numbers(PUSHERS - 1);
}

static bool upload(UploadKind kind, const char *table, Bytes first, Bytes second) {
    Upload *files = upload_create(node.ingest, kind, &err);
    bool ok = files && upload_begin_file(files, "first", &err) && upload_append(files, first, &err) &&
              upload_begin_file(files, "second", &err) && upload_append(files, second, &err) &&
              upload_commit(files, table, NULL, NULL, &result, &err);
    upload_destroy(files);
    return ok;
}

static void uploaded_files_are_one_commit(void **state) {
    FAILS(upload(UPLOAD_ROWS, "t", BYTES("{\"n\":0}"), BYTES("n,m\n1,2,3\n")), ERR_DATA, "second");
    assert_int_equal(count_files("data/segments/*"), 0);
    SUCCEEDS(upload(UPLOAD_ROWS, "t", BYTES("{\"n\":0}"), BYTES("n,m\n1,2\n")));
    assert_int_equal(count_files("data/segments/*"), 1);
    check_numbers(2);
}

static void pushed_segments_are_verified_and_must_fit_the_pins(void **state) {
    LoadRequest request = {.inputs = &(LoadInput){.content = bytes_of(numbers(1000))}, .input_count = 1};
    SUCCEEDS(load_to_folder(&request, in_folder("out"), &node.budget, node.pool, &result, &err));
    AUTO(globfree) glob_t found = {0};
    assert_int_equal(glob(in_folder("out/*.seg"), 0, NULL, &found), 0);
    Bytes good;
    SUCCEEDS(disk_map(found.gl_pathv[0], &good, &err));
    char *damaged = arena_text(&node.arena, good, &err);
    damaged[good.size / 3] ^= 1;
    FAILS(upload(UPLOAD_SEGMENTS, "t", good, (Bytes){damaged, good.size}), ERR_DATA, "second");
    SUCCEEDS(ingest_create_table(node.ingest, "pinned", &(PinnedColumn){"n", TYPE(BOOLEAN)}, 1, false, &err));
    FAILS(upload(UPLOAD_SEGMENTS, "pinned", good, good), ERR_CONFLICT, "pins it to BOOLEAN");
    assert_int_equal(count_files("data/segments/*"), 0);
    SUCCEEDS(upload(UPLOAD_SEGMENTS, "t", good, good));
    disk_unmap(good);
    restart_node();
    assert_int_equal(look_at("t").sum, 999 * 1000);
}

static bool submit_files(const char *path) {
    return submit(arena_printf(
        &node.arena, &err,
        "{\"id\": \"job\", \"table\": \"t\", \"source\": {\"type\": \"files\", \"paths\": [\"%s\"]}}", path));
}

static void a_job_reads_only_under_the_file_roots(void **state) {
    char outside[] = "/tmp/varve-test-XXXXXX";
    close(mkstemp(outside));
    assert_int_equal(symlink(outside, in_folder("link.txt")), 0);
    const char *refused[] = {outside, "link.txt", "*.txt", "../missing", "*/../../x", "data/catalog.db", "d*/*.db"};
    for (size_t i = 0; i < COUNT_OF(refused); i++) FAILS(submit_files(refused[i]), ERR_FORBIDDEN, "file root");
    unlink(outside);
    FAILS(submit_files("*.json"), ERR_NOT_FOUND, "no file matches");
    write_file("a.json", "{\"n\": 0}");
    write_file("b.json", "{\"n\": 1, \"n\": 1}");
    write_file("_SUCCESS.json", "not data");
    for (int i = 0; i < 2; i++) {
        SUCCEEDS(submit_files("*.json"));
        EVENTUALLY(strstr(status_of("job"), "SUCCEEDED"));
    }
    CONTAINS(status_of("job"), "\"read\":2,\"stored\":2,\"rejected\":0,\"skipped\":0,\"repeated_keys\":1");
    check_numbers(2);
}

static void the_cache_of_segments_stays_within_its_share(void **state) {
    SUCCEEDS(load(numbers(200), NULL, "{\"segments\": {\"max_rows\": 1}}"));
    node.budget.limit = 400 << 10;
    for (int i = 0; i < 3; i++) check_numbers(200);
    assert_in_range(node.budget.used, 1, node.budget.limit / 4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        NODE_TEST(a_small_load_is_one_segment_with_its_ranges),
        NODE_TEST(a_large_load_is_shared_out_and_cut_by_max_rows),
        NODE_TEST(a_load_larger_than_the_budget_seals_as_it_goes),
        NODE_TEST(a_load_that_is_overtaken_takes_up_the_new_pins_and_time_column),
        NODE_TEST(a_late_surprise_in_a_csv_file_starts_the_load_again),
        NODE_TEST(a_failure_at_any_disk_step_leaves_nothing),
        NODE_TEST(a_folder_gets_every_segment_or_none),
        NODE_TEST(malformed_or_cancelled_loads_store_nothing),
        NODE_TEST(a_key_makes_a_retry_harmless),
        NODE_TEST(the_tables_pins_and_time_column_apply_to_later_loads),
        NODE_TEST(a_load_with_no_spec_uses_the_tables_zone),
        NODE_TEST(every_pinned_type_takes_what_its_writer_makes),
        NODE_TEST(small_pushes_share_a_commit_but_not_a_mistake),
        NODE_TEST(uploaded_files_are_one_commit),
        NODE_TEST(pushed_segments_are_verified_and_must_fit_the_pins),
        NODE_TEST(a_job_reads_only_under_the_file_roots),
        NODE_TEST(the_cache_of_segments_stays_within_its_share),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
