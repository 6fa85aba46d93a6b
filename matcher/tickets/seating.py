"""Gives a lobby's tickets their seats, and notes what must follow from that."""

from typing import Any

from evenmatch.matcher.store.entry import Entry
from evenmatch.matcher.store.states import ENDED
from evenmatch.matcher.tickets.backfills import Backfills
from evenmatch.matcher.tickets.book import Book
from evenmatch.matcher.tickets.events import Events
from evenmatch.matcher.tickets.hold_ups import with_obstacle
from evenmatch.matcher.tickets.pages import Rivalry
from evenmatch.matcher.tickets.seats import KnownLobby, TakenSeat
from evenmatch.schemas.records import Backfill, Lobby, Ticket


class Seater:
    def __init__(self, book: Book, backfills: Backfills) -> None:
        self._book: Book = book
        self._backfills: Backfills = backfills
        self._siblings: list[Entry] = []  # the other tickets of the players just seated
        # The lobbies just seated that want more players, each with the backfill that it had.
        self._still_short: list[Any] = []

    def seat(
        self, record: Lobby | Backfill, entries: list[Entry], now: Any, events: Events
    ) -> None:
        """Call `Lifecycle.after_seating` once a run of lobbies has been seated."""
        book, lane = self._book, self._book.lane(entries[0])
        seats = self._take_seats(record.lobby_id, entries, lane.has_long_backlog(), now, events)
        teams = tuple([tuple(team.players) for team in record.teams])
        roles = None
        if lane.rules.roles is not None:
            roles = {p: role for team in record.teams for p, role in team.roles.items()}
        if isinstance(record, Lobby):
            events.lobbies.append(record)
            lobby = KnownLobby(
                record.lobby_id, record.queue, now, seats, teams, record.region, roles
            )
            book.lobbies.add(lobby)
        else:
            lobby = self._backfills.fill(record, entries[0], seats, events)
            lobby.teams, lobby.roles = teams, roles
        if record.shared:
            lobby.shared = {rule: tuple(values) for rule, values in record.shared.items()}
        settings = lane.rules.settings
        if settings.avoid_rematch_sec and len(teams) > 1:
            rivals = [list(team) for team in teams]
            book.memory.note_rivals(Rivalry(now + settings.avoid_rematch_sec, rivals), now)
        if settings.auto_backfill and entries[0].backfill is None:
            open_seats = sum([team.open_seats for team in record.teams])
            lobby.wanted = lobby.size() + open_seats if open_seats else 0
        if lobby.wanted:
            self._still_short.append((lobby, None if entries[0].backfill is None else entries[0]))
        for entry in entries:
            book.close(entry, now, True)
            if entry.shares_player:
                for player in entry.players:
                    self._siblings += book.held_by(player)

    def _take_seats(
        self, lobby_id: str, entries: list[Entry], frees_entries: bool, now: Any, events: Events
    ) -> tuple[TakenSeat, ...]:
        """A seat can keep its ticket's entry at no cost in time, or the ticket at half the size."""
        statuses: list[Any] = events.statuses
        waits: list[Any] = events.waits
        seats: list[Any] = []
        at: float = now
        for entry in entries:
            status = entry.status("matched", now, lobby_id)
            if entry.hold_ups is not None or entry.origin is not None:
                status, entry.hold_ups = with_obstacle(status, entry, at), None
            statuses.append(status)
            # As an abort would return it.
            entry.waited_sec, entry.at = max(at - entry.since, 0.0), None
            waits.append(entry.waited_sec)
            if entry.backfill is None:
                # The journal knows by its entry that a ticket is already stored.
                keeps_entry: bool = entry.is_stored or not frees_entries
                kept: Any = entry if keeps_entry else entry.ticket_with(entry.properties)
                seats.append(TakenSeat(kept, now, entry.origin))
        return tuple(seats)

    def learn_from(self, seated: list[Entry], now: float) -> None:
        lane = self._book.lane(seated[0])
        lane.estimates.learn(seated, now)
        lane.seated_at = now
        if lane.wait_target is not None:
            for entry in seated:
                if entry.is_leaving:
                    lane.learn_of_leaver(entry, now)
                elif entry.flexible is not None:
                    lane.learn_of(entry, now)

    def take_siblings(self) -> list[Entry]:
        siblings: list[Entry] = list(dict.fromkeys(self._siblings))
        self._siblings = []
        return [entry for entry in siblings if entry.state != ENDED]

    def take_backfills(self, now: float) -> list[Ticket]:
        """The matcher's own, for the lobbies that are still short."""
        short, self._still_short = self._still_short, []
        tickets = [self._backfills.own_ticket(lobby, after, now) for lobby, after in short]
        return [ticket for ticket in tickets if ticket is not None]
