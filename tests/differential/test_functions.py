"""Scalar functions give PostgreSQL's answers on random inputs, or DuckDB's or Python's where it has no such function.

Each call runs on columns, and on some rows' values as constants, which take other paths.
"""

import json
import random
import re
import zlib
from datetime import date, datetime
from decimal import Decimal
from urllib.parse import parse_qsl, unquote_plus, urlsplit

import pytest

from differential.function_cases import DUCKDB, POSTGRES
from differential.function_inputs import TYPES, make_rows
from differential.sql import quoted
from harness.answers import open_duckdb, same_value
from harness.client import json_lines
from harness.postgres import Postgres
from harness.server import Server

COLUMN = re.compile(r"'[^']*'|\b(" + "|".join(TYPES) + r")\b(?!\()")
TIME = re.compile(r"(\d{4}-\d\d-\d\dT[\d:.]+)(Z|\+00:00)?")


@pytest.fixture(scope="module")
def rows(seed, full):
    return make_rows(random.Random(seed), 20_000 if full else 600)


@pytest.fixture(scope="module")
def varve(rows, tmp_path_factory):
    with Server(tmp_path_factory.mktemp("functions") / "data") as server:
        server.sql(f"CREATE TABLE r ({', '.join(f'{name} {types[0]}' for name, types in TYPES.items())})")
        server.push("r", rows)
        yield server


def plain(value):
    """Times as datetime, dates as text and fractions as float, at any depth."""
    match value:
        case list():
            return [plain(item) for item in value]
        case dict():
            return {key: plain(item) for key, item in value.items()}
        case str() if found := TIME.fullmatch(value):
            return datetime.fromisoformat(found[1])
        case Decimal():
            return float(value)
        case date() if not isinstance(value, datetime):
            return value.isoformat()
    return value


def is_same(expected, got):
    return (type(expected) is type(got) and expected == got) or same_value(plain(expected), plain(got))


def with_constants(call, row):
    def constant(found):
        if not (name := found[1]):
            return found[0]
        value, sql_type = row[name], TYPES[name][0]
        text = "NULL" if value is None else quoted(value if isinstance(value, str) else json.dumps(value))
        return f"CAST({f'parse_json({text})' if isinstance(value, list) else text} AS {sql_type})"

    return COLUMN.sub(constant, call)


def differences(varve, rows, call, expected):
    answers = [
        (row, got) for row, (got,) in zip(rows, varve.sql(f"SELECT {call} FROM r ORDER BY id").json_rows, strict=True)
    ]
    folded = varve.sql("SELECT " + ", ".join(with_constants(call, row) for row in rows[:10])).json_rows[0]
    if all(value == expected[0] for value in expected):
        return [f"{call} has one answer for all the rows, which proves little"]
    names = [name for name in COLUMN.findall(call) if name]
    return [
        f"{call} with { {name: row[name] for name in names} }: expected {expected[row['id']]!r}, got {got!r}"
        for row, got in [*answers, *zip(rows, folded, strict=False)]
        if not is_same(expected[row["id"]], got)
    ][:2]


def compare(varve, rows, cases, reference):
    pairs = [(case, case) if isinstance(case, str) else case for case in cases]
    found = [line for ours, theirs in pairs for line in differences(varve, rows, ours, reference(theirs))]
    assert not found, "\n".join(found)


def test_against_postgres(varve, rows):
    columns = ", ".join(f"{name} {types[1]}" for name, types in TYPES.items()).replace("TIMESTAMP", "TIMESTAMPTZ")
    with Postgres() as postgres:
        postgres.run(f"CREATE TABLE r AS SELECT * FROM json_to_recordset({quoted(json.dumps(rows))}) AS r({columns})")
        compare(varve, rows, POSTGRES, lambda call: postgres.run(f"SELECT json_agg({call} ORDER BY id) FROM r"))


