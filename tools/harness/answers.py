"""Compares an answer with DuckDB's: exactly, except for rounding in floating point."""

import math
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

import duckdb

from harness.client import Row


def open_duckdb(path: Path | None = None, *, read_only: bool = False) -> duckdb.DuckDBPyConnection:
    """A DuckDB that downloads nothing and works in UTC."""
    database = duckdb.connect(path or ":memory:", read_only, {"autoinstall_known_extensions": False})
    database.execute("SET enable_progress_bar = false; SET GLOBAL TimeZone = 'UTC'")
    return database


def same_value(expected: Any, actual: Any) -> bool:
    if isinstance(expected, bool) != isinstance(actual, bool):
        return False
    if isinstance(expected, float) and isinstance(actual, int | float | Decimal):
        both_nan = math.isnan(expected) and math.isnan(actual)
        return both_nan or math.isclose(expected, actual, rel_tol=1e-9, abs_tol=1e-9)
    return bool(expected == actual)


def _same_column(expected: Row, actual: Row) -> bool:
    if expected == actual and bool not in map(type, expected + actual):
        return True
    return all(map(same_value, expected, actual))


def difference(expected: Sequence[Row], actual: Sequence[Row]) -> str | None:
    """Describes the first place where two answers differ, or returns None."""
    # Whole columns compare many times faster than values do.
    same_shape = list(map(len, expected)) == list(map(len, actual))
    if same_shape and all(map(_same_column, zip(*expected, strict=True), zip(*actual, strict=True))):
        return None
    for number, (wanted, got) in enumerate(zip(expected, actual, strict=False), 1):
        if len(wanted) != len(got) or not all(map(same_value, wanted, got)):
            return f"row {number}: expected {wanted}, got {got} ({len(expected)} rows expected, {len(actual)} given)"
    if len(expected) != len(actual):
        extra = max(expected, actual, key=len)[min(len(expected), len(actual))]
        return f"expected {len(expected)} rows, got {len(actual)}; the first without a partner is {extra}"
    return None
