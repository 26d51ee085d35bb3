"""Random queries on random tables give DuckDB's answers, however the rows are stored and whichever path is taken.

The seed and its number fix a table, and with a query's number they fix the query, so any failure replays alone.
"""

import random

import pytest

from differential.comparison import compare_with_duckdb
from differential.layouts import load_layouts
from differential.tables import make_table

# Ten sizes and three levels: the first 30 tables pair each size with each level.
SIZES = [3, 40, 300, 2_500, 140_000, 9_000, 70_000, 1_000, 25_000, 300_000]
CPU_LEVELS = ["baseline", "avx2", "avx512"]
# The largest take long to load, so later tables stop just past the 65,536 rows of a bitmap's chunk.
LATER_SIZES = [size for size in SIZES if size <= 70_000]


def pytest_generate_tests(metafunc):
    if "number" in metafunc.fixturenames:
        tables = range(100 if metafunc.config.getoption("--full") else 9)
        metafunc.parametrize("number", tables, ids=lambda number: f"table{number:02}")


def test_random_queries(number, seed, full, pytestconfig, start_server, kafka, tmp_path):
    name = f"{seed} {number}"
    rng = random.Random(name)
    sizes = SIZES if number < 30 else LATER_SIZES
    table = make_table(rng, sizes[number % len(sizes)])
    server = start_server("--threads", str(rng.choice([1, 2, 4])), env={"VARVE_CPU": CPU_LEVELS[number % 3]})
    layouts = load_layouts(rng, table, server, kafka, tmp_path)
    replayed = pytestconfig.getoption("--query")
    numbers = range(200 if full else 40 if table.rows > 50_000 else 100) if replayed is None else [replayed]

    def choose_way(rng):
        options = {"use_indexes": rng.random() < 0.7, "wire_fragments": rng.random() < 0.4}
        return server, options | {"exchange_rows": rng.choice([0, 20, 50_000])}

    replay = f"pytest tests/differential --full --seed {seed} -k table{number:02}"
    compare_with_duckdb(name, table, layouts, numbers, choose_way, replay)


@pytest.mark.parametrize("level", CPU_LEVELS)
def test_the_cpu_level_asked_for_is_the_one_in_use(level, start_server):
    best = start_server(env={"VARVE_CPU": "avx512"}).get("/health")["cpu"]
    if CPU_LEVELS.index(level) > CPU_LEVELS.index(best):
        pytest.skip(f"this processor has no {level}: the random queries meant for it run on {best}")
    assert start_server(env={"VARVE_CPU": level}).get("/health")["cpu"] == level
