"""Times a small transformer's training step on two ranks of one core each.

Within one job, these take turns: weft and PyTorch, each as two independent processes and with
DistributedDataParallel (PyTorch's on Gloo), and weft with all its gradients sent after the
backward pass. The job runs on one host, and then on two, with a link of 1 Gbit/s.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import torch
import two_hosts
import weft

LAYERS, WIDTH, HEADS, BATCH, LENGTH = 4, 256, 4, 8, 128
WARM_UP, ROUNDS = 3, 12


def make_step(library: Any, how: str) -> Callable[[], None]:
    nn, dist = library.nn, library.distributed
    layer = nn.TransformerEncoderLayer(WIDTH, HEADS, 4 * WIDTH, 0.0, "gelu", batch_first=True)
    model = nn.TransformerEncoder(layer, LAYERS)
    weights = list(model.parameters())
    if how == "together":
        model = nn.parallel.DistributedDataParallel(model)
    optimizer = library.optim.AdamW(weights, lr=1e-4)
    x = library.randn(BATCH, LENGTH, WIDTH)

    def step() -> None:
        optimizer.zero_grad()
        loss = model(x).square().mean()
        loss.backward()
        if how == "no overlap":
            flat = library.cat([weight.grad.flatten() for weight in weights])
            dist.all_reduce(flat, dist.ReduceOp.AVG)
            for weight, part in zip(weights, flat.split([w.numel() for w in weights]), strict=True):
                weight.grad = part.view_as(weight)
        optimizer.step()
        loss.item()

    return step


def run_rank(folder: str, cores: list[int]) -> None:
    os.sched_setaffinity(0, [cores[int(os.environ["OMPI_COMM_WORLD_RANK"])]])
    dist = weft.distributed
    dist.init_process_group("mpi")
    place = {"rank": dist.get_rank(), "world_size": 2}
    torch.distributed.init_process_group("gloo", f"file://{folder}/store", **place)  # type: ignore[arg-type]
    torch.set_num_threads(1)
    weft.set_num_threads(1)
    cases = [(library, how) for library in (weft, torch) for how in ("apart", "together")]
    steps = {(x.__name__, how): make_step(x, how) for x, how in [*cases, (weft, "no overlap")]}
    times: dict[tuple[str, str], list[float]] = {name: [] for name in steps}
    for _ in range(WARM_UP + ROUNDS):
        for name, step in steps.items():
            dist.barrier()
            start = time.perf_counter()
            step()
            dist.barrier()
            times[name].append(time.perf_counter() - start)
    for (library, how), own in times.items() if dist.get_rank() == 0 else ():
        pairs = list(zip(times[library, "apart"], own, strict=True))[WARM_UP:]
        share = statistics.median(apart / seconds for apart, seconds in pairs)
        milliseconds = statistics.median(own[WARM_UP:]) * 1e3
        print(f"  {library:6} {how:11} {milliseconds:6.1f} ms  {share:4.0%}", flush=True)
    torch.distributed.destroy_process_group()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--as-rank", help=argparse.SUPPRESS)
    cores = sorted(os.sched_getaffinity(0))
    if folder := parser.parse_args().as_rank:
        return run_rank(folder, cores)

    def launch(wrap: Callable[[list[object]], list[object]], link: str) -> None:
        with tempfile.TemporaryDirectory() as folder:
            command = wrap([sys.executable, __file__, "--as-rank", folder])
            subprocess.run(
                list(map(str, command)), check=True, env=os.environ | {"GLOO_SOCKET_IFNAME": link}
            )

    print(
        "One host: a step's time, and the share of two independent processes' throughput",
        flush=True,
    )
    launch(
        lambda rank: ["mpirun", "--allow-run-as-root", "--bind-to", "none", "-n", 2, *rank], "lo"
    )
    print("Two hosts at 1 Gbit/s", flush=True)
    with two_hosts.TwoHosts() as hosts:
        hosts.limit_rate("1gbit")
        launch(hosts.mpirun, two_hosts.LINK)


if __name__ == "__main__":
    main()
