"""Whole scripts give the same output on PyTorch and under `python -m weft`."""

import json
import subprocess
import sys

import numpy as np
import pytest
import torch

PRELUDE = """
import copy, json, pickle
import torch
import torch.nn as nn
import torch.nn.functional as F
from torch.optim import lr_scheduler as S
from torch.utils.data import *
torch.set_default_dtype(torch.float64)
def waves(*sizes):
    return torch.arange(float(torch.Size(sizes).numel())).square().sin().reshape(sizes)
def fixed(module):
    with torch.no_grad():
        for p in module.parameters(): p.copy_(waves(*p.shape) / 2)
    return module
out = []
"""

SCRIPTS = {
    "loaders": """
data = TensorDataset(waves(11, 2), torch.arange(11))
for options in ({}, {"drop_last": True}, {"num_workers": 2}, {"sampler": [3, 1, 4, 1, 5]}):
    loader = DataLoader(ConcatDataset([data, Subset(data, [2, 0])]), batch_size=4, **options)
    out += [len(loader), *(part for batch in loader for part in batch)]
out += [torch.cat([y for _, y in DataLoader(data, 3, shuffle=True)]).sort().values]
out += [len(part) for part in random_split(data, [0.7, 0.3])]
out += next(iter(DataLoader([{"a": 1, "b": 2.5}] * 3, 2))).values()
class Shards(IterableDataset):
    def __iter__(self): return iter(range(get_worker_info().id, 7, 2))
out += DataLoader(Shards(), 2, num_workers=2)
""",
    "pickles": """
model = fixed(nn.Sequential(nn.Linear(2, 3), nn.PReLU()))
for twin in (pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
    out += [twin(waves(4, 2)), isinstance(twin[0].weight, nn.Parameter), twin[0].bias.requires_grad]
out += [pickle.loads(pickle.dumps(waves(3, 4).bfloat16().t()[1:])).double()]
""",
    "schedules": """
for make in (
    lambda o: S.MultiStepLR(o, [2, 5]), lambda o: S.ExponentialLR(o, 0.9), S.LinearLR, S.ConstantLR,
    S.PolynomialLR, lambda o: S.MultiplicativeLR(o, lambda e: 0.8),
    lambda o: S.CosineAnnealingWarmRestarts(o, 2, 2), lambda o: S.OneCycleLR(o, 1.0, 12),
    lambda o: S.CyclicLR(o, 0.1, 1.0, 2, mode="triangular2"),
    lambda o: S.SequentialLR(o, [S.LinearLR(o), S.CosineAnnealingLR(o, 5)], [4]),
    lambda o: S.ChainedScheduler([S.ConstantLR(o), S.StepLR(o, 3)]),
    lambda o: S.ReduceLROnPlateau(o, patience=2),
):
    optimiser = torch.optim.SGD([nn.Parameter(waves(2))], 0.5, 0.9)
    schedule = make(optimiser)
    for _ in range(10):
        optimiser.step()
        schedule.step(*[1.0] * isinstance(schedule, S.ReduceLROnPlateau))
        out += [optimiser.param_groups[0][key] for key in ("lr", "momentum")]
""",
    "sequences": """
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence
padded = pad_sequence([waves(2, 3), waves(5, 3), waves(3, 3)], batch_first=True)
packed = pack_padded_sequence(padded, [2, 5, 3], batch_first=True, enforce_sorted=False)
y, state = fixed(nn.LSTM(3, 4, 2, bidirectional=True))(packed)
out += [*pad_packed_sequence(y), *state, fixed(nn.utils.weight_norm(nn.Linear(3, 2)))(padded)]
""",
    "switches": """
import torch.backends.cudnn as cudnn
from torch.autograd import Variable
from torch.nn.modules.module import Module
cudnn.benchmark = True
torch.cuda.manual_seed_all(1)
state = torch.get_rng_state()
first = torch.rand(3)
torch.set_rng_state(state)
torch.testing.assert_close(first, torch.rand(3))
out += [torch.__version__ >= "2.0", torch.accelerator.is_available(), Module is nn.Module]
out += [fixed(nn.DataParallel(nn.Linear(2, 1)))(Variable(waves(3, 2)))]
out += [torch.add(waves(2), 1, out=torch.empty(2)), torch.ones(2).view(torch.int64) >> 52]
""",
}


def run(tmp_path, text, *launcher):
    ending = "print(json.dumps([x.tolist() if torch.is_tensor(x) else x for x in out]))"
    (tmp_path / "script.py").write_text(PRELUDE + text + ending)
    done = subprocess.run(
        [sys.executable, *launcher, "script.py"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("name", SCRIPTS)
def test_script(name, tmp_path):
    ours, theirs = run(tmp_path, SCRIPTS[name], "-m", "weft"), run(tmp_path, SCRIPTS[name])
    for a, b in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(a, b, 1e-9, 1e-9)


def test_pytorch_reads_what_a_script_saves(tmp_path):
    run(tmp_path, "torch.save({'x': torch.arange(3)}, 'model.pt')\n", "-m", "weft")
    assert torch.load(tmp_path / "model.pt")["x"].tolist() == [0, 1, 2]
