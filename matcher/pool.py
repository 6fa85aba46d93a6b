"""One pool and its sweep: expiry, ready-check deadlines, the search of each queue, and seating."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice

from evenmatch.matcher.events import Events, WaitingTicket
from evenmatch.matcher.explain import short_reason
from evenmatch.matcher.lane import Lane
from evenmatch.matcher.lobbies import records_of
from evenmatch.matcher.query.shapes import ShapeCache
from evenmatch.matcher.rules import Rules
from evenmatch.matcher.search.frame import Lazy
from evenmatch.matcher.search.plans import Match
from evenmatch.matcher.search.service import serve_all
from evenmatch.matcher.tickets.book import Book
from evenmatch.matcher.tickets.entry import HELD, RESTING, Entry
from evenmatch.matcher.tickets.lifecycle import Lifecycle, Seatings
from evenmatch.matcher.tickets.memory import Memory
from evenmatch.matcher.tickets.ready import Check
from evenmatch.schemas.settings import Settings
from evenmatch.skill.table import SkillTable

# An expiry's reason compares the ticket with a sample of the others. These bound that work.
REASON_SAMPLE = 24
COMPARISONS_PER_SWEEP = 1200
# Few enough that their tickets stay in the processor's cache from their records to their closing.
LOBBIES_AT_ONCE = 32


class Pool:
    def __init__(
        self,
        settings: Settings,
        rules: Mapping[str, Rules],
        skills: SkillTable,
        shapes: ShapeCache,
        journal: bool,
    ) -> None:
        self._settings, self._shapes = settings, shapes
        self.lanes = Lazy[str, Lane](lambda queue: Lane(rules[queue], settings, skills))
        self.memory = Memory(settings.limits.ticket_memory_sec)
        self.book = Book(self.lanes, self.memory, journal)
        self.lifecycle = Lifecycle(self.book, settings.limits)
        self.checks = self.lifecycle.checks
        self.forgotten_pages = 0

    @property
    def is_empty(self) -> bool:
        return not (self.book.open or self.memory.pages)

    @property
    def next_due(self) -> float:
        lanes = [lane.next_due for lane in self.lanes.values()]
        return min(self.memory.next_due, self.checks.next_due, *lanes)

    def sweep(self, now: float, events: Events) -> None:
        self.forgotten_pages += self.memory.forget(now)
        self.lifecycle.fail_overdue_checks(now, events)
        lanes = [self.lanes[queue] for queue in sorted(self.lanes)]
        for lane in lanes:
            if late := lane.begin(now, bool(self.book.backfills)):
                reason = "its patience ran out before the matcher could sweep"
                self.lifecycle.end(late, "expired", reason, now, events)
        holders = self.book.holders
        while turn := [(lane, s) for lane in lanes if (s := lane.next_search(now, holders))]:
            serve_all([search for _, search in turn])
            for lane, search in turn:
                self._offer(search.matches, lane.rules, now, events)
            for lane, search in turn:
                lane.end_search(search, now)
        events.statuses += self.checks.announce(now)
        for lane in lanes:
            self._expire(lane, now, events)

    def refresh(self, players: Iterable[str]) -> bool:
        """Have the next sweep read these players' skill again. True if that touches a ticket."""
        holders, rosters, touched = self.book.holders, self.book.rosters, False
        for player in players:
            for entry in (*holders.get(player, ()), *rosters.get(player, ())):
                if entry.state == RESTING and (lane := self.lanes[entry.queue]).rules.ladder:
                    lane.wake(entry)
                    touched = True
        return touched

    def describe(self, entry: Entry, now: float) -> WaitingTicket:
        skill = self.lanes[entry.queue].skill
        rating, shift = skill.rating(entry), skill.shift(entry, now)
        return WaitingTicket(entry.ticket(), entry.since, rating, shift, entry.state == HELD)

    def _offer(self, matches: list[Match], rules: Rules, now: float, events: Events) -> None:
        if rules.ready_check_sec:
            for record, match in zip(records_of(matches, rules, now), matches):
                asked = {player for e in match.entries if not e.backfill for player in e.players}
                self.checks.open(Check(record, match.entries, asked, rules.ready_check_sec))
        elif matches:
            self.lifecycle.seat(_seatings(matches, rules, now), now, events)

    def _expire(self, lane: Lane, now: float, events: Events) -> None:
        expired = [entry for entry in dict.fromkeys(lane.expiring) if entry.state == RESTING]
        lane.expiring = []
        if not expired:
            return
        others = len(lane.resting) - 1
        sample = {e: self.describe(e, now) for e in islice(lane.resting.kind_of, REASON_SAMPLE + 1)}
        comparisons = COMPARISONS_PER_SWEEP
        lane.estimates.learn(expired, now)
        self.book.close(expired, now)
        for entry in expired:
            seen = [each for e, each in sample.items() if e is not entry] if comparisons > 0 else []
            comparisons -= len(seen)
            subject = self.describe(entry, now)
            reason = short_reason(subject, seen, others, self._settings, now, self._shapes)
            events.statuses.append(entry.status("expired", now, reason=reason))


def _seatings(matches: list[Match], rules: Rules, now: float) -> Iterator[Seatings]:
    for start in range(0, len(matches), LOBBIES_AT_ONCE):
        some = matches[start : start + LOBBIES_AT_ONCE]
        yield records_of(some, rules, now), [match.entries for match in some]
