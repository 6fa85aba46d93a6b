"""What the matcher hands back."""

from msgspec import Struct

from evenmatch.schemas.records import Backfill, Lobby, Outcome, QueueSearch, Status, Ticket
from evenmatch.schemas.searches import searched_queues


class Events(Struct):
    """What one call caused, each list in the order that it happened."""

    lobbies: list[Lobby] = []
    backfills: list[Backfill] = []
    statuses: list[Status] = []
    # The seconds that each newly matched ticket had waited.
    waits: list[float] = []
    outcomes: list[Outcome] = []


class WaitingTicket(Struct, frozen=True, gc=False):
    ticket: Ticket
    since: float  # when its wait began
    rating: float | None  # its players' mean, in a rated queue
    shift: float  # what live form adds to that rating
    proposed: bool = False  # in a ready check, or set aside while one of its players is
    cools_until: float | None = None  # a player of it dodged or left, and sits out till then
    hopes_for: float | None = None  # with a target wait, the most that it would pay now
    backs_off_until: float | None = None  # aborts keep returning it, so it sits out till then
    # The rest are of a ticket with `queues`. Those above are as in the first that it can enter.
    searches: tuple[QueueSearch, ...] = ()
    held_for: str | None = None  # the queue for whose sake it is kept out of those in `parked`
    held_until: float | None = None
    parked: tuple[str, ...] = ()
    hopes_by_queue: dict[str, float] = {}

    @property
    def searching(self) -> tuple[str, ...]:
        """The queues that it has been let into."""
        if not self.searches:
            return (self.ticket.queue,)
        return tuple(queue for queue in searched_queues(self.searches) if queue not in self.parked)


class MissedTarget(Struct, frozen=True):
    mean_wait_sec: float
    cause: str
