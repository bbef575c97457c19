"""Tensors within tuples, lists and dicts, to any depth."""

import copy
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from weft._core import Tensor


def parts(nest: Any) -> list[Any] | None:
    """None for what is no container."""
    if isinstance(nest, tuple | list):
        return list(nest)
    return list(nest.values()) if isinstance(nest, dict) else None


def with_parts(nest: Any, items: list[Any]) -> Any:
    if type(nest) is dict:
        return dict(zip(nest, items, strict=True))
    if isinstance(nest, dict):
        twin = copy.copy(nest)
        for key, item in zip(nest, items, strict=True):
            twin[key] = item
        return twin
    return nest._make(items) if hasattr(nest, "_make") else type(nest)(items)


def map_tensors(nest: Any, change: Callable[[Tensor], Any]) -> Any:
    if isinstance(nest, Tensor):
        return change(nest)
    items = parts(nest)
    return nest if items is None else with_parts(nest, [map_tensors(x, change) for x in items])


def tensors(nest: Any) -> list[Tensor]:
    if isinstance(nest, Tensor):
        return [nest]
    return [x for part in parts(nest) or () for x in tensors(part)]


def refilled(nest: Any, items: Iterable[Any]) -> Any:
    """With the next of the items in the place of each tensor."""
    rest = iter(items)
    return map_tensors(nest, lambda _: next(rest))


def paired(nest: Any, other: Any, what: str) -> Iterator[tuple[Any, Any]]:
    """Each leaf of `nest`, with what `other` has at its place or at one that contains it."""
    items = parts(nest)
    if items is None:
        yield nest, other
        return
    given = parts(other)
    if given is None:
        given = [other] * len(items)
    elif isinstance(nest, dict) and isinstance(other, dict) and nest.keys() == other.keys():
        given = [other[key] for key in nest]
    elif isinstance(nest, dict) or isinstance(other, dict) or len(given) != len(items):
        raise ValueError(
            f"{what} is not nested as what it is for: {outline(other)} for {outline(nest)}"
        )
    for item, own in zip(items, given, strict=True):
        yield from paired(item, own, what)


def outline(nest: Any) -> str:
    return repr(map_tensors(nest, lambda _: "*"))
