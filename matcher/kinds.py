"""Tickets that are interchangeable in every rule are one kind, and are indexed once."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from evenmatch.matcher.query.tree import Literals, Shape
from evenmatch.matcher.rules import Rules, Tolerance
from evenmatch.matcher.split import Unit
from evenmatch.matcher.tickets.entry import Entry
from evenmatch.matcher.tickets.intake import role_choices
from evenmatch.schemas.records import PropertyValue
from evenmatch.skill.table import NEW_PLAYER_RATING, SkillTable


class Kind(Struct, eq=False, gc=False):
    key: tuple[Any, ...]
    shape: Shape
    literals: Literals
    properties: Mapping[str, PropertyValue]
    party_size: int
    sizes: int  # the lobby sizes allowed, as a bitset
    fill_sizes: int
    tolerance: Tolerance
    unit: Unit | None = None
    rating: float = 0.0
    shift: float = 0.0
    regions: frozenset[str] | None = None  # those in reach; None for any
    is_backfill: bool = False
    # It has no mutual acceptance with any resting kind, itself included.
    is_isolated: bool = False


class Known:
    """The kinds that a batch's tickets may share: those at rest, and those that it has made."""

    def __init__(self, resting: dict[tuple[Any, ...], Kind]) -> None:
        self.resting = resting
        self.new: dict[tuple[Any, ...], Kind] = {}

    def find(self, key: tuple[Any, ...]) -> Kind | None:
        return (self.resting.get(key) if self.resting else None) or self.new.get(key)


class Skill:
    """Reads players' ratings and form as one queue counts them."""

    def __init__(self, rules: Rules, table: SkillTable) -> None:
        self._is_rated = rules.ladder is not None
        self._stored = table.ratings(rules.ladder) if rules.ladder else {}
        self._form_delta = rules.form_delta
        self._table = table

    def ratings(self, entry: Entry) -> list[float]:
        stored = self._stored.get
        if not (own := entry.ratings):
            return [stored(player, NEW_PLAYER_RATING) for player in entry.players]
        return [own[p] if p in own else stored(p, NEW_PLAYER_RATING) for p in entry.players]

    def rating(self, entry: Entry) -> float | None:
        return sum(self.ratings(entry)) / len(entry.players) if self._is_rated else None

    def player_shift(self, player: str, now: float) -> float:
        return self._form_delta * self._table.lean(player, now)

    def shift(self, entry: Entry, now: float) -> float:
        if not (self._form_delta and self._table.has_forms):
            return 0.0
        return sum([self.player_shift(p, now) for p in entry.players]) / len(entry.players)


class KindMaker:
    """Sorts one queue's tickets into kinds. Only properties that a query reads tell them apart."""

    def __init__(self, rules: Rules, skill: Skill) -> None:
        self.rules = rules
        self.skill = skill
        self.fields: set[str] = set()
        self.first_tolerance = rules.tolerance(0.0)

    def shared_kind(self, entry: Entry, stage: int, known: Known) -> Kind:
        """The kind of a ticket in a plain queue, where its players make no difference."""
        terms = entry.terms
        schedule, properties = terms.schedule, terms.properties
        shape, literals = terms.bound[schedule.query_rungs[stage]]
        sizes = (len(entry.players), schedule.sizes[stage], schedule.fill_sizes[stage])
        key = (shape, literals, *sizes, *self._values(properties))
        if (kind := known.find(key)) is None:
            kind = known.new[key] = Kind(
                key, shape, literals, properties, *sizes, self.first_tolerance
            )
        return kind

    def own_kind(self, entry: Entry, stage: int, now: float, known: Known) -> Kind:
        """The kind of any ticket, with its players' ratings, form, roles and regions."""
        rules, terms = self.rules, entry.terms
        schedule, properties = terms.schedule, terms.properties
        shape, literals = terms.bound[schedule.query_rungs[stage]]
        party_size = len(entry.players)
        sizes = (party_size, schedule.sizes[stage], schedule.fill_sizes[stage])
        tolerance = rules.tolerance(schedule.times[stage])
        rating = shift = low = high = 0.0
        if rules.ladder:
            ratings = self.skill.ratings(entry)
            rating, low, high = sum(ratings) / party_size, min(ratings), max(ratings)
            shift = self.skill.shift(entry, now)
            if "rating" in self.fields:
                properties = {"rating": rating, **properties}
        if "player" in self.fields:
            properties = {"player": entry.players, **properties}
        roles = role_choices(entry, rules)
        regions = _regions(entry, tolerance.ping_ms) if rules.has_ping_limit else None
        # Each backfill has its own roster, so it is like no other.
        backfill = entry.backfill and (entry.ticket_id, entry.players)
        own = (tolerance, rating, shift, low, high, roles, regions, backfill)
        key = (shape, literals, *sizes, own, *self._values(properties))
        if (kind := known.find(key)) is None:
            unit = Unit(party_size, (rating + shift) * party_size, low, high, roles)
            kind = known.new[key] = Kind(
                key,
                shape,
                literals,
                properties,
                *sizes,
                tolerance,
                unit,
                rating,
                shift,
                regions,
                backfill is not None,
            )
        return kind

    def _values(self, properties: Mapping[str, PropertyValue]) -> list[object]:
        values: list[object] = []
        for name, value in properties.items():
            if name in self.fields:
                # Python holds True equal to 1, but queries do not.
                values += (name, (value,) if type(value) is bool else value)
        return values


def _regions(entry: Entry, limit_ms: float) -> frozenset[str] | None:
    if entry.backfill and entry.backfill.region:
        return frozenset([entry.backfill.region])
    if not entry.pings:
        return None
    return frozenset([region for region, ping in entry.pings.items() if ping <= limit_ms])
