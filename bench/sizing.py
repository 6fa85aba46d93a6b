"""The most players online that this machine serves in time, through a gateway on PostgreSQL.

    python -m bench.sizing [--online N...] [--seconds S]

It starts PostgreSQL, a matcher, the ratings service and a gateway, and runs `evenmatch rehearse`
against them at rising loads. A load is served if nine players in ten hear of their lobby within a
second of its forming, the pace is kept, and no promise is broken. The load doubles until one is
not, and then the gap is halved a few times.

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
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from bench.broker import broker_address
from bench.deployment import NO_RATE_LIMIT, Services, family_cpu_sec, fresh_site
from bench.gateway_traffic import QUEUE
from bench.speed.measure import evenmatch_command
from evenmatch.rehearsal.figures import HEARING
from tests.gateway.harness import KEYS, Postgres

SEC_BETWEEN_GAMES = 600
IN_TIME_SEC = 1.0
GAME_SEC = 4
# The rehearsal has enough players for each to take this long from one ticket to the next.
ROUND_SEC = 15
# A gateway that is swamped for longer than this has failed, and the step need not wait for it.
NEWS_SEC = 10
FIRST_ONLINE, HALVINGS = 100_000, 3
# No step begins after this, so that the search ends within six minutes.
LAST_START_SEC = 280
PARTS = ("gateway", "filler", "PostgreSQL", "matcher", "ratings", "broker", "rehearsal")

Meter = Callable[[], dict[str, float]]


class Step(NamedTuple):
    online: int
    hearing_sec: float  # the ninth decile
    violations: int
    kept_pace: bool
    players: float  # how many joined a queue
    # Of each part: its share of a core at full load, and its CPU seconds in the whole step.
    shares: dict[str, float]
    cpu_sec: dict[str, float]

    @property
    def is_served(self) -> bool:
        return self.hearing_sec <= IN_TIME_SEC and self.kept_pace and not self.violations


def rehearse(url: str, meter: Meter, online: int, seconds: float) -> Step:
    rate = online / SEC_BETWEEN_GAMES
    options = {"gateway": url, "rate": rate, "players": round(rate * ROUND_SEC)}
    options |= {"seconds": seconds, "game-sec": GAME_SEC, "news-sec": NEWS_SEC}
    command = evenmatch_command(sys.executable, "rehearse", "--json", "--queue=default")
    command += [f"--{name}={value}" for name, value in options.items()]
    environment = os.environ | {"EVENMATCH_API_KEY": KEYS["operator"]}
    with (
        tempfile.TemporaryFile() as output,
        subprocess.Popen(command, stdout=output, stderr=subprocess.PIPE, env=environment) as run,
    ):

        def read_meters() -> tuple[float, dict[str, float]]:
            cpu_sec = meter() | {"rehearsal": family_cpu_sec(run.pid)}
            return time.monotonic(), cpu_sec

        first_line = run.stderr.readline()  # It comes as the play begins.
        began, at_start = read_meters()
        # The load is full once the first games have ended.
        time.sleep(min(2 * GAME_SEC, seconds / 2))
        full_from, before = read_meters()
        time.sleep(max(began + seconds - 1.5 - time.monotonic(), 0))
        full_until, after = read_meters()
        progress = first_line + run.stderr.read()
        at_end = read_meters()[1]
        output.seek(0)
        if not (printed := output.read()):
            raise SystemExit(f"the rehearsal failed:\n{progress.decode()}")
    report = json.loads(printed)
    for verdict in (each for each in report["verdicts"] if each["broken"]):
        print(f"{verdict['promise']}: {verdict['evidence'][0]}", file=sys.stderr)
    return Step(
        online,
        report["delays"].get(HEARING, {"p90": math.inf})["p90"],
        sum(each["broken"] or 0 for each in report["verdicts"]),
        not report["ran_out_of_players"],
        report["rate"] * report["seconds"],
        {part: (after[part] - before[part]) / (full_until - full_from) for part in after},
        {part: at_end[part] - at_start[part] for part in after},
    )


def loads(steps: list[Step]) -> Iterator[int]:
    """Each is chosen by the `steps` so far."""
    give_up, halvings = time.monotonic() + LAST_START_SEC, 0
    while halvings < HALVINGS and time.monotonic() < give_up:
        served = max((each.online for each in steps if each.is_served), default=0)
        failed = min((each.online for each in steps if not each.is_served), default=0)
        halvings += bool(failed)
        yield (served + failed) // 2 if failed else 2 * served or FIRST_ONLINE


def own_broker_pid() -> int | None:
    """None if the broker was not started here."""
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
    show(f"{step.online:,}", f"{step.hearing_sec:.2f}", step.violations, *shares, verdict)


def show_costs(step: Step) -> None:
    busiest = max(step.shares, key=step.shares.__getitem__)
    print(
        f"\nThe most served: {step.online:,} players online, on {sum(step.shares.values()):.1f} of"
        f" {os.cpu_count()} cores. The busiest part: {busiest}. At that load:\n"
    )
    show_heading(
        "Part", "CPU µs a player's game", "CPU µs a second a player online", "Players online a core"
    )
    for part in (each for each in PARTS if each in step.shares):
        game_us = step.cpu_sec[part] / step.players * 1e6
        online_us = game_us / SEC_BETWEEN_GAMES
        show(part, f"{game_us:,.0f}", f"{online_us:.3f}", f"{round(1e6 / online_us, -4):,.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--online", type=int, nargs="+", help="these loads, and no search")
    parser.add_argument("--seconds", type=float, default=25, help="how long a step's players queue")
    options = parser.parse_args()
    steps: list[Step] = []
    with (
        broker_address() as brokers,
        fresh_site(brokers, f"{QUEUE}\n{NO_RATE_LIMIT}\nstreams = 100000") as site,
        closing(Postgres()) as postgres,
    ):
        pids = {"broker": own_broker_pid(), "PostgreSQL": postgres.pid}
        services = Services(site, "matcher", "ratings", "gateway", database=postgres.new_database())

        def meter() -> dict[str, float]:
            own = services.cpu_sec()
            return own | {part: family_cpu_sec(pid) for part, pid in pids.items() if pid}

        print("Each part's CPU is a share of one core.\n")
        show_heading("Players online", "9 in 10 hear within, s", "Violations", *PARTS, "Served")
        for online in options.online or loads(steps):
            services.api.until("/v1/health", lambda it: it["stale_sec"] < IN_TIME_SEC)
            steps.append(rehearse(services.api.url, meter, online, options.seconds))
            show_step(steps[-1])
    if not (served := [each for each in steps if each.is_served]):
        raise SystemExit("No load was served in time.")
    show_costs(max(served, key=lambda each: each.online))


if __name__ == "__main__":
    main()
