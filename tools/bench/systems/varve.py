"""Varve as users reach it: loaded by its command, queried over HTTP, with default settings and only `sort_by`."""

import json
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from bench.data import Table
from bench.progress import note
from bench.systems.keep_alive import KeepAlive
from bench.systems.system import CONNECTIONS, Session, System, Throughput, fastest, folder_bytes
from harness.cache import cached, digest
from harness.client import Client, Result
from harness.cluster import Cluster
from harness.server import Server, varve
from harness.waiting import wait_until
from harness.zookeeper import ZooKeeper

_WRK_SCRIPT = Path(__file__).with_name("serving.lua")


@contextmanager
def open_session(client: Client, path: str = "/sql") -> Iterator[Session]:
    with closing(KeepAlive(client.port, path)) as connection:
        yield Session(connection.execute, lambda body: Result(body).rows)


def cpu_seconds(servers: Sequence[Server]) -> float:
    """Of all their threads, living or ended, to the nanosecond."""
    # The id that clock_getcpuclockid(3) gives, which Python does not wrap.
    return sum(time.clock_gettime(~server.pid << 3 | 2) for server in servers)


def wait_until_idle(servers: Sequence[Server]) -> None:
    """Waits for work in the background, such as the loading of replicas, to end."""

    def is_idle() -> bool:
        before = cpu_seconds(servers)
        time.sleep(0.5)
        return cpu_seconds(servers) - before < 0.02

    wait_until(is_idle, "the nodes to be idle", timeout=600)


class Varve(System):
    name = "varve"

    def __init__(self, binary: Path, *, keep_data: bool) -> None:
        self._binary = binary
        self._keep_data = keep_data
        self._loaded: dict[Table, Path] = {}

    def server(self, directory: Path, *flags: str) -> Server:
        return Server(directory / "data", *flags, binary=self._binary)

    @contextmanager
    def cluster(self, zookeeper: ZooKeeper, size: int, *flags: str) -> Iterator[Cluster]:
        """An empty one, with its files beside ZooKeeper's."""
        with (
            tempfile.TemporaryDirectory(dir=zookeeper.directory) as directory,
            Cluster(Path(directory, "cluster"), zookeeper, size, *flags, binary=self._binary) as cluster,
        ):
            yield cluster

    def load(self, directory: Path, table: Table, source: Path) -> float:
        arguments: list[str | Path] = ["ingest", "--data", directory / "data", "--table", table.name]
        if table.sort_by:
            spec = directory / "spec.json"
            spec.write_text(json.dumps({"segments": {"sort_by": table.sort_by}}))
            arguments += ["--spec", spec]
        start = time.perf_counter()
        varve(*arguments, source, binary=self._binary, timeout=None)
        return time.perf_counter() - start

    def database(self, table: Table) -> Path:
        table = replace(table, looked_up_by=None)

        def make(directory: Path) -> None:
            source = table.file("parquet")
            note(f"loading {table.name} into Varve, in {directory / 'data'}")
            note(f"loaded in {self.load(directory, table, source):.1f} s")

        if table not in self._loaded:
            # Each binary has its own copy, so that two builds can be measured from one cache.
            name = f"bench/{table.data_key}-varve-{digest(table, str(self._binary))}"
            self._loaded[table] = cached(name, make, remake=not self._keep_data)
        return self._loaded[table]

    def copy_table(self, table: Table, cluster: Cluster) -> None:
        note(f"pushing the segments of {table.name} to the cluster")
        cluster[0].command("segment", "push", "--table", table.name, *sorted(self.database(table).rglob("*.seg")))
        wait_until_idle(cluster.nodes)

    @contextmanager
    def connect(self, directory: Path) -> Iterator[Session]:
        with self.server(directory) as server, open_session(server) as session:
            yield session

    def stored_bytes(self, directory: Path) -> int:
        return folder_bytes(directory / "data")

    def index_bytes(self, directory: Path) -> int:
        listing = varve("segment", "inspect", "--format", "json", *directory.rglob("*.seg"), binary=self._binary)
        segments = [json.loads(line) for line in listing.stdout.splitlines()]
        return sum(column["index_bytes"] for segment in segments for column in segment["columns"])

    def serve(self, directory: Path, queries: Sequence[str], seconds: int, runs: int) -> Throughput:
        with self.server(directory) as server:
            # wrk looks only at the status, so each query's answer is first fetched here.
            with open_session(server) as session:
                answers = {position: session.rows(sql) for position, sql in enumerate(queries)}
            return replace(serve_with_wrk(server, queries, seconds, runs), answers=answers)


def serve_with_wrk(server: Server, queries: Sequence[str], seconds: int, runs: int) -> Throughput:
    with tempfile.NamedTemporaryFile("w") as lines:
        print(*queries, sep="\n", file=lines, flush=True)
        return fastest([_run_wrk(server.url, lines.name, seconds) for _ in range(runs)])


def _run_wrk(url: str, queries_path: str, seconds: int) -> Throughput:
    flags = ["-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "--timeout", "30s", "-s", str(_WRK_SCRIPT)]
    output = subprocess.run(["wrk", *flags, url, "--", queries_path], check=True, capture_output=True, text=True).stdout
    run = json.loads(output.splitlines()[-1])
    if run["errors"] or not run["requests"]:
        raise RuntimeError(f"not every request succeeded:\n{output}")
    return Throughput(run["requests"] / run["duration_us"] * 1e6, run["p50_us"] / 1e6, run["p99_us"] / 1e6, {})
