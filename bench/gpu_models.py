"""Times one whole model on one engine on a GPU, with seeded random weights, and prints JSON.

The JSON has a step's milliseconds, and some numbers from the first steps that engines must agree
on. Every engine may use TF32. gpu_report.py runs this for each case and engine.
"""

import argparse
import importlib
import json
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import training

Tensor = Any
Step = Callable[[], Tensor]
Compile = Callable[[Any], Any]


@dataclass(frozen=True)
class Sizes:
    """GPT-2's smallest model, and ResNet-50."""

    layers: int = 12
    width: int = 768
    words: int = 50304
    batch: int = 8
    length: int = 1024
    new_tokens: int = 128
    images: tuple[int, ...] = (64, 3, 224, 224)
    stages: tuple[int, ...] = (3, 4, 6, 3)
    channels: int = 64
    warm_steps: int = 8
    timed_steps: int = 10


TINY = Sizes(1, 64, 32, 1, 8, 3, (1, 3, 16, 16), (1, 1), 4, 0, 1)


class Layers(training.models.Layers):  # type: ignore[misc,name-defined]
    def weight(self, name: str, *shape: int, **spread: float) -> Tensor:
        if name not in self.weights:
            self.weights[name] = super().weight(name, *shape, **spread).cuda()
        return self.weights[name]


def scores(n: Layers, s: Sizes, tokens: Tensor, places: Tensor, *attend: Any) -> Tensor:
    words = n.weight("words", s.words, s.width)
    x = n.F.embedding(tokens, words) + n.F.embedding(places, n.weight("places", s.length, s.width))
    return n.F.linear(training.gpt_blocks(n, x, s.layers, *attend), words)


def gpt_training(n: Layers, s: Sizes, compile: Compile) -> Step:
    """In bfloat16, by autocast, with AdamW."""
    text = n.T.tensor(np.random.default_rng(0).integers(s.words, size=(s.batch, s.length + 1)))
    tokens, targets, places = text[:, :-1].cuda(), text[:, 1:].cuda(), n.T.arange(s.length).cuda()

    def loss_of(batch: Tensor) -> Tensor:
        with n.T.autocast("cuda", n.T.bfloat16):
            return n.F.cross_entropy(scores(n, s, batch, places).flatten(0, 1), targets.flatten())

    loss_of(tokens)  # Draws the weights.
    optimiser = n.T.optim.AdamW([w.requires_grad_() for w in n.weights.values()], 1e-4, fused=True)
    forward = compile(loss_of)

    def step() -> Tensor:
        optimiser.zero_grad()
        loss = forward(tokens)
        loss.backward()
        optimiser.step()
        return loss.detach()

    return step


def gpt_decoding(n: Layers, s: Sizes, compile: Compile) -> Step:
    """A step makes `new_tokens`, greedily, with keys and values in a cache of a fixed size."""
    shape = (1, s.width // training.HEAD_WIDTH, s.new_tokens, training.HEAD_WIDTH)
    caches = [[n.T.zeros(shape).cuda() for _ in "kv"] for _ in range(s.layers)]
    places = n.T.arange(s.new_tokens).cuda()

    def next_token(token: Tensor, place: Tensor) -> tuple[Tensor, Tensor]:
        def attend(n: Layers, layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
            keys, values = caches[layer]
            keys, values = keys.index_copy_(2, place, k), values.index_copy_(2, place, v)
            return n.F.scaled_dot_product_attention(q, keys, values, (places <= place)[None])

        best, word = scores(n, s, token, place, attend).max(-1)
        return word, best

    first = n.T.zeros(1, 1, dtype=n.T.int64).cuda()
    next_token(first, places[:1])  # Draws the weights.
    advance = compile(next_token)

    def step() -> Tensor:
        token, bests = first, []
        for k in range(s.new_tokens):
            token, best = advance(token, places[k : k + 1].clone())
            bests.append(best)
            token.item()  # As a program that prints its text does.
        return n.T.cat(bests[:2])  # Later, rounding may have sent an engine another way.

    return step


def resnet50(n: Layers, s: Sizes, compile: Compile) -> Step:
    def classify(images: Tensor) -> Tensor:
        x = n.F.max_pool2d(n.conv_norm("stem", images, s.channels, 7, 2).relu(), 3, 2, 1)
        for stage, blocks in enumerate(s.stages):
            for block in range(blocks):
                name, width = f"{stage}.{block}", s.channels << stage
                stride = 2 if block == 0 and stage > 0 else 1
                y = n.conv_norm(f"{name}.a", x, width, 1).relu()
                y = n.conv_norm(f"{name}.b", y, width, 3, stride).relu()
                skip = x if block else n.conv_norm(f"{name}.skip", x, 4 * width, 1, stride)
                x = (n.conv_norm(f"{name}.c", y, 4 * width, 1) + skip).relu()
        return n.linear("head", x.mean((2, 3)), training.CLASSES)

    images = n.T.tensor(np.random.default_rng(0).standard_normal(s.images, np.float32)).cuda()
    classify(images)  # Draws the weights.
    forward = compile(classify)
    return lambda: forward(images)


CASES = {"gpt_training": gpt_training, "gpt_decoding": gpt_decoding, "resnet50": resnet50}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=CASES)
    parser.add_argument("engine", choices=["weft", "torch", "inductor"])
    parser.add_argument("--tiny", action="store_true")
    options = parser.parse_args()
    T = importlib.import_module("weft" if options.engine == "weft" else "torch")
    T.set_float32_matmul_precision("high")
    sizes = TINY if options.tiny else Sizes()
    compile: Compile = T.compile if options.engine == "inductor" else lambda function: function
    step = CASES[options.case](Layers(T), sizes, compile)
    numbers = [x for _ in range(2) for x in step().flatten()[:16].tolist()]
    times = []
    for _ in range(sizes.warm_steps + sizes.timed_steps):
        start = time.perf_counter()
        step().cpu()
        T.cuda.synchronize()
        times.append(1e3 * (time.perf_counter() - start))
    print(json.dumps({"ms": statistics.median(times[sizes.warm_steps :]), "numbers": numbers}))


if __name__ == "__main__":
    main()
