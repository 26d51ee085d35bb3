"""Twenty streams with drifting schemas under constant queries: 20 minutes with --full, and seconds without."""

import os
import random
import statistics
import threading
import time
from pathlib import Path

import pytest

from e2e.slow_query import resident_bytes
from harness.stream import Stream

TABLES, PARTITIONS, ROWS_A_SECOND = 20, 10, 10_000
MEMORY = 1 << 30


def open_files(pid):
    return len(list(Path(f"/proc/{pid}/fd").iterdir()))


def cpu_seconds(pid):
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def event(n, era, rng):
    """Each era brings a key, retires one, and changes the type of another."""
    values = [n, n / 4, f"v{n % 50}"]
    drifting = {f"k{era - age}": values[age] for age in range(3)}
    return {"n": n, "user": f"u{rng.randrange(10_000)}", "geo": {"city": f"c{n % 300}"}, **drifting}


def query_until(done, server, faults):
    seen = [0] * TABLES
    while not done.is_set() and not faults:
        for table in range(TABLES):
            try:
                recent = f"SELECT count(*) - count(DISTINCT n) FROM t{table} WHERE n > {seen[table] - 5000}"
                assert server.value(recent) == 0
                result = server.sql(f"SELECT geo.city, count(*) FROM t{table} GROUP BY 1")
                count = sum(rows for _, rows in result.rows)
                assert count >= seen[table] and not result.warnings, (table, seen[table], count, result.warnings)
                seen[table] = count
            except Exception as fault:
                faults.append(fault)


@pytest.mark.soak
def test_twenty_streams_run_in_flat_memory_and_idle_cheaply(start_server, kafka, full, seed):
    seconds = int(os.environ.get("VARVE_SOAK_SECONDS") or (1200 if full else 4))
    server = start_server("--memory", "1GiB")
    rng = random.Random(seed)
    segments = {"max_age": f"PT{max(seconds // 20, 1)}S"}
    feeds = [Stream(server, kafka, f"t{table}", PARTITIONS, segments=segments) for table in range(TABLES)]
    for feed in feeds:
        feed.send([event(0, 0, rng)])

    done, faults, samples = threading.Event(), [], []
    queries = threading.Thread(target=query_until, args=(done, server, faults))
    queries.start()
    try:
        start = time.monotonic()
        while (elapsed := time.monotonic() - start) < seconds and not faults:
            for feed in feeds:
                feed.produce(
                    event(feed.sent + i, int(elapsed * 50 / seconds), rng) for i in range(ROWS_A_SECOND // TABLES)
                )
            samples.append((resident_bytes(server.pid), open_files(server.pid)))
            time.sleep(max(0, start + len(samples) - time.monotonic()))
    finally:
        done.set()
        queries.join()
    assert not faults
    for feed in feeds:
        feed.wait()
        assert server.rows(f"SELECT count(*), count(DISTINCT n) FROM {feed.table}") == [(feed.sent, feed.sent)]
    assert server.rows("SELECT count(*), sum(rejected), count(error) FROM sys.partitions") == [(200, 0, 0)]

    memory, files = zip(*samples, strict=True)
    half, quarter = len(samples) // 2, max(len(samples) // 4, 1)
    assert max(files[half:]) <= max(files[: half + 1]) + 20
    if seconds < 60:
        return  # Too short for memory to level off, and the usual build has a sanitizer's own costs.
    earlier, later = statistics.median(memory[quarter:half]), statistics.median(memory[-quarter:])
    for feed in feeds:
        feed.flush()
    before = cpu_seconds(server.pid)
    time.sleep(20)
    idle = (cpu_seconds(server.pid) - before) / 20
    print(f"{earlier / 2**20:.0f} MiB, later {later / 2**20:.0f}, at most {max(memory) >> 20}")
    print(f"{max(files)} open files; idle, {idle:.1%} of a core")
    assert max(memory) < MEMORY
    assert later < earlier * 1.25 + (32 << 20)
    assert idle < 0.05
