"""A grid of settings: every combination of some keys' values."""

from collections.abc import Mapping, Sequence
from itertools import product
from math import prod
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from evenmatch.schemas.errors import SettingsError
from evenmatch.schemas.queue_settings import QueueSettings
from evenmatch.schemas.settings import Settings

MOST_LIMIT = 1e9
MOST_IN_GRID = 64
SWEEPABLE = (
    "bracket", "max_team_gap", "max_team_spread", "max_ping_ms", "form_delta", "patience_sec",
    "target_wait_sec", "max_party_spread", "avoid_rematch_sec", "cooldown_sec", "max_role_gap",
    "share",
)  # fmt: skip
_ALWAYS_SET = ("form_delta", "patience_sec", "avoid_rematch_sec", "cooldown_sec", "share")


class Sweep(NamedTuple):
    key: str
    values: dict[str, float | None]  # by how they were written


class Cell(NamedTuple):
    """One point of the grid, and the line of the report's plots that it lies on."""

    settings: Settings
    line: str = ""
    point: str = ""


def read_sweep(text: str) -> Sweep:
    key, _, listed = text.partition("=")
    words = [word.strip() for word in listed.split(",")]
    try:
        values = {word: None if word.lower() == "none" else float(word) for word in words}
    except ValueError:
        values = {}
    if not values or not all(0 <= (value or 0) <= MOST_LIMIT for value in values.values()):
        raise SettingsError(
            f"--sweep {text!r}: expected a limit and values from 0 to {MOST_LIMIT:g}, "
            "such as max_team_spread=100,200,none"
        )
    return Sweep(key.strip(), values)


def grid(
    files: Mapping[str, Settings], queues: Sequence[str], sweeps: Sequence[Sweep]
) -> dict[str, Cell]:
    """Of several files, each is swept over the keys that it sets, and those that none sets."""
    keys = [sweep.key for sweep in sweeps]
    for key in keys:
        if keys.count(key) > 1:
            raise SettingsError(f"--sweep names {key} twice; list its values once")
    setters = {key: [n for n in files if _setters(files[n], *_scope(key, queues))] for key in keys}
    own = {name: [s for s in sweeps if name in (setters[s.key] or files)] for name in files}
    if (size := sum(prod(len(s.values) for s in each) for each in own.values())) > MOST_IN_GRID:
        raise SettingsError(f"the sweeps make {size:,} settings; at most {MOST_IN_GRID} are run")
    cells = {}
    for name, settings in files.items():
        origin = [name] if len(files) > 1 or not sweeps else []
        for words in product(*(sweep.values for sweep in own[name])):
            changes = {sweep.key: sweep.values[word] for sweep, word in zip(own[name], words)}
            changed = _with_changes(settings, queues, changes)
            labels = [f"{key}={word}" for key, word in zip(changes, words)]
            has_target = any(changed.queues[queue].target_wait_sec for queue in queues)
            kind = "target wait" if has_target else "ladders"
            is_plain = len(files) == len(sweeps) == 1
            cells[words[0] if is_plain else " ".join(origin + labels)] = Cell(
                changed,
                ", ".join([kind, *origin * bool(sweeps), *labels[:-1]]),
                words[-1] if words else name,
            )
    return cells


def _scope(key: str, queues: Sequence[str]) -> tuple[Sequence[str], str]:
    """The queues that a swept key may be for, and its name within one."""
    if key == "share":
        raise SettingsError("a share counts against the others, so sweep one: queues.NAME.share")
    if not key.startswith("queues."):
        return queues, key
    for name in sorted(queues, key=len, reverse=True):
        if key.startswith(prefix := f"queues.{name}."):
            return [name], key.removeprefix(prefix)
    raise SettingsError(
        f"cannot sweep {key!r}: this run has the queues {', '.join(queues)}; add one with --queue"
    )


def _setters(settings: Settings, queues: Sequence[str], key: str) -> list[str]:
    return [name for name in queues if _is_set(settings.queues[name], key)]


def _with_changes(
    settings: Settings, queues: Sequence[str], changes: Mapping[str, float | None]
) -> Settings:
    """Of several queues, each key changes in those that set it, or in all if none does."""
    by_queue: dict[str, dict[str, float | None]] = {}
    for swept, value in changes.items():
        names, key = _scope(swept, queues)
        for name in _setters(settings, names, key) or names:
            by_queue.setdefault(name, {})[key] = value
    for name, own in by_queue.items():
        settings = with_limits(settings, name, own)
    return settings


def with_limits(settings: Settings, name: str, changes: Mapping[str, float | None]) -> Settings:
    """The settings with some keys of a queue changed. A ladder is scaled to start at the value."""
    queue = msgspec.json.decode(msgspec.json.encode(settings.queues[name]))
    for key, value in changes.items():
        table, last = _place(queue, key)
        if value is None and (key in _ALWAYS_SET or key.startswith("costs.")):
            raise SettingsError(f"{key} must be a number")
        before = table.get(last)
        table[last] = (
            _scaled(before, value) if value is not None and isinstance(before, list) else value
        )
    if queue["target_wait_sec"] is None and "target_wait_sec" in changes:
        # With no target nothing is weighed, so a measure that is only a cost goes too.
        queue["costs"] = {}
        for rule in settings.queues[name].rulebook.rules.values():
            if not (rule.is_condition or rule.min or rule.max):
                del queue["rules"][rule.name]
    try:
        changed = msgspec.convert(queue, QueueSettings)
    except msgspec.ValidationError as error:
        raise SettingsError(f"--sweep: {error}") from None
    changed.check(name, settings.limits)
    return replace(settings, queues=settings.queues | {name: changed})


def _place(queue: dict[str, Any], key: str) -> tuple[dict[str, Any], str]:
    section, _, rest = key.partition(".")
    rule, _, side = rest.rpartition(".")
    if key in SWEEPABLE:
        return queue, key
    if section == "costs" and rest:
        return queue["costs"], rest
    if section == "rules" and rule in queue["rules"] and side in ("min", "max"):
        return queue["rules"][rule], side
    raise SettingsError(
        f"cannot sweep {key!r}; choose from {', '.join(SWEEPABLE)}, costs.TERM, "
        "and the queue's rules.NAME.min or rules.NAME.max; "
        "queues.NAME. before a key sweeps it in one queue"
    )


def _is_set(queue: QueueSettings, key: str) -> bool:
    if key.startswith("costs."):
        return queue.target_wait_sec is not None
    if key.startswith("rules."):
        return key.partition(".")[2].rpartition(".")[0] in queue.rules
    return key in SWEEPABLE and key not in _ALWAYS_SET and getattr(queue, key) is not None


def _scaled(steps: list[Any], start: float) -> list[Any]:
    """A ladder's rungs, or a list of cooldowns, in proportion to a new first one."""
    values = [step["value"] if isinstance(step, dict) else step for step in steps]
    first = values[0]
    values = [value * start / first if first > 0 else value - first + start for value in values]
    return [
        step | {"value": value} if isinstance(step, dict) else value
        for step, value in zip(steps, values)
    ]
