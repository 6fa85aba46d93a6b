"""The real loop and cores on a model of Kafka, with a clock and faults drawn from one seed."""

import json
import random
from collections import Counter
from concurrent.futures import Future

from confluent_kafka import KafkaError

from evenmatch.schemas.experiment import Experiment, Terms
from evenmatch.schemas.records import Assignment
from evenmatch.schemas.settings import Settings
from evenmatch.schemas.settings_version import FORMAT, SettingsVersion
from evenmatch.streams.cluster.topics import partition_for
from evenmatch.streams.loop.loop import BATCH_RECORDS, Loop
from evenmatch.streams.services.allocator.providers import NoServerError
from evenmatch.streams.services.allocator.service import AllocatorService
from evenmatch.streams.services.worker import open_loop
from evenmatch.streams.wire.codec import Codec
from tests.faults.checker import GRACE_SEC
from tests.faults.deployment import ALLOCATOR, EXPERIMENT, QUEUES, VERSIONS, trial_of
from tests.faults.history import History
from tests.faults.model import Kafka
from tests.faults.model_clients import ModelCluster, failure
from tests.faults.workload import PATIENCE_SEC, Mix, Workload, server_of

TICK_SEC = 0.25
# How likely a fault is at each point. Writes are many, so each gets less.
CHANCES = {
    "read": 0.01,
    "restore": 0.01,
    "look up offsets": 0.02,
    "fence": 0.03,
    "begin": 0.02,
    "write output": 0.001,
    "write changelog": 0.001,
    "send offsets": 0.03,
    "commit": 0.03,
    "committed": 0.03,
    "abort": 0.3,
}
OPERATIONS = {"apply": 2, "rollback": 2, "experiment": 4, "pause": 1, "abort": 5, "erase": 5}


class Killed(BaseException):
    """kill -9: the process does nothing more."""


class Provider:
    """Stands in for the allocator's HTTP calls. Each takes a while, and some fail."""

    def __init__(self, world):
        self._world, self._calls = world, []

    def call(self, lobby, within_sec):
        delay_sec = min(self._world.rng.choice((0, 0, 0.5, 2)), within_sec)
        self._calls.append((self._world.kafka.elapsed + delay_sec, lobby, Future()))
        return self._calls[-1][2]

    def answer(self):
        for at, lobby, call in self._calls:
            if at > self._world.kafka.elapsed:
                continue
            if (server := server_of(lobby.lobby_id)) and self._world.rng.random() < 0.9:
                call.set_result(Assignment(lobby.lobby_id, server, lobby.pool))
            else:
                call.set_exception(NoServerError("HTTP 503"))
        self._calls = [each for each in self._calls if not each[2].done()]

    def close(self):
        """It serves every allocator."""


class Process:
    def __init__(self, world, name):
        self.world, self.name = world, name
        self.silent_since = None  # It sends no heartbeats while it is frozen or dead.
        settings, cluster = world.settings, ModelCluster(world.kafka, self)
        if name == "allocator":
            service = AllocatorService(settings, world.provider)
            self.loop = Loop(service, settings, cluster, world.accept_loss)
        else:
            self.loop = open_loop(name, settings, cluster, world.accept_loss)
        self.loop.batch_records = world.batch_records

    def reach(self, point):
        self.world.on_reach(self, point)

    def fetch_size(self, topic):
        return self.world.rng.choice(self.world.fetch_sizes) * (20 if "changelog" in topic else 1)

    def marks_offsets_first(self):
        return self.world.rng.random() < 0.5


