"""TPC-H's queries give DuckDB's answers, whatever the planner is allowed to do, and with little memory."""

import json

import pytest

from bench import tpch
from bench.data import read_queries
from harness.answers import difference
from harness.client import VarveError

QUERIES = read_queries("joins")
SMALL_QUERY_MEMORY = {0.03: "2MiB", 1: "16MiB"}


@pytest.fixture(scope="module")
def scale(full):
    return 1 if full else 0.03


@pytest.fixture(scope="module")
def answers(scale):
    with tpch.reference(scale) as database:
        return [database.execute(sql).fetchall() for sql in QUERIES]


def check(ways, answers):
    """Returns the numbers of the queries that spilled."""
    problems, spilled = [], set()
    for number, (sql, expected) in enumerate(zip(QUERIES, answers, strict=True), 1):
        for server, options in ways:
            try:
                result = server.sql(sql, **options)
            except VarveError as error:
                problems.append(f"query {number} with {options}: {error}")
                continue
            if problem := difference(expected, result.rows):
                problems.append(f"query {number} with {options}: {problem}")
            if result.stats["spilled_bytes"]:
                spilled.add(number)
    assert not problems, "\n".join(problems)
    return spilled


def give_little_memory(servers):
    for server in servers:
        server.stop()
        server.flags = [*server.flags, "--memory", "128MiB"]


def test_on_one_node(start_server, scale, answers, full):
    server = start_server("--threads", "2")
    tpch.load(server, scale)
    ways = [(server, options) for options in ({}, {"use_join_filters": False}, {"wire_fragments": True})]
    check(ways, answers)
    if full:
        give_little_memory([server])
        check([(server.start(), {})], answers)
    assert len(check([(server, {"memory": SMALL_QUERY_MEMORY[scale]})], answers)) >= 3


def test_on_three_nodes(start_cluster, scale, answers, full, tmp_path):
    cluster = start_cluster(3, "--threads", "2")
    spec = tmp_path / "spec.json"
    spec.write_text(json.dumps({"segments": {"max_rows": int(500_000 * scale)}}))
    tpch.load(cluster[0], scale, "--spec", spec)
    check([(cluster[1], {}), (cluster[2], {"broadcast_rows": 0, "exchange_rows": 0})], answers)
    if full:
        give_little_memory(cluster)
        cluster.start()
    assert len(check([(cluster[1], {} if full else {"memory": SMALL_QUERY_MEMORY[scale]})], answers)) >= 3


def test_the_plans_use_keys_and_hold_the_smaller_side(server):
    tpch.load(server, 0.01)

    def plan(number, **options):
        return [line.strip() for (line,) in server.rows(f"EXPLAIN {QUERIES[number - 1]}", **options)]

    def joins(lines):
        return [line for line in lines if " join" in line]

    for number in 2, 5, 8, 9, 17, 19, 21:
        assert all(" join on " in line for line in joins(plan(number))), number
    assert joins(plan(4))[0].startswith("Right semi join")
    assert any(line.startswith("Scan nation") and "'FRANCE'" in line for line in plan(7))
    assert [line.split(":")[0] for line in plan(14) if line.startswith("Scan")] == ["Scan part", "Scan lineitem"]

    as_written = plan(14, order_joins=False)
    assert [line.split(":")[0] for line in as_written if line.startswith("Scan")] == ["Scan lineitem", "Scan part"]
    assert not any(" where " in line for line in plan(14, push_filters=False) if line.startswith("Scan"))
