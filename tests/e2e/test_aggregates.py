"""What the aggregates promise beyond single answers: exactness over segments, stated errors, and memory."""

import itertools
import math
import random
import statistics
from collections import Counter, defaultdict

import pytest

from harness.client import VarveError

WAYS = [{}, {"wire_fragments": True}, {"wire_fragments": True, "exchange_rows": 0}]


def push_in_parts(server, rows):
    for part in range(5):
        server.push("t", rows[part::5])


def test_distinct_counts_and_medians_are_exact_across_segments(server):
    rng = random.Random(1)
    # Segments share users, and have different medians. The users differ only past a double's digits.
    rows = [{"u": 2**60 + rng.randrange(9_000), "cents": rng.randrange(10 ** (3 + i % 5))} for i in range(20_000)]
    push_in_parts(server, rows)
    users, cents = ([row[name] for row in rows] for name in ("u", "cents"))
    sql = "SELECT count(DISTINCT u), count(DISTINCT cents), median(cents), percentile_disc(u, 0.5) FROM t"
    for options in WAYS:
        result = server.sql(sql, **options)
        assert result.stats["segments_scanned"] > 1
        assert result.rows == [
            (len(set(users)), len(set(cents)), statistics.median(cents), statistics.median_low(users))
        ]


def test_approximations_keep_their_bounds_and_do_not_depend_on_merging(server):
    rng = random.Random(2)
    rows = [
        {"g": i % 3, "u": f"user {i}", "x": rng.lognormvariate(0, 9) * rng.choice([-1, 1, 1])} for i in range(30_000)
    ]
    push_in_parts(server, rows)
    fractions = f"ARRAY{[i / 50 for i in range(51)]}"
    sql = f"""SELECT approx_count_distinct(u), approx_count_distinct(x), approx_percentile(x, {fractions}),
              percentile_disc(x, {fractions}) FROM t GROUP BY g ORDER BY g"""
    first, *others = (server.rows(sql, **options) for options in WAYS)
    assert all(other == first for other in others)
    for users, numbers, near, exact in first:
        assert abs(users - 10_000) <= 250
        assert abs(numbers - 10_000) <= 250
        assert near != exact
        assert all(math.isclose(a, b, rel_tol=0.004) for a, b in zip(near, exact, strict=True))


def test_repeated_values_are_counted_rather_than_kept(server):
    server.push("t", [{"i": i} for i in range(2_000)])
    sql = "SELECT median((a.i + b.i) * 1000003), approx_percentile(a.i * 2000 + b.i, 0.5) FROM t a, t b"
    result = server.sql(sql)
    ((exact, near),) = result.rows
    assert exact == 1999 * 1000003
    assert math.isclose(near, 2_000_000, rel_tol=0.004)
    assert result.stats["peak_memory_bytes"] < 4_000_000 * 8 / 4


def test_counts_of_texts_in_large_groups_follow_each_segments_dictionary(server):
    parts = [[{"g": i % 2, "s": f"text {part + i * i % (40 + part)}"} for i in range(40_000)] for part in range(3)]
    for part in parts:
        server.push("t", part)
    expected = [(Counter(row["s"] for part in parts for row in part if row["g"] == g),) for g in range(2)]
    for options in WAYS:
        assert server.rows("SELECT histogram(s) FROM t GROUP BY g ORDER BY g", **options) == expected


