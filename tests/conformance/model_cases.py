"""More of the tensor model: autograd, errors, spellings, layouts and text. Run with cases.py."""

import copy
import operator

import numpy as np


def _outcome(call):
    """The result, or the type of exception, with PyTorch's NotImplementedError as its base."""
    try:
        result = call()
        if hasattr(result, "tolist"):
            result.tolist()
        return result
    except Exception as error:
        return type(error).__name__.replace("NotImplementedError", "RuntimeError")


def _grid(T, *shape):
    return T.arange(float(np.prod(shape))).reshape(shape)


def _text(*items):
    return [repr(item).replace("weft.", "torch.") for item in items]


def error_types(T):
    x = _grid(T, 2, 3)
    calls = [
        lambda: x[2], lambda: x[0, 0, 0], lambda: x[T.tensor([5])], lambda: x[:, [0, -4]],
        lambda: x[T.tensor([0.5])], lambda: x[1.5], lambda: x[::-1], lambda: x[::0],
        lambda: x[T.tensor([True])], lambda: x[[0, 1], [0, 1, 2]], lambda: x.sum(2),
        lambda: x.size(5), lambda: x.view(4), lambda: x + T.ones(2), lambda: x + "a",
        lambda: x + None, lambda: x.add("a"), lambda: x.sum(dims=0), lambda: len(x[0, 0]),
        lambda: list(x[0, 0]), lambda: bool(x), lambda: x.item(), lambda: x @ x,
        lambda: x.gather(1, T.tensor([[3]])), lambda: x.index_select(0, T.tensor([2])),
        lambda: T.tensor([1, 2]) // T.tensor([1, 0]), lambda: T.tensor([1]) % 0,
        lambda: T.zeros(-1), lambda: T.zeros(2.0), lambda: T.zeros(2**40, 2**40),
        lambda: T.zeros(2, dtype="float"), lambda: T.randint(3, 5), lambda: T.cat(x),
        lambda: T.tensor([[1, 2], [3]]), lambda: T.tensor("12"), lambda: T.from_numpy([1]),
        lambda: T.from_numpy(np.arange(3)[::-1]), lambda: T.from_numpy(np.array(["a"])),
        lambda: x.bfloat16().numpy(), lambda: T.device("gpu"), lambda: range(x[0, 0]),
        lambda: T.tensor([300], dtype=T.uint8), lambda: T.tensor([1]).requires_grad_(),
        lambda: x.flip(0, 0), lambda: x.topk(4), lambda: T.einsum("ij,jk", x, x),
    ]  # fmt: skip
    return {str(k): _outcome(call) for k, call in enumerate(calls)}


def keywords_and_loose_sizes(T):
    x = _grid(T, 2, 3)
    n = T.tensor(2)
    return [
        T.sum(input=x, axis=1, keepdims=True),
        x.sum(dim=None),
        x.mean((0, 1)),
        x.permute(1, 0),
        x.reshape(n, -1),
        x.view(np.int64(3), 2),
        T.zeros(size=(1, 2)),
        T.ones(x.shape[1:]),
        T.zeros(2, dtype=float),
        x.var(unbiased=False),
        x.std(0, False),
        x.var(1, correction=0),
        x.norm(),
        x.norm(dim=1),
        T.norm(x, p=1),
        x.norm("fro"),
        x.clamp(max=2),
        x.sort(stable=True),
        x.max(1, keepdim=True),
        T.max(x, x.flip(0)),
        T.where(x > 2),
        x.where(x > 2, 0.0),
        T.where(x > 2, 1, 0),
        x * np.float32(2),
        np.float64(2) * x,
        x.split([1, 2], 1),
        T.einsum("ij,kj->ik", x, x),
        T.einsum("...j->...", [x]),
        x.new_tensor([1]),
        x.round(decimals=-1),
        T.arange(start=1, end=3),
        T.full((2,), n),
        x.repeat_interleave(2),
        T.add(1, 2),
        T.repeat_interleave(T.tensor([2, 0, 1])),
        x.is_pinned(),
        (x.half() ** 1.7).tolist(),
        isinstance((1,) + x.shape, T.Size),
        x.T,
        x.mT,
        x.to("cpu", T.int32),
        x.to(dtype=T.int8, copy=True),
        x.flatten().topk(2).indices,
    ]


