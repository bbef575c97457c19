"""`Module`."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self

from weft import _core, _types
from weft._core import Tensor
from weft._grad_mode import no_grad
from weft.nn import _state
from weft.nn._hooks import Hook, HookHandle, Hooks, call_with_hooks, has_option
from weft.nn._parameter import Parameter
from weft.nn._state import IncompatibleKeys

__all__ = ["Module"]

_REGISTRIES = ("_parameters", "_buffers", "_modules")
_HOOKS = (
    "_forward_pre_hooks",
    "_forward_hooks",
    "_backward_pre_hooks",
    "_backward_hooks",
    "_state_dict_pre_hooks",
    "_state_dict_hooks",
    "_load_state_dict_pre_hooks",
    "_load_state_dict_post_hooks",
)
_EXTRA_STATE = "_extra_state"


def _joined(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


def _empty_attributes() -> dict[str, Any]:
    dictionaries: dict[str, Any] = {name: {} for name in (*_REGISTRIES, *_HOOKS)}
    return {"training": True, "_non_persistent_buffers_set": set(), **dictionaries}


def _overrides(module: Module, method: str) -> bool:
    return getattr(type(module), method) is not getattr(Module, method)


def _call_override(module: Module, /, *args: Any, **kwargs: Any) -> Any:
    return module._call_impl(*args, **kwargs)


def _register(module: Module, registry: str, wanted: type, name: str, value: Any) -> None:
    """A member takes the place of any attribute, or member of another kind, that has its name."""
    attributes = vars(module)
    if registry not in attributes:
        raise AttributeError(f"call super().__init__() before assigning {name!r}")
    if value is not None and not isinstance(value, wanted):
        raise TypeError(f"{name!r} must be a {wanted.__name__} or None, not {type(value).__name__}")
    if name not in attributes[registry]:
        if not name or "." in name:
            raise KeyError(f"cannot register {name!r}: a name cannot be empty or have a dot")
        # A container reaches its children by key, and a property can read the registry.
        hides = hasattr(type(module), name) and not hasattr(getattr(type(module), name), "__set__")
        if name in _REGISTRIES or (hides and wanted is not Module):
            raise KeyError(f"cannot register {name!r}: {type(module).__name__} has that attribute")
        for other in _REGISTRIES:
            attributes[other].pop(name, None)
        module._non_persistent_buffers_set.discard(name)
    attributes.pop(name, None)
    attributes[registry][name] = value


class Module:
    """A layer or a network. A subclass assigns its parts in `__init__`, and defines `forward`.

    Parameters, buffers and children live only in the three registries, which a program may also
    change directly. A method that concerns the whole tree calls the same method of each child, so
    an override is reached from any parent.
    """

    forward: Callable[..., Any]
    training: bool
    _parameters: dict[str, Parameter | None]
    _buffers: dict[str, Tensor | None]
    _modules: dict[str, Module | None]
    _non_persistent_buffers_set: set[str]
    _forward_pre_hooks: Hooks
    _forward_hooks: Hooks
    _backward_pre_hooks: Hooks
    _backward_hooks: Hooks
    _state_dict_pre_hooks: Hooks
    _state_dict_hooks: Hooks
    _load_state_dict_pre_hooks: Hooks
    _load_state_dict_post_hooks: Hooks

    # `_load_from_state_dict` finds the version that a state was saved by in its `local_metadata`.
    _version: ClassVar[int] = 1
    # Whether `__init__` passes its arguments on to the next base class.
    call_super_init: ClassVar[bool] = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        vars(self).update(_empty_attributes())
        if self.call_super_init:
            super().__init__(*args, **kwargs)
        elif args or kwargs:
            raise TypeError(f"{type(self).__name__}: Module.__init__ takes no arguments")

    def __setstate__(self, state: dict[str, Any]) -> None:
        children = state.get("_modules", ())
        own = {name: value for name, value in state.items() if name not in children}
        vars(self).update(_empty_attributes() | own)

    # Calls and their hooks.

    def _call_impl(self, *args: Any, **kwargs: Any) -> Any:
        if (
            self._forward_hooks
            or self._forward_pre_hooks
            or self._backward_hooks
            or self._backward_pre_hooks
        ):
            return call_with_hooks(self, args, kwargs)
        return self.forward(*args, **kwargs)

    __call__ = _call_impl

    def __init_subclass__(cls, **kwargs: Any) -> None:
        """Only a class that overrides `_call_impl` pays for a second call."""
        super().__init_subclass__(**kwargs)
        if cls._call_impl is not Module._call_impl and cls.__call__ is Module.__call__:
            cls.__call__ = _call_override  # type: ignore[method-assign]

    def register_forward_pre_hook(
        self, hook: Hook, *, prepend: bool = False, with_kwargs: bool = False
    ) -> HookHandle:
        return HookHandle(self._forward_pre_hooks, hook, prepend, with_kwargs=with_kwargs)

    def register_forward_hook(
        self,
        hook: Hook,
        *,
        prepend: bool = False,
        with_kwargs: bool = False,
        always_call: bool = False,
    ) -> HookHandle:
        return HookHandle(
            self._forward_hooks, hook, prepend, with_kwargs=with_kwargs, always_call=always_call
        )

    def register_full_backward_pre_hook(self, hook: Hook, prepend: bool = False) -> HookHandle:
        return HookHandle(self._backward_pre_hooks, hook, prepend)

    def register_full_backward_hook(self, hook: Hook, prepend: bool = False) -> HookHandle:
        return HookHandle(self._backward_hooks, hook, prepend)

    # Members.

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        _register(self, "_parameters", Parameter, name, param)

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        _register(self, "_buffers", Tensor, name, tensor)
        unsaved = self._non_persistent_buffers_set
        (unsaved.discard if persistent else unsaved.add)(name)

    def add_module(self, name: str, module: Module | None) -> None:
        _register(self, "_modules", Module, name, module)

    def register_module(self, name: str, module: Module | None) -> None:
        self.add_module(name, module)

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    else:
        __getattr__ = _core._member_lookup()

    def __setattr__(self, name: str, value: Any) -> None:
        attributes = vars(self)
        if isinstance(value, Parameter):
            self.register_parameter(name, value)
        elif isinstance(value, Module) or name in attributes.get("_modules", ()):
            _register(self, "_modules", Module, name, value)
        elif name in attributes.get("_parameters", ()):
            self.register_parameter(name, value)
        elif name not in attributes.get("_buffers", ()):
            super().__setattr__(name, value)
        elif name in self._non_persistent_buffers_set:
            self.register_buffer(name, value, False)
        else:
            self.register_buffer(name, value)

    def __delattr__(self, name: str) -> None:
        for registry in _REGISTRIES:
            if name in vars(self).get(registry, ()):
                del vars(self)[registry][name]
                self._non_persistent_buffers_set.discard(name)
                return
        super().__delattr__(name)

    def __dir__(self) -> list[str]:
        members = [name for registry in _REGISTRIES for name in vars(self).get(registry, ())]
        return sorted({*super().__dir__(), *(name for name in members if not name[0].isdigit())})

    def _member_at(self, target: str, wanted: type) -> Any:
        path, _, name = target.rpartition(".")
        member = getattr(self.get_submodule(path), name)
        if not isinstance(member, wanted):
            raise AttributeError(f"{target} is a {type(member).__name__}, not a {wanted.__name__}")
        return member

    def get_submodule(self, target: str) -> Any:
        return self._member_at(target, Module) if target else self

    def get_parameter(self, target: str) -> Any:
        return self._member_at(target, Parameter)

    def get_buffer(self, target: str) -> Any:
        path, _, name = target.rpartition(".")
        if name not in self.get_submodule(path)._buffers:
            raise AttributeError(f"{target} is not a buffer")
        return getattr(self.get_submodule(path), name)

    # Walking the tree.

    def named_children(self) -> Iterator[tuple[str, Module]]:
        seen = set()
        for name, child in self._modules.items():
            if child is not None and id(child) not in seen:
                seen.add(id(child))
                yield name, child

    def named_modules(
        self, memo: set[Module] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Module]]:
        """It leaves out the modules in `memo`, and adds those that it gives."""
        memo = set() if memo is None else memo
        # Modules that compare equal, as dataclasses may, are still different ones.
        key: Any = self if type(self).__eq__ is object.__eq__ else id(self)
        if key in memo:
            return
        if remove_duplicate:
            memo.add(key)
        yield prefix, self
        for name, child in self._modules.items():
            if child is not None:
                yield from child.named_modules(memo, _joined(prefix, name), remove_duplicate)

    def _named_members(
        self,
        get_members_fn: Callable[[Module], Iterable[tuple[str, Any]]],
        prefix: str = "",
        recurse: bool = True,
        remove_duplicate: bool = True,
    ) -> Iterator[tuple[str, Any]]:
        seen = set()
        below = self.named_modules(prefix=prefix, remove_duplicate=remove_duplicate)
        for path, module in below if recurse else [(prefix, self)]:
            for name, member in get_members_fn(module):
                if member is not None and id(member) not in seen:
                    if remove_duplicate:
                        seen.add(id(member))
                    yield _joined(path, name), member

    def named_parameters(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        return self._named_members(
            lambda module: module._parameters.items(), prefix, recurse, remove_duplicate
        )

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        return self._named_members(
            lambda module: module._buffers.items(), prefix, recurse, remove_duplicate
        )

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

    # Casts and moves.

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """Every cast and move goes through this. Parameters and gradients keep their identity."""
        for child in self.children() if recurse else ():
            child._apply(fn)
        with no_grad():
            for parameter in self._parameters.values():
                if parameter is not None:
                    tensors = [each for each in (parameter, parameter.grad) if each is not None]
                    for tensor, converted in [(each, fn(each)) for each in tensors]:
                        tensor.data = converted
        for name, buffer in self._buffers.items():
            if buffer is not None:
                self._buffers[name] = fn(buffer)
        return self

    def to(self, *args: Any, **kwargs: Any) -> Self:
        """Takes what `Tensor.to` does. Integers and bools keep their dtype."""
        memory_format = kwargs.pop("memory_format", None)
        dtype = _core.empty(0).to(*args, **kwargs).dtype
        if not (dtype.is_floating_point or dtype.is_complex):
            raise TypeError(f"to: a module's parameters cannot become {dtype}")

        def convert(tensor: Tensor) -> Tensor:
            if tensor.is_floating_point() or tensor.is_complex():
                tensor = tensor.to(*args, **kwargs)
            else:
                tensor = tensor.to(_core.empty(0, device=tensor.device).to(*args, **kwargs).device)
            return tensor.to(memory_format=memory_format) if tensor.dim() in (4, 5) else tensor

        return self._apply(convert)

    def share_memory(self) -> Self:
        for tensor in self.state_dict(keep_vars=True).values():
            if isinstance(tensor, Tensor):
                tensor.share_memory_()
        return self

    def cpu(self) -> Self:
        return self._apply(lambda tensor: tensor.cpu())

    def cuda(self, device: int | _types.device | None = None) -> Self:
        return self._apply(lambda tensor: tensor.cuda(device))

    def _cast_floats(self, dtype: _types.dtype) -> Self:
        return self._apply(lambda x: x.to(dtype) if x.is_floating_point() else x)

    def float(self) -> Self:
        return self._cast_floats(_types.float32)

    def double(self) -> Self:
        return self._cast_floats(_types.float64)

    def half(self) -> Self:
        return self._cast_floats(_types.float16)

    def bfloat16(self) -> Self:
        return self._cast_floats(_types.bfloat16)

    # Saving.

    def get_extra_state(self) -> Any:
        """Override this and `set_extra_state` to keep any object in the state dict."""
        raise NotImplementedError(f"{type(self).__name__} does not override get_extra_state")

    def register_state_dict_pre_hook(self, hook: Hook) -> HookHandle:
        return HookHandle(self._state_dict_pre_hooks, hook)

    def register_state_dict_post_hook(self, hook: Hook) -> HookHandle:
        return HookHandle(self._state_dict_hooks, hook, in_place=True)

    def _register_state_dict_hook(self, hook: Hook) -> HookHandle:
        """Such a hook may also return a dictionary to use instead."""
        return HookHandle(self._state_dict_hooks, hook)

    def _save_to_state_dict(
        self, destination: dict[str, Any], prefix: str, keep_vars: bool
    ) -> None:
        """Adds the module's own entries, but not its children's."""
        for name, tensor in _state.saved_tensors(self).items():
            destination[prefix + name] = tensor if keep_vars else tensor.detach()
        if _overrides(self, "get_extra_state"):
            destination[prefix + _EXTRA_STATE] = self.get_extra_state()

    def state_dict(
        self, destination: dict[str, Any] | None = None, prefix: str = "", keep_vars: bool = False
    ) -> dict[str, Any]:
        if destination is None:
            destination = OrderedDict()
            vars(destination)["_metadata"] = OrderedDict()
        local_metadata = {"version": self._version}
        getattr(destination, "_metadata", {})[prefix[:-1]] = local_metadata
        for hook in tuple(self._state_dict_pre_hooks.values()):
            hook(self, prefix, keep_vars)
        self._save_to_state_dict(destination, prefix, keep_vars)
        for name, child in self._modules.items():
            if child is not None:
                below = f"{prefix}{name}."
                child.state_dict(destination=destination, prefix=below, keep_vars=keep_vars)
        for key, hook in tuple(self._state_dict_hooks.items()):
            if (changed := hook(self, destination, prefix, local_metadata)) is not None:
                if has_option(key, "in_place"):
                    raise RuntimeError("state_dict: a hook must change the dictionary in place")
                destination = changed
        return destination

    # Loading.

    def set_extra_state(self, state: Any) -> None:
        raise NotImplementedError(f"{type(self).__name__} does not override set_extra_state")

    def register_load_state_dict_pre_hook(self, hook: Hook) -> HookHandle:
        return self._register_load_state_dict_pre_hook(hook, with_module=True)

    def _register_load_state_dict_pre_hook(
        self, hook: Hook, with_module: bool = False
    ) -> HookHandle:
        return HookHandle(self._load_state_dict_pre_hooks, hook, with_module=with_module)

    def register_load_state_dict_post_hook(self, hook: Hook) -> HookHandle:
        return HookHandle(self._load_state_dict_post_hooks, hook)

    def _load_from_state_dict(
        self,
        state_dict: dict[str, Any],
        prefix: str,
        local_metadata: dict[str, Any],
        strict: bool,
        missing_keys: list[str],
        unexpected_keys: list[str],
        error_msgs: list[str],
    ) -> None:
        """Loads the module's own entries, and adds what does not fit to the three lists."""
        problems = (missing_keys, unexpected_keys, error_msgs)
        for handle, hook in tuple(self._load_state_dict_pre_hooks.items()):
            module = [self] if has_option(handle, "with_module") else []
            hook(*module, state_dict, prefix, local_metadata, strict, *problems)
        tensors = _state.saved_tensors(self)
        names = [*tensors, _EXTRA_STATE] if _overrides(self, "set_extra_state") else [*tensors]
        assign = local_metadata.get(_state.ASSIGN, False)
        for name in names:
            key = prefix + name
            if key not in state_dict:
                missing_keys += [key] if strict else []
            elif name not in tensors:
                self.set_extra_state(state_dict[key])
            elif problem := _state.load_tensor(self, name, tensors[name], state_dict[key], assign):
                error_msgs.append(f"{key} {problem}")
        for key in state_dict if strict else ():
            name, dot, _ = key.removeprefix(prefix).partition(".")
            if key.startswith(prefix) and name not in (self._modules if dot else names):
                unexpected_keys.append(key)

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
    ) -> IncompatibleKeys:
        """If a shape differs, or if `strict` and a name is on one side only, it changes nothing.

        With `assign`, the module takes the given tensors in place of its own.
        """
        return _state.load_state(self, state_dict, strict, assign)

    # Printing.

    def _get_name(self) -> str:
        return type(self).__name__

    def extra_repr(self) -> str:
        """What it shows between its brackets when printed."""
        return ""

    def __repr__(self) -> str:
        lines = self.extra_repr().splitlines()
        lines += [f"({name}): {child!r}" for name, child in self._modules.items()]
        if len(lines) <= 1 and not self._modules:
            return f"{self._get_name()}({''.join(lines)})"
        body = "\n".join(lines).replace("\n", "\n  ")
        return f"{self._get_name()}(\n  {body}\n)"


class Configured(Module):
    """A module whose options are its attributes, and are what it prints."""

    def __init__(self, **options: Any) -> None:
        super().__init__()
        self._option_names = tuple(options)
        vars(self).update(options)

    def _options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._option_names}

    def extra_repr(self) -> str:
        return ", ".join(f"{name}={value!r}" for name, value in self._options().items())
