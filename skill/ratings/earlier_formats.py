"""What formats 1 and 2 of the stored ratings lack, worked out from what they hold."""

import struct
from math import inf

from msgspec.structs import replace

from evenmatch.skill.ratings import ledger
from evenmatch.skill.ratings.ladder import Ladder
from evenmatch.skill.ratings.ledger import Line
from evenmatch.skill.ratings.values import Player, Seen

_LINE_WITHOUT_HEALING = struct.Struct("<IdHHI")


def upgrade_player(player: Player) -> None:
    """Raises ValueError if the ledger is damaged."""
    lines, rest = divmod(len(player.ledger), _LINE_WITHOUT_HEALING.size)
    if rest:
        raise ValueError("the player's recent games are cut short")
    stored = _LINE_WITHOUT_HEALING.iter_unpack(player.ledger)
    player.ledger = ledger.packed(_with_healing(*fields) for fields in stored)
    # Imported games cannot be told from those that were played here, and so are counted too.
    player.games_out_of_reach = max(player.games - lines, 0)


def _with_healing(serial: int, change: float, seats: int, team: int, rank: int) -> Line:
    """The number of teams was not stored: there were two, unless this line shows more."""
    teams = max(2, team + 1)
    healing = abs(change) * ledger.healing_per_point(teams, max(seats / teams, 1))
    # A refund or an import left a change of 0.
    return Line(serial, change, seats, team, rank, healing if change else ledger.SETTLED)


def dated(seen: Seen) -> Seen:
    """A match had ended by the time that its result came."""
    return replace(seen, ended_at=seen.came_at)


def forgotten_until(ladder: Ladder, now: float) -> float:
    """A forgotten match came before every one that is remembered."""
    if len(ladder.matches.seen) == ladder.matches.count:
        return -inf
    oldest_remembered = next((seen.came_at for seen in ladder.matches.seen.values()), now)
    return min(oldest_remembered, now - ladder.settings.match_memory_sec)
