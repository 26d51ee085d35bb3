/* Faults that are easiest to inject in process, with librdkafka's embedded broker. tests/e2e has real Kafka. */
#include "base/time/clock.h"
#include "tests/unit/ingest/fixture.h"

#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>

enum { PARTITIONS = 4 };

static rd_kafka_t *producer;
static rd_kafka_mock_cluster_t *cluster;
static int64_t sent;

static int set_up_broker(void **state) {
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    char reason[256];
    assert_int_equal(rd_kafka_conf_set(conf, "test.mock.num.brokers", "1", reason, sizeof reason), RD_KAFKA_CONF_OK);
    rd_kafka_conf_set_log_cb(conf, NULL);
    assert_non_null(producer = rd_kafka_new(RD_KAFKA_PRODUCER, conf, reason, sizeof reason));
    cluster = rd_kafka_handle_mock_cluster(producer);
    assert_int_equal(rd_kafka_mock_topic_create(cluster, "events", PARTITIONS, 1), 0);
    sent = 0;
    return set_up(state);
}

static int tear_down_broker(void **state) {
    int status = tear_down(state);
    rd_kafka_destroy(producer);
    return status;
}

static void produce(int32_t partition, const char *text) {
    assert_int_equal(rd_kafka_producev(producer, RD_KAFKA_V_TOPIC("events"), RD_KAFKA_V_PARTITION(partition),
                                       RD_KAFKA_V_VALUE((void *)text, text ? strlen(text) : 0),
                                       RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY), RD_KAFKA_V_END),
                     0);
}

/* A new key comes every 50 messages. */
static void produce_numbers(int count) {
    for (; count; count--, sent++) {
        char text[64];
        snprintf(text, sizeof text, "{\"n\": %d, \"k%d\": true}", (int)sent, (int)sent / 50);
        produce((int32_t)(sent % PARTITIONS), text);
    }
    assert_int_equal(rd_kafka_flush(producer, 10000), 0);
}

static void start_stream(const char *segments) {
    SUCCEEDS(
        submit(arena_printf(&node.arena, &err,
                            "{\"table\": \"t\", \"segments\": {%s}, \"source\": {\"type\": \"kafka\", \"brokers\": "
                            "\"%s\", \"topic\": \"events\", \"properties\": {\"fetch.wait.max.ms\": 5}}}",
                            segments, rd_kafka_mock_cluster_bootstraps(cluster))));
}

static bool control(IngestAction action) { return ingest_control(node.ingest, "t", action, &err); }

/* Looks without a pause, so as to fall between the steps of a seal. */
static void await_every_row_once(void) {
    time_t deadline = time(NULL) + 30;
    Seen seen = look_at("t");
    while (seen.rows < (uint64_t)sent && time(NULL) < deadline) {
        uint64_t seen_before = seen.rows;
        seen = look_at("t");
        assert_in_range(seen.rows, seen_before, sent);
    }
    assert_int_equal(seen.rows, sent);
    assert_int_equal(seen.sum, sent * (sent - 1) / 2);
}

static void each_row_is_seen_once_while_segments_are_sealed(void **state) {
    start_stream("\"max_rows\": 17");
    for (int i = 0; i < 20; i++) {
        produce_numbers(100);
        await_every_row_once();
    }
    SUCCEEDS(control(INGEST_FLUSH));
    assert_int_equal(look_at("t").live_rows, 0);
    await_every_row_once();
}

static bool (*real_append)(Log *, uint64_t, Bytes, Error *);
static _Atomic bool log_is_full;

static bool append_unless_full(Log *log, uint64_t position, Bytes record, Error *error) {
    return log_is_full ? error_set(error, ERR_IO, "the disk is full") : real_append(log, position, record, error);
}

static void make_log_fallible(void) {
    real_append = catalog_log(node.catalog)->append;
    catalog_log(node.catalog)->append = append_unless_full;
    log_is_full = false;
}

static bool append_and_lose_reply(Log *log, uint64_t position, Bytes record, Error *error) {
    return real_append(log, position, record, error) && error_set(error, ERR_IO, "the reply was lost");
}

/* Leaves rows that queries have seen and that were never committed. */
static void crash(void) {
    log_is_full = true;
    close_node();
}

