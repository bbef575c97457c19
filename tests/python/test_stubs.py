import ast
from pathlib import Path

import weft


def declared(body):
    named = [node.name for node in body if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    named += [node.target.id for node in body if isinstance(node, ast.AnnAssign)]
    return {name for name in named if name[0] != "_"}


def public(owner):
    return {name for name in vars(owner) if name[0] != "_"}


def test_the_stubs_declare_exactly_what_the_module_has():
    stubs = ast.parse(Path(weft._core.__file__).with_name("_core.pyi").read_text())
    assert declared(stubs.body) == public(weft._core)
    for node in stubs.body:
        if isinstance(node, ast.ClassDef):
            assert declared(node.body) == public(getattr(weft._core, node.name))
