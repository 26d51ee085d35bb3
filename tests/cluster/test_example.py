"""tools/cluster runs the example of configs/cluster, and leaves nothing running."""

import json
import os
import random
import re
import signal
import socket
import stat
import subprocess
from contextlib import ExitStack, closing, contextmanager

import pytest

from harness.client import Client
from harness.server import ROOT, default_binary
from harness.waiting import LOOPBACK, ReservedPort, is_listening


@pytest.fixture
def ports():
    """Seven in a row, below those that the kernel hands out."""
    while True:
        first = random.randrange(20_000, 30_000)
        with ExitStack() as held:
            try:
                for number in range(first, first + 7):
                    held.enter_context(closing(ReservedPort(number)))
            except OSError:
                continue
            yield range(first, first + 7)
            return


def command_line(directory, ports):
    return [ROOT / "tools/cluster", "--dir", directory, "--port", str(ports[0]), "--binary", default_binary()]


@contextmanager
def run_example(directory, ports):
    """Gives the process, which leads a group as it would at a terminal, and what it printed."""
    # A shell's background job ignores Ctrl-C, and so would all that these tests start from one.
    command = ["env", "--default-signal=INT", *command_line(directory, ports)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, process_group=0) as script:
        try:
            printed = ""
            while "Ctrl-C" not in printed:
                line = script.stdout.readline()
                assert line, printed
                printed += line
            yield script, printed
            assert script.wait(60) == 0
            with pytest.raises(ProcessLookupError):
                os.killpg(script.pid, 0)
        finally:
            script.terminate()
    assert not any(map(is_listening, ports))


def test_the_example_answers_its_own_suggestions_and_keeps_its_rows(tmp_path, ports):
    directory = tmp_path / "my cluster"
    with run_example(directory, ports) as (script, printed):
        suggestions = re.findall(r"^  (curl .*)", printed, re.MULTILINE)
        pushed, counted, nodes = (json.loads(subprocess.check_output(line, shell=True)) for line in suggestions)
        assert (pushed["stored"], counted["rows"], len(nodes["rows"])) == (1, [["NO", 1]], 3)
        assert stat.S_IMODE((directory / "secret").stat().st_mode) == 0o600
        script.terminate()

    with run_example(directory, ports) as (script, printed):
        os.kill(int(re.search(r"node-1 .*process (\d+)", printed)[1]), signal.SIGKILL)
        assert Client(ports[2]).count("clicks") == 1
        os.killpg(script.pid, signal.SIGINT)


def test_a_port_in_use_is_named_and_nothing_starts(tmp_path, ports):
    with socket.create_server((LOOPBACK, ports[6])):
        done = subprocess.run(command_line(tmp_path / "cluster", ports), capture_output=True, text=True)
    assert done.returncode == 1
    assert f"port {ports[6]} is in use" in done.stderr
    assert not (tmp_path / "cluster").exists()
