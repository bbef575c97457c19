"""Runs the console blocks of the docs, and compares what they print. Times may differ."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def without_times(text):
    lines = [" ".join(line.split()) for line in text.strip().splitlines()]
    timed = re.compile(r" ms\b|times as fast|^\d+ \d+\.\d+")
    lines = [re.sub(r"\d+\.\d+", "T", line) if timed.search(line) else line for line in lines]
    # A profile's rows are in order of time.
    return sorted(lines) if "calls ms us each GB/s GFLOP/s kernel" in lines else lines


@pytest.mark.parametrize("page", ["README.md", "docs/inspecting.md", "docs/architecture.md"])
def test_commands_print_what_the_page_shows(page, build, tmp_path):
    text = (ROOT / page).read_text()
    for program, name in re.findall(r"```python\n(# (\S+\.py)\n.*?)```", text, re.S):
        (tmp_path / name).write_text(program)
    path = os.pathsep.join([str(build / "tools"), os.path.dirname(sys.executable), os.defpath])
    settings = os.environ | {"PATH": path, "WEFT_NUM_THREADS": "2"}
    commands = re.findall(r"```console\n\$ (.*?)\n(.*?)```", text, re.S)
    assert commands
    for command, shown in commands:
        done = subprocess.run(
            command, shell=True, cwd=tmp_path, env=settings, capture_output=True, text=True
        )
        assert (without_times(done.stdout), done.stderr) == (without_times(shown), ""), command
