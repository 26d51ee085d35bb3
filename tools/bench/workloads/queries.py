"""`star` and `events`: one query at a time, the best of several runs each."""

import time
from collections.abc import Sequence
from statistics import geometric_mean

from bench.data import read_queries
from bench.report import Outcome, figure, print_table
from bench.systems.system import Session, System
from bench.trial import Trial, best_peer, of_varve, ratio, reference_answers
from harness.client import Row


def best_milliseconds(
    trial: Trial, system: System, session: Session, queries: Sequence[str], answers: Sequence[list[Row]], runs: int = 7
) -> list[float]:
    best = []
    for sql, expected in zip(queries, answers, strict=True):
        times = []
        for _ in range(trial.runs(runs)):
            start = time.perf_counter()
            reply = session.execute(sql)
            times.append(time.perf_counter() - start)
            trial.check(system, sql, expected, session.decode(reply))
        best.append(min(times) * 1000)
    return best


def _run(trial: Trial, name: str, target: float) -> list[Outcome]:
    table = trial.table(name)
    queries = read_queries(name)
    answers = reference_answers(table, queries)

    def measure(system: System) -> list[float]:
        with system.connect(system.database(table)) as session:
            return best_milliseconds(trial, system, session, queries, answers)

    figures = trial.measure(name, measure)
    ratios = [ratio(best_peer(figures, i), of_varve(figures, i)) for i in range(len(queries))]
    mean = geometric_mean(filter(None, ratios)) if all(ratios) else None
    rows = [
        [str(i + 1), *(figure(times[i]) for times in figures.values()), figure(ratios[i], "x")]
        for i in range(len(queries))
    ]
    rows.append(["geometric mean", *(figure(geometric_mean(times)) for times in figures.values()), figure(mean, "x")])
    print_table(f"{name}: milliseconds on {table.rows:,} rows", ["query", *figures, "ratio"], rows)
    return [Outcome(name, "the faster peer's time over Varve's, geometric mean", mean, target)]


def star(trial: Trial) -> list[Outcome]:
    return _run(trial, "star", target=4)


def events(trial: Trial) -> list[Outcome]:
    return _run(trial, "events", target=1)
