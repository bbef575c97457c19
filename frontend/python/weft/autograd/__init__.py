"""Gradients on request, functions with a derivative of your own, and checks of those."""

from typing import Any

from weft._core import Tensor
from weft._grad_mode import enable_grad, no_grad, set_grad_enabled
from weft.autograd import forward_ad, function, functional
from weft.autograd._anomaly import detect_anomaly, set_detect_anomaly
from weft.autograd._gradients import backward, grad
from weft.autograd.function import Function, FunctionCtx
from weft.autograd.gradcheck import GradcheckError, gradcheck, gradgradcheck

# fmt: off
__all__ = [
    "Function", "FunctionCtx", "GradcheckError", "Variable", "backward", "detect_anomaly",
    "enable_grad", "forward_ad", "function", "functional", "grad", "gradcheck", "gradgradcheck",
    "no_grad", "set_detect_anomaly", "set_grad_enabled",
]
# fmt: on


class _VariableType(type):
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, Tensor)


class Variable(metaclass=_VariableType):
    """The old way to make a leaf. It gives a tensor."""

    def __new__(cls, data: Tensor, requires_grad: bool = False, volatile: bool = False) -> Any:
        return data.detach().requires_grad_(requires_grad)
