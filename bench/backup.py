"""The time and the peak memory of `backup` and `restore`, as the players grow. Needs Linux.

    python -m bench.backup --players 100000 1000000

Each simulated player has played one 5 v 5, and has a rating and a form baseline. The records are
written straight into the topics, as the services would leave them.
"""

import argparse
import random
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import ExitStack, closing
from pathlib import Path

from confluent_kafka.admin import AdminClient

from evenmatch.schemas.records import Result, ResultTeam, Sample
from evenmatch.schemas.settings import Settings
from evenmatch.skill.form.tracker import FormTracker
from evenmatch.skill.ratings.rater import Rater
from evenmatch.streams.broker import LocalBroker
from evenmatch.streams.cluster.topics import Topics, ensure_topics, partition_for
from evenmatch.streams.operations.backup.target import Writer
from evenmatch.streams.wire.codec import Codec

# A child's `ru_maxrss` starts at its parent's, so the child reads its own peak.
MEASURED = """
import atexit, re, time
status = lambda: open("/proc/self/status").read()
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", status())[1], time.process_time()))
from evenmatch.cli.main import main
main()
"""
PLAYERS_AT_ONCE = 10_000


def a_baseline():
    tracker, rng = FormTracker(journal=True), random.Random(1)
    for second in range(0, 600, 2):
        tracker.add(Sample("someone", float(second), {"utility_timing": rng.random()}))
    [(_, stored)] = tracker.take_changes()
    return stored


def records_of(settings, codec, players):
    topics, baseline = Topics(settings.kafka), a_baseline()
    home = partition_for(b"default", settings.kafka.partitions)
    for first in range(0, players, PLAYERS_AT_ONCE):
        rater = Rater(settings, journal=True)
        for number in range(first, min(first + PLAYERS_AT_ONCE, players), 10):
            names = [uuid.uuid4().hex for _ in range(10)]
            teams = ResultTeam(tuple(names[:5]), 1), ResultTeam(tuple(names[5:]), 2)
            for rating in rater.apply(Result(f"m{number}", teams), time.time()):
                yield *codec.encode(rating), -1
                yield topics.form_changelog, rating.player.encode(), baseline, -1
        for key, value in rater.take_changes():
            yield topics.ratings_changelog, key.encode(), value, home


def measure(brokers, players, folder):
    run, file = uuid.uuid4().hex[:8], folder / "backup"
    for name, partitions in {"old": 4, "new": 6}.items():
        (folder / name).write_text(
            f'[ladders.default]\nmodel = "elo"\n[kafka]\nbrokers = "{brokers}"\n'
            f'prefix = "{run}.{name}."\npartitions = {partitions}'
        )
    settings, admin = Settings.load(folder / "old"), AdminClient({"bootstrap.servers": brokers})
    try:
        ensure_topics(settings.kafka)
        with closing(Codec(settings.kafka)) as codec, closing(Writer(settings.kafka)) as writer:
            writer.write_all(records_of(settings, codec, players))
        for command, config in {"backup": "old", "restore": "new"}.items():
            began, arguments = time.monotonic(), [command, file, "--config", folder / config]
            printed = subprocess.check_output([sys.executable, "-c", MEASURED, *arguments])
            peak_kib, cpu_sec = map(float, printed.split()[-2:])
            print(
                f"{players:>9,} players, {command}: {peak_kib / 1024:.0f} MB of memory, "
                f"{cpu_sec:.0f} s of CPU, {time.monotonic() - began:.0f} s, "
                f"a file of {file.stat().st_size / 2**20:.0f} MB",
                flush=True,
            )
    finally:
        ours = [topic for topic in admin.list_topics(timeout=30).topics if topic.startswith(run)]
        for deleted in admin.delete_topics(ours).values():
            deleted.result()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--players", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--brokers", help="a broker that already runs, in place of a local one")
    options = parser.parse_args()
    with ExitStack() as stack:
        brokers = options.brokers or stack.enter_context(LocalBroker()).address
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        for players in options.players:
            measure(brokers, players, folder)


if __name__ == "__main__":
    main()
