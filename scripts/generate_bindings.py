#!/usr/bin/env python3
"""Writes the Python module's bindings and type stubs from the tables of ops."""

import argparse
import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from op_table import ROOT, TYPES, Op, Parameter, read_families, read_table

# What one `options` parameter is in Python, in the order that `Arguments::options` expects.
OPTIONS = tuple(
    Parameter(name, kind, optional=True, default="None", keyword_only=True)
    for name, kind in [
        ("dtype", "dtype"),
        ("layout", "object"),
        ("device", "device"),
        ("requires_grad", "bool"),
        ("pin_memory", "bool"),
    ]
)
# What holds an argument's elements while a borrowed list refers to them.
OWNERS = {"ints": "Dims", "Tensors": "std::vector<Tensor>"}
Key = tuple[str, str]  # a `Form` of callable.h, and a name


def in_python(op: Op) -> list[Parameter]:
    return [each for p in op.parameters for each in (OPTIONS if p.type == "options" else [p])]


def forms(op: Op) -> Iterator[tuple[str, Op]]:
    is_in_place = op.result == "Self" and op.parameters[0].type == "Tensor"
    if op.is_function or is_in_place:
        yield "Function", op
    if op.is_method:
        form = next((t for t in ("property", "setter", "operator") if t in op.tags), "method")
        yield form.capitalize(), op


def slots(form: str, op: Op) -> list[Parameter]:
    """The parameters in the order that Python passes them."""
    parameters = in_python(op)
    if form == "Function":
        return parameters
    return [Parameter("self", "Tensor"), *(p for p in parameters if p.name != "self")]


def argument(parameter: Parameter, names: list[str]) -> str:
    if parameter.type == "options":
        return f"a.options({names.index('dtype')})"
    held = OWNERS.get(parameter.type, TYPES[parameter.type].cpp)
    slot = names.index(parameter.name)
    if parameter.optional:
        return f"a.ints_or_none({slot})" if held == "Dims" else f"a.optional<{held}>({slot})"
    if parameter.default and held == "Dims":
        return f"a.ints_or({slot}, {parameter.cpp_default})"
    if parameter.default:
        fallback = "nb::none()" if parameter.type == "object" else parameter.cpp_default
        return f"a.get_or<{held}>({slot}, {fallback})"
    return f"a.get<{held}>({slot})"


def thunk(form: str, op: Op) -> str:
    """The body of a function from `Arguments` to a Python object."""
    callee = op.callee or (f"weft::{op.name}" if op.is_function else f".{op.name}")
    callee = callee.replace("$", op.name.removeprefix("_"))
    if callee.startswith("."):
        body = f"self{callee}({', '.join(p.name for p in op.without_self)})"
    else:
        operands = op.parameters[:: -1 if "swapped" in op.tags else 1]
        body = f"{callee}({', '.join(p.name for p in operands)})"
    if op.result in ("Pair", "Triple") or op.fields:
        body = f"std::apply([](auto... parts) {{ return std::vector{{parts...}}; }}, {body})"
    if op.fields:
        body = f'named_tuple("{op.name}", "{" ".join(op.fields)}", {body})'
    parameters = [
        replace(p, type="Tensor") if p.name == "self" and not op.is_function else p
        for p in op.parameters
    ]
    names = [p.name for p in slots(form, op)]
    declared = ", ".join(f"{p.cpp_type} {p.name}" for p in parameters)
    given = ", ".join(argument(p, names) for p in parameters)
    result = f"{body}; return nb::none();" if op.result == "None" else f"return to_python({body});"
    return f"return []({declared}) -> nb::object {{ {result} }}({given});"


