"""Bad input gets an error that names the cause, and never a crash."""

import itertools
import math
import random
import re

import numpy as np
import pytest
import weft

ENDLESS = []
ENDLESS.append(ENDLESS)
REFUSALS = [
    (lambda: weft.tensor([[1, 2], 3]), ValueError, "ragged"),
    (lambda: weft.tensor([1, [2]]), ValueError, "ragged"),
    (lambda: weft.tensor([1, None]), TypeError, "NoneType"),
    (lambda: weft.tensor(ENDLESS), ValueError, "nested more than 128"),
    (lambda: weft.tensor([[[0] * 10**5] * 10**5] * 10**5), MemoryError, None),
    (lambda: weft.tensor(2**70), OverflowError, "too"),
    (lambda: weft.tensor(np.zeros(2, np.longdouble)), TypeError, "float128"),
    (lambda: weft.zeros(2**62, 4), RuntimeError, "limit is 2\\^56"),
    (lambda: weft.ones(2**50).tolist(), RuntimeError, "out of memory"),
    (lambda: weft.ones(4).repeat(2**62), RuntimeError, "too large"),
    (lambda: weft.ones(4).as_strided((3,), (2,)), RuntimeError, "past the storage"),
    (lambda: weft.ones(4).as_strided((3,), (2**62,)), RuntimeError, "too large"),
    (lambda: weft.ones(4)[[2**62]].tolist(), IndexError, "index 4611686018427387904"),
    (lambda: weft.ones(4).sum("a"), TypeError, "sum: got \\(weft.Tensor, str\\), but takes"),
    (lambda: weft.ones(4).cuda(99), RuntimeError, "CUDA is not available|no device cuda:99"),
    (lambda: weft.ones(4, device="cuda:99"), RuntimeError, "CUDA is not available|no device"),
    (lambda: weft.cuda.synchronize("cpu"), ValueError, "expected a CUDA device"),
    (lambda: weft.Tensor.__new__(weft.Tensor).sum(), TypeError, "sum"),
]


@pytest.mark.parametrize(("call", "kind", "cause"), REFUSALS)
def test_refusal(call, kind, cause):
    with pytest.raises(kind, match=cause):
        call()


def test_a_failed_write_leaves_its_neighbours_alone():
    memory = np.zeros(12)
    with pytest.raises(IndexError, match="index 5"):
        weft.from_numpy(memory[4:8])[weft.tensor([0, 5])] = 1
    assert not memory.any()


def awkward_arguments():
    tensors = [
        weft.tensor(2),
        weft.tensor(0.5),
        weft.zeros(0),
        weft.zeros(2, 0),
        weft.tensor([1, -9, 0]),
        weft.tensor([0, 1]),
        weft.ones(2, 3).t(),
        weft.ones(1).expand(2, 2),
        weft.ones(2, 2) > 0,
        weft.ones(2, 2, dtype=weft.cfloat),
        weft.ones(2, 2, 2).half(),
        weft.ones(1, 2, 3, 3),
        weft.ones(2, 2, 2),
        weft.zeros(2, 2).long(),
        weft.ones(2, 2, requires_grad=True) * 2,
        weft.quantize_per_tensor(weft.ones(2), 1, 0, weft.qint8),
    ]
    numbers = [0, 0, 1, 1, -1, 2, 70, 2**63 - 1, -(2**63), 0.5, float("nan"), True, 1j]
    others = [None, (), (0, 1), (2, 2), (-1,), (2**62, 2**62), "sum", weft.int8, weft.qint8]
    return tensors, [*tensors, *numbers, *numbers, *others, tensors[6:8], tensors[4:6]]


# These would change the whole process, or are no ops.
UNSAFE = "^_?set_|^write_report|^__|^_(cuda|save|load|apply|construct|call)"


def contents(value):
    """What a user can see of the tensors in an argument or a result."""
    if isinstance(value, (list, tuple)):
        return [contents(item) for item in value]
    if not isinstance(value, weft.Tensor):
        return None
    assert len(value.stride()) == value.dim() and value.numel() == math.prod(value.shape)
    if math.prod(size or 1 for size in value.shape) > 10**4:
        return value.shape
    elements = value.int_repr() if value.is_quantized else value.detach()
    assert elements.contiguous().numpy().shape == value.shape
    return value.dtype, value.shape, repr(elements.tolist())


# The rules of layers and optimisers are several ops each, and keep the writes of those that passed.
RULES = "^_(reset|clear|clip|sgd|adam|look_up|normalize_batch)"


@pytest.mark.parametrize("owner", [weft._core, weft.Tensor])
def test_any_call_gives_a_readable_result_or_a_users_error(owner, fuzz_rounds):
    chooser = random.Random(0)
    names = [name for name in dir(owner) if not re.search(UNSAFE, name)]
    names = [name for name in names if "weft op" in repr(getattr(owner, name))]
    answered = 0
    for name, _ in itertools.product(names, range(fuzz_rounds)):
        is_rule = re.search(RULES, name)
        writes = is_rule or name.endswith("_") or name == "batch_norm"
        tensors, anything = awkward_arguments()
        for _ in range(30):
            first = chooser.choice([tensors, anything]) if owner is weft._core else tensors
            arguments = [chooser.choice(first), *chooser.choices(anything, k=chooser.randrange(5))]
            before = contents(arguments)
            try:
                contents(getattr(owner, name)(*arguments))
                answered += 1
            except (RuntimeError, TypeError, ValueError, IndexError, MemoryError) as error:
                assert str(error) and "internal error" not in str(error), (name, arguments)
                assert contents(arguments) == before or is_rule, (name, error)
            else:
                assert contents(arguments) == before or writes, (name, before)
    assert answered > len(names)
