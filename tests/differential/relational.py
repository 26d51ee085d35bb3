"""Random joins, subqueries and set operations over a few tables whose values often meet."""

import math
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa

from differential.sql import NUMBERS, Sql, compose, joined, literal
from differential.tables import Column, Table
from differential.windows import select_with_windows

KINDS = ["BIGINT"] * 5 + ["VARCHAR"] * 2 + ["DOUBLE", "DECIMAL", "DATE", "TIMESTAMP"]
COLUMNS = {"id": "BIGINT", "k": "BIGINT", "j": "BIGINT", "f": "DOUBLE", "m": "DECIMAL", "s": "VARCHAR"}
COLUMNS |= {"d": "DATE", "ts": "TIMESTAMP", "ns": "BIGINT ARRAY", "tags": "VARCHAR ARRAY"}
ORDERINGS = ["<", "<=", ">", ">="]
COMPARISONS = ["=", "=", "=", "<>", *ORDERINGS]
# Once a query may pair this many rows, however weak its conditions, it goes on with tables of two rows.
MOST_PAIRS = 150_000


def draw(rng, kind, spread=6):
    number = rng.randrange(spread)
    match kind:
        case "BIGINT":
            return number
        case "DOUBLE":
            return number / 2
        case "DECIMAL":
            return Decimal(number * 5).scaleb(-1)
        case "VARCHAR":
            return ["", "a", "b", "é", "more than twelve bytes", "more than twelve bytes too"][number % 6]
        case "DATE":
            return date(2026, 1, 1) + timedelta(days=number)
        case "TIMESTAMP":
            return datetime(2026, 1, 1) + timedelta(hours=12 * number)
    return [None if rng.random() < 0.1 else draw(rng, kind.split()[0]) for _ in range(rng.randrange(4))]


class ArrayColumn(Column):
    def arrow(self):
        return pa.array(self.values, pa.list_(pa.int64() if self.kind == "BIGINT ARRAY" else pa.string()))


