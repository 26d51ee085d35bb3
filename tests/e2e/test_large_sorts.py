"""Sorts of many runs, in memory and on disk, against DuckDB; and what spilling leaves behind."""

import csv
import json
import resource
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness.answers import difference, open_duckdb
from harness.server import Server, varve
from harness.waiting import wait_until

ROWS = 60_000
TABLE = f"""
SELECT i, (hash(i) >> 1)::BIGINT - 4000000000000000000 AS big, nullif((hash(i, 1) % 5)::BIGINT, 0) AS few,
       CASE WHEN i % 9 > 0 THEN (hash(i, 2) % 2001)::BIGINT / 8 - 125 END AS real,
       (hash(i, 3)::HUGEINT * 1000 * (i % 3 - 1))::DECIMAL(38, 0) AS wide,
       CASE WHEN i % 11 > 0 THEN 'the town of ' || hash(i, 4) % 40 END AS town,
       repeat('/é', (hash(i, 5) % 12)::INT) || left(md5(i::VARCHAR), (hash(i, 6) % 9)::INT) AS path
FROM range({ROWS}) t(i)
"""
ORDERS = [
    "big",
    "i DESC",
    "few DESC NULLS FIRST, real NULLS LAST, i",
    "town NULLS FIRST, wide DESC, i",
    "path DESC, town NULLS LAST, i",
]
EVERYTHING = "SELECT * FROM t ORDER BY big"
ENDLESS = "SELECT a.big, b.path FROM t a, t b ORDER BY 1, 2"


@pytest.fixture(scope="module")
def parquet(tmp_path_factory):
    path = tmp_path_factory.mktemp("sorts") / "t.parquet"
    with open_duckdb() as database:
        database.execute(f"COPY ({TABLE}) TO '{path}'")
    return path


@pytest.fixture(scope="module")
def duck(parquet):
    with open_duckdb() as database:
        database.execute(f"CREATE TABLE t AS FROM '{parquet}'")
        yield database


def loaded(server, parquet):
    server.post("/tables/t/rows", parquet.read_bytes())
    return server


@pytest.fixture(scope="module")
def sorter(parquet):
    with Server(parquet.with_name("data"), "--threads", "3") as server:
        yield loaded(server, parquet)


def spill_files(server, folder):
    links = []
    for descriptor in Path(f"/proc/{server.pid}/fd").iterdir():
        try:
            links.append(str(descriptor.readlink()))
        except FileNotFoundError:
            continue
    return [link for link in links if link.startswith(str(folder))]


@pytest.mark.parametrize("order", ORDERS)
def test_a_spilled_sort_gives_duckdbs_rows(sorter, duck, order):
    sql = f"SELECT * FROM t ORDER BY {order}"
    plain, spilled = sorter.sql(sql), sorter.sql(sql, memory="3MiB")
    assert difference(duck.execute(sql).fetchall(), plain.rows) is None
    assert spilled.json_rows == plain.json_rows
    assert plain.stats["spilled_bytes"] == 0 < spilled.stats["spilled_bytes"]


@pytest.mark.parametrize("cut", ["LIMIT 5 OFFSET 9000", "LIMIT 5 OFFSET 50000", "LIMIT 5 OFFSET 70000"])
def test_a_top_k_with_a_huge_limit_spills(sorter, duck, cut):
    for order in ORDERS:
        sql = f"SELECT * FROM t ORDER BY {order} {cut}"
        plain, spilled = sorter.sql(sql), sorter.sql(sql, memory="3MiB")
        assert plain.rows == spilled.rows == duck.execute(sql).fetchall()
        assert spilled.stats["spilled_bytes"] > 0 or "9000" in cut


def test_many_runs_in_memory_with_ties_and_shared_text(sorter, duck):
    rows = "SELECT town, real, i + n AS n FROM t, (VALUES (0), (1), (2), (3), (4), (5), (6), (7)) v(n)"
    for offset in (0, 250_000, 8 * ROWS - 3000):
        sql = f"SELECT town, real FROM ({rows} ORDER BY 1 DESC NULLS LAST, 2 NULLS FIRST) LIMIT 3000 OFFSET {offset}"
        assert sorter.rows(sql) == duck.execute(sql).fetchall()


