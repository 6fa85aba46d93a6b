"""The fault run with the form service too, and with a gateway that takes a share of the writes.

The gateway's answers are kept for `gateway_checker`. The form service is outside the invariants,
and need only read form again once the faults are over.
"""

import json
import time
from threading import Thread

from bench.form import Scenario, SimulatedPlayer
from tests.faults.chaos import Chaos
from tests.faults.gateway_checker import gist
from tests.faults.poster import Poster
from tests.faults.rig import wait_for
from tests.faults.workload import Posted, player_of
from tests.gateway.harness import Api, free_port

SITE_FAULTS = ("kill form", "kill gateway")
ANSWERS = "answers.json"
MOST_ASKED = 2500  # about, of tickets and of lobbies
# While more than this wait for the gateway, the load goes straight to Kafka.
MOST_BACKLOG = 200
STREAK_EVERY_SEC = 2
HISTORY_SEC, PLAY_SEC = 300, 400
# A streak is of a player who has yet to queue, so that the matcher has their form in time.
TICKETS_AHEAD = 2000


class WholeSite(Chaos):
    posted_share = 0.05  # of the records that the gateway has a route for

    def __init__(self, *arguments, **load):
        super().__init__(*arguments, **load)
        self._api = Api(free_port(), "secret")
        (self.rig.directory / "gateway.key").write_text(self._api.key)
        self._poster = Poster(self._api)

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

    def _send(self, records):
        for record in records:
            if isinstance(record, Posted):
                self._poster.post(record.fields)
        self.workload.posted_share = self.posted_share * (self._poster.backlog < MOST_BACKLOG)
        super()._send([record for record in records if not isinstance(record, Posted)])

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
        self._poster.finish()
        super()._settle()
        answers = self._ask_gateway() | {"players_with_form": self._players_with_form()}
        answers |= {"accepted": self._poster.accepted, "statuses": self._poster.answers}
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
        """About tickets and lobbies from all through the run."""
        began = time.monotonic()

        def has_caught_up():
            stale = self._api.ask("GET", "/v1/ladders").headers.get("X-Stale-Seconds")
            return stale is not None and float(stale) < time.monotonic() - began

        wait_for(has_caught_up, "the gateway to catch up", 600)
        tickets, lobbies = {}, {}
        for number in _spread(range(1, self.workload.tickets + 1)):
            answer = self._api.ask("GET", f"/v1/tickets/t{number}")
            statuses = answer.body["history"] if answer.status == 200 else []
            tickets[f"t{number}"] = [gist(status) for status in statuses]
        for lobby_id in _spread([entry.key.decode() for entry in self.rig.scan("lobbies")]):
            lobbies[lobby_id] = self._api.get(f"/v1/lobbies/{lobby_id}")["state"]
        return {"tickets": tickets, "lobbies": lobbies}


def _spread(items):
    return items[:: max(len(items) // MOST_ASKED, 1)]


def answers_of(directory):
    """None from a run that ended before they were asked."""
    path = directory / ANSWERS
    return json.loads(path.read_text()) if path.exists() else None
