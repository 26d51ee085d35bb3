"""`contention`: what heavy queries do to small ones, and how soon a cancelled one stops on every node."""

import itertools
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from bench.data import Table, serving_queries
from bench.progress import note
from bench.report import Outcome, figure, print_table
from bench.systems.varve import Varve, open_session, serve_with_wrk
from bench.trial import Trial, reference_answers, scratch
from harness.client import VarveError
from harness.metrics import Metrics
from harness.server import Server
from harness.zookeeper import ZooKeeper

HEAVY = {
    "scan": "SELECT count(*) AS n FROM events WHERE url || event_id LIKE '%77%7'",
    "grouping": "SELECT event_id, ip, count(*) AS n FROM events GROUP BY event_id, ip ORDER BY 3 DESC, 1 LIMIT 10",
    "distinct": "SELECT country, count(DISTINCT event_id) AS n FROM events GROUP BY country ORDER BY country",
    "sort": "SELECT event_id FROM events ORDER BY latency_ms, bytes, event_id LIMIT 10 OFFSET {half}",
    "join": "SELECT count(*) AS n, max(b.bytes - a.latency_ms) AS m FROM events a JOIN events b USING (event_id)",
}
CANCELS = 4
"""For each query, spread evenly over its run so as to meet each of its phases."""


@contextmanager
def _running(server: Server, queries: Sequence[str], clients: int) -> Iterator[None]:
    """Keeps that many clients sending the queries, one after another."""
    stop = threading.Event()

    def send(first: int) -> None:
        with open_session(server) as session:
            for sql in itertools.islice(itertools.cycle(queries), first, None):
                if stop.is_set():
                    return
                session.execute(sql)

    with ThreadPoolExecutor(max(clients, 1)) as pool:
        senders = [pool.submit(send, first) for first in range(clients)]
        try:
            yield
        finally:
            stop.set()
    for sender in senders:
        sender.result()


def _serving(trial: Trial, server: Server, table: Table, heavy: Sequence[str]) -> Outcome:
    queries = serving_queries(table, trial.scaled(10_000))
    runs = {}
    for clients in 0, 1, 8:
        with _running(server, heavy, clients):
            runs[clients] = serve_with_wrk(server, queries, seconds=1 if trial.quick or not clients else 4, runs=1)
    rows = [
        [str(clients), *map(figure, (run.per_second, run.p50_seconds * 1000, run.p99_seconds * 1000))]
        for clients, run in runs.items()
    ]
    header = ["clients with heavy queries", "queries a second", "p50 ms", "p99 ms"]
    print_table(f"contention: serving, on {table.rows:,} rows", header, rows)
    measure = "serving's 99th percentile while a heavy query runs"
    return Outcome("contention", measure, runs[1].p99_seconds * 1000, 20, " ms", lower_is_better=True)


def _milliseconds_to_stop(nodes: Sequence[Server], sql: str, after: float) -> float | None:
    """From sending the cancel, through the last node, until the first has answered and none runs a fragment.
    None if the query ended first."""
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(nodes[0].sql, sql, query_id="heavy")
        time.sleep(after)
        start = time.perf_counter()
        nodes[-1].request("DELETE", "/queries/heavy")
        failure = running.exception()
    if failure is None:
        return None
    if not isinstance(failure, VarveError) or failure.code != "cancelled":
        raise failure
    for node in nodes:
        while Metrics(node).value("running_fragments"):
            time.sleep(0.001)
    return (time.perf_counter() - start) * 1000


def _slowest_stops(
    trial: Trial, varve: Varve, nodes: Sequence[Server], table: Table, heavy: Sequence[str]
) -> list[float | None]:
    slowest = []
    for sql, expected in zip(heavy, reference_answers(table, heavy), strict=True):
        result = nodes[0].sql(sql)
        trial.check(varve, sql, expected, result.rows)
        moments = [result.stats["run_ms"] / 1000 * (i + 0.5) / CANCELS for i in range(CANCELS)]
        stops = [_milliseconds_to_stop(nodes, sql, after) for after in moments]
        slowest.append(max((each for each in stops if each is not None), default=None))
    return slowest


def contention(trial: Trial) -> list[Outcome]:
    if (varve := trial.varve) is None:
        return []
    table = trial.table("events")
    heavy = [sql.format(half=table.rows // 2) for sql in HEAVY.values()]
    with varve.server(varve.database(table)) as server:
        note("contention: one node")
        alone = _slowest_stops(trial, varve, [server], table, heavy)
        serving = _serving(trial, server, table, heavy)
    with scratch() as directory, ZooKeeper(directory) as zookeeper, varve.cluster(zookeeper, 3) as cluster:
        note("contention: three nodes")
        varve.copy_table(table, cluster)
        spread = _slowest_stops(trial, varve, cluster.nodes, table, heavy)
    rows = [[name, figure(one), figure(three)] for name, one, three in zip(HEAVY, alone, spread, strict=True)]
    print_table(f"contention: the slowest stop of {CANCELS} cancels, in ms", ["query", "one node", "three nodes"], rows)
    slowest = max((each for each in alone + spread if each is not None), default=None)
    measure = "the longest that a cancelled query took to stop on every node"
    return [serving, Outcome("contention", measure, slowest, 100, " ms", lower_is_better=True)]
