"""Random tables. A column is a domain of values, a way to spread them over the rows, and a pattern of NULLs."""

import base64
import json
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa

WORDS = [
    "",
    " ",
    "a",
    "A",
    "ab",
    "abc",
    "Oslo",
    "oslo",
    "Tromsø",
    "é",
    "Жук",
    "日本",
    "😀",
    "null",
    "007",
    "1e3",
    "50%",
]
WORDS += ["a_b", "a.b", "it's", 'say "hi"', "back\\slash", "two\nlines", "twelve bytes", "twelve bytes+", "z"]
ENCODER = json.JSONEncoder(ensure_ascii=False)
ARROW_TYPES = {
    "BIGINT": pa.int64(),
    "DOUBLE": pa.float64(),
    "VARCHAR": pa.string(),
    "BOOLEAN": pa.bool_(),
    "DATE": pa.date32(),
    "TIMESTAMP": pa.timestamp("us"),
    "BINARY": pa.binary(),
}


@dataclass
class Column:
    name: str
    kind: str
    values: list
    shape: str
    precision: int = 0
    scale: int = 0

    @property
    def sql_type(self):
        return f"DECIMAL({self.precision},{self.scale})" if self.kind == "DECIMAL" else self.kind

    def arrow(self):
        return pa.array(self.values, ARROW_TYPES.get(self.kind) or pa.decimal128(self.precision, self.scale))


def json_text(value):
    match value:
        case Decimal():
            return format(value, "f")
        case datetime():
            return f'"{value.isoformat()}Z"'
        case date():
            return f'"{value}"'
        case bytes():
            return f'"{base64.b64encode(value).decode()}"'
    return ENCODER.encode(value)


@dataclass
class Table:
    rows: int
    columns: list[Column]

    def arrow(self):
        return pa.table({column.name: column.arrow() for column in self.columns})

    def json_lines(self):
        """A NULL is an absent key, except in every third row of every other column."""

        def members(position, column):
            distinct = {id(value): value for value in column.values}
            texts = {identity: f'"{column.name}":{json_text(value)}' for identity, value in distinct.items()}
            null = texts.pop(id(None), None)
            written = list(map(texts.get, map(id, column.values)))
            if position % 2 == 0:
                written[2::3] = [text or null for text in written[2::3]]
            return written

        columns = [members(position, column) for position, column in enumerate(self.columns)]
        return ["{" + ",".join(filter(None, row)) + "}" for row in zip(*columns, strict=True)]

    def pinned_types(self):
        """The types that JSON cannot express."""
        inferred = ("BIGINT", "DOUBLE", "VARCHAR", "BOOLEAN")
        return {column.name: column.sql_type for column in self.columns if column.kind not in inferred}

    def describe(self):
        return "\n".join(f"  {column.name} {column.sql_type}: {column.shape}" for column in self.columns)


