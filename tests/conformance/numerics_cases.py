"""Values and gradients at the ends of a dtype's range, where a careless formula goes wrong.

The comparison has an absolute tolerance, so a tiny result is first divided by its expected size.
"""

import numpy as np

INF = float("inf")
NAN = float("nan")


def _noise(T, *shape, dtype="float32"):
    values = np.random.RandomState(0).randn(*shape)
    return T.from_numpy(values).clone().to(getattr(T, dtype))


def _gradients(T, function, *inputs, upstream=1.0):
    leaves = [x.detach().clone().requires_grad_() for x in inputs]
    result = function(*leaves)
    return list(T.autograd.grad(result, leaves, T.ones_like(result) * upstream))


def _second_gradients(T, function, *inputs):
    leaves = [x.detach().clone().requires_grad_() for x in inputs]
    first = T.autograd.grad(function(*leaves).abs().sum(), leaves, create_graph=True)
    return list(T.autograd.grad(sum((g.abs() ** 2).sum() for g in first), leaves))


def _as_in_float32(T, function, x, upstream=1.0):
    """PyTorch's own 16-bit gradient may round at each step, so its float32 one stands in."""
    working = x.float() if T.__name__ == "torch" else x
    return _gradients(T, function, working, upstream=upstream)[0].to(x.dtype)


# 16-bit floats.


def half_softmax_gradient_under_loss_scaling(T):
    """The difference between a gradient and the weighted mean of all overflows float16."""
    upstream = T.tensor([6e4, -6e4, -6e4, -6e4]).half()
    return _gradients(T, lambda x: x.softmax(0), T.zeros(4).half(), upstream=upstream)


def half_extremes_with_more_ties_than_a_half_can_count(T):
    x = T.zeros(2, 1 << 17).half()
    reductions = [T.min, lambda y: y.amax(1), lambda y: y.amin(), lambda y: y.norm(INF, 1)]
    return [_as_in_float32(T, reduce, x + 1, 2048.0)[0, :3] for reduce in reductions]


def half_product_gradients_that_fit(T):
    """The product overflows float16, but not the product of all factors but one."""
    x = T.tensor([300.0, 400.0, 2.0, 50.0]).half()
    return [_as_in_float32(T, f, x, 2.0**-10) for f in (T.prod, lambda y: y.cumprod(0))]


def half_scatter_maximum_with_many_ties(T):
    def largest(x):
        index = T.zeros(len(x), dtype=T.int64)
        return x.new_zeros(1).scatter_reduce(0, index, x, "amax", include_self=False)

    return _as_in_float32(T, largest, T.ones(1 << 17).half(), 2048.0)[:3]


def half_scatter_mean_of_a_sum_that_overflows(T):
    def mean(x):
        index = T.zeros(len(x), dtype=T.int64)
        return x.new_zeros(1).scatter_reduce(0, index, x, "mean", include_self=False)

    x = T.full((1 << 17,), 3.0).half()
    value = mean(x.float() if T.__name__ == "torch" else x).half()
    return [value, _as_in_float32(T, mean, x, 2048.0)[:3]]


def half_embedding_scaled_by_a_large_count(T):
    def look_up(table):
        tokens = T.zeros(1 << 17, dtype=T.int64)
        return T.nn.functional.embedding(tokens, table, scale_grad_by_freq=True)

    return _as_in_float32(T, look_up, T.ones(2, 3).half())


def half_padding_gradient_whose_parts_overflow(T):
    """The two borders' sums overflow with opposite signs."""
    upstream = T.tensor([[4e4, 4e4, 8.0, -4e4, -4e4]]).half()
    return _as_in_float32(
        T, lambda x: T.nn.functional.pad(x, (2, 2), "replicate"), T.ones(1, 1).half(), upstream
    )


def half_composite_ops_round_once(T):
    F = T.nn.functional
    x = T.tensor([6e4, -5e4, 4e4]).half()
    working = x.float() if T.__name__ == "torch" else x
    return [
        F.normalize(working, dim=0).half(),
        F.l1_loss(working, working * T.tensor([-1, 1, 1])).half(),
    ]


def half_products_round_once(T):
    """Each matrix's share of the gradient overflows float16, as does the first product."""
    batch = T.tensor([300.0, -300.0, 1.0]).reshape(3, 1, 1)
    x = T.full((2, 2), 300.0).half()
    working = x.float() if T.__name__ == "torch" else x
    return [
        _as_in_float32(T, lambda y: y @ batch.to(y.dtype), T.ones(1, 1).half(), 400.0),
        T.einsum("ij,jk,kl->il", working, working, working / 4800).half(),
    ]


# Masks.


def overall_extremes_select_their_gradient(T):
    ties = T.tensor([[4.0, 0.0], [0.0, 9.0]])
    with_nans = T.tensor([1.0, NAN, 3.0, NAN])
    return [
        _gradients(T, extreme, x, upstream=upstream)
        for extreme in (T.max, T.min)
        for x in (ties, with_nans)
        for upstream in (1.0, INF, NAN)
    ]


