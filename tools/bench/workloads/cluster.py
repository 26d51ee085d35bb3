"""`cluster`: what several nodes cost beside one, on the very same segment files. All share this machine's cores."""

import itertools
import time
from collections.abc import Sequence
from contextlib import ExitStack
from statistics import median

from bench.data import read_queries, serving_queries
from bench.progress import note
from bench.report import Outcome, figure, print_table
from bench.systems.system import Session, percentile
from bench.systems.varve import Varve, cpu_seconds, open_session
from bench.trial import Trial, reference_answers, scratch
from bench.workloads.cluster_costs import print_costs
from harness.client import Row
from harness.server import Server
from harness.zookeeper import ZooKeeper


def _added_latency(trial: Trial, varve: Varve, zookeeper: ZooKeeper) -> Outcome:
    table = trial.table("events")
    queries = serving_queries(table, trial.scaled(10_000))
    answers = reference_answers(table, queries)

    def milliseconds(session: Session, positions: range) -> list[float]:
        times, replies = [], []
        for i in positions:
            start = time.perf_counter()
            replies.append(session.execute(queries[i]))
            times.append((time.perf_counter() - start) * 1000)
        for i, reply in zip(positions, replies, strict=True):
            trial.check(varve, queries[i], answers[i], session.decode(reply))
        return times

    with varve.server(varve.database(table)) as single, varve.cluster(zookeeper, 1) as cluster:
        varve.copy_table(table, cluster)
        broker = cluster.add_node("--roles", "broker")
        with open_session(single) as near, open_session(broker) as far:
            local: list[float] = []
            remote: list[float] = []
            for session in near, far:
                milliseconds(session, range(len(queries)))
            for first in range(0, len(queries), 100):  # In turns, so that a slow spell meets both.
                turn = range(first, min(first + 100, len(queries)))
                local += milliseconds(near, turn)
                remote += milliseconds(far, turn)
    rows = [
        [name, figure(median(times)), figure(percentile(times, 0.99))]
        for name, times in {"one node": local, "a broker and a remote server": remote}.items()
    ]
    print_table(f"cluster: serving, one query at a time, on {table.rows:,} rows", ["path", "p50 ms", "p99 ms"], rows)
    measure = "serving: the median through a remote server, less that on one node"
    return Outcome("cluster", measure, median(remote) - median(local), 0.5, " ms", lower_is_better=True)


def _cpu_ratio(
    trial: Trial, varve: Varve, zookeeper: ZooKeeper, name: str, repeats: int, target: float | None
) -> Outcome:
    table = trial.table(name)
    queries = read_queries(name)
    answers = reference_answers(table, queries)

    def cpu_milliseconds(nodes: Sequence[Server], sql: str, expected: list[Row], runs: int) -> float:
        """Of all the nodes for one run, as each in turn is the broker."""
        with ExitStack() as stack:
            sessions = [stack.enter_context(open_session(node)) for node in nodes]
            before = cpu_seconds(nodes)
            replies = [session.execute(sql) for session in itertools.islice(itertools.cycle(sessions), runs)]
            time.sleep(0.01)  # Freeing what the last run used counts too.
            spent = cpu_seconds(nodes) - before
        for reply in replies:
            trial.check(varve, sql, expected, sessions[0].decode(reply))
        return spent / runs * 1000

    with varve.server(varve.database(table)) as single, varve.cluster(zookeeper, 3) as cluster:
        varve.copy_table(table, cluster)
        note(f"cluster: {name}")
        sides: list[Sequence[Server]] = [[single], cluster.nodes]
        times, servers = [], []
        for sql, expected in zip(queries, answers, strict=True):
            for nodes in sides:
                cpu_milliseconds(nodes, sql, expected, 3)
            rounds = [
                [cpu_milliseconds(nodes, sql, expected, 3 * trial.runs(repeats)) for nodes in sides]
                for _ in range(trial.runs(3))
            ]
            times.append([median(side) for side in zip(*rounds, strict=True)])
            servers.append(str(cluster[0].sql(sql).stats["servers"]))
    times.append([sum(side) for side in zip(*times, strict=True)])
    labels = [*map(str, range(1, len(queries) + 1)), "all"]
    rows = [
        [label, figure(one), figure(three), figure(three / one, "x"), count]
        for label, (one, three), count in zip(labels, times, [*servers, "-"], strict=True)
    ]
    header = ["query", "one node", "three nodes", "ratio", "servers"]
    print_table(f"cluster: milliseconds of CPU for {name}, on {table.rows:,} rows", header, rows)
    one, three = times[-1]
    return Outcome("cluster", f"{name}: three nodes' CPU time over one's", three / one, target, lower_is_better=True)


def cluster(trial: Trial) -> list[Outcome]:
    if trial.varve is None:
        return []
    with scratch() as directory, ZooKeeper(directory) as zookeeper:
        outcomes = [
            _added_latency(trial, trial.varve, zookeeper),
            _cpu_ratio(trial, trial.varve, zookeeper, "star", repeats=10, target=1.3),
            _cpu_ratio(trial, trial.varve, zookeeper, "events", repeats=2, target=None),
        ]
        print_costs(trial, trial.varve, zookeeper)
    return outcomes
