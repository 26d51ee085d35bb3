"""Windows over ten times their budget give the answer that they give in memory, and so do their shortcuts."""

import pytest

from harness.server import Server

ROWS = 100_000
MEMORY = "2MiB"
# About 220 bytes a row. `few` has three values, and `name` one for every four rows.
TABLE = f"""
CREATE TABLE t AS
WITH d(n) AS (VALUES 0, 1, 2, 3, 4, 5, 6, 7, 8, 9),
     ids(id) AS (SELECT (((a.n * 10 + b.n) * 10 + c.n) * 10 + e.n) * 10 + f.n FROM d a, d b, d c, d e, d f)
SELECT id, id % 3 AS few, id * 7919 % {ROWS} AS place, 'name ' || id * 31 % {ROWS // 4} AS name,
       CASE WHEN id % 11 > 0 THEN id * 13 % 1000 END AS n, repeat(md5(id::VARCHAR), 5) AS note
FROM ids
"""
RUNNING = "coalesce(lag(n, 70) OVER o, 0) + lead(n, 2, 0) IGNORE NULLS OVER o + sum(n) OVER o + ascii(min(note) OVER o)"
CALLS = {
    "ranks": "rank() OVER (ORDER BY few) + 3 * dense_rank() OVER (ORDER BY few)",
    "shares": "row_number() OVER o + ntile(7) OVER o + floor(999 * percent_rank() OVER o + 99 * cume_dist() OVER o)",
    "running": f"{RUNNING} + nth_value(n, 3) OVER o + last_value(n) IGNORE NULLS OVER o",
    "bounded": "max(n) OVER (o ROWS BETWEEN 50 PRECEDING AND 50 FOLLOWING)"
    " + count(DISTINCT n) OVER (o ROWS 90 PRECEDING)"
    " + sum(n) OVER (o RANGE BETWEEN 99 PRECEDING AND 9 FOLLOWING EXCLUDE GROUP)",
}
TO_THE_END = "AND UNBOUNDED FOLLOWING"
# Each needs to know the end of its partition.
LOOKING_AHEAD = {
    "totals": "sum(n) OVER w + count(*) OVER w + ascii(max(note) OVER w) + floor(stddev(n) OVER w)",
    "shares": CALLS["shares"],
    "values": f"ascii(last_value(note) OVER (o ROWS BETWEEN UNBOUNDED PRECEDING {TO_THE_END}))"
    f" + first_value(CASE WHEN place % 30000 = 0 THEN id END) IGNORE NULLS"
    f" OVER (o ROWS BETWEEN 1 FOLLOWING {TO_THE_END})"
    f" + nth_value(n, 3) IGNORE NULLS OVER (o ROWS BETWEEN 1 PRECEDING {TO_THE_END}) + lag(id, 9, 0) OVER o",
    "rests": f"sum(n) OVER (o RANGE BETWEEN 9 PRECEDING {TO_THE_END} EXCLUDE GROUP)"
    f" + ascii(substr(min(note) OVER (o ROWS BETWEEN CURRENT ROW {TO_THE_END}), 9))"
    f" + bit_xor(id) OVER (o ROWS BETWEEN UNBOUNDED PRECEDING {TO_THE_END} EXCLUDE CURRENT ROW)",
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("windows") / "data", "--threads", "2") as server:
        server.sql(TABLE)
        yield server


def digest(call, partition="", qualify=""):
    windows = f"WINDOW w AS ({partition}), o AS (w ORDER BY place)"
    rows = f"SELECT id, note, {call} AS x FROM t {windows} {qualify}"
    return f"SELECT count(*), count(x), sum(x * (id % 97)), sum(ascii(note)) FROM ({rows})"


def check_spilled(server, sql, **options):
    plain, spilled = server.sql(sql), server.sql(sql, memory=MEMORY, **options)
    assert spilled.rows == plain.rows
    assert spilled.stats["spilled_bytes"] and not plain.stats["spilled_bytes"]


@pytest.mark.parametrize("name", CALLS)
def test_one_partition_streams(server, name):
    check_spilled(server, digest(CALLS[name]))


