"""Parties: limits on their size and width, `fill: false`, and like parties facing each other."""

from math import inf
from typing import Any

from evenmatch.matcher.engine.columns import SUM
from evenmatch.matcher.engine.constraints import Check, Load
from evenmatch.matcher.engine.demands import Demands
from evenmatch.matcher.engine.plans import Lineup
from evenmatch.matcher.rules.rule import Party, Rule, Rungs
from evenmatch.matcher.store.entry import Kind
from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.queue_settings import QueueSettings

# A party that keeps its team to itself weighs this much, and any other player 1.
WHOLE_TEAM = 1e6
ROUNDING_POINTS = 1e-9


class PartyMismatch(Check):
    """How far the teams differ in their pairs of players who queued together."""

    def __init__(self) -> None:
        Check.__init__(self, True, 0)
        self.column: int = 0

    def excess(self, lineup: Lineup) -> float:
        fewest: float = inf
        most: float = 0.0
        for tally in lineup.tallies:
            fewest, most = min(fewest, tally.at[self.column]), max(most, tally.at[self.column])
        return most - fewest


class Parties(Rule):
    """`pads` is whether a party's seats are all that it needs to keep its team to itself."""

    def __init__(self, settings: QueueSettings, pads: bool) -> None:
        Rule.__init__(self, "fill", {})
        self._settings: QueueSettings = settings
        self._most_players: float = settings.max_party_size or inf
        widest = settings.max_party_spread
        self._widest: float = inf if widest is None else widest
        self.mismatch: PartyMismatch = PartyMismatch()
        # Where teams are alike, the lobby's parties can be seen not to fit before any split: three
        # trios cannot go into two teams of five. In teams of one or two, any parties fit.
        seats: int = settings.seats_per_team or 0
        self._team_seats: int = seats if pads and settings.team_count > 1 and seats > 2 else 0
        self._weighs: bool = not pads and settings.team_count > 1

    def lower(self, demands: Demands, rungs: Rungs) -> None:
        self.mismatch.column = demands.columns.claim(SUM)
        demands.ties.append(self.mismatch)
        if self._team_seats:
            self._bulk: int = demands.columns.claim(SUM)
            for column in (self._bulk, demands.columns.claim(SUM)):
                demands.add(self.name, Load(None, column, self._settings.team_count))
        if self._weighs:
            self._weight: int = demands.columns.claim(SUM)
            self._kept: int = demands.columns.claim(SUM)
            demands.add(self.name, Load(demands.every_team, self._weight, WHOLE_TEAM))
            demands.add(self.name, Load(None, self._kept, self._settings.lobby_size or inf))

    def check(self, party: Party) -> None:
        if party.entry.backfill is not None:
            return
        if len(party.players) > self._most_players:
            size, most = len(party.players), self._settings.max_party_size
            raise RecordError(f"a party of {size} is over max_party_size, which is {most}")
        if party.high - party.low > self._widest + ROUNDING_POINTS:
            raise RecordError(
                f"the party's ratings are {party.high - party.low:g} apart, "
                f"and max_party_spread is {self._widest:g}"
            )

    def write(self, party: Party, kind: Kind) -> Any:
        players: int = len(party.players)
        if party.entry.backfill is None:
            kind.numbers.at[self.mismatch.column] = players * (players - 1) / 2
            if self._team_seats:
                kind.numbers.at[self._bulk] = _least_share(kind.seats, self._team_seats, 2)
                kind.numbers.at[self._bulk + 1] = _least_share(kind.seats, self._team_seats, 3)
        if not self._weighs:
            return None
        is_alone: bool = party.entry.backfill is None and not party.entry.terms.schedule.fill
        kept: int = players
        if is_alone:
            kept = min(
                [s.size or players for s in self._settings.shapes if (s.size or inf) >= kept]
            )
        kind.numbers.at[self._weight] = WHOLE_TEAM if is_alone else players
        kind.numbers.at[self._kept] = kept
        return is_alone

    def failure(self, name: str, lineup: Lineup, among: str) -> str:
        return f"with fill false a party keeps its team to itself, and {among} make no lobby so"


def _least_share(seats: int, team_seats: int, parts: int) -> float:
    """Of a team, which holds only `parts - 1` parties that each take over one part in `parts`."""
    return max((seats * parts - 1) // team_seats, 0) / (parts - 1)
