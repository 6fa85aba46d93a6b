"""The imported queue as TOML for a person to keep, with the notes as comments."""

import textwrap
from typing import Any, NamedTuple

import tomli_w

from evenmatch.formats.flexmatch.clauses import plain
from evenmatch.formats.flexmatch.document import RuleSetError, read_rule_set
from evenmatch.formats.flexmatch.queue import Queue
from evenmatch.schemas.errors import SettingsError
from evenmatch.schemas.settings import Settings
from evenmatch.schemas.text import printable

WIDTH = 100


class Imported(NamedTuple):
    settings: str  # which are known to load
    notes: list[str]  # of what is not carried over exactly
    lost_rules: list[str]  # without which lobbies can form that FlexMatch would refuse


def import_rule_set(text: str, name: str) -> Imported:
    notes: list[str] = []
    queue = Queue(read_rule_set(text, notes), notes)
    settings = "\n".join(_lines(queue, f"queues.{_key(name)}")) + "\n"
    try:
        Settings.from_toml(settings)
    except SettingsError as error:
        raise RuleSetError(f"its settings would be refused: {error}") from None
    return Imported(settings, notes, sorted(queue.lost))


def _lines(queue: Queue, table: str) -> list[str]:
    rule_set = queue.rule_set
    lines = _comment(f"From the FlexMatch rule set {rule_set.name}".strip() + ".")
    lines += _comment(rule_set.description)
    if queue.notes:
        lines += ["#", "# Not carried over exactly:"]
        lines += [line for note in queue.notes for line in _comment(note, "- ")]
    lines += ["", f"[{table}]", *_pairs(queue.keys)]
    for section, tables, parts in (
        ("teams", queue.teams, rule_set.teams),
        ("attributes", queue.attributes, rule_set.player_attributes),
    ):
        descriptions = {part.name: part.description for part in parts}
        for name, keys in tables.items():
            lines += _comment(descriptions.get(name, ""))
            lines.append(f"{section}.{_key(name)} = {_value(keys)}")
    descriptions = {rule.name: rule.description for rule in rule_set.rules}
    for name, keys in queue.rules.tables.items():
        lines += ["", *_comment(descriptions.get(name, "")), f"[{table}.rules.{_key(name)}]"]
        lines += _pairs(keys)
    return lines


def _comment(text: str | None, bullet: str = "") -> list[str]:
    return textwrap.wrap(
        printable(" ".join((text or "").split()), 2000),
        WIDTH,
        initial_indent=f"# {bullet}",
        subsequent_indent="# " + " " * len(bullet),
        break_on_hyphens=False,
    )


def _pairs(table: dict[str, Any]) -> list[str]:
    return [f"{_key(key)} = {_value(value)}" for key, value in table.items()]


def _key(name: str) -> str:
    return tomli_w.dumps({name: 0}).removesuffix(" = 0\n")


def _value(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(_pairs(value))} }}" if value else "{}"
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    value = plain(value) if isinstance(value, float) else value
    return tomli_w.dumps({"k": value}).removeprefix("k = ").removesuffix("\n")
