"""Seeds. One generator serves every device."""

from weft import _core
from weft.cuda._devices import Device, device_count, is_available

# fmt: off
__all__ = [
    "get_rng_state", "get_rng_state_all", "initial_seed", "manual_seed", "manual_seed_all",
    "set_rng_state", "set_rng_state_all",
]
# fmt: on

initial_seed = _core.default_generator.initial_seed


def manual_seed(seed: int) -> None:
    """This seeds the CPU's too if there is a GPU."""
    if is_available():
        _core.default_generator.manual_seed(seed)


manual_seed_all = manual_seed


def get_rng_state_all() -> list[_core.Tensor]:
    return [_core.default_generator.get_state() for _ in range(device_count())]


def set_rng_state_all(new_states: list[_core.Tensor]) -> None:
    for state in new_states[:1]:
        _core.default_generator.set_state(state)


def get_rng_state(device: Device = "cuda") -> _core.Tensor:
    return _core.default_generator.get_state()


def set_rng_state(new_state: _core.Tensor, device: Device = "cuda") -> None:
    _core.default_generator.set_state(new_state)
