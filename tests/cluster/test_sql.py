"""The SQL logic tests, and random queries against DuckDB, through each node of a cluster whose rows are spread out."""

import random

import pytest

from differential.aggregates import compare_aggregates
from differential.comparison import compare_with_duckdb
from differential.layouts import load_layouts
from differential.relational_comparison import compare_relational
from differential.tables import make_table
from harness.stream import Stream
from sql.logic_runner import FILES, run_logic_file

EXCHANGES = [{}, {"exchange_rows": 0, "broadcast_rows": 0}, {"exchange_rows": 2}, {"exchange_rows": 200}]
PARTITIONS = 6
SIZES = [2_500, 300, 25_000, 140_000, 9_000, 40, 70_000, 1_000]


def pytest_generate_tests(metafunc):
    if "number" in metafunc.fixturenames:
        tables = range(24 if metafunc.config.getoption("--full") else 2)
        metafunc.parametrize("number", tables, ids=lambda number: f"table{number:02}")


@pytest.mark.parametrize("state", ["live", "sealed"])
def test_logic(state, start_cluster, kafka, full, seed):
    cluster = start_cluster(3, "--replicas", "1")
    rng = random.Random(f"{seed} {state}")
    ways = [(node, options) for node in cluster for options in EXCHANGES[: None if full else 2]]

    def open_stream(table, **spec):
        return Stream(rng.choice(cluster), kafka, table, PARTITIONS, **spec)

    def send(feed, messages):
        """One at a time, since their order decides that of the columns. Empty messages fill the partitions before."""
        for number, message in enumerate(messages):
            feed.send([None] * (number % PARTITIONS) + [message])
            if state == "sealed":
                feed.flush()

    servers = []
    for name in FILES if full else sorted({"aggregate/grouping.test", *rng.sample(FILES, 2)}):
        results = run_logic_file(name, ways, open_stream, send)
        servers += [result.stats["servers"] for result in results if result.stats["segments_scanned"]]
        for (view,) in cluster[0].rows("SELECT table_name FROM information_schema.views"):
            rng.choice(cluster).sql(f'DROP VIEW "{view}"')
        for table in cluster[0].tables():
            rng.choice(cluster).sql(f'DROP TABLE "{table}"')
    assert sum(count > 1 for count in servers) > len(servers) / 3, "too few answers came from several servers"


def test_random_queries(number, seed, full, pytestconfig, start_cluster, kafka, tmp_path):
    name = f"{seed} cluster {number}"
    rng = random.Random(name)
    table = make_table(rng, SIZES[number % len(SIZES)])
    cluster = start_cluster(3, "--replicas", str(1 + number % 2), "--threads", str(rng.choice([1, 2, 4])))
    layouts = load_layouts(rng, table, rng.choice(cluster), kafka, tmp_path)
    first = table.columns[0].name
    for node in cluster:
        scans = [node.sql(f"SELECT count(DISTINCT {first}) FROM {layout}") for layout in layouts]
        assert max(scan.stats["servers"] for scan in scans) > 1

    def choose_way(rng):
        return rng.choice(cluster), {"use_indexes": rng.random() < 0.7, **rng.choice(EXCHANGES)}

    replayed = pytestconfig.getoption("--query")
    numbers = range(200 if full else 25) if replayed is None else [replayed]
    replay = f"pytest tests/cluster/test_sql.py --full --seed {seed} -k table{number:02}"
    compare_with_duckdb(name, table, layouts, numbers, choose_way, replay)


def test_random_relational_queries(number, seed, full, pytestconfig, start_cluster):
    cluster = start_cluster(3, "--replicas", str(1 + number % 2))
    replayed = pytestconfig.getoption("--query")
    numbers = range(400 if full else 20) if replayed is None else [replayed]
    replay = f"pytest tests/cluster/test_sql.py --full --seed {seed} -k 'relational and table{number:02}'"
    compare_relational(f"{seed} relational cluster {number}", number + 1, list(cluster), numbers, replay)


def test_random_aggregates(seed, full, pytestconfig, start_cluster):
    replayed = pytestconfig.getoption("--query")
    numbers = range(100 if full else 20) if replayed is None else [replayed]
    replay = f"pytest tests/cluster/test_sql.py --full --seed {seed} -k random_aggregates"
    cluster = start_cluster(3, "--replicas", "1")
    compare_aggregates(f"{seed} aggregates cluster", 0, list(cluster), numbers, replay)
    assert cluster[0].sql("SELECT median(id) FROM t").stats["servers"] > 1


def test_a_percentile_of_more_values_than_a_node_may_hold(start_cluster):
    cluster = start_cluster(2, "--replicas", "1")
    for part in range(20):
        cluster[0].push("t", [{"i": i} for i in range(part, 1_500, 20)])
    sql = "SELECT count(*), median(a.i * 1500 + b.i) FROM t a, t b"
    assert "Partial aggregate" in str(cluster[0].rows(f"EXPLAIN {sql}"))
    result = cluster[0].sql(sql, memory="8MiB")
    assert result.rows == [(1500**2, (1500**2 - 1) / 2)]
    assert result.stats["spilled_bytes"]
    assert result.stats["servers"] == 2
