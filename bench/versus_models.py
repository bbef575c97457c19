"""Checks the example models against transformers and PyTorch, and times them in turns.

It fails if a result differs, and never for being slow. `scripts/test --models` runs it.
"""

import argparse
import copy
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
import transformers
from PIL import Image, ImageOps
from torch import nn

BUILD = Path(__file__).resolve().parent.parent / "build" / "release"
PROMPT = "The loom stood by the window, and every evening"
TEXTS = [
    PROMPT,
    "  two  spaces,\ttabs\r\n\n and I'll've said it's 1234.5!  ",
    "na\u00efve \u7e54\u7269 \U0001f9f5\u00a0\u0645\u0631\u062d\u0628\u0627<|endoftext|> ok",
    (Path(__file__).parent.parent / "LICENSE").read_text() * 3,
]
NEW_TOKENS = 64
TOLERANCE = 1e-3
FIRST_TOKEN = """
import sys, torch, transformers
tokens = transformers.AutoTokenizer.from_pretrained(sys.argv[1])(sys.argv[2], return_tensors="pt")
model = transformers.GPT2LMHeadModel.from_pretrained(sys.argv[1])
with torch.inference_mode():
    print(model(**tokens).logits[0, -1].argmax())
"""


class Weft:
    """The program of models.cpp."""

    def __init__(self, models: Path, scratch: Path) -> None:
        self.given, self.result = scratch / "given", scratch / "result.npy"
        self.process = subprocess.Popen(
            [BUILD / "bench/weft_models", models],
            env=os.environ | {"WEFT_CACHE_DIR": "none"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def give(self, tensor: torch.Tensor) -> None:
        with self.given.open("wb") as file:
            np.save(file, tensor.numpy())

    def ask(self, *words: object) -> list[float]:
        assert self.process.stdin and self.process.stdout
        print(*words, file=self.process.stdin, flush=True)
        if not (line := self.process.stdout.readline()):
            sys.exit("weft_models has ended")
        return [float(word) for word in line.split()]

    def answer(self) -> torch.Tensor:
        return torch.from_numpy(np.load(self.result))


class Report:
    def __init__(self, rounds: int) -> None:
        self.rounds, self.failed = rounds, False

    def check(self, what: str, holds: bool) -> None:
        print(f"{'ok  ' if holds else 'FAIL'}  {what}", flush=True)
        self.failed |= not holds

    def close(self, what: str, ours: torch.Tensor, run: Callable[[torch.dtype], Any]) -> None:
        """`run` gives the peer's result in a dtype. As in the conformance checks, a difference
        is put down to the peer only if its own float64 result is on weft's side."""
        theirs, precise = run(torch.float32), run(torch.float64)
        gap, own, peer = (
            (a - b).abs().max().item()
            for a, b in [(ours, theirs), (ours, precise), (theirs, precise)]
        )
        self.check(
            f"{what} differ by {gap:.1e}; from float64, weft by {own:.1e}, the peer by {peer:.1e}",
            gap < TOLERANCE or own < min(TOLERANCE, peer),
        )

    def race(self, what: str, ours: Callable[[], float], theirs: Callable[[], float]) -> None:
        """Each gives seconds. The pause lets the other's spinning threads go to sleep."""

        def turn(run: Callable[[], float]) -> float:
            time.sleep(0.25)
            return run()

        pairs = [(turn(ours), turn(theirs)) for _ in range(self.rounds + 2)][2:]
        own, peer = map(statistics.median, zip(*pairs, strict=True))
        print(
            f"      {what:44}{own * 1e3:9.1f} ms against {peer * 1e3:9.1f}: {peer / own:.2f}x",
            flush=True,
        )


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def median_of(count: int, run: Callable[[], float]) -> Callable[[], float]:
    return lambda: statistics.median(run() for _ in range(count))


def greedy(model: Any, prompt: torch.Tensor) -> tuple[list[int], float]:
    """A bare loop, which is quicker than `generate`. Also the seconds for each later token."""
    tokens, times, cache = [], [], None
    for _ in range(NEW_TOKENS):
        output = model(prompt[None], cache=cache, logits_to_keep=1)
        prompt, cache = output.logits[0].argmax(-1), output.past_key_values
        tokens.append(int(prompt))
        times.append(time.perf_counter())
    return tokens, (times[-1] - times[0]) / (NEW_TOKENS - 1)


def logits(model: Any, tokens: torch.Tensor, dtype: torch.dtype) -> Any:
    return copy.deepcopy(model).to(dtype)(tokens[None]).logits[0]


def gpt2(weft: Weft, folder: Path, report: Report) -> None:
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model: Any = transformers.GPT2LMHeadModel.from_pretrained(folder)
    for text in TEXTS:
        weft.given.write_bytes(text.encode())
        weft.ask("tokens", weft.given, weft.result)
        report.check(
            f"the tokens of {text[:20]!r}", weft.answer().tolist() == tokenizer(text).input_ids
        )

    prompt = torch.tensor(tokenizer(PROMPT).input_ids)
    weft.give(prompt)
    decode = ("decode", weft.given, NEW_TOKENS, weft.result)
    _, kernels, plans, optimized = weft.ask(*decode)
    expected = greedy(model, prompt)[0]
    report.check(f"GPT-2's {NEW_TOKENS} greedy tokens", weft.answer().tolist() == expected)
    report.check(
        f"after 4 tokens, {kernels:.0f} new kernels, {plans:.0f} plans, {optimized:.0f} optimised",
        kernels == plans == 0,
    )
    report.race("GPT-2, a token", lambda: weft.ask(*decode)[0], lambda: greedy(model, prompt)[1])

    for length in (16, 128, 512):
        tokens = torch.tensor(tokenizer(TEXTS[-1]).input_ids[:length])
        weft.give(tokens)
        weft.ask("logits", weft.given, weft.result)
        report.close(
            f"GPT-2's logits for {length} tokens", weft.answer(), partial(logits, model, tokens)
        )
        report.race(
            f"GPT-2, a prompt of {length}",
            median_of(3, lambda: weft.ask("prompt", weft.given)[0]),
            median_of(3, partial(seconds, partial(model, tokens[None], logits_to_keep=1))),
        )

    command = [str(BUILD / "examples/gpt2"), "--model", str(folder), "--prompt", PROMPT]
    text = run(["/usr/bin/time", "-f%M", "-o", str(weft.given), *command])
    report.check("the gpt2 program's text", text == PROMPT + tokenizer.decode(expected) + "\n")
    peak, weights = 1024 * int(weft.given.read_text()), 4 * model.num_parameters()
    print(f"      its peak memory is {peak / 1e6:.0f} MB, or {peak / weights:.2f}x the weights")
    for name, settings in [("warm", {}), ("no", {"WEFT_CACHE_DIR": "none"})]:
        report.race(
            f"start to first token, {name} kernel cache",
            partial(seconds, partial(run, [*command, "--tokens=1"], **settings)),
            partial(
                seconds, partial(run, [sys.executable, "-c", FIRST_TOKEN, str(folder), PROMPT])
            ),
        )


def run(command: list[str], **settings: str) -> str:
    return subprocess.run(
        command, env=os.environ | settings, check=True, capture_output=True, text=True
    ).stdout


def pictures(folder: Path) -> list[Path]:
    """A fractal, as a camera and as a drawing program might save it."""
    bands = [Image.effect_mandelbrot((640, 427), (-2, -1, 1, 1), depth) for depth in (10, 30, 90)]
    picture = Image.merge("RGB", bands)
    turned = Image.Exif()
    turned[0x112] = 6
    picture.save(folder / "turned.jpg", exif=turned, progressive=True, quality=95)
    picture.save(folder / "plain.png")
    picture.quantize().resize((100, 150)).save(folder / "palette.png")
    picture.convert("LA").save(folder / "grey.png")
    return [folder / name for name in ("turned.jpg", "plain.png", "palette.png", "grey.png")]


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(inputs, outputs, 3, outputs // inputs, 1, bias=False)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
        self.bn1, self.bn2 = nn.BatchNorm2d(outputs), nn.BatchNorm2d(outputs)
        shortcut = [nn.Conv2d(inputs, outputs, 1, 2, bias=False), nn.BatchNorm2d(outputs)]
        self.downsample = nn.Sequential(*(shortcut if inputs != outputs else []))

    def forward(self, x: torch.Tensor) -> Any:
        return (
            self.bn2(self.conv2(self.bn1(self.conv1(x)).relu_())).add_(self.downsample(x)).relu_()
        )


def resnet18(folder: Path) -> nn.Module:
    layers: OrderedDict[str, nn.Module] = OrderedDict()
    layers |= {"conv1": nn.Conv2d(3, 64, 7, 2, 3, bias=False), "bn1": nn.BatchNorm2d(64)}
    layers |= {"relu": nn.ReLU(inplace=True), "maxpool": nn.MaxPool2d(3, 2, 1)}
    for k, (inputs, outputs) in enumerate(itertools.pairwise([64, 64, 128, 256, 512]), 1):
        layers[f"layer{k}"] = nn.Sequential(Block(inputs, outputs), Block(outputs, outputs))
    layers |= {"pool": nn.AdaptiveAvgPool2d(1), "flatten": nn.Flatten(), "fc": nn.Linear(512, 1000)}
    model = nn.Sequential(layers)
    model.load_state_dict(safetensors.torch.load_file(folder / "model.safetensors"))
    return model.eval()


def prepared(path: Path) -> torch.Tensor:
    """As the model's config.json asks."""
    image = ImageOps.exif_transpose(Image.open(path)).convert("RGB")
    width, height = (235 * side // min(image.size) for side in image.size)
    left, top = round((width - 224) / 2), round((height - 224) / 2)
    image = image.resize((width, height), Image.Resampling.BICUBIC)
    levels = np.array(image.crop((left, top, left + 224, top + 224))) / 255
    standard = (levels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return torch.from_numpy(standard).permute(2, 0, 1).float()


def scores(model: nn.Module, images: torch.Tensor, dtype: torch.dtype) -> Any:
    return copy.deepcopy(model).to(dtype)(images.to(dtype))


def resnet(weft: Weft, folder: Path, report: Report) -> None:
    model = resnet18(folder)
    for path in pictures(weft.given.parent):
        odds = 100 * model(prepared(path)[None])[0].softmax(0)
        lines = run([str(BUILD / "examples/classify"), "--model", str(folder), str(path)])
        rows = [line.replace("%", "").split()[:2] for line in lines.splitlines()]
        error = max(abs(float(share) - odds[int(number)].item()) for share, number in rows)
        report.check(
            f"classify {path.name}: the top class, and odds within {error:.2f} points",
            int(rows[0][1]) == odds.argmax() and error < 1,
        )
    for batch in (1, 16):
        images = torch.randn(batch, 3, 224, 224)
        weft.give(images)
        weft.ask("resnet", weft.given, weft.result)
        report.close(
            f"ResNet-18's logits at batch {batch}", weft.answer(), partial(scores, model, images)
        )
        report.race(
            f"ResNet-18, batch {batch}",
            median_of(3, lambda: weft.ask("resnet", weft.given, weft.result)[0]),
            median_of(3, partial(seconds, partial(model, images))),
        )


def small_cnn(weft: Weft, report: Report) -> None:
    """The network and step of examples/vision/small_cnn.h."""
    layers: list[nn.Module] = []
    for inputs, outputs in [(1, 32), (32, 64)]:
        layers += [nn.Conv2d(inputs, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs)]
        layers += [nn.ReLU(), nn.MaxPool2d(2)]
    layers += [nn.Flatten(), nn.Linear(3136, 128), nn.ReLU(), nn.Dropout(0.25), nn.Linear(128, 10)]
    net = nn.Sequential(*layers)
    optimizer = torch.optim.Adam(net.parameters())
    images, labels, steps = torch.rand(100, 1, 28, 28), torch.randint(10, (100,)), 20

    def train() -> None:
        for _ in range(steps):
            loss = nn.functional.cross_entropy(net(images), labels)
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            loss.item()

    report.race(
        "train_cnn, a step", lambda: weft.ask("train", steps)[0], lambda: seconds(train) / steps
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, help="the folder with gpt2 and resnet18")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", choices=["gpt2", "resnet", "cnn"])
    options = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    report = Report(options.rounds)
    with tempfile.TemporaryDirectory() as scratch:
        weft = Weft(options.models, Path(scratch))
        with weft.process:
            with torch.inference_mode():
                if options.only in (None, "gpt2"):
                    gpt2(weft, options.models / "gpt2", report)
                if options.only in (None, "resnet"):
                    resnet(weft, options.models / "resnet18", report)
            if options.only in (None, "cnn"):
                small_cnn(weft, report)
    return int(report.failed)


if __name__ == "__main__":
    sys.exit(main())
