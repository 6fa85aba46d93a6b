"""Backfill tickets as the matcher completes them, and those that it sends itself.

A backfill for a known lobby is kept as it was `asked`. What the search sees is made from that and
from the lobby's seats, anew whenever the roster changes or a seated ticket reaches a rung.
"""

from collections.abc import Collection, Sequence
from hashlib import blake2b
from math import inf
from typing import Any

from msgspec.structs import replace

from evenmatch.matcher.query.operands import Profile
from evenmatch.matcher.query.tree import ANYONE, Asker
from evenmatch.matcher.store.entry import AUTOMATIC, Entry
from evenmatch.matcher.store.states import ENDED, RESTING
from evenmatch.matcher.store.timers import EPSILON_SEC, Timers
from evenmatch.matcher.tickets import reasons
from evenmatch.matcher.tickets.book import Book
from evenmatch.matcher.tickets.events import Events
from evenmatch.matcher.tickets.reasons import Reason
from evenmatch.matcher.tickets.seats import KnownLobby, TakenSeat, without_players
from evenmatch.schemas.records import (
    MAX_NAME_CHARS,
    Backfill,
    BackfillRequest,
    RangeRung,
    StatusName,
    Ticket,
    TicketDetails,
)
from evenmatch.schemas.seated import still_seated

LAST_REVISION = 2**31 - 1
# Leaves room in a ticket's id for what goes round the lobby's.
_LONGEST_QUOTED_ID = MAX_NAME_CHARS - 48


