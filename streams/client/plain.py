"""The blocking client."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from itertools import count
from typing import Any, Generic, Self, TypeVar

from evenmatch.schemas.errors import EvenmatchError
from evenmatch.schemas.records import (
    ENDINGS,
    Assignment,
    Backfill,
    Cancel,
    Finish,
    Lobby,
    Outcome,
    Rating,
    Ready,
    Record,
    Refund,
    Result,
    Sample,
    Season,
    Status,
    Ticket,
)
from evenmatch.schemas.settings import Settings
from evenmatch.streams.client.building import (
    Fields,
    R,
    abort_of,
    backfill_records,
    checked,
    checked_ticket,
    leave_of,
)
from evenmatch.streams.client.commands import Command, SentCommand
from evenmatch.streams.client.progress import Progress
from evenmatch.streams.client.session import (
    PARENTS,
    REFILL_ID_SEC,
    Feed,
    Receipt,
    Session,
    is_real,
    settings_for,
)
from evenmatch.streams.wire.sender import Stamped

T = TypeVar("T")


class Client:
    """Thread-safe; one serves a whole process. A method that sends returns once Kafka has it.

    `target` is a broker's address or whole settings. By default they come from EVENMATCH_BROKERS
    and EVENMATCH_CONFIG. An invalid record raises RecordError, and nothing of that call is sent.
    It connects at its first use, and until then has no thread.
    """

    def __init__(self, target: Settings | str | None = None) -> None:
        self._session = Session(settings_for(target), connects=False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Tickets stay in their pools; anyone still waiting on one gets an error."""
        self._session.close()

    def submit(self, ticket: Ticket | Fields) -> "TicketHandle":
        """A dict with no `ticket_id` is given a random one."""
        return self.submit_many([ticket])[0]

    def submit_many(self, tickets: Iterable[Ticket | Fields]) -> list["TicketHandle"]:
        valid = [checked_ticket(ticket) for ticket in tickets]
        self._session.listen()
        handles = [TicketHandle(self, self._session.tracker.track(ticket)) for ticket in valid]
        self._send(valid)
        return handles

    def request_backfill(
        self,
        lobby: Lobby | Backfill,
        left: Iterable[str] = (),
        *,
        details: bool = False,
        **fields: Any,
    ) -> "TicketHandle":
        """Ask to replace the players who `left`. `fields` are a ticket's, such as `queries`.

        With only `left` this sends a leave, and the handle is that of the matcher's own request.
        Those seated keep their say with or without `details`.
        """
        leave, ticket = backfill_records(lobby, left, fields)
        if ticket is not None:
            self._send([leave] if leave else [])
            return self.submit(ticket)
        assert leave is not None
        self._session.listen()
        self._session.listen_for_outcomes()
        sent = self._session.commands.track(leave)
        handle = TicketHandle(self, self._session.tracker.track_refill(leave, sent))
        self._send([leave], sent.stamp)
        return handle

    def cancel(self, ticket_id: str, pool: str | None = None) -> None:
        """With no `pool`, the one to which this client sent the ticket, or else the default."""
        pool = self._session.tracker.pool_of_ticket(ticket_id) if pool is None else pool
        self._send([checked(Cancel(ticket_id, pool), Cancel)])

    def answer(self, proposal: Status, player: str, accept: bool = True) -> None:
        """Answer a `proposed` status, whoever submitted its ticket."""
        ready = Ready(proposal.ticket_id, player, accept, proposal.pool, proposal.lobby_id)
        self._send([checked(ready, Ready)])

    def assign(self, lobby: Lobby | Backfill, connection: str) -> "CommandHandle":
        """Tell the lobby's tickets where to play."""
        assignment = Assignment(lobby.lobby_id, connection, lobby.pool)
        return self._command(checked(assignment, Assignment))

    def abort(
        self, lobby: Lobby | Backfill, except_: Iterable[str] = (), reason: str | None = None
    ) -> "CommandHandle":
        """The lobby will not be played: its tickets queue again, but for those of `except_`."""
        return self._command(abort_of(lobby, except_, reason))

    def leave(
        self,
        lobby: Lobby | Backfill,
        players: Iterable[str],
        refill: bool = True,
        leave_id: str | None = None,
    ) -> "CommandHandle":
        """These players have left the running lobby. Under one `leave_id`, a retry acts once."""
        return self._command(leave_of(lobby, players, refill, leave_id))

    def finish(self, lobby: Lobby | Backfill) -> "CommandHandle":
        """The game is over. A result that names its `lobby_id` says so too."""
        return self._command(checked(Finish(lobby.lobby_id, lobby.pool), Finish))

    def report_result(self, result: Result | Fields) -> "CommandHandle":
        valid = checked(result, Result)
        handle = self._command(valid)
        self._send(self._session.finish_for(valid))
        return handle

    def refund(self, refund: Refund | Fields) -> "CommandHandle":
        return self._command(checked(refund, Refund))

    def start_season(self, season: Season | Fields) -> "CommandHandle":
        return self._command(checked(season, Season))

    def report_samples(self, samples: Iterable[Sample | Fields]) -> None:
        self._send([checked(sample, Sample) for sample in samples])

    def import_ratings(self, ratings: Iterable[Rating | Fields]) -> None:
        self._send([checked(rating, Rating) for rating in ratings])

    def ratings(self, since: float | None = None) -> "Subscription[Rating]":
        """Every change from a Unix time on: by default from now, and with 0 from the start."""
        return Subscription(self._session.feed(Rating, self._session.topics.ratings, since))

    def lobbies(
        self, since: float | None = None, rehearsals: bool = False
    ) -> "Subscription[Lobby]":
        """By default without those whose game servers a rehearsal plays itself."""
        topic, wanted = self._session.topics.lobbies, None if rehearsals else is_real
        return Subscription(self._session.feed(Lobby, topic, since, wanted))

    def backfills(self, since: float | None = None) -> "Subscription[Backfill]":
        return Subscription(self._session.feed(Backfill, self._session.topics.backfills, since))

    def outcomes(self, since: float | None = None) -> "Subscription[Outcome]":
        return Subscription(self._session.feed(Outcome, self._session.topics.outcomes, since))

    def statuses(self, since: float | None = None) -> "Subscription[Status]":
        return Subscription(self._session.feed(Status, self._session.topics.statuses, since))

    def _command(self, command: Command) -> "CommandHandle":
        sent = self._session.track(command)
        self._send([command], sent.stamp)
        return CommandHandle(self._session, sent)

    def _send(self, records: Iterable[Record], stamped: Stamped | None = None) -> None:
        encoded = self._session.encode(records)
        receipt, send = Receipt(len(encoded)), self._session.sender.send
        for record in encoded:
            send(record, receipt, stamped)
        receipt.future.result()


