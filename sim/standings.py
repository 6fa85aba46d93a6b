"""What the ladders made of a run's games, set beside the players' hidden skill."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import permutations
from math import sqrt
from statistics import fmean

from evenmatch.matcher.odds import TENFOLD_POINTS
from evenmatch.schemas.records import Result

LEAST_NEWCOMERS = 20


class Convergence:
    """How far newcomers' ratings are from their skill, by the games that they have played."""

    def __init__(self) -> None:
        self._errors: dict[str, list[float]] = defaultdict(list)

    def rated(self, player: str, error: float) -> None:
        """Before their first game, and after each."""
        self._errors[player].append(error)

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

    def by_size(self) -> dict[int, dict[str, float]]:
        return {
            size: {
                "met_solos": len(meetings),
                "won": fmean(won for won, _ in meetings),
                "chance": fmean(chance for _, chance in meetings),
            }
            for size, meetings in self._meetings.items()
        }
