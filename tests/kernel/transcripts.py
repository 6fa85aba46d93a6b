"""Prints all that a matcher says of some drawn traffic: `python -m tests.kernel.transcripts`.

Each line is JSON: the name of a case, a time, and an event or a changelog entry.
"""

import json
import random

import msgspec

from evenmatch import Matcher, Settings, kernel
from tests.matcher.helpers import settings_of
from tests.matcher.referee.pools import Pool
from tests.rules.referee import Queue, random_tickets

POOLS = 60
RULE_SETS = 40
REGIONS = ("eu", "na", "asia")
NEEDS = (
    "max_ping_ms = 90",
    "bracket = [{ at_sec = 0, value = 200 }, { at_sec = 5, value = 600 }]",
    'rules.maps = { of = "shared(maps)", min = 1 }',
    'rules.mode = { of = "distinct(mode)", max = 1 }',
    'rules.pings = { of = "spread(ping)", max = 90 }',
    'rules.level = { of = "spread(level)", max = 70 }',
    'rules.gear = { of = "max(level) - median(level)", max = 45 }',
    'rules.even = { of = "stddev(level)", max = 28 }',
)
ROLES = "roles = { tank = 1, dps = 2, support = 2 }"
# Teams, their size, how many needs are drawn, and what else the queue has. From 64 seats on, a
# set of lobby sizes no longer fits a C integer.
STREAMS = {
    "duel": (2, 1, 2, ""),
    "co-op": (1, 4, 3, ""),
    "3v3": (2, 3, 2, "max_team_gap = 60"),
    "5v5": (2, 5, 2, ""),
    "roles": (2, 5, 1, ROLES),
    "free-for-all": (8, 1, 2, ""),
    "64 seats": (2, 32, 0, "max_ping_ms = 150"),
    "70 seats": (1, 70, 0, ""),
    "100 seats": (25, 4, 0, ""),
}
SELECTORS = {"first legal": "", "target wait": "target_wait_sec = 5"}


def pool(seed):
    """Small queues, with queries, backfills, ready checks and cancels."""
    drawn = Pool(seed, rules=seed % 3 > 0)
    matcher = Matcher(settings_of(drawn.queues), journal=True)
    for now, records in drawn.moments():
        for record in records:
            yield now, matcher.apply(record, now)
        yield now, (events := matcher.sweep(now))
        for answer in drawn.answers([s for s in events.statuses if s.status == "proposed"]):
            yield now, matcher.apply(answer, now)
        yield now, _changes(matcher)


def rule_set(seed, selector):
    """Named teams under measures."""
    rng = random.Random(seed)
    queue = Queue(rng)
    matcher = Matcher(Settings.from_toml(f"{queue.toml}\n{selector}"))
    tickets = random_tickets(rng, queue, 10)
    for now in range(36):
        yield now, matcher.add_many([each for each in tickets if each["at"] == now], now)
        yield now, matcher.sweep(now)


def stream(name, selector):
    teams, team_size, needs, more = STREAMS[name]
    rng = random.Random(name)
    lines = ["[queues.default]", f"teams = {teams}", f"team_size = {team_size}", selector, more]
    lines += ["patience_sec = 25", *rng.sample(NEEDS, needs)]
    matcher = Matcher(Settings.from_toml("\n".join(lines)), journal=True)
    per_sec = max(teams * team_size // 10, 5)
    for now in range(60 if teams < 10 else 16):  # A royale is slow uncompiled.
        numbers = range(now * per_sec, (now + 1) * per_sec) if now < 30 else ()
        arrivals = [_ticket(rng, number, teams, team_size, more == ROLES) for number in numbers]
        yield now, matcher.add_many(arrivals, now)
        yield now, matcher.sweep(now)
        yield now, _changes(matcher)


def _ticket(rng, number, teams, team_size, has_roles):
    size = min(rng.choices((1, 2, 3), (8, 2, 1))[0], team_size)
    players = [f"p{number}.{n}" for n in range(size)]
    home, base = rng.randrange(len(REGIONS)), rng.randint(5, 60)
    roles = {player: rng.sample(["tank", "dps", "support"], 2) for player in players}
    return {
        "ticket_id": f"t{number}",
        "players": players,
        "ratings": {
            player: rng.gauss(1500, 200 if team_size * teams < 64 else 20) for player in players
        },
        "pings": {region: base + 40 * abs(n - home) for n, region in enumerate(REGIONS)},
        "roles": roles if has_roles else None,
        "properties": {
            "maps": rng.sample("abcde", 3),
            "mode": rng.choice(("ranked", "ranked", "casual")),
            "level": rng.randint(1, 100),
        },
    }


def _changes(matcher):
    return [(key, value and value.hex()) for key, value in matcher.take_changes()]


def cases():
    for seed in range(POOLS):
        yield f"pool {seed}", pool(seed)
    for selector, line in SELECTORS.items():
        for seed in range(RULE_SETS):
            yield f"rule set {seed}, {selector}", rule_set(seed, line)
        for name in STREAMS:
            yield f"{name}, {selector}", stream(name, line)


if __name__ == "__main__":
    print(json.dumps({"is_compiled": kernel.is_in_use()}))
    for case, said in cases():
        for now, what in said:
            print(json.dumps([case, now, msgspec.to_builtins(what)]))