class TicketHandle:
    """A submitted ticket. Waits raise TimeoutError after `timeout` seconds, and can be repeated."""

    def __init__(self, client: Client, progress: Progress) -> None:
        self._client = client
        self._progress = progress
        self._process = os.getpid()

    @property
    def ticket(self) -> Ticket:
        """As it was submitted, but after an abort under the id of its replacement."""
        return self._progress.ticket

    def lobby(self, timeout: float | None = None) -> Lobby | Backfill:
        """The lobby that it got, or the fill of a running one. Raises TicketEndedError if none."""
        return self._wait(self._progress.lobby(), timeout)

    def connection(self, timeout: float | None = None) -> str:
        """Where to play, once a server is assigned."""
        return self._wait(self._progress.connection(), timeout)

    def statuses(self, timeout: float | None = None) -> Iterator[Status]:
        """Every status from the first to the ending. `timeout` is for each."""
        for index in count():
            yield (status := self._wait(self._progress.status(index), timeout))
            if status.status in ENDINGS and status.ticket_id == self.ticket.ticket_id:
                return

    def answer(self, accept: bool = True, player: str | None = None) -> None:
        """Answer the ready check for one player, or by default for all on the ticket."""
        self._client._send([checked(r, Ready) for r in self._progress.answers(accept, player)])

    def cancel(self) -> None:
        self._client.cancel(self._wait(self._progress.ticket_id(), REFILL_ID_SEC), self.ticket.pool)

    def _wait(self, future: Future[T], timeout: float | None) -> T:
        _require_process(self._process)
        return _result(future, timeout, self._progress.still_waiting)


class CommandHandle:
    """A command that Kafka has. Whether it was done shows only in its outcome."""

    def __init__(self, session: Session, sent: SentCommand) -> None:
        self._session, self._sent = session, sent
        self._process = os.getpid()

    def outcome(self, timeout: float | None = None) -> Outcome:
        """A refusal is returned too, with `done` false. After TimeoutError you may wait again."""
        _require_process(self._process)
        self._session.listen_for_outcomes()
        return _result(self._sent.outcome(), timeout, self._sent.still_waiting)


def _require_process(process: int) -> None:
    if process != os.getpid():
        raise EvenmatchError(PARENTS)


def _result(future: Future[T], timeout: float | None, still_waiting: Callable[[], str]) -> T:
    try:
        return future.result(timeout)
    except TimeoutError:
        future.cancel()
        raise TimeoutError(still_waiting()) from None


class Subscription(Generic[R]):
    """Iterates until it or its client is closed. Every subscriber gets every record."""

    def __init__(self, feed: Feed[R]) -> None:
        self._feed = feed

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[R]:
        return iter(self.get, None)

    def get(self, timeout: float | None = None) -> R | None:
        """The next record, or None after `timeout` seconds or once closed."""
        start = time.monotonic()
        while not self._feed.ready and not self._feed.closed:
            self._feed.fill()
            if timeout is not None and time.monotonic() - start >= timeout:
                break
        return self._feed.ready.popleft() if self._feed.ready else None

    def close(self) -> None:
        self._feed.close()
