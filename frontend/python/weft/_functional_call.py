"""A module as a function of its parameters."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from weft import _core
from weft._core import Tensor

if TYPE_CHECKING:  # `nn` imports `autograd`, which imports this.
    from weft.nn._module import Module


def _members(module: Module, prefix: str = "") -> Iterator[tuple[str, dict[str, Any], str]]:
    """Each full name, with the dict that holds the tensor and its key there."""
    for registry in (module._parameters, module._buffers):
        for key in registry:
            yield prefix + key, registry, key
    for name, child in module._modules.items():
        if child is not None:
            yield from _members(child, f"{prefix}{name}.")


def _merged(given: Mapping[str, Tensor] | Sequence[Mapping[str, Tensor]]) -> dict[str, Tensor]:
    merged: dict[str, Tensor] = {}
    for each in [given] if isinstance(given, Mapping) else given:
        if repeated := merged.keys() & each.keys():
            raise ValueError(f"functional_call: {sorted(repeated)} are in more than one dict")
        merged.update(each)
    return merged


def functional_call(
    module: Module,
    parameter_and_buffer_dicts: Mapping[str, Tensor] | Sequence[Mapping[str, Tensor]],
    args: Any = None,
    kwargs: dict[str, Any] | None = None,
    *,
    tie_weights: bool = True,
    strict: bool = False,
) -> Any:
    """Calls the module with those tensors in the place of its own of the same names."""
    given = _merged(parameter_and_buffer_dicts)
    places = {name: (registry, key) for name, registry, key in _members(module)}
    own = {name: registry[key] for name, (registry, key) in places.items()}
    if tie_weights:
        shared: dict[int, Tensor] = {}
        for name, tensor in given.items():
            if own.get(name) is not None and shared.setdefault(id(own[name]), tensor) is not tensor:
                raise ValueError(
                    f"functional_call: {name!r} is tied to a weight that is given another value"
                )
        given |= {name: shared[id(x)] for name, x in own.items() if id(x) in shared}
    unknown = sorted(given.keys() - own.keys())
    missing = sorted(name for name, x in own.items() if x is not None and name not in given)
    if strict and (unknown or missing):
        raise RuntimeError(
            f"functional_call: unexpected keys {unknown}, and missing keys {missing}"
        )
    for name in unknown:  # A tensor that is a plain attribute.
        path, _, key = name.rpartition(".")
        if key in (attributes := vars(module.get_submodule(path))):
            places[name], own[name] = (attributes, key), attributes[key]
    replaced = [(*places[name], own[name], x) for name, x in given.items() if name in places]
    try:
        for registry, key, _, tensor in replaced:
            registry[key] = tensor
        positional = () if args is None else args if isinstance(args, tuple) else (args,)
        return module(*positional, **kwargs or {})
    finally:
        for registry, key, original, _ in replaced:
            registry[key] = original


def stack_module_state(models: Sequence[Module]) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """The parameters and the buffers of modules of one class, stacked along a new first dim."""
    if len({(type(model), model.training) for model in models}) != 1:
        raise RuntimeError("stack_module_state: it needs modules of one class, all in one mode")

    def stacked(members: Callable[[Module], Any]) -> dict[str, Tensor]:
        each = [dict(members(model)) for model in models]
        return {
            name: _core.stack([own[name].detach() for own in each]).requires_grad_(x.requires_grad)
            for name, x in each[0].items()
        }

    return stacked(lambda x: x.named_parameters()), stacked(lambda x: x.named_buffers())


def replace_all_batch_norm_modules_(root: Module) -> Module:
    """Has them keep no running statistics, which the examples of a `vmap` would have to share."""
    from weft.nn._norms import _BatchNorm

    for module in root.modules():
        if isinstance(module, _BatchNorm):
            for name in ("running_mean", "running_var", "num_batches_tracked"):
                module._buffers[name] = None
            module.track_running_stats = False
    return root