class World:
    def __init__(self, seed=0, toml=QUEUES, partitions=3):
        self.rng = random.Random(seed)
        self.toml = f"{toml}\n[kafka]\npartitions = {partitions}"
        self.settings = Settings.from_toml(self.toml)
        self.kafka = Kafka(self.settings)
        self.codec = Codec(self.settings.kafka)
        self.processes, self.versions = [], []
        self.provider = Provider(self)
        self.fetch_sizes = (1000,)
        self.batch_records, self.overlaps = BATCH_RECORDS, 0
        self.accept_loss = False
        self.on_reach = lambda process, point: None
        self.on_tick = lambda: None

    def start(self, name="matcher"):
        self.processes.append(Process(self, name))
        return self.processes[-1]

    def stop(self, process):
        self.processes.remove(process)
        process.loop.close()

    def kill(self, process):
        self.processes.remove(process)
        process.silent_since = self.kafka.elapsed

    def freeze(self, process, seconds):
        """Everyone else goes on, from inside whatever call the process is making."""
        process.silent_since = self.kafka.elapsed
        self.run(seconds)
        process.silent_since = None

    def run(self, seconds):
        until = self.kafka.elapsed + seconds
        while self.kafka.elapsed < until:
            self.kafka.pass_time(TICK_SEC)
            self._expire_sessions()
            self.provider.answer()
            self.on_tick()
            for process in self.rng.sample(self.processes, len(self.processes)):
                if process.silent_since is None and process in self.processes:
                    try:
                        process.loop.turn()
                    except Killed:
                        self.kill(process)

    def send(self, name, fields, age_sec=0):
        key = fields.get("pool", fields.get("ladder", "default")).encode()
        topic, stamp = self.kafka.prefix + name, int((self.kafka.now - age_sec) * 1000)
        home = partition_for(key, self.kafka.partitions)
        self.kafka.append(topic, home, key, json.dumps(fields).encode(), None, stamp)

    def apply(self, toml, restores=None, loses=False, **more):
        """Writes what `settings apply` would. One that `loses` claims a number that is taken."""
        at = max([self.kafka.now, *(each.at + 0.001 for each in self.versions)])
        claim = SettingsVersion(
            FORMAT, len(self.versions) + (not loses), at, toml, "", restores, **more
        )
        self.kafka.append(self.kafka.prefix + "settings", 0, None, claim.encode())
        self.versions += [] if loses else [claim]

    def erase(self, player):
        value = json.dumps({"type": "erase", "player": player}).encode()
        for name in ("tickets", "results"):
            for number in range(self.kafka.partitions):
                self.kafka.append(self.kafka.prefix + name, number, player.encode(), value)

    def read(self, name):
        values = [entry.value for entry in self.kafka.read(name) if entry.value is not None]
        return [self.codec.decode(self.kafka.prefix + name, value) for value in values]

    def _expire_sessions(self):
        for group in self.kafka.groups.values():
            for member in list(group.members):
                since = member.process.silent_since
                if since is not None and self.kafka.elapsed - since > member.session_sec:
                    group.leave(member)


