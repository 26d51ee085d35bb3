"""Random percentiles, modes, picked rows, lists and regressions, each written so that it has one right answer."""

import random

import pytest

from differential.comparison import FAILURES_SHOWN, disagreement
from differential.layouts import slices
from differential.queries import Query
from differential.tables import make_table
from harness.answers import open_duckdb

SIZES = [6_000, 90, 40_000, 700, 3]
NUMBERS = ("BIGINT", "DOUBLE", "DECIMAL")
FRACTIONS = ["0", "1", "0.5", "0.25", "0.07", "0.9", "0.99", "0.999", "0.333"]
REGRESSIONS = ["corr", "covar_pop", "covar_samp", "regr_slope", "regr_intercept", "regr_r2", "regr_count"]
REGRESSIONS += ["regr_avgx", "regr_avgy", "regr_sxx", "regr_syy", "regr_sxy"]
GROUPINGS = [[], [], ["id % 3"], ["i0"], ["s0"], ["b0", "id % 40"], ["id % 2000"], ["id - id % 4"]]
FILTERS = ["b0", "id % 7 = 0", "i0 > 1", "s1 IS NULL", "id < 0"]


class Calls:
    """Each method gives a call for Varve and one for DuckDB, with @ where FILTER goes."""

    def __init__(self, rng, table):
        self.rng = rng
        self.columns = table.columns

    def column(self, *kinds):
        return self.rng.choice([column.name for column in self.columns if not kinds or column.kind in kinds])

    def distinct(self):
        return self.rng.choice(["", "", "", "DISTINCT "])

    def order(self):
        def key(name):
            return f"{name} {self.rng.choice(['ASC', 'DESC'])} NULLS {self.rng.choice(['FIRST', 'LAST'])}"

        return "ORDER BY " + ", ".join(map(key, [*(self.column() for _ in range(self.rng.randrange(3))), "id"]))

    def percentile(self):
        kind = self.rng.choice(["cont", "disc"])
        x = self.column(*NUMBERS) if kind == "cont" else self.column()
        theirs = f"{x}::DOUBLE" if kind == "cont" else x
        fractions = self.rng.choices(FRACTIONS, k=4)
        p = fractions[0]
        match self.rng.randrange(4):
            case 0:
                within = f"percentile_{kind}({p}) WITHIN GROUP (ORDER BY {{}} {self.rng.choice(['ASC', 'DESC'])})@"
                if p == "0":  # DuckDB marks DESC by the fraction's sign.
                    within = within.replace("DESC", "ASC")
                return within.format(x), within.format(theirs)
            case 1:
                place = self.rng.randrange(len(fractions))
                ours = f"(quantile_{kind}({x}, ARRAY[{', '.join(fractions)}])@)[{place + 1}]"
                return ours, f"quantile_{kind}({theirs}, {fractions[place]})@"
            case 2 if kind == "cont":
                return f"median({x})@", f"median({theirs})@"
        distinct = self.distinct() if kind == "disc" else ""
        return f"quantile_{kind}({distinct}{x}, {p})@", f"quantile_{kind}({distinct}{theirs}, {p})@"

    def mode(self):
        x = self.column("BIGINT", "DOUBLE", "VARCHAR", "BOOLEAN", "DATE", "TIMESTAMP")
        ranked = f"[{{'rarity': -e.value::BIGINT, 'x': e.key}} FOR e IN map_entries(histogram({x})@)]"
        return f"mode({x})@", f"list_sort({ranked})[1].x"

    def picked(self):
        x, end = self.column(), self.rng.choice(["min", "max"])
        key = self.rng.choice(
            ["id", "id * 7919 % 1000003", "-id / 4", "CAST(id AS VARCHAR)", "CASE WHEN b0 THEN id END"]
        )
        by = "earliest_by" if end == "min" else "latest_by"
        ordered = f"{self.rng.choice(['first', 'last', 'any_value'])}({x} {self.order()})@"
        return self.rng.choice(
            [(f"arg_{end}({x}, {key})@",) * 2, (f"{by}({x}, {key})@", f"arg_{end}_null({x}, {key})@"), (ordered,) * 2]
        )

    def collected(self):
        text = self.rng.random() < 0.4
        x = self.column("VARCHAR", "BIGINT") if text else self.column()
        distinct = self.distinct()
        order = f"ORDER BY {x} {self.rng.choice(['ASC', 'DESC'])} NULLS LAST" if distinct else self.order()
        if text:
            order = order.replace(x, f"{x}::VARCHAR") if distinct else order
            return (f"md5(string_agg({distinct}{x}::VARCHAR, '; ' {order})@)",) * 2
        call = f"array_agg({distinct}{x} {order})@"
        place = self.rng.choice([1, 2, 5, 50])
        return self.rng.choice([(f"({call})[{place}]",) * 2, (f"cardinality({call})", f"len({call})")])

    def regression(self):
        # Small numbers, since large ones that cancel leave each engine its own rounding.
        y, x = self.rng.choices(["id % 50", "i0 % 30", "f0 % 20", "f1 % 20"], k=2)
        call = f"{self.rng.choice(REGRESSIONS)}({y}, {x})@"
        return call, f"nullif({call}, 'NaN'::DOUBLE)"

    def shape(self):
        # DuckDB's sums of powers cancel, so it is given small numbers, and asked only where they vary.
        x = self.rng.choice(["id % 50", "id * id % 97", "i0 % 30"])
        call = f"{self.rng.choice(['skewness', 'kurtosis', 'kurtosis_pop'])}({x})@"
        return f"{call} + 10", f"CASE WHEN min({x})@ < max({x})@ THEN {call} + 10 END"

    def joined(self):
        x, order, place = self.column("VARCHAR", "BIGINT"), self.order(), self.rng.choice([1, 2, 5, 50])
        part = f"CASE WHEN id % 5 > 1 THEN ARRAY[{x}, {x}] WHEN id % 5 = 1 THEN ARRAY[{x}] END"
        return f"(array_concat_agg({part} {order})@)[{place}]", f"flatten(array_agg({part} {order})@)[{place}]"

    def unordered_text(self):
        return (f"length(string_agg({self.column('VARCHAR', 'BIGINT')}::VARCHAR, '; ')@)",) * 2

    def bits(self):
        return (f"bit_{self.rng.choice(['and', 'or', 'xor'])}({self.distinct()}{self.column('BIGINT')})@",) * 2

    def few_distinct(self):
        x = self.column()
        return f"least(approx_count_distinct({x})@, 1025)", f"least(count(DISTINCT {x})@, 1025)"

    def any(self):
        kinds = [self.percentile] * 4 + [self.mode, self.picked, self.picked, self.collected, self.collected]
        kinds += [self.shape, self.joined, self.unordered_text]
        calls = self.rng.choice([*kinds, self.regression, self.bits, self.few_distinct])()
        condition = f" FILTER (WHERE {self.rng.choice(FILTERS)})" if self.rng.random() < 0.25 else ""
        return [call.replace("@", condition) for call in calls]


