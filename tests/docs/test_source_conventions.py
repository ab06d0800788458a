"""Public functions document their parameters, and class names can be searched for."""

import ast
import re
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).parents[2]
PACKAGES = "gui", "tracking", "segmentation", "resources"
MODULES = {
    path.relative_to(ROOT).as_posix(): ast.parse(path.read_bytes())
    for package in PACKAGES
    for path in sorted((ROOT / package).rglob("*.py"))
}


def iterate_public_functions(scope):
    for node in scope.body:
        if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
            yield from iterate_public_functions(node)
        elif isinstance(node, ast.FunctionDef) and not node.name.startswith("_"):
            yield node


def list_undocumented_parameters(function):
    docstring = ast.get_docstring(function) or ""
    return [
        node.arg
        for node in ast.walk(function.args)
        if isinstance(node, ast.arg)
        and node.arg not in ("self", "cls")
        and not re.search(rf"^\s*\**(\w+, )*{node.arg}(, \w+)* ?:", docstring, re.MULTILINE)
    ]


def test_public_functions_document_their_parameters():
    functions = [(path, node) for path, tree in MODULES.items() for node in iterate_public_functions(tree)]
    documented_names = {node.name for _, node in functions if "Args:" in (ast.get_docstring(node) or "")}
    missing = [
        f"{path}: {node.name}({', '.join(names)})"
        for path, node in functions
        # Qt documents its virtual methods, and a command's options have help texts.
        if node.name.islower()
        and node.name != "data"
        and "typer." not in ast.unparse(node.args)
        # An override inherits the parameter descriptions of the method that it overrides.
        and (node.col_offset == 0 or node.name not in documented_names)
        and (names := list_undocumented_parameters(node))
    ]
    assert not missing, "\n".join(missing)


def test_class_names_are_unique():
    counts = Counter(
        node.name for tree in MODULES.values() for node in ast.walk(tree) if isinstance(node, ast.ClassDef)
    )
    assert [name for name, count in counts.items() if count > 1] == []
