"""`bracket`: how far apart two tickets' ratings may be. Live form moves its lower edge."""

from typing import Any

from evenmatch.matcher.engine.choices import Window
from evenmatch.matcher.engine.columns import NOT_TALLIED
from evenmatch.matcher.engine.constraints import Limit, Within
from evenmatch.matcher.engine.demands import Demands
from evenmatch.matcher.engine.plans import Lineup
from evenmatch.matcher.engine.scales import RatingScale
from evenmatch.matcher.rules.rule import Party, Rule, Rungs
from evenmatch.matcher.store.entry import Entry, Kind
from evenmatch.schemas.queue_settings import QueueSettings


class Bracket(Rule):
    def __init__(self, settings: QueueSettings) -> None:
        Rule.__init__(self, "bracket", {"bracket": settings.bracket})
        self._settings: QueueSettings = settings

    def lower(self, demands: Demands, rungs: Rungs) -> None:
        self._limit: Limit = rungs.limit(self._settings.bracket)
        self._column: int = demands.columns.claim_several([NOT_TALLIED] * 4)
        by_longer = self._settings.bracket_by == "longer"
        demands.add(self.name, Within(self._column, self._limit, by_longer))
        # The furthest apart that two ratings can be, when form favours both.
        furthest = [limit + 2 * self._settings.form_delta for limit in self._limit.by_rung]
        demands.limit_reach(self.name, Limit([points + 1 for points in furthest]))
        if demands.by_newest:
            # A pair goes by its own waits, which may be longer than the one that the lobby goes by.
            furthest = [max(furthest)] * len(furthest)
        demands.guide(self.name, Window(RatingScale(), Limit(furthest)))

    def write(self, party: Party, kind: Kind) -> Any:
        kind.numbers.at[self._column] = party.rating + party.shift
        kind.numbers.at[self._column + 1] = party.rating
        kind.numbers.at[self._column + 2] = party.rating + max(party.shift, 0.0)
        kind.numbers.at[self._column + 3] = party.rating + min(party.shift, 0.0)

    def apart(self, name: str) -> str:
        return "outside the rating bracket"

    def own_side(self, entry: Entry) -> str:
        shift: float = entry.kind.numbers.at[self._column] - entry.rating
        form = f", form {shift:+.0f}" if round(shift) else ""
        bracket = self._limit.by_rung[entry.kind.rung]
        return f"; its rating is {entry.rating:.0f}{form}, and its bracket {bracket:g}"

    def failure(self, name: str, lineup: Lineup, among: str) -> str:
        return f"{among} are outside one another's rating brackets"
