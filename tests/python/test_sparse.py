"""Sparse tensors, against PyTorch."""

import copy
import pickle

import pytest
import torch
import weft

pytestmark = pytest.mark.filterwarnings("ignore:Sparse")


def waves(T, *shape):
    return T.arange(T.Size(shape).numel(), dtype=T.float64).square().add(1).sin().view(shape)


def coo(T, values=None):
    """It lists one place twice, and leaves a row empty."""
    values = waves(T, 5) if values is None else values
    return T.sparse_coo_tensor([[3, 0, 1, 0, 3], [2, 1, 0, 1, 0]], values, (4, 3))


def other(T, values=None):
    values = waves(T, 3) * 2 if values is None else values
    return T.sparse_coo_tensor([[0, 2, 3], [1, 1, 2]], values, (4, 3))


def hybrid(T):
    return T.sparse_coo_tensor([[2, 0, 2], [1, 1, 0]], waves(T, 3, 2), (3, 2, 2))


def seen(x):
    if isinstance(x, tuple):
        return [seen(part) for part in x]
    if not hasattr(x, "layout"):
        return x
    kind = (str(x.layout).split(".")[1], str(x.dtype).split(".")[1], tuple(x.shape))
    return kind, [round(number, 9) for number in x.to_dense().flatten().tolist()]


def parts(x):
    return x.crow_indices(), x.col_indices(), x.values()


