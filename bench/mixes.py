"""Ordinary queues, drawn at random: a shape, a rate, and up to three things that players need.

    python -m bench.mixes [NAME...]             the named mixes, each a hard case for a search
    python -m bench.mixes --draw 40 --seed 5    so many drawn ones
    python -m bench.mixes --role-ratings        what ratings by role add to a role queue's cost

Each mix plays a simulated stream twice, taking the first legal lobby and then with a target wait.
Its cost is set against that of `live.py ranked`, and `faults` says what falls short. A plain local
search, the witness, looks for a lobby among the solos who are left waiting. It knows nothing of
evenmatch, and what it finds is legal.
"""

import argparse
import random
import sys
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import combinations
from statistics import geometric_mean, median, pstdev
from typing import Any

from bench import live

Ticket = dict[str, Any]

TICK_SEC = 0.25
TARGET_SEC = 20
# Costs are counted in tickets of `live.py ranked`, so that they hold on any machine.
MOST_A_TICKET = 10
MOST_A_TICK = 6000
MOST_A_TICKET_OF_A_BACKLOG = 3
LEAST_CAP_SEC = 12
SETTLED_SEC = 5  # a lobby of tickets this old should have formed
WITNESS_SEATS = 16
WITNESS_SWAPS = 4000
REGIONS = ("eu", "na", "asia")
SEATS = {"tank": ["tank"], "dps": ["dps1", "dps2"], "support": ["support1", "support2"]}
SHAPES = {
    "duel": (2, 1),
    "coop4": (1, 4),
    "coop5": (1, 5),
    "3v3": (2, 3),
    "5v5": (2, 5),
    "raid8": (1, 8),
    "ffa8": (8, 1),
    "32v32": (2, 32),
    "royale": (25, 4),
}


@dataclass(frozen=True)
class Need:
    """`values` gives a ticket's own part. `fault` is 0 for solos who may share a lobby."""

    toml: str
    values: Callable[[random.Random, Ticket], dict[str, Any]]
    fault: Callable[[list[Ticket]], float]
    shapes: tuple[str, ...] = tuple(SHAPES)
    query: Callable[[Ticket], str] = lambda _: ""


def column(lobby: list[Ticket], name: str) -> list[Any]:
    return [ticket[name] for ticket in lobby]


def outsiders(lists: list[list[str]]) -> int:
    return len(lists) - max(Counter(name for each in lists for name in each).values())


def over(figure: float, limit: float) -> float:
    return max(figure / limit - 1, 0)


def pings(rng: random.Random, _: Ticket) -> dict[str, Any]:
    home, base = rng.choices(range(3), (45, 35, 20))[0], rng.randint(5, 85)
    return {"pings": {region: base + 60 * abs(k - home) for k, region in enumerate(REGIONS)}}


def maps_in_rotation(rng: random.Random, ticket: Ticket) -> dict[str, Any]:
    first = int(ticket["at"])  # 20 are live, and one is replaced each second
    return {"arenas": [f"a{first + k}" for k in rng.sample(range(20), 6)]}


def role_fault(lobby: list[Ticket]) -> int:
    held, teams = Counter(column(lobby, "wish")), len(lobby) // 5
    return sum(abs(held[role] - teams * len(seats)) for role, seats in SEATS.items())


def wish(rng: random.Random, _: Ticket) -> dict[str, Any]:
    return {"wish": rng.choices(list(SEATS), (1, 2, 2))[0]}


def rated_roles(rng: random.Random, ticket: Ticket) -> dict[str, Any]:
    """Four players in ten take a second role too, and each role has its own rating."""
    [(player, rating)] = ticket["ratings"].items()
    favourite = wish(rng, ticket)["wish"]
    second = rng.choice([role for role in SEATS if role != favourite])
    return {
        "roles": {player: [favourite, second][: 1 + (rng.random() < 0.4)]},
        "role_ratings": {player: {role: rng.gauss(rating, 120) for role in SEATS}},
    }


def rated_role_fault(lobby: list[Ticket]) -> float:
    """With each player in their favourite role: so it finds fewer lobbies than there are."""
    by_role: dict[str, list[float]] = {role: [] for role in SEATS}
    for ticket in lobby:
        [(player, (role, *_))] = ticket["roles"].items()
        by_role[role].append(ticket["role_ratings"][player][role])
    teams, ratings = len(lobby) // 5, [each for own in by_role.values() for each in own]
    fault = over(max(ratings) - min(ratings), 400)
    for role, own in by_role.items():
        lacking = abs(len(own) - teams * len(SEATS[role]))
        fault += lacking or (over(least_gap(tuple(own)), 75) if teams == 2 else 0)
    return fault