def integers(rng, narrow):
    # Each span sits at the edge of a physical width.
    span = rng.choice([3, 100, 255, 256, 65_535, 65_536] + ([] if narrow else [10**6, 2**31, 2**32, 2**53, 2**64]))
    if span == 2**64:
        edges = [-(2**63), 2**63 - 1, 2**53 + 1, 2**53, 0, -1]
        return lambda: rng.choice(edges) if rng.random() < 0.05 else rng.randrange(-(2**63), 2**63)
    low = rng.choice([0, 1, -span // 2, -span] + ([] if narrow else [1_700_000_000_000, 2**62]))
    return lambda: low + (rng.choice([0, span]) if rng.random() < 0.05 else rng.randint(0, span))


def doubles(rng):
    return rng.choice(
        [
            lambda: rng.randint(-5_000, 99_999) / 100,
            lambda: rng.randint(0, 10**7) / 1000 if rng.random() < 0.999 else rng.random(),
            lambda: float(rng.randint(-100, 100)),
            lambda: rng.randint(-40, 40) / 8,
            lambda: rng.gauss(0, 100),
            lambda: rng.lognormvariate(0, 6),
        ]
    )


def texts(rng):
    def word():
        return "".join(rng.choices("abcdeklmnoAB01", k=rng.randint(1, 7)))

    def mostly(make):
        return lambda: make() if rng.random() < 0.9 else rng.choice(WORDS)

    return rng.choice(
        [
            word,
            mostly(word),
            lambda: "".join(rng.choices(WORDS, k=rng.randint(1, 3))),
            mostly(lambda: f"https://shop.example/{rng.choice(WORDS)}/{word()}?id={rng.randrange(1000)}"),
            mostly(lambda: f"{rng.getrandbits(128):032x}"),
            mostly(lambda: " ".join(rng.choices(WORDS, k=600 if rng.random() < 0.002 else 25))),
        ]
    )


def timestamps(rng):
    # Around a change of the clocks, a leap day, a new year and the epoch.
    start = rng.choice([(2025, 10, 25, 22), (2025, 3, 8, 20), (2024, 2, 28), (2020, 12, 30), (1969, 12, 31)])
    span = timedelta(days=rng.choice([0.25, 3, 40, 3000]))
    step = rng.choice([timedelta(microseconds=1), timedelta(milliseconds=1), timedelta(seconds=1), timedelta(hours=1)])
    return lambda: datetime(*start) + step * rng.randint(0, span // step)


def spread(rng, draw, rows):
    """Returns the shape's name and a value for each row."""
    shape = rng.choice(["uniform", "uniform", "skewed", "skewed", "sorted", "runs", "drifting", "unique", "constant"])
    size = min(rows, rng.choice([2, 5, 17, 200, 257, 3_000, 70_000]))
    if shape == "unique":
        return shape, [draw() for _ in range(rows)]
    if shape == "constant":
        return shape, [draw()] * rows
    domain = [draw() for _ in range(size)]
    if shape == "skewed":
        values = [domain[int((size + 1) ** (rng.random() ** 2)) - 1] for _ in range(rows)]
    elif shape == "runs":
        values, longest = [], rng.choice([4, 100, 10_000])
        while len(values) < rows:
            values += [rng.choice(domain)] * rng.randint(1, longest)
    elif shape == "drifting":  # Each segment meets other values, and min and max can prune.
        domain.sort()
        values = [domain[min(size - 1, row * size // rows + rng.randrange(3))] for row in range(rows)]
    else:
        values = rng.choices(domain, k=rows)
        if shape == "sorted":
            values.sort(reverse=rng.random() < 0.2)
    return f"{shape} over {size}", values[:rows]


def with_nulls(rng, values):
    rows = len(values)
    cut = rng.randrange(rows)
    patterns = {
        "rare": lambda row: rng.random() < 0.002,
        "some": lambda row: rng.random() < 0.3,
        "nearly all": lambda row: rng.random() < 0.98,
        "leading": lambda row: row < cut,
        "trailing": lambda row: row > cut,
        "runs of": lambda row: row // (cut // 7 + 1) % 2,
    }
    if rng.random() < 0.4:
        return "no NULLs", values
    name = rng.choice(list(patterns))
    # One value stays, so that the column has a type.
    return f"{name} NULLs", [None if row != cut and patterns[name](row) else v for row, v in enumerate(values)]


def make_column(rng, name, kind, rows):
    precision, scale = rng.choice([(4, 1), (9, 2), (12, 2), (18, 4), (30, 6)]) if kind == "DECIMAL" else (0, 0)
    draw = {
        "BIGINT": lambda: integers(rng, narrow=name == "i0"),
        "DOUBLE": lambda: doubles(rng),
        "DECIMAL": lambda: lambda: Decimal(f"{rng.randrange(-(10**precision) // 10, 10**precision)}e-{scale}"),
        "VARCHAR": lambda: texts(rng),
        "BOOLEAN": lambda: lambda: rng.random() < 0.5,
        "TIMESTAMP": lambda: timestamps(rng),
        "DATE": lambda: lambda: date(1968, 1, 1) + timedelta(days=rng.randrange(24_000)),
        "BINARY": lambda: lambda: rng.randbytes(rng.choice([0, 1, 4, 12, 13, 40])),
    }[kind]()
    shape, values = spread(rng, draw, rows)
    nulls, values = with_nulls(rng, values)
    return Column(name, kind, values, f"{shape}, {nulls}", precision, scale)


def make_table(rng, rows):
    """`id` is the row's number, and `i0` holds small integers."""
    columns = [Column("id", "BIGINT", list(range(rows)), "the row's number")]
    for prefix, kind, count in [
        ("ts", "TIMESTAMP", 2),
        ("i", "BIGINT", 4),
        ("s", "VARCHAR", 4),
        ("f", "DOUBLE", 2),
        ("m", "DECIMAL", 1),
        ("b", "BOOLEAN", 1),
        ("d", "DATE", 1),
        ("x", "BINARY", 1),
    ]:
        columns += [make_column(rng, f"{prefix}{number}", kind, rows) for number in range(count)]
    return Table(rows, columns)
