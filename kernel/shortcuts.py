"""Rewrites plain Python into equal Python that Cython can keep in C, before it is typed."""

import ast
from collections.abc import Iterator
from copy import deepcopy


def declare_counters(function: ast.FunctionDef) -> None:
    """Annotates as `int` each name that only counts through a `range`, and is read only there.

    Cython would keep it as a Python object wherever it takes part in arithmetic.
    """
    loops = [node for node in ast.walk(function) if _counter_of(node)]
    parameters = {node.arg for node in ast.walk(function) if isinstance(node, ast.arg)}
    for name in sorted({_counter_of(loop) for loop in loops} - parameters - {"_"}):
        own = [loop for loop in loops if isinstance(loop, ast.For) and _counter_of(loop) == name]
        allowed = {node for loop in own for node in _reads_in(loop.body)}
        allowed |= {loop.target for loop in own}
        uses = [n for n in ast.walk(function) if isinstance(n, ast.Name) and n.id == name]
        is_captured = any(
            isinstance(node, ast.Lambda | ast.GeneratorExp | ast.FunctionDef)
            for loop in own
            for node in ast.walk(loop)
        )
        if allowed.issuperset(uses) and not is_captured:
            [declaration] = ast.parse(f"{name}: int").body
            function.body.insert(0, _located(declaration, function))


def maker_name(class_name: str) -> str:
    return f"_new_{class_name}"


def init_name(class_name: str) -> str:
    return f"_init_{class_name}"


def split_init(node: ast.ClassDef, init: ast.FunctionDef) -> ast.FunctionDef:
    """Moves the body of `__init__` to a method that C can call, and returns a function that makes
    an instance by it. Calling the class itself would pass each number as a Python object."""
    body = deepcopy(init)
    body.name = init_name(node.name)
    node.body.append(body)
    self_name, *names = [each.arg for each in init.args.args]
    call = f"{body.name}({', '.join(names)})"
    init.body = [_located(each, init) for each in ast.parse(f"{self_name}.{call}").body]
    [maker] = ast.parse(
        f"def {maker_name(node.name)}() -> {node.name}:\n"
        f"    {self_name}: {node.name} = {node.name}.__new__({node.name})\n"
        f"    {self_name}.{call}\n"
        f"    return {self_name}\n"
    ).body
    assert isinstance(maker, ast.FunctionDef)
    maker.args.args = deepcopy(init.args.args[1:])
    _located(maker, init)
    return maker


def _counter_of(node: ast.AST) -> str:
    match node:
        case ast.For(ast.Name(name), ast.Call(ast.Name("range"))):
            return name
    return ""


def _reads_in(statements: list[ast.stmt]) -> Iterator[ast.AST]:
    for node in (each for statement in statements for each in ast.walk(statement)):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            yield node


def _located(new: ast.stmt, old: ast.stmt) -> ast.stmt:
    for node in ast.walk(new):
        ast.copy_location(node, old)
    return new
