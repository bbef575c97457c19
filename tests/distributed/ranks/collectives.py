"""Each rank makes every rank's operand, and so knows what it should get."""

import functools
import math

import pytest
import weft
import weft.distributed as dist
from cases import DEVICE, RANK, SIZE, close, run, same_on_all_ranks

Op = dist.ReduceOp
NAMES = "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64 complex64 complex128"
DTYPES = [getattr(weft, name) for name in NAMES.split()]
LAYOUTS = [lambda x: x, lambda x: x.mT, lambda x: x[:, 1::2], lambda x: x[0, 0], lambda x: x[:0]]
if DEVICE != "cpu":  # Each kernel takes the stand-in a while to compile.
    DTYPES, LAYOUTS = [weft.int64, weft.bfloat16, weft.float32], LAYOUTS[1:2]


def operands(dtype=weft.float32, layout=LAYOUTS[0], shape=(3, 4)):
    """Small integers, with which every dtype computes exactly."""
    numbers = weft.randint(4, (2, SIZE, *shape), generator=weft.Generator().manual_seed(0))
    values = numbers[0] + 1j * numbers[1] if dtype.is_complex else numbers[0]
    return [layout(x.to(dtype).clone().to(DEVICE)) for x in values]


def check_every_dtype_and_layout():
    for dtype in DTYPES:
        for layout in LAYOUTS:
            each = operands(dtype, layout)
            total = functools.reduce(weft.add, each)
            own = operands(dtype, layout)[RANK]
            strides = own.stride()
            dist.all_reduce(own)
            assert weft.equal(own, total) and own.stride() == strides
            dist.reduce_scatter(own, [each[RANK] if k % 2 else total for k in range(SIZE)])
            assert weft.equal(
                own, total if RANK % 2 else functools.reduce(weft.add, [total] * SIZE)
            )
            dist.broadcast(own.copy_(each[RANK]), SIZE - 1)
            assert weft.equal(own, each[-1])
            found = [x.zero_() for x in operands(dtype, layout)]
            dist.all_gather(found, each[RANK])
            assert all(map(weft.equal, found, each))
            dist.all_to_all(found, each)
            assert all(weft.equal(x, each[RANK]) for x in found)
            if SIZE > 1:
                dist.send(each[RANK], (RANK + 1) % SIZE)
                dist.recv(own, (RANK - 1) % SIZE)
                assert weft.equal(own, each[RANK - 1])


def check_every_reduction():
    folds = {Op.PRODUCT: weft.mul, Op.MIN: weft.minimum, Op.MAX: weft.maximum}
    bits = {Op.BAND: weft.bitwise_and, Op.BOR: weft.bitwise_or, Op.BXOR: weft.bitwise_xor}
    for dtype in [dtype for dtype in DTYPES if not dtype.is_complex]:
        for op, fold in (folds if dtype.is_floating_point else folds | bits).items():
            own = operands(dtype)[RANK]
            dist.all_reduce(own, op)
            assert weft.equal(own, functools.reduce(fold, operands(dtype))), (dtype, op)
    for op in (Op.MIN, Op.MAX, Op.AVG):
        own = weft.tensor([math.nan if RANK == SIZE - 1 else 0.0, RANK], device=DEVICE)
        dist.all_reduce(own, op)
        assert own[0].isnan() and own[1] == {Op.MIN: 0, Op.MAX: SIZE - 1}.get(op, (SIZE - 1) / 2)
    own = weft.randn(100_000, generator=weft.Generator().manual_seed(RANK)).to(DEVICE)
    dist.all_reduce(own)
    assert same_on_all_ranks(own)


def check_roots_and_uneven_parts():
    each, root = operands(), SIZE - 1
    own, found = each[RANK].clone(), [weft.empty_like(x) for x in each]
    dist.reduce(own, root)
    assert weft.equal(own, sum(each) if root == RANK else each[RANK])
    dist.gather(each[RANK], found if root == RANK else None, root)
    assert root != RANK or all(map(weft.equal, found, each))
    dist.scatter(own, each if root == RANK else None, root)
    assert weft.equal(own, each[RANK])
    found = weft.empty(SIZE * RANK, 2, device=DEVICE)
    sent = weft.full((sum(range(SIZE)), 2), float(RANK), device=DEVICE)
    dist.all_to_all_single(found, sent, [RANK] * SIZE, list(range(SIZE)))
    assert found[:, 0].tolist() == [k for k in range(SIZE) for _ in range(RANK)]
    things = [{"rank": RANK}, "é"]
    dist.broadcast_object_list(things, root)
    assert things == [{"rank": root}, "é"]


def check_objects_go_to_each_rank_and_between_two():
    last = SIZE - 1
    own = [None]
    dist.scatter_object_list(own, ["x" * k for k in range(SIZE)] if last == RANK else None, last)
    assert own == ["x" * RANK]
    if SIZE > 1 and last == RANK:
        dist.send_object_list([{"from": RANK}, 2.5], 0)
    elif SIZE > 1 and RANK == 0:
        things = [None, None]
        assert dist.recv_object_list(things) == last and things == [{"from": last}, 2.5]


