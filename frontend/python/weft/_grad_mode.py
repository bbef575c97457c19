"""Switching gradient tracking, for a `with` block or a decorated function."""

import functools
import inspect
from collections.abc import Callable, Generator
from typing import Any, Self, TypeVar, cast, overload

from weft import _core

__all__ = ["enable_grad", "inference_mode", "no_grad", "set_grad_enabled"]

_Function = TypeVar("_Function", bound=Callable[..., Any])


def _resumed_in(mode: "_GradMode", body: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
    """Passes everything to and from `body`, which runs in the mode while its caller does not."""
    resume: Callable[[Any], Any] = body.send
    message = None
    while True:
        try:
            with mode.clone():
                item = resume(message)
        except StopIteration as end:
            return end.value
        try:
            resume, message = body.send, (yield item)
        except GeneratorExit:
            with mode.clone():
                body.close()
            raise
        except BaseException as error:
            resume, message = body.throw, error


class _GradMode:
    _enabled: bool
    # The modes to go back to, since one object may be entered within itself.
    _previous: tuple[bool, ...] = ()

    def __enter__(self) -> None:
        self._previous += (_core.is_grad_enabled(),)
        _core._set_grad_enabled(self._enabled)

    def __exit__(self, *exception: object) -> None:
        _core._set_grad_enabled(self._previous[-1])
        self._previous = self._previous[:-1]

    def clone(self) -> Self:
        """The scope for one call of a decorated function, which any thread may make."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _previous=())
        return twin

    def __call__(self, function: _Function) -> _Function:
        def call(*args: Any, **kwargs: Any) -> Any:
            with self.clone():
                return function(*args, **kwargs)

        def generate(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            return (yield from _resumed_in(self, function(*args, **kwargs)))

        wrapper = generate if inspect.isgeneratorfunction(function) else call
        return cast(_Function, functools.wraps(function)(wrapper))


class _BareDecorator(_GradMode):
    """`@mode` means `@mode()`."""

    @overload
    def __new__(cls) -> Self: ...
    @overload
    def __new__(cls, function: _Function) -> _Function: ...  # type: ignore[misc]
    @overload
    def __new__(cls, function: object = None, *args: Any, **kwargs: Any) -> Self: ...
    def __new__(cls, function: Any = None, *args: Any, **kwargs: Any) -> Any:
        return cls()(function) if callable(function) else object.__new__(cls)


class no_grad(_BareDecorator):
    _enabled = False


class enable_grad(_BareDecorator):
    _enabled = True


class inference_mode(_BareDecorator):
    """The same as `no_grad`: weft has no version counters to leave out."""

    def __init__(self, mode: bool = True) -> None:
        self._enabled = not mode


class set_grad_enabled(_GradMode):
    """Takes effect at the call. A `with` block or a decorator undoes it again."""

    def __init__(self, mode: bool) -> None:
        self._enabled = mode
        super().__enter__()

    def __enter__(self) -> None:
        if self._previous:
            _core._set_grad_enabled(self._enabled)
        else:
            super().__enter__()

    def __call__(self, function: _Function) -> _Function:
        if self._previous:
            self.__exit__()
        return super().__call__(function)