class Simulation(World):
    """A stormy phase with load and faults, then a calm one in which everything must settle."""

    def __init__(self, seed):
        toml = QUEUES + ALLOCATOR.format("http://never-called.invalid")
        super().__init__(seed, toml, random.Random(seed).choice((1, 2, 3, 5)))
        self.faults, self.operations = Counter(), Counter()
        self.workload = Workload(self.settings, seed, pools=3)
        self.workload.mix, self.operation_weights = Mix(patient=4), OPERATIONS
        self.fetch_sizes = (3, 20, 1000)
        # Most fetches then count as a full batch, so the next is worked on during their commit.
        self.batch_records = 3 if seed % 2 else BATCH_RECORDS
        self._wanted = {"matcher": self.rng.randint(1, 3), "ratings": self.rng.randint(1, 2)}
        self._wanted["allocator"] = self.rng.randint(1, 2)
        self._storm = self.rng.choice((0.5, 1, 2))
        self._upsets = ("join", "leave", "compaction")
        if seed % 3:  # Otherwise the clock is steady, and the checker can judge times exactly.
            self._upsets += ("clock forward", "clock back")
        self._heard_of = set()
        self._storm_ends = 0
        self._set_back_sec = 0

    def without_faults(self):
        self._storm, self._wanted = 0, dict.fromkeys(self._wanted, 1)

    def start_an_experiment(self, toml=QUEUES):
        terms, number = Terms(**EXPERIMENT, seed=self.rng.randrange(100)), len(self.versions) + 1
        self.apply(toml, experiment=Experiment.on(terms, number, self.kafka.now, trial_of(toml)))

    def play(self, storm_sec=60):
        self._storm_ends = storm_sec
        self.on_reach, self.on_tick = self._strike, self._tick
        self.run(storm_sec)
        self.kafka.clock_offset += self._set_back_sec
        self.run(45 + PATIENCE_SEC)
        for record in self.workload.last_group():
            self.kafka.append(*record)
        self.run(GRACE_SEC)
        return History(
            self.toml,
            self.kafka.history(),
            self.workload.sent,
            self.kafka.now,
            clock_error_sec=self._set_back_sec,
        )

    def _tick(self):
        rng, kafka = self.rng, self.kafka
        for name, wanted in self._wanted.items():
            if sum(process.name == name for process in self.processes) < wanted:
                self.start(name)
        if kafka.elapsed > self._storm_ends:
            return
        for record in self.workload.take(rng.choice((0, 0, 1, 3, 8))):
            kafka.append(*record)
        if rng.random() < 0.06 * self._storm:
            fault = rng.choice(self._upsets)
            self.faults[fault, "any time"] += 1
            self._upset(fault)
        if rng.random() < 0.1:
            self._operate(rng.choices(*zip(*self.operation_weights.items()))[0])
        self._begin_games()

    def _begin_games(self):
        for entry in self.kafka.read("lobbies"):
            if entry.key not in self._heard_of:
                self._heard_of.add(entry.key)
                if self.rng.random() < 0.4:
                    self.workload.play(
                        self.codec.decode(self.kafka.prefix + "lobbies", entry.value)
                    )

    def _operate(self, action):
        rng = self.rng
        self.operations[action] += 1
        if action == "apply":
            self.apply(rng.choice(VERSIONS))
            if rng.random() < 0.3:
                self.apply(rng.choice(VERSIONS), loses=True)
        elif action == "rollback":
            to = rng.randint(0, len(self.versions))
            self.apply(self.versions[to - 1].toml if to else None, to)
        elif action == "experiment":
            self.start_an_experiment(rng.choice((QUEUES, *VERSIONS)))
        elif action == "pause":  # It carries an experiment on.
            last = self.versions[-1] if self.versions else None
            self.apply(
                last and last.toml, pauses={"squads": True}, experiment=last and last.experiment
            )
        elif action == "erase":
            self.erase(self.workload.someone())
        elif lobbies := sorted(self.read("lobbies"), key=lambda each: each["at"]):
            for record in self.workload.abort(rng.choice(lobbies[-8:])):
                self.kafka.append(*record)

    def _upset(self, fault):
        rng, kafka = self.rng, self.kafka
        awake = [process for process in self.processes if process.silent_since is None]
        if fault == "join" and len(self.processes) < 9:
            self.start(rng.choice(list(self._wanted)))
        elif fault == "leave" and awake:
            self.stop(rng.choice(awake))
        elif fault == "clock forward":
            kafka.clock_offset += rng.choice((3, 60))
        elif fault == "clock back":
            kafka.clock_offset -= 3
            self._set_back_sec += 3
        elif fault == "compaction":
            for (topic, _), log in kafka.logs.items():
                if topic.endswith("changelog"):
                    log.compact()

    def _strike(self, process, point):
        rng = self.rng
        if self.kafka.elapsed > self._storm_ends or rng.random() >= CHANCES[point] * self._storm:
            return
        faults = ["kill", "freeze"]
        if point not in ("read", "restore"):
            faults += ["error", "error"]
        if point in ("fence", "send offsets", "commit", "committed"):
            faults.append("retry")
        if point.startswith("write"):
            faults.append("queue full")
        fault = rng.choice(faults)
        self.faults[fault, point] += 1
        if fault == "kill":
            raise Killed
        if fault == "freeze":
            self.freeze(process, rng.choice((1, 3, 9, 12)))
        elif fault == "queue full":
            raise BufferError
        else:
            raise failure(KafkaError._TIMED_OUT, retriable=fault == "retry")
