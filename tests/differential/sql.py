"""A piece of SQL in both dialects, with what the generator must know to keep it from overflowing."""

import json
import math
import re
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal

NUMBERS = ("BIGINT", "DOUBLE", "DECIMAL")


@dataclass(frozen=True)
class Sql:
    varve: str
    duck: str
    kind: str = ""
    bound: float = math.inf
    """No number that it gives is larger in magnitude."""
    scale: int = 0
    exact: bool = True
    """False when the two engines may round differently: then nothing may be grouped, sorted or filtered by it."""


def compose(template, *parts, duck=None, **facts):
    """Fills {0}, {1}... with pieces of SQL or plain text. `duck` is DuckDB's template where it differs."""
    in_varve = template.format(*[part.varve if isinstance(part, Sql) else part for part in parts])
    in_duck = (duck or template).format(*[part.duck if isinstance(part, Sql) else part for part in parts])
    result = Sql(in_varve, in_duck, **facts)
    if result.kind == "DECIMAL" and result.bound < math.inf:
        # DuckDB gives up digits after the point when a type would pass 38, so its types are kept as narrow as can be.
        precision = len(str(int(result.bound) + 1)) + result.scale
        return Sql(result.varve, f"CAST({result.duck} AS DECIMAL({precision},{result.scale}))", **facts)
    return result


def joined(separator, parts):
    return compose(separator.join(f"{{{position}}}" for position in range(len(parts))), *parts)


def quoted(text):
    return "'" + text.replace("'", "''") + "'"


def literal(value):
    match value:
        case bool():
            return compose(str(value).upper(), kind="BOOLEAN")
        case int():
            duck_type = "BIGINT" if -(2**63) <= value < 2**63 else "HUGEINT"
            return Sql(str(value) if value >= 0 else f"({value})", f"({value})::{duck_type}", "BIGINT", abs(value))
        case float():  # With an exponent it is a DOUBLE in Varve too.
            text = repr(value) if "e" in repr(value) else f"{value!r}e0"
            return Sql(f"({text})", f"'{value!r}'::DOUBLE", "DOUBLE", abs(value))
        case Decimal():
            scale = max(0, -value.as_tuple().exponent)
            text = format(value, "f")
            return compose(f"({text})", duck=f"'{text}'", kind="DECIMAL", bound=math.ceil(abs(value)), scale=scale)
        case datetime():
            return compose(f"TIMESTAMP '{value}'", kind="TIMESTAMP")
        case date():
            return compose(f"DATE '{value}'", kind="DATE")
    return Sql(quoted(value), quoted(value), "VARCHAR")


def parameter(value):
    """Travels inside the text until the statement is whole, because templates repeat and reorder their parts."""
    return Sql(f"\0{json.dumps(value)}\0", literal(value).duck, literal(value).kind)


def take_parameters(text):
    marker = re.compile("\0([^\0]*)\0")
    return marker.sub("?", text), [json.loads(value) for value in marker.findall(text)]
