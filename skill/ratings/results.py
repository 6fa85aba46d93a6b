"""What a result means, whatever the model: whether it is valid, and what leavers get."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC
from zlib import crc32

from evenmatch.schemas.ladder_settings import LeaverPolicy
from evenmatch.schemas.records import Result
from evenmatch.skill.ratings.model import Model, Skill, Teams
from evenmatch.skill.ratings.refusals import RefusedError

# Each team with a leaver costs one more pass of the model; past this many they share passes.
MAX_LEAVER_PASSES = 8
# A pass costs the square of the number of teams, so matches with more than this get two.
MANY_TEAMS = 200
VOID = -1  # a void match's fingerprint


def checked_players(result: Result, most: int) -> list[str]:
    """The players, team by team. Raises RefusedError if the result cannot be rated."""
    names: list[str] = []
    bot_teams = 0  # each counts as one player
    for team in result.teams:
        if not team.players:
            if not team.bots:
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


def fingerprint(result: Result) -> int:
    """Equal for two reports of one outcome, in whatever order they list teams and players."""
    if result.void:
        return VOID
    total = 0
    for team in result.teams:
        rank = team.rank
        for name in team.players:
            total += crc32(name.encode()) * rank
    for name in result.left and set(result.left):
        total -= crc32(name.encode(), 1)
    return total % 2**60


def ended_at(result: Result, otherwise: float) -> float:
    ended = result.ended_at
    if ended is None:
        return otherwise if result.at is None else result.at
    return (ended if ended.tzinfo else ended.replace(tzinfo=UTC)).timestamp()


def rate_with_leavers(
    model: Model, result: Result, teams: Teams, at: float, policy: LeaverPolicy
) -> list[Skill]:
    """A leaver never gains. A team that all left comes last."""
    left = set(result.left)
    last = max(team.rank for team in result.teams) + 1
    ranks = [last if left.issuperset(team.players) else team.rank for team in result.teams]
    seats = [(i, name in left) for i, team in enumerate(result.teams) for name in team.players]
    before = [player.skill for team in teams for player in team]
    deserted = sorted({i for i, has_left in seats if has_left}) if policy == "last" else []

    penalties: dict[int, Skill] = {}
    passes = MAX_LEAVER_PASSES if len(teams) <= MANY_TEAMS else 2
    for start in range(min(len(deserted), passes)):
        sunk = set(deserted[start::passes])
        skills = model.rate(teams, _sink(ranks, sunk), at)
        for seat, (i, has_left) in enumerate(seats):
            if has_left and i in sunk:
                penalties[seat] = skills[seat]
    # The real match goes last, since it is the one that the model learns from.
    skills = model.play(teams, ranks, at)
    for seat, (_, has_left) in enumerate(seats):
        if has_left:
            skill = penalties.get(seat, skills[seat])
            # Even last place may pay, where it is shared with stronger teams.
            is_kept = policy == "unchanged" or skill.rating > before[seat].rating
            skills[seat] = before[seat] if is_kept else skill
    return skills


def _sink(ranks: Sequence[int], teams: set[int]) -> list[int]:
    bottom = max(ranks) + 1
    return [bottom if i in teams else rank for i, rank in enumerate(ranks)]
