"""EXPLAIN, profiles and sys.queries on one node."""

import re
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest

from e2e.slow_query import ENDLESS, await_state, fill_numbers
from harness.server import Server

ROWS = 60_000
GROUPS = "SELECT k, count(*) AS c FROM t WHERE n % 2 = 0 GROUP BY k ORDER BY c DESC, k LIMIT 5"


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("profiles") / "data") as server:
        lines = (f"{n},k{n * 7 % 1001},{n * 2654435761 % 2**40},{n % 7 / 4}" for n in range(ROWS))
        server.post("/tables/t/rows", "n,k,id,price\n" + "\n".join(lines))
        fill_numbers(server)
        yield server


def lines(server, sql, **options):
    return [line for (line,) in server.rows(sql, **options)]


def profile_of(server, sql, **options):
    return server.get(f"/queries/{server.sql(sql, profile=True, **options).stats['query_id']}/profile")


def totals(profile, figure):
    """Of each operator that ran, from the root down, by its first word."""
    return [
        (each["operator"].split()[0], sum(node[figure] for node in each["nodes"]))
        for each in profile["operators"]
        if each["nodes"]
    ]


def history(server, query_id):
    return server.sql(f"SELECT * FROM sys.queries WHERE query_id = '{query_id}'").records()


@pytest.mark.parametrize("wire_fragments", [False, True])
@pytest.mark.parametrize(
    ("condition", "choice"),
    [
        ("n BETWEEN 10 AND 20", "n by sorted index"),
        ("k = 'k7'", "k by inverted index"),
        ("id = 2654435761", "id by hash index"),
        ("id > 100000", "id by scan"),
        ("k = 'k7' AND n + id > 5", "k by inverted index, the rest row by row"),
    ],
)
def test_explain_names_the_indexes_and_reads_no_row(loaded, condition, choice, wire_fragments):
    result = loaded.sql(f"EXPLAIN SELECT count(*) FROM t WHERE {condition}", wire_fragments=wire_fragments)
    scans = [line for (line,) in result.rows if "Scan t" in line]
    assert scans and all(line.endswith(f" [{choice}]") for line in scans)
    assert result.stats["rows_scanned"] == 0


def test_explain_shows_no_index_when_none_may_be_used(loaded):
    assert "[row by row]" in str(lines(loaded, "EXPLAIN SELECT n FROM t WHERE k = 'k7'", use_indexes=False))


def test_explain_analyze_gives_each_operators_figures_and_the_totals(loaded):
    plan = lines(loaded, f"EXPLAIN ANALYZE {GROUPS}")
    rows = {
        above.split()[0]: int(found[1])
        for above, line in pairwise(plan)
        if (found := re.fullmatch(r" *\| rows=(\d+) time=[\d.]+ms wait=[\d.]+ms memory=[\d.]+.iB spilled=0KiB", line))
    }
    assert (rows["Scan"], rows["Aggregate"], rows["Sort"]) == (ROWS // 2, 1001 // 7, 5)
    assert re.fullmatch(r"Total: planning=[\d.]+ms queue=0.000ms run=[\d.]+ms memory=\S+ spilled=0KiB", plan[-1])


@pytest.mark.parametrize("options", [{}, {"wire_fragments": True}, {"wire_fragments": True, "broadcast_rows": 0}])
def test_a_profile_counts_the_rows_of_both_sides_of_a_join(loaded, options):
    sql = "SELECT t.k FROM t JOIN numbers m ON t.n = m.n WHERE m.n < 100"
    profile = profile_of(loaded, sql, use_join_filters=False, push_filters=False, **options)
    rows = totals(profile, "rows")
    assert sorted(count for name, count in rows if name == "Scan") == [2000, ROWS]
    assert rows[0][1] == profile["result_rows"] == 100


def test_memory_time_and_spills_go_to_the_operator_that_caused_them(loaded):
    sql = "SELECT count(*), min(b.text) FROM t a JOIN (SELECT n, repeat(k, 40) || n AS text FROM t) b ON a.n = b.n"
    roomy = profile_of(loaded, sql, order_joins=False)
    name, peak = max(totals(roomy, "peak_memory_bytes"), key=lambda each: each[1])
    assert name == "Inner" and ROWS * 100 < peak <= roomy["peak_memory_bytes"]
    assert sum(time for _, time in totals(roomy, "time_ms")) > 0
    tight = profile_of(loaded, sql, order_joins=False, memory="6MiB")
    assert [each for each in totals(tight, "spilled_bytes") if each[1]] == [("Inner", tight["spilled_bytes"])]
    assert tight["peak_memory_bytes"] <= 6 << 20


@pytest.mark.parametrize(
    ("sql", "operator", "rows"),
    [
        ("SELECT max(r) FROM (SELECT rank() OVER (ORDER BY repeat(k, 30) || n) AS r FROM t)", "Window", ROWS),
        ("SELECT repeat(k, 30) || n AS s FROM t ORDER BY s LIMIT 1 OFFSET 59000", "Sort", 59_001),
        ("SELECT max(c) FROM (SELECT repeat(k, 30) || n, count(*) AS c FROM t GROUP BY 1)", "Aggregate", ROWS),
    ],
    ids=["window", "sort", "grouping"],
)
def test_an_operator_is_measured_with_those_that_it_makes(loaded, sql, operator, rows):
    profile = profile_of(loaded, sql, memory="6MiB")
    assert (operator, rows) in totals(profile, "rows")
    assert [each for each in totals(profile, "spilled_bytes") if each[1]] == [(operator, profile["spilled_bytes"])]


def test_the_operators_spills_add_up_when_rows_wait_on_disk_for_an_exchange(loaded):
    sql = "SELECT count(DISTINCT repeat(k, 30) || n) FROM t"
    profile = profile_of(loaded, sql, memory="12MiB", wire_fragments=True, exchange_rows=0)
    assert sum(size for _, size in totals(profile, "spilled_bytes")) == profile["spilled_bytes"] > 0


def test_measuring_takes_no_memory_for_each_round_of_a_recursion(loaded):
    sql = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < 5000) SELECT max(n) FROM c"
    profile = profile_of(loaded, sql)
    assert ("Filter", 4999) in totals(profile, "rows") and profile["peak_memory_bytes"] < 1 << 20


