"""Switching gradient tracking, for a `with` block or a decorated function."""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from weft import _core

__all__ = ["enable_grad", "inference_mode", "no_grad", "set_grad_enabled"]

_P = ParamSpec("_P")
_R = TypeVar("_R")


class _GradMode:
    def __init__(self, enabled: bool) -> None:
        self._enabled = enabled
        self._previous: list[bool] = []

    def __enter__(self) -> None:
        self._previous.append(_core.is_grad_enabled())
        _core._set_grad_enabled(self._enabled)

    def __exit__(self, *exception: object) -> None:
        _core._set_grad_enabled(self._previous.pop())

    def __call__(self, function: Callable[_P, _R]) -> Callable[_P, _R]:
        @functools.wraps(function)
        def decorated(*args: _P.args, **kwargs: _P.kwargs) -> _R:
            with _GradMode(self._enabled):
                return function(*args, **kwargs)

        return decorated


def _scope_or_decorated(enabled: bool, function: Callable[..., Any] | None) -> Any:
    return _GradMode(enabled) if function is None else _GradMode(enabled)(function)


def no_grad(function: Callable[..., Any] | None = None) -> Any:
    return _scope_or_decorated(False, function)


def enable_grad(function: Callable[..., Any] | None = None) -> Any:
    return _scope_or_decorated(True, function)


def inference_mode(mode: bool | Callable[..., Any] = True) -> Any:
    """The same as `no_grad`: weft has no version counters to leave out."""
    return no_grad(mode) if callable(mode) else _GradMode(not mode)


class set_grad_enabled(_GradMode):
    """Takes effect at the call. A `with` block or a decorator undoes it again."""

    def __init__(self, mode: bool) -> None:
        super().__init__(mode)
        super().__enter__()

    def __enter__(self) -> None:
        pass

    def __call__(self, function: Callable[_P, _R]) -> Callable[_P, _R]:
        self.__exit__()
        return super().__call__(function)
