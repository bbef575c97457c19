"""The speed suite: ordinary tensor programs, written the way a user types them.

Each takes a torch-like module `T` and its input tensors, and returns a tuple of tensors.
"""

from __future__ import annotations

import math
from typing import Any

import func_workloads  # noqa: F401 (it adds its workloads)
from suite import Normal, Uniform, dense, workload

Tensor = Any
Outputs = tuple[Tensor, ...]


def gelu(T: Any, x: Tensor) -> Tensor:
    return 0.5 * x * (1.0 + T.tanh(0.7978845608 * (x + 0.044715 * x * x * x)))


def softmax(T: Any, x: Tensor) -> Tensor:
    e = T.exp(x - T.amax(x, -1, keepdim=True))
    return e / T.sum(e, -1, keepdim=True)


def layer_norm(T: Any, x: Tensor, gain: Tensor, bias: Tensor) -> Tensor:
    centred = x - T.mean(x, -1, keepdim=True)
    return centred * T.rsqrt(T.mean(centred * centred, -1, keepdim=True) + 1e-5) * gain + bias


@workload("fusion", Normal(2048, 2048), Normal(2048))
def bias_gelu(T: Any, x: Tensor, bias: Tensor) -> Outputs:
    return (gelu(T, x + bias),)


@workload("fusion", Normal(4096, 4096), Normal(4096, 1), Normal(4096))
def broadcast_chain(T: Any, x: Tensor, column: Tensor, row: Tensor) -> Outputs:
    y = x * column + row
    return (T.where(y > 0.0, y * y + 1.0, 1.0 - 0.1 * y) * 0.5 - x,)


@workload("fusion", Uniform(5, 30, 1 << 20), Uniform(1, 100, 1 << 20), Uniform(0.25, 10, 1 << 20))
def black_scholes(T: Any, price: Tensor, strike: Tensor, years: Tensor) -> Outputs:
    rate, volatility = 0.02, 0.3
    spread = volatility * T.sqrt(years)
    d1 = (T.log(price / strike) + (rate + 0.5 * volatility**2) * years) / spread
    n1, n2 = (0.5 + 0.5 * T.erf(d * math.sqrt(0.5)) for d in (d1, d1 - spread))
    discounted = strike * T.exp(-rate * years)
    call = price * n1 - discounted * n2
    return call, call - price + discounted


@workload("fusion", Normal(8, 12, 256, 256), Normal(8, 1, 1, 256))
def masked_softmax(T: Any, scores: Tensor, mask: Tensor) -> Outputs:
    return (softmax(T, T.where(mask > -1.0, scores * 0.125, -1e9)),)


@workload("fusion", Normal(4096, 768), Normal(4096, 768), Normal(768), Normal(768))
def residual_norm(T: Any, x: Tensor, residual: Tensor, gain: Tensor, bias: Tensor) -> Outputs:
    return (layer_norm(T, x + residual, gain, bias),)


@workload("fusion", Normal(8192, 500))
def standardise_columns(T: Any, x: Tensor) -> Outputs:
    centred = x - T.mean(x, 0, keepdim=True)
    return (centred / T.sqrt(T.mean(centred * centred, 0, keepdim=True)),)


@workload("fusion", Normal(16384, 16), Normal(64, 16))
def nearest_centre(T: Any, points: Tensor, centres: Tensor) -> Outputs:
    offsets = T.unsqueeze(points, 1) - T.unsqueeze(centres, 0)
    return (T.amin(T.sum(offsets * offsets, -1), 1),)


@workload("layout", Normal(2048, 2048), Normal(2048, 2048))
def transpose_add(T: Any, x: Tensor, y: Tensor) -> Outputs:
    return (dense(T.transpose(x, 0, 1)) * 2.0 + y,)


@workload("layout", Normal(16, 12, 256, 64), Normal(16, 256, 768))
def merge_heads(T: Any, heads: Tensor, residual: Tensor) -> Outputs:
    return (T.reshape(dense(T.permute(heads, (0, 2, 1, 3))), (16, 256, 768)) + residual,)


@workload("layout", Normal(8, 512, 12, 64), Normal(512, 1, 32), Normal(512, 1, 32))
def rotary(T: Any, x: Tensor, cos: Tensor, sin: Tensor) -> Outputs:
    a, b = x[..., :32], x[..., 32:]
    return (T.cat([a * cos - b * sin, a * sin + b * cos], -1),)


