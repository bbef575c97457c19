"""Forward mode: within a `dual_level`, ops on a dual tensor also compute its tangent."""

import contextlib
import threading
from collections.abc import Iterator
from typing import NamedTuple

from weft import _core
from weft._core import Tensor


class _Levels(threading.local):
    def __init__(self) -> None:
        self.open: list[_core._DualLevel] = []


_levels = _Levels()


class UnpackedDualTensor(NamedTuple):
    primal: Tensor
    tangent: Tensor | None


def _check_is_innermost(level: int | None) -> None:
    if level is not None and level != len(_levels.open) - 1:
        raise RuntimeError(f"the dual level {level} is not the innermost that is open")


def enter_dual_level() -> int:
    _levels.open.append(_core._DualLevel())
    _levels.open[-1].__enter__()
    return len(_levels.open) - 1


def exit_dual_level(*, level: int | None = None) -> None:
    if not _levels.open:
        raise RuntimeError("no dual level is open")
    _check_is_innermost(level)
    _levels.open.pop().__exit__()


@contextlib.contextmanager
def dual_level() -> Iterator[int]:
    level = enter_dual_level()
    try:
        yield level
    finally:
        exit_dual_level(level=level)


def make_dual(tensor: Tensor, tangent: Tensor, *, level: int | None = None) -> Tensor:
    _check_is_innermost(level)
    return _core._make_dual((tensor, tangent))


def unpack_dual(tensor: Tensor, *, level: int | None = None) -> UnpackedDualTensor:
    _check_is_innermost(level)
    return UnpackedDualTensor(*_core._unpack_dual(tensor))
