"""What `form_delta` should be, from how form at the start of a match predicted its outcome.

One team beats another as often as the ladder's model expects from a lead of `rating difference +
D x lean difference`, both being between team means, and a player's lean being hot minus cold as
the matcher would have read it. D is fitted by maximum likelihood. Its interval is the sandwich
estimate with each match as one observation, so it holds for a match of many teams too.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache, partial
from math import ceil, log

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from evenmatch.schemas.records import Form, Rating, Result, ResultTeam
from evenmatch.schemas.settings import Settings
from evenmatch.skill.ratings.rater import Rater
from evenmatch.skill.ratings.results import ended_at
from evenmatch.skill.table import NEW_PLAYER_RATING, SkillTable

PROBE_POINTS = 50.0
Z_95 = 1.959964
TAIL_SHARE = 0.1
# Each team is compared with this many others, so a battle royale costs no more than a few duels.
RIVALS_PER_TEAM = 3
# An estimate is thin if its interval is wider than this on either side, in rating points.
USEFUL_MARGIN = 25.0
LEAST_MATCHES = 50
MOST_NEWTON_STEPS = 50
LARGEST_STEP_POINTS = 200.0

Floats = NDArray[np.float64]


class Effect(Struct):
    """Rating points per unit of lean, with a 95% interval. None where nothing can be said."""

    name: str
    matches: int  # in which these players' form differed between teams
    points: float | None = None
    low: float | None = None
    high: float | None = None
    thin: bool = True
    matches_needed: int | None = None


class Calibration(Struct):
    matches: int
    overall: Effect
    tails: list[Effect]
    suggested_form_delta: float | None
    verdict: str


class Played(Struct, gc=False):
    result: Result
    started: float
    ratings: list[list[float]]  # before the match, per team and player


def rated_before(
    settings: Settings, results: Sequence[Result], ratings: Iterable[Rating]
) -> list[list[list[float]]]:
    """What each player counted for before each result, in its mode, their role and their party.

    Ratings are as published if they were recorded, and else worked out.
    """
    published: dict[tuple[str, str | None, str], Rating] = {}
    timeline: list[tuple[float, int, Result | Rating]] = []
    for rating in ratings:
        if rating.match_id is None:
            timeline.append((rating.at or 0.0, -1, rating))
        else:
            published[rating.ladder, rating.match_id, rating.player] = rating
    timeline += [(ended_at(result, 0.0), place, result) for place, result in enumerate(results)]
    rater, table = Rater(settings), SkillTable(ladders=settings.ladders)

    def counted(result: Result, team: ResultTeam, name: str) -> float:
        ladder, size = result.ladder, next((len(p) for p in team.parties if name in p), 1)
        rating = table.rating_in(ladder, name, result.mode, team.roles.get(name))
        if after := published.get((ladder, result.match_id, name)):
            # The recording may lack their earlier games.
            rating += after.rating - after.change - table.rating(ladder, name)
        return rating + table.party_bonus(ladder, size)

    before: list[list[list[float]]] = [[] for _ in results]
    for at, place, record in sorted(timeline, key=lambda entry: entry[:2]):
        if isinstance(record, Result):
            before[place] = [
                [counted(record, team, name) for name in team.players] for team in record.teams
            ]
        worked_out = rater.apply(record, at)
        recorded = [published.get((each.ladder, each.match_id, each.player)) for each in worked_out]
        for rating in (*worked_out, *filter(None, recorded)):
            table.update(rating)
    return before


def calibrate(
    settings: Settings,
    results: Sequence[Result],
    starts: Sequence[float],
    forms: Iterable[Form],
    ratings: Iterable[Rating] = (),
) -> Calibration:
    """`results` are valid and distinct, and `starts` says when each of their matches began."""
    played = [
        Played(result, started, before)
        for result, started, before in zip(
            results, starts, rated_before(settings, results, ratings)
        )
        # A leaver, a bot or a late joiner decides a match for reasons other than form.
        if not (
            result.void or result.left or any(each.bots or each.joined for each in result.teams)
        )
    ]
    played.sort(key=lambda match: match.started)
    pairs = _Pairs(settings, played, forms)
    rating, lean = pairs.rating, pairs.lean
    low, high = np.quantile(rating, (TAIL_SHARE, 1 - TAIL_SHARE)) if played else (0, 0)
    (overall,) = pairs.fit({"all players": lean})
    by_rating = pairs.fit(
        {
            f"lowest-rated {TAIL_SHARE:.0%}": lean * (rating < low),
            "in between": lean * ((rating >= low) & (rating <= high)),
            f"highest-rated {TAIL_SHARE:.0%}": lean * (rating > high),
        }
    )
    by_side = pairs.fit({"when cold": np.minimum(lean, 0), "when hot": np.maximum(lean, 0)})
    return Calibration(len(played), overall, by_rating + by_side, *_advise(overall, len(played)))


def _log_odds_per_point(settings: Settings, ladder: str, team_size: int) -> float:
    """What a lead in team mean is worth on this ladder. Some models add a team's players up."""
    rater = Rater(settings)
    teams = [[f"{side} {seat}" for seat in range(team_size)] for side in ("ahead", "behind")]
    for team, lead in zip(teams, (PROBE_POINTS, 0)):
        for name in team:
            settled = Rating(name, NEW_PLAYER_RATING + lead, ladder, PROBE_POINTS, games=100)
            rater.apply(settled, 0.0)
    match = Result("probe", tuple(ResultTeam(tuple(team), 1) for team in teams), ladder=ladder)
    chance = min(rater.predict(match)[0][1], 1 - 1e-9)
    return log(chance / (1 - chance)) / PROBE_POINTS


