"""`Parameter` and `Module`."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, Self

from weft import _core, _types
from weft._core import Tensor
from weft._grad_mode import no_grad

__all__ = ["Module", "Parameter"]

_KINDS = ("_parameters", "_buffers", "_modules")


class Parameter(Tensor):
    """A tensor that a module registers when it is assigned to an attribute. It shares `data`."""

    def __init__(self, data: Tensor | None = None, requires_grad: bool = True) -> None:
        super().__init__()
        if data is not None:
            self.data = data
        self.requires_grad = requires_grad

    def __deepcopy__(self, memo: Any) -> Parameter:
        return type(self)(self.detach().clone(), self.requires_grad)

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"


class IncompatibleKeys(NamedTuple):
    missing_keys: list[str]
    unexpected_keys: list[str]


class HookHandle:
    def __init__(self, hooks: dict[HookHandle, Any], hook: Callable[..., Any]) -> None:
        self._hooks = hooks
        hooks[self] = hook

    def remove(self) -> None:
        self._hooks.pop(self, None)


def _joined(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


class Module:
    """A layer or a network. A subclass assigns its parts in `__init__`, and defines `forward`."""

    forward: Callable[..., Any]

    # What is registered is also a plain attribute, so reading it costs nothing extra.
    def __init__(self) -> None:
        self._parameters: dict[str, Parameter | None] = {}
        self._buffers: dict[str, Tensor | None] = {}
        self._modules: dict[str, Module | None] = {}
        self._unsaved_buffers: set[str] = set()
        self._forward_pre_hooks: dict[HookHandle, Callable[..., Any]] = {}
        self._forward_hooks: dict[HookHandle, Callable[..., Any]] = {}
        self.training = True

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        for hook in tuple(self._forward_pre_hooks.values()):
            if (changed := hook(self, args)) is not None:
                args = changed if isinstance(changed, tuple) else (changed,)
        result = self.forward(*args, **kwargs)
        for hook in tuple(self._forward_hooks.values()):
            if (changed := hook(self, args, result)) is not None:
                result = changed
        return result

    def register_forward_pre_hook(self, hook: Callable[..., Any]) -> HookHandle:
        return HookHandle(self._forward_pre_hooks, hook)

    def register_forward_hook(self, hook: Callable[..., Any]) -> HookHandle:
        return HookHandle(self._forward_hooks, hook)

    def _register(self, kind: str, name: str, value: Any) -> None:
        wanted = (Parameter, Tensor, Module)[_KINDS.index(kind)]
        if kind not in vars(self):
            raise AttributeError(f"call super().__init__() before assigning {name!r}")
        if value is not None and not isinstance(value, wanted):
            raise TypeError(
                f"{name!r} must be a {wanted.__name__} or None, not {type(value).__name__}"
            )
        if not name or "." in name:
            raise KeyError(f"cannot register {name!r}: a name cannot be empty or have a dot")
        for other in _KINDS:
            if other != kind:
                vars(self)[other].pop(name, None)
        vars(self)[kind][name] = value
        if not hasattr(type(self), name):
            vars(self)[name] = value

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        self._register("_parameters", name, param)

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        self._register("_buffers", name, tensor)
        (self._unsaved_buffers.discard if persistent else self._unsaved_buffers.add)(name)

    def add_module(self, name: str, module: Module | None) -> None:
        self._register("_modules", name, module)

    register_module = add_module

    def __setattr__(self, name: str, value: Any) -> None:
        if isinstance(value, Parameter | Module):
            self._register("_modules" if isinstance(value, Module) else "_parameters", name, value)
        elif kind := next((kind for kind in _KINDS if name in vars(self).get(kind, ())), None):
            self._register(kind, name, value)
        else:
            super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        for kind in _KINDS:
            vars(self)[kind].pop(name, None)
        super().__delattr__(name)

    def named_children(self) -> Iterator[tuple[str, Module]]:
        seen = set()
        for name, child in self._modules.items():
            if child is not None and id(child) not in seen:
                seen.add(id(child))
                yield name, child

    def _walk(self, prefix: str) -> Iterator[tuple[str, Module]]:
        yield prefix, self
        for name, child in self._modules.items():
            if child is not None:
                yield from child._walk(_joined(prefix, name))

    def _named(self, kind: str | None, prefix: str, recurse: bool) -> Iterator[tuple[str, Any]]:
        """Each member of that kind once, or with no kind each module."""
        seen = set()
        for path, module in self._walk(prefix) if recurse else [(prefix, self)]:
            for name, member in vars(module)[kind].items() if kind else [("", module)]:
                if member is not None and id(member) not in seen:
                    seen.add(id(member))
                    yield _joined(path, name) if kind else path, member

    def named_modules(self, *, prefix: str = "") -> Iterator[tuple[str, Module]]:
        return self._named(None, prefix, True)

    def named_parameters(
        self, prefix: str = "", recurse: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        return self._named("_parameters", prefix, recurse)

    def named_buffers(self, prefix: str = "", recurse: bool = True) -> Iterator[tuple[str, Tensor]]:
        return self._named("_buffers", prefix, recurse)

    def children(self) -> Iterator[Module]:
        return (child for _, child in self.named_children())

    def modules(self) -> Iterator[Module]:
        return (module for _, module in self.named_modules())

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        return (parameter for _, parameter in self.named_parameters(recurse=recurse))

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        return (buffer for _, buffer in self.named_buffers(recurse=recurse))

    def apply(self, fn: Callable[[Module], Any]) -> Self:
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    def train(self, mode: bool = True) -> Self:
        self.training = mode
        for child in self.children():
            child.train(mode)
        return self

    def eval(self) -> Self:
        return self.train(False)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        for parameter in self.parameters():
            parameter.requires_grad_(requires_grad)
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        _core._clear_gradients(list(self.parameters()), set_to_none)

    def to(self, *args: Any, **kwargs: Any) -> Self:
        """Takes what `Tensor.to` does. Integers and bools keep their dtype."""
        memory_format = kwargs.pop("memory_format", None)
        dtype = _core.empty(0).to(*args, **kwargs).dtype
        if not (dtype.is_floating_point or dtype.is_complex):
            raise TypeError(f"to: a module's parameters cannot become {dtype}")

        def convert(tensor: Tensor) -> Tensor:
            result: Tensor = tensor.detach().to(*args, **kwargs)
            if not (tensor.is_floating_point() or tensor.is_complex()):
                return tensor.to(result.device)
            return result.to(memory_format=memory_format) if tensor.dim() in (4, 5) else result

        for parameter in self.parameters():
            parameter.data = convert(parameter)
            if parameter.grad is not None:
                parameter.grad = convert(parameter.grad)
        for module in self.modules():
            for name, buffer in tuple(module._buffers.items()):
                if buffer is not None:
                    setattr(module, name, convert(buffer))
        return self

    def cpu(self) -> Self:
        return self.to("cpu")

    def cuda(self, device: int | _types.device | None = None) -> Self:
        return self.to("cuda" if device is None else device)

    def float(self) -> Self:
        return self.to(_types.float32)

    def double(self) -> Self:
        return self.to(_types.float64)

    def half(self) -> Self:
        return self.to(_types.float16)

    def bfloat16(self) -> Self:
        return self.to(_types.bfloat16)

    def state_dict(self, *, prefix: str = "", keep_vars: bool = False) -> dict[str, Tensor]:
        state: dict[str, Tensor] = OrderedDict()
        for path, module in self._walk(""):
            for name, tensor in (module._parameters | module._buffers).items():
                if tensor is not None and name not in module._unsaved_buffers:
                    state[prefix + _joined(path, name)] = tensor if keep_vars else tensor.detach()
        return state

    def load_state_dict(
        self, state_dict: Mapping[str, Tensor], strict: bool = True
    ) -> IncompatibleKeys:
        """If a shape differs, or if `strict` and a name is on one side only, it changes nothing."""
        own = self.state_dict()
        # Checkpoints from before PyTorch 0.4.1 do not count batches.
        needed = [name for name in own if not name.endswith("num_batches_tracked")]
        keys = IncompatibleKeys(
            [name for name in needed if name not in state_dict],
            [name for name in state_dict if name not in own],
        )
        if strict and any(keys):
            raise RuntimeError(f"load_state_dict: the names do not match the module's: {keys}")
        shared = [name for name in own if name in state_dict]
        for name in shared:
            shape = getattr(state_dict[name], "shape", None)
            if not isinstance(state_dict[name], Tensor) or shape != own[name].shape:
                raise RuntimeError(
                    f"load_state_dict: {name} must be a tensor of shape {own[name].shape}, but is "
                    f"a {type(state_dict[name]).__name__} of shape {shape}"
                )
        with no_grad():
            for name in shared:
                own[name].copy_(state_dict[name])
        return keys

    def extra_repr(self) -> str:
        """What it shows between its brackets when printed."""
        return ""

    def __repr__(self) -> str:
        lines = [f"({name}): {child!r}" for name, child in self._modules.items()]
        if not lines:
            return f"{type(self).__name__}({self.extra_repr()})"
        body = "\n".join(filter(None, [self.extra_repr(), *lines])).replace("\n", "\n  ")
        return f"{type(self).__name__}(\n  {body}\n)"


class Configured(Module):
    """A module whose options are its attributes, and are what it prints."""

    def __init__(self, **options: Any) -> None:
        super().__init__()
        self._option_names = tuple(options)
        vars(self).update(options)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")

    def _options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._option_names}

    def extra_repr(self) -> str:
        return ", ".join(f"{name}={value!r}" for name, value in self._options().items())
