"""Weights that are computed from other parameters before each call of their module."""

from dataclasses import dataclass
from typing import Any

from weft import _core
from weft._core import Tensor
from weft.nn._layers import _ConvTranspose
from weft.nn._module import Module
from weft.nn._parameter import Parameter

# fmt: off
__all__ = [
    "remove_spectral_norm", "remove_weight_norm", "spectral_norm", "weight_norm",
]
# fmt: on


@dataclass(frozen=True)
class _WeightNorm:
    name: str
    dim: int | None

    def lengths(self, v: Tensor) -> Tensor:
        if self.dim in (None, -1):
            return v.norm()
        return (
            v.unsqueeze(-1)
            .norm(2, [k for k in range(v.dim() + 1) if k != self.dim], True)
            .squeeze(-1)
        )

    def __call__(self, module: Module, inputs: Any) -> None:
        v = getattr(module, f"{self.name}_v")
        setattr(module, self.name, v * (getattr(module, f"{self.name}_g") / self.lengths(v)))


@dataclass(frozen=True)
class _SpectralNorm:
    name: str
    dim: int
    iterations: int
    eps: float

    def __call__(self, module: Module, inputs: Any) -> None:
        """A power iteration, which goes on from call to call, finds the largest singular value."""
        weight, u, v = (getattr(module, f"{self.name}_{part}") for part in ("orig", "u", "v"))
        matrix = weight.movedim(self.dim, 0).reshape(u.numel(), -1)
        for _ in range(self.iterations if module.training and inputs is not None else 0):
            v.copy_(_core._normalize(matrix.detach().t() @ u, 2, 0, self.eps))
            u.copy_(_core._normalize(matrix.detach() @ v, 2, 0, self.eps))
        setattr(module, self.name, weight / u.dot(matrix @ v))


def weight_norm(module: Module, name: str = "weight", dim: int | None = 0) -> Module:
    hook, weight = _WeightNorm(name, dim), getattr(module, name).detach()
    delattr(module, name)
    module.register_parameter(f"{name}_g", Parameter(hook.lengths(weight)))
    module.register_parameter(f"{name}_v", Parameter(weight))
    return _install(module, hook)


def spectral_norm(
    module: Module,
    name: str = "weight",
    n_power_iterations: int = 1,
    eps: float = 1e-12,
    dim: int | None = None,
) -> Module:
    dim = int(isinstance(module, _ConvTranspose)) if dim is None else dim
    weight = getattr(module, name)
    delattr(module, name)
    module.register_parameter(f"{name}_orig", weight)
    for part, size in (("u", weight.size(dim)), ("v", weight.numel() // weight.size(dim))):
        module.register_buffer(
            f"{name}_{part}", _core._normalize(weight.new_empty(size).normal_(), 2, 0, eps)
        )
    _install(module, _SpectralNorm(name, dim, n_power_iterations, eps))
    # Until the first call it shares the parameter's memory, so that initialising it takes effect.
    setattr(module, name, weight.detach())
    return module


def _install(module: Module, hook: _WeightNorm | _SpectralNorm) -> Module:
    hook(module, None)
    setattr(module, hook.name, getattr(module, hook.name).detach())
    vars(module).setdefault("_weight_hooks", {})[type(hook), hook.name] = (
        hook,
        module.register_forward_pre_hook(hook),
    )
    return module


def _remove(module: Module, kind: type, name: str, parts: tuple[str, ...]) -> Module:
    if (kind, name) not in vars(module).get("_weight_hooks", {}):
        raise ValueError(f"{name} of {type(module).__name__} is not normalised in that way")
    hook, handle = module._weight_hooks.pop((kind, name))
    hook(module, None)
    handle.remove()
    weight = getattr(module, name).detach()
    for own in (name, *(f"{name}_{part}" for part in parts)):
        delattr(module, own)
    module.register_parameter(name, Parameter(weight))
    return module


def remove_weight_norm(module: Module, name: str = "weight") -> Module:
    return _remove(module, _WeightNorm, name, ("g", "v"))


def remove_spectral_norm(module: Module, name: str = "weight") -> Module:
    return _remove(module, _SpectralNorm, name, ("orig", "u", "v"))