def out_arguments(T):
    x, out = _grid(T, 2, 2), T.empty(0)
    pair = T.empty(0), T.empty(0, dtype=T.int64)
    T.max(x, 0, out=pair)
    return [T.matmul(x, x, out=out) is out, out, pair, T.add(x, 1, out=x)]


def python_protocols(T):
    x = _grid(T, 2, 2)
    one = T.tensor(3)
    twin = copy.deepcopy(x.requires_grad_())
    return [
        int(one),
        float(one),
        complex(one),
        [0, 1, 2, 3][one],
        f"{one / 7:.2f}",
        f"{one}",
        3 in x,
        9 in x,
        {x: 1}[x],
        operator.eq(x, None),
        x != "a",
        sum(x),
        reversed(x),
        twin,
        twin.requires_grad,
        x.contiguous() is x,
        x.shape.numel(),
        x.shape[::-1],
        x.shape == (2, 2),
        str(x.device),
        x.device == T.device("cpu"),
        T.device("cuda", 1).index,
        abs(-x),
        2**one,
        7 // one,
        7 % one,
        1 << one,
        np.ones(2) + T.ones(2),
        T.ones(2) + np.ones(2),
        np.asarray(one, dtype=float),
        T.finfo(T.half).max,
        T.finfo().eps,
        T.finfo(T.bfloat16).tiny,
        T.iinfo(T.int8).min,
        T.result_type(one, 1.0),
        T.promote_types(T.uint8, T.int8),
        T.int8.is_signed,
    ]


def tensors_from_mixed_data(T):
    data = [
        [T.tensor(1), T.tensor(2.5)],
        [np.ones(2), np.zeros(2)],
        np.float64(2),
        [np.int32(1)],
        range(3),
        [],
        [[], []],
        (True, 2),
        np.arange(6).reshape(2, 3).T,
        np.zeros((0, 2)),
        2**62,
        [1, 2j],
        np.array(True),
        np.ones(2, np.float16),
        np.ones(1, np.complex64),
    ]
    array = np.zeros(2, np.float32)
    T.as_tensor(array).add_(1)
    return [
        [T.tensor(x) for x in data],
        T.tensor(data[8]).stride(),
        array,
        T.tensor([1.7], dtype=T.int8),
    ]


def older_constructors(T):
    x = T.LongTensor([[2**60 + 1, 2]])
    made = [x, T.FloatTensor([1]), T.BoolTensor([0]), x.type(T.DoubleTensor), T.Tensor(x)]
    return [
        made,
        T.IntTensor(2, 3).shape,
        isinstance(x, T.LongTensor),
        isinstance(x, T.FloatTensor),
    ]


def subscripts(T):
    x = _grid(T, 2, 3, 4)
    i = T.tensor([[0], [1]])
    keys = [
        (0, slice(None), [1, 2]),
        (i, slice(None), i.T),
        (..., i),
        (None, i, None),
        True,
        False,
        (slice(None), x[0] > 5),
        (x[:, 0, 0] > 1, 1),
        [],
        ([], 0),
        (T.tensor(1), T.tensor([0])),
        np.array([1, 0]),
        [True, False],
        (slice(T.tensor(1), None),),
        (i.int(),),
        (),
        (1, ..., None),
        (slice(-(10**30), 10**30),),
        (T.tensor(True), 1),
    ]
    read = [x[key] for key in keys]
    written = []
    for key in keys:
        for value in (7, -x[key]):
            written.append(x.clone())
            written[-1][key] = value
    return [read, [y.stride() for y in read if min(y.shape) > 1], written]


