"""Parties queue at the set pace, answer ready checks or not, lose patience and come back."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from evenmatch.rehearsal.cast import Party
from evenmatch.rehearsal.stage import Stage
from evenmatch.schemas.queue_settings import QueueSettings
from evenmatch.schemas.records import Cancel, Ready, Status, Ticket

ANSWER_SEC = (0.05, 1.0)
IMPATIENT_SEC = 2.0
# Patience is at most the rehearsal's length and this, so a killed one's tickets soon expire.
MORE_PATIENCE_SEC = 30.0
# Several spans, so that cancels meet waiting tickets whether a queue is quick or slow.
CANCELS_WITHIN_SEC = (0.3, 2.0, 10.0)
RESEND_SEC = (0.0, 1.0)
REST_SEC = (0.2, 1.0)


@dataclass(slots=True, eq=False)
class Visit:
    """A party's time from sending one ticket until it is free to send another."""

    party: Party
    ticket: Ticket
    latest: Status | None = None
    has_cancelled: bool = False
    is_playing: bool = False
    has_left: bool = False
    is_over: bool = False
    sits_out_for_long: bool = False


class Players:
    def __init__(
        self, stage: Stage, cast: list[Party], queues: Mapping[str, QueueSettings]
    ) -> None:
        self._stage, self._habits, self._queues = stage, stage.plan.habits, queues
        self._free = deque(stage.random.sample(cast, len(cast)))
        self._visits: dict[str | None, Visit] = {}
        self._next_arrival_at = 0.0
        self.arrived = 0
        # Players whom the pace called for while everyone was busy.
        self.missed = 0

    @property
    def busy(self) -> int:
        return len(self._visits)

    def arrive(self) -> None:
        """Arrivals keep to their own times, so a slow deployment gets no less of them."""
        stage = self._stage
        while self._next_arrival_at <= stage.now and not stage.is_closing:
            if self._free:
                players = len(self._queue_up(self._free.popleft()).players)
                self.arrived += players
            else:
                players = 1
                self.missed += 1
            self._next_arrival_at += stage.random.expovariate(stage.plan.players_per_sec / players)

    def hear(self, status: Status) -> Visit | None:
        """The visit that it is news for, if it is news."""
        visit, stage = self._visits.get(status.owner), self._stage
        # A ticket and its replacement may be on different partitions, which keep no common order.
        if visit is None or (visit.latest and status.at < visit.latest.at):
            return None
        visit.latest = status
        if status.status not in ("matched", "assigned"):
            visit.is_playing = False
        if stage.is_closing and status.status in ("queued", "proposed"):
            self.cancel(visit)  # Its server crashed as the rehearsal ended.
        game_sec = stage.plan.mean_game_sec
        if (status.cools_until or 0) > status.at + game_sec and not visit.sits_out_for_long:
            # Offences are so common here that long cooldowns would leave no one to play.
            visit.sits_out_for_long = True
            stage.within((game_sec, game_sec), partial(self.cancel, visit))
        if status.status == "proposed":
            self._answer(visit, status)
        elif status.status == "matched" and stage.happens(self._habits.cancels_when_matched):
            self.cancel(visit)
        elif status.status in ("cancelled", "expired", "superseded", "rejected"):
            self.release(visit)
        return visit

    def cancel(self, visit: Visit) -> None:
        if not (visit.is_over or visit.is_playing or visit.has_cancelled):
            visit.has_cancelled = True
            self._stage.send(Cancel(visit.ticket.ticket_id, visit.ticket.pool))

    def cancel_all(self) -> None:
        for visit in self._visits.values():
            self.cancel(visit)

    def release(self, visit: Visit, *, is_eager: bool = False) -> None:
        """An eager party is the next to queue, as a leaver who wants another game at once."""
        if not visit.is_over:
            visit.is_over = True
            del self._visits[visit.ticket.owner]
            come_back = self._free.appendleft if is_eager else self._free.append
            party = visit.party
            if visit.sits_out_for_long:
                party = party.stand_in(visit.ticket.ticket_id.rpartition("-")[2])
            self._stage.within(REST_SEC, partial(come_back, party))

    def _queue_up(self, party: Party) -> Party:
        stage, habits = self._stage, self._habits
        is_impatient = stage.happens(habits.is_impatient)
        patience_sec = IMPATIENT_SEC if is_impatient else stage.plan.seconds + MORE_PATIENCE_SEC
        # As long as its patience, so that it would expire at once if the head start used that up.
        priority_sec = party.patience_sec if stage.happens(habits.has_a_head_start) else 0.0
        ticket = party.ticket(stage.new_id("t"), patience_sec, priority_sec)
        visit = self._visits[ticket.owner] = Visit(party, ticket)
        stage.send(ticket)
        if stage.happens(habits.is_sent_twice):
            stage.within(RESEND_SEC, partial(stage.send, ticket))
        if stage.happens(habits.cancels):
            stage.within((0, stage.random.choice(CANCELS_WITHIN_SEC)), partial(self.cancel, visit))
        return party

    def _answer(self, visit: Visit, proposal: Status) -> None:
        stage, ticket, queue = self._stage, visit.ticket, self._queues.get(proposal.queue)
        seats = ticket.ranges[0].max if ticket.ranges else (queue and queue.lobby_size) or 1
        slowest_sec = min(ANSWER_SEC[1], ((proposal.deadline or proposal.at) - proposal.at) / 3)
        for player in ticket.players:
            if not stage.happens(self._habits.someone_is_silent / seats):
                accept = not stage.happens(self._habits.someone_declines / seats)
                ready = Ready(ticket.ticket_id, player, accept, ticket.pool, proposal.lobby_id)
                stage.within((ANSWER_SEC[0], slowest_sec), partial(stage.send, ready))
