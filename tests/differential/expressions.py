"""Random typed expressions and predicates. Each reads a column, and none can fail on the table's values."""

import math
import re
from dataclasses import dataclass, field, replace
from datetime import timedelta
from decimal import Context, Decimal

from differential.sql import NUMBERS, Sql, compose, joined, literal, parameter, quoted

LARGEST = {"BIGINT": 2**63 - 1, "DOUBLE": 1e30, "DECIMAL": 10**24}
ORDERED = (*NUMBERS, "VARCHAR", "TIMESTAMP", "DATE")
COMMON = ("BIGINT",) * 4 + ("VARCHAR",) * 4 + ("TIMESTAMP", "DOUBLE") * 2 + ("DECIMAL", "DATE", "BOOLEAN")
UNITS = ["second", "minute", "hour", "day", "week", "month", "quarter", "year"]
DATE_FIELDS = ["year", "quarter", "month", "week", "day", "dow", "isodow", "doy"]
ZONED_TRUNCATION = "timezone('UTC', timezone({2}, date_trunc({0}, timezone({2}, timezone('UTC', {1})))))"
WIDE = Context(prec=80)


@dataclass(frozen=True)
class ColumnReference(Sql):
    values: list = field(default_factory=list, compare=False, repr=False)


def column_reference(column):
    bound = math.inf
    if column.kind in NUMBERS:
        bound = math.ceil(max(abs(value) for value in column.values if value is not None))
    return ColumnReference(column.name, column.name, column.kind, bound, column.scale, values=column.values)


