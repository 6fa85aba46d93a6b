"""Ladders as changelog entries, and back.

A key is a JSON array: `["ladder", NAME]`, `["player", LADDER, ID]` or `["match", LADDER, ID]`.
A value is one byte of format version, then MessagePack.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import TypeVar

import msgspec
from msgspec import Struct

from evenmatch.schemas.errors import StateError
from evenmatch.skill.ratings.ladder import Ladder
from evenmatch.skill.ratings.model import Player

VERSION = 1
_VERSION_BYTE = bytes([VERSION])
_T = TypeVar("_T")
_to_json = msgspec.json.Encoder().encode
_to_msgpack = msgspec.msgpack.Encoder().encode


class _Header(Struct):
    model: str
    matches: int
    seasons: list[tuple[str, float]]
    learned: bytes


def take_entries(ladder: Ladder) -> Iterator[tuple[str, bytes | None]]:
    header = _Header(ladder.settings.model, ladder.matches, ladder.seasons, ladder.model.learned())
    yield _key("ladder", ladder.name), _encode(header)
    for name in ladder.changed_players:
        yield _key("player", ladder.name, name), _encode(ladder.players[name])
    for match_id in ladder.changed_matches:
        seen = ladder.seen.get(match_id)
        yield _key("match", ladder.name, match_id), None if seen is None else _encode(seen)
    ladder.changed_players.clear()
    ladder.changed_matches.clear()


def read_ladders(entries: Mapping[str, bytes], make: Callable[[str], Ladder]) -> dict[str, Ladder]:
    ladders: dict[str, Ladder] = {}
    # A ladder's own entry has to be read before those of its players and matches.
    for key in sorted(entries, key=lambda key: not key.startswith('["ladder"')):
        try:
            _read_entry(ladders, key, entries[key], make)
        except (msgspec.DecodeError, ValueError) as error:
            raise StateError(f"stored ratings are damaged at {key!r:.600}: {error}") from None
    for ladder in ladders.values():
        for match_id in sorted(ladder.seen, key=ladder.seen.__getitem__):
            ladder.seen.move_to_end(match_id)
        ladder.find_unannounced()
    return dict(sorted(ladders.items()))


def _read_entry(
    ladders: dict[str, Ladder], key: str, value: bytes, make: Callable[[str], Ladder]
) -> None:
    if value and value[0] > VERSION:
        raise StateError(
            f"stored ratings have format {value[0]} and this release reads up to {VERSION}: "
            "run the later release that wrote them"
        )
    match msgspec.json.decode(key, type=list[str]):
        case ["ladder", name]:
            ladders[name] = _read_header(make(name), _decode(value, _Header))
        case ["player", name, player_id] if name in ladders:
            ladder, player = ladders[name], _decode(value, Player)
            if not 0 <= player.seasons <= len(ladder.seasons):
                raise ValueError("the player is in a season that the ladder has not had")
            if not ladder.model.owns(player.skill):
                raise ValueError("the skill is not one of the ladder's model")
            ladder.players[player_id] = player
        case ["match", name, match_id] if name in ladders:
            ladders[name].seen[match_id] = _decode(value, tuple[int, float, int])
        case _:
            raise ValueError("the entry belongs to no stored ladder")


def _read_header(ladder: Ladder, header: _Header) -> Ladder:
    if header.model != ladder.settings.model:
        raise StateError(
            f"ladder {ladder.name!r} is stored with the model {header.model!r}, and the settings "
            f"say {ladder.settings.model!r}. A stored ladder's model cannot change: set it back, "
            "and import the ratings into a ladder with a new name"
        )
    ladder.matches, ladder.seasons = header.matches, header.seasons
    ladder.model.recall(header.learned)
    return ladder


def _key(*parts: str) -> str:
    return _to_json(parts).decode()


def _encode(value: object) -> bytes:
    return _VERSION_BYTE + _to_msgpack(value)


def _decode(value: bytes, kind: type[_T]) -> _T:
    if value[:1] != _VERSION_BYTE:
        raise ValueError("it has no format version")
    return msgspec.msgpack.decode(value[1:], type=kind)
