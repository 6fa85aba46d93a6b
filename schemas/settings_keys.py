"""Checks a settings document against its types, and names a fault by its full key.

msgspec's own errors hide the names in a table (`$.queues[...]`), so on failure we walk down to the
innermost part that fails alone.
"""

import re
from collections.abc import Iterator
from types import UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

import msgspec
from msgspec import Struct

from evenmatch.schemas.errors import SettingsError
from evenmatch.schemas.misspellings import did_you_mean
from evenmatch.schemas.text import printable

T = TypeVar("T")

_PLAIN_WORDS = {
    "`int`": "a whole number",
    "`float`": "a number",
    "`str`": "text",
    "`bool`": "true or false",
    "`object`": "a table",
    "`array`": "a list",
}


def convert_settings(document: dict[str, Any], root: type[T]) -> T:
    try:
        return msgspec.convert(document, root)
    except msgspec.ValidationError:
        raise SettingsError(printable(_fault(document, root, "", root))) from None
    except RecursionError:
        raise SettingsError("the settings are nested too deeply") from None


def _fault(value: Any, kind: Any, path: str, root: type) -> str | None:
    try:
        msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        cause = str(error)
    else:
        return None
    for option in _options(kind):
        if get_origin(option) is Literal:
            return f"{path} must be one of {', '.join(map(repr, get_args(option)))}"
        if isinstance(value, dict) and (fields := _fields(option)):
            for key in value:
                if key not in fields:
                    return f"unknown setting {_join(path, key)}{_advice(key, fields, root)}"
        for part, part_kind, part_path in _parts(value, option, path):
            if fault := _fault(part, part_kind, part_path, root):
                return fault
    return f"{path}: {_in_plain_words(cause)}" if path else cause


def _parts(value: Any, kind: Any, path: str) -> Iterator[tuple[Any, Any, str]]:
    if isinstance(value, dict) and (fields := _fields(kind)):
        yield from ((part, fields[key], _join(path, key)) for key, part in value.items())
    elif isinstance(value, dict) and get_origin(kind) is dict:
        yield from ((part, get_args(kind)[1], _join(path, key)) for key, part in value.items())
    elif isinstance(value, list) and get_origin(kind) in (tuple, list):
        yield from ((part, get_args(kind)[0], f"{path}[{n}]") for n, part in enumerate(value))


def _options(kind: Any) -> list[Any]:
    """The plain types that a union or an annotated type allows."""
    if get_origin(kind) is Annotated:
        return _options(get_args(kind)[0])
    if get_origin(kind) in (Union, UnionType):
        return [plain for option in get_args(kind) for plain in _options(option)]
    return [kind]


def _fields(kind: Any) -> dict[str, Any]:
    if get_origin(kind) is None and isinstance(kind, type) and issubclass(kind, Struct):
        return {field.encode_name: field.type for field in msgspec.structs.fields(kind)}
    return {}


def _advice(key: str, known: dict[str, Any], root: type) -> str:
    if homes := [f"[{table}]" for table, keys in _tables(root, "") if key in keys and table]:
        return f"; it belongs under {' or '.join(homes)}"
    return did_you_mean(key, known, otherwise=f"the keys here are {', '.join(known)}")


def _tables(kind: Any, path: str) -> Iterator[tuple[str, dict[str, Any]]]:
    for option in _options(kind):
        if fields := _fields(option):
            yield path, fields
            for key, field_kind in fields.items():
                yield from _tables(field_kind, _join(path, key))
        elif get_origin(option) is dict:
            yield from _tables(get_args(option)[1], f"{path}.NAME")


def _join(path: str, key: str) -> str:
    spelt = key if re.fullmatch(r"[\w-]+", key) else f'"{key}"'
    return f"{path}.{spelt[:100]}" if path else spelt[:100]


def _in_plain_words(cause: str) -> str:
    cause = cause.partition(" - at `")[0].replace(" | null", "").replace(" | ", "` or `")
    for term, words in _PLAIN_WORDS.items():
        cause = cause.replace(term, words)
    cause = cause.replace("Object missing required field", "missing the key")
    return cause.replace("Expected", "expected")
