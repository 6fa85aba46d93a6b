"""What players put up with to be in a lobby: unequal ratings, lag, and a less liked role."""

from collections.abc import Collection, Container, Iterable
from math import dist, sqrt

from evenmatch.schemas.records import Seating, Ticket


def deviation_of(ratings: Collection[float]) -> float:
    """Their standard deviation."""
    count = len(ratings)
    return dist(ratings, [sum(ratings) / count] * count) / sqrt(count)


def lag_ms(ticket: Ticket, region: str | None) -> float | None:
    """Its ping to the region, beyond that to its best. None if it gave no ping to the region."""
    pings = ticket.pings
    return pings[region] - min(pings.values()) if pings and region in pings else None


def places_down(lobby: Seating, tickets: Iterable[Ticket], roles: Container[str]) -> list[int]:
    """For each player who got a role that they listed, how many of `roles` they put before it.

    A ticket of several queues may also list the roles of the others, which do not count.
    """
    given = {player: role for team in lobby.teams for player, role in team.roles.items()}
    return [
        sum([role in roles for role in listed[: listed.index(given[player])]])
        for ticket in tickets
        if ticket.roles
        for player, listed in ticket.roles.items()
        if given.get(player) in listed
    ]
