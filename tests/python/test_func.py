"""The transforms, against PyTorch's."""

import contextlib
import random

import numpy as np
import pytest
import torch
import weft
from weft import func


def arrays(T, nest):
    if isinstance(nest, dict):
        return arrays(T, list(nest.values()))
    if isinstance(nest, tuple | list):
        return [array for item in nest for array in arrays(T, item)]
    return [nest.detach().clone().numpy()] if isinstance(nest, T.Tensor) else [np.array(nest)]


def agree(case, *args):
    found, expected = (arrays(T, case(T, *args)) for T in (weft, torch))
    assert len(found) == len(expected) > 0
    for own, other in zip(found, expected, strict=True):
        np.testing.assert_allclose(own, other, rtol=1e-7, atol=1e-9, strict=True)


def numbers(T, *shape, seed=0):
    return T.tensor(np.random.default_rng([seed, *shape]).uniform(-1, 1, shape))


# Each takes two 3 x 3 matrices and gives one.
def written_row(T, a, b):
    own = a * b
    own[1] += b[0] * a[2]
    own.t()[0].mul_(0.5)
    return own


def written_diagonal(T, a, b):
    own = a * b + a
    own.diagonal().copy_(b[:, 1].sin())
    return own.reshape(9).flip(0).view(3, 3)


def padded_lookup(T, a, b):
    rows = T.nn.functional.embedding(T.tensor([2, 0, 2]), a, padding_idx=1)
    return rows * b


def without_gradient(T, a, b):
    return a * b.detach() + b


def convolved(T, a, b):
    return T.nn.functional.conv2d(a[None, None], b[None, None], padding=1)[0, 0]


def solved(T, a, b):
    """PyTorch's own `solve` fails its gradcheck of a tangent."""
    square = a @ a.t() + T.eye(3)
    return T.linalg.solve(square, b) if T is weft else T.linalg.inv(square) @ b


STEPS = [
    written_row,
    written_diagonal,
    padded_lookup,
    without_gradient,
    convolved,
    lambda T, a, b: a @ b,
    lambda T, a, b: (a * b).tanh(),
    lambda T, a, b: a.t() - b.sum(0),
    lambda T, a, b: T.softmax(a + b, 1),
    lambda T, a, b: T.nn.functional.gelu(a) * b,
    lambda T, a, b: T.logaddexp(a, b),
    lambda T, a, b: T.cat([a[:2], b[2:]]).cumsum(1),
    lambda T, a, b: a.gather(1, b.argsort(1)),
    lambda T, a, b: T.where(a > 0.1, a.exp(), b),
    solved,
    lambda T, a, b: a / a.var(1, keepdim=True).add(1) * b.amax(),
    lambda T, a, b: T.fft.fft(T.complex(a, b)).imag,
    lambda T, a, b: a.index_add(0, T.tensor([0, 0, 2]), b),
]


def random_function(T, draw):
    plan = [(draw.choice(STEPS), draw.randrange(k + 2), draw.randrange(k + 2)) for k in range(4)]

    def function(x, y):
        values = [x, y]
        for step, first, second in plan:
            values.append(step(T, values[first], values[second]))
        return (values[-1] + values[-2] * x).sin() + y

    return function


# Each makes another function of two matrices.
def mapped(T, f, draw):
    dims = draw.choice([(0, 0), (0, None), (None, 2), (1, 0)])

    def two(x, dim):
        return x if dim is None else T.stack([x, x.cos()], dim)

    return lambda x, y: T.vmap(f, dims, 1)(two(x, dims[0]), two(y, dims[1])).square().sum(1)


def closed_over(T, f, draw):
    return lambda x, y: T.vmap(lambda own: f(own, y * 2))(T.stack([x, -x])).mean(0)


def gradient(T, f, draw):
    argnum = draw.randrange(2)
    return T.func.grad(lambda x, y: f(x, y).square().sum() / 9, argnum)


def pulled(T, f, draw):
    return lambda x, y: sum(T.func.vjp(f, x, y)[1](x * y))


