"""A format that is written in ordinary ops fuses into the product."""

import numpy as np
import pytest
import torch
import weft


def halves(T, packed):
    return T.cat([packed & 15, packed >> 4], -1)


def scaled(codes, scales):
    return (codes * scales.float().unsqueeze(-1)).flatten(1)


def shifted(T, packed, bits):
    shifts = T.arange(0, 8, bits, dtype=T.uint8)
    return ((packed.unsqueeze(-1) >> shifts) & (2**bits - 1)).flatten(-2)


# Each takes bytes [rows, blocks, 16] and a scale for each block.
FORMATS = {
    "halves": lambda T, p, s: scaled(halves(T, p).float() - 8, s),
    "interleaved": lambda T, p, s: scaled(T.stack([p & 15, p >> 4], -1).flatten(-2).float(), s),
    "scaled first": lambda T, p, s: T.cat(
        [(part.float() - 8) * s.float()[..., None] for part in (p & 15, p >> 4)], -1
    ).flatten(1),
    "two bits": lambda T, p, s: scaled(shifted(T, p, 2).float() - 1.5, s),
    "bytes": lambda T, p, s: (p.flatten(1).float() - 128) * s.float().repeat_interleave(16, 1),
    "table": lambda T, p, s: scaled(T.linspace(-1, 1, 16).tan()[halves(T, p).long()], s),
    "by row": lambda T, p, s: p.flatten(1).to(T.int8) * s[:, :1].float(),
    "in bfloat16": lambda T, p, s: scaled(halves(T, p).float() - 8, s).bfloat16().float(),
}


def parts(rows, blocks):
    torch.manual_seed(rows)
    given = (
        torch.randint(256, (rows, blocks, 16), dtype=torch.uint8),
        torch.randn(rows, blocks).half(),
    )
    own = [weft.from_dlpack(x).clone() for x in given]
    weft.eval(own)
    return given, own


def check(result, exact):
    error = np.abs(result.detach().numpy() - exact.numpy()).max()
    assert error < 2e-6 * exact.abs().max().item()


@pytest.mark.parametrize("name", FORMATS)
def test_the_floats_are_never_stored(name):
    # The sizes change, as they do from layer to layer.
    for rows, blocks, count in [(4096, 32, 1), (4096, 32, 9), (3001, 48, 1), (3001, 48, 2)]:
        given, own = parts(rows, blocks)
        matrix = FORMATS[name](torch, *given).double()
        x = weft.randn(count, matrix.shape[1])
        weft.eval(x)
        weft.reset_stats()
        before = weft.stats().bytes_in_use
        y = x @ FORMATS[name](weft, *own).t()
        weft.eval(y)
        assert weft.stats().peak_bytes - before < matrix.numel()
        check(y, torch.from_dlpack(x).double() @ matrix.T)


@pytest.mark.parametrize("count", [1, 5])
def test_it_may_come_first_and_passes_a_gradient_on(count):
    given, own = parts(160, 6)
    matrix = FORMATS["halves"](torch, *given).double()
    x = weft.randn(192, count, requires_grad=True)
    y = FORMATS["halves"](weft, *own) @ x
    y.square().sum().backward()
    exact = matrix @ torch.tensor(x.tolist(), dtype=torch.float64)
    check(y, exact)
    check(x.grad, 2 * matrix.T @ exact)


def test_a_few_rows_are_looked_up_without_the_rest():
    given, own = parts(4096, 32)
    weft.reset_stats()
    before = weft.stats().bytes_in_use
    rows = FORMATS["bytes"](weft, *own)[weft.tensor([7, 4000])]
    assert rows.tolist() == FORMATS["bytes"](torch, *given)[[7, 4000]].tolist()
    assert weft.stats().peak_bytes - before < 2**20


DATA = {
    "images": lambda x: (x.view(-1, 4, 16).float() - weft.ones(4, 16)).flatten(1),
    "scaled by channel": lambda x: (x.view(-1, 4, 16) * x.view(-1, 4, 16)[..., :1].float()).flatten(
        1
    ),
    "one-hot": lambda x: (x[:, :2, None] == weft.arange(32)).float().flatten(1),
    "looked up": lambda x: weft.ones(256)[x.long()],
}


@pytest.mark.parametrize("name", DATA)
def test_a_batch_of_integers_whose_size_changes_does_not_keep_compiling(name):
    layer = weft.nn.Linear(64, 48)
    for rows in range(100, 130):
        if rows == 110:
            weft.reset_stats()
        x = weft.randint(256, (rows, 64), dtype=weft.uint8)
        weft.eval(x)
        layer(DATA[name](x)).square().sum().backward()
        weft.eval(layer.weight.grad)
    assert weft.stats().plans_built == 0
