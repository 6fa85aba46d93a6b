"""`max_team_spread`: a team's highest rating less its lowest.

A party wider than the limit raises its own team's limit to its width, as do a backfill's players.
With or without a limit, the smaller spread breaks a tie between splits.
"""

from typing import Any

from evenmatch.matcher.engine.columns import HIGHEST, LOWEST
from evenmatch.matcher.engine.constraints import Check, Limit, Span
from evenmatch.matcher.engine.demands import Demands
from evenmatch.matcher.engine.plans import Lineup
from evenmatch.matcher.rules.rule import Party, Rule, Rungs, over_limit
from evenmatch.matcher.store.entry import Kind
from evenmatch.schemas.queue_settings import QueueSettings


class WidestTeam(Check):
    def __init__(self, low: int, high: int) -> None:
        Check.__init__(self, True, 0)
        self.low: int = low
        self.high: int = high

    def excess(self, lineup: Lineup) -> float:
        widest: float = 0.0
        for tally in lineup.tallies:
            widest = max(widest, tally.at[self.high] - tally.at[self.low])
        return widest


class TeamSpread(Rule):
    def __init__(self, settings: QueueSettings) -> None:
        Rule.__init__(self, "max_team_spread", {"max_team_spread": settings.max_team_spread})

    def lower(self, demands: Demands, rungs: Rungs) -> None:
        columns = demands.columns
        self.widest: WidestTeam = WidestTeam(columns.claim(LOWEST), columns.claim(HIGHEST))
        self._width: int = columns.claim(HIGHEST)
        self._limit: Limit = rungs.limit(self.loosenings[self.name])
        demands.ties.append(self.widest)
        if self.loosenings[self.name] is not None:
            low, high = self.widest.low, self.widest.high
            span = Span(demands.every_team, low, high, self._width, self._limit)
            span.by_oldest = True
            demands.add(self.name, span)
            demands.yield_to_even_teams.add(self.name)

    def write(self, party: Party, kind: Kind) -> Any:
        kind.numbers.at[self.widest.low] = party.low
        kind.numbers.at[self.widest.high] = party.high
        kind.numbers.at[self._width] = party.high - party.low

    def failure(self, name: str, lineup: Lineup, among: str) -> str:
        limit: float = self._limit.values.at[lineup.rung_for(True)]
        return over_limit("a spread within a team", self.widest.excess(lineup), name, limit)