def pushed(T, f, draw):
    return lambda x, y: sum(T.func.jvp(f, (x, y), (y.cos(), x))) / 2


def rows(T, f, draw):
    return lambda x, y: T.func.jacrev(lambda own: f(own, y)[0])(x).square().mean(0)


def columns(T, f, draw):
    return lambda x, y: T.func.jacfwd(lambda own: f(x, y + own))(y[0]).square().mean(1)


def nested(T, seed):
    draw = random.Random(seed)
    f = random_function(T, draw)
    for _ in range(draw.randint(1, 3)):
        f = draw.choice([mapped, closed_over, gradient, pulled, pushed, rows, columns])(T, f, draw)
    x, y = (numbers(T, 3, 3, seed=2 * seed + k).requires_grad_(seed % 2 == 0) for k in range(2))
    result = f(x, y)
    if not x.requires_grad:
        return result, result.requires_grad
    return result, T.autograd.grad(result.sum() + (x + y).sum(), (x, y))


def test_random_programs_under_random_nestings(fuzz_rounds):
    for seed in range(30 * fuzz_rounds):
        print("seed", seed)
        with weft.ModeGuard("reference" if seed % 3 else "lazy"):
            agree(nested, seed)


def network(T, seed=0):
    model = T.nn.Sequential(
        T.nn.Conv2d(2, 4, 3),
        T.nn.GroupNorm(2, 4),
        T.nn.GELU(),
        T.nn.MaxPool2d(2),
        T.nn.Flatten(),
        T.nn.Linear(16, 3),
    ).double()
    model.load_state_dict(
        {k: numbers(T, *x.shape, seed=seed) for k, x in model.state_dict().items()}
    )
    return model


def per_sample_gradients(T):
    model = network(T)

    def loss(weights, x, label):
        return T.nn.functional.cross_entropy(
            T.func.functional_call(model, weights, x[None]), label[None]
        )

    weights = {name: x.detach() for name, x in model.named_parameters()}
    each = T.vmap(T.func.grad_and_value(loss), (None, 0, 0), chunk_size=3)
    return each(weights, numbers(T, 5, 2, 6, 6), T.tensor([0, 2, 1, 1, 0]))


def trained_ensemble(T):
    models = [network(T, seed) for seed in range(3)]
    weights, buffers = T.func.stack_module_state(models)
    x = numbers(T, 4, 2, 6, 6)
    y = T.vmap(lambda *state: T.func.functional_call(models[0], state, x))(weights, buffers)
    y.square().sum().backward()
    return y, [weight.grad for weight in weights.values()]


def running_statistics(T):
    norms = [T.nn.BatchNorm1d(3).double() for _ in range(2)]
    state = T.func.stack_module_state(norms)
    y = T.vmap(lambda own, x: T.func.functional_call(norms[0], own, x))(state, numbers(T, 2, 5, 3))
    return y, state


def containers(T):
    def f(pair, scale):
        return {"sum": pair["a"] * pair["b"][0].sum() * scale, "b": [pair["b"][0].sin()]}, pair[
            "a"
        ] + 1

    given = {"a": numbers(T, 2), "b": (numbers(T, 3),)}
    scale = numbers(T)
    batch = {"a": numbers(T, 2, 4), "b": (numbers(T, 3),)}
    return (
        T.func.jacrev(f, (0, 1), has_aux=True, chunk_size=2)(given, scale),
        T.func.jacfwd(f, (1, 0), has_aux=True)(given, scale),
        T.func.hessian(lambda own: f(own, scale)[0]["sum"].square().sum())(given),
        T.vmap(f, ({"a": 1, "b": None}, None), ({"sum": -1, "b": None}, 0))(batch, 2.0),
    )


def older_spellings(T):
    def f(x, y):
        return (x * y).sin().sum() * x[0]

    point, v = (
        (numbers(T, 3), numbers(T, 3, seed=1)),
        (numbers(T, 3, seed=2), numbers(T, 3, seed=3)),
    )
    F = T.autograd.functional
    x = numbers(T, 3).requires_grad_()
    return (
        F.jacobian(f, point),
        F.hessian(f, point),
        F.vjp(f, point),
        F.jvp(f, point, v),
        F.hvp(f, point, v),
        F.vhp(f, point, v),
        [F.jacobian(T.exp, x, create_graph=flag).requires_grad for flag in (False, True)],
        T.autograd.grad(x.exp().cumsum(0), x, numbers(T, 4, 3), is_grads_batched=True),
    )


