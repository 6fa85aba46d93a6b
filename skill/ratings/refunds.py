"""Taking back what matches did to a ladder's players: for a refund, or to erase one of them."""

from collections import defaultdict
from zlib import crc32

from evenmatch.schemas.records import Rating, Refund
from evenmatch.skill.ratings import ledger
from evenmatch.skill.ratings.ladder import Ladder
from evenmatch.skill.ratings.ledger import SERIALS, Line
from evenmatch.skill.ratings.rank.ranking import Move
from evenmatch.skill.ratings.refusals import RefusedError
from evenmatch.skill.ratings.results import VOID
from evenmatch.skill.ratings.rosters import Rosters

# A refund's id is remembered until this many later ones have come to its ladder.
REMEMBERED_REFUNDS = 100_000

Owed = list[tuple[str, Line]]  # a player, and their line for a match


def refund(ladder: Ladder, order: Refund, now: float) -> list[Rating]:
    """Raises RefusedError, having changed nothing, if the refund is out of reach."""
    refund_id, subject = order.refund_id, crc32(repr((order.match_id, order.player)).encode())
    if refund_id in ladder.refunds:
        if ladder.refunds[refund_id][1] != subject:
            raise RefusedError(
                "id_in_use", f"refund {refund_id!r} was already made, for another match or player"
            )
        return []
    if order.player is None:
        owed = _everyone_in(ladder, order.match_id or "")
    else:
        owed = _victims_of(ladder, order.player)
    serials_by_player = defaultdict[str, set[int]](set)
    for name, line in owed:
        if not line.is_settled:  # No other refund pays for it again.
            serials_by_player[name].add(line.serial)

    names = sorted(serials_by_player)
    ratings = ladder.announce_to(names, now)
    for name in names:
        change, move = _take_back(ladder, name, serials_by_player[name])
        ratings.append(
            ladder.report(name, ladder.players[name], change, now, move, None, refund_id)
        )
    _remember(ladder, refund_id, subject)
    return ratings


def out_of_reach(ladder: Ladder, cheater: str) -> int:
    """How many of the player's matches are past `refund_games`, for them or for another in it."""
    if (player := ladder.players.get(cheater)) is None:
        return 0
    lines = ledger.lines_in(player.ledger)
    partial = sum(len(_lines_of(ladder, own.serial)) < own.seats for own in lines)
    return player.games_out_of_reach + partial


def erase(ladder: Ladder, name: str) -> bool:
    """Whether the ladder held the player. Their matches can still be refunded to the others."""
    if name not in ladder.players:
        return False
    for own in list(ledger.lines_in(ladder.players[name].ledger)):
        for other, line in _lines_of(ladder, own.serial).items():
            player = ladder.players[other]
            ledger.rewrite(player.ledger, line._replace(seats=line.seats - 1))
            ladder.store(other, player)
    ladder.remove(name)
    return True


def _lines_of(ladder: Ladder, serial: int) -> dict[str, Line]:
    ladder.rosters = ladder.rosters or Rosters(ladder.players)
    return ladder.rosters.lines_of(serial)


def _everyone_in(ladder: Ladder, match_id: str) -> Owed:
    cannot = f"match {match_id!r} cannot be refunded on ladder {ladder.name!r}"
    if (seen := ladder.matches.seen.get(match_id)) is None:
        raise RefusedError(
            "unknown_match",
            f"{cannot}: it was never rated, or is past `match_memory_sec` or `match_memory_count`",
        )
    lines = _lines_of(ladder, seen.number % SERIALS)
    seats = max((line.seats for line in lines.values()), default=1)
    if seen.fingerprint != VOID and not seen.is_against_bots and len(lines) < seats:
        raise RefusedError(
            "out_of_reach",
            f"{cannot}: a player has had `refund_games` ({ladder.settings.refund_games}) games "
            "since, or it was rated before the ladder kept changes for refunds",
        )
    return list(lines.items())


def _victims_of(ladder: Ladder, cheater: str) -> Owed:
    """Whoever finished above the cheater lost nothing to them."""
    player = ladder.players.get(cheater)
    if player is None or not player.ledger:
        reason = f"ladder {ladder.name!r} has no match to refund for the player"
        raise RefusedError("nothing_to_refund", reason, cheater)
    return [
        (name, line)
        for own in ledger.lines_in(player.ledger)
        for name, line in _lines_of(ladder, own.serial).items()
        if line.team != own.team and line.rank >= own.rank and line.change < 0
    ]


def _take_back(ladder: Ladder, name: str, serials: set[int]) -> tuple[float, Move | None]:
    """Leaves the player about where they would be without these matches. Returns the changes."""
    player = ladder.players[name]
    before = player.skill.rating
    player.skill = ladder.model.shifted(player.skill, -ledger.still_felt(player.ledger, serials))
    player.games = max(player.games - len(serials), 0)
    move = ladder.ranking.take_refund(player, serials, before) if ladder.ranking else None
    for serial in serials:
        if line := ledger.line_for(player.ledger, serial):
            ledger.rewrite(player.ledger, line.settled())
    ladder.store(name, player)
    return player.skill.rating - before, move


def _remember(ladder: Ladder, refund_id: str, subject: int) -> None:
    refunds, changed = ladder.refunds, [refund_id]
    refunds[refund_id] = (next(reversed(refunds.values()), (0, 0))[0] + 1, subject)
    if len(refunds) > REMEMBERED_REFUNDS:
        changed.append(refunds.popitem(last=False)[0])
    if ladder.journal:
        ladder.changed_refunds.update(dict.fromkeys(changed))