def product_gradients_past_zeros(T):
    """The factors that are not 0 overflow, even in float64."""
    rows = T.full((2, 400), 10.0, dtype=T.float64)
    rows[:, 1] = 0
    rows[:, 3] = 0
    rows[1, 0] = 0
    return [
        _gradients(T, lambda x: x.cumprod(1), rows),
        _gradients(T, T.prod, rows[0]),
        _gradients(T, T.prod, rows[0, :6], upstream=INF),
    ]


def extreme_norms_pass_over_a_nan(T):
    x = T.tensor([1.0, NAN, -3.0])
    return [_gradients(T, lambda y, p=p: y.norm(p), x) for p in (INF, -INF)]


def angle_of_reals_is_flat(T):
    return _gradients(T, T.angle, T.tensor([1.0, NAN, -3.0]))


def infinite_gradients_keep_their_sign(T):
    F = T.nn.functional
    x = T.tensor([-3.0, -0.5, 0.25, 4.0])
    functions = [
        F.logsigmoid,
        F.silu,
        F.gelu,
        lambda y: F.gelu(y, approximate="tanh"),
        lambda y: T.lerp(y, T.ones(4), 0.25),
        lambda y: F.binary_cross_entropy_with_logits(y, T.ones(4), reduction="none"),
        lambda y: F.binary_cross_entropy(y.sigmoid(), T.full((4,), 0.3), reduction="none"),
        T.var,
        T.std,
    ]
    return [_gradients(T, function, x, upstream=INF) for function in functions]


def smooth_loss_passes_nan_to_its_gradient(T):
    x = T.tensor([NAN, INF, 0.5, -3.0])
    return _gradients(T, lambda y: T.nn.functional.smooth_l1_loss(y, T.zeros(4)), x)


# Cancellation.


def saturated_elu_keeps_a_gradient(T):
    return _gradients(T, T.nn.functional.elu, T.tensor([-12.0, -20.0, -60.0]))[0].log()


def weighted_logits_keep_a_gradient(T):
    def loss(x):
        return T.nn.functional.binary_cross_entropy_with_logits(
            x, T.zeros(3), T.full((3,), 2.0), pos_weight=T.full((3,), 5.0)
        )

    return _gradients(T, loss, T.tensor([-17.0, -30.0, -80.0]))[0].log()


def infinite_logits_have_a_gradient(T):
    loss = T.nn.functional.binary_cross_entropy_with_logits
    target = T.tensor([0.0, 1.0, 0.0, 1.0])
    return _gradients(T, lambda x: loss(x, target), T.tensor([INF, INF, -INF, -INF]))


def small_probabilities_have_a_loss(T):
    p = T.tensor([1e-8, 1e-12, 1e-30])
    return T.nn.functional.binary_cross_entropy(p, T.zeros(3), reduction="none") / p


def equal_values_have_no_spread(T):
    results = []
    for dtype in (T.float32, T.float64):
        levels = T.tensor([0.1, 60.1, -917.3, 3.3e20, 1.7e38, 7e-31], dtype=dtype)
        for length in (3, 7, 768, 50001):
            rows = levels.unsqueeze(1).repeat(1, length)
            columns = rows.t().contiguous()
            results += [rows.var(1) == 0, columns.std(0) == 0]
            results += [_gradients(T, lambda x: x.std(1), rows[:4])[0].abs().max()]
    return results


def equal_values_normalise_to_zero(T):
    """PyTorch folds the mean into a bias for batch and group norm, so its layer norm stands in."""
    F = T.nn.functional
    results = []
    for length in (7, 768, 50001):
        rows = T.tensor([0.1, 60.1, -917.3, 12345.678, 3.3e15]).unsqueeze(1).repeat(1, length)
        results.append(F.layer_norm(rows, (length,)))
        if T.__name__ == "torch":
            results += [results[-1]] * 2
        else:
            results.append(F.group_norm(rows.unsqueeze(1), 1).squeeze(1))
            results.append(F.batch_norm(rows.t().contiguous(), None, None, training=True).t())
    return results


def small_spread_around_a_large_mean(T):
    x = _noise(T, 3, 999) * 0.1 + 1e6
    return [x.var(1) * 100, x.std(0) * 10]


# Range.


def spreads_at_every_size(T):
    results = []
    for dtype in ("float32", "bfloat16"):
        for size in (1e-36, 1e-25, 1e18, 1e25, 5e37):
            x = _noise(T, 4, 250, dtype=dtype) * size
            results += [(x.std(dim).double() / size).to(x.dtype) for dim in (0, 1)]
    large = _noise(T, 4, 250) * 5e18
    return [results, large.var(1) / 1e37, T.complex(large, large.flip(1)).std(1) / 1e19]


def deviation_gradient_at_extreme_sizes(T):
    return [_gradients(T, T.std, _noise(T, 20) * size) for size in (1e-25, 1e25)]


