"""Random queries on a MIXED column give what docs/sql.md says, however it is stored. DuckDB has no such type."""

import functools
import heapq
import operator
import random
from collections import Counter

from harness.stream import Stream

WORDS = ["", "n/a", "NA", "none", "né", "z", "5", "-3", "12", "2.5"]
COMPARISONS = {"=": operator.eq, "<>": operator.ne, "<": operator.lt, ">=": operator.ge, ">": operator.gt}


@functools.lru_cache(None, typed=True)
def number_in(value):
    """A number, or text that spells one."""
    try:
        return None if value is None or isinstance(value, bool) else float(value) if isinstance(value, str) else value
    except ValueError:
        return None


@functools.lru_cache(None, typed=True)
def rank(value):
    """Numbers, then text, then booleans. It also keeps True apart from 1."""
    return (3, 0) if value is None else (2 if isinstance(value, bool) else 1 if isinstance(value, str) else 0, value)


def ranked(rows):
    return [list(map(rank, row)) for row in rows]


def draw_number(rng):
    return rng.choice([rng.randint(-5, 15), rng.randint(-20, 60) / 4])


def draw_values(rng, count):
    """Each stretch has its own kinds, so some segments hold only one."""
    kinds = [
        lambda: rng.randint(-5, 15),
        lambda: draw_number(rng),
        lambda: rng.randrange(-(10**9), 10**9),
        lambda: rng.choice(WORDS),
        lambda: rng.random() < 0.5,
        lambda: None,
    ]
    values = [1, "n/a"]
    while len(values) < count:
        some = rng.sample(kinds, rng.choice([1, 1, 2, 4, 6]))
        values += [rng.choice(some)() for _ in range(rng.randint(1, count // 3))]
    return values[:count]


def on_number(test):
    return lambda value: None if number_in(value) is None else test(number_in(value))


def on_value(test):
    return lambda value: None if value is None else test(value)


def as_text(value):
    return value if isinstance(value, str) else str(value).lower().removesuffix(".0")


def draw_condition(rng):
    """SQL, and a function that gives True, False or None."""
    low, high = sorted([draw_number(rng), draw_number(rng)])
    word, other = rng.sample(WORDS[:6], 2)
    symbol, compare = rng.choice(list(COMPARISONS.items()))
    sql, test = rng.choice(
        [
            (f"m {symbol} {low}", on_number(lambda n: compare(n, low))),
            (f"m + 1 {symbol} {low}", on_number(lambda n: compare(n + 1, low))),
            (f"m BETWEEN {low} AND {high}", on_number(lambda n: low <= n <= high)),
            (f"m IN ({low}, {high}, 5)", on_number(lambda n: n in (low, high, 5))),
            (f"m {symbol} '{word}'", on_value(lambda v: compare(rank(v), rank(word)))),
            (f"m IN ('{word}', '{other}')", on_value(lambda v: v in (word, other))),
            ("m = '5'", on_value(lambda v: v in (5, "5"))),
            ("m = true", on_value(lambda v: v is True)),
            ("m LIKE 'n%'", on_value(lambda v: as_text(v).startswith("n"))),
            ("m LIKE '%5'", on_value(lambda v: as_text(v).endswith("5"))),
            (f"CAST(m AS VARCHAR) {symbol} '2'", on_value(lambda v: compare(as_text(v), "2"))),
            ("m IS NULL", lambda v: v is None),
        ]
    )
    return (f"NOT ({sql})", lambda v: None if test(v) is None else not test(v)) if rng.random() < 0.3 else (sql, test)


def draw_query(rng, values):
    """Only the answer to the query that is drawn is worked out."""
    condition, test = draw_condition(rng)
    passes = functools.lru_cache(None, typed=True)(test)
    kept = [(i, value) for i, value in enumerate(values) if passes(value)]
    present = [value for _, value in kept if value is not None]
    limit = rng.choice([1, 7, 100])
    where = f"FROM {{}} WHERE {condition}"
    match rng.randrange(8):
        case 0:
            return f"SELECT count(*), sum(id) {where}", [(len(kept), sum(i for i, _ in kept) if kept else None)]
        case 1 | 2 as shape:
            counts = sorted(Counter(rank(value) for _, value in kept).items())
            groups = [(None if kind == 3 else value, count) for (kind, value), count in counts]
            if shape == 1:
                return f"SELECT m, count(*) {where} GROUP BY m ORDER BY m", groups
            return f"SELECT DISTINCT m {where} ORDER BY m", [(value,) for value, _ in groups]
        case 3:
            first = heapq.nsmallest(limit, kept, key=lambda row: rank(row[1]))
            return f"SELECT id, m {where} ORDER BY m, id LIMIT {limit}", first
        case 4:
            last = heapq.nlargest(limit, kept, key=lambda row: (row[1] is not None, rank(row[1]), row[0]))
            return f"SELECT id, m {where} ORDER BY m DESC, id DESC LIMIT {limit}", last
        case 5:
            ranks = set(map(rank, present))
            extremes = (min(ranks)[1], max(ranks)[1]) if ranks else (None, None)
            return f"SELECT min(m), max(m), count(DISTINCT m) {where}", [(*extremes, len(ranks))]
        case 6:
            numbers = [n for n in map(number_in, present) if n is not None]
            return f"SELECT sum(m), count(m) {where}", [(sum(numbers) if numbers else None, len(present))]
    sql = f"SELECT CASE WHEN {condition} THEN m ELSE 'other' END FROM {{}} WHERE id % 97 = 0 ORDER BY id"
    return sql, [(value if test(value) else "other",) for value in values[::97]]


def pytest_generate_tests(metafunc):
    metafunc.parametrize("number", range(30 if metafunc.config.getoption("--full") else 1))


def test_s1_mixed_values_in_every_operator(number, seed, server, kafka):
    rng = random.Random(f"{seed} {number}")
    values = draw_values(rng, [9_000, 50, 80_000][number % 3])
    records = [{"id": i, "m": value} for i, value in enumerate(values)]
    Stream(server, kafka, "live").send(records)
    server.push("one", records)
    Stream(server, kafka, "many", segments={"max_rows": len(values) // 7, "sort_by": ["m"]}).send(records)
    for _ in range(200):
        sql, expected = draw_query(rng, values)
        for table in ("live", "one", "many"):
            options = {"use_indexes": rng.random() < 0.6, "wire_fragments": rng.random() < 0.4}
            rows = server.rows(sql.format(table), **options)
            assert ranked(rows) == ranked(expected), (sql.format(table), options)
