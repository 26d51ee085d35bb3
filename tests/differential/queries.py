"""Random statements that each have one right answer."""

from dataclasses import dataclass

from differential.expressions import COMMON, ORDERED
from differential.sql import NUMBERS, compose, joined, literal, take_parameters

TABLE = "\1"
SELECTABLE = (*COMMON, "BINARY")
SPREADS = ["var_pop", "var_samp", "variance", "stddev_pop", "stddev_samp", "stddev"]


@dataclass(frozen=True)
class Query:
    varve: str
    parameters: list
    duck: str
    identity: list[int] | None
    """When the order of rows is left open: the positions of exact columns that tell any two rows apart."""

    def on(self, table):
        return self.varve.replace(TABLE, table)

    def comparable(self, rows):
        if not self.identity or not rows:
            return rows
        columns = list(zip(*rows, strict=True))
        keys = [key for i in self.identity for key in ([value is None for value in columns[i]], columns[i])]
        return [entry[-1] for entry in sorted(zip(*keys, range(len(rows)), rows, strict=True))]


def aggregate(make):
    rng = make.rng
    x = make.any(NUMBERS)
    match rng.choice(
        [
            "count",
            "count",
            "count of",
            "distinct",
            "distinct",
            "sum",
            "sum",
            "sum",
            "extreme",
            "extreme",
            "avg",
            "spread",
        ]
    ):
        case "count of":
            call = compose("count({0})", make.any(SELECTABLE), kind="BIGINT")
        case "distinct":
            call = compose("count(DISTINCT {0})", make.any(SELECTABLE), kind="BIGINT")
        case "extreme":
            x = make.any(ORDERED)
            call = compose("{0}({1})", rng.choice(["min", "max"]), x, kind=x.kind)
        # Large doubles of both signs can cancel, which leaves only the rounding to compare.
        case "sum" if x.kind != "DOUBLE" or x.bound < 1e7:
            call = compose("sum({0})", x, kind=x.kind, exact=x.kind != "DOUBLE")
        case "sum" | "avg":
            form = "avg({0})" if x.kind != "DOUBLE" or x.bound < 1e7 else "avg(abs({0}))"
            call = compose(form, x, kind="DOUBLE", exact=False)
        case "spread" if x.bound < 1e6:
            call = compose("{0}({1})", rng.choice(SPREADS), x, kind="DOUBLE", exact=False)
        case _:
            call = compose("count(*)", kind="BIGINT")
    if make.chance(0.2):
        filtered = make.predicate(rng.randint(0, 1))
        return compose("{0} FILTER (WHERE {1})", call, filtered, kind=call.kind, exact=call.exact)
    return call


def where(make):
    if make.chance(0.25):
        return ""
    make.use_parameters = True
    predicate = make.predicate(make.rng.choice([0, 0, 1, 1, 1, 2, 3]))
    make.use_parameters = False
    return compose(" WHERE {0}", predicate)


def reference(make, outputs, position):
    """An output by its alias, its position or its expression."""
    return make.rng.choice([f"c{position}", str(position + 1), outputs[position]])


def finish(make, head, outputs, body, identity, hidden_keys=()):
    """Adds ORDER BY and LIMIT. Sorting ends with the `identity` columns, so that no tie is left to chance."""
    rng = make.rng
    select = joined(", ", [compose("{0} AS c{1}", output, position) for position, output in enumerate(outputs)])
    statement = compose(f"{head} {{0}} FROM {TABLE}{{1}}", select, body)
    if identity and make.chance(0.7):
        exact = [position for position, output in enumerate(outputs) if output.exact]
        leading = rng.sample(exact, rng.randint(0, min(2, len(exact))))
        keys = [reference(make, outputs, position) for position in dict.fromkeys(leading + identity)]
        directions = [rng.choice(["", " ASC", " DESC", " DESC"]) for _ in [*hidden_keys, *keys]]
        nulls = [rng.choice(["", "", " NULLS FIRST", " NULLS LAST"]) for _ in directions]
        terms = [compose("{0}{1}{2}", *term) for term in zip([*hidden_keys, *keys], directions, nulls, strict=True)]
        statement = compose("{0} ORDER BY {1}", statement, joined(", ", terms))
        if make.chance(0.7):
            statement = compose("{0} LIMIT {1}", statement, rng.choice([0, 1, 1, 3, 10, 10, 10, 100, 2049]))
        if make.chance(0.2):
            statement = compose("{0} OFFSET {1}", statement, rng.choice([1, 2, 5, 50, 3000]))
        identity = None
    return Query(*take_parameters(statement.varve), statement.duck.replace(TABLE, "t"), identity)


def distinct_expressions(make, count):
    return list({x.varve: x for x in (make.any(SELECTABLE) for _ in range(count))}.values())


def totals(make):
    return finish(make, "SELECT", [aggregate(make) for _ in range(make.rng.randint(1, 5))], where(make), [])


def groups(make):
    rng = make.rng
    keys = distinct_expressions(make, rng.choice([1, 1, 1, 2, 2, 3, 5]))
    outputs = keys + [aggregate(make) for _ in range(rng.choice([0, 1, 1, 2, 2, 4]))]
    if make.chance(0.1):
        outputs.append(compose("(count(*) * 2 - count({0}))", make.any(), kind="BIGINT"))
    group_by = joined(", ", [reference(make, outputs, position) for position in range(len(keys))])
    body = compose("{0} GROUP BY {1}", where(make), group_by)
    if make.chance(0.25):
        measure = aggregate(make)
        measure = measure if measure.kind == "BIGINT" else "count(*)"
        threshold = literal(rng.choice([0, 1, 1, 2, 10, 1000]))
        body = compose("{0} HAVING {1} {2} {3}", body, measure, rng.choice([">", ">", "<=", "=", "<>"]), threshold)
    hidden = [measure for measure in [aggregate(make)] if measure.exact and make.chance(0.15)]
    return finish(make, "SELECT", outputs, body, list(range(len(keys))), hidden)


def distinct(make):
    outputs = distinct_expressions(make, make.rng.randint(1, 3))
    return finish(make, "SELECT DISTINCT", outputs, where(make), list(range(len(outputs))))


def rows(make):
    outputs = distinct_expressions(make, make.rng.randint(1, 4))
    if make.chance(0.3):  # Rows that tie are then equal, and a top-k meets ties at its threshold.
        return finish(make, "SELECT", outputs, where(make), list(range(len(outputs))))
    outputs = [compose("id", kind="BIGINT"), *outputs] + ([make.rounded()] if make.chance(0.3) else [])
    return finish(make, "SELECT", outputs, where(make), [0], [make.any()] if make.chance(0.3) else [])


def make_query(make):
    return make.rng.choice([totals] * 3 + [groups] * 5 + [rows] * 3 + [distinct])(make)
