"""Groupings that outgrow their budget give DuckDB's answers, as they do in memory, on one node and on three."""

import json

import pytest

from harness.answers import difference, open_duckdb

ROWS = 240_000
# `k` and `s` have a group for every few rows, `hot` has one that takes half of the rows, and `few` has five.
TABLE = f"""
    SELECT (n * 7919 % 100003) * 1000003 AS k, n, n % 5 AS few, CAST(n % 1009 AS DOUBLE) / 8 AS d,
           CASE WHEN n % 11 <> 0 THEN 'a rather long text, number ' || (n * 31 % 90001) END AS s,
           CASE WHEN n % 2 = 0 THEN -1 ELSE n END AS hot, CASE WHEN n % 3 <> 0 THEN n % 70001 END AS maybe
    FROM range({ROWS}) AS numbers(n)"""

# Each grouping, and what is made of its rows: short answers that change if a group is lost, doubled or left in parts.
GROUPINGS = {
    "numbers": (
        "SELECT k, count(*) AS c, sum(n) AS a, avg(d) AS b, max(maybe) AS m, var_pop(d) AS v FROM t GROUP BY k",
        "sum(c * c), sum(a * (k % 97)), sum(b * c), count(m), sum(m), sum(v)",
    ),
    "text": (
        "SELECT s, few, count(*) AS c, min(s || n) AS m, sum(n) FILTER (WHERE d > 60) AS a FROM t GROUP BY s, few",
        "count(s), max(s), sum(c * c * few), sum(length(m)), min(m), count(a), sum(a)",
    ),
    "skew": ("SELECT hot, count(*) AS c, max(s) AS m FROM t GROUP BY hot", "max(c), sum(hot * c), count(m), min(m)"),
    "distinct rows": ("SELECT DISTINCT s, d FROM t", "count(s), sum(d), sum(length(s))"),
    "distinct values": (
        "SELECT count(DISTINCT s) AS a, sum(DISTINCT k) AS b, count(DISTINCT n) FILTER (WHERE few < 4) AS c,"
        " max(s) AS m FROM t",
        "min(a), min(b), min(c), min(m)",
    ),
    "distinct in few groups": (
        "SELECT few, count(DISTINCT s) AS a, count(DISTINCT n) AS b, avg(DISTINCT maybe) AS c FROM t GROUP BY few",
        "sum(a * few), sum(b * few), sum(c * few)",
    ),
    "distinct in many groups": (
        "SELECT hot, count(DISTINCT s) AS a, sum(DISTINCT maybe) AS b, count(*) AS c FROM t GROUP BY hot",
        "max(a), sum(a), count(b), sum(b), sum(c * c)",
    ),
    "growing states": (
        "SELECT n % 1500 AS g, median(k) AS a, string_agg(s, '' ORDER BY n) AS b,"
        " string_agg(DISTINCT s, '' ORDER BY s) AS c FROM t GROUP BY g",
        "sum(a * g), min(md5(b)), sum(length(b)), max(md5(c))",
    ),
    "union": ("SELECT s FROM t UNION SELECT s || few FROM t", "count(s), sum(length(s))"),
    "intersect": ("SELECT n, few FROM t INTERSECT SELECT maybe, few FROM t", "sum(n), sum(few)"),
    "except": ("SELECT n FROM t EXCEPT ALL SELECT maybe FROM t", "sum(n)"),
}
QUERIES = {name: f"SELECT count(*), {summary} FROM ({sql}) AS g" for name, (sql, summary) in GROUPINGS.items()}


@pytest.fixture(scope="module")
def database():
    with open_duckdb() as opened:
        opened.execute(f"CREATE TABLE t AS {TABLE}")
        yield opened


