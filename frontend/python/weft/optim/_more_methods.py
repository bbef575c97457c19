"""The other optimisers. Their rules are in C++, which asks for options and state by name."""

import math
from collections.abc import Callable
from typing import Any, ClassVar

from weft import _core
from weft._grad_mode import enable_grad
from weft.optim._methods import _step_count
from weft.optim._optimizer import Optimizer, Parameters, with_step_hooks

# fmt: off
__all__ = [
    "ASGD", "Adadelta", "Adafactor", "Adagrad", "Adamax", "LBFGS", "Muon", "NAdam", "RAdam",
    "RMSprop", "Rprop", "SparseAdam",
]
# fmt: on

# They choose among PyTorch's kernels, and change nothing here.
_SWITCHES = {"foreach", "fused", "capturable"}

# The numbers by which the rules know the options that are words.
_CHOICES = {"original": 0, "match_rms_adamw": 1, "spectral_unclamped": 2, "strong_wolfe": 1}


class _Numbers:
    """A group's options as floats. `betas.0` is a part of a pair, and None there is NaN."""

    def __init__(self, group: dict[str, Any]) -> None:
        self._group = group

    def __getitem__(self, key: str) -> float:
        name, _, part = key.partition(".")
        value = self._group[name]
        if part:
            return math.nan if value[int(part)] is None else float(value[int(part)])
        return float(_CHOICES[value] if isinstance(value, str) else value or 0)


class _ByName(Optimizer):
    _rule: ClassVar[str]

    def __init__(self, params: Parameters, switches: dict[str, Any], **options: Any) -> None:
        if unknown := [
            name
            for name, value in switches.items()
            if name not in _SWITCHES and (name != "differentiable" or value)
        ]:
            raise TypeError(f"{type(self).__name__} has no option {unknown[0]}")
        for name in options.keys() & {
            "lr",
            "eps",
            "weight_decay",
            "momentum",
            "alpha",
            "rho",
            "betas",
        }:
            for number in (
                options[name] if isinstance(options[name], tuple | list) else [options[name]]
            ):
                _core._check_option(name, float(number or 0))
        super().__init__(params, options)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = enable_grad(closure)() if closure else None
        for group in self.param_groups:
            for parameter in group["params"]:
                if (gradient := parameter.grad) is None:
                    continue
                state = self.state[parameter]
                if not isinstance(state.get("step"), _core.Tensor):
                    state["step"] = _step_count(state.get("step", 0))
                descent = -gradient if group["maximize"] else gradient
                _core._update_by_name(
                    self._rule, parameter, descent, state["step"], _Numbers(group), state
                )
        return loss


class Adadelta(_ByName):
    _rule = "Adadelta"

    def __init__(
        self,
        params: Parameters,
        lr: float = 1.0,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0,
        *,
        maximize: bool = False,
        **switches: Any,
    ) -> None:
        super().__init__(
            params, switches, lr=lr, rho=rho, eps=eps, weight_decay=weight_decay, maximize=maximize
        )


class SparseAdam(_ByName):
    _rule = "SparseAdam"

    def __init__(
        self,
        params: Parameters,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        maximize: bool = False,
    ) -> None:
        super().__init__(params, {}, lr=lr, betas=betas, eps=eps, maximize=maximize)


class Adafactor(_ByName):
    _rule = "Adafactor"

    def __init__(
        self,
        params: Parameters,
        lr: float = 1e-2,
        beta2_decay: float = -0.8,
        eps: tuple[float | None, float] = (None, 1e-3),
        d: float = 1.0,
        weight_decay: float = 0,
        *,
        maximize: bool = False,
        **switches: Any,
    ) -> None:
        super().__init__(
            params,
            switches,
            lr=lr,
            beta2_decay=beta2_decay,
            eps=eps,
            d=d,
            weight_decay=weight_decay,
            maximize=maximize,
        )


class Adagrad(_ByName):
    _rule = "Adagrad"

    def __init__(
        self,
        params: Parameters,
        lr: float = 1e-2,
        lr_decay: float = 0,
        weight_decay: float = 0,
        initial_accumulator_value: float = 0,
        eps: float = 1e-10,
        *,
        maximize: bool = False,
        **switches: Any,
    ) -> None:
        super().__init__(
            params,
            switches,
            lr=lr,
            lr_decay=lr_decay,
            weight_decay=weight_decay,
            initial_accumulator_value=initial_accumulator_value,
            eps=eps,
            maximize=maximize,
        )


class Adamax(_ByName):
    _rule = "Adamax"

    def __init__(
        self,
        params: Parameters,
        lr: float = 2e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        *,
        maximize: bool = False,
        **switches: Any,
    ) -> None:
        super().__init__(
            params,
            switches,
            lr=lr,
            betas=betas,
            eps=eps,
            weight_decay=weight_decay,
            maximize=maximize,
        )


