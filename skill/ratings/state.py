"""Ladders as changelog entries, and back.

A key is a JSON array: `["ladder", NAME]`, or `[KIND, LADDER, ID]` for a player, match or refund.
A value is one byte of format version, then MessagePack. Formats 1 and 2 are read through
`earlier_formats`. Format 4 only adds to 3: ranks, and what is known of bots.
"""

from collections.abc import Callable, Iterator, Mapping
from math import inf
from typing import TypeVar

import msgspec
from msgspec import Struct, field

from evenmatch.schemas.errors import StateError
from evenmatch.skill.ratings import earlier_formats
from evenmatch.skill.ratings.bots import BotStrength
from evenmatch.skill.ratings.clock import Clock
from evenmatch.skill.ratings.ladder import Ladder
from evenmatch.skill.ratings.ledger import LINE
from evenmatch.skill.ratings.rank.edition import Edition
from evenmatch.skill.ratings.rank.standing import STEP
from evenmatch.skill.ratings.start import LearnedStart
from evenmatch.skill.ratings.values import Player, Seen

VERSION = 4
_FIRST_WITH_HEALING = 3
LADDER_KEY_START = '["ladder"'
_VERSION_BYTE = bytes([VERSION])
_T = TypeVar("_T")
_to_json = msgspec.json.Encoder().encode
_to_msgpack = msgspec.msgpack.Encoder().encode


class _Header(Struct):
    model: str
    matches: int
    seasons: list[tuple[str, float]]
    learned: bytes
    clock: Clock = field(default_factory=Clock)
    start: LearnedStart = field(default_factory=LearnedStart)
    scoreboard: bytes = b""
    forgotten_until: float = -inf
    bots: BotStrength = field(default_factory=BotStrength)
    edition: Edition = field(default_factory=Edition)


def take_entries(ladder: Ladder) -> Iterator[tuple[str, bytes | None]]:
    header = _Header(
        ladder.settings.model,
        ladder.matches.count,
        ladder.seasons,
        ladder.model.learned(),
        ladder.clock,
        ladder.learned_start,
        ladder.model.scoreboard(),
        ladder.matches.forgotten_until,
        ladder.bots,
        ladder.edition,
    )
    yield _key("ladder", ladder.name), _encode(header)
    for name in ladder.changed_players:
        yield _key("player", ladder.name, name), _encode(ladder.players.get(name))
    for match_id in ladder.matches.changed:
        yield _key("match", ladder.name, match_id), _encode(ladder.matches.seen.get(match_id))
    for refund_id in ladder.changed_refunds:
        yield _key("refund", ladder.name, refund_id), _encode(ladder.refunds.get(refund_id))
    ladder.changed_players.clear()
    ladder.matches.changed.clear()
    ladder.changed_refunds.clear()


def read_ladders(
    entries: Mapping[str, bytes], make: Callable[[str], Ladder], now: float
) -> dict[str, Ladder]:
    ladders: dict[str, Ladder] = {}
    # A ladder's own entry has to be read before those of its players and matches.
    for key in sorted(entries, key=lambda key: not key.startswith(LADDER_KEY_START)):
        try:
            _read_entry(ladders, key, entries[key], make)
        except (msgspec.DecodeError, ValueError) as error:
            raise StateError(f"stored ratings are damaged at {key!r:.600}: {error}") from None
    for ladder in ladders.values():
        for match_id in sorted(
            ladder.matches.seen, key=lambda match_id: ladder.matches.seen[match_id].number
        ):
            ladder.matches.seen.move_to_end(match_id)
        for refund_id in sorted(ladder.refunds, key=ladder.refunds.__getitem__):
            ladder.refunds.move_to_end(refund_id)
        ladder.resume()
        if entries[_key("ladder", ladder.name)][0] < _FIRST_WITH_HEALING:
            ladder.matches.forgotten_until = earlier_formats.forgotten_until(ladder, now)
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
            if value[0] < _FIRST_WITH_HEALING:
                earlier_formats.upgrade_player(player)
            if len(player.ledger) % LINE.size:
                raise ValueError("the player's recent games are cut short")
            if player.standing and len(player.standing.steps) % STEP.size:
                raise ValueError("the player's recent steps in rank are cut short")
            ladder.players[player_id] = player
        case ["refund", name, refund_id] if name in ladders:
            ladders[name].refunds[refund_id] = _decode(value, tuple[int, int])
        case ["match", name, match_id] if name in ladders:
            seen = _decode(value, Seen)
            ladders[name].matches.seen[match_id] = (
                earlier_formats.dated(seen) if value[0] < _FIRST_WITH_HEALING else seen
            )
        case _:
            raise ValueError("the entry belongs to no stored ladder")


def check_model(ladder: str, stored: str, wanted: str) -> None:
    if stored != wanted:
        raise StateError(
            f"ladder {ladder!r} is stored with the model {stored!r}, and the settings "
            f"say {wanted!r}. A stored ladder's model cannot change: set it back, "
            "and import the ratings into a ladder with a new name"
        )


def _read_header(ladder: Ladder, header: _Header) -> Ladder:
    check_model(ladder.name, header.model, ladder.settings.model)
    ladder.clock, ladder.learned_start = header.clock, header.start
    ladder.matches.count, ladder.seasons = header.matches, header.seasons
    ladder.matches.forgotten_until = header.forgotten_until
    ladder.bots, ladder.edition = header.bots, header.edition
    ladder.model.recall(header.learned)
    ladder.model.recall_scoreboard(header.scoreboard)
    return ladder


def _key(*parts: str) -> str:
    return _to_json(parts).decode()


def _encode(value: object) -> bytes | None:
    return None if value is None else _VERSION_BYTE + _to_msgpack(value)


def _decode(value: bytes, kind: type[_T]) -> _T:
    if not value or not value[0]:
        raise ValueError("it has no format version")
    return msgspec.msgpack.decode(value[1:], type=kind)
