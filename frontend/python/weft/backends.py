"""PyTorch's back ends. weft has none of them: their switches can be set, and change nothing."""

from types import ModuleType, SimpleNamespace
from typing import Any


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
cuda = _absent("cuda", matmul=SimpleNamespace(allow_tf32=False))
mkl = _absent("mkl")
mkldnn = _absent("mkldnn", enabled=False)
mps = _absent("mps")
xpu = _absent("xpu")
