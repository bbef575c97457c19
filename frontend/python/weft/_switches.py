"""PyTorch's process-wide switches. Those with no meaning in weft only remember their setting."""

import warnings
from collections.abc import Callable
from typing import Any

from weft import _core, _types

# fmt: off
__all__ = [
    "are_deterministic_algorithms_enabled", "compile", "get_default_device",
    "get_float32_matmul_precision", "get_num_interop_threads", "is_conj",
    "is_deterministic_algorithms_warn_only_enabled", "is_inference", "is_storage",
    "set_default_device", "set_default_tensor_type", "set_float32_matmul_precision",
    "set_flush_denormal", "set_num_interop_threads", "use_deterministic_algorithms",
]
# fmt: on

_settings: dict[str, Any] = {
    "deterministic": False,
    "warn_only": False,
    "interop": 1,
}


def use_deterministic_algorithms(mode: bool, *, warn_only: bool = False) -> None:
    _settings.update(deterministic=mode, warn_only=warn_only)


def are_deterministic_algorithms_enabled() -> bool:
    return bool(_settings["deterministic"])


def is_deterministic_algorithms_warn_only_enabled() -> bool:
    return bool(_settings["warn_only"])


def set_float32_matmul_precision(precision: str) -> None:
    """With "high" or "medium", a GPU may use TF32 for products and convolutions."""
    try:
        _core._cuda.set_matmul_precision(precision)
    except (ValueError, RuntimeError) as error:
        warnings.warn(f"{error} The call has no effect.", stacklevel=2)


def get_float32_matmul_precision() -> str:
    return str(_core._cuda.matmul_precision())


def set_num_interop_threads(count: int) -> None:
    _settings["interop"] = count


def get_num_interop_threads() -> int:
    return int(_settings["interop"])


def set_flush_denormal(mode: bool) -> bool:
    """False says that it cannot be done."""
    return False


def get_default_device() -> _types.device:
    return _types.device("cpu")


def set_default_device(device: Any) -> None:
    if device is not None and _types.device(device).type != "cpu":
        raise NotImplementedError("weft's default device is the CPU. Pass device= to each factory.")


def set_default_tensor_type(t: Any) -> None:
    import weft

    _core.set_default_dtype((getattr(weft, t.partition(".")[2]) if isinstance(t, str) else t).dtype)


def is_conj(input: _core.Tensor) -> bool:
    return False


is_inference = is_conj


def is_storage(obj: object) -> bool:
    return isinstance(obj, _types.UntypedStorage)


def compile(model: Any = None, **options: Any) -> Callable[..., Any]:
    """weft compiles everything, so this gives the function or module back."""
    return (lambda function: function) if model is None else model
