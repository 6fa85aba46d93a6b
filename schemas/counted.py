"""What a lobby's players counted for when they were matched, read from its record."""

from collections.abc import Iterable, Mapping
from statistics import fmean

from evenmatch.schemas.records import Seating, Team


def counted_ratings(lobby: Seating) -> dict[str, float]:
    """Each player's rating in their role, plus their party's bonus."""
    return {
        player: rating + each.party_bonus
        for each in lobby.details
        for player, rating in each.ratings.items()
    }


def role_means(teams: Iterable[Team], ratings: Mapping[str, float]) -> dict[str, list[float]]:
    """By role, the mean rating in it of each team that has someone in it."""
    means: dict[str, list[float]] = {}
    for team in teams:
        for role in dict.fromkeys(team.roles.values()):
            own = [ratings[p] for p, its in team.roles.items() if its == role and p in ratings]
            if own:
                means.setdefault(role, []).append(fmean(own))
    return dict(sorted(means.items()))
