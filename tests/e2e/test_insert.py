"""INSERT and CREATE TABLE AS keep every type, stay within the budget, and commit everything or nothing."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from e2e.slow_query import is_busy
from harness.waiting import wait_until

VALUES = {
    "BOOLEAN": "true",
    "BIGINT": "-9223372036854775807",
    "DOUBLE": "-1e-300",
    "DECIMAL(7,3)": "1234.567",
    "DECIMAL(38,10)": "1234567890123456789012345678.0123456789",
    "DATE": "'1969-12-31'",
    "TIMESTAMP": "'2026-01-01 00:00:00.000001'",
    "VARCHAR": "'2026-01-01T00:00:00Z'",
    "BINARY": "from_hex('00ff80')",
    "DECIMAL(4,2) ARRAY": "ARRAY[1.5, NULL]",
    "DATE ARRAY": "ARRAY[DATE '2026-01-01']",
    "JSON": """parse_json('{"a": [1, {"b": null}]}')""",
    "MIXED": "ARRAY[1, 2]",
}


def numbers(count):
    """A source whose column n counts from 0, in thousands that workers can share."""
    return f"(SELECT a.i * 1000 + b.i AS n FROM thousand a, thousand b WHERE a.i < {count // 1000})"


def add_thousand(server):
    server.sql("CREATE TABLE thousand AS SELECT i FROM generate_series(0, 999) AS s(i)")


def segment_count(server, table):
    return server.value("SELECT count(*) FROM sys.segments WHERE table_name = ?", [table])


def segment_files(server):
    return sorted(path.name for path in server.data.rglob("*.seg*"))


@pytest.mark.parametrize("rows", [0, 3])
def test_every_type_is_kept(server, rows):
    items = ", ".join(
        f"CASE WHEN i < 3 THEN CAST({x} AS {kind}) END AS c{n}" for n, (kind, x) in enumerate(VALUES.items())
    )
    query = f"SELECT i, {items}, NULL AS nothing FROM generate_series(1, {rows}) AS s(i)"
    assert server.value(f"CREATE TABLE t AS {query}") == rows
    assert server.value("INSERT INTO t SELECT * FROM t") == rows
    server.restart()
    stored, expected = server.sql("SELECT * FROM t ORDER BY i"), server.sql(f"{query} UNION ALL {query} ORDER BY i")
    assert stored.types == expected.types == ["BIGINT", *VALUES, "NULL"]
    assert stored.json_rows == expected.json_rows


def test_parameters_take_the_types_of_their_columns(server):
    server.sql("CREATE TABLE t (ts TIMESTAMP, price DECIMAL(5,2), note VARCHAR)")
    values = ["2026-06-01 12:00:00", 1.25, "it's", None, 3, None]
    assert server.value("INSERT INTO t VALUES (?, ?, ?), (?, ?, ?)", values, time_zone="Europe/Berlin") == 2
    rows = server.rows("SELECT CAST(ts AS VARCHAR), CAST(price AS VARCHAR), note FROM t ORDER BY price")
    assert rows == [("2026-06-01T10:00:00.000Z", "1.25", "it's"), (None, "3.00", None)]


def test_a_result_larger_than_the_budget_is_stored(start_server):
    server = start_server("--memory", "64MiB", "--threads", "2")
    add_thousand(server)
    server.sql(f"CREATE TABLE seed AS SELECT n FROM {numbers(300_000)}")
    server.sql("CREATE TABLE t AS SELECT n, rpad(CAST(n AS VARCHAR), 400, '-') AS text FROM seed")
    assert segment_count(server, "t") > 2
    check = "SELECT count(*), sum(n), count_if(CAST(rtrim(text, '-') AS BIGINT) = n) FROM t"
    assert server.rows(check) == [(300_000, sum(range(300_000)), 300_000)]


def test_granularity_cuts_rows_that_come_in_any_order(server):
    add_thousand(server)
    moment = "TIMESTAMP '2026-01-01' + (n * 7 % 90) * INTERVAL '1 day'"
    server.sql(f"CREATE TABLE t WITH (granularity = 'month') AS SELECT {moment} AS ts, n FROM {numbers(9_000)}")
    assert segment_count(server, "t") == 3
    february = server.sql("SELECT count(n) FROM t WHERE ts >= '2026-02-01' AND ts < '2026-03-01'")
    assert (february.rows, february.stats["segments_pruned"]) == ([(2_800,)], 2)
    too_many = f"CREATE TABLE u WITH (granularity = 'second') AS SELECT to_timestamp(n) AS ts FROM {numbers(11_000)}"
    assert server.error(too_many).code == "limit"


@pytest.mark.parametrize("end", ["error", "timeout", "cancel", "kill"])
def test_a_statement_that_does_not_finish_leaves_nothing(start_server, end):
    server = start_server("--memory", "64MiB")
    add_thousand(server)
    server.sql("CREATE TABLE t AS SELECT 0 AS n, 'kept' AS text")
    before = segment_files(server)
    rows = f"SELECT n, rpad(CAST(n AS VARCHAR), 400, '-') AS text FROM {numbers(1_000_000)}, thousand"
    if end == "error":
        rows = f"SELECT * FROM (({rows} LIMIT 100000) UNION ALL SELECT DIV(1, n), text FROM t)"
        assert "zero" in server.error(f"INSERT INTO t {rows}").message
    elif end == "timeout":
        assert server.error(f"CREATE OR REPLACE TABLE t AS {rows}", timeout_ms=700).code == "timeout"
    else:
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(server.error, f"INSERT INTO t {rows}", query_id="long")
            wait_until(lambda: segment_files(server) != before and is_busy(server.pid), "rows are being sealed")
            assert server.count("t") == 1
            if end == "cancel":
                server.request("DELETE", "/queries/long").checked()
                assert running.result().code == "cancelled"
            else:
                server.kill()
                server.start()
    assert server.rows("SELECT * FROM t") == [(0, "kept")]
    assert segment_files(server) == before


def test_small_inserts_share_commits_and_fail_alone(server):
    server.sql("CREATE TABLE t (n BIGINT, text VARCHAR)")
    together = threading.Barrier(16)

    def insert(writer):
        for n in range(writer * 10, writer * 10 + 10):
            together.wait()
            if writer == 15:
                assert 'column "n"' in server.error("INSERT INTO t VALUES (?, 'bad')", [n + 0.5]).message
            elif writer == 14:
                server.sql("INSERT INTO t (text, n) VALUES (?, ?)", [str(n), n])
            else:
                server.sql("INSERT INTO t VALUES (?, ?)", [n, str(n)])

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(insert, range(16)))
    assert server.rows("SELECT * FROM t ORDER BY n") == [(n, str(n)) for n in range(150)]
    assert segment_count(server, "t") < 150


def test_replacing_a_table_removes_its_files(server):
    server.sql("CREATE TABLE t AS SELECT 1 AS a")
    first = segment_files(server)
    server.sql("CREATE OR REPLACE TABLE t AS SELECT 'x' || a AS a FROM t")
    wait_until(lambda: not set(first) & set(segment_files(server)), "the old file is gone")
    server.restart()
    assert server.rows("SELECT * FROM t") == [("x1",)]
