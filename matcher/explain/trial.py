"""Finds the rules that bind a whole lobby, by asking a matcher what it would do without them.

A ticket and its nearest candidates go into a scratch matcher with every such rule lifted. The rules
are then put back one at a time, and each whose return loses the lobby stays lifted. What is left is
a set of rules that stand in the way, none of which can be left out. There may be other such sets.
"""

from collections import defaultdict
from collections.abc import Collection
from itertools import chain, islice, zip_longest

from msgspec.structs import replace

from evenmatch.matcher.core import Matcher
from evenmatch.matcher.explain.standing import Standing
from evenmatch.schemas.queue_settings import QueueSettings
from evenmatch.schemas.records import QueryRung, RangeRung, Seating, Ticket
from evenmatch.schemas.settings import Settings
from evenmatch.skill.table import SkillTable

MIN_CANDIDATES = 300
CANDIDATES_PER_SEAT = 3
# In the order in which they are put back: those that a studio is likeliest to loosen come last.
LOBBY_RULES = ("size", "queries", "roles", "ping", "bracket", "max_team_spread", "max_team_gap")


class Trial:
    def __init__(
        self,
        own: Standing,
        candidates: list[Standing],
        settings: Settings,
        skills: SkillTable,
        now: float,
    ) -> None:
        self._own, self._settings, self._skills, self._now = own, settings, skills, now
        self.candidates = _nearest(own, candidates)

    def binding_rules(self) -> tuple[list[str], Seating | None]:
        """The rules, and the lobby that forms without them. None if no lifting gives a lobby."""
        if lobby := self._lobby_without(()):
            return [], lobby
        lifted = list(LOBBY_RULES)
        lobby = self._lobby_without(lifted)
        for rule in LOBBY_RULES if lobby else ():
            fewer = [each for each in lifted if each != rule]
            if found := self._lobby_without(fewer):
                lifted, lobby = fewer, found
        return lifted, lobby

    def _lobby_without(self, lifted: Collection[str]) -> Seating | None:
        ticket = self._own.ticket
        settings = replace(self._settings, queues={ticket.queue: self._queue_without(lifted)})
        matcher = Matcher(settings, skills=self._skills)
        standings = (self._own, *self.candidates)
        matcher.add_many([self._ticket_without(each, lifted) for each in standings], self._now)
        events = matcher.sweep(self._now)
        seatings: list[Seating] = [*events.lobbies, *events.backfills]
        if ticket.backfill:
            return next((s for s in seatings if s.lobby_id == ticket.backfill.lobby_id), None)
        return next((s for s in seatings if ticket.ticket_id in s.tickets), None)

    def _queue_without(self, lifted: Collection[str]) -> QueueSettings:
        queue = self._own.queue
        changes: dict[str, object] = {
            rule: None for rule in ("bracket", "max_team_spread", "max_team_gap") if rule in lifted
        }
        if "roles" in lifted:
            changes |= {"roles": {}, "team_size": queue.seats_per_team}
        return replace(queue, ladder=queue.rated_by, ready_check_sec=0.0, **changes)

    def _ticket_without(self, standing: Standing, lifted: Collection[str]) -> Ticket:
        """With its rungs frozen, and no older than the explained ticket, which is served first."""
        ticket, backfill = standing.ticket, standing.ticket.backfill
        sizes = self._own if "size" in lifted and not backfill else standing
        # Only the regions that it reaches now.
        pings = {region: 0.0 for region in sorted(standing.regions or ())}
        if backfill and "roles" in lifted:
            backfill = replace(backfill, roles=None)
        return replace(
            ticket,
            at=None,
            waited_sec=self._now - max(standing.waiting.since, self._own.waiting.since),
            patience_sec=self._settings.limits.patience_sec,
            queries=() if "queries" in lifted else (QueryRung(0.0, standing.query),),
            ranges=(RangeRung(0.0, sizes.least, sizes.most),),
            multiple_of=sizes.ticket.multiple_of,
            roles=None if "roles" in lifted else ticket.roles,
            pings=None if "ping" in lifted else pings or None,
            backfill=backfill,
        )


def _nearest(own: Standing, candidates: list[Standing]) -> list[Standing]:
    """The closest in rating of each kind in turn, so that a rare role or party size is kept."""
    rating = own.waiting.rating or 0.0
    kinds: dict[object, list[Standing]] = defaultdict(list)
    for each in sorted(candidates, key=lambda each: abs((each.waiting.rating or 0.0) - rating)):
        roles = frozenset(chain.from_iterable((each.ticket.roles or {}).values()))
        kinds[roles, len(each.ticket.players), each.regions].append(each)
    in_turn = filter(None, chain.from_iterable(zip_longest(*kinds.values())))
    return list(islice(in_turn, max(MIN_CANDIDATES, CANDIDATES_PER_SEAT * own.most)))