def dual_numbers(T):
    ad = T.autograd.forward_ad
    model = network(T)
    with ad.dual_level():
        x = ad.make_dual(numbers(T, 1, 2, 6, 6), numbers(T, 1, 2, 6, 6, seed=1))
        with T.no_grad():
            y = model(x)
            z = T.zeros(2, 3, dtype=T.float64)
            row = z[1]
            z[1:] = y
        found = [ad.unpack_dual(each) for each in (y, row, model(x))]
        flags = x.requires_grad, y.requires_grad, ad.unpack_dual(y.detach()).tangent is None
    found[2].tangent.sum().backward()
    return found, flags, ad.unpack_dual(y).tangent is None, model[0].weight.grad


def grad_modes(T):
    w = numbers(T, 2).requires_grad_()

    def f(x):
        with T.no_grad():
            fixed = x * x
        return (x * fixed * w).sum()

    with T.no_grad():
        quiet = T.func.grad(f)(numbers(T, 2))
    tracked = T.func.grad(f)(numbers(T, 2))
    value, aux = T.func.grad_and_value(lambda x: (x.sum(), x * 2), has_aux=True)(numbers(T, 2))[1]
    return quiet, [y.requires_grad for y in (quiet, tracked, value, aux)]


def shared_weights_second_order(T):
    w = numbers(T, 3, 3).requires_grad_()

    def f(x):
        return T.nn.functional.silu(w @ x).logsumexp(0)

    laplacian = T.vmap(lambda x: T.func.hessian(f)(x).trace())(numbers(T, 5, 3))
    return laplacian, T.autograd.grad(laplacian.square().sum(), w)


def attention(T):
    def f(q, k):
        with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
            return (
                T.nn.functional.scaled_dot_product_attention(q, k, k, is_causal=True).square().sum()
            )

    q, k = numbers(T, 3, 2, 5, 4), numbers(T, 2, 5, 4)
    return T.vmap(T.func.grad(f, (0, 1)), (0, None))(q, k), T.func.jvp(
        T.func.grad(f), (q[0], k), (k, q[1])
    )


def own_function(T):
    class Cube(T.autograd.Function):
        """It is written in NumPy, so each transform needs its own rule."""

        @staticmethod
        def forward(x):
            return T.from_numpy(x.detach().numpy() ** 3)

        @staticmethod
        def setup_context(ctx, inputs, output):
            ctx.save_for_backward(*inputs)
            ctx.save_for_forward(*inputs)

        @staticmethod
        def backward(ctx, grad):
            return 5 * ctx.saved_tensors[0] * grad

        @staticmethod
        def jvp(ctx, tangent):
            return 7 * ctx.saved_tensors[0] * tangent

        @staticmethod
        def vmap(info, in_dims, x):
            return Cube.apply(x), in_dims[0]

    x = numbers(T, 4, 3)
    return (
        T.vmap(T.func.grad_and_value(lambda own: Cube.apply(own).sum()))(x),
        T.func.grad(lambda own: T.vmap(Cube.apply)(own).square().sum())(x),
        T.func.jvp(T.vmap(Cube.apply), (x,), (x.cos(),)),
    )


def empty_batch(T):
    return T.vmap(lambda x: (x * 2).sum(0))(numbers(T, 0, 3, 2))


@pytest.mark.parametrize("mode", ["lazy", "eager"])
@pytest.mark.parametrize(
    "case",
    [
        per_sample_gradients,
        trained_ensemble,
        running_statistics,
        containers,
        older_spellings,
        dual_numbers,
        grad_modes,
        shared_weights_second_order,
        attention,
        own_function,
        empty_batch,
    ],
)
def test_agrees_with_pytorch(case, mode):
    with weft.ModeGuard(mode):
        agree(case)


