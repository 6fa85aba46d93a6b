"""The fault run with the form service and a gateway too, which are outside the invariants.

They are asked less: that the gateway tells the statuses as Kafka has them, and that form is read
again once the faults are over.
"""

import json
import time
from collections import defaultdict
from threading import Thread

from bench.form import Scenario, SimulatedPlayer
from tests.faults.chaos import Chaos
from tests.faults.rig import wait_for
from tests.faults.workload import player_of
from tests.gateway.harness import Api, free_port

SITE_FAULTS = ("kill form", "kill gateway")
ANSWERS = "answers.json"
TICKETS_ASKED = 5000
STREAK_EVERY_SEC = 2
HISTORY_SEC, PLAY_SEC = 300, 400
# A streak is of a player who has yet to queue, so that the matcher has their form in time.
TICKETS_AHEAD = 2000


class WholeSite(Chaos):
    def __init__(self, *arguments, **load):
        super().__init__(*arguments, **load)
        self._api = Api(free_port(), "secret")
        (self.rig.directory / "gateway.key").write_text(self._api.key)

    def _replenish(self):
        database = str(self.rig.directory / "gateway.db")
        for_gateway = "--gateway-port", str(self._api.port), "--database", database
        for service, options in (("form", ()), ("gateway", for_gateway)):
            if not any(instance.service == service for instance in self._live):
                self._live.append(self.rig.start(service, *options))
        super()._replenish()

    def _load(self):
        telemetry = Thread(target=self._send_streaks, daemon=True)
        telemetry.start()
        super()._load()
        telemetry.join()

    def _send_streaks(self):
        while not self._calm.wait(STREAK_EVERY_SEC):
            number = self.workload.tickets + TICKETS_AHEAD
            self._send_streak(number, player_of(number))

    def _send_streak(self, seed, name):
        player = SimulatedPlayer(seed, Scenario(), PLAY_SEC, name)
        samples = player.samples(2, HISTORY_SEC, origin=int(time.time()) - PLAY_SEC)
        topic, key, value = self.rig.codec.encode_samples(samples)
        self.rig.producer.produce(topic, value, key, on_delivery=self._delivered)

    def _settle(self):
        super()._settle()
        answers = {"told": self._ask_gateway(), "players_with_form": self._players_with_form()}
        (self.rig.directory / ANSWERS).write_text(json.dumps(answers))

    def _players_with_form(self):
        latecomers = {f"latecomer-{seed}" for seed in range(4 * self.rig.kafka.partitions)}
        for seed, name in enumerate(latecomers):
            self._send_streak(seed, name)
        assert self.rig.producer.flush(60) == 0

        def once_all_are_read():
            players = {entry.key.decode() for entry in self.rig.scan("form") if entry.value}
            return latecomers <= players and len(players)

        return wait_for(once_all_are_read, "the form of players who came after the faults")

    def _ask_gateway(self):
        """The statuses of tickets from all through the run."""

        def has_caught_up():
            stale = self._api.ask("GET", "/v1/ladders").headers.get("X-Stale-Seconds")
            return stale is not None and float(stale) < self.workload.patience_sec

        wait_for(has_caught_up, "the gateway to catch up", 600)
        told, tickets = {}, self.workload.tickets
        for number in range(1, tickets + 1, max(tickets // TICKETS_ASKED, 1)):
            answer = self._api.ask("GET", f"/v1/tickets/t{number}")
            statuses = answer.body["history"] if answer.status == 200 else []
            told[f"t{number}"] = [_gist(status) for status in statuses]
        return told


def answers_of(directory):
    """None from a run that ended before they were asked."""
    path = directory / ANSWERS
    return json.loads(path.read_text()) if path.exists() else None


def mistold(told, statuses):
    """Where the gateway's word differs from the committed statuses."""
    committed = defaultdict(list)
    for status in statuses:
        if status["ticket_id"] in told:
            committed[status["ticket_id"]].append(_gist(status))
    return [
        f"of {ticket_id} it told {said}, and Kafka has {committed[ticket_id]}"
        for ticket_id, said in told.items()
        if said != committed[ticket_id]
    ]


def _gist(status):
    return [status["status"], status["at"], status.get("lobby_id")]
