"""What all optimisers share: groups of parameters, and their state."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from weft import _core
from weft._core import Tensor
from weft._grad_mode import enable_grad

Parameters = Iterable[Tensor] | Iterable[dict[str, Any]]
State = dict[str, Any]


class Optimizer:
    """A subclass overrides `step`."""

    def __init__(self, params: Parameters, defaults: dict[str, Any]) -> None:
        if isinstance(params, Tensor):
            raise TypeError("an optimiser takes a list of tensors or of groups, not one tensor")
        given: list[Any] = list(params)
        if not given:
            raise ValueError("the optimiser's list of parameters is empty")
        self.defaults = defaults
        self.state: dict[Tensor, State] = defaultdict(dict)
        self.param_groups: list[dict[str, Any]] = []
        for group in given if isinstance(given[0], dict) else [{"params": given}]:
            self.add_param_group(group)

    def _parameters(self) -> list[Tensor]:
        return [parameter for group in self.param_groups for parameter in group["params"]]

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        given = param_group["params"]
        parameters = [given] if isinstance(given, Tensor) else list(given)
        seen = set(map(id, self._parameters()))
        for parameter in parameters:
            if not isinstance(parameter, Tensor):
                raise TypeError(f"an optimiser updates tensors, not {type(parameter).__name__}")
            if not parameter.is_leaf:
                raise ValueError("an optimiser cannot update a computed tensor. Use detach().")
            if id(parameter) in seen:
                raise ValueError(f"a parameter of {parameter.shape} is given twice")
            seen.add(id(parameter))
        self.param_groups.append(self.defaults | param_group | {"params": parameters})

    def zero_grad(self, set_to_none: bool = True) -> None:
        _core._clear_gradients(self._parameters(), set_to_none)

    def _update(self, parameter: Tensor, gradient: Tensor, group: dict[str, Any]) -> None:
        raise NotImplementedError(f"{type(self).__name__} does not override step()")

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = enable_grad(closure)() if closure else None
        for group in self.param_groups:
            for parameter in group["params"]:
                if parameter.grad is not None:
                    self._update(parameter, parameter.grad, group)
        return loss

    def state_dict(self) -> dict[str, Any]:
        """In PyTorch's form, with a number for each parameter."""
        numbers = {id(parameter): k for k, parameter in enumerate(self._parameters())}
        return {
            "state": {numbers[id(key)]: dict(state) for key, state in self.state.items()},
            "param_groups": [
                group | {"params": [numbers[id(parameter)] for parameter in group["params"]]}
                for group in self.param_groups
            ],
        }

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """It changes nothing unless the state is for such parameters."""
        saved = state_dict["param_groups"]
        counts = [[len(group["params"]) for group in each] for each in (saved, self.param_groups)]
        if counts[0] != counts[1]:
            raise ValueError(f"load_state_dict: groups of {counts[0]} tensors are not {counts[1]}")
        numbers = [number for group in saved for number in group["params"]]
        states: dict[Tensor, State] = defaultdict(dict)
        for number, parameter in zip(numbers, self._parameters(), strict=True):
            for name, value in state_dict["state"].get(number, {}).items():
                states[parameter][name] = _restored(name, value, parameter)
        self.state = states
        for group, options in zip(self.param_groups, saved, strict=True):
            group.update(options, params=group["params"])


def _restored(name: str, value: Any, parameter: Tensor) -> Any:
    if name == "step":
        return int(value)
    if not isinstance(value, Tensor):
        return value
    if value.dim() > 0 and value.shape != parameter.shape:
        raise ValueError(f"load_state_dict: {name} has {value.shape}, not {parameter.shape}")
    return value.detach().to(parameter, copy=True)
