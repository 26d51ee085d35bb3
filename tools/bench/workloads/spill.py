"""`spill`: queries run in memory, and then with a tenth of the memory that they took."""

import re
from dataclasses import dataclass
from pathlib import Path

from bench.data import Table, read_queries
from bench.progress import note
from bench.report import Outcome, figure, print_table
from bench.systems.varve import Varve
from bench.trial import Trial, reference_answers
from harness.client import Row

LEAST_MEMORY = 4 << 20
"""A few batches for each thread must fit, which a tenth does not allow under --quick."""


@dataclass(frozen=True)
class Cost:
    milliseconds: float
    peak_bytes: int
    spilled_bytes: int
    process_bytes: int
    """The most that was resident, without the mapped segments."""


def _status_bytes(pid: int, field: str) -> int:
    (kibibytes,) = re.findall(rf"{field}:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    return int(kibibytes) << 10


def _measure(trial: Trial, varve: Varve, table: Table, sql: str, expected: list[Row], memory: int) -> Cost:
    """On a new server, so that its peak is this query's."""
    with varve.server(varve.database(table)) as server:
        results = [server.sql(sql, memory=memory) for _ in range(trial.runs(3))]
        process_bytes = _status_bytes(server.pid, "VmHWM") - _status_bytes(server.pid, "RssFile")
    for result in results:
        trial.check(varve, sql, expected, result.rows)
    best = min((result.stats for result in results), key=lambda stats: stats["run_ms"])
    return Cost(best["run_ms"], best["peak_memory_bytes"], best["spilled_bytes"], process_bytes)


def spill(trial: Trial) -> list[Outcome]:
    if not (varve := trial.varve):
        return []
    table = trial.table("events")
    lines = [line.format(all_but_five=table.rows - 5).split(": ", 1) for line in read_queries("spill")]
    rows, outcomes = [], []
    for (kind, sql), expected in zip(lines, reference_answers(table, [sql for _, sql in lines]), strict=True):
        note(f"spill: {kind}")
        roomy = _measure(trial, varve, table, sql, expected, 0)
        short = _measure(trial, varve, table, sql, expected, max(roomy.peak_bytes // 10, LEAST_MEMORY))
        for label, cost in (kind, roomy), (f"{kind}, with a tenth", short):
            sizes = (cost.peak_bytes, cost.process_bytes, cost.spilled_bytes)
            rows.append([label, figure(cost.milliseconds), *(figure(size / 1e6) for size in sizes)])
        slowdown = None if roomy.spilled_bytes else short.milliseconds / roomy.milliseconds
        measure = f"{kind}: its time with a tenth of the memory over its time with all"
        outcomes.append(Outcome("spill", measure, slowdown, 3, lower_is_better=True))
    print_table(
        f"spill: {table.rows:,} rows", ["query", "ms", "query's peak MB", "process's peak MB", "spilled MB"], rows
    )
    return outcomes
