"""A package's files, parsed, and what the translator needs to know across them."""

import ast
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

# The kernel has its own of these, in arrays.pxi and functions.pxi.
ARRAYS = "evenmatch.kernel.arrays"
ARRAY_TYPES = ("Floats", "Ints")
C_MATH = ("exp", "inf", "log", "nan", "sqrt")


class Program:
    def __init__(self, files: Mapping[str, Path], compiled: Collection[str]) -> None:
        """`files` is by the name of the module, and `compiled` names some of them."""
        self.files = files
        self.compiled = {*compiled, ARRAYS}
        self.trees = {name: ast.parse(file.read_bytes(), file) for name, file in files.items()}
        # The modules that are joined into one, each after those that it imports.
        self.joined = [each for each in self._imported_first() if each in compiled]
        top_level = [node for name in self.joined for node in self.trees[name].body]
        self.classes = {node.name: node for node in top_level if isinstance(node, ast.ClassDef)}
        # A module's `NAME = 5` is written in place of each use, so that it is a C number.
        self.numbers: dict[str, int | float] = {}
        for node in top_level:
            match node:
                case ast.Assign([ast.Name(name)], value) if (number := literal(value)) is not None:
                    self.numbers[name] = number

    def ancestors(self, node: ast.ClassDef) -> Iterator[ast.ClassDef]:
        """The compiled classes that it inherits from, nearest first."""
        for base in node.bases:
            if (parent := self.classes.get(ast.unparse(base))) and parent is not node:
                yield parent
                yield from self.ancestors(parent)

    def _imported_first(self) -> list[str]:
        ordered: dict[str, None] = {}

        def visit(name: str) -> None:
            if name in self.trees and name not in ordered:
                for node in self.trees[name].body:
                    if isinstance(node, ast.ImportFrom) and node.module:
                        visit(node.module)
                ordered[name] = None

        # The query package is imported through its __init__, which is not followed.
        for name in sorted(self.trees, key=lambda name: (".query." not in name, name)):
            visit(name)
        return list(ordered)


def literal(node: ast.expr) -> int | float | None:
    """The value of a number that is written out, such as -1.5."""
    match node:
        case ast.Constant(int() | float() as number):
            return number
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
            return -number
    return None


def annotated_fields(node: ast.ClassDef) -> Iterator[tuple[str, ast.AnnAssign]]:
    """Each `self.name: type = ...` of a class."""
    for each in ast.walk(node):
        match each:
            case ast.AnnAssign(ast.Attribute(ast.Name("self"), name)):
                yield name, each


def methods(node: ast.ClassDef) -> list[ast.FunctionDef]:
    return [each for each in node.body if isinstance(each, ast.FunctionDef)]


def is_slots(node: ast.stmt) -> bool:
    return isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__slots__"


def is_private(name: str) -> bool:
    return name.startswith("_") and not name.startswith("__")
