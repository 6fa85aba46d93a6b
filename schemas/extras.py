"""The fields of results and ratings whose names a studio may already use for things of its own.

None of them is a cause to refuse a record: one of another shape is left out.
"""

from collections.abc import Mapping
from typing import Any

import msgspec

from evenmatch.schemas.records import Name, Rating, Real, Result, ResultTeam

EXTRAS: dict[type, frozenset[str]] = {
    Result: frozenset({"mode", "duration_sec"}),
    ResultTeam: frozenset({"side", "score", "stats", "roles", "parties", "bots", "joined"}),
    Rating: frozenset({"provisional", "tier", "refund_id", "start_rating", "rank"})
    | {"by_role", "by_mode", "party_bonus", "rank_details"},
}
_TYPES = {
    kind: {field.name: field.type for field in msgspec.structs.fields(kind) if field.name in names}
    for kind, names in EXTRAS.items()
}


def without_misshapen(fields: Mapping[str, Any], kind: type, faults: list[str]) -> dict[str, Any]:
    """The fields less the extras that do not fit. `faults` gains a cause for each."""
    kept = dict(fields)
    if kind is Result and isinstance(teams := kept.get("teams"), list | tuple):
        kept["teams"] = [
            without_misshapen(team, ResultTeam, faults) if isinstance(team, Mapping) else team
            for team in teams
        ]
    for name, shape in _TYPES.get(kind, {}).items():
        if name == "stats" and isinstance(kept.get(name), Mapping):
            kept[name] = _numbers_in(kept[name], faults)
        elif name in kept and not _fits(kept[name], shape, name, faults):
            del kept[name]
    return kept


def field_of(fault: str) -> str:
    """The name of the field that one of `without_misshapen`'s causes is about."""
    return fault.split("`")[1]


def _numbers_in(stats: Mapping[Any, Any], faults: list[str]) -> dict[str, dict[str, float]]:
    """One bad value does not cost a team all its statistics."""
    return {
        player: {
            name: value
            for name, value in line.items()
            if value is not None and _fits((name, value), tuple[str, Real], "stats", faults)
        }
        for player, line in stats.items()
        if _fits((player, line), tuple[Name, dict[Any, Any]], "stats", faults)
    }


def _fits(value: Any, shape: Any, name: str, faults: list[str]) -> bool:
    try:
        msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        faults.append(f"`{name}` holds {value!r:.80}: {str(error).partition(' - at ')[0]}")
        return False
    return True
