"""Every kind of join gives the same answer from disk as in memory."""

import json
import random

import pytest

from harness.client import VarveError
from harness.server import Server
from harness.waiting import wait_until

ROWS = 30_000
MEMORY = "2MiB"
PAIRS = "count(*), sum(l.id), sum(r.id), sum(l.id % 97 * (r.id % 89)), sum(length(l.note)), min(r.note), count(r.x)"
LEFT = "count(*), sum(l.id), sum(length(l.note))"

# `k` has a few rows for each value and `u` one, `few` has three values, and half of the right side's `hot` are equal.
KEYS = {
    "integer": "l.k = r.k",
    "text": "l.name = r.name",
    "several types": "l.x = r.x AND l.name = r.name AND CAST(l.k AS DECIMAL(30, 2)) = CAST(r.k AS DECIMAL(30, 2))",
    "nulls that match": "l.u IS NOT DISTINCT FROM r.u",
    "condition": "l.k = r.k AND l.note < r.note",
    "huge key": "l.hot = r.hot AND l.u < r.k",
}


def marks(test):
    return f"SELECT mark, count(*), sum(id) FROM (SELECT id, {test} AS mark FROM l) GROUP BY mark ORDER BY mark"


QUERIES = {
    **{
        f"{kind.lower()} by {name}": f"SELECT {PAIRS} FROM l {kind} JOIN r ON {on}"
        for kind in ("INNER", "LEFT", "RIGHT", "FULL")
        for name, on in KEYS.items()
    },
    **{
        f"{test.lower()} by {name}": f"SELECT {LEFT} FROM l WHERE {test} (SELECT 1 FROM r WHERE {on})"
        for test in ("EXISTS", "NOT EXISTS")
        for name, on in KEYS.items()
        if name not in ("integer", "nulls that match")
    },
    **{
        f"{kind.lower()} without keys": f"SELECT {PAIRS} FROM (SELECT * FROM l WHERE id < 9) l {kind} JOIN r "
        "ON r.u < l.id"
        for kind in ("INNER", "LEFT", "FULL")
    },
    "empty left": f"SELECT {PAIRS} FROM (SELECT * FROM l WHERE note < name AND name < note) l FULL JOIN r ON l.k = r.k",
    "single": "SELECT sum(length((SELECT note FROM r WHERE r.u = l.u)) * id) FROM l",
    "single in a huge key": "SELECT sum(length((SELECT note FROM r WHERE r.hot = l.hot AND r.id BETWEEN l.id AND l.id))"
    " * id) FROM l",
    "exists as a value": marks("EXISTS (SELECT 1 FROM r WHERE r.name = l.name)"),
    "in": marks("name IN (SELECT name FROM r WHERE name IS NOT NULL)"),
    "in, with nulls": marks("name IN (SELECT name FROM r)"),
    "in, mostly nulls": marks("u IN (SELECT CASE WHEN id % 5 = 0 THEN u END FROM r)"),
    "in, by rows": marks("(u, few) IN (SELECT coalesce(u, 0), CASE WHEN id % 700 > 0 THEN few END FROM r)"),
    "in, correlated": marks("x IN (SELECT x FROM r WHERE r.k = l.k)"),
    "in, within huge keys": marks("k IN (SELECT CASE WHEN few = 1 THEN k ELSE id END FROM r WHERE r.few = l.few)"),
    "any": marks("k > ANY (SELECT u FROM r WHERE r.hot = l.hot)"),
    **{
        f"asof {kind.lower()} on {on}": f"SELECT {PAIRS} FROM l ASOF {kind} JOIN r ON {on}"
        for kind in ("", "LEFT")
        for on in ("l.k = r.k AND l.u >= r.u", "l.few = r.few AND l.u < r.u", "l.u > r.u", "l.note <= r.note")
    },
    "rows in no order": "SELECT count(*), max(n) FROM (SELECT r.note AS n FROM l JOIN r ON l.k = r.k LIMIT 1000000)",
    "limit": "SELECT count(coalesce(note, name)) FROM (SELECT r.note, r.name FROM l JOIN r ON l.hot = r.hot LIMIT 10)",
    "top rows": "SELECT l.id, r.note FROM l JOIN r ON l.k = r.k ORDER BY l.id DESC, r.note LIMIT 5",
    "several joins": "SELECT a.few, count(*), sum(b.id), max(c.note) FROM l JOIN r a ON l.k = a.k "
    "LEFT JOIN r b ON b.u = a.id JOIN r c ON c.name = b.name GROUP BY 1 ORDER BY 1",
}


