"""Views last, take no rows, and cost a filter nothing."""

from harness.client import json_lines


def test_views_outlast_restarts_and_checkpoints(server):
    server.push("t", [{"n": 1}])
    server.sql("CREATE VIEW early AS SELECT n + 1 AS n FROM t")
    for number in range(3):  # Enough text for a checkpoint to be written.
        server.sql(f"CREATE OR REPLACE VIEW long AS SELECT length('{'x' * 200_000}') + {number} AS n")
    server.sql("CREATE VIEW late AS SELECT early.n + long.n AS n FROM early, long")
    server.kill()
    server.start()
    assert server.tables() == ["early", "late", "long", "t"]
    assert server.value("SELECT * FROM late") == 200_004


def test_a_filter_reaches_the_scan(server):
    for day in range(1, 4):
        server.push("t", [{"ts": f"2026-01-0{day}T00:00:00Z", "n": day}])
    server.sql("CREATE VIEW daily AS SELECT ts AS day, sum(n) AS total FROM t GROUP BY ts")
    server.sql("CREATE VIEW outer_view AS SELECT * FROM daily")
    result = server.sql("SELECT total FROM outer_view WHERE day = '2026-01-02'")
    assert (result.rows, result.stats["segments_pruned"]) == ([(2,)], 2)


def test_what_a_view_refuses(server):
    server.sql("CREATE VIEW v0 AS SELECT 1 AS n")
    assert "is a view" in server.request("POST", "/tables/v0/rows", json_lines([{"n": 2}])).error().message
    assert "parameters" in server.error("CREATE VIEW p AS SELECT ? AS n", [1]).message
    assert server.error(f"CREATE VIEW p AS SELECT '{'x' * 300_000}' AS n").code == "limit"
    for number in range(1, 16):
        server.sql(f"CREATE VIEW v{number} AS SELECT n + 1 AS n FROM v{number - 1}")
    assert server.value("SELECT n FROM v15") == 16
    error = server.error("CREATE VIEW v16 AS\nSELECT * FROM v15")
    assert "nested more than 16 deep" in error.message
    assert (error.line, error.column) == (2, 15)
