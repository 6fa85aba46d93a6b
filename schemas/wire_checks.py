"""What the kernel must check as it reads Avro straight into a record's type.

The checks are read off the type's annotations, so no bound is written twice. A value that fails
one, or whose annotation is not modelled here, is not refused for good: the record is then read as
plain fields, and msgspec judges it and words the error.
"""

from collections.abc import Callable
from datetime import date, datetime
from functools import partial
from math import inf
from typing import Any, NamedTuple

import msgspec
from msgspec import inspect as types

from evenmatch.schemas.parsing import RECORD_TYPES
from evenmatch.schemas.records import Name, Sample, Value

_LARGEST_EXACT_FLOAT = 2**53

_Reading: Any = msgspec.defstruct(
    "Reading",
    [
        (field.name, field.type)
        for field in msgspec.structs.fields(Sample)
        if field.name != "player"
    ],
    gc=False,
)


class PackedSamples(Value, frozen=True, tag="samples"):
    """As they are in Avro, where the player is named only once."""

    player: Name
    samples: list[_Reading]

    def unpacked(self) -> list[Sample]:
        player = self.player
        return [Sample(player, each.at, each.signals) for each in self.samples]


WIRE_TYPES: dict[str, type[Value]] = {**RECORD_TYPES, "samples": PackedSamples}


class Check(NamedTuple):
    """Goes with one part of a schema."""

    parts: tuple["Check", ...] = ()  # of a union's branches, a record's fields, or the items
    bounds: tuple[float, float] | None = None  # of a number, or else of a length
    key_bounds: tuple[float, float] | None = None  # of the length of a map's keys
    choices: frozenset[Any] | None = None
    # `tuple` for an array, a Struct for a record, or what turns text into a date.
    make: Callable[..., Any] | None = None
    always_fails: bool = False


_ANYTHING, _NOTHING = Check(), Check(always_fails=True)


def checks_for(schema: Any, kind: type) -> Check:
    return _check(schema, types.type_info(kind))


def _check(schema: Any, wanted: types.Type) -> Check:
    match schema, wanted:
        case _, types.AnyType():
            return _ANYTHING
        case list(branches), _:
            return Check(tuple(_check(branch, wanted) for branch in branches))
        case _, types.UnionType(members):
            fitting = (_check(schema, member) for member in members)
            return next((each for each in fitting if not each.always_fails), _NOTHING)
        case ("null", types.NoneType()) | ("boolean", types.BoolType()):
            return _ANYTHING
        case "double", types.FloatType(gt=None, lt=None, multiple_of=None):
            return Check(bounds=_bounds(wanted.ge, wanted.le))
        case "int" | "long", types.IntType(gt=None, lt=None, multiple_of=None):
            return _check_integer(wanted)
        case "string", types.StrType(pattern=None):
            return Check(bounds=_lengths(wanted))
        case "string", types.LiteralType(values):
            return Check(choices=frozenset(values))
        case "string", types.DateType():
            return Check(make=partial(msgspec.convert, type=date))
        case "string", types.DateTimeType(tz=None):
            return Check(make=partial(msgspec.convert, type=datetime))
        case {"type": "array", "items": items}, types.VarTupleType() | types.ListType():
            make = tuple if isinstance(wanted, types.VarTupleType) else None
            return Check((_check(items, wanted.item_type),), _lengths(wanted), make=make)
        case {"values": values}, types.DictType(key_type=types.StrType(pattern=None) as key):
            return Check((_check(values, wanted.value_type),), _lengths(wanted), _lengths(key))
        case {"type": "record", "fields": fields}, types.StructType(array_like=False):
            return _check_record(fields, wanted)
    return _NOTHING


def _check_integer(wanted: types.IntType) -> Check:
    """The kernel compares as floats, so a bound must be exact as one, or beyond every long."""
    least = None if wanted.ge is None or wanted.ge <= -(2**63) else wanted.ge
    most = None if wanted.le is None or wanted.le >= 2**63 - 1 else wanted.le
    is_exact = all(abs(bound or 0) < _LARGEST_EXACT_FLOAT for bound in (least, most))
    return Check(bounds=_bounds(least, most)) if is_exact else _NOTHING


def _check_record(fields: list[dict[str, Any]], wanted: types.StructType) -> Check:
    """The fields are passed by position. An earlier release's schema lacks the last ones."""
    ours = wanted.fields[: len(fields)]
    if [field["name"] for field in fields] != [field.encode_name for field in ours]:
        return _NOTHING
    parts = tuple(_check(field["type"], own.type) for field, own in zip(fields, ours))
    return Check(parts, make=wanted.cls)


def _lengths(wanted: Any) -> tuple[float, float] | None:
    return _bounds(wanted.min_length, wanted.max_length)


def _bounds(least: float | None, most: float | None) -> tuple[float, float] | None:
    if least is None and most is None:
        return None
    return -inf if least is None else least, inf if most is None else most