class Reversed(weft.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x.clone()

    @staticmethod
    def backward(ctx, grad):
        return -2 * grad


def test_derivatives_that_the_values_do_not_show():
    x = numbers(weft, 2, 3)
    assert func.jvp(Reversed.apply, (x,), (x,))[1].equal(-2 * x)
    assert func.grad(lambda own: func.vmap(Reversed.apply)(own).sum())(x).eq(-2).all()

    def rows(table):
        return weft.nn.functional.embedding(weft.tensor([0, 1]), table, padding_idx=1)

    assert func.jacfwd(rows)(x).equal(func.jacrev(rows)(x))
    assert func.jvp(rows, (x,), (x,))[1][1].eq(0).all()


def test_a_backward_that_hides_its_work_has_no_tangent():
    class Opaque(Reversed):
        @staticmethod
        def backward(ctx, grad):
            return grad.detach() * 2

    with pytest.raises(RuntimeError, match="OpaqueBackward: forward mode needs a jvp"):
        func.jvp(Opaque.apply, (weft.ones(2),), (weft.ones(2),))


def test_hooks_within_vmap_see_one_example():
    def f(x):
        y = x * 1
        y.register_hook(lambda grad: grad / grad.sum())
        return y

    x = weft.ones(2, 2, requires_grad=True)
    func.vmap(f)(x).backward(weft.tensor([[1.0, 3.0], [2.0, 2.0]]))
    assert x.grad.tolist() == [[0.25, 0.75], [0.5, 0.5]]


@pytest.mark.parametrize(
    "draw",
    [
        lambda x: weft.rand(50),
        lambda x: weft.randperm(50),
        lambda x: weft.nn.functional.dropout(x),
        lambda x: weft.zeros(50).normal_(),
        lambda x: weft.multinomial(x, 50, True),
    ],
)
@pytest.mark.parametrize("chunk_size", [None, 2])
def test_randomness(draw, chunk_size):
    x = weft.ones(2, 3, 50)

    def distinct(outer, inner):
        within = func.vmap(draw, randomness=inner, chunk_size=chunk_size)
        return len(
            {tuple(row) for row in func.vmap(within, randomness=outer)(x).flatten(0, 1).tolist()}
        )

    kinds = ["same", "different"]
    assert [distinct(outer, inner) for outer in kinds for inner in kinds] == [1, 3, 2, 6]
    with pytest.raises(RuntimeError, match="draws random numbers"):
        distinct("error", "same")


WEIGHT = weft.ones(3, requires_grad=True)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x.sum().item(), r"vmap: item\(\) needs the elements"),
        (lambda x: x if x[0] > 0 else -x, "vmap: .* needs the elements"),
        (lambda x: x.nonzero(), "nonzero: vmap: "),
        (lambda x: x.masked_select(x > 0), "masked_select: vmap: "),
        (lambda x: WEIGHT.detach().add_(x), "add_: vmap: cannot write"),
        (lambda x: (x * WEIGHT).sum().backward(), "Use func.grad"),
        (lambda x: weft.ones(2)[x.long() + 5], "out of"),
    ],
)
def test_what_vmap_refuses(function, message):
    with pytest.raises((RuntimeError, IndexError), match=message):
        func.vmap(function)(weft.ones(2, 3)).tolist()
    assert func.vmap(weft.sum)(weft.ones(2, 3)).tolist() == [3, 3]


@pytest.mark.parametrize("dtype", [weft.int64, weft.float64])
@pytest.mark.parametrize("space", [weft.linspace, weft.logspace])
def test_a_range_between_mapped_ends_rounds_as_one_between_numbers(space, dtype):
    starts, steps = weft.tensor([4.3, 15, 1], dtype=weft.float64), 15
    mapped = func.vmap(lambda start: space(start, 1, steps, dtype=dtype))(starts)
    assert mapped.tolist() == [space(x, 1, steps, dtype=dtype).tolist() for x in starts.tolist()]


