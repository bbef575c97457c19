"""Initial values, as in `torch.nn.init`. All work in place, outside autograd."""

from weft import _core
from weft._core import Tensor

# The numbers of `Nonlinearity` in weft/nn/init.h.
_NONLINEARITIES = {"tanh": 1, "relu": 2, "leaky_relu": 3, "linear": 0, "sigmoid": 0} | {
    f"{kind}{rank}d": 0 for kind in ("conv", "conv_transpose") for rank in (1, 2, 3)
}


def _number_of(nonlinearity: str) -> int:
    if nonlinearity not in _NONLINEARITIES:
        raise ValueError(f"the nonlinearity {nonlinearity!r} is none of {list(_NONLINEARITIES)}")
    return _NONLINEARITIES[nonlinearity]


def _is_fan_out(mode: str) -> bool:
    if mode not in ("fan_in", "fan_out"):
        raise ValueError(f"the mode is {mode!r}, but must be 'fan_in' or 'fan_out'")
    return mode == "fan_out"


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    if nonlinearity == "selu":
        return 0.75
    return _core._gain(_number_of(nonlinearity), 0.01 if param is None else param)


def constant_(tensor: Tensor, val: float) -> Tensor:
    tensor.detach().fill_(val)
    return tensor


def zeros_(tensor: Tensor) -> Tensor:
    return constant_(tensor, 0)


def ones_(tensor: Tensor) -> Tensor:
    return constant_(tensor, 1)


def uniform_(tensor: Tensor, a: float = 0.0, b: float = 1.0) -> Tensor:
    tensor.detach().uniform_(a, b)
    return tensor


def normal_(tensor: Tensor, mean: float = 0.0, std: float = 1.0) -> Tensor:
    tensor.detach().normal_(mean, std)
    return tensor


def xavier_uniform_(tensor: Tensor, gain: float = 1.0) -> Tensor:
    return _core._xavier_uniform_(tensor, gain)


def xavier_normal_(tensor: Tensor, gain: float = 1.0) -> Tensor:
    return _core._xavier_normal_(tensor, gain)


def kaiming_uniform_(
    tensor: Tensor, a: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu"
) -> Tensor:
    return _core._kaiming_uniform_(tensor, a, _is_fan_out(mode), _number_of(nonlinearity))


def kaiming_normal_(
    tensor: Tensor, a: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu"
) -> Tensor:
    return _core._kaiming_normal_(tensor, a, _is_fan_out(mode), _number_of(nonlinearity))


def orthogonal_(tensor: Tensor, gain: float = 1.0) -> Tensor:
    return _core._orthogonal_(tensor, gain)


def trunc_normal_(
    tensor: Tensor, mean: float = 0.0, std: float = 1.0, a: float = -2.0, b: float = 2.0
) -> Tensor:
    return _core._trunc_normal_(tensor, mean, std, a, b)


def eye_(tensor: Tensor) -> Tensor:
    return _core._eye_(tensor)


def dirac_(tensor: Tensor, groups: int = 1) -> Tensor:
    return _core._dirac_(tensor, groups)


def sparse_(tensor: Tensor, sparsity: float, std: float = 0.01) -> Tensor:
    return _core._sparse_(tensor, sparsity, std)


def _calculate_fan_in_and_fan_out(tensor: Tensor) -> tuple[int, int]:
    return tensor.numel() // tensor.size(0), tensor.numel() // tensor.size(1)


# The older spellings.
constant, uniform, normal, orthogonal = constant_, uniform_, normal_, orthogonal_
eye, dirac, sparse = eye_, dirac_, sparse_
xavier_uniform, xavier_normal = xavier_uniform_, xavier_normal_
kaiming_uniform, kaiming_normal = kaiming_uniform_, kaiming_normal_
