"""Mixed precision: products and convolutions in 16 bits, and what needs more in float32."""

import functools
import warnings
from collections.abc import Callable
from typing import Any, Self

from weft import _core, _tree, _types
from weft._core import Tensor

_STATE = ("scale", "growth_factor", "backoff_factor", "growth_interval", "_growth_tracker")


def is_autocast_available(device_type: str) -> bool:
    return device_type in ("cpu", "cuda")


def _can_run(feature: str, device_type: str) -> bool:
    if device_type == "cpu" or (device_type == "cuda" and _core._cuda_device_count() > 0):
        return True
    warnings.warn(f"{feature} is off, since there is no {device_type} device", stacklevel=3)
    return False


class autocast:
    """For a `with` block or a decorated function. Casts fuse, so there is no cache of them."""

    def __init__(
        self,
        device_type: Any = "cuda",
        dtype: Any = None,
        enabled: bool = True,
        cache_enabled: bool | None = None,
    ) -> None:
        self.device = str(getattr(device_type, "type", device_type))
        self.fast_dtype = dtype
        self._enabled = enabled and _can_run("autocast", self.device)
        self._previous: list[tuple[bool, _types.dtype]] = []

    def __enter__(self) -> Self:
        if is_autocast_available(self.device):
            before = _core.is_autocast_enabled(self.device), _core.get_autocast_dtype(self.device)
            if self._enabled:
                _core.set_autocast_dtype(self.device, self.fast_dtype or before[1])
            _core.set_autocast_enabled(self.device, self._enabled)
            self._previous.append(before)
        return self

    def __exit__(self, *exception: object) -> None:
        if self._previous:
            enabled, dtype = self._previous.pop()
            _core.set_autocast_enabled(self.device, enabled)
            _core.set_autocast_dtype(self.device, dtype)

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            with autocast(self.device, self.fast_dtype, self._enabled):
                return function(*args, **kwargs)

        return call


def custom_fwd(fwd: Any = None, *, device_type: str = "cuda", cast_inputs: Any = None) -> Any:
    """For a custom function's `forward`. With `cast_inputs`, it gets those and no autocast."""
    if fwd is None:
        return functools.partial(custom_fwd, device_type=device_type, cast_inputs=cast_inputs)

    def cast(x: Tensor) -> Tensor:
        is_eligible = x.is_floating_point() and x.dtype is not _types.float64
        return x.to(cast_inputs) if is_eligible and x.device.type == device_type else x

    @functools.wraps(fwd)
    def call(ctx: Any, *args: Any) -> Any:
        is_on = _core.is_autocast_enabled(device_type)
        ctx._autocast = _core.get_autocast_dtype(device_type), is_on and cast_inputs is None
        with autocast(device_type, *ctx._autocast):
            return fwd(ctx, *(_tree.map_tensors(args, cast) if is_on and cast_inputs else args))

    return call


def custom_bwd(bwd: Any = None, *, device_type: str = "cuda") -> Any:
    """For its `backward`, which then has the autocast that `forward` had."""
    if bwd is None:
        return functools.partial(custom_bwd, device_type=device_type)

    @functools.wraps(bwd)
    def call(ctx: Any, *gradients: Any) -> Any:
        with autocast(device_type, *ctx._autocast):
            return bwd(ctx, *gradients)

    return call


def _parameters(optimizer: Any) -> list[Tensor]:
    return [parameter for group in optimizer.param_groups for parameter in group["params"]]


class GradScaler:
    """Scales a loss up so that small float16 gradients survive, and skips a step that overflows."""

    def __init__(
        self,
        device: Any = "cuda",
        init_scale: float = 2.0**16,
        growth_factor: float = 2.0,
        backoff_factor: float = 0.5,
        growth_interval: int = 2000,
        enabled: bool = True,
    ) -> None:
        if isinstance(device, int | float):  # `cuda.amp.GradScaler` starts with the scale.
            device, init_scale = "cuda", device
        self._enabled = enabled and _can_run("GradScaler", str(device).partition(":")[0])
        self._scaler = _core._GradScaler()
        self._scaler.set_state(init_scale, growth_factor, backoff_factor, growth_interval, 0)

    def scale(self, outputs: Any) -> Any:
        return _tree.map_tensors(outputs, self._scaler.scale) if self._enabled else outputs

    def unscale_(self, optimizer: Any) -> None:
        if self._enabled:
            self._scaler.unscale(optimizer, _parameters(optimizer))

    def step(self, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        if self._enabled and "closure" in kwargs:
            raise RuntimeError("GradScaler: a step cannot take a closure")
        if self._enabled and not self._scaler.may_step(optimizer, _parameters(optimizer)):
            return None
        return optimizer.step(*args, **kwargs)

    def update(self, new_scale: Any = None) -> None:
        if self._enabled:
            self._scaler.update(None if new_scale is None else float(new_scale))

    def is_enabled(self) -> bool:
        return self._enabled

    def _state(self) -> dict[str, Any]:
        return dict(zip(_STATE, self._scaler.state(), strict=True))

    def _change(self, changes: dict[str, Any]) -> None:
        state = self._state() | changes
        self._scaler.set_state(*(state[name] for name in _STATE))

    def get_scale(self) -> float:
        return float(self._state()["scale"]) if self._enabled else 1.0

    def get_growth_factor(self) -> float:
        return float(self._state()["growth_factor"])

    def set_growth_factor(self, new_factor: float) -> None:
        self._change({"growth_factor": new_factor})

    def get_backoff_factor(self) -> float:
        return float(self._state()["backoff_factor"])

    def set_backoff_factor(self, new_factor: float) -> None:
        self._change({"backoff_factor": new_factor})

    def get_growth_interval(self) -> int:
        return int(self._state()["growth_interval"])

    def set_growth_interval(self, new_interval: int) -> None:
        self._change({"growth_interval": new_interval})

    def state_dict(self) -> dict[str, Any]:
        return self._state() if self._enabled else {}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """An empty one, as a scaler that is off gives, changes nothing."""
        self._change(state_dict)

    def __getstate__(self) -> tuple[bool, dict[str, Any]]:
        return self._enabled, self._state()

    def __setstate__(self, state: tuple[bool, dict[str, Any]]) -> None:
        self._enabled, self._scaler = state[0], _core._GradScaler()
        self._change(state[1])
