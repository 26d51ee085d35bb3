"""Answers that could look right and not be."""

import http.client
import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime
from decimal import Decimal

import pytest

from harness.client import VarveError

PATHS = [{}, {"use_indexes": False}, {"wire_fragments": True}]


@pytest.fixture
def answer(server):
    """answer(sql) returns the rows, which must be the same along every path."""

    def answer(sql):
        first, *others = (server.rows(sql, **options) for options in PATHS)
        assert others == [first] * len(others)
        return first

    return answer


@pytest.mark.parametrize(("sign", "order"), [(1, "DESC"), (-1, "ASC")])
def test_top_groups_are_cut_only_after_the_merge(load, answer, sign, order):
    load("t", *([{"k": best, "v": 5 * sign}, {"k": "b", "v": 4 * sign}] for best in "ac"))
    assert answer(f"SELECT k, sum(v) AS s FROM t GROUP BY k ORDER BY s {order} LIMIT 1") == [("b", 8 * sign)]
    assert answer("SELECT k FROM t GROUP BY k HAVING abs(sum(v)) > 5") == [("b",)]


def test_every_group_has_its_whole_aggregate_and_none_is_hidden(server, load, full):
    groups = 2_000_000 if full else 120_000
    load("t", *([f'{{"k": {k * 7919}, "v": {v}}}' for k in range(groups)] for v in (1, 2)))
    sql = "SELECT k, count(*), sum(v) FROM t GROUP BY k"
    expected = [(k * 7919, 2, 3) for k in range(groups)]
    assert sorted(server.rows(sql)) == expected
    for options in PATHS:
        assert [row[1:] for row in server.rows(f"{sql} LIMIT 100", **options)] == [(2, 3)] * 100
    spilled = server.sql(sql, memory="3MiB")
    assert sorted(spilled.rows) == expected and spilled.stats["spilled_bytes"] > 0


def test_null_is_real_and_empty_values_are_not_null(load, answer):
    load("t", [{"v": 4, "s": "", "n": 0}, {"v": None, "s": "null", "n": None}, {}])
    assert answer("SELECT count(*), count(v), avg(v), count(s), count(n) FROM t") == [(3, 1, 4, 2, 1)]
    for nothing in ["v <> 4", "NOT (v = 4)", "v NOT IN (4)", "v NOT IN (5, NULL)", "v = NULL", "NOT (s >= '')"]:
        assert answer(f"SELECT count(*) FROM t WHERE {nothing}") == [(0,)], nothing
    for one in ["s = ''", "s = 'null'", "s IS NULL", "n = 0", "s <> ''", "v IS NOT NULL"]:
        assert answer(f"SELECT count(*) FROM t WHERE {one}") == [(1,)], one
    assert answer("SELECT s, count(*) FROM t GROUP BY s ORDER BY s") == [("", 1), ("null", 1), (None, 1)]


def test_each_row_counts_once_while_segments_are_being_sealed(server, stream):
    feed = stream("t", segments={"max_rows": 300})
    feed.send([{"n": 0}])
    total = 15_000

    def produce():
        for start in range(1, total, 100):
            feed.produce({"n": n} for n in range(start, min(start + 100, total)))

    with ThreadPoolExecutor(1) as pool:
        producer = pool.submit(produce)
        seen = 0
        while seen < total and not (producer.done() and producer.exception()):
            ((count, distinct, last),) = server.rows("SELECT count(*), count(DISTINCT n), max(n) FROM t")
            assert seen <= count == distinct == last + 1
            seen = count
        producer.result()
    assert server.value("SELECT count(*) FROM sys.segments WHERE table_name = 't' AND state = 'sealed'") > 1


def test_integers_never_pass_through_a_double(load, answer):
    odd = 2**53 + 1
    load("t", [{"id": odd}, {"id": odd - 1}], [{"id": odd}])
    assert answer(f"SELECT count(*) FROM t WHERE id = {odd}") == [(2,)]
    assert answer("SELECT id, count(*) FROM t GROUP BY id ORDER BY id") == [(odd - 1, 1), (odd, 2)]
    assert answer("SELECT min(id), max(id), sum(id) FROM t") == [(odd - 1, odd, 3 * odd - 1)]


def test_sums_pass_64_bits_and_what_does_not_fit_is_an_error(server, load, answer):
    largest = 2**63 - 1
    load("t", [{"n": largest}] * 3, [{"n": largest}] * 2)
    assert answer("SELECT sum(n), sum(-n) FROM t") == [(5 * largest, -5 * largest)]
    for overflow in ["n + 1", "n * n", "CAST(sum(n) AS BIGINT)", "sum(CAST(n AS DECIMAL(38,19)))"]:
        assert server.error(f"SELECT {overflow} FROM t").status < 500, overflow


def test_prices_add_up_exactly(load, answer):
    load("t", ['{"price": 0.1}'] * 3, ['{"price": 1234567890123456.78}'], columns={"price": "DECIMAL(18,2)"})
    assert answer("SELECT sum(price) FROM t WHERE price < 1") == [(Decimal("0.30"),)]
    assert answer("SELECT sum(price) FROM t") == [(Decimal("1234567890123457.08"),)]


@pytest.fixture
def long_table(server):
    """Its text is far more than the sockets' buffers hold."""
    for start in range(0, 200_000, 50_000):
        server.push("t", (f'{{"n": {n}, "text": "{"x" * 200}"}}' for n in range(start, start + 50_000)))


