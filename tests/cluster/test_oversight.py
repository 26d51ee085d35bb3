"""Profiles, the queue and the stopping of work, across nodes."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from cluster.days import TOTAL, all_placed, load_days, nodes_of
from e2e.slow_query import await_state
from harness.cluster import Cluster
from harness.metrics import Metrics
from harness.waiting import wait_until

SLOW_TEST = "length(replace(repeat('ab', 300 + a.n % 2), 'a', CAST(b.n AS VARCHAR))) = 0"
ENDLESS = f"SELECT count(*) FROM t a, t b WHERE {SLOW_TEST}"


@pytest.fixture(scope="module")
def nodes(tmp_path_factory, zookeeper):
    """Two servers that are brokers too, and a node that is only a broker."""
    flags = ("--replicas", "1", "--max-heavy", "1")
    with Cluster(tmp_path_factory.mktemp("oversight") / "cluster", zookeeper, 2, *flags) as cluster:
        broker = cluster.add_node("--roles", "broker")
        load_days(broker)
        wait_until(lambda: all_placed(broker), "the owners to load their segments")
        yield cluster[0], cluster[1], broker


def fragments(servers):
    return [Metrics(server).value("running_fragments") for server in servers]


@pytest.mark.parametrize("exchange_rows", [0, 50_000])
def test_any_node_gives_a_profile_with_each_servers_part(nodes, exchange_rows):
    result = nodes[2].sql("SELECT k, count(*) FROM t GROUP BY k", profile=True, exchange_rows=exchange_rows)
    profile = nodes[0].get(f"/queries/{result.stats['query_id']}/profile")
    assert profile["node"] == nodes[2].name
    scan = profile["operators"][-1]
    assert {part["node"] for part in scan["nodes"]} == nodes_of(result) == {nodes[0].name, nodes[1].name}
    assert sum(part["rows"] for part in scan["nodes"]) == TOTAL
    merge = next(each for each in profile["operators"] if each["operator"].startswith("Merge"))
    assert sum(part["rows"] for part in merge["nodes"]) == 3001
    assert (merge["nodes"][0]["node"] == nodes[2].name) == bool(exchange_rows)
    assert sum(part["wait_ms"] for each in profile["operators"] for part in each["nodes"]) > 0


def test_explain_asks_the_servers(nodes):
    assert "[n by sorted index]" in str(nodes[2].rows("EXPLAIN SELECT k FROM t WHERE n BETWEEN 700 AND 705"))
    analysis = str(nodes[2].rows("EXPLAIN ANALYZE SELECT sum(n) FROM t"))
    assert all(f"| node={node.name} rows=" in analysis for node in nodes)


@pytest.mark.parametrize("cause", ["cancel", "timeout", "hang-up"])
def test_work_stops_on_every_server(nodes, cause):
    *servers, broker = nodes
    connection = broker.connect()
    connection.request("POST", f"/sql?query_id={cause}&timeout_ms={3000 if cause == 'timeout' else 0}", ENDLESS)
    await_state(servers[0], cause, "RUNNING")
    wait_until(lambda: all(fragments(servers)), "every server to be at work")
    if cause == "cancel":
        servers[1].request("DELETE", "/queries/cancel").checked()
    if cause != "hang-up":
        assert connection.getresponse().status == {"cancel": 409, "timeout": 504}[cause]
    connection.close()
    await_state(servers[0], cause, "FAILED" if cause == "timeout" else "CANCELLED")
    wait_until(lambda: not any(fragments(servers)), "every server to stop", timeout=10)


def test_a_server_tells_the_broker_that_a_query_is_heavy(nodes):
    *servers, broker = nodes
    with ThreadPoolExecutor() as pool:
        both = [pool.submit(broker.error, ENDLESS, query_id=name, heavy_after_ms=5) for name in ("one", "two")]
        queued = wait_until(lambda: broker.rows("SELECT query_id FROM sys.queries WHERE state = 'QUEUED'"), "a wait")
        assert len(queued) == 1 and broker.count("t") == TOTAL
        for name in "one", "two":
            servers[0].request("DELETE", f"/queries/{name}").checked()
        assert [each.result().code for each in both] == ["cancelled"] * 2


def test_brokers_that_serve_each_other_do_not_deadlock(nodes):
    sql = "SELECT count(*) FROM t a JOIN t b ON a.n = b.n"
    with ThreadPoolExecutor(9) as pool:
        answers = pool.map(lambda node: node.value(sql, heavy_rows=0, broadcast_rows=0), nodes * 3)
        assert list(answers) == [TOTAL] * 9


def test_a_silent_node_is_named(nodes):
    nodes[1].pause()
    try:
        listing = nodes[0].sql("SELECT count(*) FROM sys.queries")
        refusal = nodes[0].request("DELETE", "/queries/unknown").error()
    finally:
        nodes[1].resume()
    assert nodes[1].name in listing.warnings[0] and nodes[1].name in refusal.message and refusal.status == 503
