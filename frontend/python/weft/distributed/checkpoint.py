"""Checkpoints that any number of ranks can resume from.

A checkpoint is a folder with one ordinary file in it, which is replaced at once or not at all. A
value with `state_dict` and `load_state_dict`, such as a module or an optimiser, is saved by those.
"""

import os
from pathlib import Path
from typing import Any

from weft import _files
from weft._core import Tensor
from weft._core import _distributed as core
from weft.distributed._job import get_rank, is_initialized

FILE = "checkpoint.safetensors"


def _state_of(value: Any, is_writer: bool) -> Any:
    if hasattr(value, "consolidate_state_dict"):
        value.consolidate_state_dict()
        return value.state_dict() if is_writer else None
    if isinstance(value, dict) and not hasattr(value, "_metadata"):
        return {key: _state_of(item, is_writer) for key, item in value.items()}
    return value.state_dict() if hasattr(value, "state_dict") else value


def save(
    state_dict: dict[str, Any], *, checkpoint_id: str | os.PathLike[str], process_group: Any = None
) -> None:
    """Every rank calls it. What is not sharded is taken from the first."""
    state = _state_of(state_dict, not is_initialized() or get_rank(process_group) == 0)

    def write() -> None:
        Path(checkpoint_id).mkdir(parents=True, exist_ok=True)
        _files.save(state, Path(checkpoint_id, FILE))

    if is_initialized():
        core.run_on_first_rank(write, process_group)
    else:
        write()


def _restore(target: dict[str, Any], saved: dict[str, Any], path: str) -> None:
    if missing := [f"{path}{key}" for key in target if key not in saved]:
        raise KeyError(f"the checkpoint has no {', '.join(missing)}")
    for key, value in target.items():
        if hasattr(value, "load_state_dict"):
            value.load_state_dict(saved[key])
        elif isinstance(value, Tensor):
            if value.shape != saved[key].shape:
                raise ValueError(
                    f"{path}{key} has {saved[key].shape} in the checkpoint, not {value.shape}"
                )
            value.detach().copy_(saved[key])
        elif isinstance(value, dict) and value and "param_groups" not in value:
            _restore(value, saved[key], f"{path}{key}.")
        else:
            target[key] = saved[key]


def load(
    state_dict: dict[str, Any], *, checkpoint_id: str | os.PathLike[str], process_group: Any = None
) -> None:
    """Fills in `state_dict`, and the objects and tensors in it. Each rank reads the file."""
    _restore(state_dict, _files.load(Path(checkpoint_id, FILE)), "")
