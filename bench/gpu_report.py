#!/usr/bin/env python3
"""Tests and times weft on this machine's GPU, within 8 minutes, and prints one table.

It is the `run` of the folder that scripts/gpu-bundle makes. The parts that are named share the
time. Each row goes to report.txt in --logs as soon as it is known, beside the commands' output.
"""

import argparse
import contextlib
import importlib.util
import json
import math
import os
import re
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
TESTS = str(HERE / "bin" / "weft_tests")
SECONDS = 470
# The parts, most valuable first, with their shares of the time. One that ends early leaves more.
SHARES = {"tests": 3, "fused": 1, "models": 6, "race": 5, "sweep": 3, "sanitizer": 2}
MODELS = ("gpt_training", "gpt_decoding", "resnet50")
# Of TF32 and bfloat16, relative to the largest number compared.
MODEL_TOLERANCE = 2e-2
# Each is tried with the other parameters at their defaults; see codegen/cuda/tuning.h.
SWEEP = {
    "threads": (128, 512),
    "pack_bytes": (8, 32),
    "lanes": (1, 2, 8),
    "enough_threads": (1 << 15, 1 << 19),
    "members": (128, 256, 1024),
    "steps_per_member": (1, 16),
}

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


def differs(ours: Sequence[float], theirs: Sequence[float]) -> bool:
    error = max(abs(a - b) for a, b in zip(ours, theirs, strict=True))
    return not error <= MODEL_TOLERANCE * max(map(abs, theirs))


class Report:
    def __init__(self, logs: Path, cache: str, is_rehearsal: bool) -> None:
        self.logs, self.is_rehearsal = logs, is_rehearsal
        # The stand-in is slow.
        self.end = self.deadline = time.monotonic() + SECONDS * (10 if is_rehearsal else 1)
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
            status = process.wait(self.deadline - time.monotonic())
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
        return Row("device", done.problem or done.output.strip(), bool(done.problem))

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

    def tests(self) -> Iterator[Row]:
        return self.suites("tests", [])

    def sanitizer(self) -> Iterator[Row]:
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
        done = self.run(
            "sanitizer", "races", [*command, "--gtest_filter=CudaKernels.*:CudaRoutines.Att*"]
        )
        yield Row("sanitizer: races", done.problem or "none", bool(done.problem))

    def benchmark(self, name: str, chosen: str, **variables: str) -> list[dict[str, Any]] | str:
        """The cases of weft_bench, or what went wrong."""
        results = self.logs / f"{name}.json"
        command = [str(HERE / "bin" / "weft_bench"), "--device=cuda", f"--benchmark_out={results}"]
        command += [f"--benchmark_filter={chosen}", "--benchmark_min_time=0.05"]
        problem = self.run("bench", name, command, **variables).problem
        return problem or list(json.loads(results.read_text())["benchmarks"])

    def fused(self) -> Iterator[Row]:
        copy = math.nan
        if not self.is_rehearsal:
            done = self.run("bench", "copy", [sys.executable, "-c", COPY_BANDWIDTH])
            copy = copy if done.problem else float(done.output.split()[-1])
            yield Row("PyTorch's copy", done.problem or f"{copy:.0f} GB/s", bool(done.problem))
        cases = self.benchmark("fused", "/64/" if self.is_rehearsal else "/8192/|tiny_chain")
        if isinstance(cases, str):
            yield Row("fused against eager", cases, True)
            return
        for fused, eager in zip(cases[::2], cases[1::2], strict=True):
            text = (
                f"{fused['real_time']:.0f} us, {eager['real_time'] / fused['real_time']:.1f}x eager"
            )
            if "GB" in fused:
                text += f", {fused['GB']:.0f} GB/s, {fused['GB'] / copy:.0%} of the copy"
            yield Row(f"fused: {fused['name'].partition('/')[0]}", self.timed(text))

    def sweep(self) -> Iterator[Row]:
        chosen = "softmax/fused/64/" if self.is_rehearsal else "/fused/8192/"
        usual: dict[str, float] = {}
        for setting in ["", *(f"{name}={value}" for name in SWEEP for value in SWEEP[name])]:
            cases = self.benchmark(f"sweep-{setting}", chosen, WEFT_CUDA_TUNING=setting)
            if isinstance(cases, str):
                yield Row(f"sweep: {setting}", cases, True)
                continue
            times = {case["name"].partition("/")[0]: case["real_time"] for case in cases}
            usual = usual or times
            gains = {name: usual[name] / times[name] for name in times}
            text = f"{statistics.geometric_mean(gains.values()):.3f}x the first row's speed: "
            text += ", ".join(f"{name} {gain:.2f}" for name, gain in gains.items())
            yield Row(f"sweep: {setting or 'defaults'}", self.timed(text))

    def models(self) -> Iterator[Row]:
        """Inductor takes longest to compile, so it comes last."""
        ours: dict[str, Any] = {}
        for engine in ["weft"] if self.is_rehearsal else ["weft", "torch", "inductor"]:
            for model in MODELS:
                command = [sys.executable, str(HERE / "gpu_models.py"), model, engine]
                done = self.run(model, engine, command + ["--tiny"] * self.is_rehearsal)
                if done.problem:
                    yield Row(f"{model}: {engine}", done.problem, True)
                    continue
                own = json.loads(re.findall(r'^{"ms".*', done.output, re.MULTILINE)[-1])
                weft = ours.setdefault(model, own) if engine == "weft" else ours.get(model)
                text, is_wrong = f"{own['ms']:.2f} ms", not all(map(math.isfinite, own["numbers"]))
                if weft is not None and weft is not own:
                    text += f", {own['ms'] / weft['ms']:.2f}x weft's time"
                    is_wrong |= differs(weft["numbers"], own["numbers"])
                text = self.timed(text) + "  WRONG" * is_wrong
                yield Row(f"{model}: {engine}", text, is_wrong)

    def race(self) -> Iterator[Row]:
        engines = ["weft"] if self.is_rehearsal else ["torch", "inductor", "weft"]
        engines += ["xla"] * (not self.is_rehearsal and importlib.util.find_spec("jax") is not None)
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
            mean += f", and at least {min(leads):.2f}x"
            yield Row("against torch.compile", self.timed(mean))
        if done.problem:
            yield Row("race", done.problem, True)

    def rows(self, parts: Sequence[str]) -> Iterator[Row]:
        yield (device := self.device())
        for k, part in enumerate([] if device.failed else parts):
            share = SHARES[part] / sum(SHARES[each] for each in parts[k:])
            self.deadline = time.monotonic() + share * (self.end - time.monotonic())
            yield from getattr(self, part)()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(SHARES)}; by default all")
    parser.add_argument("--logs", type=Path, help="a folder; by default a new temporary one")
    parser.add_argument("--rehearse", action="store_true", help="small sizes, no peers, no times")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(SHARES):
        parser.error(f"there is no part {', '.join(unknown)}")
    logs = arguments.logs or Path(tempfile.mkdtemp(prefix="weft-gpu-"))
    logs.mkdir(parents=True, exist_ok=True)
    failed = False
    with tempfile.TemporaryDirectory() as cache, (logs / "report.txt").open("a") as report:
        for row in Report(logs, cache, arguments.rehearse).rows(arguments.parts or list(SHARES)):
            for output in (sys.stdout, report):
                print(f"{row.name:30}{row.result}", file=output, flush=True)
            failed |= row.failed
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
