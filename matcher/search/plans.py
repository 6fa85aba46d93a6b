"""The lobbies that a ticket could aim for, largest first."""

from collections.abc import Iterator, Sequence
from itertools import combinations, islice

from msgspec import Struct

from evenmatch.matcher.kinds import Kind, Skill
from evenmatch.matcher.rules import Rules
from evenmatch.matcher.split import Split, Unit
from evenmatch.matcher.tickets.entry import Entry

MOST_UNEVEN_FILLS = 8


class Plan(Struct, gc=False):
    size: int
    team_sizes: tuple[int, ...]
    # The seats in each team that tickets may take. A backfill's roster holds the others.
    rooms: tuple[int, ...]
    roster: tuple[Unit, ...] = ()


class Match(Struct, gc=False):
    """Tickets that may play together, the one that was served first leading."""

    picks: list[int]
    entries: list[Entry]
    kinds: Sequence[Kind] = ()  # left out in a plain queue
    # Over the tickets, or for a backfill over its roster and then the tickets that join.
    split: Split | None = None
    roster: tuple[Unit, ...] = ()


def roster_teams(entry: Entry, rules: Rules) -> Sequence[Sequence[str]]:
    """A backfill's players, team by team."""
    teams = entry.backfill and entry.backfill.teams
    return teams if teams and rules.teams > 1 else [entry.players]


def roster_units(entry: Entry, rules: Rules, skill: Skill, now: float) -> tuple[Unit, ...]:
    ratings = dict(zip(entry.players, skill.ratings(entry))) if rules.ladder else {}
    held = (entry.backfill and rules.role_seats and entry.backfill.roles) or {}
    units = []
    for team, players in enumerate(roster_teams(entry, rules)):
        for player in players:
            rating = ratings.get(player, 0.0)
            roles = ((rules.role_numbers[held[player]],),) if player in held else ()
            strength = rating + skill.player_shift(player, now)
            units.append(Unit(1, strength, rating, rating, roles, team))
    return tuple(units)


def fill_plans(size: int, roster: tuple[Unit, ...], teams: int, rules: Rules) -> Iterator[Plan]:
    """Ways to bring a running lobby to this size. The shortest teams are filled first."""
    seated = [sum(unit.team == team for unit in roster) for team in range(teams)]
    sizes, seats = list(seated), size - len(roster)
    while seats > 0 and min(sizes) < (rules.team_size or size):
        shortest = [team for team, players in enumerate(sizes) if players == min(sizes)]
        if seats <= len(shortest):
            for lucky in islice(combinations(shortest, seats), MOST_UNEVEN_FILLS):
                final = tuple(players + (team in lucky) for team, players in enumerate(sizes))
                yield Plan(size, final, tuple(a - b for a, b in zip(final, seated)), roster)
            return
        for team in shortest:
            sizes[team] += 1
        seats -= len(shortest)


def evening_rating(plan: Plan, joined: Sequence[Kind]) -> float:
    """The rating that the next player to join would need to even the teams.

    Seats are counted off team by team, and each team aims at the mean of those already full.
    """
    sums = [0.0] * len(plan.rooms)
    for unit in plan.roster:
        sums[unit.team or 0] += unit.strength
    rooms = list(plan.rooms)
    for kind in joined:
        team = next((t for t, room in enumerate(rooms) if room >= kind.party_size), None)
        if team is not None:
            rooms[team] -= kind.party_size
            sums[team] += (kind.rating + kind.shift) * kind.party_size
    full = [
        total / size for total, size, room in zip(sums, plan.team_sizes, rooms) if size and not room
    ]
    mean = sum(full) / len(full) if full else sum(sums) / (plan.size - sum(rooms))
    team = next(t for t, room in enumerate(rooms) if room)
    return (mean * plan.team_sizes[team] - sums[team]) / rooms[team]
