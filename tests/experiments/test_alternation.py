"""The schedule, the arms, and what a switch does to one matcher."""

import random
from collections import Counter
from pathlib import Path
from statistics import fmean

import pytest

from evenmatch.experiments import followed
from evenmatch.experiments.alternation import Alternation, settings_in_force
from evenmatch.experiments.arms import arms_of
from evenmatch.experiments.paces import ParkedPaces
from evenmatch.experiments.sheets import Findings, read_published, summed
from evenmatch.matcher.core import Matcher
from evenmatch.schemas.errors import SettingsError
from evenmatch.schemas.experiment import MOST_SLICES, Experiment, Terms
from evenmatch.schemas.settings import Settings
from evenmatch.schemas.settings_version import FORMAT, SettingsVersion

DUELS = "[queues.duel]\nteams = 2\nteam_size = 1\n"
START = 1_800_000_000.123


def arms(current, trial, **terms):
    experiment = Experiment.on(Terms(**terms), 1, 0.0, trial)
    return arms_of(SettingsVersion(FORMAT, 1, 0.0, current, experiment=experiment), Settings())


class Partition:
    """One matcher, driven as its service drives it."""

    def __init__(self, arms, stored=None, now=0.0):
        self.arms, self.stored, self.findings = arms, dict(stored or {}), Findings()
        self.matcher = Matcher(
            settings_in_force(arms, self.stored), journal=True, settings_version=1
        )
        self.matcher.restore({k: v for k, v in self.stored.items() if k[0] != "\0"}, now)
        self.alternation = Alternation(self.matcher, arms, 1, self.stored)

    def step(self, now, *tickets):
        alternation = self.alternation
        alternation.note(self.matcher.add_many(tickets, now), now, is_intake=True)
        alternation.note(alternation.switch("go", now), now)
        alternation.note(events := self.matcher.sweep(now), now)
        alternation.look(now)
        for key, value in alternation.take_sheets(now):
            self.findings.add(read_published(key.encode(), value))
        return events.lobbies

    def commit(self):
        self.stored.update(self.matcher.take_changes() + self.alternation.take_changes())
        self.stored = {key: value for key, value in self.stored.items() if value is not None}
        return self.stored


def solo(name, rating, **fields):
    ticket = {"ticket_id": name, "players": [name], "queue": "duel", "ratings": {name: rating}}
    return ticket | fields


def test_each_pair_has_both_arms_in_an_order_that_the_seed_decides():
    one, again, other = (Experiment.on(Terms(seed=seed), 1, START, "") for seed in (1, 1, 2))
    orders = [[each.arm_of(n) for n in range(each.slices)] for each in (one, again, other)]
    assert orders[0] == orders[1] != orders[2] and orders[2][:2] == ["current", "trial"]
    pairs = Counter(zip(orders[0][::2], orders[0][1::2]))
    assert pairs.keys() == {("current", "trial"), ("trial", "current")}
    assert abs(pairs["current", "trial"] - 252) < 40
    assert one.arm_at(START - 5) == "current" and one.arm_at(START + 14 * 86_400) is None


def test_a_slice_starts_exactly_when_its_timer_rings():
    experiment = Experiment.on(Terms(slice_sec=1.1), 1, START, "")
    assert experiment.slices == MOST_SLICES
    assert all(experiment.slice_at(experiment.start_of(n)) == n for n in range(MOST_SLICES))


@pytest.mark.parametrize(
    ("trial", "named"),
    [
        (DUELS + "[queues.more]\nteam_size = 4", r"alternate queues\.more \([^;]*$"),
        ("[queues.default]", r"queues\.duel \(only one arm"),
        (DUELS.replace("size = 1", "size = 2"), r"queues\.duel\.team_size "),
        (DUELS + "max_party_size = 1\nbracket = 5", r"alternate queues\.duel\.max_party_size"),
        (DUELS + "paused = true", r"queues\.duel\.paused "),
        (DUELS + '[ladders.default]\nmodel = "elo"\nk = 9', r"alternate ladders\.default \([^;]*$"),
        (DUELS + "".join(f"[queues.q{n}]\n" for n in range(9)), "and 4 more$"),
    ],
    ids=range(7),
)
def test_what_cannot_be_alternated_is_refused_by_name(trial, named):
    with pytest.raises(SettingsError, match=named):
        arms(DUELS, trial)


def test_the_releases_versions_open_with_no_experiment():
    stored = (Path(__file__).parent.parent / "data/live_settings_3908e43.jsonl").read_bytes()
    for line in stored.splitlines():
        opened = arms_of(SettingsVersion.decode(line), Settings())
        assert opened.experiment is None and opened.trial is opened.current


def waits_by_arm(is_restarted):
    """The trial's weights make a lobby dearer than its first guess knows."""
    current = DUELS + "target_wait_sec = 6\n"
    both = arms(current, current + "costs = { ping = 30 }", slice_sec=60, seed=1)
    partition, rng, waits = Partition(both), random.Random(1), {"current": [], "trial": []}
    for now in range(1200):
        pings = {region: rng.uniform(10, 150) for region in "abcdef"}
        for lobby in partition.step(now, solo(f"p{now}", rng.gauss(1500, 200), pings=pings)):
            if now >= 480 and now % 60 >= 15:
                waits[lobby.arm] += [each.waited_sec for each in lobby.details]
        if is_restarted and now % 100 == 99:
            partition = Partition(both, partition.commit(), now)
    return [fmean(each) for each in waits.values()]


