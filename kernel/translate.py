"""Joins a package's files into one Cython module, at build time. They stay plain typed Python.

- A class becomes a C type, whose fields are the attributes that it annotates. Instances of a class
  with `__slots__` are many, and are hidden from the garbage collector.
- `int` becomes a 64-bit integer, `float` a double and `bool` a C boolean. An alias of `int`, such
  as `Sizes`, stays Python's integer of any size.
- Lists, dicts, sets and tuples keep their types, and all else is an object.
- A module's `NAME = 5` is written in place of each use.
- `Floats` and `Ints` become C arrays.
- A loop's counter, and the making of an instance, stay in C (shortcuts.py).
- A field of a record, or any other slot, is read without a search for its name (slots.pxi).

Whatever would change meaning is refused, by source_checks.py or type_checks.py. That leaves three
faults that only running can show: an index outside an array, an `int` that overflows, and an
attribute of None. A checked build raises on each.
"""

import ast
from collections.abc import Iterator
from copy import deepcopy
from pathlib import Path

from evenmatch.kernel.cython_run import CythonRun
from evenmatch.kernel.program import (
    ARRAY_TYPES,
    C_MATH,
    Program,
    annotated_fields,
    is_private,
    is_slots,
    literal,
    methods,
)
from evenmatch.kernel.refusal import NotModelledError, Place
from evenmatch.kernel.shifts import small_shifts
from evenmatch.kernel.shortcuts import declare_counters, init_name, maker_name, split_init
from evenmatch.kernel.source_checks import source_refusals
from evenmatch.kernel.type_checks import type_refusals

C_NUMBERS = {"int": "cython.longlong", "float": "cython.double", "bool": "cython.bint"}
_HEADER = """# cython: language_level=3, binding=False, auto_pickle=False, emit_code_comments=False
# cython: overflowcheck={is_checked}, nonecheck={is_checked}
cimport cython
from operator import abs as python_abs
include "functions.pxi"
include "arrays.pxi"
include "slots.pxi"
"""
# A C function cannot hold these, so a function that does is called as Python's are.
_NOT_IN_C = (ast.Lambda, ast.GeneratorExp, ast.Yield, ast.YieldFrom, ast.FunctionDef)
# So many dead instances of each class are kept, to be used again.
SPARE_INSTANCES = 32


def translate(program: Program, target: Path, *, is_checked: bool = False) -> CythonRun:
    """Writes the .pyx file. Raises NotModelledError, which names each file, line and cause."""
    if refusals := list(source_refusals(program)):
        raise NotModelledError(refusals)
    typer = _Typer(program, is_checked)
    text = _HEADER.format(is_checked=is_checked)
    places: dict[int, Place] = {}
    for name in program.joined:
        statements = list(_own_statements(deepcopy(program.trees[name]), program))
        typed = ast.fix_missing_locations(typer.visit(ast.Module(statements, [])))
        code, lines_before = ast.unparse(typed) + "\n", text.count("\n")
        for old, new in zip(_statements(typed), _statements(ast.parse(code)), strict=True):
            places[lines_before + new.lineno] = Place(program.files[name], old.lineno)
        text += code
    target.write_text(text, encoding="utf-8")
    run = CythonRun(target, f"evenmatch.kernel.{target.stem}")
    if refusals := type_refusals(run, places, program):
        raise NotModelledError(refusals)
    return run


def _own_statements(tree: ast.Module, program: Program) -> Iterator[ast.stmt]:
    """Without the imports of what the joined module has anyway."""
    for node in tree.body[ast.get_docstring(tree) is not None :]:
        if isinstance(node, ast.ImportFrom):
            if node.module == "math":
                node.names = [each for each in node.names if each.name not in C_MATH]
            if node.module in program.compiled or node.module == "__future__" or not node.names:
                continue
        yield node


def _statements(tree: ast.AST) -> Iterator[ast.stmt]:
    for child in ast.iter_child_nodes(tree):
        if isinstance(child, ast.stmt):
            yield child
        if not isinstance(child, ast.expr):
            yield from _statements(child)


