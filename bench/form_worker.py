"""How many live players one form worker carries, on a real Kafka: `python -m bench.form_worker`.

The worker first reads enough simulated telemetry to have every player's baseline. Then we take the
CPU time of its whole process while it reads on. A live player sends a sample every 2 seconds, so
one core carries twice as many players as it reads samples in a second. Last, it is stopped, which
stores every player's window, and another is started, which loads them. Needs Linux's /proc.
"""

import argparse
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from bench.form import INTERVAL_SEC, Scenario, SimulatedPlayer
from bench.speed.deployment import Deployment, cpu_sec_of
from bench.speed.form import SAMPLES_IN_A_BATCH, send, wait_until_read
from bench.speed.measure import Workshop
from evenmatch.schemas.records import Sample

# A window joins the baseline once in 30 samples, so each timed turn holds that work once.
WARM_UP_SAMPLES, TIMED_SAMPLES = 80, 30
# Players share this many ways to play, since drawing one for each would take longer than the run.
KINDS_OF_PLAY = 200
# Then this many players go on at the pace of real play, which brings smaller fetches.
PACED_PLAYERS, PACED_SAMPLES = 10_000, 5


def plays(kinds: list[list[Sample]], players: int, start: int, end: int) -> list[list[Sample]]:
    return [
        [Sample(name, each.at, each.signals) for each in kinds[n % len(kinds)][start:end]]
        for n, name in enumerate(f"player-{n}" for n in range(players))
    ]


def resident_bytes(pid: int) -> int:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmRSS:")[2].split()[0]) * 1024


def time_reading(deployment: Deployment, worker: int, players: int) -> None:
    paced_start = WARM_UP_SAMPLES + 2 * TIMED_SAMPLES
    seconds = (paced_start + PACED_SAMPLES) * INTERVAL_SEC
    origin = time.time() - seconds
    kinds = [
        SimulatedPlayer(n, Scenario(), seconds).samples(origin=origin) for n in range(KINDS_OF_PLAY)
    ]
    send(deployment, plays(kinds, players, 0, WARM_UP_SAMPLES), WARM_UP_SAMPLES)
    wait_until_read(deployment)
    print("| Samples in a record | Samples per CPU second | Live players per core |\n|---|---|---|")
    for turn, per_record in enumerate((1, SAMPLES_IN_A_BATCH)):
        start = WARM_UP_SAMPLES + turn * TIMED_SAMPLES
        played = plays(kinds, players, start, start + TIMED_SAMPLES)
        began = cpu_sec_of(worker)
        send(deployment, played, per_record)
        wait_until_read(deployment)
        rate = players * TIMED_SAMPLES / (cpu_sec_of(worker) - began)
        print(f"| {per_record} | {rate:,.0f} | {rate * INTERVAL_SEC:,.0f} |", flush=True)
    played = plays(kinds, min(players, PACED_PLAYERS), paced_start, paced_start + PACED_SAMPLES)
    began = cpu_sec_of(worker)
    send(deployment, played, 1, len(played) / INTERVAL_SEC)
    wait_until_read(deployment)
    cores = (cpu_sec_of(worker) - began) / (PACED_SAMPLES * INTERVAL_SEC)
    print(f"\nAt the pace of play, {len(played):,} players take {cores:.2f} of a core.")


def time_hand_over(deployment: Deployment, python: str) -> None:
    began = time.monotonic()
    deployment.stop()
    stopped = time.monotonic()
    deployment.start(python, "form")
    print(
        f"Hand-over: {stopped - began:.1f} s to stop, and {time.monotonic() - stopped:.1f} s for "
        "the next worker to be ready."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--players", type=int, default=50_000)
    parser.add_argument("--python", default=sys.executable, help="the one whose worker to time")
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        deployment = stack.enter_context(Deployment(Workshop(folder, 0, stack)))
        worker = deployment.start(options.python, "form")
        when_idle = resident_bytes(worker)
        time_reading(deployment, worker, options.players)
        each = (resident_bytes(worker) - when_idle) / options.players
        print(f"\nMemory: {when_idle / 1e6:.0f} MB, and {each / 1e3:.1f} KB for each live player.")
        time_hand_over(deployment, options.python)


if __name__ == "__main__":
    main()
