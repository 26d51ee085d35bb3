"""Windows over enough rows to fill many chunks and threads give DuckDB's answers, in memory and spilled."""

import random
from datetime import datetime, timedelta
from decimal import Decimal

import pytest

from differential.comparison import disagreement
from differential.queries import Query
from differential.sql import Sql, compose, joined
from differential.tables import Column, Table
from differential.windows import Windows
from harness.answers import open_duckdb

KINDS = {"id": "BIGINT", "k": "BIGINT", "j": "BIGINT", "f": "DOUBLE", "m": "DECIMAL", "s": "VARCHAR", "ts": "TIMESTAMP"}
COLUMNS = [Sql(name, name, kind) for name, kind in KINDS.items()]
ROWS = 15_000


def make_table(rng, rows):
    def values(make, spread, nulls):
        return [None if rng.random() < nulls else make(rng.randrange(spread)) for _ in range(rows)]

    columns = {
        "id": list(range(rows)),
        "k": values(int, 2, 0.1),
        "j": values(int, rows // 10, 0),
        "f": values(lambda number: number / 2, 3_000, 0.02),
        "m": values(lambda number: Decimal(number * 5).scaleb(-1), 40, 0.9),
        "s": values(lambda number: f"the text {number}", 200, 0.3),
        "ts": values(lambda number: datetime(2026, 1, 1) + timedelta(minutes=number), 200 * 24 * 60, 0.01),
    }
    return Table(rows, [Column(name, KINDS[name], column, "", 9, 1) for name, column in columns.items()])


def load(server, database, table):
    database.execute("SET threads = 1")
    database.from_arrow(table.arrow()).create("t")
    server.sql(f"CREATE TABLE t ({', '.join(f'{column.name} {column.sql_type}' for column in table.columns)})")
    server.push("t", table.json_lines())


def check(server, database, select, **options):
    """A sample of the rows is enough, since an error at the end of a chunk is carried into the next."""
    sql = compose("SELECT * FROM ({0}) WHERE id % 41 = 0 ORDER BY id", select)
    rows = database.execute(sql.duck).fetchall()
    query = Query(sql.varve, [], sql.duck, list(range(len(database.description))))
    problem = disagreement(server, query, "", options, query.comparable(rows))
    assert not problem, f"{sql.varve}\noptions: {options}\n{problem}"


def test_random_windows(seed, full, start_server):
    server, rng = start_server("--threads", "2"), random.Random(f"{seed} windows")
    with open_duckdb() as database:
        load(server, database, make_table(rng, ROWS))
        for _ in range(200 if full else 20):
            windows = Windows(rng, COLUMNS[1:], COLUMNS[:1], steps=(0, 1, 3, 50, 700))
            calls = [windows.call(rng.choice(list(KINDS.values()))) for _ in range(rng.randint(1, 3))]
            items = joined(", ", [compose("{0} AS c{1}", call, place) for place, call in enumerate(calls)])
            qualify = windows.qualify() if rng.random() < 0.1 else ""
            if "DISTINCT" in (text := compose("{0}{1}", items, qualify).duck) and "EXCLUDE" in text:
                continue  # DuckDB reads each such frame anew, which can take minutes.
            # A small budget makes small chunks.
            options = {"memory": 2 << 20, "shorten_windows": False} if rng.random() < 0.5 else {}
            check(server, database, compose("SELECT id, {0} FROM t{1}", items, qualify), **options)


MOVING = "(PARTITION BY k ORDER BY id ROWS BETWEEN 30 PRECEDING AND 8 FOLLOWING)"
RUNNING = "(PARTITION BY j % 100 ORDER BY ts)"
AROUND = "(PARTITION BY j % 50 ORDER BY m GROUPS BETWEEN 3 PRECEDING AND 2 FOLLOWING EXCLUDE TIES)"
REST = "(ORDER BY id ROWS BETWEEN 5 PRECEDING AND UNBOUNDED FOLLOWING)"
# Each with DuckDB's spelling, where it has another or leaves ties to chance.
AGGREGATES = {
    "median(f)": None,
    "quantile_cont(j, 0.9)": None,
    "quantile_cont(f, [0.75, 0.25])": None,
    "quantile_disc(s, 0.5)": None,
    "percentile_disc(0.25) WITHIN GROUP (ORDER BY j DESC)": "-quantile_disc(-j, 0.25)",
    "count(DISTINCT s)": None,
    "approx_count_distinct(j)": "count(DISTINCT j)",
    "sum(DISTINCT f)": None,
    "avg(DISTINCT m)": None,
    "stddev(f)": None,
    "covar_pop(f, j)": None,
    "bit_xor(j)": None,
    "arg_max(j, id)": None,
}


@pytest.mark.parametrize("window", [MOVING, RUNNING, AROUND, REST], ids=["moving", "running", "around", "rest"])
def test_each_kind_of_aggregate(window, seed, start_server):
    server = start_server()
    with open_duckdb() as database:
        load(server, database, make_table(random.Random(seed), 6_000))
        for call, duck in AGGREGATES.items():
            select = f"SELECT id, {{}} OVER {window} FROM t"
            check(server, database, Sql(select.format(call), select.format(duck or call)))


def test_frames_agree_with_subqueries(seed, server):
    """For the aggregates whose ties or form are Varve's own."""
    with open_duckdb() as database:
        load(server, database, make_table(random.Random(seed), 300))
    modes = ["mode(s)", "mode(k)", "mode() WITHIN GROUP (ORDER BY j DESC)"]
    for call in [*modes, "histogram(k)", "median(DISTINCT j)", "var_pop(DISTINCT j)", "array_agg(s ORDER BY id DESC)"]:
        over = server.rows(f"SELECT {call} OVER (ORDER BY id ROWS 20 PRECEDING) FROM t ORDER BY id")
        inside = f"SELECT {call} FROM t WHERE id BETWEEN o.id - 20 AND o.id"
        expected = server.rows(f"SELECT ({inside}) FROM t o ORDER BY id")
        assert [row[0] for row in over] == [pytest.approx(x) if type(x) is float else x for (x,) in expected], call