def memory_formats(T):
    x = _grid(T, 2, 3, 4, 5).contiguous(memory_format=T.channels_last)
    made = [
        x,
        x + 1,
        x.clone(),
        x.contiguous(),
        T.cat([x, x], 1),
        x.half(),
        T.zeros_like(x),
        x.to(memory_format=T.contiguous_format),
        T.empty(2, 3, 4, 5, memory_format=T.channels_last),
        x.flip(1),
        x.sort(1)[0],
        x.roll(1, 2),
        T.empty_strided((2, 3), (1, 2)),
    ]
    return [[y.stride(), y.is_contiguous(memory_format=T.channels_last)] for y in made]


def strides_of_short_dims_steer_a_broadcast(T):
    row = _grid(T, 4, 1).t().unsqueeze(0)
    results = [row * _grid(T, 4, 1), row * 2, row + row, T.einsum("iji->j", row.mT.int())]
    return [results, [y.stride() for y in results]]


def complex_parts_are_views_with_gradients(T):
    x = _grid(T, 3, 2).requires_grad_()
    z = T.view_as_complex(x * 1)
    z.imag.mul_(2)
    z[1] = 1j
    w = T.tensor([1 + 2j, -3j], requires_grad=True)
    w.register_hook(lambda g: g * 1j)
    ((z * z).abs().sum() + (w.exp() / w.conj()).real.sum() + w.prod().angle()).backward()
    array = np.zeros(2, np.complex64)
    T.from_numpy(array).imag = T.tensor([1.0, 2.0])
    return [z, x.grad, w.grad, array, T.polar(x[0], x[1]), list(z.detach().storage().tolist())]


def quantised_tensors(T):
    x = _grid(T, 3, 4) / 3 - 2
    out = []
    for dtype in (T.qint8, T.quint8, T.qint32):
        q = T.quantize_per_tensor(x, 0.01, 10, dtype)
        out += [q.int_repr(), q.dequantize(), q.t()[1].dequantize(), q.clone().q_scale()]
        out += [q.q_zero_point(), q.is_quantized, q.t().reshape(-1).int_repr(), q[0, 1].item()]
        out += [_outcome(lambda q=q: q + q), _text(q.dtype)]
    return out


def writes_through_overlapping_and_resized_views(T):
    x = _grid(T, 7)
    x.unfold(0, 3, 2)[1:].fill_(-1)
    y = _grid(T, 4)
    view = y[2:]
    y.resize_(6)[4:] = 9
    view.add_(1)
    turned = _grid(T, 2, 3).requires_grad_()
    product = (turned * 2).t_().unsqueeze_(0)
    (product * _grid(T, 3, 2)).sum().backward()
    return [x, y, product, turned.grad]


def custom_functions(T):
    seen = []

    class ScaledCube(T.autograd.Function):
        @staticmethod
        def forward(ctx, x, scale, other):
            ctx.scale = scale
            square = x * x
            ctx.save_for_backward(x, square)
            ctx.mark_non_differentiable(order := x.argsort())
            return square * x * scale, square, order, "note"

        @staticmethod
        def backward(ctx, grad, square_grad, *_):
            x, square = ctx.saved_tensors
            seen.append([ctx.needs_input_grad, square_grad.detach()])
            return 3 * square * ctx.scale * grad + 2 * x * square_grad, None, None

    class DoubleInPlace(T.autograd.Function):
        @staticmethod
        def forward(x):
            return x.mul_(2)

        @staticmethod
        def setup_context(ctx, inputs, output):
            ctx.mark_dirty(inputs[0])

        @staticmethod
        def backward(ctx, grad):
            return grad * 5

    x = T.tensor([1.0, -2.0], requires_grad=True)
    y, _, order, note = ScaledCube.apply(x, 2.0, T.ones(1))
    (slope,) = T.autograd.grad(y.sum(), x, create_graph=True)
    (curve,) = T.autograd.grad(slope.sum(), x)
    base = x * 1
    DoubleInPlace.apply(base[1:])
    base.sum().backward()
    again = _outcome(lambda: y.sum().backward())
    return [y, order, note, slope, curve, seen, base, x.grad, _text(y), again]


