"""The text of the simple layers, for generate_ops.py. frontend/nn/table.txt has their rows."""

import itertools
from dataclasses import dataclass, replace

from op_table import ROOT, Op, Parameter

PYTHON_TYPES = {"ints": "int | Sequence[int]", "reduction": "str", "Operand": "Tensor | float"}
CPP_TYPES = {"float": "double", "int": "int64_t", "reduction": "LossReduction"}
# libtorch's names, where they are not Python's.
CPP_NAMES = {"lambd": "lambda", "KLDivLoss": "KLDiv"}


@dataclass(frozen=True)
class Layer:
    module: str
    function: str
    op: Op
    tags: dict[str, str]

    @property
    def inputs(self) -> list[Parameter]:
        def is_input(p: Parameter) -> bool:
            return p.type in ("Tensor", "Operand") and not p.optional

        given = itertools.takewhile(is_input, self.op.parameters)
        return [replace(p, name="input") if p.name == "self" else p for p in given]

    @property
    def options(self) -> list[Parameter]:
        options = [
            replace(p, type="reduction", default='"mean"') if p.name == "reduction" else p
            for p in self.op.parameters[len(self.inputs) :]
        ]
        options = [replace(p, default=p.default and p.default.strip("(,)")) for p in options]
        return options + [Parameter("inplace", "bool", default="False")] * ("inplace" in self.tags)


def read_layers(ops: list[Op]) -> list[Layer]:
    layers = []
    for line in (ROOT / "frontend/nn/table.txt").read_text().splitlines():
        if line and not line.startswith("#"):
            module, call, *tags = line.split()
            function, _, name = call.partition("=")
            op = next(op for op in ops if op.name == (name or function))
            layers.append(
                Layer(module, function, op, dict(t[1:].partition("=")[::2] for t in tags))
            )
    return layers


def python_options(layer: Layer) -> list[Parameter]:
    options = layer.options
    if "legacy" in layer.tags:
        for name, before in (("reduce", "reduction"), ("size_average", layer.tags["legacy"])):
            place = [p.name for p in options].index(before)
            options.insert(place, Parameter(name, "bool", optional=True, default="None"))
    return options


def python_signature(parameters: list[Parameter]) -> list[str]:
    return [
        f"{p.name}: {PYTHON_TYPES.get(p.type, p.type)}{' | None' * p.optional}"
        + (f" = {p.default}" if p.default else "")
        for p in parameters
    ]


def python_function(layer: Layer) -> str:
    named = (
        "reduction_name(reduction, size_average, reduce)" if "legacy" in layer.tags else "reduction"
    )
    reduction = f"reduction_number({named}{', True' * (layer.function == 'kl_div')})"
    given = [p for p in layer.inputs + layer.options if p.name != "inplace"]
    arguments = ", ".join(reduction if p.name == "reduction" else p.name for p in given)
    call = f"_core.{layer.op.python_name}({arguments})"
    result = f"finish(input, {call}, inplace)" if "inplace" in layer.tags else call
    signature = ", ".join(python_signature(layer.inputs + python_options(layer)))
    return f"def {layer.function}({signature}) -> Tensor:\n    return {result}\n"


def python_module(layer: Layer) -> str:
    taken = [p for p in python_options(layer) if p.name != "training"]
    kept = {p.name: p.name for p in layer.options if p.name != "training"}
    if "legacy" in layer.tags:
        kept["reduction"] = "reduction_name(reduction, size_average, reduce)"
    arguments = [p.name for p in layer.inputs] + [f"{p.name}=self.{p.name}" for p in layer.options]
    return f"""class {layer.module}({"WithWeights" if "weight" in kept else "Configured"}):
    def __init__({", ".join(["self", *python_signature(taken)])}) -> None:
        super().__init__({", ".join(f"{name}={value}" for name, value in kept.items())})

    def forward(self, {", ".join(python_signature(layer.inputs))}) -> Tensor:
        return F.{layer.function}({", ".join(arguments)})
"""


