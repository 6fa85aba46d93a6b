"""The lobbies that a pool has seated, by id, ticket and player.

A lobby keeps its seats while it runs, packed small once it is too old to abort. When it ends it
keeps only its state and who played. It is forgotten `limits.ticket_memory_sec` after it last
changed.
"""

from collections import deque
from math import inf
from typing import Any

from evenmatch.matcher.tickets.seats import KnownLobby, TakenSeat, teams_without
from evenmatch.schemas.limits import Limits
from evenmatch.schemas.records import LobbyState

# A server that never ends keeps only this many of its latest leavers, and of its leaves' ids.
MOST_LEAVERS = 256
# The running lobbies of all a matcher's pools. An id that a backfill chose may be in several.
PoolsByLobby = dict[str, tuple[str, ...]]


class LobbyTable:
    def __init__(self, pool: str, running: PoolsByLobby, limits: Limits, journal: bool) -> None:
        self.by_id: dict[str, Any] = {}
        self._of_ticket: dict[str, Any] = {}
        # Few seats are ever asked for by a ticket's id, so new lobbies wait here until one is.
        self._not_by_ticket: dict[str, Any] = {}
        self.seat_of: dict[str, Any] = {}  # each player's latest, in a running lobby
        # With a journal: the ids of the lobbies changed since it was last taken.
        self.changed: dict[str, None] | None = {} if journal else None
        self._played_at: dict[str, Any] = {}  # when each took the latest seat that they gave up
        self._by_age: deque[tuple[float, str]] = deque()
        self._unpacked: deque[tuple[float, str]] = deque()
        self._abort_sec: float = min(limits.abort_sec, limits.ticket_memory_sec)
        self._window_sec: float = limits.ticket_memory_sec
        self._running: dict[str, tuple[str, ...]] = running
        self._here: tuple[str, ...] = (pool,)

    def next_due(self) -> float:
        due: float = self._by_age[0][0] + self._window_sec if self._by_age else inf
        return due

    def has_sat_since(self, player: str, at: float) -> bool:
        seat = self.seat_of.get(player)
        return bool((seat is not None and seat.at > at) or self._played_at.get(player, -inf) > at)

    def by_ticket(self) -> dict[str, Any]:
        """The running lobbies, by each id that means one of their seats."""
        for lobby in self._not_by_ticket.values():
            self._index_ids(lobby, lobby.seats)
        self._not_by_ticket = {}
        return self._of_ticket

    def seat_meant_by(self, ticket_id: str) -> TakenSeat | None:
        lobby: KnownLobby | None = self.by_ticket().get(ticket_id)
        for seat in () if lobby is None else lobby.seats:
            if ticket_id in seat.ids():
                return seat
        return None

    def add(self, lobby: KnownLobby) -> None:
        self.by_id[lobby.lobby_id] = lobby
        aged = (lobby.at, lobby.lobby_id)
        self._by_age.append(aged)
        self._unpacked.append(aged)
        self._index_players(lobby.seats)
        self._not_by_ticket[lobby.lobby_id] = lobby
        self._start_running(lobby)
        self.save(lobby)

    def reopen(self, lobbies: list[KnownLobby]) -> None:
        """Take stored lobbies back."""
        for lobby in lobbies:
            self.by_id[lobby.lobby_id] = lobby
            self._index_played(lobby.played)
            if lobby.is_running():
                self._start_running(lobby)
        self._by_age = deque(sorted([(lobby.at, lobby.lobby_id) for lobby in lobbies]))
        self._unpacked = self._by_age.copy()
        seats = [(seat, lobby) for lobby in lobbies for seat in lobby.seats]
        for _, n in sorted([(seats[n][0].at, n) for n in range(len(seats))]):
            self._index_players((seats[n][0],))
            self._index_ids(seats[n][1], (seats[n][0],))

    def keep(self, lobby: KnownLobby, now: float) -> None:
        """Count its age from now."""
        if now > lobby.at:
            lobby.at = now
            self._by_age.append((lobby.at, lobby.lobby_id))

    def save(self, lobby: KnownLobby) -> None:
        if self.changed is not None:
            self.changed[lobby.lobby_id] = None

    def touch(self, lobby: KnownLobby, now: float) -> None:
        self.keep(lobby, now)
        self.save(lobby)

    def seat_more(self, lobby: KnownLobby, seats: tuple[TakenSeat, ...]) -> None:
        lobby.seats += seats
        self._index_players(seats)
        self.by_ticket()  # Of two seats with one id, the later counts.
        self._index_ids(lobby, seats)
        self._unpacked.append((lobby.at, lobby.lobby_id))
        joined = {player for seat in seats for player in seat.ticket.players}
        lobby.left = tuple([player for player in lobby.left if player not in joined])

    def unseat(self, lobby: KnownLobby, gone: set[str]) -> None:
        """A ticket keeps its seat, and its say, while any of its players stays."""
        played: list[Any] = []
        kept: list[Any] = []
        for seat in lobby.seats:
            leaving = [player for player in seat.players() if player in gone]
            self._free_players(seat, leaving)
            played += [(player, seat.at) for player in leaving]
            seat.gone += tuple(leaving)
            if seat.players():
                kept.append(seat)
            else:
                self._free_ids(lobby, seat)
        self._index_played(played)
        everyone = (*lobby.played, *played)
        self._forget_played(everyone[:-MOST_LEAVERS])
        lobby.seats, lobby.played = tuple(kept), everyone[-MOST_LEAVERS:]
        if lobby.teams is not None:
            lobby.teams = teams_without(lobby.teams, gone)
        if lobby.roles is not None:
            lobby.roles = {each: role for each, role in lobby.roles.items() if each not in gone}

    def end(self, lobby: KnownLobby, state: LobbyState, now: float) -> None:
        ended = KnownLobby(lobby.lobby_id, lobby.queue, lobby.at, state=state)
        ended.leave_ids = lobby.leave_ids
        self._stop_running(lobby)
        if state == "finished":
            # An abort of an earlier lobby must not return those who have played here since.
            played = [(player, seat.at) for seat in lobby.seats for player in seat.players()]
            ended.played, ended.left = (*lobby.played, *played), lobby.left
            self._index_played(played)
        else:
            self._forget_played(lobby.played)
        self.by_id[lobby.lobby_id] = ended
        self.touch(ended, now)

    def forget(self, now: float, asking: dict[str, Any]) -> None:
        """A lobby that is `asking` for players stays."""
        while self._unpacked and self._unpacked[0][0] + self._abort_sec < now:
            lobby = self.by_id.get(self._unpacked.popleft()[1])
            for seat in () if lobby is None else lobby.seats:
                seat.pack()
        while self.next_due() <= now:
            at, lobby_id = self._by_age.popleft()
            lobby = self.by_id.get(lobby_id)
            if lobby is None or lobby.at > at:
                continue
            if lobby_id in asking and now > at:
                self.touch(lobby, now)
                continue
            del self.by_id[lobby_id]
            if lobby.is_running():
                self._stop_running(lobby)
            self._forget_played(lobby.played)
            self.save(lobby)

    def forget_player(self, player: str) -> None:
        self.seat_of.pop(player, None)
        self._played_at.pop(player, None)

    def _index_players(self, seats: tuple[Any, ...]) -> None:
        for seat in seats:
            for player in seat.players() if seat.gone else seat.ticket.players:
                self.seat_of[player] = seat

    def _index_ids(self, lobby: KnownLobby, seats: tuple[Any, ...]) -> None:
        for seat in seats:
            for ticket_id in _ids_of(seat):
                self._of_ticket[ticket_id] = lobby

    def _start_running(self, lobby: KnownLobby) -> None:
        pools = self._running.setdefault(lobby.lobby_id, self._here)
        if pools is not self._here:
            self._running[lobby.lobby_id] = pools + self._here

    def _stop_running(self, lobby: KnownLobby) -> None:
        self._not_by_ticket.pop(lobby.lobby_id, None)
        pools = self._running.pop(lobby.lobby_id)
        if len(pools) > 1:
            self._running[lobby.lobby_id] = tuple(
                [pool for pool in pools if pool not in self._here]
            )
        for seat in lobby.seats:
            self._free_players(seat, seat.ticket.players)
            self._free_ids(lobby, seat)

    def _free_players(self, seat: TakenSeat, players: Any) -> None:
        for player in players:
            if self.seat_of.get(player) is seat:
                del self.seat_of[player]

    def _free_ids(self, lobby: KnownLobby, seat: TakenSeat) -> None:
        for ticket_id in _ids_of(seat):
            if self._of_ticket.get(ticket_id) is lobby:
                del self._of_ticket[ticket_id]

    def _index_played(self, played: Any) -> None:
        for player, at in played:
            if at > self._played_at.get(player, -inf):
                self._played_at[player] = at

    def _forget_played(self, played: Any) -> None:
        for player, at in played:
            if self._played_at.get(player, inf) <= at:
                del self._played_at[player]


def _ids_of(seat: TakenSeat) -> tuple[str, ...]:
    return (seat.ticket.ticket_id,) if seat.origin is None else seat.ids()