class _Pairs:
    """The matches as comparisons of two teams, and their players as columns."""

    def __init__(self, settings: Settings, played: list[Played], forms: Iterable[Form]) -> None:
        table, ahead = SkillTable(settings.form), sorted(forms, key=lambda f: f.at, reverse=True)
        players: list[tuple[float, float, float]] = []
        pairs: list[tuple[float, ...]] = []
        worth = cache(partial(_log_odds_per_point, settings))
        team_count = 0
        for number, match in enumerate(played):
            while ahead and ahead[-1].at <= match.started:
                table.update(ahead.pop())
            # By name, since teams may be listed by rank, which must not decide who is compared.
            teams = sorted(zip(match.result.teams, match.ratings), key=lambda t: min(t[0].players))
            for place, (team, ratings) in enumerate(teams):
                own = team_count + place
                leans = [table.lean(name, match.started) for name in team.players]
                players += [(own, rating, lean) for rating, lean in zip(ratings, leans)]
                for step, (rival, _) in enumerate(teams[place + 1 :][:RIVALS_PER_TEAM], 1):
                    score = 0.5 if team.rank == rival.rank else float(team.rank < rival.rank)
                    size = (len(team.players) + len(rival.players)) // 2
                    pairs.append((number, own, own + step, score, worth(match.result.ladder, size)))
            team_count += len(teams)
        team, self.rating, self.lean = np.array(players).reshape(-1, 3).T
        match_of, one, other, self._score, self._worth = np.array(pairs).reshape(-1, 5).T
        self._team, self._match = team.astype(int), match_of.astype(int)
        self._one, self._other = one.astype(int), other.astype(int)
        self._total = len(played)

    def _difference(self, values: Floats) -> Floats:
        means = np.bincount(self._team, values) / np.bincount(self._team)
        return np.asarray(means[self._one] - means[self._other], np.float64)

    def fit(self, terms: Mapping[str, Floats]) -> list[Effect]:
        """The terms' effects, fitted together."""
        columns = {name: self._difference(values) for name, values in terms.items()}
        effects = [
            Effect(name, len(np.unique(self._match[np.abs(column) > 1e-9])))
            for name, column in columns.items()
        ]
        usable = [effect for effect in effects if effect.matches >= LEAST_MATCHES]
        design = np.array([columns[effect.name] for effect in usable]).T
        for effect, points, margin in zip(usable, *(self._solve(design) if usable else ([], []))):
            effect.points, effect.low, effect.high = points, points - margin, points + margin
            effect.thin = margin > USEFUL_MARGIN
            if effect.thin:
                effect.matches_needed = ceil(self._total * (margin / USEFUL_MARGIN) ** 2)
        return effects

    def _solve(self, design: Floats) -> tuple[list[float], list[float]]:
        """Estimates and margins, by Newton's method; none if the outcomes fix no finite value."""
        lead, points = self._difference(self.rating), np.zeros(design.shape[1])
        slopes = self._worth[:, None] * design
        for _ in range(MOST_NEWTON_STEPS):
            chance = (1 + np.tanh((self._worth * lead + slopes @ points) / 2)) / 2
            scores = slopes * (self._score - chance)[:, None]
            information = slopes.T @ (slopes * (chance * (1 - chance))[:, None])
            if np.linalg.matrix_rank(information) < len(points):
                break
            inverse = np.linalg.inv(information)
            step = inverse @ scores.sum(axis=0)
            longest = np.abs(step).max()
            if longest < 1e-3:
                per_match = np.array([np.bincount(self._match, column) for column in scores.T])
                robust = np.diag(inverse @ per_match @ per_match.T @ inverse)
                # In few matches the sandwich runs small, so the model's own variance is a floor.
                margins = Z_95 * np.sqrt(np.maximum(robust, np.diag(inverse)))
                return points.tolist(), margins.tolist()
            points += step * min(1, LARGEST_STEP_POINTS / longest)
        return [], []


def _advise(overall: Effect, matches: int) -> tuple[float | None, str]:
    if overall.points is None or overall.low is None or overall.high is None:
        return None, (
            f"The data is too thin: form differed between teams in {overall.matches:,} of "
            f"{matches:,} matches, which fixes no estimate."
        )
    if overall.thin:
        sign = "Form does predict outcomes, but the" if overall.low > 0 else "The"
        return None, (
            f"{sign} data is too thin to choose form_delta: about {overall.matches_needed:,} "
            f"matches like these {matches:,} would fix it within {USEFUL_MARGIN:.0f} points."
        )
    if overall.low > 0:
        delta = round(overall.points)
        return delta, f"Form predicts outcomes. Set form_delta = {delta}."
    if overall.high < 0:
        return 0, "Hot players do worse. Set form_delta = 0, and check each signal's direction."
    return 0, "No effect of form was found. Set form_delta = 0."
