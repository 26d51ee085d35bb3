"""The `varve` command, with a server and without."""

import json
import socket
import subprocess
import threading

import pytest

from harness.client import json_lines
from harness.server import ROOT, varve
from harness.waiting import LOOPBACK, wait_until

RECORDS = [{"n": n, "city": f"city{n % 100}"} for n in range(10_000)]


@pytest.mark.parametrize(
    "arguments",
    [[], ["frobnicate"], ["serve", "--no-such-flag"], ["sql", "--format", "xml", "SELECT 1"], ["segment", "inspect"]],
    ids=" ".join,
)
def test_wrong_usage_exits_with_2(server, arguments):
    assert server.command(*arguments, status=2).stderr


def test_sql_prints_each_format(server):
    server.push("t", [{"city": "Oslo", "n": 7}])
    table, text, answer, ndjson = (
        server.command("sql", "--format", form, "SELECT city, n FROM t").stdout
        for form in ("table", "csv", "json", "ndjson")
    )
    assert all(word in table for word in ("city", "Oslo", "7"))
    assert text.splitlines() == ["city,n", "Oslo,7"]
    assert json.loads(answer)["rows"] == [["Oslo", 7]]
    assert json.loads(ndjson) == {"city": "Oslo", "n": 7}


@pytest.mark.parametrize("form", ["csv", "json", "ndjson"])
@pytest.mark.parametrize("in_process", [False, True])
def test_sql_prints_rows_as_they_come(server, form, in_process):
    server.push("t", RECORDS)
    if in_process:
        server.stop()
    where = ("--data", server.data) if in_process else ("--url", server.url)
    command = [server.binary, "sql", *where, "--format", form, "SELECT a.city FROM t a, t b, t c"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as endless:
        try:
            assert endless.stdout.read(1 << 20).count(b"city") > 50_000
        finally:
            endless.kill()


def test_sql_reads_statements_from_standard_input(server):
    done = server.command("sql", "--format", "csv", stdin="SELECT 'a;b' AS x;\nSELECT\n  2 AS y;\n")
    assert done.stdout.split() == ["x", "a;b", "y", "2"]


def test_a_failed_statement_exits_with_1_and_a_suggestion(server):
    server.push("t", [{"city": "Oslo"}])
    done = varve("sql", "--url", server.url, "SELECT ctiy FROM t", status=1)
    assert done.stdout == ""
    assert "ctiy" in done.stderr and "city" in done.stderr


def test_an_absent_server_is_named():
    with socket.socket() as held:
        held.bind((LOOPBACK, 0))
        address = f"{LOOPBACK}:{held.getsockname()[1]}"
        assert address in varve("sql", "--url", f"http://{address}", "SHOW TABLES", status=1).stderr


def test_data_runs_the_engine_in_process_unless_a_server_holds_it(server, write):
    assert str(server.data) in varve("sql", "--data", server.data, "SHOW TABLES", status=1).stderr
    server.stop()
    varve("ingest", "--data", server.data, "--table", "t", write("f.json", json_lines(RECORDS)))
    done = varve("sql", "--data", server.data, "--format", "ndjson", "SELECT count(*) AS n FROM t")
    assert json.loads(done.stdout) == {"n": len(RECORDS)}
    assert server.start().count("t") == len(RECORDS)


def test_ingest_submits_a_spec_that_names_its_source(server, kafka, write):
    topic = kafka.create_topic()
    kafka.produce(topic, RECORDS)
    server.command("ingest", "--spec", write("spec.json", {"table": "t", "source": kafka.source(topic)}))
    wait_until(lambda: server.count("t") == len(RECORDS), "the topic's rows")


def test_a_missing_file_is_named(server, tmp_path):
    assert "absent.csv" in server.command("ingest", "--table", "t", tmp_path / "absent.csv", status=1).stderr


def test_a_misspelt_key_of_the_configuration_is_an_error(write, tmp_path):
    config = write("varve.json", {"data": str(tmp_path / "data"), "http": f"{LOOPBACK}:0", "thraeds": 2})
    done = varve("serve", "--config", config, status=None, timeout=20)
    assert done.returncode != 0
    assert "thraeds" in done.stderr and "threads" in done.stderr


@pytest.fixture
def segment(write, tmp_path):
    spec = write("spec.json", {"segments": {"sort_by": ["city", "n"]}})
    varve("segment", "build", "--out", tmp_path / "built", "--spec", spec, write("f.json", json_lines(RECORDS)))
    (path,) = (tmp_path / "built").glob("*.seg")
    return path


def test_inspect_shows_each_columns_encoding_index_and_bytes(segment):
    summary = json.loads(varve("segment", "inspect", "--format", "json", segment).stdout)
    assert (summary["rows"], summary["bytes"]) == (len(RECORDS), segment.stat().st_size)
    assert {column["name"]: column["type"] for column in summary["columns"]} == {"n": "BIGINT", "city": "VARCHAR"}
    parts = [column[f"{part}_bytes"] for column in summary["columns"] for part in ("value", "dictionary", "index")]
    assert 0 < sum(parts) <= summary["bytes"]
    table = varve("segment", "inspect", segment).stdout
    assert all(column[key] and column[key] in table for column in summary["columns"] for key in ("encoding", "index"))


def test_dump_gives_the_rows_in_their_sorted_order(segment):
    rows = [json.loads(line) for line in varve("segment", "dump", segment).stdout.splitlines()]
    assert rows == sorted(RECORDS, key=lambda record: (record["city"], record["n"]))


@pytest.mark.parametrize("damage", ["flipped", "cut", "empty"])
def test_a_damaged_segment_fails_to_verify_and_to_push(server, segment, damage):
    varve("segment", "verify", segment)
    content = bytearray(segment.read_bytes())
    content[len(content) // 2] ^= 1
    segment.unlink()
    segment.write_bytes({"flipped": content, "cut": content[: len(content) // 2], "empty": b""}[damage])
    assert segment.name in varve("segment", "verify", segment, status=1).stderr
    server.command("segment", "push", "--table", "t", segment, status=1)
    assert server.tables() == []


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["injest"], '"ingest"'),
        (["dump", "a.seg"], '"segment dump"'),
        (["segment", "verfy"], '"verify"'),
        (["sql", "--fromat", "csv"], '"--format"'),
        (["sql", "--format", "ndjosn"], '"ndjson"'),
        (["sql", "--format"], "needs a value"),
        (["sql", "SELECT", "1"], "quotes"),
        (["sql", ""], "empty"),
        (["sql", "--url", "http://127.0.0.1:1", "--data", "d", "SELECT 1"], "not both"),
        (["ingest", __file__], "--table"),
        (["backup", "somewhere"], "not built yet"),
        (["serve", "--pg", "127.0.0.1:5432"], "--pg"),
    ],
)
def test_wrong_usage_gets_advice(server, arguments, advice):
    assert advice in server.command(*arguments, status=2).stderr


def test_help_and_version():
    assert "segment inspect" in varve("--help").stdout
    assert "--memory" in varve("serve", "--help").stdout
    assert "--out DIR" in varve("segment", "build", "-h").stdout
    assert varve("--version").stdout.startswith("varve 0.")
    assert "VARVE_CPU" in varve("segment", "verify", "a.seg", env={"VARVE_CPU": "z80"}, status=2).stderr


@pytest.fixture(params=["server", "in-process"])
def command(request, start_server, tmp_path):
    """Runs `sql` or `ingest`, once against a server and once without."""
    where = ["--url", start_server().url] if request.param == "server" else ["--data", tmp_path / "data"]
    return lambda name, *arguments, **options: varve(name, *where, *arguments, **options)


def test_a_table_aligns_wide_characters_and_escapes_control_characters(command):
    rows = [{"text": "東京", "n": 2**63 - 1}, {"text": "e\u0301\x1b[2J\n\x9b\u202e", "n": -1}, {"text": ""}]
    command("ingest", "--table", "t", "-", stdin=json_lines(rows).decode())
    assert command("sql", "SELECT text, n FROM t ORDER BY n DESC").stdout.splitlines() == [
        " text                 │                   n",
        "──────────────────────┼─────────────────────",
        " 東京                 │ 9223372036854775807",
        " e\u0301\\x1b[2J\\n\\x9b\\u202e │                  -1",
        "                      │                NULL",
        "(3 rows)",
    ]


def test_a_cell_may_look_like_the_answer_around_it(command):
    row = {"v": [{"a": [], "rows": [1], "warnings": [2]}]}
    command("ingest", "--table", "t", "-", stdin=json.dumps(row))
    assert '[{"a":[],"rows":[1],"warnings":[2]}]\n(1 row)' in command("sql", "SELECT v FROM t").stdout


def test_a_script_stops_at_its_first_error_and_shows_the_place(command):
    script = "SET time_zone = 'UTC'; -- a comment; not a statement\nSELECT 1 AS a; SELECT '東京', uper('x');\nSELECT 2"
    done = command("sql", "--format", "csv", stdin=script, status=1)
    assert done.stdout == "a\n1\n"
    assert done.stderr.splitlines()[1:] == [
        "line 2: SELECT 1 AS a; SELECT '東京', uper('x');",
        "                                      ^",
        'hint: did you mean "upper"?',
    ]


def test_an_error_with_no_place_names_its_statement(command):
    command("ingest", "--table", "t", "-", stdin='{"n": 0}')
    done = command("sql", stdin="SELECT 1;\nSELECT DIV(1, n) FROM t;", status=1)
    assert "line 2: SELECT DIV(1, n) FROM t;" in done.stderr


def test_sql_that_is_not_utf_8_is_refused(command):
    assert "not valid UTF-8\nline 1: SELECT '\\xe9'" in command("sql", "SELECT '\udce9'", status=1).stderr


def test_a_setting_holds_for_the_rest_of_a_script(command):
    query = "SELECT TIMESTAMP '2026-01-01 00:00:00' AS t;"
    done = command("sql", "--format", "ndjson", f"{query} SET time_zone = 'Asia/Tokyo'; {query} {query}")
    hours = [json.loads(line)["t"][11:13] for line in done.stdout.splitlines()]
    assert hours == ["00", "15", "15"]


@pytest.mark.parametrize("form", ["table", "csv", "ndjson"])
@pytest.mark.parametrize("count", [2, 100_000])
def test_warnings_go_to_standard_error(command, form, count):
    command("ingest", "--table", "t", "-", stdin='{"v": "n/a"}\n' + '{"v": 123456}\n' * (count - 1))
    done = command("sql", "--format", form, "SELECT v + 1 AS w FROM t")
    assert done.stderr.startswith("warning: ")
    assert done.stdout.count("123457") == count - 1


def test_ingest_counts_rejects_and_shows_the_first(command, write):
    spec = write("spec.json", {"table": "a b/c", "columns": {"n": "BIGINT"}})
    done = command("ingest", "--spec", spec, write("a.json", '{"n": 1}\n{"n": "x"}\n'), write("b.csv", "n\n2\n"))
    assert done.stdout.startswith('stored 2 rows in "a b/c" and rejected 1')
    assert "a.json line 2" in done.stderr


def test_a_mistake_in_a_spec_is_shown_in_its_place(command, write):
    done = command("ingest", "--spec", write("spec.json", '{\n  "table": t\n}'), write("a.json", "{}"), status=1)
    assert 'line 2:   "table": t\n' in done.stderr


def test_a_broken_transfer_is_a_failure():
    def answer_in_part():
        with listener.accept()[0] as connection:
            while not connection.recv(4096).endswith(b"}}"):
                pass
            connection.sendall(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nn\n1\n\r\n")

    with socket.create_server((LOOPBACK, 0)) as listener:
        threading.Thread(target=answer_in_part, daemon=True).start()
        url = f"http://{LOOPBACK}:{listener.getsockname()[1]}"
        assert "not whole" in varve("sql", "--url", url, "--format", "csv", "SELECT 1", status=1).stderr


def test_a_dump_loads_back_to_the_same_rows(server, write, tmp_path):
    records = [
        {"id": 1, "never": None, "geo": {"city": "Oslo", "at": {"lat": 1.5}}, "a.b": 1, "mixed": 1, "real": 2.0},
        {"id": 2, "geo": {}, "a": {"b": 2}, "mixed": "n/a", "tags": ["x", None], "ts": "2026-01-01T00:00:00.000001Z"},
        {"id": 3, "geo": "nowhere", "big": 2**63 - 1, "objects": [{"k": 1}], "text": 'a"\n\x00', "": True},
        {"id": 4},
    ]
    original = write("original.json", json_lines(records))
    varve("segment", "build", "--out", tmp_path / "built", original)
    dumped = write("dumped.json", varve("segment", "dump", *(tmp_path / "built").glob("*.seg")).stdout)
    server.command("ingest", "--table", "original", original)
    server.command("ingest", "--table", "dumped", dumped)
    assert server.column_types("dumped") == server.column_types("original")
    assert server.sql("SELECT * FROM dumped ORDER BY id").records() == (
        server.sql("SELECT * FROM original ORDER BY id").records()
    )


def test_the_example_configuration_and_specs_are_accepted(server, start_server, write):
    configs = ROOT / "configs"
    assert start_server("--config", configs / "varve.json").tables() == []
    record = {"ts": "2026-01-01T00:00:00Z", "ordered_at": "2026-01-01T00:00:00Z", "country": "NO", "price": 1.5}
    for spec in sorted(configs.glob("specs/*.json")):
        server.command("ingest", "--spec", spec, write("row.json", record))
    assert server.tables() == ["clicks", "orders"]