class Backfills:
    def __init__(self, book: Book) -> None:
        self._book = book
        self._timers = Timers()
        self._next_rung_at: dict[Entry, float] = {}

    def next_due(self) -> float:
        return self._timers.next_due()

    def at_a_new_rung(self, now: float) -> list[Entry]:
        """The open backfills in whose lobby a seated ticket would now ask for something else."""
        reached = []
        for due, entries in self._timers.take(now):
            for entry in entries:
                if self._next_rung_at.get(entry) == due:
                    del self._next_rung_at[entry]
                    reached += [] if entry.state == ENDED else [entry]
        return reached

    def lobby_of(self, entry: Entry, now: float) -> KnownLobby:
        """One that the pool has not seated, or has forgotten, is known from now on."""
        assert entry.backfill is not None
        lobby: KnownLobby | None = self._book.lobbies.by_id.get(entry.backfill.lobby_id)
        if lobby is None:
            lobby = KnownLobby(entry.backfill.lobby_id, entry.terms.schedule.queue, now)
            self._book.lobbies.add(lobby)
        return lobby

    def admit(self, entry: Entry, now: float) -> tuple[StatusName, Reason] | None:
        """Bind a new backfill to those seated. Returns its ending, if it cannot be open."""
        request, book = entry.backfill, self._book
        assert request is not None
        known = book.lobbies.by_id.get(request.lobby_id) or KnownLobby(request.lobby_id, "", now)
        if not known.is_running():
            return "cancelled", reasons.lobby_ended(known.state)
        if fault := _revision_fault(request.revision, known.revision):
            return "rejected", Reason(reasons.BAD_REVISION, fault)
        gone = [player for player in entry.players if player in known.left or book.held_by(player)]
        if len(gone) == len(entry.players):
            return "cancelled", reasons.ALL_LEFT
        nameless = known.nameless
        if nameless and self._accounts_for_the_nameless(entry, known):
            known.nameless = ()
        if refusal := self.complete(entry, without_players(entry.ticket(), gone), now):
            known.nameless = nameless
            return "rejected", refusal
        lobby = self.lobby_of(entry, now)
        entry.leavers = tuple(dict.fromkeys([*gone, *lobby.left]))
        if not entry.is_automatic():
            self.stop_asking(lobby)  # Whoever sent it now says how many are wanted.
            self._take_roster(entry, lobby, now)
        return None

    def stop_asking(self, lobby: KnownLobby) -> None:
        lobby.wanted = 0
        self._book.lobbies.save(lobby)

    def fill(
        self, record: Backfill, request: Entry, joined: tuple[TakenSeat, ...], events: Events
    ) -> KnownLobby:
        lobby, now = self.lobby_of(request, record.at), record.at
        quoted: int = (request.backfill and request.backfill.revision) or 0
        lobby.revision = max(lobby.revision, quoted) + 1
        events.backfills.append(replace(record, revision=lobby.revision))
        if lobby.connection is not None:
            events.statuses += [seat.status("assigned", lobby, now) for seat in joined]
        self._book.lobbies.unseat(lobby, set(lobby.players()).difference(request.players))
        self._book.lobbies.touch(lobby, now)
        self._book.lobbies.seat_more(lobby, joined)
        return lobby

    def reopen(self, entry: Entry, now: float) -> Reason | None:
        """As `complete`, for a stored backfill."""
        lobby, asked = self.lobby_of(entry, now), entry.ticket()
        if lobby.teams is None:  # Format 1 stored them only in the ticket.
            self._take_roster(entry, lobby, now)
            lobby.wanted = asked.ranges[0].max if entry.is_automatic() and asked.ranges else 0
        return self.complete(entry, asked, now)

    def complete(self, entry: Entry, asked: Ticket, now: float) -> Reason | None:
        """Make `entry` stand for this ticket and for those seated. Else says why it cannot."""
        lobby = self.lobby_of(entry, now)
        if entry.is_automatic():
            most = max(self.most_players(lobby), len(asked.players) + 1)
            asked = replace(asked, ranges=(RangeRung(0.0, len(asked.players) + 1, most),))
        listed = set(asked.players)
        seats = [s for s in lobby.seats if s.bar != "untold" and not listed.isdisjoint(s.players())]
        is_bound = bool(seats) or entry.is_automatic()
        whole, next_rung_at = self._bound(asked, lobby, seats, now) if is_bound else (asked, inf)
        [read] = self._book.queues.intake.read([whole])
        if not isinstance(read, Entry):
            refusal: Reason = read.reason
            return refusal
        if entry.state == RESTING:
            self._book.lane(entry).wake(entry)
        entry.asked = asked if is_bound else None
        _stand_for(entry, read)
        if next_rung_at < self._next_rung_at.get(entry, inf):
            self._next_rung_at[entry] = next_rung_at
            self._timers.add(next_rung_at, entry)
        return None

    def most_players(self, lobby: KnownLobby) -> int:
        """As many as are wanted, if the teams that take strangers have room for them."""
        settings = self._book.queues.settings.queues.get(lobby.queue)
        if settings is None or not settings.lobby_size:
            return lobby.wanted
        alone = {p for seat in lobby.seats if not seat.as_sent().fill for p in seat.players()}
        room = [
            (shape.size or 0) - lobby.nameless.count(n) if alone.isdisjoint(team) else len(team)
            for n, (team, shape) in enumerate(zip(lobby.teams or (), settings.shapes))
        ]
        return min(lobby.wanted, sum(room))

    def _accounts_for_the_nameless(self, entry: Entry, lobby: KnownLobby) -> bool:
        """It lists them by name, or asks for players where only their seats could be free."""
        size = self._book.lane(entry).rules.settings.lobby_size or inf
        listed = set(entry.players).difference(lobby.left)
        return not listed.issubset(lobby.players()) or len(listed) + len(lobby.nameless) >= size

    def _beside_the_nameless(self, lobby: KnownLobby, request: BackfillRequest) -> set[str]:
        """The players of the teams that look short only because someone was erased."""
        settings = self._book.queues.settings.queues.get(lobby.queue)
        teams = zip(request.teams or (), settings.shapes if settings else ())
        return {
            player
            for n, (team, shape) in enumerate(teams)
            if len(team) < (shape.size or 0) <= len(team) + lobby.nameless.count(n)
            for player in team
        }

    def own_ticket(self, lobby: KnownLobby, after: Entry | None, now: float) -> Ticket | None:
        """For the players that a lobby lacks. It goes on from the backfill that was just filled."""
        most, table = self.most_players(lobby), self._book.lobbies
        moved_on = {
            p for seat in lobby.seats for p in seat.players() if table.has_sat_since(p, seat.at)
        }
        teams = lobby.teams or ()
        players = tuple(player for team in teams for player in team)
        if len(players) >= most or moved_on.issuperset(players):
            return None
        earlier = as_asked(after) if after and after.is_automatic() else None
        request = as_asked(after).backfill if after else None
        quoted = request.details if request else None
        ticket = Ticket(
            self._unused_id(lobby),
            players,
            "evenmatch",
            pool=self._book.pool,
            queue=lobby.queue,
            ranges=(RangeRung(0.0, len(players) + 1, most),),
            patience_sec=earlier.patience_sec if earlier else None,
            waited_sec=max(now - after.since, 0.0) if after and earlier else 0.0,
            backfill=BackfillRequest(
                lobby.lobby_id, teams, lobby.region, lobby.roles or None, lobby.revision, quoted
            ),
        )
        return without_players(ticket, moved_on)

    def _take_roster(self, entry: Entry, lobby: KnownLobby, now: float) -> None:
        """Who is where, by a backfill ticket. It may know of players who joined by other ways."""
        request = entry.backfill
        assert request is not None
        teams = self._book.lane(entry).rules.seats.teams_of(request, entry.players)
        lobby.queue, lobby.teams = entry.terms.schedule.queue, tuple(teams)
        lobby.region, lobby.roles = request.region, request.roles
        self._book.lobbies.touch(lobby, now)

    def _unused_id(self, lobby: KnownLobby) -> str:
        name = lobby.lobby_id
        if len(name) > _LONGEST_QUOTED_ID:
            name = blake2b(name.encode(), digest_size=12).hexdigest()
        ticket_id = first = f"{AUTOMATIC}{name}:{lobby.revision}"
        tries = 1
        while ticket_id in self._book.open or self._book.memory.has_ended(ticket_id):
            tries += 1
            ticket_id = f"{first}.{tries}"
        return ticket_id

    def _bound(
        self, asked: Ticket, lobby: KnownLobby, seats: list[TakenSeat], now: float
    ) -> tuple[Ticket, float]:
        """The ticket with what those seated asked for, and when one of them next asks otherwise."""
        request = asked.backfill
        assert request is not None
        details: list[TicketDetails] = []
        held = {p: role for p, role in (lobby.roles or {}).items() if p in asked.players}
        held |= request.roles or {}
        alone, next_rung_at = self._beside_the_nameless(lobby, request), inf
        for seat in seats:
            ticket = seat.as_sent()
            query, changes_at = self._query_reached(ticket, seat.at, now)
            next_rung_at = min(next_rung_at, changes_at)
            alone.update(() if ticket.fill else seat.players())
            staying = sum(player in asked.players for player in seat.players())
            seated = self._details(ticket, query, asked.queue, held, staying)
            details += still_seated([seated], seat.gone) if seat.gone else [seated]
        # What the sender quotes counts for the players whom the matcher did not seat.
        details += still_seated(request.details or (), _players_in(details))
        details = list(still_seated(details, _players_in(details).difference(asked.players)))
        for name, values in self._voted_for(lobby, asked).items():
            details = [_listing_only(each, name, values) for each in details]
        own_properties = {}
        if not asked.ticket_id.startswith(AUTOMATIC):
            own_properties, details = asked.properties, [_under(asked, each) for each in details]
        attributes = dict(asked.attributes or {})
        attributes |= {player: {"fill": False} for player in asked.players if player in alone}
        request = replace(
            request,
            region=request.region or lobby.region,
            roles=held or None,
            details=tuple(details),
        )
        properties = _in_common(details) | own_properties
        whole = replace(
            asked, properties=properties, attributes=attributes or None, backfill=request
        )
        return whole, next_rung_at

    def _voted_for(self, lobby: KnownLobby, asked: Ticket) -> dict[str, tuple[str, ...]]:
        """By attribute, what the lobby shared. A leaver's going must not open up other maps."""
        settings = self._book.queues.settings.queues.get(asked.queue)
        if settings is None or lobby.shared is None:
            return {}
        return {
            name: lobby.shared[rule]
            for rule, name in settings.rulebook.votes().items()
            if lobby.shared.get(rule) and name not in asked.properties
        }

    def _query_reached(self, ticket: Ticket, seated_at: float, now: float) -> tuple[str, float]:
        """The rung that it would be on had it kept waiting, and when it would reach the next."""
        query, since = "*", seated_at - ticket.waited_sec
        patience_sec = patience_of(ticket, self._book)
        for rung in ticket.queries:
            if rung.at_sec > patience_sec:
                break
            if since + rung.at_sec > now + EPSILON_SEC:
                return query, since + rung.at_sec
            query = rung.query or "*"
        return query, inf

    def _details(
        self, ticket: Ticket, query: str, queue: str, roles: dict[str, str], staying: int
    ) -> TicketDetails:
        """Each player counts in the role that they hold, and the party by those who stay."""
        skill, attributes = self._book.queues.rules[queue].skill, ticket.attributes or {}
        details = TicketDetails(
            ticket.ticket_id, ticket.players, None, ticket.properties, query, attributes
        )
        if not skill.ladder:
            return details
        ratings = {p: skill.rating_by(ticket, p, roles.get(p)) for p in ticket.players}
        return replace(details, ratings=ratings, party_bonus=skill.party_bonus(staying))


