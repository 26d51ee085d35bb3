"""A spec's `transform` and `filter`, through each way in."""

import io
import json
import random
import re
from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness.client import json_lines
from harness.server import varve
from harness.waiting import wait_until


@pytest.fixture
def ingest(server, write):
    """ingest(content, **spec) loads a file into the table t."""
    return lambda content, table="t", status=0, **spec: server.command(
        "ingest", "--table", table, "--spec", write("spec.json", spec), write("f", content), status=status
    )


@pytest.fixture(params=["stream", "file"])
def feed(request, ingest):
    """feed(records, **spec) puts JSON records into the table t. It sends them many times, since a builder takes its
    first ones by row and the later ones by column; `same` is for looking at the result."""

    def feed(records, **spec):
        if request.param == "stream":
            request.getfixturevalue("stream")("t", **spec).send(records * COPIES)
        else:
            ingest(json_lines(records * COPIES), **spec)

    return feed


COPIES = 100


def same(server, columns, table="t"):
    """The distinct rows, each of which must have come of every copy."""
    rows = server.rows(f"SELECT {columns}, count(*) FROM {table} GROUP BY ALL ORDER BY 1")
    assert {row[-1] for row in rows} <= {COPIES}, rows
    return [row[:-1] for row in rows]


def test_a_transform_adds_replaces_and_reads_what_is_excluded(server, feed):
    feed(
        [
            {"n": 1, "host": "A.Example", "cents": 250, "debug": {"level": 3, "trace": "x"}, "geo": {"city": "oslo"}},
            {"n": 2, "geo": {"zip": "1"}},
        ],
        exclude=["debug", "cents"],
        columns={"price": "DECIMAL(9,2)"},
        transform={
            "host": "lower(host)",
            "price": "cents / 100",
            "level": "debug.level",
            "geo.city": "upper(geo.city)",
        },
    )
    types = {"n": "BIGINT", "host": "VARCHAR", "price": "DECIMAL(9,2)", "level": "BIGINT"}
    assert server.column_types("t") == types | {"geo.city": "VARCHAR", "geo.zip": "VARCHAR"}
    assert same(server, "n, host, price, level, geo") == [
        (1, "a.example", Decimal("2.5"), 3, {"city": "OSLO"}),
        (2, None, None, None, {"zip": "1"}),
    ]


def test_transforms_read_the_record_and_the_filter_may_name_what_one_adds(server, feed):
    spec = {"transform": {"a": "b", "b": "a", "domain": "lower(host)"}, "filter": "domain <> 'test'"}
    feed([{"a": 1, "b": 2, "host": "X"}, {"a": 3, "b": 4, "host": "TEST"}, {"a": 5}], **spec)
    assert same(server, "a, b, domain") == [(2, 1, "x")]


def test_a_transform_feeds_the_time_column_and_others_see_a_time_column_as_a_timestamp(server, feed):
    feed(
        [{"n": 1, "day": "2026-07-01", "clock": "12:00:00"}, {"n": 2, "day": "never", "clock": "1"}, {"n": 3}],
        time={"column": "at", "zone": "Europe/Berlin"},
        transform={"at": "day || ' ' || clock"},
    )
    assert same(server, "n, __time") == [(1, datetime(2026, 7, 1, 10))]
    assert same(server, "reason", "sys.rejects") == [
        ('column "at": "never 1" is not a time',),
        ('the time column "at" has no value',),
    ]


def test_expressions_see_pinned_fields_and_the_time_column_converted(server, feed):
    feed(
        [{"at": 1767225600, "price": "0.10", "n": 3}],
        time={"column": "at"},
        columns={"price": "DECIMAL(9,2)"},
        transform={"day": 'CAST("at" AS DATE)', "total": "price * n"},
    )
    assert same(server, "day, total") == [(date(2026, 1, 1), Decimal("0.3"))]


def test_a_failing_row_is_rejected_with_its_bytes_and_spares_its_neighbours(server, feed):
    good = [{"n": 1, "a": 6, "b": "2"}, {"n": 2, "a": 1.5, "b": "3"}, {"n": 3}, {"n": 4, "a": 1, "b": "1"}]
    bad = [{"n": 5, "a": 1, "b": "x"}, {"n": 6, "a": "n/a", "b": "1"}, {"n": 7, "a": 2**62, "b": "4"}]
    feed(good + bad, transform={"product": "a * CAST(b AS BIGINT)"})
    assert same(server, "n, product") == [(1, 12), (2, 4.5), (3, None), (4, 1)]
    rejects = same(server, "raw, reason", "sys.rejects")
    assert [json.loads(raw) for raw, _ in rejects] == bad
    for (_, reason), cause in zip(rejects, ["x", "VARCHAR", "overflow|range"], strict=True):
        assert reason.startswith('"transform.product": ') and any(word in reason for word in cause.split("|"))
    assert server.column_types("t")["a"] == "DOUBLE"
    assert server.value("SELECT count(DISTINCT origin) FROM sys.rejects") == len(bad) * COPIES


