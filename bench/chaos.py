"""The long fault run on real Kafka: python -m bench.chaos. Exits with 1 if an invariant breaks.

A run that fails leaves its topics and its services' logs in a directory, which --judge reads again.
"""

import argparse
import gc
import random
import shutil
import sys
import tempfile
import time
from collections import Counter
from math import inf
from pathlib import Path

from evenmatch.schemas.kafka_settings import KafkaSettings
from evenmatch.streams.broker import LocalCluster
from tests.faults import gateway_checker
from tests.faults.chaos import BROKER_FAULTS, OPERATIONS, PROCESS_FAULTS, chaos_on
from tests.faults.checker import violations
from tests.faults.history import History, verdict_of
from tests.faults.kept import facts_of, history_of
from tests.faults.rating_checker import stated_cause
from tests.faults.whole_site import SITE_FAULTS, WholeSite, answers_of

FAULTS = PROCESS_FAULTS + BROKER_FAULTS + SITE_FAULTS
# The operations come in every other round, since each reads all the state.
ROUND_PAIR = 2 * len(FAULTS) + len(OPERATIONS)
# So that the brokers compact the changelogs while the services restore from them.
SEGMENT_MS = 60_000


def steps_of(faults: int, rng: random.Random) -> list[str]:
    """In shuffled rounds of every kind, so that a run that stops early has met them all."""
    steps: list[str] = []
    while sum(step in FAULTS for step in steps) < faults:
        kinds = FAULTS + OPERATIONS if len(steps) % ROUND_PAIR == 0 else FAULTS
        steps += rng.sample(kinds, len(kinds))
    return steps


def run(options: argparse.Namespace, directory: Path) -> None:
    steps = steps_of(options.faults, random.Random(options.seed))
    began = time.monotonic()
    load = {"records_per_sec": options.rate, "patience_sec": 30, "pools": 24}
    with LocalCluster(options.brokers) as cluster:
        kafka = KafkaSettings(cluster.address, partitions=6)
        with chaos_on(cluster.brokers, kafka, directory, options.seed, WholeSite, **load) as chaos:
            chaos.rig.configure(("matcher-changelog", "ratings-changelog"), segment_ms=SEGMENT_MS)

            def announce(step: str) -> None:
                progress = f"{time.monotonic() - began:4.0f} s, {chaos.workload.tickets:,} tickets"
                print(f"{progress}: {step}", file=sys.stderr)

            chaos.run(steps, options.gap, options.tickets, 60 * options.minutes, announce)
    print(f"seed {options.seed}, {options.brokers} brokers, {time.monotonic() - began:.0f} s")


def judge(directory: Path) -> bool:
    gc.disable()  # Millions of records, none of them garbage.
    facts, history = facts_of(directory), history_of(directory)
    faults = {step: count for step, count in facts["done"].items() if step in FAULTS}
    endings = Counter(each[0]["status"] for each in history.endings.values())
    queues = Counter(f"{each['queue']} {each['type']}" for each in history.lobbies)
    codes = Counter(each[0].get("code") for each in history.endings.values())
    outcomes = Counter(f"{each['of']} {verdict_of(each)}" for each in history.outcomes)
    print(f"faults: {sum(faults.values())} {faults}")
    print(f"operations: { {step: n for step, n in facts['done'].items() if step not in FAULTS} }")
    print(f"tickets: {len(history.tickets):,} {dict(endings)}")
    print(f"lobbies and backfills: {len(history.lobbies):,} {dict(queues)}")
    print(f"cooldowns: {codes['declined'] + codes['no_answer']:,}")
    print(f"results: {len(history.ladders.results):,}; rating changes: {len(history.ratings):,}")
    print(f"refunds paid: {len({each['refund_id'] for each in history.ratings} - {None}):,}")
    ranks = Counter(cause for each in history.ratings if (cause := stated_cause(each)))
    print(f"updates of ranks: {ranks.total():,} {dict(ranks)}")
    flexible = [each for each in history.tickets.values() if each.get("queues")]
    seated = sum(each["ticket_id"] in history.lobby_of for each in flexible)
    print(f"tickets in several queues: {len(flexible):,}, of which seated: {seated:,}")
    arms = Counter(each["arm"] for each in history.lobbies if each.get("arm"))
    print(f"lobbies of an experiment: {dict(arms)}")
    print(f"versions of the settings: {len(history.versions) - 1}")
    print(f"aborted lobbies: {len(history.aborts):,}; tickets returned: {len(history.returns):,}")
    print(f"outcomes: {len(history.outcomes):,} {dict(sorted(outcomes.items()))}")
    print(f"players erased: {len(history.erased_players):,}")
    print(f"dead letters: {sum(1 for _ in history.topics['dead-letters']):,}")
    print(f"outputs written and then aborted: {facts['aborted']:,}")
    found = violations(history)
    print(f"violations: {len(found)} {dict(Counter(each.invariant for each in found))}")
    for violation in found[:20]:
        print(f"  invariant {violation.invariant}: {violation.what}")
    return judge_form_and_gateway(directory, history) and not found


def judge_form_and_gateway(directory: Path, history: History) -> bool:
    if (answers := answers_of(directory)) is None:
        print("the run ended before the form service and the gateway had answered")
        return False
    wrong = gateway_checker.faults_of(answers, history)
    print(f"players with a form: {answers['players_with_form']:,}")
    print(f"writes that the gateway took: {len(answers['accepted']):,}")
    print(f"its answers to writes: {dict(sorted(answers['statuses'].items()))}")
    print(f"asked of it: {len(answers['tickets']):,} tickets, {len(answers['lobbies']):,} lobbies")
    print(f"lost or told wrongly: {len(wrong)}")
    for what in wrong[:20]:
        print(f"  {what}")
    return not wrong


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tickets", type=int, default=1_000_000, help="at least this many")
    parser.add_argument("--faults", type=int, default=200, help="rounded up to whole rounds")
    parser.add_argument("--minutes", type=float, default=inf, help="stop the faults this early")
    parser.add_argument("--brokers", type=int, choices=(1, 3), default=3)
    parser.add_argument("--rate", type=int, default=1100, help="the most records sent per second")
    parser.add_argument("--gap", type=float, default=1.0, help="least mean seconds between faults")
    parser.add_argument("--seed", type=int, default=1, help="picks the load and the faults")
    parser.add_argument("--judge", type=Path, metavar="DIRECTORY", help="only judge an earlier run")
    options = parser.parse_args()
    if options.judge:
        return 0 if judge(options.judge) else 1

    directory = Path(tempfile.mkdtemp(prefix="evenmatch-chaos-"))
    print(f"the logs and topics go to {directory}", file=sys.stderr)
    run(options, directory)
    if not judge(directory):
        print(f"kept in {directory}")
        return 1
    shutil.rmtree(directory)
    return 0


if __name__ == "__main__":
    sys.exit(main())
