"""Heavy queries take turns and share memory, and light ones pass."""

import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from e2e.slow_query import ENDLESS, await_state, fill_numbers, resident_bytes
from harness.metrics import Metrics
from harness.server import Server
from harness.waiting import wait_until

HEAVY = {"heavy_rows": 0}
SUM = "SELECT sum(n) FROM numbers"
PAIRS = "SELECT count(*) FROM numbers a, numbers b WHERE (a.n + b.n) % 2 = 0"


@pytest.fixture(scope="module")
def narrow(tmp_path_factory):
    flags = ("--max-heavy", "1", "--max-queued", "2", "--memory", "128MiB")
    with Server(tmp_path_factory.mktemp("admission") / "data", *flags) as server:
        fill_numbers(server)
        yield server


@contextmanager
def place_taken(server):
    """Yields a pool for those that will wait."""
    probe = "/sql?heavy_rows=0&timeout_ms=50"
    with ThreadPoolExecutor() as pool:
        holder = pool.submit(server.error, ENDLESS, query_id="holder", **HEAVY)
        try:
            wait_until(lambda: b"waited for other" in server.request("POST", probe, SUM).body, "it to take the place")
            yield pool
        finally:
            server.request("DELETE", "/queries/holder")
        assert holder.result().code == "cancelled"


@contextmanager
def unread_answer(server, query_id):
    with closing(server.connect()) as connection:
        sql = "SELECT repeat('x', 200) FROM numbers a, numbers b"
        connection.request("POST", f"/sql?heavy_rows=0&query_id={query_id}", sql)
        with connection.getresponse():
            yield


def test_heavy_queries_wait_in_order_and_light_ones_pass(narrow):
    with place_taken(narrow) as pool:
        waiting = []
        for name in "first", "second":
            waiting.append(
                pool.submit(
                    narrow.sql, "SELECT count(*) FROM sys.queries WHERE state = 'QUEUED'", query_id=name, **HEAVY
                )
            )
            await_state(narrow, name, "QUEUED")
        refusal = narrow.error(SUM, **HEAVY)
        assert (refusal.status, refusal.code) == (429, "busy")
        assert Metrics(narrow).value("queued_queries") == 2
        assert narrow.sql(SUM).stats["queue_ms"] == 0
        assert narrow.sql(SUM, use_admission=False, **HEAVY).stats["queue_ms"] == 0
        waited = narrow.value("SELECT min(queue_ms) FROM sys.queries WHERE state = 'QUEUED'")
    first, second = (each.result() for each in waiting)
    assert (first.rows, second.rows) == ([(1,)], [(0,)])
    assert min(first.stats["queue_ms"], second.stats["queue_ms"]) >= waited > 0


def test_a_timeout_or_a_cancel_ends_the_wait(narrow):
    with place_taken(narrow) as pool:
        late = narrow.error(SUM, timeout_ms=100, **HEAVY)
        assert late.code == "timeout" and "waited for other heavy queries" in late.message
        waiting = pool.submit(narrow.error, SUM, query_id="unwanted", **HEAVY)
        await_state(narrow, "unwanted", "QUEUED")
        narrow.request("DELETE", "/queries/unwanted").checked()
        assert waiting.result().code == "cancelled"
        assert narrow.get("/queries/unwanted/profile")["run_ms"] == 0
    assert narrow.value(SUM, **HEAVY) == sum(range(2000))


@pytest.mark.parametrize("wire_fragments", [False, True])
@pytest.mark.parametrize(
    ("sql", "heavy_after_ms", "answer"),
    [
        (PAIRS, 0, 2_000_000),
        ("SELECT count(DISTINCT a.n * 2000 + b.n) FROM numbers a, numbers b WHERE a.n < 400", 10**9, 800_000),
    ],
    ids=["time", "memory"],
)
def test_a_query_that_turns_out_heavy_waits_and_starts_again(narrow, sql, heavy_after_ms, answer, wire_fragments):
    with place_taken(narrow) as pool:
        options = {"heavy_after_ms": heavy_after_ms, "wire_fragments": wire_fragments}
        waiting = pool.submit(narrow.value, sql, query_id="grown", **options)
        await_state(narrow, "grown", "QUEUED")
    assert waiting.result() == answer


@pytest.mark.parametrize("wire_fragments", [False, True])
def test_a_write_that_turns_out_heavy_waits_and_stores_its_rows_once(narrow, wire_fragments):
    narrow.sql("CREATE OR REPLACE TABLE passed AS SELECT 1 AS n, 'x' AS text")
    rows = "SELECT a.n, repeat('x', 100) || a.n || '-' || b.n FROM numbers a, numbers b WHERE a.n < 50"
    with place_taken(narrow) as pool:
        options = {"heavy_after_ms": 10**9, "wire_fragments": wire_fragments}
        waiting = pool.submit(narrow.value, f"INSERT INTO passed {rows}", query_id="write", **options)
        await_state(narrow, "write", "QUEUED")
        narrow.sql("INSERT INTO passed VALUES (2, 'y')", **options)
        assert narrow.count("passed") == 2
    assert waiting.result() == 100_000
    assert narrow.rows("SELECT count(*), count(DISTINCT text) FROM passed") == [(100_002, 100_002)]


