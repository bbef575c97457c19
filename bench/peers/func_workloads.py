"""The race's transforms: `T.func` is `torch.func`, `weft.func`, or JAX's under the same names."""

from __future__ import annotations

from typing import Any

from suite import Normal, dense, workload

Tensor = Any
Outputs = tuple[Tensor, ...]


def layers(*widths: int, copies: tuple[int, ...] = ()) -> list[Normal]:
    """A weight and a bias for each."""
    return [
        each
        for m, n in zip(widths, widths[1:], strict=False)
        for each in (Normal(*copies, m, n, scale=m**-0.5), Normal(*copies, n, scale=0.1))
    ]


def mlp(T: Any, weights: Outputs, x: Tensor) -> Tensor:
    for weight, bias in zip(weights[:-2:2], weights[1:-2:2], strict=True):
        x = T.tanh(x @ weight + bias)
    return x @ weights[-2] + weights[-1]


@workload(
    "transforms",
    Normal(64, 1, 28, 28),
    Normal(64, 10),
    Normal(16, 1, 3, 3, scale=0.3),
    Normal(32, 16, 3, 3, scale=0.08),
    *layers(32 * 6 * 6, 64, 10),
    tolerance=1e-4,
)
def per_sample_gradients(T: Any, images: Tensor, targets: Tensor, *weights: Tensor) -> Outputs:
    def loss(own: Outputs, image: Tensor, target: Tensor) -> Tensor:
        x = T.tanh(T.conv2d(T.unsqueeze(image, 0), own[0], stride=2))
        x = T.tanh(T.conv2d(x, own[1], stride=2))
        error = mlp(T, own[2:], T.reshape(x, (-1,))) - target
        return T.sum(error * error)

    return tuple(map(dense, T.func.vmap(T.func.grad(loss), (None, 0, 0))(weights, images, targets)))


@workload("transforms", Normal(32, 64), *layers(64, 256, 256, 32), tolerance=1e-4)
def jacobians(T: Any, x: Tensor, *weights: Tensor) -> Outputs:
    return (dense(T.func.vmap(T.func.jacrev(lambda own: mlp(T, weights, own)))(x)),)


@workload("transforms", Normal(128, 256), *layers(256, 256, 256, 10) * 2, tolerance=1e-4)
def hessian_vector(T: Any, x: Tensor, *both: Tensor) -> Outputs:
    def loss(weights: Outputs) -> Tensor:
        y = mlp(T, weights, x)
        return T.mean(T.log(T.sum(T.exp(y), -1)) - y[:, 0])

    return tuple(map(dense, T.func.jvp(T.func.grad(loss), (both[:6],), (both[6:],))[1]))


@workload(
    "transforms",
    Normal(64, 32),
    Normal(64, 4),
    *layers(32, 64, 64, 4, copies=(32,)),
    tolerance=1e-4,
)
def ensemble(T: Any, x: Tensor, target: Tensor, *weights: Tensor) -> Outputs:
    """The gradients of 32 networks."""

    def loss(own: Outputs) -> Tensor:
        error = mlp(T, own, x) - target
        return T.mean(error * error)

    return tuple(map(dense, T.func.vmap(T.func.grad(loss))(weights)))
