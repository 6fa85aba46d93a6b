"""What has become of the tickets that a client submitted. No I/O: records are handed in."""

from collections import OrderedDict
from concurrent.futures import Future
from threading import RLock
from weakref import ref

from msgspec.structs import replace

from evenmatch.schemas.errors import EvenmatchError
from evenmatch.schemas.records import (
    DEFAULT,
    Backfill,
    BackfillRequest,
    Leave,
    Lobby,
    Outcome,
    Record,
    Status,
    StatusName,
    Ticket,
)
from evenmatch.streams.client.commands import SentCommand
from evenmatch.streams.client.progress import Progress
from evenmatch.streams.client.questions import Audience

# News of a ticket can outrun the record that shows it to be ours, as partitions keep no common
# order. So much of other tickets' news is kept, in case they turn out to be.
MAX_UNCLAIMED = 10_000
# The pools of so many of the latest tickets, and of as many lobbies, are remembered.
MAX_POOLS = 100_000
# The `owner` of the backfill tickets that the matcher makes.
_MATCHER = "evenmatch"

_Key = tuple[str, str]  # a pool, and an id in it
_News = Status | Lobby | Backfill


def _is_a_resend(ticket: Ticket, first: Ticket) -> bool:
    """As the matcher judges it: a retry may say that it has waited longer."""
    return replace(ticket, at=first.at, waited_sec=first.waited_sec) == first


class Pools:
    """The pools of the latest ids, which outlast their handles."""

    def __init__(self) -> None:
        self._by_id: OrderedDict[str, str] = OrderedDict()

    def note(self, id_: str, pool: str) -> None:
        self._by_id[id_] = pool
        if len(self._by_id) > MAX_POOLS:
            self._by_id.popitem(last=False)

    def of(self, id_: str) -> str | None:
        return self._by_id.get(id_)


