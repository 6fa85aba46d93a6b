"""Tells another ticket under a used id from the first one, sent again."""

from msgspec.structs import replace

from evenmatch.matcher.store.entry import Entry
from evenmatch.matcher.tickets.book import Book
from evenmatch.matcher.tickets.memory import entry_mark
from evenmatch.schemas.records import Ticket


def is_another(book: Book, entry: Entry) -> bool:
    if first := book.open.get(entry.ticket_id):
        if first.backfill and entry.backfill:  # Its players may have changed since it came.
            return first.backfill.lobby_id != entry.backfill.lobby_id
        return _differ(first.ticket(), entry.ticket())
    seat = book.lobbies.seat_meant_by(entry.ticket_id)
    if seat is not None and seat.ticket.ticket_id == entry.ticket_id and seat.bar is None:
        return _differ(seat.as_sent(), entry.ticket())
    is_in_play = seat is not None or book.meant_by(entry.ticket_id) is not None
    if not is_in_play and book.memory.was_seated(entry.ticket_id):
        return True  # Its game is over, so this is for their next one, however alike it is.
    return book.memory.ended_as_another(entry.ticket_id, entry_mark(entry))


def has_other_players(book: Book, ticket_id: str, mark: int) -> bool:
    """Or another queue. That is all that can be told of an invalid ticket."""
    if first := book.open.get(ticket_id):
        return first.backfill is None and entry_mark(first) != mark
    return book.memory.ended_as_another(ticket_id, mark)


def _differ(first: Ticket, second: Ticket) -> bool:
    """A ticket that is sent again has a later time, and may have waited longer."""
    return replace(first, at=None, waited_sec=0.0) != replace(second, at=None, waited_sec=0.0)
