"""Random window functions whose results leave nothing to chance, and the selects that hold them."""

from dataclasses import replace

from differential.sql import NUMBERS, compose, joined

DIRECTIONS = ["", "", " DESC", " NULLS FIRST", " DESC NULLS FIRST"]
EXCLUSIONS = [""] * 8 + [" EXCLUDE CURRENT ROW", " EXCLUDE GROUP", " EXCLUDE TIES", " EXCLUDE NO OTHERS"]
INTERVALS = ["'0 hours'", "'12 hours'", "'1 day'", "'3 days'", "'1 month'"]


class Windows:
    """`tie_breakers` order the rows fully, but for those that are equal in all that can be read."""

    def __init__(self, rng, columns, tie_breakers, steps=(0, 1, 1, 2, 5)):
        self.rng, self.steps = rng, steps
        self.columns = [column for column in columns if "ARRAY" not in column.kind]
        # Two full orders could disagree about equal rows, so there is one.
        self.partition = self.some(rng.choice([0, 1, 1, 1, 2]))
        self.full_order = self.ordering(self.some(rng.randrange(2)) + list(tie_breakers))

    def some(self, count):
        return self.rng.sample(self.columns, min(count, len(self.columns)))

    def ordering(self, keys):
        return [compose("{0}{1}", key, self.rng.choice(DIRECTIONS)) for key in keys]

    def frame(self, unit, offsets):
        rng = self.rng
        bounds = ["UNBOUNDED PRECEDING", "{} PRECEDING", "CURRENT ROW", "{} FOLLOWING", "UNBOUNDED FOLLOWING"]
        usable = range(5) if offsets else [0, 2, 4]
        start = rng.choice([place for place in [*usable, 0] if place < 4])
        end = rng.choice([place for place in [*usable, 2] if place >= max(start, 1)])
        start, end = (bounds[place].format(rng.choice(offsets or [0])) for place in (start, end))
        exclusion = rng.choice(EXCLUSIONS)
        if (unit, end, exclusion) == ("RANGE", "0 PRECEDING", " EXCLUDE TIES"):
            end = "CURRENT ROW"  # The two mean the same, but with the first DuckDB can lose the row itself.
        return f" {unit} BETWEEN {start} AND {end}{exclusion}"

    def over(self, partition, order, frame=""):
        parts = [compose("PARTITION BY {0}", joined(", ", partition))] * bool(partition)
        parts += [compose("ORDER BY {0}", joined(", ", order))] * bool(order)
        return compose("OVER ({0}{1})", joined(" ", parts), frame)

    def over_rows(self, *, framed):
        frame = self.frame("ROWS", self.steps) if framed and self.rng.random() < 0.8 else ""
        return self.over(self.partition, self.full_order, frame)

    def over_peers(self, *, framed):
        rng = self.rng
        keys = self.some(rng.choice([0, 1, 1, 1, 2]))
        frame = ""
        if framed and keys and rng.random() < 0.7:
            by_kind = {"BIGINT": self.steps, "DOUBLE": ["0.5", *self.steps], "DECIMAL": ["1.5", *self.steps]}
            by_kind |= dict.fromkeys(["DATE", "TIMESTAMP"], tuple(f"INTERVAL {text}" for text in INTERVALS))
            distances = by_kind.get(keys[0].kind) if len(keys) == 1 else None
            frame = self.frame("GROUPS", self.steps) if rng.random() < 0.35 else self.frame("RANGE", distances)
        return self.over(self.partition if rng.random() < 0.7 else self.some(1), self.ordering(keys), frame)

    def aggregate(self, value):
        rng, kind = self.rng, value.kind
        names = ["min({0})", "max({0})"] + ["sum({0})", "sum({0})", "sum(DISTINCT {0})"] * (kind in NUMBERS)
        choices = [(name, value) for name in names]
        choices += [(name, *self.some(1)) for name in ["count(*)", "count({0})", "count(DISTINCT {0})"]] * (
            kind == "BIGINT"
        )
        call = compose(*rng.choice(choices))
        if rng.random() < 0.2:
            call = compose("{0} FILTER (WHERE {1} IS NOT NULL)", call, *self.some(1))
        over = (self.over_rows if rng.random() < 0.4 else self.over_peers)(framed=True)
        return compose("{0} {1}", call, over, kind=kind)

    def other_row(self, value):
        rng = self.rng
        nulls, steps = rng.choice(["", " IGNORE NULLS"]), rng.choice(self.steps)
        shifts = ["{0}", f"{{0}}, {steps + 1}", f"{{0}}, {steps + 1}, {{0}}"]
        calls = [f"{name}({rng.choice(shifts)}{nulls})" for name in ("lag", "lead")]
        calls += [f"first_value({{0}}{nulls})", f"last_value({{0}}{nulls})", f"nth_value({{0}}, {steps + 1}{nulls})"]
        call = rng.choice(calls)
        return compose(call + " {1}", value, self.over_rows(framed="value" in call), kind=value.kind)

    def ranking(self, kind):
        rng = self.rng
        if kind == "DOUBLE":
            # In eighths, so that whatever is computed from them is exact.
            call = rng.choice(["percent_rank()", "cume_dist()"])
            return compose("floor({0} {1} * 1024) / 8", call, self.over_peers(framed=False), kind=kind)
        if rng.random() < 0.5:
            return compose("{0}() {1}", rng.choice(["rank", "dense_rank"]), self.over_peers(framed=False), kind=kind)
        call = rng.choice(["row_number()", "row_number()", f"ntile({rng.choice(self.steps) + 1})"])
        return compose("{0} {1}", call, self.over_rows(framed=False), kind=kind)

    def call(self, kind):
        """None when no window gives that kind."""
        values = [column for column in self.columns if column.kind == kind]
        if kind in ("BIGINT", "DOUBLE") and (not values or self.rng.random() < 0.3):
            return self.ranking(kind)
        return (
            self.rng.choice([self.aggregate, self.aggregate, self.other_row])(self.rng.choice(values))
            if values
            else None
        )

    def qualify(self):
        rng = self.rng
        return compose(
            " QUALIFY {0} {1} {2}", self.call("BIGINT"), rng.choice(["<=", "<=", "=", "<", ">"]), rng.randint(1, 3)
        )


def select_with_windows(generator, view, kinds):
    """For a relational Generator: the outputs, the whole select, and how many rows it may have."""
    rng = generator.rng
    shape = rng.choice(["table", "table", "query", "groups"])
    source = generator.derived(replace(view, depth=view.depth - 1)) if shape == "query" else generator.table(view)
    view = generator.over(view, source)
    tail = generator.where(view)
    columns, tie_breakers = source.columns, source.columns[:1] if shape == "table" else source.columns
    if shape == "groups":
        tie_breakers = rng.sample([column for column in columns if "ARRAY" not in column.kind], rng.randint(1, 2))
        columns = [*tie_breakers, *(generator.aggregate(replace(view.flat(), outer=()), kind) for kind in kinds)]
        tail = compose("{0} GROUP BY {1}", tail, joined(", ", tie_breakers))
    outer = [column for column in view.outer if generator.chance(0.1)]
    windows = Windows(rng, [*columns, *outer], tie_breakers)
    outputs = [(generator.chance(0.6) and windows.call(kind)) or generator.column(columns, kind) for kind in kinds]
    if generator.chance(0.3):
        tail = compose("{0}{1}", tail, windows.qualify())
    items = joined(", ", [compose("{0} AS c{1}", output, position) for position, output in enumerate(outputs)])
    return compose("SELECT {0} FROM {1}{2}", items, source.sql, tail), tuple(outputs), max(1, source.rows)
