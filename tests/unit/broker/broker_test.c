/* What no client can bring about at will: a stale server, a damaged reply, memory that runs out at any point. */
#include "broker/scatter/split_run.h"

#include "server/node.h"

#include <ftw.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

typedef struct {
    ResultWriter writer;
    int begun, ended;
    int64_t total;
} Tally;

static bool tally_begin(ResultWriter *writer, const ResultColumns *columns, Error *err) {
    ((Tally *)writer)->begun++;
    return true;
}

static bool tally_write(ResultWriter *writer, const Batch *batch, Error *err) {
    if (batch->columns[0].type.id != TYPE_BIGINT) return true;
    for (uint32_t row = 0; row < batch->row_count; row++) ((Tally *)writer)->total += batch->columns[0].integers[row];
    return true;
}

static bool tally_end(ResultWriter *writer, const ResultSummary *summary, Error *err) {
    ((Tally *)writer)->ended++;
    return true;
}

/* Stands between the broker and the real segment server. */
typedef struct Fixture {
    SegmentServer server;
    bool (*meddle)(struct Fixture *fixture, const Plan *fragment, const SegmentSet *set, Execution *execution,
                   RowSink *sink, Error *err);
    int calls;
    char directory[32];
    Node *node;
    BrokerParts parts;
    Budget budget;
    Broker *broker;
    Tally tally;
    Error err;
} Fixture;

#define MEDDLER(name)                                                                                     \
    static bool name(Fixture *fixture, const Plan *fragment, const SegmentSet *set, Execution *execution, \
                     RowSink *sink, Error *err)

MEDDLER(pass_on) {
    SegmentServer *real = node_parts(fixture->node)->server;
    return real->run(real, fragment, set, execution, sink, err);
}

static bool run_fragment(SegmentServer *server, const Plan *fragment, const SegmentSet *set, Execution *execution,
                         RowSink *sink, Error *err) {
    Fixture *fixture = (Fixture *)server;
    fixture->calls++;
    return fixture->meddle(fixture, fragment, set, execution, sink, err);
}

static void push(Fixture *fixture, const char *rows) {
    LoadRequest request = {.inputs = &(LoadInput){"rows", .content = bytes_of(rows)}, .input_count = 1};
    LoadResult result;
    assert_true(ingest_load(fixture->parts.ingest, "t", NULL, &request, &result, &fixture->err));
}

static int set_up(void **state) {
    Fixture *fixture = *state = malloc(sizeof *fixture);
    *fixture = (Fixture){{run_fragment}, pass_on, .directory = "/tmp/varve-broker-XXXXXX", .budget.limit = 1 << 30};
    NodeConfig config = {.data = mkdtemp(fixture->directory), .threads = 2, .memory = 1 << 30};
    assert_non_null(fixture->node = node_open(&config, &fixture->err));
    fixture->parts = *node_parts(fixture->node);
    fixture->parts.server = &fixture->server;
    fixture->parts.budget = &fixture->budget;
    assert_non_null(fixture->broker = broker_create(&fixture->parts, &fixture->err));
    push(fixture, "{\"n\":1,\"s\":\"a\"}");
    push(fixture, "{\"n\":2,\"s\":\"b\"}");
    push(fixture, "{\"n\":4,\"s\":\"a\"}");
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    return remove(path);
}

