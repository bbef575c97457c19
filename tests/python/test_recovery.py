"""A training loop that is interrupted, or runs out of memory, goes on with its model whole."""

import random
import signal
import subprocess
import sys

import pytest
import weft


class Counting(weft.optim.Optimizer):
    def __init__(self, parameters):
        super().__init__(parameters, {})

    @weft.no_grad()
    def step(self):
        for group in self.param_groups:
            for parameter in group["params"]:
                state = self.state[parameter]
                state["step"] = state.get("step", 0) + 1
                parameter.sub_(parameter.grad)


# Under a gradient of ones, each step of either takes 1 from every element.
@pytest.mark.parametrize(
    ("make", "mode"),
    [
        (lambda groups: weft.optim.Adam(groups, lr=1, eps=0), "lazy"),
        (lambda groups: weft.optim.Adam(groups, lr=1, eps=0), "eager"),
        (Counting, "lazy"),
    ],
)
def test_ctrl_c_leaves_parameters_and_step_counts_in_agreement(make, mode):
    parameters = [weft.zeros(3, dtype=weft.float64, requires_grad=True) for _ in range(12)]
    optimiser = make([{"params": parameters[:5]}, {"params": parameters[5:]}])
    draw = random.Random(0)
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        for _ in range(150):
            with weft.ModeGuard(mode), pytest.raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, draw.uniform(1e-4, 2e-3))
                while True:
                    optimiser.zero_grad()
                    sum(parameter.sum() for parameter in parameters).backward()
                    optimiser.step()
                    parameters[0].tolist()
            weft.set_grad_enabled(True)
            counts = {int(optimiser.state.get(p, {}).get("step", 0)) for p in parameters}
            assert len(counts) == 1
            assert {round(-x) for p in parameters for x in p.tolist()} == counts
    finally:
        signal.signal(signal.SIGALRM, before)
    assert min(counts) > 10


HALVING = """import resource, sys, weft
from weft import nn

def train(size, sizes=None):
    weft.manual_seed(0)
    net = nn.Sequential(nn.Linear(8, 512), nn.BatchNorm1d(512), nn.ReLU(inplace=True),
                        nn.Linear(512, 512), nn.ReLU(), nn.Linear(512, 2))
    optimiser = weft.optim.Adam(net.parameters(), lr=0.01)
    losses, used = [], []
    while len(losses) < 3:
        try:
            size = sizes[len(losses)] if sizes else size
            x = weft.arange(size * 8.0).view(size, 8).sin()
            optimiser.zero_grad()
            loss = nn.functional.cross_entropy(net(x), (x[:, 0] > 0).long())
            loss.backward()
            optimiser.step()
            losses.append(loss.item())
            used.append(size)
        except (RuntimeError, MemoryError):
            assert not sizes
            size //= 2
    weft.save({"net": net.state_dict(), "optimiser": optimiser.state_dict()}, sys.argv[1])
    saved = weft.load(sys.argv[1])
    steps = {int(state["step"]) for state in saved["optimiser"]["state"].values()}
    return used, losses, steps

weft.set_num_threads(1)
train(64)
in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (in_use + (150 << 20), -1))
sizes, losses, steps = train(1 << 22)
assert 1 << 10 <= sizes[-1] < 1 << 16, sizes
assert steps == {3}, steps
assert losses[-1] < losses[0]
resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
again = train(None, sizes)[1]
assert all(abs(a - b) < 1e-3 for a, b in zip(losses, again)), (losses, again)
"""


def test_a_loop_that_runs_out_of_memory_halves_its_batch_trains_and_saves(tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", HALVING, tmp_path / "last.pt"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