def check_groups():
    even = dist.new_group(range(0, SIZE, 2))
    own = weft.tensor([RANK + 1], device=DEVICE)
    dist.all_reduce(own, group=even)
    assert own.item() == (RANK + 1 if RANK % 2 else sum(range(1, SIZE + 1, 2)))
    assert dist.get_rank(even) == (-1 if RANK % 2 else RANK // 2)


def check_laziness_neither_drops_nor_reorders():
    own = weft.ones(5, device=DEVICE)
    for step in range(6):
        dist.all_reduce(own * 3)  # No one reads this.
        first, second = own + RANK, own * 2
        works = [dist.all_reduce(x, async_op=True) for x in (first, second)]
        for work in works if RANK % 2 else works[::-1]:
            work.wait()
        own = (second - first + sum(range(SIZE))) / SIZE
        if step % SIZE == RANK:
            assert own.sum().item() == 5
    assert own.tolist() == [1] * 5


def check_messages_by_tag_and_from_any_rank():
    if RANK > 0:
        for tag in (1, 2):
            dist.send(weft.tensor([10 * RANK + tag], device=DEVICE), 0, tag=tag)
    own = weft.tensor([0], device=DEVICE)
    for tag in [2] * (SIZE - 1) + [1] * (SIZE - 1) if RANK == 0 else []:
        assert 10 * dist.recv(own, tag=tag) + tag == own.item()


def check_derivatives():
    """Against one process that plays every rank."""
    f = dist.nn.functional
    cases = [
        (f.all_reduce, lambda each, k: sum(each)),
        (lambda x: f.broadcast(x, SIZE - 1), lambda each, k: each[-1]),
        (lambda x: weft.stack(f.all_gather(x)), lambda each, k: weft.stack(each)),
        (lambda x: f.reduce_scatter(x[0], x.unbind()), lambda each, k: sum(each)[k]),
        (lambda x: f.all_to_all_single(x, x), lambda each, k: weft.stack(each)[:, k]),
    ]
    for collective, model in cases:
        each = [x.requires_grad_() for x in operands(shape=(SIZE, 2))]
        own = each[RANK].detach().requires_grad_()
        ours = (collective(own).sin() * (RANK + 1)).sum()
        theirs = sum((model(each, k).sin() * (k + 1)).sum() for k in range(SIZE))
        for _ in range(2):
            [ours] = weft.autograd.grad(ours, own, create_graph=True)
            theirs = weft.autograd.grad(theirs, each, create_graph=True, materialize_grads=True)
            assert close(ours, theirs[RANK], 1e-4)
            ours, theirs = ours.square().sum(), sum(x.square().sum() for x in theirs)


def check_they_are_named_in_dumps_and_profiles():
    if SIZE > 1:
        with weft.Profiler() as profiler:
            total = dist.nn.all_reduce(weft.ones(3, device=DEVICE))
        assert "all_reduce" in profiler.table() and "all_reduce" in weft.dump(total + 1)


def check_a_mismatch_is_an_error_on_every_rank():
    own = weft.ones(2, device=DEVICE)
    if SIZE == 1:
        return
    with pytest.raises(
        RuntimeError, match=r"rank 0 is at all_reduce of \S+\[2\].*rank 1 at .*\[1\]"
    ):
        dist.all_reduce(own[:1] if RANK == 1 else own)
    with pytest.raises(RuntimeError, match="rank 0 is at barrier, and rank 1 at broadcast"):
        dist.broadcast(own, 0) if RANK else dist.barrier()
    index = weft.full((1,), RANK, device=DEVICE) * 7
    with pytest.raises((IndexError, RuntimeError), match="7" if RANK == 1 else "could not compute"):
        dist.all_reduce(own[index % 14 * (RANK == 1)])
    if RANK == 1:
        dist.send(own.long(), 0)
    if RANK == 0:
        with pytest.raises(RuntimeError, match="rank 1 sent .*, but the tensor is"):
            dist.recv(own, 1)
    dist.all_reduce(own)
    assert own.tolist() == [SIZE, SIZE]


def past_two_to_the_31_elements():
    count = 2**31 + 5
    own = weft.full((count,), RANK + 1, dtype=weft.uint8)
    dist.all_reduce(own)
    assert own.amin() == own.amax() == 3
    dist.broadcast(own.add_(RANK), 1)
    assert own.amin() == own.amax() == 4
    dist.recv(own, 1) if RANK == 0 else dist.send(own.add_(1), 0)
    assert own.amin() == own.amax() == 5
    own = own[:-1]
    half = weft.empty(count // 2, dtype=weft.uint8)
    dist.reduce_scatter_tensor(half, own)
    dist.all_gather_into_tensor(own, half.add_(RANK))
    assert own.view(2, -1).amin(1).tolist() == own.view(2, -1).amax(1).tolist() == [10, 11]


run(globals())
