"""Simulated flexible players in several queues: who goes where, and how long everyone waits.

python -m bench.modes [NAME...] [--seconds 1800] [--seed 1]
python -m bench.modes --cost
"""

import argparse
import gc
import random
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from statistics import fmean, median
from typing import Any

from evenmatch import Events, Matcher, Settings

Fields = dict[str, Any]
SIZES = {"duel": 1, "trio": 3, "five": 5}
ALL = tuple(SIZES)
ROLES = {"tank": 0.1, "healer": 0.2, "dps": 0.7}
ROLE_QUEUE = "roles = { tank = 1, healer = 2, dps = 2 }"
BRACKET = "bracket = [{ at_sec = 0, value = 150 }, { at_sec = 20, value = 400 }]"
# Tickets go on coming for this long after the last that is counted, so that it too finds company.
RUN_OUT_SEC = 120
BATCHES = (1, 20, 600)


@dataclass(frozen=True)
class Mix:
    keys: dict[str, str] = field(default_factory=dict)  # by queue, beyond its size
    per_sec: float = 1.0  # flexible tickets
    favourites: Callable[[random.Random], tuple[str, ...]] = lambda _: ALL
    own_per_sec: dict[str, float] = field(default_factory=dict)  # tickets for one queue alone
    party_sizes: tuple[int, ...] = (1,)
    at_once: int = 0

    def settings(self) -> Settings:
        tables = (
            f"[queues.{queue}]\nteams = 2\nteam_size = {size}\n{self.keys.get(queue, '')}\n"
            for queue, size in SIZES.items()
        )
        return Settings.from_toml("".join(tables))


def in_any_order(rng: random.Random) -> tuple[str, ...]:
    return tuple(rng.sample(ALL, 3))


def any_two(rng: random.Random) -> tuple[str, ...]:
    return tuple(rng.sample(ALL, 2))


def everywhere(keys: str) -> dict[str, str]:
    return dict.fromkeys(ALL, keys)


PARTIES = (1, 1, 1, 1, 2, 2, 3, 5)
OWN = dict.fromkeys(ALL, 0.3)
TARGET = "target_wait_sec = 20"
MIXES = {
    "duel_first": Mix(),
    "five_first": Mix(favourites=lambda _: ALL[::-1]),
    "any_order": Mix(favourites=in_any_order),
    "crowd": Mix(per_sec=0, at_once=600),
    "crowd_any_order": Mix(per_sec=0, at_once=600, favourites=in_any_order),
    "shares_1_2_7": Mix({"trio": "share = 2", "five": "share = 7"}),
    "shares_7_2_1": Mix({"duel": "share = 7", "trio": "share = 2"}, favourites=in_any_order),
    "beside_others": Mix(favourites=in_any_order, own_per_sec=OWN),
    "beside_many": Mix(favourites=in_any_order, own_per_sec={"duel": 3.0, "five": 0.05}),
    "any_two": Mix(favourites=any_two),
    "two_pairs": Mix(favourites=lambda rng: (rng.choice(ALL[:2]), "five")),
    "parties": Mix(favourites=in_any_order, party_sizes=PARTIES),
    "parties_targets": Mix(everywhere(TARGET), 1.0, in_any_order, {}, PARTIES),
    "few_parties": Mix(favourites=in_any_order, party_sizes=(1,) * 12 + (2, 2, 3)),
    "brackets": Mix(everywhere(BRACKET), 2.0, in_any_order, OWN),
    "roles": Mix({"five": ROLE_QUEUE}, 2.0, in_any_order, {"five": 0.5}),
    "ready_checks": Mix(everywhere("ready_check_sec = 10"), 1.0, in_any_order, OWN),
    "thin": Mix(per_sec=0.4, favourites=in_any_order),
    "very_thin": Mix(per_sec=0.1, favourites=in_any_order),
    "cannot_fill": Mix({"five": "bracket = 0"}),
    "targets": Mix(everywhere(TARGET), 1.0, in_any_order, OWN),
    "targets_alone": Mix(everywhere(TARGET)),
    "one_target": Mix({"five": TARGET}, 1.0, in_any_order, OWN),
    "one_target_share_7": Mix({"five": f"{TARGET}\nshare = 7"}, 2.0, own_per_sec={"five": 0.5}),
    "target_cannot_fill": Mix({"five": "bracket = 0\ntarget_wait_sec = 10"}),
}


def arrivals(mix: Mix, seconds: float, seed: int) -> list[Fields]:
    """Each stream has its own dice, so that it is the same with and without the others."""
    rates = {"": mix.per_sec, **mix.own_per_sec}
    tickets = [each for name in rates for each in _stream(mix, name, rates[name], seconds, seed)]
    return sorted(tickets, key=lambda each: each["at"])