def test_a_slow_query_has_a_profile_unasked_even_if_it_fails(loaded):
    assert loaded.error(ENDLESS, query_id="late", timeout_ms=1000).code == "timeout"
    profile = loaded.get("/queries/late/profile")
    assert (profile["state"], profile["error_code"], profile["sql"]) == ("FAILED", "timeout", ENDLESS)
    assert profile["plan_ms"] + profile["queue_ms"] + profile["run_ms"] >= 999
    assert ("Scan", 2000) in totals(profile, "rows")
    assert loaded.request("GET", "/queries/never/profile").status == 404


def test_a_query_is_listed_while_it_runs_and_afterwards(loaded):
    with ThreadPoolExecutor() as pool:
        running = pool.submit(loaded.error, ENDLESS, query_id="watched")
        await_state(loaded, "watched", "RUNNING")
        assert loaded.get("/queries/watched/profile")["state"] == "RUNNING"
        loaded.request("DELETE", "/queries/watched").checked()
        assert running.result().code == "cancelled"
    assert [each["state"] for each in history(loaded, "watched")] == ["CANCELLED"]
    stats = loaded.sql("SELECT n FROM t WHERE n < 3").stats
    (record,) = history(loaded, stats["query_id"])
    assert (record["state"], record["result_rows"], record["error"]) == ("SUCCEEDED", 3, None)
    assert all(record[name] == stats[name] for name in ["plan_ms", "run_ms", "rows_scanned"])


def test_a_flood_of_small_queries_is_forgotten_before_slow_and_failed_ones(loaded):
    message = loaded.error("SELEC 1", query_id="misspelt").message
    loaded.sql(GROUPS, query_id="profiled", profile=True)
    loaded.sql("SELECT 1", query_id="small")
    connection = loaded.connect()
    for _ in range(2500):
        connection.request("POST", "/sql", "SELECT 1")
        connection.getresponse().read()
    connection.close()
    assert [(each["state"], each["error"]) for each in history(loaded, "misspelt")] == [("FAILED", message)]
    assert loaded.get("/queries/profiled/profile")["operators"]
    assert loaded.value("SELECT count(*) FROM sys.queries WHERE NOT has_profile AND state = 'SUCCEEDED'") <= 512
    assert not [each for each in history(loaded, "small") if not each["has_profile"]]


def test_a_long_statement_is_cut_between_characters(loaded):
    for padding in "", " ":
        stats = loaded.sql(f'SELECT {padding}1 AS "{"é" * 10}", ' + ", ".join(["2 AS ééééé"] * 900)).stats
        (record,) = history(loaded, stats["query_id"])
        assert len(record["sql"].encode()) < 4200 and record["sql"].endswith("...")


@pytest.mark.parametrize(
    ("sql", "parameters"),
    [
        ("SELECT n FROM t WHERE k = ?", ["hunter2"]),
        ("SELECT CAST(k || ? AS BIGINT) FROM t", ["hunter2"]),
        ("SELECT n AS password FROM t WHERE k = 'hunter2'", []),
        ("SELECT n FROM t -- token: hunter2", []),
        ("SELECT n FROM t WHERE k = 'https://user:hunter2@host/'", []),
        ("SELECT n FROM t WHERE k IN ('s3://lake/x?signature=hunter2', 'b')", []),
        ("SET secret = hunter2; SELECT 1", []),
        ("SELECT api_key, 'hunter2", []),
        ("SELECT n FROM t WHERE k = 'hunter2'" + " " * 5000 + "ORDER BY n -- password", []),
    ],
    ids=range(9),
)
def test_secrets_are_not_remembered(loaded, sql, parameters):
    options = {"query_id": "guarded", "profile": True}
    loaded.request("POST", "/sql", {"sql": sql, "parameters": parameters, "options": options})
    profile = loaded.get("/queries/guarded/profile")
    assert profile["sql"][:6] == sql[:6]
    assert "hunter2" not in str(profile) + str(loaded.rows("SELECT * FROM sys.queries"))


def test_a_views_secret_is_not_remembered(loaded):
    loaded.sql("CREATE VIEW signed AS SELECT n FROM t WHERE k = 'https://user:hunter2@host/'")
    assert "hunter2" not in str(profile_of(loaded, "SELECT * FROM signed")) + str(
        loaded.rows("SELECT * FROM sys.queries")
    )
