"""Load and faults on real Kafka, then the checker. Brief in the suite, long in `bench.chaos`."""

import random
import signal
import time
from collections import Counter
from threading import Event, Thread

from tests.faults.checker import GRACE_SEC, Checker
from tests.faults.rig import wait_for
from tests.faults.workload import Workload

PROCESS_FAULTS = (
    "kill matcher", "freeze matcher", "join matcher", "leave matcher",
    "kill ratings", "freeze ratings",
)  # fmt: skip
BROKER_FAULTS = ("kill broker", "stop broker")
FREEZE_SEC = 10  # Past the session timeout, so that the process is replaced.
INSTANCES = 2


class Chaos:
    def __init__(self, rig, brokers, seed, records_per_sec, patience_sec=8, pools=6):
        self.rig, self.brokers, self.rng = rig, brokers, random.Random(seed)
        self.workload = Workload(rig.settings, seed, pools, patience_sec)
        self.faults = Counter()
        self._rate = records_per_sec
        self._live, self._undelivered, self._calm = [], [], Event()

    def run(self, faults, gap_sec, tickets=0, announce=lambda fault: None):
        """Strikes with each fault in turn under load, heals, and returns the checker."""
        self._replenish()
        for instance in self._live:
            instance.wait_for_log("ready")
        load = Thread(target=self._load, daemon=True)
        load.start()
        try:
            for fault in faults:
                time.sleep(gap_sec * self.rng.uniform(0.5, 1.5))
                announce(fault)
                verb, target = fault.split()
                self._upset_broker(verb) if target == "broker" else self._upset(verb, target)
                self.faults[fault] += 1
                self._replenish()
            time.sleep(gap_sec)
            while self.workload.tickets < tickets and load.is_alive():
                time.sleep(0.1)
        finally:
            self._calm.set()
            load.join()
        return self._settle()

    def _load(self):
        began, producer = time.monotonic(), self.rig.producer
        while not self._calm.wait(0.02):
            owed = int((time.monotonic() - began) * self._rate) - self.workload.sent
            stamp = int(time.time() * 1000)
            for topic, partition, key, value, headers in self.workload.take(min(owed, 1000)):
                producer.produce(
                    topic, value, key, partition, self._delivered, timestamp=stamp, headers=headers
                )
            producer.poll(0)

    def _delivered(self, error, message):
        if error is not None:
            self._undelivered.append(error)

    def _replenish(self):
        for instance in self._live:
            assert instance.process.poll() is None, f"a service died:\n{instance.log[-2000:]}"
        for service in ("matcher", "ratings"):
            while sum(instance.service == service for instance in self._live) < INSTANCES:
                self._live.append(self.rig.start(service))
        for instance in self._live:
            instance.wait_for_log("starting")

    def _upset(self, verb, service):
        if verb == "join":
            self._live.append(self.rig.start(service))
            return
        candidates = [instance for instance in self._live if instance.service == service]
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
        assert self.rig.producer.flush(120) == 0 and not self._undelivered, self._undelivered[:3]
        last_sent = time.time()
        wait_for(self.rig.is_drained, "the lag to drain", 240)
        time.sleep(max(last_sent + self.workload.patience_sec - time.time(), 0) + GRACE_SEC + 0.5)
        wait_for(self.rig.is_drained, "the lag to drain", 240)
        self._replenish()
        now = time.time()
        return Checker(self.rig.settings, self.rig.history(), self.workload.sent, now)
