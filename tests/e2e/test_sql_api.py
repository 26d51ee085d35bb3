"""POST /sql: the shapes of answers and of errors, and the statements that manage tables."""

import csv
import io
import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from decimal import Decimal

import pytest

AWKWARD_TEXT = ["", None, "a,b", 'say "hi"', "two\nlines", "back\\slash\t\x01", "日本😀"]


def test_an_answer_has_columns_rows_warnings_and_statistics(server):
    server.push("t", [{"country": "NO"}] * 7)
    response = server.request("POST", "/sql", "SELECT country, count(*) AS n FROM t GROUP BY country")
    answer = response.json()
    assert response.headers["Content-Type"].startswith("application/json")
    assert answer["columns"] == [{"name": "country", "type": "VARCHAR"}, {"name": "n", "type": "BIGINT"}]
    assert (answer["rows"], answer["warnings"]) == ([["NO", 7]], [])
    times = {"query_id", "plan_ms", "queue_ms", "run_ms"}
    work = {"rows_scanned", "bytes_scanned", "segments_scanned", "segments_pruned", "servers", "spilled_bytes"}
    assert answer["stats"].keys() >= times | work


@pytest.mark.parametrize(
    ("expression", "sql_type", "value"),
    [
        ("9223372036854775807", "BIGINT", 2**63 - 1),
        ("7 / 2", "DOUBLE", Decimal("3.5")),
        ("DIV(7, 2)", "BIGINT", 3),
        ("CAST('12345678901234567890.12' AS DECIMAL(22,2))", "DECIMAL(22,2)", Decimal("12345678901234567890.12")),
        ("CAST('NaN' AS DOUBLE)", "DOUBLE", "NaN"),
        ("CAST('Infinity' AS DOUBLE)", "DOUBLE", "Infinity"),
        ("TIMESTAMP '2026-01-01 00:00:00'", "TIMESTAMP", "2026-01-01T00:00:00.000Z"),
        ("TIMESTAMP '2026-01-01 00:00:00.00012'", "TIMESTAMP", "2026-01-01T00:00:00.000120Z"),
        ("DATE '2026-01-01'", "DATE", "2026-01-01"),
        ("1 < 2", "BOOLEAN", True),
    ],
)
def test_each_type_has_its_json_form(server, expression, sql_type, value):
    result = server.sql(f"SELECT {expression}")
    assert (result.types, result.json_rows) == ([sql_type], [[value]])


def test_ndjson_and_csv_carry_awkward_text(server):
    records = [{"i": i, "s": text} for i, text in enumerate(AWKWARD_TEXT)]
    server.push("t", records)
    ndjson, text = (
        server.request("POST", f"/sql?format={form}", "SELECT i, s FROM t ORDER BY i").checked().body.decode()
        for form in ("ndjson", "csv")
    )
    assert [json.loads(line) for line in ndjson.splitlines()] == records
    assert list(csv.DictReader(io.StringIO(text))) == [{"i": str(r["i"]), "s": r["s"] or ""} for r in records]
    assert text.splitlines()[1:3] == ['0,""', "1,"]


def test_parameters_are_values_and_never_sql(server):
    server.push("t", [{"name": "x' OR '1'='1", "n": 2**53 + 1}, {"name": "y", "n": 2**53}])
    assert server.rows("SELECT n FROM t WHERE name = ?", ["x' OR '1'='1"]) == [(2**53 + 1,)]
    assert server.rows("SELECT name FROM t WHERE n = ? AND name <> ?", [2**53, "z"]) == [("y",)]
    assert "parameter" in server.error("SELECT n FROM t WHERE name = ?").message


def test_set_and_options_both_change_the_time_zone(server):
    sql = "SELECT EXTRACT(hour FROM TIMESTAMP '2026-01-01T00:00:00Z')"
    assert server.value(sql, time_zone="Asia/Tokyo") == server.value(f"SET time_zone = 'Asia/Tokyo'; {sql}") == 9
    assert server.value(sql) == 0
    assert "timeout_ms" in server.error(sql, timout_ms=1).hint


@pytest.mark.parametrize(
    ("sql", "place", "suggested"),
    [
        ("SELECT page\nFROM clicks\nWHERE pgae = 'a'", (3, 7), "page"),
        ("SELECT page FROM clikcs", (1, 18), "clicks"),
        ("SELECT lowr(page) FROM clicks", (1, 8), "lower"),
        ("SELCT page FROM clicks", (1, 1), "SELECT"),
        ("SELECT page FROM clicks WHERE page = 'a", (1, 38), ""),
    ],
)
def test_a_mistake_has_its_place_and_a_suggestion(server, sql, place, suggested):
    server.push("clicks", [{"page": "/a"}])
    error = server.error(sql)
    assert 400 <= error.status < 500
    assert (error.line, error.column) == place
    assert suggested in error.hint


