"""The long fault run on real Kafka: python -m bench.chaos. Exits with 1 if an invariant breaks."""

import argparse
import random
import shutil
import sys
import tempfile
import time
from collections import Counter

from evenmatch.schemas.kafka_settings import KafkaSettings
from evenmatch.streams.broker import LocalCluster
from tests.faults.chaos import BROKER_FAULTS, PROCESS_FAULTS, Chaos
from tests.faults.rig import Rig
from tests.faults.workload import QUEUES


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tickets", type=int, default=200_000, help="at least this many")
    parser.add_argument("--faults", type=int, default=56)
    parser.add_argument("--brokers", type=int, choices=(1, 3), default=3)
    parser.add_argument("--rate", type=int, default=550, help="records sent per second")
    parser.add_argument("--gap", type=float, default=4.0, help="mean seconds between faults")
    parser.add_argument("--seed", type=int, default=1, help="picks the load and the faults")
    options = parser.parse_args()

    kinds = PROCESS_FAULTS + BROKER_FAULTS
    faults = [kinds[n % len(kinds)] for n in range(options.faults)]
    random.Random(options.seed).shuffle(faults)
    directory, began = tempfile.mkdtemp(prefix="evenmatch-chaos-"), time.monotonic()
    print(f"the services log to {directory}", file=sys.stderr)
    with (
        LocalCluster(options.brokers) as cluster,
        Rig(KafkaSettings(cluster.address, partitions=6), directory, QUEUES) as rig,
    ):
        chaos = Chaos(rig, cluster.brokers, options.seed, options.rate, patience_sec=30, pools=24)

        def announce(fault: str) -> None:
            progress = f"{time.monotonic() - began:4.0f} s, {chaos.workload.tickets:,} tickets"
            print(f"{progress}: {fault}", file=sys.stderr)

        checker = chaos.run(faults, options.gap, options.tickets, announce)
        aborted = sum(
            len(rig.entries(name, "read_uncommitted")) - len(checker.history[name])
            for name in ("lobbies", "statuses", "ratings")
        )

    violations = checker.violations()
    endings = Counter(each[0]["status"] for each in checker.endings.values())
    print(f"seed {options.seed}, {options.brokers} brokers, {time.monotonic() - began:.0f} s")
    print(f"faults: {chaos.faults.total()} {dict(chaos.faults)}")
    print(f"tickets: {len(checker.tickets):,} {dict(endings)}")
    print(f"lobbies and backfills: {len(checker.lobbies):,}")
    print(f"results: {len(checker.results):,}; rating changes: {len(checker.ratings):,}")
    print(f"dead letters: {len(checker.history['dead-letters']):,}")
    print(f"outputs written and then aborted: {aborted:,}")
    print(f"violations: {len(violations)}")
    for violation in violations[:20]:
        print(f"  invariant {violation.invariant}: {violation.what}")
    if not violations:
        shutil.rmtree(directory)
    return 1 if violations else 0


if __name__ == "__main__":
    sys.exit(main())