def make_rows(rng, hot_rows):
    def sometimes_null(value):
        return None if rng.random() < 0.02 else value

    unique = rng.sample(range(2 * ROWS), ROWS)
    hot = set(rng.sample(range(ROWS), hot_rows))
    for number in range(ROWS):
        k = rng.randrange(ROWS // 2)
        yield {
            "id": number,
            "k": sometimes_null(k),
            "u": unique[number] if number % 3000 else None,
            "x": sometimes_null(k % 3 / 2),
            "name": sometimes_null(f"name {k}"),
            "few": number % 3,
            "hot": -1 if number in hot else unique[number],
            "note": f"{rng.random()} {'.' * rng.randrange(40)}",
        }


@pytest.fixture(scope="module")
def server(tmp_path_factory, seed):
    rng = random.Random(seed)
    with Server(tmp_path_factory.mktemp("joins") / "data", "--threads", "2") as server:
        for table, hot_rows in ("l", 12), ("r", ROWS // 2):
            source = server.data.with_name(f"{table}.json")
            source.write_text("\n".join(map(json.dumps, make_rows(rng, hot_rows))))
            server.command("ingest", "--table", table, source)
        yield server


def check(server, sql, **options):
    plain, spilled = server.sql(sql, **options), server.sql(sql, memory=MEMORY, **options)
    assert spilled.rows == plain.rows
    assert spilled.stats["spilled_bytes"] and not plain.stats["spilled_bytes"]


@pytest.mark.parametrize("name", QUERIES)
def test_a_spilled_join_gives_the_same_answer(server, name):
    check(server, QUERIES[name], order_joins=False)


@pytest.mark.parametrize(("test", "kind"), [("EXISTS", "Right semi"), ("NOT EXISTS", "Right anti")])
@pytest.mark.parametrize("on", ["l.k = r.k", "l.hot = r.hot AND l.k > r.u"])
def test_so_does_one_that_gives_its_held_rows(server, test, kind, on):
    sql = f"SELECT count(*), sum(id), max(note) FROM r WHERE id < 12000 AND {test} (SELECT 1 FROM l WHERE {on})"
    assert kind in str(server.rows(f"EXPLAIN {sql}"))
    check(server, sql)


def test_rows_without_columns_are_counted(server):
    sql = "SELECT count(*) FROM (SELECT 1 FROM l WHERE id < 3), (SELECT 1 FROM r, (SELECT 1 FROM l WHERE id < 10))"
    assert server.value(sql, memory=MEMORY, order_joins=False) == 30 * ROWS


def test_a_second_match_in_another_pass_is_an_error(server):
    sql = f"SELECT max((SELECT note FROM r WHERE r.id < l.id OR r.id > l.id + {ROWS - 3})) FROM l WHERE id = 1"
    assert "more than one row" in server.error(sql, memory=MEMORY, order_joins=False).message


@pytest.mark.parametrize("test", ["EXISTS", "NOT EXISTS"])
def test_integer_keys_that_need_only_exist_take_a_bitmap_and_no_disk(server, test):
    sql = f"SELECT {LEFT} FROM l WHERE {test} (SELECT 1 FROM r WHERE l.k = r.k)"
    short = server.sql(sql, memory="1MiB", order_joins=False)
    assert (short.rows, short.stats["spilled_bytes"]) == (server.rows(sql), 0)


def test_spilled_keys_still_filter_the_other_side(server):
    sql = f"SELECT {PAIRS} FROM l JOIN r ON l.u = r.few"
    filtered, whole = (server.sql(sql, memory=MEMORY, order_joins=False, use_join_filters=on) for on in (True, False))
    assert filtered.rows == whole.rows
    assert 0 < filtered.stats["spilled_bytes"] < 0.7 * whole.stats["spilled_bytes"]


@pytest.mark.parametrize("name", ["full by huge key", "several joins"])
def test_a_join_that_runs_out_even_so_gives_its_memory_back(server, name):
    def in_use():
        return server.value("SELECT memory_bytes FROM sys.nodes")

    expected, before, refusals = server.rows(QUERIES[name]), in_use(), 0
    for kibibytes in 300, 450, 600, 800, 1100:
        try:
            assert server.rows(QUERIES[name], memory=f"{kibibytes}KiB", order_joins=False) == expected
        except VarveError as error:
            assert error.code == "memory"
            refusals += 1
    assert refusals
    wait_until(lambda: in_use() <= before, "the memory to come back", timeout=5)
