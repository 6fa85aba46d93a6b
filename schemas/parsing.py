"""Plain dicts to typed records."""

from collections.abc import Mapping
from typing import Any, get_args

import msgspec

from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.extras import without_misshapen
from evenmatch.schemas.misspellings import meant_field
from evenmatch.schemas.records import Record

RECORD_TYPES: dict[str, type[Record]] = {
    kind.__struct_config__.tag: kind for kind in get_args(Record)
}
# These may carry a studio's own fields, but a misspelt `void` or `ladder` would change ratings.
_OPEN_RECORDS = {
    name: {"type", *RECORD_TYPES[name].__struct_fields__} for name in ("result", "rating")
}
_WHOLE_NUMBERS = {"min", "max", "multiple_of", "revision", "rank", "games", "bots"}
_NESTED = {"ranges", "backfill", "teams"}


def parse_record(
    fields: Mapping[str, Any], default_type: str | None = None, left_out: list[str] | None = None
) -> Record:
    """Check a record's shape and types. Raises RecordError with the field and the cause.

    `left_out` gains a cause for each of the `EXTRAS` that had another shape.
    """
    name = fields.get("type", default_type)
    if not isinstance(name, str) or name not in RECORD_TYPES:
        raise RecordError(f"`type` is {name!r:.80}; expected one of {', '.join(RECORD_TYPES)}")
    kind = RECORD_TYPES[name]
    if (known := _OPEN_RECORDS.get(name)) and not known.issuperset(fields):
        for unknown in (key for key in fields if key not in known):
            if (meant := meant_field(unknown, kind)) and meant not in fields:
                raise RecordError(
                    f"invalid {name}: unknown field {unknown!r}; did you mean {meant!r}?"
                )
    try:
        try:
            return msgspec.convert(fields, kind)
        except msgspec.ValidationError:
            faults = [] if left_out is None else left_out
            return msgspec.convert(without_misshapen(loosened(fields), kind, faults), kind)
    except msgspec.ValidationError as error:
        cause = _unknown_field(loosened(fields), kind) or f"{error!s:.300}"
        raise RecordError(f"invalid {name}: {cause}") from None


def _unknown_field(fields: Mapping[str, Any], kind: type[Record]) -> str | None:
    """A field that this kind of record refuses, with what was probably meant."""
    known = {"type", *kind.__struct_encode_fields__}
    unknown = next((key for key in fields if key not in known), None)
    if unknown is None or not kind.__struct_config__.forbid_unknown_fields:
        return None
    cause = f"Object contains unknown field `{unknown!s:.200}`"
    if meant := meant_field(unknown, kind):
        return f"{cause}; did you mean `{meant}`?"
    fitting = [n for n, each in RECORD_TYPES.items() if fields.keys() <= {*each.__struct_fields__}]
    return f'{cause}; if it is a {fitting[0]}, add "type": "{fitting[0]}"' if fitting else cause


def loosened(fields: Mapping[str, Any], depth: int = 0) -> dict[str, Any]:
    """Allow what other JSON writers do: null for absent, 2.0 for 2, a lone id for a list.

    A team of bots may also leave its `players` out.
    """
    plain: dict[str, Any] = {"players": []} if depth and fields.get("bots") else {}
    for name, value in fields.items():
        if name in _WHOLE_NUMBERS and isinstance(value, float) and value.is_integer():
            value = int(value)
        elif name == "players" and isinstance(value, str):
            value = [value]
        elif name in _NESTED and not depth and isinstance(value, Mapping):
            value = loosened(value, 1)
        elif name in _NESTED and not depth and isinstance(value, list):
            value = [loosened(each, 1) if isinstance(each, Mapping) else each for each in value]
        if value is not None:
            plain[name] = value
    return plain
