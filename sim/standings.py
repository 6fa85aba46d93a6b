"""What the ladders made of a run's games, set beside the players' hidden skill."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import permutations
from math import sqrt
from statistics import fmean

from evenmatch.matcher.odds import TENFOLD_POINTS
from evenmatch.schemas.ladder_settings import LadderSettings
from evenmatch.schemas.records import Rating, Result
from evenmatch.sim.measures import Figures
from evenmatch.skill.ratings.rank.scale import DIVISION_POINTS, RankScale

LEAST_NEWCOMERS = 20
UNPLACED = "in placement"


class Convergence:
    """How far newcomers' ratings are from their skill, by the games that they have played."""

    def __init__(self) -> None:
        self._errors: dict[str, list[float]] = defaultdict(list)

    def rated(self, player: str, games: int, error: float) -> None:
        """Before their first game, and after each. One against bots alone adds no game."""
        self._errors[player][games:] = [error]

    def curve(self) -> list[float]:
        """Of the same players all along: the third of the newcomers who played most."""
        cohort = sorted(self._errors.values(), key=len, reverse=True)
        cohort = cohort[: max(LEAST_NEWCOMERS, len(cohort) // 3)]
        points = [sqrt(fmean(error**2 for error in errors)) for errors in zip(*cohort)]
        return points if len(cohort) >= LEAST_NEWCOMERS and len(points) > 1 else []


class PartyWins:
    """How teams fare against teams of solos, by the size of their largest party."""

    def __init__(self) -> None:
        self._meetings: dict[int, list[tuple[bool, float]]] = defaultdict(list)

    def played(self, result: Result, strengths: Sequence[float]) -> None:
        """`strengths` are hidden. Only games with the same humans throughout count."""
        if result.left or any(team.bots or team.joined for team in result.teams):
            return
        for (team, strength), (rival, rivals) in permutations(zip(result.teams, strengths), 2):
            if team.parties and not rival.parties:
                chance = 1 / (1 + 10 ** ((rivals - strength) / TENFOLD_POINTS))
                self._meetings[max(map(len, team.parties))].append((team.rank < rival.rank, chance))

    def by_size(self) -> dict[int, Figures]:
        return {
            size: {
                "met_solos": len(meetings),
                "won": fmean(won for won, _ in meetings),
                "chance": fmean(chance for _, chance in meetings),
            }
            for size, meetings in self._meetings.items()
        }


class Ranks:
    """Where one ladder's ranks have put those who played on it."""

    def __init__(self, ladder: LadderSettings, skill_of: Callable[[str], float]) -> None:
        assert ladder.rank
        self._tiers = sorted(ladder.tiers, key=ladder.tiers.__getitem__, reverse=True)
        self._scale, self._skill_of = RankScale(ladder.tiers, ladder.rank.divisions), skill_of
        self._latest: dict[str, Rating] = {}
        self._changes: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))

    def rated(self, rating: Rating, is_counted: bool) -> None:
        if rating.match_id or rating.player in self._latest:
            self._latest[rating.player] = rating
        cause = rating.rank_details and rating.rank_details.cause
        if is_counted and rating.rank and cause in ("win", "loss"):
            self._changes[rating.rank.tier][cause].append(rating.rank.change)

    def by_tier(self) -> dict[str, Figures]:
        """As the run ends, the highest first."""
        members: dict[str, list[Rating]] = {tier: [] for tier in (*self._tiers, UNPLACED)}
        for rating in self._latest.values():
            members[rating.rank.tier if rating.rank else UNPLACED].append(rating)
        return {tier: self._figures(tier, ratings) for tier, ratings in members.items()}

    def _figures(self, tier: str, ratings: list[Rating]) -> Figures:
        values: dict[str, Sequence[float]] = {
            "rating": [each.rating for each in ratings],
            "skill": [self._skill_of(each.player) for each in ratings],
            "near": [self._is_near(each) for each in ratings if each.rank],
            **self._changes[tier],
        }
        means = {name: fmean(each) for name, each in values.items() if each}
        return {"players": len(ratings), "share": len(ratings) / max(len(self._latest), 1)} | means

    def _is_near(self, rating: Rating) -> bool:
        """Whether the rank is within a division of where the rating belongs."""
        assert rating.rank_details and rating.rank_details.total is not None
        belongs = self._scale.total_at(rating.rating)
        return abs(rating.rank_details.total - belongs) <= DIVISION_POINTS
