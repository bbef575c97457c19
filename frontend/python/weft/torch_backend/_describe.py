"""FX nodes in the JSON of `torch.export`, which is what weft's importer reads."""

import math
import operator
from collections.abc import Sequence
from typing import Any

import torch
from torch._prims_common import is_non_overlapping_and_dense_or_false
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import optimization_hint

Json = dict[str, Any]

_POSITIONAL, _KEYWORD = 1, 2
# By the numbers of PyTorch's schema.
_DTYPES = dict(
    enumerate(
        [
            "uint8",
            "int8",
            "int16",
            "int32",
            "int64",
            "half",
            "float",
            "double",
            "chalf",
            "cfloat",
            "cdouble",
            "bool",
            "bfloat16",
        ],
        1,
    )
)
_DTYPES |= {28: "uint16", 34: "uint32", 35: "uint64"}
_FORMATS = dict(
    enumerate(["contiguous_format", "channels_last", "channels_last_3d", "preserve_format"], 1)
)
_CONSTANTS: dict[Any, Json] = {torch.strided: {"as_layout": 7}, None: {"as_none": True}}
_CONSTANTS |= {getattr(torch, name): {"as_scalar_type": k} for k, name in _DTYPES.items()}
_CONSTANTS |= {getattr(torch, name): {"as_memory_format": k} for k, name in _FORMATS.items()}
_NUMBERS = (
    ("bool", bool | torch.SymBool),
    ("int", int | torch.SymInt),
    ("float", float | torch.SymFloat),
)


class Undescribable(Exception):
    """It has a tensor, a device or an argument of a kind that weft lacks."""


def target_name(node: Node) -> str:
    target: Any = node.target
    if isinstance(target, torch._ops.OpOverload):
        return str(target)
    return f"{target.__module__}.{target.__name__}"


def _kind(value: Any) -> str:
    value = value.meta.get("val") if isinstance(value, Node) else value
    if isinstance(value, torch.Tensor):
        is_plain = value.layout is torch.strided and not value.is_nested
        if is_plain and value.dtype in _CONSTANTS and value.device.type in ("cpu", "cuda"):
            return "tensor"
    for name, types in _NUMBERS:
        if isinstance(value, types):
            return name
    raise Undescribable


def _real(number: float) -> float | str:
    if math.isfinite(number):
        return number
    return "NaN" if math.isnan(number) else "Infinity" if number > 0 else "-Infinity"


def _list(items: Sequence[Any]) -> Json:
    kinds = {_kind(item) for item in items if item is not None}
    if "tensor" in kinds or any(item is None for item in items):
        return {"as_optional_tensors": [argument(item) for item in items]}
    described = [
        {"as_name": item.name} if isinstance(item, Node) else argument(item) for item in items
    ]
    return {"as_sym_floats" if "float" in kinds else "as_sym_ints": described}


def argument(value: Any) -> Json:
    if isinstance(value, Node):
        kind = _kind(value)
        return (
            {"as_tensor": {"name": value.name}}
            if kind == "tensor"
            else {f"as_sym_{kind}": {"as_name": value.name}}
        )
    if isinstance(value, list | tuple):
        return _list(value)
    if isinstance(value, str):
        return {"as_string": value}
    if isinstance(value, complex):
        return {"as_complex": {"real": _real(value.real), "imag": _real(value.imag)}}
    if isinstance(value, torch.device) and value.type in ("cpu", "cuda"):
        return {"as_device": {"type": value.type, "index": value.index}}
    if isinstance(value, bool | int | float):
        return {f"as_{_kind(value)}": _real(value) if isinstance(value, float) else value}
    if (
        value is None
        or isinstance(value, torch.dtype | torch.layout | torch.memory_format)
        and value in _CONSTANTS
    ):
        return _CONSTANTS[value]
    raise Undescribable


def is_part(node: Node) -> bool:
    """Whether it only picks one result of another node."""
    return node.target is operator.getitem


def _call(
    target: str, positional: Sequence[Json], keywords: dict[str, Json], outputs: Sequence[Json]
) -> Json:
    inputs = [{"name": "", "arg": value, "kind": _POSITIONAL} for value in positional]
    inputs += [{"name": name, "arg": value, "kind": _KEYWORD} for name, value in keywords.items()]
    return {"target": target, "inputs": inputs, "outputs": list(outputs)}


def calls(node: Node) -> list[Json]:
    """It defines the node's name or, if it has several results, those of its parts."""
    results = node.meta.get("val")
    aliases = []
    if isinstance(results, list | tuple):
        outputs = [argument(None)] * len(results)
        for user in node.users:
            place = user.args[1] if is_part(user) else None
            if not isinstance(place, int):
                raise Undescribable
            named = {"as_tensor": {"name": user.name}} if results[place] is None else argument(user)
            if outputs[place] == argument(None):
                outputs[place] = named
            else:
                aliases.append(_call("aten.alias.default", [outputs[place]], {}, [named]))
    else:
        outputs = [] if results is None else [argument(node)]
    keywords = {name: argument(value) for name, value in node.kwargs.items()}
    return [_call(target_name(node), [argument(x) for x in node.args], keywords, outputs), *aliases]


def output(node: Node) -> tuple[Json, list[Json]]:
    """With the calls that order its dims in memory as PyTorch expects, since it may take a view."""
    value = node.meta.get("val")
    if not isinstance(value, torch.Tensor):
        return {"as_tensor": {"name": node.name}} if value is None else argument(node), []
    own = argument(node)
    if not is_non_overlapping_and_dense_or_false(value):
        return own, []
    order = sorted(range(value.dim()), key=lambda dim: -optimization_hint(value.stride()[dim]))
    back = [order.index(dim) for dim in range(value.dim())]
    return own, [
        _call("aten.permute.default", [own, argument(order)], {}, [own]),
        _call("aten.contiguous.default", [own], {}, [own]),
        _call("aten.permute.default", [own, argument(back)], {}, [own]),
    ]
