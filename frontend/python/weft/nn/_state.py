"""Loading a state dict into a tree of modules: all of it, or nothing."""

from __future__ import annotations

import contextlib
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from weft import _core
from weft._core import Tensor
from weft._grad_mode import no_grad
from weft.nn._parameter import Parameter

if TYPE_CHECKING:
    from weft.nn._module import Module

# The key of `local_metadata` under which a module's loader is told to take tensors, not copy them.
ASSIGN = "assign_to_params_buffers"


class IncompatibleKeys(NamedTuple):
    missing_keys: list[str]
    unexpected_keys: list[str]


def saved_tensors(module: Module) -> dict[str, Tensor]:
    """The module's own parameters and buffers that a state dict has."""
    unsaved = module._non_persistent_buffers_set
    buffers = [item for item in module._buffers.items() if item[0] not in unsaved]
    items = [*module._parameters.items(), *buffers]
    return {name: tensor for name, tensor in items if tensor is not None}


def load_tensor(module: Module, name: str, own: Tensor, given: Any, assign: bool) -> str | None:
    """Says what is wrong with `given`, if it does not fit."""
    shape = getattr(given, "shape", None)
    if isinstance(given, Tensor) and own.dim() == 0 and shape == (1,):
        given = given[0]
    elif not isinstance(given, Tensor) or shape != own.shape:
        return (
            f"must be a tensor of shape {own.shape}, but is a {type(given).__name__} of shape "
            f"{shape}"
        )
    if not assign:
        with no_grad():
            _core._copy_entry(own, given)
    elif isinstance(own, Parameter):
        parameter = given if isinstance(given, Parameter) else Parameter(given, False)
        setattr(module, name, parameter.requires_grad_(own.requires_grad))
    else:
        setattr(module, name, given)
    return None


@contextlib.contextmanager
def _undone_on_error(root: Module) -> Iterator[None]:
    """Puts back each module's attributes and members, and the values of its tensors.

    Overrides and hooks may read what was loaded before them, so the writes cannot wait until all
    is checked. A clone only keeps the old value alive; nothing is copied.
    """
    modules = list(root.modules())
    dictionaries: list[dict[str, Any]] = [
        d for m in modules for d in (vars(m), m._parameters, m._buffers, m._modules)
    ]
    contents = [dict(each) for each in dictionaries]
    tensors = [tensor for module in modules for tensor in saved_tensors(module).values()]
    before = [(tensor, tensor.detach(), tensor.detach().clone()) for tensor in tensors]
    try:
        yield
    except BaseException:
        for dictionary, content in zip(dictionaries, contents, strict=True):
            dictionary.clear()
            dictionary.update(content)
        for tensor, memory, values in before:
            # A tensor that refuses this write also refused the load's.
            with contextlib.suppress(RuntimeError):
                tensor.data = memory.copy_(values)
        raise


def load_state(
    root: Module, state_dict: Mapping[str, Any], strict: bool, assign: bool
) -> IncompatibleKeys:
    if not isinstance(state_dict, Mapping):
        raise TypeError(f"load_state_dict: takes a mapping, not a {type(state_dict).__name__}")
    keys = IncompatibleKeys([], [])
    errors: list[str] = []
    metadata = getattr(state_dict, "_metadata", None)

    # Each module gets a dictionary of its own, which it may change for itself and its children.
    def visit(module: Module, state: dict[str, Any], prefix: str) -> None:
        local = dict((metadata or {}).get(prefix[:-1], {}))
        if assign:
            local[ASSIGN] = True
        module._load_from_state_dict(state, prefix, local, True, *keys, errors)
        for name, child in module._modules.items():
            if child is not None:
                below = f"{prefix}{name}."
                visit(child, {k: v for k, v in state.items() if k.startswith(below)}, below)
        for hook in tuple(module._load_state_dict_post_hooks.values()):
            if hook(module, keys) is not None:
                raise RuntimeError("load_state_dict: a hook must change the keys in place")

    whole = OrderedDict(state_dict)
    if metadata is not None:
        vars(whole)["_metadata"] = metadata
    with _undone_on_error(root):
        visit(root, whole, "")
        if strict and any(keys):
            errors.insert(0, f"the names do not match the module's: {keys}")
        if errors:
            raise RuntimeError("load_state_dict: " + "\n".join(errors))
    return keys
