"""What a ticket's players bring to the rules: found, checked, and merged across the party."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.measures.parser import Kinds, kinds_in_words
from evenmatch.schemas.measures.tree import Kind, Merge
from evenmatch.schemas.records import Attributes, AttributeValue


class BadAttributeError(RecordError):
    """A rule reads an attribute that the ticket lacks, or gives as the wrong kind of value."""


def kind_of(value: object) -> Kind:
    if isinstance(value, str):
        return "text"
    if isinstance(value, (int, float)):
        return "number"
    return "map" if isinstance(value, dict) else "list"


def party_values(
    name: str,
    kinds: Kinds,
    default: AttributeValue | None,
    players: Sequence[str],
    attributes: Attributes,
    properties: Mapping[str, AttributeValue],
) -> list[Any]:
    """Each player's own value, else the ticket's property, else the default. Lists become sets."""
    values: list[Any] = []
    of_ticket = properties.get(name, default)
    for player in players:
        value: Any = attributes[player].get(name, of_ticket) if player in attributes else of_ticket
        if value is None:
            raise BadAttributeError(
                f"the queue's rules need the attribute {name!r} of player {player!r}; "
                "give it in `attributes` or `properties`"
            )
        if (kind := kind_of(value)) not in kinds:
            given = kinds_in_words(frozenset({kind}))
            raise BadAttributeError(
                f"the attribute {name!r} of player {player!r} is {given}, "
                f"but the queue's rules need {kinds_in_words(kinds)}"
            )
        values.append(frozenset(value) if kind == "list" else value)
    return values


def merged(name: str, values: list[Any], merge: Merge) -> list[Any]:
    """The party's one value, for each of its players. Maps merge key by key."""
    if merge == "each" or not values:
        return values
    if merge in ("union", "intersection"):
        lists = [frozenset([value] if isinstance(value, str) else value) for value in values]
        combine = frozenset.union if merge == "union" else frozenset.intersection
        return [combine(*lists)] * len(values)
    function: Any = {"mean": fmean, "min": min, "max": max}[merge]
    maps = [value for value in values if isinstance(value, dict)]
    if not maps:
        return [function(values)] * len(values)
    if len(maps) < len(values):
        raise BadAttributeError(f"the attribute {name!r} is a map for only some of the party")
    keys = sorted({key for each in maps for key in each})
    return [{key: function([each.get(key, 0) for each in maps]) for key in keys}] * len(values)