/* Each round has rows and a reject, so its seal writes two files. */
static void fail_every_step_of_a_seal(bool then_crashes) {
    make_log_fallible();
    start_stream("");
    long step = 0;
    for (bool failed = true; failed;) {
        produce(0, "not JSON");
        produce_numbers(PARTITIONS);
        await_every_row_once();
        disk_fail_after(++step);
        failed = !control(INGEST_FLUSH);
        disk_fail_after(0);
        if (failed) CONTAINS(err.message, "could not seal");
        if (failed && then_crashes) {
            crash();
            open_node();
            make_log_fallible();
        }
        assert_int_equal(look_at("t").rows, sent);
        SUCCEEDS(control(INGEST_FLUSH));
        assert_int_equal(look_at("t").live_rows, 0);
        assert_int_equal(count_system_rows("rejects"), step);
    }
    assert_true(step > 10); /* Two creates, writes, syncs, renames and syncs of the folder, at least. */
    assert_int_equal(count_files("data/segments/*"), look_at("t").segments + (size_t)step);
    await_every_row_once();
}

static void a_seal_that_fails_at_any_step_is_tried_again(void **state) { fail_every_step_of_a_seal(false); }
static void a_crash_after_any_step_of_a_seal_loses_and_doubles_nothing(void **state) {
    fail_every_step_of_a_seal(true);
}

static void a_commit_that_fails_or_loses_its_reply_counts_once(void **state) {
    make_log_fallible();
    start_stream("");
    produce_numbers(10);
    await_every_row_once();
    log_is_full = true;
    FAILS(control(INGEST_FLUSH), ERR_IO, "could not seal");
    await_every_row_once();
    log_is_full = false;
    SUCCEEDS(control(INGEST_FLUSH));
    produce_numbers(10);
    await_every_row_once();
    catalog_log(node.catalog)->append = append_and_lose_reply;
    SUCCEEDS(control(INGEST_FLUSH));
    restart_node();
    await_every_row_once();
    assert_int_equal(look_at("t").live_rows, 0);
}

static void a_row_waits_for_its_schema_change(void **state) {
    make_log_fallible();
    start_stream("");
    produce_numbers(50);
    await_every_row_once();
    log_is_full = true;
    produce_numbers(10);
    EVENTUALLY(strstr(status_of("t"), "the disk is full"));
    assert_int_equal(look_at("t").rows, 50);
    log_is_full = false;
    await_every_row_once();
    EVENTUALLY(strstr(status_of("t"), "\"error\":null"));
}

static void lose_live_rows(void) {
    make_log_fallible();
    start_stream("");
    produce_numbers(40);
    await_every_row_once();
    crash();
}

static void queries_wait_for_a_restarted_stream(void **state) {
    lose_live_rows();
    rd_kafka_mock_broker_set_rtt(cluster, 1, 50);
    open_node();
    Seen seen = look_at("t");
    assert_true(seen.live_rows == 40 && !seen.warned);
}

static void rows_that_were_seen_are_read_again_before_a_spec_changes(void **state) {
    lose_live_rows();
    rd_kafka_mock_broker_set_rtt(cluster, 1, 50);
    open_node();
    SUCCEEDS(submit(arena_printf(&node.arena, &err,
                                 "{\"table\": \"t\", \"exclude\": [\"n\"], \"source\": {\"type\": \"kafka\", "
                                 "\"brokers\": \"%s\", \"topic\": \"events\"}}",
                                 rd_kafka_mock_cluster_bootstraps(cluster))));
    await_every_row_once();
}

static void queries_are_warned_while_kafka_is_out_of_reach(void **state) {
    lose_live_rows();
    rd_kafka_mock_broker_set_down(cluster, 1);
    open_node();
    time_t start = time(NULL);
    assert_true(look_at("t").warned);
    assert_in_range(time(NULL) - start, 0, 10);
    EVENTUALLY(strstr(status_of("t"), "could not reach Kafka"));
    rd_kafka_mock_broker_set_up(cluster, 1);
    await_every_row_once();
    EVENTUALLY(!look_at("t").warned);
}

static void a_reader_of_an_older_version_gets_the_rows_sealed_since(void **state) {
    start_stream("");
    produce_numbers(20);
    await_every_row_once();
    AUTO(snapshot_cleanup) const Snapshot *older = catalog_snapshot(node.catalog);
    for (int i = 0; i < 2; i++) {
        SUCCEEDS(control(INGEST_FLUSH));
        produce_numbers(10);
        await_every_row_once();
    }
    AUTO(arena_release) Arena arena = arena_make(NULL);
    LiveView view;
    SUCCEEDS(ingest_live_rows(node.ingest, older, older->tables[0], SOLE_HOLDER, 0, NULL, &arena, &view, &err));
    Seen seen = {0};
    for (uint32_t i = 0; i < view.count; i++) add_rows(&seen, view.segments[i], &arena);
    assert_true(seen.rows == 40 && seen.sum == 40 * 39 / 2);
    produce_numbers(20);
    await_every_row_once();
    FAILS(ingest_live_rows(node.ingest, older, older->tables[0], SOLE_HOLDER, 0, NULL, &arena, &view, &err), ERR_STALE,
          "wider");
    SUCCEEDS(control(INGEST_PAUSE) && control(INGEST_RESUME));
    FAILS(ingest_live_rows(node.ingest, older, older->tables[0], SOLE_HOLDER, 0, NULL, &arena, &view, &err), ERR_STALE,
          "moved on");
}

