"""Random queries with grouping sets give DuckDB's answers, whichever way their rows are exchanged."""

from differential.grouping_sets import GroupingSetsGenerator
from differential.relational_comparison import compare_relational


def pytest_generate_tests(metafunc):
    tables = range(5 if metafunc.config.getoption("--full") else 2)
    metafunc.parametrize("number", tables, ids=lambda number: f"tables{number:02}")


def test_random_grouping_sets(number, seed, full, pytestconfig, start_server):
    server = start_server("--threads", str(1 + number % 3))
    replayed = pytestconfig.getoption("--query")
    numbers = range(300 if full else 40) if replayed is None else [replayed]
    replay = f"pytest tests/differential/test_grouping_sets.py --full --seed {seed} -k tables{number:02}"
    compare_relational(f"{seed} grouping sets {number}", number, [server], numbers, replay, GroupingSetsGenerator)
