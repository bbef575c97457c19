"""The GPUs: which there are, which is current, and waiting for one."""

from weft import _core, _types, amp

# fmt: off
__all__ = [
    "amp", "current_device", "device_count", "empty_cache", "get_device_name",
    "get_rng_state_all", "is_available", "is_bf16_supported", "manual_seed", "manual_seed_all",
    "set_device", "set_rng_state_all", "synchronize",
]
# fmt: on

_Device = _types.device | str | int


def _index(device: _Device | None) -> int:
    """-1 stands for the current device."""
    named = _types.device("cuda" if device is None else device)
    if named.type != "cuda":
        raise ValueError(f"expected a CUDA device, but got {named}")
    return -1 if named.index is None else named.index


def device_count() -> int:
    return _core._cuda_device_count()


def is_available() -> bool:
    return device_count() > 0


def current_device() -> int:
    return _core._cuda_current_device()


def set_device(device: _Device) -> None:
    _core._cuda_set_device(_index(device))


def get_device_name(device: _Device | None = None) -> str:
    return _core._cuda_device_name(_index(device))


def synchronize(device: _Device | None = None) -> None:
    """Runs this thread's pending in-place writes, and waits for the device's queued work."""
    _core._cuda_synchronize(_index(device))


def empty_cache() -> None:
    _core._cuda_empty_cache()


def is_bf16_supported(including_emulation: bool = True) -> bool:
    return is_available()


def manual_seed(seed: int) -> None:
    """One generator serves every device, so this seeds the CPU's too if there is a GPU."""
    if is_available():
        _core.default_generator.manual_seed(seed)


manual_seed_all = manual_seed


def get_rng_state_all() -> list[_core.Tensor]:
    return [_core.default_generator.get_state() for _ in range(device_count())]


def set_rng_state_all(new_states: list[_core.Tensor]) -> None:
    for state in new_states[:1]:
        _core.default_generator.set_state(state)
