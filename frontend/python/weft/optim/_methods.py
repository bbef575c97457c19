"""SGD, Adam and AdamW. `foreach` and `fused` are PyTorch's, and change nothing."""

from collections.abc import Callable
from functools import partial
from typing import Any

from weft import _core, _types
from weft._core import Tensor
from weft._grad_mode import enable_grad
from weft.optim._optimizer import Optimizer, Parameters, State, with_step_hooks

_MOMENTS = ("exp_avg", "exp_avg_sq", "max_exp_avg_sq")


def _checked(**options: Any) -> dict[str, Any]:
    for name, value in options.items():
        for number in value if name == "betas" else [value]:
            _core._check_option(name, float(number))
    return options


def _step_count(count: Any) -> Tensor:
    """It stays in the host's memory, where reading it runs nothing."""
    is_wide = _core.get_default_dtype() is _types.float64
    return _core.tensor(float(count), dtype=_types.float64 if is_wide else _types.float32)


class _Method(Optimizer):
    """An optimiser whose rule is in C++. Its updates are made ready and then run back to back, so
    that Ctrl-C comes before all of them or after."""

    def _update(
        self, parameter: Tensor, gradient: Tensor, group: dict[str, Any], added: State
    ) -> Callable[[], object]:
        """Changes nothing yet. It puts in `added` what the parameter's state will gain."""
        raise NotImplementedError

    @with_step_hooks
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = enable_grad(closure)() if closure else None
        calls: list[Callable[[], object]] = []
        gains: dict[Tensor, State] = {}
        for group in self.param_groups:
            for parameter in group["params"]:
                if (gradient := parameter.grad) is None:
                    continue
                added: State = {}
                descent = -gradient if group["maximize"] else gradient
                calls.append(self._update(parameter, descent, group, added))
                if added:
                    gains[parameter] = added
        undo = self._state_restorer() if gains else None
        for parameter, added in gains.items():
            if parameter in self.state:
                calls.append(partial(self.state[parameter].update, added))
            else:
                calls.append(partial(self.state.__setitem__, parameter, added))
        _core._call_as_one_op(calls, undo)
        return loss

    def _check_state(self, state: State, parameter: Tensor) -> None:
        for name in ("momentum_buffer", *_MOMENTS):
            value = state.get(name)
            if isinstance(value, Tensor) and value.dim() > 0 and value.shape != parameter.shape:
                shapes = f"{value.shape}, not {parameter.shape}"
                raise ValueError(f"load_state_dict: {name} has {shapes}")


class SGD(_Method):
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
        if nesterov:
            _core._check_nesterov(momentum, dampening)
        options = _checked(lr=lr, momentum=momentum, dampening=dampening, weight_decay=weight_decay)
        super().__init__(params, options | {"nesterov": nesterov, "maximize": maximize})

    def _update(
        self, parameter: Tensor, gradient: Tensor, group: dict[str, Any], added: State
    ) -> Callable[[], object]:
        velocity = self.state.get(parameter, {}).get("momentum_buffer")
        is_first = velocity is None and group["momentum"] != 0
        if is_first:
            velocity = added["momentum_buffer"] = _core.empty_like(gradient)
        names = ("lr", "momentum", "dampening", "weight_decay", "nesterov")
        options = (group[name] for name in names)
        return partial(_core._sgd_update, parameter, gradient, velocity, is_first, *options)


class Adam(_Method):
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

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        for own in map(self.state.get, self._parameters()):
            if own and "step" in own:
                own["step"] = _step_count(own["step"])

    def _update(
        self, parameter: Tensor, gradient: Tensor, group: dict[str, Any], added: State
    ) -> Callable[[], object]:
        state = self.state.get(parameter, {})
        if not isinstance(state.get("step"), Tensor):
            added["step"] = _step_count(state.get("step", 0))
        for name in _MOMENTS[: 3 if group["amsgrad"] else 2]:
            if name not in state:
                added[name] = _core.zeros_like(parameter)
        if added:
            state = state | added
        beta1, beta2 = group["betas"]
        return partial(
            _core._adam_update,
            parameter,
            gradient,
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

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        for group in self.param_groups:
            group["decoupled_weight_decay"] = True
