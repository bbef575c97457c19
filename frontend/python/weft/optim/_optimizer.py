"""What all optimisers share: groups of parameters, their state, and the protocols around a step."""

from __future__ import annotations

import copy
import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Final

from weft import _core
from weft._core import Tensor
from weft.nn._hooks import Hook, HookHandle, Hooks

Parameters = Iterable[Tensor] | Iterable[dict[str, Any]] | Iterable[tuple[str, Tensor]]
State = dict[str, Any]
Step = Callable[..., Any]

required: Final = object()
"""A default that each group of parameters must replace."""


def with_step_hooks(step: Step) -> Step:
    """The hooks run once, around the outermost `step` of a subclass and its bases."""

    @functools.wraps(step)
    def hooked(self: Optimizer, *arguments: Any, **keywords: Any) -> Any:
        own = vars(self)
        if "_hooks" not in own or own.get("_is_stepping"):
            return step(self, *arguments, **keywords)
        given = (self, *arguments)
        for hook in self._hooks_for("step_pre"):
            if (changed := hook(self, given, keywords)) is not None:
                if not isinstance(changed, tuple) or len(changed) != 2:
                    raise RuntimeError(f"a step hook returned {changed!r}, not (args, kwargs)")
                given, keywords = changed
        try:
            own["_is_stepping"] = True
            result = step(*given, **keywords)
        finally:
            own["_is_stepping"] = False
        for hook in self._hooks_for("step_post"):
            hook(self, given, keywords)
        return result

    vars(hooked)["_has_hooks"] = True
    return hooked


def _as_one_op(step: Step) -> Step:
    """A failure that shows only later takes back the whole step, the numbers in its state too."""

    @functools.wraps(step)
    def whole(self: Optimizer, *arguments: Any, **keywords: Any) -> Any:
        call = functools.partial(step, self, *arguments, **keywords)
        return _core._call_as_one_op([call], self._state_restorer())

    return whole


