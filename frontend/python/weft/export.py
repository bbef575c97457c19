"""Whole programs: loaded from PyTorch's `.pt2` archives or captured from a function, and exported
to run with no compiler. docs/programs.md is the manual."""

import itertools
import json
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from weft import _core, _nesting, _types
from weft._core import Tensor

_Path = str | os.PathLike[str]


def _fixed_value(argument: dict[str, Any]) -> Any:
    ((kind, value),) = argument.items()
    return None if kind == "as_none" else float(value) if kind == "as_float" else value


def _fixed_argument(value: Any) -> dict[str, Any]:
    if value is None:
        return {"as_none": True}
    for kind, name in ((bool, "bool"), (int, "int"), (float, "float"), (str, "string")):
        if isinstance(value, kind):
            return {f"as_{name}": value}
    raise TypeError(f"capture: a {type(value).__name__} is no tensor, number or container of those")


class Program:
    """A call records ops, as a function of your own would. `load` and `capture` make one."""

    def __init__(self, body: _core._Program) -> None:
        self._body = body
        self._dtypes = body.input_dtypes()
        self._structure = json.loads(body.structure() or "{}")
        self._fields = self._structure.get("fields") or {}
        self._specs = {
            part: json.loads(self._structure[part])[1]
            for part in ("inputs", "outputs")
            if part in self._structure
        }

    def _arranged(self, args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[Any, Any]:
        """As they were passed when it was made, by place or by name."""
        of_args, of_kwargs = self._specs["inputs"]["children_spec"]
        count, keywords = len(of_args["children_spec"]), _nesting.keys_of(of_kwargs, {}) or []
        names = self._structure.get("names") or [*map(str, range(count)), *keywords]
        given = dict(zip(names, args, strict=False)) | kwargs
        if len(given) != len(args) + len(kwargs) or set(given) != set(names):
            raise TypeError(f"the program takes the arguments {', '.join(names)}")
        return [given[name] for name in names[:count]], {name: given[name] for name in keywords}

    def _flat_inputs(self, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Tensor]:
        fixed = self._structure.get("fixed_inputs", {})
        found = _nesting.leaves(
            self._arranged(args, kwargs), self._specs["inputs"], self._fields, ""
        )
        inputs: list[Tensor] = []
        for place, (_, leaf) in enumerate(found):
            if str(place) not in fixed:
                is_number = isinstance(leaf, int | float)
                inputs.append(
                    _core.as_tensor(leaf, self._dtypes[len(inputs)] if is_number else None)
                )
            elif isinstance(leaf, Tensor) or leaf != _fixed_value(fixed[str(place)]):
                expected = _fixed_value(fixed[str(place)])
                raise ValueError(
                    f"the program was made for {expected!r} as an argument, not {leaf!r}"
                )
        return inputs

    def _flat_outputs(self, tensors: Iterator[Tensor]) -> Iterator[Any]:
        fixed = self._structure.get("fixed_outputs", {})
        for place in itertools.count():
            if str(place) in fixed:
                yield _fixed_value(fixed[str(place)])
            else:
                tensor = next(tensors)
                yield (
                    tensor.item() if place in self._structure.get("number_outputs", ()) else tensor
                )

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if not self._specs:  # It was captured in C++.
            return self._body([*args, *kwargs.values()])
        outputs = self._flat_outputs(iter(self._body(self._flat_inputs(args, kwargs))))
        return _nesting.nested(outputs, self._specs["outputs"], self._fields)

    def __repr__(self) -> str:
        return f"Program({', '.join(self._body.signature().splitlines())})"

    def module(self) -> Self:
        """Itself. PyTorch's exported programs are called through this."""
        return self

    def named_parameters(self) -> Iterator[tuple[str, Tensor]]:
        """A tensor with two names comes once."""
        named = self._body.named_parameters().items()
        first_names = {tensor: name for name, tensor in reversed(named)}
        return ((name, tensor) for name, tensor in named if first_names[tensor] == name)

    def parameters(self) -> Iterator[Tensor]:
        return (tensor for _, tensor in self.named_parameters())

    def state_dict(self) -> dict[str, Tensor]:
        return {name: tensor.detach() for name, tensor in self._body.state_dict().items()}

    def load_state_dict(self, state_dict: Mapping[str, Tensor]) -> None:
        self._body.load_state_dict(dict(state_dict))

    def to(self, device: _types.device | str | int) -> Self:
        self._body.to(str(_types.device(device)))
        return self

    def export_to(self, folder: _Path, target: str = "", name: str = "model") -> None:
        """Compiles it, with its weights as they are now, for a program that has no compiler."""
        self._body.export_to(folder, target, name)


def load(path: _Path) -> Program:
    """A `.pt2` archive of `torch.export.save`, or a folder of `export_to`. It needs no PyTorch."""
    return Program(_core._load_program(path))


@dataclass(frozen=True)
class Dim:
    """A size that may differ from call to call. Dims of one name are equal."""

    name: str
    min: int = 1
    max: int = sys.maxsize


def _dynamic_dims(example: Any, shapes: Any) -> Iterator[tuple[Tensor, int, Dim]]:
    if shapes is None:
        return
    for key, part in shapes.items() if isinstance(shapes, Mapping) else enumerate(shapes):
        if not isinstance(example, Tensor):
            yield from _dynamic_dims(example[key], part)
        elif part is not None:
            yield example, key, Dim(part) if isinstance(part, str) else part


def capture(
    function: Callable[..., Any],
    args: Sequence[Any],
    *,
    dynamic_shapes: Any = None,
    names: Mapping[str, Tensor] | None = None,
) -> Program:
    """Records what `function(*args)` does, and runs nothing.

    `dynamic_shapes` is nested as `args` is, with `{dim: Dim("batch")}` for a tensor. `names` are
    for the tensors that the function uses; a module's are its `state_dict()`.
    """
    spec = _nesting.spec_of((tuple(args), {}))
    flat = list(_nesting.leaves((args, {}), spec, {}, ""))
    structure: dict[str, Any] = {"inputs": json.dumps([1, spec])}

    def tensors_among(values: Sequence[Any], part: str) -> list[Tensor]:
        others = {str(k): x for k, x in enumerate(values) if not isinstance(x, Tensor)}
        structure[part] = {place: _fixed_argument(value) for place, value in others.items()}
        return [value for value in values if isinstance(value, Tensor)]

    def flat_function(inputs: Sequence[Tensor]) -> list[Tensor]:
        given = iter(inputs)
        filled = (next(given) if isinstance(leaf, Tensor) else leaf for _, leaf in flat)
        result = function(*_nesting.nested(filled, spec, {})[0])
        of_result = _nesting.spec_of(result)
        structure["outputs"] = json.dumps([1, of_result])
        earlier = structure.get("fixed_outputs")
        outputs = tensors_among(
            [x for _, x in _nesting.leaves(result, of_result, {}, "")], "fixed_outputs"
        )
        if earlier not in (None, structure["fixed_outputs"]):
            raise RuntimeError(
                "capture: the function returns a number that depends on a dynamic size"
            )
        return outputs

    examples = tensors_among([leaf for _, leaf in flat], "fixed_inputs")
    dims = [
        (place, dim, size.name, size.min, size.max)
        for tensor, dim, size in _dynamic_dims(args, dynamic_shapes)
        for place, example in enumerate(examples)
        if example is tensor
    ]
    if names is None:
        names = function.state_dict() if hasattr(function, "state_dict") else {}
    input_names = [path.removeprefix("0_") for path, leaf in flat if isinstance(leaf, Tensor)]
    return Program(
        _core._capture(
            flat_function, examples, input_names, dims, dict(names), lambda: json.dumps(structure)
        )
    )


class BenchmarkResult(NamedTuple):
    """For one call, once it is compiled: the median time, and the launches."""

    fused_seconds: float
    eager_seconds: float
    fused_launches: int
    eager_launches: int

    @property
    def speedup(self) -> float:
        return self.eager_seconds / self.fused_seconds


def benchmark(function: Callable[[], Any], seconds: float = 0.25) -> BenchmarkResult:
    """Times the function, and evaluating the tensors that it gives, fused and one op at a time."""

    def tensors() -> list[Tensor]:
        result = function()
        found = _nesting.leaves(result, _nesting.spec_of(result), {}, "")
        return [leaf for _, leaf in found if isinstance(leaf, Tensor)]

    return BenchmarkResult(*_core._benchmark(tensors, seconds))
