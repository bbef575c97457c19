"""`nn`, `optim` and the corners of their ops, against PyTorch."""

import copy
import dataclasses
import math
import pickle

import numpy as np
import pytest
import torch
import weft


def assert_same(ours, theirs, tolerance=1e-9):
    for a, b in zip(ours, theirs, strict=True):
        b = b.detach().resolve_conj().numpy()
        np.testing.assert_allclose(a.detach().numpy(), b, tolerance, tolerance, strict=True)


def waves(T, *sizes):
    return T.from_numpy(np.sin(np.arange(math.prod(sizes)) ** 2 * 0.7 + 1).reshape(sizes))


def network(T):
    nn = T.nn

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.stem = nn.Sequential(
                nn.Conv2d(2, 4, 3, padding="same", padding_mode="circular", bias=False),
                nn.BatchNorm2d(4),
                nn.ReLU(inplace=True),
                nn.MaxPool2d(2),
                nn.ConvTranspose2d(4, 4, 3, 2, 1, 1),
                nn.GroupNorm(2, 4),
                nn.SiLU(),
                nn.AvgPool2d(2),
                nn.AdaptiveAvgPool2d((3, None)),
                nn.Flatten(2),
                nn.Conv1d(4, 4, 2),
                nn.BatchNorm1d(4, momentum=None),
                nn.MaxPool1d(2),
                nn.Flatten(),
                nn.Dropout(0),
            )
            activations = [
                nn.GELU("tanh"),
                nn.ELU(),
                nn.Softplus(2),
                nn.Hardtanh(),
                nn.LeakyReLU(0.1),
            ]
            self.blocks = nn.ModuleList(
                nn.Sequential(nn.Linear(20, 20), each) for each in activations
            )
            self.norms = nn.ModuleDict({"layer": nn.LayerNorm(20), "rms": nn.RMSNorm(20)})
            self.words = nn.Embedding(3, 20, padding_idx=-1)
            self.head = nn.Linear(20, 3, bias=False)
            self.head.weight = self.words.weight
            self.scale = nn.Parameter(T.ones(()))
            self.register_buffer("shift", T.ones(20), persistent=False)

        def forward(self, images, words):
            x = self.stem(images) + self.words(words) + self.shift
            for block in self.blocks:
                x = x + block(self.norms["layer"](x))
            return self.head(self.norms["rms"](x)) * self.scale

    return Net().double()


def train(T, net, optimizer, steps):
    criterion = T.nn.CrossEntropyLoss(T.tensor([1.0, 2, 3]).double(), label_smoothing=0.1)
    classes = T.arange(6) % 3
    for _ in range(steps):
        optimizer.zero_grad()
        criterion(net(waves(T, 6, 2, 8, 8), classes), classes.flip(0)).backward()
        T.nn.utils.clip_grad_norm_(net.parameters(), 1.5)
        optimizer.step()


OPTIMIZERS = {
    "SGD": {"lr": 0.1, "momentum": 0.9, "dampening": 0.1, "weight_decay": 0.01},
    "Adam": {"lr": 0.01, "eps": 1e-5, "weight_decay": 0.1, "amsgrad": True, "maximize": True},
    "AdamW": {"lr": 0.01, "eps": 1e-5, "betas": (0.8, 0.9)},
}


@pytest.mark.parametrize("method", OPTIMIZERS)
def test_training_carries_on_from_pytorchs_checkpoint_and_from_its_own(method, tmp_path):
    def start(T, path=None):
        net = network(T)
        first, *rest = net.parameters()
        groups = [{"params": rest}, {"params": first, "lr": 0.003}]
        optimizer = getattr(T.optim, method)(groups, **OPTIMIZERS[method])
        if path:
            saved = T.load(path)
            net.load_state_dict(saved["model"])
            optimizer.load_state_dict(saved["optimizer"])
        return net, optimizer

    torch.manual_seed(0)
    path = tmp_path / "checkpoint.pt"
    theirs = saver = start(torch)
    train(torch, *theirs, 2)
    for T in (torch, weft):
        T.save({"model": saver[0].state_dict(), "optimizer": saver[1].state_dict()}, path)
        saver = start(weft, path)
        train(weft, *saver, 2)
        train(torch, *theirs, 2)
    assert list(saver[0].state_dict()) == list(theirs[0].state_dict())
    assert_same(saver[0].state_dict().values(), theirs[0].state_dict().values(), 1e-7)
    outputs = [
        net.eval()(waves(T, 2, 2, 8, 8), T.arange(2))
        for T, net in [(weft, saver[0]), (torch, theirs[0])]
    ]
    assert_same(outputs[:1], outputs[1:], 1e-7)