def norm_gradient_at_extreme_sizes(T):
    x = _noise(T, 6)
    return [
        _gradients(T, T.norm, x * 1e15, upstream=1e-30)[0] * 1e30,
        _gradients(T, T.norm, x * 1e-15, upstream=1e30)[0] / 1e30,
        _gradients(T, lambda y: y.norm(-1), x * 1e12, upstream=1e30)[0] / 1e30,
    ]


def scaled_terms_take_a_large_gradient(T):
    x, y = T.tensor([0.3]), T.tensor([1e12])
    return [
        _gradients(T, lambda a: T.addcmul(x, a, y, value=1e-6), x, upstream=1e30),
        _gradients(T, lambda a: T.addcdiv(x, a, 1 / y, value=1e-6), x, upstream=1e30),
    ]


def log_sum_beside_an_infinity(T):
    return _gradients(T, lambda x: x.logsumexp(0), T.tensor([INF, 100.0, 1.0]))


def norm_of_one_element(T):
    x = T.tensor([[1e30], [-1e-30]])
    return [T.linalg.vector_norm(x, order, 1) / x[:, 0] for order in (2, 3, -2)]


def products_of_large_and_small_factors_in_turn(T):
    results = []
    for dtype, large in ((T.float32, 2.0**100), (T.float64, 2.0**900), (T.complex64, 2.0**100)):
        pair = T.tensor([large, 1 / large], dtype=dtype)
        results += [pair.repeat(2).prod(), T.diag(pair.repeat(101)).diagonal().prod()]
        results += [T.linalg.det(T.diag(pair.repeat(40)))]
    return results


def scattered_factors_that_overflow_without_their_target(T):
    def multiply(factors):
        return T.tensor([1e-30]).scatter_reduce(0, T.zeros(2, dtype=T.int64), factors, "prod")

    return _gradients(T, multiply, T.tensor([1e30, 2e30]))


def running_products_that_leave_the_range(T):
    x = T.tensor([1e-30, 1e-30, 1e30, 1e30, 1e30, 1e30, 1e-30, 1e-30])
    return [x.cumprod(0)[3::4], x.unsqueeze(1).repeat(1, 20).cumprod(0)[3::4]]


def inverse_square_gradient_at_extreme_sizes(T):
    x = T.tensor([1e-11, 1e11, -1e-11])
    slopes = _gradients(T, lambda y: y**-2, x)[0]
    return [slopes * x**3, _gradients(T, lambda y: y**-2, T.tensor([0.0, INF]))]


def saturated_activations_pass_a_large_gradient(T):
    F = T.nn.functional
    x = T.tensor([1e12, -1e12])
    functions = (F.silu, F.gelu, lambda y: F.gelu(y, approximate="tanh"))
    return [_gradients(T, function, x, upstream=1e30) for function in functions]


def complex_gradients_where_the_formulas_branch(T):
    z = T.tensor([0, -2, 1e-200j, 1e200 + 1j], dtype=T.complex128)
    return [
        _gradients(T, T.log1p, z),
        _gradients(T, T.log, z[1:])[0] * z[1:].conj(),
        _gradients(T, T.atanh, z[:3]),
        _gradients(T, T.div, z[1:], z[1:])[1] * z[1:].conj(),
    ]


def complex_values_that_vanish(T):
    z = T.tensor([1 + 2j, -3j])
    huge = T.tensor([-1e20 + 0j, 1e20j])
    return [z / T.tensor([INF, -INF]), huge[:1].sigmoid(), huge**-2, _gradients(T, T.atan, huge)]


def singular_complex_determinant_has_a_gradient(T):
    """With a rank that is short by two, every cofactor is 0, and PyTorch agrees."""
    return _gradients(T, T.linalg.det, T.diag(T.tensor([2 + 1j, 0, 0])))


def own_derivatives_differentiate_again(T):
    F = T.nn.functional
    x, y = _noise(T, 2, 5, dtype="float64")
    z = T.complex(x, y)
    functions = [T.sqrt, T.exp, T.exp2, T.expm1, T.log, T.log2, T.log10, T.log1p, T.sigmoid]
    functions += [T.sin, T.cos, T.tan, T.sinh, T.cosh, T.tanh, T.std, T.var, T.norm]
    functions += [T.asin, T.acos, T.atan, T.asinh, T.acosh, T.atanh]

    def logit_loss(logits, target):
        boost = T.full_like(x, 3)
        return F.binary_cross_entropy_with_logits(logits, target, pos_weight=boost)

    results = [_second_gradients(T, function, z) for function in functions]
    results += [_second_gradients(T, f, z, z.flip(0)) for f in (T.div, T.pow)]
    results += [_second_gradients(T, T.lerp, z, z.flip(0), z * 0.5)]
    results += [_second_gradients(T, logit_loss, x, y.sigmoid())]
    return [[g.to(T.complex64) for g in gradients] for gradients in results]