def test_each_arm_meets_its_own_target_wait_through_restarts(monkeypatch):
    current, trial = waits_by_arm(is_restarted=True)
    assert 0.8 < trial / current < 1.25
    monkeypatch.setattr(ParkedPaces, "swap", lambda *_: None)
    current, trial = waits_by_arm(is_restarted=False)
    assert trial / current > 1.5


def test_a_restored_partition_forms_the_same_lobbies_and_sums():
    both = arms(DUELS + "bracket = 30", DUELS + "bracket = 90", slice_sec=20, follow_sec=15)
    rng = random.Random(2)
    tickets = [solo(f"t{n}", rng.gauss(1500, 200)) for n in range(120)]
    steady, restarted = Partition(both), Partition(both)
    for now, ticket in enumerate(tickets):
        assert steady.step(now, ticket) == restarted.step(now, ticket)
        if now % 7 == 0:
            findings, restarted = restarted.findings, Partition(both, restarted.commit(), now)
            restarted.findings = findings
    for number in range(4):
        sums = [summed(each.findings.sheets_of(number)) for each in (steady, restarted)]
        assert [each.pop("waiting")[1] for each in sums] == [15, 15]
        assert sums[0] == sums[1]


@pytest.mark.parametrize(
    "trial", ["", "target_wait_sec = 0.1\ncosts = { gap = 9, ping = 0, spread = 0.1 }"]
)
def test_one_lobby_costs_the_same_under_either_arm(trial):
    current = DUELS + "target_wait_sec = 0.1\ncosts = { ping = 2 }"
    partition = Partition(arms(current, DUELS + trial, slice_sec=20))
    for now in range(41):
        pair = [
            solo(f"a{now}", 1500, pings={"eu": 10, "us": 40}),
            solo(f"b{now}", 1600, pings={"us": 20}),
        ]
        partition.step(now, *pair * (now % 20 == 8))
    costs = [summed(partition.findings.sheets_of(number))["cost"] for number in (0, 1)]
    assert costs == [(2 * (50 + 100 + 2 * 15), 2)] * 2


def test_a_servers_backfill_is_not_a_players_expiry():
    partition = Partition(arms(DUELS, DUELS, slice_sec=40, settle_sec=0))
    backfill = {"lobby_id": "running", "teams": [["ann"], []]}
    partition.step(0, solo("ann", 1500, backfill=backfill, patience_sec=15))
    partition.step(1, solo("bob", 1500, pool="other", patience_sec=5))
    partition = Partition(partition.arms, partition.commit(), 1)
    for now in range(2, 30):
        partition.step(now)
    sums = summed(partition.findings.sheets_of(0))
    assert sums["expired"] == (1, 1) and sums["waiting"][1] == 1
    assert sums["waiting"][0] <= 15


def test_a_ticket_in_several_queues_counts_once_and_outlasts_switches():
    squads = "[queues.squad]\nteam_size = 4\n"
    both = arms(squads + DUELS, squads + "share = 3\n" + DUELS + "bracket = 5", slice_sec=20)
    partition, seated = Partition(both), Counter()
    for now in range(100):
        ticket = solo(f"t{now}", 1500, queue="default", queues=["duel", "squad"])
        for lobby in partition.step(now, *[ticket] * (now < 80)):
            seated[now // 20, lobby.queue] += len(lobby.tickets) * (now % 20 >= 5)
    for number, queue in seated:
        sums = summed(partition.findings.sheets_of(number), [queue])
        assert sums.get("rejected", (0, 0)) == (0, seated[number, queue])
    assert seated[1, "squad"] > seated[1, "duel"] and len(partition.matcher) < 4


def test_a_waiting_ticket_that_is_told_again_has_not_queued_again():
    settings = DUELS + "patience_sec = 3\n[queues.squad]\nteam_size = 4"
    partition = Partition(arms(settings, settings, slice_sec=40, settle_sec=0))
    other = solo("ann", 1500, ticket_id="other", pool="far", queue="default")
    partition.step(0)
    partition.step(1, other | {"queues": ["duel", "squad"]}, solo("ann", 1500), solo("bob", 1500))
    for now in range(2, 30):
        partition.step(now)
    sums = summed(partition.findings.sheets_of(0))
    assert sums["again"] == (0, 2) and sums["waiting"][1] == 3


def test_a_busy_partition_follows_a_fair_sample(monkeypatch):
    monkeypatch.setattr(followed, "ROWS_PER_HALVING", 200)
    partition = Partition(arms(DUELS, DUELS, slice_sec=100, settle_sec=0))
    for now in range(40):
        partition.step(now, *(solo(f"p{now}-{n}", 1500) for n in range(100)))
    assert sum("/players/" in key for key in partition.commit()) < 1000
    # Those who came last were the least likely to be followed, and only they come back.
    returning = [f"p{now}-{n}" for now in range(30, 40) for n in range(100)]
    partition.step(40, *(solo(name, 1500, ticket_id=f"{name}+", pool=name) for name in returning))
    partition.step(60)
    again, seated = summed(partition.findings.sheets_of(0))["again"]
    assert seated == pytest.approx(4000, rel=0.1) and again == pytest.approx(1000, rel=0.25)
