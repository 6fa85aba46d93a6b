"""`max_team_gap`: the highest team mean less the lowest, of rating plus form."""

from evenmatch.matcher.engine.columns import PLAYERS, STRENGTH
from evenmatch.matcher.engine.constraints import Gap, Limit
from evenmatch.matcher.engine.demands import Demands
from evenmatch.matcher.engine.plans import Lineup
from evenmatch.matcher.rules.rule import Rule, Rungs, over_limit
from evenmatch.schemas.queue_settings import QueueSettings


class TeamGap(Rule):
    def __init__(self, settings: QueueSettings) -> None:
        Rule.__init__(self, "max_team_gap", {"max_team_gap": settings.max_team_gap})

    def lower(self, demands: Demands, rungs: Rungs) -> None:
        self._limit: Limit = rungs.limit(self.loosenings[self.name])
        gap = Gap(STRENGTH, PLAYERS, self._limit)
        gap.by_oldest = True
        demands.add(self.name, gap)
        demands.yield_to_even_teams.add(self.name)

    def failure(self, name: str, lineup: Lineup, among: str) -> str:
        limit: float = self._limit.values.at[lineup.rung_for(True)]
        return over_limit("a gap between teams", lineup.gap(), name, limit)