def load(server, database, directory):
    database.execute(f"COPY t TO '{directory / 't.parquet'}'")
    (directory / "spec.json").write_text(json.dumps({"segments": {"max_rows": ROWS // 6}}))
    server.command("ingest", "--table", "t", "--spec", directory / "spec.json", directory / "t.parquet")


def spilled_bytes(server, database, sql, **options):
    result = server.sql(sql, **options)
    assert not difference(database.execute(sql).fetchall(), result.rows), (sql, options)
    return result.stats["spilled_bytes"]


def budget(name, megabytes):
    """Lists are made of several copies of each batch's text."""
    return megabytes * (3 if name == "growing states" else 1) << 20


@pytest.mark.parametrize(("threads", "megabytes"), [(1, 4), (4, 16)])
def test_on_one_node(start_server, database, tmp_path, full, threads, megabytes):
    server = start_server("--threads", str(threads))
    load(server, database, tmp_path)
    for name, sql in list(QUERIES.items())[:: 1 if full or threads > 1 else 3]:
        assert spilled_bytes(server, database, sql, memory=budget(name, megabytes)) > 0, name
        assert (threads > 1 and not full) or spilled_bytes(server, database, sql) == 0, name


def test_a_partition_that_is_too_large_spills_again(start_server, database, tmp_path):
    server = start_server("--threads", "1")
    load(server, database, tmp_path)
    keys = ", ".join(f"d + n * {factor}" for factor in range(1, 9))
    sql = f"SELECT count(*), max(c) FROM (SELECT count(*) AS c FROM t GROUP BY {keys}) AS g"
    once, again = (spilled_bytes(server, database, sql, memory=memory) for memory in ("16MiB", "3MiB"))
    assert again > once * 1.5 > 0


def test_packed_rows_spill_as_they_are_until_that_will_not_do(start_server, database, tmp_path, full):
    server = start_server("--threads", "2")
    load(server, database, tmp_path)
    rows = "(SELECT n + x * 200000 AS n, few, k, s FROM t, (VALUES (0), (1), (2), (3), (4), (5)) AS v(x)) AS r"
    groupings = [
        # A little text, which stays in memory.
        f"SELECT count(*) AS a, sum(k) AS b FROM {rows} GROUP BY n, 'number ' || few",
        # Text that comes only once rows have spilled, and does not fit.
        f"SELECT count(*) AS a, sum(k) AS b FROM {rows} GROUP BY n, CASE WHEN n % 200000 > 150000 THEN s || n END",
        # DISTINCT values whose groups are too large to merge in one pass.
        f"SELECT count(DISTINCT few) AS a, var_pop(DISTINCT few) + sum(DISTINCT few) AS b FROM {rows} GROUP BY n",
    ]
    for grouping in groupings:
        for megabytes in (12, 24) if full else (12,):
            sql = f"SELECT count(*), sum(a * a), sum(b) FROM ({grouping}) AS g"
            assert spilled_bytes(server, database, sql, memory=megabytes << 20) > 0


def test_a_limit_gets_whole_groups(server, database, tmp_path):
    load(server, database, tmp_path)
    sums = dict(database.execute("SELECT k, sum(n) FROM t GROUP BY k").fetchall())
    result = server.sql("SELECT k, sum(n) FROM t GROUP BY k LIMIT 9000", memory="3MiB")
    assert result.stats["spilled_bytes"] > 0
    assert len(dict(result.rows)) == 9000 and all(sums[k] == total for k, total in result.rows)


def test_any_budget_above_the_least_is_enough(start_server, database, tmp_path, full):
    """DISTINCT values that just fit must leave room for the groups that they are then counted in, or those spill."""
    server = start_server("--threads", "2")
    load(server, database, tmp_path)
    sql = """SELECT count(*), sum(a), sum(b), sum(c) FROM (
        SELECT var_pop(DISTINCT few) AS a, sum(DISTINCT few) AS b, max(DISTINCT few) AS c FROM t GROUP BY n) AS g"""
    for megabytes in range(6, 40, 3 if full else 12):
        spilled_bytes(server, database, sql, memory=megabytes << 20)


def test_long_keys_spill_before_their_text_takes_its_next_block(server):
    server.post("/tables/t/rows", "n,k\n" + "\n".join(f"{n},k{n * 7 % 1001}" for n in range(60_000)))
    sql = "SELECT count(*) FROM (SELECT repeat(k, 30) || n, count(*) FROM t GROUP BY 1)"
    for kibibytes in range(5888, 6400, 64):
        assert server.value(sql, memory=f"{kibibytes}KiB") == 60_000


def test_a_failure_to_spill_stops_every_thread(start_server, database, tmp_path):
    folder = tmp_path / "spill"
    folder.mkdir()
    server = start_server("--threads", "4", "--spill", folder)
    load(server, database, tmp_path)
    folder.rmdir()
    for name in "numbers", "text", "distinct values":
        assert "could not spill" in server.error(QUERIES[name], memory="16MiB").message
    folder.mkdir()
    assert spilled_bytes(server, database, QUERIES["numbers"], memory="16MiB") > 0


def test_on_three_nodes(start_cluster, database, tmp_path, full):
    cluster = start_cluster(3, "--replicas", "1", "--threads", "2")
    load(cluster[0], database, tmp_path)
    join = "SELECT count(*), max(b.s), sum(a.n) FROM t AS a JOIN t AS b ON a.hot = b.n WHERE b.few = 1"
    queries = [("join", join), *QUERIES.items()][:: 1 if full else 2]
    for number, (name, sql) in enumerate(queries):
        options = {"memory": budget(name, 8), "broadcast_rows": 0, "exchange_rows": 10**9 if number % 3 == 1 else 0}
        assert spilled_bytes(cluster[number % 3], database, sql, **options) > 0, name
