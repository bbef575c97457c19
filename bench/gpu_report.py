#!/usr/bin/env python3
"""Tests and times weft on this machine's GPU, within 8 minutes, and prints one table.

It is the `run` of the folder that scripts/gpu-bundle makes. Each stage's output is kept in --logs.
"""

import argparse
import contextlib
import json
import os
import re
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
TESTS = str(HERE / "bin" / "weft_tests")
# When each stage must have ended, in seconds from the start. One that ends early leaves more time.
DEADLINES = {"tests": 110, "sanitizer": 180, "bench": 220, "race": 470}

COPY_BANDWIDTH = """
import time, torch
source = torch.ones(1 << 28, device="cuda")
target = source.clone()
torch.cuda.synchronize()
start = time.perf_counter()
for _ in range(50):
    target.copy_(source)
torch.cuda.synchronize()
print(50 * 2 * source.nbytes / (time.perf_counter() - start) / 1e9)
"""


@dataclass(frozen=True)
class Row:
    name: str
    result: str
    failed: bool = False


@dataclass(frozen=True)
class Finished:
    output: str
    problem: str | None


class Report:
    def __init__(self, logs: Path, cache: str, is_rehearsal: bool) -> None:
        self.logs, self.is_rehearsal, self.start = logs, is_rehearsal, time.monotonic()
        libraries = [str(HERE / "lib"), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
        self.environment = os.environ | {
            "LD_LIBRARY_PATH": os.pathsep.join(libraries),
            "PYTHONPATH": str(HERE / "python"),
            "PYTHONDONTWRITEBYTECODE": "1",
            "WEFT_CACHE_DIR": cache,
            "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
        }

    def run(self, stage: str, name: str, command: list[str], **variables: str) -> Finished:
        log = self.logs / f"{stage}-{name}.log"
        with log.open("w") as output:
            process = subprocess.Popen(
                command,
                stdout=output,
                stderr=subprocess.STDOUT,
                env=self.environment | variables,
                start_new_session=True,
            )
        try:
            status = process.wait(self.start + DEADLINES[stage] - time.monotonic())
            problem = f"FAILED, see {log}" if status != 0 else None
        except subprocess.TimeoutExpired:
            problem = f"OUT OF TIME, see {log}"
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        return Finished(log.read_text(errors="replace"), problem)

    def timed(self, text: str) -> str:
        """A time on the stand-in means nothing, so none is shown."""
        return "ran" if self.is_rehearsal else text

    def device(self) -> Row:
        script = "import weft; print(weft.cuda.get_device_name())"
        done = self.run("tests", "device", [sys.executable, "-c", script])
        return Row("device", done.output.strip().splitlines()[-1], bool(done.problem))

    def suites(self, stage: str, prefix: list[str]) -> Iterator[Row]:
        lines = (HERE / "suites.txt").read_text().splitlines()
        for name, device, seeds, tests in (line.split() for line in lines if line[0] != "#"):
            command = [*prefix, TESTS, f"--gtest_filter={tests}"]
            done = self.run(
                stage, name, command, WEFT_TEST_DEVICE=device, WEFT_TEST_SEEDS=f"0:{seeds}"
            )
            passed = re.search(r"PASSED +\] (\d+) test", done.output)
            problem = done.problem or ("SKIPPED" if "SKIPPED" in done.output else None)
            result = problem or f"{passed[1] if passed else 0} passed"
            yield Row(f"{stage}: {name}", result, bool(problem))

    def sanitized(self) -> Iterator[Row]:
        path = os.pathsep.join([os.environ.get("PATH", ""), "/usr/local/cuda/bin"])
        tool = shutil.which("compute-sanitizer", path=path)
        if tool is None or self.is_rehearsal:
            yield Row(
                "sanitizer", "not run: it needs compute-sanitizer and a GPU", not self.is_rehearsal
            )
            return
        # The tests provoke some of the driver's errors, such as running out of memory.
        yield from self.suites("sanitizer", [tool, "--error-exitcode=1", "--report-api-errors=no"])
        command = [tool, "--error-exitcode=1", "--tool=racecheck", TESTS]
        done = self.run("sanitizer", "races", [*command, "--gtest_filter=CudaKernels.*"])
        yield Row("sanitizer: races", done.problem or "none", bool(done.problem))

    def bench(self) -> Iterator[Row]:
        copy = float("nan")
        if not self.is_rehearsal:
            done = self.run("bench", "copy", [sys.executable, "-c", COPY_BANDWIDTH])
            copy = copy if done.problem else float(done.output.split()[-1])
            yield Row("PyTorch's copy", done.problem or f"{copy:.0f} GB/s", bool(done.problem))
        results = self.logs / "bench.json"
        chosen = "/64/" if self.is_rehearsal else "/8192/|tiny_chain"
        command = [
            str(HERE / "bin" / "weft_bench"),
            "--device=cuda",
            f"--benchmark_filter={chosen}",
        ]
        command += ["--benchmark_min_time=0.1", f"--benchmark_out={results}"]
        if problem := self.run("bench", "fused", command).problem:
            yield Row("fused against eager", problem, True)
            return
        cases = json.loads(results.read_text())["benchmarks"]
        for fused, eager in zip(cases[::2], cases[1::2], strict=True):
            text = (
                f"{fused['real_time']:.0f} us, {eager['real_time'] / fused['real_time']:.1f}x eager"
            )
            if "GB" in fused:
                text += f", {fused['GB']:.0f} GB/s, {fused['GB'] / copy:.0%} of the copy"
            yield Row(f"fused: {fused['name'].partition('/')[0]}", self.timed(text))

    def race(self) -> Iterator[Row]:
        engines = ["weft"] if self.is_rehearsal else ["torch", "inductor", "xla", "weft"]
        command = [sys.executable, str(HERE / "peers" / "race.py"), "--device=cuda"]
        command += [f"--engine={engine}" for engine in engines]
        done = self.run("race", "all", command + ["--only=tiny_chain"] * self.is_rehearsal)
        leads = []
        # The lines are read, since a race that runs out of time has still printed some.
        for line in done.output.splitlines():
            times = dict(zip(engines, re.findall(r"([\d.]+) \( *\d+\)", line), strict=False))
            if len(times) == len(engines):
                text = ", ".join(f"{engine} {ms}" for engine, ms in times.items()) + " ms"
                is_wrong = "WRONG" in line
                text += line[line.index("  WRONG") :] if is_wrong else ""
                yield Row(f"race: {line.split()[0]}", self.timed(text), is_wrong)
                leads.append(float(times.get("inductor", "nan")) / float(times["weft"]))
        if leads:
            mean = f"{statistics.geometric_mean(leads):.2f}x over {len(leads)} workloads"
            yield Row("against torch.compile", self.timed(mean))
        if done.problem:
            yield Row("race", done.problem, True)

    def rows(self) -> Iterator[Row]:
        yield (device := self.device())
        if not device.failed:
            yield from self.suites("tests", [])
            yield from self.sanitized()
            yield from self.bench()
            yield from self.race()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logs", type=Path, help="a folder; by default a new temporary one")
    parser.add_argument("--rehearse", action="store_true", help="small sizes, no peers, no times")
    arguments = parser.parse_args()
    logs = arguments.logs or Path(tempfile.mkdtemp(prefix="weft-gpu-"))
    logs.mkdir(parents=True, exist_ok=True)
    failed = False
    with tempfile.TemporaryDirectory() as cache:
        for row in Report(logs, cache, arguments.rehearse).rows():
            print(f"{row.name:30}{row.result}", flush=True)
            failed |= row.failed
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