@pytest.mark.parametrize(
    ("method", "path", "body", "status"),
    [
        ("GET", "/nothing", None, 404),
        ("POST", "/sql", "", 400),
        ("POST", "/sql", '{"sql": 1}', 400),
        ("POST", "/sql", b"SELECT '\xff'", 400),
        ("POST", "/sql?format=xml", "SELECT 1", 400),
        ("POST", "/ingest/absent/flush", None, 404),
    ],
)
def test_a_bad_request_gets_an_error_in_json(server, method, path, body, status):
    assert server.request(method, path, body).error().status == status


@pytest.mark.parametrize("deep", ["(" * 50_000 + "1" + ")" * 50_000, "NOT " * 50_000 + "TRUE"], ids=["nested", "not"])
def test_endless_nesting_is_refused(server, deep):
    assert server.error(f"SELECT {deep}").status < 500


def test_tables_are_created_described_and_dropped_for_good(server):
    server.sql("CREATE TABLE t (ts TIMESTAMP, price DECIMAL(12,2))")
    assert server.error("CREATE TABLE t (a BIGINT)").status < 500
    server.restart()
    assert server.tables() == ["t"]
    assert [row[:2] for row in server.rows("DESCRIBE t")] == [("ts", "TIMESTAMP"), ("price", "DECIMAL(12,2)")]
    assert ("t",) in server.rows("SELECT table_name FROM information_schema.tables")
    assert server.rows("SELECT count(*), sum(price) FROM t") == [(0, None)]
    server.push("t", [{"price": 1}])
    server.sql("DROP TABLE t")
    server.restart()
    assert server.tables() == []
    server.push("t", [{"other": "x"}])
    assert server.sql("SELECT * FROM t").records() == [{"other": "x"}]


def test_statistics_show_pruning_and_indexes_at_work(server, stream):
    feed = stream("t")
    for day in (1, 2, 3):
        feed.send({"ts": f"2026-01-0{day}T00:00:00Z", "k": f"k{n % 1000}", "v": n} for n in range(20_000))
        feed.flush()
    sql = "SELECT sum(v) FROM t WHERE ts >= TIMESTAMP '2026-01-03 00:00:00' AND k = 'k7'"
    indexed, scanned = server.sql(sql), server.sql(sql, use_indexes=False)
    assert indexed.rows == scanned.rows == [(sum(range(7, 20_000, 1000)),)]
    assert (indexed.stats["segments_scanned"], indexed.stats["segments_pruned"]) == (1, 2)
    assert 20 == indexed.stats["rows_scanned"] < scanned.stats["rows_scanned"]
    assert server.sql("SELECT sum(v) FROM t", wire_fragments=True).stats["servers"] > 1
    assert "k7" in str(server.rows(f"EXPLAIN {sql}"))
    days = server.rows("SELECT min_time, max_time FROM sys.segments WHERE state = 'sealed' ORDER BY min_time")
    assert [(first.day, last.day) for first, last in days] == [(1, 1), (2, 2), (3, 3)]


def test_csv_quotes_a_special_byte_wherever_it_stands(server):
    texts = [("x" * at + byte).ljust(size, "y") for byte in ',"\n\r\t' for size in (7, 8, 20) for at in range(size)]
    body = {"sql": f"VALUES {', '.join(['(?)'] * len(texts))}", "parameters": texts}
    rows = server.request("POST", "/sql?format=csv", body).checked().body.decode().split("\n", 1)[1]
    assert rows == "".join(f"{text}\n" if "\t" in text else '"' + text.replace('"', '""') + '"\n' for text in texts)


def test_a_query_past_its_memory_fails_alone(server):
    server.push("t", ({"s": f"text number {n}"} for n in range(100_000)))
    sql = "SELECT count(DISTINCT s || 'x') FROM t"
    assert "memory" in server.error(sql, memory="256KiB").message
    assert server.value(sql) == 100_000


def test_idle_connections_neither_starve_others_nor_go_stale(server):
    def ask(connection):
        connection.request("POST", "/sql", "SELECT 1")
        return json.load(connection.getresponse())["rows"]

    with ExitStack() as stack:
        connections = [stack.enter_context(closing(server.connect())) for _ in range(200)]
        assert all(ask(connection) == [[1]] for connection in connections)
        time.sleep(1)
        assert ask(connections[-1]) == [[1]]


def test_concurrent_queries_each_get_their_own_answer(server):
    server.push("t", ({"k": n % 50, "v": n} for n in range(100_000)))
    with ThreadPoolExecutor(16) as pool:
        sums = list(pool.map(lambda k: server.value("SELECT sum(v) FROM t WHERE k = ?", [k % 50]), range(200)))
    assert sums == [sum(range(k % 50, 100_000, 50)) for k in range(200)]
