"""Random pools of flexible tickets, with all that can befall them, against the referee."""

import pytest

from evenmatch import Matcher
from tests.matcher.referee.pools import Pool
from tests.matcher.referee.several_queues import SeveralQueuesReferee
from tests.matcher.test_properties import SEEDS, for_each_seed

NAMES = ["a", "b", "c"]


class FlexiblePool(Pool):
    def __init__(self, seed):
        super().__init__(seed, rules=True)
        self.queues = {name: self.drawn_queue() for name in NAMES}
        self.erased = set()

    def drawn_queue(self):
        queue = self._queue() | {"share": self.pick([0, 1, 1, 1, 3])}
        if self.chance(0.5):
            queue["cooldown_sec"] = [2, 5]
        if self.chance(0.2):
            queue |= {"target_wait_sec": self.pick([2, 30]), "ladder": "default"}
        return queue

    def flexible_ticket(self, now):
        ticket = self.ticket(now)
        while "backfill" in ticket or not self.erased.isdisjoint(ticket["players"]):
            ticket = self.ticket(now)
        ticket["priority_sec"] = self.pick([0, 0, 0, 5])
        if self.chance(0.75):
            del ticket["queue"]
            ticket["queues"] = self._some(NAMES)
        self.sent.append(ticket)
        return ticket

    def _query(self):
        """An erased player's name stays in others' block lists."""
        query = super()._query()
        return "*" if "player" in query else query

    def changed(self, queues):
        """One queue is removed, paused, or put back as it was or with another patience."""
        name, rest = self.pick(NAMES), dict(queues)
        rest.pop(name, None)
        change = self.pick([None, {}, {"paused": True}, {"patience_sec": 16}, {"share": 2}])
        return rest if change is None else rest | {name: self.queues[name] | change}


def act(pool, referee):
    if pool.sent and pool.chance(0.05):
        referee.send({"type": "cancel", "ticket_id": pool.pick(pool.sent)["ticket_id"]})
    elif pool.sent and pool.chance(0.03):
        ticket = pool.pick(pool.sent)
        if pool.erased.isdisjoint(ticket["players"]):
            referee.send(ticket)
    elif referee.running and pool.chance(0.1):
        referee.send({"type": "abort", "lobby_id": pool.pick(sorted(referee.running))})
    elif pool.chance(0.02):
        pool.erased.add(player := pool.pick(pool.players))
        referee.erase(player)
    elif pool.chance(0.04):
        referee.take_up(pool.changed(referee.queues), by_restart=pool.chance(0.3))
    elif pool.chance(0.05):
        referee.restart()
    else:
        referee.send(pool.flexible_ticket(referee.now))


def play(seed, matcher_class=Matcher):
    pool = FlexiblePool(seed)
    referee = SeveralQueuesReferee(pool.queues, matcher_class)
    referee.now = 100.0
    for _ in range(14):
        for ticket in [referee.open[each] for each in referee.proposals]:
            for player in ticket.players if pool.chance(0.9) else ():
                answer = {"type": "ready", "ticket_id": ticket.ticket_id, "player": player}
                referee.send(answer | {"accept": pool.chance(0.93)})
        for _ in range(pool.random.randint(0, 5)):
            act(pool, referee)
        referee.sweep(referee.now)
        referee.sweep(referee.now + pool.pick([0.5, 1, 1, 2, 3, 8]))
    while (due := referee.matcher.next_due()) is not None:
        assert due < 1000, "a ticket outlives its patience"
        referee.sweep(max(due, referee.now + 0.25))
    assert not referee.open and referee.endings.keys() >= referee.sent.keys()
    return referee.tally


def test_lobbies_are_legal_each_ticket_ends_once_and_no_hold_outlasts_its_time():
    seeds = SEEDS // 2
    tally = for_each_seed(seeds, play)
    seen = ["matched", "proposed", "expired", "cancelled", "superseded", "rejected", "erased"]
    seen += ["not its favourite", "returned with its queues", "left in several queues"]
    seen += [f"search {code}" for code in ("invalid", "unknown_queue", "paused", "expired")]
    assert min(tally[name] for name in seen) > seeds / 5


class HoldsForEver(Matcher):
    def sweep(self, now):
        for pool in self._pools.values():
            for flexible in pool.book.flexible.values():
                flexible.held_until = 1e9
        return super().sweep(now)


def test_the_referee_catches_a_matcher_whose_holds_do_not_run_out():
    referee = SeveralQueuesReferee(
        {"duel": {"team_size": 2}, "raid": {"team_size": 9}}, HoldsForEver
    )
    for name in "ab":
        referee.send({"ticket_id": name, "players": [name], "queues": ["raid", "duel"]})
    referee.sweep(0)
    with pytest.raises(AssertionError, match="a legal lobby was left in duel"):
        referee.sweep(30)
