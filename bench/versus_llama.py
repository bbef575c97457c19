"""Times examples/llama's model against llama.cpp, in turns, on the same GGUF files and threads.

    versus_llama.py [FOLDER] [--sizes small large] [--kinds BF16 Q8_0 Q4_0] [--float-activations]

FOLDER has SmolLM2-135M-Instruct, as scripts/fetch-models leaves it. The large model has random
weights. llama.cpp rounds the activations of a quantised layer to integers, so weft is told that it
may too. llama.cpp runs with and without flash attention, and its better time counts.
"""

import argparse
import contextlib
import importlib
import math
import os
import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import llama_files
import numpy as np

llama_cpp = importlib.import_module("llama_cpp")

ROOT = Path(__file__).resolve().parent.parent
MODELS = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "weft-dev/models"
TEXT = Path("/usr/share/common-licenses/GPL-3")
THREADS = len(os.sched_getaffinity(0))
PROMPT, SHORT_PROMPT, DECODED, SCORED = 512, 16, 64, 512


class Weft:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        self.process = process

    def ask(self, *words: Any) -> list[str]:
        assert self.process.stdin and self.process.stdout
        print(*words, file=self.process.stdin, flush=True)
        return self.process.stdout.readline().split()

    def prompt(self, tokens: list[int]) -> float:
        return float(self.ask("prompt", *tokens)[0])

    def decode(self, tokens: list[int]) -> float:
        return float(self.ask("decode", DECODED, *tokens)[0])

    def surprise(self, tokens: list[int]) -> float:
        return float(self.ask("surprise", *tokens)[0])

    def peak_bytes(self) -> int:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return 1024 * int(status.split("VmHWM:")[1].split()[0])


@contextlib.contextmanager
def running_weft(path: Path, *options: str) -> Iterator[Weft]:
    command = [str(ROOT / "build/release/bench/weft_llama"), str(path), *options]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        yield Weft(process)


class LlamaCpp:
    def __init__(self, path: Path, flash: bool) -> None:
        self.model = llama_cpp.Llama(
            str(path),
            n_ctx=2 * PROMPT,
            n_batch=PROMPT,
            n_ubatch=PROMPT,
            n_threads=THREADS,
            n_threads_batch=THREADS,
            flash_attn=flash,
            verbose=False,
        )

    def logits_after(self, tokens: list[int]) -> Any:
        self.model.eval(tokens)
        logits = llama_cpp.llama_get_logits_ith(self.model.ctx, -1)
        return np.ctypeslib.as_array(logits, (self.model.n_vocab(),))

    def prompt(self, tokens: list[int]) -> float:
        self.model.reset()
        start = time.perf_counter()
        self.logits_after(tokens).argmax()
        return time.perf_counter() - start

    def decode(self, tokens: list[int]) -> float:
        self.model.reset()
        token = int(self.logits_after(tokens).argmax())
        start = time.perf_counter()
        for _ in range(DECODED - 1):
            token = int(self.logits_after([token]).argmax())
        return (time.perf_counter() - start) / (DECODED - 1)

    def surprise(self, tokens: list[int]) -> float:
        self.model.reset()
        total = 0.0
        for token, following in zip(tokens, tokens[1:], strict=False):
            logits = self.logits_after([token]).astype(np.float64)
            total += np.logaddexp.reduce(logits) - logits[following]
        return total / (len(tokens) - 1)


def in_turns(engines: list[Any], work: str, tokens: list[int], rounds: int) -> list[float]:
    """The median time of each. A turn starts once the last engine's threads have gone to sleep."""
    times: list[list[float]] = [[] for _ in engines]
    for _ in range(rounds):
        for engine, own in zip(engines, times, strict=True):
            time.sleep(0.2)
            own.append(getattr(engine, work)(tokens))
    return [statistics.median(own) for own in times]


def compare(path: Path, is_large: bool, options: argparse.Namespace) -> list[float]:
    with running_weft(path, *([] if options.float_activations else ["--integers"])) as weft:
        peers = [LlamaCpp(path, flash) for flash in (False, True)]
        tokens = [*map(int, weft.ask("encode", TEXT))]
        if tokens != peers[0].model.tokenize(TEXT.read_bytes(), add_bos=False):
            raise SystemExit("the two tokenizers disagree")
        rounds = options.rounds or (1 if is_large else 5)
        weft.prompt(tokens[:PROMPT])
        weft.decode(tokens[:SHORT_PROMPT])
        for peer in peers:
            peer.prompt(tokens[:SHORT_PROMPT])
        leads, line = [], f"{path.stem:14}"
        for work, given, count in (("prompt", PROMPT, PROMPT), ("decode", SHORT_PROMPT, 1)):
            own, *others = in_turns([weft, *peers], work, tokens[:given], rounds)
            leads.append(min(others) / own)
            line += f"  {work} {count / own:6.1f} / {count / min(others):6.1f} = {leads[-1]:.2f}"
        size = path.stat().st_size
        line += f"  peak {weft.peak_bytes() / size:.2f}x the file"
        if is_large:
            line += f"  {size / own / float(weft.ask('bandwidth')[0]):.0%} of the bandwidth"
        else:
            ours, theirs = (math.exp(x.surprise(tokens[:SCORED])) for x in (weft, peers[0]))
            line += f"  perplexity {ours:.3f} / {theirs:.3f}"
        print(line, flush=True)
        return leads


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=MODELS / "smollm2")
    parser.add_argument(
        "--sizes", nargs="+", choices=["small", "large"], default=["small", "large"]
    )
    parser.add_argument("--kinds", nargs="+", default=["BF16", "Q8_0", "Q4_0"])
    parser.add_argument("--rounds", type=int)
    parser.add_argument("--float-activations", action="store_true")
    options = parser.parse_args()
    files = [
        (llama_files.gguf_file(options.folder, kind, size == "large"), size == "large")
        for size in options.sizes
        for kind in options.kinds
    ]
    print(f"tokens a second on {THREADS} threads, weft / llama.cpp")
    leads = [lead for path, is_large in files for lead in compare(path, is_large, options)]
    mean = statistics.geometric_mean(leads)
    print(f"lead over llama.cpp: geometric mean {mean:.2f}, lowest {min(leads):.2f}")


if __name__ == "__main__":
    main()