def make_related_table(rng, rows):
    columns = [Column("id", "BIGINT", list(range(rows)), "the row's number")]
    for name, kind in list(COLUMNS.items())[1:]:
        nulls, spread = rng.choice([0, 0.1, 0.1, 0.4]), rng.choice([3, 6, 6, 12, max(3, rows // 3)])
        values = [None if rng.random() < nulls else draw(rng, kind, spread) for _ in range(rows)]
        shape = f"{spread} values, {nulls:.0%} NULL"
        columns.append((ArrayColumn if "ARRAY" in kind else Column)(name, kind, values, shape, 9, 1))
    return Table(rows, columns)


@dataclass(frozen=True)
class View:
    """What an expression can read, and how much more work it may ask for."""

    own: tuple[Sql, ...] = ()
    outer: tuple[Sql, ...] = ()
    depth: int = 2
    pairs: float = MOST_PAIRS

    def inside(self):
        return View((), self.own + self.outer, self.depth - 1, self.pairs)

    def flat(self):
        return replace(self, depth=0)


@dataclass(frozen=True)
class Source:
    sql: Sql
    columns: tuple[Sql, ...]
    rows: float


def comparable_with(kind):
    return NUMBERS if kind in NUMBERS else ("DATE", "TIMESTAMP") if kind in ("DATE", "TIMESTAMP") else (kind,)


class Generator:
    def __init__(self, rng, sizes):
        self.rng, self.sizes, self.count = rng, sizes, 0
        self.named = {}

    def chance(self, probability):
        return self.rng.random() < probability

    def alias(self):
        self.count += 1
        return f"t{self.count}"

    def kind_like(self, kind):
        return kind if self.chance(0.75) else self.rng.choice(comparable_with(kind))

    def column(self, columns, kind):
        fitting = [column for column in columns if column.kind == kind]
        return self.rng.choice(fitting) if fitting else self.constant(kind)

    def constant(self, kind):
        value = literal(draw(self.rng, kind))
        return replace(value, duck=f"{value.duck}::DECIMAL(9,1)") if kind == "DECIMAL" else value

    def value(self, view, kind):
        match self.rng.choice(["column"] * 12 + ["constant", "outer", "sum", "coalesce", "case", "scalar", "scalar"]):
            case "constant":
                return self.constant(kind)
            case "outer" if view.outer:
                return self.column(view.outer, kind)
            case "sum" if kind in NUMBERS:
                return compose("({0} + {1})", self.value(view, kind), self.value(view, "BIGINT"), kind=kind)
            case "coalesce":
                return compose("coalesce({0}, {1})", self.value(view, kind), self.value(view, kind), kind=kind)
            case "case":
                parts = self.predicate(view), self.value(view, kind), self.constant(kind)
                return compose("CASE WHEN {0} THEN {1} ELSE {2} END", *parts, kind=kind)
            case "scalar" if view.depth > 0:
                return self.scalar(view.inside(), kind)
        return self.column(view.own, kind)

    def aggregate(self, view, kind):
        own = [column for column in view.own if column.kind == kind]
        if not own:
            return compose("count(*)", kind=kind) if kind == "BIGINT" else None
        argument = self.rng.choice(own)
        if self.chance(0.2):
            argument = compose("coalesce({0}, {1})", argument, self.value(view, kind))
        names = ["min({0})", "max({0})"] + ["sum({0})"] * (kind in NUMBERS)
        names += ["count(*)", "count(*)", "count({0})", "count(DISTINCT {0})"] * (kind == "BIGINT")
        return compose(self.rng.choice(names), argument, kind=kind)

    def scalar(self, view, kind):
        shape = self.rng.choice(["total"] * 4 + ["by id", "by id", "first"])
        source = self.table(view) if shape == "by id" else self.joins(view)
        view = self.over(view, source)
        result = shape == "total" and self.aggregate(view, kind)
        if result:
            return compose("(SELECT {0} FROM {1}{2})", result, source.sql, self.where(view), kind=kind)
        parts = self.value(view, kind), source.sql
        if shape == "by id":
            key = source.columns[0], self.column(view.outer, "BIGINT")
            return compose("(SELECT {0} FROM {1} WHERE {2} = {3})", *parts, *key, kind=kind)
        tail = self.where(view), self.rng.choice(["", " DESC"])
        return compose("(SELECT {0} FROM {1}{2} ORDER BY 1{3} LIMIT 1)", *parts, *tail, kind=kind)

    def link(self, left, right, comparisons=COMPARISONS):
        """Compares a column of each list."""
        kinds = [column.kind for column in left if "ARRAY" not in column.kind]
        kind = self.rng.choice([kind for kind in KINDS if kind in kinds] or KINDS)
        sides = [self.column(left, kind), self.column(right, self.kind_like(kind))]
        self.rng.shuffle(sides)
        comparison = "IS NOT DISTINCT FROM" if self.chance(0.06) else self.rng.choice(comparisons)
        return compose("({0} {2} {1})", *sides, comparison)

    def row_in(self, view):
        """DuckDB compares rows as structs, where NULLs are equal, so it is given the standard's definition."""
        kinds = [self.rng.choice(KINDS) for _ in range(2)]
        parts = [*(self.column(view.own, kind) for kind in kinds), self.query(view.inside(), kinds).sql]
        rows = "EXISTS (SELECT 1 FROM ({2}) r WHERE ({0} = r.c0 AND {1} = r.c1)"
        duck = f"(CASE WHEN {rows}) THEN true WHEN {rows} IS NULL) THEN NULL ELSE false END)"
        return compose("(({0}, {1}) IN ({2}))", *parts, duck=duck)

    def predicate(self, view):
        rng = self.rng
        kind = rng.choice(KINDS)
        forms = ["compare"] * 4 + ["null", "and", "or", "or", "not"] + ["outer"] * 3 * bool(view.outer)
        match rng.choice(forms + ["exists", "exists", "in", "in", "any", "row"] * (view.depth > 0)):
            case "null":
                return compose("({0} IS {1}NULL)", self.value(view, kind), rng.choice(["", "NOT ", "NOT "]))
            case "and" | "or" as word:
                return compose("({0} {2} {1})", self.predicate(view), self.predicate(view), word.upper())
            case "not":
                return compose("(NOT {0})", self.predicate(view))
            case "outer":
                return self.link(view.own, view.outer)
            case "exists":
                return compose("({1}EXISTS ({0}))", self.query(view.inside(), [kind]).sql, rng.choice(["", "NOT "]))
            case "in" | "any" as form:
                quantified = f"{rng.choice(COMPARISONS)} {rng.choice(['ANY', 'ALL'])}"
                test = rng.choice(["IN", "NOT IN"]) if form == "in" else quantified
                rows = self.query(view.inside(), [self.kind_like(kind)]).sql
                return compose("({0} {1} ({2}))", self.value(view, kind), test, rows)
            case "row":
                return compose("({1}{0})", self.row_in(view), rng.choice(["", "NOT "]))
        sides = self.value(view, kind), self.value(view, self.kind_like(kind))
        return compose("({0} {2} {1})", *sides, rng.choice(["=", "<>", "<>", "<=", ">=", *ORDERINGS]))

    def where(self, view):
        tests = [self.link(view.own, view.outer, ["="] * 8 + COMPARISONS)] if view.outer and self.chance(0.6) else []
        tests += [self.predicate(view) for _ in range(self.rng.choice([0, 0, 0, 0, 1, 1, 1, 1, 2]))]
        return compose(" WHERE {0}", joined(" AND ", tests)) if tests else ""

    def over(self, view, source):
        return replace(view, own=source.columns, pairs=view.pairs / max(1, source.rows))

    def aliased(self, sql, columns, rows, *, renames=False):
        alias = self.alias()
        names = f"({', '.join(columns)})" if renames else ""
        references = tuple(Sql(f"{alias}.{name}", f"{alias}.{name}", kind) for name, kind in columns.items())
        return Source(compose("{0} {1}{2}", sql, alias, names), references, rows)

    def table(self, view):
        fitting = [name for name, rows in self.sizes.items() if rows <= max(view.pairs, 2)]
        # An empty table leaves nothing to check in what reads it, so it is rare.
        name = self.rng.choices(fitting, [0.1 + math.log1p(self.sizes[name]) ** 2 for name in fitting])[0]
        return self.aliased(name, COLUMNS, self.sizes[name])

    def derived(self, view, prefix=""):
        query = self.query(view, ["BIGINT", *self.rng.choices(KINDS, k=self.rng.randint(0, 2))])
        columns = {f"c{position}": column.kind for position, column in enumerate(query.columns)}
        return self.aliased(compose("{1}({0})", query.sql, prefix), columns, query.rows)

    def source(self, view):
        match self.rng.choice(
            ["table"] * 10 + ["query", "query", "values", "nested"] + ["named"] * 8 * len(self.named)
        ):
            case "query" if view.depth > 0:
                return self.derived(replace(view, own=(), depth=view.depth - 1))
            case "values":
                kinds = {"v": "BIGINT", "w": self.rng.choice(KINDS)}
                rows = [compose("({0}, {1})", *map(self.constant, kinds.values())) for _ in range(3)]
                return self.aliased(compose("(VALUES {0}, (NULL, NULL))", joined(", ", rows)), kinds, 4, renames=True)
            case "named" if fitting := [name for name, (_, rows) in self.named.items() if rows <= view.pairs]:
                name = self.rng.choice(fitting)
                return self.aliased(name, *self.named[name])
            case "nested":
                inside = self.join(view, self.table(view))
                return replace(inside, sql=compose("({0})", inside.sql))
        return self.table(view)

    def condition(self, view, left, right, kind):
        both = replace(view, own=left.columns + right.columns, pairs=view.pairs / max(1, left.rows * right.rows))
        tests = [
            self.link(left.columns, right.columns, ["="]) for _ in range(self.rng.choice([0, 1, 1, 1, 1, 1, 1, 2]))
        ]
        if not tests or self.chance(0.2):
            tests.append(self.link(left.columns, right.columns))
        if self.chance(0.35):
            side = replace(both, own=self.rng.choice([left.columns, right.columns, both.own]))
            # DuckDB takes subqueries and outer columns only in an inner join's condition.
            tests.append(self.predicate(side if kind == "" else replace(side.flat(), outer=())))
        return joined(self.rng.choice([" AND "] * 7 + [" OR "]), tests)

    def unnest(self, left, arrays):
        array = self.rng.choice(arrays)
        right = self.aliased(compose("UNNEST({0})", array), {"e": array.kind.split()[0]}, 3, renames=True)
        if self.chance(0.6):
            sql = compose("{0} CROSS JOIN {1}", left.sql, right.sql)
        else:
            test = "true" if self.chance(0.7) else self.link(left.columns, right.columns)
            sql = compose("{0} LEFT JOIN {1} ON {2}", left.sql, right.sql, test)
        return Source(sql, left.columns + right.columns, left.rows * 3)

    def asof(self, view, left):
        """On the right side's unique column, so that no tie is left to chance."""
        right = self.table(view)
        keys = [compose("{0} = {1} AND ", self.column(left.columns, "BIGINT"), right.columns[1])] * self.chance(0.6)
        order = self.column(left.columns, "BIGINT"), self.rng.choice(ORDERINGS), right.columns[0]
        parts = left.sql, self.rng.choice(["", "LEFT "]), right.sql, joined("", keys), *order
        return Source(
            compose("{0} ASOF {1}JOIN {2} ON {3}{4} {5} {6}", *parts), left.columns + right.columns, left.rows
        )

    def join(self, view, left):
        kinds = ["", "", "", "LEFT", "LEFT", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI", "CROSS"]
        kind = self.rng.choice([*kinds, "LATERAL", "UNNEST", "ASOF"])
        rest = replace(view, pairs=view.pairs / max(1, left.rows))
        if kind == "UNNEST" and (arrays := [column for column in left.columns if "ARRAY" in column.kind]):
            return self.unnest(left, arrays)
        if kind == "ASOF":
            return self.asof(rest, left)
        if kind == "LATERAL" and view.depth > 0:
            right = self.derived(replace(rest, own=left.columns).inside(), "LATERAL ")
            kind, condition = self.rng.choice(["", "LEFT"]), " ON true"
        else:
            right, kind = self.source(rest), kind if kind in kinds else "LEFT"
            condition = "" if kind == "CROSS" else compose(" ON {0}", self.condition(view, left, right, kind))
        sql = compose("{0} {1} JOIN {2}{3}", left.sql, kind, right.sql, condition)
        if kind in ("SEMI", "ANTI"):
            return Source(sql, left.columns, left.rows)
        return Source(sql, left.columns + right.columns, max(1, left.rows) * max(1, right.rows))

    def joins(self, view):
        source = self.source(view)
        for _ in range(self.rng.choice([0, 0, 0, 1] if view.outer else [0, 0, 1, 1, 1, 2, 3])):
            source = self.join(view, source)
        if self.chance(0.1):
            other = self.source(self.over(view, source))
            sql = compose("{0}, {1}", source.sql, other.sql)
            return Source(sql, source.columns + other.columns, max(1, source.rows) * max(1, other.rows))
        return source

    def grouping(self, view, kinds):
        """The outputs, and the clauses from GROUP BY on."""
        scalars = [column for column in view.own if "ARRAY" not in column.kind]
        keys = tuple(self.rng.sample(scalars, min(len(scalars), self.rng.choice([0, 1, 1, 2]))))
        groups = replace(view, own=keys)
        outputs = [(self.chance(0.6) and self.aggregate(view, kind)) or self.value(groups, kind) for kind in kinds]
        tail = compose(" GROUP BY {0}", joined(", ", keys)) if keys else ""
        if self.chance(0.3):
            measure = self.aggregate(view, "BIGINT"), self.rng.choice(COMPARISONS), self.value(groups, "BIGINT")
            tail = compose("{0} HAVING {1} {2} {3} OR {4}", tail, *measure, self.predicate(groups))
        return outputs, tail

    def select(self, view, kinds):
        if self.chance(0.15):
            # DuckDB may go through a whole frame for each row, and again for each outer row.
            narrowed = replace(view, pairs=min(view.pairs, 300)) if view.outer else view
            return Source(*select_with_windows(self, narrowed, kinds))
        source = self.joins(view)
        view = self.over(view, source)
        outputs, tail = self.grouping(view, kinds) if self.chance(0.3) else ([self.value(view, k) for k in kinds], "")
        items = joined(", ", [compose("{0} AS c{1}", output, position) for position, output in enumerate(outputs)])
        parts = "DISTINCT " * self.chance(0.1), items, source.sql, self.where(view), tail
        sql = compose("SELECT {0}{1} FROM {2}{3}{4}", *parts)
        if self.chance(0.06):
            key = self.rng.randrange(len(kinds))
            order = self.order(len(kinds))
            sql = compose("(SELECT DISTINCT ON (c{1}) * FROM ({0}) {2} ORDER BY {3})", sql, key, self.alias(), order)
            sql = compose("SELECT * FROM {0} {1}", sql, self.alias())
        return Source(sql, tuple(outputs), max(1, source.rows))

    def order(self, width):
        """By every column, so that no tie is left to chance."""
        directions = ["", " DESC", " NULLS FIRST", " DESC NULLS FIRST"]
        return ", ".join(f"{place + 1}{self.rng.choice(directions)}" for place in self.rng.sample(range(width), width))

    def query(self, view, kinds):
        query = self.select(view, kinds)
        while self.chance(0.15):
            other = self.query(replace(view, depth=view.depth - 1), kinds)
            operator = self.rng.choice(["UNION", "UNION", "INTERSECT", "EXCEPT"]) + self.rng.choice(["", " ALL"])
            sql = compose(self.rng.choice(["{0} {1} ({2})", "({0}) {1} ({2})"]), query.sql, operator, other.sql)
            query = replace(query, sql=sql, rows=query.rows + other.rows)
        if self.chance(0.1):
            order = self.order(len(kinds))
            limit = f"{self.rng.choice([1, 2, 5])} OFFSET {self.rng.choice([0, 0, 1])}"
            if view.outer:  # DuckDB cannot limit a correlated set operation.
                query = replace(query, sql=compose("SELECT * FROM ({0}) {1}", query.sql, self.alias()))
            query = replace(query, sql=compose("{0} ORDER BY {1} LIMIT {2}", query.sql, order, limit))
        return query

    def recursion(self, start, kinds):
        """Follows links from `k` to `id`: onwards only with ALL, and otherwise round any cycle."""
        own, table = self.aliased("w", kinds, 1), self.table(View(pairs=300))
        keeps_all = self.chance(0.5)
        (p, q), (key, link) = own.columns, table.columns[:2]
        test = compose("{0} > {1}", link, key) if keeps_all else "true"
        test = compose("{0} AND {1}", test, self.predicate(View(own.columns + table.columns, depth=1, pairs=300)))
        first = compose("SELECT c0::BIGINT, c1 FROM ({0}) {1}", start.sql, self.alias())
        step = compose(
            "SELECT {0}, {1} FROM {2} JOIN {3} ON {4} = {5} WHERE {6}", link, q, own.sql, table.sql, p, key, test
        )
        return replace(start, sql=compose("{0} UNION {1}{2}", first, "ALL " * keeps_all, step), rows=start.rows * 3)

    def statement(self):
        view = View(depth=self.rng.choice([0, 1, 1, 1, 2, 2, 3]))
        head = ""
        if self.chance(0.2):
            kinds = {"p": "BIGINT", "q": self.rng.choice(KINDS)}
            query = self.query(View(depth=1, pairs=300), list(kinds.values()))
            recurses = self.chance(0.3)
            query = self.recursion(query, kinds) if recurses else query
            self.named["w"] = kinds, query.rows
            head = compose("WITH {1}w(p, q) AS ({0}) ", query.sql, "RECURSIVE " * recurses)
        return compose("{0}{1}", head, self.query(view, self.rng.choices(KINDS, k=self.rng.randint(1, 4))).sql)
