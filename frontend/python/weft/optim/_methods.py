"""SGD, Adam and AdamW. `foreach` and `fused` are PyTorch's, and change nothing."""

from typing import Any

from weft import _core
from weft._core import Tensor
from weft.optim._optimizer import Optimizer, Parameters


def _checked(**options: Any) -> dict[str, Any]:
    for name, value in options.items():
        for number in value if name == "betas" else [value]:
            _core._check_option(name, float(number))
    return options


def _descent(gradient: Tensor, group: dict[str, Any]) -> Tensor:
    return -gradient if group["maximize"] else gradient


class SGD(Optimizer):
    def __init__(
        self,
        params: Parameters,
        lr: float = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        fused: bool | None = None,
    ) -> None:
        if nesterov and (momentum <= 0 or dampening != 0):
            raise ValueError("SGD: nesterov needs a momentum, and no dampening")
        options = _checked(lr=lr, momentum=momentum, dampening=dampening, weight_decay=weight_decay)
        super().__init__(params, options | {"nesterov": nesterov, "maximize": maximize})

    def _update(self, parameter: Tensor, gradient: Tensor, group: dict[str, Any]) -> None:
        names = ("lr", "momentum", "dampening", "weight_decay", "nesterov")
        before = self.state.get(parameter, {}).get("momentum_buffer")
        after = _core._sgd_update(
            parameter, _descent(gradient, group), before, *(group[name] for name in names)
        )
        if after is not None:
            self.state[parameter]["momentum_buffer"] = after


class Adam(Optimizer):
    def __init__(
        self,
        params: Parameters,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        fused: bool | None = None,
        decoupled_weight_decay: bool = False,
    ) -> None:
        options = _checked(lr=lr, betas=betas, eps=eps, weight_decay=weight_decay)
        options |= {"amsgrad": amsgrad, "maximize": maximize}
        super().__init__(params, options | {"decoupled_weight_decay": decoupled_weight_decay})

    def _update(self, parameter: Tensor, gradient: Tensor, group: dict[str, Any]) -> None:
        state = self.state[parameter]
        for name in ("exp_avg", "exp_avg_sq", "max_exp_avg_sq")[: 3 if group["amsgrad"] else 2]:
            if name not in state:
                state[name] = _core.zeros_like(parameter)
        state["step"] = state.get("step", 0) + 1
        beta1, beta2 = group["betas"]
        _core._adam_update(
            parameter,
            _descent(gradient, group),
            state["exp_avg"],
            state["exp_avg_sq"],
            state["max_exp_avg_sq"] if group["amsgrad"] else None,
            state["step"],
            group["lr"],
            beta1,
            beta2,
            group["eps"],
            group["weight_decay"],
            group["decoupled_weight_decay"],
        )


class AdamW(Adam):
    def __init__(
        self,
        params: Parameters,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        fused: bool | None = None,
    ) -> None:
        options = (lr, betas, eps, weight_decay, amsgrad)
        super().__init__(params, *options, maximize=maximize, decoupled_weight_decay=True)