def test_initial_values_are_spread_as_pytorchs():
    def draws(T):
        init = T.nn.init
        yield from T.nn.Conv2d(20, 3000, 3).parameters()
        yield T.nn.Embedding(100, 100).weight
        yield init.xavier_uniform_(T.empty(90, 50, 3), init.calculate_gain("tanh"))
        yield init.xavier_normal_(T.empty(90, 150))
        yield init.kaiming_uniform_(T.empty(90, 150), 0.5)
        yield init.kaiming_normal_(T.empty(90, 50, 3), mode="fan_out", nonlinearity="relu")
        yield init.orthogonal_(T.empty(90, 150), 2)

    torch.manual_seed(0)
    weft.manual_seed(0)
    for ours, theirs in zip(draws(weft), draws(torch), strict=True):
        for power in (1, 4):
            moments = [x.abs().pow(power).mean().item() ** (1 / power) for x in (ours, theirs)]
            assert moments[0] == pytest.approx(moments[1], rel=0.05)
    np.testing.assert_allclose((ours @ ours.T).numpy(), 4 * np.eye(90), atol=1e-4)


def test_a_copy_has_parameters_of_its_own_and_keeps_their_ties():
    net = network(weft)
    other = copy.deepcopy(net)
    assert other.head.weight is other.words.weight is not net.head.weight
    assert all(isinstance(each, weft.nn.Parameter) for each in other.parameters())
    weft.nn.init.zeros_(other.scale)
    assert net.scale.item() == 1


def test_mistakes_with_modules_are_refused():
    layer = weft.nn.Linear(2, 2)
    before = layer.weight.tolist()
    with pytest.raises(TypeError, match="must be a Parameter or None"):
        layer.weight = weft.ones(2, 2)
    with pytest.raises(RuntimeError, match="missing_keys=\\['bias'\\]"):
        layer.load_state_dict({"weight": weft.ones(2, 2)})
    with pytest.raises(RuntimeError, match="bias must be a tensor of shape"):
        layer.load_state_dict({"weight": weft.ones(2, 2), "bias": weft.ones(3)})
    assert layer.weight.tolist() == before
    with pytest.raises(IndexError, match="the target 2 is not one of the 2 classes"):
        weft.nn.functional.cross_entropy(layer.weight, weft.tensor([0, 2])).item()


def test_a_load_that_fails_undoes_what_overrides_did_too():
    class Growing(weft.nn.Module):
        seen = 0

        def set_extra_state(self, state):
            self.seen = state
            self.table.resize_(4)
            self.register_buffer("more", weft.ones(1))

    net = weft.nn.Sequential(Growing(), weft.nn.Linear(2, 2))
    net[0].register_buffer("table", weft.zeros(2))
    tensors = [*net.parameters(), *net.buffers()]
    before = [each.tolist() for each in tensors]
    state = {"0.table": weft.ones(2), "0._extra_state": 5, "1.weight": weft.ones(2, 2)}
    for assign in (False, True):
        with pytest.raises(RuntimeError, match="1.bias"):
            net.load_state_dict(state, assign=assign)
        assert list(map(id, [*net.parameters(), *net.buffers()])) == list(map(id, tensors))
        assert ([each.tolist() for each in tensors], net[0].seen) == (before, 0)


def test_loading_a_state_copies_nothing():
    layers = [weft.nn.Linear(64, 64) for _ in range(2)]
    weft.eval(*layers[0].parameters(), *layers[1].parameters())
    weft.reset_stats()
    before = weft.stats().bytes_in_use
    layers[0].load_state_dict(layers[1].state_dict())
    assert (weft.stats().kernels_launched, weft.stats().peak_bytes) == (0, before)


def test_subclasses_that_only_weft_takes():
    class Gain(weft.nn.Parameter):
        def __init__(self, size):
            super().__init__(weft.ones(size), requires_grad=False)

    @dataclasses.dataclass
    class Block(weft.nn.Sequential):
        def __init__(self):
            super().__init__(weft.nn.ReLU(), weft.nn.Tanh())
            self.gain = Gain(2)

    net = weft.nn.ModuleDict({"train": Block(), "eval": Block()})
    assert [(p.tolist(), p.requires_grad) for p in net.parameters()] == [([1, 1], False)] * 2
    assert type(net["train"][:1]) is weft.nn.Sequential


