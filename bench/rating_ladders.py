"""Simulated ladders of many kinds, to check that a rating model suits more than one."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np

from evenmatch.schemas.records import Result, ResultTeam

OPENING_DAY = datetime(2024, 1, 1, tzinfo=UTC).timestamp()
DAY = 86_400.0


@dataclass(frozen=True)
class Kind:
    """Skills are in log-odds of winning a duel; a team plays at its players' mean."""

    matches: int = 6000
    players: int = 300
    teams: int = 2
    size: int = 1
    spread: float = 1.0  # of skill between players
    drift: float = 0.2  # how far a skill wanders over the whole history, in spreads
    practice: float = 0.0  # what a player gains over their first games, in spreads
    turnover: float = 0.0  # how many times the population is replaced
    draw_margin: float = 0.0
    absent: float = 0.0  # the chance that a seat is empty
    keen: float = 1.0  # log-deviation of how often players play
    matched: bool = False  # opponents have about the same Elo rating
    clubs: bool = False  # players stay with one club
    days: float = 90.0  # 0: the results carry no times
    seasons: int = 0  # play stops between them, and skills wander on


KINDS = {
    "duels": Kind(),
    "high luck": Kind(spread=0.25),
    "low luck": Kind(spread=4.0),
    "fixed skills": Kind(drift=0.0, players=40),
    "fast drift": Kind(drift=3.0, players=100),
    "few games each": Kind(players=3000, spread=1.5),
    "short history": Kind(matches=600, players=40),
    "chess club": Kind(spread=1.8, draw_margin=0.8, turnover=2, practice=0.5, days=7000),
    "newcomers learn": Kind(practice=1.5, turnover=4, days=3),
    "matched duels": Kind(matches=12_000, spread=1.5, matched=True, turnover=1),
    "matched 5v5": Kind(matches=8000, size=5, spread=2.0, matched=True, players=500),
    "no times": Kind(drift=1.5, days=0),
    "league seasons": Kind(players=24, spread=0.6, drift=3.0, keen=0, days=7000, seasons=20),
    "2v2": Kind(size=2, spread=1.5, drift=0.5),
    "5v5, uneven": Kind(size=5, spread=2.5, absent=0.05, players=600),
    "16v16": Kind(matches=3000, size=16, spread=5.0, players=800),
    "club line-ups": Kind(
        matches=3000, players=360, size=11, spread=2.5, drift=2.0, turnover=3, clubs=True
    ),
    "races of 8": Kind(matches=2000, teams=8, drift=1.0, turnover=1),
    "battle royale": Kind(matches=300, teams=60, players=2000, spread=0.6),
    "squad royale": Kind(matches=500, teams=16, size=4, players=1500, spread=1.5),
}


def history(kind: Kind, seed: int = 0) -> Iterator[tuple[Result, dict[str, float]]]:
    """Each match, with the true skills of its players."""
    random = np.random.default_rng(seed)
    count, seats = kind.players, kind.teams * kind.size
    ids = np.arange(count)
    skills = random.normal(0, kind.spread, count)
    keenness = random.lognormal(0, kind.keen, count)
    games, elo, last = np.zeros(count), np.zeros(count), np.zeros(count)
    for number in range(kind.matches):
        progress = number / kind.matches
        if kind.seasons:
            season, within = divmod(progress * kind.seasons, 1)
            progress = (season + within / 2) / kind.seasons
        for i in random.integers(count, size=random.poisson(kind.turnover * count / kind.matches)):
            ids[i], skills[i] = ids.max() + 1, random.normal(0, kind.spread)
            games[i], elo[i], last[i] = 0, 0, progress

        order = random.exponential(size=count) / keenness
        if kind.clubs:
            club = np.arange(count) // (kind.size + 4)
            sides = random.choice(club.max() + 1, kind.teams, replace=False)
            lineup = np.array([np.argsort(order + 1e9 * (club != c))[: kind.size] for c in sides])
        else:
            if kind.matched:
                order = np.abs(elo - elo[order.argmin()]) + 0.2 * order
            chosen = np.argpartition(order, seats)[:seats]
            lineup = random.permutation(np.sort(chosen)).reshape(kind.teams, kind.size)

        wander = kind.drift * kind.spread * np.sqrt(progress - last[lineup])
        skills[lineup] += random.normal(0, wander)
        true = skills - kind.practice * kind.spread * np.exp(-games / 15)
        teams = [row[: max(1, random.binomial(kind.size, 1 - kind.absent))] for row in lineup]
        scores = [true[t].mean() + 4 * math.log(len(t)) + random.gumbel() for t in teams]
        ranks = [1 + sum(other > own + kind.draw_margin for other in scores) for own in scores]
        if kind.matched:
            won = 0.5 + 0.5 * np.sign(ranks[1] - ranks[0])
            surprise = won - 1 / (1 + math.exp(elo[lineup[1]].mean() - elo[lineup[0]].mean()))
            elo[lineup] += 0.2 * surprise * np.array([[1], [-1]])
        games[lineup] += 1
        last[lineup] = progress

        ended = datetime.fromtimestamp(OPENING_DAY + progress * kind.days * DAY, UTC)
        listed = [ResultTeam(tuple(f"p{i}" for i in ids[t]), int(r)) for t, r in zip(teams, ranks)]
        result = Result(f"m{number}", tuple(listed), ended if kind.days else None)
        yield result, {f"p{ids[i]}": float(true[i]) for team in teams for i in team}