def test_skewness_and_kurtosis_keep_their_digits_far_from_zero(server):
    push_in_parts(server, [{"x": i * i % 101 // 3 * (i % 3)} for i in range(5_000)])
    sql = "SELECT skewness({0}), kurtosis({0}), kurtosis_pop({0}) FROM t GROUP BY x % 2 ORDER BY x % 2"
    near = server.rows(sql.format("x"))
    for options in WAYS:
        for far_row, near_row in zip(server.rows(sql.format("x + 1000000000"), **options), near, strict=True):
            assert far_row == pytest.approx(near_row, rel=1e-6)


@pytest.mark.parametrize("key", ["0", "a.i % 2", "a.i % 30", "a.i", "a.i * 100 + b.i % 100"])
def test_percentiles_of_more_values_than_the_budget_holds(start_server, key):
    server = start_server("--threads", "2")
    push_in_parts(server, [{"i": i} for i in range(1_000)])
    found = "percentile_disc((a.i * 1000 + b.i) * 7919 % 1000003, ARRAY[0, 0.5, 0.999])"
    groups = f"SELECT {found} p, count(*) n, sum(b.i) s FROM t a, t b" + ("" if key == "0" else f" GROUP BY {key}")
    sql = f"SELECT count(*), sum(n), sum(s), sum(p[1]), sum(p[2]), sum(p[3]) FROM ({groups})"
    plain, spilled = server.sql(sql), server.sql(sql, memory="4MiB")
    assert spilled.rows == plain.rows
    assert spilled.stats["spilled_bytes"] and not plain.stats["spilled_bytes"]


def test_other_summaries_spill_with_their_groups(server):
    push_in_parts(server, [{"i": i, "s": f"text {i % 37}"} for i in range(300)])
    row = """string_agg(b.s, '' ORDER BY b.i DESC), mode(b.s), approx_count_distinct(b.i), arg_max(b.s, b.i * a.i),
             round(regr_slope(b.i * 3, b.i), 6), bit_xor(b.i), window_funnel(50, b.i, b.i % 7 = 0, b.i % 11 = 0)"""
    sql = f"SELECT sum(xxhash64(text)) FROM (SELECT concat_ws('|', {row}) text FROM t a, t b GROUP BY a.i, b.i % 10)"
    plain, spilled = server.sql(sql), server.sql(sql, memory="4MiB")
    assert spilled.rows == plain.rows
    assert spilled.stats["spilled_bytes"] and not plain.stats["spilled_bytes"]


def test_funnels_find_the_longest_chain(server):
    rng = random.Random(3)
    rows = [{"u": rng.randrange(300), "at": rng.randrange(30), "step": rng.randrange(4)} for _ in range(2_500)]
    push_in_parts(server, rows)
    times = defaultdict(lambda: [[], [], [], []])
    for row in rows:
        times[row["u"]][row["step"]].append(row["at"])

    def has_chain(steps):
        return any(list(chain) == sorted(chain) and chain[-1] - chain[0] <= 12 for chain in itertools.product(*steps))

    expected = {user: sum(has_chain(steps[:count]) for count in range(1, 5)) for user, steps in times.items()}
    assert set(expected.values()) == set(range(5))
    sql = 'SELECT u, window_funnel(12, "at", step = 0, step = 1, step = 2, step = 3) FROM t GROUP BY u'
    for options in WAYS:
        assert dict(server.rows(sql, **options)) == expected


def test_any_arguments_give_an_answer_or_a_clear_error(server, seed, full):
    server.push("t", [{"ts": "2026-01-01T10:00:00Z", "n": 2**63 - 1, "x": -0.5, "s": "a", "m": 1, "a": [1, None]}, {}])
    server.push("t", [{"ts": "2026-01-02T10:00:00Z", "n": -(2**63), "x": 1e308, "s": "", "m": "x", "a": [], "b": True}])
    arguments = ["ts", "n", "x", "s", "m", "a", "b", "ts::DATE", "n::DECIMAL(38,2)", "s::BINARY", "m::JSON", "NULL"]
    arguments += ["0", "1", "0.5", "3", "'1 day'", "ARRAY[0, 1]", "ARRAY[NULL]", "'NaN'::DOUBLE", "NULL::BIGINT"]
    names = [name for (name,) in server.rows("SELECT name FROM sys.functions WHERE topic = 'Aggregates'")]
    rng = random.Random(seed)
    answered = 0
    for name in names * (60 if full else 8):
        given = ", ".join(rng.choices(arguments, k=rng.choice([1, 1, 1, 2, 2, 2, 3, 4])))
        call = f"{name}({rng.choice(['', '', 'DISTINCT '])}{given}{rng.choice(['', '', ' ORDER BY m DESC'])})"
        sql = f"SELECT {call} {rng.choice(['FROM t', 'FROM t GROUP BY b', 'OVER (ORDER BY n) FROM t'])}"
        try:
            server.rows(sql, **rng.choice(WAYS))
            answered += 1
        except VarveError as error:
            assert error.status == 400, sql
            assert "tally" not in error.message and "ranked" not in error.message, sql
    assert answered > len(names) / 2
