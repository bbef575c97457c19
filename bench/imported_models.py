"""Pretrained models through `torch.compile` against PyTorch and Inductor; ResNet-18 exported.

    imported_models.py [--only NAME,...] [--no-inductor]

Each model has a process with empty caches. The engines take turns, and a time is a median.
"""

import argparse
import importlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import weft

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(str(weft._core.__file__)).parents[2]
sys.path[:0] = [str(ROOT / "tests/models"), str(ROOT / "bench/peers")]
engines = importlib.import_module("engines")
zoo = importlib.import_module("zoo")

ROUNDS, SECONDS_PER_TURN = 7, 0.3
EXPORTED = "resnet18-exported"


def seconds_of(call: Callable[[], Any]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def in_turns(calls: dict[str, Callable[[], Any]]) -> dict[str, float]:
    """The first round warms up. A turn starts once the last engine's threads have gone to sleep."""
    medians: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(ROUNDS + 1):
        for name, call in calls.items():
            time.sleep(0.25)
            times: list[float] = []
            while sum(times) < SECONDS_PER_TURN or len(times) < 3:
                times.append(seconds_of(call))
            medians[name].append(statistics.median(times))
    return {name: statistics.median(times[1:]) for name, times in medians.items()}


@torch.no_grad()
def measure(name: str, backends: list[str]) -> dict[str, Any]:
    if "inductor" in backends:
        engines.require_vectorised_inductor()
    model, inputs = zoo.PRETRAINED[name]()
    calls: dict[str, Callable[[], Any]] = {"eager": lambda: model(**inputs)}
    calls["eager"]()
    # What both back ends import is charged to neither.
    torch.compile(lambda x: x + 1, backend="aot_eager")(torch.ones(2))
    first = {}
    for backend in backends:
        compiled = torch.compile(model, backend=backend)
        calls[backend] = lambda compiled=compiled: compiled(**inputs)  # type: ignore[misc]
        first[backend] = seconds_of(calls[backend])
    times = in_turns(calls)
    weights = sum(parameter.nbytes for parameter in model.parameters())
    return {"first": first, "times": times, "weights": weights, "peak": weft.stats().peak_bytes}


def report_compiled(names: list[str], backends: list[str]) -> None:
    leads: dict[str, list[float]] = {peer: [] for peer in ["eager", *backends[1:]]}
    for name in names:
        with tempfile.TemporaryDirectory() as cache:
            settings = os.environ | {
                "TORCHINDUCTOR_CACHE_DIR": cache,
                "WEFT_CACHE_DIR": "none",
                "TMPDIR": cache,
            }
            command = [sys.executable, __file__, "--measure", name, *sys.argv[1:]]
            found = json.loads(
                subprocess.run(
                    command, env=settings, capture_output=True, check=True
                ).stdout.splitlines()[-1]
            )
        times = found["times"]
        for peer, all_leads in leads.items():
            all_leads.append(times[peer] / times["weft"])
        print(
            f"{name:22}{1e3 * times['weft']:8.1f} ms",
            *(f"{all_leads[-1]:.2f}x {peer}" for peer, all_leads in leads.items()),
            "first call "
            + ", ".join(f"{engine} {time:.1f} s" for engine, time in found["first"].items()),
            f"peak {found['peak'] / 1e6:.0f} MB beside {found['weights'] / 1e6:.0f} MB of weights",
            sep="  ",
            flush=True,
        )
    print(
        "geometric mean:",
        *(f"{statistics.geometric_mean(x):.2f}x {peer}" for peer, x in leads.items()),
    )


def report_exported(folder: Path) -> None:
    def run(*words: Any) -> str:
        return subprocess.run(
            list(map(str, words)), capture_output=True, text=True, check=True
        ).stdout

    x = torch.randn(1, 3, 224, 224)
    model = zoo.timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    torch.export.save(torch.export.export(model, (x,)), folder / "model.pt2")
    weft.save(weft.from_dlpack(x), folder / "x.npy")
    run(BUILD / "tools/weft-compile", folder / "model.pt2", "-o", folder / "model")
    run("cmake", "--install", BUILD, "--prefix", folder / "weft")
    options = [
        f"-DMODEL={folder}/model",
        f"-DCMAKE_PREFIX_PATH={folder}/weft",
        "-DCMAKE_BUILD_TYPE=Release",
    ]
    run("cmake", "-S", ROOT / "examples/exported", "-B", folder / "build", *options)
    run("cmake", "--build", folder / "build")
    program = [folder / "build/run_model", folder / "model/model.safetensors"]
    ready = statistics.median(seconds_of(lambda: run(*program)) for _ in range(200))
    raw = subprocess.run(
        [*program, *map(str, x.shape)], input=x.numpy().tobytes(), capture_output=True, check=True
    )
    torch.testing.assert_close(
        torch.frombuffer(bytearray(raw.stdout), dtype=torch.float32), model(x)[0], atol=1e-3, rtol=0
    )
    times: dict[str, list[float]] = {"model": [], "model.pt2": []}
    for _ in range(ROUNDS):
        for source, own in times.items():
            own.append(
                float(
                    run(
                        BUILD / "tools/weft-run",
                        folder / source,
                        folder / "x.npy",
                        "-o",
                        folder / "y.npz",
                        "--bench",
                    ).split()[1]
                )
            )
    ahead, jit = map(statistics.median, times.values())
    print(
        f"{EXPORTED}: {program[0].stat().st_size / 1e6:.2f} MB,",
        f"{1e3 * ready:.1f} ms to start, open and exit;",
        f"{ahead:.1f} ms an image, and {jit:.1f} ms with the JIT",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", type=lambda names: names.split(","), default=[*zoo.PRETRAINED, EXPORTED]
    )
    parser.add_argument("--no-inductor", action="store_true")
    parser.add_argument("--measure", help=argparse.SUPPRESS)
    options = parser.parse_args()
    backends = ["weft"] if options.no_inductor else ["weft", "inductor"]
    if options.measure:
        print(json.dumps(measure(options.measure, backends)))
        return
    if names := [name for name in options.only if name != EXPORTED]:
        report_compiled(names, backends)
    if EXPORTED in options.only:
        with tempfile.TemporaryDirectory() as folder:
            report_exported(Path(folder))


if __name__ == "__main__":
    main()