def make_query(rng, table):
    keys = rng.choice(GROUPINGS)
    calls = [Calls(rng, table).any() for _ in range(rng.randint(1, 3))]
    tail = f" GROUP BY {', '.join(keys)}" if keys else ""
    varve, duck = (f"SELECT {', '.join([*keys, *side])} FROM t{tail}" for side in zip(*calls, strict=True))
    return Query(varve, [], duck, list(range(len(keys))))


def compare_aggregates(name, number, servers, numbers, replay):
    rng = random.Random(name)
    table = make_table(rng, SIZES[number % len(SIZES)])
    servers[0].sql(f"CREATE TABLE t ({', '.join(f'{column.name} {column.sql_type}' for column in table.columns)})")
    for part in slices(rng, table.json_lines(), 14):
        for start in range(0, len(part), 50_000):
            servers[0].push("t", part[start : start + 50_000])
    failures = []
    with open_duckdb() as database:
        database.from_arrow(table.arrow()).create("t")
        for query_number in numbers:
            rng = random.Random(f"{name} {query_number}")
            query = make_query(rng, table)
            expected = query.comparable(database.execute(query.duck).fetchall())
            for options in [{}, {"wire_fragments": True, "exchange_rows": rng.choice([0, 50_000])}]:
                if problem := disagreement(rng.choice(servers), query, "", options, expected):
                    failures.append(f"{replay} --query {query_number}\n{query.varve}\noptions: {options}\n{problem}")
                    break
    if failures:
        summary = f"{len(failures)} of {len(numbers)} queries differ, on {table.rows} rows\n{table.describe()}"
        pytest.fail("\n\n".join([summary, *sorted(failures, key=len)[:FAILURES_SHOWN]]), pytrace=False)