class Expressions:
    """`columns` come from column_reference, and `database` is a DuckDB with the table as `t`."""

    def __init__(self, rng, columns, rows, database):
        self.rng = rng
        self._columns = columns
        self._rows = rows
        self._database = database
        self._anchor = rng.randrange(rows)
        self.use_parameters = False

    def chance(self, probability):
        return self.rng.random() < probability

    def column(self, kind):
        return self.rng.choice([column for column in self._columns if column.kind == kind])

    def any(self, kinds=COMMON):
        return self.of(self.rng.choice(kinds), self.rng.choice([0, 0, 0, 1, 1, 2]))

    def of(self, kind, depth):
        """An expression at most `depth` operations deep."""
        if depth <= 0 or kind == "BINARY":
            return self.column(kind)
        if kind == "BOOLEAN":
            return self.predicate(depth - 1)
        make = self._conditional if self.chance(0.2) else getattr(self, f"_{kind.lower()}")
        result = make(kind, depth - 1)
        is_safe = kind not in LARGEST or (result.bound <= LARGEST[kind] and result.scale <= 12)
        return result if is_safe else self.column(kind)

    def _first_value(self, source, first, end):
        if isinstance(source, ColumnReference):
            return next((value for value in source.values[first:end] if value is not None), None)
        found = f"SELECT arg_min({source.duck}, id) FROM t WHERE id >= {first} AND id < {end}"
        return self._database.execute(found).fetchone()[0]

    def sample(self, expression):
        """A value that the expression takes: mostly in one row a query, so that a conjunction matches something."""
        row = self._anchor if self.chance(0.7) else self.rng.randrange(self._rows)
        for source, first, end in [
            (expression, row, row + 300),
            (expression, 0, 5_000),
            (self.column(expression.kind), 0, self._rows),
        ]:
            if (value := self._first_value(source, first, end)) is not None:
                return value
        raise AssertionError("every column has a value")

    def _near(self, value):
        """A value beside this one, which the table may not hold."""
        step = self.rng.choice([-1, 1])
        match value:
            case bool():
                return not value
            case int():
                return self.rng.choice(
                    [value + step, value + step * 256, WIDE.add(value, Decimal("0.5")), step * 2**63]
                )
            case float():
                return self.rng.choice([math.nextafter(value, step * math.inf), value + step * 0.005])
            case Decimal():
                return WIDE.add(value, step * Decimal("0.0005"))
            case str():
                return self.rng.choice([value[:-1], value + "a", value.swapcase(), value[:12], "", "~"])
        return value + step * self.rng.choice([timedelta(microseconds=1), timedelta(days=1)])

    def constant_for(self, expression):
        """Something to compare the expression with."""
        value = self.sample(expression)
        value = self._near(value) if self.chance(0.25) else value
        fits_json = isinstance(value, str | float) or (isinstance(value, int) and abs(value) < 2**63)
        if self.use_parameters and fits_json and self.chance(0.3):
            return parameter(value)
        if isinstance(value, float) and "e" not in repr(value) and self.chance(0.7):
            return replace(literal(value), varve=f"({value!r})")  # As people write it: a DECIMAL.
        if expression.kind == "TIMESTAMP" and self.chance(0.2):
            return replace(literal(value), varve=f"'{value.isoformat()}Z'")
        return literal(value)

    def _operand(self, kind, depth):
        if self.chance(0.5):
            return self.of(kind, depth)
        if kind == "BIGINT" and self.chance(0.7):
            return literal(self.rng.choice([0, 1, 2, 3, 7, 10, 100, 1000, -1, -5]))
        return literal(self.sample(self.column(kind)))

    def _conditional(self, kind, depth):
        first, second = self.of(kind, depth), self._operand(kind, depth)
        facts = {"kind": kind, "bound": max(first.bound, second.bound), "scale": max(first.scale, second.scale)}
        if self.chance(0.15):
            subject = self.column(self.rng.choice(["BIGINT", "VARCHAR"]))
            cases = [literal(self.sample(subject)) for _ in range(2)]
            return compose("CASE {2} WHEN {3} THEN {0} WHEN {4} THEN {1} END", first, second, subject, *cases, **facts)
        if self.chance(0.5):
            forms = ["CASE WHEN {2} THEN {0} END", "CASE WHEN {2} THEN {1} ELSE {0} END"]
            forms += ["CASE WHEN {2} THEN {0} WHEN {3} THEN {1} ELSE NULL END"]
            return compose(self.rng.choice(forms), first, second, self._plain(), self._plain(), **facts)
        function = self.rng.choice(["coalesce", "coalesce", "nullif", "greatest", "least"])
        return compose(function + "({0}, {1})", first, second, **facts)

    def _plain(self):
        """A predicate with no parameter in it, since DuckDB must be able to repeat it and GROUP BY to match it."""
        use_parameters, self.use_parameters = self.use_parameters, False
        predicate = self.predicate(0)
        self.use_parameters = use_parameters
        return predicate

    def _arithmetic(self, kind, left, right):
        operator = self.rng.choice("+-*")
        if operator == "*":
            bound, scale = left.bound * right.bound, left.scale + right.scale
        else:
            bound, scale = left.bound + right.bound, max(left.scale, right.scale)
        if bound > LARGEST[kind] or scale > 12:
            return self.column(kind)
        # DuckDB multiplies narrow decimals in 64 bits unless one is wide.
        duck = f"({{0}}::DECIMAL(38,{left.scale}) {operator} {{1}})" if kind == "DECIMAL" else None
        return compose(f"({{0}} {operator} {{1}})", left, right, duck=duck, kind=kind, bound=bound, scale=scale)

    def _bigint(self, kind, depth):
        match self.rng.randrange(11):
            case 9:
                x, mask = self.of(kind, depth), self.rng.choice([1, 6, 255, 4096, 2**40 - 1])
                forms = ["({0} & {1})", "(({0} >> 3) & {1})", "(({0} | 5) & {1})", "bit_count({0})"]
                return compose(self.rng.choice(forms), x, mask, kind=kind, bound=max(mask, 64))
            case 10:
                unit = quoted(self.rng.choice(["day", "hour", "month", "year"]))
                times = self.of("TIMESTAMP", depth), self.column("TIMESTAMP")
                form = self.rng.choice(["date_diff({0}, {1}, {2})", "isodow({1})"])
                return compose(form, unit, *times, kind=kind, bound=10**7)
            case 0 | 1 | 2:
                return self._arithmetic(kind, self.of(kind, depth), self._operand(kind, depth))
            case 3:
                x, divisor = self.of(kind, depth), self.rng.choice([2, 3, 10, 100, 1000, 65_536, -7])
                if self.chance(0.5):
                    return compose("({0} % {1})", x, divisor, kind=kind, bound=abs(divisor))
                return compose("DIV({0}, {1})", x, divisor, duck="({0} // {1})", kind=kind, bound=x.bound // 2)
            case 4:
                x = self.of(kind, depth)
                return compose(self.rng.choice(["abs({0})", "(- {0})"]), x, kind=kind, bound=x.bound)
            case 5:
                form, duck = self.rng.choice(
                    [
                        ("length({0})", None),
                        ("octet_length({0})", "strlen({0})"),
                        ("strpos({0}, 'a')", None),
                        ("POSITION('b' IN {0})", None),
                    ]
                )
                return compose(form, self.of("VARCHAR", depth), duck=duck, kind=kind, bound=10**6)
            case 6 | 7:
                time = self.of(self.rng.choice(["TIMESTAMP", "TIMESTAMP", "DATE"]), depth)
                part = self.rng.choice(DATE_FIELDS + (["hour", "minute"] if time.kind == "TIMESTAMP" else []))
                return compose("EXTRACT({0} FROM {1})", part, time, kind=kind, bound=3000)
        x = self.of(self.rng.choice(["DOUBLE", "DECIMAL"]), depth)
        form = "CAST({0} AS BIGINT)" if x.kind == "DECIMAL" else "CAST(floor({0}) AS BIGINT)"
        return compose(form, x, kind=kind, bound=x.bound + 1)

    def _double(self, kind, depth):
        match self.rng.randrange(6):
            case 0 | 1:
                right = self._operand(self.rng.choice([kind, "BIGINT"]), depth)
                return self._arithmetic(kind, self.of(kind, depth), right)
            case 2:
                x, y = self.of(self.rng.choice([kind, "BIGINT"]), depth), self._operand("BIGINT", 0)
                if max(x.bound, y.bound) > 2**53:
                    return self.column(kind)
                return compose("({0} / nullif({1}, 0))", x, y, kind=kind, bound=x.bound)
            case 3:
                x = self.of("BIGINT", depth)
                return compose("CAST({0} AS DOUBLE)", x, kind=kind, bound=x.bound)
        x = self.of(kind, depth)
        form = self.rng.choice(["abs({0})", "floor({0})", "ceil({0})", "round({0})", "sqrt(abs({0}))", "(- {0})"])
        return compose(form, x, kind=kind, bound=x.bound + 1)

    def _decimal(self, kind, depth):
        match self.rng.randrange(4):
            case 0:
                x = self.of("BIGINT", depth)
                return compose("CAST({0} AS DECIMAL(22,2))", x, kind=kind, bound=x.bound, scale=2)
            case 1:
                x = self.of(kind, depth)
                form = self.rng.choice(["abs({0})", "round({0})", "round({0}, 1)", "floor({0})", "ceil({0})"])
                return compose(form, x, kind=kind, bound=x.bound + 1, scale=x.scale)
        right = literal(Decimal(self.rng.choice(["1.5", "0.25", "-0.1"])))
        right = self._operand(self.rng.choice([kind, "BIGINT"]), depth) if self.chance(0.5) else right
        return self._arithmetic(kind, self.of(kind, depth), right)

    def _varchar(self, kind, depth):
        if self.chance(0.1):
            x = self.column(self.rng.choice(["BIGINT", "DATE", "DECIMAL"]))
            return compose("CAST({0} AS VARCHAR)", x, kind=kind)
        if self.chance(0.15):
            form = self.rng.choice(["({0} || {1})", "concat({0}, '-', {1})"])
            return compose(form, self.of(kind, depth), self._operand(kind, depth), kind=kind)
        forms = ["lower({0})", "upper({0})", "trim({0})", "ltrim({0})", "rtrim({0})", "reverse({0})"]
        forms += ["substr({0}, {1})", "substr({0}, {1}, {2})", "SUBSTRING({0} FROM {1} FOR {2})", "left({0}, {2})"]
        forms += ["right({0}, {2})", "replace({0}, 'a', 'é!')", "split_part({0}, '/', {1})", "lpad({0}, {2}, '*')"]
        forms += ["regexp_replace({0}, '([a-e])[0-9k-o]', '<\\1>')", "regexp_replace({0}, '[a-c ]+', '', 'g')"]
        forms += [
            "translate({0}, 'abé', 'ø_')",
            "md5({0})",
            "url_encode({0})",
            "regexp_extract_all({0}, '[a-e]+')[{1}]",
        ]
        forms += ["regexp_split_to_array({0}, '[/ ]')[{1}]", "array_sort(regexp_split_to_array({0}, 'a'))[{1}]"]
        numbers = self.rng.randint(1, 5), self.rng.choice([0, 1, 2, 3, 12, 13])
        return compose(self.rng.choice(forms), self.of(kind, depth), *numbers, kind=kind)

    def _timestamp(self, kind, depth):
        time = self.of(kind, depth)
        match self.rng.randrange(7):
            case 3:
                width = self.rng.choice(["'7 minutes'", "'6 hours'", "'3 days'", "'2 months'"])
                duck = "time_bucket(INTERVAL {0}, {1})"
                is_fixed = "month" not in width and self.chance(0.5)
                form = "date_bin({0}, {1}, TIMESTAMP '2000-01-03 00:00:00')" if is_fixed else duck
                return compose(form, width, time, duck=duck, kind=kind)
            case 0:
                zone = self.rng.choice(["Europe/Berlin", "America/New_York", "Australia/Sydney", "Asia/Kolkata"])
                # The reference goes through local time, in which a repeated hour is ambiguous. Kolkata repeats none.
                unit = self.rng.choice(UNITS[2:] if zone == "Asia/Kolkata" else UNITS[3:])
                parts = quoted(unit), time, quoted(zone)
                return compose("date_trunc({0}, {1}, {2})", *parts, duck=ZONED_TRUNCATION, kind=kind)
            case 1:
                interval = self.rng.choice(["'90 minutes'", "'1 day'", "'1 month'", "'3' HOUR", "'1' YEAR"])
                return compose("({0} {1} INTERVAL {2})", time, self.rng.choice("+-"), interval, kind=kind)
            case 2:
                return compose("CAST({0} AS TIMESTAMP)", self.of("DATE", depth), kind=kind)
        unit = quoted(self.rng.choice(UNITS))
        return compose("date_trunc({0}, {1})", unit, time, duck="date_trunc({0}, {1})::TIMESTAMP", kind=kind)

    def _date(self, kind, depth):
        return compose(
            self.rng.choice(["CAST({0} AS DATE)"] * 3 + ["last_day({0})"]), self.of("TIMESTAMP", depth), kind=kind
        )

    def rounded(self):
        """A number whose last digits may differ between the engines."""
        x = self.any(NUMBERS)
        forms = ["ln(abs({0}) + 1)", "log10(abs({0}) + 1)", "power({0}, 2)", "exp(least({0}, 5))", "({0} / 3)"]
        x = compose("CAST({0} AS DOUBLE)", x) if x.bound >= LARGEST["BIGINT"] else x
        return compose(self.rng.choice(forms), x, kind="DOUBLE", exact=False)

    def predicate(self, depth):
        if depth <= 0:
            return self._leaf(self.any() if self.chance(0.2) else self.column(self.rng.choice(COMMON)))
        if self.chance(0.15):
            form = self.rng.choice(["(NOT {0})"] * 3 + ["({0} IS TRUE)", "({0} IS NOT FALSE)", "({0} IS NULL)"])
            return compose(form, self.predicate(depth - 1), kind="BOOLEAN")
        if self.chance(0.15):  # Ranges and sets on one column are what a planner merges.
            column = self.column(self.rng.choice(ORDERED))
            parts = [self._leaf(column) for _ in range(self.rng.randint(2, 3))]
        else:
            parts = [self.predicate(depth - self.rng.randint(1, 2)) for _ in range(self.rng.randint(2, 3))]
        return compose("({0})", joined(self.rng.choice([" AND ", " AND ", " OR "]), parts), kind="BOOLEAN")

    def _leaf(self, x):
        negation = "NOT " if self.chance(0.25) else ""
        operator = self.rng.choice(["=", "=", "=", "<>", "<", "<=", ">", ">="])
        if x.kind == "BOOLEAN" and self.chance(0.7):
            return compose("({0}{1})", negation, x, kind="BOOLEAN")
        if x.kind == "VARCHAR" and self.chance(0.35):
            return self._like(x, negation) if self.chance(0.7) else self._regular_expression(x, negation)
        match self.rng.randrange(12):
            case 0:
                form, parts = "{0} IS {1}NULL", [negation]
            case 1 | 2:
                items = [self.constant_for(x) for _ in range(self.rng.choice([1, 2, 3, 3, 5, 20]))]
                form, parts = "{0} {1}IN ({2})", [negation, joined(", ", items + ["NULL"] * self.chance(0.1))]
            case 3 | 4:
                ends = sorted([self.sample(x), self.sample(x)], reverse=self.chance(0.05))
                form, parts = "{0} {1}BETWEEN {2} AND {3}", [negation, *map(literal, ends)]
            case 5:
                form, parts = "{0} {1} {2}", [operator, self.column(x.kind) if self.chance(0.9) else "NULL"]
            case 6:
                form = self.rng.choice(["{2} {1} {0}", "{2} {1} {0}", "{0} IS {3}DISTINCT FROM {2}"])
                parts = [operator, self.constant_for(x), negation]
            case _:
                form, parts = "{0} {1} {2}", [operator, self.constant_for(x)]
        return compose(f"({form})", x, *parts, kind="BOOLEAN")

    def _piece(self, text):
        start = self.rng.randint(0, max(0, len(text) - 1))
        return text[start : start + self.rng.choice([1, 2, 3, 5, 17])]

    def _like(self, x, negation):
        text = self.sample(x)
        escape = self.rng.choice(["\\", "\\", "!"])
        whole, head, tail, first, second = (
            re.sub(f"[%_{re.escape(escape)}]", lambda special: escape + special[0], part)
            for part in (text[:200], text[:3], text[-3:], self._piece(text), self._piece(text))
        )
        patterns = [whole, f"{head}%", f"%{tail}", f"%{first}%", f"%{first}%", f"%{first}%{second}%", f"{head}%{tail}"]
        pattern = self.rng.choice([*patterns, f"%{first}_%", f"_{first}%", "_" * min(len(text), 40), "%"])
        form = "({0} {1}{2} {3} ESCAPE {4})"
        parts = x, negation, "ILIKE" if self.chance(0.15) else "LIKE", quoted(pattern), quoted(escape)
        # The backslash is the default in Varve, and DuckDB has none.
        return compose("({0} {1}{2} {3})" if escape == "\\" else form, *parts, duck=form, kind="BOOLEAN")

    def _regular_expression(self, x, negation):
        text = self.sample(x)
        first, second, head = (
            re.sub(r"[][\\.^$*+?(){}|]", r"\\\g<0>", part) for part in (self._piece(text), self._piece(text), text[:2])
        )
        patterns = [first, f"^{head}", f"{first}$", f"{first}|{second}", f"{first}.+{second}", "^[a-e]+[0-9]?$", "^.$"]
        form = self.rng.choice(["({1} !~ {2})" if negation else "({1} ~ {2})", "({0}regexp_like({1}, {2}))"])
        parts = negation, x, quoted(self.rng.choice(patterns))
        return compose(form, *parts, duck="({0}regexp_matches({1}, {2}, 's'))", kind="BOOLEAN")