class Optimizer:
    """A subclass overrides `step`."""

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if cls.step is not Optimizer.step and not hasattr(cls.step, "_has_hooks"):
            cls.step = with_step_hooks(_as_one_op(cls.step))  # type: ignore[method-assign]

    def __init__(self, params: Parameters, defaults: dict[str, Any]) -> None:
        if isinstance(params, Tensor):
            raise TypeError("an optimiser takes a list of tensors or of groups, not one tensor")
        given: list[Any] = list(params)
        if not given:
            raise ValueError("the optimiser's list of parameters is empty")
        self.defaults = defaults
        self.state: dict[Any, Any] = defaultdict(dict)
        self.param_groups: list[dict[str, Any]] = []
        for group in given if isinstance(given[0], dict) else [{"params": given}]:
            self.add_param_group(group)

    def __getstate__(self) -> dict[str, Any]:
        return {"defaults": self.defaults, "state": self.state, "param_groups": self.param_groups}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """`load_state_dict` calls it too, so a subclass brings an older state up to date here."""
        vars(self).update(state)

    def __repr__(self) -> str:
        lines = [f"{type(self).__name__} ("]
        for number, group in enumerate(self.param_groups):
            lines += [""] * (number > 0) + [f"Parameter Group {number}"]
            lines += [f"    {name}: {group[name]}" for name in sorted(group) if name != "params"]
        return "\n".join([*lines, ")"])

    def _parameters(self) -> list[Tensor]:
        return [parameter for group in self.param_groups for parameter in group["params"]]

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        """The optimiser keeps that very dictionary, with the defaults filled in."""
        if not isinstance(param_group, dict):
            raise TypeError(f"a group of parameters is a dict, not {type(param_group).__name__}")
        given = param_group["params"]
        if isinstance(given, set):
            raise TypeError("an optimiser's parameters need an order, which a set lacks")
        items = [given] if isinstance(given, Tensor) else list(given)
        names = [item[0] for item in items if isinstance(item, tuple)]
        parameters = [item[1] if isinstance(item, tuple) else item for item in items]
        others = self.param_groups
        if len(names) not in (0, len(items)) or (
            others and ("param_names" in others[0]) != bool(names or "param_names" in param_group)
        ):
            raise ValueError("either all of an optimiser's parameters have names, or none")
        self._check_new(parameters)
        for name, default in self.defaults.items():
            if param_group.get(name, default) is required:
                raise ValueError(f"a group of parameters must give {name}, which has no default")
        param_group["params"] = parameters
        if names:
            param_group["param_names"] = names
        for name, default in self.defaults.items():
            param_group.setdefault(name, default)
        self.param_groups.append(param_group)

    def _check_new(self, parameters: list[Any]) -> None:
        seen = set(map(id, self._parameters()))
        for parameter in parameters:
            if not isinstance(parameter, Tensor):
                raise TypeError(f"an optimiser updates tensors, not {type(parameter).__name__}")
            if not parameter.is_leaf:
                raise ValueError("an optimiser cannot update a computed tensor. Use detach().")
            if id(parameter) in seen:
                raise ValueError(f"a parameter of {parameter.shape} is given twice")
            seen.add(id(parameter))

    def zero_grad(self, set_to_none: bool = True) -> None:
        _core._clear_gradients(self._parameters(), set_to_none)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        raise NotImplementedError(f"{type(self).__name__} does not override step()")

    def _state_restorer(self) -> Callable[[], None]:
        """Puts back what the state and the groups hold now. The tensors see to their own values."""
        state = vars(self).get("state", {})
        groups = vars(self).get("param_groups", [])
        holders = [state, *state.values(), *groups] if isinstance(state, dict) else groups
        saved = [(holder, holder.copy()) for holder in holders if isinstance(holder, dict)]

        def restore() -> None:
            for holder, contents in saved:
                holder.clear()
                holder.update(contents)

        return restore

    # Hooks.

    def _hooks_for(self, event: str) -> list[Hook]:
        return list(vars(self).get("_hooks", {}).get(event, {}).values())

    def _add_hook(self, event: str, hook: Hook, prepend: bool = False) -> HookHandle:
        hooks: dict[str, Hooks] = vars(self).setdefault("_hooks", {})
        return HookHandle(hooks.setdefault(event, {}), hook, prepend)

    def register_step_pre_hook(self, hook: Hook) -> HookHandle:
        return self._add_hook("step_pre", hook)

    def register_step_post_hook(self, hook: Hook) -> HookHandle:
        return self._add_hook("step_post", hook)

    def register_state_dict_pre_hook(self, hook: Hook, prepend: bool = False) -> HookHandle:
        return self._add_hook("save_pre", hook, prepend)

    def register_state_dict_post_hook(self, hook: Hook, prepend: bool = False) -> HookHandle:
        return self._add_hook("save_post", hook, prepend)

    def register_load_state_dict_pre_hook(self, hook: Hook, prepend: bool = False) -> HookHandle:
        return self._add_hook("load_pre", hook, prepend)

    def register_load_state_dict_post_hook(self, hook: Hook, prepend: bool = False) -> HookHandle:
        return self._add_hook("load_post", hook, prepend)

    def _through_hooks(self, event: str, state_dict: dict[str, Any]) -> dict[str, Any]:
        for hook in self._hooks_for(event):
            if (changed := hook(self, state_dict)) is not None:
                state_dict = changed
        return state_dict

    # Checkpoints.

    def state_dict(self) -> dict[str, Any]:
        """In PyTorch's form, with a number for each parameter."""
        for hook in self._hooks_for("save_pre"):
            hook(self)
        numbers = {id(parameter): k for k, parameter in enumerate(self._parameters())}
        state = {
            numbers[id(key)] if isinstance(key, Tensor) else key: copy.copy(value)
            if isinstance(value, dict)
            else value
            for key, value in self.state.items()
        }
        groups = [
            group | {"params": [numbers[id(parameter)] for parameter in group["params"]]}
            for group in self.param_groups
        ]
        return self._through_hooks("save_post", {"state": state, "param_groups": groups})

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """It changes nothing unless the state is for such parameters."""
        state_dict = self._through_hooks("load_pre", dict(state_dict))
        saved = copy.deepcopy(state_dict["param_groups"])
        counts = [[len(group["params"]) for group in each] for each in (saved, self.param_groups)]
        if counts[0] != counts[1]:
            raise ValueError(f"load_state_dict: groups of {counts[0]} tensors are not {counts[1]}")
        numbers = [number for group in saved for number in group["params"]]
        parameters = dict(zip(numbers, self._parameters(), strict=True))
        states: dict[Any, Any] = defaultdict(dict)
        for key, state in state_dict["state"].items():
            if key in parameters:
                self._check_state(state, parameters[key])
                states[parameters[key]] = _restored(state, parameters[key])
            else:
                states[key] = state
        for group, options in zip(self.param_groups, saved, strict=True):
            group.update(options, params=group["params"])
        self.__setstate__({"state": states, "param_groups": self.param_groups})
        for hook in self._hooks_for("load_post"):
            hook(self)

    def _check_state(self, state: State, parameter: Tensor) -> None:
        """Only a subclass knows what shapes its state has."""


def _restored(value: Any, parameter: Tensor, name: object = None) -> Any:
    """A copy, with its tensors where the parameter is and, if that is real, of its dtype."""
    if isinstance(value, Tensor):
        if name == "step":
            return value.detach().clone()
        model = parameter if parameter.is_floating_point() else parameter.device
        return value.detach().to(model, copy=True)
    if isinstance(value, dict):
        return {key: _restored(item, parameter, key) for key, item in value.items()}
    if type(value) in (list, tuple, set):
        return type(value)(_restored(item, parameter) for item in value)
    return value
