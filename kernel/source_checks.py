"""What the translator refuses on reading the source: each would change meaning when compiled."""

import ast
import builtins
from collections.abc import Iterator
from typing import TypeAlias

from evenmatch.kernel.program import (
    ARRAY_TYPES,
    ARRAYS,
    C_MATH,
    Program,
    annotated_fields,
    is_private,
    is_slots,
    methods,
)
from evenmatch.kernel.refusal import Place, Refusal

# A line of the file being read, and the cause.
Faults: TypeAlias = Iterator[tuple[int, str]]

_DECORATORS = ("property", "staticmethod", "classmethod")
# A C type gives these their Python meaning.
_SPECIAL_METHODS = {
    f"__{name}__"
    for names in (
        "init del call repr str bool hash eq ne lt le gt ge enter exit",
        "len iter next contains getitem setitem delitem",
    )
    for name in names.split()
}
# The joined module has one name and one namespace, and C variables are in no dict.
_INTROSPECTION = ("__file__", "__name__", "eval", "exec", "globals", "locals", "vars")
_KERNELS_OWN = (
    *C_MATH, *ARRAY_TYPES, "pack_floats", "unpack_floats", "whole", "is_ascii",
    "cython", "INFINITY", "NAN",
)  # fmt: skip


def source_refusals(program: Program) -> Iterator[Refusal]:
    origins: dict[str, tuple[object, Place]] = {}
    for module in [
        *program.joined,
        *(each for each in program.trees if each not in program.compiled),
    ]:
        tree, file = program.trees[module], program.files[module]
        if module in program.compiled:
            faults = [*_top_level(tree, program), *_inner(tree, program)]
            faults += _clashes(module, program, origins)
        else:
            faults = list(_reaching_in(tree, program))
        yield from (Refusal(Place(file, line), cause) for line, cause in faults)


def _top_level(tree: ast.Module, program: Program) -> Faults:
    for node in tree.body:
        match node:
            case ast.ClassDef():
                yield from _class(node, program)
            case ast.ImportFrom():
                yield from _import(node, program)
            case ast.Import(names) if any(each.name in program.compiled for each in names):
                yield node.lineno, "import the names of a compiled module, with `from`"
            case ast.If(ast.Name("TYPE_CHECKING"), orelse=[]) | ast.Expr(ast.Constant()):
                pass
            case ast.Import() | ast.Assign() | ast.AnnAssign():
                pass
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                pass
            case _:
                yield node.lineno, "a compiled file's top level only imports, assigns and defines"


def _import(node: ast.ImportFrom, program: Program) -> Faults:
    if node.level:
        yield node.lineno, "a relative import has no package to start from; write it in full"
    for each in node.names:
        is_joined = node.module in program.compiled
        if each.name == "*":
            yield node.lineno, "`import *` hides which names clash; list them"
        elif f"{node.module}.{each.name}" in program.compiled:
            yield node.lineno, "import the names of a compiled module, with `from`"
        elif each.asname and (is_joined or (node.module == "math" and each.name in C_MATH)):
            yield node.lineno, f"`as {each.asname}` would be lost; use the name {each.name}"


def _class(node: ast.ClassDef, program: Program) -> Faults:
    elsewhere = "or define the class in a file that is not compiled"
    for decorator in node.decorator_list:
        yield decorator.lineno, f"@{ast.unparse(decorator)} would be lost; drop it, {elsewhere}"
    bases = [ast.unparse(base) for base in node.bases]
    if node.keywords or len(bases) > 1 or not program.classes.keys() >= set(bases):
        yield node.lineno, f"{node.name} may have only one base, itself compiled; {elsewhere}"
    for each in node.body:
        match each:
            case ast.FunctionDef(name) if name.startswith("__") and name not in _SPECIAL_METHODS:
                yield each.lineno, f"{name} means something else in a C type; {elsewhere}"
            case ast.FunctionDef() | ast.Pass() | ast.Expr(ast.Constant()):
                pass
            case _ if not is_slots(each):
                advice = "make it a constant of the module, or set it in __init__"
                yield (
                    each.lineno,
                    f"a class keeps only its methods, so this would be lost; {advice}",
                )
    inherited = {name for each in program.ancestors(node) for name, _ in annotated_fields(each)}
    types: dict[str, str] = {}
    for name, field in annotated_fields(node):
        annotation = ast.unparse(field.annotation)
        if name in inherited:
            yield field.lineno, f"a base class annotates {name} too, which would make two fields"
        elif types.setdefault(name, annotation) != annotation:
            yield field.lineno, f"{name} is annotated with two types"


