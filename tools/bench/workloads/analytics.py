"""`analytics`: full sorts, windows and percentiles, on a small table and a large one, beside DuckDB alone."""

import time
from collections.abc import Callable
from statistics import geometric_mean

from bench.data import Table, read_queries
from bench.progress import note
from bench.report import Outcome, figure, print_table
from bench.systems.duck import DuckDB
from bench.systems.varve import Varve, open_session
from bench.trial import Trial, reference_answers, scratch
from bench.workloads.queries import best_milliseconds

EXPORT = "SELECT event_id, user_id, latency_ms, city, url FROM events ORDER BY user_id, event_id"
"""Timed until all its rows are CSV: in a file that DuckDB writes, and at the far end of Varve's socket."""


def _best_of(runs: int, work: Callable[[], object]) -> float:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times) * 1000


def _run(trial: Trial, varve: Varve, table: Table, runs: int) -> list[Outcome]:
    lines = [line.format(all_but_five=table.rows - 5).split(": ", 1) for line in read_queries("analytics")]
    kinds, queries = [*(kind for kind, _ in lines), "sort to CSV"], [sql for _, sql in lines]
    answers = reference_answers(table, queries)
    duck = DuckDB()
    note(f"analytics on {table.rows:,} rows: duckdb")
    with duck.connect(duck.database(table)) as session, scratch() as directory:
        peer = best_milliseconds(trial, duck, session, queries, answers, runs)
        peer.append(_best_of(trial.runs(runs), lambda: session.execute(f"COPY ({EXPORT}) TO '{directory}/out.csv'")))
        exported = (directory / "out.csv").read_bytes()
    note(f"analytics on {table.rows:,} rows: varve")
    with varve.server(varve.database(table)) as server:
        with open_session(server) as session:
            own = best_milliseconds(trial, varve, session, queries, answers, runs)
        with open_session(server, "/sql?format=csv") as session:
            own.append(_best_of(trial.runs(runs), lambda: session.execute(EXPORT)))
            trial.check(
                varve, EXPORT, [(len(exported), True)], [(len(csv := session.execute(EXPORT)), csv == exported)]
            )

    ratios = [a / b for a, b in zip(peer, own, strict=True)]
    rows = [
        [f"{i + 1} {kind}", figure(peer[i]), figure(own[i]), figure(ratios[i], "x")] for i, kind in enumerate(kinds)
    ]
    print_table(f"analytics: milliseconds on {table.rows:,} rows", ["query", "duckdb", "varve", "ratio"], rows)
    return [
        Outcome(
            "analytics",
            f"{kind}, {table.rows:,} rows: DuckDB's time over Varve's, geometric mean",
            geometric_mean(ratio for ratio, its_kind in zip(ratios, kinds, strict=True) if its_kind == kind),
            1,
        )
        for kind in dict.fromkeys(kinds)
    ]


def analytics(trial: Trial) -> list[Outcome]:
    if not (varve := trial.varve):
        return []
    small = Table("events", trial.scaled(100_000))
    return [*_run(trial, varve, small, runs=7), *_run(trial, varve, trial.unsorted_events(), runs=3)]