def adam_functional(T: Any, w: Tensor, m: Tensor, v: Tensor, g: Tensor) -> Outputs:
    m, v = m * 0.9 + g * 0.1, v * 0.999 + g * g * 0.001
    return w - 0.001 * m / (T.sqrt(v) + 1e-8), m, v


@workload(
    "in-place",
    Normal(1 << 22),
    Normal(1 << 22),
    Uniform(0.1, 1, 1 << 22),
    Normal(1 << 22),
    mutated=3,
    functional=adam_functional,
)
def adam_step(T: Any, w: Tensor, m: Tensor, v: Tensor, g: Tensor) -> Outputs:
    m.mul_(0.9).add_(g, alpha=0.1)
    v.mul_(0.999).addcmul_(g, g, value=0.001)
    w.addcdiv_(m, v.sqrt().add_(1e-8), value=-0.001)
    return w, m, v


def neighbours(u: Tensor) -> Tensor:
    return 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])


def heat_functional(T: Any, u: Tensor) -> Outputs:
    for _ in range(10):
        u = u.at[1:-1, 1:-1].set(neighbours(u))
    return (u,)


@workload("in-place", Uniform(1, 2, 1024, 1024), mutated=1, functional=heat_functional)
def heat_stencil(T: Any, u: Tensor) -> Outputs:
    for _ in range(10):
        u[1:-1, 1:-1] = neighbours(u)
    return (u,)


@workload("overhead", Normal(16), Normal(16))
def tiny_chain(T: Any, x: Tensor, y: Tensor) -> Outputs:
    for _ in range(25):
        x = T.tanh(x * y + 0.5) - y
    return (x,)


@workload("autograd", Normal(4096, 768), Normal(768), Normal(768), differentiated=3)
def norm_gelu_backward(T: Any, x: Tensor, gain: Tensor, bias: Tensor) -> Outputs:
    y = gelu(T, layer_norm(T, x, gain, bias))
    return (T.mean(y * y),)


@workload("matmul", Normal(1024, 1024), Normal(1024, 1024))
def square_matmul(T: Any, a: Tensor, b: Tensor) -> Outputs:
    return (a @ b,)


@workload("matmul", Normal(512, 768), Normal(3072, 768, scale=0.03), Normal(3072))
def linear_gelu(T: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Outputs:
    return (gelu(T, x @ T.transpose(weight, 0, 1) + bias),)


@workload("matmul", *[Normal(2, 12, 512, 64)] * 3)
def attention(T: Any, q: Tensor, k: Tensor, v: Tensor) -> Outputs:
    return (softmax(T, q @ T.transpose(k, -1, -2) * 0.125) @ v,)


@workload(
    "training",
    Normal(784, 256, scale=0.03),
    Normal(256),
    Normal(256, 10, scale=0.06),
    Normal(10),
    Uniform(0, 1, 128, 784),
    Uniform(0, 0.2, 128, 10),
    differentiated=4,
)
def mlp_backward(
    T: Any, w1: Tensor, b1: Tensor, w2: Tensor, b2: Tensor, x: Tensor, target: Tensor
) -> Outputs:
    probabilities = softmax(T, T.tanh(x @ w1 + b1) @ w2 + b2)
    return (-T.mean(T.sum(target * T.log(probabilities), -1)),)


@workload(
    "training",
    Normal(256, 768, scale=0.05),
    Normal(256, 256, scale=0.05),
    Normal(256, 1024, scale=0.05),
    Normal(1024, 256, scale=0.03),
    Normal(256),
    Normal(256),
    Normal(8, 128, 256),
    differentiated=7,
)
def transformer_backward(
    T: Any,
    qkv: Tensor,
    out: Tensor,
    up: Tensor,
    down: Tensor,
    gain: Tensor,
    bias: Tensor,
    x: Tensor,
) -> Outputs:
    packed = T.reshape(layer_norm(T, x, gain, bias) @ qkv, (8, 128, 3, 8, 32))
    q, k, v = (T.transpose(packed[:, :, i], 1, 2) for i in range(3))
    mixed = softmax(T, q @ T.transpose(k, -1, -2) * 32**-0.5) @ v
    x = x + T.reshape(dense(T.transpose(mixed, 1, 2)), (8, 128, 256)) @ out
    x = x + gelu(T, layer_norm(T, x, gain, bias) @ up) @ down
    return (T.mean(x * x),)