def test_filtered_rows_leave_no_trace_and_need_not_fit(server, feed):
    beat = {"kind": "beat", "sent": "2020-01-01T00:00:00Z", "n": "many", "pinned": "x", "extra": {"a": 1}}
    click = {"kind": "click", "at": "2026-01-01T00:00:00Z", "n": 1, "pinned": 2}
    feed([beat, click, {"n": 2}], filter="kind = 'click'", columns={"pinned": "BIGINT"}, transform={"m": "n + 1"})
    types = {"kind": "VARCHAR", "at": "TIMESTAMP", "n": "BIGINT", "pinned": "BIGINT", "m": "BIGINT"}
    assert server.column_types("t") == types
    assert same(server, "__time, m") == [(datetime(2026, 1, 1), 2)]
    assert server.value("SELECT count(*) FROM sys.rejects") == 0


def test_arrays_objects_and_what_is_inside_pinned_json_can_be_read(server, feed):
    feed(
        [
            {"n": 1, "tags": ["a", "b"], "geo": {"z": 1, "a": {"b": None, "c": [2]}}, "blob": {"k": 0, "x": {"y": 7}}},
            {"n": 2, "tags": ["c"], "geo": {"z": 1}},
            {"n": 3, "tags": ["a"], "blob": {"x": 1}},
        ],
        columns={"blob": "JSON"},
        exclude=["geo"],
        filter="tags = 'a'",
        transform={"place": "geo", "y": "blob.x.y", "count": "cardinality(tags)", "more": "tags"},
    )
    assert same(server, 'n, place, y, "count", more') == [
        (1, {"a": {"c": [2]}, "z": 1}, 7, 2, ["a", "b"]),
        (3, None, None, 1, ["a"]),
    ]


def test_a_fraction_in_an_expression_does_not_make_a_mixed_column(server, feed):
    feed([{"p": 10}, {"p": 2.5}], transform={"taxed": "p * 1.5", "exact": "CAST(p AS DECIMAL(9,2))"})
    assert server.column_types("t") == {"p": "DOUBLE", "taxed": "DOUBLE", "exact": "DECIMAL(9,2)"}
    assert same(server, "taxed") == [(3.75,), (15,)]


def test_a_field_in_an_overflow_column_can_be_read(server, ingest):
    server.push("t", [{"seen": {f"u{n}": n}} for n in range(2100)])
    ingest(
        json_lines([{"seen": {"u2099": 5}}, {"seen": {"u2099": 6}}]),
        filter="seen.u2099 = 5",
        transform={"x": "seen.u2099"},
    )
    assert server.rows("SELECT seen.u2099, x FROM t WHERE seen.u2099 < 10") == [(5, 5)]


DRIFTING = {
    "transform": {
        "sum": "a + b",
        "half": "div(a, 2)",
        "either": "coalesce(a, b, 0)",
        "text": "CASE WHEN c > 'k' THEN upper(c) ELSE CAST(a AS VARCHAR) END",
        "b": "b * b",
    },
    "filter": "a IS NULL OR a <> 3",
}


def test_a_rows_outcome_does_not_depend_on_its_batch(server, ingest, stream, seed):
    rng = random.Random(seed)
    numbers = [None, None, 1, 2, 3, 7, 2.0, 2.5, 2**40, 2**62]
    values = {"a": [*numbers * 5, "5", True, [1]], "b": [*numbers * 5, "x"], "c": ["a", "z", "z", None, 4]}
    kinds = [{key: rng.choice(own) for key, own in values.items() if rng.random() < 0.8} for _ in range(150)]
    kinds = [{"kind": number} | kind for number, kind in enumerate(kinds)]
    records = [rng.choice(kinds) for _ in range(6000)]
    ingest(json_lines(records), "together", **DRIFTING)
    # A row that brings the schema something new goes by itself, and so does one that repeats a key.
    ingest("".join('{"kind": -1, ' + json.dumps(record)[1:] + "\n" for record in records), "alone", **DRIFTING)
    stream("streamed", partitions=2, **DRIFTING).send(records)

    def outcome(table):
        rows = server.sql(f'SELECT kind, "sum", half, either, text, b, count(*) FROM {table} GROUP BY ALL ORDER BY 1')
        rejects = "SELECT reason, count(*) FROM sys.rejects WHERE table_name = ? GROUP BY 1 ORDER BY 1"
        return rows.types, rows.rows, server.rows(rejects, [table])

    _, rows, rejects = outcome("alone")
    assert len({row[0] for row in rows}) == len(rows) > 50 and len(rejects) > 3
    assert outcome("together") == outcome("streamed") == outcome("alone")


