"""Queries of several scans across nodes: broadcast and hash exchanges, and the pins that hold their tables still."""

from concurrent.futures import ThreadPoolExecutor

from cluster.days import TOTAL, query_past_a_paused_server, start_servers
from harness.stream import Stream

WAYS = [{}, {"broadcast_rows": 0}, {"broadcast_rows": 0, "exchange_rows": 0}]
SELF_JOIN = "SELECT count(*), sum(a.n - b.n) FROM t a JOIN t b ON a.n = b.n + 1"
JOINS = [
    *(
        f"SELECT count(*), count(a.i), count(b.i), sum(a.i * b.i) FROM a {kind} JOIN b ON {on}"
        for kind in ("", "LEFT", "RIGHT", "FULL")
        for on in ("a.k = b.k", "a.k = b.real", "a.mixed = b.mixed", "a.k IS NOT DISTINCT FROM b.k AND a.i < b.i")
    ),
    "SELECT k NOT IN (SELECT k FROM b), k IN (SELECT k FROM b WHERE k > 0), count(*) FROM a GROUP BY 1, 2 ORDER BY 3",
    "SELECT count(*) FROM a WHERE k NOT IN (SELECT k FROM b)",
    "SELECT sum(i - (SELECT max(i) FROM b)) FROM a",
    "SELECT a.k, count(*) FROM a JOIN b ON a.k = b.k JOIN a c ON c.i = b.i GROUP BY 1 ORDER BY 1",
    "SELECT count(*), sum(c) FROM a JOIN (SELECT k, count(*) AS c FROM b GROUP BY k) USING (k)",
    "SELECT count(*), count(DISTINCT k) FROM (SELECT k FROM a UNION ALL SELECT k FROM b)",
    "SELECT k FROM a EXCEPT SELECT k FROM b ORDER BY 1",
    "SELECT count(*) FROM a LEFT JOIN (SELECT * FROM b WHERE i < 0) USING (k)",
    "SELECT count(*), max(c) FROM (SELECT count(*) AS c FROM a GROUP BY mixed)",
]


def records(part, keys):
    for i in range(part * 25, part * 25 + 25):
        key = i * 7 % keys
        yield {"i": i, "k": key or None, "real": key / 2, "mixed": [key, float(key), f"k{key}"][i % 3]}


def test_joins_answer_as_on_one_node(start_cluster, server):
    cluster = start_cluster(3, "--replicas", "1")
    for part in range(12):
        for node in server, cluster[part % 3]:
            node.push("a", records(part, 61))
            node.push("b", records(part, 41))
    exchanges = 0
    for number, sql in enumerate(JOINS):
        expected = server.rows(sql)
        for options in WAYS:
            result = cluster[number % 3].sql(sql, **options)
            assert result.rows == expected, (sql, options)
            exchanges += result.stats.get("exchanges", 0)
    assert exchanges > len(JOINS)


def test_every_scan_of_a_streams_table_sees_the_same_rows(start_cluster, kafka):
    cluster = start_cluster(2)
    feed = Stream(cluster[0], kafka, "t", partitions=4, segments={"max_rows": 150})
    feed.send([{"n": 0}])

    def produce():
        for _ in range(60):
            feed.produce({"n": n} for n in range(feed.sent, feed.sent + 50))
        feed.wait()

    sql = "SELECT count(*), count(a.n), count(b.n) FROM t a FULL JOIN t b ON a.n = b.n"
    with ThreadPoolExecutor() as pool:
        producing = pool.submit(produce)
        while not producing.done():
            for node in cluster:
                assert len(set(node.rows(sql)[0])) == 1
    producing.result()
    assert cluster[1].rows(sql) == [(feed.sent,) * 3]


def test_a_join_goes_round_a_server_that_is_paused_or_dead(start_cluster):
    _, servers, broker = start_servers(start_cluster)
    usual, hedged, victim = query_past_a_paused_server(servers, broker, SELF_JOIN)
    assert hedged.rows == usual.rows == [(TOTAL - 1, TOTAL - 1)]
    assert hedged.stats["hedges"] and not hedged.stats["retries"], "it waited until the connection was given up"
    victim.kill()
    for options in WAYS:
        assert broker.rows(SELF_JOIN, **options) == usual.rows


def test_neither_gathered_nor_broadcast_rows_need_fit_in_memory(start_cluster):
    _, _, broker = start_servers(start_cluster, "--threads", "2")
    wide = "(SELECT n, repeat(CAST(n % 10 AS VARCHAR), 1500) || k AS wide FROM t)"
    gathered = f"SELECT count(*), max(wide) FROM (SELECT * FROM {wide} LIMIT {2 * TOTAL})"
    assert broker.rows(gathered, memory="8MiB") == broker.rows(gathered)
    joined = f"SELECT count(*), max(wide) FROM t JOIN {wide} USING (n)"
    assert "Broadcast" in str(broker.rows(f"EXPLAIN {joined}", order_joins=False))
    result = broker.sql(joined, memory="8MiB", order_joins=False)
    assert result.rows == broker.rows(gathered) and result.stats["spilled_bytes"]
