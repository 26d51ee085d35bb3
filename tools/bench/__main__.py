"""The command line of tools/bench/run."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path

from bench.report import Outcome, print_table
from bench.systems.clickhouse import ClickHouse
from bench.systems.duck import DuckDB
from bench.systems.system import CORES
from bench.systems.varve import Varve
from bench.trial import PEERS, Trial
from bench.workloads import analytics, catalog, cluster, contention, joins, load, queries, serving, size, spill, stream
from harness.server import default_binary

USUAL: dict[str, Callable[[Trial], list[Outcome]]] = {
    "star": queries.star,
    "events": queries.events,
    "joins": joins.joins,
    "analytics": analytics.analytics,
    "spill": spill.spill,
    "serving": serving.serving,
    "load": load.load,
    "stream": stream.stream,
    "size": size.size,
    "cluster": cluster.cluster,
    "contention": contention.contention,
}
WORKLOADS = USUAL | {"sorted-load": load.sorted_load, "catalog": catalog.catalog}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tools/bench/run",
        description="Runs Varve beside DuckDB and ClickHouse. Exits with 1 for a wrong answer, never for a time.",
    )
    add = parser.add_argument
    add("workloads", nargs="*", metavar="WORKLOAD", help=f"{', '.join(USUAL)} (the default), sorted-load or catalog")
    add("--quick", action="store_true", help="a hundredth of the rows and one run of each: for the answers")
    add("--only", action="append", choices=["varve", *PEERS], help="a peer left out lends its latest figures")
    add("--binary", type=Path, default=default_binary(), help="measure this binary instead of building build/varve")
    add("--keep-varve-data", action="store_true", help="reuse the tables that this binary last loaded")
    arguments = parser.parse_args()
    if unknown := set(arguments.workloads) - set(WORKLOADS):
        parser.error(f"unknown workload: {', '.join(sorted(unknown))}")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    systems = [DuckDB(), ClickHouse(), Varve(arguments.binary.resolve(), keep_data=arguments.keep_varve_data)]
    trial = Trial([system for system in systems if system.name in (arguments.only or [system.name])], arguments.quick)
    outcomes = [outcome for name in arguments.workloads or USUAL for outcome in WORKLOADS[name](trial)]
    print_table(
        f"Beside DuckDB {DuckDB.version} and ClickHouse {ClickHouse.version}, on {CORES} cores",
        ["workload", "measure", "result", "first target", "verdict"],
        [outcome.row(judge=not trial.quick) for outcome in outcomes],
        text_columns=2,
    )
    if trial.used_earlier_figures:
        print("\nSome of the peers' figures come from an earlier run: do not quote these ratios.")
    print(f"\n{trial.wrong_answers} WRONG ANSWERS." if trial.wrong_answers else "\nEvery answer equals DuckDB's.")
    return 1 if trial.wrong_answers else 0


if __name__ == "__main__":
    sys.exit(main())
