"""Lists a ticket's *castings*: the ways to give each of its players a role.

Where a role changes what a player counts for, the search must know it before it picks them. So each
casting becomes a kind of its own, with fixed roles and the ratings that go with them, and every
rule reads it as it would any other ticket. Where roles change nothing, a ticket stays one kind, and
its roles are given out after the split.
"""

from typing import Any

from evenmatch.matcher.rules.roles import Choices, Roles, place_of
from evenmatch.matcher.rules.rule import Party
from evenmatch.matcher.rules.skill import SkillReader
from evenmatch.schemas.queue_settings import QueueSettings

# A party gets its best casting for each set of seats that it could take, up to this many.
MOST_SETS_OF_SEATS = 24
# Where a limit may rule out that one, it gets its next best too, up to this many in all.
MOST_CASTINGS_UNDER_LIMITS = 8
# Listing a party's castings keeps at most this many, divided by its players times the roles.
MOST_LISTING_WORK = 4096
MOST_LISTS_REMEMBERED = 4096


class Way:
    """A role for each player, by number, whatever their ratings."""

    def __init__(self, roles: tuple[int, ...], places: float, off_role: int) -> None:
        self.roles: tuple[int, ...] = roles
        self.places: float = places  # down the players' lists, in all
        self.off_role: int = off_role  # the players who do not have their favourite
        self.seats: tuple[int, ...] = tuple(sorted(roles))


class Castings:
    def __init__(self, settings: QueueSettings, roles: Roles, skill: SkillReader) -> None:
        self._roles: Roles = roles
        self._skill: SkillReader = skill
        self._widest: Any = settings.max_party_spread
        limits = (settings.bracket, settings.max_team_gap, settings.max_team_spread)
        has_limits = settings.rules or {*limits, settings.max_role_gap} != {None}
        self._most: int = MOST_CASTINGS_UNDER_LIMITS if has_limits else 0
        self._ways: dict[Any, list[Way]] = {}

    def of(self, party: Party) -> list[Party]:
        """The party in each casting, its favourite first; or as it is, if it needs none."""
        entry = party.entry
        is_always: bool = self._roles.are_cast_first
        if entry.backfill is not None or not (is_always or self._skill.may_differ_by_role(entry)):
            return [party]
        choices = self._roles.choices_of(party)
        by_role = self._ratings_by_role(party, choices)
        if not is_always and _are_all_alike(by_role, party.ratings):
            return [party]
        castings: list[Party] = []
        for way in self._best_ways(self._ways_of(choices), by_role):
            names = tuple([self._roles.names[role] for role in way.roles])
            castings.append(party.in_roles(names, _ratings_in(way, by_role)))
            castings[-1].places, castings[-1].off_role = way.places, way.off_role
        return castings

    def _ratings_by_role(self, party: Party, choices: list[Choices]) -> list[dict[int, float]]:
        """For each player, in each role that they take. Empty in a queue with no ratings."""
        by_role: list[dict[int, float]] = []
        names = self._roles.names
        for n in range(len(party.ratings)):
            own: dict[int, float] = {}
            for role in choices[n] or self._roles.every_role:
                rating: float = self._skill.rating_of(party.entry, party.players[n], names[role])
                own[role] = rating + party.bonus
            by_role.append(own)
        return by_role

    def _best_ways(self, ways: list[Way], by_role: list[dict[int, float]]) -> list[Way]:
        """Favourites first. Between equals, players get the roles that they are best at."""
        if len(ways) == 1:
            return ways
        ranked: list[Any] = []
        within_spread: list[Any] = []
        for n in range(len(ways)):
            ratings = _ratings_in(ways[n], by_role)
            ranked.append((ways[n].places, -sum(ratings), n))
            if self._widest is not None and max(ratings) - min(ratings) <= self._widest:
                within_spread.append(ranked[n])
        in_order: list[Way] = [ways[rank[2]] for rank in sorted(within_spread or ranked)]
        return _one_for_each_set_first(in_order, MOST_SETS_OF_SEATS, self._most)

    def _ways_of(self, choices: list[Choices]) -> list[Way]:
        key = tuple(choices)
        ways = self._ways.get(key)
        if ways is None:
            if len(self._ways) >= MOST_LISTS_REMEMBERED:
                self._ways.clear()
            ways = self._ways[key] = self._list_ways(choices)
        return ways

    def _list_ways(self, choices: list[Choices]) -> list[Way]:
        """Player by player. A large party has too many to keep them all."""
        seats = self._roles.seats
        most: int = max(MOST_LISTING_WORK // (len(choices) * len(seats)), 1)
        ways: list[Way] = [Way((), 0.0, 0)]
        for listed in choices:
            longer: list[Way] = []
            for way in ways:
                for role in listed or self._roles.every_role:
                    if way.roles.count(role) < seats[role]:
                        longer.append(_and_one_more(way, listed, role))
            ways = _one_for_each_set_first(sorted(longer, key=_places_of), most, most)
        # Those that were kept may all have run into a dead end, or be worse than this one.
        best = Way((), 0.0, 0)
        for listed, role in zip(choices, self._roles.giver.give(choices) or ()):
            best = _and_one_more(best, listed, role)
        return [best] + [way for way in ways if way.roles != best.roles]


def _and_one_more(way: Way, listed: Choices, role: int) -> Way:
    place: float = place_of(listed, role)
    return Way((*way.roles, role), way.places + place, way.off_role + (place > 0))


def _places_of(way: Way) -> float:
    return way.places


def _one_for_each_set_first(ways: list[Way], most_sets: int, most_in_all: int) -> list[Way]:
    """The first way to fill each set of seats, and then the others while there is room."""
    firsts: dict[Any, Way] = {}
    others: list[Way] = []
    for way in ways:
        if way.seats in firsts:
            others.append(way)
        elif len(firsts) < most_sets:
            firsts[way.seats] = way
    return list(firsts.values()) + others[: max(most_in_all - len(firsts), 0)]


def _ratings_in(way: Way, by_role: list[dict[int, float]]) -> list[float]:
    return [by_role[n][way.roles[n]] for n in range(len(by_role))]


def _are_all_alike(by_role: list[dict[int, float]], ratings: list[float]) -> bool:
    for n in range(len(by_role)):
        for rating in by_role[n].values():
            if rating != ratings[n]:
                return False
    return True
