"""Any node takes INSERT, CREATE TABLE AS, views and grouping sets, and every node shows a write once it is answered."""

from concurrent.futures import ThreadPoolExecutor

from differential.grouping_sets import GroupingSetsGenerator
from differential.relational_comparison import compare_relational


def test_rows_and_views_written_through_any_node(cluster):
    for part in range(6):
        cluster[part % 3].push("source", [{"n": n, "k": n % 7} for n in range(part * 3000, part * 3000 + 3000)])
    cluster[0].sql("CREATE VIEW odd AS SELECT * FROM source WHERE n % 2 = 1")
    assert cluster[1].value("CREATE TABLE t AS SELECT n, CAST(k AS DECIMAL(3,1)) AS k FROM odd") == 9_000
    assert cluster[2].value("INSERT INTO t SELECT -count(*), k FROM source GROUP BY k", exchange_rows=0) == 7

    def insert(n):
        cluster[n % 3].sql("INSERT INTO t VALUES (?, 9)", [n])
        return cluster[(n + 1) % 3].value("SELECT count(*) FROM t WHERE k = 9 AND n = ?", [n])

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(insert, range(24))) == [1] * 24
    cluster[1].sql("CREATE OR REPLACE TABLE source AS SELECT * FROM t WHERE k = 9")
    cluster[2].stop()
    cluster[2].wipe()
    cluster[2].start()
    total = sum(range(1, 18_000, 2)) - 18_000 + sum(range(24))
    for node in cluster:
        assert node.rows("SELECT count(*), sum(n) FROM t") == [(9_031, total)]
        assert node.value("SELECT count(*) FROM odd") == 12
        assert node.column_types("odd") == {"n": "BIGINT", "k": "DECIMAL(3,1)"}


def test_one_of_several_nodes_creates_a_table(cluster):
    def create(number):
        return cluster[number].value(f"CREATE TABLE IF NOT EXISTS t AS SELECT {number} AS winner")

    with ThreadPoolExecutor(3) as pool:
        stored = list(pool.map(create, range(3)))
    assert sorted(stored) == [0, 0, 1]
    assert cluster[0].rows("SELECT * FROM t") == [(stored.index(1),)]


def test_random_grouping_sets(cluster, seed, full, pytestconfig):
    replayed = pytestconfig.getoption("--query")
    numbers = range(100 if full else 15) if replayed is None else [replayed]
    replay = f"pytest tests/cluster/test_statements.py --full --seed {seed} -k grouping_sets"
    compare_relational(f"{seed} grouping sets cluster", 2, list(cluster), numbers, replay, GroupingSetsGenerator)
