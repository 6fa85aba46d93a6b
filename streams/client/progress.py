"""One ticket's news so far, and what it says of the ticket's lobby and server."""

from concurrent.futures import Future
from threading import RLock

from msgspec.structs import replace

from evenmatch.schemas.errors import EvenmatchError
from evenmatch.schemas.records import (
    ENDINGS,
    Backfill,
    Lobby,
    Ready,
    Status,
    Ticket,
)
from evenmatch.streams.client.commands import SentCommand
from evenmatch.streams.client.questions import Awaited


class TicketEndedError(EvenmatchError):
    """The ticket ended with no lobby. `status` says how and why."""

    def __init__(self, status: Status) -> None:
        super().__init__(status)
        self.status = status

    def __str__(self) -> str:
        reason = f": {self.status.reason}" if self.status.reason else ""
        return f"ticket {self.status.ticket_id} ended as {self.status.status}{reason}"


class Progress(Awaited):
    def __init__(self, ticket: Ticket, lock: RLock) -> None:
        super().__init__(lock)
        self.ticket = self.submitted = ticket
        self.statuses: list[Status] = []
        self.seatings: list[Lobby | Backfill] = []
        # Another ticket of this client's has its id, so the id's news is that one's.
        self.is_second = False
        # That one has had its answer, so a `queued` means that the matcher has forgotten it.
        self.may_be_taken = False
        # The leave for which the matcher makes this ticket, until its outcome gives the id.
        self.leave: SentCommand | None = None

    def lobby(self) -> Future[Lobby | Backfill]:
        return self._ask(Progress._seating)

    def connection(self) -> Future[str]:
        return self._ask(Progress._connection)

    def status(self, index: int) -> Future[Status]:
        return self._ask(lambda it: it.statuses[index] if index < len(it.statuses) else None)

    def ticket_id(self) -> Future[str]:
        return self._ask(lambda it: None if it.leave else it.ticket.ticket_id)

    def answers(self, accept: bool, player: str | None) -> list[Ready]:
        """To the latest proposal, from one player or from all on the ticket."""
        proposals = [status.lobby_id for status in self.statuses if status.status == "proposed"]
        ticket, lobby_id = self.ticket, proposals[-1] if proposals else None
        players = ticket.players if player is None else (player,)
        return [Ready(ticket.ticket_id, each, accept, ticket.pool, lobby_id) for each in players]

    def still_waiting(self) -> str:
        if self.leave:
            return self.leave.still_waiting()
        if self.statuses:
            return f"ticket {self.ticket.ticket_id} is still {self.statuses[-1].status}"
        return (
            f"no news of ticket {self.ticket.ticket_id}: is `evenmatch run` running? "
            "A ticket that was sent before is taken for a repeat, and gets no answer"
        )

    def hear_status(self, status: Status) -> None:
        self._note_status(status)
        self._settle()

    def hear_seating(self, seating: Lobby | Backfill) -> None:
        self.seatings.append(seating)
        self._settle()

    def rename(self, ticket_id: str) -> None:
        self.ticket, self.leave = replace(self.ticket, ticket_id=ticket_id), None
        self._settle()

    def has_ended_unseated(self) -> bool:
        return any(each.status in ENDINGS - {"matched"} for each in self._current())

    def _note_status(self, status: Status) -> None:
        if status.is_of_a_second_ticket:
            is_first = any(each.status == "queued" for each in self.statuses)
            if is_first or status.players != self.ticket.players:
                return
            # Whatever was heard under this id was about the ticket that holds it.
            self.statuses, self.seatings, self.ticket = [], [], self.submitted
            self.is_second, self.may_be_taken = True, False
        elif self.is_second:
            is_taken = self.may_be_taken and status.status in ("queued", "rejected")
            if not is_taken or status.players != self.ticket.players:
                return
            self.is_second = False
            self.seatings = [each for each in self.seatings if each.at >= status.at]
        self.statuses.append(status)

    def _current(self) -> list[Status]:
        """Without the statuses from before an abort."""
        return [status for status in self.statuses if status.ticket_id == self.ticket.ticket_id]

    def _match(self) -> Status | None:
        for status in self.statuses:
            if status.status in ENDINGS and status.ticket_id == self.ticket.ticket_id:
                if status.status != "matched":
                    raise TicketEndedError(status)
                return status
        return None

    def _seating(self) -> Lobby | Backfill | None:
        match = self._match()
        if self.is_second or not self.seatings:
            return None
        if self.ticket.backfill is None:
            own = [each for each in self.seatings if self.ticket.ticket_id in each.tickets]
            return own[0] if own else None
        # A fill does not name the request, and one for an earlier request may still be on its way.
        return next((fill for fill in self.seatings[::-1] if match and fill.at == match.at), None)

    def _connection(self) -> str | None:
        self._match()
        return next((s.connection for s in self._current()[::-1] if s.status == "assigned"), None)
