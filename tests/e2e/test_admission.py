"""Heavy queries take turns and share memory, and light ones pass."""

import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from e2e.slow_query import ENDLESS, await_state, fill_numbers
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
    """By a query whose client does not read, which keeps no processor busy. Yields a pool for those that will wait."""
    with ThreadPoolExecutor() as pool:
        connection = server.connect()
        try:
            connection.request("POST", "/sql?heavy_rows=0", "SELECT repeat('x', 200) FROM numbers a, numbers b")
            with connection.getresponse():
                yield pool
        finally:
            connection.close()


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


def test_a_write_waits_only_before_it_begins(narrow):
    with place_taken(narrow) as pool:
        narrow.sql(f"CREATE TABLE passed AS {PAIRS.replace('(*)', '(*) AS n')}", heavy_after_ms=0)
        waiting = pool.submit(narrow.sql, "INSERT INTO passed SELECT n FROM numbers", query_id="write", **HEAVY)
        await_state(narrow, "write", "QUEUED")
    waiting.result()
    assert narrow.count("passed") == 2001


def test_queries_that_each_want_all_the_memory_spill_side_by_side(start_server):
    server = start_server("--memory", "48MiB", "--max-heavy", "3")
    fill_numbers(server)
    wide = "(SELECT a.n * 2000 + b.n AS n, repeat('x', 200) || b.n AS text FROM numbers a, numbers b WHERE a.n < 100)"
    sql = f"SELECT count(*), max(length(r.text)) FROM numbers l JOIN {wide} r ON l.n * 50 = r.n"
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda _: server.sql(sql, order_joins=False), range(6)))
    assert all(each.rows == [(2000, 204)] and each.stats["spilled_bytes"] for each in results)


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