def _code(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


def _cast(c_type: str, value: ast.expr) -> ast.expr:
    return ast.Call(_code("cython.cast"), [_code(c_type), value], [])


def _init_of(node: ast.ClassDef) -> ast.FunctionDef | None:
    return next((method for method in methods(node) if method.name == "__init__"), None)


def _has_c_shape(node: ast.FunctionDef) -> bool:
    arguments = node.args
    if arguments.posonlyargs or arguments.kwonlyargs or arguments.vararg or arguments.kwarg:
        return False
    is_python = any(isinstance(each, _NOT_IN_C) and each is not node for each in ast.walk(node))
    return not (is_python or node.decorator_list)


class _Typer(ast.NodeTransformer):
    def __init__(self, program: Program, is_checked: bool) -> None:
        self._program = program
        self._is_checked = is_checked
        nodes = [node for tree in program.trees.values() for node in ast.walk(tree)]
        classes = [node for node in nodes if isinstance(node, ast.ClassDef)]
        self._bases = {ast.unparse(base) for node in classes for base in node.bases}
        called = {node.func for node in nodes if isinstance(node, ast.Call)}
        self._passed_around = {
            node.attr if isinstance(node, ast.Attribute) else node.id
            for node in nodes
            if isinstance(node, ast.Attribute | ast.Name) and node not in called
        }
        self._numbers = {name: repr(number) for name, number in program.numbers.items()}
        self._numbers |= {"inf": "INFINITY", "nan": "NAN"}
        self._small_shifts: set[ast.AST] = set()
        self._base: ast.expr | None = None  # of the class being read
        self._is_in_function = False
        # The classes that C can make an instance of, with the number of arguments that each takes.
        self._made_in_c = dict.fromkeys(ARRAY_TYPES, 1)
        for name, node in program.classes.items():
            init = _init_of(node)
            if init and _has_c_shape(init) and not init.args.defaults:
                self._made_in_c[name] = len(init.args.args) - 1

    def visit_ClassDef(self, node: ast.ClassDef) -> list[ast.AST]:  # noqa: N802
        fields = {name: self._c_type(each.annotation) for name, each in annotated_fields(node)}
        init = _init_of(node) if node.name in self._made_in_c else None
        makers = [split_init(node, init)] if init else []
        has_slots = any(is_slots(each) for each in node.body)
        marks = ["final"] * (node.name not in self._bases) + ["no_gc"] * has_slots + ["cclass"]
        # Python would not call `__del__` a second time on an instance that is used again.
        has_del = any(method.name == "__del__" for method in methods(node))
        if not (node.bases or node.name in self._bases or has_del):
            marks.insert(0, f"freelist({SPARE_INSTANCES})")
        node.decorator_list = [_code(f"cython.{mark}") for mark in marks]
        if not (has_slots or node.bases):
            fields["__weakref__"] = "object"
        body: list[ast.stmt] = []
        for name, c_type in fields.items():
            visibility = "private" if name.startswith("_") else "public"
            [declaration] = ast.parse(f"{name} = cython.declare({c_type}, {visibility=})").body
            body.append(ast.copy_location(declaration, node))
        self._base = node.bases[0] if node.bases else None
        node.body = [*body, *(self.visit(method) for method in methods(node))] or [ast.Pass()]
        return [node, *(self.visit(maker) for maker in makers)]

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:  # noqa: N802
        self._small_shifts |= small_shifts(node, self._program.numbers)
        declare_counters(node)
        if _has_c_shape(node) and not (self._is_in_function or node.name.startswith("__")):
            is_hidden = is_private(node.name) and node.name not in self._passed_around
            node.decorator_list = [_code("cython.cfunc" if is_hidden else "cython.ccall")]
            returns = self._c_type(node.returns)
            if returns == C_NUMBERS["bool"]:
                node.decorator_list.append(_code("cython.exceptval(-1, check=False)"))
            elif returns in C_NUMBERS.values():
                # Otherwise each call is followed by a look at Python's error flag.
                node.decorator_list.append(_code("cython.exceptval(-1, check=True)"))
            node.returns = None if returns == "object" else _code(returns)
        else:
            node.returns = None
        arguments = node.args
        for argument in (*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs):
            c_type = self._c_type(argument.annotation, may_be_none=True)
            argument.annotation = None if c_type == "object" else _code(c_type)
        for starred in filter(None, (arguments.vararg, arguments.kwarg)):
            starred.annotation = None
        arguments.defaults = [self.visit(each) for each in arguments.defaults]
        was_in_function, self._is_in_function = self._is_in_function, True
        node.body = [self.visit(each) for each in node.body]
        self._is_in_function = was_in_function
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:  # noqa: N802
        node.value = node.value and self.visit(node.value)
        if isinstance(node.target, ast.Attribute):
            plain = ast.Assign([node.target], node.value) if node.value else ast.Pass()
            return ast.copy_location(plain, node)
        node.annotation = _code(self._c_type(node.annotation))
        return node

    def visit_Name(self, node: ast.Name) -> ast.AST:  # noqa: N802
        is_number = node.id in self._numbers and isinstance(node.ctx, ast.Load)
        return _code(self._numbers[node.id]) if is_number else node

    def visit_Call(self, node: ast.Call) -> ast.AST:  # noqa: N802
        match node.func:
            # Cython writes invalid C for the abs() of an integer whose overflow it checks.
            case ast.Name("abs") if self._is_checked:
                node.func = _code("python_abs")
            case ast.Name(name) if self._is_in_function and not node.keywords:
                is_spread = any(isinstance(each, ast.Starred) for each in node.args)
                if self._made_in_c.get(name) == len(node.args) and not is_spread:
                    node.func = _code(maker_name(name))
            case ast.Attribute(ast.Name(name), "__init__") if self._is_base_init(name, node):
                node.func = ast.Attribute(node.args.pop(0), init_name(name))
            # A C method has no super().
            case ast.Attribute(ast.Call(ast.Name("super"), []), name) if self._base:
                node.func = ast.Attribute(self._base, name)
                node.args.insert(0, _code("self"))
            case ast.Attribute(text, "isascii") if not node.args:
                node.func, node.args = _code("is_ascii"), [text]
        return self.generic_visit(node)

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:  # noqa: N802
        self.generic_visit(node)
        if node in self._small_shifts:
            # C would shift a bare 1 in 32 bits. The count's cast tells type_checks.py that it fits.
            if literal(node.left) is not None and abs(literal(node.left) or 0) < 2**63:
                node.left = _cast(C_NUMBERS["int"], node.left)
            node.right = _cast(C_NUMBERS["int"], node.right)
        elif isinstance(node.op, ast.Pow) and literal(node.right) != 2:
            # C's power overflows in silence, so Python computes all but squares.
            node.left = _cast("object", node.left)
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST:  # noqa: N802
        self.generic_visit(node)
        if node in self._small_shifts:
            node.value = _cast(C_NUMBERS["int"], node.value)
        return node

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:  # noqa: N802
        self.generic_visit(node)
        match node.value:
            case ast.Attribute(array, "at") if self._is_checked:
                address = ast.Call(ast.Attribute(array, "checked_cell"), [node.slice], [])
                node.value, node.slice = address, ast.Constant(0)
            case ast.Attribute(array, "at"):
                node.value = ast.Attribute(array, "cells")
        return node

    def _is_base_init(self, name: str, call: ast.Call) -> bool:
        """Whether it is `Base.__init__(self, ...)`, with every argument given in order."""
        if self._base is None or ast.unparse(self._base) != name or call.keywords:
            return False
        is_spread = any(isinstance(each, ast.Starred) for each in call.args)
        is_whole = self._made_in_c.get(name) == len(call.args) - 1 and not is_spread
        return is_whole and ast.unparse(call.args[0]) == "self"

    def _c_type(self, annotation: ast.expr | None, may_be_none: bool = False) -> str:
        match annotation:
            case ast.Name(name) if name in C_NUMBERS:
                return C_NUMBERS[name]
            case ast.Name(name) if name in self._program.classes or name in ARRAY_TYPES:
                return name
            case ast.BinOp(some, ast.BitOr(), ast.Constant(None)):
                c_type = self._c_type(some)
                if not c_type.startswith(("cython.", "object")):
                    return f"{c_type} | None" if may_be_none else c_type
            case ast.Subscript(ast.Name("list" | "set" as container), item):
                return f"{container}[{self._item_type(item)}]".replace("[object]", "")
            case ast.Subscript(ast.Name("dict"), ast.Tuple([key, value])):
                pair = f"[{self._item_type(key)}, {self._item_type(value)}]"
                return "dict" + pair.replace("[object, object]", "")
            case ast.Subscript(ast.Name("tuple")):
                return "tuple"
        return "object"

    def _item_type(self, annotation: ast.expr) -> str:
        c_type = self._c_type(annotation)
        return "object" if c_type.startswith("cython.") else c_type
