"""tidy.py BUILD_DIR [--CLANG_TIDY_FLAG]... FILE...: runs clang-tidy on all cores, once for each file.

A file that passed is not checked again until it, a header that it reads, its flags or the checks change.
"""

import hashlib
import json
import os
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

PASSED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "varve", "tidy")


def fingerprint(entry: dict[str, str], checks: bytes) -> str:
    command = shlex.split(entry["command"])
    compiler = command[: command.index("-MD")]
    rule = subprocess.check_output([*compiler, "-M", "-MT", "", entry["file"]], cwd=entry["directory"], text=True)
    digest = hashlib.sha256(checks + entry["command"].encode())
    for name in shlex.split(rule.removeprefix(":").replace("\\\n", " ")):
        digest.update(Path(entry["directory"], name).read_bytes())
    return digest.hexdigest()


def main(build: str, *arguments: str) -> int:
    flags = [argument for argument in arguments if argument.startswith("--")]
    wanted = {Path(argument).resolve() for argument in arguments if argument not in flags}
    # A kernel is compiled once for each CPU level, and clang-tidy would check it as often.
    entries = json.loads(Path(build, "compile_commands.json").read_text())
    commands = {Path(entry["directory"], entry["file"]).resolve(): entry for entry in entries}
    if unbuilt := wanted - commands.keys():
        print("no meson.build names these files:", *sorted(unbuilt), sep="\n  ")

    if any(Path(entry["file"]).name.endswith(".pb-c.c") for entry in entries):
        subprocess.run(["ninja", "--quiet", "-C", build, "libmessages.a"], check=True)  # Makes the protobuf headers.

    checks = subprocess.check_output(["clang-tidy-14", "--dump-config", *flags])
    PASSED.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as database, ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        Path(database, "compile_commands.json").write_text(json.dumps(list(commands.values())))

        def passes(path: Path) -> bool:
            passed = PASSED / fingerprint(commands[path], checks)
            if passed.exists():
                return True
            # The compiler's warnings are gcc's to give; clang does not know all of its flags.
            command = ["clang-tidy-14", "--quiet", "-p", database, "--extra-arg=-w", *flags, str(path)]
            done = subprocess.run(command, capture_output=True, text=True)
            if done.returncode:
                print(done.stdout or done.stderr, end="", flush=True)
            else:
                passed.touch()
            return done.returncode == 0

        results = list(pool.map(passes, sorted(wanted & commands.keys())))
    return 0 if all(results) and not unbuilt else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
