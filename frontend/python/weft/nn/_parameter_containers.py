"""Modules that hold parameters. A tensor that is put in one becomes a parameter."""

import operator
from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from typing import Any, Self

from weft._core import Tensor
from weft.nn._module import Module
from weft.nn._parameter import Parameter

# fmt: off
__all__ = [
    "ParameterDict", "ParameterList",
]
# fmt: on


def _as_parameter(value: Any) -> Any:
    return (
        Parameter(value)
        if isinstance(value, Tensor) and not isinstance(value, Parameter)
        else value
    )


class ParameterList(Module):
    def __init__(self, values: Iterable[Any] | None = None) -> None:
        super().__init__()
        self._size = 0
        self.extend(() if values is None else values)

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[Any]:
        return (self[k] for k in range(len(self)))

    def __getitem__(self, key: int | slice) -> Any:
        if isinstance(key, slice):
            return type(self)(list(self)[key])
        return getattr(self, str(range(len(self))[operator.index(key)]))

    def __setitem__(self, key: int, value: Any) -> None:
        setattr(self, str(range(len(self))[key]), _as_parameter(value))

    def append(self, value: Any) -> Self:
        self._size += 1
        self[-1] = value
        return self

    def extend(self, values: Iterable[Any]) -> Self:
        for value in list(values):
            self.append(value)
        return self

    def __iadd__(self, values: Iterable[Any]) -> Self:
        return self.extend(values)


class ParameterDict(Module, MutableMapping[str, Any]):
    # A module is equal only to itself.
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __init__(
        self, parameters: Mapping[str, Any] | Iterable[tuple[str, Any]] | None = None
    ) -> None:
        super().__init__()
        self._keys: dict[str, None] = {}
        # PyTorch sorts a plain dictionary's keys, and so the order of an optimiser's state.
        self.update(sorted(parameters.items()) if type(parameters) is dict else parameters or ())

    def __len__(self) -> int:
        return len(self._keys)

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __getitem__(self, key: str) -> Any:
        if key not in self._keys:
            raise KeyError(key)
        return getattr(self, key)

    def __setitem__(self, key: str, value: Any) -> None:
        setattr(self, key, _as_parameter(value))
        self._keys[key] = None

    def __delitem__(self, key: str) -> None:
        del self._keys[key]
        delattr(self, key)
