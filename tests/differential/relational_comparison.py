"""Loads a few related tables into Varve and DuckDB, and puts random joins, subqueries and set operations to both."""

import random

import duckdb
import pytest

from differential.comparison import FAILURES_SHOWN, disagreement
from differential.layouts import slices
from differential.queries import Query
from differential.relational import Generator, make_related_table
from harness.answers import open_duckdb

SIZES = [(20, 12, 4), (40, 15, 6), (300, 20, 8), (5_000, 25, 6), (25, 25, 1)]
LONGEST_STATEMENT = 1_500
LONGEST_ANSWER = 5_000
MOST_ROWS_TO_PAIR = 100
SWITCHES = ["push_filters", "order_joins", "use_join_filters", "swap_join_sides", "use_hash_joins", "use_top_k"]
SWITCHES += ["shorten_windows", "pull_up_correlations", "inline_named_queries", "use_partial_aggregates"]
# That optimiser fails on some correlated subqueries.
DUCKDB_SETTINGS = "SET threads = 1; SET disabled_optimizers = 'join_elimination'"


def load_related_tables(rng, number, server, database):
    """Returns the number of rows in each."""
    sizes = dict(zip("abc", SIZES[number % len(SIZES)], strict=True)) | {"p": 2, "e": 0}
    for name, rows in sizes.items():
        table = make_related_table(rng, rows)
        database.from_arrow(table.arrow()).create(name)
        server.sql(f"CREATE TABLE {name} ({', '.join(f'{column.name} {column.sql_type}' for column in table.columns)})")
        for part in slices(rng, table.json_lines(), 5) if rows else []:
            server.push(name, part)
    return sizes


def answerable_query(rng, sizes, database, generator):
    while True:
        sql = generator(rng, sizes).statement()
        if len(sql.varve) > LONGEST_STATEMENT:
            continue
        try:
            rows = database.execute(sql.duck).fetchmany(LONGEST_ANSWER + 1)
        except (duckdb.NotImplementedException, duckdb.BinderException, duckdb.InternalException):
            continue  # It has fewer kinds of correlation and of ASOF join, and trips over a few.
        except duckdb.InvalidInputException as error:
            if "Type mismatch for SET OPERATION" not in str(error):
                raise
            continue
        if len(rows) <= LONGEST_ANSWER:
            query = Query(sql.varve, [], sql.duck, list(range(len(database.description))))
            return query, query.comparable(rows)


def plain_answer(database, query):
    """DuckDB's optimiser gets a rare query wrong, so its plain plan has the last word."""
    database.execute("PRAGMA disable_optimizer")
    rows = database.execute(query.duck).fetchall()
    database.execute("PRAGMA enable_optimizer")
    return query.comparable(rows)


def choose_options(rng, sizes):
    return {
        "wire_fragments": rng.random() < 0.6,
        "broadcast_rows": rng.choice([0, 0, 10, 100_000]),
        "exchange_rows": rng.choice([0, 3, 50_000]),
        **{switch: rng.random() < 0.8 for switch in SWITCHES},
        **({"use_hash_joins": True} if max(sizes.values()) > MOST_ROWS_TO_PAIR else {}),
    }


def compare_relational(name, number, servers, numbers, replay, generator=Generator):
    failures = []
    with open_duckdb() as database:
        database.execute(DUCKDB_SETTINGS)
        sizes = load_related_tables(random.Random(name), number, servers[0], database)
        for query_number in numbers:
            rng = random.Random(f"{name} {query_number}")
            query, expected = answerable_query(rng, sizes, database, generator)
            for options in [{}, choose_options(rng, sizes)]:
                statement = f"{replay} --query {query_number}\n{query.varve}\noptions: {options}"
                try:
                    server = rng.choice(servers)
                    problem = disagreement(server, query, "", options, expected)
                    if problem and (plain := plain_answer(database, query)) != expected:
                        problem = disagreement(server, query, "", options, plain)
                except Exception as error:
                    error.add_note(statement)
                    raise
                if problem:
                    failures.append(f"{statement}\n{problem}")
                    break
    if failures:
        summary = f"{len(failures)} of {len(numbers)} queries differ, on tables of {sizes} rows"
        pytest.fail("\n\n".join([summary, *sorted(failures, key=len)[:FAILURES_SHOWN]]), pytrace=False)