def test_a_stream_accounts_for_every_record_and_logs_a_drifting_result(server, stream):
    feed = stream("t", partitions=2, filter="n % 10 <> 0", transform={"x": "if(n = 2501, 1e0 / 2, 6 % (n % 100 - 1))"})
    feed.send({"n": n} for n in range(3000))
    counts = {"read": 3000, "stored": 2671, "rejected": 29, "skipped": 300}
    for _ in range(2):
        status = feed.status()
        assert {key: status[key] for key in counts} == counts
        assert [partition["skipped"] for partition in status["partitions"]] == [300, 0]
        assert server.rows("SELECT count(*), max(x) FILTER (WHERE n = 2501) FROM t") == [(2671, 0.5)]
        server.restart()
    assert server.rows("SELECT kafka_partition, kafka_offset FROM sys.rejects WHERE record = ?", ['{"n": 201}']) == [
        (1, 100)
    ]


def test_a_result_of_a_new_type_is_logged_with_its_record(server, stream):
    feed = stream("t", exclude=["v"], transform={"x": "v + w"})
    feed.send([{"v": None, "w": 1}, {"v": 1, "w": None}] * 100 + [{"v": 2, "w": 3}])
    changes = "SELECT new_type, record FROM sys.schema_changes WHERE column_name = 'x' AND new_type <> 'NULL'"
    assert server.rows(changes) == [("BIGINT", '{"v": 2, "w": 3}')]
    assert server.value("SELECT sum(x) FROM t") == 5


def test_a_stream_pauses_when_its_expression_fails_on_most_records(server, stream):
    feed = stream("t", transform={"x": "1 % n"})
    feed.send([{"n": 1}] * 100)
    wait_until(lambda: feed.produce([{"n": 0}] * 300) or feed.status()["state"] == "PAUSED", "a pause", pause=0.2)
    assert "transform.x" in feed.status()["error"]


SALES = {
    "filter": "city <> 'Test'",
    "transform": {"city": "upper(city)", "each": "div(total, n)"},
    "exclude": ["total"],
}


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_formats_that_are_read_by_column(server, ingest, form):
    rows = [("Oslo", 2, 10), ("Test", 0, 1), ("Rome", 0, 5), ("Bern", None, 1)] * COPIES
    content = "city,n,total\n" + "".join(f"{city},{'' if n is None else n},{total}\n" for city, n, total in rows)
    if form == "parquet":
        file = io.BytesIO()
        pq.write_table(pa.table(list(map(list, zip(*rows, strict=True))), ["city", "n", "total"]), file)
        content = file.getvalue()
    assert 'stored 200 rows in "t", skipped 100 and rejected 100' in ingest(content, **SALES).stdout
    assert same(server, "city, n, each") == [("BERN", None, None), ("OSLO", 2, 5)]
    assert server.value("SELECT count(*) FROM sys.rejects WHERE record LIKE '%Rome%0%5%'") == COPIES


def test_messages_that_are_not_json_and_their_metadata(server, stream):
    spec = SALES | {"filter": "city <> 'Test' AND o % 8 <> 7", "exclude": ["total", "o"], "metadata": {"offset": "o"}}
    feed = stream("t", format={"type": "csv", "columns": ["city", "n", "total"]}, **spec)
    feed.send(["Oslo,2,10", "Test,0,1", "Rome,0,5", "Bern,,1"] * COPIES)
    rows = server.rows("SELECT *, count(*) FROM t GROUP BY ALL ORDER BY city")
    assert [set(row) for row in rows] == [{"BERN", None, 50}, {"OSLO", 2, 5, 100}]
    assert same(server, "record", "sys.rejects") == [("Rome,0,5",)]
    assert feed.status()["skipped"] == 150


def test_a_transform_goes_on_after_its_columns_are_renamed_or_dropped(server, stream):
    feed = stream("t", transform={"twice": "n * 2", "next": "n + 1"})
    feed.send([{"n": 1}] * COPIES)
    server.sql("ALTER TABLE t RENAME twice TO doubled, DROP n, DROP next")
    feed.send([{"n": 2}] * COPIES)
    assert same(server, "*") == [(2,), (4,)]