@pytest.mark.parametrize("partition", ["", "PARTITION BY id % 50 > 0"], ids=["one", "two"])
@pytest.mark.parametrize("name", LOOKING_AHEAD)
def test_long_partitions_are_set_aside(server, name, partition):
    call = LOOKING_AHEAD[name]
    check_spilled(server, digest(call, partition), shorten_windows=False)
    # A shift by a column has the window hold each partition whole, which is the plain path.
    held_whole = f"{call} + 0 * lag(id, few, 0) OVER {'w' if name == 'totals' else 'o'}"
    assert server.rows(digest(call, partition)) == server.rows(digest(held_whole, partition))


def test_a_total_is_rounded_alike_for_all_rows(server):
    sql = "SELECT count(DISTINCT x), min(note) FROM (SELECT note, sum(1 / (id + 1e0)) OVER () AS x FROM t)"
    assert server.rows(sql, memory=MEMORY, shorten_windows=False)[0][0] == 1


def test_rows_without_columns_are_set_aside(server):
    rows = "SELECT count(*) OVER () AS total, ntile(3) OVER () AS third FROM t a, (VALUES 1, 2, 3, 4, 5, 6) b"
    sql = f"SELECT min(total), max(total), sum(third) FROM ({rows})"
    assert server.rows(sql) == server.rows(sql, memory="1MiB") == [(6 * ROWS, 6 * ROWS, 12 * ROWS)]


def test_a_running_extreme_keeps_its_text_across_chunks(server):
    rising = "lpad((id - id % 700)::VARCHAR, 6, '0')"
    rows = f"SELECT {rising} AS own, max(CASE WHEN id % 700 = 0 THEN {rising} END) OVER (ORDER BY id) AS most FROM t"
    assert server.rows(f"SELECT count(*) FROM ({rows}) WHERE own = most") == [(ROWS,)]


def test_many_partitions_spill(server):
    check_spilled(server, digest(RUNNING, "PARTITION BY name"))


@pytest.mark.parametrize("partition", ["few", "n"])
def test_partitions_on_threads_are_as_on_one(server, partition):
    sql = digest(RUNNING, f"PARTITION BY {partition}")
    # A LIMIT takes its rows from one thread.
    assert server.rows(sql) == server.rows(sql[:-1] + f" LIMIT {ROWS})")


@pytest.mark.parametrize(
    ("call", "kept"),
    [
        ("row_number() OVER (PARTITION BY name ORDER BY id DESC)", 1),
        ("row_number() OVER (PARTITION BY name ORDER BY id DESC)", 2),
        ("row_number() OVER (PARTITION BY few ORDER BY n NULLS FIRST, id)", 40),
        ("rank() OVER (PARTITION BY n, few ORDER BY note DESC)", 2),
        ("rank() OVER (ORDER BY n / 7 DESC)", 700),
    ],
)
def test_first_ranks_are_found_without_sorting_all(server, call, kept):
    sql = digest(call, qualify=f"QUALIFY x <= {kept}")
    assert (f"keeping {kept}" if kept > 1 else "max(id)") in str(server.rows(f"EXPLAIN {sql}"))
    expected = server.rows(sql, shorten_windows=False)
    assert server.rows(sql) == expected
    assert server.rows(sql, memory="10MiB", wire_fragments=True) == expected


@pytest.mark.parametrize("partition", ["", "PARTITION BY n, few"])
def test_whole_partitions_are_grouped(server, partition):
    sql = digest("sum(id) OVER w + count(DISTINCT few) OVER w + quantile_disc(place, 0.5) OVER w", partition)
    assert "Window" not in str(server.rows(f"EXPLAIN {sql}"))
    assert server.rows(sql) == server.rows(sql, shorten_windows=False)


def test_filters_and_exchanges_follow_the_partition(server):
    sql = "SELECT * FROM (SELECT few, id, lag(n) OVER (PARTITION BY few ORDER BY id) FROM t) WHERE few = 1 AND id = 7"
    for exchange_rows, exchange in (0, "Exchange by hash of few"), (ROWS, "Gather"):
        plan = [
            line.strip() for (line,) in server.rows(f"EXPLAIN {sql}", wire_fragments=True, exchange_rows=exchange_rows)
        ]
        window = next(place for place, line in enumerate(plan) if line.startswith("Window"))
        assert plan[window - 1].startswith("Filter id = 7") and plan[window + 1].startswith(exchange), plan
        assert "where few = 1" in plan[-2]
