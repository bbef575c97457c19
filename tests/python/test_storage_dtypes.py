"""uint16, uint32, uint64 and complex32, which have only some of the ops."""

import numpy
import pytest
import torch
import weft

UNSIGNED = ["uint16", "uint32", "uint64"]


def numbers(name):
    top = numpy.iinfo(name).max
    return numpy.array([0, 1, 7, top // 2, top // 2 + 1, top - 2, top], name)


@pytest.mark.parametrize("name", UNSIGNED)
def test_unsigned_numbers_keep_their_values(name):
    array = numbers(name)
    x = weft.from_numpy(array)
    assert x.dtype is getattr(weft, name)
    assert x.tolist() == weft.tensor(array.tolist(), dtype=x.dtype).tolist() == array.tolist()
    for to in ["bool", "uint8", "int32", "int64", "float32", "float64", *UNSIGNED]:
        assert x.to(getattr(weft, to)).tolist() == array.astype(to).tolist()
    assert weft.tensor([3.5, 2.0**15 + 1]).to(x.dtype).tolist() == [3, 2**15 + 1]


@pytest.mark.parametrize("name", UNSIGNED)
def test_unsigned_ops_agree_with_numpy(name):
    a, b = numbers(name), numbers(name)[::-1].copy()
    x, y = weft.from_numpy(a), weft.from_numpy(b)
    for op in [
        lambda p, q: p + q * 3,
        lambda p, q: p - q,
        lambda p, q: (p & q) ^ p,
        lambda p, q: p < q,
        lambda p, q: p == 7,
        lambda p, q: p.max(),
        lambda p, q: p[[5, 0]],
        lambda p, q: p[p >= q],
    ]:
        got, expected = op(x, y).numpy(), op(a, b)
        assert (got.dtype, got.tolist()) == (expected.dtype, expected.tolist())
    assert weft.stack([x, y]).flip(1).tolist() == [b.tolist(), a.tolist()]
    with pytest.raises(RuntimeError, match=f"not defined for {name}"):
        x // x[1]
    with pytest.raises(RuntimeError, match="cannot combine"):
        x + x.long()


@pytest.mark.parametrize("name", UNSIGNED)
@pytest.mark.parametrize("ending", ["npy", "safetensors", "h5"])
def test_files_keep_unsigned_dtypes(name, ending, tmp_path):
    x = weft.from_numpy(numbers(name))
    weft.save(x, tmp_path / f"x.{ending}")
    loaded = weft.load(tmp_path / f"x.{ending}")
    loaded = loaded["tensor"] if isinstance(loaded, dict) else loaded
    assert (loaded.dtype, loaded.tolist()) == (x.dtype, x.tolist())


@pytest.mark.filterwarnings("ignore:ComplexHalf")
@pytest.mark.parametrize("name", [*UNSIGNED, "complex32"])
def test_they_cross_to_pytorch_and_back(name, tmp_path):
    x = torch.tensor([[1, 2], [3, 40000]]).to(getattr(torch, name))[:, 1]
    torch.save(x, tmp_path / "theirs.pt")
    weft.save(weft.load(tmp_path / "theirs.pt"), tmp_path / "ours.pt", format="pytorch")
    back = torch.load(tmp_path / "ours.pt")
    assert (back.dtype, back.tolist()) == (x.dtype, x.tolist())


def test_complex32_holds_two_halves(tmp_path):
    z = weft.tensor([1 + 2j, 0.1 - 3j]).chalf()
    assert (z.dtype, z.element_size(), z.real.dtype) == (weft.complex32, 4, weft.float16)
    assert weft.view_as_real(z).tolist() == torch.tensor([[1, 2], [0.1, -3]]).half().tolist()
    assert (z + weft.ones(2)).dtype is weft.complex64
    weft.save(z, tmp_path / "z.safetensors")
    assert weft.load(tmp_path / "z.safetensors").tolist() == z.tolist()
