"""Each of the planner's switches changes the plan and not the answer, and large statements keep small plans."""

import pytest

JOIN = "SELECT count(*) FROM small s JOIN large l ON s.k = l.k"


@pytest.fixture
def tables(server):
    server.push("small", [{"k": k} for k in range(5)])
    server.push("large", [{"id": n, "k": n % 7} for n in range(200)])


def plan(server, sql, **options):
    return "\n".join(line for (line,) in server.rows(f"EXPLAIN {sql}", **options))


def test_each_switch_changes_the_plan_and_not_the_answer(server, tables):
    named = "WITH w AS (SELECT k FROM small) SELECT count(*) FROM w a JOIN w b USING (k)"
    cases = [
        ("swap_join_sides", "SELECT count(*) FROM small s LEFT JOIN large l ON s.k = l.k", "Right join", "Left join"),
        ("use_hash_joins", JOIN, "join on", "join where"),
        ("pull_up_correlations", "SELECT sum((SELECT max(id) FROM large WHERE k = s.k)) FROM small s", "", "DISTINCT"),
        ("inline_named_queries", named, "", "Read w"),
        ("use_partial_aggregates", "SELECT k, count(*) FROM large GROUP BY k ORDER BY k", "artial", ""),
        ("shorten_windows", "SELECT id FROM large QUALIFY rank() OVER (ORDER BY id) < 3", "keeping 2", ""),
        ("use_top_k", "SELECT id FROM large ORDER BY id DESC LIMIT 3", "keeping 3", ""),
    ]
    for switch, sql, when_on, when_off in cases:
        ways = [{switch: value, "wire_fragments": True} for value in (True, False)]
        on, off = (plan(server, sql, **options) for options in ways)
        assert not when_on or (when_on in on and when_on not in off), (switch, on, off)
        assert not when_off or (when_off in off and when_off not in on), (switch, on, off)
        assert server.rows(sql, **ways[0]) == server.rows(sql, **ways[1]), switch


def test_a_named_query_is_kept_only_if_its_rows_could_differ(server, tables):
    def is_kept(query):
        return "Read w" in plan(server, f"WITH w(n) AS ({query}) SELECT * FROM w UNION ALL SELECT * FROM w")

    assert not is_kept("SELECT sum(id) FROM large GROUP BY k")
    assert is_kept("SELECT sum(id / 3) FROM large GROUP BY k")
    assert is_kept("SELECT id FROM large ORDER BY k LIMIT 3")
    assert is_kept("SELECT row_number() OVER () FROM large")


def test_kept_rows_spill(server):
    server.push("t", [{"id": n} for n in range(1_000)])
    rows = (
        "SELECT a.id * 1000 + b.id AS n, random() AS r, 'the text of row ' || a.id AS s FROM t a, t b WHERE b.id < 200"
    )
    totals = "SELECT count(*), sum(n), sum(length(s)), min(r), max(r) FROM w"
    result = server.sql(f"WITH w AS ({rows}) {totals} UNION ALL {totals}", memory="4MiB")
    first, second = result.rows
    assert first == second
    assert first[:3] == (200_000, 99_919_900_000, 3_778_000)
    assert result.stats["spilled_bytes"]


def test_an_endless_recursion_ends(server):
    endless = "WITH RECURSIVE t(n) AS (SELECT 1 UNION ALL SELECT n FROM t{}) SELECT count(*) FROM t"
    assert "after 100000 rounds" in server.error(endless.format("")).message
    assert server.error(endless.format(", (VALUES (1), (2)) v"), memory="8MiB").code == "memory"


def test_many_conditions_do_not_lead_to_joins_without_keys(server, tables):
    count = 24
    tests = [f"t{i}.id = t{i + 1}.id" for i in range(count - 1)]
    tests += [f"t{i}.k <= t{j}.k" for i in range(count) for j in range(i)]
    sql = f"SELECT count(*) FROM {', '.join(f'large t{i}' for i in range(count))} WHERE {' AND '.join(tests)}"
    assert plan(server, sql).count(" join on ") == count - 1
    assert server.value(sql) == 200


def test_a_large_condition_is_not_copied_into_each_branch_of_a_long_union(server, tables):
    union = " UNION ALL ".join(["SELECT id, k FROM large"] * 300)
    terms, values = " OR ".join(f"id - {n} = k" for n in range(1_000)), ", ".join(map(str, range(0, 99_000, 2)))
    for condition, copies in (terms, 0), (f"id IN ({values})", 0), ("id = 1", 300):
        assert plan(server, f"SELECT count(*) FROM ({union}) WHERE {condition}").count(" where ") == copies


def test_decimals_of_any_scales_are_compared_as_decimals(server, tables):
    sql = "SELECT k FROM large GROUP BY k HAVING sum(id) > (SELECT sum(id) * 0.145 FROM large) ORDER BY k"
    assert "MIXED" not in plan(server, sql)
    assert server.rows(sql) == [(2,), (3,)]