def _inner(tree: ast.Module, program: Program) -> Faults:
    written_in_place = {*program.numbers, "inf", "nan"}
    at_top = {id(each) for node in tree.body if not _is_scope(node) for each in ast.walk(node)}
    for node in ast.walk(tree):
        match node:
            case ast.FunctionDef():
                for decorator in node.decorator_list:
                    name = ast.unparse(decorator)
                    if name not in _DECORATORS and name != f"{node.name}.setter":
                        allowed = ", ".join(f"@{each}" for each in _DECORATORS)
                        yield decorator.lineno, f"@{name} is not modelled, only {allowed}"
            case ast.AugAssign(ast.Attribute(ast.Call(), name)):
                yield (
                    node.lineno,
                    f"Cython cannot change {name} of a call's result; name the result",
                )
            case ast.AsyncFunctionDef():
                yield node.lineno, "`async def` is not modelled"
            case ast.ClassDef() if node not in tree.body:
                yield node.lineno, f"{node.name} must be defined at the top level"
            case ast.Name(name, ast.Load()) if name in _INTROSPECTION:
                yield node.lineno, f"{name} would describe the joined module, not this file"
        bound = _name_bound(node)
        if bound in written_in_place and id(node) not in at_top:
            cause = f"{bound} shadows a module's number, which is written in its place; rename it"
            yield getattr(node, "lineno", 1), cause


def _clashes(module: str, program: Program, origins: dict[str, tuple[object, Place]]) -> Faults:
    """The files share one namespace. `origins` has what each name so far stands for."""
    for node in program.trees[module].body:
        for name, origin in _top_level_names(node, program):
            first, place = origins.setdefault(
                name, (origin, Place(program.files[module], node.lineno))
            )
            if first != origin:
                where = f"{place.file}:{place.line}"
                yield node.lineno, f"{name} is also defined at {where}, in the same namespace"
            elif name in _KERNELS_OWN or hasattr(builtins, name):
                yield node.lineno, f"{name} would hide the built-in from every compiled file"


def _top_level_names(node: ast.stmt, program: Program) -> Iterator[tuple[str, object]]:
    match node:
        case ast.ImportFrom(module, names) if module not in program.compiled:
            for each in names:
                if not (module == "math" and each.name in C_MATH):
                    yield each.asname or each.name, (module, each.name)
        case ast.Import(names):
            for each in names:
                package = each.name.partition(".")[0]
                yield (each.asname, each.name) if each.asname else (package, package)
        case ast.ClassDef(name) | ast.FunctionDef(name):
            yield name, node
        case ast.Assign() | ast.AnnAssign():
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            for part in (part for target in targets for part in ast.walk(target)):
                if bound := _name_bound(part):
                    yield bound, node


def _reaching_in(tree: ast.Module, program: Program) -> Faults:
    """Python sees neither the private members of a C type nor private C functions and arrays."""
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.module in program.compiled:
            for each in node.names:
                if is_private(each.name) or node.module == ARRAYS:
                    yield node.lineno, f"{each.name} is private to the compiled files"
        elif isinstance(node, ast.Subscript) and getattr(node.value, "attr", None) == "at":
            yield node.lineno, "only a compiled file can index Floats and Ints"
        elif isinstance(node, ast.ClassDef):
            hidden = set()
            for ancestor in program.ancestors(node):
                hidden |= {name for name, _ in annotated_fields(ancestor)}
                hidden |= {method.name for method in methods(ancestor)}
            for part in ast.walk(node):
                match part:
                    case ast.FunctionDef(name) | ast.Attribute(ast.Name("self"), name):
                        if is_private(name) and name in hidden:
                            yield part.lineno, f"{name} is private to a compiled base class"


def _is_scope(node: ast.stmt) -> bool:
    return isinstance(node, ast.FunctionDef | ast.ClassDef) or any(
        isinstance(each, ast.comprehension | ast.Lambda) for each in ast.walk(node)
    )


def _name_bound(node: ast.AST) -> str | None:
    match node:
        case ast.Name(name, ast.Store() | ast.Del()) | ast.arg(name):
            return name
        case ast.ExceptHandler(name=caught) | ast.MatchAs(name=caught) | ast.MatchStar(caught):
            return caught
    return None
