"""Compares weft with libtorch on small operations and starting, and with PyTorch on peak memory.

It builds overhead.cpp against the libtorch that PyTorch ships, and runs the two programs in turns.
It needs PyTorch, a C++ compiler, GNU time and the release build, with its module on the path.
"""

import argparse
import itertools
import os
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

import torch
import weft
from torch.utils import cpp_extension

BENCH = Path(__file__).resolve().parent
BUILD = BENCH.parent / "build" / "release" / "bench"
UNCACHED = os.environ | {"WEFT_CACHE_DIR": "none"}
sys.path.insert(0, str(BENCH / "peers"))

import race  # noqa: E402


def build_with_libtorch() -> Path:
    source, program = BENCH / "overhead.cpp", BUILD / "libtorch_overhead"
    if program.exists() and program.stat().st_mtime > source.stat().st_mtime:
        return program
    command = ["c++", "-std=c++20", "-O2", "-DBENCH_LIBTORCH", str(source), "-o", str(program)]
    command += [f"-isystem{path}" for path in cpp_extension.include_paths()]
    for path in [*cpp_extension.library_paths(), f"{sys.prefix}/lib"]:
        command += [f"-L{path}", f"-Wl,-rpath,{path}"]
    subprocess.run([*command, "-ltorch_cpu", "-lc10", "-Wl,--disable-new-dtags"], check=True)
    return program


def nanoseconds(*command: Path | str) -> dict[str, float]:
    lines = subprocess.run(command, env=UNCACHED, check=True, capture_output=True, text=True).stdout
    return {name: float(took) for name, took in (line.split("\t") for line in lines.splitlines())}


def first_result(program: Path) -> tuple[float, float]:
    """The milliseconds and peak MiB of a process that computes one value, with no disk cache."""
    start = time.perf_counter()
    # A child of this process would count its memory too.
    command = ["time", "-f", "%M", str(program), "first"]
    done = subprocess.run(command, env=UNCACHED, check=True, capture_output=True, text=True)
    return 1e3 * (time.perf_counter() - start), int(done.stderr) / 1024


def peak_megabytes(workload: str) -> tuple[float, float]:
    """What one step allocates beyond its inputs, on weft and on PyTorch."""
    ours, theirs = (race.Trial(engine, workload, "cpu", 0) for engine in ("weft", "torch"))
    weft.reset_stats()
    before = weft.stats().bytes_in_use
    ours.time_step(0)
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        theirs.time_step(0)
    events = [event for event in profile.kineto_results.events() if event.name() == "[memory]"]
    changes = [event.nbytes() for event in sorted(events, key=lambda event: event.start_ns())]
    return (weft.stats().peak_bytes - before) / 1e6, max(itertools.accumulate(changes)) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    peer = build_with_libtorch()
    pairs: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for _ in range(parser.parse_args().rounds):
        times = nanoseconds(peer)
        for name, own in nanoseconds(BUILD / "weft_overhead").items():
            pairs[f"{name} (ns)"].append((own, times[name]))
        starts = zip(first_result(BUILD / "weft_overhead"), first_result(peer), strict=True)
        for unit, pair in zip(("ms", "MiB"), starts, strict=True):
            pairs[f"start to a first result ({unit})"].append(pair)
    slowest = nanoseconds(peer, "control")
    for name, own in nanoseconds(BUILD / "weft_overhead", "control").items():
        pairs[f"{name} (us)"].append((own / 1e3, slowest[name] / 1e3))
    race.load_suite(str(BENCH / "peers" / "workloads.py"))
    pairs["transformer_backward's peak (MB)"].append(peak_megabytes("transformer_backward"))
    print(f"{'':44}{'weft':>12}{'PyTorch':>12}{'ratio':>8}")
    for name, rounds in pairs.items():
        ours, theirs = map(statistics.median, zip(*rounds, strict=True))
        print(f"{name:44}{ours:12.1f}{theirs:12.1f}{theirs / ours:7.1f}x")


if __name__ == "__main__":
    main()
