"""What becomes of an aborted lobby's tickets. Each gets one status, under a new id.

A ticket returns with its wait, which ran on while the lobby had no server. One that aborts keep
returning sits out for longer each time, and ends when they have used up its patience.
"""

from hashlib import blake2b

from msgspec.structs import replace

from evenmatch.matcher.store.entry import Entry
from evenmatch.matcher.store.states import RESTING
from evenmatch.matcher.tickets import reasons
from evenmatch.matcher.tickets.backfills import patience_of
from evenmatch.matcher.tickets.events import Events
from evenmatch.matcher.tickets.flexible import Flexible
from evenmatch.matcher.tickets.lifecycle import Lifecycle
from evenmatch.matcher.tickets.queued import queued_status
from evenmatch.matcher.tickets.reasons import Reason
from evenmatch.matcher.tickets.seats import KnownLobby, Origin, TakenSeat, without_players
from evenmatch.schemas.records import MAX_NAME_CHARS, Abort, Status, StatusName, Ticket

# How long a ticket sits out after its first abort, its second, and so on. One abort is bad luck.
BACK_OFF_SEC = (0.0, 2.0, 4.0, 8.0, 16.0, 30.0)
# Of each sort, the most earlier ids that go on meaning a ticket.
MOST_EARLIER_IDS = 8


def return_tickets(
    lifecycle: Lifecycle, lobby: KnownLobby, abort: Abort, now: float, events: Events
) -> int:
    """`lobby` is as it stood before the abort. Returns how many of its tickets wait again."""
    reason = reasons.LOBBY_ABORTED
    if abort.reason:
        reason = reason._replace(words=f"{reason.words}: {abort.reason}")
    returned = 0
    for seat in lobby.seats:
        status = _answer(lifecycle, seat, lobby, abort, now, events)
        is_its_own = status.status == "queued" or status.code == reason.code
        events.statuses.append(reason.on(status) if is_its_own else status)
        if entry := lifecycle.book.open.get(status.ticket_id):
            returned += 1
            # After `queued`, players would take a check that is still open for failed.
            lifecycle.checks.propose_to(entry, now, events)
    return returned


def _answer(
    lifecycle: Lifecycle,
    seat: TakenSeat,
    lobby: KnownLobby,
    abort: Abort,
    now: float,
    events: Events,
) -> Status:
    book, old = lifecycle.book, without_players(seat.as_sent(), seat.gone)
    served_at = now if lobby.assigned_at is None else lobby.assigned_at
    unserved_sec = max(served_at - seat.at, 0.0)
    origin = _origin_after(seat, unserved_sec, now)
    new_id = _new_id(origin.ids[-1], lobby.lobby_id, old.ticket_id)
    ticket = replace(old, ticket_id=new_id, waited_sec=old.waited_sec + unserved_sec)
    queue = lobby.queue if ticket.queues else ticket.queue

    def ending(name: StatusName, why: Reason | None) -> Status:
        who = (new_id, ticket.players, ticket.owner, ticket.pool, queue)
        status = Status(*who, now, name, lobby.lobby_id, stands_for=origin.ids)
        return status if why is None else why.on(status)

    if seat.bar == "cancelled":
        return ending("cancelled", None)
    if seat.bar or not set(abort.except_).isdisjoint(ticket.players):
        return ending("cancelled", reasons.LOBBY_ABORTED)
    if any(book.lobbies.has_sat_since(player, seat.at) for player in ticket.players):
        return ending("superseded", reasons.SEATED_ELSEWHERE)
    # A game that had its server, or was called off over a player, leaves its tickets a last sweep.
    is_about_servers = origin.returns > 1 or (lobby.assigned_at is None and not abort.except_)
    if newer := _queued_again(lifecycle, ticket):
        status = _give_wait(lifecycle, newer, ticket.waited_sec, origin, now)
    elif is_about_servers and ticket.waited_sec > patience_of(ticket, book):
        status = ending("expired", reasons.no_server(origin.returns, ticket.waited_sec))
    else:
        status = _queue(lifecycle, ticket, queue, origin, now, events)
    return replace(status, replaces=old.ticket_id)


def _origin_after(seat: TakenSeat, unserved_sec: float, now: float) -> Origin:
    old_id = seat.ticket.ticket_id
    earlier = seat.origin or Origin((old_id,), (), 0, 0.0, 0.0)
    between = earlier.between if old_id in earlier.ids else (*earlier.between, old_id)
    pause_sec = BACK_OFF_SEC[min(earlier.returns, len(BACK_OFF_SEC) - 1)]
    lost_sec = earlier.lost_sec + unserved_sec + pause_sec
    return Origin(earlier.ids, _latest(between), earlier.returns + 1, lost_sec, now + pause_sec)


def _latest(ids: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(ids))[-MOST_EARLIER_IDS:]


def _new_id(chosen_id: str, lobby_id: str, old_id: str) -> str:
    digest = blake2b(f"{lobby_id}\0{old_id}".encode(), digest_size=6).hexdigest()
    return f"{chosen_id[: MAX_NAME_CHARS - len(digest) - 1]}~{digest}"


def _queued_again(lifecycle: Lifecycle, ticket: Ticket) -> Entry | None:
    for newer in lifecycle.book.held_by(ticket.players[0]):
        has_same_queues = set(newer.queues()) == set(ticket.queues or (ticket.queue,))
        if has_same_queues and set(newer.players) == set(ticket.players):
            return newer
    return None


def _queue(
    lifecycle: Lifecycle, ticket: Ticket, queue: str, origin: Origin, now: float, events: Events
) -> Status:
    [read] = lifecycle.book.queues.intake.read([ticket])
    if isinstance(read, Entry):
        read.origin = origin
    elif isinstance(read, Flexible):
        read.entries[0].origin = origin
        lifecycle.book.shares.count(queue, -len(ticket.players))  # That queue gave them no game.
    caused = Events()
    lifecycle.take_in(read, now, caused)
    events.statuses += [each for each in caused.statuses if each.ticket_id != ticket.ticket_id]
    [own] = [each for each in caused.statuses if each.ticket_id == ticket.ticket_id]
    return replace(own, stands_for=origin.ids)


def _give_wait(
    lifecycle: Lifecycle, newer: Entry, waited_sec: float, origin: Origin, now: float
) -> Status:
    """These players have queued again by themselves, so their new ticket takes the wait over."""
    book, entries = lifecycle.book, lifecycle.book.entries_of(newer)
    patience_sec = min(entry.terms.schedule.patience_sec for entry in entries)
    for entry in entries:
        if entry.state == RESTING:
            book.lane(entry).wake(entry)
        book.lane(entry).room.line.drop(entry)
        entry.since = min(entry.since, now - min(waited_sec, patience_sec))
    if (flexible := book.flexible.get(newer.ticket_id)) and flexible.is_routed():
        lifecycle.router.take_in(flexible)
    own = newer.origin or replace(origin, ids=(newer.ticket_id,), between=(), not_before=now)
    between = (*origin.between, *own.between)
    book.set_origin(
        newer, replace(own, ids=_latest(origin.ids + own.ids), between=_latest(between))
    )
    book.touch(newer)
    return queued_status(book, newer, now, now - newer.since)