def as_asked(backfill: Entry) -> Ticket:
    return backfill.asked or backfill.ticket()


def patience_of(ticket: Ticket, book: Book) -> float:
    """With no end for a ticket whose queue is gone, which is refused for that."""
    if ticket.patience_sec is not None:
        return ticket.patience_sec
    known = book.queues.settings.queues
    queues = [known[name] for name in ticket.queues or (ticket.queue,) if name in known]
    return max((queue.patience_sec for queue in queues), default=inf)


def _revision_fault(quoted: int | None, last: int) -> str | None:
    if quoted is not None and quoted < last:
        return f"backfill.revision {quoted} is older than the last fill, {last}"
    if LAST_REVISION in (quoted, last):
        return f"the lobby is at revision {LAST_REVISION}, and a fill can have no higher"
    return None


def _stand_for(entry: Entry, read: Entry) -> None:
    entry.players, entry.owner, entry.backfill = read.players, read.owner, read.backfill
    entry.terms, entry.properties, entry.values = read.terms, read.properties, read.values
    entry.ratings, entry.rating, entry.roles = read.ratings, read.rating, read.roles
    entry.attributes, entry.seated = read.attributes, read.seated
    entry.role_ratings = read.role_ratings
    described = {player for profile, _ in read.seated for player in profile.players}
    if entry.asked is not None and not described.issuperset(entry.players):
        # Joiners' block lists must also see the players of whom nothing else is known.
        rest = Profile(read.properties)
        rest.players = tuple(player for player in entry.players if player not in described)
        rest.rating = read.rating
        entry.seated += ((rest, Asker(ANYONE, ())),)


