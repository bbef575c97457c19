"""Times a 24-layer transformer's training step as it is, and with a share of its activation memory.

Activation memory is the step's peak, less the weights, their gradients and the optimiser's state.
The steps take turns, and their gradients must agree.
"""

import argparse
import contextlib
import statistics
import time
from typing import Any

import weft
from weft import nn

LAYERS, WIDTH, HEADS, BATCH, LENGTH = 24, 256, 4, 8, 128
ROUNDS = 7


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--share", type=float, default=0.5)
    share = parser.parse_args().share
    layer: Any = nn.TransformerEncoderLayer(
        WIDTH, HEADS, 4 * WIDTH, 0.0, "gelu", batch_first=True, norm_first=True
    )
    model = nn.TransformerEncoder(layer, LAYERS)
    weights = list(model.parameters())
    optimizer = weft.optim.SGD(weights, lr=0.0)  # so that every step has the same gradients
    x = weft.randn(BATCH, LENGTH, WIDTH)

    def step(budget: int | None) -> tuple[float, int, list[weft.Tensor]]:
        optimizer.zero_grad()
        weft.eval(x, *weights)
        weft.reset_stats()
        before, start = weft.stats().bytes_in_use, time.perf_counter()
        with weft.MemoryBudget(budget) if budget else contextlib.nullcontext():
            loss = model(x).square().mean()
        loss.backward()
        optimizer.step()
        gradients = [weight.grad for weight in weights if weight.grad is not None]
        weft.eval(loss, *weights, *gradients)
        used = weft.stats().peak_bytes - before - sum(g.nbytes for g in gradients)
        return time.perf_counter() - start, used, gradients

    usual = step(None)[1]
    budgets = [None, int(usual * share)]
    times: list[list[float]] = [[], []]
    for _ in range(ROUNDS):
        found = [step(budget) for budget in budgets]
        for own, (seconds, _, _) in zip(times, found, strict=True):
            own.append(seconds)
    pairs = zip(found[0][2], found[1][2], strict=True)
    error = max(((a - b).abs().max() / a.abs().max()).item() for a, b in pairs)
    for budget, own, (_, used, _) in zip(budgets, times, found, strict=True):
        name = f"a budget of {budget / 1e6:.0f} MB" if budget else "no budget"
        print(f"{name}: {used / 1e6:.0f} MB, {statistics.median(own) * 1e3:.0f} ms")
    ratio = statistics.median(b / a for a, b in zip(*times, strict=True))
    print(f"{ratio:.2f} times as long; the gradients differ by {error:.1e} of their largest")


if __name__ == "__main__":
    main()