def test_bad_arguments():
    x = weft.ones(2, 3)
    kept = []
    func.vmap(lambda own: kept.append(own) or own)(x)
    for call, message in [
        (lambda: kept[0] + 1, "used after it has returned"),
        (lambda: func.vmap(weft.add)(x, x.t()), "sizes 2 and 3"),
        (lambda: func.vmap(weft.add, (0, 0, 0))(x, x), "in_dims is not nested"),
        (lambda: func.vmap(weft.add)(x, 2), "in_dims has 0 for a int"),
        (lambda: func.vmap(weft.sin, 2)(x), "in_dims has 2"),
        (lambda: func.vmap(weft.sin, None)(x), "at least one tensor"),
        (lambda: func.vmap(weft.sin, 0, None)(x), "needs a dim in out_dims"),
        (lambda: func.vmap(weft.sin, randomness="any")(x), "randomness is 'any'"),
        (lambda: func.grad(weft.sin)(x), "0-d tensor"),
        (lambda: func.grad(weft.sum)(x.long()), "cannot differentiate by a tensor of int64"),
        (lambda: func.grad(weft.sum, 1)(x), "argnums is 1"),
        (lambda: func.jvp(weft.sin, (x,), (x[0],)), "but its tangent"),
    ]:
        with pytest.raises((RuntimeError, ValueError), match=message):
            call()


def test_a_shared_weight_gets_no_gradient_for_each_example():
    table, weight = (weft.ones(1000, 256, requires_grad=True) for _ in range(2))
    tokens = weft.arange(512)
    weft.eval(table, weight, tokens)
    weft.reset_stats()
    before = weft.stats().bytes_in_use
    func.vmap(lambda token: (weight @ table[token]).tanh().sum())(tokens).sum().backward()
    weft.eval(table.grad, weight.grad)
    assert weft.stats().peak_bytes - before < 10 * table.nbytes


def test_forward_mode_keeps_nothing():
    def simulate(x):
        for _ in range(3000):
            x = x.sin() + 0.01 * x
        return x

    x = weft.ones(1 << 14)
    weft.reset_stats()
    before = weft.stats().bytes_in_use
    weft.eval(*func.jvp(simulate, (x,), (x,)))
    assert weft.stats().peak_bytes - before < 100 * x.nbytes


def test_gradcheck():
    x = numbers(weft, 3).requires_grad_()
    z = weft.complex(x, x.cos()).detach().requires_grad_()
    modes = {"check_forward_ad": True, "check_batched_grad": True}
    assert weft.autograd.gradcheck(lambda a, b, k: (a.exp() * k, a * b), (x, z, 2), **modes)
    assert weft.autograd.gradgradcheck(weft.logcumsumexp, (x, 0), check_fwd_over_rev=True)
    assert not weft.autograd.gradcheck(Reversed.apply, x, raise_exception=False)
    with pytest.raises(weft.autograd.GradcheckError, match="is -2, but finite differences give"):
        weft.autograd.gradcheck(Reversed.apply, x)


@pytest.mark.parametrize("around", [contextlib.nullcontext, lambda: weft.ModeGuard("eager")])
def test_anomalies_name_their_op_and_line(around):
    x = weft.tensor([0.0, 2.0], requires_grad=True)

    def line_of(function):
        return f"test_func.py:{function.__code__.co_firstlineno + 1}"

    def forward():
        return ((x - 1) * 2).log().exp().sum()

    def backward():
        root = x.sqrt()
        return (root * 0).sum()

    with around(), weft.autograd.detect_anomaly():
        with pytest.raises(RuntimeError, match=f"log at {line_of(forward)}: the result has a NaN"):
            forward()
        with pytest.raises(RuntimeError, match=f"derivative of sqrt at {line_of(backward)} gives"):
            backward().backward()
        with pytest.raises(RuntimeError, match=r"acos at .*: the result has a NaN"):
            func.vmap(weft.acos)(x)
        weft.linalg.vector_norm(x * 0).backward()
        assert (x.masked_fill(x > 1, weft.nan) + weft.tensor(weft.nan)).isnan().all()
    assert not weft.is_anomaly_enabled()
    assert forward().isnan()
