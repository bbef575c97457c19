"""Each rank also trains a copy of the model by itself, on the whole batch."""

import contextlib
import copy
import os
import time

import pytest
import weft
import weft.distributed as dist
from cases import DEVICE, RANK, SIZE, close, run, same_on_all_ranks
from weft import nn
from weft.nn.parallel import DistributedDataParallel

BATCH = 12
SMALL_BUCKETS = {"bucket_cap_mb": 1e-4}


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.norm = nn.Embedding(10, 6), nn.BatchNorm1d(6)
        self.body, self.rare, self.never = nn.Linear(6, 6), nn.Linear(6, 6), nn.Linear(1, 1)

    def forward(self, tokens, rare=0):
        x = self.body(self.norm(self.table(tokens))).tanh()
        return self.body(weft.cat([self.rare(x[:rare]), x[rare:]]) if rare else x)


def models():
    weft.manual_seed(RANK)
    own = Net().to(DEVICE, weft.float64)
    weft.manual_seed(0)
    synced = nn.SyncBatchNorm.convert_sync_batchnorm(own)
    return DistributedDataParallel(synced, **SMALL_BUCKETS), Net().to(DEVICE, weft.float64)


def batch(step):
    return weft.randint(10, (BATCH,), generator=weft.Generator().manual_seed(step)).to(DEVICE)


def share(tokens):
    return tokens.chunk(SIZE)[RANK]


def agree(model, alone):
    ours, theirs = model.module.state_dict(), alone.state_dict()
    return all(close(ours[k], theirs[k], 1e-9) for k in theirs) and same_on_all_ranks(
        *ours.values()
    )


def check_the_ranks_train_as_one_process():
    for sharded in (False, True):
        model, alone = models()
        options = {"lr": 0.05, "weight_decay": 0.1}
        optimizer = weft.optim.AdamW(model.parameters(), **options)
        if sharded:
            optimizer = dist.optim.ZeroRedundancyOptimizer(
                model.parameters(), weft.optim.AdamW, **options
            )
        plain = weft.optim.AdamW(alone.parameters(), **options)
        for step in range(4):
            for part in range(2):
                tokens, rare = batch(2 * step + part), 2 * (step % 2)
                with contextlib.nullcontext() if part else model.no_sync():
                    loss = model(share(tokens), rare * (RANK == 0)).square().mean()
                    if RANK == 0:
                        loss.item()
                    loss.backward()
                alone(tokens, rare).square().mean().backward()
            assert model.module.never.weight.grad is None
            for each in (optimizer, plain):
                each.step()
                each.zero_grad()
        assert agree(model, alone)


def check_buffers_follow_the_first_rank():
    model = DistributedDataParallel(nn.BatchNorm1d(2).to(DEVICE))
    model(weft.full((3, 2), RANK + 1.0, device=DEVICE)).sum().backward()
    assert close(model.module.running_mean.cpu(), weft.full((2,), 0.1))


def check_bad_data_on_one_rank_makes_all_skip_the_step():
    for lazily in (False, True):
        weft.manual_seed(0)
        alone = nn.Sequential(nn.Embedding(10, 4), nn.Linear(4, 2)).to(DEVICE, weft.float64)
        model = DistributedDataParallel(copy.deepcopy(alone), **SMALL_BUCKETS)
        optimizer, plain = (weft.optim.SGD(x.parameters(), 0.1, 0.9) for x in (model, alone))
        for step in range(6):
            tokens, is_bad = (
                share(batch(step)) + 10 * (step in (1, 2, 4) and RANK == SIZE - 1),
                step in (1, 2, 4),
            )
            optimizer.zero_grad()
            with pytest.raises((IndexError, RuntimeError)) if is_bad else contextlib.nullcontext():
                model(
                    tokens if lazily else weft.tensor(tokens.tolist(), device=DEVICE)
                ).square().mean().backward()
                optimizer.step()
                weft.eval(*model.parameters())
            if not is_bad:
                plain.zero_grad()
                alone(batch(step)).square().mean().backward()
                plain.step()
        assert agree(model, alone)


def check_the_sampler_gives_each_example_to_one_rank():
    each = [None] * SIZE
    dist.all_gather_object(each, list(weft.utils.data.DistributedSampler(range(BATCH))))
    assert sorted(sum(each, [])) == list(range(BATCH))


def check_different_models_are_refused():
    if SIZE > 1:
        with pytest.raises(RuntimeError, match="the ranks must make the same call"):
            DistributedDataParallel(nn.Linear(2, 2 + RANK))


def resume():
    """Trains up to a step, with a checkpoint after each."""
    folder, last = os.environ["FOLDER"], int(os.environ["LAST"])
    model, _ = models()
    optimizer = dist.optim.ZeroRedundancyOptimizer(model.parameters(), weft.optim.Adam, lr=0.01)
    state = {"model": model.module, "optimizer": optimizer, "step": 0}
    if os.path.exists(os.path.join(folder, dist.checkpoint.FILE)):
        dist.checkpoint.load(state, checkpoint_id=folder)
    for number in range(state["step"], last):
        optimizer.zero_grad()
        model(share(batch(number))).square().mean().backward()
        optimizer.step()
        dist.checkpoint.save(state | {"step": number + 1}, checkpoint_id=folder)
        if number == state["step"]:
            os.write(1, f"process {os.getpid()}\n".encode())


def hang():
    time.sleep(600) if RANK == 1 else dist.all_reduce(weft.ones(3))


def leave_early():
    if RANK == 0:
        dist.all_reduce(weft.ones(3))


def report_threads():
    os.write(1, f"threads {weft.get_num_threads()}\n".encode())


run(globals())
