"""How many live players one form worker carries, on a real Kafka: `python -m bench.form_worker`.

The worker first reads enough simulated telemetry to have every player's baseline. Then we take the
CPU time of its whole process while it reads two more minutes of play. A live player sends a sample
every 2 seconds, so one core carries twice as many players as it reads samples in a second.
"""

import argparse
import sys
import tempfile
import time
import tracemalloc
from contextlib import ExitStack
from pathlib import Path

from bench.form import INTERVAL_SEC, Scenario, SimulatedPlayer
from bench.speed.deployment import Deployment, cpu_sec_of
from bench.speed.form import SAMPLES_IN_A_BATCH, send, wait_until_read
from bench.speed.measure import Workshop
from evenmatch.schemas.records import Sample
from evenmatch.skill.form.tracker import FormTracker

WARM_UP_SAMPLES, TIMED_SAMPLES = 80, 60
# Players share this many ways to play, since drawing one for each would take longer than the run.
KINDS_OF_PLAY = 200


def plays(kinds: list[list[Sample]], players: int, start: int, end: int) -> list[list[Sample]]:
    return [
        [Sample(name, each.at, each.signals) for each in kinds[n % len(kinds)][start:end]]
        for n, name in enumerate(f"player-{n}" for n in range(players))
    ]


def bytes_per_player(played: list[list[Sample]]) -> tuple[float, float]:
    """Python's memory for a live player, and for one who has stopped."""
    tracemalloc.start()
    tracker = FormTracker()
    for play in played:
        tracker.add_many(play, play[-1].at, [])
    live = tracemalloc.get_traced_memory()[0]
    tracker.tick(played[0][-1].at + 3600)
    resting = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return live / len(played), resting / len(played)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--players", type=int, default=10_000)
    parser.add_argument("--python", default=sys.executable, help="the one whose worker to time")
    options = parser.parse_args()
    seconds = (WARM_UP_SAMPLES + 2 * TIMED_SAMPLES) * INTERVAL_SEC
    origin = time.time() - seconds
    kinds = [
        SimulatedPlayer(n, Scenario(), seconds).samples(origin=origin) for n in range(KINDS_OF_PLAY)
    ]
    print("| Samples in a record | Samples per CPU second | Live players per core |\n|---|---|---|")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        deployment = stack.enter_context(Deployment(Workshop(folder, 0, stack)))
        worker = deployment.start(options.python, "form")
        send(deployment, plays(kinds, options.players, 0, WARM_UP_SAMPLES), WARM_UP_SAMPLES)
        wait_until_read(deployment)
        for turn, per_record in enumerate((1, SAMPLES_IN_A_BATCH)):
            start = WARM_UP_SAMPLES + turn * TIMED_SAMPLES
            played = plays(kinds, options.players, start, start + TIMED_SAMPLES)
            began = cpu_sec_of(worker)
            send(deployment, played, per_record)
            wait_until_read(deployment)
            rate = options.players * TIMED_SAMPLES / (cpu_sec_of(worker) - began)
            print(f"| {per_record} | {rate:,.0f} | {rate * INTERVAL_SEC:,.0f} |", flush=True)
    live, resting = bytes_per_player(plays(kinds, 1000, 0, len(kinds[0])))
    print(f"\nMemory here: {live:,.0f} bytes a live player, {resting:,.0f} one who has stopped.")


if __name__ == "__main__":
    main()
