"""The most players online that this machine serves in time, through a gateway on PostgreSQL.

    python -m bench.sizing [--online N...] [--seconds S]

It starts PostgreSQL, a matcher, the ratings service and a gateway, and runs `evenmatch rehearse`
against them at rising loads. A load is served if nine players in ten hear of their lobby within a
second of its forming, nine tickets in ten are answered as soon, the pace is kept, and no promise is
broken. The load doubles until one is not, and then the gap is halved. It takes at most about eight
minutes, and needs Linux.

The players are simulated. Each one online joins a ranked 5 v 5 every ten minutes, alone or in a
party. Their games are cut to seconds, so that results come at the full rate within a short step.
They cancel, leave and lose their servers more often than in life, and send no telemetry.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from bench.broker import broker_address
from bench.deployment import (
    NO_RATE_LIMIT,
    Services,
    family_bytes,
    family_cpu_sec,
    fresh_site,
    machine_cpu_sec,
)
from bench.gateway_traffic import QUEUE
from bench.speed.measure import evenmatch_command
from evenmatch.rehearsal.figures import FIRST_STATUS, HEARING
from tests.gateway.harness import KEYS, Postgres

SEC_BETWEEN_GAMES = 600
IN_TIME_SEC = 1.0
GAME_SEC = 4
# The rehearsal has enough players for each to take this long from one ticket to the next.
ROUND_SEC = 20
# A gateway that is swamped for longer than this has failed, and the step need not wait for it.
NEWS_SEC = 10
FIRST_ONLINE = 100_000
# The search ends once the least load that failed is within this share of the most that was served.
CLOSE_ENOUGH = 0.07
# No step begins after this.
LAST_START_SEC = 420
# A process, or the machine, that is this busy on average has no room for a burst.
FULL = 0.85
PARTS = ("gateway", "filler", "PostgreSQL", "matcher", "ratings", "broker", "rehearsal", "the rest")
# These can use one core each. PostgreSQL and the broker can use many.
ON_ONE_CORE = ("gateway", "filler", "matcher", "ratings", "rehearsal")
SIZES = (10_000, 100_000, 1_000_000, 10_000_000)


class Reading(NamedTuple):
    """By part."""

    at: float
    cpu_sec: dict[str, float]
    resident_bytes: dict[str, float]


class Meter:
    def __init__(self, services: Services, pids: dict[str, int | None]) -> None:
        self._services = services
        self._pids = {part: pid for part, pid in pids.items() if pid}

    def read(self, rehearsal_pid: int) -> Reading:
        pids = self._pids | {"rehearsal": rehearsal_pid}
        resident = self._services.metric("process_resident_memory_bytes")
        resident |= {part: family_bytes(pid) for part, pid in pids.items()}
        cpu_sec = self._services.cpu_sec()
        cpu_sec |= {part: family_cpu_sec(pid) for part, pid in pids.items()}
        cpu_sec["the rest"] = machine_cpu_sec() - sum(cpu_sec.values())
        return Reading(time.monotonic(), cpu_sec, resident)


class Step(NamedTuple):
    online: int
    # Ninth deciles. A backlog of tickets shows only in the second.
    hearing_sec: float
    first_status_sec: float
    violations: int
    kept_pace: bool
    # Of each part, at full load: its share of a core, and its memory.
    shares: dict[str, float]
    resident_bytes: dict[str, float]

    @property
    def is_served(self) -> bool:
        is_in_time = max(self.hearing_sec, self.first_status_sec) <= IN_TIME_SEC
        return is_in_time and self.kept_pace and not self.violations


def rehearse(url: str, meter: Meter, online: int, seconds: float) -> Step:
    rate = online / SEC_BETWEEN_GAMES
    # At a low rate most of a round is the wait for a lobby, so a few more players are needed.
    options = {"gateway": url, "rate": rate, "players": round(rate * ROUND_SEC) + 1000}
    options |= {"seconds": seconds, "game-sec": GAME_SEC, "news-sec": NEWS_SEC}
    command = evenmatch_command(sys.executable, "rehearse", "--json", "--queue=default")
    command += [f"--{name}={value}" for name, value in options.items()]
    environment = os.environ | {"EVENMATCH_API_KEY": KEYS["operator"]}
    with (
        tempfile.TemporaryFile() as output,
        subprocess.Popen(command, stdout=output, stderr=subprocess.PIPE, env=environment) as run,
    ):
        first_line = run.stderr.readline()  # It comes as the play begins.
        ends_at = time.monotonic() + seconds
        # The load is full once the first games have ended.
        time.sleep(min(2 * GAME_SEC, seconds / 3))
        before = meter.read(run.pid)
        time.sleep(max(ends_at - 1.5 - time.monotonic(), 0))
        after = meter.read(run.pid)
        progress = first_line + run.stderr.read()
        output.seek(0)
        printed = output.read()
    shares = {
        part: max(after.cpu_sec[part] - before.cpu_sec[part], 0) / (after.at - before.at)
        for part in PARTS
        if part in after.cpu_sec
    }
    if not printed:
        print(f"the rehearsal failed:\n{progress.decode()}", file=sys.stderr)
        return Step(online, math.inf, math.inf, 0, False, shares, after.resident_bytes)
    report = json.loads(printed)
    for verdict in (each for each in report["verdicts"] if each["broken"]):
        print(f"{verdict['promise']}: {verdict['evidence'][0]}", file=sys.stderr)
    return Step(
        online,
        report["delays"].get(HEARING, {"p90": math.inf})["p90"],
        report["delays"].get(FIRST_STATUS, {"p90": math.inf})["p90"],
        sum(each["broken"] or 0 for each in report["verdicts"]),
        not report["ran_out_of_players"],
        shares,
        after.resident_bytes,
    )


def loads(steps: list[Step]) -> Iterator[int]:
    """Each is chosen by the `steps` so far."""
    give_up = time.monotonic() + LAST_START_SEC
    while time.monotonic() < give_up:
        served = max((each.online for each in steps if each.is_served), default=0)
        failed = min((each.online for each in steps if not each.is_served), default=0)
        if failed and failed - served <= CLOSE_ENOUGH * served:
            return
        yield (served + failed) // 2 if failed else 2 * served or FIRST_ONLINE


def bottleneck(step: Step) -> str:
    """What a load that was not served had run out of."""
    cores, used = os.cpu_count() or 1, sum(step.shares.values())
    busiest = max(ON_ONE_CORE, key=step.shares.__getitem__)
    its_share = f"the {busiest}, at {step.shares[busiest]:.0%} of a core"
    if step.shares[busiest] >= FULL:
        return f"one process: {its_share}"
    details = f"{used:.1f} of {cores} cores are in use, and the busiest process is {its_share}"
    if used >= FULL * cores:
        return f"the machine: {details}"
    return f"not the CPU, on average: {details}"


def own_broker_pid() -> int | None:
    """None if the broker was not started here. Then it counts among the rest."""
    children = Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()
    commands = {int(pid): Path(f"/proc/{pid}/cmdline").read_bytes() for pid in children}
    return next((pid for pid, command in commands.items() if b"kafka" in command), None)


def show(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def show_heading(*cells: str) -> None:
    show(*cells)
    print(f"{'|---' * len(cells)}|")


def show_step(step: Step) -> None:
    shares = [f"{step.shares[part]:.0%}" if part in step.shares else "" for part in PARTS]
    verdict = "yes" if step.is_served else "no" if step.kept_pace else "no: too few could queue"
    delays = f"{step.hearing_sec:.2f}", f"{step.first_status_sec:.2f}"
    show(f"{step.online:,}", *delays, step.violations, *shares, verdict)


def show_costs(step: Step) -> None:
    print(f"\nThe most served: {step.online:,} players online. Other loads are scaled from it.\n")
    show_heading("Part", "Of a core", "Memory, MB", *(f"Cores for {size:,}" for size in SIZES))
    for part, held in sorted(step.resident_bytes.items(), key=lambda it: PARTS.index(it[0])):
        share = step.shares[part]
        cores = [f"{share * size / step.online:.2f}" for size in SIZES]
        show(part, f"{share:.0%}", f"{held / 1e6:,.0f}", *cores)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--online", type=int, nargs="+", help="these loads, and no search")
    parser.add_argument("--seconds", type=float, default=30, help="how long a step's players queue")
    options = parser.parse_args()
    steps: list[Step] = []
    with (
        broker_address() as brokers,
        fresh_site(brokers, f"{QUEUE}\n{NO_RATE_LIMIT}\nstreams = 100000") as site,
        closing(Postgres()) as postgres,
    ):
        pids = {"broker": own_broker_pid(), "PostgreSQL": postgres.pid}
        services = Services(site, "matcher", "ratings", "gateway", database=postgres.new_database())
        meter = Meter(services, pids)
        print("Each part's CPU is a share of one core.\n")
        delays = "9 in 10 hear of their lobby within, s", "Have a first status within, s"
        show_heading("Players online", *delays, "Violations", *PARTS, "Served")
        for online in options.online or loads(steps):
            services.api.until("/v1/health", lambda it: it["stale_sec"] < IN_TIME_SEC)
            steps.append(rehearse(services.api.url, meter, online, options.seconds))
            show_step(steps[-1])
    steps.sort(key=lambda each: each.online)
    if served := [each for each in steps if each.is_served]:
        show_costs(served[-1])
    if failed := [each for each in steps if not each.is_served]:
        print(f"\nThe bottleneck at {failed[0].online:,} players: {bottleneck(failed[0])}.")
    if not served:
        raise SystemExit("No load was served in time.")


if __name__ == "__main__":
    main()