def least_gap(ratings: tuple[float, ...]) -> float:
    """Between the means of two teams, which take half of these each."""
    half = len(ratings) // 2
    return min(abs(sum(ratings) - 2 * sum(team)) / half for team in combinations(ratings, half))


def ping_spread(lobby: list[Ticket]) -> float:
    by_region = ([ticket["pings"][region] for ticket in lobby] for region in REGIONS)
    return min(max(each) - min(each) for each in by_region)


SMALL = ("coop4", "coop5", "3v3", "5v5", "raid8", "ffa8")
NEEDS = {
    "maps": Need(
        'rules.maps = { of = "shared(maps)", min = 1 }',
        lambda rng, _: {"maps": rng.sample("abcdefg", 3)},
        lambda lobby: outsiders(column(lobby, "maps")),
    ),
    "rotation": Need(
        'rules.arenas = { of = "shared(arenas)", min = 1 }',
        maps_in_rotation,
        lambda lobby: outsiders(column(lobby, "arenas")),
        ("duel", *SMALL),
    ),
    "modes": Need(
        'rules.mode = { of = "distinct(mode)", max = 1 }',
        lambda rng, _: {"mode": f"m{int(100 * rng.random() ** 3)}"},
        lambda lobby: outsiders([[mode] for mode in column(lobby, "mode")]),
        ("duel", *SMALL),
    ),
    "ping_limit": Need(
        "max_ping_ms = 90",
        pings,
        lambda lobby: min(sum(t["pings"][region] > 90 for t in lobby) for region in REGIONS),
    ),
    "pings_alike": Need(
        'rules.pings = { of = "spread(ping)", max = 40 }',
        pings,
        lambda lobby: over(ping_spread(lobby), 40),
    ),
    "level": Need(
        'rules.level = { of = "spread(level)", max = 20 }',
        lambda rng, _: {"level": rng.randint(1, 100)},
        lambda lobby: over(max(column(lobby, "level")) - min(column(lobby, "level")), 20),
    ),
    "gear": Need(
        'rules.gear = { of = "max(gear) - median(gear)", max = 10 }',
        lambda rng, _: {"gear": round(rng.gauss(150, 30))},
        lambda lobby: over(max(column(lobby, "gear")) - median(column(lobby, "gear")), 10),
        SMALL,
    ),
    "xp": Need(
        'rules.xp = { of = "stddev(xp)", max = 10.01 }',
        lambda rng, _: {"xp": round(rng.gauss(100, 25))},
        lambda lobby: over(pstdev(map(float, column(lobby, "xp"))), 10),
    ),
    "healers": Need(
        'rules.healers = { of = "count(heals == 1)", min = 2, max = 3 }',
        lambda rng, _: {"heals": int(rng.random() < 0.3)},
        lambda lobby: max(abs(sum(column(lobby, "heals")) - 2.5) - 0.5, 0),
        ("3v3", "5v5", "raid8"),
    ),
    "skill_query": Need(
        "",
        lambda rng, _: {"skill": round(rng.gauss(1500, 300), 1)},
        lambda lobby: over(max(column(lobby, "skill")) - min(column(lobby, "skill")), 199.9),
        query=lambda t: f"+properties.skill:[{t['skill'] - 200:.1f} TO {t['skill'] + 200:.1f}]",
    ),
    "tongue_query": Need(
        "",
        lambda rng, _: {"tongues": rng.sample(["en", "de", "fr", "es", "pt"], rng.randint(1, 2))},
        lambda lobby: sum(
            set(a).isdisjoint(b) for a, b in combinations(column(lobby, "tongues"), 2)
        ),
        query=lambda t: f"+properties.tongues:({' '.join(t['tongues'])})",
    ),
    "block_query": Need(
        "",
        lambda rng, t: {"blocks": [f"p{t['n'] + rng.randint(1, 300)}.0" for _ in range(10)]},
        lambda lobby: sum(a["players"][0] in b["blocks"] for a in lobby for b in lobby),
        ("duel", *SMALL),
        lambda t: f"-properties.player:({' '.join(t['blocks'])})",
    ),
    "roles": Need("roles = { tank = 1, dps = 2, support = 2 }", wish, role_fault, ("5v5", "coop5")),
    "role_ratings": Need(
        "roles = { tank = 1, dps = 2, support = 2 }\nbracket = 400\nmax_role_gap = 75",
        rated_roles,
        rated_role_fault,
        ("5v5",),
    ),
    # Roles by queries alone: a player holds a ticket for each seat that their role may fill.
    "seats": Need("", wish, role_fault, ("coop5",)),
}
CLASHES = ({"ping_limit", "pings_alike"}, {"roles", "seats"}, {"roles", "role_ratings"})
ROLE_NEEDS = {"roles", "seats", "role_ratings"}