def _players_in(details: Collection[TicketDetails]) -> set[str]:
    return {player for each in details for player in each.players}


def _listing_only(seated: TicketDetails, name: str, values: tuple[str, ...]) -> TicketDetails:
    """As attributes, which rules read in place of properties and queries do not read."""
    attributes = dict(seated.attributes)
    for player in seated.players:
        own = attributes.get(player, {})
        listed = own.get(name, seated.properties.get(name))
        if isinstance(listed, list | tuple) and set(listed) > set(values):
            attributes[player] = own | {name: values}
    return replace(seated, attributes=attributes)


def _under(asked: Ticket, seated: TicketDetails) -> TicketDetails:
    """What a backfill says of its lobby and its players is newer than what their tickets said."""
    attributes = dict(seated.attributes)
    for player in seated.players:
        if newer := (asked.attributes or {}).get(player):
            attributes[player] = attributes.get(player, {}) | newer
    return replace(seated, properties=seated.properties | asked.properties, attributes=attributes)


def _in_common(details: Sequence[TicketDetails]) -> dict[str, Any]:
    """For the index to go by. A value that differs becomes a list, which rules no one out there."""
    common: dict[str, Any] = {}
    for name, value in details[0].properties.items() if details else ():
        values = [each.properties.get(name) for each in details]
        if None not in values:
            common[name] = value if values.count(value) == len(values) else ()
    return common
