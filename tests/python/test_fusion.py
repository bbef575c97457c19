"""The wider set of ops goes through the compiler and fuses, as `stats()` shows."""

import pytest
import weft


def sample(*shape, dtype=weft.float32):
    x = weft.randn(*shape, dtype=dtype)
    weft.eval(x)
    return x


def kernels(compute):
    weft.eval()
    weft.reset_stats()
    weft.eval(compute())
    return weft.stats().kernels_launched


FUSED = {
    "scan": (1, lambda x: (x.exp().cumsum(1) * 2).sqrt()),
    "flip": (1, lambda x: x.flip(0, 1) + x),
    "repeat": (1, lambda x: x.repeat(2, 3) * 2),
    "triangle": (1, lambda x: x.tril().softmax(1)),
    "unfold": (1, lambda x: x.unfold(1, 4, 2).amax(2)),
    "halves": (1, lambda x: (x.half() * 3 + 1).tanh().bfloat16()),
    "complex": (1, lambda x: (weft.complex(x, x * 2).exp() * 1j).abs()),
    "masked assignment": (1, lambda x: (x * 2).index_put_((x > 0,), weft.zeros(())) + 1),
    "random": (1, lambda x: weft.randn_like(x) + weft.poisson(x.abs())),
    "sort": (3, lambda x: (x * 2).abs().sort(1).values + 1),
}


@pytest.mark.parametrize("name", FUSED)
def test_kernel_count_and_agreement_with_the_reference(name):
    count, compute = FUSED[name]
    x = sample(33, 70)
    assert kernels(lambda: compute(x)) == count
    results = []
    for mode in ("lazy", "eager", "reference"):
        with weft.ModeGuard(mode):
            weft.manual_seed(0)
            results.append(compute(x).float())
    lazy, eager, reference = results
    assert weft.allclose(lazy, eager, atol=1e-6)
    assert weft.allclose(lazy, reference, rtol=1e-2 if name == "halves" else 1e-4, atol=1e-5)


@pytest.mark.parametrize("dims", [1, 2])
def test_an_indexed_update_allocates_no_second_tensor(dims):
    table = sample(256, 256)
    key = (weft.tensor([3, 9]),) * dims
    weft.reset_stats()
    before = weft.stats().bytes_in_use
    table[key] += 1
    weft.eval(table)
    assert weft.stats().peak_bytes - before < table.nbytes // 16


def test_masks_of_changing_counts_reuse_plans():
    x = weft.arange(500.0)
    weft.eval(x)
    weft.reset_stats()
    assert [x[x < n].sum().item() for n in range(2, 200)] == [sum(range(n)) for n in range(2, 200)]
    assert weft.stats().plans_built <= 10


def test_dump_runs_nothing():
    y = sample(4).tanh()
    assert "tanh" in weft.dump(y) and "kernel 0" in weft.dump(y, stage="fused")
    assert not y.is_evaluated()
    with pytest.raises(RuntimeError, match="'ptxx' is not one of"):
        weft.dump(y, stage="ptxx")


def test_a_biased_linear_reads_a_batch_of_halves_as_they_are():
    x, w, b = (weft.randn(*shape).bfloat16() for shape in ((4, 32, 64), (48, 64), (48,)))
    weft.eval(x, w, b)
    assert weft.dump(weft.nn.functional.linear(x, w, b), stage="loops").count("reads bf16") == 2
