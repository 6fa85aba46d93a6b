"""A version of the live settings: the `queues` and `ladders` that override every service's file.

Pauses are kept beside them, so that a pause can be laid over each service's own file, and so that
an edit which began before a pause does not undo it. So is an experiment, which only matchers heed.
"""

import hashlib
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec
import tomli_w
from msgspec import Struct
from msgspec.structs import asdict, fields, replace

from evenmatch.schemas.errors import SettingsError, StateError
from evenmatch.schemas.experiment import Experiment
from evenmatch.schemas.records import Seconds, Size
from evenmatch.schemas.settings import Settings
from evenmatch.schemas.settings_file import parse_toml
from evenmatch.schemas.settings_keys import convert_settings

FORMAT = 2
LIVE_TABLES = ("queues", "ladders")
# A version is one Kafka record, and is copied into the state of each partition that takes it up.
MAX_TOML_BYTES = 256 * 1024


class _Formatted(Struct, frozen=True):
    format: int


class SettingsVersion(_Formatted, frozen=True):
    version: Size
    # Later than that of the version before, whatever the publishers' clocks say.
    at: Seconds
    # None hands the queues and ladders back to each service's own file.
    toml: str | None
    note: str = ""
    restores: int | None = None
    # By queue, what `paused` is whatever the TOML or a service's file says.
    pauses: dict[str, bool] = {}
    # It runs for as long as each new version carries it on, as a pause does.
    experiment: Experiment | None = None
    # The experiment whose trial these settings were.
    adopts: int | None = None

    def over(self, own: Settings) -> Settings:
        """Raises SettingsError if `own` has tighter limits, or this release lacks a key."""
        return with_pauses(lay_over(own, self.toml), self.pauses)

    def encode(self) -> bytes:
        return msgspec.json.encode(self)

    @classmethod
    def decode(cls, stored: bytes) -> "SettingsVersion":
        try:
            if (written := msgspec.json.decode(stored, type=_Formatted).format) > FORMAT:
                raise StateError(f"the live settings have format {written}, from a later release")
            return msgspec.json.decode(stored, type=cls)
        except (ValueError, RecursionError) as error:
            raise StateError(f"a version of the live settings is damaged: {error}") from None


class Change(Struct, frozen=True):
    """One key that differs, with its values as JSON. None is a queue or ladder that is absent."""

    table: str
    name: str
    key: str | None
    before: str | None
    after: str | None

    def __str__(self) -> str:
        if self.key is None:
            return f"{self.table}.{self.name}: {'removed' if self.after is None else 'added'}"
        return f"{self.table}.{self.name}.{self.key}: {self.before} -> {self.after}"


def live_part(text: str, own: Settings) -> str:
    """A settings file's queues and ladders, written afresh: even a comment may hold a secret."""
    document = parse_toml(text)
    live = {table: document.pop(table) for table in LIVE_TABLES if table in document}
    convert_settings(document, Settings)  # A misspelt `[queue.x]` must not remove a queue.
    if not live:
        raise SettingsError(
            "there are no [queues.NAME] or [ladders.NAME], so every queue would be removed; "
            "write [queues.default] if that is meant"
        )
    _convert(own, live)
    toml = tomli_w.dumps(live)
    if len(toml.encode()) > MAX_TOML_BYTES:
        raise SettingsError(f"the queues and ladders take over {MAX_TOML_BYTES:,} bytes")
    return toml


def lay_over(own: Settings, toml: str | None) -> Settings:
    return own if toml is None else _convert(own, parse_toml(toml))


def with_pauses(settings: Settings, pauses: Mapping[str, bool]) -> Settings:
    """A pause of a queue that these settings lack does nothing."""
    if not pauses:
        return settings
    queues = {
        name: replace(queue, paused=pauses[name]) if name in pauses else queue
        for name, queue in settings.queues.items()
    }
    return replace(settings, queues=queues)


def changes(before: Settings, after: Settings) -> list[Change]:
    return [
        change
        for table in LIVE_TABLES
        for change in _table_changes(table, getattr(before, table), getattr(after, table))
    ]


def fingerprint(table: dict[str, Any]) -> str:
    """Defaults are left out, so that a release with more keys gives the same answer."""
    stated = {name: _stated(each) for name, each in table.items()}
    return hashlib.sha256(msgspec.json.encode(stated, order="sorted")).hexdigest()[:12]


def _convert(own: Settings, live: dict[str, Any]) -> Settings:
    checked = convert_settings(live | {"limits": msgspec.to_builtins(own.limits)}, Settings)
    return Settings(**asdict(own) | {table: getattr(checked, table) for table in LIVE_TABLES})


def _stated(section: Struct) -> dict[str, Any]:
    defaults = type(section)()
    return {k: value for k, value in asdict(section).items() if value != getattr(defaults, k)}


def _table_changes(table: str, old: dict[str, Any], new: dict[str, Any]) -> Iterator[Change]:
    for name in sorted(old.keys() | new.keys()):
        if name not in new:
            yield Change(table, name, None, _json(_stated(old[name])), None)
            continue
        if name not in old:
            yield Change(table, name, None, None, _json(_stated(new[name])))
        before = old.get(name) or type(new[name])()
        for key in fields(before):
            was, now = getattr(before, key.name), getattr(new[name], key.name)
            if was != now:
                for path, old_value, new_value in _differences(key.encode_name, was, now):
                    yield Change(table, name, path, _json(old_value), _json(new_value))


def _differences(path: str, was: Any, now: Any) -> Iterator[tuple[str, Any, Any]]:
    """Within tables, only the keys that differ: `tiers.gold`, not all the tiers twice over."""
    was_table, now_table = _as_table(was), _as_table(now)
    if was_table is None or now_table is None:
        yield path, was, now
        return
    for key in was_table | now_table:
        if was_table.get(key) != now_table.get(key):
            yield from _differences(f"{path}.{key}", was_table.get(key), now_table.get(key))


def _as_table(value: Any) -> dict[str, Any] | None:
    if isinstance(value, Struct):
        return {each.encode_name: getattr(value, each.name) for each in fields(value)}
    return value if isinstance(value, dict) else None


def _json(value: object) -> str:
    return "unset" if value is None else msgspec.json.encode(value).decode()
