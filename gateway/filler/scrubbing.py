"""Takes a player's name, and what was theirs, out of a record or out of free text."""

import re
from collections.abc import Collection, Iterator
from typing import Any

from evenmatch.gateway.database.rows import ERASED
from evenmatch.schemas.records import MAX_NAME_CHARS

_NAMING = frozenset(
    {"players", "left", "joined", "parties", "at_fault", "except", "owner", "party_id", "teams"}
)
_NESTED = frozenset({"details", "searches"})
_KEYED_BY_PLAYER = frozenset({"roles", "ratings", "attributes", "stats", "cools_until"})
_FREE_TEXT = frozenset({"reason", "held_reason", "note", "query"})
# A name in free text starts and ends anywhere but inside a word: `ann` is not in `planned`.
# Only ASCII counts as a word, since Chinese and Japanese are written without spaces.
_EDGE = r"(?:(?<![A-Za-z0-9])|(?![A-Za-z0-9]))"


def finder(players: Collection[str]) -> re.Pattern[str]:
    """Finds any of these names in free text, also where it was quoted with escapes."""
    spellings = {each for player in players for each in (player, repr(player)[1:-1])}
    longest_first = sorted(spellings, key=len, reverse=True)
    return re.compile(f"{_EDGE}(?:{'|'.join(map(re.escape, longest_first))}){_EDGE}")


def possible_names(words: str) -> Iterator[str]:
    """All that `finder` could find. It serves when only the digests of names are known."""
    edges = [found.start() for found in re.finditer(_EDGE, words)]
    for number, start in enumerate(edges):
        for end in edges[number + 1 : number + 1 + MAX_NAME_CHARS]:
            yield words[start:end]


def struck(words: str, names: re.Pattern[str]) -> str:
    return ERASED.join(names.sub(ERASED, piece) for piece in words.split(ERASED))


def scrubbed(fields: dict[str, Any], player: str, name: re.Pattern[str]) -> dict[str, Any]:
    """`name` is the player's `finder`."""

    def unnamed(value: Any) -> Any:
        if isinstance(value, list):
            return [unnamed(each) for each in value]
        if isinstance(value, dict):
            return scrubbed(value, player, name)
        return ERASED if value == player else value

    clean = dict(fields)
    for key, value in fields.items():
        if not value:
            continue
        if key in _NAMING or key in _NESTED:
            clean[key] = unnamed(value)
        elif key in _KEYED_BY_PLAYER and isinstance(value, dict):
            clean[key] = {whose: each for whose, each in value.items() if whose != player}
        elif key in _FREE_TEXT:
            clean[key] = struck(value, name)
    if "properties" in fields and player in fields["players"]:
        clean |= {"properties": {}, "query": "*", "party_id": None}
    return clean
