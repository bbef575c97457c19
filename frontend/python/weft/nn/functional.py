"""The ops of neural networks, with the arguments of `torch.nn.functional`."""

from collections.abc import Callable, Sequence
from typing import Any

from weft import _core, _types
from weft._core import Tensor
from weft._core import avg_pool1d as avg_pool1d
from weft._core import bilinear as bilinear
from weft._core import conv1d as conv1d
from weft._core import conv2d as conv2d
from weft._core import conv3d as conv3d
from weft._core import conv_transpose1d as conv_transpose1d
from weft._core import conv_transpose2d as conv_transpose2d
from weft._core import conv_transpose3d as conv_transpose3d
from weft._core import gelu as gelu
from weft._core import pdist as pdist
from weft._core import prelu as prelu
from weft._core import relu_ as relu_
from weft._core import rms_norm as rms_norm
from weft._core import sigmoid as sigmoid
from weft._core import tanh as tanh
from weft.nn._attention_function import multi_head_attention_forward as multi_head_attention_forward
from weft.nn._calls import finish, reduction_name, reduction_number
from weft.nn._image_functions import *  # noqa: F403
from weft.nn.generated import functions as _simple
from weft.nn.generated.functions import *  # noqa: F403

_Sizes = int | Sequence[int]
_Dtype = _types.dtype | None

avg_pool2d = _core._avg_pool2d
affine_grid = _core._affine_grid
avg_pool3d = _core._avg_pool3d
grid_sample = _core._grid_sample
gumbel_softmax = _core._gumbel_softmax
native_channel_shuffle: Callable[..., Tensor] = _core.channel_shuffle
linear = _core._linear
logsigmoid = _core._log_sigmoid
one_hot = _core._one_hot
pad = _core._pad
scaled_dot_product_attention = _core._scaled_dot_product_attention
softplus = _core._softplus


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    return input.relu_() if inplace else _core.relu(input)


def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    return finish(input, _core._leaky_relu(input, negative_slope), inplace)


def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    return finish(input, _core._elu(input, alpha), inplace)


def silu(input: Tensor, inplace: bool = False) -> Tensor:
    return finish(input, _core._silu(input), inplace)


def hardtanh(
    input: Tensor, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False
) -> Tensor:
    return finish(input, _core._hardtanh(input, min_val, max_val), inplace)


def _in_place(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda input, *args, **kwargs: finish(input, function(input, *args, **kwargs), True)


celu_: Callable[..., Tensor] = _in_place(_simple.celu)
elu_ = _in_place(elu)
hardtanh_ = _in_place(hardtanh)
leaky_relu_ = _in_place(leaky_relu)
rrelu_: Callable[..., Tensor] = _in_place(_simple.rrelu)
selu_: Callable[..., Tensor] = _in_place(_simple.selu)
threshold_: Callable[..., Tensor] = _in_place(_simple.threshold)


def _class_dim(input: Tensor, dim: int | None) -> int:
    """With none given, it is the first unless the shape looks like that of a batch."""
    return int(input.dim() not in (0, 1, 3)) if dim is None else dim


def softmax(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: _Dtype = None
) -> Tensor:
    return _core.softmax(input, _class_dim(input, dim), dtype)


def softmin(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: _Dtype = None
) -> Tensor:
    return _core._softmin(input, _class_dim(input, dim), dtype)


def log_softmax(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: _Dtype = None
) -> Tensor:
    return _core.log_softmax(input, _class_dim(input, dim), dtype)


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    return finish(input, _core.dropout(input, p, training), inplace)


def dropout2d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    return finish(input, _core.feature_dropout(input, p, training), inplace)


def embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tensor:
    return _core._look_up(
        input, weight, padding_idx, max_norm, norm_type, scale_grad_by_freq, sparse
    )


def embedding_bag(
    input: Tensor,
    weight: Tensor,
    offsets: Tensor | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    mode: str = "mean",
    sparse: bool = False,
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
) -> Tensor:
    table = (weight, padding_idx, max_norm, norm_type, scale_grad_by_freq, sparse)
    return _core._look_up_bags(
        input, *table, offsets, include_last_offset, per_sample_weights, mode
    )


def instance_norm(
    input: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    return _core.instance_norm(
        input, weight, bias, running_mean, running_var, use_input_stats, momentum, eps, False
    )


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


def _reduction(name: str, size_average: bool | None, reduce: bool | None) -> int:
    return reduction_number(reduction_name(name, size_average, reduce))


def mse_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    return _core._mse_loss(input, target, _reduction(reduction, size_average, reduce))


def l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    return _core._l1_loss(input, target, _reduction(reduction, size_average, reduce))


def smooth_l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    beta: float = 1.0,
) -> Tensor:
    return _core._smooth_l1_loss(input, target, _reduction(reduction, size_average, reduce), beta)


def binary_cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    how = _reduction(reduction, size_average, reduce)
    return _core._binary_cross_entropy(input, target, weight, how)


def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    how = _reduction(reduction, size_average, reduce)
    return _core.binary_cross_entropy_with_logits(input, target, weight, pos_weight, how)


def nll_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    how = _reduction(reduction, size_average, reduce)
    return _core._nll_loss(input, target, weight, how, ignore_index)


def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    how = _reduction(reduction, size_average, reduce)
    return _core._cross_entropy_loss(input, target, weight, how, ignore_index, label_smoothing)


def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Any,
    target_lengths: Any,
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
) -> Tensor:
    lengths = map(_core.as_tensor, (input_lengths, target_lengths))
    return _core._ctc_loss(
        log_probs,
        targets,
        next(lengths),
        next(lengths),
        blank,
        reduction_number(reduction),
        zero_infinity,
    )


def triplet_margin_with_distance_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    *,
    distance_function: Callable[[Tensor, Tensor], Tensor] | None = None,
    margin: float = 1.0,
    swap: bool = False,
    reduction: str = "mean",
) -> Tensor:
    if margin <= 0:
        raise ValueError(f"the margin must be above 0, but is {margin}")
    distance = distance_function or _simple.pairwise_distance
    far = distance(anchor, negative)
    if swap:
        far = far.minimum(distance(positive, negative))
    near = distance(anchor, positive)
    return _simple.margin_ranking_loss(far, near, _core.ones_like(far), margin, reduction=reduction)