def test_against_duckdb(varve, rows):
    database = open_duckdb()
    structure = json.dumps([{name: types[1] for name, types in TYPES.items()}])
    database.execute(
        "CREATE TABLE r AS SELECT unnest(from_json(?, ?), recursive := true)", [json.dumps(rows), structure]
    )

    def reference(call):
        answer = database.sql(f"SELECT {call} FROM r ORDER BY id")
        is_json = str(answer.types[0]) == "JSON"
        return [json.loads(value) if is_json and value else value for (value,) in answer.fetchall()]

    compare(varve, rows, DUCKDB, reference)


def test_against_python(varve, rows):
    def parameter(url):
        return next((value for name, value in parse_qsl(urlsplit(url).query, True) if name == "q"), None)

    cases = [
        ("url_scheme(url)", lambda url: urlsplit(url).scheme or None),
        ("url_host(url)", lambda url: urlsplit(url).hostname),
        ("url_port(url)", lambda url: urlsplit(url).port),
        ("url_path(url)", lambda url: urlsplit(url).path),
        ("url_query(url)", lambda url: urlsplit(url).query if "?" in url.partition("#")[0] else None),
        ("url_fragment(url)", lambda url: urlsplit(url).fragment if "#" in url else None),
        ("url_parameter(url, 'q')", parameter),
        ("url_decode(url)", unquote_plus),
        ("crc32(url)", lambda url: zlib.crc32(url.encode())),
    ]
    compare(varve, rows, cases, lambda of: [None if row["url"] is None else of(row["url"]) for row in rows])


@pytest.mark.parametrize("longest", [300, 70_000])
def test_length_over_a_large_dictionary(server, seed, longest, tmp_path):
    """A dictionary counts its own characters, with shared starts (`url`) and without, unless an entry is very long."""
    rng = random.Random(seed)
    ends = ["", "", "", "x" * 200, "é", "è", "日本"]
    urls = [f"https://{n % 50}.example/{rng.choice(ends) if n % 50 < 5 else ''}{n}" for n in range(40_000)]
    urls[0] = "é" * longest
    texts = [None if n % 97 == 1 else urls[n % len(urls)] for n in range(100_000)]
    path = tmp_path / "t.json"
    path.write_bytes(json_lines({"n": n % 7, "url": url, "tail": url and url[::-1]} for n, url in enumerate(texts)))
    server.command("ingest", "--table", "t", path)
    lengths = [[len(url) for url in texts[n::7] if url] for n in range(7)]
    assert server.rows(
        "SELECT count(length(url)), sum(length(url)), sum(length(tail)) FROM t GROUP BY n ORDER BY n"
    ) == [(len(part), sum(part), sum(part)) for part in lengths]


def test_arrays_and_documents_that_shortcuts_could_misread(server, seed):
    rng = random.Random(seed)
    scalars = [7, 77, -7, 0, 0.5, 0.05, 1e-5, 12.5, 123456789012.5, None, True, "", "7", ",7,", "[", '"', "\\", "a,b"]

    def draw(depth):
        items = [
            draw(depth - 1) if depth and rng.random() < 0.1 else rng.choice(scalars) for _ in range(rng.randrange(9))
        ]
        return items if depth == 2 or rng.random() < 0.5 else {f"k,{n}": item for n, item in enumerate(items)}

    arrays = [draw(2) for _ in range(2_000)]
    server.push("t", [{"id": n, "doc": json.dumps({"a": array, 'b"' * (n % 2): 1})} for n, array in enumerate(arrays)])
    calls = "json_query(doc, '$.a') AS a, json_keys(doc)"
    sql = f"SELECT a, cardinality(a), array_position(a, 7), ks FROM (SELECT id, {calls} AS ks FROM t) ORDER BY id"
    assert server.rows(sql) == [
        (array, len(array), array.index(7) + 1 if 7 in array else None, ["a", 'b"' * (n % 2)])
        for n, array in enumerate(arrays)
    ]
    spelt = "[0, -0.5, 1.0, 1.50, 0.00001, 1e2, 1.5e0, 100, 0.1234567890123]"
    canonical = "[0,-0.5,1,1.5,1e-05,100,1.5,100,0.1234567890123]"
    assert server.value(f"SELECT to_json_string(parse_json('{spelt}'))") == canonical