def signature(form: str, op: Op, loose: bool = False) -> str:
    """With `loose`, the spelling that gives a variadic parameter's items one by one."""
    items: list[str] = []
    parameters = slots(form, op)
    for position, p in enumerate(parameters):
        if p.keyword_only and not any(item.startswith("*") for item in items):
            items.append("*")
        if p.name == "self" and form != "Function":
            items.append("self")
        elif p.variadic and loose:
            items.append(f"*{p.name}: {'SupportsIndex' if p.type == 'ints' else 'Tensor'}")
        else:
            kind = TYPES[p.type].python + (" | None" if p.optional else "")
            # Python's syntax has no default before a positional parameter that lacks one.
            later = [q for q in parameters[position:] if p.keyword_only or not q.keyword_only]
            shows_default = p.default and (p.keyword_only or all(q.default for q in later))
            default = f" = {p.default}" if shows_default else ""
            items.append(f"{'input' if p.name == 'self' else p.name}: {kind}{default}")
    result = op.returns.python
    return f"{op.python_name}({', '.join(items)}) -> {result}"


def descriptor(p: Parameter) -> str:
    # A lone number is a list of one dim, but no shape: randint(3, 5) must not draw five numbers.
    is_shape = p.type == "ints" and p.name in ("size", "stride") and not (p.variadic or p.default)
    flags = (p.optional, p.default is not None, p.variadic, p.keyword_only)
    kind = "Shape" if is_shape else p.type.capitalize()
    return f'{{"{p.name}", Kind::k{kind}, {", ".join(map(json.dumps, flags))}}}'


def bindings(callables: dict[Key, list[Op]]) -> str:
    thunks: dict[str, int] = {}
    lists: dict[str, int] = {}
    rows = []
    for (form, name), ops in callables.items():
        for op in ops:
            call = thunks.setdefault(thunk(form, op), len(thunks))
            described = ", ".join(map(descriptor, slots(form, op)))
            parameters = f"kList{lists.setdefault(described, len(lists))}" if described else "{}"
            text = signature(form, op)
            for noise in ("builtins.", "_types.", "Supports"):
                text = text.replace(noise, "")
            rows.append(
                f'{{"{name}", Form::k{form}, {parameters}, call{call}, {json.dumps(text)}}},'
            )
    return "\n".join(
        [
            *(f"nb::object call{n}(const Arguments& a) {{ {body} }}" for body, n in thunks.items()),
            *(f"constexpr Parameter kList{n}[] = {{{items}}};" for items, n in lists.items()),
            "constexpr Overload kOverloads[] = {",
            *rows,
            "};\n",
        ]
    )


def stubs(callables: dict[Key, list[Op]]) -> str:
    members: list[str] = []
    functions: list[str] = []
    # A setter must directly follow its property.
    for (form, name), ops in sorted(callables.items(), key=lambda entry: entry[0][::-1]):
        spellings = [
            signature(form, op, loose)
            for op in ops
            for loose in ([False, True] if any(p.variadic for p in op.parameters) else [False])
        ]
        decorator = {"Property": "@property", "Setter": f"@{name}.setter"}.get(form)
        for spelling in spellings:
            lines = [
                decorator or ("@overload" if len(spellings) > 1 else ""),
                f"def {spelling}: ...",
            ]
            (functions if form == "Function" else members).extend(filter(None, lines))
    template = (ROOT / "frontend/python/core.pyi.in").read_text()
    return (
        template + "".join(f"    {line}\n" for line in members) + "\n" + "\n".join(functions) + "\n"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bindings", type=Path)
    parser.add_argument("stubs", type=Path)
    paths = parser.parse_args()
    callables: dict[Key, list[Op]] = {}
    for table in (*read_families().values(), read_table(ROOT / "frontend/python/table.txt")):
        for row in table:
            for form, op in forms(row):
                if form == "Property":  # it takes the place of a method of its name
                    callables.pop(("Method", op.name), None)
                callables.setdefault((form, op.python_name), []).append(op)
    paths.bindings.write_text(bindings(callables))
    paths.stubs.write_text(stubs(callables))


if __name__ == "__main__":
    main()
