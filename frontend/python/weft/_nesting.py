"""Nested inputs and outputs as flat lists, and back. A `Spec` has the form of PyTorch's JSON."""

import collections
import json
from collections.abc import Iterator, Mapping
from typing import Any

Spec = dict[str, Any]


class Record(dict[str, Any]):
    """It stands for an object of a class that weft does not know, such as a model's output."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]

    def __getitem__(self, key: Any) -> Any:
        return (
            tuple(self.values())[key] if isinstance(key, int | slice) else super().__getitem__(key)
        )


def spec_of(value: Any) -> Spec:
    if isinstance(value, Mapping):
        kind, keys, items = "dict", list(value), list(value.values())
    elif isinstance(value, list | tuple):
        kind, keys, items = "list" if isinstance(value, list) else "tuple", None, list(value)
    else:
        return {"type": None, "context": None, "children_spec": []}
    children = [spec_of(item) for item in items]
    return {"type": f"builtins.{kind}", "context": json.dumps(keys), "children_spec": children}


def keys_of(spec: Spec, fields: Mapping[str, Any]) -> list[Any] | None:
    """None for a sequence."""
    if spec["type"] == "collections.namedtuple":
        return list(fields[spec["context"]]["field_names"]) if spec["context"] in fields else None
    keys = json.loads(spec["context"]) if isinstance(spec["context"], str) else spec["context"]
    # A dataclass lists the fields that it has, and then those that are None.
    keys = keys[0] if isinstance(keys, list) and keys and isinstance(keys[0], list) else keys
    return keys if isinstance(keys, list) and len(keys) == len(spec["children_spec"]) else None


def leaves(
    value: Any, spec: Spec, fields: Mapping[str, Any], path: str
) -> Iterator[tuple[str, Any]]:
    """Each with its path. It raises if the value is nested otherwise."""
    if spec["type"] is None:
        yield path, value
        return
    children, keys = spec["children_spec"], keys_of(spec, fields)
    if isinstance(value, list | tuple) and len(value) == len(children):
        items = list(value)
    elif keys is not None and isinstance(value, Mapping) and set(value) == set(keys):
        items = [value[key] for key in keys]
    elif (
        keys is not None
        and not isinstance(value, Mapping)
        and all(hasattr(value, str(key)) for key in keys)
    ):
        items = [getattr(value, key) for key in keys]
    else:
        wanted = f"a sequence of {len(children)}" if keys is None else f"the keys {keys}"
        raise TypeError(f"the program needs {wanted} for {path or 'its arguments'}")
    for key, item, child in zip(keys or range(len(items)), items, children, strict=True):
        yield from leaves(item, child, fields, f"{path}_{key}" if path else str(key))


def nested(flat: Iterator[Any], spec: Spec, fields: Mapping[str, Any]) -> Any:
    if spec["type"] is None:
        return next(flat)
    items = [nested(flat, child, fields) for child in spec["children_spec"]]
    keys = keys_of(spec, fields)
    if keys is None:
        return items if "list" in spec["type"] else tuple(items)
    if spec["type"] == "collections.namedtuple":
        return collections.namedtuple("Fields", keys, rename=True)(*items)
    kind = dict if spec["type"].lower().endswith("dict") else Record
    return kind(zip(keys, items, strict=True))
