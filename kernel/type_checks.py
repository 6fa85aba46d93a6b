"""What the translator refuses once Cython has worked out the type of each expression.

Only Cython knows which expressions it will compute in C, so this reads its tree.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from evenmatch.kernel.cython_run import CythonRun
from evenmatch.kernel.program import ARRAY_TYPES, Program, annotated_fields, is_private, methods
from evenmatch.kernel.refusal import Place, Refusal
from evenmatch.kernel.shifts import MOST_BITS


def type_refusals(run: CythonRun, places: Mapping[int, Place], program: Program) -> list[Refusal]:
    """`places` has the source of each line of the file on which a statement starts."""
    tree, faults = run.tree, list(run.errors)
    if not faults:
        classes = program.classes.values()
        fields = {name for node in classes for name, _ in annotated_fields(node)}
        members = fields | {method.name for node in classes for method in methods(node)}
        for node in _nodes(tree):
            if node.pos[0] is tree.pos[0]:
                cause = _attribute_fault(node, members, program) or _arithmetic_fault(node)
                faults += [(node.pos[1], cause)] if cause else []
    return [
        Refusal(places[min(places, key=lambda start: (start > line, abs(line - start)))], cause)
        for line, cause in faults
    ]


def _attribute_fault(node: Any, members: set[str], program: Program) -> str | None:
    """Of an attribute that is left to be looked up by name, as Python does."""
    if not (node.is_attribute and node.is_py_attr):
        return None
    name, owner = node.attribute, getattr(node.obj.type, "name", None)
    if name in ("cells", "checked_cell"):
        return "this array has no C type; annotate it, or what holds it, as Floats or Ints"
    if owner in ARRAY_TYPES:
        return f"a {owner} can only be indexed, as in `array.at[n]`"
    if is_private(name) and name in members:
        scope = node.obj.type.scope if owner in program.classes else None
        if scope is None or scope.lookup_here(name) is None:
            return f"{name} is private to a C type; annotate the object with its class"
    if owner in program.classes and node.is_target:
        has_it = [
            each
            for each in program.classes.values()
            if name in dict(annotated_fields(each)) or name in [m.name for m in methods(each)]
        ]
        family = [program.classes[owner], *program.ancestors(program.classes[owner])]
        if not any(each in family or family[0] in program.ancestors(each) for each in has_it):
            return f"{owner} has no field {name}; annotate it where it is first set"
    return None


def _arithmetic_fault(node: Any) -> str | None:
    operator, kind = getattr(node, "operator", None), type(node).__name__
    if kind == "TypecastNode" and node.type.is_int and node.operand.type.is_float:
        return "C's int() is silent about a float that does not fit; use whole()"
    if kind == "InPlaceAssignmentNode":
        result, right = node.lhs.type, node.rhs
    elif hasattr(node, "operand2"):
        result, right = node.type, node.operand2
    else:
        return None
    if operator in ("<<", ">>") and result.is_int and not _is_cast(right):
        return (
            "this shift can pass the 64 bits of an `int`; bound its count, as by `if n < 62` or "
            "`min(n, 62)`, or shift a value whose type is an alias of int, such as Sizes"
        )
    if operator in ("//", "%") and result.is_float:
        return f"C's `{operator}` of floats is not quite Python's; use whole(a / b) or fmod(a, b)"
    if operator == "**" and not result.is_pyobject and right.constant_result != 2:
        return "C's `**=` overflows in silence; write `a = a ** b`"
    return None


def _is_cast(node: Any) -> bool:
    """The translator casts the count of each shift that it has shown to be small."""
    while type(node).__name__.startswith("Coerce"):
        node = node.arg
    return type(node).__name__ == "TypecastNode" or node.constant_result in range(MOST_BITS)


def _nodes(tree: Any) -> Iterator[Any]:
    left = [tree]
    while left:
        node = left.pop()
        if isinstance(node, list):
            left += node
        elif node is not None:
            if hasattr(node, "is_attribute") or type(node).__name__ == "InPlaceAssignmentNode":
                yield node
            left += [getattr(node, name) for name in node.child_attrs or ()]
