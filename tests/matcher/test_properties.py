"""Random pools against the brute-force reference. EVENMATCH_TEST_SEEDS=5000 runs more of them."""

import os
from collections import Counter
from math import inf

import msgspec
import pytest

from evenmatch import Matcher
from tests.matcher.helpers import settings_of
from tests.matcher.referee.legality import Referee, without
from tests.matcher.referee.policy import EvenTeams, OldestFirst
from tests.matcher.referee.pools import Pool

SEEDS = int(os.environ.get("EVENMATCH_TEST_SEEDS", 120))
either_sort = pytest.mark.parametrize("rules", [False, True], ids=["plain", "rules"])


def play(pool, referee, **traffic):
    now, answers = 0, []
    for now, records in pool.moments(**traffic):
        for record in answers + records:
            referee.send(record, now)
        statuses = referee.sweep(now).statuses
        answers = pool.answers(status for status in statuses if status.status == "proposed")
    return now


def play_to_the_end(seed, rules, **options):
    pool = Pool(seed, rules)
    referee = Referee(pool.queues, **options)
    now = play(pool, referee)
    while (due := referee.matcher.next_due()) is not None:
        assert due < 1000, "a ticket outlives its patience"
        referee.sweep(now := max(due, now + 0.25))
    assert set(referee.endings) == {ticket["ticket_id"] for ticket in pool.sent}
    return referee.tally


def for_each_seed(seeds, run):
    tally = Counter()
    for seed in range(seeds):
        try:
            tally += run(seed)
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
    return tally


@either_sort
def test_lobbies_are_legal_and_in_order_and_none_is_left(rules):
    tally = for_each_seed(SEEDS, lambda seed: play_to_the_end(seed, rules, policy=OldestFirst()))
    seen = ["lobby", "backfill", "served in order", "cancelled", "superseded", "expired"]
    seen += ["proposed", "preferred with teams", "preferred with roles"] * rules
    assert min(tally[name] for name in seen) > SEEDS / 5


@either_sort
def test_a_backlog_served_in_turns_leaves_no_lobby(rules):
    options = {"limits": {"sweep_batch": 3}, "policy": EvenTeams()}
    tally = for_each_seed(SEEDS, lambda seed: play_to_the_end(seed + 10**6, rules, **options))
    assert tally["lobby"] > SEEDS


def play_a_large_pool(seed, rules):
    pool = Pool(seed, rules)
    pool.pickiness = 0.5 if rules else 1
    for queue in pool.queues.values():
        queue.pop("ready_check_sec", None)
    referee = Referee(pool.queues, policy=EvenTeams(), leftovers=False)
    now = play(pool, referee, sweeps=5, arrivals=300)
    # A ready check's ending, or an automatic backfill, may leave work for the next sweep.
    while (referee.matcher.next_due() or inf) <= now:
        referee.sweep(now)
    fresh = Matcher(settings_of(pool.queues), skills=referee.matcher.skills)
    left = [
        msgspec.structs.replace(each.ticket, at=each.since, waited_sec=0)
        for each in referee.matcher.waiting()
    ]
    fresh.add_many(left, now)
    found = fresh.sweep(now)
    missed = [status.ticket_id for status in found.statuses if status.status == "matched"]
    assert not missed, f"legal lobbies were left: {missed}"
    return referee.tally


@either_sort
def test_a_fresh_matcher_finds_nothing_in_what_a_large_pool_leaves(rules):
    seeds = SEEDS // 40
    assert for_each_seed(seeds, lambda seed: play_a_large_pool(seed, rules))["lobby"] > 20 * seeds


def comparable(events, matcher):
    """All but wait estimates, the wording of reasons, and the `proposed` that a restart repeats."""
    statuses = [(s.ticket_id, s.status, s.lobby_id, s.players) for s in events.statuses]
    statuses = Counter(status for status in statuses if status[1] != "proposed")
    waiting = {each.ticket.ticket_id: each for each in matcher.waiting()}
    return events.lobbies, events.backfills, statuses, waiting