static int tear_down(void **state) {
    Fixture *fixture = *state;
    broker_destroy(fixture->broker);
    node_close(fixture->node);
    int failed = nftw(fixture->directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    free(fixture);
    return failed;
}

static ErrorCode run(Fixture *fixture, const char *sql) {
    fixture->calls = 0;
    fixture->tally = (Tally){{tally_begin, tally_write, tally_end}};
    bool done = broker_run(fixture->broker, &(SqlRequest){bytes_of(sql)}, &fixture->tally.writer, &fixture->err);
    assert_int_equal(fixture->budget.used, 0);
    assert_int_equal(fixture->tally.ended, done);
    return done ? ERR_NONE : fixture->err.code;
}

MEDDLER(second_is_stale) {
    return fixture->calls == 2 ? error_set(err, ERR_STALE, "too old")
                               : pass_on(fixture, fragment, set, execution, sink, err);
}

static void a_restart_counts_no_row_twice(void **state) {
    Fixture *fixture = *state;
    fixture->meddle = second_is_stale;
    assert_int_equal(run(fixture, "SET wire_fragments = true; SELECT count(*) FROM t"), ERR_NONE);
    assert_int_equal(fixture->calls, 5);
    assert_int_equal(fixture->tally.total, 3);
    assert_int_equal(fixture->tally.begun, 1);
}

static void there_is_no_restart_once_rows_are_out(void **state) {
    Fixture *fixture = *state;
    fixture->meddle = second_is_stale;
    assert_int_equal(run(fixture, "SET wire_fragments = true; SELECT n FROM t"), ERR_STALE);
    assert_int_equal(fixture->tally.total, 1);
    assert_string_equal(fixture->err.message, "too old");
}

MEDDLER(always_stale) { return error_set(err, ERR_STALE, "too old"); }

static void restarts_come_to_an_end(void **state) {
    Fixture *fixture = *state;
    fixture->meddle = always_stale;
    assert_int_equal(run(fixture, "SELECT count(*) FROM t"), ERR_STALE);
    assert_in_range(fixture->calls, 2, 20);
    assert_int_equal(fixture->tally.begun, 0);
}

MEDDLER(replace_table) {
    if (fixture->calls == 1) {
        assert_true(ingest_drop_table(fixture->parts.ingest, "t", true, err));
        push(fixture, "{\"n\":100}");
    }
    return pass_on(fixture, fragment, set, execution, sink, err);
}

static void a_query_reads_one_version_of_a_table(void **state) {
    Fixture *fixture = *state;
    fixture->meddle = replace_table;
    assert_int_equal(run(fixture, "SELECT CAST(sum(n) AS BIGINT) FROM t"), ERR_NONE);
    assert_int_equal(fixture->tally.total, 7);
}

static void a_server_without_the_segments_sends_the_broker_to_a_newer_version(void **state) {
    Fixture *fixture = *state;
    fixture->meddle = replace_table;
    assert_int_equal(run(fixture, "SET wire_fragments = true; SELECT CAST(sum(n) AS BIGINT) FROM t"), ERR_NONE);
    assert_int_equal(fixture->tally.total, 100);
}

MEDDLER(shut_down) {
    broker_shut_down(fixture->broker);
    return pass_on(fixture, fragment, set, execution, sink, err);
}

static void shutting_down_cancels_and_then_refuses(void **state) {
    Fixture *fixture = *state;
    fixture->meddle = shut_down;
    assert_int_equal(run(fixture, "SELECT n FROM t"), ERR_CANCELLED);
    assert_int_equal(run(fixture, "SELECT 1"), ERR_CANCELLED);
}

static void any_budget_gives_the_answer_or_an_error_and_is_given_back(void **state) {
    static const char *const statements[] = {
        "SELECT count(*) FROM t GROUP BY s",
        "SET wire_fragments = true; SELECT count(*) FROM t GROUP BY s ORDER BY s",
        "SET wire_fragments = true; SET exchange_rows = 0; SELECT count(*) FROM t GROUP BY s ORDER BY s",
        "SELECT count(*) FROM information_schema.schemata",
    };
    Fixture *fixture = *state;
    for (size_t i = 0; i < COUNT_OF(statements); i++) {
        ErrorCode code;
        for (fixture->budget.limit = 0; (code = run(fixture, statements[i])); fixture->budget.limit += 2048)
            assert_int_equal(code, ERR_MEMORY);
        assert_int_equal(fixture->tally.total, 3);
    }
}

static bool ignore_rows(RowSink *sink, const Batch *batch, Error *err) { return true; }

static void damaged_rows_are_an_error(void **state) {
    Fixture *fixture = *state;
    Plan numbers = {.types = &TYPE(BIGINT), .column_count = 1}, texts = {.types = &TYPE(VARCHAR), .column_count = 1};
    AUTO(buffer_release) Buffer wire = {0};
    wire_put_batch(&wire, &(Batch){&(Vector){TYPE(BIGINT), .integers = (int64_t[]){1, 2}}, 1, 2});
    RowSink sink = {ignore_rows};
    assert_true(row_piece_replay(buffer_bytes(&wire), &numbers, NULL, &sink, &fixture->err));
    for (size_t size = 1; size <= wire.size; size++) {
        const Plan *expected = size < wire.size ? &numbers : &texts;
        assert_false(row_piece_replay((Bytes){wire.data, size}, expected, NULL, &sink, &fixture->err));
        assert_int_equal(fixture->err.code, ERR_CORRUPT);
    }
}

typedef struct {
    RowSink sink;
    Tally tally;
} TallySink;

static bool tally_rows(RowSink *sink, const Batch *batch, Error *err) {
    return tally_write(&((TallySink *)sink)->tally.writer, batch, err);
}

/* Sums the column "n" over what three receivers get from an exchange between three servers. */
static int64_t total_through(Fixture *fixture, ExchangeKind kind) {
    const BrokerParts *parts = &fixture->parts;
    AUTO(arena_release) Arena arena = arena_make(parts->budget);
    AUTO(snapshot_cleanup) const Snapshot *snapshot = catalog_snapshot(parts->catalog);
    AUTO(members_cleanup) const Members *members = cluster_members(parts->cluster);
    Plan scan = {PLAN_SCAN, NULL, NULL, &TYPE(BIGINT), 1, 0, "t", (const char *[]){"n"}};
    Plan exchange = {PLAN_EXCHANGE,    &scan, NULL, scan.types, 1, .exchange = kind, .hashed = &(uint32_t){0},
                     .hashed_count = 1};
    Plan all = {PLAN_LIMIT, &exchange, NULL, scan.types, 1, .limit = PLAN_NO_LIMIT};
    Plan gather = {PLAN_EXCHANGE, &all, NULL, scan.types, 1};
    uint32_t places[] = {0, 1, 2};
    Hand hands[] = {{0, places, 1}, {0, places + 1, 1}, {0, places + 2, 1}};
    Admission admission;
    admission_start(fixture->parts.admission = &admission, parts->budget, 0, 0, NULL);
    Budget budget = {parts->budget, SIZE_MAX};
    Ticket ticket = {.admission = &admission, .budget = &budget, .heavy_after_us = INT64_MAX};
    ticket_open(&ticket, 0);
    FragmentService service;
    fragment_service_start(&service, parts);
    QueryOptions options = options_default();
    Scatter scatter = {&service,
                       NULL,
                       &options,
                       &(Execution){.budget = &budget, .overseer = &ticket.overseer},
                       &arena,
                       &(Restart){0},
                       &(ResultSummary){0},
                       members};
    Reading reading = {
        &scan, {snapshot_table(snapshot, "t")}, .dealer.places = places, .deal = {hands, .hand_count = 3}};
    TallySink sink = {{tally_rows}};
    assert_true(split_run(&scatter, &(SplitPlans){&gather}, false, &(Readings){&reading, 1, snapshot->version},
                          &sink.sink, &fixture->err));
    assert_int_equal(service.exchanges.offered.size, 0);
    fragment_service_stop(&service);
    admission_stop(&admission);
    return sink.tally.total;
}

static void a_row_reaches_one_receiver_by_hash_and_all_by_broadcast(void **state) {
    assert_int_equal(total_through(*state, EXCHANGE_HASH), 7);
    assert_int_equal(total_through(*state, EXCHANGE_BROADCAST), 3 * 7);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_restart_counts_no_row_twice),
        TEST(there_is_no_restart_once_rows_are_out),
        TEST(restarts_come_to_an_end),
        TEST(a_query_reads_one_version_of_a_table),
        TEST(a_server_without_the_segments_sends_the_broker_to_a_newer_version),
        TEST(shutting_down_cancels_and_then_refuses),
        TEST(any_budget_gives_the_answer_or_an_error_and_is_given_back),
        TEST(damaged_rows_are_an_error),
        TEST(a_row_reaches_one_receiver_by_hash_and_all_by_broadcast),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