def _stream(mix: Mix, queue: str, per_sec: float, seconds: float, seed: int) -> Iterator[Fields]:
    rng = random.Random(f"{seed}{queue}")
    times, at = [0.0] * (0 if queue else mix.at_once), 0.0
    while per_sec and (at := at + rng.expovariate(per_sec)) < seconds:
        times.append(at)
    for number, at in enumerate(times):
        name = f"{queue or 'any'}-{number}"
        players = [f"{name}.{n}" for n in range(1 if queue else rng.choice(mix.party_sizes))]
        rating = rng.gauss(1500, 200)
        yield {
            "ticket_id": name,
            "players": players,
            "at": at,
            "ratings": dict.fromkeys(players, rating),
            "roles": {p: rng.choices(list(ROLES), list(ROLES.values())) for p in players},
            **({"queue": queue} if queue else {"queues": mix.favourites(rng)}),
        }


@dataclass
class Tally:
    players: Counter[str] = field(default_factory=Counter)  # flexible ones, by the queue they got
    favourites: int = 0
    waits: list[float] = field(default_factory=list)
    own_waits: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))

    def part(self, queue: str) -> float:
        return self.players[queue] / self.players.total()


def play(mix: Mix, seconds: float, seed: int) -> Tally:
    """With a sweep each second. One player in fifty declines a ready check."""
    tickets = arrivals(mix, seconds + RUN_OUT_SEC, seed)
    sent = {each["ticket_id"]: each for each in tickets}
    matcher, tally, rng = (
        Matcher(mix.settings(), notes_obstacles=False),
        Tally(),
        random.Random(seed),
    )
    by_second = defaultdict(list)
    for each in tickets:
        by_second[-int(-each["at"] // 1)].append(each)

    def hear(events: Events, now: float) -> None:
        for status in events.statuses:
            ticket = sent[status.ticket_id]
            for player in status.players if status.status == "proposed" else ():
                answer = {"type": "ready", "ticket_id": status.ticket_id, "player": player}
                answer |= {"lobby_id": status.lobby_id, "accept": rng.random() > 0.02}
                hear(matcher.apply(answer, now), now)
            if ticket["at"] > seconds or status.status not in ("matched", "expired"):
                continue
            if "queue" in ticket:
                tally.own_waits[status.queue].append(now - ticket["at"])
                continue
            tally.waits.append(now - ticket["at"])
            if status.status == "matched":
                tally.players[status.queue] += len(status.players)
                tally.favourites += len(status.players) * (status.queue == ticket["queues"][0])

    for now in range(int(seconds) + RUN_OUT_SEC):
        matcher.add_many(by_second[now], now)
        hear(matcher.sweep(now), now)
    return tally


def report(name: str, mix: Mix, seconds: float, seed: int) -> str:
    tally = play(mix, seconds, seed)
    parts = " ".join(f"{tally.part(queue):4.0%}" for queue in ALL)
    waits = f"{fmean(tally.waits):5.1f} {max(tally.waits):5.0f}"
    line = f"{name:20}{parts} {tally.favourites / tally.players.total():9.0%} {waits}"
    if mix.own_per_sec:
        alone = play(replace(mix, per_sec=0), seconds, seed).own_waits
        for queue in mix.own_per_sec:
            line += f"  {queue} {fmean(tally.own_waits[queue]):.1f} ({fmean(alone[queue]):.1f})"
    return line


def cost(tickets: list[list[Fields]], settings: Settings) -> float:
    """CPU seconds to add each batch, sweep and write the changelog."""
    matcher = Matcher(settings, journal=True)
    gc.collect()
    start = time.process_time()
    for now, batch in enumerate(tickets):
        matcher.add_many(batch, now)
        matcher.sweep(now)
        matcher.take_changes()
    return time.process_time() - start


def compare_costs(seed: int) -> Iterator[str]:
    """Beside the same players with a ticket for each queue, sent favourite first."""
    yield f"{'tickets a sweep':20}" + "".join(f"{batch:6}" for batch in BATCHES)
    for name in ("duel_first", "any_order", "targets_alone"):
        mix = replace(MIXES[name], per_sec=0, at_once=3000)
        flexible, ratios = arrivals(mix, 0, seed), []
        for each in flexible:
            del each["at"], each["roles"]
        for batch in BATCHES:
            batches = [flexible[at : at + batch] for at in range(0, len(flexible), batch)]
            apart = [[one for each in some for one in _one_for_each(each)] for some in batches]
            runs = [(cost(batches, mix.settings()), cost(apart, mix.settings())) for _ in range(7)]
            ratios.append(median(one / three for one, three in runs))
        yield f"{name:20}" + "".join(f"{ratio:6.2f}" for ratio in ratios)


def _one_for_each(ticket: Fields) -> Iterator[Fields]:
    plain = {key: value for key, value in ticket.items() if key != "queues"}
    for queue in ticket["queues"]:
        yield plain | {"ticket_id": f"{ticket['ticket_id']}-{queue}", "queue": queue}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(MIXES))
    parser.add_argument("--seconds", type=float, default=1800)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cost", action="store_true", help="beside a ticket for each queue")
    args = parser.parse_args()
    if args.cost:
        print(*compare_costs(args.seed), sep="\n")
        return
    print(f"{'':20}duel trio five favourite  mean  most  one queue alone (with no one flexible)")
    for name in args.names or MIXES:
        print(report(name, MIXES[name], args.seconds, args.seed), flush=True)


if __name__ == "__main__":
    main()