class Restarting:
    """A matcher that is rebuilt from its changelog at random moments, beside one that is not."""

    def __init__(self, pool):
        self._settings = settings_of(pool.queues)
        self._pool, self._log = pool, {}
        self._steady = Matcher(self._settings)
        self._restarted = Matcher(self._settings, journal=True)
        self.waiting = self._steady.waiting

    def apply(self, record, now):
        return self._both(lambda matcher: matcher.apply(record, now), now)

    def sweep(self, now):
        return self._both(lambda matcher: matcher.sweep(now), now)

    def _both(self, call, now):
        events = call(self._steady)
        assert comparable(call(self._restarted), self._restarted) == comparable(
            events, self._steady
        )
        if self._pool.chance(0.5):
            for key, value in self._restarted.take_changes():
                self._log[key] = value
            if self._pool.chance(0.4) and not self._has_an_overdue_ticket(now):
                self._restarted = Matcher(
                    self._settings, skills=self._restarted.skills, journal=True
                )
                self._restarted.restore({k: v for k, v in self._log.items() if v is not None}, now)
        return events

    def _has_an_overdue_ticket(self, now):
        """One that a ready check has just let go. After a restart it expires unswept."""

        def patience_sec(ticket):
            own, queue = ticket.patience_sec, self._settings.queues[ticket.queue]
            return queue.patience_sec if own is None else own

        free = [each for each in self.waiting() if not each.proposed]
        return any(now - each.since > 5 + patience_sec(each.ticket) for each in free)


def play_with_restarts(seed, rules):
    pool = Pool(seed, rules)
    for queue in pool.queues.values():
        # A restart moves a ready check's deadline, so none may be reached here.
        queue["ready_check_sec"] = queue.get("ready_check_sec", 0) * 1000
    referee = Referee(pool.queues, policy=EvenTeams(), leftovers=False, matcher=Restarting(pool))
    play(pool, referee, sweeps=12)
    return referee.tally


@either_sort
def test_a_restart_at_any_point_changes_no_lobby_and_no_ending(rules):
    assert for_each_seed(SEEDS // 2, lambda seed: play_with_restarts(seed, rules))["lobby"] > SEEDS


def loosened(queue):
    return {k: v for k, v in queue.items() if k not in ("bracket", "max_team_gap")}


def tightened(queue):
    return {**queue, "bracket": 0}


@pytest.mark.parametrize(
    ("change", "policy", "complaint"),
    [
        (loosened, None, "illegal lobby"),
        (tightened, None, "a legal lobby was left"),
        (tightened, OldestFirst(), "was passed over"),
    ],
)
def test_the_referee_catches_a_matcher_that_keeps_other_rules(change, policy, complaint):
    queue = {"teams": 2, "team_size": 1, "bracket": 50, "max_team_gap": 50}
    matcher = Matcher(settings_of({"default": change(queue)}))
    referee = Referee({"default": queue}, policy=policy, matcher=matcher)
    for name, rating in (("a", 1000), ("b", 1040), ("c", 1500), ("d", 1600)):
        ticket = {"ticket_id": name, "players": [name], "ratings": {name: rating}}
        referee.send(ticket | {"queue": "default"}, 0)
    with pytest.raises(AssertionError, match=complaint):
        referee.sweep(0)


def test_the_referee_catches_a_matcher_that_serves_the_newest_first():
    referee = Referee({"default": {"team_size": 2}}, policy=OldestFirst())
    tickets = [{"ticket_id": name, "players": [name], "queue": "default"} for name in "abc"]
    referee.matcher.add_many([tickets[0], tickets[2]], 0)
    for ticket in tickets:
        referee.send(ticket, 0)
    with pytest.raises(AssertionError, match="a prefers"):
        referee.sweep(0)


class WithATarget(Referee):
    """A lobby may be left for a better one, but not by a ticket that then expires."""

    def _check_leftovers(self, judges, groups):
        left = without(self._free(), [ticket for group in groups for ticket in group])
        for ticket in left:
            judge = judges[ticket.queue]
            if judge.now >= self._deadline(ticket.ticket_id):
                others = [t for t in left if t.queue == ticket.queue and t is not ticket]
                joiners = [t for t in others if not t.backfill]
                # Trying every group of more would take too long.
                lobby = next(judge.lobbies(ticket, joiners[:10]), None)
                assert lobby is None, f"{ticket} expired with a legal lobby, {lobby}"


def play_with_a_target(seed):
    pool = Pool(seed + 3 * 10**6, rules=True)
    for queue in pool.queues.values():
        queue |= {"target_wait_sec": pool.pick([2, 30, 500]), "ladder": "default"}
    referee = WithATarget(pool.queues)
    now = play(pool, referee)
    while (due := referee.matcher.next_due()) is not None:
        referee.sweep(now := max(due, now + 0.25))
    assert set(referee.endings) == {ticket["ticket_id"] for ticket in pool.sent}
    return referee.tally


def test_with_a_target_wait_lobbies_are_legal_and_no_one_expires_who_has_one():
    tally = for_each_seed(SEEDS, play_with_a_target)
    assert min(tally[name] for name in ("lobby", "backfill", "expired", "proposed")) > SEEDS / 10
