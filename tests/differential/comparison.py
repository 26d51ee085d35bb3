"""Puts random queries to DuckDB and to each layout of a table in Varve."""

import random
from http.client import IncompleteRead

import pytest

from differential.expressions import Expressions, column_reference
from differential.queries import make_query
from harness.answers import difference, open_duckdb
from harness.client import VarveError

FAILURES_SHOWN = 8
AMPLE_MEMORY = 32 << 20


def queries_with_answers(name, table, numbers):
    with open_duckdb() as database:
        database.execute("SET threads = 1")
        database.from_arrow(table.arrow()).create("t")
        columns = [column_reference(column) for column in table.columns]
        for number in numbers:
            rng = random.Random(f"{name} {number}")
            # Empty answers prove little and long ones take long to read, so only a few of each are kept.
            shortest = 0 if number % 4 == 0 else 1
            longest = table.rows if number % 20 == 0 else 5_000
            expected = None
            while expected is None or not shortest <= len(expected) <= longest:
                query = make_query(Expressions(rng, columns, table.rows, database))
                expected = database.execute(query.duck).fetchmany(longest + 1)
            yield number, rng, query, query.comparable(expected)


def with_little_memory(rng, options):
    """For some runs, a budget that makes all but the smallest groupings and sorts spill."""
    return options | {"memory": rng.randrange(300_000, 3_000_000)} if rng.random() < 0.25 else options


def rows_in_least_memory(server, sql, parameters, options):
    """A budget that is too small even to spill in is doubled, up to one that no random query may exceed."""
    while True:
        try:
            return server.rows(sql, parameters, **options)
        except (VarveError, IncompleteRead) as error:
            # Once rows have gone out, a failure can only break the answer off.
            lacks_memory = isinstance(error, IncompleteRead) or error.code == "memory"
            if not lacks_memory or options.get("memory", AMPLE_MEMORY) >= AMPLE_MEMORY:
                raise
            options = options | {"memory": options["memory"] * 2}


def disagreement(server, query, layout, options, expected):
    try:
        actual = query.comparable(rows_in_least_memory(server, query.on(layout), query.parameters, options))
    except VarveError as error:
        return f"error: {error}"
    problem = difference(expected, actual)
    return problem and f"{problem[:1000]}\nDuckDB: {expected[:5]!s:.1000}\nVarve:  {actual[:5]!s:.1000}"


def compare_with_duckdb(name, table, layouts, numbers, choose_way, replay_command):
    """choose_way(rng) gives the server and the options of one run of one query."""
    failures = []
    for query_number, rng, query, expected in queries_with_answers(name, table, numbers):
        replay = f"{replay_command} --query {query_number}"
        problems = {}
        for layout in layouts:
            server, options = choose_way(rng)
            options = with_little_memory(rng, options)
            statement = f"{query.on(layout)}\nparameters: {query.parameters}, options: {options}"
            try:
                if problem := disagreement(server, query, layout, options, expected):
                    problems[layout] = f"{statement}\nin DuckDB: {query.duck}\n{problem}"
            except Exception as error:
                error.add_note(f"{replay}\n{statement}")
                raise
        if problems:
            failures.append(f"{replay}\nwrong on {', '.join(problems)}\n{next(iter(problems.values()))}")
    if failures:
        stored = "\n".join(f"  {layout}: {how}" for layout, how in layouts.items())
        summary = f"{len(failures)} of {len(numbers)} queries differ, on {table.rows} rows"
        setting = f"{summary} with {server.get('/health')['cpu']} kernels\n{table.describe()}\n{stored}"
        pytest.fail("\n\n".join([setting, *sorted(failures, key=len)[:FAILURES_SHOWN]]), pytrace=False)