@dataclass(frozen=True)
class Mix:
    shape: str
    per_sec: int
    needs: tuple[str, ...]
    has_parties: bool = False
    outage_sec: int = 0  # for so long, from the second minute on, tickets come and are not read
    patience_sec: int = 120
    lasts_sec: int = 0  # by default, long enough for a queue at its rate to settle
    more_toml: str = ""
    left_out: tuple[str, ...] = ()  # fields that tickets are sent without

    @property
    def seats(self) -> int:
        return SHAPES[self.shape][0] * SHAPES[self.shape][1]

    @property
    def seconds(self) -> int:
        return self.outage_sec + (self.lasts_sec or (300 if self.per_sec < 100 else 150))

    def toml(self, has_target: bool) -> str:
        teams, size = SHAPES[self.shape]
        lines = ["[queues.default]", f"teams = {teams}", f"team_size = {size}"]
        lines.append(f"patience_sec = {self.patience_sec + self.outage_sec}")
        lines += [f"target_wait_sec = {TARGET_SEC}"] * has_target
        lines += ["costs.role_gap = 1"] * (has_target and "role_ratings" in self.needs)
        return "\n".join(lines + [NEEDS[name].toml for name in self.needs] + [self.more_toml])

    def __str__(self) -> str:
        extras = ["parties"] * self.has_parties + ["outage"] * bool(self.outage_sec)
        return f"{self.shape} {self.per_sec}/s {' '.join([*self.needs, *extras])}"


NAMED = {
    "seat_queue": Mix("coop5", 170, ("seats",)),
    "seat_trickle": Mix("coop5", 17, ("seats",)),
    "map_vote": Mix("5v5", 17, ("maps",)),
    "map_rotation": Mix("5v5", 17, ("rotation",)),
    "many_modes": Mix("5v5", 17, ("modes",)),
    "pings_alike": Mix("5v5", 17, ("pings_alike",), has_parties=True),
    "role_ratings": Mix("5v5", 17, ("role_ratings",)),
    "raid": Mix("raid8", 17, ("healers", "gear")),
    "big_teams": Mix("32v32", 170, ("ping_limit", "level"), has_parties=True),
    "royale": Mix("royale", 17, ("ping_limit",), has_parties=True),
    "outage": Mix("5v5", 170, ("ping_limit",), has_parties=True, outage_sec=180),
}


def draw(rng: random.Random) -> Mix:
    while True:
        shape = rng.choice(list(SHAPES))
        fitting = [name for name, need in NEEDS.items() if shape in need.shapes]
        needs = tuple(sorted(rng.sample(fitting, rng.choice((1, 1, 2, 2, 3)))))
        teams, size = SHAPES[shape]
        is_large = teams * size > WITNESS_SEATS
        if not any(clash <= set(needs) for clash in CLASHES) and not (is_large and len(needs) > 2):
            has_parties = size > 2 and not ROLE_NEEDS & set(needs) and rng.random() < 0.5
            return Mix(shape, 170 if is_large else rng.choice((17, 170)), needs, has_parties)


def arrival(rng: random.Random, mix: Mix, number: int, at: float) -> Ticket:
    party = live.party(rng, number, (70, 20, 10) if mix.has_parties else (1,)) | {
        "n": number,
        "at": at,
    }
    for name in mix.needs:
        party |= NEEDS[name].values(rng, party)
    return party


