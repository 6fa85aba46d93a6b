"""A referee for tickets with `queues`, who goes by the matcher's statuses and by the judge.

Which queue a ticket is held for is the matcher's affair. But once any hold must have run out, no
legal lobby may be left in any of its queues.
"""

from collections import Counter, defaultdict
from dataclasses import replace
from itertools import count
from math import inf

from evenmatch import Matcher
from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.records import ENDINGS
from tests.matcher.helpers import settings_of, stored_text
from tests.matcher.referee.judge import Judge, Waiting

HOLD_SEC = 30


def queues_of(fields):
    return fields.get("queues") or [fields["queue"]]


def takes(name, queue, fields):
    """Whether the queue would take this as a ticket of its own, and could ever seat it."""
    plain = {key: value for key, value in fields.items() if key != "queues"} | {"queue": name}
    try:
        Matcher(settings_of({name: queue})).check(plain)
    except RecordError:
        return False
    judge = Judge(queue, {}, {}, inf)
    return judge.regions([Waiting(fields, 0, 0, ())]) != set()


class SeveralQueuesReferee:
    def __init__(self, queues, matcher_class=Matcher):
        self.queues, self.now, self._matcher_class = queues, 0, matcher_class
        self.matcher, self.stored = matcher_class(settings_of(queues), journal=True), {}
        self.sent, self.open, self.endings = {}, {}, {}
        self.searches = {}  # by open ticket, the queues that it was last told that it is in
        self.proposals, self.running = {}, set()
        self.offences, self.cools_until = defaultdict(list), defaultdict(float)
        self.tally, self._order, self._backs_off_until = Counter(), count(), {}

    def send(self, record):
        if "type" not in record:
            self.sent.setdefault(record["ticket_id"], record)
        if record.get("type") == "abort":
            self.running.discard(record["lobby_id"])
        self._hear(self.matcher.apply(record, self.now))
        if record.get("type") == "cancel":
            assert record["ticket_id"] not in self.open

    def erase(self, player):
        self._hear(self.matcher.erase(player, self.now))
        self.offences.pop(player, None), self.cools_until.pop(player, None)
        self.tally["erased"] += 1
        self._store()
        assert not [each for each in self.stored.values() if f'"{player}"' in stored_text(each)]

    def take_up(self, queues, by_restart):
        self.queues = queues
        if by_restart:
            return self.restart()
        self._hear(self.matcher.take_up(settings_of(queues), None, self.now))

    def restart(self):
        self._store()
        self.matcher = self._matcher_class(settings_of(self.queues), journal=True)
        self.matcher.restore(self.stored, self.now)
        self._hear(self.matcher.add_many([], self.now))

    def sweep(self, now):
        self.now = now
        self._hear(self.matcher.sweep(now))
        assert {each.ticket.ticket_id for each in self.matcher.waiting()} == set(self.open)
        asked = {player for each in self.proposals for player in self.open[each].players}
        free = [ticket for ticket in self.open.values() if asked.isdisjoint(ticket.players)]
        for ticket in free:
            queues = self.searches[ticket.ticket_id]
            assert all(now < self._deadline(ticket, name) for name in queues), f"{ticket} is late"
        for name, queue in self.queues.items():
            if not (queue.get("paused") or queue.get("target_wait_sec")):
                self._check_leftovers(name, [each for each in free if self._is_in(name, each)])

    def _store(self):
        changes = self.stored | dict(self.matcher.take_changes())
        self.stored = {key: value for key, value in changes.items() if value}

    def _judge(self, name):
        return Judge(self.queues[name], {}, {}, self.now)

    def _deadline(self, ticket, name):
        return ticket.since + self._judge(name).patience(ticket)

    def _is_in(self, name, ticket):
        queues = self.searches[ticket.ticket_id]
        sits_out_until = max(self.cools_until[player] for player in ticket.players)
        if max(sits_out_until, self._backs_off_until.get(ticket.ticket_id, 0)) > self.now:
            return False
        longest = max(self.queues[each].get("target_wait_sec", HOLD_SEC) for each in queues)
        patience = min(self._deadline(ticket, each) for each in queues) - ticket.since
        is_let_in = len(queues) == 1 or self.now - ticket.since >= min(longest, patience / 2)
        return name in queues and is_let_in

    def _check_leftovers(self, name, left):
        self.tally["left in several queues"] += sum(bool(each.queues) for each in left)
        for n, anchor in enumerate(left):
            missed = next(self._judge(name).lobbies(anchor, left[n + 1 :]), None)
            assert missed is None, f"a legal lobby was left in {name}: {missed}"

    def _hear(self, events):
        groups = defaultdict(list)
        for status in events.statuses:
            if status.code == "used_id":
                continue
            assert status.ticket_id not in self.endings, f"{status.ticket_id} has already ended"
            self.tally[status.status] += 1
            if status.status == "queued":
                self._note_queued(status)
            elif status.status in ("proposed", "matched"):
                self._note_offer(status, groups)
            if status.status in ENDINGS:
                self._note_ending(status)
        for (name, _), group in groups.items():
            assert not self.queues[name].get("paused")
            assert self._judge(name).is_legal(tuple(group)), f"illegal lobby {group} in {name}"
        offered = [p for group in groups.values() for ticket in group for p in ticket.players]
        assert len(offered) == len(set(offered)), "a player has two seats"
        assert all(self.cools_until[player] <= self.now for player in offered)
        seated = {p for lobby in events.lobbies for team in lobby.teams for p in team.players}
        assert all(seated.isdisjoint(ticket.players) for ticket in self.open.values())
        self.running.update(lobby.lobby_id for lobby in events.lobbies)

    def _note_queued(self, status):
        ticket_id, since = status.ticket_id, self.now - (status.waited_sec or 0)
        if ticket_id not in self.open:
            fields = self.sent[ticket_id if ticket_id in self.sent else status.stands_for[-1]]
            for name in ("ratings", "roles"):
                kept = {p: v for p, v in fields.get(name, {}).items() if p in status.players}
                fields = fields | {name: kept}
            fields |= {"ticket_id": ticket_id, "players": status.players}
            self.open[ticket_id] = Waiting(fields, since, next(self._order), status.players)
            self.tally["returned with its queues"] += bool(status.replaces and status.searches)
            self._backs_off_until[ticket_id] = self.now + 30 if status.replaces else 0
        elif status.replaces:  # It takes over the wait of an aborted ticket.
            self.open[ticket_id] = replace(self.open[ticket_id], since=since)
        self.proposals.pop(ticket_id, None)
        ticket = self.open[ticket_id]
        assert [each.queue for each in status.searches] == (ticket.queues or [])
        entered = [each.queue for each in status.searches if each.code in (None, "paused")]
        self.searches[ticket_id] = entered or [ticket.queue]
        assert status.queue == self.searches[ticket_id][0]
        for search in status.searches:
            self.tally[f"search {search.code}"] += 1
            if search.code in ("invalid", None) and status.code != "check_failed":
                is_taken = takes(search.queue, self.queues[search.queue], ticket.fields)
                assert is_taken == (search.code is None), f"{search} is wrong of {ticket}"

    def _note_offer(self, status, groups):
        offer, ticket = (status.queue, status.lobby_id), self.open[status.ticket_id]
        assert status.queue in queues_of(ticket.fields)
        if status.ticket_id in self.proposals:
            assert self.proposals[status.ticket_id] == offer, f"{ticket} is in two ready checks"
            return
        groups[offer].append(ticket)
        self.tally["not its favourite"] += status.queue != queues_of(ticket.fields)[0]
        if status.status == "proposed":
            self.proposals[status.ticket_id] = offer

    def _note_ending(self, status):
        self.endings[status.ticket_id] = status.status
        self.proposals.pop(status.ticket_id, None)
        ticket = self.open.pop(status.ticket_id, None)
        if status.status == "expired" and ticket:
            queues = [each for each in self.searches[status.ticket_id] if each in self.queues]
            assert all(self.now >= self._deadline(ticket, name) for name in queues), "too early"
        for player in set(status.at_fault).intersection(status.players):
            cooldowns = self.queues[status.queue].get("cooldown_sec")
            if cooldowns:
                self.offences[player].append(self.now)
                until = self.now + cooldowns[: len(self.offences[player])][-1]
                self.cools_until[player] = max(self.cools_until[player], until)
                assert (status.cools_until or 0) >= until
