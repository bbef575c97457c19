"""PyTorch's back ends. Their switches can be set. Only `cuda.matmul.allow_tf32` has an effect."""

from types import ModuleType, SimpleNamespace
from typing import Any

from weft import _switches


class _Matmul(SimpleNamespace):
    @property
    def allow_tf32(self) -> bool:
        return _switches.get_float32_matmul_precision() != "highest"

    @allow_tf32.setter
    def allow_tf32(self, allowed: bool) -> None:
        _switches.set_float32_matmul_precision("high" if allowed else "highest")


def _absent(name: str, **switches: Any) -> ModuleType:
    module = ModuleType(f"{__name__}.{name}")
    vars(module).update(switches, is_available=lambda: False, is_built=lambda: False)
    return module


cudnn = _absent(
    "cudnn",
    enabled=True,
    benchmark=False,
    deterministic=False,
    allow_tf32=True,
    version=lambda: None,
)
cuda = _absent("cuda", matmul=_Matmul())
mkl = _absent("mkl")
mkldnn = _absent("mkldnn", enabled=False)
mps = _absent("mps")
xpu = _absent("xpu")