def test_a_client_that_does_not_read_keeps_no_one_waiting(narrow):
    with unread_answer(narrow, "unread"):
        assert narrow.value(SUM, timeout_ms=20_000, **HEAVY) == sum(range(2000))
        assert narrow.get("/queries/unread/profile")["state"] == "RUNNING"


def test_a_cancel_stops_a_statement_whose_client_does_not_read(narrow):
    with unread_answer(narrow, "stalled"):
        narrow.sql(SUM, **HEAVY)  # It gets the place only once the other has stalled.
        narrow.request("DELETE", "/queries/stalled").checked()
        wait_until(lambda: narrow.get("/queries/stalled/profile")["state"] == "CANCELLED", "it to stop", timeout=10)


def test_a_query_that_runs_out_of_memory_beside_another_tries_once_more_alone(start_server):
    server = start_server("--memory", "16MiB", "--max-heavy", "2")
    fill_numbers(server)
    sql = "SELECT length(string_agg(repeat('x', 100) || b.n, '')) FROM numbers a, numbers b"
    with unread_answer(server, "other"):
        assert server.error(sql).code == "memory"
        assert server.value("SELECT max(queue_ms) FROM sys.queries WHERE error_code = 'memory'") > 0


def test_a_burst_of_heavy_statements_fails_none_of_them_and_no_push(start_server):
    server = start_server("--memory", "64MiB", "--threads", "8")
    fill_numbers(server)
    rows = "SELECT a.n, repeat('x', 50) || a.n || '-' || b.n AS text FROM numbers a, numbers b WHERE a.n < 40"
    server.sql(f"CREATE TABLE source AS {rows}")
    server.sql("CREATE TABLE copies AS SELECT * FROM source")
    statements = ["INSERT INTO copies SELECT * FROM source", "SELECT count(DISTINCT text) FROM source"] * 12
    with ThreadPoolExecutor(len(statements)) as pool:
        answers = [pool.submit(server.value, sql) for sql in statements]
        for _ in range(5):
            fill_numbers(server)
    assert [each.result() for each in answers] == [80_000] * len(statements)
    assert server.count("copies") == 13 * 80_000


def test_queries_that_each_want_all_the_memory_spill_side_by_side(start_server):
    server = start_server("--memory", "48MiB", "--max-heavy", "3")
    fill_numbers(server)
    wide = "(SELECT a.n * 2000 + b.n AS n, repeat('x', 200) || b.n AS text FROM numbers a, numbers b WHERE a.n < 100)"
    sql = f"SELECT count(*), max(length(r.text)) FROM numbers l JOIN {wide} r ON l.n * 50 = r.n"
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda _: server.sql(sql, order_joins=False), range(6)))
    assert all(each.rows == [(2000, 204)] and each.stats["spilled_bytes"] for each in results)


def test_freed_memory_goes_back_to_the_system(start_server):
    server = start_server("--memory", "128MiB", "--threads", "2")
    if "libasan" in Path(f"/proc/{server.pid}/maps").read_text():
        pytest.skip("the sanitizer has its own allocator")
    fill_numbers(server)
    idle = resident_bytes(server.pid)
    texts = "SELECT repeat('x', 100) || a.n || '-' || b.n AS text FROM numbers a, numbers b WHERE a.n < 150"
    sql = f"SELECT count(*) FROM numbers l JOIN ({texts}) r ON r.text = '' || l.n"
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda _: server.value(sql, order_joins=False), range(16))) == [0] * 16
    wait_until(lambda: resident_bytes(server.pid) < idle + (8 << 20), "the memory to go back", timeout=20)


def test_a_shutdown_answers_503_to_running_and_waiting_queries(start_server):
    server = start_server("--max-heavy", "1")
    fill_numbers(server)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(server.error, ENDLESS, query_id="running", **HEAVY)
        wait_until(lambda: server.request("POST", "/sql?heavy_rows=0&timeout_ms=500", SUM).status == 504, "its place")
        waiting = pool.submit(server.error, SUM, query_id="waiting", **HEAVY)
        await_state(server, "waiting", "QUEUED")
        server.stop()
        assert [(each.result().status, each.result().code) for each in (running, waiting)] == [(503, "unavailable")] * 2


def test_a_shutdown_answers_503_to_a_push_and_stores_none_of_it(server):
    body = b'{"n": 1}\n' * 1000
    head = "POST /tables/t/rows HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\n"
    head += f"Content-Length: {len(body)}\r\n\r\n"
    with ThreadPoolExecutor() as pool, socket.create_connection(("127.0.0.1", server.port), timeout=20) as connection:
        answer = connection.makefile("rb")
        connection.sendall(head.encode())
        assert b" 100 " in answer.readline() + answer.readline()
        stopped = pool.submit(server.stop)
        wait_until(lambda: server.request("GET", "/health").status == 503, "the shutdown to begin")
        connection.sendall(body)
        assert b" 503 " in answer.readline()
        answer.close()
    stopped.result()
    assert server.start().count("t") == 0