def ties(T):
    x = waves(T, 2, 3, 7, 7).relu().round()
    x[0, 0, 2, 2:4], x[1, 1] = math.nan, -math.inf
    return x


def extremes(T):
    return T.tensor([-1000, -30, 0, 30, 1000]).double()


def complexes(T, *sizes):
    return T.complex(*waves(T, 2, *sizes))


def hermitian(T):
    return complexes(T, 4, 4) @ complexes(T, 4, 4).mH


def blind_mask(T):
    return T.tensor([[True, False, True], [False] * 3, [True] * 3])


CORNERS = {
    "pooling ties": (ties, lambda T, F, x: F.max_pool2d(x, 3, 2, 1, return_indices=True)),
    "activations": (
        extremes,
        lambda T, F, x: (F.elu(x), F.softplus(x), F.logsigmoid(x), F.silu(x)),
    ),
    "certain odds": (
        lambda T: T.tensor([0, 1, 0, 1]).double(),
        lambda T, F, x: [
            F.binary_cross_entropy(x, T.tensor([0, 1, 1, 0]).double(), reduction="none")
        ],
    ),
    "impossible classes": (
        lambda T: T.tensor([[0, -math.inf, 1]]).double(),
        lambda T, F, x: [F.cross_entropy(x, T.tensor([2]))],
    ),
    "a blind row": (
        lambda T: waves(T, 1, 3, 4),
        lambda T, F, x: [F.scaled_dot_product_attention(x, x, x, blind_mask(T))],
    ),
    "conv3d": (
        lambda T: waves(T, 2, 2, 4, 5, 6),
        lambda T, F, x: [F.conv3d(x, x[..., :2, :2, :3], None, (1, 2, 2), 1)],
    ),
    "transposed": (
        lambda T: waves(T, 2, 2, 3, 3, 4),
        lambda T, F, x: (
            F.conv_transpose3d(x, x, None, 2),
            F.conv_transpose1d(x[0, 0], x[1, 1], None, 3),
        ),
    ),
    "1-d pools": (
        lambda T: waves(T, 2, 3, 11),
        lambda T, F, x: (F.avg_pool1d(x, 3, 2, 1), F.adaptive_avg_pool1d(x, 4)),
    ),
    "complex systems": (
        lambda T: complexes(T, 4, 4),
        lambda T, F, x: (x.inverse(), x.det(), *T.linalg.slogdet(x), T.linalg.solve(x, x.T)),
    ),
    "complex qr": (
        lambda T: complexes(T, 3, 5),
        lambda T, F, x: (*T.linalg.qr(x), *T.linalg.qr(x.T)),
    ),
    "complex svd": (
        lambda T: complexes(T, 3, 5),
        lambda T, F, x: [T.mm(*T.linalg.svd(y, False)[::2]) for y in (x, x.T)],
    ),
    "hermitian": (
        hermitian,
        lambda T, F, x: (T.linalg.cholesky(x), T.linalg.eigvalsh(x), T.linalg.eigh(x)[1].abs()),
    ),
}


@pytest.mark.parametrize("corner", CORNERS)
def test_corners_that_opinfo_does_not_reach(corner):
    def outcome(T):
        make, compute = CORNERS[corner]
        x = make(T).requires_grad_()
        for y in compute(T, T.nn.functional, x):
            yield y
            if y.requires_grad:
                weights = complexes(T, *y.shape) if y.is_complex() else waves(T, *y.shape)
                yield from T.autograd.grad(y, x, weights, retain_graph=True)

    assert_same(outcome(weft), outcome(torch))


def test_a_singular_determinant_has_its_cofactors_as_its_gradient():
    x = weft.tensor([[[1.0, 2], [3, 6]], [[1, 0], [0, 1]]], requires_grad=True)
    x.det().sum().backward()
    np.testing.assert_allclose(x.grad.numpy(), [[[6, -3], [-2, 1]], np.eye(2)], atol=1e-5)


def test_a_module_that_holds_an_op_can_be_copied_and_pickled():
    layer = weft.nn.TransformerEncoderLayer(4, 2, activation="gelu")
    for twin in (copy.deepcopy(layer), pickle.loads(pickle.dumps(layer))):
        assert twin.activation is weft.nn.functional.gelu
