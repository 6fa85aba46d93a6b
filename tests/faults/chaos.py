"""Load, faults and an operator on real Kafka. Brief in the suite, long in `bench.chaos`."""

import json
import random
import shutil
import signal
import time
from collections import Counter, deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from math import inf
from threading import Event, Thread

from tests.faults.checker import GRACE_SEC
from tests.faults.deployment import ALLOCATOR, EXPERIMENT, QUEUES, VERSIONS, trial_of
from tests.faults.kept import keep
from tests.faults.rig import Rig, wait_for
from tests.faults.workload import Workload, server_of
from tests.streams.http_server import serving

PROCESS_FAULTS = (
    "kill matcher", "freeze matcher", "join matcher", "leave matcher",
    "kill ratings", "freeze ratings", "kill allocator", "freeze allocator",
)  # fmt: skip
BROKER_FAULTS = ("kill broker", "stop broker")
OPERATIONS = (
    "apply settings", "rollback settings", "start experiment", "abort lobbies", "erase players",
)  # fmt: skip
SERVICES = ("matcher", "ratings", "allocator")
FREEZE_SEC = 10  # Past the session timeout, so that the process is replaced.
INSTANCES = 2
# Short enough that a long run forgets ids, and far longer than the lag that the load allows.
LIMITS = "[limits]\nticket_memory_sec = 600\n"
MOST_LAG_SEC = 30
STALL_SEC = 180
COMMAND_TRIES = 5


@contextmanager
def chaos_on(brokers, kafka, directory, seed, kind=None, queues=QUEUES, **load):
    """With a web hook for the allocator, which also hands each lobby to the studio."""
    lobbies = deque()

    def hook(_, body):
        lobbies.append(lobby := json.loads(body))
        server = server_of(lobby["lobby_id"])
        return (200 if server else 503), json.dumps({"connection": server}).encode()

    with (
        serving(hook, keep_alive=True) as url,
        Rig(kafka, directory, queues + LIMITS + ALLOCATOR.format(url)) as rig,
    ):
        try:
            yield (kind or Chaos)(rig, brokers, lobbies, seed, **load)
        except BaseException:  # No topic has been kept yet, and the fault may be a broker's.
            for broker in brokers:
                broker.kill()
                shutil.copytree(broker.log_file.parent, rig.directory / f"broker-{broker.node_id}")
            raise


