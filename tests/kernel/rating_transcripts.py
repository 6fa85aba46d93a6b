"""Prints all that a rater says of an awkward simulated history, for two engines to be compared."""

from datetime import UTC, datetime
from random import Random

from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.records import Rating, Refund, Result, ResultTeam, Season
from evenmatch.schemas.settings import Settings
from evenmatch.skill.ratings.ladder import Ladder
from evenmatch.skill.ratings.rater import Rater

TIERS = "tiers = { bronze = 0, silver = 1400, gold = 1550, master = 1700 }\nplacement_games = 3\n"
RANK = TIERS + 'rank = { decay = { from_tier = "gold", after_days = 1 } }\n'
READS = 'reads = ["side", "score", "stats", "roles", "parties", "modes"]\n'
SETTINGS = {
    "usual": "",
    "tiers": TIERS + 'start_rating = "learned"\nrefund_games = 5\nmatch_memory_count = 20',
    "reads": READS,
    "ranked": READS + RANK + 'leavers = "unchanged"\nstart_rating = 1300',
    "elo": RANK + 'model = "elo"\nk = 32',
    "fide": 'model = "fide"',
    "glicko2": 'model = "glicko2"',
    "periods": 'model = "glicko2"\nperiod_sec = 86400',
    "trueskill": 'model = "trueskill"\nleavers = "no-gain"',
    "weng-lin": 'model = "weng-lin"',
}
STEPS = 400
ROLES = ("tank", "healer", "damage")
SKILLS = {f"p{n}": (n - 40) / 20 for n in range(80)}
# How many teams, and of how many players, with how often each is played.
SHAPES = {(2, 1): 20, (2, 3): 20, (2, 5): 20, (3, 2): 5, (8, 1): 5, (70, 1): 1}


def team(names, rank, side, random):
    stats = {
        name: {"kills": round(random.gauss(10 + 3 * SKILLS[name], 3)), "luck": random.random()}
        for name in names
        if random.random() < 0.9
    }
    return ResultTeam(
        tuple(names),
        rank,
        side=side,
        score=random.choices((20 - 5 * rank + random.randrange(5), None, 1e200), (30, 2, 1))[0],
        stats=stats,
        roles={name: random.choice(ROLES) for name in names if random.random() < 0.9},
        parties=(tuple(names[: random.randrange(6)]),),
        bots=int(random.random() < 0.05),
        joined=tuple(names[1:2]) if random.random() < 0.05 else (),
    )


def result(number, at, random):
    [(teams, size)] = random.choices(list(SHAPES), SHAPES.values())
    names = random.sample(list(SKILLS), teams * size)
    lineups = [names[place::teams] for place in range(teams)]
    played = [round(2 * random.gauss(sum(map(SKILLS.get, each)) / size, 1)) for each in lineups]
    ranks = [1 + sum(other > own for other in played) for own in played]
    sides = ["home", "away", *[None] * teams]
    error_sec = random.choices((0, -5000, -1e9, 1e9), (100, 5, 1, 1))[0]
    return Result(
        f"m{number}",
        tuple(team(*each, random) for each in zip(lineups, ranks, sides)),
        datetime.fromtimestamp(at + error_sec, UTC) if random.random() < 0.8 else None,
        left=tuple(random.sample(names, 1)) if random.random() < 0.1 else (),
        void=random.random() < 0.02,
        at=at,
        mode=random.choice(("arena", "siege", None)),
        duration_sec=random.randrange(600, 1800),
    )


def records(number, at, random):
    """A result, and now and then what else a ladder takes. Some numbers are given as integers."""
    yield (played := result(number, at, random))
    name, chance = random.choice(list(SKILLS)), random.random()
    if chance < 0.02:
        yield played
        yield result(number, at, random)
    elif chance < 0.06:
        rating = random.choice((1800, 1234.5, 100_000.0, -100_000.0))
        uncertainty = random.choice((None, 0, 80.0))
        yield Rating(name, rating, uncertainty=uncertainty, games=40, by_role={"tank": 1900})
    elif chance < 0.08:
        yield Refund(f"r{number}", match_id=f"m{number - 3}", at=at)
    elif chance < 0.1:
        yield Refund(f"r{number}", player=name, at=at)
    elif number % 150 == 149:
        yield Season(f"s{number}", keep=random.choice((0, 0.5, 1)), at=at)


def transcript(settings):
    random, at, changelog = Random(1), 1_700_000_000, {}
    rater = Rater(settings, journal=True, unix_time=True)
    for step in range(STEPS):
        at += random.choices((60, 3600, 400_000), (50, 50, 1))[0]
        for record in records(step, at, random):
            try:
                if isinstance(record, Result):
                    yield rater.predict(record, at)[0]
                yield from rater.apply(record, at)
            except RecordError as error:
                yield error
        if step % 10 == 9:
            yield from rater.tick(at)
        if step % 130 == 129:
            yield rater.erase(random.choice(list(SKILLS)))
            changelog.update(changes := rater.take_changes())
            yield from changes
            rater = Rater(settings, journal=True, unix_time=True)
            rater.restore({key: value for key, value in changelog.items() if value}, at)


if __name__ == "__main__":
    print(Ladder.__module__)
    for case, keys in SETTINGS.items():
        for said in transcript(Settings.from_toml(f"[ladders.default]\n{keys}")):
            print(case, repr(said))
