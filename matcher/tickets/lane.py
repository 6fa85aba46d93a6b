"""The tickets of one queue in one pool: which need a search now, and which may rest until when."""

from __future__ import annotations

from collections.abc import Callable
from math import floor, inf, log

from evenmatch.matcher.costs.least_cost import LeastCost, WaitTarget
from evenmatch.matcher.costs.pace import Pace
from evenmatch.matcher.engine.budget import Budget
from evenmatch.matcher.engine.oldest_first import OldestFirst
from evenmatch.matcher.engine.retries import Retries
from evenmatch.matcher.engine.turn import ShortLobby, Turn, by_wait
from evenmatch.matcher.index.room import Room
from evenmatch.matcher.rules.queue import QueueRules
from evenmatch.matcher.store.entry import Entry, Kind
from evenmatch.matcher.store.states import FRESH, PARKED, REST, RESTING, WAKE
from evenmatch.matcher.store.terms import Stage
from evenmatch.matcher.store.timers import EPSILON_SEC, Timers
from evenmatch.matcher.tickets.events import MissedTarget
from evenmatch.matcher.tickets.memory import Memory
from evenmatch.matcher.tickets.waits import WaitEstimates
from evenmatch.schemas.settings import Settings

# A ticket further past its patience than this was caught in an outage, and expires unswept.
LAST_SWEEP_SEC = 5.0
# A waiting ticket's form is read again once it may have faded by this many rating points.
FADE_STEP_POINTS = 0.25
SPARE_TIMERS = 64
OWN_REMEMBERED_SEC = 900.0


