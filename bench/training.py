"""Times whole training steps on eager PyTorch, Inductor and weft, in turns.

    training.py [--only NAME ...] [--engines NAME ...]

Each engine has a process of its own. Its memory is how far the steps raised the peak of that. The
first two losses must agree, so the gradients and the update are checked too.
"""

import argparse
import contextlib
import importlib
import itertools
import os
import re
import statistics
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

sys.path.insert(0, str(Path(__file__).parent / "peers"))
engines = importlib.import_module("engines")
models = importlib.import_module("models")

Tensor = Any
ROUNDS, SECONDS_PER_TURN, TOLERANCE = 3, 0.5, 2e-3
WORDS, CLASSES, HEAD_WIDTH = 4096, 1000, 64


class Layers(models.Layers):  # type: ignore[misc,name-defined]
    def conv_norm(
        self, name: str, x: Tensor, outputs: int, size: int, stride: int = 1, groups: int = 1
    ) -> Tensor:
        inputs = x.shape[1] // groups
        weight = self.weight(name, outputs, inputs, size, size, spread=(4 / inputs) ** 0.5 / size)
        return self.F.batch_norm(
            self.F.conv2d(x, weight, None, stride, size // 2, 1, groups),
            self.weight(name + ".running_mean", outputs),
            self.weight(name + ".running_variance", outputs, mean=1),
            self.weight(name + ".scale", outputs, mean=1),
            self.weight(name + ".bias", outputs),
            training=True,
        )


def attend_causally(n: Any, layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return n.F.scaled_dot_product_attention(q, k, v, is_causal=True)


def gpt_blocks(n: Any, x: Tensor, layers: int, attend: Any = attend_causally) -> Tensor:
    batch, length, width = x.shape
    for i in range(layers):
        parts = n.linear(f"{i}.qkv", n.layer_norm(f"{i}.norm1", x), 3 * width).split(width, -1)
        heads = (part.view(batch, length, -1, HEAD_WIDTH).transpose(1, 2) for part in parts)
        mixed = attend(n, i, *heads).transpose(1, 2)
        x = x + n.linear(f"{i}.out", mixed.reshape(batch, length, width), width)
        x = x + n.mlp(f"{i}.mlp", n.layer_norm(f"{i}.norm2", x))
    return n.layer_norm("norm", x)


def gpt(n: Any, tokens: Tensor) -> Tensor:
    length, width = tokens.shape[1], 384
    x = n.F.embedding(tokens, n.weight("words", WORDS, width)) + n.weight("places", length, width)
    return n.linear("head", gpt_blocks(n, x, layers=6), WORDS).flatten(0, 1)


CASES: dict[str, tuple[Callable[[Any, Tensor], Tensor], tuple[int, ...]]] = {
    "resnet18": (models.resnet18, (16, 3, 224, 224)),
    "mobilenet_v2": (models.mobilenet_v2, (16, 3, 224, 224)),
    "gpt": (gpt, (8, 256)),
}


def megabytes(field: str) -> float:
    return int(re.findall(field + r":\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1e3


def start(trial: Any, engine: str, name: str) -> list[float]:
    """Gives the first two losses."""
    T = importlib.import_module("weft" if engine == "weft" else "torch")
    (model, shape), rng, layers = CASES[name], np.random.default_rng(0), Layers(T)
    is_text = model is gpt
    x = rng.integers(WORDS, size=shape) if is_text else rng.standard_normal(shape, np.float32)
    labels = T.tensor(rng.integers(CLASSES, size=x.size if is_text else len(x)))
    model(layers, T.tensor(x[:2]))  # Draws the weights.
    weights = [w.requires_grad_() for key, w in layers.weights.items() if "running" not in key]
    optimiser = T.optim.AdamW(weights, 1e-4) if is_text else T.optim.SGD(weights, 1e-3, 0.9)

    def loss_of(batch: Tensor) -> Tensor:
        return layers.F.cross_entropy(model(layers, batch), labels)

    if engine == "inductor":
        engines.require_vectorised_inductor()
    forward = T.compile(loss_of) if engine == "inductor" else loss_of

    def step(batch: Tensor) -> float:
        optimiser.zero_grad()
        loss = forward(batch)
        loss.backward()
        optimiser.step()
        return float(loss.item())

    batch = T.tensor(x)
    trial.step, trial.inputs, trial.before = step, itertools.repeat(batch), megabytes("VmRSS")
    return [step(batch), step(batch)]


def memory(trial: Any) -> float:
    return megabytes("VmHWM") - float(trial.before)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--engines", nargs="+", default=["torch", "inductor", "weft"])
    options = parser.parse_args()
    os.environ.update(models.ENVIRONMENT)
    print(f"{'ms (MB)':14}" + "".join(f"{engine:>16}" for engine in options.engines) + "   lead")
    for name in options.only:
        with contextlib.ExitStack() as stack:
            workers = {
                e: stack.enter_context(contextlib.closing(models.Worker())) for e in options.engines
            }
            losses = [worker.ask(start, engine, name) for engine, worker in workers.items()]
            np.testing.assert_allclose(losses, [losses[0]] * len(losses), rtol=TOLERANCE)
            rounds = [
                {e: w.ask(models.Trial.time_round, SECONDS_PER_TURN) for e, w in workers.items()}
                for _ in range(ROUNDS)
            ]
            times = {e: statistics.median(each[e] for each in rounds) for e in workers}
            cells = "".join(f"{times[e]:9.0f} ({w.ask(memory):4.0f})" for e, w in workers.items())
        ours = times.pop("weft")
        print(f"{name:14}{cells}{min(times.values(), default=ours) / ours:7.2f}", flush=True)


if __name__ == "__main__":
    main()