def cpp_options(layer: Layer, name: str, options: list[Parameter]) -> str:
    """It is made from the options that have no default, or else from its first."""

    def declared(p: Parameter) -> tuple[str, str]:
        kind = CPP_TYPES.get(p.type, p.type)
        kind = f"ExpandingArray<{layer.tags['dims']}>" if p.type == "ints" else kind
        return f"std::optional<{kind}>" if p.optional and kind != "Tensor" else kind, CPP_NAMES.get(
            p.name, p.name
        )

    lines = []
    required = [p for p in options if not p.default]
    if first := [declared(p) for p in required or options[:1] if p.type != "Tensor"]:
        parameters = ", ".join(f"{kind} {own}" for kind, own in first)
        lines += [f"{name}() = default;"] * (not required)
        lines.append(f"{name}({parameters}) : {', '.join(f'{n}_({n})' for _, n in first)} {{}}")
    for p in options:
        default = "kMean" if p.type == "reduction" else p.cpp_default
        start = f" = {default}" if default and not p.optional else ""
        lines.append("WEFT_OPTION({}, {}){};".format(*declared(p), start))
    return f"struct {name} {{\n" + "".join(f"  {line}\n" for line in lines) + "};\n"


def cpp_layer(layer: Layer) -> tuple[str, str]:
    """Its declarations, and the definitions of its function and of its module's `forward`."""

    def argument(p: Parameter) -> str:
        value = f"options.{CPP_NAMES.get(p.name, p.name)}()"
        if p.type == "ints" and p.optional:
            return f"{value} ? OptionalIntArrayRef(*{value}) : std::nullopt"
        return f"static_cast<int64_t>({value})" if p.type == "reduction" else value

    own = f"{layer.module}Options"
    of_call = f"{CPP_NAMES.get(layer.module, layer.module)}FuncOptions"
    inputs = ", ".join(f"{p.cpp_type} {p.name}" for p in layer.inputs)
    names = [p.name for p in layer.inputs]
    given = names + [argument(p) for p in layer.options if p.name != "inplace"]
    call = f"weft::{layer.op.name}({', '.join(given)})"
    if "inplace" in layer.tags:
        call = f"finish(input, {call}, options)"
    head = f"{layer.function}({inputs}, [[maybe_unused]] const {of_call}& options"
    has_defaults = all(p.default for p in layer.options)
    trains = any(p.name == "training" for p in layer.options)
    passed = f"{own}(options).training(is_training())" if trains else "options"
    declarations = f"""{cpp_options(layer, own, layer.options)}namespace functional {{
using {of_call} = {own};
Tensor {head}{" = {}" * has_defaults});
}}
struct {layer.module}Impl : Configured<{own}> {{
  using Configured::Configured;
  Tensor forward({inputs}) const;
  WEFT_DETAIL_CLONED_FROM(options)
}};
WEFT_MODULE({layer.module});
"""
    forwarded = f"functional::{layer.function}({', '.join(names)}, {passed})"
    definitions = f"""Tensor functional::{head}) {{ return {call}; }}
Tensor {layer.module}Impl::forward({inputs}) const {{ return {forwarded}; }}
"""
    return declarations, definitions


def layer_files(ops: list[Op], notice: str) -> dict[str, str]:
    layers = read_layers(ops)
    declarations, definitions = (
        "\n".join(texts) for texts in zip(*map(cpp_layer, layers), strict=True)
    )
    return {
        "include/weft/generated/layers.h": f"""// {notice}
#pragma once
#include "weft/nn/layers.h"

#pragma GCC visibility push(default)
namespace weft::nn {{

{declarations}
}}  // namespace weft::nn
#pragma GCC visibility pop
""",
        "frontend/nn/generated/layers.cpp": f"""// {notice}
#include "weft/generated/layers.h"

#include "frontend/nn/rules.h"

namespace weft::nn {{

{definitions}
}}  // namespace weft::nn
""",
        "frontend/python/weft/nn/generated/__init__.py": f"# {notice}\n",
        "frontend/python/weft/nn/generated/functions.py": f"""# {notice}
from collections.abc import Sequence

from weft import _core
from weft._core import Tensor
from weft.nn._calls import finish, reduction_name, reduction_number

__all__ = {[layer.function for layer in layers]}

"""
        + "\n".join(map(python_function, layers)),
        "frontend/python/weft/nn/generated/modules.py": f"""# {notice}
from collections.abc import Sequence

from weft._core import Tensor
from weft.nn._calls import reduction_name
from weft.nn._losses import WithWeights
from weft.nn._module import Configured
from weft.nn.generated import functions as F

__all__ = {[layer.module for layer in layers]}

"""
        + "\n".join(map(python_module, layers)),
    }
