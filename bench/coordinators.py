"""Kills a coordinator among three brokers under load, leaves it dead, and times the recovery.

    python -m bench.coordinators

The kills take turns among the matcher's and the ratings service's group and transaction
coordinators. A service has resumed when every pool has a committed lobby, or every ladder a rating,
from input that was made after the kill. Only then is the broker started again. Exits with 1 if that
takes over a minute, or an invariant breaks.
"""

import argparse
import math
import shutil
import statistics
import sys
import tempfile
import time
from contextlib import closing, suppress
from itertools import cycle, islice
from pathlib import Path

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from evenmatch.schemas.kafka_settings import KafkaSettings
from evenmatch.streams.broker import LocalCluster
from evenmatch.streams.cluster.connection import admin_config
from evenmatch.streams.cluster.follower import Follower
from tests.faults import checker
from tests.faults.chaos import Chaos, chaos_on
from tests.faults.kept import history_of
from tests.faults.rig import wait_for
from tests.faults.workload import LADDERS

KILLS = ("transaction matcher", "group matcher", "transaction ratings", "group ratings")
TARGET_SEC = 60
GIVE_UP_SEC = 120
POOLS = 6
TRANSACTION_LOG = "__transaction_state"


class CoordinatorKills(Chaos):
    def __init__(self, *arguments, until, **load):
        super().__init__(*arguments, pools=POOLS, **load)
        self.seconds, self._until = [], until

    def _watch_lag(self):
        """The load never waits."""

    def _upset(self, kind, service):
        if time.monotonic() > self._until:
            return
        kafka = self.rig.kafka
        group = kafka.prefix + service
        wait_for(self._is_whole, "every replica to be in sync")
        node = self._of_group(group) if kind == "group" else self._of_transactions(group)
        [victim] = [broker for broker in self.brokers if broker.node_id == node]
        outputs = [kafka.prefix + "lobbies", kafka.prefix + "ratings"]
        with closing(Follower(kafka, outputs)) as follower:
            victim.kill()
            lobbies, ratings = self._time_to_resume(follower)
        self.seconds.append(max(lobbies, ratings))
        print(
            f"{kind} of {service}, broker {node}: lobbies {lobbies:.1f} s, ratings {ratings:.1f} s",
            flush=True,
        )
        victim.start()

    def _time_to_resume(self, follower):
        began = time.monotonic()
        last_ticket, last_result = self.workload.tickets, self.workload.results
        pools, ladders = {}, {}

        def is_after(name, letter, last):
            return name[:1] == letter and name[1:].isdecimal() and int(name[1:]) > last

        while (len(pools), len(ladders)) != (POOLS, len(LADDERS)):
            if time.monotonic() - began > GIVE_UP_SEC:
                break
            for message in follower.poll(0.1):
                if message.value() is None:
                    continue
                fields = self.rig.codec.decode(message.topic(), message.value())
                if any(is_after(each, "t", last_ticket) for each in fields.get("tickets", ())):
                    pools.setdefault(fields["pool"], time.monotonic() - began)
                elif is_after(fields.get("match_id") or "", "m", last_result):
                    ladders.setdefault(fields["ladder"], time.monotonic() - began)
        return [
            max(seen.values()) if len(seen) == count else math.inf
            for seen, count in ((pools, POOLS), (ladders, len(LADDERS)))
        ]

    def _topics(self):
        admin = AdminClient(admin_config(self.rig.kafka))
        return admin.list_topics(timeout=10).topics

    def _is_whole(self):
        with suppress(KafkaException):
            partitions = [p for each in self._topics().values() for p in each.partitions.values()]
            return all(len(each.isrs) == len(self.brokers) for each in partitions)

    def _of_group(self, group):
        admin = AdminClient(admin_config(self.rig.kafka))
        return admin.describe_consumer_groups([group])[group].result().coordinator.id

    def _of_transactions(self, group):
        """The broker that logs the service's next transaction."""
        with closing(Follower(self.rig.kafka, [TRANSACTION_LOG])) as follower:
            written = wait_for(
                lambda: [m for m in follower.poll(1) if f"{group}-".encode() in m.key()],
                "a transaction",
            )
        return self._topics()[TRANSACTION_LOG].partitions[written[-1].partition()].leader


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=30)
    parser.add_argument("--rate", type=int, default=150, help="records sent per second")
    parser.add_argument("--seed", type=int, default=0, help="picks the load and the first kill")
    parser.add_argument("--seconds", type=float, default=math.inf, help="begin no kill after this")
    options = parser.parse_args()
    until = time.monotonic() + options.seconds

    kills = list(islice(cycle(KILLS), options.seed, options.seed + options.kills))
    directory = Path(tempfile.mkdtemp(prefix="evenmatch-coordinators-"))
    print(f"the logs and topics go to {directory}", file=sys.stderr)
    with LocalCluster(3) as cluster:
        kafka = KafkaSettings(cluster.address, partitions=3)
        load = {"records_per_sec": options.rate, "until": until}
        with chaos_on(
            cluster.brokers, kafka, directory, options.seed, CoordinatorKills, **load
        ) as run:
            run.run(kills, gap_sec=1)
    given_up = sum(each.log.count("gave up on a call") for each in run.rig.instances)
    history = history_of(directory)
    violations = checker.violations(history)
    middle, longest = statistics.median(run.seconds), max(run.seconds)
    print(
        f"{len(run.seconds)} kills: resumed in a median of {middle:.1f} s, at most {longest:.1f} s"
    )
    print(f"tickets: {len(history.tickets):,}; calls given up: {given_up}")
    print(f"violations: {len(violations)}", *violations[:20], sep="\n  ")
    if has_passed := not violations and longest <= TARGET_SEC:
        shutil.rmtree(directory)
    return 0 if has_passed else 1


if __name__ == "__main__":
    sys.exit(main())
