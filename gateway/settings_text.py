"""The settings in force as TOML, for an operator to edit."""

from typing import Any

import tomli_w
from msgspec import Struct
from msgspec.structs import fields

from evenmatch.schemas.settings import Settings
from evenmatch.schemas.settings_version import LIVE_TABLES, SettingsVersion

_INTEGER_LIMIT = 2**63  # TOML's


def toml_of(version: SettingsVersion | None, own: Settings) -> str:
    if version and version.toml is not None:
        return version.toml
    return tomli_w.dumps({table: _stated(getattr(own, table)) for table in LIVE_TABLES})


def _stated(value: Any) -> Any:
    """Settings as they would be written, without their defaults."""
    if isinstance(value, Struct):
        return {
            each.encode_name: _stated(stated)
            for each in fields(value)
            if (stated := getattr(value, each.name))
            != (each.default_factory() if callable(each.default_factory) else each.default)
        }
    if isinstance(value, dict):
        return {name: _stated(each) for name, each in value.items()}
    if isinstance(value, tuple | list):
        return [_stated(each) for each in value]
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < _INTEGER_LIMIT
    return int(value) if is_whole else value
