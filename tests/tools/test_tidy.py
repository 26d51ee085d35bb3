"""The runner of clang-tidy remembers what passed, and must forget it when anything changes."""

import json
import os
import subprocess
import sys
from pathlib import Path

RUNNER = Path(__file__).parents[2] / "tools" / "lint" / "tidy.py"


def test_a_file_that_passed_is_checked_again_when_its_header_or_the_checks_change(tmp_path):
    (tmp_path / "a.c").write_text('#include "a.h"\nint twice(int n) { return TWICE(n); }\n')
    entry = {"directory": str(tmp_path), "file": "a.c", "command": "cc -std=c17 -MD -o a.o -c a.c"}
    (tmp_path / "compile_commands.json").write_text(json.dumps([entry]))

    def passes(macro, check):
        (tmp_path / "a.h").write_text(f"#define TWICE(n) {macro}\n")
        (tmp_path / ".clang-tidy").write_text(
            f"{{Checks: '-*,{check}', WarningsAsErrors: '*', HeaderFilterRegex: '.*'}}"
        )
        environment = {**os.environ, "XDG_CACHE_HOME": str(tmp_path / "cache")}
        return subprocess.run([sys.executable, RUNNER, ".", "a.c"], cwd=tmp_path, env=environment).returncode == 0

    assert passes("((n) * 2)", "bugprone-macro-parentheses")
    assert passes("n * 2", "bugprone-sizeof-expression")
    assert not passes("n * 2", "bugprone-macro-parentheses")
    assert not passes("n * 2", "bugprone-macro-parentheses")
    assert len(list((tmp_path / "cache" / "varve" / "tidy").iterdir())) == 2
