"""Reads the tables of ops: frontend/ops/README.md describes their format."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# The folders of frontend/ that have a table, in the order that their rows are tried.
FAMILIES = (
    *(f"ops/{name}" for name in ("creation", "shape", "indexing", "elementwise", "reductions")),
    *(f"ops/{name}" for name in ("linalg", "nn", "sparse")),
    *(f"composite/{name}" for name in ("maths", "arrays", "statistics", "algebra", "fourier")),
    "composite/network",
)


@dataclass(frozen=True)
class Type:
    cpp: str
    python: str
    optional_cpp: str | None = None


# A name here is also the `Kind` that frontend/python/arguments.h converts.
TYPES = {
    "Tensor": Type("Tensor", "Tensor"),
    "Tensors": Type("TensorList", "Sequence[Tensor]"),
    "Scalar": Type("Scalar", "_Operand"),
    "Operand": Type("Operand", "_Operand"),
    "int": Type("int64_t", "SupportsIndex"),
    "ints": Type("IntArrayRef", "_Ints", "OptionalIntArrayRef"),
    "float": Type("double", "SupportsFloat"),
    "bool": Type("bool", "builtins.bool"),
    "str": Type("std::string_view", "str"),
    "dtype": Type("ScalarType", "_types.dtype"),
    "device": Type("Device", "_Device"),
    "format": Type("MemoryFormat", "_types.memory_format"),
    "generator": Type("Generator", "Generator"),
    "options": Type("TensorOptions", ""),
    "object": Type("nb::handle", "Any"),
}
BY_REFERENCE = {"Tensor", "Scalar", "Operand", "generator", "options"}
RESULTS = {
    "Tensor": Type("Tensor", "Tensor"),
    "Self": Type("Tensor&", "Tensor"),
    "Tensors": Type("std::vector<Tensor>", "tuple[Tensor, ...]"),
    "Ranked": Type("std::tuple<Tensor, Tensor>", "_types.Ranked"),
    "Pair": Type("std::tuple<Tensor, Tensor>", "tuple[Tensor, Tensor]"),
    "Triple": Type("std::tuple<Tensor, Tensor, Tensor>", "tuple[Tensor, Tensor, Tensor]"),
    "bool": Type("bool", "builtins.bool"),
}
ROW = re.compile(r"([\w /]+)\((.*?)\)(?: -> (.+?))?((?: @\w+)*)(?: := ([\w.:$]+))?")
PARAMETER = re.compile(r"(\*?)(\w+)(?:: (\w+)(\??))?(?: = (.+))?")


@dataclass(frozen=True)
class Parameter:
    name: str
    type: str
    optional: bool = False
    default: str | None = None
    variadic: bool = False
    keyword_only: bool = False

    @property
    def cpp_type(self) -> str:
        known = TYPES[self.type]
        plain = known.cpp
        if self.optional:
            plain = known.optional_cpp or f"std::optional<{plain}>"
        return f"const {plain}&" if self.type in BY_REFERENCE else plain

    @property
    def cpp_default(self) -> str | None:
        spellings = {"None": "{}", "True": "true", "False": "false"}
        if self.default and self.default.startswith("("):
            return f"{{{self.default.strip('(,)')}}}"
        return self.default and spellings.get(self.default, self.default)


@dataclass(frozen=True)
class Op:
    section: str
    name: str
    definition: str  # the name that this one is an alias of, or its own
    parameters: tuple[Parameter, ...]
    result: str
    tags: frozenset[str]
    callee: str | None  # in the Python table: the C++ function, or `.method`, that it calls

    @property
    def fields(self) -> list[str]:
        """The names of its results, if it gives them as `(Q,R)`."""
        return self.result.strip("()").split(",") if self.result.startswith("(") else []

    @property
    def returns(self) -> Type:
        if self.fields:
            return Type(f"std::tuple<{', '.join(['Tensor'] * len(self.fields))}>", "Any")
        return RESULTS.get(self.result, Type("", self.result))

    @property
    def is_method(self) -> bool:
        return any(p.name == "self" for p in self.parameters) and "function" not in self.tags

    @property
    def is_function(self) -> bool:
        return self.result != "Self" and not self.tags & {"method", "property", "setter"}

    @property
    def python_name(self) -> str:
        return f"_{self.name}" if "hidden" in self.tags else self.name

    @property
    def without_self(self) -> tuple[Parameter, ...]:
        return tuple(p for p in self.parameters if p.name != "self")


def parse_parameters(text: str) -> tuple[Parameter, ...]:
    parameters = []
    keyword_only = False
    for item in filter(None, text.split(", ")):
        if match := PARAMETER.fullmatch(item):
            star, name, kind, optional, default = match.groups()
            if kind in ("generator", "options"):
                optional, default = kind == "generator", "None"
            parameters.append(
                Parameter(name, kind or "Tensor", bool(optional), default, bool(star), keyword_only)
            )
        elif item != "*":
            raise ValueError(f"cannot read the parameter '{item}'")
        keyword_only |= item.startswith("*")
    return tuple(parameters)


def read_table(path: Path) -> list[Op]:
    """One entry for each name, the in-place ones included."""
    ops = []
    section = ""
    for number, line in enumerate(path.read_text().splitlines(), 1):
        if line.startswith("["):
            section = line.strip("[]")
        elif match := ROW.fullmatch(line):
            names, parameters, result, tags, callee = match.groups()
            for spellings in (group.split("/") for group in names.split()):
                for name in spellings:
                    op = Op(
                        section,
                        name,
                        spellings[0],
                        parse_parameters(parameters),
                        result or "Tensor",
                        frozenset(re.findall(r"\w+", tags)),
                        callee,
                    )
                    ops.append(op)
                    if "inplace" in op.tags:
                        ops.append(replace(op, name=name + "_", result="Self"))
        elif line and not line.startswith("#"):
            raise ValueError(f"{path}:{number}: cannot read this row")
    return ops


def read_families() -> dict[str, list[Op]]:
    return {name: read_table(ROOT / "frontend" / name / "table.txt") for name in FAMILIES}


def read_autocast(known: set[str]) -> dict[str, dict[str, str]]:
    """For each op in frontend/ops/autocast.txt, its policy on each device that has one."""
    policies: dict[str, dict[str, str]] = {}
    section: list[str] = []
    for line in (ROOT / "frontend/ops/autocast.txt").read_text().splitlines():
        if line.startswith("["):
            section = line.strip("[]").split()
            continue
        for name in line.partition("#")[0].split():
            if name not in known:
                raise ValueError(f"autocast.txt: there is no op '{name}'")
            policies.setdefault(name, {}).update(dict.fromkeys(section[1:], section[0]))
    return policies
