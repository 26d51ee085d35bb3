"""Random joins, subqueries and set operations give the same answers when they have too little memory."""

import random

from differential.relational import Generator
from differential.relational_comparison import DUCKDB_SETTINGS, SIZES, answerable_query, load_related_tables
from harness.answers import difference, open_duckdb
from harness.client import VarveError

LARGEST_TABLES = SIZES.index(max(SIZES))
# A query cannot spill the memory that its batches take, so it runs with less and less until it is refused.
BUDGETS = ["2MiB", "1MiB", "600KiB", "350KiB"]


def test_random_relational_queries_with_little_memory(seed, full, start_server):
    server = start_server("--threads", "2")
    numbers, spilled = range(1_000 if full else 40), set()
    with open_duckdb() as database:
        database.execute(DUCKDB_SETTINGS)
        sizes = load_related_tables(random.Random(f"{seed} spilled"), LARGEST_TABLES, server, database)
        for number in numbers:
            query, expected = answerable_query(random.Random(f"{seed} spilled {number}"), sizes, database, Generator)
            for budget in BUDGETS:
                options = {"memory": budget, "order_joins": False}
                try:
                    result = server.sql(query.varve, **options)
                except VarveError as error:
                    if error.code == "memory":
                        break
                    error.add_note(f"{query.varve}\noptions: {options}")
                    raise
                assert not difference(expected, query.comparable(result.rows)), f"{query.varve}\noptions: {options}"
                if result.stats["spilled_bytes"]:
                    spilled.add(number)
    assert len(spilled) > len(numbers) // 25
