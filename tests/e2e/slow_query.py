"""Queries that take a minute of processor time or more, and ways to tell that a node is at work on one."""

import os
import time
from pathlib import Path

from harness.waiting import wait_until

SLOW_RECORDS = [{"n": n} for n in range(500_000)]
SLOW_QUERY = "SELECT count(*) FROM slow WHERE " + " OR ".join(
    f"upper(lpad(CAST(n AS VARCHAR), {1000 + i}, 'é')) LIKE '%x_y%'" for i in range(8)
)


ENDLESS = "SELECT count(*) FROM numbers a, numbers b, numbers c, numbers d WHERE a.n + b.n + c.n + d.n < 0"


def fill_numbers(node):
    node.push("numbers", ({"n": n} for n in range(2000)))


def await_state(node, query_id, state):
    sql = f"SELECT count(*) FROM sys.queries WHERE query_id = '{query_id}' AND state = '{state}'"
    wait_until(lambda: node.value(sql), f"{query_id} to be {state}")


def resident_bytes(pid):
    """Mapped segment files are left out, since the system takes those pages back when it needs them."""
    status = dict(line.split(":") for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(status["RssAnon"].split()[0]) * 1024


def is_busy(pid):
    def seconds_used():
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    before = seconds_used()
    time.sleep(0.5)
    return seconds_used() - before > 0.03
