"""What a result means, whatever the model: whether it is valid, and what it is the same as."""

from collections import Counter
from datetime import UTC
from zlib import crc32

from msgspec.structs import replace

from evenmatch.schemas.records import Result
from evenmatch.skill.ratings.refusals import RefusedError

VOID = -1  # a void match's fingerprint
_FINGERPRINTS = 2**60
MOST_GAMES = 2_147_483_647  # that a rating record can hold


def checked_players(result: Result, most: int) -> list[str]:
    """The players, team by team. Raises RefusedError if the result cannot be rated."""
    names: list[str] = []
    bot_teams = 0  # each counts as one player
    for team in result.teams:
        if not team.players:
            if team.bots < 1:
                raise RefusedError("invalid", "invalid result: a team has no players, nor `bots`")
            bot_teams += 1
        names += team.players
    if (count := len(names) + bot_teams) > most:
        raise RefusedError(
            "limit", f"invalid result: {count} players, and `limits.result_players` is {most}"
        )
    if result.void:
        return names
    if len(result.teams) < 2:
        raise RefusedError(
            "invalid",
            f"invalid result: it needs at least 2 teams, and has {len(result.teams)}; "
            "in a free-for-all each player is a team",
        )
    distinct = set(names)
    if len(distinct) < len(names):
        twice = Counter(names).most_common(1)[0][0]
        raise RefusedError("invalid", "invalid result: a player is listed more than once", twice)
    for name in result.left:
        if name not in distinct:
            raise RefusedError(
                "invalid", "invalid result: a player is in `left` but in no team", name
            )
    return names


def human_teams(result: Result) -> Result:
    """Without its teams of only bots: to beat one of those, or lose to it, moves no one."""
    for team in result.teams:
        if not team.players:
            return replace(result, teams=tuple([each for each in result.teams if each.players]))
    return result


def final_ranks(result: Result) -> list[int]:
    """The teams' ranks, with a team that all left put last."""
    left, last = set(result.left), max([team.rank for team in result.teams]) + 1
    return [last if left.issuperset(team.players) else team.rank for team in result.teams]


def fingerprint(result: Result) -> int:
    """Equal for two reports of one outcome, in whatever order they list teams and players."""
    if result.void:
        return VOID
    total = 0
    for team in result.teams:
        checksums: int = 0
        for name in team.players:
            checksums += crc32(name.encode())
        total += checksums * team.rank
    for name in result.left and set(result.left):
        total -= crc32(name.encode(), 1)
    return total % _FINGERPRINTS


def ended_at(result: Result, otherwise: float) -> float:
    ended = result.ended_at
    if ended is None:
        return otherwise if result.at is None else float(result.at)
    return (ended if ended.tzinfo else ended.replace(tzinfo=UTC)).timestamp()