def tickets_of(party: Ticket, mix: Mix) -> list[Ticket]:
    own = ("ticket_id", "players", "ratings", "role_ratings", "roles", "pings", "at")
    ticket = {name: party[name] for name in own if name in party and name not in mix.left_out}
    properties = {k: v for k, v in party.items() if k not in (*own, "n", "blocks", "wish")}
    query = " ".join(NEEDS[name].query(party) for name in mix.needs).strip()
    if "roles" in mix.needs:
        ticket["roles"] = {party["players"][0]: [party["wish"]]}
    if "seats" not in mix.needs:
        return [
            ticket | {"properties": properties, "queries": [{"at_sec": 0, "query": query or "*"}]}
        ]
    return [
        ticket
        | {"ticket_id": f"{party['ticket_id']}/{seat}", "properties": properties | {"seat": seat}}
        | {"queries": [{"at_sec": 0, "query": f"{query} -properties.seat:{seat}"}]}
        for seat in SEATS[party["wish"]]
    ]


def witness(mix: Mix, solos: list[Ticket], anchor: Ticket | None = None) -> bool:
    """Whether swapping one at a time finds a legal lobby of these, with the anchor if any."""
    rng, kept = random.Random(0), [anchor] if anchor else []
    free = mix.seats - len(kept)
    if mix.seats > WITNESS_SEATS or len(solos) < free:
        return False
    for _ in range(4):
        rng.shuffle(solos)
        least = sum(NEEDS[name].fault(kept + solos[:free]) for name in mix.needs)
        for _ in range(WITNESS_SWAPS // 4 if len(solos) > free else 0):
            if not least:
                break
            a, b = rng.randrange(free), rng.randrange(free, len(solos))
            solos[a], solos[b] = solos[b], solos[a]
            fault = sum(NEEDS[name].fault(kept + solos[:free]) for name in mix.needs)
            if fault > least:
                solos[a], solos[b] = solos[b], solos[a]
            least = min(least, fault)
        if not least:
            return True
    return False


@dataclass
class Run:
    cpu_sec: float = 0.0
    tickets: int = 0
    worst_tick_sec: float = 0.0
    first_lobby_sec: float = float("inf")
    last_lobby_sec: float = 0.0
    has_long_tick: bool = False
    is_cut: bool = False
    has_missed: bool = False
    # Of each tick of the last third: the players who waited, and those who came.
    crowd: list[tuple[int, int]] = field(default_factory=list)

    @property
    def us_a_ticket(self) -> float:
        return 1e6 * self.cpu_sec / self.tickets

    @property
    def wait_sec(self) -> float:
        """By Little's law, so that those who are never seated count too."""
        waited, came = (sum(each) for each in zip(*self.crowd or [(0, 1)]))
        return waited * TICK_SEC / came


def play(mix: Mix, has_target: bool, seed: int, ranked_us: float) -> Run:
    """It is cut short once it is sure to be costly."""
    from evenmatch import Matcher, Settings

    matcher, rng, run = (
        Matcher(Settings.from_toml(mix.toml(has_target))),
        random.Random(seed),
        Run(),
    )
    most_tickets = mix.per_sec * mix.seconds * (2 if "seats" in mix.needs else 1)
    cap_sec = max(MOST_A_TICKET * ranked_us * most_tickets / 1e6, LEAST_CAP_SEC)
    waiting: dict[str, Ticket] = {}
    unread: list[Ticket] = []
    number, next_at, players, expiries_checked = 0, 0.0, 0, 0
    for tick in range(1, int(mix.seconds / TICK_SEC) + 1):
        now, before = tick * TICK_SEC, players
        while next_at <= now:
            party = waiting[f"t{number}"] = arrival(rng, mix, number, next_at)
            unread += tickets_of(party, mix)
            players += len(party["players"])
            number, next_at = number + 1, next_at + rng.expovariate(mix.per_sec)
        if 60 < now < 60 + mix.outage_sec:
            continue
        came, start = players - before, time.process_time()
        refused = [s for s in matcher.add_many(unread, now).statuses if s.status == "rejected"]
        events = matcher.sweep(now)
        took = time.process_time() - start
        assert not refused, refused[0].reason
        allowed_us = ranked_us * max(MOST_A_TICK, MOST_A_TICKET_OF_A_BACKLOG * len(unread))
        run.has_long_tick |= took * 1e6 > allowed_us
        run.worst_tick_sec = max(run.worst_tick_sec, took)
        run.cpu_sec, run.tickets, unread = run.cpu_sec + took, run.tickets + len(unread), []
        if events.lobbies:
            run.first_lobby_sec = min(run.first_lobby_sec, now)
            run.last_lobby_sec = now
        ended = [s for s in events.statuses if s.status in ("matched", "expired")]
        gone = [(s.status, waiting.pop(s.ticket_id.split("/")[0], None)) for s in ended]
        players -= sum(len(party["players"]) for _, party in gone if party)
        if now > mix.seconds * 2 / 3:
            run.crowd.append((players, came))
        expired = [p for status, p in gone if status == "expired" and p and len(p["players"]) == 1]
        run.is_cut = run.cpu_sec > cap_sec
        looks_now = not has_target and (now % 50 == 0 or run.is_cut)
        if not run.has_missed and (looks_now or (expired and expiries_checked < 5)):
            solos = [p for p in waiting.values() if len(p["players"]) == 1]
            solos = [p for p in solos if p["at"] < now - SETTLED_SEC]
            run.has_missed = witness(mix, solos, None if looks_now else expired[0])
            expiries_checked += not looks_now
        if run.is_cut:
            break
    return run


def faults(mix: Mix, run: Run, first_legal: Run, ranked_us: float) -> list[str]:
    allowed_wait_sec = 1.25 * max(TARGET_SEC, 1.25 * first_legal.wait_sec)
    checks = {
        "a legal lobby is missed": run.has_missed,
        "costly": run.is_cut or run.us_a_ticket > MOST_A_TICKET * ranked_us,
        "a long tick": run.has_long_tick,
        "over the target": not first_legal.is_cut and run.wait_sec > allowed_wait_sec,
        "a slow start": run.first_lobby_sec > first_legal.first_lobby_sec + 1.5 * TARGET_SEC,
    }
    return [name for name, is_so in checks.items() if is_so]


def report(mixes: list[Mix], seed: int, python: str) -> tuple[list[list[str]], float]:
    """Prints each run. Returns the faults of each, and the mean cost over a ranked stream's."""
    all_found, ratios = [], []
    ranked_us = median(live.run_in(python, "ranked", seed)["us_a_record"] for _ in range(3))
    for mix in mixes:
        runs = {
            "first": play(mix, False, seed, ranked_us),
            "target": play(mix, True, seed, ranked_us),
        }
        for name, run in runs.items():
            found = faults(mix, run, runs["first"], ranked_us)
            all_found.append(found)
            ratios.append(run.us_a_ticket / ranked_us)
            wait = "  cut" if run.is_cut else f"{run.wait_sec:5.1f}"
            figures = f"{ratios[-1]:6.1f}x  tick {run.worst_tick_sec * 1e3:4.0f} ms  wait {wait}"
            print(f"{mix!s:52} {name:6} {figures}  {', '.join(found)}", flush=True)
    short, mean = sum(map(bool, all_found)), geometric_mean(ratios)
    print(f"{short} of {len(ratios)} fall short; a ticket costs {mean:.1f} x {ranked_us} us")
    return all_found, mean


def compare_role_ratings(seed: int, python: str) -> None:
    """The same arrivals with and without `role_ratings`."""
    ranked_us = live.run_in(python, "ranked", seed)["us_a_record"]
    for per_sec in (17, 170):
        rated = replace(NAMED["role_ratings"], per_sec=per_sec)
        plain = replace(rated, left_out=("role_ratings",))
        for has_target in (False, True):
            with_them, without = (play(mix, has_target, seed, ranked_us) for mix in (rated, plain))
            print(
                f"{rated} {'target' if has_target else 'first':6} {with_them.us_a_ticket:5.0f} us"
                f" a ticket, {with_them.us_a_ticket / without.us_a_ticket:.2f} x that without"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(NAMED))
    parser.add_argument("--draw", type=int, default=0)
    parser.add_argument("--role-ratings", action="store_true")
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--against", default=sys.executable, help="the Python that plays `ranked`")
    args = parser.parse_args()
    rng = random.Random(args.seed)
    if args.role_ratings:
        return compare_role_ratings(args.seed, args.against)
    mixes = [draw(rng) for _ in range(args.draw)] or [NAMED[name] for name in args.names]
    report(mixes, args.seed, args.against)


if __name__ == "__main__":
    main()