CASES = {
    "made": lambda T: (coo(T), coo(T)._nnz(), coo(T).is_coalesced(), coo(T)._indices()),
    "shape inferred": lambda T: T.sparse_coo_tensor([[1, 4]], [[1, 2], [3, 4]]),
    "empty": lambda T: T.sparse_coo_tensor(size=(2, 3)) * 2,
    "coalesce": lambda T: (coo(T).coalesce().indices(), coo(T).coalesce().values()),
    "to_sparse": lambda T: (
        waves(T, 3, 4).relu().to_sparse().indices(),
        T.eye(3).to_sparse(1).values(),
    ),
    "to csr": lambda T: parts(coo(T).to_sparse_csr()),
    "csr": lambda T: T.sparse_csr_tensor([0, 2, 2, 3], [0, 3, 1], [1.0, 2, 3]),
    "csc": lambda T: (coo(T).to_sparse_csc().ccol_indices(), coo(T).to_sparse_csr().t()),
    "csc to coo": lambda T: coo(T).to_sparse_csc().to_sparse().coalesce().indices(),
    "unary": lambda T: (-coo(T), coo(T).abs(), coo(T).tanh(), coo(T) ** 2, coo(T).float()),
    "add": lambda T: (coo(T) + other(T), coo(T) - other(T), waves(T, 4, 3).add(coo(T), alpha=2)),
    "add csr": lambda T: coo(T).to_sparse_csr() + other(T).to_sparse_csr(),
    "in place": lambda T: (
        coo(T).add_(other(T)),
        coo(T).mul_(3),
        waves(T, 4, 3).sub_(coo(T)),
        coo(T).zero_(),
    ),
    "mul": lambda T: (coo(T) * other(T), 2 * coo(T), coo(T) * waves(T, 4, 1), coo(T) / 4),
    "sum": lambda T: (coo(T).sum(), T.sparse.sum(coo(T), 0), T.sparse.sum(coo(T), [0, 1])),
    "hybrid sums": lambda T: tuple(T.sparse.sum(hybrid(T), dim) for dim in (0, 2, [0, 1], [1, 2])),
    "mm": lambda T: (coo(T) @ waves(T, 3, 2), waves(T, 2, 4) @ coo(T), T.mv(coo(T), waves(T, 3))),
    "mm csr": lambda T: coo(T).to_sparse_csr() @ waves(T, 3, 2),
    "mm of both": lambda T: T.sparse.mm(coo(T), other(T).t()),
    "addmm": lambda T: T.addmm(waves(T, 4, 2), coo(T), waves(T, 3, 2), beta=2, alpha=3),
    "bmm": lambda T: T.bmm(T.stack([coo(T), other(T)]), waves(T, 2, 3, 2)),
    "linear": lambda T: T.nn.functional.linear(coo(T), waves(T, 2, 3), waves(T, 2)),
    "sampled": lambda T: T.sparse.sampled_addmm(
        coo(T).to_sparse_csr(), waves(T, 4, 2), waves(T, 2, 3)
    ),
    "softmax": lambda T: (T.sparse.softmax(coo(T), 1), T.sparse.log_softmax(hybrid(T), 0)),
    "shapes": lambda T: (coo(T).t(), coo(T).unsqueeze(1), T.cat([coo(T), other(T)], 1)),
    "index": lambda T: (
        coo(T).index_select(0, T.tensor([3, 2, 3, 0])),
        coo(T)[3],
        hybrid(T).select(2, 1),
    ),
    "mask": lambda T: waves(T, 4, 3).sparse_mask(other(T)),
    "copies": lambda T: (copy.deepcopy(coo(T)), pickle.loads(pickle.dumps(coo(T).to_sparse_csr()))),
    "text": lambda T: (
        str(coo(T)).replace("weft", "torch"),
        str(T.eye(2).to_sparse_csr()).replace("weft", "torch"),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_results(name):
    assert seen(CASES[name](weft)) == seen(CASES[name](torch))


LOSSES = {
    "to_dense": lambda T, a, x: a.to_dense() @ x,
    "mm": lambda T, a, x: T.sparse.mm(a, x),
    "sum": lambda T, a, x: T.sparse.sum(a, 0).to_dense() @ x,
    "softmax": lambda T, a, x: T.sparse.mm(T.sparse.softmax(a, 1), x),
    "values": lambda T, a, x: a.coalesce().values().sum() * x,
}


@pytest.mark.parametrize("name", LOSSES)
@pytest.mark.parametrize("is_leaf", [False, True])
def test_gradients(name, is_leaf):
    def gradients(T):
        x = waves(T, 3, 2).requires_grad_()
        leaf = (coo(T).coalesce() if is_leaf else waves(T, 5)).requires_grad_()
        for _ in range(2):
            LOSSES[name](T, leaf if is_leaf else coo(T, leaf), x).square().sum().backward()
        return leaf.grad, x.grad

    assert seen(gradients(weft)) == seen(gradients(torch))


def test_a_place_that_a_leaf_lists_twice_gets_its_gradient_once():
    leaf = coo(weft).requires_grad_()
    leaf.to_dense().sum().backward()
    assert leaf.grad.to_dense()[0].tolist() == [0, 1, 0]


@pytest.mark.parametrize(
    "name, options", [("SGD", {}), ("SGD", {"momentum": 0.5}), ("Adagrad", {}), ("SparseAdam", {})]
)
@pytest.mark.parametrize("kind", ["Embedding", "EmbeddingBag"])
def test_embeddings_train_on_sparse_gradients(kind, name, options):
    def train(T):
        layer = getattr(T.nn, kind).from_pretrained(
            waves(T, 6, 2), False, sparse=True, padding_idx=1
        )
        optimizer = getattr(T.optim, name)(layer.parameters(), lr=0.1, **options)
        for rows in ([[0, 1], [3, 0]], [[5, 5]], [[3, 2]]):
            optimizer.zero_grad()
            (layer(T.tensor(rows)).square().sum() + layer(T.tensor([[4, 0]])).sum()).backward()
            optimizer.step()
        (gradient,) = T.autograd.grad(layer(T.tensor([[2, 2]])).sum(), layer.weight)
        return layer.weight, layer.weight.grad, gradient

    assert seen(train(weft)) == seen(train(torch))


def test_files_cross_to_pytorch_and_back(tmp_path):
    def both(T):
        return coo(T), hybrid(T).coalesce(), coo(T).to_sparse_csr()

    torch.save(both(torch), tmp_path / "theirs.pt")
    weft.save(weft.load(tmp_path / "theirs.pt"), tmp_path / "ours.pt", format="pytorch")
    assert seen(torch.load(tmp_path / "ours.pt")) == seen(both(weft))
    with pytest.raises(RuntimeError, match="only the PyTorch format"):
        weft.save(coo(weft), tmp_path / "a.safetensors")


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: coo(weft).exp(), "exp: not defined for a sparse"),
        (lambda: coo(weft).numpy(), "to_dense"),
        (lambda: coo(weft) + 1, "only a sparse tensor can be added"),
        (lambda: coo(weft).indices(), "coalesce"),
        (lambda: weft.sparse_coo_tensor([[4]], [1.0], (4,)), "does not fit"),
        (lambda: weft.sparse_coo_tensor([[-1]], [1.0], (4,)), "negative"),
        (lambda: weft.sparse_csr_tensor([0, 2, 1], [0], [1.0]), "must rise"),
    ],
)
def test_errors(call, message):
    with pytest.raises(RuntimeError, match=message):
        call()
