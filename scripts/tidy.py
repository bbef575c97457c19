#!/usr/bin/env python3
"""Runs clang-tidy on each file of a finished Ninja build, skipping those that it has passed before.

A pass is remembered under a hash of the tool's version and settings, the file's command, and the
contents of the file and of all that it includes. The checkout's own path is left out of the hash.
"""

import argparse
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# From version 22, it skips system headers, which makes it five times as fast.
TIDY = "clang-tidy-22"
ROOT = Path(__file__).resolve().parent.parent


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


@functools.cache
def file_hash(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def files_read(build: Path) -> dict[str, list[Path]]:
    """What the compiler read for each object file."""
    result: dict[str, list[Path]] = {}
    for record in output_of("ninja", "-C", str(build), "-t", "deps").split("\n\n"):
        if lines := record.strip().splitlines():
            result[lines[0].split(": #deps")[0]] = [build / line.strip() for line in lines[1:]]
    return result


def without_precompiled(words: list[str]) -> list[str]:
    """A command's flags. Clang cannot read GCC's precompiled header, and without it a file must
    include all that it needs."""
    flags = " ".join(map(shlex.quote, words[1 : words.index("-o")]))
    return shlex.split(re.sub(r"-include \S*cmake_pch\S*|-fpch-preprocess", "", flags))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("cache", type=Path)
    arguments = parser.parse_args()
    build, cache = arguments.build.resolve(), arguments.cache
    cache.mkdir(parents=True, exist_ok=True)
    settings = output_of(TIDY, "--version") + file_hash(ROOT / ".clang-tidy")
    inputs = files_read(build)

    def passes(entry: dict[str, str]) -> bool:
        words = shlex.split(entry["command"])
        read = inputs[words[words.index("-o") + 1]]
        key = [settings, entry["command"].replace(str(ROOT), ""), *map(file_hash, read)]
        marker = cache / hashlib.sha256("\n".join(key).encode()).hexdigest()
        if marker.exists():
            return True
        # Clang reports GCC 12's own library as using deprecated functions.
        flags = ["-Wno-unknown-warning-option", "-Wno-deprecated-declarations"]
        command = [TIDY, "--quiet", entry["file"], "--", *without_precompiled(words), *flags]
        result = subprocess.run(command, cwd=build, capture_output=True, text=True)
        if result.returncode != 0:
            print(result.stdout + result.stderr, flush=True)
            return False
        marker.touch()
        return True

    # nanobind's own sources are built here too, and some that CMake writes.
    entries = json.loads((build / "compile_commands.json").read_text())
    entries = [entry for entry in entries if Path(entry["file"]).is_relative_to(ROOT)]
    entries = [entry for entry in entries if not Path(entry["file"]).is_relative_to(build)]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failures = list(pool.map(passes, entries)).count(False)
    print(f"clang-tidy: {failures} of {len(entries)} files have warnings")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
