"""Turning examples into tensors."""

import copy
from collections.abc import Iterable, Mapping, MutableMapping, Sequence
from typing import Any

from weft import _core, _types
from weft._core import Tensor

# fmt: off
__all__ = [
    "default_collate", "default_convert",
]
# fmt: on


def _is_numpy(value: Any) -> bool:
    return type(value).__module__ == "numpy" and value.dtype.kind in "biufc"


def _mapping_like(model: Mapping[Any, Any], items: dict[Any, Any]) -> Any:
    if not isinstance(model, MutableMapping):
        return items
    result = copy.copy(model)
    result.update(items)
    return result


def _sequence_like(model: Any, items: Iterable[Any]) -> Any:
    return type(model)(*items) if hasattr(model, "_fields") else list(items)


def default_convert(data: Any) -> Any:
    if _is_numpy(data):
        return _core.as_tensor(data)
    if isinstance(data, Mapping):
        return _mapping_like(data, {key: default_convert(value) for key, value in data.items()})
    if isinstance(data, Sequence) and not isinstance(data, str | bytes):
        return _sequence_like(data, map(default_convert, data))
    return data


def default_collate(batch: Any) -> Any:
    """Stacks the examples' numbers, arrays and tensors, within the containers that they have."""
    first = batch[0]
    if isinstance(first, Tensor):
        return _core.stack(list(batch))
    if isinstance(first, str | bytes):
        return batch
    if _is_numpy(first):
        import numpy

        return _core.from_numpy(numpy.stack(batch)).clone()
    if isinstance(first, int | float):
        return _core.tensor(batch, dtype=_types.float64 if isinstance(first, float) else None)
    if isinstance(first, Mapping):
        return _mapping_like(
            first, {key: default_collate([each[key] for each in batch]) for key in first}
        )
    if isinstance(first, Sequence):
        if any(len(each) != len(first) for each in batch):
            raise RuntimeError("default_collate: the examples of a batch differ in length")
        return _sequence_like(first, map(default_collate, zip(*batch, strict=True)))
    raise TypeError(f"default_collate: cannot batch {type(first).__name__}. Pass a collate_fn.")
