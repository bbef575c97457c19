"""Times weft's GELU benchmark and training example against eager PyTorch, in turns.

Each figure is the median over the rounds. It needs PyTorch, NumPy and the release build.
"""

import argparse
import gzip
import json
import os
import re
import statistics
import subprocess
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch

BUILD = Path(__file__).resolve().parent.parent / "build" / "release"
DATA = Path("/usr/share/datasets/fashion-mnist")
SIDE = 2048


def output_of(program: str, *arguments: str) -> str:
    command = [str(BUILD / program), *arguments]
    cold = os.environ | {"WEFT_CACHE_DIR": "none"}
    return subprocess.run(command, env=cold, check=True, capture_output=True, text=True).stdout


def weft_gelu_ms(mode: str) -> float:
    wanted = f"--benchmark_filter=bias_gelu/{mode}/{SIDE}"
    report = json.loads(output_of("bench/weft_bench", wanted, "--benchmark_format=json"))
    return float(report["benchmarks"][0]["real_time"]) / 1000


def torch_gelu_ms() -> float:
    x, bias = torch.randn(SIDE, SIDE), torch.randn(SIDE)
    times = []
    for _ in range(30):
        start = time.perf_counter()
        h = x + bias
        _ = 0.5 * h * (1 + torch.tanh(0.7978845608 * (h + 0.044715 * (h * h * h))))
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def read_idx(name: str, header_bytes: int) -> torch.Tensor:
    data = gzip.decompress((DATA / name).read_bytes())
    return torch.from_numpy(np.frombuffer(data, np.uint8, offset=header_bytes).copy())


def torch_epochs_s() -> list[float]:
    images = read_idx("train-images-idx3-ubyte.gz", 16).view(-1, 784) / 255
    labels = read_idx("train-labels-idx1-ubyte.gz", 8).long()
    nn = torch.nn
    model = nn.Sequential(nn.Linear(784, 256), nn.GELU(), nn.Linear(256, 10))
    optimizer = torch.optim.Adam(model.parameters())
    times = []
    for _ in range(3):
        start = time.perf_counter()
        for batch in torch.randperm(len(labels)).split(128):
            optimizer.zero_grad()
            logits = model(images.index_select(0, batch))
            nn.functional.cross_entropy(logits, labels[batch]).backward()
            optimizer.step()
        times.append(time.perf_counter() - start)
    return times


def weft_epochs_s() -> list[float]:
    return [float(x) for x in re.findall(r"took ([\d.]+) s", output_of("examples/train_mlp"))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    pairs: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for _ in range(parser.parse_args().rounds):
        peer = torch_gelu_ms()
        for mode in ("fused", "eager"):
            pairs[f"GELU, {mode} (ms)"].append((weft_gelu_ms(mode), peer))
        for epoch, pair in enumerate(zip(weft_epochs_s(), torch_epochs_s(), strict=True), 1):
            pairs[f"epoch {epoch} (s)"].append(pair)
    print(f"{'':18}{'weft':>8}{'PyTorch':>9}{'ratio':>8}")
    for name, rounds in pairs.items():
        ours, theirs = map(statistics.median, zip(*rounds, strict=True))
        print(f"{name:18}{ours:8.2f}{theirs:9.2f}{theirs / ours:7.1f}x")


if __name__ == "__main__":
    main()
