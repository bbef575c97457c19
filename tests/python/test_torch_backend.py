"""`torch.compile(backend="weft")`. tests/models has whole models."""

import copy
import warnings

import pytest
import torch
import weft
from torch import nn

pytestmark = pytest.mark.filterwarnings("error:weft lacks")


@pytest.fixture(autouse=True)
def fresh():
    torch.compiler.reset()
    torch.manual_seed(0)


def compiled(function, **options):
    return torch.compile(function, backend="weft", fullgraph=True, **options)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv2d(3, 8, 3, padding=1, bias=False),
            nn.BatchNorm2d(8),
            nn.SiLU(),
            nn.MaxPool2d(2),
            nn.GroupNorm(2, 8),
        )
        self.embed = nn.Embedding(5, 8)
        self.block = nn.TransformerEncoderLayer(8, 2, 16, dropout=0, batch_first=True)

    def forward(self, x, labels):
        tokens = self.features(x).flatten(2).mT + self.embed(labels)[:, None]
        return nn.functional.cross_entropy(self.block(tokens)[:, [0, 2, 2]].mean(1), labels)


def test_training_follows_eager_at_any_batch_size():
    nets = [Net()]
    nets.append(copy.deepcopy(nets[0]))
    batches = [(torch.randn(n, 3, 6, 6), torch.randint(5, (n,))) for n in (4, 7, 3)]
    for net, call in zip(nets, (nets[0], compiled(nets[1], dynamic=True)), strict=True):
        optimizer = torch.optim.SGD(net.parameters(), 0.1)
        for batch in batches:
            optimizer.zero_grad()
            call(*batch).backward()
            optimizer.step()
    torch.testing.assert_close(nets[1].state_dict(), nets[0].state_dict())


def test_it_sees_a_write_that_changes_no_version():
    layer, x = nn.Linear(300, 300), torch.randn(2, 300)
    call = compiled(layer)
    with torch.no_grad():
        for _ in range(5):
            torch.testing.assert_close(call(x), layer(x))
            layer.weight.data.add_(0.01)


@pytest.mark.parametrize("offset", [0, 1])
def test_it_copies_no_weights_even_if_they_are_misaligned(offset):
    weight = torch.frombuffer(
        bytearray(4 * 2**20 + 1), dtype=torch.float32, count=2**20, offset=offset
    )
    weight, x = weight.view(1024, 1024).copy_(torch.randn(1024, 1024)), torch.randn(2, 1024)
    weft.reset_stats()
    before = weft.stats().bytes_in_use
    torch.testing.assert_close(
        compiled(nn.functional.linear)(x, weight), x @ weight.T, atol=1e-3, rtol=0
    )
    assert weft.stats().kernels_launched > 0
    assert weft.stats().peak_bytes - before < weight.nbytes / 2


def test_inputs_are_mutated_and_outputs_keep_their_aliases_and_strides():
    def function(x, y):
        x[1].mul_(2)
        z = y.permute(2, 0, 1).exp()
        return x.t()[1:], z, z[1], y.clone(), x.shape[0] * 2

    ours, theirs = ([torch.arange(8.0)[2:].view(2, 3), torch.ones(2, 3, 4)] for _ in range(2))
    got, expected = compiled(function, dynamic=True)(*ours), function(*theirs)
    torch.testing.assert_close((got, ours), (expected, theirs), check_stride=True)
    assert got[0].data_ptr() == ours[0][0, 1].data_ptr() and got[3].data_ptr() != ours[1].data_ptr()
    assert got[2].untyped_storage().data_ptr() == got[1].untyped_storage().data_ptr()


def test_an_op_that_weft_lacks_runs_in_pytorch_with_one_warning():
    def function(x):
        return torch.special.airy_ai(torch.special.airy_ai(x * 2).sin()) + x

    x = torch.randn(5)
    with pytest.warns(UserWarning, match="weft lacks aten.special_airy_ai") as warned:
        torch.testing.assert_close(compiled(function)(x), function(x))
    assert len([each for each in warned if "weft lacks" in str(each.message)]) == 1


def test_pytorchs_seed_repeats_a_dropout():
    call, x = compiled(nn.Dropout()), torch.ones(1000)
    draws = [(torch.manual_seed(seed), call(x))[1] for seed in (1, 1, 2)]
    assert torch.equal(draws[0], draws[1]) and not torch.equal(draws[0], draws[2])
    assert draws[0].unique().tolist() == [0, 2] and 0.85 < draws[0].mean() < 1.15


def test_a_bad_index_raises_and_the_next_call_works():
    call = compiled(nn.Embedding(4, 2))
    with pytest.raises(IndexError, match="index 9"):
        call(torch.tensor([9]))
    assert call(torch.tensor([1])).shape == (1, 2)


@pytest.mark.parametrize("mode", ["sum", "mean", "max"])
def test_pytorchs_backward_pass_can_read_what_weft_saved(mode):
    warnings.filterwarnings("ignore", "weft lacks aten._embedding_bag_backward")
    layer = nn.EmbeddingBag(6, 3, mode=mode, padding_idx=2)
    given = torch.tensor([1, 2, 5, 1, 0, 2]), torch.tensor([0, 3, 3, 5])
    ours, theirs = (
        torch.autograd.grad(call(*given).square().sum(), layer.weight)
        for call in (compiled(layer), layer)
    )
    torch.testing.assert_close(ours, theirs)


@torch.no_grad()
def test_a_weight_that_has_long_been_the_same_may_still_change():
    model, x = torch.nn.Linear(256, 256), torch.randn(32, 256)
    compiled = torch.compile(model, backend="weft")
    for _ in range(8):
        compiled(x)
    model.weight.data.add_(0.01)
    torch.testing.assert_close(compiled(x), model(x))