class ASGD(_ByName):
    _rule = "ASGD"

    def __init__(
        self,
        params: Parameters,
        lr: float = 1e-2,
        lambd: float = 1e-4,
        alpha: float = 0.75,
        t0: float = 1e6,
        weight_decay: float = 0,
        *,
        maximize: bool = False,
        **switches: Any,
    ) -> None:
        super().__init__(
            params,
            switches,
            lr=lr,
            lambd=lambd,
            alpha=alpha,
            t0=t0,
            weight_decay=weight_decay,
            maximize=maximize,
        )


class Muon(_ByName):
    _rule = "Muon"

    def __init__(
        self,
        params: Parameters,
        lr: float = 1e-3,
        weight_decay: float = 0.1,
        momentum: float = 0.95,
        nesterov: bool = True,
        ns_coefficients: tuple[float, float, float] = (3.4445, -4.775, 2.0315),
        eps: float = 1e-7,
        ns_steps: int = 5,
        adjust_lr_fn: str | None = None,
        *,
        maximize: bool = False,
        **switches: Any,
    ) -> None:
        if adjust_lr_fn not in (None, "original", "match_rms_adamw", "spectral_unclamped"):
            raise ValueError(f"Muon has no adjust_lr_fn {adjust_lr_fn!r}")
        super().__init__(
            params,
            switches,
            lr=lr,
            weight_decay=weight_decay,
            momentum=momentum,
            nesterov=nesterov,
            ns_coefficients=ns_coefficients,
            eps=eps,
            ns_steps=ns_steps,
            adjust_lr_fn=adjust_lr_fn,
            maximize=maximize,
        )


class NAdam(_ByName):
    _rule = "NAdam"

    def __init__(
        self,
        params: Parameters,
        lr: float = 2e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum_decay: float = 4e-3,
        decoupled_weight_decay: bool = False,
        *,
        maximize: bool = False,
        **switches: Any,
    ) -> None:
        super().__init__(
            params,
            switches,
            lr=lr,
            betas=betas,
            eps=eps,
            weight_decay=weight_decay,
            momentum_decay=momentum_decay,
            decoupled_weight_decay=decoupled_weight_decay,
            maximize=maximize,
        )


class RAdam(_ByName):
    _rule = "RAdam"

    def __init__(
        self,
        params: Parameters,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        decoupled_weight_decay: bool = False,
        *,
        maximize: bool = False,
        **switches: Any,
    ) -> None:
        super().__init__(
            params,
            switches,
            lr=lr,
            betas=betas,
            eps=eps,
            weight_decay=weight_decay,
            decoupled_weight_decay=decoupled_weight_decay,
            maximize=maximize,
        )


class RMSprop(_ByName):
    _rule = "RMSprop"

    def __init__(
        self,
        params: Parameters,
        lr: float = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
        *,
        maximize: bool = False,
        **switches: Any,
    ) -> None:
        super().__init__(
            params,
            switches,
            lr=lr,
            alpha=alpha,
            eps=eps,
            weight_decay=weight_decay,
            momentum=momentum,
            centered=centered,
            maximize=maximize,
        )


class Rprop(_ByName):
    _rule = "Rprop"

    def __init__(
        self,
        params: Parameters,
        lr: float = 1e-2,
        etas: tuple[float, float] = (0.5, 1.2),
        step_sizes: tuple[float, float] = (1e-6, 50),
        *,
        maximize: bool = False,
        **switches: Any,
    ) -> None:
        super().__init__(
            params, switches, lr=lr, etas=etas, step_sizes=step_sizes, maximize=maximize
        )


class LBFGS(Optimizer):
    def __init__(
        self,
        params: Parameters,
        lr: float = 1,
        max_iter: int = 20,
        max_eval: int | None = None,
        tolerance_grad: float = 1e-7,
        tolerance_change: float = 1e-9,
        history_size: int = 100,
        line_search_fn: str | None = None,
        *,
        maximize: bool = False,
    ) -> None:
        _core._check_option("lr", float(lr))
        limits = {
            "max_iter": max_iter,
            "max_eval": max_iter * 5 // 4 if max_eval is None else max_eval,
            "tolerance_grad": tolerance_grad,
            "tolerance_change": tolerance_change,
        }
        super().__init__(
            params,
            {
                "lr": lr,
                **limits,
                "history_size": history_size,
                "line_search_fn": line_search_fn,
                "maximize": maximize,
            },
        )
        if len(self.param_groups) != 1 or line_search_fn not in (None, "strong_wolfe"):
            raise ValueError(
                "LBFGS takes one group of parameters, and no line search but strong_wolfe"
            )

    @with_step_hooks
    def step(self, closure: Any = None) -> Any:
        group = self.param_groups[0]
        state = self.state[group["params"][0]]
        return _core._lbfgs_step(
            group["params"], _Numbers(group), state, lambda: _core.as_tensor(closure())
        )