def test_segments_built_offline_and_loads_of_the_servers_files(start_server, write, tmp_path):
    data, spec = write("f.csv", "city,n,total\nOslo,2,10\nTest,1,1\n"), write("spec.json", SALES)
    varve("segment", "build", "--out", tmp_path / "out", "--spec", spec, data)
    dumped = varve("segment", "dump", *(tmp_path / "out").glob("*.seg")).stdout
    assert json.loads(dumped) == {"city": "OSLO", "each": 5, "n": 2}
    failing = write("g.csv", "city,n,total\nOslo,2,10\nRome,0,1\n")
    said = varve("segment", "build", "--out", tmp_path / "no", "--spec", spec, failing, status=1).stderr
    assert "line 3" in said and "transform.each" in said

    server = start_server("--file-root", tmp_path)
    server.post("/ingest", {"id": "job", "table": "t", "source": {"type": "files", "paths": ["f.csv"]}, **SALES})
    wait_until(lambda: server.get("/ingest/job")["state"] == "SUCCEEDED", "the load")
    assert [server.get("/ingest/job")[key] for key in ("read", "stored", "skipped")] == [2, 1, 1]


def test_a_bad_expression_is_refused_at_once_by_its_key(server):
    source = {"type": "kafka", "brokers": "127.0.0.1:1", "topic": "t"}
    for spec, key, cause in [
        ({"transform": {"d": "lowr(host)"}}, "transform.d", "lower"),
        ({"transform": {"d": "lower(host"}}, "transform.d", "character 11"),
        ({"transform": {"d": "a b"}}, "transform.d", "end of the expression"),
        ({"transform": {"d": "1; DROP TABLE t"}}, "transform.d", "end of the expression"),
        ({"transform": {"d": "sum(a)"}}, "transform.d", "aggregate"),
        ({"transform": {"d": "(SELECT 1)"}}, "transform.d", "subquer"),
        ({"transform": {"d": "lower(a, b)"}}, "transform.d", "lower"),
        ({"transform": {"d": "a + ?"}}, "transform.d", "parameter"),
        ({"transform": {"d": "*"}}, "transform.d", ""),
        ({"transform": {"d": 5}}, "transform.d", "string"),
        ({"transform": {"d": "regexp_extract(a, '(')"}}, "transform.d", "regular expression"),
        ({"transform": {"d": "strftime(a, '%Q')"}}, "transform.d", "pattern"),
        ({"transform": {"d": "lower(a)"}, "columns": {"a": "BIGINT"}}, "transform.d", "BIGINT"),
        ({"transform": {"d": "1", "d.e": "2"}}, "transform.d.e", "overlaps"),
        ({"transform": {"d.e": "1"}, "columns": {"d": "JSON"}}, "transform.d.e", "pinned"),
        ({"transform": ["a"]}, "transform", "object"),
        ({"filter": "lower(a)"}, "filter", "condition"),
        ({"filter": "a IN (SELECT a FROM t)"}, "filter", "subquer"),
        ({"transform": {"d": "unnest(a)"}}, "transform.d", ""),
        ({"filter": " "}, "filter", ""),
        ({"filter": "(" * 5000 + "a" + ")" * 5000}, "filter", "deep"),
    ]:
        answer = server.request("POST", "/ingest", {"table": "t", "source": source, **spec})
        assert answer.status >= 400, spec
        error = answer.error()
        assert error.status < 500 and f'"{key}"' in error.message and cause in error.message + error.hint, spec
    assert server.tables() == []


def test_every_function_takes_fields_that_have_not_come_yet(server, ingest):
    # AT TIME ZONE refuses a bare NULL, and so does the key of an object.
    listed = (
        "SELECT example FROM sys.functions WHERE topic <> 'Aggregates' AND example !~ 'OVER|ZONE|json_build_object'"
    )
    examples = [text for (text,) in server.rows(listed)]
    # The first constant of each, unless it names a unit, becomes a field.
    first_constant = re.compile(r"(?<=\()(DATE |TIMESTAMP )?('(?!(day|hour|month|year|week|minute)')[^']*'|[\d.]+)")
    transforms = {f"f{n}": first_constant.sub("missing", example, 1) for n, example in enumerate(examples)}
    assert sum("missing" in text for text in transforms.values()) > 50
    assert "stored 1 row" in ingest('{"n": 1}', transform=transforms).stdout
