# Twins for matcher/tickets/lifecycle.py, book.py and memory.py.

cdef double RECENT_SEC, STRAGGLER_SEC
from evenmatch.matcher.tickets.lifecycle import STRAGGLER_SEC
from evenmatch.matcher.waits import RECENT_SEC


def Lifecycle_admit(self, list entries, now, events):
    cdef Entry entry
    cdef tuple held
    book, memory, limits = self.book, self._memory, self._limits
    cdef dict open_tickets = book.open, holders = book.holders, rosters = book.rosters
    cdef dict changed = book.changed, parties = book.parties, seated_at = memory.seated_at
    cdef set ended = memory.ended, cancelled = memory.cancelled, asked = self.checks.asked
    cdef list statuses = events.statuses, arrivals = None
    cdef Py_ssize_t most_open = limits.pool_tickets, most_held = limits.tickets_per_player
    cdef long long order = self.next_order
    cdef Status status, queued = Status(None, None, None, None, None, now, "queued")
    cdef dict averages = None
    cdef bint is_simple, is_rated = False
    cdef double waited
    self.next_order = order + len(entries)
    queue = estimates = None
    if ended:  # Or no wait has been learnt yet.
        fetch_first_queries(entries)
    for entry in entries:
        order += 1
        ticket_id = entry.ticket_id
        if (ended and ticket_id in ended) or ticket_id in open_tickets:
            continue
        made = now if entry.at is None or <double>entry.at > <double>now else entry.at
        entry.since = made - entry.waited_sec if <double>entry.waited_sec else made
        entry.order = order
        # With none of these, `_reconcile` has nothing to do.
        is_simple = not (
            entry.backfill is not None
            or len(open_tickets) >= most_open
            or (cancelled and ticket_id in cancelled)
        )
        for player in entry.players:
            held = holders.get(player)
            if (
                (held is not None and len(held) >= most_held)
                or (rosters and player in rosters)
                or (asked and player in asked)
                or (seated_at and player in seated_at and made <= seated_at[player] + STRAGGLER_SEC)
            ):
                is_simple = False
        if is_simple:
            enter(entry, open_tickets, holders, parties, changed)
        elif self._reconcile(entry, made, now, events):
            book.enter(entry)
        else:
            continue
        if entry.queue is not queue and entry.queue != queue:
            queue = entry.queue
            lane = book.lanes[queue]
            arrivals, estimates, is_rated = lane.arrivals, lane.estimates, lane.rules.ladder
            averages = estimates.averages
        arrivals.append(entry)
        waited = <double>now - <double>entry.since
        status = status_of(entry, queued)
        if waited:
            status.waited_sec = waited
        if averages:
            status.estimated_wait_sec = estimate(estimates, averages, is_rated, entry, now)
        statuses.append(status)


cdef estimate(estimates, dict averages, bint is_rated, Entry entry, now):
    if is_rated or entry.roles or entry.pings or entry.backfill is not None:
        return estimates.estimate(entry, now)
    party, queries = (len(entry.players), None), entry.terms.queries
    query = (<QueryRung?>queries[0]).query if queries else ""
    found = recent(averages, (party, None, None, query), now)
    if found is None:
        found = recent(averages, (party, None, None), now)
    if found is None:
        return estimates.estimate(entry, now)
    return <double><long long>(<double>found * 10 + 0.5) / 10


cdef inline recent(dict averages, tuple group, double now):
    found = <tuple>averages.get(group)
    return None if found is None or now - <double>found[1] > RECENT_SEC else found[0]


cdef enter(Entry entry, dict open_tickets, dict holders, dict parties, dict changed):
    cdef tuple held, alone = untracked((entry,))
    open_tickets[entry.ticket_id] = entry
    for player in entry.players:
        held = holders.setdefault(player, alone)
        if held is not alone:
            holders[player] = untracked(held + alone)
            entry.shares_player = (<Entry?>held[0]).shares_player = True
    if entry.party_id is not None:
        (<dict?>parties.setdefault(entry.party_id, {}))[entry] = None
    if changed is not None:
        changed.setdefault(entry.ticket_id, False)


def Book_close(self, list entries, now):
    cdef Py_ssize_t index
    cdef Entry entry
    cdef dict open_tickets = self.open, holders = self.holders, changed = self.changed, party
    cdef dict parties = self.parties
    cdef list ids = []
    for index in range(len(entries)):
        entry = entry_at(entries, index)
        if entry.state is RESTING:
            self.lanes[entry.queue].resting.remove(entry)
        entry.state = ENDED
        del open_tickets[entry.ticket_id]
        if entry.party_id is not None:
            party = parties[entry.party_id]
            del party[entry]
            if not party:
                del parties[entry.party_id]
        if entry.backfill is not None:
            self._close_backfill(entry.backfill.lobby_id)
        else:
            for player in entry.players:
                held = holders.pop(player, None)
                if held is not None and len(<tuple?>held) > 1:
                    holders[player] = tuple([each for each in <tuple>held if each is not entry])
        ids.append(entry.ticket_id)
        if changed is not None:
            changed.setdefault(entry.ticket_id, True)
    if ids:
        self.memory.end(ids, now)


def Book_release(self, list entries):
    cdef Entry entry
    cdef dict holders = self.holders, others = {}
    for entry in entries:
        if entry.shares_player:
            for player in entry.players:
                for other in <tuple?>holders.pop(player):
                    if other is not entry:
                        others[other] = None
    return list(others)


def Lifecycle_announce(self, list records, list parts, now, events):
    cdef Entry entry
    cdef list entries, seats, notes = []
    cdef list statuses = events.statuses, waits = events.waits, lobbies = events.lobbies
    cdef Py_ssize_t number
    for number, record in enumerate(records):
        entries, lobby_id = parts[number], record.lobby_id
        seats = untracked(statuses_of(entries, "matched", now, lobby_id, None))
        statuses.extend(seats)
        for entry in entries:
            waits.append(<double>now - <double>entry.since)
        if type(record) is Lobby:
            lobbies.append(record)
            notes.append(LobbyNote(lobby_id, seats))
        else:
            notes.append(self._fill(record, entries[0], seats[1:], events))
    return notes


def Memory_index(self, list notes):
    cdef LobbyNote note
    cdef Status seat
    cdef dict lobbies = self.lobbies, seated_at = self.seated_at
    cdef bint is_new
    for note in notes:
        is_new = note.lobby_id not in lobbies
        lobbies[note.lobby_id] = note
        for seat in note.seats:
            for player in seat.players:
                if is_new or player not in seated_at or seated_at[player] < seat.at:
                    seated_at[player] = seat.at