@pytest.mark.parametrize("form", ["csv", "json", "ndjson"])
def test_a_timeout_after_the_first_bytes_breaks_the_transfer(server, long_table, form):
    with closing(server.connect()) as connection:
        body = json.dumps({"sql": "SELECT n, text FROM t", "options": {"timeout_ms": 2000}})
        connection.request("POST", f"/sql?format={form}", body, {"Content-Type": "application/json"})
        response = connection.getresponse()
        assert response.status == 200
        time.sleep(2.2)
        with pytest.raises((http.client.IncompleteRead, ConnectionResetError)):
            response.read()


def test_an_error_in_the_last_row_never_looks_like_success(server, long_table):
    with pytest.raises((VarveError, http.client.IncompleteRead, ConnectionResetError)):
        server.request("POST", "/sql?format=csv", "SELECT text, 1 / (n - 199999) FROM t").checked()


def test_a_timeout_before_the_first_byte_has_an_error_status(server, long_table):
    error = server.error("SELECT count(DISTINCT upper(text || CAST(n AS VARCHAR))) FROM t", timeout_ms=1)
    assert error.code == "timeout"
    assert server.count("t") == 200_000


def test_distinct_counts_are_exact_across_segments(load, answer):
    load("t", *([{"u": f"user{n}", "d": n % 1000, "g": n % 2} for n in range(i, i + 20_000)] for i in (0, 10_001)))
    sql = "SELECT count(DISTINCT u), count(DISTINCT d), count(DISTINCT u) FILTER (WHERE d < 10), count(*) FROM t"
    assert answer(sql) == [(30_001, 1000, 301, 40_000)]
    assert answer("SELECT g, count(DISTINCT u), count(DISTINCT d) FROM t GROUP BY g ORDER BY g") == [
        (0, 15_001, 500),
        (1, 15_000, 500),
    ]


def test_a_repeated_local_hour_is_two_buckets_of_one_long_day(load, answer):
    hours = [f"2025-10-25T{hour}:30:00Z" for hour in (21, 22, 23)] + [f"2025-10-26T{h:02}:30:00Z" for h in range(24)]
    load("t", [{"ts": ts} for ts in hours[:4]], [{"ts": ts} for ts in hours[4:]])
    buckets = "SELECT date_trunc('{}', ts, 'Europe/Berlin') AS b, count(*) FROM t {} GROUP BY b ORDER BY b"
    assert answer(buckets.format("hour", "WHERE ts BETWEEN '2025-10-26T00:00:00Z' AND '2025-10-26T02:00:00Z'")) == [
        (datetime(2025, 10, 26, 0), 1),
        (datetime(2025, 10, 26, 1), 1),
    ]
    assert answer(buckets.format("day", "")) == [
        (datetime(2025, 10, 24, 22), 1),
        (datetime(2025, 10, 25, 22), 25),
        (datetime(2025, 10, 26, 23), 1),
    ]


def test_the_hosts_time_zone_never_matters(start_server):
    server = start_server(env={"TZ": "Asia/Tokyo"})
    server.push("t", [{"ts": "2025-10-26T20:30:00"}])
    sql = "SELECT ts, date_trunc('day', ts), EXTRACT(hour FROM ts) FROM t WHERE ts = TIMESTAMP '2025-10-26 20:30:00'"
    assert server.sql(sql).json_rows == [["2025-10-26T20:30:00.000Z", "2025-10-26T00:00:00.000Z", 20]]


def test_live_sealed_and_reopened_rows_give_the_answer_of_a_plain_scan(server, stream, answer):
    rows = [(n, f"c{n * n % 37}", n * 7919 % 10_007, None if n % 5 else n % 3) for n in range(20_000)]
    filters = {
        "city = 'c4'": lambda n, city, code, rare: city == "c4",
        "city LIKE 'c1%' AND code < 50": lambda n, city, code, rare: city.startswith("c1") and code < 50,
        "code IN (1, 77, 10006) OR n = 5": lambda n, city, code, rare: code in (1, 77, 10006) or n == 5,
        "rare <> 1 AND n >= 19000": lambda n, city, code, rare: rare in (0, 2) and n >= 19_000,
    }
    feed = stream("t", partitions=2)
    feed.send(dict(zip(["n", "city", "code", "rare"], row, strict=True)) for row in rows)
    for change in [lambda: None, feed.flush, server.restart]:
        change()
        for condition, matches in filters.items():
            assert answer(f"SELECT * FROM t WHERE {condition} ORDER BY n") == [row for row in rows if matches(*row)]


@pytest.mark.parametrize("nothing", ["v = 2", "v > 100", "ts < TIMESTAMP '2000-01-01 00:00:00'", "FALSE"])
def test_an_aggregate_of_no_rows_is_one_row(load, answer, nothing):
    load("t", [{"ts": "2026-01-01T00:00:00Z", "v": v} for v in (1, 3)])
    aggregates = "count(*), count(v), count(DISTINCT v), sum(v), min(v), max(v), avg(v)"
    assert answer(f"SELECT {aggregates} FROM t WHERE {nothing}") == [(0, 0, 0, None, None, None, None)]
    assert answer(f"SELECT v, count(*) FROM t WHERE {nothing} GROUP BY v") == []


def test_an_unknown_column_is_an_error_with_a_suggestion(server, load):
    load("t", [{"country": "NO"}])
    error = server.error("SELECT count(*) FROM t WHERE contry = 'NO'")
    assert "contry" in error.message
    assert "country" in error.hint


def test_identical_events_are_all_kept(load, answer):
    event = {"ts": "2026-01-01T00:00:00Z", "page": "/a"}
    load("t", [event, event], [event])
    assert answer("SELECT page FROM t") == [("/a",)] * 3
