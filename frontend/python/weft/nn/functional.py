"""The ops of neural networks, with the arguments of `torch.nn.functional`.

`size_average` and `reduce`, which PyTorch has deprecated, only keep the later arguments in place.
"""

from collections.abc import Sequence
from typing import Any

from weft import _core, _types
from weft._core import Tensor
from weft._core import avg_pool1d as avg_pool1d
from weft._core import conv1d as conv1d
from weft._core import conv2d as conv2d
from weft._core import conv3d as conv3d
from weft._core import conv_transpose1d as conv_transpose1d
from weft._core import conv_transpose2d as conv_transpose2d
from weft._core import conv_transpose3d as conv_transpose3d
from weft._core import gelu as gelu
from weft._core import rms_norm as rms_norm
from weft._core import sigmoid as sigmoid
from weft._core import tanh as tanh

_Sizes = int | Sequence[int]

avg_pool2d = _core._avg_pool2d
adaptive_avg_pool1d = _core._adaptive_avg_pool1d
linear = _core._linear
logsigmoid = _core._log_sigmoid
one_hot = _core._one_hot
pad = _core._pad
scaled_dot_product_attention = _core._scaled_dot_product_attention
softplus = _core._softplus


def _finish(input: Tensor, result: Tensor, inplace: bool) -> Tensor:
    return input.copy_(result) if inplace and result is not input else result


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    return input.relu_() if inplace else _core.relu(input)


def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    return _finish(input, _core._leaky_relu(input, negative_slope), inplace)


def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    return _finish(input, _core._elu(input, alpha), inplace)


def silu(input: Tensor, inplace: bool = False) -> Tensor:
    return _finish(input, _core._silu(input), inplace)


def hardtanh(
    input: Tensor, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False
) -> Tensor:
    return _finish(input, _core._hardtanh(input, min_val, max_val), inplace)


def softmax(input: Tensor, dim: int, *, dtype: _types.dtype | None = None) -> Tensor:
    return _core.softmax(input, dim, dtype)


def log_softmax(input: Tensor, dim: int, *, dtype: _types.dtype | None = None) -> Tensor:
    return _core.log_softmax(input, dim, dtype)


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    return _finish(input, _core.dropout(input, p, training), inplace)


def dropout2d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    return _finish(input, _core.feature_dropout(input, p, training), inplace)


def embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tensor:
    if sparse:
        raise ValueError("embedding: weft has no sparse gradients. Pass sparse=False.")
    return _core._look_up(input, weight, padding_idx, max_norm, norm_type, scale_grad_by_freq)


def layer_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    return _core.layer_norm(input, normalized_shape, weight, bias, eps)


def group_norm(
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    return _core.group_norm(input, num_groups, weight, bias, eps)


def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    if training:
        _core._check_batch(input)
    return _core.batch_norm(
        input, weight, bias, running_mean, running_var, training, momentum, eps, False
    )


def normalize(input: Tensor, p: float = 2.0, dim: _Sizes = 1, eps: float = 1e-12) -> Tensor:
    return _core._normalize(input, p, dim, eps)


def max_pool1d(
    input: Tensor,
    kernel_size: _Sizes,
    stride: _Sizes | None = None,
    padding: _Sizes = 0,
    dilation: _Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    pool = _core._max_pool1d_with_indices if return_indices else _core.max_pool1d
    return pool(input, kernel_size, () if stride is None else stride, padding, dilation, ceil_mode)


def max_pool2d(
    input: Tensor,
    kernel_size: _Sizes,
    stride: _Sizes | None = None,
    padding: _Sizes = 0,
    dilation: _Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    pool = _core._max_pool2d_with_indices if return_indices else _core.max_pool2d
    return pool(input, kernel_size, () if stride is None else stride, padding, dilation, ceil_mode)


def adaptive_avg_pool2d(input: Tensor, output_size: int | Sequence[int | None]) -> Tensor:
    if not isinstance(output_size, Sequence):
        return _core._adaptive_avg_pool2d(input, output_size)
    if len(output_size) != 2:
        raise RuntimeError(f"adaptive_avg_pool2d: the output size {output_size} must be 2 numbers")
    sizes = [input.size(k - 2) if size is None else size for k, size in enumerate(output_size)]
    return _core._adaptive_avg_pool2d(input, sizes)


def _reduction(name: str, size_average: None, reduce: None) -> int:
    if size_average is not None or reduce is not None:
        raise ValueError("weft takes no size_average or reduce. Pass reduction instead.")
    names = ("none", "mean", "sum")
    if name not in names:
        raise ValueError(f"the reduction is {name!r}, but must be one of {names}")
    return names.index(name)


def mse_loss(
    input: Tensor,
    target: Tensor,
    size_average: None = None,
    reduce: None = None,
    reduction: str = "mean",
) -> Tensor:
    return _core._mse_loss(input, target, _reduction(reduction, size_average, reduce))


def l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: None = None,
    reduce: None = None,
    reduction: str = "mean",
) -> Tensor:
    return _core._l1_loss(input, target, _reduction(reduction, size_average, reduce))


def smooth_l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: None = None,
    reduce: None = None,
    reduction: str = "mean",
    beta: float = 1.0,
) -> Tensor:
    return _core._smooth_l1_loss(input, target, _reduction(reduction, size_average, reduce), beta)


def binary_cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: None = None,
    reduce: None = None,
    reduction: str = "mean",
) -> Tensor:
    how = _reduction(reduction, size_average, reduce)
    return _core._binary_cross_entropy(input, target, weight, how)


def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: None = None,
    reduce: None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    how = _reduction(reduction, size_average, reduce)
    return _core.binary_cross_entropy_with_logits(input, target, weight, pos_weight, how)


def nll_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: None = None,
    ignore_index: int = -100,
    reduce: None = None,
    reduction: str = "mean",
) -> Tensor:
    how = _reduction(reduction, size_average, reduce)
    return _core._nll_loss(input, target, weight, how, ignore_index)


def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: None = None,
    ignore_index: int = -100,
    reduce: None = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    how = _reduction(reduction, size_average, reduce)
    return _core._cross_entropy_loss(input, target, weight, how, ignore_index, label_smoothing)
