"""What every rule is given, and what it may say."""

from __future__ import annotations

from math import inf
from typing import Any

from evenmatch.matcher.engine.constraints import Limit
from evenmatch.matcher.engine.demands import Demands
from evenmatch.matcher.engine.plans import Lineup
from evenmatch.matcher.store.entry import Entry, Kind
from evenmatch.schemas.loosening import Loosening, rungs

# Begins the name of one of the studio's measures, which may be the same as a built-in rule's.
MEASURE = "rules."


class Party:
    """Players who stay together: a ticket's, or some of those seated in a backfill's lobby."""

    def __init__(self, entry: Entry, players: tuple[str, ...]) -> None:
        self.entry: Entry = entry
        self.players: tuple[str, ...] = players
        self.ratings: list[float] = []  # in a rated queue: what each counts at, with `bonus`
        self.low: float = inf
        self.high: float = -inf
        self.rating: float = 0.0
        self.bonus: float = 0.0  # for the size of the party
        self.shift: float = 0.0  # what live form adds to the mean rating
        self.rivals: frozenset[str] = NO_ONE  # whom they played against a short while ago
        # Once they have roles: each one's, or None if a backfill does not say; how many places down
        # their lists those are in all; and how many do not have their favourite.
        self.roles: tuple[Any, ...] = ()
        self.places: float = 0.0
        self.off_role: int = 0

    def count_at(self, ratings: list[float]) -> None:
        self.ratings = ratings
        total: float = 0.0
        for each in ratings:
            rating: float = each
            self.low, self.high = min(self.low, rating), max(self.high, rating)
            total += rating
        self.rating = total / max(len(ratings), 1)

    def in_roles(self, roles: tuple[Any, ...], ratings: list[float]) -> Party:
        cast = Party(self.entry, self.players)
        cast.roles, cast.bonus, cast.shift, cast.rivals = roles, self.bonus, self.shift, self.rivals
        cast.count_at(ratings)
        return cast


class Rungs:
    """The waits at which any of a queue's limits moves."""

    def __init__(self, times: list[float]) -> None:
        self.times: list[float] = times

    def limit(self, setting: Loosening, otherwise: float = inf) -> Limit:
        return Limit([value_at(setting, time, otherwise) for time in self.times])

    def constant(self, value: float) -> Limit:
        return Limit([value] * len(self.times))


class Rule:
    """`name` is the rule's in `explain`, and `loosenings` are its limits that move with the wait.

    A rule needs only `lower` and `write`, as in `spread.py`. The methods after those put it into
    words for `explain`. Its limits must only loosen as the wait grows.

    A constraint or a check is enough to make it hold. To help the search as well:
    - if all must share something, `demands.guide` it with a choice, as `bracket.py` does;
    - if it is only a check on some number, guide it with a start and set `demands.needs_repair`,
      as `lowering.py` does;
    - if an empty team would meet it, add its name to `demands.yield_to_even_teams`.
    """

    def __init__(self, name: str, loosenings: dict[str, Loosening]) -> None:
        self.name: str = name
        self.loosenings: dict[str, Loosening] = loosenings

    def lower(self, demands: Demands, rungs: Rungs) -> None:
        """Once for a queue: claim columns, and add constraints on them to the demands."""

    def check(self, party: Party) -> None:
        """Raise RecordError for a ticket that can never meet it."""

    def write(self, party: Party, kind: Kind) -> Any:
        """For each ticket, and for each team of a backfill's lobby: fill its columns.

        Returns None, or a key by which to shelve the ticket apart, so that a glut of tickets with
        another key cannot hide it. A role is such a key.
        """

    def apart(self, name: str) -> str:
        """Of a ticket that it keeps from another."""
        return f"against the rule {shown_name(name)}"

    def own_side(self, entry: Entry) -> str:
        """To follow `apart`: how this ticket stands."""
        return ""

    def bars(self, entry: Entry) -> str | None:
        """Why this ticket can be in no lobby, whoever else waits."""
        return None

    def shortage(self, entry: Entry, candidates: list[Entry]) -> str | None:
        """Whom these lack for a lobby."""
        return None

    def failure(self, name: str, lineup: Lineup, among: str) -> str:
        """How it stands in the way of a lineup found `among` some candidates without it."""
        return f"{among} cannot meet {name}"


def value_at(setting: Loosening, wait_sec: float, otherwise: float) -> float:
    for rung in rungs(setting):
        if rung.at_sec <= wait_sec:
            otherwise = rung.value
    return otherwise


def shown_name(name: str) -> str:
    return name.removeprefix(MEASURE)


def over_limit(what: str, value: float, setting: str, limit: float) -> str:
    return f"the best lobby found has {what} of {round(value, 1):g}, and {setting} is {limit:g}"


NO_ONE: frozenset[str] = frozenset()
