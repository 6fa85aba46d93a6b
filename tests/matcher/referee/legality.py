"""Legality: is each lobby allowed, was a legal one left, and does each ticket end as it should?

The referee plays records into a matcher, keeps its own account of who waits, and judges every
event. Which of the legal lobbies is preferred is for a policy to say: see policy.py.
"""

from collections import Counter, defaultdict
from dataclasses import replace
from itertools import count
from math import inf

from pytest import approx

from evenmatch import Matcher
from evenmatch.schemas.records import ENDINGS
from tests.matcher.helpers import settings_of
from tests.matcher.referee.judge import Judge, Waiting


class Referee:
    """`leftovers` looks for a legal lobby among those left, which is too slow for a large pool."""

    def __init__(self, queues, limits=None, policy=None, leftovers=True, matcher=None):
        self.queues, self.policy, self.leftovers = queues, policy, leftovers
        self.matcher = Matcher(settings_of(queues, limits)) if matcher is None else matcher
        self.open, self.endings, self.proposals = {}, {}, {}
        self.ratings, self.leans = {}, {}
        self._seated_in, self._have_left = defaultdict(list), set()
        self.tally = Counter()
        self._order = count()

    def send(self, record, now):
        events = self.matcher.apply(record, now)
        kind = record.get("type", "ticket")
        if kind == "ticket":
            self._admit(record, now)
        elif kind == "rating":
            self.ratings[record["player"]] = record["rating"]
        elif kind == "form":
            self.leans[record["player"]] = record["hot"] - record["cold"]
        for lobby in (*events.backfills, *events.lobbies):
            assert kind == "ready" and record["accept"]
            judge, group = self.proposals[record["ticket_id"]]
            self._check_record(judge, group, lobby)
        refused = [status for status in events.statuses if status.code == "used_id"]
        is_over = kind == "ticket" and record["ticket_id"] in self._have_left
        assert [status.ticket_id for status in refused] == [record.get("ticket_id")] * is_over
        self._note(events, refused)
        if kind == "cancel":
            assert record["ticket_id"] not in self.open
        return events

    def sweep(self, now):
        events = self.matcher.sweep(now)
        judges = {name: Judge(q, self.ratings, self.leans, now) for name, q in self.queues.items()}
        # Failed ready checks and tickets long past their patience end before the search.
        early = [
            status
            for status in events.statuses
            if status.status in ("cancelled", "queued")
            or (status.status == "expired" and now > self._deadline(status.ticket_id) + 5)
        ]
        self._note_statuses(early)
        groups = self._groups(events)
        for group in groups.values():
            assert len({ticket.queue for ticket in group}) == 1, f"queues are mixed in {group}"
            assert judges[group[0].queue].is_legal(group), f"illegal lobby {group}"
            assert set(group) <= set(self._free()), f"a held ticket is in {group}"
        seats = [p for group in groups.values() for t in group if not t.backfill for p in t.players]
        assert len(seats) == len(set(seats)), "a player has two seats"
        for lobby in (*events.backfills, *events.lobbies):
            self._check_record(judges[lobby.queue], groups[lobby.lobby_id], lobby)
        if self.policy:
            self.tally += self.policy.check_sweep(judges, self._free(), list(groups.values()))
        if self.leftovers:
            self._check_leftovers(judges, list(groups.values()))
        for status in events.statuses:
            if status.status == "proposed":
                self.proposals[status.ticket_id] = judges[status.queue], groups[status.lobby_id]
            elif status.status == "expired" and status not in early:
                assert now >= self._deadline(status.ticket_id), f"{status.ticket_id} expired early"
        self._note(events, early)
        assert [t for t in self._free() if now >= self._deadline(t.ticket_id)] == []
        assert {each.ticket.ticket_id for each in self.matcher.waiting()} == set(self.open)
        return events

    def _admit(self, fields, now):
        if fields["ticket_id"] in self.open.keys() | self.endings.keys():
            return
        since = min(fields.get("at", now), now) - fields.get("waited_sec", 0)
        ticket = Waiting(fields, since, next(self._order), tuple(fields["players"]))
        self.open[ticket.ticket_id] = ticket

    def _drop_leavers(self):
        queued = {p for t in self.open.values() if not t.backfill for p in t.players}
        for ticket in list(self.open.values()):
            if ticket.backfill and not queued.isdisjoint(ticket.players):
                stayed = tuple(player for player in ticket.players if player not in queued)
                self.open[ticket.ticket_id] = replace(ticket, players=stayed)

    def _deadline(self, ticket_id):
        ticket = self.open[ticket_id]
        return ticket.since + Judge(self.queues[ticket.queue], {}, {}, 0).patience(ticket)

    def _note(self, events, noted=()):
        seats = [self.open[t] for e in (*events.lobbies, *events.backfills) for t in e.tickets]
        for lobby in (*events.lobbies, *events.backfills):
            self._note_seats(lobby)
        self._note_statuses([status for status in events.statuses if status not in noted])
        assert all(self.endings.get(ticket.ticket_id) == "matched" for ticket in seats)
        seated = {player for ticket in seats for player in ticket.players}
        for ticket in self.open.values():
            assert ticket.backfill or seated.isdisjoint(ticket.players), f"{ticket} is still open"
        self._drop_leavers()

    def _note_seats(self, lobby):
        """A ticket has left once its lobby is filled from a roster with none of its players."""
        playing = {player for team in lobby.teams for player in team.players}
        seated = self._seated_in[lobby.lobby_id]
        self._have_left |= {each.ticket_id for each in seated if playing.isdisjoint(each.players)}
        seated += [self.open[ticket_id] for ticket_id in lobby.tickets]

    def _note_statuses(self, statuses):
        for status in statuses:
            assert status.ticket_id not in self.endings, f"{status.ticket_id} has already ended"
            self.tally[status.status] += 1
            if status.status in ENDINGS:
                self.endings[status.ticket_id] = status.status
                del self.open[status.ticket_id]
            if status.status != "proposed":
                self.proposals.pop(status.ticket_id, None)

    def _groups(self, events):
        groups = defaultdict(list)
        for status in events.statuses:
            if status.status in ("matched", "proposed"):
                groups[status.lobby_id].append(self.open[status.ticket_id])
        return {
            lobby_id: tuple(sorted(group, key=lambda ticket: ticket.place_in_line))
            for lobby_id, group in groups.items()
        }

    def _free(self):
        """The open tickets that no ready check holds, in the order of service."""
        held = [self.open[ticket_id] for ticket_id in self.proposals]
        return sorted(without(self.open.values(), held), key=lambda ticket: ticket.place_in_line)

    def _check_leftovers(self, judges, groups):
        left = without(self._free(), [ticket for group in groups for ticket in group])
        for n, anchor in enumerate(left):
            missed = next(judges[anchor.queue].lobbies(anchor, company(anchor, left[n:])), None)
            assert missed is None, f"a legal lobby was left: {missed}"

    def _check_record(self, judge, group, lobby):
        joiners = group[1:] if group[0].backfill else group
        self.tally["backfill" if group[0].backfill else "lobby"] += 1
        assert sorted(lobby.tickets) == sorted(ticket.ticket_id for ticket in joiners)
        assert [detail.ticket_id for detail in lobby.details] == lobby.tickets
        assert 0 <= lobby.quality <= 1
        owners = {player: ticket for ticket in group for player in ticket.players}
        teams = [[(owners[player], player) for player in team.players] for team in lobby.teams]
        splits = list(judge.splits(group))
        assert [set(t) for t in teams] in [[set(t) for t in split] for split in splits], "bad split"
        for team, record in zip(teams, lobby.teams):
            if team:
                rating = approx(judge.strength(team), abs=0.01) if judge.is_rated else None
                assert record.rating == rating
            if seats := judge.queue.get("roles"):
                roles = [record.roles[player] for _, player in team]
                assert Counter(roles) <= Counter(seats)
                assert judge.role_cost(team, roles) < inf, "a player has a role they did not list"
        self._check_region(judge, group, lobby.region)
        if self.policy:
            self.policy.check_lobby(judge, group, teams, lobby)

    def _check_region(self, judge, group, region):
        if group[0].backfill:
            assert region == group[0].backfill.get("region")
        elif regions := judge.regions(group):
            assert region in regions
        else:
            assert region is None


def without(tickets, taken):
    """The tickets that are not taken, and have no player who is."""
    players = {player for ticket in taken if not ticket.backfill for player in ticket.players}
    return [t for t in tickets if t not in taken and (t.backfill or players.isdisjoint(t.players))]


def company(anchor, line):
    return [t for t in line if t is not anchor and t.queue == anchor.queue and not t.backfill]