def test_long_entries_of_a_dictionary_count_towards_a_run(start_server):
    server = start_server("--threads", "1")
    server.push("notes", ({"n": n, "note": f"{n // 5:05}" * 400} for n in range(40_000)))
    assert server.rows("SELECT n, note FROM notes ORDER BY n DESC OFFSET 39999", memory="12MiB") == [(0, "0" * 2000)]


@pytest.mark.parametrize("form", ["json", "ndjson", "csv", "spreadsheet"])
def test_a_result_larger_than_the_budget_streams(sorter, duck, form):
    body = sorter.request("POST", f"/sql?format={form}&memory=3MiB", EVERYTHING).checked().body
    lines = body.decode("utf-8-sig").splitlines()
    if form == "json":
        numbers = [row[0] for row in json.loads(body)["rows"]]
    else:
        numbers = [int(row["i"]) for row in (map(json.loads, lines) if form == "ndjson" else csv.DictReader(lines))]
    assert len(body) > 4 << 20
    assert numbers == [i for (i,) in duck.execute("SELECT i FROM t ORDER BY big").fetchall()]


def test_o2_a_query_that_wants_more_than_the_node_has_spills_or_fails_alone(start_server, parquet, duck):
    server = loaded(start_server("--memory", "32MiB", "--threads", "2"), parquet)
    huge = "SELECT i, n, repeat(path, 4) FROM t, (SELECT i AS n FROM t WHERE i < 5) ORDER BY big, n OFFSET 299997"
    with ThreadPoolExecutor() as pool:
        sorts = [pool.submit(server.sql, huge) for _ in range(2)]
        impossible = pool.submit(server.error, "SELECT repeat(path, 100000) FROM t ORDER BY big", memory="4MiB")
        pushed = 0
        while not all(sort.done() for sort in sorts):
            server.push("other", [{"n": pushed}])
            pushed += 1
            assert server.count("other") == pushed
    assert impossible.result().code == "memory"
    for sort in sorts:
        assert sort.result().rows == duck.execute(huge).fetchall()
        assert sort.result().stats["spilled_bytes"] > 0


@pytest.mark.parametrize("end", ["cancel", "crash"])
def test_spill_files_have_no_names_and_end_with_their_query(start_server, parquet, tmp_path, end):
    folder = tmp_path / "new" / "spill"
    server = loaded(start_server("--spill", folder), parquet)
    with ThreadPoolExecutor() as pool:
        query = pool.submit(server.error, ENDLESS, memory="8MiB", query_id="endless", timeout_ms=60_000)
        wait_until(lambda: spill_files(server, folder), "the query to spill")
        assert not list(folder.iterdir())
        if end == "crash":
            server.kill()
            assert isinstance(query.exception(), OSError)
        else:
            server.request("DELETE", "/queries/endless").checked()
            assert query.result().code == "cancelled"
            assert not spill_files(server, folder)
    assert not list(folder.iterdir())


def test_a_disk_that_takes_no_more_fails_that_query_alone(start_server, parquet, tmp_path):
    folder = tmp_path / "spill"
    server = loaded(start_server("--spill", folder), parquet)
    resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (1 << 20, resource.RLIM_INFINITY))
    error = server.error(ENDLESS, memory="8MiB")
    assert str(folder) in error.message and "--spill" in error.hint
    assert not spill_files(server, folder)
    assert len(server.rows(EVERYTHING)) == ROWS


def test_a_wrong_spill_folder_stops_the_start(tmp_path, parquet):
    done = varve("serve", "--data", tmp_path / "data", "--http", "127.0.0.1:0", "--spill", parquet, status=None)
    assert done.returncode and "cannot spill to" in done.stderr


def test_a_cluster_sorts_within_each_nodes_budget(start_cluster, parquet, duck):
    cluster = start_cluster(2, "--replicas", "1")
    for node in cluster[0], cluster[1], cluster[0]:
        loaded(node, parquet)
    for cut in "", "LIMIT 3 OFFSET 150000":
        sql = "SELECT big, path FROM {} ORDER BY path, big " + cut
        result = cluster[1].sql(sql.format("t"), memory="4MiB")
        assert result.rows == duck.execute(sql.format("t, range(3)")).fetchall()
        assert result.stats["spilled_bytes"] > 0
