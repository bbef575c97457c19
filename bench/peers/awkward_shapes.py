"""A second suite for race.py (`--suite`): shapes that do not fall neatly on vectors and caches."""

from __future__ import annotations

from typing import Any

from suite import WORKLOADS, Normal, Uniform, dense, workload
from workloads import Outputs, Tensor, gelu, layer_norm, softmax

WORKLOADS.clear()


@workload("fusion", Normal(1237, 1531), Normal(1531))
def odd_gelu(T: Any, x: Tensor, bias: Tensor) -> Outputs:
    return (gelu(T, x + bias),)


@workload("fusion", Normal(200000, 10))
def short_softmax(T: Any, x: Tensor) -> Outputs:
    return (softmax(T, x),)


@workload("fusion", Normal(1000000, 3))
def unit_vectors(T: Any, x: Tensor) -> Outputs:
    return (x / T.sqrt(T.sum(x * x, -1, keepdim=True)),)


@workload("fusion", Normal(32, 50257))
def long_softmax(T: Any, x: Tensor) -> Outputs:
    return (softmax(T, x),)


@workload("fusion", Normal(64, 300, 200))
def middle_softmax(T: Any, x: Tensor) -> Outputs:
    e = T.exp(x - T.amax(x, 1, keepdim=True))
    return (e / T.sum(e, 1, keepdim=True),)


@workload("fusion", Normal(32, 64, 28, 28), Normal(64, 1, 1))
def batch_norm(T: Any, x: Tensor, gain: Tensor) -> Outputs:
    centred = x - T.mean(x, (0, 2, 3), keepdim=True)
    return (centred * T.rsqrt(T.mean(centred * centred, (0, 2, 3), keepdim=True) + 1e-5) * gain,)


@workload("fusion", Normal(32, 32, 56, 56))
def max_pool(T: Any, x: Tensor) -> Outputs:
    return (T.amax(T.reshape(x, (32, 32, 28, 2, 28, 2)), (3, 5)),)


@workload("fusion", Normal(1500, 3), Uniform(1, 2, 1500))
def gravity(T: Any, places: Tensor, masses: Tensor) -> Outputs:
    offsets = T.unsqueeze(places, 0) - T.unsqueeze(places, 1)
    inverse = T.rsqrt(T.sum(offsets * offsets, -1) + 0.1)
    return (T.sum(offsets * T.unsqueeze(inverse * inverse * inverse * masses, -1), 1),)


@workload("layout", Normal(12, 20, 24, 18, 30))
def rank_five_permute(T: Any, x: Tensor) -> Outputs:
    return (dense(T.permute(x, (3, 0, 4, 2, 1))) + 1.0,)


@workload("layout", Normal(1999, 2101), Normal(2101, 1999))
def odd_transpose(T: Any, x: Tensor, y: Tensor) -> Outputs:
    return (dense(T.transpose(x, 0, 1)) - y,)


@workload("layout", Uniform(0, 1, 16, 224, 224, 3), Normal(3, 1, 1))
def channels_first(T: Any, images: Tensor, mean: Tensor) -> Outputs:
    return (dense(T.permute(images, (0, 3, 1, 2))) - mean,)


@workload("layout", Normal(8, 12, 512, 64), Normal(512, 64), Normal(512, 64))
def rotate_half(T: Any, x: Tensor, cos: Tensor, sin: Tensor) -> Outputs:
    return (x * cos + T.cat([-x[..., 32:], x[..., :32]], -1) * sin,)


@workload("layout", Normal(4096, 300), Normal(4096, 212), Normal(512))
def uneven_cat(T: Any, a: Tensor, b: Tensor, gain: Tensor) -> Outputs:
    return (T.cat([a, b], 1) * gain + 1.0,)


@workload("matmul", Normal(1, 768), Normal(768, 3072, scale=0.03), Normal(3072, 768, scale=0.02))
def one_row_mlp(T: Any, x: Tensor, up: Tensor, down: Tensor) -> Outputs:
    return (gelu(T, x @ up) @ down,)


@workload("matmul", Normal(1, 1024), Normal(4096, 1024, scale=0.03))
def one_row_linear(T: Any, x: Tensor, weight: Tensor) -> Outputs:
    return (x @ T.transpose(weight, 0, 1),)


@workload("matmul", Normal(4, 1024), Normal(2048, 1024, scale=0.03), Normal(2048, 1024, scale=0.02))
def four_rows(T: Any, x: Tensor, up: Tensor, down: Tensor) -> Outputs:
    return (T.tanh(x @ T.transpose(up, 0, 1)) @ down,)


@workload("matmul", Normal(20000, 200), Normal(200, 5, scale=0.07))
def few_columns(T: Any, x: Tensor, weight: Tensor) -> Outputs:
    return (x @ weight,)


@workload("matmul", Normal(20000, 24), Normal(20000, 40, scale=0.01))
def long_inner(T: Any, x: Tensor, y: Tensor) -> Outputs:
    return (T.transpose(x, 0, 1) @ y,)


@workload("matmul", Normal(20000, 4, 4), Normal(20000, 4, 4))
def tiny_matrices(T: Any, a: Tensor, b: Tensor) -> Outputs:
    return (a @ b,)


@workload("matmul", Normal(333, 517), Normal(517, 771, scale=0.04))
def odd_matmul(T: Any, a: Tensor, b: Tensor) -> Outputs:
    return (a @ b,)


@workload("recurrent", Normal(20, 16, 512), Normal(128, 512, scale=0.09), Normal(16, 128))
def lstm(T: Any, inputs: Tensor, weight: Tensor, h: Tensor) -> Outputs:
    c = h
    for step in range(20):
        gates = inputs[step] + h @ weight
        i, f, g, o = (gates[:, k * 128 : (k + 1) * 128] for k in range(4))
        c = T.sigmoid(f) * c + T.sigmoid(i) * T.tanh(g)
        h = T.sigmoid(o) * T.tanh(c)
    return h, c


@workload("recurrent", *[Normal(64, 48)] * 120)
def many_updates(T: Any, *tensors: Tensor) -> Outputs:
    return tuple(w - 0.01 * T.tanh(g) for w, g in zip(tensors[::2], tensors[1::2], strict=True))


@workload("autograd", Normal(1000, 333), Normal(333), Normal(333), differentiated=3)
def odd_norm_backward(T: Any, x: Tensor, gain: Tensor, bias: Tensor) -> Outputs:
    return (T.mean(T.tanh(layer_norm(T, x, gain, bias))),)