static void a_deleted_stream_goes_on_where_it_ended_but_a_dropped_table_does_not(void **state) {
    start_stream("");
    produce(0, NULL);
    produce(1, "");
    produce_numbers(10);
    EVENTUALLY(strstr(status_of("t"), "\"read\":12,\"stored\":10,\"rejected\":1,\"skipped\":1"));
    assert_int_equal(count_system_rows("rejects"), 1);
    SUCCEEDS(control(INGEST_DELETE));
    FAILS(control(INGEST_FLUSH), ERR_NOT_FOUND, "does not exist");
    produce_numbers(10);
    for (int i = 0; i < 2; i++) start_stream("");
    await_every_row_once();
    assert_int_equal(look_at("t").live_rows, 10);
    SUCCEEDS(ingest_drop_table(node.ingest, "t", true, &err));
    assert_string_equal(status_of(NULL), "[]");
    assert_int_equal(count_files("data/segments/*"), 0);
    start_stream("");
    await_every_row_once();
}

static const char statement[] = "ALTER TABLE t";
static uint64_t live_at_alteration;

/* Messages come just before the alteration is saved, and it is the last thing that is. */
static bool append_up_to_alteration(Log *log, uint64_t position, Bytes record, Error *error) {
    if (log_is_full || !memmem(record.data, record.size, statement, strlen(statement)))
        return append_unless_full(log, position, record, error);
    produce_numbers(PARTITIONS);
    nanosleep(&(struct timespec){0, 300000000}, NULL);
    live_at_alteration = look_at("t").live_rows;
    log_is_full = true;
    return real_append(log, position, record, error);
}

static void alter_and_crash(Alteration action) {
    make_log_fallible();
    start_stream("");
    produce_numbers(10);
    await_every_row_once();
    catalog_log(node.catalog)->append = append_up_to_alteration;
    const Snapshot *snapshot = catalog_snapshot(node.catalog);
    TableAlteration alteration = {.actions = &action, .action_count = 1, .statement = statement};
    SUCCEEDS(ingest_alter_table(node.ingest, snapshot->tables[0], alteration, &(Execution){0}, &err));
    snapshot_release(snapshot);
    assert_int_equal(live_at_alteration, 0);
    crash();
    open_node();
    CONTAINS(status_of("t"), "\"state\":\"RUNNING\"");
    /* Rather than wait for the halt to run out. */
    Commit sooner = {.table = "t", .stream = {"t", .halted_until = clock_wall() + 100000}};
    SUCCEEDS(catalog_commit(node.catalog, &sooner, &err));
    await_every_row_once();
}

static void s11_no_row_is_live_when_a_column_is_renamed(void **state) {
    alter_and_crash((Alteration){ALTER_RENAME, "k0", "other"});
}

static void s11_a_stream_goes_on_after_a_crash_at_the_end_of_a_rewrite(void **state) {
    alter_and_crash((Alteration){ALTER_PIN, "k0", .type = TYPE(VARCHAR)});
}

#define STREAM_TEST(test) cmocka_unit_test_setup_teardown(test, set_up_broker, tear_down_broker)

int main(void) {
    const struct CMUnitTest tests[] = {
        STREAM_TEST(each_row_is_seen_once_while_segments_are_sealed),
        STREAM_TEST(a_seal_that_fails_at_any_step_is_tried_again),
        STREAM_TEST(a_crash_after_any_step_of_a_seal_loses_and_doubles_nothing),
        STREAM_TEST(a_commit_that_fails_or_loses_its_reply_counts_once),
        STREAM_TEST(a_row_waits_for_its_schema_change),
        STREAM_TEST(queries_wait_for_a_restarted_stream),
        STREAM_TEST(rows_that_were_seen_are_read_again_before_a_spec_changes),
        STREAM_TEST(queries_are_warned_while_kafka_is_out_of_reach),
        STREAM_TEST(a_reader_of_an_older_version_gets_the_rows_sealed_since),
        STREAM_TEST(a_deleted_stream_goes_on_where_it_ended_but_a_dropped_table_does_not),
        STREAM_TEST(s11_no_row_is_live_when_a_column_is_renamed),
        STREAM_TEST(s11_a_stream_goes_on_after_a_crash_at_the_end_of_a_rewrite),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
