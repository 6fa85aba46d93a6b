"""Experiments in real matcher services on the model of Kafka, one situation at a time."""

import json
import random
from collections import Counter
from itertools import count

import pytest
from confluent_kafka import KafkaError

from evenmatch.experiments import followed
from evenmatch.experiments.report import report_of
from evenmatch.experiments.sheets import Findings, read_published, summed
from evenmatch.experiments.standing import standing_of
from evenmatch.schemas.experiment import Experiment, Terms
from evenmatch.schemas.settings_version import FORMAT, SettingsVersion
from evenmatch.streams.loop.changelog import CHECKPOINT_KEY
from tests.faults import model_clients
from tests.faults.simulation import Killed, World

DUELS = "[queues.duel]\nteams = 2\nteam_size = 1\n"
NEVER = DUELS + "bracket = 0\n"


class Game(World):
    """Two matchers, and an experiment that starts at once. `trial` may equal `current`."""

    def __init__(self, trial, current=DUELS, seed=0, **terms):
        super().__init__(seed, current, partitions=2)
        self._numbers, self._ratings = count(), random.Random(seed)
        self.start(), self.start()
        self.run(3)
        terms = Terms(**{"slice_sec": 20, "follow_sec": 20, "seed": seed} | terms)
        self.experiment = Experiment.on(terms, 1, self.kafka.now, trial)
        self.publish(experiment=self.experiment)

    def publish(self, toml=None, **fields):
        version = SettingsVersion(FORMAT, len(self.versions) + 1, self.kafka.now, toml, **fields)
        self.kafka.append(self.kafka.prefix + "settings", 0, None, version.encode())
        self.versions.append(version)

    def queue(self, player=None, **fields):
        ticket_id = f"t{next(self._numbers)}"
        player = player or f"p-{ticket_id}"
        ticket = {"type": "ticket", "ticket_id": ticket_id, "players": [player], "queue": "duel"}
        self.send("tickets", ticket | {"ratings": {player: self._ratings.gauss(1500, 99)}} | fields)
        return ticket_id

    def crowd(self, *pools):
        self.on_tick = lambda: [self.queue(pool=pool) for pool in pools]

    def run_to(self, slices):
        self.run(self.experiment.start_of(slices) - self.kafka.now)

    def lobbies(self):
        return sorted(self.read("lobbies"), key=lambda each: each["at"])

    def records(self, name):
        logs = (self.kafka.logs[self.kafka.prefix + name, n] for n in range(self.kafka.partitions))
        return [each for log in logs for each in log.records.values() if each.committed]

    def stored(self):
        """The experiment's part of the changelogs, as compaction would leave them."""
        newest = {each.key.decode(): each.value for each in self.records("matcher-changelog")}
        assert CHECKPOINT_KEY in newest
        return {k: v for k, v in newest.items() if v and k.startswith("\0experiment/")}

    def findings(self):
        findings = Findings()
        for each in self.records("experiments"):
            findings.add(read_published(each.key, each.value))
        return findings

    def sums(self, number):
        return summed(self.findings().sheets_of(number))

    def report(self):
        findings, now = self.findings(), self.kafka.now
        standing = standing_of(self.experiment, self.versions, findings.stop, now)
        return report_of(standing, findings, now)


def test_every_partition_follows_one_schedule_and_sums_each_seat_once_through_crashes():
    game = Game(DUELS + "bracket = 40", seed=3, slice_sec=10, settle_sec=0, guard=1000)
    game.crowd("a", "b", "c", "d")

    def crash_sometimes(process, point):
        if point in ("commit", "committed") and game.rng.random() < 0.02:
            game.on_reach = lambda *_: None
            raise Killed

    for number in range(1, 9):
        game.on_reach = crash_sometimes
        game.run_to(number)
        if len(game.processes) < 2:
            game.start()
    game.on_reach, game.on_tick = lambda *_: None, lambda: None
    game.run(40)
    experiment, seated = game.experiment, Counter()
    for lobby in game.lobbies():
        assert lobby["arm"] == experiment.arm_at(lobby["at"])
        first, second = (team["rating"] for team in lobby["teams"])
        assert lobby["arm"] == "current" or abs(first - second) <= 40
        seated[experiment.slice_at(lobby["at"])] += 2
    assert len({sheet.source for sheet in game.findings().sheets_of(0)}) == 2
    assert {number: game.sums(number)["wait"][1] for number in seated} == seated


def test_the_start_of_a_slice_a_pause_an_outage_and_a_rehearsal_are_left_out():
    game = Game(DUELS, slice_sec=80, settle_sec=10)

    def seats_counted_after(seconds, **fields):
        before = game.sums(game.experiment.slice_at(game.kafka.now)).get("wait", (0, 0))[1]
        game.run(seconds)
        game.queue(**fields), game.queue(**fields)
        game.run(17)
        return game.sums(game.experiment.slice_at(game.kafka.now)).get("wait", (0, 0))[1] - before

    assert seats_counted_after(1) == 0
    assert seats_counted_after(0) == 2
    assert seats_counted_after(0, pool="rehearsal:1") == 0
    game.run_to(1)
    game.publish(experiment=game.experiment, pauses={"duel": True})
    assert seats_counted_after(12) == 0
    game.publish(experiment=game.experiment)
    game.run(17)
    assert len(game.lobbies()) == 4 and game.sums(1) == {}
    assert game.lobbies()[-1]["arm"] is not None
    game.run_to(2)
    for process in list(game.processes):
        game.stop(process)
    game.run(50)
    game.start()
    assert seats_counted_after(1) == 0