class Lane:
    def __init__(
        self, rules: QueueRules, settings: Settings, memory: Memory, pace: Pace | None
    ) -> None:
        self.rules: QueueRules = rules
        self.room: Room = Room(rules.is_rated)
        self.estimates: WaitEstimates = WaitEstimates()
        self.open: int = 0
        self.is_paused: bool = rules.settings.paused
        self.seated_at: float = -inf  # when it last seated anyone
        self._own_came_at: float = -inf  # under a target wait: the last for this queue alone
        self.parked: dict[Entry, None] = {}
        self.wait_target: WaitTarget | None = None
        if rules.prices is not None and pace is not None:
            self.wait_target = WaitTarget(rules, rules.prices, pace)
            self.wait_target.advance(pace.at, self.room)
        self._budget: Budget = Budget(settings.limits.search_steps, rules.hardness())
        self._retries: Retries = Retries()
        self._memory: Memory = memory
        self._batch_size: int = settings.limits.sweep_batch
        self._fade_sec_points: float = settings.form.half_life_sec * FADE_STEP_POINTS / log(2)
        self._timers: Timers = Timers()
        self._fresh: list[Entry] = []
        self._has_woken: bool = False  # whether any of those is no new arrival
        self._excused: set[Entry] = set()
        # Under a target wait: those that have waited since the last sweep, but are off the shelves.
        self._resuming: list[Entry] = []
        # The sweep under way.
        self._expiring: list[Entry] = []
        self._pending: list[Entry] = []  # the next to be served is last

    def next_due(self) -> float:
        if self._fresh:
            return -inf
        retry_at: float = max(self._retries.next_due(), self._budget.second_tries_resume_at())
        return min(self._timers.next_due(), retry_at)

    def estimate(self, entry: Entry, now: float) -> float | None:
        if self.wait_target is None or entry.backfill is not None:
            return self.estimates.estimate(entry, now)
        # The target is for those who stay. A flexible ticket leaves once its hold ends.
        learned = None if entry.flexible is None else self.estimates.estimate(entry, now)
        if learned is not None:
            return learned
        wait_sec: float = self.wait_target.estimated_wait_sec(entry)
        return floor(min(wait_sec, entry.terms.schedule.patience_sec) * 10 + 0.5) / 10

    def learn_of(self, entry: Entry, now: float) -> None:
        """A ticket that is new, and not one restored or moved here.

        A flexible one is learnt of only when it is seated here. Otherwise those that leave for
        another queue would pass for short waits, and the rest would be kept longer to make up.
        """
        if self.wait_target is not None and entry.backfill is None:
            self.wait_target.pace.note(entry, now, self.is_paused)
            if entry.flexible is None:
                self._own_came_at = now

    def learn_of_leaver(self, entry: Entry, now: float) -> None:
        """A flexible ticket that waited here has been seated by another queue, or by this one
        only because it was about to leave. That tells how long those wait who cannot leave."""
        has_own: bool = now < self._own_came_at + OWN_REMEMBERED_SEC
        if self.wait_target is not None and has_own and not self.is_paused:
            size: int = self.rules.settings.lobby_size or 2
            self.wait_target.pace.note_leavers(len(entry.players), size)

    def missed_target(self) -> MissedTarget | None:
        pace = None if self.wait_target is None else self.wait_target.pace
        if pace is None or not pace.is_missing_target():
            return None
        cause = "too few players fit one another"
        if self.is_paused:
            cause = "the queue is paused"
        elif pace.is_draining():
            cause = "a backlog has been served"
        elif self._budget.is_in_debt():
            cause = "its rules make lobbies slow to find"
        elif pace.is_holding_out():
            cause = "players are holding out for better lobbies, and the price is still rising"
        return MissedTarget(pace.mean_wait_sec(), cause)

    def arrive(self, entry: Entry) -> None:
        self.open += 1
        if entry.state == FRESH:
            self._budget.earn_for_ticket()
            self._fresh.append(entry)
        elif entry.state == PARKED:
            self.parked[entry] = None

    def resume(self, entry: Entry) -> None:
        """It is off the shelves until the next sweep, but its wait counts toward the mean."""
        if self.wait_target is not None and entry.backfill is None:
            self._resuming.append(entry)

    def has_news(self) -> bool:
        return len(self._fresh) > 0

    def unshelved(self) -> list[Entry]:
        """Between sweeps: those that the next one will add to the room."""
        fresh = list(dict.fromkeys(self._fresh)) if self._has_woken else self._fresh
        return [entry for entry in fresh if entry.state == FRESH and not entry.kind.holds(entry)]

    def depart(self) -> None:
        self.open -= 1

    def wake(self, entry: Entry) -> None:
        """Have the next sweep look at this ticket anew, since something has changed for it."""
        if entry.state != FRESH:
            if entry.kind.holds(entry):
                self.resume(entry)
            self.room.leave(entry)
            entry.searches_given_up = 0
            self._budget.earn_for_ticket()
            self._look_again(entry)

    def excuse(self, entry: Entry) -> None:
        """It could not be swept in time, as when it was held, so it gets a sweep however late."""
        self._excused.add(entry)

    def release(self, entry: Entry) -> None:
        """To the lane that succeeds this one."""
        if entry.state == RESTING:
            self.wake(entry)
        entry.is_in_line, entry.searched_in_turn = False, 0

    def succeed(self, old: Lane) -> None:
        self.estimates, self.seated_at = old.estimates, old.seated_at
        self._own_came_at = old._own_came_at

    def begin(self, now: float) -> list[Entry]:
        """Start a sweep. Returns the tickets that are too late for it."""
        if self.wait_target is not None:
            self._advance_pace(self.wait_target, now)
        self._budget.pass_time(now)
        self._wake_those_due(now)
        self._resuming = []
        fresh: list[Entry] = []
        backfills: list[Entry] = []
        late: list[Entry] = []
        # One that was held and let go since it arrived is listed twice.
        for entry in list(dict.fromkeys(self._fresh)) if self._has_woken else self._fresh:
            if entry.state == FRESH:
                is_late: bool = entry.deadline() < now - LAST_SWEEP_SEC
                if is_late and entry not in self._excused:
                    late.append(entry)
                elif entry.backfill is None:
                    fresh.append(entry)
                else:
                    backfills.append(entry)
        self._fresh, self._has_woken, self._excused = [], False, set()
        self._pending = by_wait(backfills) + by_wait(fresh)
        self._pending.reverse()
        return by_wait(late)

    def next_turn(
        self, now: float, short_lobbies: list[ShortLobby],
        set_aside_siblings: Callable[[Entry], None],
    ) -> Turn | None:  # fmt: skip
        batch: list[Entry] = []
        while self._pending and len(batch) < self._batch_size:
            entry: Entry = self._pending.pop()
            if entry.state != FRESH:
                continue
            cools_until: float = self._memory.cools_until(entry)
            if cools_until > now:
                self.room.leave(entry)
                entry.due = cools_until
                self._rest(entry, now)
                continue
            if not entry.kind.holds(entry):
                self.room.enter(entry, self.kind_of(entry, now))
            entry.due = entry.form_due
            if self.is_paused:
                self._rest(entry, now)
            else:
                batch.append(entry)
        if not batch:
            return None
        room, budget = self.room, self._budget
        turn: Turn
        if self.wait_target is None:
            turn = OldestFirst(room, self.rules.searches, budget, batch, now, set_aside_siblings)
        else:
            turn = LeastCost(room, self.wait_target, budget, batch, now, set_aside_siblings)
        turn.short_lobbies = short_lobbies
        return turn

    def has_long_backlog(self) -> bool:
        """Whether the sweep under way has more than a whole turn still to serve."""
        return len(self._pending) > self._batch_size

    def end_turn(self, turn: Turn) -> None:
        """Put to rest whoever the turn left, once its lobbies have been seated."""
        for entry in turn.fresh:
            if entry.state == FRESH:
                self._rest(entry, turn.now)
        for entry in turn.given_up:
            if entry.state == RESTING:
                self._retries.add(entry, turn.now)
        if self.has_long_backlog():
            self.room.line.tidy()  # It would keep the seated in memory until the sweep ends.

    def end(self) -> list[Entry]:
        """Finish the sweep. Returns the tickets whose patience has run out."""
        expired = [entry for entry in dict.fromkeys(self._expiring) if entry.state == RESTING]
        self._expiring = []
        self.room.line.tidy()
        self._budget.close_sweep()
        self._retries.tidy(self.room.line.waiting)
        if self._timers.count > 2 * self.open + SPARE_TIMERS:
            self._timers.keep_only(_is_due_then)
        return expired

    def kind_of(self, entry: Entry, now: float) -> Kind:
        """As it stands at this moment. Also notes when its form should be read again."""
        rules, terms = self.rules, entry.terms
        stage: Stage = stage_of(entry, now)
        entry.form_due = inf
        if rules.rules or entry.backfill is not None:
            party = rules.skill.party(entry, entry.players, now)
            party.rivals = self._memory.rivals_of(entry.players, now)
            if party.shift:
                entry.form_due = now + max(self._fade_sec_points / abs(party.shift), 1.0)
            return rules.kind_of(party, stage, now)
        kind: Kind | None = terms.kind
        if kind is not None and kind.stage is stage and self.room.tickets.can_join(kind, entry):
            return kind
        kind = terms.kind = rules.plain_kind(entry, stage)
        return kind

    def _advance_pace(self, target: WaitTarget, now: float) -> None:
        resuming: list[Entry] = []
        for entry in dict.fromkeys(self._resuming):
            if entry.state == FRESH and self._memory.cools_until(entry) <= now:
                resuming.append(entry)
                self.room.count_players(entry, 1)
        target.advance(now, self.room)
        for entry in resuming:
            self.room.count_players(entry, -1)

    def _wake_those_due(self, now: float) -> None:
        for due, entries in self._timers.take(now):
            for each in entries:
                entry: Entry = each
                if not _is_due_then(due, entry):
                    continue
                is_last: bool = entry.due == entry.deadline()
                if (
                    is_last
                    and entry.due >= now - LAST_SWEEP_SEC
                    and self._surely_has_no_lobby(entry)
                ):
                    self._expiring.append(entry)
                elif (
                    is_last or due >= entry.form_due or stage_of(entry, now) is not entry.kind.stage
                ):
                    self.wake(entry)
                else:
                    self._look_again(entry)
        if self._budget.second_tries_resume_at() <= now:
            for entry in self._retries.take(now, self._budget.second_tries_in_reach()):
                self._look_again(entry)

    def _surely_has_no_lobby(self, entry: Entry) -> bool:
        """Of a resting ticket at the end of its patience. If so, it needs no last search."""
        schedule = entry.terms.schedule
        has_new_stage: bool = schedule.stages[-1].at_sec >= schedule.patience_sec
        is_in_doubt: bool = self._retries.last_given_up_at >= entry.since
        return self.wait_target is None and not (has_new_stage or is_in_doubt)

    def _look_again(self, entry: Entry) -> None:
        """Unless it is woken too, it keeps its kind and its place on the shelf."""
        entry.move(WAKE)
        self._has_woken = True
        self._fresh.append(entry)

    def _rest(self, entry: Entry, now: float) -> None:
        """Until its next stage, unless it is due sooner."""
        entry.move(REST)
        wait_sec: float = now + EPSILON_SEC - entry.since
        until_sec: float = entry.terms.schedule.stage_at(wait_sec).until_sec
        if wait_sec >= until_sec:
            self._expiring.append(entry)
        else:
            entry.due = min(entry.due, entry.since + until_sec)
            self._timers.add(entry.due, entry)


def stage_of(entry: Entry, now: float) -> Stage:
    return entry.terms.schedule.stage_at(now + EPSILON_SEC - entry.since)


def _is_due_then(due: float, entry: Entry) -> bool:
    return entry.state == RESTING and entry.due == due
