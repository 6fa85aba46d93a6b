"""Who counts toward each team's strength: its players and bots as the match began.

A result lists a leaver and also whoever took their place, so a 5 v 5 may name six a side.
"""

from collections.abc import Sequence

from evenmatch.schemas.records import Result
from evenmatch.skill.ratings.values import Fixture

BOT = ""  # in place of a player's id, which is never empty
# Past this many in a match, `bots` is taken for a studio's own field, such as a count of kills.
MAX_BOTS = 1000

Seats = Sequence[Sequence[str]]


def seats_of(result: Result) -> Seats:
    """Each team's players and then its bots, less those who replaced a leaver."""
    if not any([team.bots or team.joined for team in result.teams]):
        return [team.players for team in result.teams]
    left, has_bots = set(result.left), sum(team.bots for team in result.teams) <= MAX_BOTS
    listed, fewest = [], []
    for team in result.teams:
        joined = set(team.joined).intersection(team.players)
        bots = team.bots if has_bots else int(not team.players)
        starters = [name for name in team.players if name not in joined]
        listed.append([*starters, *[BOT] * bots, *sorted(joined)])
        replaced = min(len(left.intersection(team.players)), len(joined) + bots)
        fewest.append(len(listed[-1]) - replaced)
    # Someone who only brought a short team up to the size of the others replaced no one.
    full = max(1, *fewest)
    return [team[:full] for team in listed]


def fixture_of(result: Result, seats: Seats) -> Fixture:
    roles: list[str | None] = []
    party_sizes: list[int] = []
    for team, names in zip(result.teams, seats):
        roles += map(team.roles.get, names)
        sizes = _party_sizes(team.parties, names) if team.parties else {}
        party_sizes += [sizes.get(name, 1) for name in names]
    return Fixture(result.mode, [team.side for team in result.teams], roles, party_sizes)


def _party_sizes(parties: Sequence[Sequence[str]], names: Sequence[str]) -> dict[str, int]:
    """Only those on the team count, each in the first party that lists them."""
    sizes: dict[str, int] = {}
    unplaced = set(names)
    for party in parties:
        members = unplaced.intersection(party)
        unplaced -= members
        sizes.update(dict.fromkeys(members, len(members)))
    return sizes
