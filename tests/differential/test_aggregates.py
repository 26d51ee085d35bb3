"""Random aggregates give DuckDB's answers, on one thread and several, and merged from their wire form."""

from differential.aggregates import compare_aggregates


def pytest_generate_tests(metafunc):
    tables = range(5 if metafunc.config.getoption("--full") else 2)
    metafunc.parametrize("number", tables, ids=lambda number: f"table{number:02}")


def test_random_aggregates(number, seed, full, pytestconfig, start_server):
    server = start_server("--threads", str(3 - number % 3))
    replayed = pytestconfig.getoption("--query")
    numbers = range(100 if full else 40) if replayed is None else [replayed]
    replay = f"pytest tests/differential/test_aggregates.py --full --seed {seed} -k table{number:02}"
    compare_aggregates(f"{seed} aggregates {number}", number, [server], numbers, replay)