def gradient_bookkeeping(T):
    a, b = T.ones(2, requires_grad=True), T.full((2,), 3.0, requires_grad=True)
    middle = a * b
    handle = middle.register_hook(lambda g: g * 10)
    middle.sum().backward(retain_graph=True, inputs=[a])
    first = [a.grad.clone(), b.grad]
    handle.remove()
    T.autograd.backward([middle.sum(), middle], [None, T.ones(2)])
    kept = a.grad
    a.grad = None
    b.data = T.zeros(2)
    with T.no_grad(), T.enable_grad():
        tracked = (a * 2).requires_grad
    T.set_grad_enabled(False)
    off = T.is_grad_enabled()
    T.set_grad_enabled(True)
    unused = T.autograd.grad((a * a).sum(), [a, b], allow_unused=True)
    untracked = T.no_grad()(lambda: a * 2)().requires_grad
    bad_grad = _outcome(lambda: setattr(a, "grad", T.ones(3)))
    return [
        first,
        kept,
        a.grad,
        b,
        b.grad,
        b.grad is b.grad,
        tracked,
        off,
        unused,
        untracked,
        bad_grad,
    ]


def ops_that_save_nothing_go_backward_twice(T):
    x = _grid(T, 2, 2).requires_grad_()
    results = [
        x.mean(),
        x.tril(),
        x % 3,
        x.sign(),
        T.add(x, x, alpha=2),
        x.cumsum(0),
        x.flip(0),
        x.repeat(2, 1),
        x.half(),
        1 - x,
        x * 2,
        x.exp(),
    ]
    for y in results:
        y.sum().backward()
    return [[_outcome(lambda y=y: y.sum().backward()) for y in results], x.grad]


def half_precision_gradients(T):
    out = []
    for dtype in (T.float16, T.bfloat16):
        x = (_grid(T, 4, 3) / 4).to(dtype).requires_grad_()
        ((x @ x.T).sum() + (x * x)[[0, 0, 2]].sum() + x.cumsum(0).amax()).backward()
        out.append(x.grad)
    return out


def long_sorts_and_scans(T):
    x = (T.arange(3000) * 7919 % 1013 - 500).reshape(3, 1000)
    holes = x.float() / 4
    holes[:, ::97] = float("nan")
    holes[:, 5::101] = -0.0
    out = [x.cumsum(1), x.float().cumsum(0), x.view(-1).topk(20)[0], (x > 0).nonzero()]
    for y in (x, x.to(T.int8), x > 0, holes, holes.half(), holes.double().T):
        out += [y.sort(stable=True), y.sort(dim=0, descending=True, stable=True)]
    return out


def printing(T):
    x = T.ones(2, requires_grad=True)
    shown = _text(
        T.tensor([1 + 2j, -0.5j]),
        _grid(T, 2, 2, 2),
        _grid(T, 40, 40) / 7,
        T.arange(30),
        x * 2,
        x.sum(),
        x.mean(),
        x.exp(),
        x[0],
        T.tensor([float("nan"), float("-inf"), 1]),
        T.tensor([0.1]).half(),
        T.zeros(0, dtype=T.int64),
        T.ones(2, dtype=T.cdouble),
        T.tensor([1e5, 1.0]),
        T.tensor([True, False]),
        T.device("cuda:1"),
        T.zeros(12, 1, 100).int(),
    )
    T.set_printoptions(precision=2, sci_mode=False, linewidth=30, threshold=5, edgeitems=2)
    try:
        return shown + _text(_grid(T, 9) / 1e5, _grid(T, 5) / 3)
    finally:
        T.set_printoptions(profile="default")