def test_results_leavers_and_next_tickets_go_to_the_slice_of_their_lobby():
    game = Game(DUELS, follow_sec=30)
    game.run(16)
    for players in (("ann", "bob"), ("cat", "dan"), ("eve", "fay")):
        for player in players:
            game.queue(player)
        game.run(0.5)
    close, rout, unplayed = (each["lobby_id"] for each in game.lobbies())
    game.run_to(1)
    game.send("tickets", {"type": "abort", "lobby_id": unplayed, "except": ["fay"]})
    game.send("tickets", {"type": "leave", "lobby_id": rout, "players": ["dan"]})
    game.send("tickets", {"type": "finish", "lobby_id": rout})
    game.run(1)
    game.kill(game.processes[0]), game.kill(game.processes[0])
    for lobby_id, scores, left in ((close, (13, 7), []), (rout, (13, 6), ["dan"])) * 2:
        teams = [{"players": [f"x{n}"], "rank": n + 1, "score": scores[n]} for n in (0, 1)]
        result = {"match_id": lobby_id, "lobby_id": lobby_id, "teams": teams, "left": left}
        game.send("results", {"type": "result"} | result)
    game.start()
    game.queue("ann", ratings={"ann": 9000})  # She is seated with eve, whom the abort returned.
    game.run(29)
    game.queue("bob")  # Too late.
    game.run(10)
    sums = game.sums(0)
    assert sums["lopsided"] == (1, 2) and sums["leavers"] == (1, 4)
    assert sums["again"] == (1, 5)
    assert sums["cancelled"] == (0, 6) and game.sums(1).get("cancelled", (0, 0))[0] == 0


def test_a_ready_check_and_a_wait_outlast_a_switch():
    game = Game(DUELS + "bracket = 1", DUELS + "ready_check_sec = 30")
    game.run(18)
    asked = {game.queue(player): player for player in ("ann", "bob")}
    game.queue("cat", ratings={"cat": 1500}, pool="other")
    game.run_to(1.5)
    game.queue("dan", ratings={"dan": 1500}, pool="other")
    for ticket_id, player in asked.items():
        answer = {"type": "ready", "ticket_id": ticket_id, "player": player, "accept": True}
        game.send("tickets", answer)
    game.run(7)
    lobbies = {each["pool"]: each for each in game.lobbies()}
    assert (lobbies["default"]["arm"], lobbies["other"]["arm"]) == ("current", "trial")
    assert max(each["waited_sec"] for each in lobbies["other"]["details"]) >= 12
    assert game.sums(1)["wait"][1] == 2


@pytest.mark.parametrize(
    ("trial", "words"),
    [(NEVER, "tickets waited"), (NEVER + "patience_sec = 0.5", "expired or were rejected")],
)
def test_one_matchers_guard_stops_them_all_and_their_successors(trial, words):
    game = Game(trial)
    game.crowd("a", "b", "c")
    game.run_to(2)
    report = game.report()
    assert report.state == "stopped" and "'duel'" in report.words and words in report.words
    for process in list(game.processes):
        game.kill(process)
    game.start()
    game.run_to(5)
    later = [each for each in game.lobbies() if each["at"] > report.ended_at + 1]
    assert {each["arm"] for each in later} == {None}
    assert {each["pool"] for each in later if each["at"] > game.kafka.now - 2} == {"a", "b", "c"}
    assert list(game.stored()) == ["\0experiment/arm/state"]


def test_a_trial_that_this_matchers_own_file_cannot_alternate_with_stops_and_says_why():
    game = Game(DUELS + "[queues.squad]\nteam_size = 4")
    game.crowd("a")
    game.run_to(1.5)
    assert "queues.squad (only one arm has this queue)" in game.report().words
    assert {each["arm"] for each in game.lobbies()} == {None}


def test_a_matcher_that_may_not_publish_never_runs_the_trial_and_loses_nothing(monkeypatch):
    def refuse(self, topic, value, key, partition, on_delivery):
        on_delivery(KafkaError(KafkaError.TOPIC_AUTHORIZATION_FAILED), None)

    with monkeypatch.context() as patch:
        patch.setattr(model_clients.ModelPlainProducer, "produce", refuse)
        game = Game(NEVER)
        game.crowd("a")
        game.run_to(2)
        assert game.lobbies()[-1]["at"] > game.kafka.now - 2
        assert "No matcher has sent any figures" in game.report().notes[0]
    game.run(15)
    assert game.sums(0) and game.sums(2)


def test_other_settings_end_it_at_once_and_leave_nothing_behind():
    game = Game(DUELS + "target_wait_sec = 1", DUELS + "target_wait_sec = 2", guard=1000)
    game.crowd("a")
    game.run_to(1.5)
    assert any("/paces/" in key for key in game.stored())
    game.publish(DUELS, note="hotfix")
    game.run(20)
    assert game.report().words == "Other settings ended it in version 2 (hotfix)."
    assert {e["arm"] for e in game.lobbies() if e["settings_version"] == 2} == {None}
    assert game.stored() == {}


def test_it_ends_by_itself_on_the_current_settings():
    game = Game(NEVER, days=30 / 86_400, guard=1000)
    game.run_to(1.5)
    game.queue(), game.queue()
    game.run_to(2.1)
    [lobby] = game.lobbies()
    assert lobby["arm"] is None and lobby["at"] >= game.experiment.ends_at
    assert game.report().state == "finished"


def test_no_player_is_named_and_an_erased_one_is_no_longer_followed():
    game = Game(DUELS, follow_sec=600)
    game.run(6)
    game.queue("annabel"), game.queue("robert")
    game.run(7)
    written = [*game.stored().items(), *game.records("experiments")]
    assert game.sums(0)["again"] == (0, 2) and "annabel" not in json.dumps(written, default=repr)
    game.erase("annabel")
    game.run(1)
    players = [key.rpartition("/")[2] for key in game.stored() if "/players/" in key]
    assert players == [followed.digest("robert")]
