"""Fixtures for the tests that drive the binary ($VARVE_BINARY, or build/varve) from outside."""

import gc
import itertools
from contextlib import ExitStack

import pytest

from harness.cluster import Cluster
from harness.kafka import run_kafka
from harness.minio import S3
from harness.server import Server
from harness.stream import Stream
from harness.zookeeper import ZooKeeper

# Answers are many small tuples and no cycles, which the collector would go through after every 700.
gc.set_threshold(200_000)


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="run the soaks and random tests at full length")
    parser.addoption("--seed", type=int, default=1, help="the seed of the random tests")
    parser.addoption("--query", type=int, help="replay one random query")
    parser.addoption("--fault-seconds", type=int, help="how long the cluster's fault test injects faults")


@pytest.fixture(scope="session")
def full(pytestconfig):
    return pytestconfig.getoption("--full")


@pytest.fixture(scope="session")
def seed(pytestconfig):
    return pytestconfig.getoption("--seed")


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    with run_kafka(tmp_path_factory.mktemp("kafka")) as broker:
        yield broker


@pytest.fixture(scope="session")
def zookeeper(tmp_path_factory):
    """Shared by all tests: one that stops or pauses it must start or resume it."""
    with ZooKeeper(tmp_path_factory.mktemp("zookeeper")) as server:
        yield server


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    """Shared in the same way."""
    with S3(tmp_path_factory.mktemp("s3")) as store:
        yield store


@pytest.fixture
def start_cluster(tmp_path, zookeeper):
    """start_cluster(nodes, *flags, s3=..., proxied=..., env=...) starts an empty cluster. It ends as servers do."""
    numbers = itertools.count()
    with ExitStack() as clusters:
        yield lambda *arguments, **options: clusters.enter_context(
            Cluster(tmp_path / f"cluster-{next(numbers)}", zookeeper, *arguments, **options)
        )


@pytest.fixture
def cluster(start_cluster):
    return start_cluster(3)


@pytest.fixture
def start_server(tmp_path):
    """start_server(*flags, env=...) starts a server on an empty directory.

    It is stopped after the test, which fails if the server crashed or a sanitizer reported.
    """
    numbers = itertools.count()
    with ExitStack() as servers:
        yield lambda *flags, **options: servers.enter_context(
            Server(tmp_path / f"data-{next(numbers)}", *flags, **options)
        )


@pytest.fixture
def server(start_server):
    return start_server()


@pytest.fixture
def stream(server, kafka):
    """stream(table, partitions=1, **spec) feeds a table of `server` from a new topic."""
    return lambda table, partitions=1, **spec: Stream(server, kafka, table, partitions, **spec)
