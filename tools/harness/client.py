"""A client of Varve's HTTP API. Each request has its own connection, so threads may share a client."""

import base64
import http.client
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from itertools import starmap
from typing import Any
from urllib.parse import quote

from harness.waiting import LOOPBACK

Row = tuple[Any, ...]
Record = Mapping[str, Any] | str | bytes
"""An input record: an object to write as JSON, or its very text."""


def encode_record(record: Record) -> bytes:
    if isinstance(record, bytes):
        return record
    return (record if isinstance(record, str) else json.dumps(record, ensure_ascii=False)).encode()


def json_lines(records: Iterable[Record]) -> bytes:
    return b"".join(encode_record(record) + b"\n" for record in records)


class VarveError(Exception):
    """A 4xx or 5xx answer."""

    def __init__(self, status: int, body: bytes) -> None:
        super().__init__(f"{status} {body.decode(errors='replace')}")
        error = json.loads(body)["error"]
        self.status = status
        self.code: str = error["code"]
        self.message: str = error["message"]
        self.hint: str = error.get("hint") or ""
        self.line: int | None = error.get("line")
        self.column: int | None = error.get("column")


@dataclass(frozen=True)
class Response:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def checked(self) -> "Response":
        if self.status >= 400:
            raise VarveError(self.status, self.body)
        return self

    def error(self) -> VarveError:
        assert self.status >= 400, f"expected an error, got {self.status} {self.body[:500]!r}"
        return VarveError(self.status, self.body)

    def json(self) -> Any:
        return json.loads(self.checked().body)


def _with_floats(value: Any) -> Any:
    if isinstance(value, list):
        return [_with_floats(item) for item in value]
    if isinstance(value, dict):
        return {key: _with_floats(item) for key, item in value.items()}
    return float(value) if isinstance(value, Decimal) else value


_CONVERSIONS: dict[str, Callable[[Any], Any]] = {
    "DOUBLE": float,
    "TIMESTAMP": lambda text: datetime.fromisoformat(text.removesuffix("Z")),
    "DATE": date.fromisoformat,
    "BINARY": base64.b64decode,
}


def _python_column(values: Sequence[Any], sql_type: str) -> Sequence[Any]:
    if sql_type in ("BIGINT", "VARCHAR", "BOOLEAN") or sql_type.startswith("DECIMAL"):
        return values
    convert = _CONVERSIONS.get(sql_type, _with_floats)
    return [None if value is None else convert(value) for value in values]


def _refuse_constant(name: str) -> None:
    raise ValueError(f"a bare {name} is not JSON")


class Result:
    """The answer to a statement. `rows` holds Python values (a TIMESTAMP is a naive datetime in UTC, a DECIMAL is
    an int or a Decimal); `json_rows` holds them as sent, with fractions as Decimal."""

    def __init__(self, body: bytes) -> None:
        answer = json.loads(body, parse_float=Decimal, parse_constant=_refuse_constant)
        self.names: list[str] = [column["name"] for column in answer["columns"]]
        self.types: list[str] = [column["type"] for column in answer["columns"]]
        self.json_rows: list[list[Any]] = answer["rows"]
        columns = zip(zip(*self.json_rows, strict=True), self.types, strict=True) if self.json_rows else ()
        self.rows: list[Row] = list(zip(*starmap(_python_column, columns), strict=True)) or [()] * len(self.json_rows)
        self.warnings: list[Any] = answer["warnings"]
        self.stats: dict[str, Any] = _with_floats(answer["stats"])

    def records(self) -> list[dict[str, Any]]:
        return [dict(zip(self.names, row, strict=True)) for row in self.rows]


class Client:
    def __init__(self, port: int, timeout: float = 120) -> None:
        self.port = port
        self._timeout = timeout

    @property
    def url(self) -> str:
        return f"http://{LOOPBACK}:{self.port}"

    def connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection(LOOPBACK, self.port, timeout=self._timeout)

    def request(self, method: str, path: str, body: Any = None, headers: Mapping[str, str] | None = None) -> Response:
        """Sends text and bytes as they are and anything else as JSON. Returns failures too."""
        headers = dict(headers or {})
        if body is not None and not isinstance(body, str | bytes):
            headers.setdefault("Content-Type", "application/json")
        connection = self.connect()
        try:
            connection.request(method, path, None if body is None else encode_record(body), headers)
            response = connection.getresponse()
            return Response(response.status, response.headers, response.read())
        finally:
            connection.close()

    def get(self, path: str) -> Any:
        return self.request("GET", path).json()

    def post(self, path: str, body: Any = None) -> Any:
        return self.request("POST", path, body).json()

    def sql(self, sql: str, parameters: Sequence[Any] = (), **options: Any) -> Result:
        body = {"sql": sql, "parameters": list(parameters), "options": options}
        return Result(self.request("POST", "/sql", body).checked().body)

    def rows(self, sql: str, parameters: Sequence[Any] = (), **options: Any) -> list[Row]:
        return self.sql(sql, parameters, **options).rows

    def value(self, sql: str, parameters: Sequence[Any] = (), **options: Any) -> Any:
        ((value,),) = self.rows(sql, parameters, **options)
        return value

    def error(self, sql: str, parameters: Sequence[Any] = (), **options: Any) -> VarveError:
        """Runs a statement that must fail."""
        try:
            rows = self.rows(sql, parameters, **options)
        except VarveError as error:
            return error
        raise AssertionError(f"expected an error from {sql}, got {rows[:10]}")

    def tables(self) -> list[str]:
        return [row[0] for row in self.rows("SHOW TABLES")]

    def count(self, table: str) -> int:
        """The table's rows, and 0 while its first row has yet to create it."""
        try:
            return int(self.value(f'SELECT count(*) FROM "{table}"'))
        except VarveError as error:
            if error.status < 500 and f'"{table}"' in error.message:
                return 0
            raise

    def column_types(self, table: str) -> dict[str, str]:
        sql = "SELECT column_name, data_type FROM information_schema.columns WHERE table_name = ?"
        return dict(self.rows(sql, [table]))

    def push(self, table: str, records: Iterable[Record]) -> Any:
        return self.post(f"/tables/{quote(table, safe='')}/rows", json_lines(records))