class Chaos:
    played_share = 0.25  # of the lobbies: players leave these, and their games end

    def __init__(self, rig, brokers, lobbies, seed, records_per_sec, patience_sec=8, pools=6):
        self._new_lobbies, self._latest_lobbies, self._to_abort = lobbies, deque(maxlen=50), deque()
        self.rig, self.brokers, self.rng = rig, brokers, random.Random(seed)
        self.workload = Workload(rig.settings, seed, pools, patience_sec)
        self.workload.game_slowness = records_per_sec / 2
        self.done = Counter()
        self._rate = records_per_sec
        self._live, self._undelivered, self._calm = [], [], Event()
        self._is_behind = False
        # Commands run one at a time, while the faults go on.
        self._operator, self._commands = ThreadPoolExecutor(1), []
        self._file_numbers = count()

    def run(self, steps, gap_sec, tickets=0, most_sec=inf, announce=lambda step: None):
        """Takes each step in turn under load, heals, and keeps the topics in the rig's directory.

        The steps are spread over at least `tickets` tickets. None is begun after `most_sec`.
        """
        deadline = time.monotonic() + most_sec
        self._replenish()
        for instance in self._live:
            instance.wait_for_log("ready")
        load = Thread(target=self._load, daemon=True)
        load.start()
        Thread(target=self._watch_lag, daemon=True).start()
        try:
            for number, step in enumerate(steps, 1):
                time.sleep(gap_sec * self.rng.uniform(0.5, 1.5))
                self._await_tickets(tickets * number / len(steps), deadline)
                if time.monotonic() > deadline:
                    break
                announce(step)
                self._take(step)
                self.done[step] += 1
                self._replenish()
            time.sleep(gap_sec)
            for command in self._commands:
                command.result()
            assert load.is_alive()
        finally:
            self._calm.set()
            self._operator.shutdown(cancel_futures=True)
            load.join()
        self._settle()

    def _await_tickets(self, wanted, deadline):
        while (before := self.workload.tickets) < wanted and time.monotonic() < deadline:
            wait_for(lambda: self.workload.tickets > before, "the services to catch up", STALL_SEC)

    def _take(self, step):
        verb, target = step.split()
        if step in OPERATIONS:
            self._operate(verb)
        elif target == "broker":
            self._upset_broker(verb)
        else:
            self._upset(verb, target)

    def _load(self):
        owed, last = 0.0, time.monotonic()
        dice = random.Random(0)  # The faults' own are drawn in another thread.
        while not self._calm.wait(0.02):
            now = time.monotonic()
            owed, last = min(owed + (now - last) * self._rate * (not self._is_behind), 1000), now
            records = self.workload.take(int(owed))
            owed -= len(records)
            while self._new_lobbies:
                self._latest_lobbies.append(lobby := self._new_lobbies.popleft())
                if dice.random() < self.played_share:
                    self.workload.play(lobby)
            while self._to_abort:
                records += self.workload.abort(self._to_abort.popleft())
            self._send(records)

    def _send(self, records):
        stamp, producer = int(time.time() * 1000), self.rig.producer
        for topic, partition, key, value, headers in records:
            producer.produce(
                topic, value, key, partition, self._delivered, timestamp=stamp, headers=headers
            )
        producer.poll(0)

    def _watch_lag(self):
        """On a slow machine the load waits, or tickets would only expire in the backlog."""
        while not self._calm.wait(5):
            lag = self.rig.lag(SERVICES)
            self._is_behind = lag is None or lag > MOST_LAG_SEC * self._rate

    def _delivered(self, error, message):
        if error is not None:
            self._undelivered.append(error)

    def _replenish(self):
        for instance in self._live:
            assert instance.process.poll() is None, f"a service died:\n{instance.log[-2000:]}"
        for service in SERVICES:
            while sum(instance.service == service for instance in self._live) < INSTANCES:
                self._live.append(self.rig.start(service))
        for instance in self._live:
            instance.wait_for_log("starting")

    def _operate(self, verb):
        if verb == "abort":
            self._to_abort += self._latest_lobbies.copy()
            return
        if verb == "erase":
            commands = [["erase", *{self.workload.someone() for _ in range(20)}]]
        elif verb == "rollback" and self.done["apply settings"]:
            commands = [["settings", "rollback"]]
        elif verb == "start":
            # Going back to the services' file ends any experiment that runs.
            terms = [f"--{key.replace('_', '-')}={value}" for key, value in EXPERIMENT.items()]
            start = ["experiment", "start", self._file_of(trial_of(QUEUES)), *terms]
            commands = [["settings", "rollback", "0"], start]
            if not self.done["apply settings"]:  # Or there would be nothing to go back from.
                commands.insert(0, ["settings", "apply", self._file_of(VERSIONS[0])])
        else:
            commands = [["settings", "apply", self._file_of(self.rng.choice(VERSIONS))]]
        self._commands.append(self._operator.submit(self._insist, commands))

    def _file_of(self, toml):
        (file := self.rig.directory / f"version-{next(self._file_numbers)}.toml").write_text(toml)
        return str(file)

    def _insist(self, commands):
        """A command may meet a broker that is down, but it must say so and not crash."""
        for _ in range(COMMAND_TRIES):
            for command in commands:
                done = self.rig.command(*command, seconds=600)
                assert "Traceback" not in done.stderr, done.stderr
                if done.returncode != 0:
                    break
            else:
                return
            self.done["repeat a command"] += 1
        raise AssertionError(done.stderr)

    def _upset(self, verb, service):
        candidates = [instance for instance in self._live if instance.service == service]
        if verb == "join":
            if len(candidates) > INSTANCES:
                self._upset("leave", service)
            self._live.append(self.rig.start(service))
            return
        # One that has not been given partitions yet has nothing to lose.
        working = [instance for instance in candidates if "partitions assigned" in instance.log]
        victim = self.rng.choice(working or candidates)
        if verb == "freeze":
            victim.process.send_signal(signal.SIGSTOP)
            time.sleep(FREEZE_SEC)
            victim.process.send_signal(signal.SIGCONT)
            return
        self._live.remove(victim)
        code = victim.end(signal.SIGKILL if verb == "kill" else signal.SIGTERM)
        assert verb == "kill" or code == 0, victim.log[-2000:]

    def _upset_broker(self, verb):
        broker = self.rng.choice(self.brokers)
        getattr(broker, verb)()
        # In a cluster, long enough for the others to take over its partitions.
        time.sleep(1 if len(self.brokers) == 1 else 8)
        broker.start()

    def _settle(self):
        """Until the last ticket is past its patience. The allocator's aborts make new ones."""
        rig, quiet_sec = self.rig, self.workload.patience_sec + GRACE_SEC + 0.5
        assert rig.producer.flush(120) == 0 and not self._undelivered, self._undelivered[:3]
        quiet = {"since": time.time(), "ends": None}

        def is_quiet():
            time.sleep(0.4)
            ends = rig.lag(SERVICES) == 0 and rig.ends("tickets")
            if not ends or ends != quiet["ends"]:
                quiet.update(since=time.time(), ends=ends)
            return time.time() > quiet["since"] + quiet_sec

        wait_for(is_quiet, "the lag to drain", 600)
        self._replenish()
        aborted = sum(
            _count(rig.scan(name, "read_uncommitted")) - _count(rig.scan(name))
            for name in ("lobbies", "statuses", "outcomes", "ratings")
        )
        keep(rig, self.workload.sent, quiet["since"] + quiet_sec, done=self.done, aborted=aborted)


def _count(entries):
    return sum(1 for _ in entries)