class Tracker:
    """Routes output records to tickets. A ticket is forgotten once nothing holds its handle."""

    def __init__(self) -> None:
        self._lock = RLock()
        self._tickets, self._backfills = Audience[Progress](), Audience[Progress]()
        self._unclaimed: OrderedDict[_Key, list[_News]] = OrderedDict()
        self._ticket_pools, self._lobby_pools = Pools(), Pools()
        self._finished = Pools()
        self._failure: EvenmatchError | None = None

    def __len__(self) -> int:
        with self._lock:
            return len(self._tickets) + len(self._backfills)

    def pool_of_ticket(self, ticket_id: str) -> str:
        return self._ticket_pools.of(ticket_id) or DEFAULT

    def pool_of_lobby(self, lobby_id: str) -> str | None:
        """Known if one of this client's tickets was seated there."""
        return self._lobby_pools.of(lobby_id)

    def note_finished(self, lobby_id: str) -> None:
        """From now on, a ticket like one that played there is for another game."""
        with self._lock:
            if pool := self._lobby_pools.of(lobby_id):
                self._finished.note(lobby_id, pool)

    def track(self, ticket: Ticket) -> Progress:
        with self._lock:
            namesakes = self._tickets.of((ticket.pool, ticket.ticket_id))
            for namesake in namesakes:
                if _is_a_resend(ticket, namesake.submitted) and not self._failure:
                    last = namesake.seatings[-1:]
                    if not (last and self._finished.of(last[0].lobby_id)):
                        return namesake
            progress = self._begin(ticket)
            progress.is_second = bool(namesakes)
            progress.may_be_taken = not namesakes or all(each.statuses for each in namesakes)
            self._listen(progress, ticket.ticket_id)
            return progress

    def track_refill(self, leave: Leave, sent: SentCommand) -> Progress:
        """The backfill ticket that the matcher makes for this leave."""
        assert leave.formation is not None
        seated = (player for team in leave.formation.teams for player in team)
        ticket = Ticket(
            sent.id,
            tuple(player for player in seated if player not in leave.players),
            pool=leave.pool,
            queue=leave.formation.queue,
            backfill=BackfillRequest(leave.lobby_id),
        )
        with self._lock:
            progress = self._begin(ticket)
        progress.leave, held = sent, ref(progress)
        sent.outcome().add_done_callback(lambda answer: self._hear_leave(held(), answer))
        return progress

    def deliver(self, record: Record) -> None:
        with self._lock:
            if type(record) is Status:
                self._deliver_status(record)
            elif isinstance(record, Lobby | Backfill):
                self._deliver_seating(record)

    def fail(self, cause: EvenmatchError) -> None:
        """No more news will come: wake everyone who waits."""
        with self._lock:
            self._failure = self._failure or cause
            for progress in (*self._tickets.everyone(), *self._backfills.everyone()):
                progress.fail(self._failure)

    def _begin(self, ticket: Ticket) -> Progress:
        if self._failure:
            raise EvenmatchError(str(self._failure))
        progress = Progress(ticket, self._lock)
        if ticket.backfill:
            self._backfills.add((ticket.pool, ticket.backfill.lobby_id), progress)
        return progress

    def _listen(self, progress: Progress, ticket_id: str) -> None:
        self._tickets.add((progress.ticket.pool, ticket_id), progress)
        self._ticket_pools.note(ticket_id, progress.ticket.pool)

    def _deliver_seating(self, seating: Lobby | Backfill) -> None:
        pool, audience = seating.pool, []
        for ticket_id in seating.tickets:
            audience += (waiting := self._tickets.of((pool, ticket_id)))
            if not waiting:
                self._keep((pool, ticket_id), seating)
        if isinstance(seating, Backfill):
            audience += self._backfills.of((pool, seating.lobby_id))
        self._tell_of_seating(audience, seating)

    def _deliver_status(self, status: Status) -> None:
        pool = status.pool
        key = pool, status.ticket_id
        # With `replaces`, these are players who queued again by themselves and take a wait over.
        for progress in (audience := self._tickets.of(key)):
            progress.hear_status(status)
        if replaced := status.replaces:
            followers = [p for p in self._tickets.of((pool, replaced)) if p not in audience]
            for progress in followers:
                self._follow(progress, status)
            if not followers:  # The old one may itself be a replacement, not yet heard of.
                self._keep((pool, replaced), status)
                self._unclaimed.setdefault(key, [])
            return
        # Several leaves may share the matcher's ticket, so its news is kept though it is heard.
        if status.owner == _MATCHER or (not audience and key in self._unclaimed):
            self._keep(key, status)
        if not audience and status.status in ("cancelled", "superseded"):
            # After an abort, a ticket that does not return ends under a new id.
            for chosen_id in status.stands_for:
                for progress in self._tickets.of((pool, chosen_id)):
                    if not progress.is_second and not progress.has_ended_unseated():
                        progress.rename(status.ticket_id)
                        self._listen(progress, status.ticket_id)
                        progress.hear_status(status)

    def _follow(self, progress: Progress, status: Status) -> None:
        """Takes the status by which a new ticket replaces one whose lobby was aborted."""
        if progress.is_second:
            return
        if progress.ticket.ticket_id == status.replaces:
            progress.rename(status.ticket_id)
            self._listen(progress, status.ticket_id)
        progress.hear_status(status)
        self._catch_up(progress, status.ticket_id)

    def _catch_up(self, progress: Progress, ticket_id: str) -> None:
        for early in self._unclaimed.get((progress.ticket.pool, ticket_id), ()):
            if not isinstance(early, Status):
                self._tell_of_seating([progress], early)
            elif early.replaces:
                self._follow(progress, early)
            else:
                progress.hear_status(early)

    def _hear_leave(self, progress: Progress | None, answer: Future[Outcome]) -> None:
        if progress is None:
            return
        with self._lock:
            if error := answer.exception():
                return progress.fail(EvenmatchError(str(error)))
            outcome, ticket = answer.result(), progress.ticket
            progress.rename(outcome.backfill_id or ticket.ticket_id)
            if outcome.backfill_id:
                self._listen(progress, outcome.backfill_id)
                return self._catch_up(progress, outcome.backfill_id)
            # No ticket was made, so no status will come to end it.
            ending: StatusName = "cancelled" if outcome.done else "rejected"
            reason = outcome.reason or "the lobby has no seat to fill"
            names = ticket.ticket_id, ticket.players, None, ticket.pool, ticket.queue
            progress.hear_status(
                Status(*names, outcome.at, ending, reason=reason, code=outcome.code)
            )

    def _tell_of_seating(self, audience: list[Progress], seating: Lobby | Backfill) -> None:
        if audience:
            self._lobby_pools.note(seating.lobby_id, seating.pool)
        for progress in audience:
            progress.hear_seating(seating)

    def _keep(self, key: _Key, news: _News) -> None:
        self._unclaimed.setdefault(key, []).append(news)
        while len(self._unclaimed) > MAX_UNCLAIMED:
            self._unclaimed.popitem(last=False)
